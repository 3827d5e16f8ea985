//! Element-wise operators on computed tensors.

use super::broadcast::{along, pointwise, with_rank};
use super::{invalid, numeric};
use crate::Diagnostic;
use crate::onnx::attributes::Attributes;
use crate::onnx::call::{Call, Imported, Value};
use crate::scalar::{Combine, Step};
use crate::source::Op;

pub fn add(node: Attributes) -> Imported {
    let call = node.finish()?;
    match computed(call) {
        [false, false] => numeric::binary(call, |a, b| a + b),
        [true, true] => join(call, false),
        [first, _] => with_constant(call, first, |c| vec![Step::Add(c)]),
    }
}

pub fn sub(node: Attributes) -> Imported {
    let call = node.finish()?;
    match computed(call) {
        [false, false] => numeric::binary(call, |a, b| a - b),
        [true, true] => join(call, true),
        [true, false] => with_constant(call, true, |c| vec![Step::Add(-c)]),
        [false, true] => with_constant(call, false, |c| vec![Step::Mul(-1.0), Step::Add(c)]),
    }
}

pub fn mul(node: Attributes) -> Imported {
    let call = node.finish()?;
    match computed(call) {
        [false, false] => numeric::binary(call, |a, b| a * b),
        [first, _] => with_constant(call, first, |c| vec![Step::Mul(c)]),
    }
}

pub fn div(node: Attributes) -> Imported {
    let call = node.finish()?;
    match computed(call) {
        [false, false] => numeric::binary(call, |a, b| a / b),
        _ => with_constant(call, true, |c| vec![Step::Div(c)]),
    }
}

/// `Max` or `Min`.
pub fn extremum(node: Attributes, bound: fn(f64) -> Step) -> Imported {
    let call = node.finish()?;
    match computed(call) {
        [false, false] => numeric::binary(call, |a, b| bound(b).apply(a)),
        [first, _] => with_constant(call, first, |c| vec![bound(c)]),
    }
}

pub fn unary(node: Attributes, step: Step) -> Imported {
    let call = node.finish()?;
    let x = call.value(0)?;
    pointwise(call, &x, [], |[]| vec![step.clone()])
}

pub fn clip(mut node: Attributes) -> Imported {
    let stated = [node.float("min")?, node.float("max")?];
    let call = node.finish()?;
    let mut bound = |index: usize, open: f64| -> Imported<_> {
        Ok(match stated[index - 1] {
            None if call.has(index) => call.bound(index)?.stored(),
            stated => ndarray::arr0(stated.unwrap_or(open)).into_dyn(),
        })
    };
    let (min, max) = (bound(1, f64::NEG_INFINITY)?, bound(2, f64::INFINITY)?);
    let x = call.value(0)?;
    let open = [Step::AtLeast(f64::NEG_INFINITY), Step::AtMost(f64::INFINITY)];
    pointwise(call, &x, [min.view(), max.view()], |[min, max]| {
        [Step::AtLeast(min), Step::AtMost(max)].into_iter().filter(|x| !open.contains(x)).collect()
    })
}

pub fn batch_normalization(mut node: Attributes) -> Imported {
    let epsilon = node.float("epsilon")?.unwrap_or(1e-5_f32.into());
    node.require("training_mode", 0)?;
    node.require("spatial", 1)?;
    node.require("is_test", 1)?;
    node.irrelevant(&["momentum"]);
    let call = node.finish()?;
    let parameters = [call.constant(1)?, call.constant(2)?, call.constant(3)?, call.constant(4)?];
    if !parameters[3].values.iter().all(|variance| variance + epsilon > 0.0) {
        let help = "training may have diverged; check the running variance";
        return Err(Diagnostic::new("a variance plus epsilon is not positive", help).into());
    }
    let x = call.value(0)?;
    let shape = call.shape(&x);
    if !parameters.iter().all(|parameter| Some(parameter.shape()) == shape.get(1..2)) {
        return Err(
            invalid(format!("its parameters do not match the channels of {shape:?}")).into()
        );
    }
    let parameters = parameters.map(|list| along(list.values, 1, shape.len()));
    pointwise(call, &x, parameters.each_ref().map(|x| x.view()), |[scale, bias, mean, variance]| {
        let deviation = (variance + epsilon).sqrt();
        vec![Step::Add(-mean), Step::Mul(scale), Step::Div(deviation), Step::Add(bias)]
    })
}

fn computed(call: &Call) -> [bool; 2] {
    [0, 1].map(|index| call.is_computed(index))
}

/// A binary operator on a stream, which comes first or second, and a constant.
fn with_constant(
    call: &mut Call,
    stream_first: bool,
    steps: impl Fn(f64) -> Vec<Step>,
) -> Imported {
    let constant = call.constant(stream_first.into())?;
    let x = call.value((!stream_first).into())?;
    pointwise(call, &x, [constant.view()], |[c]| steps(c))
}

/// The sum or difference of two streams.
fn join(call: &mut Call, subtract: bool) -> Imported {
    let (a, mut b) = (call.value(0)?, call.value(1)?);
    if subtract {
        b = pointwise(call, &b, [], |[]| vec![Step::Mul(-1.0)])?;
    }
    let rank = call.shape(&a).len().max(call.shape(&b).len());
    match (with_rank(call, &a, rank)?, with_rank(call, &b, rank)?) {
        (Value::Stream(a), Value::Stream(b)) => call.push(Op::Combine(Combine::Add), &[a, b]),
        _ => Err(Diagnostic::internal("a computed tensor is not a stream").into()),
    }
}
