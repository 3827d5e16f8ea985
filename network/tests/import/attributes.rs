//! No attribute and no input is ever ignored: the result follows, or the model is refused.

use hdlgen_network::onnx;
use hdlgen_network::onnx::builder::{Attribute, DataType, Model, Quant, Tensor};
use ndarray::ArrayD;

use crate::{network, ramp, weights};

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
    each_matters(
        &[3],
        |_, x| x.op("Cast", &[]).with("to", 1),
        &[("to", 6.into()), ("to", 16.into())],
    );
    each_matters(&[3], |_, x| x.op("Dropout", &[]), &[("is_test", 0.into())]);
}

#[test]
fn transposed_convolution_and_average_pool() {
    let spread: Body =
        |m, x| x.op("ConvTranspose", &[weights(m, &[2, 2, 3, 3], 0)]).with("strides", [2, 2]);
    let own = vec![
        ("group", 2.into()),
        ("output_padding", [0, 1].into()),
        ("output_shape", [6, 6].into()),
    ];
    each_matters(&[2, 3, 3], spread, &[geometry(), own].concat());
    let pool: Body =
        |_, x| x.op("AveragePool", &[]).with("kernel_shape", [2, 2]).with("strides", [2, 1]);
    each_matters(&[2, 5, 5], pool, &[geometry(), vec![("ceil_mode", 1.into())]].concat());
    let padded: Body =
        |_, x| x.op("AveragePool", &[]).with("kernel_shape", [2]).with("pads", [1, 1]);
    each_matters(&[2, 5], padded, &[("count_include_pad", 1.into())]);
}

#[test]
fn activations() {
    let [alpha, beta, gamma] = ["alpha", "beta", "gamma"].map(|name| (name, 0.125.into()));
    let bodies: [Body; 5] = [
        |_, x| x.op("Celu", &[]),
        |_, x| x.op("Elu", &[]),
        |_, x| x.op("LeakyRelu", &[]),
        |_, x| x.op("Swish", &[]),
        |_, x| x.op("ThresholdedRelu", &[]),
    ];
    bodies.into_iter().for_each(|body| each_matters(&[23], body, std::slice::from_ref(&alpha)));
    each_matters(&[23], |_, x| x.op("HardSigmoid", &[]), &[alpha.clone(), beta]);
    each_matters(&[23], |_, x| x.op("Selu", &[]), &[alpha, gamma]);
    each_matters(&[23], |_, x| x.op("Gelu", &[]), &[("approximate", "tanh".into())]);
}

#[test]
fn reductions() {
    let changes =
        [("axes", [1].into()), ("keepdims", 0.into()), ("noop_with_empty_axes", 1.into())];
    let bodies: [Body; 7] = [
        |_, x| x.op("ReduceL1", &[]),
        |_, x| x.op("ReduceL2", &[]),
        |_, x| x.op("ReduceMax", &[]),
        |_, x| x.op("ReduceMean", &[]),
        |_, x| x.op("ReduceMin", &[]),
        |_, x| x.op("ReduceSum", &[]),
        |_, x| x.op("ReduceSumSquare", &[]),
    ];
    bodies.into_iter().for_each(|body| each_matters(&[2, 3], body, &changes));
    let axis = [("axis", 1.into())];
    each_matters(&[2, 3], |_, x| x.op("Softmax", &[]), &axis);
    each_matters(&[2, 3], |_, x| x.op("LogSoftmax", &[]), &axis);
    let changes = [("axis", 1.into()), ("keepdims", 0.into()), ("select_last_index", 1.into())];
    each_matters(&[2, 46], |_, x| x.op("ArgMax", &[]).with("axis", 2), &changes);
    each_matters(&[2, 46], |_, x| x.op("ArgMin", &[]).with("axis", 2), &changes);
    let changes = [("axis", 1.into()), ("largest", 0.into()), ("k", 1.into())];
    each_matters(&[2, 3], |m, x| x.op("TopK", &[m.ints(&[2])]), &changes);
}

