//! The frame of a unit that applies each channel's own function to the lanes of a beat.

use hdl::{Builder, Expr, Size};

use crate::{Format, Layout, Site, counted};

pub struct Channelwise {
    pub valid: Expr,
    pub codes: Expr,
    /// Channels in a beat, and the indices of the loops over a beat's lanes.
    pub channels: Size,
    pub pixel: Size,
    pub channel: Size,
    results: Expr,
    in_bits: Size,
    out_bits: Size,
}

impl Channelwise {
    /// Starts the module, with its ports and the flag that goes along with each beat.
    pub fn start(
        site: &Site,
        purpose: &str,
        input: Layout,
        output: Format,
        latency: usize,
    ) -> (Builder, Self) {
        let facts = [
            ("Input", input.beat()),
            ("Output", output.to_string()),
            ("Latency", counted(latency, "clock")),
        ];
        let mut m = site.module(purpose, &facts);
        let pixels = m.size("PIXELS", input.pixel_lanes, "");
        let channels = m.size("CHANNELS", input.channel_lanes, "in one beat");
        let in_bits = m.size("IN_BITS", input.format.bits, "");
        let out_bits = m.size("OUT_BITS", output.bits, "");
        let valid = m.input("in_valid", 1);
        let codes = m.input("in_codes", &pixels * &channels * &in_bits);
        let out_valid = m.output("out_valid", 1);
        let results = m.output("out_codes", &pixels * &channels * &out_bits);
        let delayed = m.delay_flag("in_flight", &valid, latency);
        m.assign(&out_valid, delayed);
        let (pixel, channel) = (Size::index("pixel", pixels), Size::index("channel", &channels));
        (m, Self { valid, codes, channels, pixel, channel, results, in_bits, out_bits })
    }

    /// One lane's input, out of the delayed `codes`, and its output.
    pub fn pins(&self, values: &Expr) -> [(&'static str, Expr); 2] {
        let lane = &self.pixel * &self.channels + &self.channel;
        [
            ("value", values.lane(&lane, &self.in_bits)),
            ("code", self.results.lane(&lane, &self.out_bits)),
        ]
    }
}
