//! The order in which a shuffler reads, and the pipeline that works out its addresses.

use hdl::{Expr, Module, Result, Stream, bits_for, cat};

use super::Shuffler;
use crate::parts::counter::Counter;
use crate::parts::rom::{Rom, pack};
use crate::parts::tree;
use crate::stream::Fifo;
use crate::{Resources, Site, Target, counted};

/// Neighbouring loops share a table while that still fits one LUT a bit.
const MERGED_TURNS: usize = 64;

/// One turn of a loop. Padding has the offset of a neighbour, so that it too reads a real place.
#[derive(Clone, Copy, Debug)]
struct Turn {
    offset: usize,
    is_real: bool,
}

/// Nested loops, outermost first, whose offsets add up to a *place*: the number of a run in the
/// input's frame, and below it the pixel within that run's beats.
#[derive(Clone, Debug)]
pub struct Route {
    loops: Vec<Vec<Turn>>,
    pub(super) pixel_bits: usize,
    /// For each read of a frame, the farthest run so far.
    pub reaches: Vec<u32>,
    /// The most by which a read lies behind that.
    pub back: usize,
}

fn nested(outer: &[Turn], inner: &[Turn]) -> Vec<Turn> {
    let join = |(a, b): (&Turn, &Turn)| Turn {
        offset: a.offset + b.offset,
        is_real: a.is_real && b.is_real,
    };
    itertools::iproduct!(outer, inner).map(join).collect()
}

impl Route {
    /// The bits of a place that choose among a beat's pixels.
    pub fn pixel_bits(pixel_lanes: usize) -> usize {
        pixel_lanes.next_power_of_two().ilog2() as usize
    }

    /// From each loop's offsets, which are absent for padding.
    pub fn new(axes: &[Vec<Option<u32>>], pixel_lanes: usize) -> Self {
        let mut loops: Vec<Vec<Turn>> = Vec::new();
        for axis in axes {
            let first = axis.iter().flatten().next().copied().unwrap_or(0);
            let turns = axis.iter().scan(first, |nearest, offset| {
                *nearest = offset.unwrap_or(*nearest);
                Some(Turn { offset: *nearest as usize, is_real: offset.is_some() })
            });
            let turns: Vec<_> = turns.collect();
            match loops.last_mut() {
                Some(outer) if outer.len() * turns.len() <= MERGED_TURNS => {
                    *outer = nested(outer, &turns);
                }
                _ => loops.push(turns),
            }
        }
        let pixel_bits = Self::pixel_bits(pixel_lanes);
        let reads = loops[1..].iter().fold(loops[0].clone(), |outer, inner| nested(&outer, inner));
        let (mut reach, mut back) = (0, 0);
        let reaches = reads.iter().map(|read| {
            reach = reach.max(read.offset >> pixel_bits);
            back = back.max(reach - (read.offset >> pixel_bits));
            reach as u32
        });
        Self { reaches: reaches.collect(), back, loops, pixel_bits }
    }

    pub(super) fn pads(&self) -> bool {
        self.loops.iter().flatten().any(|turn| !turn.is_real)
    }

    /// Each loop's table, with the bits of its offsets. Above them is a 1 for a real place.
    fn tables(&self, target: Target) -> impl Iterator<Item = (&[Turn], usize, Rom)> {
        self.loops.iter().map(move |turns| {
            let bits = bits_for(turns.iter().map(|turn| turn.offset).max().unwrap_or(0));
            (&turns[..], bits, Rom::new(turns.len(), bits + 1, target))
        })
    }
}

