//! Resizing: a selection, a depthwise sub-pixel convolution, or a matrix along each axis.

use itertools::Itertools;
use ndarray::{Array2, ArrayView2, Axis};

use super::{Composed, Composer, Fill, Spread, invalid};
use crate::source::{NodeId, Op, Weights};
use crate::{grid, limits};

/// The inputs of one output, each with its weight.
type Taps = Vec<(i64, f64)>;

/// One axis's new size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stretch {
    pub axis: usize,
    pub length: usize,
    /// The new length over the old, or the model's own factor, of which `length` is the floor.
    pub scale: f64,
}

/// Where an output pixel lies among the input's, by ONNX's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coordinates {
    HalfPixel,
    /// As `HalfPixel`, centred where the length was rounded.
    HalfPixelSymmetric,
    /// As `HalfPixel`, but a lone output lies on the first input.
    PytorchHalfPixel,
    AlignCorners,
    Asymmetric,
    /// `(output + 0.5) / scale`
    TfHalfPixelForNearest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nearest {
    HalfDown,
    HalfUp,
    Floor,
    Ceil,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Interpolation {
    Nearest(Nearest),
    /// `antialias` widens the filter of an axis that shrinks. `exclude_outside` gives no weight to
    /// places past an edge, which otherwise repeat it.
    Linear {
        antialias: bool,
        exclude_outside: bool,
    },
    /// `a` is the filter's slope at a distance of one pixel.
    Cubic {
        a: f64,
        antialias: bool,
        exclude_outside: bool,
    },
}

impl Coordinates {
    fn place(self, output: usize, old: usize, Stretch { length, scale, .. }: Stretch) -> f64 {
        let (output, old) = (output as f64, old as f64);
        let centred = (output + 0.5) / scale - 0.5;
        let place = match self {
            Self::PytorchHalfPixel | Self::AlignCorners if length == 1 => 0.0,
            Self::HalfPixel | Self::PytorchHalfPixel => centred,
            Self::HalfPixelSymmetric => centred + (old - length as f64 / scale) / 2.0,
            Self::AlignCorners => output * (old - 1.0) / (length - 1) as f64,
            Self::Asymmetric => output / scale,
            Self::TfHalfPixelForNearest => centred + 0.5,
        };
        // A scale's own rounding must not decide a tie.
        let tie = (2.0 * place).round() / 2.0;
        if (place - tie).abs() <= grid::FLOAT32_NOISE * (tie.abs() + 1.0) { tie } else { place }
    }
}

impl Interpolation {
    /// The inputs that make a place's value, with their weights. They may lie past an edge.
    fn taps(self, place: f64, old: usize, scale: f64) -> Taps {
        let (radius, antialias, exclude_outside) = match self {
            Self::Nearest(rule) => {
                let index = match rule {
                    Nearest::HalfDown => (place - 0.5).ceil(),
                    Nearest::HalfUp => (place + 0.5).floor(),
                    Nearest::Floor => place.floor(),
                    Nearest::Ceil => place.ceil(),
                };
                return vec![(index as i64, 1.0)];
            }
            Self::Linear { antialias, exclude_outside } => (1.0, antialias, exclude_outside),
            Self::Cubic { antialias, exclude_outside, .. } => (2.0, antialias, exclude_outside),
        };
        let width = if antialias { scale.recip().clamp(1.0, 2.0 * old as f64) } else { 1.0 };
        let weight = |d: f64| match self {
            Self::Cubic { a, .. } if d <= 1.0 => ((a + 2.0) * d - (a + 3.0)) * d * d + 1.0,
            Self::Cubic { a, .. } => a * (((d - 5.0) * d + 8.0) * d - 4.0),
            _ => 1.0 - d,
        };
        let span = (place - radius * width).ceil() as i64..=(place + radius * width).floor() as i64;
        let taps = span
            .filter(|index| !exclude_outside || (0..old as i64).contains(index))
            .map(|index| (index, weight((index as f64 - place).abs() / width)))
            .filter(|(_, weight)| weight.abs() > grid::FLOAT64_NOISE)
            .collect_vec();
        let sum: f64 = taps.iter().map(|(_, weight)| weight).sum();
        taps.into_iter().map(|(index, weight)| (index, weight / sum)).collect()
    }
}

/// The taps of each output along one axis.
struct Filter {
    axis: usize,
    old: usize,
    taps: Vec<Taps>,
}

impl Filter {
    fn clamp(&self, index: i64) -> usize {
        index.clamp(0, self.old as i64 - 1) as usize
    }

    /// The whole factor after which the taps repeat, one input further on.
    fn period(&self) -> Option<usize> {
        let factor = self.taps.len() / self.old;
        let follows = |(a, b): (&Taps, &Taps)| {
            a.len() == b.len()
                && a.iter().zip(b).all(|(a, b)| a.0 + 1 == b.0 && (a.1 - b.1).abs() < 1e-9)
        };
        let repeats = self.taps.iter().zip(&self.taps[factor..]).all(follows);
        (factor * self.old == self.taps.len() && repeats).then_some(factor)
    }

    /// As a transposed convolution of the input with its edges repeated: those pads, the axis and
    /// the kernel.
    fn spread(&self) -> Option<([i64; 2], Spread, Vec<f64>)> {
        let stride = self.period()?;
        let taps = (0..).zip(&self.taps[..stride]).flat_map(|(output, taps)| {
            taps.iter().map(move |&(index, weight)| (index, output - index * stride as i64, weight))
        });
        let (first, last) = taps.clone().map(|tap| tap.0).minmax().into_option()?;
        let (least, most) = taps.clone().map(|tap| tap.1).minmax().into_option()?;
        let mut kernel = vec![0.0; (most - least + 1) as usize];
        taps.for_each(|(_, offset, weight)| kernel[(offset - least) as usize] = weight);
        let pads = [(-first).max(0), last.max(0)];
        let (crop, length) = (pads[0] * stride as i64 - least, self.taps.len());
        Some((pads, Spread { kernel: kernel.len(), stride, dilation: 1, crop, length }, kernel))
    }
}

impl Composer<'_> {
    pub fn resize(
        &mut self,
        mut x: NodeId,
        stretches: &[Stretch],
        coordinates: Coordinates,
        interpolation: Interpolation,
    ) -> Composed {
        let mut filters = Vec::new();
        for &stretch in stretches {
            let (Stretch { axis, length, scale }, old) = (stretch, self.length(x, stretch.axis)?);
            if length == 0 || !(scale.is_finite() && (scale * old as f64) >= 0.5) {
                return Err(invalid(format!("a scale of {scale} leaves nothing of axis {axis}")));
            }
            limits::product(&[length], limits::CHANNELS)
                .ok_or_else(|| limits::exceeded("a resized axis", limits::CHANNELS, "entries"))?;
            if length == old && scale == 1.0 {
                continue;
            }
            let places = (0..length).map(|output| coordinates.place(output, old, stretch));
            let taps = places.map(|place| interpolation.taps(place, old, scale)).collect();
            let filter = Filter { axis, old, taps };
            if filter.taps.iter().all(|taps| taps.len() == 1) {
                x = self.take(x, axis, filter.taps.iter().map(|taps| filter.clamp(taps[0].0)))?;
            } else {
                filters.push(filter);
            }
        }
        let is_image = matches!(self.shape(x).len(), 3 | 4);
        let (regular, others): (Vec<_>, Vec<_>) = (filters.into_iter())
            .partition(|filter| is_image && filter.axis >= 2 && filter.period().is_some());
        for filter in &others {
            x = self.part(&format!("axis{}", filter.axis)).resize_by_matrix(x, filter)?;
        }
        if regular.is_empty() { Ok(x) } else { self.resize_by_convolution(x, &regular) }
    }

    fn resize_by_matrix(&mut self, x: NodeId, filter: &Filter) -> Composed {
        let dim = [filter.taps.len(), filter.old];
        limits::elements(&dim)?;
        let mut matrix = Array2::zeros(dim);
        for (output, taps) in filter.taps.iter().enumerate() {
            for &(index, weight) in taps {
                matrix[[output, filter.clamp(index)]] += weight;
            }
        }
        let last = self.shape(x).len() - 1;
        let x = self.move_axis(x, filter.axis, last)?;
        let y = self.push(Op::Dense(on_one_grid(matrix.view())), &[x])?;
        self.move_axis(y, last, filter.axis)
    }

    fn resize_by_convolution(&mut self, x: NodeId, filters: &[Filter]) -> Composed {
        let shape = self.shape(x);
        let (mut pads, mut axes, mut kernel) = (vec![[0; 2]; 2], Vec::new(), vec![1.0]);
        for (axis, &length) in shape.iter().enumerate().skip(2) {
            let unchanged = Spread { kernel: 1, stride: 1, dilation: 1, crop: 0, length };
            let spread = filters.iter().find(|filter| filter.axis == axis).and_then(Filter::spread);
            let (pad, spread, taps) = spread.unwrap_or(([0; 2], unchanged, vec![1.0]));
            limits::elements(&[shape[1], kernel.len(), taps.len()])?;
            kernel = kernel.iter().cartesian_product(&taps).map(|(a, b)| a * b).collect();
            pads.push(pad);
            axes.push(spread);
        }
        let padded = self.part("edges").pad(x, &pads, Fill::Edge)?;
        let rows =
            ndarray::aview1(&kernel).insert_axis(Axis(0)).select(Axis(0), &vec![0; shape[1]]);
        self.conv_transpose(padded, &axes, shape[1], &on_one_grid(rows.view()))
    }
}

/// With one scale for all rows, so that no gain depends on the pixel.
fn on_one_grid(matrix: ArrayView2<f64>) -> Weights {
    let flat = matrix.flatten().insert_axis(Axis(0));
    match Weights::recognise(flat.view(), false) {
        Weights::Quantised { codes, scales } => Weights::Quantised {
            codes: codes.to_shape(matrix.dim()).expect("as many codes as values").into_owned(),
            scales: vec![scales[0]; matrix.nrows()],
        },
        Weights::Float(_) => Weights::Float(matrix.to_owned()),
    }
}
