//! Designs for which latency counts: under `--latency`, and inside a loop.
//!
//! Latency falls with the interval, and with the depth of each stage. So intervals are tried in
//! turn, each with several tolls on a clock of delay, and the designs' true latencies decide.

use itertools::Itertools;
use network::Diagnostic;
use primitives::counted;

use super::search::Search;
use super::{Planner, choices, size};
use crate::latency::{deadlock, latency};
use crate::layer::Layer;
use crate::stage::{Choice, Stage, interval, total_cost};
use crate::{LayerOptions, Request};

/// As multiples of what the untolled design spends for each clock of its latency.
const TOLLS: [f64; 2] = [0.7, 5.0];
/// Past this interval, the depth of a loop's stages hardly shows in its step.
const DEPTH_MATTERS: usize = 128;

struct Candidate<'a> {
    stages: Vec<Stage<'a>>,
    latency: usize,
    size: f64,
}

/// Designs of a loop's body, from the quickest that fits to the smallest.
pub fn ladder(layers: &[Layer], request: &Request) -> Result<Vec<Vec<Choice>>, Diagnostic> {
    let options = vec![LayerOptions::default(); layers.len()];
    let planner = Planner::new(layers, &options, request);
    let rungs = rungs(1).take_while_inclusive(|&rung| rung < planner.slowest());
    let designs = rungs.flat_map(|rung| planner.variants(rung, rung <= DEPTH_MATTERS));
    let designs = designs.map(|design| choices(&design.stages)).collect_vec();
    if designs.is_empty() { Err(planner.too_large()) } else { Ok(designs) }
}

/// Intervals from `first` up, each a third or a half longer than the last.
fn rungs(first: usize) -> impl Iterator<Item = usize> {
    let next = |&rung: &usize| {
        rung.checked_add((rung / if rung.is_power_of_two() { 2 } else { 3 }).max(1))
    };
    std::iter::successors(Some(first), next)
}

impl<'a> Planner<'a> {
    /// The smallest design for an interval and, if asked, larger ones with shallower stages.
    fn variants(&self, cycles: usize, with_tolls: bool) -> Vec<Candidate<'a>> {
        let budget = self.search.budget;
        let design = |toll: f64| {
            let stages = Search { toll: Some(toll), ..self.search }.smallest(cycles, budget)?;
            let (latency, size) = (latency(&stages)?, size(total_cost(&stages), budget));
            Some(Candidate { stages, latency, size })
        };
        let Some(plain) = design(0.0) else { return Vec::new() };
        let spent = plain.size * budget.lut / plain.latency as f64;
        let tolled = TOLLS.iter().filter(|_| with_tolls).filter_map(|share| design(share * spent));
        [plain].into_iter().chain(tolled).collect()
    }

    /// The smallest design within a latency, and within an interval if one is given.
    pub(super) fn within(
        &self,
        goal: u64,
        most: Option<u64>,
    ) -> Result<Vec<Stage<'a>>, Diagnostic> {
        let [goal, most] =
            [goal, most.unwrap_or(u64::MAX)].map(|x| x.try_into().unwrap_or(usize::MAX));
        let smallest = |a: Candidate<'a>, b: Candidate<'a>| if b.size < a.size { b } else { a };
        let (mut best, mut cycles) = (None::<Candidate>, goal.min(most).min(self.slowest()));
        while cycles > 0 {
            let designs = self.variants(cycles, true);
            let Some(plain) = designs.first() else { break };
            // A shorter interval only makes a design larger.
            let is_last =
                plain.latency <= goal || best.as_ref().is_some_and(|it| it.size <= plain.size);
            let quickest = designs.iter().map(|design| design.latency).min().unwrap_or(goal);
            let share = (0.98 * goal as f64 / quickest as f64).clamp(0.5, 0.9);
            cycles = ((cycles as f64 * share) as usize).min(interval(&plain.stages) - 1);
            best = best
                .into_iter()
                .chain(designs.into_iter().filter(|it| it.latency <= goal))
                .reduce(smallest);
            if is_last {
                break;
            }
        }
        match best {
            Some(best) => Ok(best.stages),
            None => self.quickest(goal, most),
        }
    }

    /// Looks at designs that do not depend on the goal, so that a refusal names a latency that works.
    fn quickest(&self, goal: usize, most: usize) -> Result<Vec<Stage<'a>>, Diagnostic> {
        let fastest = self.fastest(1, self.search.budget).ok_or_else(|| self.too_large())?;
        let fastest = if interval(&fastest) > most { self.second_look(most)? } else { fastest };
        let mut best = (latency(&fastest).ok_or_else(deadlock)?, fastest);
        for cycles in rungs(interval(&best.1)) {
            if cycles > best.0.min(most) {
                break;
            }
            let designs = self.variants(cycles, true).into_iter().map(|it| (it.latency, it.stages));
            best = designs.fold(best, |best, design| if design.0 < best.0 { design } else { best });
        }
        let (reached, stages) = best;
        if reached <= goal {
            return Ok(stages);
        }
        let budget = self.search.budget.named().into_iter();
        let shares = budget.zip(total_cost(&stages).named()).map(|((name, allowed), (_, used))| {
            (used / allowed.max(0.5), format!("{used} {name} of {allowed}"))
        });
        let (_, scarcest) = shares.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
        Err(Diagnostic::new(
            format!("no design has a latency of {} within the budget", counted(goal, "cycle")),
            format!(
                "the quickest that fits takes {reached}, with {scarcest}; ask for that with --latency {reached}"
            ),
        ))
    }
}
