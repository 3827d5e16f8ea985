//! The label selector that `--top-k` appends to a classifier.

use itertools::Itertools;

use super::compose::Composer;
use super::{Functions, Network, NodeId, Op};
use crate::Diagnostic;
use crate::integer::Fold;
use crate::scalar::{Combine, Survey};

impl Network {
    /// Replaces the output by the places of its `count` greatest values, greatest first. A final
    /// softmax goes, since it changes no order.
    pub fn with_top_k(&self, count: usize) -> Result<Self, Diagnostic> {
        let outputs = self.outputs();
        let [output] = outputs[..] else {
            let names = outputs.iter().map(|&id| &self[id].name).join(", ");
            return Err(Diagnostic::new(
                format!("--top-k needs a model with one output, and this one has: {names}"),
                "choose the one that holds the scores, with --outputs NAME",
            ));
        };
        let (name, shape) = (&self[output].name, &self[output].shape);
        let Ok(axis) = shape.iter().positions(|&size| size > 1).exactly_one() else {
            let shape = self[output].sample_shape();
            return Err(Diagnostic::new(
                format!(
                    "--top-k needs one list of scores, and this output has the shape {shape:?}"
                ),
                "end the model at its scores with --outputs NAME, or leave --top-k out",
            )
            .at(name));
        };
        let classes = shape[axis];
        if !(1..=classes).contains(&count) {
            return Err(Diagnostic::new(
                format!("--top-k {count} does not suit an output of {classes} scores"),
                format!("give a number from 1 to {classes}"),
            )
            .at(name));
        }
        let last = self.operands(output)[0];
        let mut network = self.clone();
        let mut selector = Composer::new(&mut network, "top_k", "TopK");
        let scores = selector.reshape(self.logits(last).unwrap_or(last), &[1, classes])?;
        let labels = selector.push(Op::Fold { axis: 1, fold: Fold::Places(count) }, &[scores])?;
        network.push(name, "Output", Op::Output, &[labels])?;
        let mut parts = network.into_parts();
        // Nothing reads it, so it goes once it is no output.
        parts[output.index()].0.op = Op::Reshape(shape.clone());
        Ok(Self::assemble(parts, true))
    }

    /// The operand of a softmax that only steps which keep the order part from `x`.
    fn logits(&self, mut x: NodeId) -> Option<NodeId> {
        let mut logits = None;
        loop {
            let operands = self.operands(x);
            match &self[x].op {
                // Several softmaxes side by side do change the order between their lists.
                _ if self[x].shape.iter().filter(|&&size| size > 1).count() > 1 => return logits,
                &Op::Softmax(axis) if self[x].shape[axis] > 1 => return Some(operands[0]),
                // The logarithm of a softmax takes the same from every score.
                Op::Combine(Combine::Add) if self.repeats_one_value(operands[1]) => {
                    logits = Some(operands[0]);
                }
                Op::Reshape(_) | Op::Transpose(_) => {}
                Op::Pointwise(functions) if keeps_order(functions) => {}
                Op::Quantise(quantiser)
                    if keeps_order(&quantiser.encode) && keeps_order(&quantiser.decode) => {}
                _ => return logits,
            }
            x = operands[0];
        }
    }

    fn repeats_one_value(&self, x: NodeId) -> bool {
        matches!(&self[x].op, Op::Select { indices, .. }
            if indices.len() > 1 && indices.iter().all_equal())
    }
}

fn keeps_order(functions: &Functions) -> bool {
    let rises = |steps: &Vec<_>| !Survey::of(steps, -1e9, 1e9).may_fall;
    functions.iter().all_equal() && functions.first().is_some_and(rises)
}
