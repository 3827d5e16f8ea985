//! Functions of one number, each with its source format's exact float64 semantics.

use serde::{Deserialize, Serialize};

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
}

pub fn evaluate(steps: &[Step], x: f64) -> f64 {
    steps.iter().fold(x, |x, step| step.apply(x))
}
