//! Dense layers and convolutions.

use itertools::Itertools;

use super::activations::finish;
use super::images::{on_image, sizes, window};
use crate::Diagnostic;
use crate::integer::Axis;
use crate::keras::call::Call;
use crate::source::compose::{Composed, Composer, invalid};
use crate::source::{Conv, NodeId, Op, Weights};
use crate::tensorflow::axes;
use crate::tensorflow::images::{Window, matrix};

pub fn dense(call: &Call, c: &mut Composer) -> Composed {
    let (x, units) = (call.input()?, axes::size(call.get("units")?)?);
    let last = axes::axis(-1, c.shape(x).len())?;
    let kernel = matrix(call.required("kernel", &[c.shape(x)[last], units])?, &[1, 0], 1)?;
    let y = c.push(Op::Dense(Weights::Float(kernel)), &[x])?;
    let y = c.bias(y, last, &call.bias(&[units])?)?;
    finish(call, c, y)
}

/// What the last two axes of a stored kernel run over.
#[derive(Clone, Copy)]
enum Layout {
    InputsOutputs,
    OutputsInputs,
    /// Each input channel has its own outputs.
    Depthwise,
}

fn kernel(
    call: &Call,
    name: &str,
    axes: &[Axis],
    channels: [usize; 2],
    layout: Layout,
) -> Result<Weights, Diagnostic> {
    let shape = axes.iter().map(|axis| axis.kernel).chain(channels).collect_vec();
    let rank = axes.len();
    let (first, outputs) = match layout {
        Layout::InputsOutputs => ([rank + 1, rank], 1),
        Layout::OutputsInputs => ([rank, rank + 1], 1),
        Layout::Depthwise => ([rank, rank + 1], 2),
    };
    let order = first.into_iter().chain(0..rank).collect_vec();
    matrix(call.required(name, &shape)?, &order, outputs).map(Weights::Float)
}

/// Follows the products by the bias and the activation.
fn convolution(
    call: &Call,
    c: &mut Composer,
    products: impl FnOnce(&mut Composer, NodeId, &[usize], &Window) -> Composed,
) -> Composed {
    let window = window(call, "kernel_size")?;
    let y = on_image(call, c, |c, x, shape| {
        let y = products(c, x, shape, &window)?;
        c.bias(y, 1, &call.bias(&[c.shape(y)[1]])?)
    })?;
    finish(call, c, y)
}

fn require_one_group(call: &Call) -> Result<(), Diagnostic> {
    if call.or("groups", 1)? == 1 { Ok(()) } else { Err(call.unsupported("groups")) }
}

pub fn conv(call: &Call, c: &mut Composer) -> Composed {
    let (filters, groups) = (axes::size(call.get("filters")?)?, call.or("groups", 1_usize)?);
    convolution(call, c, |c, x, shape, window| {
        let inputs = shape[1].checked_div(groups).ok_or_else(|| call.unsupported("groups"))?;
        let weights =
            kernel(call, "kernel", window.axes(), [inputs, filters], Layout::InputsOutputs)?;
        c.push(Op::Conv(Conv { axes: window.over(shape)?, groups, weights }), &[x])
    })
}

fn each_channel(call: &Call, c: &mut Composer, x: NodeId, window: &Window) -> Composed {
    require_one_group(call)?;
    let (shape, multiplier) = (c.shape(x), axes::size(call.or("depth_multiplier", 1)?)?);
    let weights = kernel(call, "kernel", window.axes(), [shape[1], multiplier], Layout::Depthwise)?;
    c.push(Op::Conv(Conv { axes: window.over(&shape)?, groups: shape[1], weights }), &[x])
}

pub fn depthwise(call: &Call, c: &mut Composer) -> Composed {
    convolution(call, c, |c, x, _, window| each_channel(call, c, x, window))
}

pub fn separable(call: &Call, c: &mut Composer) -> Composed {
    let filters = axes::size(call.get("filters")?)?;
    convolution(call, c, |c, x, _, window| {
        let x = each_channel(call, &mut c.part("depthwise"), x, window)?;
        let (axes, channels) = (vec![Axis::POINT; window.axes().len()], [c.shape(x)[1], filters]);
        let weights = kernel(call, "pointwise_kernel", &axes, channels, Layout::InputsOutputs)?;
        c.push(Op::Conv(Conv { axes, groups: 1, weights }), &[x])
    })
}

pub fn transposed(call: &Call, c: &mut Composer) -> Composed {
    require_one_group(call)?;
    let (filters, extra) = (axes::size(call.get("filters")?)?, sizes(call, "output_padding")?);
    let padding = call.or("padding", "valid")?;
    convolution(call, c, |c, x, shape, window| {
        let length = |(at, axis): (usize, &Axis)| {
            let last = match (padding, extra.as_ref().map(|extra| extra[at])) {
                ("valid", None) => axis.extent().max(axis.stride),
                ("valid", Some(extra)) => axis.extent() + extra,
                ("same", None) => axis.stride,
                ("same", Some(extra)) => axis.extent() % 2 + extra,
                _ => return Err(invalid("a transposed convolution cannot be causal")),
            };
            Ok((shape[at + 2] - 1) * axis.stride + last)
        };
        let lengths: Vec<_> = window.axes().iter().enumerate().map(length).try_collect()?;
        let weights =
            kernel(call, "kernel", window.axes(), [filters, shape[1]], Layout::OutputsInputs)?;
        window.spread(c, x, &lengths, &weights)
    })
}
