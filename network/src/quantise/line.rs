//! What is known of the codes behind a tensor, as far as it decides where quantisers must go.

use itertools::Itertools;
use ndarray::{ArrayD, arr0};

use super::extent::Extent;
use super::graph::{straight, zip};
use crate::grid;
use crate::scalar::{Combine, Step};
use crate::source::compose::compact;
use crate::source::{Functions, Op, Quantiser};

/// `value = gain * code + offset`. Both arrays broadcast to the tensor, and are compact.
#[derive(Clone, Debug)]
pub struct Line {
    pub gain: ArrayD<f64>,
    /// Within half a gain of zero, if it is known.
    pub offset: Option<ArrayD<f64>>,
    /// Where elements differ, only its span counts.
    pub codes: Extent,
}

impl Line {
    pub fn even(gain: f64, codes: Extent) -> Self {
        Self { gain: arr0(gain).into_dyn(), offset: Some(arr0(0.0).into_dyn()), codes }
    }

    pub fn of_quantiser(quantiser: &Quantiser) -> Option<Self> {
        Self::even(1.0, Extent::ALL.through(&quantiser.encode)).after(&quantiser.decode)
    }

    pub fn bits(&self) -> u32 {
        (self.codes.span() + 1.0).log2().ceil() as u32
    }

    pub fn one_gain(&self) -> Option<f64> {
        self.gain.iter().copied().exactly_one().ok()
    }

    /// The gain and the offset, if all elements share them.
    pub fn one_line(&self) -> Option<[f64; 2]> {
        Some([self.one_gain()?, self.offset.as_ref()?.iter().copied().exactly_one().ok()?])
    }

    /// Whether scaling it to another such line takes a shift alone.
    pub fn is_binary(&self) -> bool {
        self.one_gain().is_some_and(is_power_of_two)
    }

    pub fn has_zero(&self) -> bool {
        self.offset.as_ref().is_some_and(|offset| offset.iter().all(|&offset| offset == 0.0))
    }

    /// Whether zero lies on a grid that is a few times finer.
    pub fn has_finer_zero(&self) -> bool {
        let zeros = self.offset.iter().flat_map(|offset| zip(offset, &self.gain, |a, b| a / b));
        let zeros = zeros.filter(|zero| zero.is_finite()).collect_vec();
        self.offset.is_some() && grid::denominator(&zeros, 1 << 8).is_some()
    }

    /// Whether the gain and the offset depend on no axis of `shape` but those that pass the test.
    pub fn varies_only(&self, shape: &[usize], may_vary: impl Fn(usize) -> bool) -> bool {
        std::iter::once(&self.gain).chain(&self.offset).all(|array| {
            let axes = (shape.len() - array.ndim()..).zip(array.shape());
            axes.into_iter().all(|(axis, &size)| size == 1 || may_vary(axis))
        })
    }

    /// After affine steps, and clamps at its own values.
    pub fn after(&self, functions: &Functions) -> Option<Self> {
        let is_known = self.offset.is_some();
        let offset = self.offset.clone().unwrap_or_else(|| arr0(0.0).into_dyn());
        let lines = zip(&zip(&self.gain, &offset, |&a, &b| [a, b]), functions, |&line, steps| {
            steps.iter().try_fold(line, |[gain, offset], step| match *step {
                Step::AtLeast(bound) | Step::AtMost(bound) => {
                    (is_known && reduced(gain, offset - bound) == 0.0).then_some([gain, offset])
                }
                _ => straight(std::slice::from_ref(step))
                    .map(|[factor, term]| [gain * factor, offset * factor + term]),
            })
        });
        let [gain, offset] =
            lines.iter().all(Option::is_some).then(|| lines.first().copied())???;
        let shift = if gain == 0.0 { 0.0 } else { (offset / gain).round() };
        let lines = lines.mapv(Option::unwrap_or_default);
        Some(Self {
            gain: settled(lines.mapv(|[gain, _]| gain)),
            offset: is_known.then(|| settled(lines.mapv(|[gain, offset]| reduced(gain, offset)))),
            codes: Extent::enclosing(self.codes.ends().map(|code| code + shift)),
        })
    }

