//! Functions of two tensors, which broadcast together.

use crate::Diagnostic;
use crate::scalar::{self, Curve, Rounding, Step};
use crate::source::NodeId;
use crate::source::compose::{Composed, Composer, Join};
use crate::tensorflow::{Operand, arithmetic, per_element};
use crate::tflite::call::{Call, Imported, one};
use crate::tflite::grid::{Bounds, Grid, fixed, intermediate};

fn plain(call: &Call, c: &mut Composer, join: Join) -> Composed {
    let (a, b) = (call.operand(c, 0)?, call.operand(c, 1)?);
    arithmetic(c, join, &a, &b)
}

/// The sum or the difference of two quantised tensors, and its unit. As in the kernels, each first
/// gains `bits` bits, and is rounded to that unit.
fn aligned(
    call: &Call,
    c: &mut Composer,
    join: Join,
    grids: [Grid; 2],
    bits: i32,
) -> Result<(NodeId, f64), Diagnostic> {
    let (span, gain) = (2.0 * f64::from(grids[0].scale.max(grids[1].scale)), 2_f64.powi(bits));
    let mut term = |input: usize| {
        let ratio = f64::from(grids[input].scale) / span;
        let steps = vec![Step::Mul(gain), fixed(ratio)?];
        Ok::<_, Diagnostic>(match call.operand(c, input)? {
            Operand::Constant(values) => {
                Operand::Constant(values.mapv_into(|value| scalar::evaluate(&steps, value)))
            }
            Operand::Stream(x) if (ratio * gain).fract() == 0.0 => {
                Operand::Stream(c.steps(x, vec![Step::Mul(ratio * gain)])?)
            }
            Operand::Stream(x) => {
                Operand::Stream(intermediate(&mut c.part(&format!("term{input}")), x, steps)?)
            }
        })
    };
    let (a, b) = (term(0)?, term(1)?);
    Ok((arithmetic(c, join, &a, &b)?, span / gain))
}

pub fn sum(call: &Call, c: &mut Composer, join: Join, activation: i8) -> Imported {
    let Some((inputs, output)) = call.grids([0, 1])? else {
        let y = plain(call, c, join)?;
        return one(call.clamp(c, y, activation)?);
    };
    let (y, unit) = aligned(call, c, join, inputs, 20)?;
    let steps = vec![fixed(unit / f64::from(output.scale))?];
    one(output.settle(c, y, steps, Bounds::fused(activation)?)?)
}

pub fn total(call: &Call, c: &mut Composer) -> Imported {
    call.require_float()?;
    let terms = (0..call.inputs.len()).map(|input| call.stream(c, input));
    let terms = terms.collect::<Result<Vec<_>, _>>()?;
    one(c.join_all(Join::Add, &terms)?)
}

pub fn squared_difference(call: &Call, c: &mut Composer) -> Imported {
    const SQUARE: Step = Step::Curve(Curve::Power(2.0));
    let Some((inputs, output)) = call.grids([0, 1])? else {
        let y = plain(call, c, Join::Sub)?;
        return one(c.steps(y, vec![SQUARE])?);
    };
    let (y, unit) = aligned(call, c, Join::Sub, inputs, 7)?;
    let steps = vec![SQUARE, fixed(unit * unit / f64::from(output.scale))?];
    one(output.settle(c, y, steps, Bounds::NONE)?)
}

pub fn product(call: &Call, c: &mut Composer, activation: i8) -> Imported {
    let y = plain(call, c, Join::Mul)?;
    one(match call.grids([0, 1])? {
        Some(([a, b], output)) => {
            let steps = vec![fixed(a.scale() * b.scale() / output.scale())?];
            output.settle(c, y, steps, Bounds::fused(activation)?)?
        }
        None => call.clamp(c, y, activation)?,
    })
}

pub fn quotient(call: &Call, c: &mut Composer, activation: i8) -> Imported {
    call.require_float()?;
    if !call.result().is_float() {
        // A product with a reciprocal could fall just short of a whole quotient.
        call.constant(1)?;
    }
    let mut y = plain(call, c, Join::Div)?;
    if !call.result().is_float() {
        y = c.steps(y, vec![Step::Round(Rounding::TowardZero)])?;
    }
    one(call.clamp(c, y, activation)?)
}

pub fn power(call: &Call, c: &mut Composer) -> Imported {
    call.require_float()?;
    let x = call.stream(c, 0)?;
    one(per_element(c, x, call.constant(1)?, |power| vec![Step::Curve(Curve::Power(power))])?)
}

pub fn extreme(call: &Call, c: &mut Composer, join: Join) -> Imported {
    let (a, b) = (call.copied(c, 0)?, call.copied(c, 1)?);
    let y = arithmetic(c, join, &a, &b)?;
    one(match (call.result().grid()?, a, b) {
        (None, ..) | (_, Operand::Stream(_), Operand::Stream(_)) => y,
        (Some(grid), ..) => grid.settle(c, y, Vec::new(), Bounds::NONE)?,
    })
}

/// 1 where the first input is greater than a constant or, with a `sign` of -1, less.
pub fn exceeds(call: &Call, c: &mut Composer, sign: f64) -> Imported {
    let compared = |input: usize| {
        let rescale = match call.tensor(input)?.grid()? {
            Some(grid) => vec![Step::Mul(256.0), fixed(grid.scale)?],
            None => Vec::new(),
        };
        Ok::<_, Diagnostic>([rescale, vec![Step::Mul(sign)]].concat())
    };
    let (x, left, right) = (call.stream(c, 0)?, compared(0)?, compared(1)?);
    let y = per_element(c, x, call.constant(1)?, |bound| {
        [&left[..], &[Step::Count(vec![scalar::evaluate(&right, bound).next_up()])]].concat()
    })?;
    one(if call.tensor(0)?.is_float() { y } else { intermediate(c, y, Vec::new())? })
}

pub fn select(call: &Call, c: &mut Composer) -> Imported {
    let condition = call.stream(c, 0)?;
    let opposite = c.steps(condition, vec![Step::Mul(-1.0), Step::Add(1.0)])?;
    let mut branch = |input: usize, chosen: NodeId| {
        let values = call.copied(c, input)?;
        // The older operator lays a list of conditions along the first axis.
        let (conditions, shape) = (c.shape(chosen), values.shape(c));
        if call.operator.kind == "SELECT"
            && conditions != shape
            && conditions.iter().any(|&n| n > 1)
        {
            let cause = "its condition has another shape than its values";
            return Err(Diagnostic::new(cause, "use tf.where, which broadcasts"));
        }
        let mut part = c.part(&format!("branch{input}"));
        arithmetic(&mut part, Join::Mul, &Operand::Stream(chosen), &values)
    };
    let (a, b) = (branch(1, condition)?, branch(2, opposite)?);
    let y = c.join(Join::Add, a, b)?;
    one(call.result().grid()?.map_or(Ok(y), |grid| grid.settle(c, y, Vec::new(), Bounds::NONE))?)
}
