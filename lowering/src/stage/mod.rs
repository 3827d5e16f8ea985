//! A layer with every choice made: the primitives of one stage of the pipeline.
//!
//! ```text
//! in -> FIFO -> converter -> window or inlet -> array -> reducer -> serialiser -> activation -> FIFO -> out
//!                                  ^------------------- sequencer <------------------------------'
//! ```
//! A part that would do nothing is left out. Other layers have another unit in place of the array
//! and the reducer.

mod body;
mod feed;

use primitives::stream::{Fifo, Fork, Port};
use primitives::{Layout, Resources, Target, Technology};

pub use body::{Body, Unit};
pub use feed::{Arrival, Feed, Reader};

use crate::activation::Form;
use crate::layer::{Core, Engine, Layer};
use crate::{Parallelism, schedule};

/// What the planner decides for a layer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Choice {
    pub parallelism: Parallelism,
    pub engine: Engine,
    /// For each activation that the layer has.
    pub forms: [Option<Form>; 2],
    pub luts_per_block: f64,
    /// Overrides `luts_per_block` for the weights: whether they go in block RAM.
    pub weights_in_blocks: Option<bool>,
    /// Whether its FIFO lets it work at its own pace, and not only at the design's.
    pub is_eager: bool,
}

/// A primitive's name within its stage, and its cost.
pub type Part = (&'static str, Resources);

#[derive(Clone, Debug)]
pub struct Stage<'a> {
    pub layer: &'a Layer<'a>,
    pub choice: Choice,
    pub target: Target<'a>,
    pub feeds: Vec<Feed<'a>>,
    pub body: Option<Body>,
    pub output: Layout,
    /// Of its output in the static schedule, once every stage is fitted.
    pub offset: f64,
}

impl<'a> Stage<'a> {
    /// Only the feeds so far: [`schedule::fit`] sizes them for a rate, and adds the body.
    pub fn new(
        layer: &'a Layer<'a>,
        choice: Choice,
        arrivals: &[Arrival],
        technology: &'a Technology,
    ) -> Self {
        let feeds =
            arrivals.iter().enumerate().map(|(n, &arrival)| Feed::new(layer, n, choice, arrival));
        let target = Target { technology, luts_per_block: choice.luts_per_block };
        let output = layer.layout(choice.parallelism);
        Self { layer, choice, target, feeds: feeds.collect(), body: None, output, offset: 0.0 }
    }

    pub fn weights_target(&self) -> Target<'a> {
        self.choice.weights_in_blocks.map_or(self.target, |wanted| self.target.with_blocks(wanted))
    }

    pub fn fifo(&self, body: &Body) -> Fifo {
        Fifo::holding(body.sequencer.credits, self.output.beat_bits(), true)
    }

    pub fn fork(&self) -> Option<Fork> {
        (self.layer.readers > 1)
            .then_some(Fork { width: self.output.beat_bits(), branches: self.layer.readers })
    }

    pub fn port(&self) -> Port {
        Port { layout: self.output }
    }

    pub fn arrival(&self) -> Arrival {
        Arrival { layout: self.output, forked: self.layer.readers > 1 }
    }

    pub fn cycles(&self) -> usize {
        self.feeds
            .iter()
            .map(Feed::cycles)
            .fold(self.layer.cycles(self.choice.parallelism, self.choice.engine), usize::max)
    }

    pub fn parts(&self) -> impl Iterator<Item = Part> {
        let Self { target, .. } = *self;
        let body = self.body.iter().flat_map(|body| body.parts(self));
        let port = match (&self.layer.core, self.choice.engine) {
            (Core::Input, _) if self.layer.is_port => Some(("port", self.port().input_cost())),
            (Core::Output, _) if self.layer.is_port => Some(("port", self.port().output_cost())),
            (Core::Recurrence(cell), Engine::Loop(n)) => Some(("loop", cell.designs[n].cost)),
            _ => None,
        };
        let feeds = self.feeds.iter().flat_map(move |feed| feed.parts(target));
        feeds.chain(body).chain([port, self.fork().map(|fork| ("fork", fork.cost()))]).flatten()
    }

    pub fn cost(&self) -> Resources {
        self.parts().map(|(_, cost)| cost).sum()
    }
}

/// The stages for one choice for each layer, with their buffers sized.
pub fn assemble<'a>(
    layers: &'a [Layer<'a>],
    choices: &[Choice],
    technology: &'a Technology,
) -> Vec<Stage<'a>> {
    let mut stages: Vec<Stage> = Vec::new();
    for (layer, &choice) in layers.iter().zip(choices) {
        let arrivals: Vec<_> =
            layer.operands.iter().map(|operand| stages[operand.layer].arrival()).collect();
        stages.push(Stage::new(layer, choice, &arrivals, technology));
    }
    schedule::fit_all(&mut stages);
    stages
}

pub fn total_cost(stages: &[Stage]) -> Resources {
    stages.iter().map(Stage::cost).sum()
}

pub fn interval(stages: &[Stage]) -> usize {
    stages.iter().map(Stage::cycles).max().unwrap_or(1)
}
