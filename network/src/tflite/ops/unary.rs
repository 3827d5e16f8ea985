//! Functions of one number.

use crate::Diagnostic;
use crate::scalar::{Combine, Curve, Rounding, Step, activation};
use crate::source::compose::Composer;
use crate::tensorflow::per_element;
use crate::tflite::call::{Call, Imported, Value, one};
use crate::tflite::grid::{Bounds, Grid, fixed};
use crate::tflite::options::{Gelu, LeakyRelu};
use crate::tflite::{not_exact, tables};

/// `quantised` gives the kernel's steps, from the input's grid and the output's.
fn either(
    call: &Call,
    c: &mut Composer,
    real: &[Step],
    quantised: impl FnOnce(Grid, Grid) -> Result<Vec<Step>, Diagnostic>,
) -> Imported {
    let x = call.stream(c, 0)?;
    one(match call.grids([0])? {
        Some(([input], output)) => output.settle(c, x, quantised(input, output)?, Bounds::NONE)?,
        None => c.steps(x, real.to_vec())?,
    })
}

pub fn float(call: &Call, c: &mut Composer, step: Step) -> Imported {
    call.require_float()?;
    let x = call.stream(c, 0)?;
    one(c.steps(x, vec![step])?)
}

pub fn sampled(call: &Call, c: &mut Composer, steps: Vec<Step>) -> Imported {
    either(call, c, &steps, |input, output| Ok(vec![tables::sampled(input, output, &steps)]))
}

pub fn gelu(call: &Call, c: &mut Composer) -> Imported {
    let Gelu { approximate } = call.options()?;
    sampled(call, c, if approximate { activation::gelu_tanh() } else { activation::gelu() })
}

pub fn hard_swish(call: &Call, c: &mut Composer) -> Imported {
    let real = activation::hard_swish();
    either(call, c, &real, |input, output| Ok(vec![tables::hard_swish(input, output)?]))
}

pub fn root(call: &Call, c: &mut Composer) -> Imported {
    let real = [Step::Curve(Curve::Sqrt)];
    either(call, c, &real, |input, output| Ok(vec![tables::root(input, output)]))
}

pub fn inverse_root(call: &Call, c: &mut Composer) -> Imported {
    let real = [Step::Curve(Curve::Power(-0.5))];
    either(call, c, &real, |input, output| Ok(vec![tables::inverse_root(input, output)?]))
}

pub fn abs(call: &Call, c: &mut Composer) -> Imported {
    const ABS: Step = Step::Curve(Curve::Abs);
    either(call, c, &[ABS], |input, output| Ok(vec![ABS, input.ratio(output)?]))
}

pub fn relu(call: &Call, c: &mut Composer, bounds: Bounds) -> Imported {
    let x = call.stream(c, 0)?;
    one(match call.grids([0])? {
        Some(([input], output)) => output.settle(c, x, vec![input.ratio(output)?], bounds)?,
        None => c.steps(x, bounds.steps())?,
    })
}

/// One function of the values above zero, and another of those below.
fn bent(above: Step, below: impl IntoIterator<Item = Step>) -> Vec<Step> {
    let below = [Step::AtMost(0.0)].into_iter().chain(below).collect();
    vec![Step::both(Combine::Add, vec![Step::AtLeast(0.0), above], below)]
}

pub fn leaky_relu(call: &Call, c: &mut Composer) -> Imported {
    let LeakyRelu { alpha } = call.options()?;
    either(call, c, &activation::leaky_relu(alpha.into()), |input, output| {
        let slope = fixed(input.scale() * f64::from(alpha.abs()) / output.scale())?;
        let steps = bent(input.ratio(output)?, [slope, Step::Mul(alpha.signum().into())]);
        Ok(vec![input.table(|value| crate::scalar::evaluate(&steps, value as f64) as i64)])
    })
}

pub fn prelu(call: &Call, c: &mut Composer) -> Imported {
    let (x, slopes) = (call.stream(c, 0)?, call.constant(1)?);
    let Some(([input, slope], output)) = call.grids([0, 1])? else {
        return one(per_element(c, x, slopes, activation::leaky_relu)?);
    };
    let above = input.ratio(output)?;
    let below = fixed(input.scale() * slope.scale() / output.scale())?;
    let y =
        per_element(c, x, slopes, |slope| bent(above.clone(), [Step::Mul(slope), below.clone()]))?;
    one(output.settle(c, y, Vec::new(), Bounds::NONE)?)
}

pub fn quantise(call: &Call, c: &mut Composer) -> Imported {
    let x = call.stream(c, 0)?;
    let output = call.result().grid()?.ok_or_else(|| not_exact("a QUANTIZE to no scale"))?;
    one(match call.tensor(0)?.grid()? {
        None => output.quantise(c, x)?,
        // Between int8 and uint8 only the zero point moves, which values leave out.
        Some(input) if input.scale == output.scale && input.values() == output.values() => x,
        Some(input) => output.settle(c, x, vec![input.ratio(output)?], Bounds::NONE)?,
    })
}

pub fn dequantise(call: &Call, c: &mut Composer) -> Imported {
    if call.folded.is_some() {
        return Ok(vec![Value::Constant(call.reals(0)?)]);
    }
    let (x, grid) = (call.stream(c, 0)?, call.tensor(0)?.grid()?);
    one(c.steps(x, vec![Step::Mul(grid.map_or(1.0, |grid| grid.scale).into())])?)
}

pub fn cast(call: &Call, c: &mut Composer) -> Imported {
    let (x, from, to) = (call.data(c, 0)?, call.tensor(0)?, call.result());
    match (from.codes()?, to.codes()?) {
        (_, None) => one(x),
        (Some(old), Some(new)) if new.covers(old) => one(x),
        (None, Some(new)) if new.width() == 32 => {
            one(c.steps(x, vec![Step::Round(Rounding::TowardZero)])?)
        }
        _ => Err(Diagnostic::new(
            format!("a cast from {} to {} can overflow", from.element_name(), to.element_name()),
            "end the model before it with --outputs",
        )),
    }
}
