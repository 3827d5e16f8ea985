//! Questions about a source graph that every part of the quantiser asks.

use itertools::Itertools;
use ndarray::{Array2, ArrayD, Zip};

use crate::scalar::{self, Combine, Curve, Step};
use crate::source::compose::{common_shape, compact};
use crate::source::{Conv, Functions, Network, Node, NodeId, Op, Weights};
use crate::{Diagnostic, integer};

/// Whether it only moves or picks values, so that a quantiser may stand on either side.
pub fn is_view(op: &Op) -> bool {
    matches!(
        op,
        Op::Reshape(_) | Op::Transpose(_) | Op::Select { .. } | Op::Concat(_) | Op::MaxPool(_)
    )
}

pub fn sole_reader(network: &Network, id: NodeId) -> Option<NodeId> {
    network.readers(id).into_iter().exactly_one().ok()
}

/// The nodes after this one, for as long as each has one reader.
pub fn followers(network: &Network, id: NodeId) -> impl Iterator<Item = NodeId> {
    std::iter::successors(sole_reader(network, id), |&id| sole_reader(network, id))
}

/// A function and those that follow it alone, as one, with the last one's node.
pub fn composite(network: &Network, id: NodeId) -> (NodeId, Functions) {
    let Op::Pointwise(first) = &network[id].op else { unreachable!("it starts at a function") };
    let next = followers(network, id).map_while(|id| match &network[id].op {
        Op::Pointwise(functions) => Some((id, functions.iter().all_equal_value().ok()?)),
        _ => None,
    });
    next.fold((id, compact(first.clone())), |(_, so_far), (id, steps)| {
        (id, so_far.map(|earlier| [&earlier[..], steps].concat()))
    })
}

/// The factor and the term that the steps come to, if they do nothing else.
pub fn straight(steps: &[Step]) -> Option<[f64; 2]> {
    steps.iter().try_fold([1.0, 0.0], |[factor, term], step| match *step {
        Step::Add(by) => Some([factor, term + by]),
        Step::Mul(by) => Some([factor * by, term * by]),
        Step::Div(by) => Some([factor / by, term / by]),
        _ => None,
    })
}

/// Whether the functions consist of affine steps and clamps.
pub fn is_plain(functions: &Functions) -> bool {
    functions.iter().flatten().all(|step| step.is_monotone() && !step.rounds())
}

pub fn is_curved(functions: &Functions) -> bool {
    !functions.iter().flatten().all(Step::is_monotone)
}

/// Whether a curve among them is infinitely steep at zero, as a root, a reciprocal or a logarithm is.
pub fn is_steep(functions: &Functions) -> bool {
    functions.iter().flatten().any(|step| match *step {
        Step::Curve(Curve::Power(power)) => power < 1.0,
        _ => matches!(step, Step::Curve(Curve::Log | Curve::Sqrt)),
    })
}

/// Whether a comparison or a rounding is among the steps.
pub fn jumps(steps: &[Step]) -> bool {
    steps.iter().any(|step| match step {
        Step::Both(both) => jumps(&both.left) || jumps(&both.right),
        _ => step.rounds(),
    })
}

/// Whether a node yields a factor that only an epsilon keeps finite at zero, as in a normalisation.
pub fn is_gain(network: &Network, id: NodeId) -> bool {
    let has_pole = |steps: &Vec<Step>| {
        scalar::evaluate(steps, 0.0).abs() > 50.0 * scalar::evaluate(steps, 1.0).abs()
    };
    let reader = followers(network, id).find(|&next| !is_view(&network[next].op));
    matches!(&network[id].op, Op::Pointwise(all) if is_steep(all) && all.iter().all(has_pole))
        && reader.is_some_and(|reader| matches!(network[reader].op, Op::Combine(Combine::Mul)))
}

pub fn float_weights(op: &Op) -> Option<&Array2<f64>> {
    match op.weights()? {
        Weights::Float(values) => Some(values),
        Weights::Quantised { .. } => None,
    }
}

pub fn with_weights(op: &Op, weights: Weights) -> Op {
    match op {
        Op::Conv(Conv { axes, groups, .. }) => {
            Op::Conv(Conv { axes: axes.clone(), groups: *groups, weights })
        }
        _ => Op::Dense(weights),
    }
}

/// Whether a window over a tensor of this shape meets padding.
pub fn pads(axes: &[integer::Axis], shape: &[usize]) -> bool {
    axes.iter().zip(&shape[2..]).any(|(axis, &length)| axis.meets_padding(length))
}

