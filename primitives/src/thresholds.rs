//! Any monotone function to few bits, by a pipelined binary search among its thresholds.

use hdl::{Expr, Module, Result, Word, cat};

use crate::parts::channelwise::Channelwise;
use crate::parts::counter::Counter;
use crate::parts::memory::delay_cost;
use crate::parts::rom::{Rom, pack};
use crate::{Format, Layout, Resources, Site, Target};

/// Counts how many of a channel's `2^bits - 1` thresholds its input reaches. The output is the
/// least code plus that count or, where the function falls, the greatest code less it.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds {
    pub input: Layout,
    /// Holds every input, and one more than the greatest: a threshold that is never reached.
    pub threshold: Format,
    pub output: Format,
    /// Whether any channel's function falls.
    pub any_falling: bool,
}

impl Thresholds {
    /// The first level's table is shared by all pixels, and has every lane in one word.
    fn pivots(self, target: Target) -> Rom {
        Rom::new(
            self.input.beats_per_vector(),
            self.input.channel_lanes * self.pivot_bits(),
            target,
        )
    }

    fn pivot_bits(self) -> usize {
        self.threshold.bits + usize::from(self.any_falling)
    }

    fn table(self, level: usize, target: Target) -> Rom {
        Rom::new(self.input.beats_per_vector() << level, self.threshold.bits, target)
    }

    fn search_latency(self, target: Target) -> usize {
        let reads = (1..self.output.bits).map(|level| self.table(level, target).latency());
        self.output.bits + reads.sum::<usize>()
    }

    pub fn latency(self, target: Target) -> usize {
        self.pivots(target).latency() + self.search_latency(target)
    }

    pub fn cost(self, target: Target) -> Resources {
        let (bits, technology) = (self.threshold.bits, target.technology);
        let compare = Resources::logic(bits * 3 / 4, 1);
        let levels = (1..self.output.bits).map(|level| {
            let table = self.table(level, target);
            let path = table.depth.ilog2() as usize;
            table.cost(technology)
                + compare
                + delay_cost(technology, bits, table.latency() + 1)
                + Resources::logic(0, path * (table.latency() + 1))
        });
        let flips = if self.any_falling { self.output.bits + 1 } else { 0 };
        let lane = levels.sum::<Resources>() + compare + Resources::logic(flips, bits);
        lane * self.input.lanes()
            + self.pivots(target).cost(technology)
            + Counter::cost(self.input.beats_per_vector())
            + Resources::logic(0, self.latency(target))
    }

    /// `thresholds` has each channel's, in rising order, and `falling` each channel's direction.
    pub fn build(
        self,
        site: &Site,
        target: Target,
        thresholds: &[Vec<i128>],
        falling: &[bool],
    ) -> Result<Module> {
        let channel_lanes = self.input.channel_lanes;
        let purpose = "Activation: bias, normalisation, non-linearity and quantiser in one. Each \
             channel's function is a staircase, so the code is the number of its thresholds that the \
             input reaches.";
        let (mut m, beat) =
            Channelwise::start(site, purpose, self.input, self.output, self.latency(target));
        let note = if self.any_falling {
            "a threshold, and above it a 1 if the function falls"
        } else {
            ""
        };
        let pivot_bits = m.size("PIVOT_BITS", self.pivot_bits(), note);
        m.section("Which channels this beat holds.");
        let group = Counter::new(&mut m, "group", self.input.beats_per_vector(), &beat.valid);

        m.section("Every search starts at the middle threshold of its channel.");
        let entry =
            |channel: usize, rank: usize| thresholds.get(channel).map_or(0, |of| of[rank - 1]);
        let words = (0..group.turns).map(|group| {
            pack((group * channel_lanes..(group + 1) * channel_lanes).flat_map(|channel| {
                let falls = (i128::from(falling.get(channel) == Some(&true)), 1);
                let pivot = (entry(channel, 1 << (self.output.bits - 1)), self.threshold.bits);
                [Some(pivot), self.any_falling.then_some(falls)].into_iter().flatten()
            }))
        });
        let (rom, width) = (self.pivots(target), &beat.channels * &pivot_bits);
        let pivots = rom.read(&mut m, site, "pivots", &width, words.collect(), &group.value)?;
        let wait = rom.latency();
        let values = m.delay("values", &beat.codes, wait);
        let needs_group = self.output.bits > 1 && group.turns > 1;
        let group = needs_group.then(|| m.delay("values_group", &group.value, wait));

        m.section("One search for each lane of the beat.");
        let mut pins = beat.pins(&values).to_vec();
        pins.push(("pivot", pivots.lane(&beat.channel, &pivot_bits)));
        pins.extend(group.map(|group| ("group", group)));
        let search = |lane: usize| {
            let table = |level: usize| {
                let nodes = (0..self.table(level, target).depth).map(|node| {
                    let (channel, path) =
                        ((node >> level) * channel_lanes + lane, node % (1 << level));
                    let rank = (2 * path + 1) << (self.output.bits - 1 - level);
                    pack([(entry(channel, rank), self.threshold.bits)])
                });
                nodes.collect()
            };
            self.search(site, target, lane, table)
        };
        let modules = if self.output.bits == 1 { 1 } else { channel_lanes };
        m.series(
            "search",
            (0..modules).map(search).collect::<Result<_>>()?,
            &[&beat.channel, &beat.pixel],
            pins,
        );
        m.finish()
    }

    fn search(
        self,
        site: &Site,
        target: Target,
        lane: usize,
        table: impl Fn(usize) -> Vec<Word>,
    ) -> Result<Module> {
        let mut m = site.child("search").module(
            "Binary search among one channel's thresholds. Each level settles one bit of the count, \
             highest first, and the bits so far address the next level's table.",
            &[("Latency", crate::counted(self.search_latency(target), "clock"))],
        );
        let groups = self.input.beats_per_vector();
        let mut path = Expr::zeros(0);
        if self.output.bits > 1 {
            if self.input.channel_lanes > 1 {
                let lane = m.generic("CHANNEL", lane, "which of a beat's channels it serves");
                m.rom_set(&lane, self.input.channel_lanes);
            }
            if groups > 1 {
                path = m.input("group", hdl::bits_for(groups - 1));
            }
        }
        let pivot = m.input("pivot", self.pivot_bits());
        let mut value = m.input("value", self.input.format.ty());
        let code = m.output("code", self.output.ty());
        let Format { bits, signed } = self.threshold;

        let mut threshold = pivot.slice(0, bits);
        for level in 0..self.output.bits {
            m.section(format!("Bit {} of the count.", self.output.bits - 1 - level));
            if level > 0 {
                let (rom, name) = (self.table(level, target), format!("table{level}"));
                let wait = rom.latency();
                threshold = rom.read(&mut m, site, &name, &bits.into(), table(level), &path)?;
                path = m.delay(&format!("path{}_held", level - 1), &path, wait);
                value = m.delay(&format!("value{level}"), &value, wait + 1);
            }
            let reached =
                value.resize(bits).with_sign(signed).at_least(threshold.with_sign(signed));
            path = m.reg(&format!("path{level}"), cat([reached, path]));
        }

        let mut count = path.slice(0, self.output.bits);
        m.section(if self.any_falling {
            "A falling function counts down from the top."
        } else {
            ""
        });
        if self.any_falling {
            let falls = m.delay("falls", &pivot.msb(), self.search_latency(target));
            count = count ^ falls.repeat(self.output.bits);
        }
        m.assign(&code, count ^ Expr::literal(self.output.bits, -self.output.min()));
        m.finish()
    }
}
