//! Reads a stream in any other order: a transposition, a crop, a padding or a repetition.

mod route;

use hdl::{Expr, Module, Result, Storage, Type, bits_for, cat};

pub use route::Route;

use crate::parts::conform::widen;
use crate::parts::counter::Counter;
use crate::parts::memory::Shape;
use crate::parts::shifter::Shifter;
use crate::{Format, Layout, Resources, Site, Target, counted};

/// A ring of *runs*, which are channels that stay together. It has the ports of a
/// [`crate::window::Window`], and a step yields one beat of one pixel.
#[derive(Clone, Copy, Debug)]
pub struct Shuffler<'a> {
    pub input: Layout,
    /// Channels in a run: all of a pixel's, or a multiple of a beat's.
    pub run: usize,
    pub route: &'a Route,
    pub fill: i64,
    /// Holds the input's codes and `fill`.
    pub format: Format,
    /// Runs in the ring: a power of two.
    capacity: usize,
}

impl<'a> Shuffler<'a> {
    /// The ring is the smallest that cannot deadlock.
    pub fn new(input: Layout, run: usize, route: &'a Route, fill: i64, format: Format) -> Self {
        Self { input, run, route, fill, format, capacity: (route.back + 2).next_power_of_two() }
    }

    /// The same shuffler with room for at least `runs`.
    #[must_use]
    pub fn holding(self, runs: usize) -> Self {
        Self { capacity: self.capacity.max(runs.next_power_of_two()), ..self }
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn runs_per_vector(&self) -> usize {
        self.input.channels / self.run
    }

    /// Runs in a frame of the input.
    pub fn period(&self) -> usize {
        self.input.vectors() * self.runs_per_vector()
    }

    /// How many runs must be in before a read can start, both counted over all frames.
    pub fn runs_needed(&self, read: usize) -> usize {
        let reaches = &self.route.reaches;
        read / reaches.len() * self.period() + reaches[read % reaches.len()] as usize + 1
    }

    /// How many reads must be over before there is room for a run.
    pub fn reads_before(&self, run: usize) -> usize {
        let (horizon, reaches) = ((run + 1).saturating_sub(self.room()), &self.route.reaches);
        let nearer = reaches.partition_point(|&reach| (reach as usize) < horizon % self.period());
        horizon / self.period() * reaches.len() + nearer
    }

    /// How far the writer may be past the farthest read.
    fn room(&self) -> usize {
        self.capacity - self.route.back
    }

    pub fn run_beats(&self) -> usize {
        self.run.div_ceil(self.input.channel_lanes)
    }

    fn position_bits(&self) -> usize {
        self.capacity.ilog2() as usize
    }

    /// Enough for the signed distance between writer and reader, after the reader's longest jump.
    fn pointer_bits(&self) -> usize {
        bits_for(self.capacity.max(2 * self.period())) + 1
    }

    fn ring(&self) -> Shape {
        Shape::ram(self.run_beats() * self.capacity, self.input.beat_bits())
    }

    /// Picks one pixel of a beat.
    fn chooser(&self) -> Shifter {
        let (input_bits, positions) = (self.input.beat_bits(), self.input.pixel_lanes);
        let unit = input_bits / positions;
        Shifter { input_bits, output_bits: unit, positions, unit, circular: false, pipelined: true }
    }

    /// A block RAM's output is too slow for logic to follow it.
    fn ram_registers(&self, target: Target) -> usize {
        usize::from(self.ring().storage(target) == Storage::Block)
    }

    /// Clocks from a step to its codes.
    pub fn latency(&self, target: Target) -> usize {
        3 + self.ram_registers(target) + self.chooser().latency()
    }

    pub fn cost(&self, target: Target) -> Resources {
        let (pointer, codes) = (self.pointer_bits(), self.input.channel_lanes * self.format.bits);
        let registers = self.input.beat_bits() * (1 + self.ram_registers(target)) + codes;
        self.route_cost(target)
            + self.ring().cost(target)
            + self.chooser().cost(target.technology)
            + Counter::cost(self.run_beats()) * 2
            + Resources::logic(3 * pointer, 4 * pointer + registers)
    }

    pub fn build(&self, site: &Site, target: Target) -> Result<Module> {
        let runs = format!("{} of {}", counted(self.capacity, "run"), counted(self.run, "channel"));
        let mut m = site.module(
            "Shuffler: keeps the input in a ring, and reads it out in another order. A run is \
             channels that stay together.",
            &[
                ("Input", self.input.to_string()),
                ("Buffer", runs),
                ("Latency", format!("{} clocks from the step", self.latency(target))),
            ],
        );
        let input = m.input_stream("s", self.input.beat_bits());
        let (available, step) = (m.output("available", 1), m.input("step", 1));
        let codes = m.output("codes", self.input.channel_lanes * self.format.bits);

        m.section("Where the next run lies.");
        let next = m.stream("next", self.address_bits());
        m.instance("addresses", &self.addresses(&site.child("addresses"), target)?, next.to("m"));
        let mut start = 0;
        let [pixel, position, reach, is_real] = self.address_fields().map(|bits| {
            start += bits;
            next.data.slice(start - bits, bits)
        });

        m.section("Flow control. The pointers wrap, but their distance does not.");
        let bits = self.pointer_bits();
        let (written, horizon) = (m.net("written", bits), m.net("horizon", bits));
        m.note(&horizon, "the farthest run that the reader has asked for");
        let room = self.room() as i128;
        let room = m.constant("ROOM", Type::signed(bits), room, "less the most that it looks back");
        let missing = m.wire("missing", &reach - &written);
        let spare = m.wire("spare", (&written - &horizon).with_sign(true));
        m.assign(&available, &next.valid & missing.msb());
        m.assign(&input.ready, spare.less_than(room));
        m.register(&horizon).reset(0).when(&next.valid, reach);

        m.section("A beat reaches the ring one clock after it is taken.");
        let take = m.wire("take", input.moves());
        let (beat_in, beat_out) = (
            Counter::new(&mut m, "beat_in", self.run_beats(), &take),
            Counter::new(&mut m, "beat_out", self.run_beats(), &step),
        );
        m.register(&written).reset(0).when(&beat_in.wraps, &written + 1);
        m.assign(&next.ready, &beat_out.wraps);
        let address = |position: Expr, beat: Counter| {
            cat([position].into_iter().chain((beat.turns > 1).then_some(beat.value)))
        };
        let write = m.delay_flag("write", &take, 1);
        let write_address = address(written.slice(0, self.position_bits()), beat_in);
        let write_address = m.reg("write_address", write_address);
        let write_data = m.reg("write_data", input.data);
        let read_address = m.reg("read_address", address(position, beat_out));
        let Shape { depth, width, .. } = self.ring();
        let ring = m.ram("ring", [&width.into(), &depth.into()], self.ring().storage(target));
        m.write(&ring, &write, &write_address, &write_data);
        let beat = m.reg("beat", ring.read(&read_address));

        m.section("The step's own pixel, or the fill where it is padding.");
        let beat = m.delay("beat_held", &beat, self.ram_registers(target));
        let pixel = m.delay("pixel", &pixel, 2 + self.ram_registers(target));
        let chosen = self.chooser().build(&mut m, "chosen", &beat, &pixel);
        let mut chosen = widen(&mut m, "widened", &chosen, self.input.format, self.format);
        if self.route.pads() {
            let fill =
                m.constant("FILL", self.format.ty(), self.fill.into(), "the code of padding");
            let is_real = m.delay("is_real", &is_real, self.latency(target) - 1);
            chosen =
                is_real.select(&chosen, fill.repeat(self.input.channel_lanes).with_sign(false));
        }
        m.register(&codes).otherwise(chosen);
        m.finish()
    }
}
