//! Moves padding past the views that put channels first, to where a window can absorb it.

use itertools::Itertools;

use crate::source::{Node, NodeId, Op};
use crate::{Diagnostic, Network};

pub fn after_views(old: Network) -> Result<Network, Diagnostic> {
    if !old.order().any(|id| padding(&old, id).is_some()) {
        return Ok(old);
    }
    let (mut network, mut ids) = (Network::default(), Vec::new());
    for id in old.order() {
        let Node { name, operator, op, .. } = &old[id];
        let mut operands = old.operands(id).iter().map(|x| ids[x.index()]).collect_vec();
        let (mut op, mut moved) = (op.clone(), Vec::new());
        while let [x] = operands[..]
            && moved.len() < crate::limits::RANK
            && let Some((axis, indices)) = padding(&network, x)
            && let Some(new_axis) = follow(&op, &network[x].shape, axis)
        {
            moved.push(Op::Select { axis: new_axis, indices: indices.to_vec() });
            operands = network.operands(x);
            if let Op::Reshape(shape) = &mut op {
                shape[new_axis] = network[operands[0]].shape[axis];
            }
        }
        let y = network.push(name, operator, op, &operands)?;
        let pad = |y, select| network.push(name, operator, select, &[y]);
        ids.push(moved.into_iter().rev().try_fold(y, pad)?);
    }
    Ok(network)
}

fn padding(network: &Network, id: NodeId) -> Option<(usize, &[Option<usize>])> {
    match &network[id].op {
        Op::Select { axis, indices } if indices.contains(&None) => Some((*axis, indices)),
        _ => None,
    }
}

/// Where a view puts an axis of its operand, if it keeps it whole.
fn follow(view: &Op, operand: &[usize], axis: usize) -> Option<usize> {
    match view {
        Op::Transpose(permutation) => permutation.iter().position(|&old| old == axis),
        Op::Reshape(shape) => {
            let before = |shape: &[usize], axis: usize| shape[..axis].iter().product::<usize>();
            (0..shape.len()).find(|&new| {
                shape[new] == operand[axis] && before(shape, new) == before(operand, axis)
            })
        }
        _ => None,
    }
}
