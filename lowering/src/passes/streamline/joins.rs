//! The sum, the product and the maximum of two tensors.

use std::rc::Rc;

use itertools::{Itertools, izip};
use network::Diagnostic;
use network::integer::{Combine, Op, Shape};
use network::scalar::Step;

use super::arrangement::Arrangement;
use super::level::{Need, near_common_unit, refinement, unrelated_scales};
use super::line::{Line, is_straight};
use super::tensor::{Kind, Origin, Tensor};
use super::{Translation, lookahead};
use crate::passes::edit;

/// A function of up to this many codes is a table that costs less than a join.
const TABULATED: u64 = 1 << 8;
/// How many times finer than their common unit a grid may get, to hold the codes of both operands.
const REFINEMENT: i64 = 1 << 16;

/// A gain and an offset for each operand's codes, and the line of what they are joined to.
type Alignment = ([(i64, i64); 2], Line);

impl Translation<'_> {
    pub fn combine(&mut self, join: Combine, a: Tensor, b: Tensor) -> Result<Tensor, Diagnostic> {
        if let Some(fused) = self.fused(join, &a, &b) {
            return Ok(fused.through(self.name));
        }
        if join == Combine::Add {
            return self.linear([a, b], |this, [a, b]| this.join(join, a, b));
        }
        let (a, b) = (self.lines(a)?, self.lines(b)?);
        self.join(join, a, b)
    }

    /// The result as a function of one code, if both operands are, and if that is the cheaper form.
    fn fused(&self, join: Combine, a: &Tensor, b: &Tensor) -> Option<Tensor> {
        let is_quantised = lookahead::is_only_quantised(self.network, self.id);
        let pairs = paired(a, b).or_else(|| {
            let [a, b] = [a, b].map(|x| {
                let kinds = x.kinds.iter().map(|kind| self.before_maps(kind.clone()));
                x.with_kinds(x.cells.clone(), kinds.collect())
            });
            is_quantised.then(|| paired(&a, &b))?
        })?;
        let decoders = pairs.kinds.iter().map(|kind| {
            let [left, right] = kind.decoder.clone();
            if let (Combine::Add, Some(a), Some(b)) = (join, Line::of(&left), Line::of(&right)) {
                let sum = match a.shift == b.shift {
                    true => Line { gain: a.gain + b.gain, offset: a.offset + b.offset, ..a },
                    false => {
                        Line { gain: a.gain + b.gain, shift: 0.0, offset: a.at(0.0) + b.at(0.0) }
                    }
                };
                return Some(sum.steps());
            }
            let is_small = is_quantised && self.range_of(kind).span() < TABULATED;
            let could_join = is_straight(&left) && is_straight(&right);
            (is_small || !could_join).then(|| vec![Step::both(join, left, right)])
        });
        Some(pairs.with_decoders(decoders.collect::<Option<Vec<_>>>()?))
    }

    /// The same values as a function of earlier codes, as far back as those are few.
    fn before_maps(&self, mut kind: Kind) -> Kind {
        while let Origin::Codes(node) = kind.origin
            && let Op::Map(map) = &self.graph[node].op
            && let operand = self.graph.operands(node)[0]
            && self.graph[operand].range().span() < TABULATED
        {
            kind.decoder.splice(0..0, edit::steps(map, kind.channel));
            kind.origin = Origin::Codes(operand);
        }
        kind
    }

    fn join(
        &mut self,
        join: Combine,
        a: Tensor<Line>,
        b: Tensor<Line>,
    ) -> Result<Tensor, Diagnostic> {
        let own = [&a, &b].into_iter().filter_map(|x| self.own_arrangement(x)).collect_vec();
        let (_, arrangement) = match own.is_empty() {
            true => self.cheapest(&[&a, &b], Arrangement::transpositions(&a.shape)),
            false => self.cheapest(&[&a, &b], own),
        };
        // An operand of one channel needs no copies, unless each channel scales it differently.
        let narrowed = |wide: &Tensor<Line>, x: &Tensor<Line>| {
            let is_uniform = wide.kinds.iter().map(|kind| kind.decoder).all_equal();
            (join == Combine::Mul || is_uniform).then(|| one_channel(x, &arrangement))?
        };
        let (first, (second, its_arrangement)) = (narrowed(&a, &b).map(|narrow| (&a, narrow)))
            .or_else(|| narrowed(&b, &a).map(|narrow| (&b, narrow)))
            .unwrap_or_else(|| (&a, (b.clone(), arrangement.clone())));

        let need = if join == Combine::Mul { Need::Centred } else { Need::PerChannel };
        let levels =
            [self.level(first, &arrangement, need)?, self.level(&second, &its_arrangement, need)?];
        let lines = izip!(&levels[0].lines, levels[1].lines.iter().cycle());
        let alignments: Vec<_> = lines.map(|(&a, &b)| aligned(join, a, b)).try_collect()?;
        let mut operands = Vec::new();
        for (side, level) in levels.iter().enumerate() {
            let terms = alignments.iter().take(level.lines.len()).map(|(terms, _)| terms[side]);
            operands.push(self.changed(level.node, terms.collect())?);
        }
        let sources = [&a.sources[..], &b.sources].concat();
        let node = self.append_core(&sources, Op::Combine(join), &operands)?;
        let decoders = alignments.iter().map(|(_, line)| line.steps());
        Ok(Tensor::of(Origin::Codes(node), &a.shape, &arrangement, decoders))
    }
}

