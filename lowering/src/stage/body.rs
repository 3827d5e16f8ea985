//! The part of a stage that runs freely, from its sequencer to its FIFO.

use network::integer::{self, Combine, Reduce};
use primitives::array::{Array, Tile};
use primitives::stream::Fifo;
use primitives::{
    Combiner, Fold, Format, Join, Layout, Reducer, Resources, Rota, Sequencer, Serialiser,
};

use super::{Part, Stage};
use crate::Parallelism;
use crate::activation::Activator;
use crate::layer::{Core, Engine};

/// A port that needs no regrouping of pixels has none, and neither has a loop.
#[derive(Clone, Copy, Debug)]
pub struct Body {
    pub sequencer: Sequencer,
    /// Clocks from a step to the codes of every feed.
    pub lead: usize,
    pub unit: Unit,
    pub serialiser: Option<Serialiser>,
    pub activators: [Option<Activator>; 2],
    /// Clocks from a closing step until its first beat can leave the FIFO.
    pub latency: usize,
}

/// What turns the readers' codes into results.
#[derive(Clone, Copy, Debug)]
pub enum Unit {
    Wires,
    Reducer(Option<Array>, Reducer),
    Combiner(Combiner),
    Rota(Rota),
    /// A custom layer's, with its latency and its cost.
    Block(usize, Resources),
}

impl Unit {
    /// `result` is the format that it is to yield.
    fn new(stage: &Stage, lead: usize, result: Format) -> Self {
        let Stage { layer, choice, target, .. } = *stage;
        let Parallelism { outputs, inputs, pixels, taps } = choice.parallelism;
        let (results, taps) = (layer.results(choice.parallelism).0, taps.iter().product());
        let (steps, term) = (results.steps, layer.operands[0].format);
        let pool = |fold| Reducer {
            fold,
            lanes: pixels * inputs,
            terms: taps,
            by_lane: false,
            steps,
            term,
            result,
            lead,
        };
        match (&layer.core, choice.engine) {
            (Core::Matrix(matrix), Engine::Array(datapath)) => {
                let groups = layer.groups_at_once(choice.parallelism);
                let tile = Tile {
                    outputs,
                    pixels,
                    taps,
                    groups,
                    channels: inputs / groups,
                    steps,
                    folds: results.count,
                    activation: term,
                    weights: matrix.range,
                    lead,
                };
                let array = Array { tile, datapath };
                let sums = array.terms(target.technology);
                let (terms, term, lead) = (sums.count, sums.format, sums.latency);
                let reducer =
                    Reducer { lanes: pixels * outputs, terms, term, lead, ..pool(Fold::Sum) };
                Self::Reducer(Some(array), reducer)
            }
            (Core::Pool(Reduce::Max), _) => Self::Reducer(None, pool(Fold::Max)),
            (Core::Pool(Reduce::Sum), _) => Self::Reducer(None, pool(Fold::Sum)),
            (&Core::Fold(fold), _) => {
                let fold = match fold {
                    integer::Fold::Sum => Fold::Sum,
                    integer::Fold::Greatest(1) => Fold::Max,
                    integer::Fold::Greatest(count) => Fold::Ranking { count, places: false },
                    integer::Fold::Places(count) => Fold::Ranking { count, places: true },
                };
                Self::Reducer(
                    None,
                    Reducer { lanes: pixels, terms: inputs, by_lane: true, ..pool(fold) },
                )
            }
            (Core::Join(join), engine) => Self::Combiner(Combiner {
                join: match join {
                    Combine::Add => Join::Sum,
                    Combine::Max => Join::Max,
                    Combine::Mul => Join::Product { in_luts: engine == Engine::Luts },
                },
                pixels,
                channels: inputs,
                operands: [term, layer.operands[1].format],
                broadcasts: layer.operands[1].shape.channels < layer.output.channels,
                result,
            }),
            (Core::Concat, _) if !layer.rewires(choice.parallelism) => {
                let (operands, width) = (layer.operands.len(), pixels * inputs * term.bits);
                Self::Rota(Rota { operands, steps: results.count, width, lead })
            }
            (Core::Custom(block), _) => Self::Block(block.latency, block.cost * pixels),
            _ => Self::Wires,
        }
    }

    /// Clocks from a closing step to its result.
    pub fn latency(self, lead: usize) -> usize {
        match self {
            Self::Wires => lead,
            Self::Reducer(_, reducer) => reducer.latency(),
            Self::Combiner(combiner) => lead + combiner.latency(),
            Self::Rota(_) => lead + Rota::LATENCY,
            Self::Block(latency, _) => lead + latency,
        }
    }
}

impl Body {
    /// For feeds of their final size, which decides their latency. `credits` gives the FIFO's depth
    /// for the body's own latency.
    pub fn new(stage: &Stage, credits: impl FnOnce(usize) -> usize) -> Self {
        let Stage { layer, choice, target, output, .. } = *stage;
        let results = layer.results(choice.parallelism).0;
        let lead = stage.feeds.iter().map(|feed| feed.latency(target)).max().unwrap_or(0);
        let activations = layer.activations(choice.engine);
        let result =
            activations.iter().flatten().next().map_or(layer.format, |first| first.input());
        let unit = Unit::new(stage, lead, result);
        let sums = Layout { format: result, ..output };
        let serialiser = (results.beats > 1).then_some(Serialiser { results, output: sums });
        let activators = [0, 1].map(|n| activations[n]?.activator(choice.forms[n]?, output));
        let latency = unit.latency(lead)
            + serialiser.map_or(0, Serialiser::latency)
            + activators.iter().flatten().map(|activator| activator.latency(target)).sum::<usize>()
            + Fifo::LATENCY;
        let sequencer = Sequencer { inputs: stage.feeds.len(), results, credits: credits(latency) };
        Self { sequencer, lead, unit, serialiser, activators, latency }
    }

    pub fn array(&self) -> Option<Array> {
        if let Unit::Reducer(array, _) = self.unit { array } else { None }
    }

    pub(super) fn parts(&self, stage: &Stage) -> [Option<Part>; 7] {
        let (target, technology) = (stage.target, stage.target.technology);
        let activation = |n: usize| Some(("activation", self.activators[n]?.cost(target)));
        [
            Some(("sequencer", self.sequencer.cost())),
            self.array().map(|array| ("array", array.cost(stage.weights_target()))),
            match self.unit {
                Unit::Wires => None,
                Unit::Reducer(_, reducer) => Some(("reducer", reducer.cost())),
                Unit::Combiner(combiner) => Some(("combiner", combiner.cost(technology))),
                Unit::Rota(rota) => Some(("rota", rota.cost())),
                Unit::Block(_, cost) => Some(("custom", cost)),
            },
            self.serialiser.map(|serialiser| ("serialiser", serialiser.cost(technology))),
            activation(0),
            activation(1),
            Some(("fifo", stage.fifo(self).cost(target))),
        ]
    }
}
