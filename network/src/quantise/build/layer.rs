//! Dense layers and convolutions: codes for their weights, and a bias that undoes the mean error.

use itertools::{Itertools, izip};
use ndarray::{Array2, ArrayView1};
use rayon::prelude::*;

use super::join::on_grid;
use super::{Builder, Built, derived};
use crate::quantise::Width;
use crate::quantise::demand::{Demand, Form, Origin, Role, Value};
use crate::quantise::extent::{Extent, WIDE_BITS};
use crate::quantise::graph::{
    Reading, followers, is_plain, is_view, per_channel, straight, with_weights,
};
use crate::quantise::grid::{MULTIPLIER_BITS, power_above};
use crate::quantise::line::{Line, exact_unit};
use crate::quantise::rounding::{Covariance, nearest};
use crate::scalar::{self, Step};
use crate::source::compose::{along, compact};
use crate::source::{NodeId, Op, Weights};

/// Up to this width, clipping the largest weights costs less than coarse steps for all.
const CLIPPED_BITS: u32 = 5;
/// Weights take over gains that differ up to this many times. More would leave some no codes.
const MOST_SPREAD: f64 = 4.0;

/// What lies between a layer's sums and the next quantiser.
struct Aim {
    /// The factor and the term that the affine steps after it come to, for each row.
    lines: Vec<[f64; 2]>,
    /// The quantiser's scale.
    scale: f64,
    /// Whether the sums only leave, through a port that can give each row its own scale.
    is_last: bool,
}

