//! Operators that make constants: mostly the chains that compute a shape.

use itertools::Itertools;
use ndarray::ArrayD;

use super::indexing::size_list;
use super::invalid;
use crate::limits;
use crate::onnx::attributes::Attributes;
use crate::onnx::constant::Constant;
use crate::onnx::proto::DataType;
use crate::onnx::value::{Imported, Value};
use crate::source::compose::python_slice;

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
    let shape = call.shape(&x);
    let axes = python_slice(start, end, 1, shape.len()).into_iter();
    Ok(Value::Constant(integers(axes.map(|axis| shape[axis] as f64))))
}

pub fn size(node: Attributes) -> Imported {
    let call = node.finish()?;
    let x = call.unchecked(0)?;
    let elements: usize = call.shape(&x).iter().product();
    Ok(Value::Constant(Constant::scalar(elements as f64, DataType::Int64)))
}

pub fn range(mut node: Attributes) -> Imported {
    // The precision of the steps, which is float64's here.
    node.irrelevant(&["stash_type"]);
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

fn integers(values: impl Iterator<Item = f64>) -> Constant {
    Constant::vector(values, DataType::Int64)
}
