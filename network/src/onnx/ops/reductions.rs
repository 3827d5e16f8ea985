//! Operators along axes: reductions, softmax, and the places of the greatest values.

use itertools::Itertools;

use super::arithmetic::check_exact;
use super::{axes_or_all, axis, invalid, numeric};
use crate::integer::Fold;
use crate::onnx::attributes::{Attributes, missing};
use crate::onnx::call::Call;
use crate::onnx::proto::DataType;
use crate::onnx::value::{Imported, Value};
use crate::scalar::{Curve, Step};
use crate::source::Op;
use crate::source::compose::Reduction;

/// A reduction, with a function of each element `before` it and one of each result `after` it.
pub fn reduce(
    node: Attributes,
    before: Option<Curve>,
    reduction: Reduction,
    after: Option<Curve>,
) -> Imported {
    over_listed_axes(node, |call, axes| match call.value(0)? {
        Value::Constant(x) => Ok(numeric::reduce(&x, axes, |values| {
            let apply = |curve: Option<Curve>, x| curve.map_or(x, |c| numeric::strictly(c, x));
            let terms = values.iter().map(|&x| apply(before, x));
            let result = match reduction {
                Reduction::Sum => terms.sum(),
                Reduction::Mean => terms.sum::<f64>() / values.len() as f64,
                Reduction::Max => terms.fold(f64::NEG_INFINITY, f64::max),
                Reduction::Min => terms.fold(f64::INFINITY, f64::min),
            };
            apply(after, result)
        })),
        x => {
            if matches!(reduction, Reduction::Sum | Reduction::Mean) {
                check_exact(x.data_type(), reduction == Reduction::Mean || after.is_some())?;
            }
            call.build(&x, |composer, x| {
                let x = composer
                    .part("terms")
                    .steps(x, before.map(Step::Curve).into_iter().collect())?;
                let x = composer.reduce(x, axes, reduction)?;
                composer.steps(x, after.map(Step::Curve).into_iter().collect())
            })
        }
    })
}

pub fn product(node: Attributes) -> Imported {
    over_listed_axes(node, |call, axes| {
        Ok(numeric::reduce(&call.constant(0)?, axes, |values| values.iter().product()))
    })
}

/// Reads the axes of a `Reduce` operator. `reduce` reads its data, and keeps those axes.
fn over_listed_axes(
    mut node: Attributes,
    reduce: impl FnOnce(&mut Call, &[usize]) -> Imported,
) -> Imported {
    let (stated, keep_axes) = (node.ints("axes")?, node.flag("keepdims", true)?);
    let none_means_none = node.flag("noop_with_empty_axes", false)?;
    let call = node.finish()?;
    let listed = call.ints(1, stated)?.unwrap_or_default();
    let listed = Some(listed).filter(|listed| none_means_none || !listed.is_empty());
    // A computed tensor that was refused has no rank, but may still be a fault of this node too.
    let axes = match call.rank(0) {
        Some(rank) => axes_or_all(listed, rank)?,
        None => Vec::new(),
    };
    let reduced = reduce(call, &axes)?;
    without_axes(call, reduced, if keep_axes { &[] } else { &axes })
}

fn without_axes(call: &mut Call, x: Value, axes: &[usize]) -> Imported {
    if axes.is_empty() {
        return Ok(x);
    }
    let kept = call.shape(&x).into_iter().enumerate().filter(|(axis, _)| !axes.contains(axis));
    call.apply(Op::Reshape(kept.map(|(_, size)| size).collect()), &x)
}

pub fn global_pool(node: Attributes, reduction: Reduction) -> Imported {
    let call = node.finish()?;
    let x = call.value(0)?;
    let axes = (2..call.shape(&x).len()).collect_vec();
    call.build(&x, |composer, x| composer.reduce(x, &axes, reduction))
}

/// `Softmax` or `LogSoftmax`.
pub fn softmax(mut node: Attributes, logarithm: bool) -> Imported {
    // Before opset 13, all axes from the stated one on count as one.
    let flattens = node.opset() < 13;
    let stated = node.int("axis")?.unwrap_or(if flattens { 1 } else { -1 });
    let call = node.finish()?;
    let x = call.value(0)?;
    let shape = call.shape(&x);
    let axis = axis(stated, shape.len())?;
    let flat = [&shape[..axis], &[shape[axis..].iter().product()]].concat();
    call.build(&x, |composer, x| {
        let x = if flattens { composer.reshape(x, &flat)? } else { x };
        let y = if logarithm {
            composer.log_softmax(x, axis)?
        } else {
            composer.push(Op::Softmax(axis), &[x])?
        };
        composer.reshape(y, &shape)
    })
}

/// `ArgMax` or `ArgMin`.
pub fn place(mut node: Attributes, greatest: bool) -> Imported {
    let (stated, keep_axis) = (node.int("axis")?.unwrap_or(0), node.flag("keepdims", true)?);
    let last_wins = node.flag("select_last_index", false)?;
    let call = node.finish()?;
    let x = call.value(0)?;
    let axis = axis(stated, call.shape(&x).len())?;
    let length = call.shape(&x)[axis];
    let place = call.build(&x.typed(DataType::Double), |composer, x| {
        let x = if greatest { x } else { composer.negate(x)? };
        let x = if last_wins { composer.take(x, axis, (0..length).rev())? } else { x };
        let place = composer.push(Op::Fold { axis, fold: Fold::Places(1) }, &[x])?;
        let mirror = vec![Step::Mul(-1.0), Step::Add((length - 1) as f64)];
        if last_wins { composer.steps(place, mirror) } else { Ok(place) }
    })?;
    without_axes(
        call,
        place.typed(DataType::Int64),
        if keep_axis { &[] } else { std::slice::from_ref(&axis) },
    )
}

pub fn top_k(mut node: Attributes) -> Imported {
    let (stated, count) = (node.int("axis")?.unwrap_or(-1), node.int("k")?);
    let greatest = node.flag("largest", true)?;
    // Where the order is left open, sorted is one.
    node.irrelevant(&["sorted"]);
    let call = node.finish()?;
    let count = call.ints(1, count.map(|count| vec![count]))?.ok_or_else(|| missing("k"))?;
    let count = match count[..] {
        [count] if count > 0 => count as usize,
        _ => return Err(invalid(format!("k = {count:?} is not one positive number")).into()),
    };
    let x = call.value(0)?;
    let (axis, data_type) = (axis(stated, call.shape(&x).len())?, x.data_type());
    let sign = vec![Step::Mul(if greatest { 1.0 } else { -1.0 })];
    let x =
        call.build(&x.typed(DataType::Double), |composer, x| composer.steps(x, sign.clone()))?;
    let values = call.build(&x, |composer, x| {
        let values = composer.push(Op::Fold { axis, fold: Fold::Greatest(count) }, &[x])?;
        composer.steps(values, sign)
    })?;
    let fold = Op::Fold { axis, fold: Fold::Places(count) };
    let places = call.part("places", |call| call.apply(fold, &x))?;
    call.more_outputs.push(places.typed(DataType::Int64));
    Ok(values.typed(data_type))
}
