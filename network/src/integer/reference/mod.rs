//! The bit-exact interpreter of the integer graph, against which all hardware is checked.
//!
//! It reads no proven range, so that a mistake in the range analysis shows as a mismatch.

mod host;
mod matrix;
#[cfg(test)]
mod tests;
mod window;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use rayon::prelude::*;

use super::{Combine, Fold, Graph, Map, NodeId, Op, Recurrence, Reduce};
use crate::scalar;
use matrix::Matrix;

/// A node's tensor, flattened as `rows x columns x channels`.
pub type Codes = Vec<i64>;

/// About how many operations make it worth handing work to another thread.
const TASK_SIZE: usize = 1 << 15;

/// Evaluates a verified graph. A frame is one `Codes` for each input, or each output, in order.
pub struct Reference<'g> {
    graph: &'g Graph,
    order: Vec<NodeId>,
    matrices: BTreeMap<NodeId, Matrix<'g>>,
    bodies: BTreeMap<NodeId, Reference<'g>>,
}

impl<'g> Reference<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        let order = graph.order();
        let matrices = order.iter().filter_map(|&id| match &graph[id].op {
            Op::MatVec(matvec) => Some((id, Matrix::new(matvec))),
            _ => None,
        });
        let bodies = order.iter().filter_map(|&id| match &graph[id].op {
            Op::Recurrence(recurrence) => Some((id, Self::new(&recurrence.body))),
            _ => None,
        });
        Self { graph, matrices: matrices.collect(), bodies: bodies.collect(), order }
    }

    /// The outputs for one frame.
    pub fn run(&self, inputs: &[Codes]) -> Vec<Codes> {
        let mut tensors = self.evaluate(inputs, false);
        self.graph.outputs.iter().filter_map(|id| tensors.remove(id)).collect()
    }

    /// The outputs for many frames, on all cores.
    pub fn run_all(&self, frames: &[Vec<Codes>]) -> Vec<Vec<Codes>> {
        frames.par_iter().map(|inputs| self.run(inputs)).collect()
    }

    /// Every node's tensor for one frame.
    pub fn trace(&self, inputs: &[Codes]) -> BTreeMap<NodeId, Codes> {
        self.evaluate(inputs, true)
    }

    fn evaluate(&self, inputs: &[Codes], keep_all: bool) -> BTreeMap<NodeId, Codes> {
        assert_eq!(inputs.len(), self.graph.inputs.len(), "one tensor for each input");
        let mut tensors: BTreeMap<_, _> =
            self.graph.inputs.iter().copied().zip(inputs.iter().cloned()).collect();
        let mut reads = BTreeMap::<NodeId, usize>::new();
        for &id in self.order.iter().filter(|id| !self.graph.inputs.contains(id)) {
            let operands = self.graph.operands(id);
            tensors.insert(id, self.compute(id, &operands, &tensors));
            for operand in operands {
                let reads = reads.entry(operand).or_default();
                *reads += 1;
                if !keep_all && *reads == self.graph.readers(operand).len() {
                    tensors.remove(&operand);
                }
            }
        }
        tensors
    }

    fn compute(&self, id: NodeId, operands: &[NodeId], tensors: &BTreeMap<NodeId, Codes>) -> Codes {
        let node = &self.graph[id];
        let (source, input) = (self.graph[operands[0]].shape, &tensors[&operands[0]]);
        let pixel = |index: usize| &input[index * source.channels..][..source.channels];
        let pixels = |index: usize| {
            operands.iter().map(move |operand| {
                let channels = self.graph[*operand].shape.channels;
                &tensors[operand][index * channels..][..channels]
            })
        };
        let each_pixel = |work: usize, fill: &(dyn Fn(usize, &mut [i64]) + Sync)| {
            let mut output = vec![0; node.shape.elements()];
            let pixels = output.par_chunks_mut(node.shape.channels).enumerate();
            pixels.with_min_len(TASK_SIZE.div_ceil(work)).for_each(|(index, out)| fill(index, out));
            output
        };
        match &node.op {
            Op::Input(_) | Op::Output(_) | Op::Unflatten { .. } => input.clone(),
            Op::Window(window) => each_pixel(node.shape.channels, &|index, out| {
                let position = (index / node.shape.columns, index % node.shape.columns);
                window::gather(window, source, input, position, out);
            }),
            Op::MatVec(matvec) => each_pixel(matvec.weights.len(), &|index, out| {
                self.matrices[&id].multiply(pixel(index), out);
            }),
            Op::Map(Map::Steps(steps)) => {
                let mut output = input.clone();
                let task = (TASK_SIZE / 2).next_multiple_of(source.channels);
                output.par_chunks_mut(task).for_each(|codes| {
                    let mut values = codes.iter().map(|&code| code as f64).collect_vec();
                    scalar::evaluate_each(steps, 1, &mut values);
                    codes.iter_mut().zip(values).for_each(|(code, value)| *code = value as i64);
                });
                output
            }
            Op::Map(map) => each_pixel(source.channels, &|index, out| {
                for (channel, (out, &x)) in out.iter_mut().zip(pixel(index)).enumerate() {
                    *out = map.apply(channel, x);
                }
            }),
            Op::Reduce(reduce) => each_pixel(source.channels, &|index, out| {
                let join = if *reduce == Reduce::Max { Combine::Max } else { Combine::Add };
                let (first, others) = pixel(index).split_at(out.len());
                out.copy_from_slice(first);
                for tap in others.chunks(out.len()) {
                    out.iter_mut().zip(tap).for_each(|(out, &x)| *out = combine(join, *out, x));
                }
            }),
            &Op::Combine(join) => {
                let second = &tensors[&operands[1]];
                let shared = input.chunks(input.len() / second.len()).zip(second);
                shared.flat_map(|(a, &b)| a.iter().map(move |&a| combine(join, a, b))).collect()
            }
            &Op::Fold(kind) => {
                each_pixel(source.channels, &|index, out| fold(kind, pixel(index), out))
            }
            Op::Concat => (0..source.pixels()).flat_map(pixels).flatten().copied().collect(),
            Op::Reorder(reorder) => {
                let code = |place: Option<u32>| place.map_or(reorder.fill, |at| input[at as usize]);
                reorder.places().into_iter().map(code).collect()
            }
            Op::Recurrence(recurrence) => {
                let Recurrence { initial, yields, .. } = &**recurrence;
                let (mut states, mut output) = (initial.clone(), Vec::new());
                for index in 0..source.pixels() {
                    let inputs = pixels(index).map(<[i64]>::to_vec).chain(states).collect_vec();
                    states = self.bodies[&id].run(&inputs);
                    output.extend(&states[*yields]);
                }
                output
            }
            Op::Custom(custom) => {
                each_pixel(source.channels, &|index, out| custom.apply(pixel(index), out))
            }
        }
    }
}

fn combine(join: Combine, a: i64, b: i64) -> i64 {
    match join {
        Combine::Add => a + b,
        Combine::Mul => a * b,
        Combine::Max => a.max(b),
    }
}

fn fold(kind: Fold, codes: &[i64], results: &mut [i64]) {
    if kind == Fold::Sum {
        return results.fill(codes.iter().sum());
    }
    let places = (0..codes.len()).k_smallest_by_key(results.len(), |&n| (Reverse(codes[n]), n));
    for (result, place) in results.iter_mut().zip(places) {
        *result = if matches!(kind, Fold::Places(_)) { place as i64 } else { codes[place] };
    }
}
