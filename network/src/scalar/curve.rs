//! The smooth functions from which activations are made.

use std::f64::consts::{FRAC_PI_2, PI};

use serde::{Deserialize, Serialize};

/// Stands for infinity, with room for the steps that follow.
const HUGE: f64 = 1e100;

/// Each is finite everywhere: outside its domain, it keeps the value that it has at the edge.
/// All come from `libm`, so that a design is the same on every machine.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Curve {
    Abs,
    Cos,
    Erf,
    Exp,
    Log,
    /// The operand to this power. Under a fractional one, a negative operand counts as zero.
    Power(f64),
    Sigmoid,
    Sin,
    Softplus,
    Sqrt,
    Tanh,
}

impl Curve {
    pub const RECIPROCAL: Self = Self::Power(-1.0);

    pub fn apply(self, x: f64) -> f64 {
        let y = match self {
            Self::Abs => x.abs(),
            Self::Cos => libm::cos(x),
            Self::Erf => libm::erf(x),
            Self::Exp => libm::exp(x),
            Self::Log => libm::log(x.max(0.0)),
            Self::RECIPROCAL => (x + 0.0).recip(),
            Self::Power(2.0) => x * x,
            Self::Power(power) if power.fract() == 0.0 => libm::pow(x + 0.0, power),
            Self::Power(power) => libm::pow(x.max(0.0), power),
            Self::Sigmoid => (1.0 + libm::exp(-x)).recip(),
            Self::Sin => libm::sin(x),
            Self::Softplus => x.max(0.0) + libm::log1p(libm::exp(-x.abs())),
            Self::Sqrt => x.max(0.0).sqrt(),
            Self::Tanh => libm::tanh(x),
        };
        y.clamp(-HUGE, HUGE)
    }

    /// Bounds on its values between two operands, unless it is monotone there.
    pub(super) fn turning(self, low: f64, high: f64) -> Option<[f64; 2]> {
        let meets = |phase: f64| ((high - phase) / PI).floor() >= ((low - phase) / PI).ceil();
        let peak = || self.apply(low).max(self.apply(high));
        let spans_zero = low < 0.0 && high > 0.0;
        match self {
            Self::Abs => spans_zero.then(|| [0.0, peak()]),
            Self::Cos | Self::Sin => {
                // No slope is steeper than 1.
                let (middle, reach) = (self.apply(low.midpoint(high)), high - low);
                let turns = meets(if self == Self::Sin { FRAC_PI_2 } else { 0.0 });
                turns.then(|| [(middle - reach).max(-1.0), (middle + reach).min(1.0)])
            }
            Self::Power(power) if power.fract() != 0.0 => None,
            Self::Power(power) if power < 0.0 => {
                (low < 0.0 && high >= 0.0).then_some([-HUGE, HUGE])
            }
            Self::Power(power) => (spans_zero && power % 2.0 == 0.0).then(|| [0.0, peak()]),
            _ => None,
        }
    }
}
