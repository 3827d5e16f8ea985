//! Rewrites that change no result, and give the quantiser better places to work at.

use itertools::Itertools;

use super::graph::{all_nodes, is_curved, push, rewrite, with_weights};
use super::{Bits, Settings};
use crate::Diagnostic;
use crate::scalar::Step;
use crate::source::compose::compact;
use crate::source::{Functions, Network, Op, Recurrence, Weights};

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
