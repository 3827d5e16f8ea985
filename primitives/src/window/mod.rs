//! The sliding window of any convolution or pool, and the replay buffer of any dense layer.

mod bank;
mod geometry;
mod hardware;

use hdl::{Storage, bits_for};

pub use geometry::{Geometry, Sweep};

use crate::parts::counter::Counter;
use crate::parts::memory::Shape;
use crate::parts::shifter::Shifter;
use crate::{Format, Resources, Target};

/// A job's loops are, outermost first: blocks of channels, replays, kernel rows, kernel columns,
/// and the beats of a block. A dense matrix has one block, and a pool one for each beat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Order {
    /// It divides a pixel's beats.
    pub blocks: usize,
    pub replays: usize,
}

/// A step yields `[tap][pixel][channel]` codes. Padding holds `fill`, and so does every lane that
/// lies past the kernel, the row or the channels.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub geometry: Geometry,
    pub order: Order,
    pub fill: i64,
    /// Holds the input's codes and `fill`.
    pub format: Format,
    /// Positions in the buffer: a power of two.
    capacity: usize,
}

impl Window {
    /// The buffer is the smallest that cannot deadlock.
    pub fn new(geometry: Geometry, order: Order, fill: i64, format: Format) -> Self {
        let least = (geometry.reach() + geometry.input.pixel_lanes - 1).max(2 * geometry.banks);
        Self { geometry, order, fill, format, capacity: least.next_power_of_two() }
    }

    /// The same window with room for at least `positions`.
    #[must_use]
    pub fn holding(self, positions: usize) -> Self {
        Self { capacity: self.capacity.max(positions.next_power_of_two()), ..self }
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// How far the writer may be past a job's origin, and still have room for a beat.
    fn limit(&self) -> usize {
        self.capacity - self.geometry.input.pixel_lanes
    }

    /// How many jobs must be over before there is room for an input vector.
    pub fn jobs_before(&self, vector: usize) -> usize {
        self.geometry.jobs_before(self.geometry.position(vector).saturating_sub(self.limit()))
    }

    fn block_beats(&self) -> usize {
        self.geometry.input.beats_per_vector() / self.order.blocks
    }

    fn pixel_bits(&self) -> usize {
        self.geometry.input.channel_lanes * self.format.bits
    }

    fn pixels_read(&self) -> usize {
        let Geometry { rows, columns, .. } = self.geometry;
        rows.taps * columns.taps * columns.pixels
    }

    fn bank_bits(&self) -> usize {
        self.geometry.banks.ilog2() as usize
    }

    fn position_bits(&self) -> usize {
        self.capacity.ilog2() as usize
    }

    /// Enough for the signed distance between writer and reader, after the longest jump of either.
    fn pointer_bits(&self) -> usize {
        let geometry = &self.geometry;
        let (jobs, vectors) = (geometry.jobs(), geometry.input.vectors());
        let reader = (geometry.origin(jobs) - geometry.origin(jobs - 1))
            .max(geometry.columns.stop_distance())
            .max(if geometry.rows.stops() > 1 { geometry.rows.stride * geometry.pitch } else { 0 });
        let writer = geometry.position(vectors) - geometry.position(vectors - 1);
        bits_for(reader.max(self.capacity + writer.max(geometry.input.pixel_lanes))) + 1
    }

    fn bank_shape(&self) -> Shape {
        let rings = self.geometry.input.beats_per_vector();
        Shape::ram(rings * self.capacity / self.geometry.banks, self.pixel_bits())
    }

    fn rotation(&self, pixels: usize, kept: usize, grain: usize, pipelined: bool) -> Shifter {
        let bits = self.pixel_bits();
        Shifter {
            input_bits: pixels * bits,
            output_bits: kept * bits,
            positions: pixels / grain,
            unit: grain * bits,
            circular: true,
            pipelined,
        }
    }

    /// Turns a beat so that each pixel faces its bank.
    fn write_rotation(&self) -> Shifter {
        let lanes = self.geometry.input.pixel_lanes.next_power_of_two();
        self.rotation(lanes, lanes, self.geometry.write_grain(), false)
    }

    /// Turns the banks' outputs so that the step's first pixel is lowest.
    fn read_rotation(&self) -> Shifter {
        let geometry = &self.geometry;
        self.rotation(geometry.banks, geometry.banks_read(), geometry.read_grain(), true)
    }

    /// A block RAM's output is too slow for logic to follow it.
    fn ram_registers(&self, target: Target) -> usize {
        usize::from(self.bank_shape().storage(target) == Storage::Block)
    }

    /// Clocks from a step to its codes.
    pub fn latency(&self, target: Target) -> usize {
        3 + self.ram_registers(target) + self.read_rotation().latency()
    }

    pub fn cost(&self, target: Target) -> Resources {
        let Geometry { input, rows, columns, banks, .. } = self.geometry;
        let (pointer, position) = (self.pointer_bits(), self.position_bits());
        let groups = input.beats_per_vector();
        let Order { blocks, replays } = self.order;
        let loops =
            [groups, input.vectors_per_row(), input.rows, self.block_beats(), blocks, replays];
        let sweeps = [rows.stops(), rows.passes(), columns.stops(), columns.passes()];
        let taps = if rows.passes() * columns.passes() > 1 { position + 2 } else { 0 };
        let masks = [rows, columns].map(|sweep| match sweep.pad {
            0 => 0,
            _ => (2 + sweep.pixels * sweep.taps) * bits_for(sweep.outputs * sweep.stride) / 2,
        });
        let control =
            Resources::logic(2 * pointer + taps + masks[0] + masks[1], 2 * pointer + 3 * position);
        let addressing = if banks > 1 { position * rows.taps.min(2) / 2 + 1 } else { 0 };
        let bank = self.bank_shape().cost(target)
            + Resources::logic(addressing, self.ram_registers(target) * self.pixel_bits());
        control
            + loops.into_iter().chain(sweeps).map(Counter::cost).sum()
            + bank * banks
            + self.write_rotation().cost(target.technology)
            + self.read_rotation().cost(target.technology)
            + Resources::logic(0, (input.pixel_lanes + self.pixels_read()) * self.pixel_bits())
    }
}
