//! The source graph in plain float64: what every later stage must reproduce.

use itertools::Itertools;
use ndarray::{ArrayD, ArrayViewD, Dimension, IxDyn, Zip, indices};

use super::{Conv, Functions, Network, Op, Recurrence};
use crate::integer::{Axis, Fold};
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
            Self::SumPool(axes) => {
                ArrayD::from_shape_fn(shape, |at| taps(axes, x, &at).flatten().sum())
            }
            Self::Combine(join) => {
                Zip::from(x).and(&operands[1]).map_collect(|&a, &b| join.apply(a, b))
            }
            &Self::Fold { axis, fold: kind } => along(x, axis, shape, |values| fold(kind, values)),
            &Self::Softmax(axis) => along(x, axis, shape, softmax),
            &Self::Concat(axis) => {
                ndarray::concatenate(ndarray::Axis(axis), operands).expect("shapes that agree")
            }
            Self::Select { axis, indices } => along(x, *axis, shape, |values| {
                indices.iter().map(|index| index.map_or(0.0, |index| values[index])).collect()
            }),
            Self::Recurrence(recurrence) => recur(recurrence, operands, shape),
            Self::Custom(custom) => along(x, 1, shape, |values| {
                let (input, mut output) = (custom.input, vec![0; custom.output.count]);
                let code = |x: &f64| {
                    ((x / input.scale).round_ties_even() as i64)
                        .clamp(input.codes.min, input.codes.max)
                };
                custom.apply(&values.iter().map(code).collect_vec(), &mut output);
                output.into_iter().map(|code| code as f64 * custom.output.scale).collect()
            }),
            Self::Transpose(permutation) => x.view().permuted_axes(&permutation[..]).to_owned(),
        }
    }
}

fn reshaped(x: &ArrayViewD<f64>, shape: &[usize]) -> ArrayD<f64> {
    x.to_shape(shape).expect("as many elements as the shape has").into_owned()
}

/// Replaces each list of values along an axis.
fn along(
    x: &ArrayViewD<f64>,
    axis: usize,
    shape: &[usize],
    replace: impl Fn(&[f64]) -> Vec<f64>,
) -> ArrayD<f64> {
    let (mut result, axis) = (ArrayD::zeros(shape), ndarray::Axis(axis));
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

fn recur(recurrence: &Recurrence, operands: &[ArrayViewD<f64>], shape: &[usize]) -> ArrayD<f64> {
    let Recurrence { body, initial, yields } = recurrence;
    let mut states = initial.iter().map(|state| ndarray::arr1(state).into_dyn()).collect_vec();
    let (mut result, time) = (ArrayD::zeros(shape), ndarray::Axis(1));
    for (step, mut yielded) in result.axis_iter_mut(time).enumerate() {
        let inputs = operands.iter().map(|x| x.index_axis(time, step).to_owned());
        states = body.evaluate(&inputs.chain(states).collect_vec());
        yielded.assign(&states[*yields]);
    }
    result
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