/// How a dense layer or a convolution reads its operand.
#[derive(Clone, Copy)]
pub struct Reading {
    /// The channels' axis, in the operand and in the result.
    pub axis: usize,
    pub groups: usize,
    /// Columns for each channel.
    pub taps: usize,
}

impl Reading {
    pub fn of(node: &Node) -> Self {
        match &node.op {
            Op::Conv(Conv { axes, groups, .. }) => {
                Self { axis: 1, groups: *groups, taps: axes.iter().map(|it| it.kernel).product() }
            }
            _ => Self { axis: node.shape.len() - 1, groups: 1, taps: 1 },
        }
    }

    /// The column of a patch that a weight meets, in a matrix of this size.
    pub fn column(self, (rows, columns): (usize, usize), (row, column): (usize, usize)) -> usize {
        row / (rows / self.groups) * columns + column
    }
}

/// An array's entry for each index of one axis of `shape`, unless it varies along another.
pub fn per_channel<T: Clone>(array: &ArrayD<T>, shape: &[usize], axis: usize) -> Option<Vec<T>> {
    let mut lane = vec![1; shape.len()];
    lane[axis] = shape[axis];
    Some(array.broadcast(lane)?.iter().cloned().collect())
}

/// The axes of a port that may hold a few channels, each in its own unit.
pub fn channel_axes(shape: &[usize]) -> impl Iterator<Item = usize> {
    const FEW: usize = 64;
    let axes = [1, shape.len().saturating_sub(1)].into_iter().dedup();
    axes.filter(|&axis| shape.get(axis).is_some_and(|size| (2..=FEW).contains(size)))
}

/// For each index of an axis, its values in all samples, which are one a row.
pub fn by_index<'s>(
    samples: &'s Array2<f64>,
    shape: &[usize],
    axis: usize,
) -> impl Iterator<Item = impl Iterator<Item = &'s f64> + use<'s>> + use<'s> {
    let (size, inner) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
    let runs = samples.axis_chunks_iter(ndarray::Axis(1), inner);
    (0..size).map(move |index| runs.clone().skip(index).step_by(size).flatten())
}

/// Joins the entries that meet when both arrays are broadcast.
pub fn zip<A, B, C>(a: &ArrayD<A>, b: &ArrayD<B>, join: impl Fn(&A, &B) -> C) -> ArrayD<C> {
    let shape = common_shape(&[a.shape(), b.shape()]).expect("arrays that suit one tensor");
    let a = a.broadcast(shape).expect("a common shape");
    Zip::from(a).and_broadcast(b).map_collect(join)
}

/// Appends an operation as a part of a model's node.
pub fn push(
    network: &mut Network,
    part_of: &Node,
    op: Op,
    operands: &[NodeId],
) -> Result<NodeId, Diagnostic> {
    network.push(&part_of.name, &part_of.operator, op, operands).map_err(|e| e.at(&part_of.name))
}

/// A new network, to which `replace` appends what stands for each node, given its new operands.
pub fn rewrite(
    network: &Network,
    mut replace: impl FnMut(&mut Network, NodeId, &[NodeId]) -> Result<NodeId, Diagnostic>,
) -> Result<Network, Diagnostic> {
    let (mut new, mut ids) = (Network::default(), Vec::new());
    for id in network.order() {
        let operands = network.operands(id).iter().map(|x| ids[x.index()]).collect_vec();
        ids.push(replace(&mut new, id, &operands)?);
    }
    Ok(new)
}

/// Every node, those of bodies included, with the number of times that it runs for a sample.
pub fn all_nodes(network: &Network) -> Vec<(Vec<NodeId>, &Node, usize)> {
    let mut nodes = Vec::new();
    for id in network.order() {
        let node = &network[id];
        nodes.push((vec![id], node, 1));
        if let Op::Recurrence(recurrence) = &node.op {
            let inner = all_nodes(&recurrence.body).into_iter();
            nodes.extend(inner.map(|(path, inner, runs)| {
                ([&[id], &path[..]].concat(), inner, runs * node.shape[1])
            }));
        }
    }
    nodes
}

/// Multiply-accumulates in one run of a node.
pub fn macs(node: &Node) -> usize {
    node.op.weights().map_or(0, |weights| weights.dim().1 * node.shape.iter().product::<usize>())
}
