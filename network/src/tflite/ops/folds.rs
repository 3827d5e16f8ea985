//! Functions of whole axes.

use itertools::Itertools;

use crate::integer::Fold;
use crate::scalar::{FixedFactor, Step};
use crate::source::Op;
use crate::source::compose::{Composer, Reduction};
use crate::tensorflow::axes;
use crate::tflite::call::{Call, Imported, Value, one};
use crate::tflite::grid::{Bounds, factor};
use crate::tflite::not_exact;
use crate::tflite::options::{Reducer, Softmax};

/// A sum or a mean.
pub fn total(call: &Call, c: &mut Composer, reduction: Reduction) -> Imported {
    let (x, Reducer { keep_axes }) = (call.stream(c, 0)?, call.options()?);
    let shape = c.shape(x);
    let axes = axes::axes(&call.integers(1)?, shape.len())?;
    let Some(([input], output)) = call.grids([0])? else {
        if reduction == Reduction::Mean && !call.result().is_float() {
            return Err(not_exact("a mean of plain integers"));
        }
        return one(axes::reduce(c, x, &axes, reduction, keep_axes)?);
    };
    let mut gain = factor(f64::from(input.scale) / f64::from(output.scale))?;
    if reduction == Reduction::Mean {
        // The kernel divides the multiplier, with as many more bits as it can hold.
        let count: usize = axes.iter().unique().map(|&axis| shape[axis]).product();
        let bits = (count.ilog2() as i32).min(31 + gain.shift);
        let multiplier = ((i64::from(gain.multiplier) << bits) / count as i64) as i32;
        gain = FixedFactor { multiplier, shift: gain.shift - bits, ..gain };
    }
    let sum = axes::reduce(c, x, &axes, Reduction::Sum, keep_axes)?;
    one(output.settle(c, sum, vec![Step::Fixed(gain)], Bounds::NONE)?)
}

pub fn extreme(call: &Call, c: &mut Composer, reduction: Reduction) -> Imported {
    let (x, Reducer { keep_axes }) = (call.data(c, 0)?, call.options()?);
    let axes = axes::axes(&call.integers(1)?, c.shape(x).len())?;
    one(axes::reduce(c, x, &axes, reduction, keep_axes)?)
}

pub fn place(call: &Call, c: &mut Composer, extreme: Reduction) -> Imported {
    let x = call.stream(c, 0)?;
    let axis = axes::axis(call.integer(1)?, c.shape(x).len())?;
    let y = axes::place_of(c, x, axis, extreme)?;
    one(c.squeeze(y, &[axis])?)
}

pub fn top_k(call: &Call, c: &mut Composer) -> Imported {
    let (x, count) = (call.data(c, 0)?, axes::size(call.integer(1)?)?);
    let axis = axes::axis(-1, c.shape(x).len())?;
    let values = c.push(Op::Fold { axis, fold: Fold::Greatest(count) }, &[x])?;
    let places = c.part("places").push(Op::Fold { axis, fold: Fold::Places(count) }, &[x])?;
    Ok(vec![Value::Stream(values), Value::Stream(places)])
}

/// The one quantised operator that is not computed as its kernel does.
pub fn softmax(call: &Call, c: &mut Composer) -> Imported {
    let (x, Softmax { beta }) = (call.stream(c, 0)?, call.options()?);
    let grids = call.grids([0])?;
    let scale = grids.map_or(1.0, |([input], _)| input.scale);
    let x = c.steps(x, vec![Step::Mul(f64::from(scale) * f64::from(beta))])?;
    let y = c.push(Op::Softmax(axes::axis(-1, c.shape(x).len())?), &[x])?;
    one(grids.map_or(Ok(y), |(_, output)| output.quantise(c, y))?)
}

pub fn unit_length(call: &Call, c: &mut Composer) -> Imported {
    call.require_float()?;
    let x = call.stream(c, 0)?;
    one(c.unit_length(x, &[axes::axis(-1, c.shape(x).len())?], 2, 1e-12)?)
}

pub fn log_softmax(call: &Call, c: &mut Composer) -> Imported {
    call.require_float()?;
    let x = call.stream(c, 0)?;
    one(c.log_softmax(x, axes::axis(-1, c.shape(x).len())?)?)
}
