//! Wires one stage's primitives into its module.

use hdl::{Builder, Connection, Expr, Module, Result, Stream};
use itertools::Itertools;
use primitives::{Site, counted};

use crate::layer::{Core, Engine};
use crate::stage::{Body, Feed, Reader, Stage, Unit};

/// The name of a part that each operand has one of.
pub fn numbered(part: &str, feed: usize, stage: &Stage) -> String {
    if stage.feeds.len() > 1 { format!("{part}{feed}") } else { part.to_owned() }
}

pub fn module(stage: &Stage, site: &Site) -> Result<Module> {
    let layer = stage.layer;
    if matches!(layer.core, Core::Input) {
        return stage.port().build_input(site);
    }
    let mut facts =
        stage.feeds.iter().map(|feed| ("Input", feed.arrival.layout.to_string())).collect_vec();
    facts.push(("Output", stage.output.to_string()));
    if let Some(results) = stage.body.map(|body| body.sequencer.results) {
        let jobs = match stage.output.pixel_lanes {
            1 => counted(stage.output.vectors(), "pixel"),
            pixels => format!("{} of {pixels} pixels", counted(stage.output.vectors(), "group")),
        };
        let (count, steps) = (counted(results.count, "result"), counted(results.steps, "step"));
        facts.push(("Work", format!("{jobs} x {count} x {steps}")));
    }
    facts.push(("Cycles", format!("{} a frame", stage.cycles())));
    if !layer.sources.is_empty() {
        facts.push(("Computes", layer.sources.iter().map(|node| format!("{node:?}")).join(", ")));
    }
    let mut m = site.module(&format!("One stage of the pipeline: {}.", layer.operation()), &facts);
    let feeds = stage.feeds.iter().enumerate();
    let inputs = feeds
        .map(|(n, feed)| m.input_stream(&numbered("s", n, stage), feed.arrival.layout.beat_bits()));
    let inputs = inputs.collect_vec();
    let mut wiring = Wiring { m, stage, site };

    if !layer.is_port {
        let output = wiring.m.output_stream("m", stage.output.beat_bits());
        wiring.compute(inputs, Some(output))?;
        return wiring.m.finish();
    }
    let output = wiring.m.output_stream("m", stage.port().tdata_bits());
    let tlast = ("m_tlast".to_owned(), wiring.m.output("m_tlast", 1));
    let flat = wiring.compute(inputs, None)?;
    wiring.m.section("");
    let port = stage.port().build_output(&site.child("port"))?;
    wiring.m.instance("port", &port, flat.to("s").into_iter().chain(output.to("m")).chain([tlast]));
    wiring.m.finish()
}

pub struct Wiring<'a> {
    pub m: Builder,
    pub stage: &'a Stage<'a>,
    pub site: &'a Site,
}

/// Codes in the free-running part, with the flag that marks them.
pub struct Flow {
    pub valid: Expr,
    pub codes: Expr,
}

pub fn pins<const N: usize>(pins: [(&str, &Expr); N]) -> [Connection; N] {
    pins.map(|(port, expr)| (port.to_owned(), expr.clone()))
}

pub fn connect(m: &mut Builder, from: &Stream, to: &Stream) {
    m.assign(&to.data, &from.data);
    m.assign(&to.valid, &from.valid);
    m.assign(&from.ready, &to.ready);
}

/// The sequencer's signals, and what the readers have of them: the same, unless they take turns.
pub struct Control {
    pub available: Expr,
    pub step: Expr,
    pub closing: Expr,
    pub offered: Expr,
    pub steps: Expr,
}

