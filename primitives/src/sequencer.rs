//! The one place in a layer that decides anything: the join of its inputs, and its credit count.

use hdl::{Expr, Module, Result, Type, bits_for};

use crate::parts::counter::Counter;
use crate::{Resources, Site, counted};

/// How a layer's steps turn into output beats, for each vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Results {
    pub count: usize,
    /// Steps that go into each result.
    pub steps: usize,
    /// Beats that each result is sent in; at most `steps`.
    pub beats: usize,
    /// Beats of the last result, which may lack some channels.
    pub last_beats: usize,
}

impl Results {
    /// The turns of a counter of results, which is needed only if the last is shorter.
    pub(crate) fn counted(self) -> usize {
        if self.last_beats == self.beats { 1 } else { self.count }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Sequencer {
    pub inputs: usize,
    pub results: Results,
    /// Beats that the layer's output FIFO holds.
    pub credits: usize,
}

impl Sequencer {
    /// Clocks from a beat leaving the FIFO until its place can be spent again.
    pub const REFUND_LATENCY: usize = 2;

    fn spare_bits(self) -> usize {
        bits_for(self.credits) + 1
    }

    pub fn cost(self) -> Resources {
        Counter::cost(self.results.steps)
            + Counter::cost(self.results.counted())
            + Resources::logic(self.spare_bits() + 7, self.spare_bits() + 1)
    }

    pub fn build(self, site: &Site) -> Result<Module> {
        let Results { steps, beats, last_beats, .. } = self.results;
        let mut m = site.module(
            "Sequencer: starts a step when every input has data for it and the output FIFO has room \
             for a result. Room is reserved here, so nothing in between ever has to stall.",
            &[("Result", format!("{}, sent as {}", counted(steps, "step"), counted(beats, "beat")))],
        );
        let available = m.input("available", self.inputs);
        m.note(&available, "one bit for each input");
        let sent = m.input("sent", 1);
        m.note(&sent, "a beat leaves the output FIFO");
        let (step, closing) = (m.output("step", 1), m.output("closing", 1));
        m.note(&closing, "the step is the last of a result");
        let ty = Type::signed(self.spare_bits());
        let needed = m.constant("RESULT_BEATS", ty.clone(), beats as i128, "");
        let fewer =
            m.constant("LAST_RESULT_BEATS", ty.clone(), last_beats as i128, "of each pixel");
        let credits = m.constant("FIFO_BEATS", ty.clone(), self.credits as i128, "");

        m.section("Steps of the current result.");
        let term = Counter::new(&mut m, "term", steps, &step);
        let result = Counter::new(&mut m, "result", self.results.counted(), &term.wraps);
        m.assign(&closing, &term.last);

        m.section(
            "Free places beyond those for one result, so that the sign says whether it fits.",
        );
        let (spare, refund) = (m.net("spare", ty), m.net("refund", 1));
        let charge = if self.results.counted() > 1 {
            result.last.select(&fewer, &needed)
        } else {
            needed.clone()
        };
        let refunded = m.wire("refunded", &spare + refund.resize(spare.width()));
        m.assign(
            &step,
            Expr::all((0..self.inputs).map(|input| available.bit(input))) & !spare.msb(),
        );
        m.register(&refund).reset(0).otherwise(sent);
        let next = term.wraps.select(&(&refunded - charge), &refunded);
        m.register(&spare).reset(credits - needed).otherwise(next);
        m.finish()
    }
}
