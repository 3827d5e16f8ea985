//! Operators that make and index constants: mostly the chains that compute a shape.

use itertools::{Itertools, izip};
use ndarray::{ArrayD, Axis, Dimension, Slice};

use super::broadcast::common_shape;
use super::{axes, axis, invalid};
use crate::limits;
use crate::onnx::attributes::{Attributes, missing};
use crate::onnx::call::{Call, Imported, Value};
use crate::onnx::constant::{Constant, sizes};
use crate::onnx::proto::DataType;

pub fn constant(mut node: Attributes) -> Imported {
    let forms = [
        node.tensor("value")?,
        node.float("value_float")?.map(|x| Constant::scalar(x, DataType::Float)),
        node.floats("value_floats")?.map(|list| Constant::vector(list, DataType::Float)),
        node.int("value_int")?.map(|x| Constant::scalar(x as f64, DataType::Int64)),
        node.ints("value_ints")?.map(|list| integers(list.into_iter().map(|x| x as f64))),
    ];
    node.finish()?;
    let value = forms.into_iter().flatten().exactly_one();
    Ok(Value::Constant(value.map_err(|_| invalid("it does not have exactly one value"))?))
}

pub fn constant_of_shape(mut node: Attributes) -> Imported {
    let fill = node.tensor("value")?.unwrap_or(Constant::scalar(0.0, DataType::Float));
    let shape = size_list(node.finish()?, 0)?;
    limits::elements(&shape)?;
    let value = fill.values.iter().exactly_one().map_err(|_| invalid("it has no single value"))?;
    Ok(Value::Constant(fill.rearranged(ArrayD::from_elem(shape, *value))))
}

pub fn shape(mut node: Attributes) -> Imported {
    let (start, end) = (node.int("start")?.unwrap_or(0), node.int("end")?.unwrap_or(i64::MAX));
    let call = node.finish()?;
    let x = call.unchecked(0)?;
    let shape = integers(call.shape(&x).into_iter().map(|size| size as f64));
    let part = shape.values.slice_axis(Axis(0), python_slice(start, end, 1, shape.values.len()));
    Ok(Value::Constant(shape.rearranged(part.to_owned())))
}

pub fn size(node: Attributes) -> Imported {
    let call = node.finish()?;
    let x = call.unchecked(0)?;
    let elements: usize = call.shape(&x).iter().product();
    Ok(Value::Constant(Constant::scalar(elements as f64, DataType::Int64)))
}

pub fn range(node: Attributes) -> Imported {
    let call = node.finish()?;
    let first = call.constant(0)?;
    let start =
        *first.values.iter().exactly_one().map_err(|_| invalid("it has no single start"))?;
    let (end, step) = (call.scalar(1)?, call.scalar(2)?);
    if step == 0.0 {
        return Err(invalid("its step is zero").into());
    }
    let count = limits::elements(&[((end - start) / step).ceil() as usize])?;
    let values = (0..count).map(|index| start + index as f64 * step);
    Ok(Value::Constant(Constant::vector(values, first.data_type)))
}

pub fn gather(mut node: Attributes) -> Imported {
    let stated = node.int("axis")?.unwrap_or(0);
    let call = node.finish()?;
    let (x, indices) = (call.constant(0)?, call.constant(1)?);
    let along = axis(stated, x.shape().len())?;
    let picks = indices.values.iter().map(|&index| axis(index as i64, x.shape()[along]));
    let picks: Vec<_> = picks.try_collect()?;
    let shape = [&x.shape()[..along], indices.shape(), &x.shape()[along + 1..]].concat();
    limits::elements(&shape)?;
    let picked = x.values.select(Axis(along), &picks);
    let values = picked.to_shape(shape).expect("one slice for each index").into_owned();
    Ok(Value::Constant(x.rearranged(values)))
}

