//! Convolution and pooling.

use super::broadcast::{along, pointwise};
use super::{invalid, linear};
use crate::integer::Axis;
use crate::onnx::attributes::{Attributes, missing, unsupported};
use crate::onnx::call::Imported;
use crate::onnx::constant::sizes;
use crate::scalar::Step;
use crate::source::{Conv, Op};
use crate::{Diagnostic, limits};

pub fn conv(mut node: Attributes) -> Imported {
    let geometry = Geometry::read(&mut node)?;
    let groups = node.int("group")?.unwrap_or(1);
    let groups = usize::try_from(groups).ok().filter(|&groups| groups > 0);
    let groups = groups.ok_or_else(|| invalid("the number of groups is not positive"))?;
    let call = node.finish()?;
    let (filters, bias) = (call.constant(1)?, call.optional(2)?);
    let &[outputs, inputs, ref kernel @ ..] = filters.shape() else {
        return Err(invalid(format!("its weights have the shape {:?}", filters.shape())).into());
    };
    if geometry.kernel.as_ref().is_some_and(|stated| stated != kernel) {
        return Err(invalid(format!("kernel_shape is not its weights' {kernel:?}")).into());
    }
    if bias.as_ref().is_some_and(|bias| bias.shape() != [outputs]) {
        return Err(invalid(format!("its bias is not a list of {outputs} values")).into());
    }
    check_spatial_rank(kernel)?;
    let (x, pads) = call.padded(0)?;
    let mut shape = call.shape(&x);
    shape.iter_mut().skip(2).zip(&pads).for_each(|(size, [before, after])| *size += before + after);
    let mut axes = geometry.axes(kernel, &shape)?;
    for (axis, [before, after]) in axes.iter_mut().zip(pads) {
        axis.pad_before += before;
        axis.pad_after += after;
    }
    let rows = filters.values.to_shape(vec![outputs, inputs * kernel.iter().product::<usize>()]);
    let rows = filters.rearranged(rows.map_err(Diagnostic::internal)?.into_owned());
    let y =
        call.apply(Op::Conv(Conv { axes, groups, weights: linear::weights(&rows, &x)? }), &x)?;
    let Some(bias) = bias else { return Ok(y) };
    let bias = along(bias.values, 1, kernel.len() + 2);
    pointwise(call, &y, [bias.view()], |[bias]| vec![Step::Add(bias)])
}

pub fn max_pool(mut node: Attributes) -> Imported {
    let geometry = Geometry::read(&mut node)?;
    let ceil_mode = node.flag("ceil_mode", false)?;
    // It numbers the positions in the second output, which nothing may read.
    node.irrelevant(&["storage_order"]);
    let call = node.finish()?;
    let kernel = geometry.kernel.as_ref().ok_or_else(|| missing("kernel_shape"))?;
    check_spatial_rank(kernel)?;
    let x = call.value(0)?;
    let shape = call.shape(&x);
    let mut axes = geometry.axes(kernel, &shape)?;
    if ceil_mode {
        let rounded: Vec<_> = axes.iter().zip(&shape[2..]).map(|(&a, &n)| round_up(a, n)).collect();
        // The specification and the runtimes disagree on this case.
        if geometry.padding == Padding::Valid && rounded != axes {
            return Err(unsupported("ceil_mode", 1, "explicit pads, not auto_pad = VALID").into());
        }
        axes = rounded;
    }
    call.apply(Op::MaxPool(axes), &x)
}

/// Pads the end so that a last, partial window counts, unless it would start past the data.
fn round_up(axis: Axis, length: usize) -> Axis {
    let data_end = axis.pad_before + length;
    let slack = (data_end + axis.pad_after).saturating_sub(axis.extent());
    let mut last_start = slack.next_multiple_of(axis.stride);
    if last_start >= data_end {
        last_start -= axis.stride;
    }
    Axis { pad_after: (last_start + axis.extent()).saturating_sub(data_end), ..axis }
}

fn check_spatial_rank(kernel: &[usize]) -> Result<(), Diagnostic> {
    match kernel.len() {
        1 | 2 => Ok(()),
        _ => Err(unsupported("kernel_shape", kernel, "a window of one or two axes")),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Padding {
    Explicit,
    Valid,
    /// As many outputs as strides fit the input; an odd pixel goes after the data, or before it.
    Same {
        extra_after: bool,
    },
}

const AUTO_PAD: &[(&str, Padding)] = &[
    ("NOTSET", Padding::Explicit),
    ("VALID", Padding::Valid),
    ("SAME_UPPER", Padding::Same { extra_after: true }),
    ("SAME_LOWER", Padding::Same { extra_after: false }),
];

/// The attributes that all sliding windows share.
struct Geometry {
    kernel: Option<Vec<usize>>,
    strides: Option<Vec<usize>>,
    dilations: Option<Vec<usize>>,
    pads: Option<Vec<usize>>,
    padding: Padding,
}

impl Geometry {
    fn read(node: &mut Attributes) -> Result<Self, Diagnostic> {
        let mut list = |name| node.ints(name)?.map(|list| sizes(&list)).transpose();
        let (kernel, pads) = (list("kernel_shape")?, list("pads")?);
        let (strides, dilations) = (list("strides")?, list("dilations")?);
        let padding = node.choice("auto_pad", AUTO_PAD)?.unwrap_or(Padding::Explicit);
        if padding != Padding::Explicit && pads.iter().flatten().any(|&pad| pad > 0) {
            return Err(invalid("it has both auto_pad and pads"));
        }
        Ok(Self { kernel, strides, dilations, pads, padding })
    }

    fn axes(&self, kernel: &[usize], shape: &[usize]) -> Result<Vec<Axis>, Diagnostic> {
        let rank = kernel.len();
        if shape.len() != rank + 2 || shape.contains(&0) {
            return Err(invalid(format!(
                "a {rank}-D window cannot slide over the shape {shape:?}"
            )));
        }
        // Each list's default is also its least value.
        let checked = |name: &str, list: Option<&[usize]>, length: usize, least: usize| {
            let list = list.map_or(vec![least; length], <[usize]>::to_vec);
            let most = limits::ELEMENTS;
            if list.len() == length && list.iter().all(|x| (least..=most).contains(x)) {
                return Ok(list);
            }
            Err(unsupported(name, list, &format!("{length} number(s) from {least} to {most}")))
        };
        let kernel = checked("kernel_shape", Some(kernel), rank, 1)?;
        let strides = checked("strides", self.strides.as_deref(), rank, 1)?;
        let dilations = checked("dilations", self.dilations.as_deref(), rank, 1)?;
        let pads = checked("pads", self.pads.as_deref(), 2 * rank, 0)?;
        let axis = |i: usize| {
            let (kernel, stride, dilation) = (kernel[i], strides[i], dilations[i]);
            let axis =
                Axis { kernel, stride, dilation, pad_before: pads[i], pad_after: pads[rank + i] };
            let Padding::Same { extra_after } = self.padding else { return axis };
            let length = shape[i + 2];
            let total = ((length - 1) / stride * stride + axis.extent()).saturating_sub(length);
            let pad_before = if extra_after { total / 2 } else { total.div_ceil(2) };
            Axis { pad_before, pad_after: total - pad_before, ..axis }
        };
        Ok((0..rank).map(axis).collect())
    }
}
