//! The hardware forms of a `Map`, each equal to it on every input that can occur.

mod fit;
mod staircase;

use network::Diagnostic;
use network::integer::{Map, Range};
use primitives::{Format, Layout, Line, Rescale, Thresholds, Ties, counted};
use rayon::prelude::*;

use fit::Corners;
use staircase::Staircase;

/// A line is checked against every stair, so their number in one channel is limited.
const MOST_STAIRS: i64 = 1 << 20;
/// More thresholds than this in one layer outgrow any FPGA's memory.
const MOST_THRESHOLDS: usize = 1 << 23;
/// Up to this many output bits, a search always takes less than a multiplier.
const ALWAYS_SEARCHED_BITS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Thresholds,
    Line { in_luts: bool },
}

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
    inputs: &'g [Range],
    output: Format,
    lines: Option<Lines>,
}

impl<'g> Function<'g> {
    pub fn new(
        map: Option<&'g Map>,
        inputs: &'g [Range],
        output: Format,
    ) -> Result<Self, Diagnostic> {
        let mut function = Self { map, inputs, output, lines: None };
        let exact = |gain: i64, offset: i64, channel: usize| {
            let (first, last) = function.channel(channel).ends();
            let Range { min, max } = Range::between(first, last);
            Line { gain: gain.into(), offset: offset.into(), min: min.into(), max: max.into() }
        };
        let channels = 0..inputs.len();
        let unshifted = |each| Some(Lines { shift: 0, ties: Ties::Up, each });
        function.lines = match map {
            None => unshifted(channels.map(|c| exact(1, 0, c)).collect()),
            Some(Map::Affine { gain, offset }) => {
                unshifted(channels.map(|c| exact(gain[c], offset[c], c)).collect())
            }
            Some(Map::Steps(_)) if output.bits <= ALWAYS_SEARCHED_BITS => None,
            Some(Map::Steps(_)) => function.fit(),
        };
        if function.lines.is_none() && !function.is_searchable() {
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

    fn channel(&self, channel: usize) -> Staircase<impl Fn(i64) -> i64 + use<'g>> {
        let map = self.map;
        Staircase {
            at: move |x| map.map_or(x, |map| map.apply(channel, x)),
            inputs: self.inputs[channel],
        }
    }

    fn fit(&self) -> Option<Lines> {
        let corners = (0..self.inputs.len()).into_par_iter().map(|channel| {
            (self.stairs(channel) <= MOST_STAIRS).then(|| Corners::of(&self.channel(channel)))
        });
        let corners: Vec<Corners> = corners.collect::<Option<_>>()?;
        [Ties::Up, Ties::ToEven, Ties::ToOdd].into_iter().find_map(|ties| {
            let shifts: Option<Vec<_>> =
                corners.par_iter().map(|of| of.least_shift(ties)).collect();
            let shift = shifts?.into_iter().max()?;
            let each = corners.par_iter().map(|of| of.line(shift, ties)).collect::<Option<_>>()?;
            Some(Lines { shift, ties, each })
        })
    }

    fn is_searchable(&self) -> bool {
        self.inputs.len().saturating_mul(1 << self.output.bits.min(32)) <= MOST_THRESHOLDS
    }

    /// The function of values that arrive in `format`, each channel's too high by its `bias`.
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
        let thresholds = Thresholds {
            input,
            threshold: inputs.iter().fold(format, |format, [_, max]| format.including(max + 1)),
            output: self.output,
            any_falling: (0..bias.len()).any(|channel| self.channel(channel).falls()),
        };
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
        Activation { function: self.clone(), bias, thresholds, rescale, lines }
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

/// A function as the hardware meets it. The primitives are for one lane, until given a layout.
#[derive(Clone, Debug)]
pub struct Activation<'g> {
    function: Function<'g>,
    bias: Vec<i128>,
    pub thresholds: Thresholds,
    pub rescale: Option<Rescale>,
    pub lines: Vec<Line>,
}

impl Activation<'_> {
    pub fn forms(&self) -> impl Iterator<Item = Form> {
        let lines =
            self.rescale.iter().flat_map(|_| [false, true].map(|in_luts| Form::Line { in_luts }));
        self.function.is_searchable().then_some(Form::Thresholds).into_iter().chain(lines)
    }
    /// Each channel's thresholds, and whether its function falls.
    pub fn threshold_tables(&self) -> (Vec<Vec<i128>>, Vec<bool>) {
        let output = self.function.output;
        let (min, max) = (output.min() as i64, output.max() as i64);
        let tables = self.bias.par_iter().enumerate().map(|(channel, bias)| {
            let function = self.function.channel(channel);
            let falls = function.falls();
            let threshold =
                |count| function.first(|y| if falls { y <= max - count } else { y >= min + count });
            ((1..=max - min).map(|count| i128::from(threshold(count)) + bias).collect(), falls)
        });
        tables.unzip()
    }
}

#[cfg(test)]
mod tests;
