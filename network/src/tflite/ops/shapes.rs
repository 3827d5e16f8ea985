//! Changes of shape, and the arithmetic that finds a shape from a dynamic batch.

use itertools::Itertools;
use ndarray::{ArrayD, Axis, Zip, arr1};

use super::moves::pairs;
use crate::scalar::Step;
use crate::source::compose::{Composer, Fill, common_shape, invalid};
use crate::tensorflow::axes;
use crate::tflite::call::{Call, Imported, Value, one, still_phased};
use crate::tflite::damaged;
use crate::tflite::options::{self, List, Reducer};
use crate::{Diagnostic, limits};

/// Of the first input, as the model sees it.
fn shape_of(call: &Call, c: &mut Composer) -> Result<Vec<usize>, Diagnostic> {
    match call.value(0)? {
        Value::Constant(values) => Ok(values.shape().to_vec()),
        Value::Phased(x, block) => {
            let mut shape = c.shape(*x).iter().zip(block).map(|(n, block)| n / block).collect_vec();
            shape[0] *= block.iter().product::<usize>();
            Ok(shape)
        }
        _ => call.stream(c, 0).map(|x| c.shape(x)),
    }
}

fn reshaped(call: &Call, c: &mut Composer, shape: &[usize]) -> Imported {
    let Value::Phased(x, block) = call.value(0)? else {
        let x = call.data(c, 0)?;
        return one(c.reshape(x, shape)?);
    };
    // A 1-D convolution is a 2-D one between a new axis and its removal.
    let (old, mut whole, mut block) = (shape_of(call, c)?, c.shape(*x), block.clone());
    let lacks = |long: &[usize], short: &[usize], axis: usize| {
        long.get(axis) == Some(&1) && [&long[..axis], &long[axis + 1..]].concat() == short
    };
    if let Some(axis) = (1..old.len()).find(|&axis| lacks(shape, &old, axis)) {
        whole.insert(axis, 1);
        block.insert(axis, 1);
    } else if let Some(axis) =
        (1..old.len() - 1).find(|&axis| block[axis] == 1 && lacks(&old, shape, axis))
    {
        whole.remove(axis);
        block.remove(axis);
    } else {
        return Err(still_phased());
    }
    let x = c.steps(*x, vec![Step::Add(call.shift(0)?)])?;
    Ok(vec![Value::Phased(c.reshape(x, &whole)?, block)])
}

pub fn reshape(call: &Call, c: &mut Composer) -> Imported {
    let is_given = call.has(1) && call.constant(1)?.ndim() == 1;
    let shape = if is_given { call.integers(1)? } else { call.options::<options::Reshape>()?.0 };
    let shape = axes::inferred(&shape, shape_of(call, c)?.iter().product())?;
    reshaped(call, c, &shape)
}

pub fn expand_dims(call: &Call, c: &mut Composer) -> Imported {
    let shape = axes::expanded(shape_of(call, c)?, call.integer(1)?)?;
    reshaped(call, c, &shape)
}

pub fn squeeze(call: &Call, c: &mut Composer) -> Imported {
    let List(list): options::Squeeze = call.options()?;
    let shape = axes::squeezed(&shape_of(call, c)?, &list)?;
    reshaped(call, c, &shape)
}

/// The block's sizes, and the pads or crops, each with an entry for every axis.
fn blocks(call: &Call, rank: usize) -> Result<(Vec<usize>, Vec<[i64; 2]>), Diagnostic> {
    let (mut block, mut pads) = (call.sizes(1)?, pairs(call, 2)?);
    if block.len() + 2 != rank || pads.len() != block.len() || block.contains(&0) {
        return Err(invalid(format!("blocks of {block:?} do not suit a tensor of {rank} axes")));
    }
    block = [&[1], &block[..], &[1]].concat();
    pads = [&[[0; 2]], &pads[..], &[[0; 2]]].concat();
    Ok((block, pads))
}

pub fn space_to_batch(call: &Call, c: &mut Composer) -> Imported {
    let x = call.data(c, 0)?;
    let (block, pads) = blocks(call, c.shape(x).len())?;
    let x = c.pad(x, &pads, Fill::Constant(0.0))?;
    if !c.shape(x).iter().zip(&block).all(|(size, &block)| size.is_multiple_of(block)) {
        return Err(invalid(format!("blocks of {block:?} do not divide {:?}", c.shape(x))));
    }
    Ok(vec![Value::Phased(x, block)])
}

pub fn batch_to_space(call: &Call, c: &mut Composer) -> Imported {
    let rank = shape_of(call, c)?.len();
    let (block, crops) = blocks(call, rank)?;
    match call.value(0)? {
        Value::Phased(x, phases) if *phases == block => {
            let x = c.steps(*x, vec![Step::Add(call.shift(0)?)])?;
            let pads = crops.iter().map(|crops| crops.map(|crop| -crop)).collect_vec();
            one(c.pad(x, &pads, Fill::Constant(0.0))?)
        }
        _ => Err(Diagnostic::new(
            "it does not undo a SPACE_TO_BATCH_ND",
            "use these two operators only as a dilated convolution does",
        )),
    }
}

pub fn shape(call: &Call, c: &mut Composer) -> Imported {
    let sizes = shape_of(call, c)?.into_iter().map(|size| size as f64).collect_vec();
    Ok(vec![Value::Constant(arr1(&sizes).into_dyn())])
}

pub fn fill(call: &Call, _: &mut Composer) -> Imported {
    let (shape, value) = (call.sizes(0)?, call.constant(1)?.first());
    limits::elements(&shape)?;
    let value = value.ok_or_else(|| damaged("it fills with nothing"))? + call.shift(1)?;
    Ok(vec![Value::Constant(ArrayD::from_elem(shape, value))])
}

pub fn product(call: &Call, _: &mut Composer) -> Imported {
    call.require_float()?;
    let (mut values, Reducer { keep_axes }) = (call.constant(0)?.clone(), call.options()?);
    let axes = axes::axes(&call.integers(1)?, values.ndim())?;
    for axis in axes.into_iter().unique().sorted().rev().map(Axis) {
        values = values.map_axis(axis, |lane| lane.product());
        if keep_axes {
            values.insert_axis_inplace(axis);
        }
    }
    Ok(vec![Value::Constant(values)])
}

pub fn of_two(call: &Call, function: fn(f64, f64) -> f64) -> Imported {
    call.require_float()?;
    let (a, b) = (call.constant(0)?, call.constant(1)?);
    let mut values = ArrayD::zeros(common_shape(&[a.shape(), b.shape()])?);
    let pairs = Zip::from(&mut values).and_broadcast(a).and_broadcast(b);
    pairs.for_each(|value, &a, &b| *value = function(a, b));
    Ok(vec![Value::Constant(values)])
}
