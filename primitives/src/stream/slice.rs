//! A register on every signal of a stream.

use hdl::{Module, Result};

use crate::{Resources, Site};

#[derive(Clone, Copy, Debug)]
pub struct RegisterSlice {
    pub width: usize,
}

impl RegisterSlice {
    pub const LATENCY: usize = 1;

    pub fn cost(self) -> Resources {
        Resources::logic(self.width + 4, 2 * self.width + 3)
    }

    pub fn build(self, site: &Site) -> Result<Module> {
        let mut m = site.shared("slice").module(
            "Register slice: passes a beat each clock, with every output straight from a register. \
             A reset lowers s_tready too.",
            &[("Latency", "1 clock".to_owned())],
        );
        let width = m.generic("WIDTH", self.width, "");
        let input = m.input_stream("s", &width);
        let output = m.output_stream("m", &width);

        m.section("s_tready falls a clock late, so a skid register catches the beat in between.");
        let skid = m.net("skid", &width);
        let skid_full = m.net("skid_full", 1);
        let has_beat = m.wire("has_beat", &skid_full | input.moves());
        let advance = m.wire("advance", !&output.valid | &output.ready);
        m.register(&skid_full).reset(0).otherwise(&has_beat & !&advance);
        m.register(&input.ready).reset(0).otherwise(!&has_beat | &advance);
        m.register(&output.valid).reset(0).when(&advance, &has_beat);
        m.register(&skid).when(&input.ready, &input.data);
        m.register(&output.data).when(&advance, skid_full.select(&skid, &input.data));
        m.finish()
    }
}
