//! A function as a table: of every input, or of evenly spaced ones with straight lines between.

use network::integer::{Map, Range};
use network::scalar::{self, Step};
use primitives::Format;

/// Among other steps, a table's lines are checked on every input, so their number is limited.
const MOST_INTERPOLATED: u64 = 1 << 22;

#[derive(Clone, Copy, Debug)]
pub(super) struct Spacing {
    /// Entries lie `2^shift` apart, one of them at `phase`.
    pub shift: usize,
    pub phase: i64,
    pub rise: Format,
}

/// Whether a function is one that a table serves best, if not alone.
pub fn needs_table(map: &Map) -> bool {
    let is_curved = |step: &Step| !step.is_monotone();
    matches!(map, Map::Steps(steps) if steps.iter().flatten().any(is_curved))
}

impl Spacing {
    pub const EVERY: Self = Self { shift: 0, phase: 0, rise: Format { bits: 1, signed: false } };

    /// That of a table among the steps, if lines between its entries give every result.
    pub fn within(steps: &[Step], inputs: Range) -> Option<Self> {
        let (before, table) = steps.iter().enumerate().find_map(|(n, step)| match step {
            Step::Table(table) if table.shift > 0 => Some((&steps[..n], table)),
            _ => None,
        })?;
        let moved = (scalar::evaluate(before, inputs.max as f64) as i64).checked_sub(inputs.max)?;
        let shift = table.shift as usize;
        let phase = table.first.wrapping_sub(moved).rem_euclid(1 << shift);
        let spacing = Self { shift, phase, ..Self::EVERY };
        let at = |x: i64| scalar::evaluate(steps, x as f64) as i64;
        let mut rise = Format::unsigned(1);
        let only_moves = |step: &&Step| matches!(step, Step::Add(by) if by.fract() == 0.0);
        let is_bare = steps.iter().filter(only_moves).count() + 1 == steps.len();
        let is_straight = |segment: i64| {
            let ([value, climb], start) = (spacing.entry(at, segment), spacing.start(segment));
            rise = rise.including(climb);
            let on_line =
                |x: i64| value + ((climb * i128::from(x - start) + (1 << shift >> 1)) >> shift);
            let end = spacing.start(segment + 1).min(inputs.max + 1);
            is_bare || (start.max(inputs.min)..end).all(|x| on_line(x) == at(x).into())
        };
        let work = if is_bare { inputs.span() >> shift } else { inputs.span() };
        let holds = work < MOST_INTERPOLATED && spacing.segments(inputs).all(is_straight);
        holds.then_some(Self { rise, ..spacing })
    }

    fn start(self, segment: i64) -> i64 {
        (segment << self.shift) + self.phase
    }

    fn segments(self, inputs: Range) -> std::ops::RangeInclusive<i64> {
        (inputs.min - self.phase) >> self.shift..=(inputs.max - self.phase) >> self.shift
    }

    /// The bits that tell these inputs' entries apart.
    pub fn index_bits(self, inputs: Range) -> usize {
        let segments = self.segments(inputs);
        hdl::bits_for((segments.end() - segments.start()) as usize)
    }

    /// A segment's first value, and its rise to the next.
    fn entry(self, at: impl Fn(i64) -> i64, segment: i64) -> [i128; 2] {
        let value = i128::from(at(self.start(segment)));
        [value, if self.shift == 0 { 0 } else { i128::from(at(self.start(segment + 1))) - value }]
    }

    /// The table for inputs that arrive too high by `bias`, which is zero unless it has every input.
    pub fn entries(
        self,
        at: impl Fn(i64) -> i64,
        inputs: Range,
        bias: i128,
        index_bits: usize,
    ) -> Vec<[i128; 2]> {
        let mut entries = vec![[0; 2]; 1 << index_bits];
        for segment in self.segments(inputs) {
            let index = (i128::from(segment) + bias).rem_euclid(1 << index_bits);
            entries[index as usize] = self.entry(&at, segment);
        }
        entries
    }
}
