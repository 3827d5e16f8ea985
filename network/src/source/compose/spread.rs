//! Transposed convolution in sub-pixel form, which multiplies no inserted zeros: a convolution
//! with a filter for each pixel of a stride's block, then a depth-to-space and a crop.

use itertools::Itertools;
use ndarray::{Array2, Dimension, indices};

use super::{BlockOrder, Composed, Composer, invalid};
use crate::integer::Axis;
use crate::limits;
use crate::source::{Conv, NodeId, Op, Weights};

/// One axis of a transposed convolution. Tap `k` carries input `i` to output
/// `i * stride + k * dilation - crop`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spread {
    pub kernel: usize,
    pub stride: usize,
    pub dilation: usize,
    /// What frameworks call the padding before the axis.
    pub crop: i64,
    /// Of the result.
    pub length: usize,
}

/// One axis of the convolution that computes it.
struct Phases {
    window: Axis,
    /// For each tap of the original: its pixel of the block, and its tap of the window.
    taps: Vec<(usize, usize)>,
    /// Where the result starts among the blocks' pixels.
    start: usize,
}

impl Spread {
    fn is_sound(self) -> bool {
        let sizes = [self.kernel, self.stride, self.dilation, self.length];
        sizes.iter().all(|size| (1..=limits::ELEMENTS).contains(size))
            && self.crop.unsigned_abs() <= limits::ELEMENTS as u64
            && (self.kernel - 1) * self.dilation <= limits::ELEMENTS
    }

    fn phases(self, inputs: usize) -> Phases {
        let Self { kernel, stride, dilation, crop, length } = self;
        let reach = (kernel - 1) * dilation / stride;
        let spacing = if dilation.is_multiple_of(stride) { dilation / stride } else { 1 };
        let taps = (0..kernel).map(|tap| tap * dilation);
        let taps = taps.map(|at| (at % stride, (reach - at / stride) / spacing)).collect();
        let first = crop.div_euclid(stride as i64).min(reach as i64);
        let last = (crop + length as i64 - 1).div_euclid(stride as i64);
        let window = Axis {
            kernel: reach / spacing + 1,
            stride: 1,
            dilation: spacing,
            pad_before: (reach as i64 - first) as usize,
            pad_after: (last + 1 - inputs as i64).max(0) as usize,
        };
        Phases { window, taps, start: (crop - first * stride as i64) as usize }
    }
}

impl Composer<'_> {
    /// `weights` are laid out as a [`Conv`]'s, with a row for each output channel. Taps are in the
    /// frameworks' order, not flipped.
    pub fn conv_transpose(
        &mut self,
        x: NodeId,
        axes: &[Spread],
        groups: usize,
        weights: &Weights,
    ) -> Composed {
        let (shape, (filters, columns)) = (self.shape(x), weights.dim());
        let kernel = axes.iter().map(|axis| axis.kernel).collect_vec();
        let suits = shape.len() == axes.len() + 2
            && axes.iter().all(|axis| axis.is_sound())
            && groups > 0
            && shape[1].is_multiple_of(groups)
            && filters.is_multiple_of(groups)
            && columns == shape[1] / groups * limits::elements(&kernel)?;
        if !suits {
            return Err(invalid(format!(
                "its weights, strides and pads do not suit a tensor of shape {shape:?}"
            )));
        }
        let phases = axes.iter().zip(&shape[2..]).map(|(axis, &n)| axis.phases(n)).collect_vec();
        let block = axes.iter().map(|axis| axis.stride).collect_vec();
        let window = phases.iter().map(|axis| axis.window.kernel).collect_vec();
        let (pixels, taps) = (limits::elements(&block)?, limits::elements(&window)?);
        let channels = shape[1] / groups;
        limits::elements(&[filters, pixels, channels, taps])?;

        // Which of the original taps each pixel of the block has under each tap of the window.
        let mut origins = Array2::from_elem((pixels, taps), None);
        for (origin, at) in indices(&kernel[..]).into_iter().enumerate() {
            let place = (0..axes.len()).fold((0, 0), |(pixel, tap), axis| {
                let (phase, step) = phases[axis].taps[at.slice()[axis]];
                (pixel * block[axis] + phase, tap * window[axis] + step)
            });
            origins[place] = Some(origin);
        }
        // A pixel's channels leave together, unless a group's filters must stay together.
        let order = if groups == 1 { BlockOrder::Dcr } else { BlockOrder::Crd };
        let filter_and_pixel = |row: usize| match order {
            BlockOrder::Dcr => (row % filters, row / filters),
            BlockOrder::Crd => (row / pixels, row % pixels),
        };
        let source = |(row, column): (usize, usize)| {
            let (filter, pixel) = filter_and_pixel(row);
            let tap = origins[[pixel, column % taps]]?;
            Some([filter, column / taps * (columns / channels) + tap])
        };
        let dim = (filters * pixels, channels * taps);
        let weights = match weights {
            Weights::Float(values) => Weights::Float(Array2::from_shape_fn(dim, |at| {
                source(at).map_or(0.0, |i| values[i])
            })),
            Weights::Quantised { codes, scales } => Weights::Quantised {
                codes: Array2::from_shape_fn(dim, |at| source(at).map_or(0, |i| codes[i])),
                scales: (0..dim.0).map(|row| scales[filter_and_pixel(row).0]).collect(),
            },
        };

        let windows = phases.iter().map(|axis| axis.window).collect();
        let y = self.push(Op::Conv(Conv { axes: windows, groups, weights }), &[x])?;
        let mut pixels = self.part("pixels");
        let y = pixels.depth_to_space(y, &block, order)?;
        phases.iter().zip(axes).zip(2..).try_fold(y, |y, ((phases, spread), axis)| {
            pixels.take(y, axis, phases.start..phases.start + spread.length)
        })
    }
}
