//! No attribute and no input is ever ignored: the result follows, or the model is refused.

use hdlgen_network::onnx;
use hdlgen_network::onnx::builder::{Attribute, Model, Quant, Tensor};
use ndarray::ArrayD;

use crate::{network, ramp};

type Body = for<'m> fn(&'m Model, Tensor<'m>) -> Tensor<'m>;

/// Sets each attribute in turn on the last node of `body`.
fn each_matters(shape: &[usize], body: Body, changes: &[(&str, Attribute)]) {
    let mut values = (0..).map(|index| f64::from(index * 7 % 23 - 11) * 0.75);
    let input = [ArrayD::from_shape_simple_fn(shape, || values.next().unwrap())];
    let plain = network(shape, body).unwrap().evaluate(&input);
    for (name, value) in changes {
        match network(shape, |m, x| body(m, x).with(name, value.clone()).named("changed")) {
            Ok(changed) => assert_ne!(changed.evaluate(&input), plain, "{name} is ignored"),
            Err(refusal) => assert_eq!(refusal.0[0].node.as_deref(), Some("changed")),
        }
    }
}

fn geometry() -> Vec<(&'static str, Attribute)> {
    vec![
        ("auto_pad", "SAME_UPPER".into()),
        ("dilations", [2, 1].into()),
        ("kernel_shape", [2, 3].into()),
        ("pads", [0, 0, 0, 1].into()),
        ("strides", [1, 2].into()),
    ]
}

#[test]
fn windows() {
    let conv: Body = |m, x| x.op("Conv", &[m.floats(&[2, 2, 2, 2], ramp(16))]);
    each_matters(&[2, 5, 5], conv, &[geometry(), vec![("group", 2.into())]].concat());
    let pool: Body =
        |_, x| x.op("MaxPool", &[]).with("kernel_shape", [2, 2]).with("strides", [2, 1]);
    each_matters(&[2, 5, 5], pool, &[geometry(), vec![("ceil_mode", 1.into())]].concat());
}

#[test]
fn quantisers() {
    let mut changes =
        vec![("signed", 0.into()), ("narrow", 1.into()), ("rounding_mode", "CEIL".into())];
    each_matters(&[23], |_, x| x.quant(Quant::signed(3, 1.0)), &changes);
    each_matters(
        &[23],
        |m, x| x.op("Trunc", &[0.25, 0., 6., 1., 3.].map(|p| m.scalar(p))),
        &changes,
    );
    each_matters(&[23], |m, x| x.op("Trunc", &[0.25, 0., 6., 4.].map(|p| m.scalar(p))), &changes);
    changes = vec![
        ("out_scale", 2.0.into()),
        ("out_bias", 1.0.into()),
        ("out_dtype", "NONSENSE".into()),
        ("data_layout", "NHWC".into()),
    ];
    let thresholds: Body = |m, x| x.op("MultiThreshold", &[m.floats(&[2, 1], [-5.0, 5.0])]);
    each_matters(&[2, 3, 2], thresholds, &changes);
}

#[test]
fn arithmetic() {
    let gemm: Body = |m, x| x.op("Gemm", &[m.floats(&[2, 2], ramp(4)), m.scalar(1.0)]);
    let changes =
        [("alpha", 2.0.into()), ("beta", 2.0.into()), ("transA", 1.into()), ("transB", 1.into())];
    each_matters(&[2], gemm, &changes);
    let normalise: Body = |m, x| x.op("BatchNormalization", &[m.floats(&[2], ramp(2)); 4]);
    let changes = [("epsilon", 0.5.into()), ("training_mode", 1.into()), ("spatial", 0.into())];
    each_matters(&[2, 3], normalise, &changes);
    each_matters(&[9], |_, x| x.op("Clip", &[]), &[("min", 0.0.into()), ("max", 0.0.into())]);
    let changes = [("axis", 0.into()), ("broadcast", 1.into())];
    each_matters(&[2], |m, x| x.op("Add", &[m.scalar(1.0)]), &changes);
}

#[test]
fn views() {
    each_matters(&[2, 3], |_, x| x.op("Flatten", &[]), &[("axis", 2.into())]);
    each_matters(&[2, 3], |_, x| x.op("Transpose", &[]), &[("perm", [0, 2, 1].into())]);
    each_matters(&[2, 1, 1], |_, x| x.op("Squeeze", &[]), &[("axes", [3].into())]);
    each_matters(&[2, 3], |m, x| x.op("Reshape", &[m.ints(&[0, 6])]), &[("allowzero", 1.into())]);
    each_matters(&[3], |_, x| x.op("Cast", &[]).with("to", 1), &[("to", 6.into())]);
    each_matters(&[3], |_, x| x.op("Dropout", &[]), &[("is_test", 0.into())]);
}

#[test]
fn every_operator_refuses_an_attribute_that_it_does_not_know() {
    for operator in onnx::operators() {
        let refusal = network(&[2], |m, x| {
            // Operators on codes read their scales and zero points first.
            let ones = |count| vec![m.scalar(1.0); count];
            let node = match operator {
                "Cast" => x.op(operator, &[]).with("to", 1),
                "ConvInteger" | "MatMulInteger" => x.op(operator, &ones(1)),
                "QLinearConcat" => m.op(operator, &ones(5)),
                "QLinearWhere" => m.op(operator, &ones(9)),
                "QLinearSoftmax" => x.op(operator, &ones(4)).with("opset", 13),
                "QLinearAdd" | "QLinearConv" | "QLinearMatMul" | "QLinearMul" | "QGemm" => {
                    x.op(operator, &ones(7))
                }
                _ if operator.starts_with("QLinear") => x.op(operator, &ones(4)),
                _ => x.op(operator, &[]),
            };
            node.with("novel", 1)
        });
        assert!(refusal.unwrap_err().0[0].cause.contains("\"novel\""), "{operator}");
    }
}

#[test]
fn an_input_that_an_operator_does_not_read_is_refused() {
    let refusal = network(&[2], |m, x| x.op("Add", &[m.scalar(0.0), m.scalar(1.0)])).unwrap_err();
    assert_eq!(refusal.0[0].cause, "Add with \"constant_1\" as input 2 is not supported");
}

#[test]
fn the_docs_name_every_operator() {
    let page = include_str!("../../../docs/models.md");
    let missing: Vec<_> = onnx::operators().filter(|x| !page.contains(&format!("`{x}`"))).collect();
    assert_eq!(missing, [""; 0]);
}
