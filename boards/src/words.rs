//! The core between two plain streams of words, which is what both a UART and a DMA carry.
//!
//! A frame is its tensors in the model's order. Each starts on a new word, and has code `i` at bit
//! `i * lane_stride`, least significant first.

use hdl::{Builder, Connection, Expr, Module, Result, Stream};
use primitives::stream::{Converter, Fifo};
use primitives::{Counter, Format, Layout, Resources, Site, Target, counted};

use crate::{Core, CorePort};

/// A frame's buffer takes a block RAM where that saves this many LUTs.
const LUTS_PER_BLOCK: f64 = 150.0;

/// Clocks that a word spends in a buffer and the converter beside it, however soon it is wanted.
const BUFFER_DELAY: u64 = 4;

/// The widths are powers of two.
#[derive(Clone, Copy, Debug)]
pub struct Words<'a> {
    pub core: &'a Core,
    pub input_bits: usize,
    pub output_bits: usize,
    /// Whether tensors that share a stream each have room for two frames and for their lead. One
    /// frame then crosses while the core works on another, which keeps the frame rate.
    pub overlapped: bool,
}

/// What lies between one tensor's words and its beats at the core.
struct Crossing<'a> {
    port: &'a CorePort,
    word: Layout,
    beat: Layout,
    converter: Option<Converter>,
    /// On the converter's side of words.
    buffer: Option<Fifo>,
}

impl<'a> Words<'a> {
    /// Words in a frame.
    pub fn input_words(self) -> usize {
        self.core.inputs.iter().map(|port| port.words(self.input_bits)).sum()
    }

    pub fn output_words(self) -> usize {
        self.core.outputs.iter().map(|port| port.words(self.output_bits)).sum()
    }

    /// The least cycles that a frame's words take to enter.
    pub fn input_cycles(self) -> usize {
        cycles(self.inputs(), self.input_words())
    }

    pub fn output_cycles(self) -> usize {
        cycles(self.outputs(), self.output_words())
    }

