//! The taps of a sliding window.

use itertools::iproduct;

use crate::integer::{Axis, Shape, Window};

/// Fills `taps` with what the window sees at one output position.
pub fn gather(
    window: &Window,
    shape: Shape,
    input: &[i64],
    (row, column): (usize, usize),
    taps: &mut [i64],
) {
    let places = iproduct!(
        reach(window.rows, row, shape.rows),
        reach(window.columns, column, shape.columns)
    );
    for (tap, place) in taps.chunks_mut(shape.channels).zip(places) {
        match place {
            (Some(y), Some(x)) => {
                let start = (y * shape.columns + x) * shape.channels;
                tap.copy_from_slice(&input[start..start + shape.channels]);
            }
            _ => tap.fill(window.fill),
        }
    }
}

/// The input index under each tap, or `None` where the tap lies in the padding.
fn reach(axis: Axis, position: usize, size: usize) -> impl Iterator<Item = Option<usize>> + Clone {
    (0..axis.kernel).map(move |tap| {
        let padded = position * axis.stride + tap * axis.dilation;
        padded.checked_sub(axis.pad_before).filter(|&index| index < size)
    })
}
