//! Wires the stages into the design's top module.

mod recurrence;
mod stage;
mod units;

use hdl::{Builder, Connection, Module, Stream};
use itertools::Itertools;
use network::Diagnostic;
use network::integer::{Graph, NodeId};
use primitives::Site;

use crate::layer::Core;
use crate::stage::Stage;
use crate::{Estimate, Probe, StreamPort};

/// A design's Verilog, and how to talk to it.
#[derive(Clone, Debug)]
pub struct Hardware {
    pub top: String,
    /// The top module's comes first.
    pub files: Vec<hdl::File>,
    pub inputs: Vec<StreamPort>,
    pub outputs: Vec<StreamPort>,
    /// In dataflow order.
    pub probes: Vec<Probe>,
}

/// A stage's name in the Verilog. Its number keeps it apart from every name derived from another.
fn label(stages: &[Stage], n: usize) -> String {
    format!("l{n}_{}", stages[n].layer.name)
}

pub fn stitch(
    graph: &Graph,
    stages: &[Stage],
    estimate: Estimate,
    design: &str,
) -> Result<Hardware, Diagnostic> {
    let outputs = stages.iter().filter(|stage| matches!(stage.layer.core, Core::Output));
    let latest = outputs.map(|stage| stage.offset).fold(0.0, f64::max);
    let ports = |nodes: &[NodeId], side: char| {
        let of_node = |(n, node): (usize, &NodeId)| {
            let stage = stages.iter().position(|stage| stage.layer.node == *node)?;
            let port =
                if nodes.len() == 1 { format!("{side}_axis") } else { format!("{side}{n}_axis") };
            Some((stage, stream_port(&stages[stage], port, latest)))
        };
        nodes.iter().enumerate().filter_map(of_node).collect_vec()
    };
    let (inputs, outputs) = (ports(&graph.inputs, 's'), ports(&graph.outputs, 'm'));
    // Verilator refuses a top module that shares its name with something inside it.
    let streams = inputs.iter().chain(&outputs).map(|(_, port)| port.port.clone());
    let mut inside = streams
        .chain((0..stages.len()).map(|n| label(stages, n)))
        .chain(["aclk", "aresetn"].map(String::from));
    let mut top = hdl::identifier(design, "model");
    if inside.any(|name| top.starts_with(&name)) {
        top.insert_str(0, "model_");
    }
    let module = top_module(&top, stages, estimate, inputs.iter().chain(&outputs));
    let files = module.and_then(|module| hdl::print(&module)).map_err(Diagnostic::internal)?;

    let probed =
        stages.iter().enumerate().filter(|(_, stage)| !matches!(stage.layer.core, Core::Output));
    let probes = probed.map(|(n, stage)| Probe {
        layer: stage.layer.name.clone(),
        stream: label(stages, n),
        node: stage.layer.node,
        pixels: stage.output.pixel_lanes,
        channels: stage.output.channel_lanes,
        bits: stage.output.format.bits,
        signed: stage.output.format.signed,
    });
    let [inputs, outputs] =
        [inputs, outputs].map(|ports| ports.into_iter().map(|(_, port)| port).collect());
    Ok(Hardware { top, files, inputs, outputs, probes: probes.collect() })
}

fn stream_port(stage: &Stage, port: String, latest: f64) -> StreamPort {
    let leads = matches!(stage.layer.core, Core::Output) && stage.offset < latest;
    let (layout, format) = (stage.output, stage.output.format);
    let (lane_stride, tdata_bits) = (stage.port().lane_stride(), stage.port().tdata_bits());
    StreamPort {
        error: matches!(stage.layer.core, Core::Input).then(|| format!("{port}_error")),
        lead: leads.then(|| (latest - stage.offset).ceil() as u64),
        port,
        bits: format.bits,
        signed: format.signed,
        lanes: layout.lanes(),
        lane_stride,
        tdata_bits,
    }
}

