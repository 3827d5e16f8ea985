//! Wires one stage's primitives into its module.

use hdl::{Builder, Connection, Expr, Module, Result, Stream, cat};
use itertools::Itertools;
use primitives::array::Array;
use primitives::{Site, counted};

use crate::layer::Core;
use crate::matrix::Matrix;
use crate::stage::{Activator, Body, Feed, Reader, Stage};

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

    if !matches!(layer.core, Core::Output) {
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

struct Wiring<'a> {
    m: Builder,
    stage: &'a Stage<'a>,
    site: &'a Site,
}

/// Codes in the free-running part, with the flag that marks them.
struct Flow {
    valid: Expr,
    codes: Expr,
}

fn pins<const N: usize>(pins: [(&str, &Expr); N]) -> [Connection; N] {
    pins.map(|(port, expr)| (port.to_owned(), expr.clone()))
}

impl Wiring<'_> {
    /// Returns the stage's result, which is `output` if that is given.
    fn compute(&mut self, inputs: Vec<Stream>, output: Option<Stream>) -> Result<Stream> {
        let (stage, target) = (self.stage, self.stage.target);
        let inputs = stage.feeds.iter().zip(inputs).enumerate();
        let mut inputs: Vec<Stream> =
            inputs.map(|(n, (feed, input))| self.regroup(n, feed, input)).try_collect()?;
        let Some(body) = &stage.body else { return Ok(inputs.swap_remove(0)) };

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

        let feeds = stage.feeds.iter().zip(&inputs).enumerate();
        let operands: Vec<Expr> = feeds
            .map(|(n, (feed, input))| self.read(n, feed, input, &available.bit(n), &step, body))
            .try_collect()?;
        let mut flow = self.reduce(body, cat(operands), &step, &closing)?;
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
        if let Some((activator, activation)) =
            body.activator.zip(stage.layer.activation(stage.choice.datapath))
        {
            let site = self.site.child("activation");
            let module = match activator {
                Activator::Rescale(rescale) => rescale.build(&site, target, &activation.lines)?,
                Activator::Thresholds(search) => {
                    let (thresholds, falling) = activation.threshold_tables();
                    search.build(&site, target, &thresholds, &falling)?
                }
            };
            let comment = format!("Each channel's function, to {}.", stage.output.format);
            flow = self.through(
                comment,
                "activation",
                &module,
                &flow,
                "activated",
                stage.output.beat_bits(),
            );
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
        available: &Expr,
        step: &Expr,
        body: &Body,
    ) -> Result<Expr> {
        let Self { m, stage, site } = self;
        let name = numbered(
            if matches!(feed.reader, Some(Reader::Window(_))) { "window" } else { "inlet" },
            n,
            stage,
        );
        let module = match feed.reader {
            Some(Reader::Window(window)) => window.build(&site.child(&name), stage.target)?,
            Some(Reader::Inlet(inlet)) => inlet.build(&site.child(&name))?,
            None => unreachable!("a stage with a body has a reader for each operand"),
        };
        let (parallelism, latency) = (stage.choice.parallelism, feed.latency(stage.target));
        let lanes =
            parallelism.taps[0] * parallelism.taps[1] * parallelism.pixels * parallelism.inputs;
        m.section(format!(
            "Each step reads {} of {}.",
            counted(lanes, "code"),
            stage.layer.operand
        ));
        let codes = m.net(&numbered("codes", n, stage), lanes * stage.layer.operand.bits);
        let wires = pins([("available", available), ("step", step), ("codes", &codes)]);
        m.instance(&name, &module, input.to("s").into_iter().chain(wires));
        Ok(m.delay(&numbered("aligned", n, stage), &codes, body.lead - latency))
    }

    fn reduce(
        &mut self,
        body: &Body,
        mut terms: Expr,
        step: &Expr,
        closing: &Expr,
    ) -> Result<Flow> {
        let Self { m, stage, site } = self;
        let Some(reducer) = body.reducer else {
            m.section("The step keeps pace with its codes.");
            return Ok(Flow { valid: m.delay_flag("stepped", step, body.lead), codes: terms });
        };
        let mut start = 0;
        if let (Some(array), Core::Matrix(matrix)) = (body.array, &stage.layer.core) {
            let weights = tiled(stage, matrix, array);
            start =
                matrix.sums(array.datapath).bias[0] - array.excess(0, &weights, stage.layer.fill);
            m.section(format!(
                "{} each step.",
                counted(array.tile.lanes() * reducer.lanes, "product")
            ));
            let sums = m.net("partial_sums", reducer.terms * reducer.lanes * reducer.term.bits);
            let module = array.build(&site.child("array"), stage.weights_target(), &weights)?;
            m.instance(
                "array",
                &module,
                pins([("step", step), ("activations", &terms), ("terms", &sums)]),
            );
            terms = sums;
        }
        m.section(format!(
            "{} of {} every {}.",
            counted(reducer.lanes, "result"),
            reducer.result,
            counted(reducer.steps, "step")
        ));
        let (valid, codes) =
            (m.net("result_valid", 1), m.net("result_codes", reducer.lanes * reducer.result.bits));
        let wires = [
            ("step", step),
            ("closing", closing),
            ("terms", &terms),
            ("valid", &valid),
            ("results", &codes),
        ];
        m.instance("reducer", &reducer.build(&site.child("reducer"), start)?, pins(wires));
        Ok(Flow { valid, codes })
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

/// The matrix in the order in which the window reads its operand.
fn tiled<'a>(
    stage: &Stage,
    matrix: &'a Matrix,
    array: Array,
) -> impl Fn(usize, usize, usize) -> i32 + use<'a> {
    let [rows, columns] = stage.layer.sweeps(stage.choice.parallelism);
    let (channels, lanes) = (stage.layer.input.channels, array.tile.channels);
    let steps =
        itertools::iproduct!(0..rows.passes(), 0..columns.passes(), 0..channels.div_ceil(lanes));
    let places = steps.flat_map(|(row_pass, column_pass, group)| {
        itertools::iproduct!(0..rows.taps, 0..columns.taps, 0..lanes).map(
            move |(row, column, lane)| {
                let (row, column) =
                    (row_pass * rows.taps + row, column_pass * columns.taps + column);
                let channel = group * lanes + lane;
                let is_real = row < rows.kernel && column < columns.kernel && channel < channels;
                is_real.then_some((row * columns.kernel + column) * channels + channel)
            },
        )
    });
    let places = places.collect_vec();
    move |output, step, lane| {
        let place = places[step * array.tile.lanes() + lane];
        place.and_then(|input| matrix.weights.get([output, input])).copied().unwrap_or(0)
    }
}
