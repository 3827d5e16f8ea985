//! Decoders as straight lines, which is what a sum or a port needs of them.

use std::collections::HashSet;

use itertools::{Itertools, izip};
use network::integer::Range;
use network::scalar::{self, Rounding, Step};
use network::{Diagnostic, grid, source};

use super::Translation;
use super::tensor::{Kind, Origin, Tensor};

/// How many times finer than its codes a grid may get, to hold the bound of a clamp.
const CLAMP_REFINEMENT: i64 = 1 << 16;
/// An output's range takes at least this many steps, so half of one is within float32's rounding.
const OUTPUT_STEPS: f64 = (1 << 23) as f64;
/// A curve is evaluated on this many codes at most, to see whether its values lie on a grid.
const ENUMERATED: u64 = 1 << 20;
/// A curve of up to this many codes is a small table, whatever the width of its entries.
const TABULATED: u64 = 1 << 12;

/// `value = gain * (code + shift) + offset`.
///
/// `shift` holds the terms that are exact in units of a code, such as a zero point. Adding them
/// before the gain is applied keeps the source's exact ties exact.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Line {
    pub gain: f64,
    pub shift: f64,
    pub offset: f64,
}

impl Line {
    pub const IDENTITY: Self = Self::through_zero(1.0);

    pub const fn through_zero(gain: f64) -> Self {
        Self { gain, shift: 0.0, offset: 0.0 }
    }

    /// What the steps come to, if they are all affine.
    pub fn of(steps: &[Step]) -> Option<Self> {
        steps.iter().all(Step::is_affine).then(|| Clamped::of(steps, Range::default()).line)
    }

    pub fn at(self, code: f64) -> f64 {
        self.gain * (code + self.shift) + self.offset
    }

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
    /// What steps that only scale, shift and clamp come to, on codes of this range.
    fn of(steps: &[Step], range: Range) -> Self {
        let mut line = Line::IDENTITY;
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
                _ => unreachable!("the steps are straight"),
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

/// Whether the steps are a line, clamped or not.
pub fn is_straight(steps: &[Step]) -> bool {
    steps.iter().all(|step| step.is_affine() || step.is_clamp())
}

impl Translation<'_> {
    /// The same values as lines of codes. Clamps that bite, and curves, become a map.
    pub fn lines(&mut self, x: Tensor) -> Result<Tensor<Line>, Diagnostic> {
        self.require_codes(&x)?;
        if !x.kinds.iter().all(|kind| kind.is_padding() || is_straight(&kind.decoder)) {
            let unit = self.unit_of_curves(&x).ok_or_else(|| self.curve_off_grid())?;
            return self.onto(x, Line::through_zero(unit));
        }
        let clamped = x.kinds.iter().map(|kind| match kind.origin {
            Origin::Padding => {
                let value = Step::Add(scalar::evaluate(&kind.decoder, 0.0));
                Clamped::of(&[Step::Mul(0.0), value], Range::default())
            }
            _ => Clamped::of(&kind.decoder, self.range_of(kind)),
        });
        let clamped = clamped.collect_vec();
        if !clamped.iter().all(|clamped| clamped.line.steps().iter().all(Step::is_valid)) {
            let help = "check the scales and constants of the layers before it";
            return Err(Diagnostic::new("the scale of its input is not a finite number", help));
        }
        let biting = izip!(&x.kinds, &clamped).filter(|(_, clamped)| clamped.bites);
        let bitten: HashSet<_> = biting.map(|(kind, _)| kind.origin).collect();
        if bitten.is_empty() {
            return Ok(x.with_decoders(clamped.iter().map(|clamped| clamped.line)));
        }

        // No later layer can magnify an output's error, so only there may a grid be merely near.
        let is_output = matches!(self.network[self.id].op, source::Op::Output);
        let mut changes = Vec::new();
        for (kind, clamped) in izip!(&x.kinds, clamped) {
            changes.push(match clamped.on_grid() {
                _ if !bitten.contains(&kind.origin) => (Vec::new(), clamped.line),
                Some(change) => change,
                None if is_output => {
                    let (steps, line) = clamped.near_grid(self.survey(kind).low);
                    self.moved = self.moved.max(line.gain.abs());
                    (steps, line)
                }
                None => return Err(self.clamp_off_grid()),
            });
        }
        let mut x = x.with_decoders(changes);
        let sources = std::mem::take(&mut x.sources);
        self.recoded(x, &sources)
    }

    /// As `lines`, but values that lie on no grid are rounded to one.
    pub fn near_lines(&mut self, x: Tensor) -> Result<Tensor<Line>, Diagnostic> {
        let refusal = match self.lines(x.clone()) {
            Ok(lines) => return Ok(lines),
            Err(refusal) => refusal,
        };
        let [low, high] = self.bounds(&x);
        let is_input = |kind: &Kind| matches!(kind.origin, Origin::Input(_));
        if x.kinds.iter().any(is_input) || !(0.0..f64::from(f32::MAX)).contains(&(high - low)) {
            return Err(refusal);
        }
        // Any other curve needs a threshold for each step.
        let is_cheap = |kind: &Kind| {
            !matches!(kind.origin, Origin::Pool(_))
                && (is_straight(&kind.decoder) || self.range_of(kind).span() < TABULATED)
        };
        let steps = if x.kinds.iter().all(is_cheap) { u16::MAX.into() } else { TABULATED - 1 };
        let gain = ((high - low) / steps as f64).max(f64::MIN_POSITIVE);
        self.moved += gain / 2.0;
        self.onto(x, Line { gain, shift: 0.0, offset: low })
    }

    /// Rounds each value to the nearest of a line's.
    fn onto(&mut self, x: Tensor, line: Line) -> Result<Tensor<Line>, Diagnostic> {
        let encode =
            [Step::Add(-line.offset), Step::Div(line.gain), Step::Round(Rounding::HalfEven)];
        let codes = self.encode(x.then(&scalar::effective(encode)), None)?;
        self.lines(codes.then(&line.steps()))
    }

    /// The unit of which all of a tensor's values are multiples, as after an `Abs`.
    fn unit_of_curves(&self, x: &Tensor) -> Option<f64> {
        let (functions, classes) = scalar::classes(x.kinds.iter().map(|kind| &kind.decoder));
        let ranges = izip!(classes, &x.kinds).map(|(class, kind)| (class, self.range_of(kind)));
        let ranges = ranges.into_grouping_map().reduce(|a, _, b| a.union(b));
        if ranges.values().map(|range| range.span().min(ENUMERATED)).sum::<u64>() >= ENUMERATED {
            return None;
        }
        let values = ranges.iter().flat_map(|(&class, range)| {
            let steps = functions[class as usize];
            (range.min..=range.max).map(move |code| scalar::evaluate(steps, code as f64))
        });
        let values = values.collect_vec();
        let is_finite = values.iter().all(|value| value.is_finite());
        is_finite.then(|| grid::near_unit(&values, grid::FLOAT64_NOISE, u16::MAX.into()))?
    }
}
