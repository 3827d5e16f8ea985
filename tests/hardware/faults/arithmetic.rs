use itertools::{Itertools, iproduct};
use lowering::{Datapath, LayerOptions};
use network::onnx::builder::{Model, Quant};

use super::{frames, integers, weights};
use crate::harness::Case;

fn every_code(bits: u32) -> Vec<f64> {
    (-(1 << (bits - 1))..1 << (bits - 1)).map(f64::from).collect()
}

#[test]
fn a_convolution_of_zero_weights_yields_its_distinct_biases() {
    let model = Model::new();
    let zeros = model.floats(&[3, 2, 2], [0.0; 12]).quant(Quant::signed(4, 1.0));
    let sums =
        integers(&model, &[2, 3], 4).op("Conv", &[zeros, model.floats(&[3], [-3.0, 1.0, 6.0])]);
    sums.quant(Quant::signed(4, 1.0)).output("y");
    let results = Case::new(&model).check_frames(&frames(2, 6, 4));
    assert_eq!(results.row(1).to_vec(), [-3.0, -3.0, 1.0, 1.0, 6.0, 6.0]);
}

#[test]
fn every_step_of_a_quantiser_with_an_odd_scale_falls_on_the_right_input() {
    // With DSP blocks the planner may multiply; without, it searches or adds.
    for dsp in [None, Some(0.0)] {
        let model = Model::new();
        integers(&model, &[1, 1024], 10).quant(Quant::signed(8, 3.7)).output("y");
        let mut case = Case::new(&model);
        case.options.budget.dsp = dsp;
        let results = case.check_frames(&[every_code(10)]);
        assert_eq!(results.iter().dedup().count(), 256);
    }
}

#[test]
fn sums_that_float32_cannot_tell_apart_stay_apart() {
    for power in [24, 31] {
        let model = Model::new();
        let edge = 2f32.powi(power);
        let matrix = model.floats(&[2, 1], [edge / 1024.0, 1.0]).quant(Quant::signed(24, 1.0));
        let sums = integers(&model, &[2], 12).op("MatMul", &[matrix]);
        sums.op("Sub", &[model.scalar(edge)]).quant(Quant::signed(3, 1.0)).output("y");
        let inputs = [-1.0, 0.0, 1.0].map(|nudge| vec![1024.0, nudge]);
        assert_eq!(Case::new(&model).check_frames(&inputs).column(0).to_vec(), [-1.0, 0.0, 1.0]);
    }
}

#[test]
fn each_rounding_mode_takes_ties_its_own_way() {
    let modes = [
        ("ROUND", [-2, 0, 0, 2]),
        ("HALF_UP", [-2, -1, 1, 2]),
        ("HALF_DOWN", [-1, 0, 0, 1]),
        ("FLOOR", [-2, -1, 0, 1]),
        ("CEIL", [-1, 0, 1, 2]),
        ("UP", [-2, -1, 1, 2]),
        ("DOWN", [-1, 0, 0, 1]),
    ];
    // Three bits are searched for; seven are shifted where the mode allows.
    for ((rounding, expected), bits) in iproduct!(modes, [3, 7]) {
        let model = Model::new();
        let halves = integers(&model, &[1, 256], 8).op("Mul", &[model.scalar(0.5)]);
        halves.quant(Quant { rounding, ..Quant::signed(bits, 1.0) }).output("y");
        let results = Case::new(&model).check_frames(&[every_code(8)]);
        assert_eq!([125, 127, 129, 131].map(|at| results[[0, at]] as i32), expected, "{rounding}");
    }
}

#[test]
fn padding_is_zero_for_every_sign_range_and_zero_point() {
    for (signed, narrow, zero_point) in iproduct!([false, true], [false, true], [0.0, 3.0]) {
        let model = Model::new();
        let quant = Quant { signed, narrow, zero_point, ..Quant::signed(4, 1.0) };
        let first = model.input("x", &[2, 5]).quant(quant);
        let hidden = first.op("Conv", &[weights(&model, &[2, 2, 3], 3)]).with("pads", [2, 1]);
        let hidden = hidden.op("Mul", &[model.scalar(0.25)]).quant(quant);
        hidden.op("Conv", &[weights(&model, &[2, 2, 3], 3)]).with("pads", [1, 2]).output("y");
        Case::new(&model).check_frames(&frames(3, 10, 5));
    }
}

#[test]
fn a_threshold_may_be_met_always_or_never() {
    let model = Model::new();
    let sums = integers(&model, &[3], 4).op("MatMul", &[weights(&model, &[3, 4], 4)]);
    let parameters = [[1.0, 1.0, 0.0, 1.0], [1e30, -1e30, 2.0, 0.0], [0.0; 4], [64.0; 4]];
    let normal =
        sums.op("BatchNormalization", &parameters.map(|values| model.floats(&[4], values)));
    normal.quant(Quant::signed(3, 1.0)).output("y");
    let results = Case::new(&model).check_frames(&frames(8, 3, 4));
    assert!(results.rows().into_iter().all(|row| row.to_vec()[..3] == [3.0, -4.0, 2.0]));
    assert!(!results.column(3).iter().all_equal());
}

