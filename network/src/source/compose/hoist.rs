//! Gives a loop that a model spells out the form of the built-in cells: a product for each gate,
//! and the work on the input alone before the loop.

use itertools::Itertools;
use ndarray::Axis;

use super::{Composed, Composer};
use crate::Diagnostic;
use crate::source::{Network, Node, NodeId, Op, Recurrence, Weights};

/// Nodes between a product and its slice: more than any cell has, and too few to multiply the work.
const DEPTH: usize = 4;

impl Composer<'_> {
    /// Appends a recurrence with any body.
    pub fn recurrence(&mut self, recurrence: Recurrence, operands: &[NodeId]) -> Composed {
        let body = with_sliced_products(&recurrence.body)?;
        let (inputs, mut outside) = (body.inputs(), vec![None; body.order().count()]);
        for (input, &operand) in inputs.iter().zip(operands) {
            outside[input.index()] = Some(operand);
        }
        for id in body.order() {
            let Node { name, operator, op, .. } = &body[id];
            if let (Op::Dense(_) | Op::Pointwise(_), &[x]) = (op, &body.operands(id)[..])
                && let Some(x) = outside[x.index()]
            {
                outside[id.index()] = Some(self.network.push(name, operator, op.clone(), &[x])?);
            }
        }
        let is_inside = |id: &NodeId| outside[id.index()].is_none();
        let enters = |id: &NodeId| !is_inside(id) && body.readers(*id).iter().any(is_inside);
        let entering = body.order().filter(enters).collect_vec();
        let (mut rest, mut ids) = (Network::default(), vec![NodeId::end(); outside.len()]);
        for &id in &entering {
            let Node { name, operator, shape, .. } = &body[id];
            let op = Op::Input { shape: shape.clone(), format: None };
            ids[id.index()] = rest.push(&format!("{name}/in"), operator, op, &[])?;
        }
        for id in body.order().filter(is_inside) {
            ids[id.index()] = copy(&mut rest, &body, id, &ids)?;
        }
        let operands = entering.iter().filter_map(|id| outside[id.index()]).collect_vec();
        if operands.is_empty() {
            let cause = "the loop's states do not depend on the sequence that it reads";
            return Err(Diagnostic::new(cause, "export the model with constant folding"));
        }
        self.push(Op::Recurrence(Box::new(Recurrence { body: rest, ..recurrence })), &operands)
    }
}

fn copy(to: &mut Network, from: &Network, id: NodeId, ids: &[NodeId]) -> Composed {
    let Node { name, operator, op, .. } = &from[id];
    let operands = from.operands(id).iter().map(|x| ids[x.index()]).collect_vec();
    to.push(name, operator, op.clone(), &operands)
}

/// Replaces each slice of a product's result by a smaller product.
fn with_sliced_products(body: &Network) -> Result<Network, Diagnostic> {
    let (mut sliced, mut ids) = (Network::default(), Vec::<NodeId>::new());
    for id in body.order() {
        let replacement = match (&body[id].op, &body[id].shape[..]) {
            (Op::Select { axis: 1, indices }, [1, _]) if !indices.contains(&None) => {
                let rows = indices.iter().flatten().copied().collect_vec();
                slice(&mut sliced, ids[body.operands(id)[0].index()], &rows, &body[id].name, DEPTH)
            }
            _ => None,
        };
        ids.push(replacement.map_or_else(|| copy(&mut sliced, body, id, &ids), Ok)?);
    }
    Ok(sliced.tidy())
}

/// Some entries of `x`, if it is a product, or element-wise steps and joins of products.
fn slice(
    network: &mut Network,
    x: NodeId,
    rows: &[usize],
    name: &str,
    depth: usize,
) -> Option<NodeId> {
    let (node, mut operands) = (network[x].clone(), network.operands(x));
    let op = match node.op {
        Op::Dense(Weights::Float(values)) => {
            Op::Dense(Weights::Float(values.select(Axis(0), rows)))
        }
        Op::Dense(Weights::Quantised { codes, scales }) => Op::Dense(Weights::Quantised {
            codes: codes.select(Axis(0), rows),
            scales: rows.iter().map(|&row| scales[row]).collect(),
        }),
        Op::Pointwise(functions) if functions.len() > 1 => {
            Op::Pointwise(functions.select(Axis(functions.ndim() - 1), rows))
        }
        op @ (Op::Pointwise(_) | Op::Combine(_)) => op,
        _ => return None,
    };
    if op.weights().is_none() {
        for operand in &mut operands {
            *operand = slice(network, *operand, rows, name, depth.checked_sub(1)?)?;
        }
    }
    let last = node.name.rsplit('/').next()?;
    network.push(&format!("{name}/{last}"), &node.operator, op, &operands).ok()
}
