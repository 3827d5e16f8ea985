//! The design's boundary: streams with byte-aligned TDATA and a TLAST.

use hdl::{Module, Result, Size, cat};

use super::RegisterSlice;
use crate::parts::conform::conform;
use crate::parts::counter::Counter;
use crate::{Layout, Resources, Site};

/// Outside the design a frame is one run of codes, so only its last beat may be part empty.
#[derive(Clone, Copy, Debug)]
pub struct Port {
    pub layout: Layout,
}

impl Port {
    pub const LATENCY: usize = RegisterSlice::LATENCY;

    /// Whether a layout's beats are such a run.
    pub fn suits(layout: Layout) -> bool {
        let whole_rows = layout.rows == 1 || layout.columns.is_multiple_of(layout.pixel_lanes);
        match layout.pixel_lanes {
            1 => layout.vectors() == 1 || layout.channels.is_multiple_of(layout.channel_lanes),
            _ => whole_rows && layout.channel_lanes == layout.channels,
        }
    }

    /// A power of two, so that a host packs codes with its own integer types.
    pub fn lane_stride(self) -> usize {
        self.layout.format.bits.next_power_of_two()
    }

    pub fn tdata_bits(self) -> usize {
        (self.layout.lanes() * self.lane_stride()).next_multiple_of(8)
    }

    /// The frame as one vector.
    fn flat(self) -> Layout {
        let Layout { rows, columns, channels, format, .. } = self.layout;
        let (channels, channel_lanes) = (rows * columns * channels, self.layout.lanes());
        Layout { rows: 1, columns: 1, channels, pixel_lanes: 1, channel_lanes, format }
    }

    fn facts(self) -> [(&'static str, String); 2] {
        let lanes = format!("code i of a beat starts at bit {} * i", self.lane_stride());
        [("Frame", self.layout.to_string()), ("TDATA", lanes)]
    }

    pub fn input_cost(self) -> Resources {
        self.output_cost() + Resources::logic(4, 2)
    }

    pub fn output_cost(self) -> Resources {
        RegisterSlice { width: self.layout.beat_bits() + 1 }.cost()
            + Counter::cost(self.layout.beats())
    }

    pub fn build_input(self, site: &Site) -> Result<Module> {
        let mut m = site.module(
            "Input port: registers the stream, drops the bits between its codes, and makes one frame of \
             each packet. After an early TLAST it repeats the last beat until the frame is full. After \
             a missing one it drops beats up to the next TLAST. Either raises the error flag until a reset.",
            &self.facts(),
        );
        let width = self.layout.beat_bits();
        let mut input = m.input_stream("s", self.tdata_bits());
        let tlast = m.input("s_tlast", 1);
        let output = m.output_stream("m", width);
        let error = m.output("error", 1);

        let (lane, bits) = (Size::index("lane", self.layout.lanes()), self.layout.format.bits);
        let codes = if bits == self.lane_stride() {
            input.data.slice(0, width)
        } else {
            let codes = m.net("codes", width);
            let code = input.data.slice(&lane * self.lane_stride(), bits);
            m.assign_each(&[&lane], &codes.lane(&lane, bits), code);
            codes
        };
        input.data = cat([codes, tlast]);
        let held = m.stream("held", width + 1);
        let slice = RegisterSlice { width: width + 1 }.build(site)?;
        m.instance("slice", &slice, [input.to("s"), held.to("m")].concat());

        m.section("TLAST travels through the slice above the codes.");
        let (mut codes, marked) = (held.data.slice(0, width), m.wire("marked", held.data.msb()));
        let dropping = m.net("dropping", 1);
        let beat = Counter::new(&mut m, "beat", self.layout.beats(), &output.moves());
        // Layers deal with spare channels themselves, but take spare pixels to hold legal codes.
        if !self.layout.columns.is_multiple_of(self.layout.pixel_lanes) {
            codes = conform(&mut m, &codes, self.flat(), self.layout.format, 0, &beat.last);
        }
        m.assign(&output.data, codes);
        m.assign(&output.valid, &held.valid & !&dropping);
        m.assign(&held.ready, &dropping | (&output.ready & (!&marked | &beat.last)));
        m.register(&dropping).reset(0).when(&held.moves(), !&marked & (&dropping | &beat.last));
        m.register(&error).reset(0).when(&(output.moves() & (&marked ^ &beat.last)), 1);
        m.finish()
    }

    pub fn build_output(self, site: &Site) -> Result<Module> {
        let mut m = site.module(
            "Output port: marks the last beat of each frame, and registers the stream. Codes are \
             extended to fill their lanes, and all other bits are zero.",
            &self.facts(),
        );
        let Layout { format, .. } = self.layout;
        let width = self.layout.beat_bits();
        let mut input = m.input_stream("s", width);
        let mut output = m.output_stream("m", self.tdata_bits());
        let (tdata, tlast) = (output.data.clone(), m.output("m_tlast", 1));

        m.section("TLAST travels through the slice above the codes.");
        let beat = Counter::new(&mut m, "beat", self.layout.beats(), &input.moves());
        let codes = conform(&mut m, &input.data, self.flat(), format, 0, &beat.last);
        input.data = cat([codes, beat.last]);
        output.data = m.net("held", width + 1);
        let slice = RegisterSlice { width: width + 1 }.build(site)?;
        m.instance("slice", &slice, [input.to("s"), output.to("m")].concat());

        m.section("");
        let (lane, stride) = (Size::index("lane", self.layout.lanes()), self.lane_stride());
        let code = output.data.lane(&lane, format.bits).with_sign(format.signed);
        m.assign(&tlast, output.data.msb());
        m.assign_each(&[&lane], &tdata.lane(&lane, stride), code.resize(stride));
        if self.layout.lanes() * stride < tdata.width() {
            m.assign(&tdata.above(self.layout.lanes() * stride), 0);
        }
        m.finish()
    }
}
