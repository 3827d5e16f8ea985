//! Finds a multiply, add and shift that equals a staircase on every input.
//!
//! The line must pass above the top of each stair and below its foot. Only the convex hulls of those
//! corners matter, and the room between them is concave in the gain, so bisection finds it.

use primitives::{Format, Line, Ties};

use super::staircase::Staircase;

/// Leaves room in an `i128` for sums of products, and for the bias that an array adds to its sums.
const PRODUCT_BITS: usize = 100;

type Corner = (i128, i128);

/// The corners of a staircase, mirrored if it falls, and sorted by their code's parity.
pub(super) struct Corners {
    /// At `x`, the code is at least `y`.
    tops: [Vec<Corner>; 2],
    /// At `x`, the code is less than `y`.
    feet: [Vec<Corner>; 2],
    direction: i128,
    min: i128,
    max: i128,
    /// No line is steeper than this many codes in that many inputs.
    steepest: (i128, i128),
    longest_shift: usize,
}

impl Corners {
    pub fn of(function: &Staircase<impl Fn(i64) -> i64>) -> Self {
        let (first, last) = function.ends();
        let (min, max) = (i128::from(first.min(last)), i128::from(first.max(last)));
        let direction = if function.falls() { -1 } else { 1 };
        let (mut tops, mut feet): ([Vec<Corner>; 2], [Vec<Corner>; 2]) = Default::default();
        let mut span = None;
        for stair in function.stairs() {
            span = Some((span.map_or(stair.x, |(first, _)| first), stair.x));
            let (before, after) = ((stair.x - 1, stair.below), (stair.x, stair.above));
            let (foot, top) = if direction > 0 { (before, after) } else { (after, before) };
            for (hulls, side, (x, y)) in
                [(&mut tops, 1, top), (&mut feet, -1, (foot.0, foot.1 + 1))]
            {
                extend_hull(
                    &mut hulls[(y & 1) as usize],
                    (direction * i128::from(x), y.into()),
                    side * direction,
                );
            }
        }
        let run = span.map_or(1, |(first, last)| i128::from(last - first - 1).max(1));
        let (rise, farthest) =
            (max - min + 1, function.inputs.min.abs().max(function.inputs.max.abs()));
        let reach = (rise * i128::from(farthest) / run).max(max.abs()).max(min.abs()) + rise;
        let longest_shift = PRODUCT_BITS.saturating_sub(Format::covering(0, reach).bits);
        Self { tops, feet, direction, min, max, steepest: (rise, run), longest_shift }
    }

    /// The least and greatest offset that suit a gain; the wrong way round if none does.
    fn offsets(&self, gain: i128, shift: usize, ties: Ties) -> (i128, i128) {
        let edge = |&(x, y): &Corner| (y << shift) + i128::from(ties.avoid(y)) - gain * x;
        let least = self.tops.iter().flatten().map(edge).max();
        let beyond = self.feet.iter().flatten().map(edge).min();
        let flat = self.min << shift;
        (least.unwrap_or(flat), beyond.map_or(flat, |beyond| beyond - 1))
    }

    /// The line with the least gain, at this shift.
    pub fn line(&self, shift: usize, ties: Ties) -> Option<Line> {
        if shift > self.longest_shift {
            return None;
        }
        let room = |gain: i128| {
            let (least, greatest) = self.offsets(gain, shift, ties);
            greatest - least
        };
        let steepest = (self.steepest.0 << shift) / self.steepest.1 + 1;
        let gain = first_true(0, steepest, |gain| room(gain) >= 0 || room(gain + 1) <= room(gain));
        let (offset, greatest) = self.offsets(gain, shift, ties);
        let line = Line { gain: gain * self.direction, offset, min: self.min, max: self.max };
        (offset <= greatest).then_some(line)
    }

    /// A line that suits one shift suits every longer one, doubled.
    pub fn least_shift(&self, ties: Ties) -> Option<usize> {
        let suits = |shift: i128| self.line(shift as usize, ties).is_some();
        let longest = self.longest_shift as i128;
        suits(longest).then(|| first_true(0, longest, suits) as usize)
    }
}

/// Adds a point to a hull that turns right if `side` is positive, and left otherwise.
fn extend_hull(hull: &mut Vec<Corner>, point: Corner, side: i128) {
    while let [.., a, b] = hull[..] {
        if ((b.0 - a.0) * (point.1 - a.1) - (b.1 - a.1) * (point.0 - a.0)) * side < 0 {
            break;
        }
        hull.pop();
    }
    hull.push(point);
}

/// The least of `low..high` that passes a test that stays passed, or else `high`.
fn first_true(mut low: i128, mut high: i128, passes: impl Fn(i128) -> bool) -> i128 {
    while low < high {
        let middle = low + (high - low) / 2;
        if passes(middle) { high = middle } else { low = middle + 1 }
    }
    low
}
