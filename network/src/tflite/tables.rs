//! What the reference kernels make of each value of an 8-bit tensor, before the clamp.

use super::grid::{Grid, factor};
use super::not_exact;
use crate::Diagnostic;
use crate::scalar::{self, FixedFactor, Step};

/// The kernels that fill a table in float32.
pub fn sampled(input: Grid, output: Grid, function: &[Step]) -> Step {
    input.table(|value| {
        let real = scalar::evaluate(function, (input.scale * value as f32).into()) as f32;
        (real * output.scale.recip()).round() as i64
    })
}

/// This one truncates.
pub fn root(input: Grid, output: Grid) -> Step {
    input.table(|value| ((input.scale * value as f32).sqrt() / output.scale) as i64)
}

/// In 16-bit fixed point.
pub fn hard_swish(input: Grid, output: Grid) -> Result<Step, Diagnostic> {
    let fine = input.scale / 128.0;
    let (gain, slope) = (factor(fine / output.scale)?, factor(fine / (3.0 / 32768.0))?);
    if gain.shift > 0 {
        return Err(not_exact("an output that is over 128 times finer than its input"));
    }
    let saturated = |x: i64| x.clamp(i16::MIN.into(), i16::MAX.into());
    let times = |x: i64, factor: FixedFactor| {
        let multiplier = saturated(rounded_up(factor.multiplier.into(), 16));
        rounded_up(x * multiplier, 15)
    };
    Ok(input.table(|value| {
        let x = value << 7;
        let ramp = match slope.shift {
            1.. => saturated(2 * times(saturated(x << (slope.shift - 1)), slope)),
            _ => rounded_away(times(x, slope), -slope.shift),
        };
        let gate = (ramp + (1 << 15)) >> 1;
        rounded_away(gate * times(x, gain) / (1 << 15), -gain.shift)
    }))
}

/// The kernel stops at a negative value. Here it gives the greatest code, as zero does.
pub fn inverse_root(input: Grid, output: Grid) -> Result<Step, Diagnostic> {
    const FRACTION: i32 = 20;
    let gain = factor(1.0 / f64::from(input.scale.sqrt() * output.scale))?;
    let gain = FixedFactor { shift: gain.shift - FRACTION, ..gain };
    if gain.shift < -31 {
        return Err(not_exact("so coarse an inverse root"));
    }
    Ok(input.table(|value| match value {
        ..=0 => i64::MAX,
        _ => {
            let root = newton(value);
            gain.apply(FixedFactor { shift: root.shift + FRACTION, ..root }.apply(1.0)) as i64
        }
    }))
}

/// The inverse root of a number from 1 to 255, by five steps with 28 bits of fraction.
fn newton(value: i64) -> FixedFactor {
    if value == 1 {
        return FixedFactor { multiplier: i32::MAX, shift: 0, rounds_twice: true };
    }
    let times = |a: i64, b: i64| rounded_up(a * b, 31);
    let scaled = |x: i64, bits: i32| (x << bits).clamp(i32::MIN.into(), i32::MAX.into());
    let pairs = ((value as u32).leading_zeros() as i32 - 1) / 2 - 1;
    let half = rounded_away(value << (2 * pairs) >> 1, 1);
    let root = (0..5).fold(1 << 28, |x, _| {
        let cube = scaled(times(times(x, x), x), 6);
        scaled(times(3 << 27, x) - times(half, cube), 3)
    });
    let root = times(root, (0.5_f64.sqrt() * 2_f64.powi(31)).round() as i64);
    let shift = pairs - 11;
    FixedFactor {
        multiplier: (root << shift.max(0)) as i32,
        shift: shift.min(0),
        rounds_twice: true,
    }
}

/// Divides by `2^bits`. A tie goes up.
fn rounded_up(x: i64, bits: i32) -> i64 {
    (x + (1 << bits >> 1)) >> bits
}

fn rounded_away(x: i64, bits: i32) -> i64 {
    rounded_up(x.abs(), bits) * x.signum()
}
