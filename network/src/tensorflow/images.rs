//! Windows and resizing, which the source graph has with channels first.

use itertools::Itertools;
use ndarray::{Array2, ArrayD};

use crate::integer::Axis;
use crate::source::compose::{
    Composed, Composer, Coordinates, Interpolation, Spread, Stretch, invalid, same_padding,
};
use crate::source::{NodeId, Op, Weights};
use crate::{Custom, Diagnostic};

/// Applies a layer for channels first to a tensor that has them last.
pub fn channels_last(
    c: &mut Composer,
    x: NodeId,
    layer: impl FnOnce(&mut Composer, NodeId) -> Composed,
) -> Composed {
    let last = c.shape(x).len().max(2) - 1;
    let x = c.move_axis(x, last, 1)?;
    let y = layer(c, x)?;
    c.move_axis(y, 1, last)
}

/// The user's function of each pixel's channels, which come last.
pub fn custom(c: &mut Composer, x: NodeId, custom: &Custom) -> Composed {
    channels_last(c, x, |c, x| c.push(Op::Custom(custom.clone()), &[x]))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Padding {
    Valid,
    Same,
    Causal,
}

/// A window's size, stride and dilation on each spatial axis. None is zero, or past the limits.
#[derive(Clone, Debug)]
pub struct Window {
    axes: Vec<Axis>,
    padding: Padding,
}

impl Window {
    pub fn new(
        kernel: &[usize],
        strides: &[usize],
        dilations: &[usize],
        padding: Padding,
    ) -> Result<Self, Diagnostic> {
        let is_sound = |list: &&[usize]| {
            let in_range = |size| (1..=crate::limits::GATHERED).contains(size);
            list.len() == kernel.len() && list.iter().all(in_range)
        };
        if ![kernel, strides, dilations].iter().all(is_sound) {
            return Err(invalid(format!(
                "no window has the size {kernel:?}, strides {strides:?} and dilations {dilations:?}"
            )));
        }
        let axis = |(&kernel, &stride, &dilation)| Axis { kernel, stride, dilation, ..Axis::POINT };
        Ok(Self { axes: itertools::izip!(kernel, strides, dilations).map(axis).collect(), padding })
    }

    /// With its padding, on an image that has its channels first.
    pub fn over(&self, shape: &[usize]) -> Result<Vec<Axis>, Diagnostic> {
        match shape {
            [_, _, lengths @ ..] if lengths.len() == self.axes.len() => Ok(self.padded(lengths)),
            _ => Err(invalid(format!(
                "a {}-D window cannot apply to a tensor of {} axes",
                self.axes.len(),
                shape.len()
            ))),
        }
    }

    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    fn padded(&self, lengths: &[usize]) -> Vec<Axis> {
        let padded = |(&axis, &length): (&Axis, &usize)| match self.padding {
            Padding::Valid => axis,
            Padding::Same => same_padding(axis, length, true),
            Padding::Causal => Axis { pad_before: axis.extent() - 1, ..axis },
        };
        self.axes.iter().zip(lengths).map(padded).collect()
    }

    /// The transpose of the convolution that has this window on an image of these lengths.
    pub fn spread(
        &self,
        c: &mut Composer,
        x: NodeId,
        lengths: &[usize],
        weights: &Weights,
    ) -> Composed {
        let spread = |(axis, &length): (Axis, _)| {
            let Axis { kernel, stride, dilation, pad_before, .. } = axis;
            Spread { kernel, stride, dilation, crop: pad_before as i64, length }
        };
        let axes = self.padded(lengths).into_iter().zip(lengths).map(spread).collect_vec();
        c.conv_transpose(x, &axes, 1, weights)
    }
}

/// A kernel as a matrix. In `order`, the first `outputs` axes make the rows, and then come the
/// input channels and the taps.
pub fn matrix(
    kernel: ArrayD<f64>,
    order: &[usize],
    outputs: usize,
) -> Result<Array2<f64>, Diagnostic> {
    if kernel.ndim() != order.len() || kernel.is_empty() {
        return Err(invalid(format!("its weights have the shape {:?}", kernel.shape())));
    }
    let kernel = kernel.permuted_axes(order);
    let rows: usize = kernel.shape()[..outputs].iter().product();
    let values = kernel.iter().copied().collect();
    Array2::from_shape_vec((rows, kernel.len() / rows), values).map_err(Diagnostic::internal)
}

/// Where a resized image's pixels lie among the old ones.
#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    pub align_corners: bool,
    pub half_pixel: bool,
}

impl Sampling {
    pub const CENTRES: Self = Self { align_corners: false, half_pixel: true };

    /// To these lengths of the axes after the channels. Places are float32, which decides ties.
    pub fn nearest(self, c: &mut Composer, x: NodeId, lengths: &[usize]) -> Composed {
        stretches(c, x, lengths)?.into_iter().try_fold(x, |x, Stretch { axis, length, .. }| {
            let old = c.shape(x)[axis];
            let ends = usize::from(self.align_corners && length > 1);
            let scale = (old - ends) as f32 / (length - ends) as f32;
            let source = |new: usize| {
                let place = (new as f32 + if self.half_pixel { 0.5 } else { 0.0 }) * scale;
                (if self.align_corners { place.round() } else { place } as usize).min(old - 1)
            };
            c.take(x, axis, (0..length).map(source))
        })
    }

    pub fn bilinear(self, c: &mut Composer, x: NodeId, lengths: &[usize]) -> Composed {
        let coordinates = match (self.align_corners, self.half_pixel) {
            (true, true) => return Err(invalid("it aligns both corners and centres")),
            (true, false) => Coordinates::AlignCorners,
            (false, true) => Coordinates::HalfPixel,
            (false, false) => Coordinates::Asymmetric,
        };
        let linear = Interpolation::Linear { antialias: false, exclude_outside: false };
        c.resize(x, &stretches(c, x, lengths)?, coordinates, linear)
    }
}

fn stretches(c: &Composer, x: NodeId, lengths: &[usize]) -> Result<Vec<Stretch>, Diagnostic> {
    let shape = c.shape(x);
    if shape.len() != lengths.len() + 2 {
        return Err(invalid(format!(
            "a tensor of shape {shape:?} cannot get the size {lengths:?}"
        )));
    }
    let stretch = |(axis, &length): (usize, &usize)| Stretch {
        axis,
        length,
        scale: length as f64 / shape[axis] as f64,
    };
    Ok((2..).zip(lengths).map(stretch).collect())
}
