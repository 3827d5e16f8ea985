//! What users read when a model cannot be imported.

use hdlgen_network::onnx;
use hdlgen_network::onnx::builder::{Model, Quant};
use insta::assert_snapshot;

use crate::network;

#[test]
fn every_unsupported_node_is_reported_and_no_other() {
    let refusal = network(&[2, 4], |m, x| {
        let x = x.op("Atan", &[]).named("angle").op("Relu", &[]);
        let shape = x.op("Shape", &[]).op("Gather", &[m.ints(&[0, 2, 1])]);
        let x = x.op("Reshape", &[shape]).op("Mod", &[m.scalar(2.0)]).named("wrap");
        let x = x.op("MaxPool", &[]).with("auto_pad", "WRAP").named("pool");
        let x = x.op("Gather", &[x]).named("lookup").quant(Quant::signed(4, 0.0)).named("quant");
        x.op("Relu", &[]).in_domain("com.example").named("custom").op("Flatten", &[])
    });
    assert_snapshot!(refusal.unwrap_err());
}

#[test]
fn bad_numbers_are_named() {
    let dense = |weight: f32| {
        let refusal = network(&[1], |m, x| {
            let weights = m.floats(&[1, 1], [weight]).op("BipolarQuant", &[m.scalar(1.0)]);
            x.op("MatMul", &[weights])
        });
        refusal.unwrap_err()
    };
    let refusals = [
        dense(f32::NAN),
        dense(f32::INFINITY),
        network(&[1], |m, x| x.op("Div", &[m.scalar(0.0)])).unwrap_err(),
        network(&[1], |m, x| x.op("BatchNormalization", &[m.floats(&[1], [-1.0]); 4])).unwrap_err(),
        network(&[1], |_, x| x.quant(Quant::signed(0, 1.0))).unwrap_err(),
        network(&[1], |_, x| x.datatype("INT0")).unwrap_err(),
    ];
    assert_snapshot!(itertools::join(refusals, "\n"));
}

#[test]
fn bad_shapes_are_refused_before_anything_is_allocated() {
    let input = |axes: &[Option<i64>]| {
        let model = Model::new();
        model.input_with_axes("x", axes).output("y");
        onnx::import(&model.to_bytes())
    };
    let refusals = [
        input(&[Some(1), Some(1 << 40), Some(1 << 40)]),
        input(&[None, None]),
        network(&[3], |m, x| x.op("Add", &[m.ints(&[1 << 50]).op("ConstantOfShape", &[])])),
        network(&[3], |m, x| x.op("Add", &[m.floats(&[3], [1.0])])),
        network(&[3], |m, x| x.op("MatMul", &[m.floats(&[2, 1], [1.0; 2])])),
        network(&[3], |m, x| x.op("Reshape", &[m.ints(&[2, -1])])),
        network(&[1, 3], |m, x| x.op("Conv", &[m.floats(&[1, 1, 4], [1.0; 4])])),
        network(&[1, 3], |_, x| {
            x.op("MaxPool", &[]).with("kernel_shape", [1]).with("pads", [1, 0])
        }),
        network(&[3], |m, _| m.input("other", &[3])),
        network(&[3], |m, _| m.scalar(1.0)),
    ];
    assert_snapshot!(itertools::join(refusals.map(Result::unwrap_err), "\n"));
}

#[test]
fn files_that_hold_no_model_say_so() {
    let refusals = [&b""[..], b"PK\x03\x04 an archive"].map(|x| onnx::import(x).unwrap_err());
    assert_snapshot!(itertools::join(refusals, "\n"));
}

#[test]
fn a_cut_anywhere_in_the_graph_is_noticed() {
    let model = Model::new();
    model.input("x", &[2]).quant(Quant::signed(4, 1.0)).output("y");
    let bytes = model.to_bytes();
    // The last entry only names QONNX's domain, which exporters often leave out.
    let optional = "qonnx.custom_op.general".len() + 6;
    for length in (1..bytes.len()).filter(|&length| length != bytes.len() - optional) {
        let refusal = onnx::import(&bytes[..length]).unwrap_err();
        assert!(refusal.to_string().contains("cut short"), "{length}: {refusal}");
    }
}
