//! The DSP datapath: systolic chains, in which each multiplier adds its products to the sum from
//! the one before. A *rank* is the multipliers at one place in all the chains. It works one clock
//! after the rank before, and has a ROM of its own, so only the address has to be delayed for it.

use hdl::{Expr, Module, Result, Size, Type, cat};

use super::packing::{Lanes, Packing, lend};
use super::{Terms, Tile, Weights};
use crate::parts::memory::delay_cost;
use crate::parts::multiplier::{multiply_add_cost, product};
use crate::parts::rom::{Rom, pack};
use crate::{Format, Resources, Site, Target, counted};

/// The operand, product and sum registers of a DSP block.
const MULTIPLIER_LATENCY: usize = 3;

pub(super) struct Chains {
    tile: Tile,
    packing: Packing,
    lanes: Lanes,
    /// Chains that one sum's lanes are shared among.
    segments: usize,
}

impl Chains {
    pub fn new(tile: Tile, packing: Packing) -> Self {
        let segments = tile.lanes().div_ceil(packing.chain);
        let packing = Packing { chain: tile.lanes().div_ceil(segments), ..packing };
        Self { tile, packing, lanes: packing.lanes(tile.activation, tile.weights), segments }
    }

    /// The input lanes of a rank. If they do not come out even, the first rank has fewer.
    fn lanes_of(&self, rank: usize) -> std::ops::Range<usize> {
        let end = self.tile.lanes() - (self.packing.chain - 1 - rank) * self.segments;
        end.saturating_sub(self.segments)..end
    }

    /// The multipliers that share one input lane, as groups of pixels and of outputs.
    fn groups(&self) -> (usize, usize) {
        (self.tile.pixels / self.packing.pixels, self.tile.outputs / self.packing.outputs)
    }

    /// Every rank is one module in the Verilog, so the fullest decides where the ROMs go.
    fn rom(&self, rank: usize, target: Target) -> Rom {
        let input_bits = self.tile.outputs * self.lanes.weight.bits;
        Rom::new(self.tile.words(), self.segments * input_bits, target)
            .with_width(self.lanes_of(rank).len() * input_bits)
    }

    pub fn terms(&self) -> Terms {
        let latency = self.tile.meeting() + self.packing.chain + MULTIPLIER_LATENCY;
        Terms { count: self.segments, format: Format::unsigned(self.lanes.bits), latency }
    }

    pub fn step_excess(&self) -> i128 {
        self.lanes.seed * self.segments as i128
    }

    pub fn cost(&self, target: Target) -> Resources {
        let Lanes { activations_bits, weights_bits, sum_bits, .. } = self.lanes;
        let multiplier =
            multiply_add_cost(target.technology, activations_bits, weights_bits, sum_bits);
        let (pixel_groups, output_groups) = self.groups();
        let skews = (0..self.packing.chain).map(|rank| {
            let codes = self.lanes_of(rank).len() * self.tile.groups * self.tile.pixels;
            let bits = codes * self.tile.activation.bits;
            delay_cost(target.technology, bits, rank + 2)
        });
        let last = self.packing.chain - 1;
        multiplier * (self.tile.lanes() * pixel_groups * output_groups)
            + skews.sum()
            + self.rom(0, target).cost(target.technology)
            + self.rom(last, target).cost(target.technology) * last
            + Resources::logic(0, self.packing.chain * hdl::bits_for(self.tile.words()))
    }