impl Builder<'_> {
    pub(super) fn layer(&mut self, id: NodeId, x: &Value) -> Built {
        let (node, tensor) = (&self.source[id], self.source.operands(id)[0]);
        let x = if self.suits(id, x) { x } else { &self.requantise(id, tensor, x)? };
        match node.op.weights() {
            Some(Weights::Float(weights)) => self.quantise_layer(id, weights, x),
            _ => self.multiply(id, node.op.clone(), x),
        }
    }

    fn pads(&self, id: NodeId) -> bool {
        self.demands.by(id, self.source.operands(id)[0]).is_some_and(|demand| demand.pads)
    }

    /// Whether the layer can read these codes, be it by taking their scales into its weights.
    fn suits(&self, id: NodeId, x: &Value) -> bool {
        let (node, shape) = (&self.source[id], &self.new[x.id].shape);
        let Reading { axis, groups, .. } = Reading::of(node);
        let Some(line) = x.line() else { return false };
        let is_per_channel = line.varies_only(shape, |other| other == axis);
        let lacks_zero = self.pads(id) && !line.has_zero();
        if let Some(Weights::Float(_)) = node.op.weights() {
            // Padding with the code nearest to zero errs no more than a new quantiser would.
            let is_near = line.offset.is_some()
                && line.bits() >= self.widths.of(&node.name).activations.min(8);
            let gains = Extent::enclosing(line.gain.iter().map(|gain| gain.abs()));
            return is_per_channel
                && gains.low.is_normal()
                && gains.high <= MOST_SPREAD * gains.low
                && (!lacks_zero || is_near);
        }
        let gains = line.gain.iter().copied().collect_vec();
        let fits = |unit: f64| gains.iter().all(|gain| (gain / unit).abs() <= u16::MAX.into());
        let has_unit = line.one_gain().is_some()
            || groups == shape[axis]
            || x.origin == Origin::Model && exact_unit(&gains).is_some_and(fits);
        // Streamlining finds a zero on a finer grid too, as it must for codes of -1 and +1.
        let finds_zero = x.origin == Origin::Model && line.has_finer_zero();
        is_per_channel && has_unit && (!lacks_zero || finds_zero)
    }

    /// Appends a layer whose weights are quantised.
    fn multiply(&mut self, id: NodeId, op: Op, x: &Value) -> Built {
        let (node, line) = (&self.source[id], on_grid(x)?);
        let Some(Weights::Quantised { codes, scales }) = op.weights() else { unreachable!() };
        let Reading { axis, groups, .. } = Reading::of(node);
        let gains = per_channel(&line.gain, &self.new[x.id].shape, axis).unwrap_or_default();
        let units =
            gains.chunks(gains.len() / groups).map(|gains| exact_unit(gains).unwrap_or(1.0));
        let units = units.flat_map(|unit| std::iter::repeat_n(unit, scales.len() / groups));
        let gain =
            along(izip!(scales, units).map(|(scale, unit)| scale * unit), axis, node.shape.len());
        let reach = |row: ArrayView1<i32>| row.iter().map(|&code| f64::from(code).abs()).sum();
        let form =
            Form::Line(line.summed(gain, codes.rows().into_iter().map(reach).fold(0.0, f64::max)));
        let operands = std::slice::from_ref(x);
        Ok(Value { id: self.push(id, op, operands)?, form, origin: derived(operands) })
    }

    fn quantise_layer(&mut self, id: NodeId, weights: &Array2<f64>, x: &Value) -> Built {
        let (node, seen) = (&self.source[id], self.seen(id)?);
        let (reading, bits) = (Reading::of(node), self.widths.of(&node.name).weights);
        let covariance =
            seen.covariance.get_or_init(|| Covariance::of(seen.patches(), reading.groups));
        let (x, inputs) = self.bare_codes(id, x)?;
        let line = on_grid(&x)?;
        let gain = line.one_gain().unwrap_or(1.0).abs();
        let input = |at| inputs[reading.column(weights.dim(), at) / reading.taps];
        let (rows, columns) = weights.dim();
        let most = f64::from((1 << (bits - 1)) - 1);

        let finest = (0..rows).into_par_iter().map(|row| {
            let row = (0..columns).map(|column| weights[(row, column)] * input((row, column))[0]);
            finest_scale(&row.collect_vec(), bits, most)
        });
        let aim = self.aim(id)?;
        let (scales, units) = aim.scales(&finest.collect::<Vec<_>>(), gain, bits);
        let rounded = scales.par_iter().enumerate().map(|(row, scale)| {
            let (values, group) = (weights.row(row).to_vec(), row / (rows / reading.groups));
            let steps = (0..columns).map(|column| scale / input((row, column))[0]).collect_vec();
            let codes = match bits < WIDE_BITS {
                true => covariance.round(group, &values, &steps, most),
                false => izip!(&values, &steps).map(|(&w, &step)| nearest(w, step, most)).collect(),
            };
            let lost = (0..columns).map(|column| {
                let mean = covariance.means[group * columns + column];
                values[column] * mean
                    - codes[column] * steps[column] * (mean - input((row, column))[1])
            });
            (lost.sum::<f64>(), codes)
        });
        let (lost, codes): (Vec<_>, Vec<_>) = rounded.unzip();
        let codes = Array2::from_shape_fn(weights.dim(), |(row, column)| codes[row][column] as i32);

        let activations = line.bits();
        self.chosen.push(Width { name: node.name.clone(), weights: Some(bits), activations });
        let sums =
            self.multiply(id, with_weights(&node.op, Weights::Quantised { codes, scales }), &x)?;
        let sums = Value { origin: Origin::Added, ..sums };
        // With every bias a multiple of the unit, channels can be compared as whole numbers.
        let bias = izip!(lost, &aim.lines, units).map(|(lost, &[factor, term], unit)| {
            let bias = (((factor * lost + term) / unit).round() * unit - term) / factor;
            scalar::effective([Step::Add(if bias.is_finite() { bias } else { lost })])
        });
        let bias = compact(along(bias, reading.axis, node.shape.len()));
        if bias.iter().all(Vec::is_empty) { Ok(sums) } else { self.pointwise(id, bias, &sums) }
    }

    /// Undoes the gains that differ by channel, and the offsets that padding would lack. Returns
    /// each channel's gain and offset that the weights and the bias must then take over.
    fn bare_codes(&mut self, id: NodeId, x: &Value) -> Built<(Value, Vec<[f64; 2]>)> {
        let (line, shape) = (on_grid(x)?, self.new[x.id].shape.clone());
        let axis = Reading::of(&self.source[id]).axis;
        let listed = |array| per_channel(array, &shape, axis).unwrap_or_default();
        if line.one_gain().is_some() && (line.has_zero() || !self.pads(id)) {
            return Ok((x.clone(), vec![[1.0, 0.0]; shape[axis]]));
        }
        let offsets = line.offset.as_ref().map_or(vec![0.0; shape[axis]], listed);
        let lines = izip!(listed(&line.gain), offsets).map(<[f64; 2]>::from).collect_vec();
        let undo = lines.iter().map(|&[gain, offset]| vec![Step::Add(-offset), Step::Div(gain)]);
        let undo = compact(along(undo.map(scalar::effective), axis, shape.len()));
        let bare = self.pointwise(id, undo, x)?;
        let Line { codes, .. } = *line;
        let offset = line.offset.as_ref().and(Line::even(1.0, codes).offset);
        Ok((Value { form: Form::Line(Line { offset, ..Line::even(1.0, codes) }), ..bare }, lines))
    }

    fn aim(&self, id: NodeId) -> Built<Aim> {
        let (node, axis) = (&self.source[id], Reading::of(&self.source[id]).axis);
        let mut lines = vec![[1.0, 0.0]; node.shape[axis]];
        let (mut last, mut is_straight) = (id, true);
        let is_quantised = |id: NodeId| {
            !is_view(&self.source[id].op) && self.demands.on(id).iter().any(Demand::needs_grid)
        };
        for next in followers(self.source, id) {
            let functions = match &self.source[next].op {
                _ if is_quantised(last) => break,
                Op::Pointwise(functions) if is_plain(functions) => {
                    per_channel(functions, &node.shape, axis).filter(|_| is_straight)
                }
                op if is_view(op) => None,
                _ => break,
            };
            is_straight = functions.is_some();
            for ([factor, term], steps) in izip!(&mut lines, functions.iter().flatten()) {
                let affine = steps.iter().map_while(|step| straight(std::slice::from_ref(step)));
                affine.for_each(|[by, plus]| (*factor, *term) = (*factor * by, *term * by + plus));
                is_straight &= straight(steps).is_some();
            }
            last = next;
        }
        let scale = if is_quantised(last) { self.grid(self.demands.on(last))?.scale } else { 1.0 };
        let demands = self.demands.on(last);
        let is_last = self.outer.is_empty()
            && is_straight
            && demands.iter().all(|it| it.role == Role::Output && it.tensor == last);
        Ok(Aim { lines, scale, is_last })
    }
}

