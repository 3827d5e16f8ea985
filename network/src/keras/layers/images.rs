//! Pools, padding and resizing, over one or two spatial axes.

use itertools::Itertools;

use crate::Diagnostic;
use crate::keras::call::Call;
use crate::source::compose::{Composed, Composer, Fill, Reduction, invalid};
use crate::source::{NodeId, Op};
use crate::tensorflow::axes;
use crate::tensorflow::images::{Padding, Sampling, Window, channels_last};

pub fn has_channels_first(call: &Call) -> Result<bool, Diagnostic> {
    match call.or("data_format", "channels_last")? {
        "channels_last" => Ok(false),
        "channels_first" => Ok(true),
        _ => Err(call.unsupported("data_format")),
    }
}

/// Applies a layer for channels first to the call's input. It gets that and its shape.
pub fn on_image(
    call: &Call,
    c: &mut Composer,
    layer: impl FnOnce(&mut Composer, NodeId, &[usize]) -> Composed,
) -> Composed {
    let x = call.input()?;
    if c.shape(x).len() != rank(call) + 2 {
        return Err(invalid(format!("it cannot apply to a tensor of shape {:?}", c.shape(x))));
    }
    let layer = |c: &mut Composer, x| layer(c, x, &c.shape(x));
    if has_channels_first(call)? { layer(c, x) } else { channels_last(c, x, layer) }
}

/// The number of spatial axes.
pub fn rank(call: &Call) -> usize {
    if call.layer.class.contains("1D") { 1 } else { 2 }
}

/// A size for each spatial axis.
pub fn sizes(call: &Call, key: &str) -> Result<Option<Vec<usize>>, Diagnostic> {
    match call.list(key, rank(call))? {
        Some(list) if list.len() != rank(call) => Err(call.unsupported(key)),
        list => list.as_deref().map(axes::sizes).transpose(),
    }
}

pub fn window(call: &Call, size: &str) -> Result<Window, Diagnostic> {
    let padding = match call.or("padding", "valid")? {
        "valid" => Padding::Valid,
        "same" => Padding::Same,
        "causal" => Padding::Causal,
        _ => return Err(call.unsupported("padding")),
    };
    let kernel = sizes(call, size)?.unwrap_or_default();
    let strides = sizes(call, "strides")?.unwrap_or_else(|| kernel.clone());
    let dilations = sizes(call, "dilation_rate")?.unwrap_or(vec![1; rank(call)]);
    Window::new(&kernel, &strides, &dilations, padding)
}

pub fn max_pool(call: &Call, c: &mut Composer) -> Composed {
    let window = window(call, "pool_size")?;
    on_image(call, c, |c, x, shape| c.push(Op::MaxPool(window.over(shape)?), &[x]))
}

pub fn average_pool(call: &Call, c: &mut Composer) -> Composed {
    let window = window(call, "pool_size")?;
    on_image(call, c, |c, x, shape| c.average_pool(x, &window.over(shape)?))
}

pub fn global(call: &Call, c: &mut Composer, reduction: Reduction) -> Composed {
    let first = if has_channels_first(call)? { 2 } else { 1 };
    let spatial = (first..first + rank(call)).collect_vec();
    axes::reduce(c, call.input()?, &spatial, reduction, call.or("keepdims", false)?)
}

/// With a `sign` of -1, it crops.
pub fn pad(call: &Call, c: &mut Composer, key: &str, sign: i64) -> Composed {
    let amounts = call.constant(key)?;
    if amounts.len() != 2 * rank(call) {
        return Err(call.unsupported(key));
    }
    let amounts = amounts.iter().map(|&amount| sign * i64::from(amount as i32));
    let pads = [[0; 2]; 2].into_iter().chain(amounts.tuples().map(|(a, b)| [a, b])).collect_vec();
    on_image(call, c, |c, x, _| c.pad(x, &pads, Fill::Constant(0.0)))
}

pub fn centre(call: &Call, c: &mut Composer) -> Composed {
    let lengths = axes::sizes(&[call.get("height")?, call.get("width")?])?;
    on_image(call, c, |c, x, shape| {
        (2..).zip(lengths).try_fold(x, |x, (axis, length)| {
            let spare = shape[axis].checked_sub(length).ok_or_else(|| {
                Diagnostic::new("the crop is larger than its input", "use Resizing instead")
            })?;
            c.take(x, axis, spare / 2..spare / 2 + length)
        })
    })
}

pub fn upsample(call: &Call, c: &mut Composer) -> Composed {
    let factors = sizes(call, "size")?.unwrap_or_default();
    on_image(call, c, |c, x, shape| {
        let lengths = shape[2..].iter().zip(factors).map(|(length, factor)| length * factor);
        interpolate(call, c, x, &lengths.collect_vec())
    })
}

pub fn resize(call: &Call, c: &mut Composer) -> Composed {
    call.without(&["crop_to_aspect_ratio", "pad_to_aspect_ratio", "antialias"])?;
    call.ignore(["fill_mode", "fill_value"]);
    let lengths = axes::sizes(&[call.get("height")?, call.get("width")?])?;
    on_image(call, c, |c, x, _| interpolate(call, c, x, &lengths))
}

fn interpolate(call: &Call, c: &mut Composer, x: NodeId, lengths: &[usize]) -> Composed {
    match call.or("interpolation", "nearest")? {
        "nearest" => Sampling::CENTRES.nearest(c, x, lengths),
        "bilinear" => Sampling::CENTRES.bilinear(c, x, lengths),
        _ => Err(call.unsupported("interpolation")),
    }
}
