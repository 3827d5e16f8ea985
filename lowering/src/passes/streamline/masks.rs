//! Masked entries, which a huge negative constant keeps out of a softmax or a ranking.

use itertools::Itertools;
use network::scalar::Step;

use super::tensor::{Cell, Tensor};
use super::{Translation, layout};

/// A value this far below another loses to it, and has no share in their softmax.
const MARGIN: f64 = 64.0;

impl Translation<'_> {
    /// Raises the values that lie far below the `count` greatest of every lane. They would stretch
    /// the common grid until all the others fell on one code.
    pub fn without_masks(&self, x: Tensor, axis: usize, count: usize) -> Tensor {
        let surveys = x.kinds.iter().map(|kind| self.survey(kind)).collect_vec();
        let order = layout::moving_last(axis, x.shape.len());
        let last_ranked = |lane: &[Cell]| {
            let lows = lane.iter().map(|cell| surveys[cell.kind as usize].low);
            lows.k_largest_by(count, f64::total_cmp).fold(f64::INFINITY, f64::min)
        };
        let cells = layout::transposed(&x.cells, &x.shape, &order);
        let floor = cells.chunks(x.shape[axis]).map(last_ranked).fold(f64::INFINITY, f64::min);
        let far = floor - MARGIN * (self.bounds(&x)[1] - floor + 1.0);
        x.with_decoders(x.kinds.iter().zip(&surveys).map(|(kind, survey)| {
            match survey.high < far {
                true => vec![Step::Mul(0.0), Step::Add((floor - MARGIN).floor())],
                false => kind.decoder.clone(),
            }
        }))
    }
}
