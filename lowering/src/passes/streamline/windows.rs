//! What convolutions and pools share: an image, and a window that takes over the view's padding and
//! strides. And convolution itself.

use std::rc::Rc;

use itertools::{Itertools, iproduct};
use ndarray::Array2;
use network::Diagnostic;
use network::integer::{Axis, Groups, MatVec, NodeId, Op, Window};
use network::scalar::Step;
use network::source::{self, Conv};

use super::arrangement::{Arrangement, Scan};
use super::level::{Level, Need};
use super::line::Line;
use super::sums::quantised;
use super::tensor::{Cell, Kind, Origin, Tensor};
use super::{Translation, layout};

/// A tensor of `1 x channels x height x width`, and a window's vertical and horizontal axes.
#[derive(Clone)]
pub struct Image<T = Vec<Step>> {
    pub x: Tensor<T>,
    pub axes: [Axis; 2],
}

impl<T> Image<T> {
    pub fn window(&self, scan: Scan, fill: i64) -> Window {
        let [rows, columns] = scan.arrange(self.axes);
        Window { rows, columns, fill }
    }

    /// The shape of a result with these channels.
    pub fn result(&self, channels: usize) -> [usize; 4] {
        let positions = |n: usize| self.axes[n].positions(self.x.shape[2 + n]).unwrap_or(0);
        [1, channels, positions(0), positions(1)]
    }

    /// The tensor that a node yields for each position.
    pub fn yielded(&self, node: NodeId, scan: Scan, decoders: Vec<Vec<Step>>) -> Tensor {
        let shape = self.result(decoders.len());
        Tensor::of(Origin::Codes(node), &shape, &Arrangement::image(&shape, scan), decoders)
    }
}