impl Wiring<'_> {
    /// Returns the stage's result, which is `output` if that is given.
    fn compute(&mut self, inputs: Vec<Stream>, output: Option<Stream>) -> Result<Stream> {
        let (stage, target) = (self.stage, self.stage.target);
        let inputs = stage.feeds.iter().zip(inputs).enumerate();
        let mut inputs: Vec<Stream> =
            inputs.map(|(n, (feed, input))| self.regroup(n, feed, input)).try_collect()?;
        let Some(body) = &stage.body else {
            let result = match (&stage.layer.core, stage.choice.engine) {
                (Core::Recurrence(cell), Engine::Loop(design)) => {
                    self.recur(cell, design, &inputs)?
                }
                _ => inputs.swap_remove(0),
            };
            output.iter().for_each(|output| connect(&mut self.m, &result, output));
            return Ok(result);
        };

        let m = &mut self.m;
        m.section(
            "A step starts when its data is in and its result has room. Nothing after it stalls.",
        );
        let output = output.unwrap_or_else(|| m.stream("flat", stage.output.beat_bits()));
        let (available, step, closing) =
            (m.net("available", inputs.len()), m.net("step", 1), m.net("closing", 1));
        let sequencer = body.sequencer.build(&self.site.child("sequencer"))?;
        let wires = [
            ("available", &available),
            ("sent", &output.moves()),
            ("step", &step),
            ("closing", &closing),
        ];
        m.instance("sequencer", &sequencer, pins(wires));

        let (offered, steps) = match body.unit {
            Unit::Rota(_) => (m.net("offered", inputs.len()), m.net("steps", inputs.len())),
            _ => (available.clone(), step.repeat(inputs.len())),
        };
        let control = Control { available, step, closing, offered, steps };
        let feeds = stage.feeds.iter().zip(&inputs).enumerate();
        let operands: Vec<Expr> = feeds
            .map(|(n, (feed, input))| self.read(n, feed, input, &control, body))
            .try_collect()?;
        let mut flow = self.unit(body, operands, &control)?;
        if let Some(serialiser) = body.serialiser {
            let comment = format!("Each result leaves as {} beats.", serialiser.results.beats);
            let module = serialiser.build(&self.site.child("serialiser"))?;
            flow = self.through(
                comment,
                "serialiser",
                &module,
                &flow,
                "serial",
                serialiser.output.beat_bits(),
            );
        }
        let activations =
            stage.layer.activations(stage.choice.engine).into_iter().zip(body.activators);
        let activations =
            activations.filter_map(|(activation, activator)| activation.zip(activator));
        for ((activation, activator), [part, result]) in
            activations.zip([["activation", "activated"], ["second_activation", "finished"]])
        {
            let module = activation.build(activator, &self.site.child(part), target)?;
            let comment = format!("Each channel's function, to {}.", activation.output());
            let width = stage.output.lanes() * activation.output().bits;
            flow = self.through(comment, part, &module, &flow, result, width);
        }

        self.m.section("The sequencer has reserved a place for every beat that arrives here.");
        let fifo = stage.fifo(body).build(&self.site.child("fifo"), target)?;
        let writes = pins([("s_tdata", &flow.codes), ("s_tvalid", &flow.valid)]);
        self.m.instance("fifo", &fifo, writes.into_iter().chain(output.to("m")));
        Ok(output)
    }

    /// Takes an operand through its FIFOs and its converter.
    fn regroup(&mut self, n: usize, feed: &Feed, mut stream: Stream) -> Result<Stream> {
        let Self { m, stage, site } = self;
        let mut pass = |comment: String,
                        [part, output]: [&str; 2],
                        width,
                        build: &dyn Fn(&Site) -> Result<Module>| {
            let part = numbered(part, n, stage);
            m.section(comment);
            let next = m.stream(&numbered(output, n, stage), width);
            m.instance(&part, &build(&site.child(&part))?, [stream.to("s"), next.to("m")].concat());
            stream = next;
            Ok(())
        };
        if let Some(fifo) = feed.decoupler {
            let comment =
                "Keeps the converter from holding up the operand's other readers.".to_owned();
            pass(comment, ["decoupler", "decoupled"], fifo.width, &|site| {
                fifo.build(site, stage.target)
            })?;
        }
        if let Some(converter) = feed.converter {
            let comment = format!(
                "Regroups the channels from {} to {} a beat.",
                converter.input.channel_lanes, converter.channel_lanes
            );
            pass(comment, ["converter", "converted"], converter.output().beat_bits(), &|site| {
                converter.build(site)
            })?;
        }
        if let Some(fifo) = feed.skip {
            let comment = "Holds this operand until the others catch up.".to_owned();
            pass(comment, ["skip", "queued"], fifo.width, &|site| fifo.build(site, stage.target))?;
        }
        Ok(stream)
    }

    /// Returns an operand's codes, `body.lead` clocks after each step.
    fn read(
        &mut self,
        n: usize,
        feed: &Feed,
        input: &Stream,
        control: &Control,
        body: &Body,
    ) -> Result<Expr> {
        let Self { m, stage, site } = self;
        let reader = feed.reader.expect("a stage with a body has a reader for each operand");
        let name = numbered(reader.name(), n, stage);
        let (site, layout) = (site.child(&name), feed.layout());
        let module = match reader {
            Reader::Inlet(inlet) => inlet.build(&site)?,
            Reader::Window(window) => window.build(&site, stage.target)?,
            Reader::Shuffler(shuffler) => shuffler.build(&site, stage.target)?,
        };
        let (parallelism, latency) = (stage.choice.parallelism, feed.latency(stage.target));
        let lanes =
            parallelism.taps[0] * parallelism.taps[1] * parallelism.pixels * layout.channel_lanes;
        let format = stage.layer.operands[n].format;
        m.section(format!("Each step reads {} of {format}.", counted(lanes, "code")));
        let codes = m.net(&numbered("codes", n, stage), lanes * format.bits);
        let (available, step) = (control.offered.bit(n), control.steps.bit(n));
        let wires = pins([("available", &available), ("step", &step), ("codes", &codes)]);
        m.instance(&name, &module, input.to("s").into_iter().chain(wires));
        Ok(m.delay(&numbered("aligned", n, stage), &codes, body.lead - latency))
    }

    fn through(
        &mut self,
        comment: String,
        part: &str,
        module: &Module,
        flow: &Flow,
        output: &str,
        width: usize,
    ) -> Flow {
        self.m.section(comment);
        let (valid, codes) = (
            self.m.net(&format!("{output}_valid"), 1),
            self.m.net(&format!("{output}_codes"), width),
        );
        let wires = [
            ("in_valid", &flow.valid),
            ("in_codes", &flow.codes),
            ("out_valid", &valid),
            ("out_codes", &codes),
        ];
        self.m.instance(part, module, pins(wires));
        Flow { valid, codes }
    }
}
