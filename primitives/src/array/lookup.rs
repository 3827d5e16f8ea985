//! The LUT datapath: the products of one sum are never formed, only their bits, in one heap.
//!
//! Operands are held as *planes*: the same bit of every lane, side by side. Two planes then make
//! their partial products with one vector gate. Weights of -1 and +1 have a single plane, and their
//! gate is an XNOR, which inverts the activation for a -1: with one-bit activations, a popcount.

use hdl::{Expr, Module, Result, Size, cat};

use super::counters::Gate;
use super::heap::Heap;
use super::{Terms, Tile, Weights};
use crate::parts::rom::{Rom, pack};
use crate::{Format, Resources, Site, Target, Technology};

pub(super) struct Lookup {
    tile: Tile,
    heap: Heap,
    sum_bits: usize,
}

impl Lookup {
    pub fn new(tile: Tile, technology: &Technology) -> Self {
        let weight = tile.weights.planes();
        let greatest = Format::unsigned(weight.bits).max() * tile.greatest_activation();
        let sum_bits = Format::covering(0, greatest * tile.lanes() as i128).bits;
        let heights = (0..sum_bits).map(|column| Self::planes(tile, column).count() * tile.lanes());
        Self { tile, heap: Heap::new(heights.collect(), technology), sum_bits }
    }

    /// The weight and activation planes whose products are worth `2^column`.
    fn planes(tile: Tile, column: usize) -> impl Iterator<Item = (usize, usize)> {
        let weights = 0..tile.weights.planes().bits.min(column + 1);
        weights.map(move |w| (w, column - w)).filter(move |&(_, a)| a < tile.activation.bits)
    }

    fn rom(&self, target: Target) -> Rom {
        let tile = self.tile;
        Rom::new(tile.words(), tile.outputs * tile.lanes() * tile.weights.planes().bits, target)
    }

    pub fn terms(&self) -> Terms {
        let latency = self.tile.meeting() + self.heap.latency();
        Terms { count: 1, format: Format::unsigned(self.sum_bits), latency }
    }

    pub fn cost(&self, target: Target) -> Resources {
        let tile = self.tile;
        let inverted = if tile.weights.planes().signed {
            tile.activation.bits
        } else {
            tile.activation.signed.into()
        };
        self.heap.cost() * (tile.outputs * tile.pixels)
            + Resources::logic(inverted * tile.codes(), 0)
            + self.rom(target).cost(target.technology)
    }

    pub fn build(&self, site: &Site, target: Target, weights: Weights) -> Result<Module> {
        let (tile, weight) = (self.tile, self.tile.weights.planes());
        let stored = if tile.weights.bipolar {
            "0 for -1; 1 for +1 and for padding".to_owned()
        } else {
            weight.to_string()
        };
        let mut facts = tile.facts();
        facts.push(("ROM word", format!("[output][bit][input]; {stored}")));
        facts.push(("Latency", format!("{} clocks from the step", self.terms().latency)));
        let mut m = site
            .module("Multiplier array: one dot product in LUTs for each pixel and output.", &facts);
        let taps = m.size("TAPS", tile.taps, "");
        let pixels = m.size("PIXELS", tile.pixels, "");
        let channels = m.size("CHANNELS", tile.channels, "of each tap");
        let outputs = m.size("OUTPUTS", tile.outputs, "");
        let (groups, group) = tile.group_loop(&mut m);
        let code_bits = m.size("CODE_BITS", tile.activation.bits, "");
        let inputs = m.size("INPUTS", tile.lanes(), "products in one dot product");
        let codes_bits = m.size("CODES_BITS", tile.lanes() * tile.activation.bits, "of one pixel");
        let weights_bits = m.size("WEIGHTS_BITS", tile.lanes() * weight.bits, "of one output");
        let sum_bits = m.size("SUM_BITS", self.sum_bits, "");
        let (address, mut activations) = tile.inputs(&mut m, self.rom(target));
        let terms = m.output("terms", &pixels * &outputs * &sum_bits);
        m.note(&terms, "[pixel][output], each too high by a constant");

        let words = tile.rom_words().map(|(outputs, step)| {
            let mut planes = pack([]);
            for output in outputs {
                let lanes = (0..tile.lanes()).map(|lane| weights(output, step, lane));
                let codes: Vec<i64> = match tile.weights.bipolar {
                    true => lanes.map(|weight| (weight >= 0).into()).collect(),
                    false => lanes.map(i64::from).collect(),
                };
                planes.extend(
                    (0..weight.bits)
                        .flat_map(|bit| codes.iter().map(move |code| code >> bit & 1 == 1)),
                );
            }
            planes
        });
        let width = &outputs * &weights_bits;
        let word =
            self.rom(target).read(&mut m, site, "weights", &width, words.collect(), &address)?;

        let pixel = Size::index("pixel", &pixels);
        let vector = &pixel * &groups + &group;
        if tile.activation.bits > 1 && tile.lanes() > 1
            || tile.taps > 1 && tile.pixels * tile.groups > 1
        {
            m.section("The activations as [pixel][bit][input].");
            let (tap, channel) = (Size::index("tap", &taps), Size::index("channel", &channels));
            let plane = Size::index("plane", &code_bits);
            let code = ((&tap * &pixels + &pixel) * &groups + &group) * &channels + &channel;
            let bit = activations.bit(code * &code_bits + &plane);
            activations = m.net("planes", &pixels * &groups * &codes_bits);
            let place = &vector * &codes_bits + &plane * &inputs + &tap * &channels + &channel;
            m.assign_each(&[&pixel, &group, &plane, &tap, &channel], &activations.bit(place), bit);
        }

        m.section("Every pixel meets every output's weights.");
        let own =
            if tile.groups == 1 { outputs.clone() } else { (tile.outputs / tile.groups).into() };
        let within = Size::index("out", &own);
        let output = &group * own + &within;
        m.instances(
            "dot",
            &self.dot(&site.child("dot"))?,
            &[&pixel, &group, &within],
            [
                ("codes", activations.lane(vector, &codes_bits)),
                ("weights", word.lane(&output, &weights_bits)),
                ("sum", terms.lane(&pixel * &outputs + &output, &sum_bits)),
            ],
        );
        m.finish()
    }