impl Shuffler<'_> {
    /// Holds the addresses that are worked out ahead of their steps.
    fn queue(&self) -> Fifo {
        let round_trip = Rom::SLOWEST + tree::levels(self.route.loops.len()) + Fifo::LATENCY + 3;
        Fifo::holding(round_trip / self.run_beats() + 2, self.address_bits(), true)
    }

    /// Of the pixel, the run's place in the ring, the farthest run so far, and whether it is real.
    pub(super) fn address_fields(&self) -> [usize; 4] {
        [self.route.pixel_bits, self.position_bits(), self.pointer_bits(), self.route.pads().into()]
    }

    pub(super) fn address_bits(&self) -> usize {
        self.address_fields().iter().sum()
    }

    pub(super) fn route_cost(&self, target: Target) -> Resources {
        let table = |(turns, bits, rom): (&[Turn], usize, Rom)| {
            Counter::cost(turns.len()) + rom.cost(target.technology) + Resources::logic(bits, bits)
        };
        self.route.tables(target).map(table).sum::<Resources>()
            + self.queue().cost(target)
            + Resources::logic(4 * self.pointer_bits() + 8, 5 * self.pointer_bits() + 16)
    }

    pub(super) fn addresses(&self, site: &Site, target: Target) -> Result<Module> {
        let (route, queue) = (self.route, self.queue());
        let loops: Vec<_> = route.loops.iter().map(|turns| counted(turns.len(), "turn")).collect();
        let mut m = site.module(
            "The shuffler's addresses, worked out ahead of their steps. Each loop has a table of \
             offsets, and their sum is the place of a run in the frame.",
            &[("Loops", format!("{}, outermost first", loops.join(", ")))],
        );
        let output: Stream = m.output_stream("m", self.address_bits());
        m.note(&output.data, "pixel, place in the ring, farthest run so far, whether it is real");

        m.section("An address is begun only if the queue will have room for it.");
        let ahead = m.net("ahead", bits_for(queue.depth));
        let issue = m.wire("issue", !ahead.msb());
        let [more, fewer] = [issue.clone(), m.wire("taken", output.moves())];
        let next = &ahead + more.resize(ahead.width()) - fewer.resize(ahead.width());
        m.register(&ahead).reset(0).otherwise(next);

        let place_bits = bits_for(self.period() - 1) + route.pixel_bits;
        let (mut advance, mut offsets, mut flags) = (issue.clone(), Vec::new(), Vec::new());
        let tables: Vec<_> = route.tables(target).collect();
        for (n, &(turns, bits, rom)) in tables.iter().enumerate().rev() {
            m.section(format!("Loop {n}."));
            let turn = Counter::new(&mut m, &format!("turn{n}"), turns.len(), &advance);
            let words = turns
                .iter()
                .map(|turn| pack([(turn.offset as i128, bits), (turn.is_real.into(), 1)]));
            let name = format!("offsets{n}");
            let word =
                rom.read(&mut m, site, &name, &rom.width.into(), words.collect(), &turn.value)?;
            let word = m.delay(&format!("entry{n}"), &word, Rom::SLOWEST - rom.latency());
            offsets.push(word.slice(0, bits).resize(place_bits));
            flags.push(word.msb());
            advance = turn.ending(&mut m, &format!("loop{n}_done")).wraps;
        }

        m.section("The run within its frame, and the farthest of that frame so far.");
        let summed = tree::levels(tables.len());
        let place = tree::sum(&mut m, "sum", offsets, place_bits);
        let valid = m.delay_flag("placed", &issue, Rom::SLOWEST + summed);
        let ends = m.delay_flag("frame_ends", &advance, Rom::SLOWEST + summed);
        let run = place.above(route.pixel_bits);
        let so_far = m.net("so_far", run.width());
        let farthest = m.wire("farthest", tree::greater(&so_far, &run));
        m.register(&so_far).reset(0).when(&ends, 0).when(&valid, &farthest);

        m.section("Both, counted over all frames.");
        let [pixel_bits, position_bits, pointer_bits, _] = self.address_fields();
        let period = m.constant("PERIOD", pointer_bits, self.period() as i128, "runs in a frame");
        let base = m.net("base", pointer_bits);
        let frame_ended = m.delay_flag("frame_ended", &ends, 1);
        m.register(&base).reset(0).when(&frame_ended, &base + period);
        let (run, farthest) = (m.reg("run", run), m.reg("run_farthest", farthest));
        let address = [
            m.delay("pixel", &place.slice(0, pixel_bits), 2),
            m.reg("position", base.slice(0, position_bits) + run.resize(position_bits)),
            m.reg("reach", &base + farthest.resize(pointer_bits)),
            if route.pads() {
                m.delay("is_real", &Expr::all(flags), summed + 2)
            } else {
                Expr::zeros(0)
            },
        ];
        let writes = [("s_tdata", cat(address)), ("s_tvalid", m.delay_flag("done", &valid, 2))];
        let writes = writes.map(|(port, signal)| (port.to_owned(), signal));
        m.instance("queue", &queue.build(site, target)?, writes.into_iter().chain(output.to("m")));
        m.finish()
    }
}
