//! Rewrites that change no result, and give the quantiser better places to work at.

use itertools::{Itertools, izip};
use ndarray::{Array2, Axis};

use super::graph::{
    Reading, all_nodes, float_weights, is_curved, is_view, push, rewrite, sole_reader, with_weights,
};
use super::observe::Profile;
use super::{Bits, Settings};
use crate::Diagnostic;
use crate::scalar::{self, Step};
use crate::source::compose::{along, compact};
use crate::source::{Functions, Network, NodeId, Op, Recurrence, Weights};

/// Channels are balanced only if one gains at least this many times finer codes.
const WORTHWHILE: f64 = 8.0;

pub fn has_quantisers(network: &Network) -> bool {
    all_nodes(network).iter().any(|(_, node, _)| matches!(node.op, Op::Quantise(_)))
}

/// Parts each channel's own steps from the curve after them, which all can then share. In a model
/// without quantisers, weights that lie on a grid wider than asked for count as floats.
pub fn prepare(
    network: &Network,
    settings: &Settings,
    is_float: bool,
) -> Result<Network, Diagnostic> {
    rewrite(network, |new, id, operands| {
        let node = &network[id];
        let asked = settings.layers.get(&node.name).or(settings.bits.as_ref());
        let op = match (&node.op, node.op.weights()) {
            (Op::Pointwise(functions), _) if let Some([own, curve]) = split(functions) => {
                let x = push(new, node, Op::Pointwise(own), operands)?;
                return push(new, node, Op::Pointwise(curve), &[x]);
            }
            (Op::Recurrence(recurrence), _) => {
                let body = prepare(&recurrence.body, settings, is_float)?;
                Op::Recurrence(Box::new(Recurrence { body, ..*recurrence.clone() }))
            }
            (op, Some(weights))
                if is_float && (settings.prune.is_some() || is_wider(weights, asked)) =>
            {
                with_weights(op, Weights::Float(weights.values()))
            }
            (op, _) => op.clone(),
        };
        push(new, node, op, operands)
    })
}

pub fn is_wider(weights: &Weights, asked: Option<&Bits>) -> bool {
    weights.format().zip(asked).is_some_and(|(has, asked)| has.codes().width() > asked.weights)
}

fn split(functions: &Functions) -> Option<[Functions; 2]> {
    let start = |steps: &[Step]| steps.iter().take_while(|step| step.is_monotone()).count();
    let own = functions.map(|steps| steps[..start(steps)].to_vec());
    let curve = || compact(functions.map(|steps| steps[start(steps)..].to_vec()));
    (is_curved(functions) && !own.iter().all_equal()).then(|| [own, curve()])
}

/// Magnifies the channels that are small and have large weights, and divides their weights: with
/// one scale for the tensor they would get few codes, and leave few to other weights. There is no
/// result if no layer gains enough.
pub fn balance(network: &Network, profile: &Profile) -> Result<Option<Network>, Diagnostic> {
    let plans = network.order().map(|id| {
        let weights = float_weights(&network[id].op).filter(|_| reads_alone(network, id))?;
        let (reading, patches) = (Reading::of(&network[id]), profile[&vec![id]].patches());
        let sizes = patches.axis_chunks_iter(Axis(1), reading.taps);
        let sizes = sizes.map(|channel| channel.fold(0.0, |peak, x| x.abs().max(peak)));
        factors(&sizes.collect_vec(), weights, reading)
    });
    let plans = plans.collect_vec();
    if plans.iter().all(Option::is_none) {
        return Ok(None);
    }
    let balanced = rewrite(network, |new, id, operands| {
        let node = &network[id];
        let (Some(factors), Some(weights)) = (&plans[id.index()], float_weights(&node.op)) else {
            return push(new, node, node.op.clone(), operands);
        };
        let reading = Reading::of(node);
        let steps = factors.iter().map(|&factor| scalar::effective([Step::Mul(factor)]));
        let x =
            push(new, node, Op::Pointwise(along(steps, reading.axis, node.shape.len())), operands)?;
        let divided = Array2::from_shape_fn(weights.dim(), |at| {
            weights[at] / factors[reading.column(weights.dim(), at) / reading.taps]
        });
        push(new, node, with_weights(&node.op, Weights::Float(divided)), &[x])
    })?;
    Ok(Some(balanced))
}

/// Whether what a layer reads through views has no codes yet and no other reader.
fn reads_alone(network: &Network, mut id: NodeId) -> bool {
    while let [operand] = network.operands(id)[..]
        && sole_reader(network, operand).is_some()
    {
        match &network[operand].op {
            op if is_view(op) => id = operand,
            op => return !matches!(op, Op::Quantise(_) | Op::Input { format: Some(_), .. }),
        }
    }
    false
}

/// A power of two for each channel, given its largest value.
fn factors(sizes: &[f64], weights: &Array2<f64>, reading: Reading) -> Option<Vec<f64>> {
    let mut heaviest = vec![0.0_f64; sizes.len()];
    for (at, weight) in weights.indexed_iter() {
        let channel = &mut heaviest[reading.column(weights.dim(), at) / reading.taps];
        *channel = channel.max(weight.abs());
    }
    let largest = sizes.iter().copied().fold(0.0, f64::max);
    let of_large = izip!(sizes, &heaviest).filter(|(size, _)| **size > largest / 2.0);
    let usual = of_large.map(|(_, &weight)| weight).fold(0.0, f64::max);
    let factor = |(size, weight): (&f64, &f64)| {
        // Half of the room is kept, since each channel alone was seen less well than the tensor.
        let factor = (largest / size / 2.0).min(weight / usual);
        if factor.is_finite() && *size > 0.0 {
            libm::exp2(libm::log2(factor.max(1.0)).floor())
        } else {
            1.0
        }
    };
    let factors = izip!(sizes, &heaviest).map(factor).collect_vec();
    factors.iter().any(|&factor| factor >= WORTHWHILE).then_some(factors)
}