    pub fn build(&self, site: &Site, target: Target, weights: Weights) -> Result<Module> {
        let (tile, packing, lanes) = (self.tile, self.packing, self.lanes);
        let (pixel_groups, output_groups) = self.groups();
        let mut facts = tile.facts();
        facts.push((
            "Chains",
            format!(
                "{} for each sum, of up to {} with {} each",
                self.segments,
                counted(packing.chain, "multiplier"),
                counted(packing.products(), "product")
            ),
        ));
        facts.push(("Latency", format!("{} clocks from the step", self.terms().latency)));
        let mut m = site.module(
            "Multiplier array: systolic chains of DSP blocks. A rank holds the multipliers at one \
             place in every chain, and works one clock after the rank before it.",
            &facts,
        );
        let taps = m.size("TAPS", tile.taps, "");
        let pixels = m.size("PIXELS", tile.pixels, "");
        let channels = m.size("CHANNELS", tile.channels, "of each tap");
        let outputs = m.size("OUTPUTS", tile.outputs, "");
        let code_bits = m.size("CODE_BITS", tile.activation.bits, "");
        let (groups, group) = tile.group_loop(&mut m);
        let input_bits =
            m.size("INPUT_BITS", &groups * &pixels * &code_bits, "one input of every pixel");
        let segments = m.size("SEGMENTS", self.segments, "chains for each sum");
        let lane_bits = m.size("LANE_BITS", lanes.bits, "one sum within a multiplier");
        let chain_bits = m.size("CHAIN_BITS", lanes.sum_bits, "");
        let packed_pixels = m.size("PACKED_PIXELS", packing.pixels, "in one multiplier");
        let packed_outputs = m.size("PACKED_OUTPUTS", packing.outputs, "in one multiplier");
        let chains = m.size("CHAINS", pixel_groups * output_groups, "side by side in a segment");
        let sums_bits = m.size("SUMS_BITS", &segments * &chains * &chain_bits, "");
        let seed = m.constant("LANE_SEED", lanes.bits, lanes.seed, "keeps a lane's sum positive");
        let seed = seed.repeat(packing.products()).resize(lanes.sum_bits);
        let (address, mut activations) = tile.inputs(&mut m, self.rom(0, target));
        let terms = m.output("terms", &segments * &pixels * &outputs * &lane_bits);
        m.note(&terms, "[segment][pixel][output], each with the seed added");

        let pixel = Size::index("pixel", &pixels);
        let spread =
            [tile.pixels, tile.groups, tile.channels].into_iter().filter(|&count| count > 1);
        if tile.activation.signed || spread.count() > 1 {
            let lift = if tile.activation.signed {
                " Flipping the sign bit makes them unsigned."
            } else {
                ""
            };
            m.section(format!("The activations as [input][pixel].{lift}"));
            let (tap, channel) = (Size::index("tap", &taps), Size::index("channel", &channels));
            let code = ((&tap * &pixels + &pixel) * &groups + &group) * &channels + &channel;
            let code = activations.lane(code, &code_bits);
            activations = m.net("by_input", &taps * &channels * &input_bits);
            let place = ((&tap * &channels + &channel) * &groups + &group) * &pixels + &pixel;
            let place = activations.lane(place, &code_bits);
            m.assign_each(
                &[&tap, &channel, &group, &pixel],
                &place,
                code ^ Expr::literal(&code_bits, -tile.activation.min()),
            );
        }

        let multiplier = self.multiplier(&site.child("multiplier"), target)?;
        let rank = |rank| self.rank(site, target, rank, weights, &multiplier);
        let short = self.lanes_of(0).len() % self.segments;
        let full = usize::from(short > 0)..packing.chain;
        let count = m.size("RANKS", full.len(), if short > 0 { "after the short one" } else { "" });
        let rank_bits = m.size("RANK_BITS", &segments * &input_bits, "the activations of one rank");
        let address_bits = m.size("ADDRESS_BITS", address.width(), "");

        m.section("What enters each rank, and what leaves the last.");
        let sums = m.net("sums", (&count + 1) * &sums_bits);
        let addresses =
            (tile.words() > 1).then(|| m.net("addresses", (&count + 1) * &address_bits));
        let seeds = |segments: usize| seed.repeat(segments * pixel_groups * output_groups);
        let started = seeds(short).width();
        m.assign(&sums.slice(started, &sums_bits - started), seeds(self.segments - short));
        let first_address = addresses.iter().map(|addresses| addresses.lane(0, &address_bits));
        if short > 0 {
            m.section(
                "The inputs do not come out even, so only some chains have a first multiplier.",
            );
            let own = activations.slice(0, &input_bits * short);
            let pins = [
                ("activations", own),
                ("sums_in", seeds(short)),
                ("sums_out", sums.slice(0, started)),
            ];
            let passed = first_address
                .flat_map(|next| [("address_in", address.clone()), ("address_out", next)]);
            m.instance("short_rank", &rank(0)?, pins.into_iter().chain(passed));
        } else {
            first_address.for_each(|first| m.assign(&first, &address));
        }

        m.section("Each rank adds its products to the sums from the rank before.");
        let place = Size::index("r", &count);
        let own = activations.slice(&place * &rank_bits + &input_bits * short, &rank_bits);
        let along = |[enters, leaves]: [&'static str; 2], bus: &Expr, bits: &Size| {
            [(enters, bus.lane(&place, bits)), (leaves, bus.lane(&place + 1, bits))]
        };
        let mut pins = vec![("activations", own)];
        pins.extend(along(["sums_in", "sums_out"], &sums, &sums_bits));
        pins.extend(
            addresses
                .iter()
                .flat_map(|bus| along(["address_in", "address_out"], bus, &address_bits)),
        );
        m.series("rank", full.map(rank).collect::<Result<_>>()?, &[&place], pins);

        m.section("The lanes at the end of each chain, in the order of their pixels and outputs.");
        let sums = m.wire("ends", sums.lane(&count, &sums_bits));
        let segment = Size::index("segment", &segments);
        let across = m.size("PIXEL_GROUPS", pixel_groups, "");
        let down = m.size("OUTPUT_GROUPS", output_groups, "");
        let (pixel_group, output_group) = (Size::index("p", &across), Size::index("o", &down));
        let (pixel_lane, output_lane) =
            (Size::index("pl", &packed_pixels), Size::index("ol", &packed_outputs));
        let chain = &segment * &chains + &output_group * &across + &pixel_group;
        let lane = &pixel_lane * lanes.pixel_stride + &output_lane * lanes.output_stride;
        let pixel = &segment * &pixels + &pixel_group * &packed_pixels + &pixel_lane;
        let term = pixel * &outputs + &output_group * &packed_outputs + &output_lane;
        m.assign_each(
            &[&segment, &output_group, &pixel_group, &output_lane, &pixel_lane],
            &terms.lane(term, &lane_bits),
            sums.slice(chain * &chain_bits + lane * &lane_bits, &lane_bits),
        );
        m.finish()
    }

