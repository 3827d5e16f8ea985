//! The grid that an input's samples already lie on, as pixels and converters' codes do.

use std::collections::HashMap;

use itertools::Itertools;
use ndarray::Array2;

use super::Bits;
use super::extent::Extent;
use super::graph::by_index;
use super::grid::saturate;
use crate::Format;
use crate::integer::Range;
use crate::scalar::{self, Step};
use crate::source::Quantiser;
use crate::source::compose::along;

/// Fewer distinct values could be any values, unless they fill their grid this many times over.
const EVIDENCE: usize = 16;
/// A decimal grid of more steps is that of a file's digits, and no converter's.
const DECIMAL_RUNGS: f64 = 4096.0;
/// How far, in steps, rounding in the file may have moved a value.
const TOLERANCE: f64 = 0.125;
/// Up to this many channels may each have been normalised in their own way.
const MOST_CHANNELS: usize = 16;

/// One grid for each index of an axis, or one for all.
#[derive(Clone, Debug)]
pub struct Lattice {
    axis: usize,
    rank: usize,
    ladders: Vec<Ladder>,
}

/// The samples take values `first + step * n`, for `n` up to `rungs`.
#[derive(Clone, Copy, Debug)]
struct Ladder {
    first: f64,
    step: f64,
    rungs: i64,
    /// Whether they heap up on the first, as they do at the end of a range.
    has_floor: bool,
    /// The code of the first, if code 0 stands for zero.
    first_code: Option<i64>,
}

impl Lattice {
    /// `samples` has one tensor of this shape a row.
    pub fn find(samples: &Array2<f64>, shape: &[usize]) -> Option<Self> {
        let rank = shape.len();
        if let Some(ladder) = Ladder::find(samples.iter()) {
            return Some(Self { axis: 0, rank: 1.min(rank), ladders: vec![ladder] });
        }
        let axes = [1, rank.saturating_sub(1)].into_iter().filter(|_| rank > 2);
        axes.filter(|&axis| (2..=MOST_CHANNELS).contains(&shape[axis])).find_map(|axis| {
            let ladders = by_index(samples, shape, axis).map(Ladder::find);
            Some(Self { axis, rank, ladders: ladders.collect::<Option<_>>()? })
        })
    }

    /// `wanted` are the samples' values with their headroom.
    pub fn quantiser(&self, bits: u32, wanted: Extent) -> Quantiser {
        let wanted = if self.ladders.len() == 1 { wanted } else { Extent::ZERO };
        let natural = self.ladders.iter().map(|ladder| ladder.natural(bits, wanted)).collect_vec();
        let codes =
            natural.iter().map(|&(codes, _)| codes).reduce(Range::union).unwrap_or_default();
        let functions = |steps: &dyn Fn(f64, f64) -> Vec<Step>| {
            let each = self.ladders.iter().zip(&natural);
            let each =
                each.map(|(ladder, &(_, offset))| scalar::effective(steps(ladder.step, offset)));
            let functions = along(each, self.axis, self.rank);
            if self.rank == 0 { functions.remove_axis(ndarray::Axis(0)) } else { functions }
        };
        Quantiser {
            encode: functions(&|step, offset| {
                [&[Step::Add(-offset), Step::Div(step)], &saturate(codes)[..]].concat()
            }),
            decode: functions(&|step, offset| vec![Step::Mul(step), Step::Add(offset)]),
            format: Some(Format::Integer(codes)),
        }
    }
}

impl Ladder {
    fn find<'a>(values: impl Iterator<Item = &'a f64>) -> Option<Self> {
        let mut counts = HashMap::<u64, usize>::new();
        for (count, value) in values.dedup_with_count() {
            *counts.entry((value + 0.0).to_bits()).or_default() += count;
            if counts.len() > 1 << Bits::WIDEST {
                return None;
            }
        }
        let values = counts.keys().map(|&bits| f64::from_bits(bits)).sorted_by(f64::total_cmp);
        let values = values.collect_vec();
        // Short gaps first, so that the step is known well enough by the time of the long ones.
        let gaps = values.iter().tuple_windows().map(|(a, b)| b - a).sorted_by(f64::total_cmp);
        let (span, rungs) = gaps
            .map(|gap| (gap, 1.0))
            .reduce(|(span, rungs), (gap, _)| (span + gap, rungs + (gap * rungs / span).round()))?;
        let deviation = |first: f64, step: f64| {
            let rungs = values.iter().map(|value| (value - first) / step);
            rungs.map(|rung| (rung - rung.round()).abs()).fold(0.0, f64::max)
        };
        let (first, step) = (values[0], span / rungs);
        let found = deviation(first, step);
        let is_filled = rungs < values.len() as f64
            && counts.values().sum::<usize>() >= EVIDENCE * values.len()
            && found < 1e-3;
        let is_decimal = (1..16).any(|digits| (step * 10_f64.powi(digits) - 1.0).abs() < 1e-3);
        let most = if is_decimal { DECIMAL_RUNGS } else { f64::from(1 << Bits::WIDEST) };
        if rungs >= most || found > TOLERANCE || values.len() < EVIDENCE && !is_filled {
            return None;
        }
        // The round numbers that these stand for, if those fit about as well.
        let fits = |first, step| deviation(first, step) <= (2.0 * found + 1e-3).min(TOLERANCE);
        let round = if step < 1.0 { step.recip().round().recip() } else { step.round() };
        let is_round = (round / step - 1.0).abs() * rungs < 0.5 && fits(first, round);
        let step = if is_round { round } else { step };
        let count = |value: f64| counts[&value.to_bits()];
        Some(Self {
            first,
            step,
            rungs: rungs as i64,
            has_floor: count(first) > values[1..].iter().take(2).map(|&it| count(it)).sum(),
            first_code: fits(0.0, step).then(|| (first / step).round() as i64),
        })
    }

    /// All the codes that the source of such samples is likely to have, and the value of code 0.
    fn natural(self, bits: u32, wanted: Extent) -> (Range, f64) {
        let seen = Range::between(0, self.rungs);
        let is_full = |codes: Range| codes == Range::of_width(codes.width(), codes.min < 0);
        // Converters and image formats have even widths.
        let widened = |codes: Range| match is_full(codes) {
            true => codes,
            false => {
                Range::of_width(codes.width().next_multiple_of(2).max(bits.min(8)), codes.min < 0)
            }
        };
        let from_zero = self.first_code.map(|first| Range::between(first, first + self.rungs));
        let from_zero = from_zero
            .filter(|&codes| codes.width() <= Bits::WIDEST && (is_full(codes) || !is_full(seen)));
        if let Some(codes) = from_zero {
            // Samples that come near a power of two may be those of a wider converter.
            let (mut natural, wanted) = (widened(codes), wanted.times(self.step.recip()));
            let ends_at_one = (self.step * natural.max as f64 - 1.0).abs() < 1e-6;
            while !(is_full(codes) || ends_at_one || natural.width() >= Bits::WIDEST)
                && wanted.magnitude() > (natural.max + 1) as f64
            {
                natural = Range::of_width(natural.width() + 1, natural.min < 0);
            }
            return (natural, 0.0);
        }
        // The codes that were not seen may lie at either end.
        let top = widened(seen).max;
        let below = if self.has_floor { 0 } else { top - self.rungs };
        let below = below.min(i64::from(u16::MAX) - top);
        (Range::between(0, top + below), self.first - below as f64 * self.step)
    }
}
