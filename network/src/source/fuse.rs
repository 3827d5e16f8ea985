//! Finds the joins that are functions of one tensor, as exporters write SiLU, GELU and the like.

use ndarray::Zip;

use super::compose::common_shape;
use super::{Functions, Network, NodeId, Op};
use crate::limits;
use crate::scalar::{Combine, Step};

/// Steps in a fused function, nested ones included. Each join can double them.
const MOST_STEPS: usize = 64;

/// A node as an element-wise function of an earlier one.
pub struct Fused {
    pub operand: NodeId,
    pub functions: Functions,
}

/// For each node, the function that should replace it, if any.
pub fn fusions(network: &Network) -> Vec<Option<Fused>> {
    let mut search = Search { network, fused: Vec::new() };
    let mut has_codes = Vec::new();
    for id in network.order() {
        let (op, operands) = (&network[id].op, network.operands(id));
        has_codes.push(
            matches!(op, Op::Quantise(_) | Op::Input { format: Some(_), .. })
                || operands.iter().any(|operand| has_codes[operand.index()]),
        );
        let fused = match (op, &operands[..]) {
            (&Op::Combine(join), &[a, b]) => search.fuse(join, a, b),
            _ => None,
        };
        search.fused.push(fused);
    }
    let mut gets_quantised = vec![false; has_codes.len()];
    for id in network.order().rev() {
        gets_quantised[id.index()] = network.readers(id).into_iter().all(|reader| {
            let passes = matches!(
                network[reader].op,
                Op::Reshape(_) | Op::Transpose(_) | Op::Select { .. } | Op::MaxPool(_)
            );
            matches!(network[reader].op, Op::Quantise(_))
                || (passes || search.link(reader).is_some()) && gets_quantised[reader.index()]
        });
    }
    // Joins of codes are exact as they stand, and a function of codes needs a quantiser after it.
    let pays = |index: usize, fused: &Fused| {
        let bend = fused.functions.iter().map(|steps| bend(steps)).max();
        !has_codes[index]
            || bend == Some(Bend::Curved)
            || bend == Some(Bend::Clamped) && gets_quantised[index]
    };
    let fused = search.fused.into_iter().enumerate();
    fused.map(|(index, fused)| fused.filter(|fused| pays(index, fused))).collect()
}

struct Search<'n> {
    network: &'n Network,
    fused: Vec<Option<Fused>>,
}

impl Search<'_> {
    /// The operand of which a node is an element-wise function, and that function.
    fn link(&self, id: NodeId) -> Option<(NodeId, &Functions)> {
        match (&self.network[id].op, &self.fused[id.index()]) {
            (Op::Pointwise(functions), _) => Some((self.network.operands(id)[0], functions)),
            (_, fused) => fused.as_ref().map(|fused| (fused.operand, &fused.functions)),
        }
    }

    /// The node, and then those of which it is a function, nearest first.
    fn ancestors(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(id), |&id| Some(self.link(id)?.0)).take(MOST_STEPS)
    }

    fn fuse(&self, join: Combine, a: NodeId, b: NodeId) -> Option<Fused> {
        let others: Vec<_> = self.ancestors(b).collect();
        let operand = self.ancestors(a).find(|id| others.contains(id))?;
        let (left, right) = (self.path(operand, a)?, self.path(operand, b)?);
        let functions = zip(&left, &right, |left, right| {
            vec![Step::both(join, left.to_vec(), right.to_vec())]
        })?;
        Some(Fused { operand, functions })
    }

    fn path(&self, from: NodeId, to: NodeId) -> Option<Functions> {
        if from == to {
            return Some(ndarray::arr0(Vec::new()).into_dyn());
        }
        let (operand, last) = self.link(to)?;
        zip(&self.path(from, operand)?, last, |first, last| [first, last].concat())
    }
}

/// Joins the functions that meet when both arrays are broadcast, unless the result is too large.
fn zip(
    a: &Functions,
    b: &Functions,
    join: impl Fn(&[Step], &[Step]) -> Vec<Step>,
) -> Option<Functions> {
    let longest = |functions: &Functions| functions.iter().map(|steps| size(steps)).max();
    let shape = common_shape(&[a.shape(), b.shape()]).ok()?;
    limits::product(&shape, limits::CHANNELS)?;
    let pairs = Zip::from(a.broadcast(&shape[..])?).and(b.broadcast(&shape[..])?);
    (longest(a)? + longest(b)? < MOST_STEPS).then(|| pairs.map_collect(|a, b| join(a, b)))
}

fn size(steps: &[Step]) -> usize {
    let nested = |step: &Step| match step {
        Step::Both(both) => size(&both.left) + size(&both.right),
        _ => 0,
    };
    steps.len() + steps.iter().map(nested).sum::<usize>()
}

/// How far a function is from the sums and products that keep codes on a grid.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Bend {
    Straight,
    Clamped,
    Curved,
}

fn bend(steps: &[Step]) -> Bend {
    let of = |step: &Step| match step {
        Step::Add(_) | Step::Mul(_) | Step::Div(_) => Bend::Straight,
        Step::AtLeast(_) | Step::AtMost(_) => Bend::Clamped,
        Step::Both(both) => {
            let own = if both.join == Combine::Max { Bend::Clamped } else { Bend::Straight };
            own.max(bend(&both.left)).max(bend(&both.right))
        }
        _ => Bend::Curved,
    };
    steps.iter().map(of).max().unwrap_or(Bend::Straight)
}