    /// The core moves its tensors side by side, so all but the last to enter must wait whole.
    fn inputs(self) -> impl Iterator<Item = Crossing<'a>> {
        let (ports, bits) = (&self.core.inputs, self.input_bits);
        ports.iter().enumerate().map(move |(n, port)| {
            let (word, beat) = layouts(port, bits);
            let buffer = self.buffer(port, bits, ports.len(), n + 1 < ports.len());
            Crossing { port, word, beat, converter: converter(word, beat), buffer }
        })
    }

    /// So must all but the first to leave.
    fn outputs(self) -> impl Iterator<Item = Crossing<'a>> {
        let (ports, bits) = (&self.core.outputs, self.output_bits);
        ports.iter().enumerate().map(move |(n, port)| {
            let (word, beat) = layouts(port, bits);
            let buffer = self.buffer(port, bits, ports.len(), n > 0);
            Crossing { port, word, beat, converter: converter(beat, word), buffer }
        })
    }

    /// For one of the `tensors` on a stream.
    fn buffer(self, port: &CorePort, bits: usize, tensors: usize, waits: bool) -> Option<Fifo> {
        let words = port.words(bits);
        if !self.overlapped || tensors == 1 {
            return waits.then(|| Fifo::holding(words, bits, false));
        }
        let ahead = ((port.lead + BUFFER_DELAY) * words as u64).div_ceil(self.core.interval.max(1));
        Some(Fifo::holding(2 * words + ahead as usize, bits, false))
    }

    /// For the header of a module that has these streams.
    pub(crate) fn facts(self) -> [(&'static str, String); 2] {
        let frame = |words, bits| format!("{} of {bits} bits a frame", counted(words, "word"));
        [
            ("Input", frame(self.input_words(), self.input_bits)),
            ("Output", frame(self.output_words(), self.output_bits)),
        ]
    }

    /// Of the converters and buffers, without the core.
    pub fn cost(self) -> Resources {
        let cost = |Crossing { word, converter, buffer, .. }| {
            Counter::cost(word.beats())
                + converter.map(|it| it.cost(&self.core.technology)).unwrap_or_default()
                + buffer.map(|it| it.cost(self.target())).unwrap_or_default()
        };
        self.inputs().chain(self.outputs()).map(cost).sum()
    }

    fn target(&self) -> Target<'_> {
        Target { technology: &self.core.technology, luts_per_block: LUTS_PER_BLOCK }
    }

    /// A module with streams `s` and `m`, and `m_tlast` on each frame's last word. Bits that hold no
    /// code are ignored on `s`, and zero on `m`.
    pub fn build(self, site: &Site) -> Result<Module> {
        let mut m = site.module(
            "The accelerator between two streams of words. A frame is its tensors one after another, \
             each starting on a new word, with no gap between the lanes of its codes.",
            &self.facts(),
        );
        let input = m.input_stream("s", self.input_bits);
        let output = m.output_stream("m", self.output_bits);
        let tlast = m.output("m_tlast", 1);
        let mut pins = self.unpack(&mut m, site, &input)?;
        pins.extend(self.pack(&mut m, site, &output, &tlast)?);
        m.section("");
        m.instance("core", &self.core.module(), pins);
        m.finish()
    }

    fn unpack(self, m: &mut Builder, site: &Site, input: &Stream) -> Result<Vec<Connection>> {
        let (ports, bits) = (&self.core.inputs, self.input_bits);
        let turn = Turn::new(m, "input", ports, bits, &input.moves());
        let (mut pins, mut readies) = (Vec::new(), Vec::new());
        for (n, crossing) in self.inputs().enumerate() {
            let Crossing { port, beat, .. } = crossing;
            let name = &port.name;
            m.section(format!("Words become the beats of {name}."));
            let words = m.stream(&format!("{name}_word"), bits);
            m.assign(&words.data, &input.data);
            m.assign(&words.valid, &input.valid & &turn.active[n]);
            readies.push(words.ready.clone());
            let words = crossing.queue(m, site, self.target(), words)?;
            let beats = m.stream(name, beat.beat_bits());
            crossing.regroup(m, site, &words, &beats)?;
            let count = Counter::new(m, &format!("{name}_beat"), port.beats(), &beats.moves());
            pins.extend(Stream { data: beats.data.resize(port.tdata_bits), ..beats }.to(name));
            pins.push((format!("{name}_tlast"), count.last));
            pins.extend(port.error.iter().map(|error| (error.clone(), m.net(error, 1))));
        }
        m.assign(&input.ready, turn.select(readies));
        Ok(pins)
    }

    fn pack(
        self,
        m: &mut Builder,
        site: &Site,
        output: &Stream,
        tlast: &Expr,
    ) -> Result<Vec<Connection>> {
        let (ports, bits) = (&self.core.outputs, self.output_bits);
        let turn = Turn::new(m, "output", ports, bits, &output.moves());
        let (mut pins, mut valids, mut data) = (Vec::new(), Vec::new(), Vec::new());
        for (n, crossing) in self.outputs().enumerate() {
            let Crossing { port, word, beat, .. } = crossing;
            let name = &port.name;
            m.section(format!("The beats of {name} become words."));
            let beats = m.stream(name, port.tdata_bits);
            pins.extend(beats.to(name));
            pins.push((format!("{name}_tlast"), m.net(&format!("{name}_tlast"), 1)));
            let beats = Stream { data: beats.data.slice(0, beat.beat_bits()), ..beats };
            let words = m.stream(&format!("{name}_word"), bits);
            crossing.regroup(m, site, &beats, &words)?;
            let words = crossing.queue(m, site, self.target(), words)?;
            m.assign(&words.ready, &output.ready & &turn.active[n]);
            let used = word.last_lanes() * word.format.bits;
            let padding = words.data.above(used);
            let padding = turn.ends[n].select(&Expr::zeros(padding.width()), &padding);
            data.push(hdl::cat([words.data.slice(0, used), padding]));
            valids.push(words.valid);
        }
        m.assign(&output.data, turn.select(data));
        m.assign(&output.valid, turn.select(valids));
        m.assign(tlast, &turn.ends[ports.len() - 1]);
        Ok(pins)
    }
}

