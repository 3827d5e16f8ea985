//! Matrix products and additions. Their terms must share a unit, which moves past the sum.

use itertools::{Itertools, izip};
use ndarray::{Array2, ArrayViewMut1, Axis};
use network::integer::{Combine, MatVec, NodeId, Op};
use network::source::Weights;
use network::{Diagnostic, grid};

use super::layout::{Layout, needs_reordering};
use super::line::Line;
use super::stream::Stream;
use super::{Layer, arrangement};
use crate::passes::edit;

/// Codes, and a scale for each row.
pub fn quantised(weights: &Weights) -> Result<(&Array2<i32>, &[f64]), Diagnostic> {
    match weights {
        Weights::Quantised { codes, scales } => Ok((codes, scales)),
        Weights::Float(_) => Err(Diagnostic::new(
            "its weights are not signed 32-bit integers times a scale for each output channel",
            "quantise the weights, for example with Brevitas or QKeras, and export the model as QONNX",
        )),
    }
}

impl Layer<'_> {
    pub fn dense(&mut self, x: Stream, weights: &Weights) -> Result<Stream, Diagnostic> {
        let x = self.unflatten(x, arrangement::channels_last)?;
        let mut x = self.lines(x)?;
        let (codes, scales) = quantised(weights)?;
        let (outputs, inputs) = codes.dim();
        if inputs == x.frame.elements() {
            x = self.flatten(x)?;
        }
        if inputs != x.frame.channels || !x.is_per_channel() {
            return Err(needs_reordering());
        }
        // Each vector must be one pixel, and all must list its channels in the same order.
        let channels =
            x.layout.places.iter().take(inputs).map(|&p| p as usize % inputs).collect_vec();
        let mut places = Vec::new();
        for vector in x.layout.places.rows() {
            let pixel = vector[0] as usize / inputs;
            if !izip!(vector, &channels).all(|(&place, c)| place as usize == pixel * inputs + c) {
                return Err(needs_reordering());
            }
            places.extend((pixel * outputs..).take(outputs).map(|place| place as u32));
        }
        let shape = [&x.layout.shape()[..x.layout.shape().len() - 1], &[outputs]].concat();
        let matrix = scatter(codes, inputs, |_, column| channels[column]);
        let layout = Layout::from_places(&shape, places);
        let wanted = (x.frame.pixels() == 1).then(|| arrangement::wanted(self.network, self.id));
        let Some((wanted, _)) = wanted.flatten().filter(|(wanted, _)| *wanted != layout) else {
            return self.multiply(x.node, &x, matrix, scales, layout);
        };
        // The result is to become an image, and so its rows take the order in which that streams.
        let rows = izip!(&wanted.places, 0..).sorted().map(|(_, row)| row).collect_vec();
        let scales = rows.iter().map(|&row| scales[row]).collect_vec();
        let matrix = matrix.select(Axis(0), &rows).as_standard_layout().into_owned();
        self.multiply(x.node, &x, matrix, &scales, wanted)
    }

    /// Multiplies `operand`, whose channels are those of `x`, once or once for each tap.
    pub fn multiply(
        &mut self,
        operand: NodeId,
        x: &Stream<Line>,
        mut weights: Array2<i32>,
        scales: &[f64],
        layout: Layout,
    ) -> Result<Stream, Diagnostic> {
        let shared_gain = x.decoders.iter().map(|line| line.gain).all_equal_value().ok();
        let mut decoders = Vec::new();
        for (mut row, &scale) in weights.rows_mut().into_iter().zip(scales) {
            let weighted = |row: &ArrayViewMut1<i32>, part: fn(&Line) -> f64| -> f64 {
                let terms = row.iter().zip(x.decoders.iter().cycle());
                terms.map(|(&weight, line)| f64::from(weight) * part(line)).sum()
            };
            let offset = weighted(&row, |line| line.offset) * scale;
            let unit = shared_gain.map_or_else(|| absorb_gains(&mut row, &x.decoders), Ok);
            let unit = unit.map_err(|refusal| self.blame_scales(refusal))?;
            let shift = weighted(&row, |line| line.shift);
            decoders.push(Line { gain: unit * scale, shift, offset }.steps());
        }
        let sources = x.sources.iter().cloned().chain([self.name.into()]).collect();
        let node = self.append_for(sources, Op::MatVec(MatVec::dense(weights)), &[operand])?;
        Ok(self.stream(node, layout).with_decoders(decoders))
    }

    pub fn add(&mut self, a: Stream, b: Stream) -> Result<Stream, Diagnostic> {
        let (mut a, mut b) = (self.lines(a)?, self.lines(b)?);
        if a.layout != b.layout {
            return Err(needs_reordering());
        }
        if a.frame != b.frame || !a.is_per_channel() || !b.is_per_channel() {
            (a, b) = (self.flatten(a)?, self.flatten(b)?);
        }
        let (mut factors, mut decoders) = (Vec::new(), Vec::new());
        for (a, b) in a.decoders.iter().zip(&b.decoders) {
            let unit = common_unit(&[a.gain, b.gain])?.copysign(a.gain);
            let [m, n] = [a, b].map(|line| (line.gain / unit).round());
            let (shift, offset) = (m * a.shift + n * b.shift, a.offset + b.offset);
            factors.push([m as i64, n as i64]);
            decoders.push(Line { gain: unit, shift, offset }.steps());
        }
        let mut scaled = |side: usize, node| {
            self.append(Op::Map(edit::affine(factors.iter().map(|pair| (pair[side], 0)))), &[node])
        };
        let operands = [scaled(0, a.node)?, scaled(1, b.node)?];
        let sources = a.sources.into_iter().chain(b.sources).chain([self.name.into()]).unique();
        let node = self.append_for(sources.collect(), Op::Combine(Combine::Add), &operands)?;
        Ok(self.stream(node, a.layout).with_decoders(decoders))
    }
}

/// A matrix of `width` columns that holds each code at `place(row, column)`, and zero elsewhere.
pub fn scatter(
    codes: &Array2<i32>,
    width: usize,
    place: impl Fn(usize, usize) -> usize,
) -> Array2<i32> {
    let mut matrix = Array2::zeros((codes.nrows(), width));
    for ((row, column), &code) in codes.indexed_iter() {
        matrix[[row, place(row, column)]] = code;
    }
    matrix
}

/// Scales a row's weights by their inputs' gains, in the unit that it returns.
fn absorb_gains(row: &mut ArrayViewMut1<i32>, lines: &[Line]) -> Result<f64, Diagnostic> {
    let gains = || lines.iter().map(|line| line.gain).cycle();
    let read = row.iter().zip(gains()).filter(|(weight, _)| **weight != 0);
    let unit = common_unit(&read.map(|(_, gain)| gain).collect_vec())?;
    for (weight, gain) in row.iter_mut().zip(gains()) {
        let scaled = f64::from(*weight) * (gain / unit).round();
        *weight = i32::try_from(scaled as i64).map_err(|_| unrelated_scales())?;
    }
    Ok(unit)
}

/// The largest unit of which all these gains are multiples of up to 31 bits.
pub fn common_unit(gains: &[f64]) -> Result<f64, Diagnostic> {
    // A gain that came from a division carries its rounding, which only a small ratio can shed.
    grid::near_unit(gains, grid::FLOAT64_NOISE, u16::MAX.into())
        .or_else(|| grid::exact_unit(gains, i32::MAX.into()))
        .ok_or_else(unrelated_scales)
}

fn unrelated_scales() -> Diagnostic {
    Diagnostic::new(
        "it adds up values whose scales have no common unit",
        "put quantisers directly before it, with one scale for all channels and operands",
    )
}
