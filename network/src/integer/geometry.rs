//! Where a window's taps fall on an axis of a given length.

use super::{Axis, Shape, Window};
use crate::limits;

impl Axis {
    /// One position, which sees the whole axis.
    pub fn whole(length: usize) -> Self {
        Self { kernel: length, ..Self::POINT }
    }

    /// The distance from the first tap to the last, both counted.
    pub fn extent(self) -> usize {
        (self.kernel - 1) * self.dilation + 1
    }

    /// How many positions the window takes; `None` if it does not fit or makes no sense.
    pub fn positions(self, length: usize) -> Option<usize> {
        let steps = [self.kernel, self.stride, self.dilation];
        let sizes = steps.into_iter().chain([self.pad_before, self.pad_after, length]);
        if steps.contains(&0) || sizes.max() > Some(limits::GATHERED) {
            return None;
        }
        let slack = (self.pad_before + length + self.pad_after).checked_sub(self.extent())?;
        Some(slack / self.stride + 1)
    }

    /// The index under a tap, or `None` in the padding.
    pub fn index(self, position: usize, tap: usize, length: usize) -> Option<usize> {
        let padded = position * self.stride + tap * self.dilation;
        padded.checked_sub(self.pad_before).filter(|&index| index < length)
    }

    /// Whether the tap meets padding at some position.
    pub fn tap_meets_padding(self, tap: usize, length: usize) -> bool {
        let last = self.positions(length).map_or(0, |positions| positions - 1);
        [0, last].into_iter().any(|position| self.index(position, tap, length).is_none())
    }

    /// Whether the tap meets data at some position.
    pub fn tap_meets_data(self, tap: usize, length: usize) -> bool {
        let first = self.pad_before.saturating_sub(tap * self.dilation).div_ceil(self.stride);
        Some(first) < self.positions(length) && self.index(first, tap, length).is_some()
    }

    /// Whether any tap ever meets padding.
    pub fn meets_padding(self, length: usize) -> bool {
        [0, self.kernel - 1].into_iter().any(|tap| self.tap_meets_padding(tap, length))
    }

    /// Whether every position has a tap on data.
    pub fn always_meets_data(self, length: usize) -> bool {
        (0..self.positions(length).unwrap_or(0)).all(|position| {
            let gap = self.pad_before.saturating_sub(position * self.stride);
            let first = gap.div_ceil(self.dilation);
            first < self.kernel && self.index(position, first, length).is_some()
        })
    }
}

impl Window {
    /// Gathers a whole frame into one pixel.
    pub fn flatten(frame: Shape) -> Self {
        Self { rows: Axis::whole(frame.rows), columns: Axis::whole(frame.columns), fill: 0 }
    }

    pub fn is_identity(self) -> bool {
        self.rows == Axis::POINT && self.columns == Axis::POINT
    }

    pub fn meets_padding(self, frame: Shape) -> bool {
        self.rows.meets_padding(frame.rows) || self.columns.meets_padding(frame.columns)
    }
}
