//! NumPy's broadcasting, over the constant inputs of a node.

use ndarray::{ArrayD, ArrayViewD};

use crate::onnx::call::Call;
use crate::onnx::value::{Imported, Value};
use crate::scalar::{self, Step};
use crate::source::Functions;
use crate::source::compose::{common_shape, compact};
use crate::{Diagnostic, limits};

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

/// `x`, repeated until it broadcasts with all of these shapes.
pub fn spread(call: &mut Call, x: &Value, shapes: &[&[usize]]) -> Imported {
    let own = call.shape(x);
    let shape = common_shape(&[&[&own[..]], shapes].concat())?;
    Ok(match x {
        _ if shape == own => x.clone(),
        Value::Constant(x) => {
            let values = x.values.broadcast(shape).expect("it broadcasts to the common shape");
            Value::Constant(x.rearranged(values.to_owned()))
        }
        Value::Stream(..) => call.build(x, |composer, x| composer.broadcast(x, &shape))?,
    })
}

/// Applies to each element of `x` the steps that its parameters give.
pub fn pointwise<const N: usize>(
    call: &mut Call,
    x: &Value,
    parameters: [ArrayViewD<f64>; N],
    steps: impl Fn([f64; N]) -> Vec<Step>,
) -> Imported {
    let x = spread(call, x, &parameters.each_ref().map(|array| array.shape()))?;
    let parameters = parameters.map(|array| compact(array.to_owned()));
    let functions = functions(parameters.each_ref().map(|array| array.view()), steps)?;
    call.build(&x, |composer, x| composer.pointwise(x, functions))
}

/// Applies the same steps to every element.
pub fn steps(call: &mut Call, x: &Value, steps: Vec<Step>) -> Imported {
    call.build(x, |composer, x| composer.steps(x, steps))
}
