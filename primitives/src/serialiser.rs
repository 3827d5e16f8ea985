//! Sends a wide result on in narrow beats, so that few activation units serve many accumulators.

use hdl::{Expr, Module, Result, Size};

use crate::parts::counter::Counter;
use crate::parts::shifter::Shifter;
use crate::{Layout, Resources, Results, Site, Technology};

/// A result is `results.beats` beats of `output`, and stays put until they are sent.
#[derive(Clone, Copy, Debug)]
pub struct Serialiser {
    pub results: Results,
    pub output: Layout,
}

impl Serialiser {
    fn shifter(self) -> Shifter {
        let (positions, unit) = (self.results.beats, self.output.beat_bits());
        let input_bits = positions * unit;
        Shifter { input_bits, output_bits: unit, positions, unit, circular: false, pipelined: true }
    }

    /// Clocks from a result to its first beat.
    pub fn latency(self) -> usize {
        self.shifter().latency() + 1
    }

    pub fn cost(self, technology: &Technology) -> Resources {
        self.shifter().cost(technology)
            + Counter::cost(self.results.beats)
            + Counter::cost(self.results.counted())
            + Resources::logic(3, self.output.beat_bits() + 2)
    }

    pub fn build(self, site: &Site) -> Result<Module> {
        let Results { beats, last_beats, .. } = self.results;
        let dropped =
            if last_beats < beats { " Those past the last channel are dropped." } else { "" };
        let mut m = site.module(
            &format!(
                "Serialiser: sends each result as {beats} beats on consecutive clocks.{dropped}"
            ),
            &[("Output", self.output.beat())],
        );
        let pixels = m.size("PIXELS", self.output.pixel_lanes, "");
        let count = m.size("BEATS", beats, "of one result");
        let share = self.output.channel_lanes * self.output.format.bits;
        let share = m.size("SHARE_BITS", share, "of one pixel in one beat");
        let start = m.input("in_valid", 1);
        let mut results = m.input("in_codes", &pixels * &count * &share);
        m.note(&results, "[pixel][channel], steady until all is sent");
        let (valid, codes) = (m.output("out_valid", 1), m.output("out_codes", &pixels * &share));

        m.section("Beats of the current result.");
        let busy = m.net("busy", 1);
        let sending = m.wire("sending", start | &busy);
        let beat = Counter::new(&mut m, "beat", beats, &sending);
        let result = Counter::new(&mut m, "result", self.results.counted(), &beat.wraps);
        m.register(&busy).reset(0).otherwise(&sending & !&beat.last);
        let is_spare = match last_beats < beats {
            true => result.last & beat.value.at_least(last_beats),
            false => Expr::bool(false),
        };
        let kept = m.delay_flag("choosing", &(sending & !is_spare), self.shifter().latency());
        m.register(&valid).reset(0).otherwise(kept);

        m.section("The beat's share of every pixel.");
        if self.output.pixel_lanes > 1 {
            let (pixel, turn) = (Size::index("pixel", &pixels), Size::index("turn", &count));
            let by_beat = m.net("by_beat", results.size());
            let from = results.lane(&pixel * &count + &turn, &share);
            m.assign_each(&[&turn, &pixel], &by_beat.lane(&turn * &pixels + &pixel, &share), from);
            results = by_beat;
            m.section("");
        }
        let chosen = self.shifter().build(&mut m, "shifted", &results, &beat.value);
        m.register(&codes).otherwise(chosen);
        m.finish()
    }
}
