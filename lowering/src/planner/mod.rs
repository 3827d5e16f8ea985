//! Turns a goal into an interval, and a miss into advice.

mod candidates;
mod front;
mod haste;
mod overrides;
mod search;

use itertools::Itertools;
use network::Diagnostic;
use primitives::Resources;

use crate::layer::{Core, Engine, Layer};
use crate::stage::{Choice, Stage, interval, total_cost};
use crate::{Goal, LayerOptions, Parallelism, Request};
pub use front::size;
pub use haste::ladder;
use search::Search;

const UNLIMITED: Resources =
    Resources { lut: f64::MAX, ff: f64::MAX, dsp: f64::MAX, bram: f64::MAX };

/// One choice for each layer.
pub fn choose(layers: &[Layer], request: &Request) -> Result<Vec<Choice>, Diagnostic> {
    let options = &overrides::resolve(layers, &request.layers)?;
    let budget = request.budget;
    let planner = Planner::new(layers, options, request);
    let slowest = planner.slowest();
    let found = match request.goal {
        Goal::Fastest => planner.fastest(1, budget),
        Goal::Latency { latency, interval } => Some(planner.within(latency, interval)?),
        Goal::Cycles(cycles) => {
            let cycles = usize::try_from(cycles).unwrap_or(usize::MAX).min(slowest);
            Some(
                planner
                    .search
                    .smallest(cycles, budget)
                    .map_or_else(|| planner.second_look(cycles), Ok)?,
            )
        }
        Goal::Balanced => {
            let inputs = layers.iter().filter(|layer| matches!(layer.core, Core::Input));
            let elements = inputs.map(|layer| layer.output.elements()).max().unwrap_or(1);
            let (lut, dsp) = (request.capacity.lut / 4.0, request.capacity.dsp / 4.0);
            let quarter = budget.zip(Resources { lut, dsp, ..budget }, f64::min);
            (planner.search.smallest(elements, quarter))
                .or_else(|| planner.fastest(elements + 1, quarter))
                .or_else(|| planner.search.smallest(slowest, budget))
        }
    };
    Ok(choices(&found.ok_or_else(|| planner.too_large())?))
}

fn choices(stages: &[Stage]) -> Vec<Choice> {
    stages.iter().map(|stage| stage.choice).collect()
}

struct Planner<'a> {
    search: Search<'a>,
}

impl<'a> Planner<'a> {
    fn new(layers: &'a [Layer], options: &'a [LayerOptions], request: &'a Request) -> Self {
        let Request { technology, budget, .. } = request;
        Self { search: Search { layers, options, technology, budget: *budget, toll: None } }
    }

    /// An interval at which every layer can do one thing at a time.
    fn slowest(&self) -> usize {
        let serial = Parallelism { outputs: 1, inputs: 1, taps: [1, 1], pixels: 1 };
        let cycles = self
            .search
            .layers
            .iter()
            .map(|layer| layer.cycles(serial, Engine::Plain).max(layer.input().elements()));
        // A converter may add a clock to each pixel.
        2 * cycles.max().unwrap_or(1)
    }

    /// The design with the shortest interval of at least `least`, to within half a percent.
    fn fastest(&self, mut least: usize, limit: Resources) -> Option<Vec<Stage<'a>>> {
        let mut best = self.search.smallest(self.slowest(), limit)?;
        loop {
            let reached = interval(&best);
            if reached <= least + least / 200 {
                return Some(best);
            }
            let attempt = least.saturating_mul(reached).isqrt().clamp(least, reached - 1);
            match self.search.smallest(attempt, limit) {
                Some(faster) => best = faster,
                None => least = attempt + 1,
            }
        }
    }

    /// The search is not exhaustive, so a faster design may turn up where a slower one did not.
    fn second_look(&self, cycles: usize) -> Result<Vec<Stage<'a>>, Diagnostic> {
        let best = self.fastest(1, self.search.budget).ok_or_else(|| self.too_large())?;
        let reached = interval(&best);
        if reached <= cycles {
            // Back from the goal by ever longer strides, for the slowest and so the smallest.
            let strides = (0..usize::BITS)
                .map(|power| 1 << power)
                .take_while(|&stride| stride < cycles - reached);
            let nearer = strides
                .map(|stride| cycles - stride)
                .find_map(|cycles| self.search.smallest(cycles, self.search.budget));
            return Ok(nearer.unwrap_or(best));
        }
        let goal = format!("no design takes a frame in {}", primitives::counted(cycles, "cycle"));
        let best =
            format!("the fastest that fits takes {reached}; ask for that with --cycles {reached}");
        Err(match self.shortage(cycles) {
            Some(shortage) => Diagnostic::new(
                format!("{goal} within the budget: it would need {shortage}"),
                format!("{best}, or choose a larger budget or board"),
            ),
            None => match self.stuck(cycles) {
                Some((layer, reason)) => {
                    Diagnostic::new(format!("{goal}: {reason}"), best).at(layer.source)
                }
                None => Diagnostic::new(format!("{goal} with these options"), best),
            },
        })
    }

    fn too_large(&self) -> Diagnostic {
        if let Some((layer, reason)) = self.stuck(self.slowest()) {
            let help = format!("make the layer smaller, or change [layers.{}]", layer.name);
            return Diagnostic::new(reason, help).at(layer.source);
        }
        let shortage =
            self.shortage(self.slowest()).unwrap_or_else(|| "more than the budget".to_owned());
        Diagnostic::new(
            format!("the model does not fit at any speed: its smallest design needs {shortage}"),
            "choose a larger budget or board, or give the model fewer or narrower weights",
        )
    }

    /// What the smallest design for an interval lacks, such as "900 dsp (budget 720)".
    fn shortage(&self, cycles: usize) -> Option<String> {
        let needs = total_cost(&self.search.smallest(cycles, UNLIMITED)?).named();
        let short = needs
            .into_iter()
            .zip(self.search.budget.named())
            .filter(|((_, needed), (_, allowed))| needed > allowed);
        let text = short
            .map(|((name, needed), (_, allowed))| format!("{needed} {name} (budget {allowed})"))
            .join(" and ");
        (!text.is_empty()).then_some(text)
    }

    /// The first layer that cannot keep an interval whatever the budget, and why.
    fn stuck(&self, cycles: usize) -> Option<(&Layer<'a>, String)> {
        let n = (0..self.search.layers.len()).find(|&n| !self.search.can_keep(n, cycles))?;
        let layer = &self.search.layers[n];
        let reason = if self.search.options[n] != LayerOptions::default() {
            format!("the options in [layers.{}] make this layer slower", layer.name)
        } else if let Core::Recurrence(cell) = &layer.core {
            let (steps, least) = (layer.output.pixels(), cell.designs[0].cycles);
            format!("this layer has {steps} steps, and within the budget each takes {least} cycles")
        } else if let Core::Reorder(shuffle) = &layer.core {
            let run = primitives::counted(shuffle.run, "channel");
            format!(
                "this layer needs its input in another order, and moves at most {run} of one pixel a clock"
            )
        } else if layer.output.rows > cycles {
            format!("this layer has {} rows, and takes at most one a clock", layer.output.rows)
        } else {
            "this layer would need more lanes than hdlgen builds".to_owned()
        };
        Some((layer, reason))
    }
}