#[test]
fn a_falling_function_stays_on_its_side_of_a_pool() {
    for (before, after) in iproduct!([1.0, -1.0], [1.0, -1.0]) {
        let model = Model::new();
        let scale = |gain: f32| model.floats(&[2, 1], [gain, -gain]);
        // Every value is negative, so padding that counted as zero would win.
        let low = integers(&model, &[2, 7], 5)
            .op("Mul", &[scale(before)])
            .op("Sub", &[model.scalar(20.0)]);
        let pooled = low
            .op("MaxPool", &[])
            .with("kernel_shape", [3])
            .with("strides", [2])
            .with("pads", [2, 2]);
        pooled.op("Mul", &[scale(after)]).quant(Quant::signed(5, 3.0)).output("y");
        Case::new(&model).check_frames(&frames(4, 14, 5));
    }
}

#[test]
fn the_most_negative_weight_survives_a_negative_scale() {
    for (bits, datapath) in iproduct!([2, 8], [Datapath::Dsp, Datapath::Lut]) {
        let model = Model::new();
        let least = -(2f32.powi(bits as i32 - 1));
        let matrix =
            model.floats(&[2, 2], [least, 1.0, 1.0, least]).quant(Quant::signed(bits, 1.0));
        let sums = integers(&model, &[2], 3).op("MatMul", &[matrix]).named("dense");
        sums.op("Mul", &[model.scalar(-1.0)]).quant(Quant::signed(4, -least)).output("y");
        let options =
            LayerOptions { datapath: Some(datapath), outputs: Some(2), ..LayerOptions::default() };
        let results = Case::new(&model)
            .layer("dense", options)
            .check_frames(&[vec![3.0, 0.0], vec![-4.0, 0.0]]);
        assert_eq!(results.column(0).to_vec(), [3.0, -4.0].map(|x| x * -f64::from(least)));
    }
}

#[test]
fn packed_lanes_stay_apart_on_the_longest_sums_of_extreme_operands() {
    const INPUTS: usize = 16;
    // Weight bits, activation bits, and the fewest products that a DSP48E2 should hold.
    for (weight_bits, bits, products) in
        [(8, 8, 2), (8, 4, 2), (4, 8, 2), (4, 4, 4), (3, 3, 4), (2, 2, 6)]
    {
        let model = Model::new();
        let (least, greatest) = (-(2f32.powi(weight_bits - 1)), 2f32.powi(weight_bits - 1) - 1.0);
        // Neighbouring outputs meet in every pair of signs; one odd weight keeps the scale whole.
        let rows = "--++-+-+++--".chars().map(|sign| if sign == '-' { least } else { greatest });
        let values = rows.flat_map(|extreme| [extreme; INPUTS].into_iter().chain([1.0]));
        let matrix = model
            .floats(&[12, INPUTS + 1, 1], values)
            .quant(Quant::signed(weight_bits as u32, 1.0));
        let x = model.input("x", &[INPUTS + 1, 6]).quant(Quant::unsigned(bits, 1.0));
        x.op("Conv", &[matrix]).named("conv").output("y");

        let (outputs, inputs, pixels) = (Some(12), Some(INPUTS), Some(6));
        let options = LayerOptions {
            outputs,
            inputs,
            pixels,
            datapath: Some(Datapath::Dsp),
            ..LayerOptions::default()
        };
        let mut case = Case::new(&model).layer("conv", options);
        case.options.board = Some("zcu102".into());
        case.options.budget.dsp = Some((12 * INPUTS * 6 / products) as f64);
        let frame = |pixels: u32| {
            (0..6 * (INPUTS + 1)).map(|n| f64::from(pixels >> (n % 6) & 1) * 255.0).collect()
        };
        case.check_frames(&[0b111111, 0b010101, 0b101010, 0b001100].map(frame));
    }
}

#[test]
fn operands_may_be_wider_than_a_multiplier() {
    for ((weight_bits, bits), datapath) in
        iproduct!([(17, 18), (19, 25), (28, 17), (18, 28)], [Datapath::Dsp, Datapath::Lut])
    {
        let model = Model::new();
        let (weight, code) = (2f32.powi(weight_bits - 1), 2f64.powi(bits - 1));
        let values = [-weight, weight - 16.0, 1.0, -1.0, 3.0, -weight];
        let matrix = model.floats(&[3, 2], values).quant(Quant::signed(weight_bits as u32, 1.0));
        integers(&model, &[3], bits as u32).op("MatMul", &[matrix]).named("dense").output("y");
        let options =
            LayerOptions { datapath: Some(datapath), inputs: Some(2), ..LayerOptions::default() };
        let inputs = [vec![-code; 3], vec![code - 1.0; 3], vec![-code, code - 1.0, 1.0]];
        Case::new(&model).layer("dense", options).check_frames(&inputs);
    }
}

#[test]
fn a_final_relu_may_follow_a_float_bias() {
    let model = Model::new();
    let sums = integers(&model, &[5], 6).op("MatMul", &[weights(&model, &[5, 3], 4)]);
    let scaled = sums.op("Mul", &[model.floats(&[3], [0.37, -0.011, 1.0])]);
    scaled.op("Add", &[model.floats(&[3], [0.1234, 0.77, -3.21])]).op("Relu", &[]).output("y");
    let case = Case::new(&model);
    assert!(lowering::error_bound(&case.network) < 1e-3);
    case.check_frames(&frames(8, 5, 6));
}