#[test]
fn normalisations() {
    let changes = [("epsilon", 0.5.into()), ("axis", 1.into()), ("num_groups", 2.into())];
    let bodies: [Body; 4] = [
        |m, x| x.op("LayerNormalization", &[weights(m, &[3], 0)]),
        |m, x| x.op("RMSNormalization", &[weights(m, &[3], 0)]),
        |m, x| x.op("InstanceNormalization", &[weights(m, &[2], 0); 2]),
        |m, x| x.op("GroupNormalization", &[weights(m, &[1], 0); 2]).with("num_groups", 1),
    ];
    bodies.into_iter().for_each(|body| each_matters(&[2, 3], body, &changes));
}

#[test]
fn indexing() {
    let axis = [("axis", 2.into())];
    each_matters(&[2, 4], |m, x| x.op("Gather", &[m.ints(&[1])]).with("axis", 1), &axis);
    each_matters(&[2, 4], |_, x| x.op("Concat", &[x]).with("axis", 1), &axis);
    let changes = [("axis", 1.into()), ("split", [1, 3].into()), ("num_outputs", 3.into())];
    each_matters(&[2, 4], |_, x| x.op("Split", &[]).with("axis", 2).results::<2>()[1], &changes);
    let slice: Body =
        |_, x| x.op("Slice", &[]).with("starts", [0]).with("ends", [2]).with("axes", [1]);
    each_matters(
        &[3, 4],
        slice,
        &[("starts", [1].into()), ("ends", [3].into()), ("axes", [2].into())],
    );
    let changes = [("mode", "edge".into()), ("value", 1.0.into()), ("pads", [0, 0, 0, 1].into())];
    each_matters(&[3], |_, x| x.op("Pad", &[]).with("pads", [0, 1, 0, 0]), &changes);
    let changes = [("blocksize", 1.into()), ("mode", "CRD".into())];
    each_matters(&[8, 2, 2], |_, x| x.op("DepthToSpace", &[]).with("blocksize", 2), &changes);
    each_matters(&[8, 2, 2], |_, x| x.op("SpaceToDepth", &[]).with("blocksize", 2), &changes);
    let reverse: Body =
        |m, x| x.op("ReverseSequence", &[m.ints(&[2])]).with("time_axis", 1).with("batch_axis", 0);
    each_matters(&[3], reverse, &[("time_axis", 0.into()), ("batch_axis", 1.into())]);
}

#[test]
fn resizing() {
    let nearest: Body =
        |m, x| x.op("Resize", &[m.absent(), m.absent(), m.ints(&[9, 3])]).with("axes", [2, 3]);
    let changes = [
        ("mode", "linear".into()),
        ("nearest_mode", "ceil".into()),
        ("coordinate_transformation_mode", "asymmetric".into()),
        ("coordinate_transformation_mode", "tf_crop_and_resize".into()),
        ("keep_aspect_ratio_policy", "not_larger".into()),
        ("axes", [3, 2].into()),
    ];
    each_matters(&[1, 4, 7], nearest, &changes);
    let cubic: Body = |m, x| {
        x.op("Resize", &[m.absent(), m.absent(), m.ints(&[1, 1, 9, 3])]).with("mode", "cubic")
    };
    let changes =
        [("antialias", 1.into()), ("exclude_outside", 1.into()), ("cubic_coeff_a", (-0.5).into())];
    each_matters(&[1, 4, 7], cubic, &changes);
    let changes = [("mode", "linear".into()), ("scales", [1.0, 1.0, 3.0].into())];
    each_matters(&[1, 4], |_, x| x.op("Upsample", &[]).with("scales", [1.0, 1.0, 2.0]), &changes);
}

