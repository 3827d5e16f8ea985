//! Seeded random networks of every operation, with forks and joins, under stalls and resets.
//! `HDLGEN_SEEDS=0..500` runs other seeds, and `7..8` runs one again.

use std::ops::Range;

use flow::Simulator;
use lowering::Goal;
use rand::prelude::*;

use crate::graphs::for_each_seed;
use crate::random::Drawn;

/// `coverage` holds these to every operation.
pub const SEEDS: Range<u64> = 0..40;

fn with_random_parallelism(seed: u64, simulator: Simulator) {
    let mut drawn = Drawn::new(seed);
    drawn.fix_parallelism();
    // Every other part then works as slowly as it may, so the buffers have no slack to hide in.
    drawn.case.options.fastest = true;
    drawn.check(simulator);
}

#[test]
fn any_parallelism_gives_the_source_graphs_results() {
    for_each_seed(SEEDS, |seed| with_random_parallelism(seed, Simulator::Icarus));
}

#[test]
fn so_it_does_from_random_register_contents() {
    for_each_seed(1000..1002, |seed| with_random_parallelism(seed, Simulator::Verilator));
}

#[test]
fn the_planner_keeps_any_goal_with_the_source_graphs_results() {
    for_each_seed(2000..2012, |seed| {
        let mut drawn = Drawn::new(seed);
        let least = drawn.plan(Goal::Fastest).unwrap().estimate.interval;
        let cycles = (least as f64 * drawn.rng.random_range(1.0..5.0_f64).exp2()) as u64;
        drawn.case.options.cycles = Some(cycles);
        drawn.case.options.budget.dsp = drawn.rng.random_bool(0.25).then_some(0.0);
        assert!(drawn.check(Simulator::Icarus).estimate.interval <= cycles);
    });
}
