//! Refusals that arise at a sum, but whose cause and remedy lie at an earlier node.

use std::iter::successors;

use itertools::Itertools;
use network::Diagnostic;
use network::scalar::Step;
use network::source::{Functions, Op, Weights};

use super::Layer;

impl Layer<'_> {
    pub fn clamp_off_grid(&self) -> Diagnostic {
        let is_clamp = |step: &Step| matches!(step, Step::AtLeast(_) | Step::AtMost(_));
        let clamps = |op: &Op| matches!(op, Op::Pointwise(f) if f.iter().flatten().any(is_clamp));
        let cause = format!(
            "it clamps at a value that is not on the grid of the others, so no integer code can \
             stand for them all in the sum of {:?}",
            self.name
        );
        let help =
            "put a quantiser after it, or quantise the bias before it to the scale of its sum";
        Diagnostic::new(cause, help).at(self.culprit(clamps).unwrap_or(self.name))
    }

    /// Moves a refusal to the node that gave the channels their scales, if there is one.
    pub fn blame_scales(&self, refusal: Diagnostic) -> Diagnostic {
        let Some(culprit) = self.culprit(scales_channels) else { return refusal };
        let cause = format!(
            "it gives each channel a scale of its own, and these have no common unit in which \
             {:?} could add them up",
            self.name
        );
        Diagnostic::new(cause, "put a quantiser after it, with one scale for all channels")
            .at(culprit)
    }

    /// The nearest such node, back to the one that made an operand's codes.
    fn culprit(&self, is_guilty: impl Fn(&Op) -> bool) -> Option<&str> {
        let network = self.network;
        let earlier = |&id: &_| match network[id].op {
            Op::Pointwise(_) | Op::MaxPool(_) | Op::Reshape(_) | Op::Transpose(_) => {
                network.operands(id).pop()
            }
            _ => None,
        };
        let operands = network.operands(self.id).into_iter();
        let mut nodes = operands.flat_map(|x| successors(Some(x), earlier)).map(|id| &network[id]);
        nodes.find(|node| is_guilty(&node.op)).map(|node| node.name.as_str())
    }
}

fn scales_channels(op: &Op) -> bool {
    let gains_differ = |functions: &Functions| {
        let is_gain = |step: &&Step| matches!(step, Step::Mul(_) | Step::Div(_));
        !functions.iter().map(|steps| steps.iter().filter(is_gain).collect_vec()).all_equal()
    };
    match (op, op.weights()) {
        (Op::Pointwise(functions), _) => gains_differ(functions),
        (Op::Quantise(quantiser), _) => gains_differ(&quantiser.decode),
        (_, Some(Weights::Quantised { scales, .. })) => !scales.iter().all_equal(),
        _ => false,
    }
}
