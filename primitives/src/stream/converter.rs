//! Changes how many channels a beat carries, from any number to any other.
//!
//! Beats shift into a register from the top, which takes no multiplexer, and leave through a window
//! whose offset moves. Both count in *granules*, the most channels that divide both beats.

use hdl::{Expr, Module, Result, Size, bits_for, cat};
use num_integer::gcd;

use crate::parts::counter::Counter;
use crate::parts::shifter::Shifter;
use crate::{Layout, Resources, Site, Technology};

#[derive(Clone, Copy, Debug)]
pub struct Converter {
    pub input: Layout,
    pub channel_lanes: usize,
}

/// The geometry, in granules.
struct Granules {
    bits: usize,
    pushed: usize,
    popped: usize,
}

impl Granules {
    fn held(&self) -> usize {
        self.pushed + self.popped - 1
    }

    fn shifter(&self) -> Shifter {
        Shifter {
            input_bits: self.held() * self.bits,
            output_bits: self.popped * self.bits,
            positions: self.pushed,
            unit: self.bits,
            circular: false,
            pipelined: false,
        }
    }
}

impl Converter {
    pub fn output(self) -> Layout {
        Layout { channel_lanes: self.channel_lanes, ..self.input }
    }

    fn beats(self) -> (usize, usize) {
        (self.input.beats_per_vector(), self.output().beats_per_vector())
    }

    fn granules(self) -> Granules {
        let (from, to) = (self.input.channel_lanes, self.channel_lanes);
        // A side with one beat a vector can be padded to a multiple of the other.
        let (from, to) = match self.beats() {
            (1, pops) => (pops * to, to),
            (pushes, 1) => (from, pushes * from),
            _ => (from, to),
        };
        let granule = gcd(from, to);
        Granules {
            bits: granule * self.input.format.bits,
            pushed: from / granule,
            popped: to / granule,
        }
    }

    /// The granules left for a vector's last beat, if they do not fill it.
    fn short_tail(self) -> Option<usize> {
        let (granules, (pushes, pops)) = (self.granules(), self.beats());
        let left = pushes * granules.pushed - (pops - 1) * granules.popped;
        (left < granules.popped).then_some(left)
    }

    /// Clocks from taking a vector's last beat to handing on its last.
    pub fn latency(self) -> usize {
        let (granules, (pushes, pops)) = (self.granules(), self.beats());
        pops - (pushes - 1) * granules.pushed / granules.popped
    }

    /// For each beat out, how many must have come in.
    pub fn pushes_before(self) -> impl Fn(usize) -> usize {
        let (Granules { pushed, popped, .. }, (pushes, pops)) = (self.granules(), self.beats());
        move |pop| pop / pops * pushes + ((pop % pops + 1) * popped).div_ceil(pushed).min(pushes)
    }

    /// For each beat in, how many must have left by its clock.
    pub fn pops_before(self) -> impl Fn(usize) -> usize {
        let (Granules { pushed, popped, .. }, (pushes, pops)) = (self.granules(), self.beats());
        move |push| push / pushes * pops + push % pushes * pushed / popped
    }

    pub fn cycles_per_vector(self) -> usize {
        let (pushes, pops) = self.beats();
        pops.max(pushes - 1 + self.latency())
    }

    pub fn cost(self, technology: &Technology) -> Resources {
        let (granules, (pushes, pops)) = (self.granules(), self.beats());
        let tail = self.short_tail().unwrap_or(0) * granules.bits;
        let lane = granules.shifter().cost(technology)
            + Resources::logic(tail, granules.held() * granules.bits);
        let offset = bits_for(granules.held());
        lane * self.input.pixel_lanes
            + Counter::cost(pushes)
            + Counter::cost(pops)
            + Resources::logic(2 * offset + 5, offset + 1)
    }

