//! Removes hidden channels, and refits the layers that read them by least squares.

mod fit;

use std::collections::BTreeMap;

use itertools::Itertools;
use ndarray::{Array2, Axis, arr0};
use serde::Serialize;

use super::extent::Care;
use super::graph::{Reading, float_weights, push, rewrite, with_weights};
use super::observe::observe;
use crate::Diagnostic;
use crate::samples::Samples;
use crate::scalar::Step;
use crate::source::compose::{along, compact};
use crate::source::{Conv, Network, NodeId, Op, Weights};

/// Few samples are blended into about this many, within that many values.
const BLENDS: usize = 2000;
const BLENDED_VALUES: usize = 1 << 24;

#[derive(Clone, Debug, Serialize)]
pub struct Pruned {
    pub name: String,
    pub channels: usize,
    pub kept: usize,
}

/// Where a layer's channels go before other layers sum them.
struct Span {
    channels: usize,
    /// The layer and each node that keeps its channels apart, with the row-major distance between them.
    strides: BTreeMap<NodeId, usize>,
    readers: Vec<NodeId>,
}

pub fn prune(
    network: &Network,
    samples: &Samples,
    share: f64,
) -> Result<(Network, Vec<Pruned>), Diagnostic> {
    // With a place for a new bias after every layer, nodes keep their indices from here on.
    let mut network = rewrite(network, |new, id, operands| {
        let node = &network[id];
        let x = push(new, node, node.op.clone(), operands)?;
        let bias = Op::Pointwise(arr0(Vec::new()).into_dyn());
        if float_weights(&node.op).is_some() { push(new, node, bias, &[x]) } else { Ok(x) }
    })?;
    let samples = blended(&network, samples);
    let look = |network: &Network| observe(network, &samples, Care::Typical);
    let (original, mut pruned) = (look(&network)?, Vec::new());
    for layer in network.order() {
        let Some(span) = Span::of(&network, layer) else { continue };
        let count = ((span.channels as f64 * (1.0 - share)).round() as usize).max(1);
        let current = if pruned.is_empty() { &original } else { &look(&network)? };
        let readers = span.readers.iter().filter_map(|&id| {
            let (reading, operand) = (Reading::of(&network[id]), network.operands(id)[0]);
            let channels = span.channels_along(&network, operand)?.1.into_iter();
            Some(fit::Reader {
                weights: float_weights(&network[id].op)?,
                channels: channels.flat_map(|it| std::iter::repeat_n(it, reading.taps)).collect(),
                patches: current[&vec![id]].patches(),
                original: original[&vec![id]].patches(),
            })
        });
        let readers = readers.collect_vec();
        let kept = fit::choose(&readers, span.channels, count);
        let refitted = span.readers.iter().copied().zip(readers.iter().map(|it| it.refit(&kept)));
        let smaller = span.cut(&network, &kept, &refitted.collect())?;
        pruned.push(Pruned {
            name: network[layer].name.clone(),
            channels: span.channels,
            kept: count,
        });
        network = smaller;
    }
    if pruned.is_empty() { Err(nothing_to_prune()) } else { Ok((network, pruned)) }
}

pub fn nothing_to_prune() -> Diagnostic {
    Diagnostic::new(
        "there is nothing to prune: no layer with float weights feeds only other such layers",
        "leave --prune out: channels that are joined, in a loop or quantised by the model must stay",
    )
}

/// The samples, and points between them. The unpruned network is the teacher, and it has an answer
/// everywhere, so these keep a fit from learning a few samples by heart.
fn blended(network: &Network, samples: &Samples) -> Samples {
    let count = samples[0].nrows();
    let largest = network.order().map(|id| network[id].shape.iter().product()).max().unwrap_or(1);
    let rounds = (BLENDS.min(BLENDED_VALUES / usize::max(largest, 1)) / count).clamp(1, count);
    let blend = |x: &Array2<f64>| {
        Array2::from_shape_fn((count * rounds, x.ncols()), |(row, column)| {
            let (round, sample) = (row / count, row % count);
            let other = (sample + round * count / rounds) % count;
            0.7 * x[(sample, column)] + 0.3 * x[(other, column)]
        })
    };
    samples.iter().map(blend).collect()
}

