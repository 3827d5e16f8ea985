//! What every importer does last: the rewrites that no file format has a part in.

use itertools::Itertools;

use super::compose::MASKED;
use super::fuse::{Fused, fusions};
use super::{Conv, Network, Node, NodeId, Op};
use crate::integer::Axis;
use crate::scalar::Step;

/// A node with its operands, while the network is apart.
pub(super) type Part = (Node, Vec<NodeId>);

impl Network {
    /// Fuses joins that are functions of one tensor, moves padding into the windows that read
    /// it, and drops what no output needs. Inputs stay, read or not.
    #[must_use]
    pub fn tidy(self) -> Self {
        let network = Self::assemble(self.into_parts(), true);
        let fusions = fusions(&network);
        let mut parts = network.into_parts();
        for (index, fused) in fusions.into_iter().enumerate() {
            let (earlier, [(node, operands), ..]) = parts.split_at_mut(index) else { continue };
            if let Some(Fused { operand, functions }) = fused {
                (node.op, *operands) = (Op::Pointwise(functions), vec![operand]);
            }
            match &mut node.op {
                Op::Conv(Conv { axes, .. }) | Op::SumPool(axes) => {
                    while let Some(inner) = absorb_zeros(axes, operands[0], earlier) {
                        operands[0] = inner;
                    }
                }
                Op::MaxPool(axes) => {
                    while let Some(inner) = absorb_mask(axes, operands[0], earlier) {
                        operands[0] = inner;
                    }
                }
                Op::Recurrence(recurrence) => {
                    recurrence.body = std::mem::take(&mut recurrence.body).tidy();
                }
                _ => {}
            }
        }
        Self::assemble(parts, true)
    }

    /// For a model that was cut short, and may no longer need every input.
    #[must_use]
    pub fn without_unread_inputs(self) -> Self {
        Self::assemble(self.into_parts(), false)
    }

    pub(super) fn into_parts(self) -> Vec<Part> {
        let operands = self.order().map(|id| self.operands(id)).collect_vec();
        self.dag.into_nodes_edges().0.into_iter().map(|node| node.weight).zip(operands).collect()
    }

    /// The network of those parts that an output needs. Their shapes are taken on trust.
    pub(super) fn assemble(parts: Vec<Part>, keep_inputs: bool) -> Self {
        let mut needed = vec![false; parts.len()];
        for (index, (node, operands)) in parts.iter().enumerate().rev() {
            needed[index] |=
                matches!(node.op, Op::Output) || keep_inputs && matches!(node.op, Op::Input { .. });
            if needed[index] {
                operands.iter().for_each(|operand| needed[operand.index()] = true);
            }
        }
        let (mut network, mut ids) = (Self::default(), vec![NodeId::end(); parts.len()]);
        for (index, (node, operands)) in parts.into_iter().enumerate() {
            if needed[index] {
                let operands = operands.iter().map(|operand| ids[operand.index()]).collect_vec();
                ids[index] = network.append(node, &operands);
            }
        }
        network
    }
}

/// Adds to a window the zeros that a `Select` puts around its operand, and returns that operand.
fn absorb_zeros(axes: &mut [Axis], x: NodeId, parts: &[Part]) -> Option<NodeId> {
    let (Node { op: Op::Select { axis: axis @ 2.., indices }, .. }, operands) = &parts[x.index()]
    else {
        return None;
    };
    let length = parts[operands[0].index()].0.shape[*axis];
    let before = indices.iter().take_while(|index| index.is_none()).count();
    let after = indices.len().checked_sub(before + length)?;
    let plain = (0..length).map(Some).chain(std::iter::repeat_n(None, after));
    indices[before..].iter().copied().eq(plain).then(|| {
        axes[axis - 2].pad_before += before;
        axes[axis - 2].pad_after += after;
        operands[0]
    })
}

/// As `absorb_zeros`, for a max pool after a padding that stands for minus infinity.
fn absorb_mask(axes: &mut [Axis], x: NodeId, parts: &[Part]) -> Option<NodeId> {
    let (Node { op: Op::Pointwise(masks), shape, .. }, operands) = &parts[x.index()] else {
        return None;
    };
    let Op::Select { axis, indices } = &parts[operands[0].index()].0.op else { return None };
    let is_along = masks.ndim() == shape.len() - axis && masks.shape()[0] == indices.len();
    let suits = |(steps, index): (&Vec<Step>, &Option<usize>)| match steps[..] {
        [] => index.is_some(),
        [Step::Mul(0.0), Step::Add(..=MASKED)] => index.is_none(),
        _ => false,
    };
    (is_along && masks.len() == indices.len() && masks.iter().zip(indices).all(suits))
        .then_some(())?;
    let mut wider = axes.to_vec();
    let inner = absorb_zeros(&mut wider, operands[0], parts)?;
    Op::MaxPool(wider.clone()).shape(&[&parts[inner.index()].0.shape]).ok()?;
    axes.copy_from_slice(&wider);
    Some(inner)
}
