//! The attributes that all sliding windows share.

use super::invalid;
use crate::integer::Axis;
use crate::onnx::attributes::{Attributes, missing, unsupported};
use crate::onnx::constant::sizes;
use crate::source::compose::{Spread, same_padding, with_partial_window};
use crate::{Diagnostic, limits};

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

pub struct Geometry {
    kernel: Option<Vec<usize>>,
    strides: Option<Vec<usize>>,
    dilations: Option<Vec<usize>>,
    pads: Option<Vec<usize>>,
    padding: Padding,
}

pub fn size_list(node: &mut Attributes, name: &str) -> Result<Option<Vec<usize>>, Diagnostic> {
    node.ints(name)?.map(|list| sizes(&list)).transpose()
}

impl Geometry {
    pub fn read(node: &mut Attributes) -> Result<Self, Diagnostic> {
        let (kernel, pads) = (size_list(node, "kernel_shape")?, size_list(node, "pads")?);
        let (strides, dilations) = (size_list(node, "strides")?, size_list(node, "dilations")?);
        let padding = node.choice("auto_pad", AUTO_PAD)?.unwrap_or(Padding::Explicit);
        if padding != Padding::Explicit && pads.iter().flatten().any(|&pad| pad > 0) {
            return Err(invalid("it has both auto_pad and pads"));
        }
        Ok(Self { kernel, strides, dilations, pads, padding })
    }

    /// The kernel of a convolution's `weights`, or else the stated one.
    pub fn kernel(&self, weights: Option<&[usize]>) -> Result<Vec<usize>, Diagnostic> {
        let kernel = weights.or(self.kernel.as_deref()).ok_or_else(|| missing("kernel_shape"))?;
        if self.kernel.as_ref().is_some_and(|stated| stated != kernel) {
            return Err(invalid(format!("kernel_shape is not its weights' {kernel:?}")));
        }
        match kernel.len() {
            1 | 2 => Ok(kernel.to_vec()),
            _ => Err(unsupported("kernel_shape", kernel, "a window of one or two axes")),
        }
    }

    pub fn axes(&self, kernel: &[usize], shape: &[usize]) -> Result<Vec<Axis>, Diagnostic> {
        let padded = |(axis, &length): (Axis, &usize)| match self.padding {
            Padding::Same { extra_after } => same_padding(axis, length, extra_after),
            _ => axis,
        };
        Ok(self.stated_axes(kernel, shape)?.into_iter().zip(&shape[2..]).map(padded).collect())
    }

    /// A pool's windows in ceil mode.
    pub fn rounded_up(&self, axes: &[Axis], shape: &[usize]) -> Result<Vec<Axis>, Diagnostic> {
        let lengths = axes.iter().zip(&shape[2..]);
        let rounded: Vec<_> = lengths.map(|(&axis, &n)| with_partial_window(axis, n)).collect();
        // The specification and the runtimes disagree on this case.
        if self.padding == Padding::Valid && rounded != axes {
            return Err(unsupported("ceil_mode", 1, "explicit pads, not auto_pad = VALID"));
        }
        Ok(rounded)
    }

    /// The axes of a transposed convolution, with its `output_padding` and `output_shape`.
    pub fn spreads(
        &self,
        kernel: &[usize],
        shape: &[usize],
        extra: Option<&[usize]>,
        lengths: Option<&[usize]>,
    ) -> Result<Vec<Spread>, Diagnostic> {
        let (axes, rank) = (self.stated_axes(kernel, shape)?, kernel.len());
        let extra = checked("output_padding", extra, rank, 0)?;
        // Some exporters state the batch and the channels too.
        let lengths = lengths.map(|all| if all.len() == rank + 2 { &all[2..] } else { all });
        let lengths =
            lengths.map(|list| checked("output_shape", Some(list), rank, 1)).transpose()?;
        let spread = |(index, axis): (usize, &Axis)| {
            let Axis { kernel, stride, dilation, pad_before, pad_after } = *axis;
            let full = (shape[index + 2] - 1) * stride + axis.extent() + extra[index];
            let is_same = matches!(self.padding, Padding::Same { .. });
            let stated = lengths.as_ref().map(|lengths| lengths[index]);
            let (crop, length) = match stated.or(is_same.then(|| shape[index + 2] * stride)) {
                Some(length) => {
                    let total = full.saturating_sub(length);
                    let extra_after = self.padding == Padding::Same { extra_after: true };
                    // The specification and the runtimes disagree where there is too little to crop.
                    if length > full && stated.is_none() {
                        return Err(unsupported(
                            "auto_pad",
                            "SAME",
                            "a kernel as long as the stride",
                        ));
                    }
                    (if extra_after { total / 2 } else { total.div_ceil(2) }, length)
                }
                None => (pad_before, full.saturating_sub(pad_before + pad_after)),
            };
            Ok(Spread { kernel, stride, dilation, crop: crop as i64, length })
        };
        axes.iter().enumerate().map(spread).collect()
    }

    fn stated_axes(&self, kernel: &[usize], shape: &[usize]) -> Result<Vec<Axis>, Diagnostic> {
        let rank = kernel.len();
        if shape.len() != rank + 2 || shape.contains(&0) {
            return Err(invalid(format!(
                "a {rank}-D window cannot slide over the shape {shape:?}"
            )));
        }
        let kernel = checked("kernel_shape", Some(kernel), rank, 1)?;
        let strides = checked("strides", self.strides.as_deref(), rank, 1)?;
        let dilations = checked("dilations", self.dilations.as_deref(), rank, 1)?;
        let pads = checked("pads", self.pads.as_deref(), 2 * rank, 0)?;
        let axis = |i: usize| {
            let (kernel, stride, dilation) = (kernel[i], strides[i], dilations[i]);
            Axis { kernel, stride, dilation, pad_before: pads[i], pad_after: pads[rank + i] }
        };
        Ok((0..rank).map(axis).collect())
    }
}

/// A list of this length, whose default is also its least value.
fn checked(
    name: &str,
    list: Option<&[usize]>,
    length: usize,
    least: usize,
) -> Result<Vec<usize>, Diagnostic> {
    let (list, most) = (list.map_or(vec![least; length], <[usize]>::to_vec), limits::ELEMENTS);
    if list.len() == length && list.iter().all(|x| (least..=most).contains(x)) {
        return Ok(list);
    }
    Err(unsupported(name, list, &format!("{length} number(s) from {least} to {most}")))
}
