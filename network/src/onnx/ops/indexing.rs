//! Operators that pick, repeat and join entries.

use itertools::{Itertools, izip};
use ndarray::{ArrayD, Axis};

use super::broadcast::{pointwise, spread};
use super::{axes_or_all, axis, invalid};
use crate::limits;
use crate::onnx::attributes::{Attributes, missing, unsupported};
use crate::onnx::call::Call;
use crate::onnx::constant::{Constant, sizes};
use crate::onnx::value::{Imported, Value};
use crate::scalar::Step;
use crate::source::Op;
use crate::source::compose::{Fill, python_slice};

/// These entries of an axis. With none, the result is a constant.
fn take(call: &mut Call, x: &Value, axis: usize, indices: Vec<usize>) -> Imported {
    let mut shape = call.shape(x);
    shape[axis] = indices.len();
    limits::elements(&shape)?;
    let Value::Constant(constant) = x else {
        if indices.is_empty() {
            return Ok(Value::Constant(Constant::new(ArrayD::zeros(shape), x.data_type())));
        }
        return call.build(x, |composer, x| composer.take(x, axis, indices));
    };
    Ok(Value::Constant(constant.rearranged(constant.values.select(Axis(axis), &indices))))
}

pub fn gather(mut node: Attributes) -> Imported {
    let stated = node.int("axis")?.unwrap_or(0);
    let call = node.finish()?;
    let (indices, x) = (call.constant(1)?, call.value(0)?);
    let shape = call.shape(&x);
    let along = axis(stated, shape.len())?;
    let picks = indices.values.iter().map(|&index| axis(index as i64, shape[along]));
    let picked = take(call, &x, along, picks.try_collect()?)?;
    if indices.shape().len() == 1 {
        return Ok(picked);
    }
    call.apply(
        Op::Reshape([&shape[..along], indices.shape(), &shape[along + 1..]].concat()),
        &picked,
    )
}

pub fn slice(mut node: Attributes) -> Imported {
    let (starts, ends, listed) = (node.ints("starts")?, node.ints("ends")?, node.ints("axes")?);
    let call = node.finish()?;
    let starts = call.ints(1, starts)?.ok_or_else(|| missing("starts"))?;
    let ends = call.ints(2, ends)?.ok_or_else(|| missing("ends"))?;
    let listed = call.ints(3, listed)?.unwrap_or_else(|| (0..starts.len() as i64).collect());
    let steps = call.ints(4, None)?.unwrap_or_else(|| vec![1; starts.len()]);
    if [ends.len(), listed.len(), steps.len()] != [starts.len(); 3] || steps.contains(&0) {
        return Err(invalid("its lists differ in length, or a step is zero").into());
    }
    let x = call.value(0)?;
    let shape = call.shape(&x);
    let listed = axes_or_all(Some(listed), shape.len())?;
    izip!(starts, ends, listed, steps).try_fold(x, |x, (start, end, axis, step)| {
        take(call, &x, axis, python_slice(start, end, step, shape[axis]))
    })
}

pub fn split(mut node: Attributes) -> Imported {
    let (stated, listed) = (node.int("axis")?.unwrap_or(0), node.ints("split")?);
    let count = node.count("num_outputs")?;
    let call = node.finish()?;
    let (listed, x) = (call.ints(1, listed)?, call.value(0)?);
    let (axis, outputs) = (axis(stated, call.shape(&x).len())?, call.node.output.len());
    let length = call.shape(&x)[axis];
    let size = length.div_ceil(outputs);
    let even = || (0..outputs).map(|part| size.min(length.saturating_sub(part * size))).collect();
    let parts = listed.map_or_else(|| Ok(even()), |listed| sizes(&listed))?;
    let total = parts.iter().fold(0_usize, |total, &size| total.saturating_add(size));
    if total != length || parts.len() != outputs || count.is_some_and(|count| count != outputs) {
        let cause =
            format!("{outputs} outputs do not take parts of {parts:?} from {length} entries");
        return Err(invalid(cause).into());
    }
    let mut end = 0;
    for (index, size) in parts.into_iter().enumerate() {
        end += size;
        let entries = (end - size..end).collect();
        let part = call.part(&format!("part{index}"), |call| take(call, &x, axis, entries))?;
        call.more_outputs.push(part);
    }
    Ok(call.more_outputs.remove(0))
}

pub fn expand(node: Attributes) -> Imported {
    let call = node.finish()?;
    let (shape, x) = (size_list(call, 1)?, call.value(0)?);
    spread(call, &x, &[&shape])
}

pub fn tile(node: Attributes) -> Imported {
    let call = node.finish()?;
    let (repeats, x) = (size_list(call, 1)?, call.value(0)?);
    let shape = call.shape(&x);
    if repeats.len() != shape.len() {
        return Err(invalid("it lacks a count for each axis").into());
    }
    let tiled = shape.iter().zip(repeats).map(|(size, n)| size.saturating_mul(n)).collect_vec();
    limits::elements(&tiled)?;
    (0..shape.len()).try_fold(x, |x, axis| {
        take(call, &x, axis, (0..shape[axis]).cycle().take(tiled[axis]).collect())
    })
}

