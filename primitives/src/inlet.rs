//! Feeds a layer that reads each beat once, in the order of arrival, and so needs no buffer.

use hdl::{Module, Result};

use crate::parts::conform::conform;
use crate::parts::counter::Counter;
use crate::{Format, Layout, Resources, Site, counted};

/// It has the ports of a [`crate::window::Window`], and fills spare lanes as that does.
#[derive(Clone, Copy, Debug)]
pub struct Inlet {
    pub input: Layout,
    pub format: Format,
    pub fill: i64,
    /// Steps that each beat serves.
    pub replays: usize,
}

impl Inlet {
    pub const LATENCY: usize = 1;

    fn counted_beats(self) -> usize {
        let is_ragged = self.input.last_lanes() < self.input.channel_lanes;
        if is_ragged { self.input.beats_per_vector() } else { 1 }
    }

    pub fn cost(self) -> Resources {
        Counter::cost(self.counted_beats())
            + Counter::cost(self.replays)
            + Resources::logic(0, self.input.beat_bits())
    }

    pub fn build(self, site: &Site) -> Result<Module> {
        let mut m = site.module(
            &format!(
                "Inlet: takes one beat for every {}, and holds it on the next clock. Lanes past the \
                 last channel are {}.",
                counted(self.replays, "step"),
                self.fill
            ),
&[("Input", self.input.to_string())],
        );
        let input = m.input_stream("s", self.input.beat_bits());
        let (available, step) = (m.output("available", 1), m.input("step", 1));
        let codes = m.output("codes", self.input.lanes() * self.format.bits);

        let take = Counter::new(&mut m, "replay", self.replays, &step).wraps;
        let beat = Counter::new(&mut m, "beat", self.counted_beats(), &take);
        let conformed =
            conform(&mut m, &input.data, self.input, self.format, self.fill.into(), &beat.last);
        m.assign(&available, &input.valid);
        m.assign(&input.ready, take);
        m.register(&codes).otherwise(conformed);
        m.finish()
    }
}