impl Crossing<'_> {
    /// The words after the buffer, if there is one.
    fn queue(&self, m: &mut Builder, site: &Site, target: Target, words: Stream) -> Result<Stream> {
        let Some(buffer) = self.buffer else { return Ok(words) };
        let name = &self.port.name;
        let queued = m.stream(&format!("{name}_queued"), buffer.width);
        let pins = [words.to("s"), queued.to("m")].concat();
        m.instance(&format!("{name}_fifo"), &buffer.build(site, target)?, pins);
        Ok(queued)
    }

    fn regroup(&self, m: &mut Builder, site: &Site, from: &Stream, to: &Stream) -> Result<()> {
        let Some(converter) = self.converter else {
            m.assign(&to.data, &from.data);
            m.assign(&to.valid, &from.valid);
            m.assign(&from.ready, &to.ready);
            return Ok(());
        };
        let name = &self.port.name;
        let pins = [from.to("s"), to.to("m")].concat();
        m.instance(&format!("{name}_converter"), &converter.build(&site.child(name))?, pins);
        Ok(())
    }
}

/// Which tensor the next word belongs to.
struct Turn {
    active: Vec<Expr>,
    /// High on each tensor's last word.
    ends: Vec<Expr>,
}

impl Turn {
    fn new(m: &mut Builder, side: &str, ports: &[CorePort], bits: usize, moves: &Expr) -> Self {
        m.section(format!("The place of the next {side} word in its frame."));
        let tensor_ends = m.net(&format!("{side}_tensor_ends"), 1);
        let tensor = Counter::new(m, &format!("{side}_tensor"), ports.len(), &tensor_ends);
        let (mut active, mut ends) = (Vec::new(), Vec::new());
        for (n, port) in ports.iter().enumerate() {
            let is_active =
                if ports.len() == 1 { Expr::bool(true) } else { tensor.value.equals(n) };
            let name = format!("{}_place", port.name);
            ends.push(
                &is_active & Counter::new(m, &name, port.words(bits), &(moves & &is_active)).last,
            );
            active.push(is_active);
        }
        let any_end = ends.iter().cloned().reduce(|a, b| a | b).expect("a core has ports");
        m.assign(&tensor_ends, moves & any_end);
        Self { active, ends }
    }

    fn select(&self, choices: Vec<Expr>) -> Expr {
        let choices = self.active.iter().zip(choices).rev();
        let last =
            choices.reduce(|(_, rest), (active, choice)| (active, active.select(&choice, rest)));
        last.expect("a core has ports").1
    }
}

/// A tensor in words, and in the core's beats. A code wider than a word counts as several.
fn layouts(port: &CorePort, word_bits: usize) -> (Layout, Layout) {
    let unit = port.lane_stride.min(word_bits);
    let layout = |bits: usize| Layout {
        rows: 1,
        columns: 1,
        channels: port.elements * port.lane_stride / unit,
        pixel_lanes: 1,
        channel_lanes: bits / unit,
        format: Format::unsigned(unit),
    };
    (layout(word_bits), layout(port.lanes * port.lane_stride))
}

fn converter(input: Layout, output: Layout) -> Option<Converter> {
    (input != output).then_some(Converter { input, channel_lanes: output.channel_lanes })
}

/// What a frame of so many `words` takes, or its slowest converter if that is more.
fn cycles<'a>(crossings: impl Iterator<Item = Crossing<'a>>, words: usize) -> usize {
    let converters = crossings.filter_map(|crossing| crossing.converter);
    converters.map(Converter::cycles_per_vector).fold(words, Ord::max)
}
