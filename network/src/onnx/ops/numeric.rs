//! Arithmetic on constants. Each result is rounded to its element type, as in the source runtime.

use itertools::Itertools;
use ndarray::ArrayD;

use super::axes;
use super::broadcast::zip;
use crate::onnx::attributes::Attributes;
use crate::onnx::call::{Call, Imported, Value};
use crate::onnx::constant::Constant;
use crate::onnx::proto::DataType;

pub fn unary(node: Attributes, f: fn(f64) -> f64) -> Imported {
    let x = node.finish()?.constant(0)?;
    result(x.stored().mapv_into(f), x.data_type)
}

pub fn binary(call: &mut Call, f: impl Fn(f64, f64) -> f64) -> Imported {
    let (values, data_type) = pairwise(call, f)?;
    result(values, data_type)
}

pub fn predicate(node: Attributes, holds: fn(f64, f64) -> bool) -> Imported {
    result(pairwise(node.finish()?, |a, b| holds(a, b).into())?.0, DataType::Bool)
}

pub fn modulo(mut node: Attributes) -> Imported {
    let sign_of_dividend = node.flag("fmod", false)?;
    binary(node.finish()?, |a, b| if sign_of_dividend { a % b } else { (a % b + b) % b })
}

pub fn select(node: Attributes) -> Imported {
    let call = node.finish()?;
    let (condition, a, b) = (call.constant(0)?, call.bound(1)?, call.bound(2)?);
    let choose = |[condition, a, b]: [f64; 3]| if condition == 0.0 { b } else { a };
    result(zip([condition.view(), a.view(), b.view()], choose)?, a.data_type)
}

pub fn cast_like(mut node: Attributes) -> Imported {
    node.irrelevant(&["saturate", "round_mode"]);
    let call = node.finish()?;
    let x = call.bound(0)?;
    // Computed tensors are floats, whatever codes they stand for.
    let to = if call.is_computed(1) { DataType::Float } else { call.bound(1)?.data_type };
    call.irrelevant(1);
    result(x.stored(), to)
}

pub fn reduce(mut node: Attributes, f: fn(&[f64]) -> f64) -> Imported {
    let (stated, keep_axes) = (node.ints("axes")?, node.flag("keepdims", true)?);
    let none_means_none = node.flag("noop_with_empty_axes", false)?;
    let call = node.finish()?;
    let x = call.constant(0)?;
    let rank = x.shape().len();
    let listed = axes(&call.ints(1, stated)?.unwrap_or_default(), rank)?;
    let is_reduced = |axis: &usize| listed.contains(axis) || listed.is_empty() && !none_means_none;
    let (reduced, kept): (Vec<_>, Vec<_>) = (0..rank).partition(is_reduced);
    let shape = (0..rank)
        .filter(|axis| keep_axes || !is_reduced(axis))
        .map(|axis| if is_reduced(&axis) { 1 } else { x.shape()[axis] });
    let group: usize = reduced.iter().map(|&axis| x.shape()[axis]).product();
    let grouped = x.stored().permuted_axes([kept, reduced].concat()).into_iter().collect_vec();
    let mut groups = grouped.chunks(group.max(1));
    let next = || f(groups.next().unwrap_or_default());
    result(ArrayD::from_shape_simple_fn(shape.collect_vec(), next), x.data_type)
}

fn pairwise(call: &mut Call, f: impl Fn(f64, f64) -> f64) -> Imported<(ArrayD<f64>, DataType)> {
    let (a, b) = (call.constant(0)?, call.constant(1)?);
    Ok((zip([a.stored().view(), b.stored().view()], |[a, b]| f(a, b))?, a.data_type))
}

fn result(values: ArrayD<f64>, data_type: DataType) -> Imported {
    Ok(Value::Constant(Constant::new(values, data_type)))
}
