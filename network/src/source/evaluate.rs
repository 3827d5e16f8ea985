//! The source graph in plain float64: what every later stage must reproduce.
//!
//! Samples go through in batches, whose tensors have one more axis in front.

mod products;

use itertools::Itertools;
use ndarray::{Array2, ArrayD, ArrayViewD, Axis, Zip};
use rayon::prelude::*;

pub(crate) use products::Patches;

use super::{Functions, Network, NodeId, Op, Recurrence};
use crate::integer::Fold;
use crate::samples::Samples;
use crate::scalar;

/// A batch's largest tensor has about this many elements, unless one sample's has more.
const BATCH_ELEMENTS: usize = 1 << 18;
const MOST_SAMPLES: usize = 32;

/// What one node made of a batch.
pub(crate) struct Event<'a> {
    /// The recurrences that it lies in, and then the node.
    pub path: &'a [NodeId],
    pub op: &'a Op,
    pub operand: &'a ArrayViewD<'a, f64>,
    pub result: &'a ArrayD<f64>,
}

pub(crate) type Watch<'w> = &'w mut dyn FnMut(Event);

impl Network {
    /// The outputs for one sample of each input. None has a batch axis.
    ///
    /// # Panics
    /// If the inputs are not of the model's number and sizes.
    pub fn evaluate(&self, inputs: &[ArrayD<f64>]) -> Vec<ArrayD<f64>> {
        let inputs = inputs.iter().map(|x| x.view().insert_axis(Axis(0))).collect_vec();
        let outputs = self.evaluate_batch(&inputs, &[], &mut |_| {}).into_iter();
        outputs.zip(self.outputs()).map(|(y, id)| reshaped(y, self[id].sample_shape())).collect()
    }

    /// The outputs for many samples, on all cores.
    ///
    /// # Panics
    /// As `evaluate`.
    pub fn evaluate_all(&self, samples: &Samples) -> Samples {
        let batches: Vec<_> = (self.batches(samples))
            .map(|(_, inputs)| self.evaluate_batch(&inputs, &[], &mut |_| {}))
            .collect();
        let outputs = self.outputs().into_iter().enumerate().map(|(index, id)| {
            let values = batches.iter().flat_map(|outputs| &outputs[index]).copied().collect();
            Array2::from_shape_vec((samples[0].nrows(), self[id].shape.iter().product()), values)
                .expect("one result for each sample")
        });
        outputs.collect()
    }

    /// Each batch's first sample and its inputs. The number of threads has no say in them.
    pub(crate) fn batches<'s>(
        &self,
        samples: &'s Samples,
    ) -> impl IndexedParallelIterator<Item = (usize, Vec<ArrayViewD<'s, f64>>)> + use<'s> {
        let largest = self.order().map(|id| self[id].shape.iter().product()).max().unwrap_or(1);
        let size = (BATCH_ELEMENTS / usize::max(largest, 1)).clamp(1, MOST_SAMPLES);
        let count = samples[0].nrows();
        (0..count).into_par_iter().step_by(size).map(move |first| {
            let rows = (first..count.min(first + size)).into();
            (first, samples.iter().map(|x| x.slice_axis(Axis(0), rows).into_dyn()).collect())
        })
    }

    /// `outer` are the recurrences whose body this is.
    pub(crate) fn evaluate_batch(
        &self,
        inputs: &[ArrayViewD<f64>],
        outer: &[NodeId],
        watch: Watch,
    ) -> Vec<ArrayD<f64>> {
        assert_eq!(inputs.len(), self.inputs().len(), "one tensor for each input");
        let mut inputs = inputs.iter();
        let mut tensors: Vec<ArrayD<f64>> = Vec::new();
        for id in self.order() {
            let (node, path, sources) = (&self[id], [outer, &[id]].concat(), self.operands(id));
            let operands = match node.op {
                Op::Input { .. } => inputs.next().map(|x| x.view()).into_iter().collect_vec(),
                _ => sources.iter().map(|x| tensors[x.index()].view()).collect(),
            };
            let result = node.op.evaluate_batch(&operands, &node.shape, &path, watch);
            let operand = &operands[0].view();
            watch(Event { path: &path, op: &node.op, operand, result: &result });
            tensors.push(result);
            for spent in sources.into_iter().filter(|&x| self.readers(x).last() == Some(&id)) {
                tensors[spent.index()] = ArrayD::zeros(vec![0]);
            }
        }
        self.outputs().into_iter().map(|id| std::mem::take(&mut tensors[id.index()])).collect()
    }
}

impl Op {
    /// The result, given the shape that `Op::shape` found for these operands.
    pub(crate) fn evaluate(&self, operands: &[ArrayViewD<f64>], shape: &[usize]) -> ArrayD<f64> {
        let operands = operands.iter().map(|x| x.view().insert_axis(Axis(0))).collect_vec();
        self.evaluate_batch(&operands, shape, &[], &mut |_| {}).remove_axis(Axis(0))
    }

