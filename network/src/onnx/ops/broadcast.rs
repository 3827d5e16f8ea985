//! NumPy's broadcasting, over the constant inputs of a node.

use ndarray::{ArrayD, ArrayViewD};

use super::invalid;
use crate::onnx::call::{Call, Imported, Value};
use crate::scalar::{self, Step};
use crate::source::{Functions, Op};
use crate::{Diagnostic, limits};

/// The shape to which all of these broadcast.
pub fn common_shape(shapes: &[&[usize]]) -> Result<Vec<usize>, Diagnostic> {
    let mut common = vec![1; shapes.iter().map(|shape| shape.len()).max().unwrap_or(0)];
    for shape in shapes {
        for (common, &size) in common.iter_mut().rev().zip(shape.iter().rev()) {
            if *common == 1 {
                *common = size;
            } else if size != 1 && size != *common {
                return Err(invalid(format!("the shapes {shapes:?} do not broadcast together")));
            }
        }
    }
    limits::elements(&common)?;
    Ok(common)
}

/// Applies `f` to the elements that meet when the arrays are broadcast together.
pub fn zip<const N: usize, T>(
    arrays: [ArrayViewD<f64>; N],
    f: impl Fn([f64; N]) -> T,
) -> Result<ArrayD<T>, Diagnostic> {
    let shape = common_shape(&arrays.each_ref().map(|array| array.shape()))?;
    let mut streams = arrays.each_ref().map(|x| x.broadcast(&shape[..]).into_iter().flatten());
    let next = || f(streams.each_mut().map(|x| *x.next().expect("all broadcast to the shape")));
    Ok(ArrayD::from_shape_simple_fn(&shape[..], next))
}

/// A function for each combination of parameters, without the steps that change nothing.
pub fn functions<const N: usize>(
    parameters: [ArrayViewD<f64>; N],
    steps: impl Fn([f64; N]) -> Vec<Step>,
) -> Result<Functions, Diagnostic> {
    let shape = common_shape(&parameters.each_ref().map(|array| array.shape()))?;
    if limits::product(&shape, limits::CHANNELS).is_none() {
        let what = format!("a parameter of shape {shape:?}");
        return Err(limits::exceeded(what, limits::CHANNELS, "elements"));
    }
    zip(parameters, |values| scalar::effective(steps(values)))
}

/// `x` with as many leading axes of size 1 as it takes to reach `rank`.
pub fn with_rank(call: &mut Call, x: &Value, rank: usize) -> Imported {
    let shape = call.shape(x);
    if shape.len() >= rank {
        return Ok(x.clone());
    }
    call.apply(Op::Reshape([vec![1; rank - shape.len()], shape].concat()), x)
}

/// Applies to each element of `x` the steps that its parameters give.
pub fn pointwise<const N: usize>(
    call: &mut Call,
    x: &Value,
    parameters: [ArrayViewD<f64>; N],
    steps: impl Fn([f64; N]) -> Vec<Step>,
) -> Imported {
    let functions = functions(parameters, steps)?;
    let x = with_rank(call, x, functions.ndim())?;
    call.apply(Op::Pointwise(functions), &x)
}

/// Lays a list along one axis of a tensor of this rank.
pub fn along<T>(list: impl IntoIterator<Item = T>, axis: usize, rank: usize) -> ArrayD<T> {
    let list = ndarray::Array::from_iter(list).into_dyn();
    (axis + 1..rank).fold(list, |array, _| array.insert_axis(ndarray::Axis(1)))
}
