//! The one place in a layer that decides anything: the join of its inputs, and its credit count.

use hdl::{Expr, Module, Result, Type, bits_for, cat};

use crate::parts::counter::Counter;
use crate::{Resources, Site};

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

    /// The cell has a variant for each counter that it can do without.
    pub fn build(self, site: &Site) -> Result<Module> {
        let Results { steps, beats, last_beats, .. } = self.results;
        let (name, results) = match (steps > 1, self.results.counted() > 1) {
            (false, _) => ("step_sequencer", "Each step yields one beat."),
            (true, false) => ("sequencer", "A result takes several steps."),
            (true, true) => ("ragged_sequencer", "The last result of each pixel has fewer beats."),
        };
        let mut m = site.shared(name).module(
            &format!(
                "Sequencer: starts a step when every input has data for it and the output FIFO has \
                 room for a result. Room is reserved here, so nothing in between ever has to stall. \
                 {results}"
            ),
            &[],
        );
        let inputs = m.generic("INPUTS", self.inputs, "");
        let credits = m.generic("FIFO_BEATS", self.credits, "");
        let needed = m.generic("BEATS", beats, "of one result");
        let bits = m.size("SPARE_BITS", credits.log2() + 2, "");
        let available = m.input("available", &inputs);
        let sent = m.input("sent", 1);
        m.note(&sent, "a beat leaves the output FIFO");
        let (step, closing) = (m.output("step", 1), m.output("closing", 1));
        m.note(&closing, "the step is the last of a result");

        m.section("Steps of the current result.");
        let mut counter =
            |name: &str, parameter: &str, turns: usize, note: &str, advance: &Expr| {
                let turns = (turns > 1).then(|| m.generic(parameter, turns, note));
                match turns {
                    Some(turns) => Counter::generic(&mut m, name, &turns, advance),
                    None => Counter::new(&mut m, name, 1, advance),
                }
            };
        let term = counter("term", "STEPS", steps, "of one result", &step);
        let result =
            counter("result", "RESULTS", self.results.counted(), "of one pixel", &term.wraps);
        m.assign(&closing, &term.last);

        m.section(
            "Free places beyond those for one result, so that the sign says whether it fits.",
        );
        let (spare, refund) = (m.net("spare", Type::signed(&bits)), m.net("refund", 1));
        let mut charge = Expr::of(&needed, &bits);
        if result.turns > 1 {
            let fewer = m.generic("LAST_BEATS", last_beats, "of the last result");
            charge = m.wire("charge", result.last.select(&Expr::of(&fewer, &bits), charge));
        }
        let refunded = m.wire("refunded", &spare + cat([refund.clone(), Expr::zeros(&bits - 1)]));
        m.assign(&step, available.equals(Expr::bool(true).repeat(&inputs)) & !spare.bit(&bits - 1));
        m.register(&refund).reset(0).otherwise(sent);
        let at_rest = Expr::of(&m.size("AT_REST", credits - &needed, ""), &bits);
        m.register(&spare)
            .reset(at_rest)
            .otherwise(term.wraps.select(&(&refunded - charge), &refunded));
        m.finish()
    }
}
