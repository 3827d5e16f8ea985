//! Softmax in four stages: the maximum; each distance from it, and its exponential; their sum, and
//! its reciprocal; the products.
//!
//! The winner always stays: a distance is rounded away from zero, in steps so large that one of them
//! lowers the least winner, `1 / count`, by more than a step of the result.

use std::iter::repeat;
use std::sync::Arc;

use network::Diagnostic;
use network::integer::{Combine, Fold, NodeId, Op};
use network::limits::{self, SOFTMAX_VALUES};
use network::scalar::{Curve, FixedFactor, Rounding, Step, Table};

use super::tensor::{Origin, Tensor};
use super::{Translation, layout, lookahead};

/// Of a factor that fits the narrow port of a multiplier block.
const NARROW_BITS: u32 = 17;
/// The table of exponentials has 2^4 entries to a factor of e, and 256 at most.
const EXP_SEGMENT_BITS: u32 = 4;
const EXP_ENTRIES: i64 = 256;
/// The table of reciprocals has 2^5 entries to each winner's worth of the sum.
const SUM_SEGMENT_BITS: u32 = 5;
/// That is too many for more values than this, which take two tables in a row.
const ONE_TABLE: usize = 16;
/// The second has this many segments of 2^9 codes: 1/1 to 1/7, where it bends most, are entries.
const CORRECTIONS: (i64, u32) = (420, 9);
/// Of the reciprocal in either form, and of the exponential as a share of itself.
const RECIPROCAL_ERROR: f64 = 3e-4;
const EXP_ERROR: f64 = 7.5e-4;

/// The bits after the point of each number, for a softmax of `count` values.
struct Precision {
    count: usize,
    distance: u32,
    power: u32,
    result: u32,
}

impl Precision {
    fn of(count: usize) -> Self {
        let bits = count.next_power_of_two().ilog2();
        let result = (bits + 11).clamp(16, 20);
        Self {
            count,
            distance: (result - bits - 1).min(12),
            power: (bits + 14).clamp(16, 22),
            result,
        }
    }

    fn winner(&self) -> i64 {
        1 << self.power
    }

    fn power_of(&self, distance: f64) -> i32 {
        (Curve::Exp.apply(-distance) * self.winner() as f64).round() as i32
    }

    /// From a logit less the greatest, in codes of `unit` and down to `least`, to its exponential.
    fn exponential(&self, unit: f64, least: i64) -> Vec<Step> {
        let vanishes = f64::from(self.power + 1) * std::f64::consts::LN_2;
        let codes = (vanishes / unit).ceil().min(-least as f64) as i64;
        if codes < 2 * EXP_ENTRIES {
            let best_loser = (self.winner() - (self.winner() >> self.distance)) as i32;
            let losers = (1..=codes).rev().map(|n| self.power_of(n as f64 * unit).min(best_loser));
            return vec![table(-codes, 0, losers.chain([self.winner() as i32]))];
        }
        let segment = 0.5_f64.powi(EXP_SEGMENT_BITS as i32);
        let segments = ((vanishes / segment).ceil() as i64).min(EXP_ENTRIES - 1);
        let values = (0..segments).rev().map(|n| self.power_of(n as f64 * segment));
        let shift = self.distance - EXP_SEGMENT_BITS;
        let first = -(segments << shift);
        let factor = FixedFactor::near(unit * f64::from(1 << self.distance), NARROW_BITS);
        // Moves the boundary of rounding to just under zero.
        let half_a_step = (0.5 / factor.value()).floor().min(limits::CODE as f64 / 2.0);
        vec![
            Step::Add(-half_a_step),
            Step::Fixed(factor),
            Step::AtLeast(first as f64),
            Step::AtMost(0.0),
            table(first, shift, [0].into_iter().chain(values)),
        ]
    }

