//! Pools: a window, and then a sum or a maximum.

use std::iter::repeat;
use std::rc::Rc;

use itertools::{Itertools, izip};
use ndarray::ArrayD;
use network::Diagnostic;
use network::integer::{Axis, NodeId, Op, Reduce, Window};
use network::scalar::{self, Step, Survey};

use super::arrangement::{Arrangement, Scan};
use super::level::Need;
use super::line::Line;
use super::tensor::{Cell, Kind, Origin, Tensor};
use super::windows::Image;
use super::{Translation, layout};
use crate::passes::edit;

/// A window buffers all that is under it, so one of more taps takes its rows first.
const SQUARE_TAPS: usize = 16;
/// A whole axis of more taps is pooled in two rounds.
const AXIS_TAPS: usize = 64;

/// A max pool of values whose codes do not order them, as after a GELU. The next quantiser keeps
/// their order, so the pool waits for it and compares its codes.
pub struct Waiting {
    image: Image,
    pub bounds: [f64; 2],
    /// For a reader that needs codes first.
    pub refusal: Diagnostic,
}

/// Codes, each channel's decoder, and the source nodes whose work those do.
type Ordered = (NodeId, Vec<Vec<Step>>, Vec<String>);

impl Translation<'_> {
    pub fn sum_pool(&mut self, image: Image<Line>) -> Result<Tensor, Diagnostic> {
        let order = image.x.arrival_order(1);
        let image = Image { x: image.x.picked(1, &order)?, ..image };
        let (image, scan, level) = self.level_image(image)?;
        let node = self.reduce(level.node, image.window(scan, level.fill), Reduce::Sum)?;
        edit::credit(&mut self.graph.dag[node], &image.x.sources);
        let taps = (image.axes[0].kernel * image.axes[1].kernel) as f64;
        let summed =
            |line: &Line| Line { shift: line.shift * taps, offset: line.offset * taps, ..*line };
        let decoders = level.lines.iter().map(|line| summed(line).steps()).collect();
        image.yielded(node, scan, decoders).picked(1, &layout::inverse(&order))
    }

    pub fn max_pool(&mut self, image: Image) -> Result<Tensor, Diagnostic> {
        if image.axes == [Axis::POINT; 2] {
            return Ok(image.x);
        }
        let refusal = match self.max_of_codes(image.clone()) {
            Ok(pooled) => return Ok(pooled),
            Err(refusal) => refusal,
        };
        let (shape, sources) = (image.result(image.x.shape[1]), image.x.sources.clone());
        let origin = Origin::Pool(self.waiting_pools.len());
        let refusal = if refusal.node.is_some() { refusal } else { refusal.at(self.name) };
        self.waiting_pools.push(Waiting { bounds: self.bounds(&image.x), image, refusal });
        let arrangement = Arrangement::image(&shape, Scan::ByRows);
        Ok(Tensor { sources, ..Tensor::of(origin, &shape, &arrangement, repeat(Vec::new())) })
    }

    /// Pools the codes and keeps the decoders, each of which must first be made to rise.
    fn max_of_codes(&mut self, image: Image) -> Result<Tensor, Diagnostic> {
        self.require_codes(&image.x)?;
        let order = image.x.arrival_order(1);
        let image = Image { x: image.x.picked(1, &order)?, ..image };
        let never_wins = |padding: &Vec<Step>, kind: &Kind| {
            scalar::evaluate(padding, 0.0) <= self.survey(kind).low
        };
        let has_data = |Image { x, axes }: &Image| {
            izip!(axes, &x.shape[2..]).all(|(axis, &length)| axis.always_meets_data(length))
        };
        let image = self.unviewed(&image, never_wins).filter(has_data).unwrap_or(image);
        let (scan, arrangement) = self.scan(&image.x);
        let (node, mut decoders, sources) = self.ordered(&image.x, &arrangement)?;

        let mirrors = izip!(&mut decoders, &self.graph[node].ranges).map(|(steps, &range)| {
            let falls = Survey::of(steps, range.min as f64, range.max as f64).may_fall;
            let (gain, offset) = edit::mirror(range, falls);
            if falls {
                steps.splice(0..0, [Step::Mul(-1.0), Step::Add(offset as f64)]);
            }
            (gain, offset)
        });
        let mirrors = mirrors.collect_vec();
        let node = self.changed(node, mirrors)?;
        let node = self.reduce(node, image.window(scan, 0), Reduce::Max)?;
        let pooled = Tensor { sources, ..image.yielded(node, scan, decoders) };
        pooled.picked(1, &layout::inverse(&order))
    }

    /// A node with a monotone decoder for each channel, and the source nodes behind those.
    fn ordered(&mut self, x: &Tensor, arrangement: &Arrangement) -> Result<Ordered, Diagnostic> {
        let is_padded = x.kinds.iter().any(Kind::is_padding);
        if let Some(decoders) = arrangement.decoders(x).filter(|_| !is_padded) {
            let node = self.gather(x, arrangement, None)?;
            let mut channels = izip!(&decoders, &self.graph[node].ranges);
            if channels
                .all(|(steps, x)| Survey::of(steps, x.min as f64, x.max as f64).is_monotone())
            {
                return Ok((node, decoders, x.sources.clone()));
            }
        }
        let x = self.lines(x.clone())?;
        let level = self.level(&x, arrangement, Need::PerChannel)?;
        Ok((level.node, level.lines.iter().map(|line| line.steps()).collect(), x.sources))
    }

    /// Runs the pools that have waited for these decoders, which yield whole numbers.
    pub fn finish_pools(&mut self, mut x: Tensor) -> Result<Tensor, Diagnostic> {
        let waiting =
            |kind: &Kind| if let Origin::Pool(pool) = kind.origin { Some(pool) } else { None };
        while let Some(pool) = x.kinds.iter().find_map(waiting) {
            let kinds = x.kinds.iter().positions(|kind| waiting(kind) == Some(pool)).collect_vec();
            let surveys = kinds.iter().map(|&kind| self.survey(&x.kinds[kind])).collect_vec();
            if !surveys.iter().all(|survey| survey.is_monotone()) {
                return Err(self.waiting_pools[pool].refusal.clone());
            }
            // Each kind gets a channel of its own, upside down if its decoder falls.
            let column = |functions| {
                ArrayD::from_shape_vec(vec![kinds.len(), 1, 1], functions).expect("one for each")
            };
            let turn = |x: &Survey| if x.may_fall { vec![Step::Mul(-1.0)] } else { Vec::new() };
            let turns = column(surveys.iter().map(turn).collect());
            let decoders = column(kinds.iter().map(|&n| x.kinds[n].decoder.clone()).collect());
            let channels = kinds.iter().map(|&kind| x.kinds[kind].channel).collect_vec();
            let Image { x: values, axes } = self.waiting_pools[pool].image.clone();
            let values =
                values.picked(1, &channels)?.followed_by(&decoders)?.followed_by(&turns)?;
            let codes = self.encode(values, None)?;
            let pooled = self.max_of_codes(Image { x: codes, axes })?.followed_by(&turns)?;

            let (pixels, known) = (pooled.cells.len() / kinds.len(), x.kinds.len() as u32);
            for cell in Rc::make_mut(&mut x.cells) {
                let Ok(channel) = kinds.binary_search(&(cell.kind as usize)) else { continue };
                let Cell { pixel, kind } = pooled.cells[channel * pixels + cell.pixel as usize];
                *cell = Cell { pixel, kind: known + kind };
            }
            x.kinds.extend(pooled.kinds);
            x = x.without_unused_kinds()?;
        }
        Ok(x)
    }

    /// Folds a window's taps, in several rounds if that buffers much less.
    fn reduce(&mut self, node: NodeId, window: Window, how: Reduce) -> Result<NodeId, Diagnostic> {
        let (Window { rows, columns, fill }, frame) = (window, self.graph[node].shape);
        let is_long = |axis: Axis, length| length > AXIS_TAPS && axis == Axis::whole(length);
        let rounds = |length: usize| {
            let (size, count) = (length.isqrt(), length.div_ceil(length.isqrt()));
            let first =
                Axis { stride: size, pad_after: size * count - length, ..Axis::whole(size) };
            [first, Axis::whole(count)]
        };
        let windows = if window.is_identity() {
            return Ok(node);
        } else if rows.kernel.min(columns.kernel) > 1 && rows.kernel * columns.kernel > SQUARE_TAPS
        {
            let row_of_fill = fill * columns.kernel as i64;
            [
                Window { rows: Axis::POINT, ..window },
                Window { rows, columns: Axis::POINT, fill: row_of_fill },
            ]
        } else if rows == Axis::POINT && is_long(columns, frame.columns) {
            rounds(frame.columns).map(|columns| Window { rows, columns, fill: 0 })
        } else if columns == Axis::POINT && is_long(rows, frame.rows) {
            rounds(frame.rows).map(|rows| Window { rows, columns, fill: 0 })
        } else {
            let fill = if how == Reduce::Max { self.graph[node].range().min } else { fill };
            let taps = self.append(Op::Window(Window { fill, ..window }), &[node])?;
            return self.append_core(&[], Op::Reduce(how), &[taps]);
        };
        windows.into_iter().try_fold(node, |node, window| self.reduce(node, window, how))
    }
}
