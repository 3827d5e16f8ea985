//! Seeded random networks. `HDLGEN_SEEDS=100..900` runs others, and `7..8` runs one again.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use flow::Simulator;
use network::onnx::builder::Model;
use rand::prelude::*;
use rayon::prelude::*;

use crate::harness::{Case, ROUGH};
use crate::random::Generator;

const FRAMES: usize = 6;
/// One of each kind of DSP block and memory, large enough for any of the networks.
const BOARDS: [&str; 4] = ["zc706", "zcu102", "vck190", "ulx3s-85f"];

pub fn for_each_seed(default: Range<u64>, test: impl Fn(u64) + Sync) {
    let seeds = std::env::var("HDLGEN_SEEDS").map_or(default, |text| {
        let (first, end) = text.split_once("..").expect("HDLGEN_SEEDS looks like 100..900");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let fails = |&seed: &u64| catch_unwind(AssertUnwindSafe(|| test(seed))).is_err();
    let failed: Vec<u64> = seeds.into_par_iter().filter(fails).collect();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

fn with_random_parallelism(seed: u64, simulator: Simulator) {
    let model = Model::new();
    let mut generator = Generator::new(&model, seed);
    let samples = generator.network(FRAMES);
    let mut case = Case::new(&model);
    for node in case.graph.order() {
        if let Some(options) = generator.layer_options(&case.graph, node) {
            case.options.layers.insert(case.graph[node].name.clone(), options);
        }
    }
    // Every other part then works as slowly as it may, so the buffers have no slack to hide in.
    case.options.fastest = true;
    case.options.board = Some(BOARDS[seed as usize % 3].into());
    case.check(&[samples], simulator, ROUGH);
}

#[test]
fn any_parallelism_gives_the_source_graphs_results() {
    for_each_seed(0..60, |seed| with_random_parallelism(seed, Simulator::Icarus));
}

#[test]
fn so_it_does_from_random_register_contents() {
    for_each_seed(1000..1004, |seed| with_random_parallelism(seed, Simulator::Verilator));
}

#[test]
fn the_planner_keeps_any_goal_with_the_source_graphs_results() {
    for_each_seed(2000..2040, |seed| {
        let model = Model::new();
        let mut generator = Generator::new(&model, seed);
        let samples = generator.network(FRAMES);
        let mut case = Case::new(&model);
        case.options.board = Some(BOARDS[seed as usize % 4].into());
        case.options.budget.dsp = generator.rng.random_bool(0.25).then_some(0.0);
        let pixels = case.graph.dag.node_weights().map(|node| node.shape.pixels()).max().unwrap();
        let cycles = (pixels as f64 * generator.rng.random_range(0.0..5.0_f64).exp2()) as u64;
        let case = case.cycles(cycles);
        let simulation = case.check(&[samples], Simulator::Icarus, ROUGH);
        assert!(simulation.estimate.interval <= cycles);
    });
}