    /// From a sum of exponentials to the winner's share of it.
    fn reciprocal(&self) -> Vec<Step> {
        let share =
            |x: f64| ((x * f64::from(1 << NARROW_BITS)).round() as i32).min((1 << NARROW_BITS) - 1);
        if self.count <= ONE_TABLE {
            let each = 1 << SUM_SEGMENT_BITS;
            let values = (each..=each * self.count).map(|n| share(each as f64 / n as f64));
            return vec![table(self.winner(), self.power - SUM_SEGMENT_BITS, values)];
        }
        // The first table joins the reciprocals of whole sums, and the second takes a point on such
        // a chord to the curve under it.
        let (segments, shift) = CORRECTIONS;
        let chords =
            (1..=self.count).map(|n| ((segments << shift) as f64 / n as f64).round() as i32);
        let corrected = (1..=segments).map(|n| {
            let (chord, whole) = (n as f64 / segments as f64, (segments / n) as f64);
            share((whole + (whole.recip() - chord) * whole * (whole + 1.0)).recip())
        });
        vec![
            table(self.winner(), self.power, chords),
            table(0, shift, [0].into_iter().chain(corrected)),
        ]
    }
}

fn table(first: i64, shift: u32, values: impl Iterator<Item = i32>) -> Step {
    Step::Table(Arc::new(Table { first, shift, values: values.collect() }))
}

/// How far a result can be from the true softmax of the same `count` logits.
pub fn error(count: usize) -> f64 {
    let Precision { distance, power, result, .. } = Precision::of(count);
    let step = |bits: u32| 0.5_f64.powi(bits as i32);
    // No result changes by more than a quarter of the spread of its exponentials' relative errors.
    (step(distance) + EXP_ERROR) / 4.0
        + count as f64 * step(power)
        + RECIPROCAL_ERROR
        + step(result)
}

impl Translation<'_> {
    pub fn softmax(&mut self, x: Tensor, axis: usize) -> Result<Tensor, Diagnostic> {
        if x.shape[axis] > SOFTMAX_VALUES {
            return Err(Diagnostic::new(
                format!(
                    "a softmax of {} values is over the limit of {SOFTMAX_VALUES}",
                    x.shape[axis]
                ),
                "end the model before it: the logits have the same order",
            ));
        }
        let (precision, order) = (Precision::of(x.shape[axis]), x.arrival_order(axis));
        let x = self.without_masks(x, axis, 1).picked(axis, &order)?;
        let lanes = self.lanes(&x, axis);
        let (logits, line) = self.comparable(&x, &lanes)?;
        if self.moved > 1.0 {
            return Err(Diagnostic::new(
                "its logits span too wide a range to be compared on one grid",
                "leave some entry of each list unmasked, or put a quantiser before the softmax",
            ));
        }

        let peak = self.append_core(&x.sources, Op::Fold(Fold::Greatest(1)), &[logits])?;
        let peak = self.changed_alike(peak, (-1, 0))?;
        let distances = self.append_core(&[], Op::Combine(Combine::Add), &[logits, peak])?;
        let exponential =
            precision.exponential(line.gain, self.graph[distances].range().min.min(0));
        let powers = self.changed_alike(distances, exponential)?;
        let sum = self.append_core(&[], Op::Fold(Fold::Sum), &[powers])?;
        let share = self.changed_alike(sum, precision.reciprocal())?;
        let products = self.append_core(&[], Op::Combine(Combine::Mul), &[powers, share])?;

        let (node, bits) =
            self.shortened(products, precision.power + NARROW_BITS, precision.result)?;
        let decoder = vec![Step::Mul(0.5_f64.powi(bits as i32))];
        let result = Tensor::of(Origin::Codes(node), &x.shape, &lanes, repeat(decoder));
        result.picked(axis, &layout::inverse(&order))
    }

    /// Rounds fractions of `bits` bits to `fewer`, unless a quantiser is about to.
    fn shortened(
        &mut self,
        node: NodeId,
        bits: u32,
        fewer: u32,
    ) -> Result<(NodeId, u32), Diagnostic> {
        if lookahead::is_only_quantised(self.network, self.id) {
            return Ok((node, bits));
        }
        let steps = vec![
            Step::Div(f64::from(1 << (bits - fewer))),
            Step::Add(0.5),
            Step::Round(Rounding::Floor),
            Step::AtMost(f64::from((1 << fewer) - 1)),
        ];
        Ok((self.changed_alike(node, steps)?, fewer))
    }
}
