//! Decoders as straight lines, which is what a sum or a port needs of them.

use itertools::{Itertools, izip};
use network::integer::{Map, Op, Range};
use network::scalar::{self, Step};
use network::{Diagnostic, grid, source};

use super::Layer;
use super::stream::{Content, Stream};

/// How many times finer than its codes a grid may get, to hold the bound of a clamp.
const CLAMP_REFINEMENT: i64 = 1 << 16;
/// An output's range takes at least this many steps, so half of one is within float32's rounding.
const OUTPUT_STEPS: f64 = (1 << 23) as f64;

/// `value = gain * (code + shift) + offset`.
///
/// `shift` holds the terms that are exact in units of a code, such as a zero point. Adding them
/// before the gain is applied keeps the source's exact ties exact.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    pub gain: f64,
    pub shift: f64,
    pub offset: f64,
}

impl Line {
    pub fn steps(self) -> Vec<Step> {
        scalar::effective([Step::Add(self.shift), Step::Mul(self.gain), Step::Add(self.offset)])
    }

    /// The code, whole or not, that stands for `value`. The gain must not be zero.
    pub fn code_of(self, value: f64) -> f64 {
        (value - self.offset) / self.gain - self.shift
    }

    fn plus(self, term: f64) -> Self {
        let codes = term / self.gain;
        if (codes * 256.0).fract() == 0.0 && codes.mul_add(self.gain, -term) == 0.0 {
            Self { shift: self.shift + codes, ..self }
        } else {
            Self { offset: self.offset + term, ..self }
        }
    }
}

/// A line of a code that is first clamped to `low..=high`, which need not be whole.
#[derive(Clone, Copy)]
struct Clamped {
    line: Line,
    low: f64,
    high: f64,
    /// Whether any code of the range lies outside those bounds.
    bites: bool,
}

impl Clamped {
    /// What steps that do not round come to, on codes of this range.
    fn of(steps: &[Step], range: Range) -> Self {
        let mut line = Line { gain: 1.0, shift: 0.0, offset: 0.0 };
        let ends = [range.min as f64, range.max as f64];
        let [mut low, mut high] = ends;
        for step in steps {
            let Line { gain, offset, .. } = line;
            match *step {
                Step::Add(term) => line = line.plus(term),
                Step::Mul(by) => (line.gain, line.offset) = (gain * by, offset * by),
                Step::Div(by) => (line.gain, line.offset) = (gain / by, offset / by),
                _ if gain == 0.0 => line.offset = step.apply(offset),
                Step::AtLeast(bound) | Step::AtMost(bound) => {
                    let from_below = matches!(step, Step::AtLeast(_)) == (gain > 0.0);
                    let clamp = if from_below { f64::max } else { f64::min };
                    [low, high] = [low, high].map(|end| clamp(end, line.code_of(bound)));
                }
                _ => unreachable!("a quantiser has made it a map"),
            }
        }
        let bites = [low, high] != ends;
        if bites && low == high {
            // One value is left, and any one code can stand for it.
            let line = Line { shift: -ends[0], offset: scalar::evaluate(steps, ends[0]), ..line };
            return Self { line, low: ends[0], high: ends[0], bites: range.span() > 0 };
        }
        Self { line, low, high, bites }
    }

    /// Steps that clamp on a grid fine enough for both bounds, and the line of their result.
    fn on_grid(self) -> Option<(Vec<Step>, Line)> {
        let factor = grid::denominator(&[self.low, self.high], CLAMP_REFINEMENT)?;
        let (factor, Line { gain, shift, offset }) = (factor as f64, self.line);
        let [low, high] = [self.low, self.high].map(|end| (end * factor).round());
        let steps = [Step::Mul(factor), Step::AtLeast(low), Step::AtMost(high), Step::Add(-low)];
        Some((
            scalar::effective(steps),
            Line { gain: gain / factor, shift: shift * factor + low, offset },
        ))
    }

    /// As `on_grid`, for bounds on no grid. Code 0 is exactly `least`, the least value, so a Relu's
    /// zero stays zero, and every other value is off by half a step at most.
    fn near_grid(self, least: f64) -> (Vec<Step>, Line) {
        let (Line { gain, .. }, span) = (self.line, self.high - self.low);
        // A power of two, so that the hardware only shifts.
        let factor = (OUTPUT_STEPS / span).log2().ceil().max(0.0).exp2();
        let rising = factor.copysign(gain);
        let start = (rising * if gain > 0.0 { self.low } else { self.high }).round();
        let top = (factor * span).round();
        let steps = [Step::Mul(rising), Step::Add(-start), Step::AtLeast(0.0), Step::AtMost(top)];
        (scalar::effective(steps), Line { gain: gain / rising, shift: 0.0, offset: least })
    }
}

impl Layer<'_> {
    /// The same values as lines of codes. Clamps that bite become a map.
    pub fn lines(&mut self, x: Stream) -> Result<Stream<Line>, Diagnostic> {
        x.require_codes()?;
        let ranges = self.graph[x.node].ranges.iter().cycle();
        let clamped =
            x.decoders.iter().zip(ranges).map(|(steps, &range)| Clamped::of(steps, range));
        let clamped = clamped.collect_vec();
        let is_finite = |line: Line| line.steps().iter().all(Step::is_valid);
        if !clamped.iter().all(|clamped| is_finite(clamped.line)) {
            let help = "check the scales and constants of the layers before it";
            return Err(Diagnostic::new("the scale of its input is not a finite number", help));
        }
        if !clamped.iter().any(|clamped| clamped.bites) {
            return Ok(x.with_decoders(clamped.iter().map(|clamped| clamped.line).collect()));
        }
        let mut x = self.per_channel(x)?;
        // No later layer can magnify an output's error, so only there may a grid be merely near.
        let is_output = matches!(self.network[self.id].op, source::Op::Output);
        let channels = izip!(clamped, &x.decoders, &self.graph[x.node].ranges);
        let regridded = channels.map(|(clamped, steps, range)| {
            let at = |end: i64| scalar::evaluate(steps, end as f64);
            let near = || is_output.then(|| clamped.near_grid(at(range.min).min(at(range.max))));
            clamped.on_grid().or_else(near).ok_or_else(|| self.clamp_off_grid())
        });
        let (steps, lines) = regridded.collect::<Result<_, _>>()?;
        let sources = std::mem::take(&mut x.sources);
        x.node = self.append_for(sources, Op::Map(Map::Steps(steps)), &[x.node])?;
        x.content = Content::Codes { base: 0 };
        Ok(x.with_decoders(lines))
    }
}
