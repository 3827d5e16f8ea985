use itertools::iproduct;
use lowering::LayerOptions;
use network::onnx::builder::{Model, Quant};

use super::{dense, frames, integers, weights};
use crate::harness::Case;

#[test]
fn same_padding_with_even_kernels_strides_and_dilation() {
    for (side, stride, dilation) in iproduct!(["SAME_UPPER", "SAME_LOWER"], [1, 2], [1, 2]) {
        let model = Model::new();
        let conv = integers(&model, &[1, 5, 7], 4).op("Conv", &[weights(&model, &[2, 1, 2, 4], 4)]);
        let conv = conv
            .with("auto_pad", side)
            .with("strides", [stride; 2])
            .with("dilations", [dilation; 2]);
        conv.named("conv").output("y");
        let options =
            LayerOptions { pixels: Some(3), taps: Some([2, 3]), ..LayerOptions::default() };
        Case::new(&model).layer("conv", options).check_frames(&frames(2, 35, 4));
    }
}

#[test]
fn a_stride_may_skip_pixels_and_leave_some_unused_in_frames_a_b_a() {
    let model = Model::new();
    let conv = integers(&model, &[2, 9, 11], 4).op("Conv", &[weights(&model, &[2, 2, 2, 2], 4)]);
    conv.with("strides", [4, 5]).output("y");
    let [a, b] = frames(2, 198, 4).try_into().unwrap();
    let results = Case::new(&model).check_frames(&[a.clone(), b, a]);
    assert_eq!(results.row(0), results.row(2));
    assert_ne!(results.row(0), results.row(1));
}

#[test]
fn a_window_may_lie_wholly_in_the_padding() {
    let model = Model::new();
    let conv = integers(&model, &[1, 2, 3], 4).op("Conv", &[weights(&model, &[2, 1, 2, 1], 4)]);
    conv.with("pads", [3, 4, 4, 3]).output("y");
    Case::new(&model).check_frames(&frames(3, 6, 4));
}

#[test]
fn a_flatten_of_2x3x5_meets_the_right_weights() {
    let model = Model::new();
    // The pool makes the image stream with its channels innermost, unlike the model's order.
    let image = integers(&model, &[2, 3, 6], 4).op("MaxPool", &[]).with("kernel_shape", [1, 2]);
    image.op("Flatten", &[]).op("MatMul", &[weights(&model, &[30, 3], 8)]).output("y");
    Case::new(&model).check_frames(&frames(3, 36, 4));
}

#[test]
fn a_flatten_may_be_followed_by_a_function_of_each_feature() {
    let model = Model::new();
    let image = integers(&model, &[4, 3], 5).op("MaxPool", &[]).with("kernel_shape", [2]);
    let gains = model.floats(&[8], (1..=8).map(|gain| gain as f32 - 3.5));
    image.op("Flatten", &[]).op("Mul", &[gains]).quant(Quant::signed(4, 4.0)).output("y");
    for cycles in [4, 24] {
        Case::new(&model).cycles(cycles).check_frames(&frames(3, 12, 5));
    }
}

#[test]
fn a_dense_layer_may_be_read_as_an_image() {
    for ([channels, rows, columns], cycles) in iproduct!([[4, 2, 3], [1, 1, 7]], [7, 15, 200]) {
        let model = Model::new();
        let x = dense(&model, integers(&model, &[5], 4), [5, channels * rows * columns], "dense");
        let shape = [1, channels, rows, columns].map(|size| size as i64);
        let image = x.op("Reshape", &[model.ints(&shape)]);
        image.op("Conv", &[weights(&model, &[2, channels, rows, 2], 4)]).output("y");
        Case::new(&model).cycles(cycles).check_frames(&frames(3, 5, 4));
    }
}

#[test]
fn scales_follow_their_axis_through_a_transpose_of_a_cube() {
    for order in [[0, 2, 3, 1], [0, 3, 1, 2], [0, 1, 3, 2]] {
        let model = Model::new();
        let turned = integers(&model, &[3, 3, 3], 5).op("Transpose", &[]).with("perm", order);
        let scaled = turned
            .op("Mul", &[model.floats(&[3, 1, 1], [1.0, 2.0, -3.0])])
            .quant(Quant::signed(4, 4.0));
        scaled.op("Conv", &[weights(&model, &[2, 3, 2, 2], 4)]).output("y");
        Case::new(&model).check_frames(&frames(2, 27, 5));
    }
}

