//! A layer's weights, and what each datapath makes of its sums.

use ndarray::Array2;
use network::Diagnostic;
use network::integer::Range;
use primitives::Format;
use primitives::array::{Array, Datapath, Packing, Tile, WeightRange};

use crate::activation::{Activation, Function};

#[derive(Debug)]
pub struct Matrix<'g> {
    pub weights: &'g Array2<i32>,
    pub range: WeightRange,
    in_dsps: Sums<'g>,
    in_luts: Sums<'g>,
}

/// What the accumulators hold. An array's sums are too high by a constant for each channel; the
/// part common to all is taken off at the start, and the rest goes into the activation's tables.
#[derive(Debug)]
pub struct Sums<'g> {
    /// By how much each channel's exceeds the true sum.
    pub bias: Vec<i64>,
    pub activation: Option<Activation<'g>>,
}

impl<'g> Matrix<'g> {
    /// `ranges` and `format` are those of the true sums.
    pub fn new(
        weights: &'g Array2<i32>,
        activation: Format,
        ranges: &'g [Range],
        format: Format,
        function: Option<&Function<'g>>,
    ) -> Result<Self, Diagnostic> {
        let range = WeightRange {
            min: weights.iter().copied().min().unwrap_or(0),
            max: weights.iter().copied().max().unwrap_or(0),
            bipolar: weights.iter().all(|weight| weight.unsigned_abs() == 1),
        };
        // Channels differ in their excess by the same amounts on every tile, so any tile will do.
        let (folds, steps) = weights.dim();
        let tile = Tile {
            outputs: 1,
            pixels: 1,
            taps: 1,
            channels: 1,
            steps,
            folds,
            activation,
            weights: range,
            lead: 0,
        };
        let sums = |datapath| {
            let array = Array { tile, datapath };
            let excess =
                |channel| array.excess(channel, |channel, step, _| weights[[channel, step]], 0);
            let first = excess(0);
            Sums::new(
                (0..folds).map(|channel| (excess(channel) - first) as i64).collect(),
                ranges,
                format,
                function,
            )
        };
        let single = Packing { pixels: 1, outputs: 1, chain: 1, pixels_adjacent: true };
        let (in_dsps, in_luts) =
            rayon::join(|| sums(Datapath::Chains(single)), || sums(Datapath::Lookup));
        Ok(Self { weights, range, in_dsps: in_dsps?, in_luts: in_luts? })
    }

    pub fn sums(&self, datapath: Datapath) -> &Sums<'g> {
        match datapath {
            Datapath::Chains(_) => &self.in_dsps,
            Datapath::Lookup => &self.in_luts,
        }
    }
}

impl<'g> Sums<'g> {
    fn new(
        mut bias: Vec<i64>,
        ranges: &'g [Range],
        format: Format,
        function: Option<&Function<'g>>,
    ) -> Result<Self, Diagnostic> {
        let function = match function {
            None if bias.iter().all(|&bias| bias == 0) => {
                return Ok(Self { bias, activation: None });
            }
            None => &Function::new(None, ranges, format)?,
            Some(function) => function,
        };
        // Counted from zero, the sums need no sign.
        let least =
            ranges.iter().zip(&bias).map(|(range, bias)| range.min + bias).min().unwrap_or(0);
        bias.iter_mut().for_each(|bias| *bias -= least);
        let greatest =
            ranges.iter().zip(&bias).map(|(range, bias)| range.max + bias).max().unwrap_or(0);
        let format = Format::covering(0, greatest);
        Ok(Self { activation: Some(function.biased(bias.clone(), format)), bias })
    }
}
