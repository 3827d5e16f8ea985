//! Exact matrix-vector products, in 16-bit lanes wherever the operands allow.

use ndarray::Array2;

use crate::integer::{Groups, MatVec};

pub struct Matrix<'g> {
    weights: &'g Array2<i32>,
    groups: Option<Groups>,
    /// The weights row by row, if they all fit.
    narrow: Option<Vec<i16>>,
    /// The largest input magnitude that fits 16 bits and cannot overflow a 32-bit sum.
    narrow_limit: u64,
}

impl<'g> Matrix<'g> {
    pub fn new(MatVec { weights, groups }: &'g MatVec) -> Self {
        let narrow = weights.iter().map(|&weight| i16::try_from(weight).ok()).collect();
        let masses = weights
            .rows()
            .into_iter()
            .map(|row| row.iter().map(|weight| u64::from(weight.unsigned_abs())).sum::<u64>());
        let heaviest = masses.fold(1, u64::max);
        let narrow_limit = (i32::MAX as u64 / heaviest).min(i16::MAX as u64);
        Self { weights, groups: *groups, narrow, narrow_limit }
    }

    pub fn multiply(&self, input: &[i64], output: &mut [i64]) {
        let Some(Groups { count, channels }) = self.groups else {
            return self.multiply_rows(0, input, output);
        };
        let (rows, mut own) = (output.len() / count, Vec::new());
        if channels == 1 {
            // Gathering a channel's few taps would take longer than its sums.
            for (row, (sum, weights)) in output.iter_mut().zip(self.weights.rows()).enumerate() {
                let taps = input[row / rows..].iter().step_by(count);
                *sum = weights.iter().zip(taps).map(|(&weight, x)| i64::from(weight) * x).sum();
            }
            return;
        }
        for (group, output) in output.chunks_mut(rows).enumerate() {
            own.clear();
            own.extend(input.chunks(channels).skip(group).step_by(count).flatten());
            self.multiply_rows(group * rows, &own, output);
        }
    }

    fn multiply_rows(&self, first: usize, input: &[i64], output: &mut [i64]) {
        match &self.narrow {
            Some(weights) if input.iter().all(|x| x.unsigned_abs() <= self.narrow_limit) => {
                let input: Vec<i16> = input.iter().map(|&x| x as i16).collect();
                for (sum, row) in output.iter_mut().zip(weights.chunks(input.len()).skip(first)) {
                    *sum = narrow_dot(row, &input).into();
                }
            }
            _ => {
                for (sum, row) in output.iter_mut().zip(self.weights.outer_iter().skip(first)) {
                    *sum = row.iter().zip(input).map(|(&weight, x)| i64::from(weight) * x).sum();
                }
            }
        }
    }
}

/// The sum cannot wrap; saying that it may lets the loop vectorise under overflow checks too.
fn narrow_dot(a: &[i16], b: &[i16]) -> i32 {
    a.iter().zip(b).fold(0, |sum, (&a, &b)| sum.wrapping_add(i32::from(a) * i32::from(b)))
}
