//! What exporters write beyond QONNX's own specification.

use hdlgen_network::onnx;
use hdlgen_network::onnx::builder::{DataType, Model, Quant};

use crate::{assert_close, network, operations, run, weights};

#[test]
fn constant_outputs_are_left_out() {
    let model = Model::new();
    model.scalar(0.5).output("scale");
    model.input("x", &[2]).quant(Quant::signed(4, 0.5)).output("y");
    model.scalar(4.0).output("bits");
    let network = onnx::import(&model.to_bytes()).unwrap();
    let names: Vec<_> = network.outputs().into_iter().map(|id| &network[id].name).collect();
    assert_eq!(names, ["y"]);
}

#[test]
fn brevitas_has_rounding_modes_of_its_own() {
    let quant = |rounding| Quant { rounding, ..Quant::signed(4, 1.0) };
    let round = |mode| run(&[6], &[-1.75, -1.5, -0.5, 0.5, 1.5, 1.75], |_, x| x.quant(quant(mode)));
    assert_eq!(round("ROUND_TO_ZERO"), [-1.0, -1.0, 0.0, 0.0, 1.0, 1.0]);
    assert_eq!(round("DPU"), [-2.0, -1.0, 0.0, 0.0, 2.0, 2.0]);
    for mode in ["LEARNED_ROUND", "STOCHASTIC_ROUND"] {
        assert!(network(&[1], |_, x| x.quant(quant(mode))).is_err());
    }
}

#[test]
fn a_pad_of_zeros_joins_the_padding_of_a_convolution() {
    let sums = run(&[1, 3], &[1.0, 2.0, 3.0], |m, x| {
        let x = x.op("Pad", &[m.ints(&[0, 0, 2, 0, 0, 0]), m.scalar(0.0)]);
        let conv = x.op("Conv", &[m.floats(&[1, 1, 2], [1.0, 10.0])]);
        conv.with("auto_pad", "SAME_UPPER").with("strides", [2])
    });
    assert_eq!(sums, [0.0, 21.0, 3.0]);
}

#[test]
fn a_pad_of_minus_infinity_joins_the_padding_of_a_max_pool() {
    for value in [-1e9, f32::MIN, f32::NEG_INFINITY] {
        let network = network(&[1, 2, 2], |m, x| {
            let x = x.op("Pad", &[m.ints(&[0, 0, 1, 0, 0, 0, 0, 1]), m.scalar(value)]);
            x.op("MaxPool", &[]).with("kernel_shape", [2, 2])
        });
        let network = network.unwrap();
        assert_eq!(operations(&network), "input max output");
        let image = ndarray::array![[[-1.0, -4.0], [-2.0, -3.0]]].into_dyn();
        assert_close(&network.evaluate(&[image])[0], &[-1.0, -4.0, -1.0, -3.0]);
    }
}

#[test]
fn an_interpolation_of_integers_is_truncated() {
    let values = run(&[1, 2], &[0.0, 7.0], |m, x| {
        let grid = [m.scalar(1.0), m.integers(DataType::Uint8, &[], [0])];
        let scales = m.floats(&[3], [1.0, 1.0, 2.0]);
        x.op("QuantizeLinear", &grid).op("Resize", &[m.absent(), scales]).with("mode", "linear")
    });
    assert_eq!(values, [0.0, 1.0, 5.0, 7.0]);
}

#[test]
fn the_logarithm_of_a_softmax_is_one_operation() {
    let apart = network(&[3], |_, x| x.op("Softmax", &[]).op("Log", &[])).unwrap();
    let whole = network(&[3], |_, x| x.op("LogSoftmax", &[])).unwrap();
    assert_eq!(operations(&apart), operations(&whole));
}

#[test]
fn an_empty_slice_adds_nothing_to_a_concatenation() {
    let values = run(&[2], &[1.0, 2.0], |m, x| {
        let nothing = x.op("Slice", &[m.ints(&[2]), m.ints(&[2]), m.ints(&[1])]);
        nothing.op("Concat", &[x]).with("axis", 1)
    });
    assert_eq!(values, [1.0, 2.0]);
}

#[test]
fn an_open_axis_of_time_is_not_taken_for_a_batch() {
    let model = Model::new();
    let x = model.input_with_axes("x", &[None, Some(1), Some(1)]);
    x.op("RNN", &[weights(&model, &[1, 1, 1], 0); 2]).output("y");
    assert!(onnx::import(&model.to_bytes()).unwrap_err().to_string().contains("--input-shape"));
}