/// Both decoders of each element, if the two tensors read the same codes in the same order.
fn paired(a: &Tensor, b: &Tensor) -> Option<Tensor<[Vec<Step>; 2]>> {
    let is_same = izip!(a.cells.iter(), b.cells.iter()).all(|(&x, &y)| {
        let (left, right) = (a.kind(x), b.kind(y));
        (left.origin, left.channel, x.pixel) == (right.origin, right.channel, y.pixel)
    });
    let both =
        |kind: &Kind, other: usize| kind.with([kind, &b.kinds[other]].map(|x| x.decoder.clone()));
    let mut pairs =
        is_same.then(|| a.labelled(b.cells.iter().map(|cell| cell.kind), both))?.ok()?;
    pairs.sources = a.sources.iter().chain(&b.sources).unique().cloned().collect();
    Some(pairs)
}

/// The first channel alone, if all others repeat it.
fn one_channel(x: &Tensor<Line>, arrangement: &Arrangement) -> Option<(Tensor<Line>, Arrangement)> {
    let (frame, sent) = (arrangement.frame, arrangement.sent(x));
    let pixels =
        sent.chunks(frame.channels).map(|pixel| pixel.iter().all_equal_value().ok().copied());
    let cells = Rc::new(pixels.collect::<Option<_>>().filter(|_| frame.channels > 1)?);
    let narrow = x.with_kinds(cells, x.kinds.clone()).reshaped(&[frame.pixels()]);
    Some((narrow, Arrangement::in_order(Shape { channels: 1, ..frame })))
}

fn aligned(join: Combine, a: Line, b: Line) -> Result<Alignment, Diagnostic> {
    if join == Combine::Mul {
        return Ok(([(1, 0); 2], Line::through_zero(a.gain * b.gain)));
    }
    let unit = near_common_unit(&[a.gain, b.gain])?;
    let unit = if join == Combine::Add { unit.copysign(a.gain) } else { unit };
    let [m, n] = [a, b].map(|line| (line.gain / unit).round());
    if join == Combine::Add {
        let sum =
            Line { gain: unit, shift: m * a.shift + n * b.shift, offset: a.offset + b.offset };
        return Ok(([(m as i64, 0), (n as i64, 0)], sum));
    }
    let start = n * b.shift - m * a.shift + (b.offset - a.offset) / unit;
    let factor = refinement(&[start], REFINEMENT).ok_or_else(unrelated_scales)?;
    let whole = |x: f64| (x * factor).round() as i64;
    let line = Line { gain: unit / factor, shift: m * a.shift * factor, offset: a.offset };
    Ok(([(whole(m), 0), (whole(n), whole(start))], line))
}