    fn evaluate_batch(
        &self,
        operands: &[ArrayViewD<f64>],
        shape: &[usize],
        path: &[NodeId],
        watch: Watch,
    ) -> ArrayD<f64> {
        let x = &operands[0];
        let shape = &[&x.shape()[..1], shape].concat()[..];
        match self {
            Self::Input { .. } | Self::Output | Self::Reshape(_) => reshaped(x.to_owned(), shape),
            Self::Pointwise(functions) => pointwise(functions, x.to_owned()),
            Self::Quantise(quantiser) => {
                pointwise(&quantiser.decode, pointwise(&quantiser.encode, x.to_owned()))
            }
            Self::Conv(conv) => reshaped(products::convolve(conv, x).into_dyn(), shape),
            Self::Dense(weights) => reshaped(products::multiply(weights, x).into_dyn(), shape),
            Self::MaxPool(axes) => {
                reshaped(products::pool(axes, x, f64::NEG_INFINITY, f64::max).into_dyn(), shape)
            }
            Self::SumPool(axes) => {
                reshaped(products::pool(axes, x, 0.0, |a, b| a + b).into_dyn(), shape)
            }
            Self::Combine(join) => {
                Zip::from(x).and(&operands[1]).map_collect(|&a, &b| join.apply(a, b))
            }
            &Self::Fold { axis, fold: kind } => along(x, axis, shape, |values| fold(kind, values)),
            &Self::Softmax(axis) => along(x, axis, shape, softmax),
            &Self::Concat(axis) => {
                ndarray::concatenate(Axis(axis + 1), operands).expect("shapes that agree")
            }
            Self::Select { axis, indices } => {
                let (mut result, axis) = (ArrayD::zeros(shape), Axis(axis + 1));
                for (mut entry, index) in result.axis_iter_mut(axis).zip(indices) {
                    index.iter().for_each(|&index| entry.assign(&x.index_axis(axis, index)));
                }
                result
            }
            Self::Recurrence(recurrence) => recur(recurrence, operands, shape, path, watch),
            Self::Custom(custom) => along(x, 1, shape, |values| {
                let (input, mut output) = (custom.input, vec![0; custom.output.count]);
                let code = |x: &f64| {
                    ((x / input.scale).round_ties_even() as i64)
                        .clamp(input.codes.min, input.codes.max)
                };
                custom.apply(&values.iter().map(code).collect_vec(), &mut output);
                output.into_iter().map(|code| code as f64 * custom.output.scale).collect()
            }),
            Self::Transpose(permutation) => {
                let axes = [0].into_iter().chain(permutation.iter().map(|axis| axis + 1));
                x.view().permuted_axes(axes.collect_vec()).as_standard_layout().into_owned()
            }
        }
    }
}

fn reshaped(x: ArrayD<f64>, shape: &[usize]) -> ArrayD<f64> {
    x.into_shape_clone(shape).expect("as many elements as the shape has")
}

/// Replaces each list of values along an axis of the model's own shape.
fn along(
    x: &ArrayViewD<f64>,
    axis: usize,
    shape: &[usize],
    replace: impl Fn(&[f64]) -> Vec<f64>,
) -> ArrayD<f64> {
    let (mut result, axis) = (ArrayD::zeros(shape), Axis(axis + 1));
    Zip::from(result.lanes_mut(axis))
        .and(x.lanes(axis))
        .for_each(|mut new, old| new.assign(&ndarray::aview1(&replace(&old.to_vec()))));
    result
}

fn fold(kind: Fold, values: &[f64]) -> Vec<f64> {
    // Adding zero makes -0 equal to 0.
    let falling = |a: &usize, b: &usize| (values[*b] + 0.0).total_cmp(&(values[*a] + 0.0));
    let places = || (0..values.len()).sorted_by(falling).take(kind.results());
    match kind {
        Fold::Sum => vec![values.iter().sum()],
        Fold::Greatest(_) => places().map(|place| values[place]).collect(),
        Fold::Places(_) => places().map(|place| place as f64).collect(),
    }
}

fn softmax(values: &[f64]) -> Vec<f64> {
    let peak = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let powers = values.iter().map(|value| libm::exp(value - peak)).collect_vec();
    let sum: f64 = powers.iter().sum();
    powers.into_iter().map(|power| power / sum).collect()
}

fn recur(
    Recurrence { body, initial, yields }: &Recurrence,
    operands: &[ArrayViewD<f64>],
    shape: &[usize],
    path: &[NodeId],
    watch: Watch,
) -> ArrayD<f64> {
    let start =
        |state: &Vec<f64>| ArrayD::from_shape_fn(vec![shape[0], state.len()], |at| state[at[1]]);
    let mut states = initial.iter().map(start).collect_vec();
    let (mut result, time) = (ArrayD::zeros(shape), Axis(2));
    for (step, mut yielded) in result.axis_iter_mut(time).enumerate() {
        let inputs = operands.iter().map(|x| x.index_axis(time, step));
        let inputs = inputs.chain(states.iter().map(|x| x.view())).collect_vec();
        states = body.evaluate_batch(&inputs, path, watch);
        yielded.assign(&states[*yields]);
    }
    result
}

fn pointwise(functions: &Functions, x: ArrayD<f64>) -> ArrayD<f64> {
    let mut x = if x.is_standard_layout() { x } else { x.as_standard_layout().into_owned() };
    // The functions vary from their first long axis to their last.
    let own = &x.shape()[x.ndim() - functions.ndim()..];
    let long = functions.shape().iter().positions(|&size| size > 1).minmax().into_option();
    let (axes, run) = long.map_or((0..0, x.len()), |(first, last)| {
        (first..last + 1, own[last + 1..].iter().product())
    });
    let shape = (0..own.len()).map(|axis| if axes.contains(&axis) { own[axis] } else { 1 });
    let each = functions.broadcast(shape.collect_vec()).expect("functions that suit the tensor");
    let values = x.as_slice_mut().expect("a standard layout");
    scalar::evaluate_each(&each.iter().collect_vec(), run.max(1), values);
    x
}
