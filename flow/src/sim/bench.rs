//! The test bench and its vectors. One template serves `sim` and the bench in the design folder.

use itertools::Itertools;
use lowering::{Probe, StreamPort};
use minijinja::context;
use minijinja::value::Serde;
use network::integer::{Graph, Range, Reference};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::design::{Contents, GENERATOR, Interface};
use crate::values::Frame;
use crate::{Design, Result, template};

/// The cycle on which an undisturbed run first raises TVALID.
pub const FIRST_OFFER: u64 = 33;
pub const CYCLE_PICOSECONDS: u64 = 10_000;
/// One of each kind that `random_frames` makes.
/// Four, or fewer if they are so large that computing them would slow `emit`.
fn standalone_frames(design: &Design) -> usize {
    let codes: usize = design.graph.dag.node_weights().map(|node| node.shape.elements()).sum();
    ((1 << 24) / codes.max(1)).clamp(1, 4)
}

/// The files of `tb/`. They look at the ports alone, so they suit a synthesised netlist too.
pub fn standalone_bench(design: &Design) -> Result<Contents> {
    let inputs = random_frames(&design.graph, standalone_frames(design), 0);
    let outputs = Reference::new(&design.graph).run_all(&inputs);
    let bench = (format!("{}.sv", module(design)), render(design, &[])?);
    let files = vectors(design, &inputs, &outputs).chain([bench]);
    Ok(files.map(|(name, text)| (format!("tb/{name}"), text)).collect())
}

pub fn module(design: &Design) -> String {
    format!("{}_testbench", design.top)
}

/// Only identifiers and numbers reach the text: no name from the model does.
pub fn render(design: &Design, probes: &[Probe]) -> Result<String> {
    let Interface { inputs, outputs, .. } = Interface::of(design);
    let estimate = design.estimate;
    let variables = context! {
        generator => GENERATOR,
        top => design.top.as_str(),
        inputs => Serde(inputs),
        outputs => Serde(outputs),
        probes => Serde(probes),
        frames => standalone_frames(design),
        first_offer => FIRST_OFFER,
        long_pause => estimate.latency.saturating_add(estimate.interval).max(200),
    };
    template::render(include_str!("testbench.sv.j2"), variables)
}

/// The name and text of each stream's file of codes.
pub fn vectors<'a>(
    design: &'a Design,
    inputs: &'a [Frame],
    outputs: &'a [Frame],
) -> impl Iterator<Item = (String, String)> {
    let files = |streams: &'a [StreamPort], frames: &'a [Frame]| {
        streams.iter().enumerate().map(move |(index, stream)| {
            let lines = frames.iter().map(|frame| frame[index].iter().join(" ") + "\n");
            (format!("{}.txt", stream.port), lines.collect())
        })
    };
    files(&design.inputs, inputs).chain(files(&design.outputs, outputs))
}

/// Uniform codes, but the second frame mixes the two extremes and the next two hold one each.
pub fn random_frames(graph: &Graph, count: usize, seed: u32) -> Vec<Frame> {
    let mut random = ChaCha8Rng::seed_from_u64(seed.into());
    let mut code = |frame, Range { min, max }| match frame {
        1 if random.random() => min,
        1 | 2 => max,
        3 => min,
        _ => random.random_range(min..=max),
    };
    let ports = graph.input_ports();
    let frame = |frame| {
        let inputs = ports.iter();
        inputs
            .map(|(port, range)| (0..port.elements()).map(|_| code(frame, *range)).collect())
            .collect()
    };
    (0..count).map(frame).collect()
}
