//! What exporters write beyond QONNX's own specification.

use hdlgen_network::onnx;
use hdlgen_network::onnx::builder::{Model, Quant};

use crate::{network, run};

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