pub fn concat(mut node: Attributes) -> Imported {
    let stated = node.int("axis")?.ok_or_else(|| missing("axis"))?;
    let call = node.finish()?;
    let parts: Vec<_> = (0..call.arity().max(1)).map(|index| call.constant(index)).try_collect()?;
    let rank = parts[0].shape().len();
    let along = Axis(axis(stated, rank)?);
    let misfit = || invalid("the shapes of its inputs do not fit together");
    if parts.iter().any(|part| part.shape().len() != rank) {
        return Err(misfit().into());
    }
    let mut shape = parts[0].shape().to_vec();
    shape[along.0] = parts.iter().map(|part| part.values.len_of(along)).sum();
    limits::elements(&shape)?;
    let views = parts.iter().map(Constant::view).collect_vec();
    let mut joined =
        parts[0].rearranged(ndarray::concatenate(along, &views).map_err(|_| misfit())?);
    joined.quantised = parts.iter().all(|part| part.quantised);
    Ok(Value::Constant(joined))
}

pub fn slice(mut node: Attributes) -> Imported {
    let (starts, ends, listed) = (node.ints("starts")?, node.ints("ends")?, node.ints("axes")?);
    let call = node.finish()?;
    let x = call.constant(0)?;
    let starts = call.ints(1, starts)?.ok_or_else(|| missing("starts"))?;
    let ends = call.ints(2, ends)?.ok_or_else(|| missing("ends"))?;
    let listed = call.ints(3, listed)?.unwrap_or_else(|| (0..starts.len() as i64).collect());
    let listed = axes(&listed, x.shape().len())?;
    let steps = call.ints(4, None)?.unwrap_or_else(|| vec![1; starts.len()]);
    if [ends.len(), listed.len(), steps.len()] != [starts.len(); 3] || steps.contains(&0) {
        return Err(invalid("its lists differ in length, or a step is zero").into());
    }
    let mut view = x.view();
    for (start, end, axis, step) in izip!(starts, ends, listed, steps) {
        view.slice_axis_inplace(Axis(axis), python_slice(start, end, step, view.shape()[axis]));
    }
    Ok(Value::Constant(x.rearranged(view.as_standard_layout().into_owned())))
}

pub fn expand(node: Attributes) -> Imported {
    let call = node.finish()?;
    let x = call.constant(0)?;
    let shape = common_shape(&[x.shape(), &size_list(call, 1)?])?;
    let values = x.values.broadcast(shape).expect("it broadcasts to the common shape");
    Ok(Value::Constant(x.rearranged(values.to_owned())))
}

pub fn tile(node: Attributes) -> Imported {
    let call = node.finish()?;
    let (x, repeats) = (call.constant(0)?, size_list(call, 1)?);
    if repeats.len() != x.shape().len() {
        return Err(invalid("it lacks a count for each axis").into());
    }
    let shape = x.shape().iter().zip(repeats).map(|(size, n)| size.saturating_mul(n)).collect_vec();
    limits::elements(&shape)?;
    let values = ArrayD::from_shape_fn(shape, |mut index| {
        index.slice_mut().iter_mut().zip(x.shape()).for_each(|(index, size)| *index %= size);
        x.values[index]
    });
    Ok(Value::Constant(x.rearranged(values)))
}

fn integers(values: impl Iterator<Item = f64>) -> Constant {
    Constant::vector(values, DataType::Int64)
}

fn size_list(call: &mut Call, index: usize) -> Imported<Vec<usize>> {
    Ok(sizes(&call.ints(index, None)?.ok_or_else(|| missing("shape"))?)?)
}

/// `start:end:step` as Python means it. A backward slice in ndarray runs from its end to its start.
fn python_slice(start: i64, end: i64, step: i64, length: usize) -> Slice {
    let length = length as i64;
    let backward = i64::from(step < 0);
    let place = |index: i64| {
        let index = if index < 0 { index + length } else { index };
        index.saturating_add(backward).clamp(0, length) as isize
    };
    let (low, high) =
        if step < 0 { (place(end), place(start)) } else { (place(start), place(end)) };
    Slice::new(low, Some(high.max(low)), step.clamp(-length - 1, length + 1) as isize)
}
