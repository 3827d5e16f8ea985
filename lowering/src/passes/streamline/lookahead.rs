//! What the later layers want of a tensor that is free to suit them: an input, which the host
//! arranges, a dense layer's result, whose rows can be permuted, or a quantiser's codes.

use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use network::Network;
use network::integer::Fold;
use network::source::{NodeId, Op};

use super::arrangement::{Arrangement, Scan};
use super::layout;

/// The operations that read a tensor's codes, past all that only change the view or the decoders.
pub fn consumers(network: &Network, tensor: NodeId) -> Vec<&Op> {
    let (mut seen, mut queue, mut consumers) = (BTreeSet::new(), vec![tensor], Vec::new());
    while let Some(id) = queue.pop() {
        for reader in network.readers(id).into_iter().filter(|&reader| seen.insert(reader)) {
            match &network[reader].op {
                op if keeps_codes(op) => queue.push(reader),
                op => consumers.push(op),
            }
        }
    }
    consumers
}

pub fn keeps_codes(op: &Op) -> bool {
    use Op::{Concat, MaxPool, Pointwise, Reshape, Select, Transpose};
    matches!(op, Pointwise(_) | MaxPool(_) | Concat(_) | Select { .. } | Reshape(_) | Transpose(_))
}

/// Whether nothing reads a tensor but quantisers, which take any function of codes.
pub fn is_only_quantised(network: &Network, tensor: NodeId) -> bool {
    consumers(network, tensor).iter().all(|op| matches!(op, Op::Quantise(_)))
}

/// A tensor's elements as another node sees them, had no axis been sliced or padded on the way.
#[derive(Clone)]
struct View {
    node: NodeId,
    shape: Vec<usize>,
    /// Row-major indices into the tensor.
    elements: Rc<Vec<u32>>,
}

impl View {
    fn at(&self, node: NodeId) -> Self {
        Self { node, ..self.clone() }
    }

    fn transposed(&self, node: NodeId, permutation: &[usize]) -> Self {
        let elements = Rc::new(layout::transposed(&self.elements, &self.shape, permutation));
        Self { node, shape: layout::permuted(&self.shape, permutation), elements }
    }

    fn reshaped(&self, network: &Network, node: NodeId) -> Option<Self> {
        let (old, new) = (&network[self.node].shape, &network[node].shape);
        if *old == self.shape {
            return Some(Self { shape: new.clone(), ..self.at(node) });
        }
        // Past a slice, it can follow only the axes of size 1 that come or go.
        let mut long = old.iter().zip(&self.shape).filter(|(size, _)| **size > 1);
        let sizes = new.iter().map(|&size| match size {
            1 => Some(1),
            _ => long.next().filter(|(old, _)| **old == size).map(|(_, &own)| own),
        });
        let shape: Vec<_> = sizes.collect::<Option<_>>()?;
        let holds_all = shape.iter().product::<usize>() == self.elements.len();
        holds_all.then(|| Self { shape, ..self.at(node) })
    }

    /// The tensor's arrangement, if this operation has a claim on that of the view.
    fn claimed_by(&self, network: &Network, op: &Op) -> Option<Arrangement> {
        let (shape, last) = (&self.shape[..], self.shape.len().checked_sub(1)?);
        let seen = match *op {
            Op::Conv(_) | Op::MaxPool(_) | Op::SumPool(_) => plain_image(shape),
            Op::Dense(_) if network[self.node].shape[..last].iter().all(|&size| size == 1) => {
                return None;
            }
            Op::Dense(_) | Op::Recurrence(_) => Arrangement::along(shape, last),
            Op::Fold { fold: Fold::Sum | Fold::Greatest(1), .. } => return None,
            Op::Softmax(axis) | Op::Fold { axis, .. } => Arrangement::along(shape, axis),
            Op::Custom(_) => Arrangement::along(shape, 1),
            _ => return None,
        };
        let mut places = vec![0; seen.places.len()];
        for (&element, &place) in self.elements.iter().zip(&seen.places) {
            places[element as usize] = place;
        }
        Some(Arrangement { places, ..seen })
    }
}

/// The arrangement that the next layers on a tensor need, or else the one in which whatever it is
/// joined to comes. A dense layer on a single vector takes any, so it counts only if none else does.
pub fn wanted(network: &Network, tensor: NodeId) -> Option<Arrangement> {
    let shape = network[tensor].shape.clone();
    let elements = Rc::new(layout::counting(shape.iter().product()));
    let (mut seen, mut joins, mut is_flattened) = (BTreeSet::from([tensor]), Vec::new(), false);
    let mut views = VecDeque::from([View { node: tensor, shape, elements }]);
    while let Some(view) = views.pop_front() {
        for reader in network.readers(view.node).into_iter().filter(|&id| seen.insert(id)) {
            let op = &network[reader].op;
            if let Some(arrangement) = view.claimed_by(network, op) {
                return Some(arrangement);
            }
            match op {
                Op::Dense(_) => is_flattened |= network[view.node].shape == view.shape,
                Op::Reshape(_) => views.extend(view.reshaped(network, reader)),
                Op::Transpose(permutation) => views.push_back(view.transposed(reader, permutation)),
                Op::Combine(_) | Op::Concat(_) => {
                    joins.push(view.at(reader));
                    views.push_back(view.at(reader));
                }
                _ => views.push_back(view.at(reader)),
            }
        }
    }
    let flat = || is_flattened.then(|| Arrangement::vector(&network[tensor].shape));
    offered(network, joins, seen).or_else(flat)
}

/// The arrangement in which the other operands of these joins are made.
fn offered(
    network: &Network,
    mut views: Vec<View>,
    mut seen: BTreeSet<NodeId>,
) -> Option<Arrangement> {
    while let Some(view) = views.pop() {
        let op = &network[view.node].op;
        if let Some(arrangement) = view.claimed_by(network, op) {
            return Some(arrangement);
        }
        for operand in network.operands(view.node).into_iter().filter(|&id| seen.insert(id)) {
            views.extend(match op {
                Op::Dense(_) => None,
                Op::Reshape(_) => view.reshaped(network, operand),
                Op::Transpose(axes) => Some(view.transposed(operand, &layout::inverse(axes))),
                _ => Some(view.at(operand)),
            });
        }
    }
    None
}

/// For an input on which no layer has a claim: an image if it looks like one.
pub fn plain(shape: &[usize]) -> Arrangement {
    match shape {
        [1, _, _] | [1, _, _, _] => plain_image(shape),
        _ => Arrangement::vector(shape),
    }
}

fn plain_image(shape: &[usize]) -> Arrangement {
    match shape {
        [_, _, _] => Arrangement::along(shape, 1),
        _ => Arrangement::image(shape, Scan::both(shape)[0]),
    }
}
