use flow::{Disturbances, Simulator};
use lowering::LayerOptions;
use network::onnx::builder::{Model, Quant};

use super::{dense, frames, integers, weights};
use crate::harness::{Case, ROUGH, rows};

fn lanes(inputs: usize) -> LayerOptions {
    LayerOptions { inputs: Some(inputs), ..LayerOptions::default() }
}

#[test]
fn a_tensor_may_have_three_readers_and_be_added_to_itself() {
    let model = Model::new();
    let shared = dense(&model, integers(&model, &[5], 4), [5, 7], "shared");
    dense(&model, shared, [7, 3], "narrow").output("first");
    shared.op("Add", &[shared]).output("second");
    shared.output("third");
    for cycles in [3, 40] {
        let case = Case::new(&model).cycles(cycles);
        let outputs = case.check(&[rows(&frames(6, 5, 4))], Simulator::Icarus, ROUGH).outputs;
        assert_eq!(outputs.values[1], &outputs.values[2] * 2.0);
    }
}

#[test]
fn two_inputs_may_arrive_at_their_own_pace() {
    let model = Model::new();
    let late = dense(&model, integers(&model, &[9], 4), [9, 4], "late");
    late.op("Add", &[model.input("other", &[4]).quant(Quant::unsigned(3, 6.0))]).output("y");
    let samples = [rows(&frames(8, 9, 4)), rows(&frames(8, 4, 6))];
    Case::new(&model).cycles(4).check(&samples, Simulator::Icarus, ROUGH);
}

#[test]
fn a_skip_path_holds_what_a_long_branch_delays_at_full_rate() {
    let model = Model::new();
    let x = integers(&model, &[2, 6, 7], 4);
    let mut branch = x.op("MaxPool", &[]).with("kernel_shape", [3, 3]).with("pads", [0, 0, 2, 2]);
    for _ in 0..2 {
        let sums =
            branch.op("Conv", &[weights(&model, &[2, 2, 3, 3], 3)]).with("pads", [0, 0, 2, 2]);
        branch = sums.quant(Quant::signed(4, 8.0));
    }
    branch.op("Add", &[x]).output("y");
    for cycles in [21, 42, 400] {
        let case = Case::new(&model).cycles(cycles);
        let simulation = case.check(&[rows(&frames(10, 84, 4))], Simulator::Icarus, ROUGH);
        assert_eq!(simulation.measured.interval, simulation.estimate.interval as f64);
    }
}

#[test]
fn slow_input_and_sizes_around_a_power_of_two_cause_no_hang() {
    for (size, slow) in
        [(7, 20), (8, 2), (9, 3), (15, 5), (16, 7), (17, 11), (31, 1), (32, 4), (33, 13)]
    {
        let model = Model::new();
        let conv = integers(&model, &[1, size], 4)
            .op("Conv", &[weights(&model, &[2, 1, 3], 3)])
            .with("pads", [1, 1]);
        dense(
            &model,
            conv.quant(Quant::signed(4, 4.0)).op("Flatten", &[]),
            [2 * size, size],
            "dense",
        )
        .output("y");
        let disturbances = Disturbances { slow: Some(slow), ..Disturbances::default() };
        Case::new(&model).cycles(8 * size as u64).check(
            &[rows(&frames(3, size, 4))],
            Simulator::Icarus,
            disturbances,
        );
    }
}

#[test]
fn ten_frames_back_to_back_keep_the_estimated_rate_and_latency() {
    let model = Model::new();
    let conv = integers(&model, &[2, 8, 8], 4)
        .op("Conv", &[weights(&model, &[4, 2, 3, 3], 4)])
        .with("pads", [1; 4]);
    let pooled = conv
        .quant(Quant::unsigned(3, 16.0))
        .op("MaxPool", &[])
        .with("kernel_shape", [2, 2])
        .with("strides", [2, 2]);
    dense(&model, pooled.op("Flatten", &[]), [64, 10], "dense").output("y");
    for cycles in [32, 64, 192, 1152] {
        let simulation = Case::new(&model).cycles(cycles).check(
            &[rows(&frames(10, 128, 4))],
            Simulator::Icarus,
            Disturbances::default(),
        );
        let (measured, estimate) = (simulation.measured, simulation.estimate);
        assert_eq!(measured.interval, estimate.interval as f64);
    }
}

#[test]
fn no_beat_is_lost_or_kept_at_a_reset() {
    let model = Model::new();
    let conv = integers(&model, &[3, 6], 4).op("Conv", &[weights(&model, &[5, 3, 2], 4)]);
    conv.quant(Quant::signed(4, 16.0)).output("y");
    // TVALID is high as each reset ends. Verilator starts from random contents, and Icarus from X.
    for simulator in [Simulator::Icarus, Simulator::Verilator] {
        let resets = Disturbances { resets: true, ..Disturbances::default() };
        Case::new(&model).check(&[rows(&frames(4, 18, 4))], simulator, resets);
    }
}

#[test]
fn three_lanes_of_three_bits_become_two_without_their_padding() {
    for channels in [4, 5, 7, 10] {
        let model = Model::new();
        // Weights of one bit have no zero to cancel a spare lane with.
        let signs = (0..2 * channels).map(|n| if n % 3 == 0 { -1.0 } else { 1.0 });
        let matrix = model.floats(&[channels, 2], signs).quant(Quant::signed(1, 1.0));
        integers(&model, &[channels], 3).op("MatMul", &[matrix]).named("dense").output("y");
        let case = Case::new(&model).layer("x", lanes(3)).layer("dense", lanes(2));
        let port = &case.emit().design.inputs[0];
        assert_eq!((port.lanes, port.bits, port.tdata_bits), (3, 3, 16));
        case.check_frames(&frames(4, channels, 3));
    }
}

#[test]
fn ten_bytes_on_a_64_bit_bus_end_with_tlast_under_back_pressure() {
    let model = Model::new();
    let sums = integers(&model, &[3], 4).op("MatMul", &[weights(&model, &[3, 10], 6)]);
    sums.quant(Quant::signed(8, 2.0)).output("y");
    let case = Case::new(&model).layer("y", lanes(8));
    assert_eq!(case.emit().design.outputs[0].tdata_bits, 64);
    case.check_frames(&frames(4, 3, 4));
}
