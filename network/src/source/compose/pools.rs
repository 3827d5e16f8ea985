//! The padding of sliding windows, and average pooling.

use itertools::Itertools;
use ndarray::ArrayD;

use super::{Composed, Composer};
use crate::integer::Axis;
use crate::scalar::{self, Step};
use crate::source::{NodeId, Op};
use crate::{Diagnostic, limits};

/// The window with the padding that gives it a position for each stride of `length`. An odd pixel
/// goes after the data, as in TensorFlow, or before it.
pub fn same_padding(axis: Axis, length: usize, extra_after: bool) -> Axis {
    if axis.kernel == 0 || axis.stride == 0 {
        // Whatever applies such a window refuses it.
        return axis;
    }
    let last_start = length.saturating_sub(1) / axis.stride * axis.stride;
    let reach = (axis.kernel - 1).saturating_mul(axis.dilation).saturating_add(last_start + 1);
    let total = reach.saturating_sub(length);
    let pad_before = if extra_after { total / 2 } else { total.div_ceil(2) };
    Axis { pad_before, pad_after: total - pad_before, ..axis }
}

/// Ceil mode: pads the end so that a last, partial window counts, unless it would start past the
/// data. The kernel and the stride must not be zero.
pub fn with_partial_window(axis: Axis, length: usize) -> Axis {
    let data_end = axis.pad_before + length;
    let slack = (data_end + axis.pad_after).saturating_sub(axis.extent());
    let mut last_start = slack.next_multiple_of(axis.stride);
    if last_start >= data_end {
        last_start -= axis.stride;
    }
    Axis { pad_after: (last_start + axis.extent()).saturating_sub(data_end), ..axis }
}

impl Composer<'_> {
    /// Divides each window's sum by the number of its taps that meet data.
    pub fn average_pool(&mut self, x: NodeId, axes: &[Axis]) -> Composed {
        self.sum_pool(x, axes, &[], |count| vec![Step::Div(count as f64)])
    }

    /// Sums each window, and applies the steps that `finish` gives for its number of taps. Those
    /// are the taps on data, and on the `counted` padding before and after each axis, if any.
    pub fn sum_pool(
        &mut self,
        x: NodeId,
        axes: &[Axis],
        counted: &[[usize; 2]],
        finish: impl Fn(usize) -> Vec<Step>,
    ) -> Composed {
        let sums = self.push(Op::SumPool(axes.to_vec()), &[x])?;
        let (lengths, positions) = (self.shape(x), self.shape(sums));
        let counts = axes.iter().enumerate().map(|(index, axis)| {
            let [before, after] = counted.get(index).copied().unwrap_or_default();
            let end = axis.pad_before + lengths[index + 2] + after;
            let span = axis.pad_before.saturating_sub(before)..end;
            let count = |position: usize| {
                let taps = (0..axis.kernel).map(|tap| position * axis.stride + tap * axis.dilation);
                taps.filter(|place| span.contains(place)).count()
            };
            let counts = (0..positions[index + 2]).map(count).collect_vec();
            if counts.iter().all_equal() { counts[..1].to_vec() } else { counts }
        });
        let counts = counts.collect_vec();
        if counts.iter().flatten().contains(&0) {
            let cause = "a window holds nothing but padding, so it has no average";
            return Err(Diagnostic::new(cause, "use less padding"));
        }
        let shape = counts.iter().map(Vec::len).collect_vec();
        limits::product(&shape, limits::CHANNELS)
            .ok_or_else(|| limits::exceeded("its list of divisors", limits::CHANNELS, "pixels"))?;
        let functions = ArrayD::from_shape_fn(shape, |at| {
            let count = counts.iter().enumerate().map(|(axis, counts)| counts[at[axis]]).product();
            scalar::effective(finish(count))
        });
        self.pointwise(sums, functions)
    }
}
