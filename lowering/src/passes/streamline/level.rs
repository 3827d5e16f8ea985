//! Gathers a tensor as a frame in which a line holds for a whole channel, padding included.

use std::iter::repeat;

use itertools::{Itertools, izip};
use network::integer::{NodeId, Range};
use network::{Diagnostic, grid};

use super::Translation;
use super::arrangement::Arrangement;
use super::line::Line;
use super::tensor::{Kind, Origin, Tensor};
use crate::passes::edit;

/// How many times finer than its codes a grid may get, to hold a value such as the zero of padding.
const REFINEMENT: i64 = 1 << 8;
/// A value more codes away than this is not on a grid, however it rounds.
const FARTHEST: f64 = (1_u64 << 40) as f64;
/// Two gains may be taken for a ratio that is this near: 4,096 times nearer than float32 can tell.
const RATIO_NOISE: f64 = 1.0 / (1_u64 << 36) as f64;

/// What an operation needs of its operand's lines.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    PerChannel,
    /// One code stands for zero on every channel.
    Zero,
    /// That code is 0.
    Centred,
    /// All channels have the same line.
    Shared,
}

pub struct Level {
    pub node: NodeId,
    /// One for each channel.
    pub lines: Vec<Line>,
    /// The code for zero, if one was needed.
    pub fill: i64,
}

/// A kind's line, and the group of elements with which it must come to share one.
type Grouped = (Line, usize);

impl Translation<'_> {
    pub fn level(
        &mut self,
        x: &Tensor<Line>,
        arrangement: &Arrangement,
        need: Need,
    ) -> Result<Level, Diagnostic> {
        let suits = |lines: &Vec<Line>| {
            need == Need::PerChannel || need == Need::Shared && lines.iter().all_equal()
        };
        if let Some(lines) = arrangement.decoders(x).filter(suits) {
            return Ok(Level { node: self.gather(x, arrangement, None)?, lines, fill: 0 });
        }
        let groups = arrangement.channels().map(|c| if need == Need::Shared { 0 } else { c });
        let grouped = x.labelled(groups, |kind, group| kind.with((kind.decoder, group)))?;
        let grids = grids(&grouped.kinds, need).map_err(|refusal| self.blame_scales(refusal))?;

        // Each kind's codes as `gain * code + start` on its group's grid.
        let on_grid = |&Kind { decoder: (line, group), .. }: &Kind<Grouped>| {
            let Line { gain: unit, shift, offset } = grids[group];
            let gain = (line.gain / unit).round();
            (gain, gain * line.shift - shift + (line.offset - offset) / unit)
        };
        let (gains, starts): (Vec<_>, Vec<_>) = grouped.kinds.iter().map(on_grid).unzip();
        let factor = refinement(&starts, REFINEMENT).ok_or_else(|| off_grid(need))?;
        let whole = |x: f64| (x * factor).round() as i64;
        let terms = izip!(gains, starts).map(|(gain, start)| (whole(gain), whole(start)));
        let coded = grouped.with_decoders(terms);
        if coded.kinds.iter().any(|kind| kind.is_padding() && kind.decoder != (0, 0)) {
            let x = self.with_codes_for_padding(x, arrangement)?;
            return self.level(&x, arrangement, need);
        }

        let fill = if need == Need::Centred { 0 } else { self.fill_for(&coded)? };
        let changes = coded.map(|&Kind { decoder: (gain, start), .. }| ((gain, start + fill), ()));
        let coded = self.recoded(changes, &[])?;
        let line = |&Line { gain, shift, offset }: &Line| Line {
            gain: gain / factor,
            shift: shift * factor - fill as f64,
            offset,
        };
        let lines = grids.iter().map(line).cycle().take(arrangement.frame.channels).collect();
        Ok(Level { node: self.gather(&coded, arrangement, Some(fill))?, lines, fill })
    }

    /// The node whose codes are a tensor's values, which are all whole.
    pub fn as_codes(&mut self, x: Tensor, arrangement: &Arrangement) -> Result<NodeId, Diagnostic> {
        let x = self.lines(x)?;
        let Level { node, lines, .. } = self.level(&x, arrangement, Need::Centred)?;
        self.changed(node, lines.iter().map(|line| (line.gain as i64, 0)).collect())
    }

    /// What to add to all codes: so much that they stay as they are, or else become unsigned.
    fn fill_for(&self, x: &Tensor<(i64, i64)>) -> Result<i64, Diagnostic> {
        let real = x.kinds.iter().filter(|kind| !kind.is_padding());
        let (terms, ranges): (Vec<_>, Vec<_>) = real.map(|x| (x.decoder, self.range_of(x))).unzip();
        match terms.iter().all_equal_value() {
            // Unsigned codes should stay so.
            Ok(&(1, start)) if start <= 0 || ranges.iter().any(|x| x.min < 0) => Ok(-start),
            _ => {
                let ranges = edit::affine(terms).ranges(&ranges)?;
                Ok(-ranges.into_iter().fold(Range::default(), Range::union).min)
            }
        }
    }

    /// Padding of several values needs more than one fill, so a map must set it.
    fn with_codes_for_padding(
        &mut self,
        x: &Tensor<Line>,
        arrangement: &Arrangement,
    ) -> Result<Tensor<Line>, Diagnostic> {
        let origin = Origin::Codes(self.gather(x, arrangement, None)?);
        let frame = Tensor::of(origin, &x.shape, arrangement, repeat(()));
        let kinds = x.cells.iter().map(|cell| cell.kind);
        frame.labelled(kinds, |code, kind| code.with(x.kinds[kind].decoder))
    }
}