#[test]
fn exporter_habits_change_nothing() {
    let model = Model::new();
    let x = model.input_with_axes("x", &[None, Some(2), Some(3)]).quant(Quant::signed(4, 1.0));
    // PyTorch's TorchScript exporter computes a flatten's shape; its dynamo exporter states it.
    let batch = x.op("Shape", &[]).op("Gather", &[model.ints(&[0])]);
    let computed = x.op("Reshape", &[batch.op("Concat", &[model.ints(&[-1])]).with("axis", 0)]);
    let stated = x.op("Reshape", &[model.ints(&[1, 6])]).with("allowzero", 1);
    let matrix = model
        .floats(&[2, 6], (-6..6).map(|w| w as f32))
        .listed_as_input()
        .quant(Quant::signed(4, 1.0));
    computed.op("MatMul", &[matrix.op("Transpose", &[])]).output("torchscript");
    stated.op("Gemm", &[matrix]).with("transB", 1).output("dynamo");
    let samples = crate::harness::rows(&frames(3, 6, 4));
    let outputs =
        Case::new(&model).check(&[samples], flow::Simulator::Icarus, crate::harness::ROUGH).outputs;
    assert_eq!(outputs.values[0], outputs.values[1]);
}

#[test]
fn layers_of_7_13_31_and_10_channels_meet_every_rate() {
    let model = Model::new();
    let mut x = integers(&model, &[7], 4);
    for (n, shape) in [[7, 13], [13, 31], [31, 10]].into_iter().enumerate() {
        x = dense(&model, x, shape, &format!("dense{n}"));
    }
    x.output("y");
    let mut intervals = std::collections::BTreeSet::new();
    for cycles in 1..=410 {
        let case = Case::new(&model).cycles(cycles);
        let interval = case.emit().design.estimate.interval;
        assert!(interval <= cycles);
        // One design in eight of the distinct ones keeps this quick.
        if intervals.insert(interval) && intervals.len() % 8 == 1 {
            case.check_frames(&frames(3, 7, 4));
        }
    }
    assert!(intervals.len() > 20, "{intervals:?}");
}

#[test]
fn names_from_the_model_stay_text() {
    let names = [
        "module",
        "a\nendmodule */ `define X \\",
        "verilator lint_off WIDTH",
        "a_window",
        "a",
        "A",
        "層",
        "$x\"{}%d",
    ];
    let model = Model::new();
    let mut x = model.input("wire\r\n", &[2]).quant(Quant::signed(4, 1.0));
    for name in names {
        x = dense(&model, x, [2, 2], name);
    }
    x.output("synopsys translate_off");
    let mut case = Case::new(&model);
    case.options.name = Some("3 ../end".into());
    assert_eq!(case.emit().design.top, "model_3_end");
    for name in ["s_axis_tdata", "模型"] {
        case.options.name = Some(name.into());
        case.check_frames(&frames(3, 2, 4));
    }
}

#[test]
fn an_average_pool_divides_by_all_its_taps_or_by_those_on_data() {
    // The larger image has a map for each divisor, and the smaller one for each code of its frame.
    for ((counts_padding, corner), size) in iproduct!([(1, 16.0), (0, 36.0)], [3, 9]) {
        let model = Model::new();
        let pool = integers(&model, &[2, size, size], 7).op("AveragePool", &[]);
        let pool = pool.with("kernel_shape", [3, 3]).with("pads", [1; 4]);
        pool.with("count_include_pad", counts_padding).quant(Quant::signed(8, 1.0)).output("y");
        let level = vec![36.0; 2 * size * size];
        let results =
            Case::new(&model).check_frames(&[vec![level], frames(2, 2 * size * size, 7)].concat());
        assert_eq!([results[[0, 0]], results[[0, size + 1]]], [corner, 36.0]);
    }
}