fn top_module<'p>(
    name: &str,
    stages: &[Stage],
    estimate: Estimate,
    ports: impl Iterator<Item = &'p (usize, StreamPort)>,
) -> hdl::Result<Module> {
    let site = Site::top(name);
    let mut m = site.module(
        "A neural network, one pipeline stage for each layer, joined by AXI-Stream. Frames may follow \
         each other with no gap. The reset is synchronous, and drops every frame in flight. \
         interface.json gives the order and the scale of the codes.\n\nEach module is built for this \
         design: its localparams state facts, and are not settings.",
        &[
            ("Interval", format!("{} between frames", primitives::counted(estimate.interval as usize, "clock"))),
            ("Latency", format!("about {} clocks", estimate.latency)),
        ],
    );
    let mut pins = vec![Vec::new(); stages.len()];
    for (n, StreamPort { port, tdata_bits, error, .. }) in ports {
        let (stage, tlast) = (&stages[*n], format!("{port}_tlast"));
        let (side, stream, tlast) = match stage.layer.core {
            Core::Input => ("s", m.input_stream(port, *tdata_bits), m.input(&tlast, 1)),
            _ => ("m", m.output_stream(port, *tdata_bits), m.output(&tlast, 1)),
        };
        m.note(&stream.data, format!("{:?}: {}", stage.layer.source, stage.output.beat()));
        pins[*n].extend(stream.to(side));
        pins[*n].push((format!("{side}_tlast"), tlast));
        if let Some(error) = error {
            let error = m.output(error, 1);
            m.note(&error, "TLAST has come early or late since the reset");
            pins[*n].push(("error".to_owned(), error));
        }
    }

    pipeline(&mut m, stages, pins, &site)?;
    m.finish()
}

/// Puts the stages in a module. `pins` has each port's connections to the outside.
///
/// Returns the stream of each input and output that is no port, for the caller to drive or to read.
fn pipeline(
    m: &mut Builder,
    stages: &[Stage],
    pins: Vec<Vec<Connection>>,
    site: &Site,
) -> hdl::Result<Vec<Option<Stream>>> {
    let (mut branches, mut ends) = (Vec::<Vec<Stream>>::new(), Vec::new());
    for (n, (stage, mut pins)) in stages.iter().zip(pins).enumerate() {
        let (label, layer) = (label(stages, n), stage.layer);
        let site = site.layer(&label, layer.source);
        let cycles = primitives::counted(stage.cycles(), "clock");
        m.section(format!("Layer {:?}: {}, {cycles} a frame.", layer.source, layer.operation()));
        let mut operands =
            layer.operands.iter().map(|operand| branches[operand.layer].remove(0)).collect_vec();
        let is_bare = !layer.is_port && matches!(layer.core, Core::Input | Core::Output);
        let is_wires = is_bare && stage.feeds.iter().all(|feed| feed.converter.is_none());
        let output = match layer.core {
            Core::Output if layer.is_port => None,
            Core::Output if is_wires => operands.pop(),
            _ => {
                let output = m.stream(&label, stage.output.beat_bits());
                m.note(&output.data, stage.output.beat());
                Some(output)
            }
        };
        if !is_wires {
            let inputs = operands.iter().enumerate();
            pins.extend(
                inputs.flat_map(|(feed, input)| input.to(&stage::numbered("s", feed, stage))),
            );
            pins.extend(output.iter().flat_map(|output| output.to("m")));
            m.instance(&label, &stage::module(stage, &site)?, pins);
        }
        ends.push(output.clone().filter(|_| is_bare));
        branches.push(match output.filter(|_| !matches!(layer.core, Core::Output)) {
            Some(output) => fork(m, stage, output, &label, &site)?,
            None => Vec::new(),
        });
    }
    Ok(ends)
}

/// One stream for each reader of a stage. That of an input which nothing reads is drained.
fn fork(
    m: &mut Builder,
    stage: &Stage,
    stream: Stream,
    label: &str,
    site: &Site,
) -> hdl::Result<Vec<Stream>> {
    let Some(fork) = stage.fork() else {
        if stage.layer.readers == 0 {
            m.assign(&stream.ready, 1);
        }
        return Ok(vec![stream]);
    };
    m.section(format!("It has {} readers.", fork.branches));
    let branches = (0..fork.branches)
        .map(|n| m.stream(&format!("{label}_branch{n}"), fork.width))
        .collect_vec();
    let pins = branches.iter().enumerate().flat_map(|(n, branch)| branch.to(&format!("m{n}")));
    m.instance(
        &format!("{label}_fork"),
        &fork.build(&site.child("fork"))?,
        pins.chain(stream.to("s")),
    );
    Ok(branches)
}
