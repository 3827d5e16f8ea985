//! A recurrent layer: a small pipeline of its own, whose results come back as its next operands.

use itertools::Itertools;
use network::Diagnostic;
use network::integer::{NodeId, Recurrence};
use primitives::stream::{Feedback, Fifo, Fork};
use primitives::{Format, Layout, Resources, Target, Technology};

use super::{Layer, layers};
use crate::planner::{self, size};
use crate::stage::{self, Choice, Stage};
use crate::{Blocks, Request, latency};

/// Beats that a reader's uneven pace may leave in the loop's last FIFO.
const OUTLET_SLACK: usize = 6;

#[derive(Debug)]
pub struct Loop<'g> {
    pub op: &'g Recurrence,
    pub layers: Vec<Layer<'g>>,
    /// The layers that are the body's inputs, and its outputs.
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    steps: usize,
    /// Each is slower and smaller than the one before, or at least needs less of something.
    pub designs: Vec<Design>,
}

#[derive(Debug)]
pub struct Design {
    choices: Vec<Choice>,
    /// From one step to the next.
    pub cycles: usize,
    pub cost: Resources,
}

impl<'g> Loop<'g> {
    pub fn new(
        op: &'g Recurrence,
        steps: usize,
        request: &Request,
        blocks: &Blocks,
    ) -> Result<Self, Diagnostic> {
        let mut layers = layers(&op.body, request, blocks)?;
        layers.iter_mut().for_each(|layer| layer.is_port = false);
        let [inputs, outputs] = [&op.body.inputs, &op.body.outputs].map(|nodes| {
            let layer = |node: &NodeId| layers.iter().position(|layer| layer.node == *node);
            nodes.iter().filter_map(layer).collect_vec()
        });
        let mut cell = Self { op, layers, inputs, outputs, steps, designs: Vec::new() };
        let designs = planner::ladder(&cell.layers, request)?.into_iter();
        let designs = designs.filter_map(|choices| cell.design(choices, &request.technology));
        let key = |design: &Design| (design.cycles, size(design.cost, request.budget));
        for design in
            designs.sorted_by(|a, b| key(a).partial_cmp(&key(b)).expect("sizes are numbers"))
        {
            if !cell.designs.iter().any(|faster| faster.cost.fits(design.cost)) {
                cell.designs.push(design);
            }
        }
        if cell.designs.is_empty() { Err(latency::deadlock()) } else { Ok(cell) }
    }

    /// Each state's input and output.
    pub fn states(&self) -> impl Iterator<Item = (usize, usize)> + Clone {
        let inputs = &self.inputs[self.inputs.len() - self.outputs.len()..];
        inputs.iter().copied().zip(self.outputs.iter().copied())
    }

    fn design(&self, mut choices: Vec<Choice>, technology: &Technology) -> Option<Design> {
        // A state leaves in the beats in which it enters.
        for (input, output) in self.states() {
            choices[output].parallelism = choices[input].parallelism;
        }
        let stages = stage::assemble(&self.layers, &choices, technology);
        let target = stages[0].target;
        let ring = self.states().map(|(input, _)| self.feedback(&stages[input]).cost(target));
        let (fork, outlet) = self.outlet(&stages);
        let cost = stage::total_cost(&stages) + ring.sum() + fork.cost() + outlet.cost(target);
        let cycles = latency::loop_period(self, &stages)?.max(stage::interval(&stages));
        Some(Design { choices, cycles, cost })
    }

    pub fn stages<'a>(&'a self, design: usize, target: Target<'a>) -> Vec<Stage<'a>> {
        stage::assemble(&self.layers, &self.designs[design].choices, target.technology)
    }

    pub fn feedback(&self, input: &Stage) -> Feedback {
        Feedback { state: input.output, steps: self.steps }
    }

    /// What takes the yielded state out of the loop. It comes in bursts, and is read evenly.
    pub fn outlet(&self, stages: &[Stage]) -> (Fork, Fifo) {
        let state: Layout = stages[self.outputs[self.op.yields]].output;
        let width = state.beat_bits();
        (Fork { width, branches: 2 }, Fifo::holding(2 * state.beats() + OUTLET_SLACK, width, false))
    }

    /// Channels in a beat of one of the body's inputs.
    pub fn input_lanes(&self, design: usize, input: usize) -> usize {
        self.designs[design].choices[self.inputs[input]].parallelism.inputs
    }

    pub fn output_lanes(&self, design: usize) -> usize {
        self.designs[design].choices[self.outputs[self.op.yields]].parallelism.inputs
    }

    pub fn format(&self) -> Format {
        self.layers[self.outputs[self.op.yields]].format
    }
}
