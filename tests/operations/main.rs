//! Each operation of the integer graph in hardware, against the reference, under stalls and resets.
//! `HDLGEN_SEEDS=100..900` runs other seeds.

mod draw;
#[path = "../../lowering/tests/graphs/seeds.rs"]
mod seeds;

use flow::tools::VERILATOR;
use flow::{Disturbances, Emitted, Options, SimOptions, Simulation, Simulator};
use network::integer::NodeId;
use rand::prelude::*;

use tempfile::TempDir;

use draw::Draw;
use seeds::for_each_seed;

type Operation = fn(&mut Draw, NodeId) -> NodeId;

const OPERATIONS: [Operation; 8] = [
    Draw::grouped,
    Draw::pooled,
    Draw::folded,
    Draw::joined,
    Draw::concatenated,
    Draw::reordered,
    Draw::curved,
    Draw::recurrent,
];

/// The seed's own operation, and at times another after it.
fn network(seed: u64) -> (Draw, Options, TempDir) {
    let mut draw = Draw::new(seed);
    let input = draw.input();
    let mut x = OPERATIONS[seed as usize % OPERATIONS.len()](&mut draw, input);
    if draw.rng.random() {
        x = draw.narrowed(x);
        x = OPERATIONS[draw.between(0, OPERATIONS.len() - 2)](&mut draw, x);
    }
    draw.output(x);
    let scratch = TempDir::new().unwrap();
    let output = Some(scratch.path().join("design"));
    (draw, Options { board: Some("zc706".into()), output, ..Options::default() }, scratch)
}

fn emit(draw: &Draw, options: &Options) -> flow::Result<Emitted> {
    flow::emit_graph(draw.graph.clone(), options, &|_| {})
}

fn check(seed: u64, draw: &Draw, options: &Options) -> Simulation {
    let context = || format!("seed {seed}\n{}{:?}", draw.graph, options.layers);
    let design = emit(draw, options).unwrap_or_else(|e| panic!("{e}\n{}", context())).design;
    let mut lint = VERILATOR.command().unwrap();
    lint.current_dir(design.rtl()).args([
        "--lint-only",
        "-Wall",
        "--quiet",
        "--top-module",
        &design.top,
    ]);
    let warnings = lint.args(design.sources()).output().unwrap().stderr;
    assert!(warnings.is_empty(), "{}\n{}", String::from_utf8_lossy(&warnings), context());

    let disturbances = Disturbances { stalls: true, slow: None, resets: true };
    let run =
        SimOptions { simulator: Some(Simulator::Icarus), disturbances, ..SimOptions::default() };
    let found =
        flow::simulate(&design, &run, &|_| {}).unwrap_or_else(|e| panic!("{e}\n{}", context()));
    let (measured, estimate) = (found.measured, found.estimate);
    let is_kept = measured.interval <= estimate.interval as f64;
    assert!(
        is_kept && measured.latency == estimate.latency,
        "{measured:?}, {estimate:?}\n{}",
        context()
    );
    found
}

#[test]
fn any_parallelism_gives_the_references_results_at_the_planned_rate() {
    for_each_seed(0..32, |seed| {
        let (mut draw, mut options, _scratch) = network(seed);
        // Every other part then works as slowly as it may, so the buffers have no slack to hide in.
        options.fastest = true;
        for node in draw.graph.order() {
            for _ in 0..3 {
                let (name, drawn) = (draw.graph[node].name.clone(), draw.options(node));
                let mut attempt = options.clone();
                attempt.layers.insert(name, drawn);
                // With no goal to search for, this is quick.
                let probe = Options { fastest: false, cycles: Some(u64::MAX), ..attempt.clone() };
                if emit(&draw, &probe).is_ok() {
                    options = attempt;
                    break;
                }
            }
        }
        check(seed, &draw, &options);
    });
}

#[test]

fn a_latency_that_is_planned_is_kept() {
    for_each_seed(1000..1016, |seed| {
        let (mut draw, mut options, _scratch) = network(seed);
        options.latency = Some(1);
        let refusal = emit(&draw, &options).unwrap_err().0.swap_remove(0);
        let least: f64 = refusal.help.rsplit(' ').next().unwrap().parse().unwrap();
        let goal = (least * draw.rng.random_range(-0.5..2.0_f64).max(0.0).exp2()) as u64;
        options.latency = Some(goal);
        let Simulation { measured, estimate, .. } = check(seed, &draw, &options);
        assert!(
            measured.latency <= goal,
            "seed {seed}: {measured:?}, {estimate:?}, for {goal}\n{}",
            draw.graph
        );
    });
}
