//! Several products in one multiplier.
//!
//! One operand holds the activations of some pixels and the other the weights of some outputs, each
//! spaced so that every product of the two lands in a lane of its own. A lane is wide enough for the
//! sum along a whole chain, and the chain starts from a seed that keeps every lane's sum positive.
//! So the lanes never borrow from each other at its end, and are read off as plain bit fields.

use super::WeightRange;
use crate::parts::multiplier::{fits_one_dsp, is_for_dsp};
use crate::{Format, Technology};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packing {
    pub pixels: usize,
    pub outputs: usize,
    /// The most multipliers in one chain.
    pub chain: usize,
    /// Whether neighbouring lanes are neighbouring pixels, rather than neighbouring outputs.
    pub pixels_adjacent: bool,
}

/// The widths that a packing leads to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lanes {
    pub bits: usize,
    /// Lanes from one pixel to the next, and from one output to the next.
    pub pixel_stride: usize,
    pub output_stride: usize,
    pub seed: i128,
    /// A stored weight, which has lent one to a negative weight below it.
    pub weight: Format,
    /// The two signed operands.
    pub activations_bits: usize,
    pub weights_bits: usize,
    pub sum_bits: usize,
}

impl Packing {
    /// The packing of this shape with the longest chains, up to `chain`, that one DSP block holds.
    /// A single product always has one, since synthesis spreads it over several blocks if need be.
    pub fn longest(
        [pixels, outputs]: [usize; 2],
        chain: usize,
        activation: Format,
        weights: WeightRange,
        technology: &Technology,
    ) -> Option<Self> {
        let options = (1..=chain).rev().flat_map(|chain| {
            [true, false].map(|pixels_adjacent| Self { pixels, outputs, chain, pixels_adjacent })
        });
        options.into_iter().find(|packing| {
            let lanes = packing.lanes(activation, weights);
            packing.products() == 1
                || fits_one_dsp(technology, lanes.activations_bits, lanes.weights_bits)
                    && technology.dsp.adder.is_none_or(|adder| lanes.sum_bits <= adder)
        })
    }

    pub fn products(self) -> usize {
        self.pixels * self.outputs
    }

    /// Whether the product is wide enough for synthesis to give it a DSP block, on any chain.
    pub fn needs_dsp(self, activation: Format, weights: WeightRange) -> bool {
        let lanes = Self { chain: 1, ..self }.lanes(activation, weights);
        is_for_dsp(lanes.activations_bits, lanes.weights_bits, lanes.sum_bits)
    }

    pub(super) fn lanes(self, activation: Format, weights: WeightRange) -> Lanes {
        let (min, max) = weights.padded();
        let reach = self.chain as i128 * Format::unsigned(activation.bits).max();
        let lent = i128::from(self.outputs > 1 && min < 0);
        let weight = Format::covering((min - lent).min(-1), max);
        let bits =
            Format::covering(0, reach * (max - min)).bits.max(weight.bits).max(activation.bits);
        let (pixel_stride, output_stride) =
            if self.pixels_adjacent { (1, self.pixels) } else { (self.outputs, 1) };
        let activations_bits = (self.pixels - 1) * pixel_stride * bits + activation.bits + 1;
        let weights_bits = (self.outputs - 1) * output_stride * bits + weight.bits;
        Lanes {
            bits,
            pixel_stride,
            output_stride,
            seed: -min * reach,
            weight,
            activations_bits,
            weights_bits,
            sum_bits: (self.products() * bits).max(activations_bits),
        }
    }
}

/// Turns the weights that share a multiplier into fields that need only sign extension to be its
/// operand: a negative field sets the bits above it, so the next is one less.
pub(super) fn lend(weights: impl Iterator<Item = i32>) -> impl Iterator<Item = i128> {
    weights.scan(false, |borrowed, weight| {
        let field = i128::from(weight) - i128::from(*borrowed);
        *borrowed = field < 0;
        Some(field)
    })
}