impl Aim {
    /// Each row's scale, and a unit that is the quantiser's scale over a power of two. Each row's
    /// sums arrive in a small multiple of that; with wide weights, which can spare it, in just one.
    fn scales(&self, finest: &[f64], gain: f64, bits: u32) -> (Vec<f64>, Vec<f64>) {
        let factors = || self.lines.iter().map(|[factor, _]| gain * factor.abs());
        let gains = izip!(finest, factors()).map(|(scale, factor)| scale * factor).collect_vec();
        let live = gains.iter().copied().filter(|it| it.is_normal()).sorted_by(f64::total_cmp);
        let live = live.collect_vec();
        let (median, most) = live.last().map_or((1.0, 1.0), |&most| (live[live.len() / 2], most));
        let multiples = 2_f64.powi(MULTIPLIER_BITS);
        let least = if bits < WIDE_BITS { median.max(most / multiples) / multiples } else { most };
        let unit = power_above(least / self.scale) * self.scale;
        let scales = izip!(&gains, factors()).map(|(gain, factor)| {
            let is_swamped = self.is_last && gain.is_normal() && *gain < unit / MOST_SPREAD;
            let multiple =
                if is_swamped { power_above(gain / unit) } else { (gain / unit).ceil().max(1.0) };
            let scale = multiple * unit / factor;
            (if scale.is_normal() { scale } else { 1.0 }, multiple.min(1.0) * unit)
        });
        scales.unzip()
    }
}

/// The scale that leaves a row the least error, with codes of up to `most` in magnitude.
fn finest_scale(row: &[f64], bits: u32, most: f64) -> f64 {
    let full = row.iter().fold(0.0, |peak, weight| weight.abs().max(peak)) / most;
    if bits > CLIPPED_BITS || full == 0.0 {
        return full;
    }
    let error = |scale: f64| -> f64 {
        row.iter().map(|&weight| (weight - nearest(weight, scale, most) * scale).powi(2)).sum()
    };
    let scales = (4..=16).map(|part| full * f64::from(part) / 16.0);
    scales
        .map(|scale| (error(scale), scale))
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map_or(full, |it| it.1)
}
