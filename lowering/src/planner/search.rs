//! The smallest design for one interval, chosen for all layers together.
//!
//! Each layer's candidates are priced alone and cut to a shortlist. A pass in dataflow order then
//! extends partial designs by one layer at a time, now with the true cost of the way from each
//! neighbour, and keeps a Pareto front for every set of stream layouts still waiting for a reader.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use itertools::{Itertools, iproduct};
use primitives::{Layout, Resources, Technology};
use rayon::prelude::*;

use super::candidates::candidates;
use super::front::{front, size};
use crate::layer::{Core, Layer, Operand};
use crate::schedule::{self, Care};
use crate::stage::{self, Arrival, Choice, Stage};
use crate::{LayerOptions, MemoryKind, latency};

const SHORTLIST: usize = 24;
const DESIGNS_PER_LAYOUT: usize = 40;
const LAYOUTS: usize = 32;
/// Finished designs to size exactly, smallest first, in search of one that still fits.
const FINALISTS: usize = 16;

#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub layers: &'a [Layer<'a>],
    /// One for each layer.
    pub options: &'a [LayerOptions],
    pub technology: &'a Technology,
    /// What sizes are relative to.
    pub budget: Resources,
    /// If latency matters, the LUTs that a clock less of it is worth.
    pub toll: Option<f64>,
}

/// The choices so far, latest first.
struct Trail {
    choice: Choice,
    earlier: Option<Arc<Trail>>,
}

/// Partial designs that look the same to the layers still to come.
struct Family {
    /// The output of each layer that has a reader to come.
    open: Vec<(usize, Layout)>,
    designs: Vec<(Resources, Option<Arc<Trail>>)>,
}