    pub fn build(self, site: &Site) -> Result<Module> {
        let (granules, (pushes, pops)) = (self.granules(), self.beats());
        let mut m = site.module(
            "Width converter: regroups each pixel's channels into beats of another size. Every \
             pixel starts on a new beat.",
            &[
                ("Input", self.input.to_string()),
                ("Output", self.output().beat()),
                (
                    "Rate",
                    format!("{pushes} in and {pops} out every {} clocks", self.cycles_per_vector()),
                ),
            ],
        );
        let input = m.input_stream("s", self.input.beat_bits());
        let output = m.output_stream("m", self.output().beat_bits());
        let bits = bits_for(granules.held());
        let unit = format!("in granules of {} bits", granules.bits);
        let pushed =
            m.constant("PUSHED", bits, granules.pushed as i128, &format!("a beat in, {unit}"));
        let popped = m.constant("POPPED", bits, granules.popped as i128, "a beat out");
        let empty = m.constant("EMPTY", bits, granules.held() as i128, "the register's length");

        m.section("Beats of the current pixel.");
        let (push, pop) = (m.wire("push", input.moves()), m.wire("pop", output.moves()));
        let taken = Counter::new(&mut m, "beat_in", pushes, &push);
        let sent = Counter::new(&mut m, "beat_out", pops, &pop);

        m.section("A beat may enter on the clock that leaves less than a beat to send.");
        let offset = m.net("offset", bits);
        m.note(&offset, "of the oldest unsent granule");
        let flushing = m.net("flushing", 1);
        m.note(&flushing, "the pixel's last beat is in");
        let has_beat = m.wire("has_beat", offset.less_than(&pushed));
        let pop_drains = match granules.pushed.checked_sub(granules.popped) {
            Some(least @ 1..) => offset.at_least(least),
            _ => Expr::bool(true),
        };
        let while_filling = !&has_beat | (&output.ready & pop_drains);
        m.assign(&output.valid, &has_beat | &flushing);
        m.assign(&input.ready, flushing.select(&(&output.ready & &sent.last), while_filling));
        let after_pop = sent.last.select(&empty, &offset + popped);
        let drained = m.wire("drained", pop.select(&after_pop, &offset));
        m.register(&offset).reset(&empty).otherwise(push.select(&(&drained - pushed), &drained));
        m.register(&flushing).reset(0).when(&taken.wraps, 1).when(&sent.wraps, 0);

        m.section("The codes themselves, each pixel of a beat by itself.");
        let pixel = Size::index("pixel", self.input.pixel_lanes);
        let [from, to] =
            [self.input, self.output()].map(|side| side.channel_lanes * side.format.bits);
        let mut pins = vec![
            ("push", push),
            ("entering", input.data.lane(&pixel, from)),
            ("leaving", output.data.lane(&pixel, to)),
        ];
        let ranks = granules.shifter().ranks();
        pins.extend((ranks > 0).then(|| ("offset", offset.slice(0, ranks))));
        pins.extend(self.short_tail().map(|_| ("last", sent.last)));
        m.instances("gearbox", &self.gearbox(&site.child("gearbox"), from, to)?, &[&pixel], pins);
        m.finish()
    }

    fn gearbox(self, site: &Site, from: usize, to: usize) -> Result<Module> {
        let (granules, shifter) = (self.granules(), self.granules().shifter());
        let mut m = site.module(
            "The data path of a width converter: beats shift in from the top of a register, and \
             leave through a window onto it.",
            &[],
        );
        let push = m.input("push", 1);
        let offset =
            if shifter.ranks() > 0 { m.input("offset", shifter.ranks()) } else { Expr::zeros(0) };
        let tail = self.short_tail().map(|left| (m.input("last", 1), left * granules.bits));
        let (entering, leaving) = (m.input("entering", from), m.output("leaving", to));

        let held = m.net("held", shifter.input_bits);
        let entering = entering.resize(granules.pushed * granules.bits);
        m.register(&held).when(&push, cat([held.above(entering.width()), entering]));
        let mut beat = shifter.build(&mut m, "shifted", &held, &offset).resize(to);
        if let Some((last, bits)) = tail {
            let rest = held.above(held.width() - bits);
            beat = cat([last.select(&rest, beat.slice(0, bits)), beat.above(bits)]);
        }
        m.assign(&leaving, beat);
        m.finish()
    }
}
