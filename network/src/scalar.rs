//! Functions of one number, each with its source format's exact float64 semantics.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::dump;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rounding {
    HalfEven,
    HalfAway,
    HalfTowardZero,
    Floor,
    Ceil,
    Away,
    TowardZero,
    /// To the nearest; a negative tie goes up, and a positive one to even.
    Dpu,
}

impl Rounding {
    pub fn apply(self, x: f64) -> f64 {
        match self {
            Self::HalfEven => x.round_ties_even(),
            Self::HalfAway => x.round(),
            Self::HalfTowardZero if x.fract().abs() == 0.5 => x.trunc(),
            Self::HalfTowardZero => x.round(),
            Self::Floor => x.floor(),
            Self::Ceil => x.ceil(),
            Self::Away => x.abs().ceil().copysign(x),
            Self::TowardZero => x.trunc(),
            Self::Dpu if x < 0.0 => Self::HalfTowardZero.apply(x),
            Self::Dpu => x.round_ties_even(),
        }
    }
}

/// One step of a scalar function. Every step is monotone in float64, so any list of them is too,
/// and bisection finds exactly where its value changes. Operands are finite.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Add(f64),
    Mul(f64),
    Div(f64),
    AtLeast(f64),
    AtMost(f64),
    Round(Rounding),
    /// How many of these thresholds, in rising order, the value reaches.
    Count(Vec<f64>),
}

impl Step {
    pub fn apply(&self, x: f64) -> f64 {
        match self {
            Self::Add(term) => x + term,
            Self::Mul(factor) => x * factor,
            Self::Div(divisor) => x / divisor,
            Self::AtLeast(floor) => x.max(*floor),
            Self::AtMost(ceiling) => x.min(*ceiling),
            Self::Round(rounding) => rounding.apply(x),
            Self::Count(thresholds) => thresholds.partition_point(|&t| x >= t) as f64,
        }
    }

    /// The constants that this step holds.
    pub fn operands(&self) -> &[f64] {
        match self {
            Self::Add(x) | Self::Mul(x) | Self::Div(x) | Self::AtLeast(x) | Self::AtMost(x) => {
                std::slice::from_ref(x)
            }
            Self::Round(_) => &[],
            Self::Count(thresholds) => thresholds,
        }
    }

    /// Whether its operands are finite, its divisor is not zero and its thresholds rise.
    pub fn is_valid(&self) -> bool {
        let operands = self.operands();
        operands.iter().all(|x| x.is_finite()) && operands.is_sorted() && *self != Self::Div(0.0)
    }

    /// Whether its result is whole, whatever it is given.
    pub fn rounds(&self) -> bool {
        matches!(self, Self::Round(_) | Self::Count(_))
    }

    /// Whether its result is sure to be whole, given whether its operand is.
    pub fn yields_whole(&self, from_whole: bool) -> bool {
        let keeps_whole = || !matches!(self, Self::Div(_)) && self.operands()[0].fract() == 0.0;
        self.rounds() || from_whole && keeps_whole()
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Dumps are for reading, so they round to float32's digits.
        match *self {
            Self::Add(term) => write!(f, "add {}", term as f32),
            Self::Mul(factor) => write!(f, "mul {}", factor as f32),
            Self::Div(divisor) => write!(f, "div {}", divisor as f32),
            Self::AtLeast(floor) => write!(f, "at least {}", floor as f32),
            Self::AtMost(ceiling) => write!(f, "at most {}", ceiling as f32),
            Self::Round(rounding) => write!(f, "round {rounding:?}"),
            Self::Count(ref thresholds) => {
                write!(f, "count {}", dump::list(thresholds.iter().map(|&t| t as f32)))
            }
        }
    }
}

/// The steps without those that change nothing.
pub fn effective(steps: impl IntoIterator<Item = Step>) -> Vec<Step> {
    steps
        .into_iter()
        .filter(|step| !matches!(step, Step::Add(0.0) | Step::Mul(1.0) | Step::Div(1.0)))
        .collect()
}

pub fn evaluate(steps: &[Step], x: f64) -> f64 {
    steps.iter().fold(x, |x, step| step.apply(x))
}
