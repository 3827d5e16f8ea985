//! The source graph in plain float64: what every later stage must reproduce.

use itertools::Itertools;
use ndarray::{ArrayD, ArrayViewD, Dimension, IxDyn, Zip, indices};

use super::{Conv, Functions, Network, Op};
use crate::integer::Axis;
use crate::scalar;

impl Network {
    /// The outputs for one sample of each input. None has a batch axis.
    ///
    /// # Panics
    /// If the inputs are not of the model's number and sizes.
    pub fn evaluate(&self, inputs: &[ArrayD<f64>]) -> Vec<ArrayD<f64>> {
        assert_eq!(inputs.len(), self.inputs().len(), "one tensor for each input");
        let mut inputs = inputs.iter();
        let mut tensors: Vec<ArrayD<f64>> = Vec::new();
        for id in self.order() {
            let operands = match self[id].op {
                Op::Input { .. } => inputs.next().map(ArrayD::view).into_iter().collect_vec(),
                _ => self.operands(id).iter().map(|x| tensors[x.index()].view()).collect(),
            };
            tensors.push(self[id].op.evaluate(&operands, &self[id].shape));
        }
        let outputs = self.outputs().into_iter();
        outputs.map(|id| reshaped(&tensors[id.index()].view(), self[id].sample_shape())).collect()
    }
}

impl Op {
    /// The result, given the shape that `Op::shape` found for these operands.
    pub(crate) fn evaluate(&self, operands: &[ArrayViewD<f64>], shape: &[usize]) -> ArrayD<f64> {
        let x = &operands[0];
        match self {
            Self::Input { .. } | Self::Output | Self::Reshape(_) => reshaped(x, shape),
            Self::Pointwise(functions) => pointwise(functions, x),
            Self::Quantise(quantiser) => {
                pointwise(&quantiser.decode, &pointwise(&quantiser.encode, x).view())
            }
            Self::Conv(conv) => convolve(conv, x, shape),
            Self::Dense(weights) => {
                let mut result = ArrayD::zeros(shape);
                for (mut sums, x) in result.rows_mut().into_iter().zip(x.rows()) {
                    let x = x.to_vec();
                    sums.indexed_iter_mut().for_each(|(row, sum)| *sum = weights.dot(row, &x));
                }
                result
            }
            Self::MaxPool(axes) => ArrayD::from_shape_fn(shape, |at| {
                taps(axes, x, &at).flatten().fold(f64::NEG_INFINITY, f64::max)
            }),
            Self::Add => x + &operands[1],
            Self::Transpose(permutation) => x.view().permuted_axes(&permutation[..]).to_owned(),
        }
    }
}

fn reshaped(x: &ArrayViewD<f64>, shape: &[usize]) -> ArrayD<f64> {
    x.to_shape(shape).expect("as many elements as the shape has").into_owned()
}

fn pointwise(functions: &Functions, x: &ArrayViewD<f64>) -> ArrayD<f64> {
    Zip::from(x).and_broadcast(functions).map_collect(|&x, steps| scalar::evaluate(steps, x))
}

fn convolve(conv: &Conv, x: &ArrayViewD<f64>, shape: &[usize]) -> ArrayD<f64> {
    let (channels, filters) = (x.shape()[1] / conv.groups, shape[1] / conv.groups);
    let mut result = ArrayD::zeros(shape);
    let mut patches = shape.to_vec();
    patches[1] = conv.groups;
    for mut at in indices(patches) {
        let group = at[1];
        let mut patch = Vec::new();
        for channel in group * channels..(group + 1) * channels {
            at[1] = channel;
            patch.extend(taps(&conv.axes, x, &at).map(|tap| tap.unwrap_or(0.0)));
        }
        for filter in group * filters..(group + 1) * filters {
            at[1] = filter;
            result[&at] = conv.weights.dot(filter, &patch);
        }
    }
    result
}

/// What one channel's window holds at output index `at`, row by row; `None` is padding.
fn taps(axes: &[Axis], x: &ArrayViewD<f64>, at: &IxDyn) -> impl Iterator<Item = Option<f64>> {
    let kernel = axes.iter().map(|axis| axis.kernel).collect_vec();
    indices(kernel).into_iter().map(move |tap| {
        let mut index = at.clone();
        for (spatial, (axis, &tap)) in (2..).zip(axes.iter().zip(tap.slice())) {
            index[spatial] = axis.index(at[spatial], tap, x.shape()[spatial])?;
        }
        Some(x[index])
    })
}