impl<'a> Search<'a> {
    /// The smallest design within `interval` and `limit`.
    pub fn smallest(&self, interval: usize, true_limit: Resources) -> Option<Vec<Stage<'a>>> {
        // With tolls in them, prices say too little about LUTs.
        let lut = if self.toll > Some(0.0) { f64::MAX } else { true_limit.lut };
        let limit = Resources { lut, ..true_limit };
        let shortlists: Vec<_> = (0..self.layers.len())
            .into_par_iter()
            .map(|n| self.shortlist(n, interval, limit))
            .collect();
        if shortlists.iter().any(Vec::is_empty) {
            return None;
        }
        let mut families =
            vec![Family { open: Vec::new(), designs: vec![(Resources::default(), None)] }];
        for (n, shortlist) in shortlists.iter().enumerate() {
            families = self.extend(&families, n, shortlist, interval, limit);
        }
        let finalists = families.first()?.designs.iter().take(FINALISTS);
        finalists
            .map(|(_, trail)| self.assemble(trail))
            .find(|stages| stage::total_cost(stages).fits(true_limit))
    }

    /// Whether a layer has any way to take `interval` cycles or fewer.
    pub fn can_keep(&self, layer: usize, interval: usize) -> bool {
        !candidates(&self.layers[layer], &self.options[layer], interval, self.technology).is_empty()
    }

    fn price(
        &self,
        layer: usize,
        choice: Choice,
        arrivals: &[Arrival],
        interval: usize,
    ) -> Option<Resources> {
        let mut stage = Stage::new(&self.layers[layer], choice, arrivals, self.technology);
        (stage.cycles() <= interval).then(|| {
            schedule::fit(&mut stage, &vec![0.0; arrivals.len()], interval, Care::Corners);
            let lut = self.toll.map_or(0.0, |toll| toll * latency::delay(&stage) as f64);
            stage.cost() + Resources { lut, ..Resources::default() }
        })
    }

    /// The cost with operands that arrive just as the choice would like them.
    fn price_alone(
        &self,
        n: usize,
        choice: Choice,
        interval: usize,
    ) -> Option<(Resources, Choice)> {
        let layer = &self.layers[n];
        let arrivals = layer.operands.iter().enumerate().map(|(feed, operand)| {
            let (shape, channel_lanes) =
                (operand.shape, layer.operand_lanes(feed, choice.parallelism, choice.engine));
            let turns = interval / (shape.rows * shape.channels.div_ceil(channel_lanes));
            let pixel_lanes = match layer.window.is_some() || shape.pixels() > layer.output.pixels()
            {
                true => shape.columns.div_ceil(turns.max(1)),
                false => choice.parallelism.pixels,
            };
            let (rows, columns, channels) = (shape.rows, shape.columns, shape.channels);
            let format = self.layers[operand.layer].format;
            Arrival {
                layout: Layout { rows, columns, channels, pixel_lanes, channel_lanes, format },
                forked: false,
            }
        });
        Some((self.price(n, choice, &arrivals.collect_vec(), interval)?, choice))
    }

    fn shortlist(&self, n: usize, interval: usize, limit: Resources) -> Vec<Choice> {
        let (layer, options) = (&self.layers[n], &self.options[n]);
        let luts_per_block = if limit.bram > 0.0 {
            self.budget.lut / self.budget.bram.max(0.5)
        } else {
            f64::INFINITY
        };
        let weights_in_blocks = options.memory.map(|memory| memory == MemoryKind::Block);
        let choices = candidates(layer, options, interval, self.technology).into_iter().flat_map(
            |(parallelism, engine)| {
                let [first, second] = layer.activations(engine).map(|activation| {
                    activation.map_or(vec![None], |of| of.forms().map(Some).collect())
                });
                iproduct!(first, second).map(move |forms| Choice {
                    parallelism,
                    engine,
                    forms: forms.into(),
                    luts_per_block,
                    weights_in_blocks,
                    is_eager: self.toll.is_some(),
                })
            },
        );
        let mut priced: Vec<_> = choices
            .collect_vec()
            .into_par_iter()
            .filter_map(|choice| self.price_alone(n, choice, interval))
            .collect();
        priced.sort_by(|a, b| size(a.0, self.budget).total_cmp(&size(b.0, self.budget)));

        // The smallest few, the front, and whatever suits a neighbour that nothing else would.
        let fitting = || priced.iter().copied().filter(|(cost, _)| cost.fits(limit));
        let is_whole =
            |(_, choice): &(Resources, Choice)| choice.parallelism.inputs == layer.channels_read();
        let mut kept =
            fitting().unique_by(|(_, choice)| choice.parallelism).take(SHORTLIST).collect_vec();
        kept.extend(
            fitting().filter(is_whole).unique_by(|(_, choice)| choice.parallelism.pixels).take(3),
        );
        if !matches!(layer.core, Core::Input | Core::Output) {
            // A tight budget may want memories where they would not otherwise go.
            let edge = front(priced.clone(), |(cost, _)| *cost, self.budget, SHORTLIST);
            let moved = iproduct!(edge.iter().chain(&kept), [0.25, 1.0, 4.0, f64::INFINITY])
                .filter_map(|((_, choice), factor)| {
                    self.price_alone(
                        n,
                        Choice { luts_per_block: luts_per_block * factor, ..*choice },
                        interval,
                    )
                });
            let moved = moved.filter(|(cost, _)| cost.fits(limit)).collect();
            kept.extend(front(moved, |(cost, _)| *cost, self.budget, SHORTLIST));
        }
        let mut shortlist = Vec::new();
        for (_, choice) in kept {
            if !shortlist.contains(&choice) {
                shortlist.push(choice);
            }
        }
        shortlist
    }

    fn extend(
        &self,
        families: &[Family],
        n: usize,
        shortlist: &[Choice],
        interval: usize,
        limit: Resources,
    ) -> Vec<Family> {
        let layer = &self.layers[n];
        let later = self.layers[n + 1..].iter().flat_map(|later| &later.operands);
        let awaited: HashSet<_> = later.map(|operand| operand.layer).collect();
        let steps = iproduct!(families, shortlist).collect_vec().into_par_iter().filter_map(
            |(family, &choice)| {
                let arrivals = layer.operands.iter().map(|&Operand { layer: operand, .. }| {
                    let layout = family.open.iter().find(|(of, _)| *of == operand)?.1;
                    Some(Arrival { layout, forked: self.layers[operand].readers > 1 })
                });
                let cost =
                    self.price(n, choice, &arrivals.collect::<Option<Vec<_>>>()?, interval)?;
                let open =
                    family.open.iter().copied().chain([(n, layer.layout(choice.parallelism))]);
                Some((
                    open.filter(|(of, _)| awaited.contains(of)).collect_vec(),
                    (family, choice, cost),
                ))
            },
        );
        let steps: Vec<_> = steps.collect();
        let keys = steps.iter().map(|(open, _)| open.clone()).unique().collect_vec();
        let groups: HashMap<_, _> = steps.into_iter().into_group_map();

        let families = keys.into_par_iter().map(|open| {
            let designs = groups[&open].iter().flat_map(|&(family, choice, cost)| {
                family
                    .designs
                    .iter()
                    .map(move |(so_far, earlier)| (*so_far + cost, choice, earlier))
            });
            let designs = designs.filter(|(cost, ..)| cost.fits(limit)).collect();
            let designs =
                front(designs, |(cost, ..)| *cost, self.budget, DESIGNS_PER_LAYOUT).into_iter();
            let designs = designs.map(|(cost, choice, earlier)| {
                (cost, Some(Arc::new(Trail { choice, earlier: earlier.clone() })))
            });
            Family { open, designs: designs.collect() }
        });
        let mut families: Vec<_> = families.filter(|family| !family.designs.is_empty()).collect();
        families.sort_by(|a, b| {
            size(a.designs[0].0, self.budget).total_cmp(&size(b.designs[0].0, self.budget))
        });
        families.truncate(LAYOUTS);
        families
    }

    fn assemble(&self, trail: &Option<Arc<Trail>>) -> Vec<Stage<'a>> {
        let trail = std::iter::successors(trail.as_ref(), |trail| trail.earlier.as_ref());
        let choices = trail.map(|trail| trail.choice).collect_vec();
        stage::assemble(self.layers, &choices.into_iter().rev().collect_vec(), self.technology)
    }
}
