//! Brings unlike channels to one range before the layers that read them, which then undo it.
//!
//! With one scale for the tensor, a small channel, or one that varies little far from zero, would get
//! few codes. Its large weights would also leave few to the others.

use std::collections::BTreeMap;

use itertools::{Itertools, izip};
use ndarray::{Array2, Axis};

use super::extent::Extent;
use super::graph::{
    Reading, by_index, channel_axes, float_weights, is_view, pads, push, rewrite, sole_reader,
    with_weights,
};
use super::observe::Profile;
use super::prepare::has_quantisers;
use crate::Diagnostic;
use crate::scalar::{self, Step};
use crate::source::compose::along;
use crate::source::{Conv, Network, Node, NodeId, Op, Weights};

/// Channels are balanced only if one gains at least this many times finer codes.
const WORTHWHILE: f64 = 8.0;
/// A channel is centred if it reaches this many of its spans from zero.
const REMOTE: f64 = 3.0;

/// A channel becomes `(x - centre) * factor`.
#[derive(Clone, Copy)]
struct Change {
    centre: f64,
    /// A power of two.
    factor: f64,
}

/// There is no result if no layer gains enough.
pub fn balance(network: &Network, profile: &Profile) -> Result<Option<Network>, Diagnostic> {
    let plans = network.order().filter_map(|id| Some((id, changes(network, profile, id)?)));
    let plans: BTreeMap<_, _> = plans.collect();
    if plans.is_empty() {
        return Ok(None);
    }
    let mut changed = BTreeMap::new();
    let balanced = rewrite(network, |new, id, operands| {
        let node = &network[id];
        let plan = network.operands(id).first().and_then(|tensor| plans.get(tensor));
        let (Some(changes), Some(weights)) = (plan, float_weights(&node.op)) else {
            return push(new, node, node.op.clone(), operands);
        };
        let x = match changed.get(&operands[0]) {
            Some(&x) => x,
            None => {
                let steps = changes.iter().map(|it| [Step::Add(-it.centre), Step::Mul(it.factor)]);
                before_concat(new, node, &steps.collect_vec(), operands[0])?
            }
        };
        changed.insert(operands[0], x);
        let reading = Reading::of(node);
        let change = |at| changes[reading.column(weights.dim(), at) / reading.taps];
        let divided = Array2::from_shape_fn(weights.dim(), |at| weights[at] / change(at).factor);
        let sums = push(new, node, with_weights(&node.op, Weights::Float(divided)), &[x])?;
        let lost = Array2::from_shape_fn(weights.dim(), |at| weights[at] * change(at).centre);
        by_channel(new, node, lost.sum_axis(Axis(1)).iter().map(|&it| [Step::Add(it)]), sums)
    })?;
    Ok(Some(balanced.tidy()))
}

/// The bits between the range of an input's samples and that of its finest channel, if they are many.
pub fn spread(samples: &Array2<f64>, shape: &[usize]) -> Option<u32> {
    let all = Extent::enclosing(samples.iter().copied().chain([0.0]));
    let spans = channel_axes(shape).flat_map(|axis| {
        let channels = by_index(samples, shape, axis);
        channels.map(|values| Extent::enclosing(values.copied()).span())
    });
    let finest = spans.filter(|&span| span > 0.0).reduce(f64::min)?;
    (all.span() > 4.0 * WORTHWHILE * finest).then(|| (all.span() / finest).log2().ceil() as u32)
}

/// Each part of a concatenation is changed by itself, before all get one scale.
fn before_concat(
    new: &mut Network,
    layer: &Node,
    steps: &[[Step; 2]],
    x: NodeId,
) -> Result<NodeId, Diagnostic> {
    let (joint, axis) = (new[x].clone(), Reading::of(layer).axis);
    if !matches!(joint.op, Op::Concat(along) if along == axis) {
        return by_channel(new, layer, steps.iter().cloned(), x);
    }
    let mut rest = steps;
    let parts = new.operands(x).into_iter().map(|part| {
        let own = rest.split_off(..new[part].shape[axis]).expect("steps for every channel");
        before_concat(new, layer, own, part)
    });
    let parts: Vec<_> = parts.try_collect()?;
    push(new, &joint, joint.op.clone(), &parts)
}

