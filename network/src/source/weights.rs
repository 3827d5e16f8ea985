//! Weight matrices, and the recovery of their integer codes from their values.

use itertools::Itertools;
use ndarray::{Array2, ArrayView1, ArrayView2};

use crate::integer::Range;
use crate::{Format, grid};

/// One row for each output channel.
#[derive(Clone, Debug)]
pub enum Weights {
    /// `value = scales[row] * code`.
    Quantised {
        codes: Array2<i32>,
        scales: Vec<f64>,
    },
    Float(Array2<f64>),
}

/// Any floats are multiples of their last bit, so bare ones count as codes only up to here.
const BARE_LIMIT: f64 = 65536.0;
/// Up to here, a few float32 roundings cannot make one grid look like another.
const ROUNDED_LIMIT: f64 = 4096.0;
const CODE_LIMIT: f64 = -(i32::MIN as f64);
/// Bits of evidence: what a weight that fits a grid gives, what a row gives by chance, and enough.
const MATCHED_BITS: f64 = 22.0;
const ROW_BITS: f64 = 4.0;
const CONVINCING_BITS: f64 = 6.0;

impl Weights {
    /// Finds codes and a scale for each row, if there are any. `quantised` says that a quantiser
    /// or an annotation vouches for the values, so that even wide codes are no coincidence.
    pub fn recognise(values: ArrayView2<f64>, quantised: bool) -> Self {
        let vouched = quantised || values.iter().all(|value| value.fract() == 0.0);
        let limit = if vouched { CODE_LIMIT } else { BARE_LIMIT };
        let unit = |row: ArrayView1<f64>| {
            let row = row.to_vec();
            grid::exact_unit(&row, limit)
                .or_else(|| grid::near_unit(&row, grid::FLOAT32_NOISE, ROUNDED_LIMIT))
        };
        let Some(mut scales) = values.rows().into_iter().map(unit).collect::<Option<Vec<_>>>()
        else {
            return Self::Float(values.to_owned());
        };
        // The cast takes 2^31, which is float32 for the top of a 32-bit range, back to that top.
        let mut codes = Array2::from_shape_fn(values.dim(), |(row, column)| {
            (values[[row, column]] / scales[row]).round() as i32
        });
        if !vouched && is_coincidence(&codes) {
            return Self::Float(values.to_owned());
        }
        share_scale(&mut codes, &mut scales);
        Self::Quantised { codes, scales }
    }

    /// Rows and columns.
    pub fn dim(&self) -> (usize, usize) {
        match self {
            Self::Quantised { codes, .. } => codes.dim(),
            Self::Float(values) => values.dim(),
        }
    }

    /// The narrowest format that holds the codes.
    pub fn format(&self) -> Option<Format> {
        match self {
            Self::Quantised { codes, .. } if codes.iter().all(|code| code.unsigned_abs() == 1) => {
                Some(Format::Bipolar)
            }
            Self::Quantised { codes, .. } => Some(Format::Integer(range(codes.iter()))),
            Self::Float(_) => None,
        }
    }

    /// What the codes stand for.
    pub fn values(&self) -> Array2<f64> {
        match self {
            Self::Quantised { codes, scales } => {
                Array2::from_shape_fn(codes.dim(), |at| f64::from(codes[at]) * scales[at.0])
            }
            Self::Float(values) => values.clone(),
        }
    }
}

/// Whether a few floats could well be this near such wide codes by chance: any two are in the
/// ratio of some 12-bit numbers.
fn is_coincidence(codes: &Array2<i32>) -> bool {
    let evidence = codes.rows().into_iter().filter_map(|row| {
        let sizes = row.iter().map(|code| code.unsigned_abs()).filter(|&size| size > 0);
        let sizes = sizes.unique().take(8).collect_vec();
        let (count, bits) = (sizes.len() as f64, f64::from(*sizes.iter().max()?).log2());
        (count > 1.0).then_some((count - 1.0) * MATCHED_BITS - count * bits - ROW_BITS)
    });
    range(codes.iter()).width() > 8 && evidence.sum::<f64>() < CONVINCING_BITS
}

/// Gives every row the same scale if that widens nothing, so that a row whose codes happen to have
/// a common factor keeps them as the model wrote them.
fn share_scale(codes: &mut Array2<i32>, scales: &mut [f64]) {
    let ranges: Vec<_> = codes.rows().into_iter().map(|row| range(row.iter())).collect();
    let overall = ranges.iter().copied().reduce(Range::union).unwrap_or_default();
    let rows = || ranges.iter().zip(scales.iter()).filter(|(range, _)| **range != Range::default());
    let used: Vec<_> = rows().map(|(_, &scale)| scale).collect();
    let Some(shared) = grid::exact_unit(&used, CODE_LIMIT) else { return };
    let fits = rows().all(|(range, scale)| {
        let factor = (scale / shared) as i64;
        overall.covers(Range::between(range.min * factor, range.max * factor))
    });
    if fits {
        for (mut row, scale) in codes.rows_mut().into_iter().zip(scales) {
            let factor = (*scale / shared) as i64;
            row.mapv_inplace(|code| (i64::from(code) * factor) as i32);
            *scale = shared;
        }
    }
}

fn range<'a>(codes: impl Iterator<Item = &'a i32>) -> Range {
    Range::enclosing(codes.map(|&code| code.into()))
}
