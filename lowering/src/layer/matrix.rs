//! A layer's weights, and what each datapath makes of its sums.

use itertools::Itertools;
use ndarray::{Array2, ArrayView1};
use network::Diagnostic;
use network::integer::{MatVec, Range};
use primitives::Format;
use primitives::array::{Datapath, WeightRange, weight_excess};

use crate::activation::{Activation, Function};

#[derive(Debug)]
pub struct Matrix<'g> {
    pub weights: &'g Array2<i32>,
    pub groups: usize,
    pub range: WeightRange,
    in_dsps: Sums<'g>,
    in_luts: Sums<'g>,
}

/// What the accumulators hold. An array's sums are too high by a constant for each channel; the
/// part common to all is taken off at the start, and the rest goes into the activation's tables.
#[derive(Debug)]
pub struct Sums<'g> {
    /// By how much each channel's exceeds the true sum.
    pub bias: Vec<i128>,
    pub activation: Option<Activation<'g>>,
}

impl<'g> Matrix<'g> {
    /// `ranges` and `format` are those of the true sums.
    pub fn new(
        MatVec { weights, groups }: &'g MatVec,
        activation: Format,
        ranges: &[Range],
        format: Format,
        function: Option<&Function<'g>>,
    ) -> Result<Self, Diagnostic> {
        let range = WeightRange {
            min: weights.iter().copied().min().unwrap_or(0),
            max: weights.iter().copied().max().unwrap_or(0),
            bipolar: weights.iter().all(|weight| weight.unsigned_abs() == 1),
        };
        let sums = |in_luts| {
            let rows = weights.rows().into_iter();
            let excess = |row: ArrayView1<i32>| {
                row.iter().map(|&weight| weight_excess(weight, range, activation, in_luts)).sum()
            };
            Sums::new(rows.map(excess).collect(), ranges, format, function)
        };
        let (in_dsps, in_luts) = rayon::join(|| sums(false), || sums(true));
        let groups = groups.map_or(1, |groups| groups.count);
        Ok(Self { weights, groups, range, in_dsps: in_dsps?, in_luts: in_luts? })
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
        mut bias: Vec<i128>,
        ranges: &[Range],
        format: Format,
        function: Option<&Function<'g>>,
    ) -> Result<Self, Diagnostic> {
        let function = match function {
            None if bias.iter().all_equal() => {
                return Ok(Self { bias: vec![0; bias.len()], activation: None });
            }
            None => &Function::new(None, ranges, format)?,
            Some(function) => function,
        };
        // Counted from zero, the sums need no sign.
        let least = ranges
            .iter()
            .zip(&bias)
            .map(|(range, bias)| i128::from(range.min) + bias)
            .min()
            .unwrap_or(0);
        bias.iter_mut().for_each(|bias| *bias -= least);
        let greatest = ranges
            .iter()
            .zip(&bias)
            .map(|(range, bias)| i128::from(range.max) + bias)
            .max()
            .unwrap_or(0);
        let format = Format::covering(0, greatest);
        Ok(Self { activation: Some(function.biased(bias.clone(), format)), bias })
    }
}