impl Translation<'_> {
    /// Applies a window to a batch of rows or of images, as one image.
    pub fn over_image<T: Clone + Default>(
        &mut self,
        mut x: Tensor<T>,
        axes: &[Axis],
        apply: impl FnOnce(&mut Self, Image<T>) -> Result<Tensor, Diagnostic>,
    ) -> Result<Tensor, Diagnostic> {
        let node = &self.network[self.id];
        let axes = match *axes {
            [down, across] if x.shape[0] == 1 => [down, across],
            // Images are stacked as the rows under each position, so that no window meets two.
            [down, across] => {
                let is_max = matches!(node.op, source::Op::MaxPool(_));
                let height = x.shape[2];
                let rows = iproduct!(0..node.shape[2], 0..down.kernel).map(|(at, tap)| {
                    let any = || (0..down.kernel).find_map(|tap| down.index(at, tap, height));
                    down.index(at, tap, height).or_else(|| any().filter(|_| is_max))
                });
                x = x.selected(2, &rows.collect_vec())?;
                [Axis { stride: down.kernel, ..Axis::whole(down.kernel) }, across]
            }
            _ => [Axis::POINT, axes[0]],
        };
        let swap = [1, 0].into_iter().chain(2..node.shape.len()).collect_vec();
        let (channels, width) = (x.shape[1], x.shape[x.shape.len() - 1]);
        let shape = [1, channels, x.cells.len() / channels / width, width];
        let result = apply(self, Image { x: x.transposed(&swap).reshaped(&shape), axes })?;
        Ok(result.reshaped(&layout::permuted(&node.shape, &swap)).transposed(&swap))
    }

    pub fn conv(&mut self, x: Tensor<Line>, conv: &Conv) -> Result<Tensor, Diagnostic> {
        let (codes, scales) = quantised(&conv.weights)?;
        let count = x.shape[1] / conv.groups;
        let channels = if conv.groups == 1 { x.arrival_order(1) } else { (0..count).collect() };
        let x = if conv.groups == 1 { x.picked(1, &channels)? } else { x };
        self.over_image(x, &conv.axes, |this, image| {
            let (image, scan, level) = this.level_image(image)?;
            let window = image.window(scan, level.fill);
            let taps = match window.is_identity() {
                true => level.node,
                false => this.append(Op::Window(window), &[level.node])?,
            };
            // The source's columns go by channel and then by tap, and the matrix's the other way.
            let [height, width] = image.axes.map(|axis| axis.kernel);
            let columns = iproduct!(0..window.rows.kernel, 0..window.columns.kernel, &channels);
            let columns = columns.map(|(line, place, channel)| {
                let [y, x] = scan.arrange([line, place]);
                (channel * height + y) * width + x
            });
            let columns = columns.collect_vec();
            let weights = Array2::from_shape_fn(codes.dim(), |(y, x)| codes[[y, columns[x]]]);
            let groups =
                (conv.groups > 1).then_some(Groups { count: conv.groups, channels: count });
            let (matvec, sources) = (MatVec { weights, groups }, &image.x.sources);
            let (node, decoders) = this.multiply(taps, &level.lines, matvec, scales, sources)?;
            Ok(image.yielded(node, scan, decoders))
        })
    }

    /// Gathers an image for a window that pads with zeros.
    pub fn level_image(
        &mut self,
        image: Image<Line>,
    ) -> Result<(Image<Line>, Scan, Level), Diagnostic> {
        let image = self.unviewed(&image, |padding, _| padding.offset == 0.0).unwrap_or(image);
        let (scan, arrangement) = self.scan(&image.x);
        let is_padded = image.window(scan, 0).meets_padding(arrangement.frame);
        let need = if is_padded { Need::Zero } else { Need::PerChannel };
        let level = self.level(&image.x, &arrangement, need)?;
        Ok((image, scan, level))
    }

    /// The cheaper way up for an image to stream.
    pub fn scan<T>(&self, x: &Tensor<T>) -> (Scan, Arrangement) {
        let scans = Scan::both(&x.shape);
        let images = scans.into_iter().map(|scan| Arrangement::image(&x.shape, scan));
        let (index, arrangement) = self.cheapest(&[x], images);
        (scans[index], arrangement)
    }

    /// The same window over the whole frames behind an image, if its axes can do what the view does.
    /// `is_like_its_own` says whether a padding, beside a kind, is as good as the window's.
    pub fn unviewed<T: Clone>(
        &self,
        Image { x, axes }: &Image<T>,
        is_like_its_own: impl Fn(&T, &Kind<T>) -> bool,
    ) -> Option<Image<T>> {
        let frames = x.nodes().into_iter().map(|node| self.graph[node].shape);
        let (rows, columns) = frames.map(|x| (x.rows, x.columns)).all_equal_value().ok()?;
        let kinds = x.lane(1).into_iter().map(|cell| cell.kind).collect_vec();
        if kinds.iter().any(|&kind| x.kinds[kind as usize].node().is_none()) {
            return None;
        }
        let pixel = |cell: Cell| (!x.kind(cell).is_padding()).then_some(cell.pixel as usize);
        Scan::both(&x.shape).into_iter().find_map(|scan| {
            let sizes = scan.arrange([rows, columns]);
            let indices = [0, 1].map(|n| {
                let index = |pixel: usize| scan.arrange([pixel / columns, pixel % columns])[n];
                x.lane(2 + n).into_iter().map(|cell| pixel(cell).map(index)).collect_vec()
            });
            let is_whole = |n: usize| indices[n].iter().copied().eq((0..sizes[n]).map(Some));
            if is_whole(0) && is_whole(1) {
                return None;
            }
            let [down, across] = [0, 1].map(|n| composed(axes[n], &indices[n], sizes[n]));
            let axes = [down?, across?];

            let place = |y: usize, x: usize| {
                let [row, column] = scan.arrange([y, x]);
                (row * columns + column) as u32
            };
            let expected = iproduct!(&kinds, &indices[0], &indices[1]);
            let is_grid = x.cells.iter().zip(expected).all(|(&cell, expected)| match expected {
                (&kind, &Some(down), &Some(across)) => {
                    cell == Cell { pixel: place(down, across), kind }
                }
                (&kind, ..) => {
                    let own = x.kind(cell);
                    own.is_padding() && is_like_its_own(&own.decoder, &x.kinds[kind as usize])
                }
            });
            is_grid.then(|| {
                let cells = iproduct!(0..kinds.len() as u32, 0..sizes[0], 0..sizes[1]);
                let cells = cells.map(|(kind, y, x)| Cell { pixel: place(y, x), kind }).collect();
                let shape = [1, kinds.len(), sizes[0], sizes[1]];
                let kinds = kinds.iter().map(|&kind| x.kinds[kind as usize].clone()).collect();
                Image { x: x.with_kinds(Rc::new(cells), kinds).reshaped(&shape), axes }
            })
        })
    }
}

/// The axis that meets, in `length` entries, what `axis` meets in these ones of them.
fn composed(axis: Axis, indices: &[Option<usize>], length: usize) -> Option<Axis> {
    let mut real = indices.iter().enumerate().filter_map(|(at, index)| Some((at, (*index)?)));
    let (first, start) = real.next()?;
    let step = real.next().map_or(Some(1), |(_, next)| next.checked_sub(start))?;
    let positions = axis.positions(indices.len())?;
    let mut wider = Axis {
        stride: axis.stride * step,
        dilation: if axis.kernel == 1 { 1 } else { axis.dilation * step },
        pad_before: ((axis.pad_before + first) * step).checked_sub(start)?,
        ..axis
    };
    let reach = (positions - 1) * wider.stride + wider.extent();
    wider.pad_after = reach.saturating_sub(wider.pad_before + length);
    let agrees = |(at, tap)| {
        let seen = axis.index(at, tap, indices.len()).and_then(|index| indices[index]);
        seen == wider.index(at, tap, length)
    };
    let fits = wider.positions(length) == Some(positions);
    (fits && iproduct!(0..positions, 0..axis.kernel).all(agrees)).then_some(wider)
}
