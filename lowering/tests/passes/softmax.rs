//! A softmax stays within its stated bound, and never changes the winner.

use hdlgen_lowering::{error_bound, lower};
use itertools::iproduct;

use crate::*;

/// From codes whose steps dwarf the exponential, to steps far finer than the result's.
const CODES: [(u32, f32); 6] = [(3, 9.0), (8, 0.13), (8, 1e-3), (12, 0.01), (16, 3e-4), (24, 1e-6)];

fn softmax(count: usize, (bits, scale): (u32, f32)) -> (Network, Graph) {
    let quant = Quant::signed(bits, scale);
    let network = import(&model(&[count], |_, x| x.quant(quant).op("Softmax", &[])));
    let graph = lower(&network).unwrap();
    (network, graph)
}

#[test]
fn the_greater_of_two_logits_one_step_apart_wins() {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    for (count, codes) in iproduct!([2, 10, 17, 1000, 1 << 14], CODES) {
        let (_, graph) = softmax(count, codes);
        let (reference, range) = (Reference::new(&graph), graph.input_ports()[0].1);
        // The winner is weakest when all the others are just behind it.
        for spread in [0, 0, 1, 9, range.max] {
            let (second, winner) = (rng.random_range(0..range.max), rng.random_range(0..count));
            let mut logits = (0..count)
                .map(|_| second - rng.random_range(0..=spread.min(range.max)))
                .collect_vec();
            (logits[winner], logits[(winner + 1) % count]) = (second + 1, second);
            let results = reference.run(&[logits]).remove(0);
            let leads = (0..count).all(|n| n == winner || results[n] < results[winner]);
            assert!(leads, "{count} values of {codes:?}");
        }
    }
}

#[test]
fn every_result_is_within_the_bound_that_the_manual_states() {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let stated =
        [(2, 7e-4), (10, 7e-4), (16, 7e-4), (100, 1e-3), (1000, 1.3e-3), (1 << 14, 1.3e-2)];
    for ((count, most), codes) in iproduct!(stated, CODES) {
        let (network, graph) = softmax(count, codes);
        let bound = error_bound(&network);
        assert!(bound > 0.0 && bound <= most, "{bound} for {count} values");
        for width in [0.01, 1.0, 4.0, 30.0].repeat(1 + 200 / count) {
            let logits =
                ArrayD::from_shape_simple_fn(vec![count], || rng.random_range(-width..width));
            assert_within(bound, &network, &graph, &[logits]);
        }
    }
}

#[test]
fn an_exact_model_has_no_error_and_a_ranking_skips_the_softmax() {
    assert_eq!(error_bound(&import(&convolutional())), 0.0);
    let ranked = model(&[5], |_, x| int4(x).op("Softmax", &[]).op("ArgMax", &[]).with("axis", 1));
    assert_eq!(kinds(&lowered(&ranked)), "in fold out");
    assert_eq!(error_bound(&import(&ranked)), 0.0);
}

#[test]
fn a_softmax_past_its_limit_is_refused() {
    let network = import(&model(&[(1 << 14) + 1], |_, x| int4(x).op("Softmax", &[])));
    assert!(lower(&network).unwrap_err().to_string().contains("limit of 16384"));
}

#[test]
fn a_mask_of_any_depth_leaves_the_other_values_apart() {
    for (depth, masked) in iproduct!([-1e4, -1e9, f32::MIN, f32::NEG_INFINITY], [0, 3]) {
        let network = import(&model(&[4], |m, x| {
            let mask = m.floats(&[4], (0..4).map(|n| if n == masked { depth } else { 0.1 }));
            let logits = x.quant(Quant::signed(16, 3e-4)).op("Add", &[mask]);
            logits.op("ArgMax", &[]).with("axis", 1).output("label");
            logits.op("Softmax", &[])
        }));
        let (graph, bound) = (lower(&network).unwrap(), error_bound(&network));
        assert!(bound < 1e-3, "{bound} for a mask of {depth}");
        assert_within(bound, &network, &graph, &[ndarray::arr1(&[3.0, 0.5, 1.5, 1.0]).into_dyn()]);
    }
}
