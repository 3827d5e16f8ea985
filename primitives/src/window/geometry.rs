//! Where a sliding window's pixels lie in its buffer.
//!
//! Every pixel of the endless run of frames has a *position*: rows lie `pitch` apart, and frames
//! `period` apart, with gaps where the padding would be. The writer and the reader each move forward
//! through the positions, so one difference tells whether a window is complete and whether there is
//! room. Position `p` is stored in bank `p % banks`, and the pitch is chosen so that all the pixels
//! of one step lie in different banks.

use num_integer::gcd;

use crate::Layout;

/// A window's movement along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sweep {
    pub outputs: usize,
    pub kernel: usize,
    pub stride: usize,
    pub dilation: usize,
    /// Padding before the first pixel. That after the last follows from `outputs`.
    pub pad: usize,
    /// Outputs and kernel taps that one step covers.
    pub pixels: usize,
    pub taps: usize,
}

impl Sweep {
    /// Groups of outputs along the axis.
    pub fn stops(self) -> usize {
        self.outputs.div_ceil(self.pixels)
    }

    pub fn stop_distance(self) -> usize {
        self.pixels * self.stride
    }

    /// Groups of taps along the kernel.
    pub fn passes(self) -> usize {
        self.kernel.div_ceil(self.taps)
    }

    pub fn pass_distance(self) -> usize {
        self.taps * self.dilation
    }

    /// How far a tap of a pixel lies from the first of its step.
    pub fn offset(self, pixel: usize, tap: usize) -> usize {
        pixel * self.stride + tap * self.dilation
    }

    /// The pixels that one step spans.
    fn span(self) -> usize {
        self.offset(self.pixels - 1, self.taps - 1) + 1
    }

    /// The pixels that a stop waits for. Even one that covers only padding waits for a real pixel,
    /// so that a frame yields nothing before it has begun.
    fn reach(self) -> usize {
        self.offset(self.pixels - 1, self.kernel - 1).max(self.pad) + 1
    }

    /// The least distance between runs of `size` pixels at which the reader never steps back, and
    /// never waits for the run after the one it reads.
    fn least_pitch(self, size: usize) -> usize {
        size.max((self.stops() - 1) * self.stop_distance() + self.reach() - self.pad)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub input: Layout,
    pub rows: Sweep,
    pub columns: Sweep,
    /// A power of two.
    pub banks: usize,
    pub pitch: usize,
    pub period: usize,
}

impl Geometry {
    /// `rows.pixels` is 1.
    pub fn new(input: Layout, rows: Sweep, columns: Sweep) -> Self {
        let least = columns.least_pitch(input.columns);
        let mut banks = (rows.taps * columns.span()).max(input.pixel_lanes).next_power_of_two();
        loop {
            // A pitch in step with the moves along a row spares multiplexers, so it is tried first.
            let writes = gcd(input.pixel_lanes, banks);
            let grain = Self::column_grain(columns, banks).max(writes);
            let aligned = (least.next_multiple_of(grain)..least + banks).step_by(grain);
            let mut options = aligned.chain(least..least + banks).map(|pitch| {
                let period = rows.least_pitch(input.rows) * pitch;
                Self { input, rows, columns, banks, pitch, period }
            });
            match options.find(Self::rows_fall_apart) {
                Some(geometry) => return geometry,
                None => banks *= 2,
            }
        }
    }

    fn column_grain(columns: Sweep, banks: usize) -> usize {
        let moves = [
            (columns.stops(), columns.stop_distance()),
            (columns.passes(), columns.pass_distance()),
        ];
        moves
            .into_iter()
            .filter(|&(count, _)| count > 1)
            .fold(banks, |grain, (_, by)| gcd(grain, by))
    }

    /// For each row of a step, its first bank and its distance from the step's first pixel, in the
    /// order of the banks.
    pub(super) fn row_starts(&self) -> Vec<(usize, usize)> {
        let distances = (0..self.rows.taps).map(|tap| self.rows.offset(0, tap) * self.pitch);
        let mut starts: Vec<_> =
            distances.map(|distance| (distance % self.banks, distance)).collect();
        starts.sort_unstable();
        starts
    }

    fn rows_fall_apart(&self) -> bool {
        let starts = self.row_starts();
        let ends = starts.iter().skip(1).map(|&(bank, _)| bank).chain([self.banks]);
        starts.iter().zip(ends).all(|(&(bank, _), end)| bank + self.columns.span() <= end)
    }

    /// The banks from a step's first pixel to its last.
    pub(super) fn banks_read(&self) -> usize {
        self.row_starts().last().map_or(0, |&(bank, _)| bank) + self.columns.span()
    }

    /// A power of two that divides the position of every step's first pixel.
    pub(super) fn read_grain(&self) -> usize {
        gcd(Self::column_grain(self.columns, self.banks), self.pitch)
    }

    /// A power of two that divides every move of the writer.
    pub(super) fn write_grain(&self) -> usize {
        gcd(gcd(self.input.pixel_lanes, self.banks), self.pitch)
    }

    /// The position of the first frame's first pixel.
    pub fn first(&self) -> usize {
        self.rows.pad * self.pitch + self.columns.pad
    }

    /// How far the writer must be past a job's origin before it can start.
    pub fn reach(&self) -> usize {
        (self.rows.reach() - 1) * self.pitch + self.columns.reach()
    }

    /// Jobs in a frame: each yields one vector.
    pub fn jobs(&self) -> usize {
        self.rows.stops() * self.columns.stops()
    }

    /// The position of the top left pixel of a job, counted over all frames.
    pub fn origin(&self, job: usize) -> usize {
        let (frame, job) = (job / self.jobs(), job % self.jobs());
        let (row, column) = (job / self.columns.stops(), job % self.columns.stops());
        frame * self.period
            + row * self.rows.stride * self.pitch
            + column * self.columns.stop_distance()
    }

    /// The position of an input vector, counted over all frames.
    pub fn position(&self, vector: usize) -> usize {
        let (frame, vector) = (vector / self.input.vectors(), vector % self.input.vectors());
        let (row, column) =
            (vector / self.input.vectors_per_row(), vector % self.input.vectors_per_row());
        self.first() + frame * self.period + row * self.pitch + column * self.input.pixel_lanes
    }

    /// How many jobs have their origin before a position.
    pub(super) fn jobs_before(&self, position: usize) -> usize {
        let (frame, position) = (position / self.period, position % self.period);
        let (row_distance, stops) = (self.rows.stride * self.pitch, self.columns.stops());
        let in_row = (position % row_distance).div_ceil(self.columns.stop_distance()).min(stops);
        frame * self.jobs() + (position / row_distance * stops + in_row).min(self.jobs())
    }

    /// How many input vectors must be in before a job can start, both counted over all frames.
    pub fn vectors_needed(&self, job: usize) -> usize {
        let distance = self.origin(job % self.jobs()) + self.reach() - self.first();
        let per_row = self.input.vectors_per_row();
        let in_row = (distance % self.pitch).div_ceil(self.input.pixel_lanes).min(per_row);
        let vectors = self.input.vectors();
        job / self.jobs() * vectors + (distance / self.pitch * per_row + in_row).min(vectors)
    }
}
