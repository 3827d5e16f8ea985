//! The codes that a new quantiser yields, chosen so that the hardware before it is cheap.

use ndarray::arr0;

use super::extent::{Extent, WIDE_BITS};
use crate::Format;
use crate::integer::Range;
use crate::scalar::{self, Rounding, Step};
use crate::source::Quantiser;

/// Bits in the multiplier of a requantisation.
pub const MULTIPLIER_BITS: i32 = 6;
/// Takes a value off a tie, on which float64 noise would bend a straight line of codes.
const NUDGE: f64 = 1e-8;

/// `value = scale * (code - zero)`
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    pub scale: f64,
    pub zero: f64,
    pub codes: Range,
}

/// What readers leave open.
#[derive(Clone, Copy)]
pub struct Freedom {
    /// Otherwise the scale is a power of two, so that terms need no multiplier.
    pub scale: bool,
    /// Otherwise code 0 stands for zero.
    pub zero: bool,
    /// Whether zero may lie outside the codes.
    pub offset: bool,
}

impl Grid {
    pub fn covering(extent: Extent, bits: u32, free: Freedom) -> Self {
        let is_narrow = bits < WIDE_BITS;
        let is_remote =
            free.offset && extent.span() > 0.0 && extent.magnitude() > 2.0 * extent.span();
        let extent = if is_remote { extent } else { extent.union(Extent::ZERO) };
        let is_lopsided = extent.span() < 1.5 * extent.magnitude();
        let has_zero_point = is_remote || free.zero && is_narrow && is_lopsided;
        let is_signed = extent.low < 0.0 && !has_zero_point;
        let codes = Range::of_width(bits, is_signed);
        let reach = if is_signed { extent.magnitude() } else { extent.span() };
        let scale = if !(reach / codes.max as f64).is_normal() {
            1.0
        } else if free.scale && is_narrow {
            let per_unit = codes.max as f64 / reach;
            let unit = power_above(per_unit) / 2_f64.powi(MULTIPLIER_BITS);
            ((per_unit / unit).floor() * unit).recip()
        } else {
            // A sigmoid's 1 is worth one code of clipping, and not a whole bit.
            power_above(reach / (codes.max + 1) as f64)
        };
        let slack = if is_remote { (codes.max as f64 - reach / scale).max(0.0) } else { 0.0 };
        let zero = if has_zero_point { (slack / 2.0 - extent.low / scale).round() } else { 0.0 };
        Self { scale, zero, codes }
    }

    /// From a value to its code. An input's own values are rounded just as a host does it, and
    /// anything computed off the ties.
    pub fn encode(self, is_input: bool) -> Vec<Step> {
        let steps = match is_input {
            true => [Step::Add(self.zero * self.scale), Step::Div(self.scale)],
            false => [Step::Div(self.scale), Step::Add(self.zero + NUDGE)],
        };
        scalar::effective(steps.into_iter().chain(saturate(self.codes)))
    }

    pub fn decode(self) -> Vec<Step> {
        scalar::effective([Step::Add(-self.zero), Step::Mul(self.scale)])
    }

    pub fn quantiser(self, is_input: bool) -> Quantiser {
        let [encode, decode] = [self.encode(is_input), self.decode()].map(|it| arr0(it).into_dyn());
        Quantiser { encode, decode, format: Some(Format::Integer(self.codes)) }
    }
}

pub fn saturate(codes: Range) -> [Step; 3] {
    let [min, max] = [codes.min, codes.max].map(|code| code as f64);
    [Step::AtLeast(min), Step::AtMost(max), Step::Round(Rounding::HalfEven)]
}

/// The least power of two that is no less.
pub fn power_above(x: f64) -> f64 {
    libm::exp2(libm::log2(x).ceil())
}
