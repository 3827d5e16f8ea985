//! Convolution and pooling: a window, and then a product or a maximum.

use itertools::{Itertools, izip};
use network::integer::{Axis, NodeId, Op, Range, Reduce, Window};
use network::scalar::{self, Step};
use network::source::Conv;
use network::{Diagnostic, grid, limits};

use super::layout::{Layout, Scan, needs_reordering, plane};
use super::line::Line;
use super::stream::Stream;
use super::sums::{common_unit, quantised, scatter};
use super::{Layer, arrangement};
use crate::passes::edit;

/// How many times finer than its codes a grid may get, to hold the zero of the padding.
const PADDING_REFINEMENT: i64 = 1 << 8;

impl Layer<'_> {
    pub fn conv(&mut self, x: Stream, conv: &Conv) -> Result<Stream, Diagnostic> {
        let x = self.unflatten(x, arrangement::image)?;
        let mut x = self.lines(x)?;
        let (codes, scales) = quantised(&conv.weights)?;
        let (mut window, scan) = window_over(&x, &conv.axes)?;
        if window.meets_padding(x.frame) {
            let gains = x.decoders.iter().map(|line| line.gain).collect_vec();
            // A normalisation moves zero off the grid too, but its scales are the deeper cause.
            window.fill = self.align_zero(&mut x).map_err(|refusal| {
                if common_unit(&gains).is_ok() { refusal } else { self.blame_scales(refusal) }
            })?;
        }
        let taps =
            if window.is_identity() { x.node } else { self.append(Op::Window(window), &[x.node])? };

        // Groups become blocks of one matrix, whose columns go by tap and then by channel.
        let (filters, width) = (codes.nrows(), self.graph[taps].shape.channels);
        limits::elements(&[filters, width])?;
        let [height, breadth] = plane(&conv.axes, Axis::POINT).map(|axis| axis.kernel);
        let columns = (0..codes.ncols()).map(|column| {
            let [line, place] = scan.arrange([column / breadth % height, column % breadth]);
            (line * window.columns.kernel + place) * x.frame.channels + column / (height * breadth)
        });
        let columns = columns.collect_vec();
        let (group_filters, group_channels) =
            (filters / conv.groups, x.frame.channels / conv.groups);
        let matrix = scatter(codes, width, |row, column| {
            columns[column] + row / group_filters * group_channels
        });
        let layout = self.image(&x, taps, filters, scan);
        self.multiply(taps, &x, matrix, scales, layout)
    }

    /// Pools the codes and keeps the decoders, each of which must first be made to rise.
    pub fn max_pool(&mut self, x: Stream, axes: &[Axis]) -> Result<Stream, Diagnostic> {
        x.require_codes()?;
        let mut x = self.unflatten(x, arrangement::image)?;
        let (window, scan) = window_over(&x, axes)?;
        if window.is_identity() {
            return Ok(x);
        }
        let mirrors = izip!(&mut x.decoders, &self.graph[x.node].ranges).map(|(steps, &range)| {
            let [first, last] =
                [range.min, range.max].map(|end| scalar::evaluate(steps, end as f64));
            let (gain, offset) = edit::mirror(range, first > last);
            if gain < 0 {
                steps.splice(0..0, [Step::Mul(-1.0), Step::Add(offset as f64)]);
            }
            (gain, offset)
        });
        let mirrors = mirrors.collect_vec();
        if mirrors.iter().any(|&(gain, _)| gain < 0) {
            x.node = self.append(Op::Map(edit::affine(mirrors)), &[x.node])?;
        }
        let fill = self.graph[x.node].range().min;
        let taps = self.append(Op::Window(Window { fill, ..window }), &[x.node])?;
        let node = self.append_for(vec![self.name.into()], Op::Reduce(Reduce::Max), &[taps])?;
        let layout = self.image(&x, node, x.frame.channels, scan);
        Ok(Stream { node, frame: self.graph[node].shape, layout, ..x })
    }

    /// Recodes `x`, if need be, so that one code stands for zero on every channel, and returns it.
    fn align_zero(&mut self, x: &mut Stream<Line>) -> Result<i64, Diagnostic> {
        let zero = |line: &Line| if line.gain == 0.0 { 0.0 } else { line.code_of(0.0) };
        let zeros = x.decoders.iter().map(zero).collect_vec();
        let near = zeros.iter().all(|zero| zero.abs() <= f64::from(u32::MAX));
        let factor =
            grid::denominator(&zeros, PADDING_REFINEMENT).filter(|_| near).ok_or_else(|| {
                Diagnostic::new(
                    "it pads with zeros, but no code of its input stands for zero",
                    "put a quantiser with a whole zero point directly before it, or do not pad",
                )
            })?;

        // Each channel as `unit * (gain * code + offset)`. One with no gain is 1 times its value.
        let recode = |(line, zero): (&Line, f64)| match line.gain {
            0.0 => (line.offset, (0, 1)),
            gain => (gain / factor as f64, (factor, -(zero * factor as f64).round() as i64)),
        };
        let (units, terms): (Vec<_>, Vec<_>) = izip!(&x.decoders, zeros).map(recode).unzip();
        let codes = self.graph[x.node].range();
        let fill = match terms.iter().all_equal_value() {
            // Unsigned codes should stay so.
            Ok(&(1, offset)) if offset <= 0 || codes.min < 0 => -offset,
            _ => {
                let centred = edit::affine(terms.clone()).ranges(&self.graph[x.node].ranges)?;
                let fill = -centred.into_iter().fold(Range::default(), Range::union).min;
                let map =
                    edit::affine(terms.into_iter().map(|(gain, offset)| (gain, offset + fill)));
                x.node = self.append(Op::Map(map), &[x.node])?;
                fill
            }
        };
        let line = |gain| Line { gain, shift: -fill as f64, offset: 0.0 };
        x.decoders = units.into_iter().map(line).collect();
        Ok(fill)
    }

    /// The layout of an image with the rank of `x`, the pixels of `node`, and these channels.
    fn image<T>(&self, x: &Stream<T>, node: NodeId, channels: usize, scan: Scan) -> Layout {
        let frame = self.graph[node].shape;
        let sizes = scan.arrange([frame.rows, frame.columns]);
        let spatial = &sizes[4 - x.layout.shape().len()..];
        Layout::image(&[&[1, channels], spatial].concat(), scan).0
    }
}

fn window_over<T>(x: &Stream<T>, axes: &[Axis]) -> Result<(Window, Scan), Diagnostic> {
    if !x.is_per_channel() {
        return Err(needs_reordering());
    }
    let scan = x.layout.scan(x.frame)?;
    let [rows, columns] = scan.arrange(plane(axes, Axis::POINT));
    Ok((Window { rows, columns, fill: 0 }, scan))
}
