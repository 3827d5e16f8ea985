//! The hardware forms of a `Map`, each equal to it on every input that can occur.

mod fit;
mod forms;
mod staircase;
mod tabulation;

use itertools::Itertools;
use network::Diagnostic;
use network::integer::{Map, Range};
use primitives::{Format, Layout, Line, Rescale, Table, Thresholds, Ties, counted};
use rayon::prelude::*;

pub use forms::{Activation, Activator, Form};
pub use tabulation::needs_table;

use fit::Corners;
use staircase::Staircase;
use tabulation::Spacing;

/// A line is checked against every stair, so their number in one channel is limited.
const MOST_STAIRS: i64 = 1 << 20;
/// More thresholds or entries than this in one layer outgrow any FPGA's memory.
const MOST_THRESHOLDS: usize = 1 << 23;
/// Up to this many output bits, a search always takes less than a multiplier.
const ALWAYS_SEARCHED_BITS: usize = 4;

/// The address of one channel's table; and of one that has another form to compete with.
const MOST_TABLE_BITS: usize = 17;
const USEFUL_TABLE_BITS: usize = 11;

#[derive(Clone, Debug)]
struct Lines {
    shift: usize,
    ties: Ties,
    each: Vec<Line>,
}

/// A per-channel function, and what is known of its forms.
#[derive(Clone, Debug)]
pub struct Function<'g> {
    /// Absent for the identity.
    map: Option<&'g Map>,
    inputs: Vec<Range>,
    output: Format,
    /// Whether all channels have the same function, on the same inputs.
    is_shared: bool,
    is_monotone: bool,
    lines: Option<Lines>,
    spacing: Spacing,
}

impl<'g> Function<'g> {
    pub fn new(map: Option<&'g Map>, inputs: &[Range], output: Format) -> Result<Self, Diagnostic> {
        Self::analysed(map, inputs.to_vec(), output, false)
    }

    /// As `new`. Channels with the same steps become one function, on the inputs of them all.
    pub fn shared_if_alike(
        map: &'g Map,
        inputs: &[Range],
        output: Format,
    ) -> Result<Self, Diagnostic> {
        let all =
            vec![inputs.iter().copied().reduce(Range::union).unwrap_or_default(); inputs.len()];
        let fits =
            |ranges: Vec<Range>| output.including(ranges[0].min).including(ranges[0].max) == output;
        let are_alike = matches!(map, Map::Steps(steps) if steps.iter().all_equal())
            && map.ranges(&all).is_ok_and(fits);
        let shared = are_alike.then(|| Self::analysed(Some(map), all, output, true).ok());
        shared.flatten().map_or_else(|| Self::new(Some(map), inputs, output), Ok)
    }

    fn analysed(
        map: Option<&'g Map>,
        inputs: Vec<Range>,
        output: Format,
        is_shared: bool,
    ) -> Result<Self, Diagnostic> {
        let channels = 0..inputs.len();
        let is_monotone =
            map.is_none_or(|map| channels.clone().all(|c| map.is_monotone(c, inputs[c])));
        let spacing = match map {
            Some(Map::Steps(steps)) if is_shared => Spacing::within(&steps[0], inputs[0]),
            _ => None,
        };
        let spacing = spacing.unwrap_or(Spacing::EVERY);
        let mut function =
            Self { map, inputs, output, is_shared, is_monotone, lines: None, spacing };
        let exact = |gain: i64, offset: i64, channel: usize| {
            let (first, last) = function.channel(channel).ends();
            let Range { min, max } = Range::between(first, last);
            Line { gain: gain.into(), offset: offset.into(), min: min.into(), max: max.into() }
        };
        let unshifted = |each| Some(Lines { shift: 0, ties: Ties::Up, each });
        function.lines = match map {
            None => unshifted(channels.map(|c| exact(1, 0, c)).collect()),
            Some(Map::Affine { gain, offset }) => {
                unshifted(channels.map(|c| exact(gain[c], offset[c], c)).collect())
            }
            Some(map) if output.bits <= ALWAYS_SEARCHED_BITS || needs_table(map) => None,
            Some(Map::Steps(_)) => function.fit(),
        };
        if function.lines.is_none() && !function.is_searchable() && function.table_bits().is_none()
        {
            return Err(function.too_wide());
        }
        Ok(function)
    }

    fn stairs(&self, channel: usize) -> i64 {
        let function = self.channel(channel);
        let ((first, last), Range { min, max }) = (function.ends(), function.inputs);
        (last - first).abs().min(max - min)
    }

    fn too_wide(&self) -> Diagnostic {
        let (bits, channels) = (self.output.bits, self.inputs.len());
        let searchable = (MOST_THRESHOLDS / channels).ilog2();
        if self.map.is_some_and(needs_table) {
            let cause = format!("its activation is a curve of too many inputs, to {bits} bits");
            return Diagnostic::new(
                cause,
                "put a quantiser of 16 bits or fewer before it, with one scale for all channels",
            );
        }
        let (no_line, help) = if (0..channels).any(|channel| self.stairs(channel) > MOST_STAIRS) {
            let most = MOST_STAIRS.ilog2();
            (
                format!("a multiply-and-shift is fitted to 2^{most} steps at most"),
                format!("quantise it to {most} bits or fewer"),
            )
        } else {
            let help = format!(
                "round it with ROUND, FLOOR or CEIL, or quantise it to {searchable} bits or fewer"
            );
            ("no multiply-and-shift rounds as it does".to_owned(), help)
        };
        let cause = format!(
            "its activation of {bits} bits on {} needs too many thresholds, and {no_line}",
            counted(channels, "channel")
        );
        Diagnostic::new(cause, help)
    }

