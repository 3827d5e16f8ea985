//! What a piece of hardware occupies.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Mul};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resources {
    /// LUTs, those used as memory or shift registers included.
    pub lut: f64,
    pub ff: f64,
    pub dsp: f64,
    /// Block RAMs as the vendor counts them: 36 Kb blocks on AMD parts, where halves occur.
    pub bram: f64,
}

impl Resources {
    pub fn logic(lut: usize, ff: usize) -> Self {
        Self { lut: lut as f64, ff: ff as f64, ..Self::default() }
    }

    /// Each figure with the name that options and reports give it.
    pub fn named(self) -> [(&'static str, f64); 4] {
        [("lut", self.lut), ("ff", self.ff), ("dsp", self.dsp), ("bram", self.bram)]
    }

    #[must_use]
    pub fn zip(self, other: Self, f: impl Fn(f64, f64) -> f64) -> Self {
        Self {
            lut: f(self.lut, other.lut),
            ff: f(self.ff, other.ff),
            dsp: f(self.dsp, other.dsp),
            bram: f(self.bram, other.bram),
        }
    }

    pub fn fits(self, limit: Self) -> bool {
        self.lut <= limit.lut
            && self.ff <= limit.ff
            && self.dsp <= limit.dsp
            && self.bram <= limit.bram
    }
}

impl Add for Resources {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, |a, b| a + b)
    }
}

impl AddAssign for Resources {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Mul<usize> for Resources {
    type Output = Self;

    fn mul(self, copies: usize) -> Self {
        self.zip(self, |each, _| each * copies as f64)
    }
}

impl Sum for Resources {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}