    /// Of a view that moves the elements of tensors with these lines and shapes.
    pub fn moved(op: &Op, operands: &[(&Self, &[usize])], shape: &[usize]) -> Option<Self> {
        let op = match op {
            Op::Select { indices, .. } if indices.contains(&None) && !operands[0].0.has_zero() => {
                return None;
            }
            // Zero is on any of the lines.
            Op::Select { axis, indices } => &Op::Select {
                axis: *axis,
                indices: indices.iter().map(|it| it.or(Some(0))).collect(),
            },
            _ => op,
        };
        let moved = |part: fn(&Self) -> Option<&ArrayD<f64>>| {
            let parts: Vec<_> =
                operands.iter().map(|(line, _)| part(line)).collect::<Option<_>>()?;
            if let Ok(&shared) = parts.iter().copied().flatten().all_equal_value() {
                return Some(arr0(shared).into_dyn());
            }
            let whole = parts.iter().zip(operands).map(|(part, (_, shape))| part.broadcast(*shape));
            Some(settled(op.evaluate(&whole.collect::<Option<Vec<_>>>()?, shape)))
        };
        Some(Self {
            gain: moved(|line| Some(&line.gain))?,
            offset: moved(|line| line.offset.as_ref()),
            codes: operands.iter().map(|(line, _)| line.codes).reduce(Extent::union)?,
        })
    }

    /// Of sums with this gain, whose weights' magnitudes come to `reach`.
    pub fn summed(&self, gain: ArrayD<f64>, reach: f64) -> Self {
        let most = self.codes.magnitude() * reach;
        let offset = self.has_zero().then(|| arr0(0.0).into_dyn());
        Self { gain: settled(gain), offset, codes: Extent { low: -most, high: most } }
    }

    /// Of a `Combine`, unless terms lack a common unit. `unit` finds that for two gains.
    pub fn joined(
        &self,
        join: Combine,
        other: &Self,
        unit: fn(&[f64]) -> Option<f64>,
    ) -> Option<Self> {
        let offset = (self.has_zero() && other.has_zero()).then(|| arr0(0.0).into_dyn());
        if join == Combine::Mul {
            let gain = settled(zip(&self.gain, &other.gain, |a, b| a * b));
            return Some(Self { gain, offset, codes: self.codes.joined(join, other.codes) });
        }
        let units = zip(&self.gain, &other.gain, |&a, &b| unit(&[a, b]));
        let gain =
            units.iter().all(Option::is_some).then(|| units.mapv(Option::unwrap_or_default))?;
        let [a, b] = [self, other].map(|line| {
            let ratios = Extent::enclosing(zip(&line.gain, &gain, |gain, unit| gain / unit));
            line.codes.joined(Combine::Mul, ratios)
        });
        Some(Self { gain: settled(gain), offset, codes: a.joined(join, b) })
    }
}

/// The unit of gains that are in a small whole ratio, but for powers of two.
pub fn cheap_unit(gains: &[f64]) -> Option<f64> {
    let least = gains.iter().map(|gain| gain.abs()).fold(f64::INFINITY, f64::min);
    let shifts = gains.iter().all(|gain| is_power_of_two(gain / least) && gain.abs() < least * 1e9);
    shifts.then_some(least).or_else(|| grid::near_unit(gains, grid::FLOAT64_NOISE, 64.0))
}

/// The unit in which hardware can add terms with these gains exactly, however wide they get.
pub fn exact_unit(gains: &[f64]) -> Option<f64> {
    grid::near_unit(gains, grid::FLOAT64_NOISE, u16::MAX.into())
        .or_else(|| grid::exact_unit(gains, i32::MAX.into()))
}

fn is_power_of_two(x: f64) -> bool {
    (x.abs() / libm::exp2(libm::log2(x.abs()).round()) - 1.0).abs() <= grid::FLOAT64_NOISE
}

/// What is left of an offset when the codes take all that they can.
fn reduced(gain: f64, offset: f64) -> f64 {
    if gain == 0.0 || grid::denominator(&[offset / gain], 1).is_some() {
        return 0.0;
    }
    offset - (offset / gain).round() * gain
}

/// Compact, and without axes if it is even but for float64 rounding.
fn settled(array: ArrayD<f64>) -> ArrayD<f64> {
    let first = array.first().copied().unwrap_or_default();
    match array.iter().all(|x| (x - first).abs() <= first.abs() * grid::FLOAT64_NOISE) {
        true => arr0(first).into_dyn(),
        false => compact(array),
    }
}