    /// The channels that have a function of their own.
    fn distinct(&self) -> usize {
        if self.is_shared { 1 } else { self.inputs.len() }
    }

    fn channel(&self, channel: usize) -> Staircase<impl Fn(i64) -> i64 + use<'g>> {
        let map = self.map;
        Staircase {
            at: move |x| map.map_or(x, |map| map.apply(channel, x)),
            inputs: self.inputs[channel],
        }
    }

    fn fit(&self) -> Option<Lines> {
        let corners = (0..self.distinct()).into_par_iter().map(|channel| {
            (self.stairs(channel) <= MOST_STAIRS).then(|| Corners::of(&self.channel(channel)))
        });
        let corners: Vec<Corners> = corners.collect::<Option<_>>()?;
        [Ties::Up, Ties::ToEven, Ties::ToOdd].into_iter().find_map(|ties| {
            let shifts: Option<Vec<_>> =
                corners.par_iter().map(|of| of.least_shift(ties)).collect();
            let shift = shifts?.into_iter().max()?;
            let each: Vec<_> =
                corners.par_iter().map(|of| of.line(shift, ties)).collect::<Option<_>>()?;
            Some(Lines { shift, ties, each: each.repeat(self.inputs.len() / each.len()) })
        })
    }

    fn is_searchable(&self) -> bool {
        self.is_monotone
            && self.distinct().saturating_mul(1 << self.output.bits.min(32)) <= MOST_THRESHOLDS
    }

    /// The bits that address one channel's table, if a table is worth a look.
    fn table_bits(&self) -> Option<usize> {
        let map = self.map.filter(|map| matches!(map, Map::Steps(_)))?;
        let bits = self.inputs.iter().map(|&inputs| self.spacing.index_bits(inputs)).max()?;
        let has_rival =
            !needs_table(map) && (self.lines.is_some() || self.output.bits <= USEFUL_TABLE_BITS);
        let most = if has_rival { USEFUL_TABLE_BITS } else { MOST_TABLE_BITS };
        (bits <= most && self.distinct() << bits <= MOST_THRESHOLDS).then_some(bits)
    }

    /// The function of values that arrive in `format`, each channel's too high by its `bias`.
    /// A shared function has none.
    pub fn biased(&self, bias: Vec<i128>, format: Format) -> Activation<'g> {
        let inputs = self
            .inputs
            .iter()
            .zip(&bias)
            .map(|(range, bias)| [range.min, range.max].map(|end| i128::from(end) + bias));
        let inputs: Vec<[i128; 2]> = inputs.collect();
        let input = Layout {
            rows: 1,
            columns: 1,
            channels: bias.len(),
            pixel_lanes: 1,
            channel_lanes: 1,
            format,
        };
        let table = self.table_bits().map(|index_bits| Table {
            input,
            output: self.output,
            index_bits,
            shift: self.spacing.shift,
            phase: self.spacing.phase.into(),
            rise: self.spacing.rise,
            shared: self.is_shared,
            in_luts: false,
        });
        let thresholds = self.is_searchable().then(|| Thresholds {
            input,
            threshold: inputs.iter().fold(format, |format, [_, max]| format.including(max + 1)),
            output: self.output,
            any_falling: (0..bias.len()).any(|channel| self.channel(channel).falls()),
        });
        let (mut lines, mut rescale) = (Vec::new(), None);
        // A bias far beyond the sums' own range may take a line past an `i128`.
        let has_room = |(line, bias): (&Line, &i128)| line.gain.checked_mul(4 * bias).is_some();
        let usable = self.lines.as_ref().filter(|lines| lines.each.iter().zip(&bias).all(has_room));
        if let Some(Lines { shift, ties, each }) = usable {
            let moved = each
                .iter()
                .zip(&bias)
                .map(|(line, &bias)| Line { offset: line.offset - line.gain * bias, ..*line });
            lines = share_bounds(moved.collect(), &inputs, *shift, *ties);
            rescale = Some(Rescale::new(input, self.output, *shift, *ties, &lines, &inputs));
        }
        Activation {
            function: self.clone(),
            bias,
            input: format,
            thresholds,
            rescale,
            lines,
            table,
        }
    }
}

/// Widens each bound that a line never passes to that of all lines, so that one constant serves.
fn share_bounds(mut lines: Vec<Line>, inputs: &[[i128; 2]], shift: usize, ties: Ties) -> Vec<Line> {
    let min = lines.iter().map(|line| line.min).min().unwrap_or(0);
    let max = lines.iter().map(|line| line.max).max().unwrap_or(0);
    for (line, &inputs) in lines.iter_mut().zip(inputs) {
        let [least, greatest] = line.reach(inputs, shift, ties);
        line.min = if least >= line.min { min } else { line.min };
        line.max = if greatest <= line.max { max } else { line.max };
    }
    lines
}

#[cfg(test)]
mod tests;
