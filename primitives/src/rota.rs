//! Concatenation by turns: each operand sends its beats of a pixel, one operand after another.

use hdl::{Expr, Module, Result, cat};

use crate::parts::counter::Counter;
use crate::{Resources, Site, counted};

/// Stands between a sequencer and the readers, to each of which it passes only its own steps.
#[derive(Clone, Copy, Debug)]
pub struct Rota {
    pub operands: usize,
    /// Of one pixel, all operands together.
    pub steps: usize,
    pub width: usize,
    /// Clocks from a step to the readers' codes.
    pub lead: usize,
}

impl Rota {
    pub const LATENCY: usize = 1;

    pub fn cost(self) -> Resources {
        let select = self.operands.div_ceil(3) * self.width;
        Counter::cost(self.steps)
            + Resources::logic(select + 4 * self.operands, self.width + self.lead * self.operands)
    }

    /// `shares` has each operand's steps.
    pub fn build(self, site: &Site, shares: &[usize]) -> Result<Module> {
        let shared: Vec<_> = shares.iter().map(|&steps| counted(steps, "step")).collect();
        let mut m = site.module(
            "Rota: joins the channels of several operands, by giving each its share of a pixel's \
             steps.",
            &[("Shares", shared.join(", "))],
        );
        let offered = m.input("offered", self.operands);
        m.note(&offered, "each reader has its next step's codes");
        let (available, step) = (m.output("available", self.operands), m.input("step", 1));
        let steps = m.output("steps", self.operands);
        let codes = m.input("codes", self.operands * self.width);
        let results = m.output("results", self.width);

        m.section("Whose turn it is.");
        let beat = Counter::new(&mut m, "beat", self.steps, &step).value;
        let mut first = 0;
        let turns = shares.iter().map(|share| {
            let has_begun = if first == 0 { Expr::bool(true) } else { beat.at_least(first) };
            first += share;
            if first == self.steps { has_begun } else { has_begun & beat.less_than(first) }
        });
        let turn = m.wire("turn", cat(turns));
        m.assign(&available, offered | !&turn);
        m.assign(&steps, step.repeat(self.operands) & &turn);

        m.section("The turn keeps pace with the step's codes.");
        let whose = m.delay("whose", &turn.above(1), self.lead);
        let chosen = (1..self.operands).fold(codes.lane(0, self.width), |others, n| {
            whose.bit(n - 1).select(&codes.lane(n, self.width), others)
        });
        m.register(&results).otherwise(chosen);
        m.finish()
    }
}
