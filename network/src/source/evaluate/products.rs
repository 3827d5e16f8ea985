//! Dense layers, convolutions and pools on a batch, with the products left to a matrix library.

use itertools::{iproduct, izip};
use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, Array3, ArrayViewD, ArrayViewMut2, Axis as Dimension, CowArray, Ix2};

use crate::integer::Axis;
use crate::source::{Conv, Op, Weights};

/// Values that are gathered at a time.
const TILE: usize = 1 << 16;

/// Where the windows fall on one channel's plane.
struct Windows {
    axes: [Axis; 2],
    lengths: [usize; 2],
    positions: [usize; 2],
}

impl Windows {
    fn over(axes: &[Axis], x: &ArrayViewD<f64>) -> Self {
        let (axes, lengths) = match (axes, &x.shape()[3..]) {
            (&[rows, columns], &[height, width]) => ([rows, columns], [height, width]),
            (axes, lengths) => ([Axis::POINT, axes[0]], [1, lengths[0]]),
        };
        let positions = [0, 1].map(|n| axes[n].positions(lengths[n]).expect("a verified window"));
        Self { axes, lengths, positions }
    }

    fn plane(&self) -> usize {
        self.lengths[0] * self.lengths[1]
    }

    fn count(&self) -> usize {
        self.positions[0] * self.positions[1]
    }

    fn taps(&self) -> usize {
        self.axes[0].kernel * self.axes[1].kernel
    }

    /// For each tap, row by row, what it meets at each of these positions. `None` is padding.
    fn places(&self, positions: impl Iterator<Item = usize> + Clone) -> Vec<Option<usize>> {
        let ([rows, columns], [height, width]) = (self.axes, self.lengths);
        let positions = positions.map(|at| (at / self.positions[1], at % self.positions[1]));
        let places = iproduct!(0..rows.kernel, 0..columns.kernel, positions);
        let place = |(row, column, (y, x))| {
            Some(rows.index(y, row, height)? * width + columns.index(x, column, width)?)
        };
        places.map(place).collect()
    }

    /// The positions in runs, for each of which `channels` planes gather about a tile.
    fn tiles(&self, channels: usize) -> impl Iterator<Item = std::ops::Range<usize>> + use<> {
        let (size, count) = ((TILE / (channels * self.taps())).max(16), self.count());
        (0..count).step_by(size).map(move |first| first..count.min(first + size))
    }

    /// Appends what each of the planes holds at these places.
    fn gather(&self, planes: &[f64], places: &[Option<usize>], values: &mut Vec<f64>) {
        for plane in planes.chunks(self.plane()) {
            values.extend(places.iter().map(|place| place.map_or(0.0, |place| plane[place])));
        }
    }
}

/// Codes stay whole until the sum is complete, which keeps it exact for all but the widest.
fn factors(weights: &Weights) -> (CowArray<'_, f64, Ix2>, &[f64]) {
    match weights {
        Weights::Quantised { codes, scales } => (codes.mapv(f64::from).into(), scales),
        Weights::Float(values) => (values.into(), &[]),
    }
}

fn scale(mut sums: ArrayViewMut2<f64>, scales: &[f64]) {
    sums.rows_mut().into_iter().zip(scales).for_each(|(mut row, &scale)| row *= scale);
}

/// One row for each vector of the operand.
pub fn multiply(weights: &Weights, x: &ArrayViewD<f64>) -> Array2<f64> {
    let ((matrix, scales), columns) = (factors(weights), weights.dim().1);
    let vectors = x.to_shape((x.len() / columns, columns)).expect("whole vectors");
    let mut sums = vectors.dot(&matrix.t());
    scale(sums.view_mut().reversed_axes(), scales);
    sums
}

/// By sample, filter and position.
pub fn convolve(conv: &Conv, x: &ArrayViewD<f64>) -> Array3<f64> {
    let (windows, (matrix, scales)) = (Windows::over(&conv.axes, x), factors(&conv.weights));
    let (channels, filters) = (x.shape()[2] / conv.groups, matrix.nrows() / conv.groups);
    let mut result = Array3::zeros((x.shape()[0] * x.shape()[1], matrix.nrows(), windows.count()));
    let x = x.flatten();
    let x = x.as_slice().expect("a flat array");
    for tile in windows.tiles(channels) {
        let places = windows.places(tile.clone());
        let mut groups = x.chunks(channels * windows.plane());
        for mut image in result.slice_axis_mut(Dimension(2), tile.clone().into()).outer_iter_mut() {
            let matrices = matrix.axis_chunks_iter(Dimension(0), filters);
            let sums = image.axis_chunks_iter_mut(Dimension(0), filters);
            for (matrix, mut sums, planes) in izip!(matrices, sums, &mut groups) {
                let mut values = Vec::with_capacity(channels * places.len());
                windows.gather(planes, &places, &mut values);
                let patches = Array2::from_shape_vec((matrix.ncols(), tile.len()), values);
                general_mat_mul(1.0, &matrix, &patches.expect("whole patches"), 0.0, &mut sums);
            }
            scale(image, scales);
        }
    }
    result
}

/// By plane and position. Padding takes no part.
pub fn pool(
    axes: &[Axis],
    x: &ArrayViewD<f64>,
    start: f64,
    join: impl Fn(f64, f64) -> f64,
) -> Array2<f64> {
    let windows = Windows::over(axes, x);
    let mut result = Array2::from_elem((x.len() / windows.plane(), windows.count()), start);
    let x = x.flatten();
    for tile in windows.tiles(1) {
        let places = windows.places(tile.clone());
        let planes = x.as_slice().expect("a flat array").chunks(windows.plane());
        let results = result.as_slice_mut().expect("a new array").chunks_mut(windows.count());
        for (plane, results) in planes.zip(results) {
            for tap in places.chunks(tile.len()) {
                for (result, place) in results[tile.clone()].iter_mut().zip(tap) {
                    *result = place.map_or(*result, |place| join(*result, plane[place]));
                }
            }
        }
    }
    result
}

/// The vectors that a layer's weights meet in a batch, with the columns of all groups side by side.
pub struct Patches<'x> {
    values: CowArray<'x, f64, ndarray::Ix1>,
    /// Values in an image or a vector.
    size: usize,
    windows: Option<Windows>,
}

impl<'x> Patches<'x> {
    pub fn new(op: &Op, x: &'x ArrayViewD<f64>) -> Option<Self> {
        let (size, windows) = match op {
            Op::Conv(conv) => (x.shape()[2..].iter().product(), Some(Windows::over(&conv.axes, x))),
            Op::Dense(weights) => (weights.dim().1, None),
            _ => return None,
        };
        Some(Self { values: x.flatten(), size, windows })
    }

    pub fn count(&self) -> usize {
        self.values.len() / self.size * self.windows.as_ref().map_or(1, Windows::count)
    }

    pub fn get(&self, index: usize) -> Vec<f64> {
        let values = self.values.as_slice().expect("a flat array");
        let part = |index: usize| &values[index * self.size..][..self.size];
        let Some(windows) = &self.windows else { return part(index).to_vec() };
        let (places, mut patch) = (windows.places([index % windows.count()].into_iter()), vec![]);
        windows.gather(part(index / windows.count()), &places, &mut patch);
        patch
    }
}
