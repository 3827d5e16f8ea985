//! Element-wise arithmetic, on any mix of constants and computed tensors.

use super::broadcast::{pointwise, steps};
use super::{integers, numeric};
use crate::Diagnostic;
use crate::onnx::attributes::Attributes;
use crate::onnx::call::{Call, REPLACE_OR_CUT};
use crate::onnx::proto::DataType;
use crate::onnx::value::{Imported, Value};
use crate::scalar::{Curve, Step};
use crate::source::compose::Join;

pub fn binary(node: Attributes, operation: Join) -> Imported {
    let call = node.finish()?;
    let may_mask = operation == Join::Add && (call.is_computed(0) || call.is_computed(1));
    let mut read = |index| if may_mask { call.masking(index) } else { call.value(index) };
    let (a, b) = (read(0)?, read(1)?);
    if let Some(Value::Stream(_, data_type)) = [&a, &b].into_iter().find(|x| x.is_computed()) {
        check_exact(*data_type, operation == Join::Div)?;
    }
    join(call, operation, &a, &b)
}

/// Refuses integer arithmetic whose result may wrap around or be truncated.
pub fn check_exact(data_type: DataType, divides: bool) -> Result<(), Diagnostic> {
    if data_type.is_float() || !divides && matches!(data_type, DataType::Int32 | DataType::Int64) {
        return Ok(());
    }
    Err(Diagnostic::new(
        format!("it computes in {data_type:?}, where results wrap around or are truncated"),
        "cast its inputs to float first",
    ))
}

pub fn join(call: &mut Call, operation: Join, a: &Value, b: &Value) -> Imported {
    match (a, b) {
        (Value::Constant(a), Value::Constant(b)) => {
            numeric::binary(a, b, a.data_type, |a, b| operation.with_right(b).apply(a))
        }
        (Value::Stream(..), Value::Constant(c)) => {
            pointwise(call, a, [c.view()], |[c]| vec![operation.with_right(c)])
        }
        (Value::Constant(c), Value::Stream(..)) => {
            pointwise(call, b, [c.view()], |[c]| operation.with_left(c))
        }
        (Value::Stream(..), &Value::Stream(b, _)) => {
            call.build(a, |composer, a| composer.join(operation, a, b))
        }
    }
}

/// `Sum`, `Max` or `Min`.
pub fn variadic(node: Attributes, operation: Join) -> Imported {
    let call = node.finish()?;
    let values = call.values()?;
    let mut result = values[0].clone();
    for (count, next) in values.iter().enumerate().skip(1) {
        let step = |call: &mut Call| join(call, operation, &result, next);
        let is_last = count + 1 == values.len();
        result = if is_last { step(call) } else { call.part(&format!("partial{count}"), step) }?;
    }
    Ok(result)
}

pub fn mean(mut node: Attributes) -> Imported {
    let (sum, call) = node.delegate(|node| variadic(node, Join::Add))?;
    steps(call, &sum, vec![Step::Div(call.arity() as f64)])
}

pub fn pow(node: Attributes) -> Imported {
    let call = node.finish()?;
    let (base, power) = (call.value(0)?, call.value(1)?);
    if base.is_computed() || power.is_computed() {
        check_exact(base.data_type(), true)?;
    }
    let result = match (&base, &power) {
        (Value::Constant(a), Value::Constant(b)) => numeric::binary(a, b, a.data_type, f64::powf),
        (Value::Stream(..), Value::Constant(power)) => {
            pointwise(call, &base, [power.view()], |[power]| vec![Step::Curve(Curve::Power(power))])
        }
        (Value::Constant(base), _) if base.values.iter().all(|&base| base > 0.0) => {
            pointwise(call, &power, [base.view()], |[base]| {
                vec![Step::Mul(libm::log(base)), Step::Curve(Curve::Exp)]
            })
        }
        _ => {
            let cause = "Pow needs a constant exponent, or a constant and positive base";
            Err(Diagnostic::new(cause, REPLACE_OR_CUT).into())
        }
    };
    Ok(result?.typed(base.data_type()))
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
    if min.ndim() + max.ndim() == 0
        && let Some(narrowed) = integers::narrowed(call, &x, min.sum(), max.sum())
    {
        return narrowed;
    }
    // Exporters also write float32's greatest number for no bound.
    let is_bound = |bound: f64| bound.abs() < f32::MAX.into();
    pointwise(call, &x, [min.view(), max.view()], |[min, max]| {
        let floor = (is_bound(min) || min > 0.0).then_some(Step::AtLeast(min));
        floor.into_iter().chain((is_bound(max) || max < 0.0).then_some(Step::AtMost(max))).collect()
    })
}
