//! Which channels to keep, and the weights that make the most of them.

use itertools::Itertools;
use nalgebra::DMatrix;
use ndarray::{Array2, ArrayView2, Axis};

use crate::quantise::rounding::{centred, to_matrix};

/// Channels stand in for each other within blocks of this many, which bounds the work.
const BLOCK: usize = 512;
/// How hard a fit is pulled toward the trained weights, as a share of a column's mean variance.
const RIDGE: f64 = 0.003;

/// A layer that sums the channels.
pub struct Reader<'a> {
    pub weights: &'a Array2<f64>,
    /// Of each column.
    pub channels: Vec<usize>,
    /// What it reads now, and what it read before any layer was pruned.
    pub patches: ArrayView2<'a, f64>,
    pub original: ArrayView2<'a, f64>,
}

/// Whether each channel is among the `count` that stay.
pub fn choose(readers: &[Reader], channels: usize, count: usize) -> Vec<bool> {
    let mut kept = Vec::new();
    for first in (0..channels).step_by(BLOCK) {
        let block = first..channels.min(first + BLOCK);
        let zeros = || Array2::zeros((block.len(), block.len()));
        let (mut covariance, mut importance) = (zeros(), zeros());
        for reader in readers {
            let columns = reader.channels.iter().copied().zip(0..).into_group_map();
            // A channel's taps or pixels count as so many more samples of it.
            for tap in 0..reader.channels.len() / channels {
                let columns = block.clone().map(|channel| columns[&channel][tap]).collect_vec();
                let (_, x) = centred(reader.patches.select(Axis(1), &columns).view());
                let weights = reader.weights.select(Axis(1), &columns);
                covariance += &(x.t().dot(&x) / x.nrows() as f64);
                importance += &weights.t().dot(&weights);
            }
        }
        let share = count * block.end / channels - count * first / channels;
        kept.extend(eliminate(&covariance, importance, share));
    }
    kept
}

/// Drops, one at a time, the channel whose loss the others can best make up for.
fn eliminate(covariance: &Array2<f64>, importance: Array2<f64>, count: usize) -> Vec<bool> {
    let size = covariance.nrows();
    let mut inverse =
        damped(covariance).try_inverse().unwrap_or_else(|| DMatrix::identity(size, size));
    let (mut importance, mut kept) = (to_matrix(&importance), vec![true; size]);
    for _ in count..size {
        let loss = |&channel: &usize| importance[(channel, channel)] / inverse[(channel, channel)];
        let alive = (0..size).filter(|&channel| kept[channel]);
        let Some(gone) = alive.min_by(|a, b| loss(a).total_cmp(&loss(b))) else { break };
        kept[gone] = false;
        // Its weights move to the others in these shares.
        let (pivot, own) = (inverse[(gone, gone)], importance[(gone, gone)]);
        let shares = inverse.column(gone) / pivot;
        let crossed = importance.column(gone) - &shares * (own / 2.0);
        importance.ger(-1.0, &shares, &crossed, 1.0);
        importance.ger(-1.0, &crossed, &shares, 1.0);
        inverse.ger(-pivot, &shares, &shares, 1.0);
    }
    kept
}

fn damped(products: &Array2<f64>) -> DMatrix<f64> {
    let mut matrix = to_matrix(products);
    let ridge = (RIDGE * matrix.trace() / matrix.nrows() as f64).max(f64::from(f32::MIN_POSITIVE));
    (0..matrix.nrows()).for_each(|n| matrix[(n, n)] += ridge);
    matrix
}

impl Reader<'_> {
    /// The weights on the kept channels, and the bias, whose sums come nearest to the original ones.
    pub fn refit(&self, kept: &[bool]) -> (Array2<f64>, Vec<f64>) {
        let columns = self.channels.iter().positions(|&channel| kept[channel]).collect_vec();
        let (x, weights) =
            (self.patches.select(Axis(1), &columns), self.weights.select(Axis(1), &columns));
        let missing = self.original.dot(&self.weights.t()) - x.dot(&weights.t());
        let ((means, x), (bias, missing)) = (centred(x.view()), centred(missing.view()));
        let solve = |products: Array2<f64>, right: &Array2<f64>| {
            let solution =
                damped(&products).cholesky().map(|factor| factor.solve(&to_matrix(right)));
            Array2::from_shape_fn(right.dim(), |at| solution.as_ref().map_or(0.0, |it| it[at]))
        };
        // Both forms give a ridge regression, and the smaller system is the quicker.
        let change = match x.ncols() <= x.nrows() {
            true => solve(x.t().dot(&x), &x.t().dot(&missing)),
            false => x.t().dot(&solve(x.dot(&x.t()), &missing)),
        };
        (weights + change.t(), (bias - means.dot(&change)).to_vec())
    }
}
