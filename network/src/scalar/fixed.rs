//! Steps on whole numbers: a fixed-point factor, and a table.

use serde::{Deserialize, Serialize};

/// Multiplies by `multiplier * 2^(shift - 31)` and rounds, as TFLite's kernels do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FixedFactor {
    pub multiplier: i32,
    /// From -31 to 30.
    pub shift: i32,
    /// Rounds the product's high word half up, and then the shift half away from zero. Otherwise
    /// it rounds once, half up.
    pub rounds_twice: bool,
}

impl FixedFactor {
    /// The factor of up to `bits` bits that is nearest to `value`. It rounds once.
    pub fn near(value: f64, bits: u32) -> Self {
        let exponent = value.abs().log2().floor().max(-1024.0) + 1.0;
        let shift = (exponent + 31.0 - f64::from(bits)).clamp(-31.0, 30.0);
        let multiplier = (value * (31.0 - shift).exp2()).round() as i32;
        Self { multiplier, shift: shift as i32, rounds_twice: false }
    }

    pub fn value(self) -> f64 {
        f64::from(self.multiplier) * f64::from(self.shift - 31).exp2()
    }

    pub fn apply(self, x: f64) -> f64 {
        let product = i128::from(x as i64) * i128::from(self.multiplier);
        let half_up = |x: i128, bits: i32| (x + (1 << bits >> 1)) >> bits;
        let result = if self.rounds_twice && self.shift < 0 {
            let high = half_up(product, 31);
            half_up(high.abs(), -self.shift) * high.signum()
        } else {
            half_up(product, 31 - self.shift)
        };
        result as f64
    }

    pub(super) fn is_valid(self) -> bool {
        (-31..=30).contains(&self.shift)
    }
}

/// Holds the results for `first`, `first + 2^shift`, and so on. Between them it follows a straight
/// line, rounded half up, and beyond them it keeps the nearest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Table {
    pub first: i64,
    pub shift: u32,
    pub values: Vec<i32>,
}

impl Table {
    fn place(&self, x: f64) -> i64 {
        let last = (self.values.len() as i64 - 1) << self.shift;
        (x.floor() as i64).saturating_sub(self.first).clamp(0, last)
    }

    pub fn apply(&self, x: f64) -> f64 {
        let place = self.place(x);
        let (index, past) = ((place >> self.shift) as usize, place % (1 << self.shift));
        let start = i64::from(self.values[index]);
        let rise = self.values.get(index + 1).map_or(0, |&next| i64::from(next) - start);
        (start + ((rise * past + (1 << self.shift >> 1)) >> self.shift)) as f64
    }

    /// The entries that decide its results between two operands.
    pub(super) fn between(&self, low: f64, high: f64) -> &[i32] {
        let end = (self.place(high) as usize).div_ceil(1 << self.shift);
        &self.values[(self.place(low) >> self.shift) as usize..=end]
    }

    pub(super) fn is_valid(&self) -> bool {
        !self.values.is_empty() && self.shift <= 24
    }
}
