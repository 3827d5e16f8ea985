//! Any function of few bits, by a table; or of more, by straight lines between a table's entries.

use hdl::{Expr, Module, Result, Word, cat};

use crate::parts::channelwise::Channelwise;
use crate::parts::counter::Counter;
use crate::parts::memory::delay_cost;
use crate::parts::multiplier::Multiplier;
use crate::parts::rom::{Rom, pack};
use crate::{Format, Layout, Resources, Site, Target, counted};

/// Takes `phase` off its input, and looks up the `index_bits` above the lowest `shift`. No higher
/// bit matters, since no two inputs of a channel are that far apart.
#[derive(Clone, Copy, Debug)]
pub struct Table {
    pub input: Layout,
    pub output: Format,
    pub index_bits: usize,
    pub shift: usize,
    pub phase: i128,
    /// Of the difference between neighbouring entries.
    pub rise: Format,
    /// Whether all channels have one function.
    pub shared: bool,
    pub in_luts: bool,
}

impl Table {
    fn groups(self) -> usize {
        if self.shared { 1 } else { self.input.beats_per_vector() }
    }

    fn multiplier(self) -> Option<Multiplier> {
        let factors = [self.rise, Format::unsigned(self.shift)];
        (self.shift > 0).then_some(Multiplier { factors, in_luts: self.in_luts })
    }

    fn rom(self, target: Target) -> Rom {
        let rise = self.multiplier().map_or(0, |_| self.rise.bits);
        Rom::new(self.groups() << self.index_bits, self.output.bits + rise, target)
    }

    pub fn latency(self, target: Target) -> usize {
        let line = self.multiplier().map_or(0, |multiplier| multiplier.latency() + 1);
        usize::from(self.phase != 0) + self.rom(target).latency() + line
    }

    pub fn cost(self, target: Target) -> Resources {
        let technology = target.technology;
        let line = self.multiplier().map(|multiplier| {
            let bits = self.output.bits + self.shift;
            multiplier.cost(technology)
                + delay_cost(technology, self.output.bits, multiplier.latency())
                + Resources::logic(bits, bits + self.shift)
        });
        let moved = if self.phase == 0 { 0 } else { self.index_bits + self.shift };
        let lane = self.rom(target).cost(technology)
            + line.unwrap_or_default()
            + Resources::logic(moved, moved);
        lane * self.input.lanes()
            + Counter::cost(self.groups())
            + Resources::logic(0, self.latency(target))
    }

    /// `entries` has a channel's value and rise for each index.
    pub fn build(
        self,
        site: &Site,
        target: Target,
        entries: impl Fn(usize) -> Vec<[i128; 2]>,
    ) -> Result<Module> {
        let purpose = "Activation: a table of each channel's function. It equals the model's \
                       function on every input that can occur.";
        let (mut m, beat) =
            Channelwise::start(site, purpose, self.input, self.output, self.latency(target));
        m.section(if self.groups() > 1 { "Which channels this beat holds." } else { "" });
        let group = Counter::new(&mut m, "group", self.groups(), &beat.valid);

        m.section("One table for each lane of the beat.");
        let mut pins = beat.pins(&beat.codes).to_vec();
        pins.extend((group.turns > 1).then_some(("group", group.value)));
        let lanes = if self.shared { 1 } else { self.input.channel_lanes };
        let lane = |lane: usize| {
            let channels = (0..self.groups()).map(|group| group * lanes + lane);
            let words = channels.flat_map(|channel| entries(channel.min(self.input.channels - 1)));
            let words = words.map(|[value, rise]| {
                let rise = self.multiplier().map(|_| (rise, self.rise.bits));
                pack([(value, self.output.bits)].into_iter().chain(rise))
            });
            self.lane(site, target, [lane, lanes], words.collect())
        };
        let modules = (0..lanes).map(lane).collect::<Result<_>>()?;
        m.series("lookup", modules, &[&beat.channel, &beat.pixel], pins);
        m.finish()
    }

    fn lane(
        self,
        site: &Site,
        target: Target,
        [lane, lanes]: [usize; 2],
        words: Vec<Word>,
    ) -> Result<Module> {
        let purpose = match self.shift {
            0 => "One lane's table. The input's low bits tell it from all others.".to_owned(),
            shift => format!(
                "One lane's table, with an entry for one input in {}. Each holds a value and, above \
                 it, the rise to the next; the inputs in between lie on that line.",
                1 << shift
            ),
        };
        let facts = [("Latency", counted(self.latency(target), "clock"))];
        let mut m = site.child("lookup").module(&purpose, &facts);
        if lanes > 1 {
            let lane = m.generic("CHANNEL", lane, "which of a beat's channels it serves");
            m.rom_set(&lane, lanes);
        }
        let mut group = match self.groups() {
            1 => Expr::zeros(0),
            groups => m.input("group", hdl::bits_for(groups - 1)),
        };
        let value = m.input("value", self.input.format.ty());
        let (code, bits) = (m.output("code", self.output.bits), self.output.bits);

        let mut place = value.resize(self.index_bits + self.shift).with_sign(false);
        if self.phase != 0 {
            let phase = m.constant("PHASE", place.width(), self.phase, "where an entry lies");
            (place, group) = (m.reg("place", place - phase), m.reg("place_group", group));
        }
        let rom = self.rom(target);
        let address = cat([place.above(self.shift), group]);
        let entry = rom.read(&mut m, site, "entries", &rom.width.into(), words, &address)?;
        let Some(multiplier) = self.multiplier() else {
            m.assign(&code, entry);
            return m.finish();
        };

        m.section("The entry's value, and a share of its rise, rounded half up.");
        let share = m.delay("share", &place.slice(0, self.shift), rom.latency());
        let climb = multiplier.build(&mut m, [&entry.above(bits), &share], bits + self.shift);
        let start = m.delay("start", &entry.slice(0, bits), multiplier.latency());
        let half = Expr::literal(self.shift, 1 << (self.shift - 1));
        let sum = m.reg("sum", cat([half, start]) + climb);
        m.assign(&code, sum.above(self.shift));
        m.finish()
    }
}