    fn rank(
        &self,
        site: &Site,
        target: Target,
        rank: usize,
        weights: Weights,
        multiplier: &Module,
    ) -> Result<Module> {
        let (tile, packing, lanes) = (self.tile, self.packing, self.lanes);
        let (pixel_groups, output_groups) = self.groups();
        let lent = match packing.outputs {
            1 => String::new(),
            n => format!(
                ". Within each {n} outputs, a field above a negative one is stored less one"
            ),
        };
        let mut m = site.child("rank").module(
            "One rank of the multiplier array: a ROM, and a multiplier for each chain.",
            &[("ROM word", format!("[input][output] of {}{lent}", lanes.weight))],
        );
        let inputs = m.generic("INPUTS", self.lanes_of(rank).len(), "one for each segment");
        let place = m.generic("RANK", rank, "its place in the chains");
        m.rom_set(&place, packing.chain);
        let skew = m.size("SKEW", &place + 1, "clocks that the activations wait");
        let pixel_groups = m.size("PIXEL_GROUPS", pixel_groups, "multipliers that share a weight");
        let (groups, group) = tile.group_loop(&mut m);
        let output_groups = m.size(
            "OUTPUT_GROUPS",
            output_groups / tile.groups,
            "multipliers that share an activation",
        );
        let codes_bits =
            m.size("CODES_BITS", packing.pixels * tile.activation.bits, "of one multiplier");
        let weights_bits =
            m.size("WEIGHTS_BITS", packing.outputs * lanes.weight.bits, "of one multiplier");
        let chain_bits = m.size("CHAIN_BITS", lanes.sum_bits, "");
        let width = m.size(
            "SHARE_BITS",
            &inputs * (&groups * &pixel_groups * &codes_bits),
            "this rank's activations",
        );
        let address_bits = hdl::bits_for(tile.words() - 1);
        let address = (tile.words() > 1)
            .then(|| (m.input("address_in", address_bits), m.output("address_out", address_bits)));
        let activations = m.input("activations", &width);
        let sums_bits = &inputs * (&groups * &output_groups * &pixel_groups * &chain_bits);
        let (sums_in, sums_out) =
            (m.input("sums_in", &sums_bits), m.output("sums_out", &sums_bits));

        m.section("This rank's weights. Their address moves on one rank each clock.");
        let address = address.map_or(Expr::zeros(1), |(address_in, address_out)| {
            m.register(&address_out).otherwise(address_in);
            address_out
        });
        let words = tile.rom_words().map(|(outputs, step)| {
            pack(self.lanes_of(rank).flat_map(|lane| {
                outputs.clone().step_by(packing.outputs).flat_map(move |group| {
                    let shared = (group..group + packing.outputs)
                        .map(move |output| weights(output, step, lane));
                    lend(shared).map(move |field| (field, lanes.weight.bits))
                })
            }))
        });

        let word_bits = m.size("WORD_BITS", &inputs * &groups * &output_groups * &weights_bits, "");
        let word = self.rom(rank, target).read(
            &mut m,
            site,
            "weights",
            &word_bits,
            words.collect(),
            &address,
        )?;

        m.section("The activations wait until the sums reach this rank.");
        let waiting = m.net("waiting", &skew * &width);
        let history = m.net("history", (&skew + 1) * &width);
        m.assign(&history, cat([activations, waiting.clone()]));
        let codes = m.wire("codes", history.lane(&skew, &width));
        m.register(&waiting).otherwise(history.slice(0, waiting.size()));

        m.section("A multiplier for each input i, group of outputs o and group of pixels p.");
        let input = Size::index("i", &inputs);
        let (output, pixel) = (Size::index("o", &output_groups), Size::index("p", &pixel_groups));
        let source = &input * &groups + &group;
        let shared = &source * &output_groups + &output;
        let chain = &shared * &pixel_groups + &pixel;
        m.instances(
            "multiplier",
            multiplier,
            &[&input, &group, &output, &pixel],
            [
                ("codes", codes.lane(source * &pixel_groups + &pixel, &codes_bits)),
                ("weights", word.lane(shared, &weights_bits)),
                ("sum_in", sums_in.lane(&chain, &chain_bits)),
                ("sum_out", sums_out.lane(&chain, &chain_bits)),
            ],
        );
        m.finish()
    }