pub fn size_list(call: &mut Call, index: usize) -> Imported<Vec<usize>> {
    Ok(sizes(&call.ints(index, None)?.ok_or_else(|| missing("shape"))?)?)
}

pub fn reverse_sequence(mut node: Attributes) -> Imported {
    let (batch, time) = (node.int("batch_axis")?.unwrap_or(1), node.int("time_axis")?.unwrap_or(0));
    let call = node.finish()?;
    let (length, x) = (call.scalar(1)? as usize, call.value(0)?);
    let shape = call.shape(&x);
    let time = axes_or_all(Some(vec![time, batch]), shape.len().min(2))?[0];
    if length > shape[time] {
        return Err(invalid(format!("it reverses {length} of {} steps", shape[time])).into());
    }
    take(call, &x, time, (0..length).rev().chain(length..shape[time]).collect())
}

pub fn concat(mut node: Attributes) -> Imported {
    let stated = node.int("axis")?;
    let call = node.finish()?;
    let (stated, parts) = (stated.ok_or_else(|| missing("axis"))?, call.values()?);
    let shapes = parts.iter().map(|part| call.shape(part)).collect_vec();
    let along = axis(stated, shapes[0].len())?;
    let others = |shape: &Vec<usize>| (shape.len(), without(shape, along));
    if !shapes.iter().map(others).all_equal() {
        return Err(invalid(format!("the shapes {shapes:?} do not fit together")).into());
    }
    let mut shape = shapes[0].clone();
    shape[along] = shapes.iter().map(|shape| shape[along]).sum();
    limits::elements(&shape)?;
    // The constant parts, with zeros in place of the computed ones.
    let constants = || {
        let part = |(part, shape): (&Value, &Vec<usize>)| match part {
            Value::Constant(constant) => constant.values.clone(),
            Value::Stream(..) => ArrayD::zeros(&shape[..]).into_shared(),
        };
        let parts = parts.iter().zip(&shapes).map(part).collect_vec();
        let views = parts.iter().map(|part| part.view()).collect_vec();
        ndarray::concatenate(Axis(along), &views).expect("shapes that fit together")
    };
    let (mut streams, mut indices, mut computed) = (Vec::new(), Vec::new(), 0..);
    for (part, shape) in parts.iter().zip(&shapes) {
        if let Value::Stream(id, _) = part {
            streams.push(*id);
        }
        indices.extend((0..shape[along]).map(|_| part.is_computed().then(|| computed.next())?));
    }
    if let (Value::Constant(first), []) = (&parts[0], &streams[..]) {
        let mut joined = first.rearranged(constants());
        joined.quantised = parts.iter().all(|x| matches!(x, Value::Constant(x) if x.quantised));
        return Ok(Value::Constant(joined));
    }
    let has_constants = indices.contains(&None);
    let joined = call.composer().concat(&streams, along)?;
    let joined =
        Value::Stream(call.composer().select(joined, along, indices)?, parts[0].data_type());
    if !has_constants {
        return Ok(joined);
    }
    pointwise(call, &joined, [constants().view()], |[constant]| vec![Step::Add(constant)])
}

fn without(shape: &[usize], axis: usize) -> Vec<usize> {
    shape.iter().enumerate().filter(|(other, _)| *other != axis).map(|(_, &size)| size).collect()
}

const PAD_MODES: &[(&str, Option<Fill>)] = &[
    ("constant", None),
    ("reflect", Some(Fill::Reflect)),
    ("edge", Some(Fill::Edge)),
    ("wrap", Some(Fill::Wrap)),
];

pub fn pad(mut node: Attributes) -> Imported {
    let mode = node.choice("mode", PAD_MODES)?.flatten();
    let (stated, value) = (node.ints("pads")?, node.float("value")?);
    let call = node.finish()?;
    let stated = call.ints(1, stated)?.ok_or_else(|| missing("pads"))?;
    let value = match call.has(2).then(|| call.masking(2)).transpose()? {
        Some(Value::Constant(x)) if x.values.len() == 1 => x.values.sum(),
        Some(_) => return Err(invalid("its value is not one constant").into()),
        None => value.unwrap_or(0.0).max(f32::MIN.into()),
    };
    let (listed, x) = (call.ints(3, None)?, call.value(0)?);
    let rank = call.shape(&x).len();
    let listed = axes_or_all(listed, rank)?;
    if stated.len() != 2 * listed.len() {
        return Err(unsupported("pads", stated, "two numbers for each axis").into());
    }
    let mut pads = vec![[0; 2]; rank];
    for (index, &axis) in listed.iter().enumerate() {
        pads[axis] = [stated[index], stated[listed.len() + index]];
    }
    call.build(&x, |composer, x| composer.pad(x, &pads, mode.unwrap_or(Fill::Constant(value))))
}
