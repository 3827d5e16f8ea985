//! Feeds a layer that reads each beat once, in the order of arrival, and so needs no buffer.

use hdl::{Module, Result};

use crate::parts::conform::conform;
use crate::parts::counter::Counter;
use crate::{Format, Layout, Resources, Site};

/// It has the ports of a [`crate::window::Window`], and fills spare lanes with zero.
#[derive(Clone, Copy, Debug)]
pub struct Inlet {
    pub input: Layout,
    pub format: Format,
}

impl Inlet {
    pub const LATENCY: usize = 1;

    fn counted_beats(self) -> usize {
        let is_ragged = self.input.last_lanes() < self.input.channel_lanes;
        if is_ragged { self.input.beats_per_vector() } else { 1 }
    }

    pub fn cost(self) -> Resources {
        Counter::cost(self.counted_beats()) + Resources::logic(0, self.input.beat_bits())
    }

    pub fn build(self, site: &Site) -> Result<Module> {
        let mut m = site.module(
            "Inlet: takes one beat for each step, and holds it on the next clock. Lanes past the \
             last channel are zero.",
            &[("Input", self.input.to_string())],
        );
        let input = m.input_stream("s", self.input.beat_bits());
        let (available, step) = (m.output("available", 1), m.input("step", 1));
        let codes = m.output("codes", self.input.lanes() * self.format.bits);

        let beat = Counter::new(&mut m, "beat", self.counted_beats(), &step);
        let conformed = conform(&mut m, &input.data, self.input, self.format, 0, &beat.last);
        m.assign(&available, &input.valid);
        m.assign(&input.ready, &step);
        m.register(&codes).otherwise(conformed);
        m.finish()
    }
}
