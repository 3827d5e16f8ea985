//! The wrapper and the PYNQ driver in Icarus, which also shows any X on an output.

use network::onnx::builder::{Model, Quant};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::harness::{Case, random_inputs};
use crate::models::{AWKWARD_NAME, paced, per_channel, weights};

const EVERY_TEST: &str = ".";
const STREAM_TESTS: &str = "test_wrapper|batches_are_exact";

fn check(case: &Case, filter: &str, batches: &[usize]) {
    case.simulate("icarus", filter, &random_inputs(&case.design.graph, 1000), batches);
}

/// An input frame is one word, and each output frame ends in mid-word.
#[test]
fn ten_bytes_cross_a_64_bit_bus() {
    let model = Model::new();
    let x = model.input("x", &[3]).quant(Quant::signed(4, 0.1));
    x.op("MatMul", &[weights(&model, &[3, 10], 6)]).quant(Quant::signed(8, 0.2)).output("y");
    let case = Case::new(&model, paced(3, &[("y", 8)]));
    assert_eq!((case.dma().output_bits, case.dma().interval()), (64, 3));
    check(&case, EVERY_TEST, &[1, 7, 1000]);
}

#[test]
fn several_inputs_and_outputs_share_the_streams() {
    let model = Model::new();
    let image = per_channel(&model, model.input(AWKWARD_NAME, &[2, 3, 5]), 2);
    let other = model.input("other", &[2, 3, 5]).quant(Quant::unsigned(8, 0.25));
    let third = model.input("third", &[30]).quant(Quant::signed(2, 1.0));
    let pooled = image.op("MaxPool", &[]).with("kernel_shape", [1, 1]);
    let sums = other.op("Conv", &[weights(&model, &[2, 2, 1, 1], 3)]).quant(Quant::signed(3, 64.0));
    sums.op("Add", &[other]).output("joined");
    pooled.output("pooled");
    third.op("MatMul", &[weights(&model, &[30, 3], 2)]).quant(Quant::signed(2, 4.0)).output("few");
    let case = Case::new(&model, paced(15, &[]));
    assert_eq!(case.dma().interval(), case.core.interval);
    check(&case, EVERY_TEST, &[1, 7, 100]);
}

/// The last output of a frame leaves before its last input has come.
#[test]
fn a_stride_may_leave_the_end_of_a_frame_unread() {
    let model = Model::new();
    let x = model.input("x", &[1, 40]).quant(Quant::signed(8, 1.0));
    x.op("Conv", &[weights(&model, &[1, 1, 2], 4)]).with("strides", [39]).output("y");
    check(&Case::new(&model, paced(40, &[])), STREAM_TESTS, &[7]);
}

#[test]
fn ports_may_be_wider_than_any_dma() {
    let model = Model::new();
    model.input("x", &[150]).quant(Quant::signed(8, 0.5)).output("y");
    let case = Case::new(&model, paced(1, &[]));
    let dma = case.dma();
    assert_eq!(case.core.inputs[0].tdata_bits, 1200);
    assert_eq!((dma.input_bits, dma.output_bits, dma.interval()), (1024, 1024, 2));
    check(&case, STREAM_TESTS, &[7]);
}

#[test]
fn a_wide_port_of_a_slow_core_gets_a_narrow_stream() {
    let model = Model::new();
    let x = model.input("x", &[40]).quant(Quant::signed(8, 0.5));
    x.op("MatMul", &[weights(&model, &[40, 3], 2)]).output("y");
    let case = Case::new(&model, paced(12, &[("x", 40)]));
    assert_eq!((case.core.inputs[0].tdata_bits, case.dma().input_bits), (320, 64));
    assert_eq!(case.dma().interval(), case.core.interval);
    check(&case, "frame_rate", &[]);
}

/// Odd sizes and lanes, at rates where a cycle lost in each frame would show.
#[test]
fn random_ports_keep_their_frame_rate() {
    (0..12).into_par_iter().for_each(|seed| {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let model = Model::new();
        for n in 0..random.random_range(1..=3) {
            let (mut size, bits) = (random.random_range(2..50), random.random_range(2..12));
            let mut y = model.input(&format!("x{n}"), &[size]).quant(Quant::signed(bits, 1.0));
            // Paths of unequal depth make some outputs run ahead of others.
            for layer in 0..random.random_range(0..3) {
                if random.random_ratio(1, 4) {
                    y.output(&format!("y{n}_{layer}"));
                }
                let outputs = random.random_range(2..5);
                let sums = y.op("MatMul", &[weights(&model, &[size, outputs], 3)]);
                (y, size) = (sums.quant(Quant::signed(bits, 4.0)), outputs);
            }
            y.output(&format!("y{n}"));
        }
        let case = Case::new(&model, paced(random.random_range(2..14), &[]));
        let dma = case.dma();
        let tensors = case.core.inputs.len().max(case.core.outputs.len()) as u64;
        assert_eq!(dma.interval(), case.core.interval.max(tensors), "seed {seed}");
        check(&case, "frame_rate", &[]);
    });
}

#[test]
fn an_output_may_run_several_frames_ahead_of_another() {
    let model = Model::new();
    let mut y = model.input("x", &[4]).quant(Quant::signed(4, 1.0));
    y.output("early");
    for _ in 0..6 {
        y = y.op("MatMul", &[weights(&model, &[4, 4], 3)]).quant(Quant::signed(4, 4.0));
    }
    y.output("late");
    let case = Case::new(&model, paced(4, &[]));
    assert!(case.core.outputs[0].lead > 8 * case.core.interval);
    check(&case, STREAM_TESTS, &[7]);
}
