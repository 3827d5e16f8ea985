//! Multiplier arrays: the products of a matrix with one or more pixels, a tile each clock.
//!
//! Both datapaths work on unsigned numbers only, and yield sums that are too high by a constant for
//! each channel. [`Array::excess`] gives it, and whoever reads the sums takes it off for free.

mod chains;
mod counters;
mod heap;
mod lookup;
mod packing;

use std::fmt;
use std::ops::Range;

use hdl::{Builder, Expr, Module, Result, Size};
use itertools::iproduct;

pub use packing::Packing;

use crate::parts::counter::Counter;
use crate::parts::memory::delay_cost;
use crate::parts::rom::Rom;
use crate::{Format, Resources, Site, Target, Technology, counted};

/// The weight for an output channel, a step of its sum, and a lane of that step. Zero for
/// channels and lanes that only pad the tile.
pub type Weights<'a> = &'a dyn Fn(usize, usize, usize) -> i32;

/// A step brings `[tap][pixel][group][channel]` activations, and yields `[term][pixel][output]` sums.
#[derive(Clone, Copy, Debug)]
pub struct Tile {
    pub outputs: usize,
    pub pixels: usize,
    pub taps: usize,
    /// Each has an equal share of the outputs, and `channels` of its own.
    pub groups: usize,
    pub channels: usize,
    /// The steps of one sum, and how many tiles of outputs take their turn on each pixel.
    pub steps: usize,
    pub folds: usize,
    pub activation: Format,
    pub weights: WeightRange,
    /// Clocks from a step to its activations.
    pub lead: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct WeightRange {
    pub min: i32,
    pub max: i32,
    /// Every weight is -1 or +1.
    pub bipolar: bool,
}

impl WeightRange {
    /// How the LUT datapath stores a weight.
    fn planes(self) -> Format {
        let (min, max) = self.padded();
        if self.bipolar { Format::unsigned(1) } else { Format::covering(min, max) }
    }

    /// The bounds, with the zero that pads a tile.
    fn padded(self) -> (i128, i128) {
        (self.min.min(0).into(), self.max.max(0).into())
    }
}

/// By how much an array's product with this weight exceeds the true one. The rest of
/// [`Array::excess`] is the same for every channel.
pub fn weight_excess(weight: i32, range: WeightRange, activation: Format, in_luts: bool) -> i128 {
    // Signed activations are lifted to start at zero.
    let lifted = -activation.min() * i128::from(weight);
    // In LUTs, a sign bit adds the inverted activation rather than subtracting it.
    let inverted = Format::unsigned(activation.bits).max() << (range.planes().bits - 1);
    if in_luts && weight < 0 { lifted + inverted } else { lifted }
}

impl Tile {
    /// For each word of the ROM, its output channels and its step of their sums.
    fn rom_words(self) -> impl Iterator<Item = (Range<usize>, usize)> {
        iproduct!(0..self.folds, 0..self.steps)
            .map(move |(fold, step)| (fold * self.outputs..(fold + 1) * self.outputs, step))
    }

    /// Products in one step of one sum.
    pub fn lanes(self) -> usize {
        self.taps * self.channels
    }

    /// Codes in one step.
    fn codes(self) -> usize {
        self.lanes() * self.groups * self.pixels
    }

    /// The number of groups, and the index of a loop over them. One group is not worth a name.
    fn group_loop(self, m: &mut Builder) -> (Size, Size) {
        let groups = match self.groups {
            1 => Size::from(1),
            groups => m.size("GROUPS", groups, "each with channels and outputs of its own"),
        };
        (groups.clone(), Size::index("g", groups))
    }

    fn words(self) -> usize {
        self.folds * self.steps
    }

    fn greatest_activation(self) -> i128 {
        Format::unsigned(self.activation.bits).max()
    }

    /// Clocks from a step until its weights and its activations can meet.
    fn meeting(self) -> usize {
        self.lead.max(Rom::SLOWEST)
    }

