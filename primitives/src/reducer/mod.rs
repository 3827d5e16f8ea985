//! Folds many terms into one value for each lane: across a step by a tree, then across steps.

mod ranking;

use hdl::{Builder, Expr, Module, Result, Size};

use crate::parts::tree;
use crate::{Format, Resources, Site, counted};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    /// Wrapped to the result's format, so partial sums may overflow.
    Sum,
    Max,
    /// The `count` greatest, or their places among all the terms.
    Ranking {
        count: usize,
        places: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Reducer {
    pub fold: Fold,
    pub lanes: usize,
    /// Terms of each lane in one step.
    pub terms: usize,
    /// Whether they arrive as `[lane][term]`, rather than as `[term][lane]`.
    pub by_lane: bool,
    pub steps: usize,
    pub term: Format,
    pub result: Format,
    /// Clocks from a step to its terms.
    pub lead: usize,
}

impl Reducer {
    /// Clocks from a closing step to its result.
    pub fn latency(self) -> usize {
        self.lead + tree::levels(self.terms) + 1
    }

    /// Of one lane's result.
    pub fn result_bits(self) -> usize {
        match self.fold {
            Fold::Ranking { count, .. } => count * self.result.bits,
            Fold::Sum | Fold::Max => self.result.bits,
        }
    }

    pub fn cost(self) -> Resources {
        self.lane_cost() * self.lanes + Resources::logic(3, self.latency() + 2)
    }

    fn lane_cost(self) -> Resources {
        let (term, result) = (self.term.bits, self.result.bits);
        let (node, last) = match self.fold {
            Fold::Sum => {
                let widest = (term + tree::levels(self.terms)).min(result);
                ((term + 1).min(result), widest)
            }
            Fold::Max => (2 * term, 2 * term),
            Fold::Ranking { count, places } => return self.ranking_cost(count, places),
        };
        let tree = Resources::logic(node, (term + 1).min(result)) * (self.terms - 1);
        let running = match self.steps {
            1 => Resources::logic(if self.fold == Fold::Sum { result / 2 } else { 0 }, result),
            _ => Resources::logic(last, 2 * result),
        };
        tree + running
    }

    /// Every sum begins at `start`.
    pub fn build(self, site: &Site, start: i128) -> Result<Module> {
        let what = if self.fold == Fold::Sum { "sum" } else { "greatest" };
        let mut m = site.module(
            &format!(
                "Reducer: yields the {what} of each lane's terms over the steps of a result, and \
                 holds it until the next."
            ),
            &[
                ("Terms", format!("{} of {} a lane and step", self.terms, self.term)),
                ("Result", format!("{}, from {}", self.result, counted(self.steps, "step"))),
                (
                    "Timing",
                    format!(
                        "terms {} and a result {} clocks after a step",
                        self.lead,
                        self.latency()
                    ),
                ),
            ],
        );
        let lanes = m.size("LANES", self.lanes, "");
        let count = m.size("TERMS", self.terms, "of a lane in one step");
        let term_bits = m.size("TERM_BITS", self.term.bits, "");
        let result_bits = m.size("RESULT_BITS", self.result_bits(), "");
        let (step, closing) = (m.input("step", 1), m.input("closing", 1));
        let mut terms = m.input("terms", &count * &lanes * &term_bits);
        let (valid, results) = (m.output("valid", 1), m.output("results", &lanes * &result_bits));
        m.note(&terms, if self.by_lane { "[lane][term]" } else { "[term][lane]" });
        m.note(&valid, "high for one clock with new results");

        m.section("The step's flags keep pace with its terms.");
        let stepped = m.delay_flag("stepped", &step, self.latency() - 1);
        let mut pins = Vec::new();
        if self.steps > 1 {
            let closed = m.delay("closed", &closing, self.latency() - 1);
            let finish = m.wire("finish", &stepped & closed);
            let was_reset = m.net("was_reset", 1);
            let restart = m.wire("restart", &finish | &was_reset);
            m.register(&was_reset).reset(1).otherwise(0);
            m.register(&valid).reset(0).otherwise(&finish);
            pins.extend([("take", stepped), ("finish", finish), ("restart", restart)]);
            if matches!(self.fold, Fold::Ranking { places: true, .. }) {
                pins.push(("arriving", m.delay_flag("arriving", &step, self.lead)));
            }
        } else {
            m.register(&valid).reset(0).otherwise(stepped);
        }

        let (lane, term) = (Size::index("lane", &lanes), Size::index("term", &count));
        if self.terms > 1 && self.lanes > 1 && !self.by_lane {
            m.section("Each lane's terms side by side.");
            let by_lane = m.net("by_lane", terms.size());
            let from = terms.lane(&term * &lanes + &lane, &term_bits);
            m.assign_each(&[&lane, &term], &by_lane.lane(&lane * &count + &term, &term_bits), from);
            terms = by_lane;
        }

        m.section("");
        pins.push(("terms", terms.lane(&lane, &count * &term_bits)));
        pins.push(("result", results.lane(&lane, &result_bits)));
        m.instances("reduce", &self.lane(&site.child("lane"), start)?, &[&lane], pins);
        m.finish()
    }

    fn lane_flags(self, m: &mut Builder) -> Option<[Expr; 3]> {
        (self.steps > 1).then(|| ["take", "finish", "restart"].map(|flag| m.input(flag, 1)))
    }

    fn lane(self, site: &Site, start: i128) -> Result<Module> {
        let purpose = match self.fold {
            Fold::Sum => {
                "One lane's sum. A partial sum may wrap: the final one is proven to fit, and so \
                 comes out right."
            }
            Fold::Max => "One lane's maximum.",
            Fold::Ranking { count, places } => return self.ranking(site, count, places),
        };
        let mut m = site.module(purpose, &[]);
        let flags = self.lane_flags(&mut m);
        let terms = m.input("terms", self.terms * self.term.bits);
        let result = m.output("result", self.result.ty());
        let (start, note) = match self.fold {
            Fold::Sum => (self.result.wrap(start), "offsets the array's excess"),
            _ => (self.result.min(), ""),
        };
        let is_neutral = self.fold == Fold::Max || start == 0;
        let start = m.constant("START", self.result.ty(), start, note);

        m.section("This step's terms, two at a time.");
        let terms =
            (0..self.terms).map(|n| terms.lane(n, self.term.bits).with_sign(self.term.signed));
        let term = match self.fold {
            Fold::Sum => tree::sum(&mut m, "level", terms.collect(), self.result.bits),
            _ => tree::max(&mut m, "level", terms.collect()),
        };
        let term = term.resize(self.result.bits);
        let join = |so_far: &Expr| match self.fold {
            Fold::Sum => so_far + &term,
            _ => tree::greater(so_far, &term),
        };

        m.section("");
        let Some([take, finish, restart]) = flags else {
            m.register(&result).otherwise(if is_neutral { term.clone() } else { join(&start) });
            return m.finish();
        };
        let so_far = m.net("so_far", self.result.ty());
        let total = m.wire("total", join(&so_far));
        m.register(&so_far).when(&restart, start).when(&take, &total);
        m.register(&result).when(&finish, total);
        m.finish()
    }
}
