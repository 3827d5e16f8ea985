//! Arithmetic on constants. Each result is rounded to its element type, as in the source runtime.

use itertools::Itertools;
use ndarray::ArrayD;

use super::broadcast::zip;
use crate::onnx::attributes::Attributes;
use crate::onnx::constant::Constant;
use crate::onnx::proto::DataType;
use crate::onnx::value::{Imported, Value};
use crate::scalar::Curve;

pub fn unary(x: &Constant, f: impl Fn(f64) -> f64) -> Imported {
    Ok(Value::Constant(Constant::new(x.stored().mapv_into(f), x.data_type)))
}

pub fn binary(a: &Constant, b: &Constant, to: DataType, f: impl Fn(f64, f64) -> f64) -> Imported {
    let values = zip([a.stored().view(), b.stored().view()], |[a, b]| f(a, b))?;
    Ok(Value::Constant(Constant::new(values, to)))
}

/// Not finite outside the curve's domain, so that whatever reads the result refuses it.
pub fn strictly(curve: Curve, x: f64) -> f64 {
    match curve {
        Curve::Log | Curve::Sqrt if x < 0.0 => f64::NAN,
        Curve::Log if x == 0.0 => f64::NEG_INFINITY,
        Curve::RECIPROCAL => x.recip(),
        _ => curve.apply(x),
    }
}

pub fn modulo(mut node: Attributes) -> Imported {
    let sign_of_dividend = node.flag("fmod", false)?;
    let call = node.finish()?;
    let (a, b) = (call.constant(0)?, call.constant(1)?);
    binary(&a, &b, a.data_type, |a, b| match a % b {
        rest if sign_of_dividend || rest * b >= 0.0 => rest,
        rest => rest + b,
    })
}

/// Over these axes, each of which stays with one entry.
pub fn reduce(x: &Constant, reduced: &[usize], f: impl Fn(&[f64]) -> f64) -> Value {
    let kept = (0..x.shape().len()).filter(|axis| !reduced.contains(axis));
    let mut shape = x.shape().to_vec();
    let group: usize = reduced.iter().map(|&axis| std::mem::replace(&mut shape[axis], 1)).product();
    let order = kept.chain(reduced.iter().copied()).collect_vec();
    let grouped = x.stored().permuted_axes(order).into_iter().collect_vec();
    let mut groups = grouped.chunks(group.max(1));
    let values = ArrayD::from_shape_simple_fn(shape, || f(groups.next().unwrap_or_default()));
    Value::Constant(Constant::new(values, x.data_type))
}
