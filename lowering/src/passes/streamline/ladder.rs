//! The even grid onto which a host floors an input, so that thresholds become whole codes.

use itertools::Itertools;
use network::grid;

/// The share of the largest threshold by which float32 arithmetic can bend an even row of them.
const BEND: f64 = 2.0 * grid::FLOAT32_NOISE;

/// Threshold `i` is `lowest + unit * (codes[i] - 1)`.
pub struct Ladder {
    pub lowest: f64,
    pub unit: f64,
    pub codes: Vec<f64>,
}

impl Ladder {
    /// For thresholds in rising order.
    pub fn of(thresholds: &[f64]) -> Option<Self> {
        let exact = Self::exact(thresholds);
        let is_even = |ladder: &Self| ladder.codes.iter().copied().eq(counts(thresholds.len()));
        if exact.as_ref().is_some_and(is_even) || thresholds.iter().all(|&x| is_unrounded(x)) {
            return exact;
        }
        Self::even(thresholds).or(exact)
    }

    fn exact(thresholds: &[f64]) -> Option<Self> {
        let &lowest = thresholds.first()?;
        let heights = thresholds.iter().map(|threshold| threshold - lowest).collect_vec();
        let unit = grid::exact_unit(&heights, i32::MAX.into())?;
        Some(Self { lowest, unit, codes: heights.iter().map(|x| x / unit + 1.0).collect() })
    }

    /// One rung for each threshold, if only float32 rounding keeps them from being even.
    fn even(thresholds: &[f64]) -> Option<Self> {
        let &[first, .., last] = thresholds else { return None };
        let unit = (last - first) / (thresholds.len() - 1) as f64;
        let tolerance = BEND * first.abs().max(last.abs());
        let errors = thresholds.iter().zip(0..).map(|(x, rung)| x - first - f64::from(rung) * unit);
        let (below, above) = errors.minmax().into_option()?;
        let fits = above.max(-below) <= tolerance && 8.0 * tolerance < unit;
        // Each rung lies just under its threshold, so that a value equal to that still reaches it.
        let lowest = first + below - tolerance / 1024.0;
        fits.then(|| Self { lowest, unit, codes: counts(thresholds.len()).collect() })
    }
}

fn counts(length: usize) -> impl Iterator<Item = f64> {
    (1..=length).map(|count| count as f64)
}

/// A whole number, or one that leaves a byte of float32's digits unused, is meant as it stands.
fn is_unrounded(x: f64) -> bool {
    x.fract() == 0.0 || (x as f32).to_bits().trailing_zeros() >= 8
}
