//! Inclusive bounds on integer codes.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Range {
    pub min: i64,
    pub max: i64,
}

impl Range {
    /// The range between two ends, given in either order.
    pub fn between(a: i64, b: i64) -> Self {
        Self { min: a.min(b), max: a.max(b) }
    }

    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    /// Every code of a number of `bits` bits.
    pub fn of_width(bits: u32, signed: bool) -> Self {
        let min = if signed { -1 << (bits - 1) } else { 0 };
        Self { min, max: min + (1 << bits) - 1 }
    }

    /// The narrowest range that holds these codes.
    pub fn enclosing(codes: impl IntoIterator<Item = i64>) -> Self {
        codes
            .into_iter()
            .map(|code| Self::between(code, code))
            .reduce(Self::union)
            .unwrap_or_default()
    }

    pub fn holds(self, code: i64) -> bool {
        self.min <= code && code <= self.max
    }

    pub fn covers(self, other: Self) -> bool {
        self.union(other) == self
    }

    /// The distance between the ends: 0 for a constant.
    pub fn span(self) -> u64 {
        self.max.abs_diff(self.min)
    }

    /// The fewest bits that hold every code, in two's complement if any is negative.
    pub fn width(self) -> u32 {
        let magnitude = self.max.max(!self.min);
        (i64::BITS - magnitude.leading_zeros() + u32::from(self.min < 0)).max(1)
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}..{}", self.min, self.max)
    }
}
