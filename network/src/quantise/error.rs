//! How far one network's results are from another's.

use std::collections::BTreeMap;

use itertools::{Itertools, izip};
use ndarray::{Array2, ArrayD, ArrayViewD};
use rayon::prelude::*;
use serde::Serialize;

use super::graph::{all_nodes, by_index, channel_axes, is_curved, is_view, macs};
use crate::integer::Fold;
use crate::samples::{self, Samples};
use crate::source::{Network, NodeId, Op, Quantiser};

/// Measuring takes at most about this many multiply-accumulates, and at least that many samples.
const MEASURED_MACS: usize = 1 << 31;
const MEASURED_SAMPLES: std::ops::RangeInclusive<usize> = 8..=2000;

/// The RMS error that ruins an output; and one channel of it, or labels, which change on a near tie.
const RUINOUS: f64 = 0.1;
const RUINOUS_IN_PART: f64 = 0.25;
/// A channel is judged by itself if it is this many times smaller than another.
const SWAMPED: f64 = 32.0;

#[derive(Clone, Debug, Serialize)]
pub struct TensorError {
    pub name: String,
    /// The largest difference, as a share of the source's largest magnitude. Of labels, the share
    /// that differ.
    pub error: f64,
    /// The root of the mean squared difference, as a share of that of the source's values.
    pub rms: f64,
    pub holds_labels: bool,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    peak: f64,
    worst: f64,
    energy: f64,
    noise: f64,
    count: usize,
    different: usize,
}

impl Tally {
    fn of<'a>(pairs: impl Iterator<Item = (&'a f64, &'a f64)>) -> Self {
        let each = pairs.map(|(&expected, &found)| Self {
            peak: expected.abs(),
            worst: (found - expected).abs(),
            energy: expected * expected,
            noise: (found - expected).powi(2),
            count: 1,
            different: usize::from(found != expected),
        });
        each.fold(Self::default(), Self::plus)
    }

    fn plus(self, other: Self) -> Self {
        Self {
            peak: self.peak.max(other.peak),
            worst: self.worst.max(other.worst),
            energy: self.energy + other.energy,
            noise: self.noise + other.noise,
            count: self.count + other.count,
            different: self.different + other.different,
        }
    }

    fn error(self, network: &Network, id: NodeId) -> TensorError {
        let share = |part: f64, whole: f64| if whole > 0.0 { part / whole } else { part };
        let holds_labels = places(network, id).is_some();
        let different = share(self.different as f64, self.count as f64);
        TensorError {
            name: network[id].name.clone(),
            error: if holds_labels { different } else { share(self.worst, self.peak) },
            rms: if holds_labels { different } else { share(self.noise, self.energy).sqrt() },
            holds_labels,
        }
    }
}

/// If a node yields places, as an ArgMax does: how many each list gets, and among how many.
pub fn places(network: &Network, mut id: NodeId) -> Option<[usize; 2]> {
    while matches!(network[id].op, Op::Output) || is_view(&network[id].op) {
        id = network.operands(id)[0];
    }
    let Op::Fold { axis, fold: Fold::Places(count) } = network[id].op else { return None };
    Some([count, network[network.operands(id)[0]].shape[axis]])
}

/// As many of the samples as the network can be measured on quickly.
pub fn affordable(network: &Network, samples: &Samples) -> Samples {
    let work: usize = all_nodes(network).iter().map(|(_, node, runs)| macs(node) * runs).sum();
    let most = MEASURED_MACS / work.max(1);
    samples::thinned(samples, most.clamp(*MEASURED_SAMPLES.start(), *MEASURED_SAMPLES.end()))
}

/// For each output of `source`.
pub fn output_errors(source: &Network, expected: &Samples, found: &Samples) -> Vec<TensorError> {
    let outputs = izip!(source.outputs(), expected, found);
    outputs.map(|(id, a, b)| Tally::of(a.iter().zip(b)).error(source, id)).collect()
}

