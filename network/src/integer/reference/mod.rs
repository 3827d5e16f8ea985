//! The bit-exact interpreter of the integer graph, against which all hardware is checked.
//!
//! It reads no proven range, so that a mistake in the range analysis shows as a mismatch.

mod host;
mod matrix;
#[cfg(test)]
mod tests;
mod window;

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::{Combine, Graph, NodeId, Op, Reduce};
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
}

impl<'g> Reference<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        let order = graph.order();
        let matrices = order.iter().filter_map(|&id| match &graph[id].op {
            Op::MatVec(matvec) => Some((id, Matrix::new(&matvec.weights))),
            _ => None,
        });
        Self { graph, matrices: matrices.collect(), order }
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
            Op::Map(map) => each_pixel(16 * source.channels, &|index, out| {
                for (channel, (out, &x)) in out.iter_mut().zip(pixel(index)).enumerate() {
                    *out = map.apply(channel, x);
                }
            }),
            Op::Reduce(Reduce::Max) => each_pixel(source.channels, &|index, out| {
                out.fill(i64::MIN);
                for tap in pixel(index).chunks(out.len()) {
                    out.iter_mut().zip(tap).for_each(|(out, &x)| *out = x.max(*out));
                }
            }),
            Op::Combine(Combine::Add) => {
                input.iter().zip(&tensors[&operands[1]]).map(|(a, b)| a + b).collect()
            }
        }
    }
}
