//! Functions of one number, each with its source format's exact float64 semantics.

pub mod activation;
mod bulk;
mod classes;
mod curve;
mod fixed;
mod survey;

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub use bulk::evaluate_each;
pub use classes::classes;
pub use curve::Curve;
pub use fixed::{FixedFactor, Table};
pub use survey::Survey;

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

/// What joins two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Combine {
    Add,
    Mul,
    Max,
}

impl Combine {
    pub fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Mul => a * b,
            Self::Max => a.max(b),
        }
    }
}

impl fmt::Display for Combine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Two functions of one operand, joined.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Both {
    pub join: Combine,
    pub left: Vec<Step>,
    pub right: Vec<Step>,
}

/// One step of a scalar function. Its constants are finite. All but a `Curve`, a `Table` and `Both`
/// are monotone in float64, so bisection finds exactly where a list of them changes its value; for
/// those three, a [`Survey`] tells where it can.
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
    Curve(Curve),
    /// Of a whole number.
    Fixed(FixedFactor),
    Table(Arc<Table>),
    Both(Arc<Both>),
}

impl Step {
    pub fn both(join: Combine, left: Vec<Step>, right: Vec<Step>) -> Self {
        Self::Both(Arc::new(Both { join, left, right }))
    }

    #[inline(always)]
    pub fn apply(&self, x: f64) -> f64 {
        match self {
            Self::Add(term) => x + term,
            Self::Mul(factor) => x * factor,
            Self::Div(divisor) => x / divisor,
            Self::AtLeast(floor) => x.max(*floor),
            Self::AtMost(ceiling) => x.min(*ceiling),
            Self::Round(rounding) => rounding.apply(x),
            Self::Count(thresholds) => thresholds.partition_point(|&t| x >= t) as f64,
            Self::Curve(curve) => curve.apply(x),
            Self::Fixed(factor) => factor.apply(x),
            Self::Table(table) => table.apply(x),
            Self::Both(both) => both.join.apply(evaluate(&both.left, x), evaluate(&both.right, x)),
        }
    }

    /// The float constants that this step itself holds.
    pub fn operands(&self) -> &[f64] {
        match self {
            Self::Add(x) | Self::Mul(x) | Self::Div(x) | Self::AtLeast(x) | Self::AtMost(x) => {
                std::slice::from_ref(x)
            }
            Self::Curve(Curve::Power(power)) => std::slice::from_ref(power),
            Self::Count(thresholds) => thresholds,
            _ => &[],
        }
    }

    /// Whether its operands are finite, its divisor is not zero and its thresholds rise.
    pub fn is_valid(&self) -> bool {
        let operands = self.operands();
        match self {
            Self::Fixed(factor) => factor.is_valid(),
            Self::Table(table) => table.is_valid(),
            Self::Both(both) => both.left.iter().chain(&both.right).all(Self::is_valid),
            Self::Div(0.0) => false,
            _ => operands.iter().all(|x| x.is_finite()) && operands.is_sorted(),
        }
    }

    /// Whether it is monotone on every operand.
    pub fn is_monotone(&self) -> bool {
        !matches!(self, Self::Curve(_) | Self::Table(_) | Self::Both(_))
    }

    /// Whether it only adds, multiplies or divides.
    pub fn is_affine(&self) -> bool {
        matches!(self, Self::Add(_) | Self::Mul(_) | Self::Div(_))
    }

    pub fn is_clamp(&self) -> bool {
        matches!(self, Self::AtLeast(_) | Self::AtMost(_))
    }

    /// Whether its result is whole, whatever it is given.
    pub fn rounds(&self) -> bool {
        matches!(self, Self::Round(_) | Self::Count(_) | Self::Fixed(_) | Self::Table(_))
    }

    /// Whether its result is sure to be whole, given whether its operand is.
    pub fn yields_whole(&self, from_whole: bool) -> bool {
        match self {
            Self::Add(x) | Self::Mul(x) | Self::AtLeast(x) | Self::AtMost(x) => {
                from_whole && x.fract() == 0.0
            }
            Self::Curve(curve) => from_whole && *curve == Curve::Abs,
            Self::Both(both) => {
                [&both.left, &both.right].iter().all(|steps| yields_whole(steps, from_whole))
            }
            _ => self.rounds(),
        }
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
            Self::Curve(curve) => f.write_str(&format!("{curve:?}").to_lowercase()),
            Self::Fixed(FixedFactor { multiplier, shift, .. }) => {
                write!(f, "fixed {multiplier} shift {shift}")
            }
            Self::Table(ref table) => write!(f, "table {}", dump::list(table.values.iter())),
            Self::Both(ref both) => {
                let [left, right] = [&both.left, &both.right].map(|steps| steps.iter().join(", "));
                write!(f, "{} of ({left}) and ({right})", both.join)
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

/// Whether the steps' result is sure to be whole, given whether their operand is.
pub fn yields_whole(steps: &[Step], from_whole: bool) -> bool {
    steps.iter().fold(from_whole, |whole, step| step.yields_whole(whole))
}

pub fn evaluate(steps: &[Step], x: f64) -> f64 {
    steps.iter().fold(x, |x, step| step.apply(x))
}
