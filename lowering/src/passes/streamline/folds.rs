//! Sums and rankings along one axis: a pool if it runs over pixels, and otherwise a `Fold`.

use std::iter::repeat;

use itertools::{Itertools, izip};
use network::Diagnostic;
use network::integer::{Axis, Fold, NodeId, Op, Shape};
use network::scalar::{Curve, FixedFactor, Step, Survey};

use super::arrangement::Arrangement;
use super::level::{Need, near_common_unit};
use super::line::Line;
use super::tensor::{Kind, Origin, Tensor};
use super::windows::Image;
use super::{Translation, layout};

/// Lines with no common grid are compared on one of this many steps to the largest gain, or, if
/// that makes their codes too wide, to the range of their values.
const STEPS: f64 = (1 << 20) as f64;
/// Leaves room under 2^53 for the difference of two codes.
const WIDEST: f64 = (1_u64 << 49) as f64;

impl Translation<'_> {
    pub fn fold(&mut self, x: Tensor, axis: usize, fold: Fold) -> Result<Tensor, Diagnostic> {
        let x = if fold == Fold::Sum { x } else { self.without_masks(x, axis, fold.results()) };
        match fold {
            Fold::Sum => self.linear([x], |this, [x]| match runs_over_pixels(&x, axis) {
                true => this.as_pool(x, axis, Self::sum_pool),
                false => this.sum_channels(x, axis),
            }),
            Fold::Greatest(1) if runs_over_pixels(&x, axis) => {
                self.as_pool(x, axis, Self::max_pool)
            }
            Fold::Greatest(_) => {
                let order = x.arrival_order(axis);
                let x = x.picked(axis, &order)?;
                let lanes = self.lanes(&x, axis);
                let (node, decoder) = match self.one_rising_decoder(&x) {
                    Some(decoder) => (self.gather(&x, &lanes, None)?, decoder),
                    None => self.comparable(&x, &lanes).map(|(node, line)| (node, line.steps()))?,
                };
                self.fold_lanes(&x, node, axis, &lanes, fold, decoder)
            }
            Fold::Places(_) => {
                let lanes = self.lanes(&x, axis);
                let (node, _) = self.comparable(&without_rising_curves(x.clone()), &lanes)?;
                self.fold_lanes(&x, node, axis, &lanes, fold, Vec::new())
            }
        }
    }

    fn as_pool<T>(
        &mut self,
        x: Tensor<T>,
        axis: usize,
        pool: impl FnOnce(&mut Self, Image<T>) -> Result<Tensor, Diagnostic>,
    ) -> Result<Tensor, Diagnostic> {
        let others = (0..x.shape.len()).filter(|&other| other != axis);
        let (pixels, channels): (Vec<_>, Vec<_>) = others.partition(|&n| runs_over_pixels(&x, n));
        let size = |axes: &[usize]| axes.iter().map(|&n| x.shape[n]).product::<usize>();
        let (height, width) = (size(&pixels), x.shape[axis]);
        let is_axis = |frame: &Shape| height == 1 && frame.pixels() == width;
        let (plane, down) = match x.nodes().first().map(|&id| self.graph[id].shape).filter(is_axis)
        {
            Some(frame) => ([frame.rows, frame.columns], Axis::whole(frame.rows)),
            None => ([height, width], Axis::POINT),
        };
        let shape = [1, size(&channels), plane[0], plane[1]];
        let order = [channels, pixels, vec![axis]].concat();
        let image =
            Image { x: x.transposed(&order).reshaped(&shape), axes: [down, Axis::whole(plane[1])] };
        let pooled =
            pool(self, image)?.reshaped(&layout::permuted(&self.network[self.id].shape, &order));
        Ok(pooled.transposed(&layout::inverse(&order)))
    }

    fn sum_channels(&mut self, x: Tensor<Line>, axis: usize) -> Result<Tensor, Diagnostic> {
        let order = x.arrival_order(axis);
        let x = x.picked(axis, &order)?;
        let lanes = self.lanes(&x, axis);
        let level = self.level(&x, &lanes, Need::PerChannel)?;
        let gains = level.lines.iter().map(|line| line.gain).collect_vec();
        let unit = near_common_unit(&gains).map_err(|refusal| self.blame_scales(refusal))?;
        let unit = unit.copysign(gains[0]);
        let factors = gains.iter().map(|gain| (gain / unit).round()).collect_vec();
        let node = self.changed(level.node, factors.iter().map(|&m| (m as i64, 0)).collect())?;
        let shift = izip!(&level.lines, factors).map(|(line, m)| m * line.shift).sum();
        let sum = Line { gain: unit, shift, offset: level.lines.iter().map(|x| x.offset).sum() };
        self.fold_lanes(&x, node, axis, &lanes, Fold::Sum, sum.steps())
    }

    /// Folds `node`, which holds `x` in these lanes.
    fn fold_lanes<T>(
        &mut self,
        x: &Tensor<T>,
        node: NodeId,
        axis: usize,
        lanes: &Arrangement,
        fold: Fold,
        decoder: Vec<Step>,
    ) -> Result<Tensor, Diagnostic> {
        let node = self.append_core(&x.sources, Op::Fold(fold), &[node])?;
        let shape = &self.network[self.id].shape;
        Ok(Tensor::of(
            Origin::Codes(node),
            shape,
            &lanes.with_channels(shape, axis),
            repeat(decoder),
        ))
    }

    fn one_rising_decoder(&self, x: &Tensor) -> Option<Vec<Step>> {
        let has_codes = x.kinds.iter().all(|kind| matches!(kind.origin, Origin::Codes(_)));
        let steps = x.kinds.iter().map(|kind| &kind.decoder).all_equal_value().ok()?;
        let range = x.kinds.iter().map(|kind| self.range_of(kind)).reduce(|a, b| a.union(b))?;
        let falls = Survey::of(steps, range.min as f64, range.max as f64).may_fall;
        (has_codes && !falls).then(|| steps.clone())
    }

    /// A node whose codes order as the tensor's values do, and their one line.
    pub fn comparable(
        &mut self,
        x: &Tensor,
        lanes: &Arrangement,
    ) -> Result<(NodeId, Line), Diagnostic> {
        let x = self.near_lines(x.clone())?;
        let exact = self.level(&x, lanes, Need::Shared).ok();
        let level = match exact.filter(|x| self.graph[x.node].range().span() as f64 <= WIDEST) {
            Some(level) => level,
            None => {
                let x = self.on_fine_grid(&x)?;
                self.level(&x, lanes, Need::Shared)?
            }
        };
        let Line { gain, shift, offset } = level.lines[0];
        let sign = if gain == 0.0 { 0.0 } else { gain.signum() };
        let node = self.changed_alike(level.node, (sign as i64, 0))?;
        Ok((node, Line { gain: gain * sign, shift: shift * sign, offset }))
    }

    /// Moves every line to the nearest on one grid.
    fn on_fine_grid(&mut self, x: &Tensor<Line>) -> Result<Tensor<Line>, Diagnostic> {
        let peak = |of: &dyn Fn(&Kind<Line>) -> f64| x.kinds.iter().map(of).fold(0.0, f64::max);
        let reach =
            |kind: &Kind<Line>| self.range_of(kind).min.abs().max(self.range_of(kind).max) as f64;
        let largest = peak(&|x| x.decoder.gain.abs() * reach(x) + x.decoder.at(0.0).abs());
        let fine = (peak(&|kind| kind.decoder.gain.abs()) / STEPS).log2().floor().exp2();
        let is_narrow = largest <= WIDEST * fine;
        let [low, high] = self.bounds(&x.map(|kind| kind.decoder.steps()));
        let unit =
            if is_narrow { fine } else { ((high - low) / (STEPS - 4.0)).max(largest / WIDEST) };
        self.moved += unit * if is_narrow { (peak(&reach) + 1.0) / 2.0 } else { 1.01 };

        let start = |kind: &Kind<Line>| (kind.decoder.at(0.0) / unit).round();
        let line = |kind: &Kind<Line>| match kind.origin {
            Origin::Padding => Line { offset: start(kind) * unit, ..Line::default() },
            _ => Line::through_zero(unit),
        };
        if is_narrow {
            let gain = |kind: &Kind<Line>| (kind.decoder.gain / unit).round() as i64;
            return self.recoded(x.map(|x| ((gain(x), start(x) as i64), line(x))), &[]);
        }
        let factor =
            |kind: &Kind<Line>| Step::Fixed(FixedFactor::near(kind.decoder.gain / unit, 30));
        self.recoded(x.map(|x| (vec![factor(x), Step::Add(start(x))], line(x))), &[])
    }
}

/// Whether the elements along an axis are pixels of one channel.
fn runs_over_pixels<T>(x: &Tensor<T>, axis: usize) -> bool {
    let kinds = x.lane(axis).into_iter().map(|cell| x.kind(cell)).filter(|kind| !kind.is_padding());
    kinds.map(|kind| (kind.origin, kind.channel)).all_equal()
}

/// Drops the last steps while they are the same everywhere and keep every order.
fn without_rising_curves(mut x: Tensor) -> Tensor {
    use Curve::{Erf, Exp, Sigmoid, Softplus, Tanh};
    let rises = |step: &Step| match *step {
        Step::Mul(factor) | Step::Div(factor) => factor > 0.0,
        Step::Add(_) | Step::Curve(Erf | Exp | Sigmoid | Softplus | Tanh) => true,
        _ => false,
    };
    while let Ok(Some(step)) = x.kinds.iter().map(|kind| kind.decoder.last()).all_equal_value()
        && rises(step)
    {
        x.kinds.iter_mut().for_each(|kind| drop(kind.decoder.pop()));
    }
    x
}
