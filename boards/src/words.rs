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
}

impl Words<'_> {
    /// Words in a frame.
    pub fn input_words(self) -> usize {
        self.core.inputs.iter().map(|port| port.words(self.input_bits)).sum()
    }

    pub fn output_words(self) -> usize {
        self.core.outputs.iter().map(|port| port.words(self.output_bits)).sum()
    }

    /// The least cycles that a frame's words take to enter.
    pub fn input_cycles(self) -> usize {
        let sides = self.core.inputs.iter().map(|port| layouts(port, self.input_bits).into());
        sides
            .filter_map(converter)
            .map(Converter::cycles_per_vector)
            .fold(self.input_words(), Ord::max)
    }

    pub fn output_cycles(self) -> usize {
        let sides = self.core.outputs.iter().map(|port| layouts(port, self.output_bits));
        let converters = sides.filter_map(|(word, beat)| converter([beat, word]));
        converters.map(Converter::cycles_per_vector).fold(self.output_words(), Ord::max)
    }

    /// For the header of a module that has these streams.
    pub(crate) fn facts(self) -> [(&'static str, String); 2] {
        let frame = |words, bits| format!("{} of {bits} bits a frame", counted(words, "word"));
        [
            ("Input", frame(self.input_words(), self.input_bits)),
            ("Output", frame(self.output_words(), self.output_bits)),
        ]
    }

    /// Of the converters and buffers of `build`, without the core.
    pub fn cost(self) -> Resources {
        let technology = &self.core.technology;
        let side = |ports: &[CorePort], bits: usize, is_input: bool| -> Resources {
            let port = |(n, port): (usize, &CorePort)| {
                let (word, beat) = layouts(port, bits);
                let layouts = if is_input { [word, beat] } else { [beat, word] };
                let waits = if is_input { n + 1 < ports.len() } else { n > 0 };
                let depth = self.depth(ports, n, bits, waits, false);
                let buffer = depth.map(|depth| fifo(bits, depth).cost(self.target()));
                Counter::cost(port.words(bits))
                    + converter(layouts).map(|it| it.cost(technology)).unwrap_or_default()
                    + buffer.unwrap_or_default()
            };
            ports.iter().enumerate().map(port).sum()
        };
        side(&self.core.inputs, self.input_bits, true)
            + side(&self.core.outputs, self.output_bits, false)
    }

    fn target(&self) -> Target<'_> {
        Target { technology: &self.core.technology, luts_per_block: LUTS_PER_BLOCK }
    }

    /// A module with streams `s` and `m`, and `m_tlast` on each frame's last word. Bits that hold no
    /// code are ignored on `s`, and zero on `m`.
    pub fn build(self, site: &Site) -> Result<Module> {
        self.build_with(site, false)
    }

    /// As [`Self::build`], but where tensors share a stream each has room for two frames and for
    /// its lead. One frame then crosses while the core works on another, which keeps the frame rate.
    pub fn build_overlapped(self, site: &Site) -> Result<Module> {
        self.build_with(site, true)
    }

    fn build_with(self, site: &Site, overlapped: bool) -> Result<Module> {
        let mut m = site.module(
            "The accelerator between two streams of words. A frame is its tensors one after another, \
             each starting on a new word, with no gap between the lanes of its codes.",
            &self.facts(),
        );
        let input = m.input_stream("s", self.input_bits);
        let output = m.output_stream("m", self.output_bits);
        let tlast = m.output("m_tlast", 1);
        let mut pins = self.unpack(&mut m, site, &input, overlapped)?;
        pins.extend(self.pack(&mut m, site, &output, &tlast, overlapped)?);
        m.section("");
        m.instance("core", &self.core.module(), pins);
        m.finish()
    }

    fn unpack(
        self,
        m: &mut Builder,
        site: &Site,
        input: &Stream,
        overlapped: bool,
    ) -> Result<Vec<Connection>> {
        let (ports, bits) = (&self.core.inputs, self.input_bits);
        let turn = Turn::new(m, "input", ports, bits, &input.moves());
        let (mut pins, mut readies) = (Vec::new(), Vec::new());
        for (n, port) in ports.iter().enumerate() {
            let name = &port.name;
            m.section(format!("Words become the beats of {name}."));
            let mut words = m.stream(&format!("{name}_word"), bits);
            m.assign(&words.data, &input.data);
            m.assign(&words.valid, &input.valid & &turn.active[n]);
            readies.push(words.ready.clone());
            if let Some(depth) = self.depth(ports, n, bits, n + 1 < ports.len(), overlapped) {
                let queued = m.stream(&format!("{name}_queued"), bits);
                self.buffer(m, site, port, depth, &words, &queued)?;
                words = queued;
            }
            let (word, beat) = layouts(port, bits);
            let beats = m.stream(name, beat.beat_bits());
            regroup(m, site, port, [word, beat], &words, &beats)?;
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
        overlapped: bool,
    ) -> Result<Vec<Connection>> {
        let (ports, bits) = (&self.core.outputs, self.output_bits);
        let turn = Turn::new(m, "output", ports, bits, &output.moves());
        let (mut pins, mut valids, mut data) = (Vec::new(), Vec::new(), Vec::new());
        for (n, port) in ports.iter().enumerate() {
            let name = &port.name;
            m.section(format!("The beats of {name} become words."));
            let beats = m.stream(name, port.tdata_bits);
            pins.extend(beats.to(name));
            pins.push((format!("{name}_tlast"), m.net(&format!("{name}_tlast"), 1)));
            let (word, beat) = layouts(port, bits);
            let beats = Stream { data: beats.data.slice(0, beat.beat_bits()), ..beats };
            let mut words = m.stream(&format!("{name}_word"), bits);
            regroup(m, site, port, [beat, word], &beats, &words)?;
            if let Some(depth) = self.depth(ports, n, bits, n > 0, overlapped) {
                let queued = m.stream(&format!("{name}_queued"), bits);
                self.buffer(m, site, port, depth, &words, &queued)?;
                words = queued;
            }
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

    /// The words that a tensor's buffer holds. The core moves its tensors side by side, so all but
    /// one must wait whole.
    fn depth(
        self,
        ports: &[CorePort],
        n: usize,
        bits: usize,
        waits: bool,
        overlapped: bool,
    ) -> Option<usize> {
        let words = ports[n].words(bits);
        if !overlapped || ports.len() == 1 {
            return waits.then_some(words);
        }
        let ahead = (ports[n].lead + BUFFER_DELAY) * words as u64;
        Some(2 * words + ahead.div_ceil(self.core.interval.max(1)) as usize)
    }

    fn buffer(
        self,
        m: &mut Builder,
        site: &Site,
        port: &CorePort,
        depth: usize,
        from: &Stream,
        to: &Stream,
    ) -> Result<()> {
        let fifo = fifo(from.data.width(), depth).build(site, self.target())?;
        m.instance(&format!("{}_fifo", port.name), &fifo, [from.to("s"), to.to("m")].concat());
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

fn fifo(word_bits: usize, depth: usize) -> Fifo {
    Fifo::holding(depth, word_bits, false)
}

fn converter([input, output]: [Layout; 2]) -> Option<Converter> {
    (input != output).then_some(Converter { input, channel_lanes: output.channel_lanes })
}

fn regroup(
    m: &mut Builder,
    site: &Site,
    port: &CorePort,
    sides: [Layout; 2],
    from: &Stream,
    to: &Stream,
) -> Result<()> {
    let Some(converter) = converter(sides) else {
        m.assign(&to.data, &from.data);
        m.assign(&to.valid, &from.valid);
        m.assign(&from.ready, &to.ready);
        return Ok(());
    };
    let converter = converter.build(&site.child(&port.name))?;
    m.instance(
        &format!("{}_converter", port.name),
        &converter,
        [from.to("s"), to.to("m")].concat(),
    );
    Ok(())
}