#[test]
fn recurrent_layers() {
    fn layer<'m>(m: &'m Model, x: Tensor<'m>, operator: &str, gates: usize) -> Tensor<'m> {
        let [input, state] = [0, 1].map(|seed| weights(m, &[1, 2 * gates, 2], seed));
        let x = x.op("Mul", &[m.scalar(0.1)]);
        x.op(operator, &[input, state, weights(m, &[1, 4 * gates], 2)]).with("layout", 1)
    }
    let changes = [
        ("direction", "reverse".into()),
        ("direction", "bidirectional".into()),
        ("hidden_size", 3.into()),
        ("clip", 0.1.into()),
        ("activation_alpha", [0.5].into()),
        ("activation_beta", [0.5].into()),
        ("activations", ["Relu", "Relu"].into()),
        ("linear_before_reset", 1.into()),
        ("input_forget", 1.into()),
        ("layout", 0.into()),
    ];
    each_matters(&[3, 2], |m, x| layer(m, x, "RNN", 1), &changes);
    each_matters(&[3, 2], |m, x| layer(m, x, "GRU", 3), &changes);
    each_matters(&[3, 2], |m, x| layer(m, x, "LSTM", 4), &changes);
    let hard: Body = |m, x| layer(m, x, "RNN", 1).with("activations", ["HardSigmoid"]);
    each_matters(
        &[3, 2],
        hard,
        &[("activation_alpha", [0.1].into()), ("activation_beta", [0.4].into())],
    );
}

#[test]
fn integer_operators() {
    fn grid(m: &Model) -> [Tensor<'_>; 2] {
        [m.scalar(0.25), m.integers(DataType::Int8, &[], [3])]
    }
    fn on_codes<'m>(
        m: &'m Model,
        x: Tensor<'m>,
        operator: &str,
        more: &[Tensor<'m>],
    ) -> Tensor<'m> {
        x.op("QuantizeLinear", &grid(m)).op(operator, &[&grid(m), more, &grid(m)].concat())
    }
    fn codes<'m>(m: &'m Model, shape: &[usize]) -> [Tensor<'m>; 3] {
        let values = (0..shape.iter().product::<usize>() as i64).map(|index| index % 3 + 2);
        [m.integers(DataType::Int8, shape, values), grid(m)[0], grid(m)[1]]
    }
    let changes = [
        ("axis", 2.into()),
        ("block_size", 2.into()),
        ("output_dtype", 3.into()),
        ("precision", 10.into()),
    ];
    each_matters(&[2, 2], |m, x| x.op("QuantizeLinear", &[m.floats(&[2], [0.5, -2.0])]), &changes);
    each_matters(
        &[2, 2],
        |m, x| x.op("DequantizeLinear", &[m.floats(&[2], ramp(2))]),
        &changes[..2],
    );
    let grouped = [geometry(), vec![("group", 2.into())]].concat();
    each_matters(
        &[2, 5, 5],
        |m, x| on_codes(m, x, "QLinearConv", &codes(m, &[2, 2, 2, 2])),
        &grouped,
    );
    each_matters(&[2, 5, 5], |m, x| x.op("ConvInteger", &codes(m, &[2, 2, 2, 2])[..1]), &grouped);
    let last = vec![("channels_last", 1.into())];
    let pool: Body = |m, x| on_codes(m, x, "QLinearAveragePool", &[]).with("kernel_shape", [2, 2]);
    each_matters(&[2, 5, 5], pool, &[geometry(), last.clone()].concat());
    each_matters(&[2, 5, 5], |m, x| on_codes(m, x, "QLinearGlobalAveragePool", &[]), &last);
    each_matters(&[23], |m, x| on_codes(m, x, "QLinearLeakyRelu", &[]), &[("alpha", 0.5.into())]);
    let softmax: Body = |m, x| on_codes(m, x, "QLinearSoftmax", &[]).with("opset", 13);
    each_matters(&[2, 3], softmax, &[("axis", 1.into()), ("opset", 11.into())]);
    let gemm: Body =
        |m, x| on_codes(m, x, "QGemm", &[&codes(m, &[2, 2])[..], &[m.absent()]].concat());
    each_matters(&[2], gemm, &[("alpha", 2.0.into()), ("transA", 1.into()), ("transB", 1.into())]);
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
