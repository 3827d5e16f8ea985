//! Forks and joins, and the heads of classifiers.

use flow::{Disturbances, Simulator};
use itertools::{Itertools, iproduct};
use network::onnx::builder::{Model, Quant};

use super::{dense, frames, integers, weights};
use crate::harness::{Case, ROUGH, rows};

#[test]
fn a_concat_of_3_and_5_channels_keeps_each_ones_scale() {
    for cycles in [8, 30, 200] {
        let model = Model::new();
        let x = integers(&model, &[2, 4], 4);
        let [narrow, wide] = [(3, 2.9), (5, 7.0)].map(|(channels, scale)| {
            x.op("Conv", &[weights(&model, &[channels, 2, 1], 4)]).quant(Quant::signed(4, scale))
        });
        let joined = narrow.op("Concat", &[wide]).with("axis", 1);
        joined.output("joined");
        let codes = joined.quant(Quant::signed(5, 3.3));
        codes.op("Conv", &[weights(&model, &[2, 8, 2], 4)]).output("y");
        Case::new(&model).cycles(cycles).check_frames(&frames(4, 8, 4));
    }
}

#[test]
fn a_skip_path_waits_for_a_pool_a_convolution_and_an_upsampling() {
    for (join, cycles) in iproduct!(["Add", "Concat"], [48, 96, 500]) {
        let model = Model::new();
        let x = integers(&model, &[2, 8, 6], 4);
        let pooled = x.op("MaxPool", &[]).with("kernel_shape", [2, 2]).with("strides", [2, 2]);
        let sums = pooled.op("Conv", &[weights(&model, &[2, 2, 3, 3], 3)]).with("pads", [1; 4]);
        let scales = model.floats(&[4], [1.0, 1.0, 2.0, 2.0]);
        let up = sums.quant(Quant::signed(4, 8.0)).op("Resize", &[model.absent(), scales]);
        let joined = up.op(join, &[x]);
        if join == "Add" { joined } else { joined.with("axis", 1) }.output("y");
        let case = Case::new(&model).cycles(cycles);
        case.check(&[rows(&frames(10, 96, 4))], Simulator::Icarus, ROUGH);
        let slow = Disturbances { slow: Some(3), ..Disturbances::default() };
        case.check(&[rows(&frames(3, 96, 4))], Simulator::Icarus, slow);
    }
}

#[test]
fn a_softmax_keeps_a_winner_that_is_one_step_ahead() {
    // From steps that the table tells apart, to ones far finer than it and than the result.
    for (bits, scale) in [(4, 1.0), (8, 1.0 / 16.0), (16, 1.0 / 4096.0), (24, 1e-6)] {
        let model = Model::new();
        model.input("x", &[5]).quant(Quant::signed(bits, scale)).op("Softmax", &[]).output("y");
        let top = f64::from(1 << (bits - 1));
        let contests = iproduct!([-top, 0.0, top - 2.0], 0..5).collect_vec();
        let logits = |&(base, winner): &(f64, usize)| {
            (0..5).map(|n| (base + f64::from(n == winner)) * f64::from(scale)).collect()
        };
        let results = Case::new(&model).check_frames(&contests.iter().map(logits).collect_vec());
        for (row, &(_, winner)) in results.rows().into_iter().zip(&contests) {
            assert!((0..5).all(|n| n == winner || row[n] < row[winner]), "{bits} bits: {row}");
        }
    }
}

#[test]
fn the_label_selector_ranks_equal_scores_by_their_place() {
    let model = Model::new();
    let scores = dense(&model, integers(&model, &[3], 4), [3, 7], "scores");
    scores.op("Softmax", &[]).output("y");
    let network = Case::new(&model).network.with_top_k(3).unwrap();
    let results = Case::of(network).check_frames(&[vec![vec![0.0; 3]], frames(8, 3, 4)].concat());
    assert_eq!(results.row(0).to_vec(), [0.0, 1.0, 2.0]);
}

#[test]
fn a_softmax_of_many_values_equals_its_reference() {
    let model = Model::new();
    integers(&model, &[35], 8).op("Mul", &[model.scalar(0.02)]).op("Softmax", &[]).output("y");
    let mut case = Case::new(&model);
    case.tolerance = 1e-3;
    case.check_frames(&frames(6, 35, 8));
}