impl Span {
    fn of(network: &Network, layer: NodeId) -> Option<Self> {
        let (node, channels) = (&network[layer], float_weights(&network[layer].op)?.nrows());
        let Reading { axis, groups: 1, .. } = Reading::of(node) else { return None };
        let strides = BTreeMap::from([(layer, node.shape[axis + 1..].iter().product())]);
        let mut span = Self { channels, strides, readers: Vec::new() };
        let mut pending = vec![layer];
        while let Some(from) = pending.pop() {
            let (stride, (axis, _)) = (span.strides[&from], span.channels_along(network, from)?);
            let before = &network[from].shape;
            let within_axis = stride / before[axis + 1..].iter().product::<usize>();
            for id in network.readers(from) {
                let node = &network[id];
                let stride_on =
                    |axis: usize| within_axis * node.shape[axis + 1..].iter().product::<usize>();
                let stride = match &node.op {
                    Op::Pointwise(_) | Op::Reshape(_) => stride,
                    Op::Transpose(axes) => stride_on(axes.iter().position(|&it| it == axis)?),
                    Op::MaxPool(_) | Op::SumPool(_) if axis == 1 => stride_on(axis),
                    Op::Select { axis: other, .. } | Op::Fold { axis: other, .. }
                        if *other != axis =>
                    {
                        stride_on(axis)
                    }
                    op if float_weights(op).is_none() || Reading::of(node).axis != axis => {
                        return None;
                    }
                    _ if Reading::of(node).groups == 1 => {
                        span.readers.push(id);
                        continue;
                    }
                    Op::Conv(conv) if [conv.groups, node.shape[1]] == [before[1]; 2] => {
                        stride_on(axis)
                    }
                    _ => return None,
                };
                span.strides.insert(id, stride);
                pending.push(id);
            }
        }
        Some(span).filter(|span| channels > 1 && !span.readers.is_empty())
    }

    /// The one axis of a tensor that tells the channels apart, and the channel of each index on it.
    fn channels_along(&self, network: &Network, id: NodeId) -> Option<(usize, Vec<usize>)> {
        let (shape, stride) = (&network[id].shape, self.strides[&id]);
        (0..shape.len()).find_map(|axis| {
            let inner: usize = shape[axis + 1..].iter().product();
            let holds = stride.is_multiple_of(inner)
                && (shape[axis] * inner).is_multiple_of(stride * self.channels);
            let channels = (0..shape[axis]).map(|index| index * inner / stride % self.channels);
            holds.then(|| (axis, channels.collect()))
        })
    }

    /// The network with only the kept channels, and the readers' new weights and biases.
    fn cut(
        &self,
        network: &Network,
        kept: &[bool],
        refitted: &BTreeMap<NodeId, (Array2<f64>, Vec<f64>)>,
    ) -> Result<Network, Diagnostic> {
        rewrite(network, |new, id, operands| {
            let node = &network[id];
            let biased = network.operands(id).first().and_then(|x| Some((*x, refitted.get(x)?)));
            let on_span = self.strides.get(&id).and_then(|_| self.channels_along(network, id));
            let op = if let Some((weights, _)) = refitted.get(&id) {
                with_weights(&node.op, Weights::Float(weights.clone()))
            } else if let Some((layer, (_, bias))) = biased {
                let (steps, axis) =
                    (bias.iter().map(|&it| vec![Step::Add(it)]), Reading::of(&network[layer]).axis);
                Op::Pointwise(along(steps, axis, node.shape.len()))
            } else if let Some((axis, channels)) = on_span {
                narrowed(
                    &node.op,
                    &node.shape,
                    axis,
                    &channels.iter().positions(|&it| kept[it]).collect_vec(),
                )
            } else {
                node.op.clone()
            };
            push(new, node, op, operands)
        })
    }
}

/// The operation that yields only these entries of an axis of its result.
fn narrowed(op: &Op, shape: &[usize], axis: usize, entries: &[usize]) -> Op {
    let rows = float_weights(op).map(|weights| Weights::Float(weights.select(Axis(0), entries)));
    match (op, rows) {
        (Op::Conv(Conv { axes, groups: 2.., .. }), Some(weights)) => {
            Op::Conv(Conv { axes: axes.clone(), groups: entries.len(), weights })
        }
        (_, Some(weights)) => with_weights(op, weights),
        (Op::Reshape(_), _) => {
            Op::Reshape([&shape[..axis], &[entries.len()], &shape[axis + 1..]].concat())
        }
        (Op::Pointwise(functions), _) => match (functions.ndim() + axis).checked_sub(shape.len()) {
            Some(axis) if functions.shape()[axis] > 1 => {
                Op::Pointwise(compact(functions.select(Axis(axis), entries)))
            }
            _ => op.clone(),
        },
        _ => op.clone(),
    }
}
