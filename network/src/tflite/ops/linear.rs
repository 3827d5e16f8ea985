//! Convolutions and products with a matrix.

use itertools::Itertools;
use ndarray::{Array2, ArrayD};

use super::windows::window;
use crate::Diagnostic;
use crate::integer::Axis;
use crate::scalar::{self, Step};
use crate::source::compose::{Composed, Composer, along, invalid};
use crate::source::{self, NodeId, Op, Weights};
use crate::tensorflow::axes;
use crate::tensorflow::images::{Window, channels_last, matrix};
use crate::tflite::call::{Call, Imported, Value, one};
use crate::tflite::grid::{Bounds, Grid, ROUND, fixed};
use crate::tflite::options::{BatchMatMul, Conv, Depthwise, FullyConnected, TransposeConv};
use crate::tflite::{damaged, not_exact};

/// Which input is which.
#[derive(Clone, Copy)]
struct Inputs {
    data: usize,
    weights: usize,
    bias: usize,
}

const USUAL: Inputs = Inputs { data: 0, weights: 1, bias: 2 };

/// The weights, and what follows each row's sum.
struct Product {
    weights: Weights,
    steps: Vec<Vec<Step>>,
    output: Option<Grid>,
    bounds: Bounds,
}

impl Product {
    /// `order` is that of the weights' axes in a matrix.
    fn new(
        call: &Call,
        inputs: Inputs,
        order: &[usize],
        activation: i8,
    ) -> Result<Self, Diagnostic> {
        let (bounds, grids) = (Bounds::fused(activation)?, call.grids([inputs.data])?);
        let read =
            |input| if grids.is_some() { call.constant(input).cloned() } else { call.reals(input) };
        let values = matrix(read(inputs.weights)?, order, 1)?;
        let rows = values.nrows();
        let bias =
            if call.has(inputs.bias) { read(inputs.bias)? } else { ArrayD::zeros(vec![rows]) };
        if bias.len() != rows {
            return Err(invalid(format!("it has {} biases for {rows} channels", bias.len())));
        }
        let mut steps = bias.iter().map(|&term| vec![Step::Add(term)]).collect_vec();
        let Some(([input], output)) = grids else {
            return Ok(Self { weights: float(values)?, steps, output: None, bounds });
        };
        let tensor = call.tensor(inputs.weights)?;
        let by_row = tensor.scales.len() == rows && tensor.scaled_axis as usize == order[0];
        if tensor.codes()?.is_none_or(|codes| codes.width() != 8)
            || !by_row && tensor.scales.len() != 1
        {
            return Err(not_exact("this quantisation of weights"));
        }
        for (steps, &scale) in steps.iter_mut().zip(tensor.scales.iter().cycle()) {
            let ratio = input.scale() * f64::from(scale) / output.scale();
            // This one kernel multiplies in float64, and so rounds once.
            match call.operator.kind == "FULLY_CONNECTED" {
                true => steps.extend([Step::Mul(ratio), ROUND]),
                false => steps.push(fixed(ratio)?),
            }
        }
        let weights =
            Weights::Quantised { codes: values.mapv(|code| code as i32), scales: vec![1.0; rows] };
        Ok(Self { weights, steps, output: Some(output), bounds })
    }

    /// `sums` builds them from the weights, with their channels on `axis`.
    fn apply(
        self,
        c: &mut Composer,
        axis: usize,
        sums: impl FnOnce(&mut Composer, Weights) -> Composed,
    ) -> Composed {
        let y = sums(c, self.weights)?;
        let Some(grid) = self.output else {
            let y = c.steps_along(y, axis, self.steps)?;
            return c.steps(y, self.bounds.steps());
        };
        let functions =
            along(self.steps.into_iter().map(scalar::effective), axis, c.shape(y).len());
        grid.settle_each(c, y, functions, self.bounds)
    }

    fn dense(self, c: &mut Composer, x: NodeId) -> Composed {
        let last = axes::axis(-1, c.shape(x).len())?;
        self.apply(c, last, |c, weights| c.push(Op::Dense(weights), &[x]))
    }
}

fn float(values: Array2<f64>) -> Result<Weights, Diagnostic> {
    crate::tensorflow::finite(&values)?;
    Ok(Weights::Float(values))
}

/// The rows and columns of weights that have four axes.
fn kernel(call: &Call) -> Result<[i32; 2], Diagnostic> {
    match *call.constant(1)?.shape() {
        [_, rows, columns, _] => Ok([rows as i32, columns as i32]),
        _ => Err(damaged("a convolution's weights do not have four axes")),
    }
}

pub fn conv(call: &Call, c: &mut Composer) -> Imported {
    let Conv { padding, stride_w, stride_h, activation, dilation_w, dilation_h } =
        call.options()?;
    let window = window(kernel(call)?, [stride_h, stride_w], [dilation_h, dilation_w], padding)?;
    convolve(call, c, &window, Product::new(call, USUAL, &[0, 3, 1, 2], activation)?)
}