/// Appends steps for each channel of what a layer reads or yields, if they change anything.
fn by_channel<const N: usize>(
    new: &mut Network,
    layer: &Node,
    steps: impl Iterator<Item = [Step; N]>,
    x: NodeId,
) -> Result<NodeId, Diagnostic> {
    let functions = along(steps.map(scalar::effective), Reading::of(layer).axis, layer.shape.len());
    match functions.iter().all(Vec::is_empty) {
        true => Ok(x),
        false => push(new, layer, Op::Pointwise(functions), &[x]),
    }
}

/// Whether a tensor shows values that have no codes yet, and that nothing else reads.
fn is_free(network: &Network, mut id: NodeId) -> bool {
    while is_view(&network[id].op) {
        match network.operands(id)[..] {
            [operand] if sole_reader(network, operand).is_some() => id = operand,
            _ => return matches!(network[id].op, Op::Concat(_)) && !has_quantisers(network),
        }
    }
    !matches!(network[id].op, Op::Quantise(_) | Op::Input { format: Some(_), .. })
}

/// For each channel of a tensor that only layers with float weights read.
fn changes(network: &Network, profile: &Profile, tensor: NodeId) -> Option<Vec<Change>> {
    let (readers, shape) = (network.readers(tensor), &network[tensor].shape);
    let all: Vec<_> =
        readers.iter().map(|&id| float_weights(&network[id].op)).collect::<Option<_>>()?;
    let axis = readers.iter().map(|&id| Reading::of(&network[id]).axis).all_equal_value().ok()?;
    is_free(network, tensor).then_some(())?;

    let (mut seen, mut heaviest) = (vec![None; shape[axis]], vec![0.0_f64; shape[axis]]);
    for (&id, weights) in izip!(&readers, all) {
        let (reading, patches) = (Reading::of(&network[id]), profile[&vec![id]].patches());
        let is_padded = matches!(&network[id].op, Op::Conv(Conv { axes, .. }) if pads(axes, shape));
        for (seen, values) in izip!(&mut seen, patches.axis_chunks_iter(Axis(1), reading.taps)) {
            let own = Extent::enclosing(values.iter().copied().chain(is_padded.then_some(0.0)));
            *seen = Some(seen.map_or(own, |earlier| own.union(earlier)));
        }
        for (at, weight) in weights.indexed_iter() {
            let channel = &mut heaviest[reading.column(weights.dim(), at) / reading.taps];
            *channel = channel.max(weight.abs());
        }
    }
    levelled(&seen.into_iter().flatten().collect_vec(), &heaviest)
}

/// From each channel's values and its largest weight.
fn levelled(seen: &[Extent], heaviest: &[f64]) -> Option<Vec<Change>> {
    let greatest = |sizes: &mut dyn Iterator<Item = f64>| sizes.fold(0.0, f64::max);
    let widest = greatest(&mut seen.iter().map(|it| it.span()));
    let all = seen.iter().copied().reduce(Extent::union)?;
    let is_remote = |it: &Extent| it.magnitude() > REMOTE * it.span();
    let centred = seen.iter().map(|it| match is_remote(it) {
        true => (it.low.midpoint(it.high), it.span() / 2.0),
        false => (0.0, it.magnitude()),
    });
    let (centres, sizes): (Vec<_>, Vec<_>) = centred.unzip();
    let largest = greatest(&mut sizes.iter().copied());
    let of_large = izip!(&sizes, heaviest).filter(|(size, _)| **size > largest / 2.0);
    let usual = greatest(&mut of_large.map(|(_, &weight)| weight));
    let change = |(centre, size, weight): (f64, &f64, &f64)| {
        // Half of the room is kept, since each channel alone was seen less well than the tensor.
        let factor = (largest / size / 2.0).min(weight / usual);
        let factor = if factor.is_finite() && *size > 0.0 { factor.max(1.0) } else { 1.0 };
        Change { centre, factor: libm::exp2(libm::log2(factor).floor()) }
    };
    let changes = izip!(centres, &sizes, heaviest).map(change).collect_vec();
    let is_scattered = widest > 0.0 && all.span() >= WORTHWHILE / 2.0 * widest;
    (is_scattered || changes.iter().any(|it| it.factor >= WORTHWHILE)).then_some(changes)
}