/// The first output whose results are of no use, with its RMS error or that of its worst channel.
pub fn ruined(source: &Network, expected: &Samples, found: &Samples) -> Option<(String, f64)> {
    let errors = output_errors(source, expected, found);
    izip!(source.outputs(), errors, expected, found).find_map(|(id, whole, expected, found)| {
        let (error, limit) = match whole.holds_labels {
            false if whole.rms <= RUINOUS => {
                (swamped(&source[id].shape, expected, found), RUINOUS_IN_PART)
            }
            false => (whole.rms, RUINOUS),
            true => (whole.rms, RUINOUS_IN_PART),
        };
        (error > limit).then_some((whole.name, error))
    })
}

/// The largest RMS error of a channel that is far smaller than another, as when each has its own
/// unit. Among many channels, or among probabilities, a small one is merely of little weight.
fn swamped(shape: &[usize], expected: &Array2<f64>, found: &Array2<f64>) -> f64 {
    let has_units = expected.iter().any(|value| value.abs() > 1.0);
    let errors = channel_axes(shape).filter(|_| has_units).flat_map(|axis| {
        let channels = by_index(expected, shape, axis).zip(by_index(found, shape, axis));
        let tallies = channels.map(|(a, b)| Tally::of(a.zip(b))).collect_vec();
        let most = tallies.iter().map(|it| it.energy).fold(0.0, f64::max);
        // One that is nearly always zero is a rectifier's.
        let is_small = move |it: &Tally| {
            it.energy * SWAMPED.powi(2) < most
                && it.peak.powi(2) < 16.0 * it.energy / it.count as f64
        };
        tallies.into_iter().filter(is_small).map(|it| (it.noise / it.energy).sqrt())
    });
    errors.fold(0.0, f64::max)
}

/// Such a quantiser clips where the curve is flat, which is no error.
fn feeds_curve(network: &Network, id: NodeId) -> bool {
    let is_curve = |id: NodeId| match &network[id].op {
        Op::Pointwise(functions) | Op::Quantise(Quantiser { encode: functions, .. }) => {
            is_curved(functions)
        }
        _ => false,
    };
    matches!(network[id].op, Op::Quantise(_))
        && !is_curve(id)
        && network.readers(id).into_iter().all(is_curve)
}

/// For each node of the model whose result both networks have, in one shape.
pub fn layer_errors(source: &Network, quantised: &Network, samples: &Samples) -> Vec<TensorError> {
    // The last part of a node holds its result.
    let ends = |network: &Network| -> BTreeMap<_, _> {
        let key = |id: NodeId| (network[id].name.clone(), network[id].operator.clone());
        network.order().filter(|&id| !feeds_curve(network, id)).map(|id| (key(id), id)).collect()
    };
    let theirs = ends(quantised);
    let pairs = ends(source).into_iter().filter_map(|(key, id)| Some((id, *theirs.get(&key)?)));
    let pairs: BTreeMap<_, _> =
        pairs.filter(|&(a, b)| source[a].shape == quantised[b].shape).collect();
    let tally = |(_, inputs): (usize, Vec<ArrayViewD<f64>>)| {
        let mut expected = BTreeMap::<NodeId, (NodeId, ArrayD<f64>)>::new();
        source.evaluate_batch(&inputs, &[], &mut |event| {
            if let &[id] = event.path
                && let Some(&twin) = pairs.get(&id)
            {
                expected.insert(twin, (id, event.result.clone()));
            }
        });
        let mut tallies = BTreeMap::new();
        quantised.evaluate_batch(&inputs, &[], &mut |event| {
            if let [twin] = event.path
                && let Some((id, expected)) = expected.remove(twin)
            {
                tallies.insert(id, Tally::of(expected.iter().zip(event.result)));
            }
        });
        tallies
    };
    let batches: Vec<_> = source.batches(samples).map(tally).collect();
    let total = |id| batches.iter().map(|batch| batch[id]).fold(Tally::default(), Tally::plus);
    pairs.keys().map(|id| total(id).error(source, *id)).collect_vec()
}
