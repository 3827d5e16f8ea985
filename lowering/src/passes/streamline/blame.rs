//! Refusals that arise at a sum, but whose cause and remedy lie at an earlier node.

use std::collections::{BTreeSet, VecDeque};

use itertools::Itertools;
use network::Diagnostic;
use network::scalar::Step;
use network::source::{Functions, Op, Weights};

use super::line::is_straight;
use super::tensor::{Origin, Tensor};
use super::{Translation, lookahead};

impl Translation<'_> {
    pub fn require_codes(&self, x: &Tensor) -> Result<(), Diagnostic> {
        x.kinds.iter().try_for_each(|kind| match kind.origin {
            Origin::Codes(_) | Origin::Padding => Ok(()),
            Origin::Input(_) => Err(unquantised_input()),
            Origin::Pool(pool) => Err(self.waiting_pools[pool].refusal.clone()),
        })
    }

    pub fn curve_off_grid(&self) -> Diagnostic {
        let bends = |op: &Op| matches!(op, Op::Pointwise(f) if !f.iter().all(|x| is_straight(x)));
        let cause = format!(
            "its values lie on no grid, so no integer codes can stand for them in {:?}",
            self.name
        );
        let help = "put a quantiser after it";
        Diagnostic::new(cause, help).at(self.culprit(bends).unwrap_or(self.name))
    }

    pub fn clamp_off_grid(&self) -> Diagnostic {
        let clamps =
            |op: &Op| matches!(op, Op::Pointwise(f) if f.iter().flatten().any(Step::is_clamp));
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
        let (mut seen, mut queue) = (BTreeSet::new(), VecDeque::from(network.operands(self.id)));
        while let Some(id) = queue.pop_front() {
            if is_guilty(&network[id].op) {
                return Some(&network[id].name);
            }
            if lookahead::keeps_codes(&network[id].op) && seen.insert(id) {
                queue.extend(network.operands(id));
            }
        }
        None
    }
}

fn unquantised_input() -> Diagnostic {
    Diagnostic::new(
        "it reads an input of the model that nothing has quantised",
        "put a quantiser on the input (in Brevitas, a QuantIdentity), or annotate the input with a \
         FINN datatype such as UINT8",
    )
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
