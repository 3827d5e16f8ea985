//! Takes a recurrent layer's state from one step to the next.

use hdl::{Expr, Module, Result, Storage};

use super::Fifo;
use crate::parts::counter::Counter;
use crate::parts::rom::pack;
use crate::{Layout, Resources, Site, Target, counted};

/// Of every `steps` vectors it drops the last, and offers the initial state before the first.
#[derive(Clone, Copy, Debug)]
pub struct Feedback {
    /// Of one vector.
    pub state: Layout,
    pub steps: usize,
}

impl Feedback {
    pub const LATENCY: usize = Fifo::LATENCY;

    /// Holds a whole state, so the loop's body can always finish a step.
    fn fifo(self) -> Fifo {
        Fifo::holding(self.state.beats() + 2, self.state.beat_bits(), false)
    }

    pub fn cost(self, target: Target) -> Resources {
        self.fifo().cost(target)
            + (Counter::cost(self.state.beats()) + Counter::cost(self.steps)) * 2
            + Resources::logic(self.state.beat_bits() + 6, 1)
    }

    pub fn build(self, site: &Site, target: Target, initial: &[i64]) -> Result<Module> {
        let Layout { channel_lanes, format, .. } = self.state;
        let mut m = site.module(
            "Feedback: starts each frame with the initial state, and then passes on the state of \
             every step but the last.",
            &[("State", self.state.to_string()), ("Frame", counted(self.steps, "step"))],
        );
        let (width, beats) = (self.state.beat_bits(), self.state.beats());
        let (mut input, output) = (m.input_stream("s", width), m.output_stream("m", width));

        m.section("The last step's state is dropped.");
        let beat_in = Counter::new(&mut m, "beat_in", beats, &input.moves());
        let is_last = Counter::new(&mut m, "step_in", self.steps, &beat_in.wraps).last;
        let (has_room, held) = (m.net("has_room", 1), m.stream("held", width));
        m.assign(&input.ready, &is_last | &has_room);
        (input.valid, input.ready) = (&input.valid & !is_last, has_room);
        let fifo = self.fifo().build(site, target)?;
        m.instance("fifo", &fifo, [input.to("s"), held.to("m")].concat());

        m.section("The first step's state comes from a table.");
        let beat_out = Counter::new(&mut m, "beat_out", beats, &output.moves());
        let step_out = Counter::new(&mut m, "step_out", self.steps, &beat_out.wraps);
        let is_first = m.net("is_first", 1);
        m.register(&is_first).reset(1).when(&beat_out.wraps, step_out.last);
        let words = initial.chunks(channel_lanes).map(|codes| {
            let codes = codes.iter().copied().chain(std::iter::repeat(0)).take(channel_lanes);
            pack(codes.map(|code| (code.into(), format.bits)))
        });
        let table = m.rom("start", [&width.into(), &beats.into()], words.collect(), Storage::Logic);
        let start: Expr = m.wire("first_state", table.read(&beat_out.value));
        m.assign(&output.data, is_first.select(&start, &held.data));
        m.assign(&output.valid, &is_first | &held.valid);
        m.assign(&held.ready, &output.ready & !&is_first);
        m.finish()
    }
}