    fn shared_cost(self, technology: &Technology) -> Resources {
        let bits = self.codes() * self.activation.bits;
        Counter::cost(self.words()) + delay_cost(technology, bits, self.meeting() - self.lead)
    }

    fn facts(self) -> Vec<(&'static str, String)> {
        let activation = self.activation;
        vec![
            ("Tile", format!("{self} a clock")),
            (
                "Operands",
                format!(
                    "{activation} activations; weights from {} to {}",
                    self.weights.min, self.weights.max
                ),
            ),
        ]
    }

    /// Declares the inputs. Returns the weights' address, in time for its word to meet the
    /// activations, and those.
    fn inputs(self, m: &mut Builder, rom: Rom) -> (Expr, Expr) {
        let step = m.input("step", 1);
        let activations = m.input("activations", self.codes() * self.activation.bits);
        m.note(
            &activations,
            format!("[tap][pixel][channel], {} after the step", counted(self.lead, "clock")),
        );

        m.section("The weights are stored in the order of use, one word for each step.");
        let step = if self.words() > 1 { step } else { Expr::bool(false) };
        let stepped = m.delay_flag("stepped", &step, self.meeting() - rom.latency());
        let address = Counter::new(m, "address", self.words(), &stepped).value;
        (address, m.delay("waiting", &activations, self.meeting() - self.lead))
    }
}

impl fmt::Display for Tile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axes = [(self.outputs, "output"), (self.lanes(), "input"), (self.pixels, "pixel")];
        f.write_str(&axes.map(|(lanes, axis)| counted(lanes, axis)).join(" x "))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Datapath {
    /// Systolic chains of DSP blocks.
    Chains(Packing),
    /// One bit heap for each sum.
    Lookup,
}

#[derive(Clone, Copy, Debug)]
pub struct Array {
    pub tile: Tile,
    pub datapath: Datapath,
}

/// What an array hands to its [`crate::Reducer`].
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    /// For each pixel and output, in one step.
    pub count: usize,
    pub format: Format,
    /// Clocks from the step.
    pub latency: usize,
}

impl Array {
    pub fn terms(self, technology: &Technology) -> Terms {
        match self.datapath {
            Datapath::Chains(packing) => chains::Chains::new(self.tile, packing).terms(),
            Datapath::Lookup => lookup::Lookup::new(self.tile, technology).terms(),
        }
    }

    pub fn cost(self, target: Target) -> Resources {
        self.tile.shared_cost(target.technology)
            + match self.datapath {
                Datapath::Chains(packing) => chains::Chains::new(self.tile, packing).cost(target),
                Datapath::Lookup => lookup::Lookup::new(self.tile, target.technology).cost(target),
            }
    }

    /// By how much the terms of one channel's sum exceed it. Lanes that pad the tile hold `fill`.
    pub fn excess(
        self,
        channel: usize,
        weights: impl Fn(usize, usize, usize) -> i32,
        fill: i64,
    ) -> i128 {
        let tile = self.tile;
        let in_luts = self.datapath == Datapath::Lookup;
        let products = iproduct!(0..tile.steps, 0..tile.lanes()).map(|(step, lane)| {
            match weights(channel, step, lane) {
                // One bit cannot store a zero, so it acts as +1.
                0 if in_luts && tile.weights.bipolar => i128::from(fill) - tile.activation.min(),
                weight => weight_excess(weight, tile.weights, tile.activation, in_luts),
            }
        });
        let seeds = match self.datapath {
            Datapath::Chains(packing) => chains::Chains::new(tile, packing).step_excess(),
            Datapath::Lookup => 0,
        };
        products.sum::<i128>() + seeds * tile.steps as i128
    }

    pub fn build(self, site: &Site, target: Target, weights: Weights) -> Result<Module> {
        match self.datapath {
            Datapath::Chains(packing) => {
                chains::Chains::new(self.tile, packing).build(site, target, weights)
            }
            Datapath::Lookup => {
                lookup::Lookup::new(self.tile, target.technology).build(site, target, weights)
            }
        }
    }
}