/// For each group, a line whose gain divides its kinds', and whose code 0 is what padding needs.
fn grids(kinds: &[Kind<Grouped>], need: Need) -> Result<Vec<Line>, Diagnostic> {
    let sorted = kinds.iter().sorted_by_key(|kind| (kind.decoder.1, !kind.is_padding()));
    let usual = kinds.iter().map(|kind| kind.decoder.0.gain).find(|&gain| gain != 0.0);
    let grid = |lines: Vec<Line>| {
        let first =
            if matches!(need, Need::Zero | Need::Centred) { Line::default() } else { lines[0] };
        let gains = lines.iter().map(|line| line.gain).filter(|&gain| gain != 0.0).collect_vec();
        let gain = match gains.first() {
            Some(&gain) if gains.iter().all_equal() => gain,
            Some(_) => near_common_unit(&gains)?,
            // Constants take the others' unit if they can, so that a sum need not scale them.
            None => {
                let heights = lines.iter().map(|line| line.offset - first.offset).collect_vec();
                let divides = |unit: &f64| heights.iter().all(|x| (x / unit).fract() == 0.0);
                let is_near = |unit: &f64| heights.iter().all(|x| (x / unit).abs() <= 65536.0);
                usual.filter(divides).filter(is_near).map_or_else(|| common_unit(&heights), Ok)?
            }
        };
        Ok(Line { gain, shift: first.shift * (first.gain / gain).round(), offset: first.offset })
    };
    let groups = sorted.chunk_by(|kind| kind.decoder.1);
    groups.into_iter().map(|(_, kinds)| grid(kinds.map(|kind| kind.decoder.0).collect())).collect()
}

/// How many times finer a grid must be, for these places on it to be codes.
pub fn refinement(places: &[f64], limit: i64) -> Option<f64> {
    let are_near = places.iter().all(|place| place.abs() <= FARTHEST);
    are_near.then(|| grid::denominator(places, limit))?.map(|factor| factor as f64)
}

/// The largest unit of which all these gains are multiples of up to 31 bits.
pub fn common_unit(gains: &[f64]) -> Result<f64, Diagnostic> {
    // A gain that came from a division carries its rounding, which only a small ratio can shed.
    grid::near_unit(gains, grid::FLOAT64_NOISE, u16::MAX.into())
        .or_else(|| grid::exact_unit(gains, i32::MAX.into()))
        .ok_or_else(unrelated_scales)
}

/// As `common_unit`, but any two gains have one, even that of a sum after a normalisation.
pub fn near_common_unit(gains: &[f64]) -> Result<f64, Diagnostic> {
    let near = |refusal| grid::near_unit(gains, RATIO_NOISE, i32::MAX.into()).ok_or(refusal);
    common_unit(gains).or_else(near)
}

pub fn unrelated_scales() -> Diagnostic {
    Diagnostic::new(
        "it adds up or compares values whose scales have no common unit",
        "put quantisers directly before it, with one scale for all channels and operands",
    )
}

fn off_grid(need: Need) -> Diagnostic {
    let cause = match need {
        Need::Zero | Need::Centred => "no code of its input stands for zero",
        Need::PerChannel | Need::Shared => "the values of its input lie on no common grid",
    };
    Diagnostic::new(cause, "put a quantiser with a whole zero point directly before it")
}
