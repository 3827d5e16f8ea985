//! A network with every hardware choice made.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use network::Diagnostic;
use network::integer::Graph;
use primitives::array::Datapath;
use primitives::{Block, Technology, counted};

use crate::latency::{deadlock, latency};
use crate::layer::{self, Core, Engine, Layer};
use crate::stage::{self, Choice, Reader, Stage};
use crate::stitch::{Hardware, stitch};
use crate::{Estimate, LayerSummary, Request, Summary, planner};

#[derive(Debug)]
pub struct Plan<'g> {
    graph: &'g Graph,
    technology: Technology,
    layers: Vec<Layer<'g>>,
    choices: Vec<Choice>,
    estimate: Estimate,
}

/// The hardware of custom layers, by their operators.
pub type Blocks = BTreeMap<String, Block>;

/// Chooses the hardware for a verified graph.
pub fn plan<'g>(graph: &'g Graph, request: &Request) -> Result<Plan<'g>, Diagnostic> {
    plan_with(graph, request, &Blocks::new())
}

/// As `plan`, for a graph with custom layers.
pub fn plan_with<'g>(
    graph: &'g Graph,
    request: &Request,
    blocks: &Blocks,
) -> Result<Plan<'g>, Diagnostic> {
    let layers = layer::layers(graph, request, blocks)?;
    let choices = planner::choose(&layers, request)?;
    let estimate = estimate(&stage::assemble(&layers, &choices, &request.technology))?;
    Ok(Plan { graph, technology: request.technology.clone(), layers, choices, estimate })
}

impl Plan<'_> {
    fn stages(&self) -> Vec<Stage<'_>> {
        stage::assemble(&self.layers, &self.choices, &self.technology)
    }

    pub fn summary(&self) -> Summary {
        let (stages, estimate) = (self.stages(), self.estimate);
        let layers: Vec<_> = stages.iter().map(summarise).collect();
        let slowest = || layers.iter().filter(|layer| layer.cycles == estimate.interval);
        // A port merely keeps pace, so a layer that computes is the better answer.
        let bottleneck = slowest().find(|layer| layer.macs > 0).or_else(|| slowest().next());
        Summary {
            estimate,
            bottleneck: bottleneck.map(|layer| layer.name.clone()).unwrap_or_default(),
            layers,
        }
    }

    /// Every module and file is named after `design`, which may be any text.
    pub fn build(&self, design: &str) -> Result<Hardware, Diagnostic> {
        stitch(self.graph, &self.stages(), self.estimate, design)
    }
}

fn estimate(stages: &[Stage]) -> Result<Estimate, Diagnostic> {
    let (interval, resources) = (stage::interval(stages) as u64, stage::total_cost(stages));
    Ok(Estimate { interval, latency: latency(stages).ok_or_else(deadlock)? as u64, resources })
}

fn summarise(stage: &Stage) -> LayerSummary {
    let datapath = stage.body.and_then(|body| body.array()).map(|array| match array.datapath {
        Datapath::Chains(packing) => format!("dsp x{}", packing.products()),
        Datapath::Lookup if array.tile.weights.bipolar => "xnor".to_owned(),
        Datapath::Lookup => "lut".to_owned(),
    });
    LayerSummary {
        name: stage.layer.name.clone(),
        sources: stage.layer.sources.clone(),
        operation: stage.layer.operation(),
        datapath: datapath.unwrap_or_default(),
        parallelism: stage.choice.parallelism,
        macs: stage.layer.macs(),
        cycles: stage.cycles() as u64,
        resources: stage.cost(),
        parts: stage.parts().into_grouping_map().sum().into_iter().collect(),
    }
}

impl fmt::Display for Plan<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        describe(f, &self.stages(), "")
    }
}

fn describe(f: &mut fmt::Formatter<'_>, stages: &[Stage], indent: &str) -> fmt::Result {
    for stage in stages {
        let layer = stage.layer;
        writeln!(f, "{indent}{}: {}, {} cycles", layer.name, layer.operation(), stage.cycles())?;
        for (feed, operand) in stage.feeds.iter().zip(&layer.operands) {
            write!(f, "{indent}  reads {}", stages[operand.layer].layer.name)?;
            if let Some(converter) = feed.converter {
                write!(f, ", regrouped to {}", converter.output().beat())?;
            }
            if let Some(fifo) = feed.skip {
                write!(f, ", through a FIFO of {}", fifo.depth)?;
            }
            match feed.reader {
                Some(Reader::Window(window)) => {
                    let banks = counted(window.geometry.banks, "bank");
                    write!(f, ", through a window of {} positions in {banks}", window.capacity())?;
                }
                Some(Reader::Shuffler(ring)) => {
                    let run = counted(ring.run, "channel");
                    write!(f, ", through a ring of {} runs of {run}", ring.capacity())?;
                }
                _ => {}
            }
            writeln!(f)?;
        }
        if let Some(body) = stage.body {
            if let Some(array) = body.array() {
                writeln!(f, "{indent}  {}: {}", summarise(stage).datapath, array.tile)?;
            }
            for activator in body.activators.iter().flatten() {
                writeln!(f, "{indent}  {activator}")?;
            }
            writeln!(
                f,
                "{indent}  {} clocks to a FIFO of {}",
                body.latency, body.sequencer.credits
            )?;
        }
        if let (Core::Recurrence(cell), Engine::Loop(design)) = (&layer.core, stage.choice.engine) {
            describe(f, &cell.stages(design, stage.target), &format!("{indent}    "))?;
        }
        writeln!(f, "{indent}  yields {}", stage.output)?;
    }
    Ok(())
}