    fn dot(&self, site: &Site) -> Result<Module> {
        let (tile, weight) = (self.tile, self.tile.weights.planes());
        let (gate, products) = match (tile.weights.bipolar, weight.signed) {
            (true, _) => (Gate::Xnor, " An XNOR inverts the activation where the weight is -1."),
            (_, true) => (Gate::And, " A sign bit takes the inverted activation."),
            _ => (Gate::And, ""),
        };
        let mut m = site.module(
            &format!(
                "Dot product of {} pairs, plus a constant. The partial products go into columns by \
                 their worth, lowest first, and counters shrink the columns level by level.",
                tile.lanes()
            ),
            &[("Latency", crate::counted(self.heap.latency(), "clock"))],
        );
        let codes = m.input("codes", tile.lanes() * tile.activation.bits);
        let weights = m.input("weights", tile.lanes() * weight.bits);
        for operand in [&codes, &weights] {
            m.note(operand, "[bit][input]");
        }
        let sum = m.output("sum", self.sum_bits);

        let lift = if tile.activation.signed {
            " Flipping the activations' sign bit makes them unsigned."
        } else {
            ""
        };
        m.section(format!("Each operand, bit by bit.{lift}"));
        let mut planes = |operand: &Expr, name: &str, flip_top: bool| -> Vec<Expr> {
            let count = operand.width() / tile.lanes();
            let plane = |bit: usize| match operand.lane(bit, tile.lanes()) {
                plane if flip_top && bit + 1 == count => m.wire(&format!("{name}{bit}"), !plane),
                plane if count > 1 => m.wire(&format!("{name}{bit}"), plane),
                plane => plane,
            };
            (0..count).map(plane).collect()
        };
        let (codes, weights) =
            (planes(&codes, "a", tile.activation.signed), planes(&weights, "w", false));

        m.section(format!(
            "The two factors of each partial product, in columns by their worth.{products}"
        ));
        let columns = (0..self.sum_bits).map(|column| {
            let pairs = Self::planes(tile, column).map(|(w, a)| match &codes[a] {
                code if weight.signed && w + 1 == weight.bits => (weights[w].clone(), !code),
                code => (weights[w].clone(), code.clone()),
            });
            let (weights, codes): (Vec<_>, Vec<_>) = pairs.unzip();
            [("w", weights), ("a", codes)].map(|(name, planes)| match &planes[..] {
                [] => Expr::zeros(0),
                [only] if !weight.signed => only.clone(),
                _ => m.wire(&format!("column{column}_{name}"), cat(planes)),
            })
        });
        let columns = columns.collect();
        let total = self.heap.build(&mut m, site, gate, columns)?;
        m.assign(&sum, total);
        m.finish()
    }
}
