//! The values that a quantiser must cover: those seen, with headroom, within what is possible.

use itertools::Itertools;

use super::observe::{EXTREMES, Seen};
use crate::integer::Fold;
use crate::scalar::{self, Combine, Step, Survey};
use crate::source::{Functions, Network, NodeId, Op};

/// Stands for no bound.
const FAR: f64 = 1e60;
/// Up to this width, clipping a few values costs less than coarse steps for all.
const CLIPPED_BITS: u32 = 6;
/// From this width, headroom costs next to nothing.
pub const WIDE_BITS: u32 = 12;
/// Of headroom, in gaps between the greatest of the samples' peaks and the sixteenth.
const MOST_GAPS: f64 = 3.0;
/// Samples whose peaks lie within this share of the range have met a bound.
const SATURATED: f64 = 0.02;

/// Which error to keep small.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Care {
    /// That of most samples, for which narrow codes may clip a few.
    #[default]
    Typical,
    /// The largest, on new samples too.
    Worst,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    pub low: f64,
    pub high: f64,
}

impl Extent {
    pub const ALL: Self = Self { low: -FAR, high: FAR };
    pub const ZERO: Self = Self { low: 0.0, high: 0.0 };

    pub fn enclosing(values: impl IntoIterator<Item = f64>) -> Self {
        let points = values.into_iter().map(|x| Self { low: x, high: x });
        points.reduce(Self::union).unwrap_or(Self::ZERO)
    }

    pub fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub fn ends(self) -> [f64; 2] {
        [self.low, self.high]
    }

    pub fn span(self) -> f64 {
        self.high - self.low
    }

    pub fn magnitude(self) -> f64 {
        self.high.max(-self.low)
    }

    pub fn times(self, factor: f64) -> Self {
        Self::enclosing(self.ends().map(|end| end * factor))
    }

    pub fn joined(self, join: Combine, other: Self) -> Self {
        let corners = self.ends().into_iter().cartesian_product(other.ends());
        Self::enclosing(corners.map(|(a, b)| join.apply(a, b)))
    }

    /// What the functions can make of it.
    pub fn through(self, functions: &Functions) -> Self {
        let surveys = functions.iter().dedup().map(|steps| Survey::of(steps, self.low, self.high));
        Self::enclosing(surveys.flat_map(|survey| [survey.low, survey.high])).within(Self::ALL)
    }

    fn within(self, bounds: Self) -> Self {
        let [low, high] = self.ends().map(|end| end.max(bounds.low).min(bounds.high));
        Self { low, high }
    }

    /// For codes of this width.
    pub fn wanted(seen: &Seen, bounds: Self, bits: u32, care: Care) -> Self {
        let reached = Self { low: -seen.peaks[0][0], high: seen.peaks[1][0] };
        let gaps = match care {
            Care::Typical if bits <= CLIPPED_BITS => return reached.clipped(&seen.values, bits),
            Care::Typical if bits < WIDE_BITS => f64::from(bits + 1 - CLIPPED_BITS) / 2.0,
            _ => MOST_GAPS,
        };
        let span = if reached.span() > 0.0 { reached.span() } else { reached.magnitude() };
        let [below, above] = seen.peaks.each_ref().map(|peaks| {
            // In an exponential tail, each such gap makes it sixteen times rarer to pass the end.
            let gap = peaks[0] - peaks[peaks.len() - 1];
            let doubt = span * (1.0 - peaks.len() as f64 / EXTREMES as f64) / 2.0;
            let margin = gap.max(doubt).min(span * 2.0 / 3.0);
            if margin > SATURATED * span { gaps * margin } else { 0.0 }
        });
        Self { low: reached.low - below, high: reached.high + above }.within(bounds)
    }

    /// The part that leaves these values the least squared error.
    fn clipped(self, values: &[f64], bits: u32) -> Self {
        let pivot =
            if self.low <= 0.0 && self.high >= 0.0 { 0.0 } else { self.low.midpoint(self.high) };
        let parts = (4..=32).rev().map(|part| {
            Self::enclosing(self.ends().map(|end| pivot + (end - pivot) * f64::from(part) / 32.0))
        });
        let error = |part: Self| -> f64 {
            let noise = (part.span() / f64::from((1 << bits) - 1)).powi(2) / 12.0;
            let lost = |x: f64| (x - x.clamp(part.low, part.high)).powi(2);
            values.iter().filter(|&&x| x != 0.0).map(|&x| noise + lost(x)).sum()
        };
        parts
            .map(|part| (error(part), part))
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .map_or(self, |it| it.1)
    }

    /// Without the ends on which a function stays within half a step of a result of this width.
    pub fn unsaturated(self, steps: &[Step], bits: u32) -> Self {
        const POINTS: usize = 1 << 10;
        let x = |point: usize| self.low + self.span() * point as f64 / POINTS as f64;
        let y = (0..=POINTS).map(|point| scalar::evaluate(steps, x(point))).collect_vec();
        let is_flat = |from: f64| {
            let tolerance = Self::enclosing(y.iter().copied()).span() / f64::from(2 << bits);
            // An end that has not settled may yet move far, as a logarithm's does.
            let beyond = |x: f64| scalar::evaluate(steps, x);
            let end = if from < 0.0 { self.low } else { self.high };
            let limit = beyond(end + from * self.span());
            move |y: &f64| (y - limit).abs() <= tolerance
        };
        let flat_below = y.iter().copied().take_while(is_flat(-1.0)).count().saturating_sub(1);
        let flat_above = y.iter().copied().rev().take_while(is_flat(1.0)).count().saturating_sub(1);
        match flat_below + flat_above < POINTS {
            true => Self { low: x(flat_below), high: x(POINTS - flat_above) },
            false => self,
        }
    }
}

/// What each node can yield at all, given that for each input.
pub fn bounds(network: &Network, input: &dyn Fn(NodeId) -> Extent) -> Vec<Extent> {
    let mut bounds: Vec<Extent> = Vec::new();
    for id in network.order() {
        let operands = network.operands(id).iter().map(|x| bounds[x.index()]).collect_vec();
        let bound = match &network[id].op {
            Op::Input { .. } => input(id),
            Op::Pointwise(functions) => operands[0].through(functions),
            Op::Quantise(it) => operands[0].through(&it.encode).through(&it.decode),
            Op::Conv(_) | Op::Dense(_) | Op::Custom(_) => Extent::ALL,
            Op::SumPool(_) | Op::Fold { fold: Fold::Sum, .. } => {
                operands[0].times(FAR).union(Extent::ZERO)
            }
            Op::Fold { fold: Fold::Places(_), .. } => Extent { low: 0.0, high: FAR },
            &Op::Combine(join) => operands[0].joined(join, operands[1]),
            Op::Softmax(_) => Extent { low: 0.0, high: 1.0 },
            Op::Select { indices, .. } if indices.contains(&None) => {
                operands[0].union(Extent::ZERO)
            }
            Op::Recurrence(recurrence) => {
                let yielded = recurrence.body.outputs()[recurrence.yields];
                self::bounds(&recurrence.body, &|_| Extent::ALL)[yielded.index()]
            }
            _ => operands.into_iter().reduce(Extent::union).unwrap_or(Extent::ALL),
        };
        bounds.push(bound.within(Extent::ALL));
    }
    bounds
}
