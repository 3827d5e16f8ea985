//! Rounds weights one at a time, and lets those still to come make up for each error.
//!
//! The error in a row's sums is `|L' e|`, for errors `e` in its weights and the Cholesky factor `L`
//! of its inputs' covariance. From the last column to the first, each code is the one that keeps
//! the next term of that least.

use itertools::Itertools;
use nalgebra::DMatrix;
use ndarray::{Array1, Array2, ArrayView2, Axis, aview1};
use rayon::prelude::*;

/// Columns make up for each other in blocks of at most this many, which bounds the work for a weight.
const BLOCK: usize = 400;

/// Of the vectors that a layer reads.
pub struct Covariance {
    pub means: Array1<f64>,
    /// For each group of the layer.
    blocks: Vec<Vec<Block>>,
}

struct Block {
    /// Within the group, from the least variance to the greatest.
    columns: Vec<usize>,
    factor: DMatrix<f64>,
}

/// Each column's mean, and the rows less that.
pub fn centred(rows: ArrayView2<f64>) -> (Array1<f64>, Array2<f64>) {
    let means = rows.sum_axis(Axis(0)) / rows.nrows() as f64;
    let centred = &rows - &means;
    (means, centred)
}

pub fn to_matrix(array: &Array2<f64>) -> DMatrix<f64> {
    DMatrix::from_row_iterator(array.nrows(), array.ncols(), array.iter().copied())
}

impl Covariance {
    pub fn of(patches: ArrayView2<f64>, groups: usize) -> Self {
        let (means, centred) = centred(patches);
        let width = patches.ncols() / groups;
        let size = width.div_ceil(width.div_ceil(BLOCK));
        let groups = centred.axis_chunks_iter(Axis(1), width).collect_vec();
        let blocks = groups.into_par_iter().map(|group| {
            let starts = (0..width).into_par_iter().step_by(size);
            starts.map(|start| Block::of(group, start..width.min(start + size))).collect()
        });
        Self { means, blocks: blocks.collect() }
    }

    /// Codes of up to `most` in magnitude for a row of this group, with a step for each column.
    pub fn round(&self, group: usize, weights: &[f64], steps: &[f64], most: f64) -> Vec<f64> {
        let mut codes = vec![0.0; weights.len()];
        for Block { columns, factor } in &self.blocks[group] {
            let mut errors = vec![0.0; columns.len()];
            let shares = factor.as_slice().chunks(columns.len());
            for (n, (&column, shares)) in columns.iter().zip(shares).enumerate().rev() {
                let owed = aview1(&shares[n + 1..]).dot(&aview1(&errors[n + 1..]));
                codes[column] = nearest(weights[column] + owed / shares[n], steps[column], most);
                errors[n] = weights[column] - codes[column] * steps[column];
            }
        }
        codes
    }
}

pub fn nearest(weight: f64, step: f64, most: f64) -> f64 {
    (weight / step).round_ties_even().clamp(-most, most)
}

impl Block {
    fn of(group: ArrayView2<f64>, columns: std::ops::Range<usize>) -> Self {
        let energy = |column: usize| group.column(column).dot(&group.column(column));
        let columns = columns.map(|column| (energy(column), column));
        let columns = columns.sorted_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1).collect_vec();
        let block = group.select(Axis(1), &columns);
        let mut covariance = to_matrix(&block.t().dot(&block));
        // The fewer the samples, the less their correlations are trusted.
        let size = columns.len();
        let damping = 0.01 + 0.1 * size as f64 / block.nrows() as f64;
        let floor = damping * covariance.trace() / size as f64;
        (0..size).for_each(|n| covariance[(n, n)] += floor);
        let factor =
            covariance.cholesky().map_or_else(|| DMatrix::identity(size, size), |it| it.unpack());
        Self { columns, factor }
    }
}