pub fn depthwise(call: &Call, c: &mut Composer) -> Imported {
    let Depthwise { padding, stride_w, stride_h, activation, dilation_w, dilation_h } =
        call.options()?;
    let window = window(kernel(call)?, [stride_h, stride_w], [dilation_h, dilation_w], padding)?;
    convolve(call, c, &window, Product::new(call, USUAL, &[3, 0, 1, 2], activation)?)
}

fn convolve(call: &Call, c: &mut Composer, window: &Window, product: Product) -> Imported {
    let (x, block) = match call.value(0)? {
        Value::Phased(x, block) => (*x, Some(block)),
        _ => (call.stream(c, 0)?, None),
    };
    let y = channels_last(c, x, |c, x| {
        let shape = c.shape(x);
        let mut axes = window.over(&shape)?;
        for (axis, &block) in axes.iter_mut().zip(block.into_iter().flatten().skip(1)) {
            if block > 1 && axis.stride > 1 {
                let cause = "it has both a stride and a dilation";
                return Err(Diagnostic::new(cause, "leave one of them out"));
            }
            let spaced = [axis.dilation, axis.pad_before, axis.pad_after];
            let [dilation, pad_before, pad_after] = spaced.map(|size| size.saturating_mul(block));
            *axis = Axis { dilation, pad_before, pad_after, ..*axis };
        }
        let groups = (shape[1] / call.constant(1)?.shape()[group_axis(call)]).max(1);
        product.apply(c, 1, |c, weights| {
            c.push(Op::Conv(source::Conv { axes, groups, weights }), &[x])
        })
    })?;
    Ok(vec![block.map_or(Value::Stream(y), |block| Value::Phased(y, block.clone()))])
}

/// The axis of the weights that runs over one group's input channels.
fn group_axis(call: &Call) -> usize {
    if call.operator.kind == "CONV_2D" { 3 } else { 0 }
}

pub fn transpose_conv(call: &Call, c: &mut Composer) -> Imported {
    let TransposeConv { padding, stride_w, stride_h, activation } = call.options()?;
    let window = window(kernel(call)?, [stride_h, stride_w], [1, 1], padding)?;
    let [_, rows, columns, _] = call.sizes(0)?[..] else {
        return Err(damaged("its output does not have four axes"));
    };
    let inputs = Inputs { data: 2, weights: 1, bias: 3 };
    let product = Product::new(call, inputs, &[0, 3, 1, 2], activation)?;
    let x = call.stream(c, 2)?;
    one(channels_last(c, x, |c, x| {
        product.apply(c, 1, |c, weights| window.spread(c, x, &[rows, columns], &weights))
    })?)
}

pub fn fully_connected(call: &Call, c: &mut Composer) -> Imported {
    let FullyConnected { activation, weights_format, keep_axes } = call.options()?;
    if weights_format != 0 {
        return Err(not_exact("a shuffled order of weights"));
    }
    let product = Product::new(call, USUAL, &[0, 1], activation)?;
    let mut x = call.stream(c, 0)?;
    if !keep_axes {
        let shape = [-1, product.weights.dim().1 as i64];
        x = c.reshape(x, &axes::inferred(&shape, c.shape(x).iter().product())?)?;
    }
    one(product.dense(c, x)?)
}

pub fn batch_matmul(call: &Call, c: &mut Composer) -> Imported {
    call.require_float()?;
    let BatchMatMul { transpose_left, transpose_right } = call.options()?;
    // With the matrix on the left, it is the transpose of a product with the matrix on the right.
    let on_left = !matches!(call.value(1)?, Value::Constant(_));
    let (inputs, turn_data, turn_matrix) = match on_left {
        false => (USUAL, transpose_left, !transpose_right),
        true => (Inputs { data: 1, weights: 0, ..USUAL }, !transpose_right, transpose_left),
    };
    let shape = call.constant(inputs.weights)?.shape();
    let outer = match shape {
        [outer @ .., _, _] if outer.iter().all(|&size| size == 1) => outer.len(),
        _ => {
            let cause = format!("its constant, of shape {shape:?}, is not one matrix");
            return Err(Diagnostic::new(cause, "multiply by each matrix on its own"));
        }
    };
    let [rows, columns] = if turn_matrix { [outer + 1, outer] } else { [outer, outer + 1] };
    let order = [rows, columns].into_iter().chain(0..outer).collect_vec();
    let product = Product::new(call, inputs, &order, 0)?;
    let x = call.stream(c, inputs.data)?;
    let data = c.shape(x);
    let x = c.reshape(x, &[vec![1; shape.len().saturating_sub(data.len())], data].concat())?;
    let last = c.shape(x).len() - 1;
    let turn =
        |c: &mut Composer, x, turns| if turns { c.move_axis(x, last, last - 1) } else { Ok(x) };
    let x = turn(c, x, turn_data)?;
    let y = product.dense(c, x)?;
    one(turn(c, y, on_left)?)
}