    fn multiplier(&self, site: &Site, target: Target) -> Result<Module> {
        let (packing, lanes, code_bits) = (self.packing, self.lanes, self.tile.activation.bits);
        let (min, max) = self.tile.weights.padded();
        let mut m = site.module(
            &format!(
                "One DSP block: multiplies {} by {}, and adds each product to its lane of the chain's sum.",
                counted(packing.pixels, "activation"),
                counted(packing.outputs, "weight")
            ),
            &[(
                "Lanes",
                format!(
                    "{} bits each, which hold the most that a chain can reach: {} x {} x {}",
                    lanes.bits,
                    packing.chain,
                    self.tile.greatest_activation(),
                    max - min
                ),
            )],
        );
        if target.technology.dsp.isolated {
            m.keep_hierarchy();
        }
        let codes = m.input("codes", packing.pixels * code_bits);
        let weights = m.input("weights", packing.outputs * lanes.weight.bits);
        let sum_in = m.input("sum_in", Type::signed(lanes.sum_bits));
        m.note(&sum_in, "two clocks after the operands");
        let sum_out = m.output("sum_out", Type::signed(lanes.sum_bits));

        m.section("The operands are spaced so that each product starts at a lane of its own.");
        let spread = |fields: &Expr, count: usize, signed: bool, stride: usize, width: usize| {
            let (bits, pitch) = (fields.width() / count, stride * lanes.bits);
            let room = |n: usize| if n + 1 < count { pitch } else { width - n * pitch };
            cat((0..count).map(|n| fields.lane(n, bits).with_sign(signed).resize(room(n))))
                .with_sign(true)
        };
        let codes =
            spread(&codes, packing.pixels, false, lanes.pixel_stride, lanes.activations_bits);
        let weights =
            spread(&weights, packing.outputs, true, lanes.output_stride, lanes.weights_bits);
        let (codes, weights) = (m.reg("spaced_codes", codes), m.reg("spaced_weights", weights));
        let products = product(&mut m, "products", &codes, &weights, lanes.sum_bits);
        m.register(&sum_out).otherwise(products + sum_in);
        m.finish()
    }
}
