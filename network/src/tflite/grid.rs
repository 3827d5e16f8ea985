//! The integer arithmetic of the reference kernels.
//!
//! Between the ports, a quantised tensor's value is its code less its zero point. So products and
//! padding need no correction.

use std::sync::Arc;

use ndarray::arr0;

use super::not_exact;
use crate::integer::Range;
use crate::scalar::{self, FixedFactor, Rounding, Step, Table};
use crate::source::compose::{Composed, Composer, compact};
use crate::source::{Functions, NodeId, Op, Quantiser};
use crate::{Diagnostic, Format};

/// The kernels round to the nearest code like this.
pub const ROUND: Step = Step::Round(Rounding::HalfAway);

/// `real = scale * (code - zero)`
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    pub scale: f32,
    pub zero: i64,
    pub codes: Range,
}

/// The least and the greatest real value that an activation lets through.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds(pub f32, pub f32);

impl Bounds {
    pub const NONE: Self = Self(f32::NEG_INFINITY, f32::INFINITY);
    pub const RELU: Self = Self(0.0, f32::INFINITY);
    pub const RELU6: Self = Self(0.0, 6.0);
    pub const UNIT: Self = Self(-1.0, 1.0);

    /// Of an operator's fused activation.
    pub fn fused(code: i8) -> Result<Self, Diagnostic> {
        let known = [Self::NONE, Self::RELU, Self::UNIT, Self::RELU6];
        known.get(code as usize).copied().ok_or_else(|| {
            Diagnostic::new(
                "its fused activation is not a ReLU",
                "convert the model again, with a current TensorFlow",
            )
        })
    }

    pub fn steps(self) -> Vec<Step> {
        let steps = [Step::AtLeast(self.0.into()), Step::AtMost(self.1.into())];
        steps.into_iter().filter(Step::is_valid).collect()
    }
}

impl Grid {
    /// The values that a tensor on it can have.
    pub fn values(self) -> std::ops::RangeInclusive<i64> {
        self.codes.min - self.zero..=self.codes.max - self.zero
    }

    /// Clamps the whole numbers that the steps yield.
    pub fn settle(self, c: &mut Composer, x: NodeId, steps: Vec<Step>, bounds: Bounds) -> Composed {
        self.settle_each(c, x, arr0(steps).into_dyn(), bounds)
    }

    pub fn settle_each(
        self,
        c: &mut Composer,
        x: NodeId,
        mut encode: Functions,
        bounds: Bounds,
    ) -> Composed {
        let zero = self.zero as f64;
        let code = |bound: f32| {
            let code = f64::from((bound / self.scale).round()) + zero;
            code.clamp(self.codes.min as f64, self.codes.max as f64)
        };
        let clamp = [Step::Add(zero), Step::AtLeast(code(bounds.0)), Step::AtMost(code(bounds.1))];
        encode
            .map_inplace(|steps| *steps = scalar::effective(steps.drain(..).chain(clamp.clone())));
        let decode = arr0(scalar::effective([Step::Add(-zero)])).into_dyn();
        let format = Some(Format::Integer(self.codes));
        c.push(Op::Quantise(Quantiser { encode: compact(encode), decode, format }), &[x])
    }

    pub fn scale(self) -> f64 {
        self.scale.into()
    }

    /// The factor from its values to another grid's.
    pub fn ratio(self, other: Self) -> Result<Step, Diagnostic> {
        fixed(self.scale() / other.scale())
    }

    /// From real numbers.
    pub fn quantise(self, c: &mut Composer, x: NodeId) -> Composed {
        self.settle(c, x, vec![Step::Div(self.scale.into()), ROUND], Bounds::NONE)
    }

    /// A function of each of its values.
    pub fn table(self, function: impl Fn(i64) -> i64) -> Step {
        let entry = |value| function(value).clamp(i16::MIN.into(), i16::MAX.into()) as i32;
        let (first, values) = (*self.values().start(), self.values().map(entry).collect());
        Step::Table(Arc::new(Table { first, shift: 0, values }))
    }
}

/// Whole numbers that are not a tensor of the model, and so have no type to be clamped to.
pub fn intermediate(c: &mut Composer, x: NodeId, steps: Vec<Step>) -> Composed {
    let [encode, decode] = [steps, Vec::new()].map(|steps| arr0(steps).into_dyn());
    c.push(Op::Quantise(Quantiser { encode, decode, format: None }), &[x])
}

/// The 31-bit multiplier and the shift that stand for a factor.
pub fn factor(real: impl Into<f64>) -> Result<FixedFactor, Diagnostic> {
    let real = real.into();
    let (fraction, mut shift) = libm::frexp(real);
    let mut multiplier = (fraction * 2_f64.powi(31)).round() as i64;
    if multiplier == 1 << 31 {
        (multiplier, shift) = (1 << 30, shift + 1);
    }
    if shift < -31 {
        (multiplier, shift) = (0, 0);
    }
    if shift > 30 || !real.is_finite() {
        return Err(not_exact(format!("a ratio of {real:e} between its scales")));
    }
    Ok(FixedFactor { multiplier: multiplier as i32, shift, rounds_twice: true })
}

pub fn fixed(real: impl Into<f64>) -> Result<Step, Diagnostic> {
    factor(real).map(Step::Fixed)
}
