//! Where each element of a source tensor lies in a frame of codes.

use itertools::Itertools;
use ndarray::{ArcArray, ArrayD, Axis, IxDyn};
use network::Diagnostic;
use network::integer::Shape;

/// Has the source tensor's shape, and holds each element's place in the stream. Being explicit,
/// it follows any chain of reshapes and transposes with no rule for either.
#[derive(Clone, PartialEq)]
pub struct Layout {
    pub places: ArcArray<u32, IxDyn>,
}

/// Which way up an image streams.
#[derive(Clone, Copy, PartialEq)]
pub enum Scan {
    ByRows,
    ByColumns,
}

impl Scan {
    /// Takes a pair of `[vertical, horizontal]` to `[across lines, along a line]`, and back.
    pub fn arrange<T>(self, [a, b]: [T; 2]) -> [T; 2] {
        if self == Self::ByRows { [a, b] } else { [b, a] }
    }
}

impl Layout {
    pub fn row_major(shape: &[usize]) -> Self {
        Self::from_places(shape, (0..).take(shape.iter().product()).collect())
    }

    pub fn from_places(shape: &[usize], places: Vec<u32>) -> Self {
        let places = ArrayD::from_shape_vec(shape, places).expect("a place for each element");
        Self { places: places.into_shared() }
    }

    /// A tensor of `batch x channels x` one or two axes, sent pixel by pixel, and its frame.
    pub fn image(shape: &[usize], scan: Scan) -> (Self, Shape) {
        let [rows, columns] = scan.arrange(plane(&shape[2..], 1));
        let [vertical, horizontal] = scan.arrange([1, 2]);
        let sent = Self::row_major(&[shape[0], rows, columns, shape[1]]);
        let layout = sent.transposed(&[0, 3, vertical, horizontal]).reshaped(shape);
        (layout, Shape { rows, columns, channels: shape[1] })
    }

    pub fn shape(&self) -> &[usize] {
        self.places.shape()
    }

    pub fn reshaped(&self, shape: &[usize]) -> Self {
        let is_long = |size: &&usize| **size != 1;
        if !shape.iter().filter(is_long).eq(self.shape().iter().filter(is_long)) {
            return Self::from_places(shape, self.places.iter().copied().collect());
        }
        // Only axes of size 1 come or go, which needs no pass over a large image.
        let mut places = self.places.clone();
        for axis in self.shape().iter().positions(|&size| size == 1).rev() {
            places.index_axis_inplace(Axis(axis), 0);
        }
        for axis in shape.iter().positions(|&size| size == 1) {
            places.insert_axis_inplace(Axis(axis));
        }
        Self { places }
    }

    pub fn transposed(&self, permutation: &[usize]) -> Self {
        Self { places: self.places.clone().permuted_axes(permutation) }
    }

    /// How this tensor scans `frame`, if it is an image of it.
    pub fn scan(&self, frame: Shape) -> Result<Scan, Diagnostic> {
        let is_scan = |&scan: &Scan| {
            let (layout, expected) = Self::image(self.shape(), scan);
            self.shape()[0] == 1 && expected == frame && layout == *self
        };
        [Scan::ByRows, Scan::ByColumns].into_iter().find(is_scan).ok_or_else(needs_reordering)
    }

    /// A port's `(shape, order)` for this layout. The shape is `own` if a transposition of that
    /// gives the stream's order. Otherwise, as after a flatten, it is the same elements in the same
    /// row-major order with their axes apart again.
    pub fn port_axes(&self, own: &[usize]) -> Option<(Vec<usize>, Vec<usize>)> {
        [own.to_vec(), self.runs()].into_iter().find_map(|shape| {
            let order = self.order_of(&shape)?;
            Some((shape, order))
        })
    }

    /// The transposition of `shape` that lists the places in rising order, if there is one.
    fn order_of(&self, shape: &[usize]) -> Option<Vec<usize>> {
        if shape.iter().product::<usize>() != self.places.len() {
            return None;
        }
        let layout = self.reshaped(shape);
        let stride = |axis: usize| {
            let mut index = vec![0; shape.len()];
            index[axis] = 1;
            layout.places[&index[..]]
        };
        // Axes of size 1 can go anywhere, so they stay where they are.
        let long = (0..shape.len()).filter(|&axis| shape[axis] > 1).collect_vec();
        let mut order = (0..shape.len()).collect_vec();
        for (&slot, axis) in long.iter().zip(long.iter().sorted_by_key(|&&a| stride(a)).rev()) {
            order[slot] = *axis;
        }
        layout.transposed(&order).places.iter().is_sorted().then_some(order)
    }

    /// The sizes of the nested, evenly strided runs in which the places begin, outermost first.
    fn runs(&self) -> Vec<usize> {
        let mut places = self.places.iter().map(|&place| i64::from(place)).collect_vec();
        let mut sizes = Vec::new();
        while let [first, second, ..] = places[..] {
            let even = places.windows(2).take_while(|pair| pair[1] - pair[0] == second - first);
            let size = even.count() + 1;
            places = places.into_iter().step_by(size).collect();
            sizes.insert(0, size);
        }
        sizes
    }
}

/// One or two values for spatial axes as `[vertical, horizontal]`: 1-D data is a single row.
pub fn plane<T: Copy>(axes: &[T], absent: T) -> [T; 2] {
    match *axes {
        [vertical, horizontal] => [vertical, horizontal],
        _ => [absent, axes[0]],
    }
}

pub fn needs_reordering() -> Diagnostic {
    Diagnostic::new(
        "it needs its input in another order than the one in which the layers before yield it",
        "between layers, keep channels and pixels as they are: reshape or transpose only to \
         flatten or to make an image of a dense layer's quantised result, and before a window use \
         constants that differ by channel, not by pixel",
    )
}
