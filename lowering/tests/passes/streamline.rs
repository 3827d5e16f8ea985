//! Sums, windows and the functions between them.

use itertools::iproduct;
use network::integer::{Map, Op, Range};
use network::onnx::builder::{Model, Quant};
use rand::RngExt;

use crate::*;

const MODES: [&str; 8] = ["ROUND", "HALF_UP", "HALF_DOWN", "FLOOR", "CEIL", "UP", "DOWN", "DPU"];

#[test]
fn each_stage_dumps_as_text() {
    let model = convolutional();
    let streamlined = hdlgen_lowering::lower_through(&import(&model), "streamline").unwrap();
    insta::assert_snapshot!("streamlined", streamlined);
    insta::assert_snapshot!("lowered", lowered(&model));
}

#[test]
fn nodes_keep_the_names_of_the_source() {
    let graph = lowered(&convolutional());
    let sources = |name: &str| {
        let nodes = graph.order().into_iter().filter(|&id| graph[id].name == name);
        nodes.flat_map(|id| graph[id].sources.clone()).collect::<Vec<_>>()
    };
    assert_eq!(sources("x"), ["Mul_0", "Quant_1"]);
    assert_eq!(sources("activation"), ["conv", "BatchNormalization_4", "Relu_6", "activation"]);
    assert_eq!(sources("pool"), ["pool"]);
}

#[test]
fn every_quantiser_keeps_its_ties_and_pads_with_its_zero_point() {
    for (rounding, signed, narrow, zero_point) in
        iproduct!(MODES, [false, true], [false, true], [0.0, 2.0, -9.0])
    {
        let quant = Quant { rounding, signed, narrow, zero_point, ..Quant::signed(3, 0.25) };
        let graph = lowered(&model(&[1, 3], |m, x| {
            let x = int4(x).op("Conv", &[weights(m, &[2, 1, 1])]).quant(quant);
            x.op("Conv", &[weights(m, &[1, 2, 3])]).with("pads", [1, 1])
        }));
        let mut hidden = graph.order().into_iter().skip(2).take(2);
        assert!(hidden.all(|id| graph[id].range().min >= 0), "{quant:?}\n{graph}");
    }
}

#[test]
fn window_geometry_survives_in_either_scan() {
    for (kernel, stride, dilation, transposed) in
        iproduct!([1, 2, 3], [1, 2, 4], [1, 2], [false, true])
    {
        let graph = lowered(&model(&[2, 6, 5], |m, x| {
            let x =
                int4(x).op("MaxPool", &[]).with("kernel_shape", [1, 2]).with("pads", [0, 1, 0, 0]);
            let x = if transposed { x.op("Transpose", &[]).with("perm", [0, 1, 3, 2]) } else { x };
            let x = x.op("Conv", &[weights(m, &[4, 1, kernel, 2])]).with("group", 2);
            x.with("auto_pad", "SAME_LOWER")
                .with("strides", [stride, 1])
                .with("dilations", [dilation, 2])
        }));
        assert_eq!(kinds(&graph), "in window max window matvec out");
    }
}

#[test]
fn a_flatten_permutes_the_next_weights() {
    for permutation in [[0, 1, 2, 3], [0, 3, 1, 2]] {
        let graph = lowered(&model(&[1, 3, 5], |m, x| {
            let x = int4(int4(x).op("Conv", &[weights(m, &[2, 1, 1, 1])]));
            let x = x.op("Transpose", &[]).with("perm", permutation).op("Flatten", &[]);
            x.op("MatMul", &[weights(m, &[30, 3])])
        }));
        assert_eq!(kinds(&graph), "in matvec map window matvec out");
    }
}

#[test]
fn constants_that_differ_by_pixel_flatten_the_frame() {
    let graph = lowered(&model(&[3, 3, 3], |m, x| {
        let x = int4(x).op("Conv", &[weights(m, &[3, 3, 1, 1])]);
        let x = x.op("Transpose", &[]).with("perm", [0, 2, 3, 1]);
        let x = int4(normalised(m, x, &[1.0, -0.5, 2.0])).op("Flatten", &[]);
        x.op("MatMul", &[weights(m, &[27, 2])])
    }));
    assert_eq!(kinds(&graph), "in matvec reorder map matvec out");
}

#[test]
fn a_product_on_several_vectors_works_pixel_by_pixel() {
    let graph = lowered(&model(&[4, 3, 2], |m, x| {
        let x = int4(int4(x).op("MatMul", &[weights(m, &[2, 5])]));
        x.op("Transpose", &[]).with("perm", [0, 3, 1, 2]).op("Conv", &[weights(m, &[1, 5, 2, 2])])
    }));
    assert_eq!(graph[graph.inputs[0]].shape.to_string(), "4x3x2");
}

#[test]
fn bipolar_layers_have_codes_of_one_bit_and_weights_of_one() {
    let binary = |pads: i64| {
        lowered(&model(&[2, 4], |m, x| {
            let filters =
                weights(m, &[2, 2, 3]).op("BipolarQuant", &[m.floats(&[2, 1, 1], [0.5, 1.0])]);
            bipolar(m, bipolar(m, x).op("Conv", &[filters]).with("pads", [pads; 2]))
        }))
    };
    let (plain, padded) = (binary(0), binary(1));
    assert_eq!(kinds(&plain), "in window matvec map out");
    assert_eq!(plain[plain.order()[1]].range(), Range::between(0, 1));
    assert!(matches!(padded[padded.order()[2]].op, Op::Window(window) if window.fill == 1));
    for graph in [plain, padded] {
        assert!(matrices(&graph)[0].iter().all(|weight| weight.abs() == 1));
    }
}

#[test]
fn a_falling_channel_keeps_the_most_negative_weight() {
    let graph = lowered(&model(&[2], |m, x| {
        let weights = m.floats(&[2, 2], [-128.0, 4.0, 127.0, 2.0]).quant(Quant::signed(8, 1.0));
        let x = x.quant(Quant::signed(4, -0.5)).op("MatMul", &[weights]);
        int4(normalised(m, x, &[-0.01, -1.0]))
    }));
    assert_eq!(matrices(&graph)[0], ndarray::array![[-128, 127], [4, 2]]);
}

#[test]
fn scales_of_input_channels_move_into_the_weights() {
    let graph = lowered(&model(&[3, 4], |m, x| {
        let x =
            int4(x).op("Mul", &[m.floats(&[3, 1], [0.5, -1.5, 0.0])]).op("Add", &[m.scalar(0.25)]);
        x.op("Conv", &[m.floats(&[1, 3, 2], [1.0; 6])]).with("pads", [1, 0])
    }));
    assert_eq!(matrices(&graph)[0], ndarray::array![[1, -3, 1, 1, -3, 1]]);
}

#[test]
fn a_clamp_without_a_quantiser_stays_exact() {
    for bias in [0.375, 0.0625 + 0.0078125, -99.0, 99.0] {
        let graph = lowered(&model(&[3], |m, x| {
            let x = int4(x).op("Relu", &[]).op("MatMul", &[weights(m, &[3, 2])]);
            x.op("Add", &[m.floats(&[2], [bias, 0.0])]).op("Clip", &[m.scalar(0.0), m.scalar(6.0)])
        }));
        assert_eq!(kinds(&graph), "in map matvec map out");
    }
}

#[test]
fn forks_and_joins_align_their_scales() {
    let model = Model::new();
    let (a, b) = (int4(model.input("a", &[2, 4])), model.input("b", &[2, 4]));
    let b = b.quant(Quant { zero_point: 3.0, ..Quant::unsigned(4, 0.3) });
    let branch = a.op("Conv", &[weights(&model, &[2, 2, 3])]).with("pads", [1, 1]);
    let sum = branch.op("Sub", &[a]).quant(Quant::signed(5, 0.7));
    sum.op("Add", &[sum]).output("doubled");
    sum.op("Add", &[b]).output("mixed");
    sum.output("sum");
    let graph = lowered(&model);
    assert_eq!(graph.output_ports()[2].1, Range::between(-16, 15));
}

#[test]
fn operands_of_32_bits_are_exact() {
    let wide_weights = model(&[3], |m, x| {
        let weights = m.floats(&[3, 1], [-1e12, 1e12, 3.0]).quant(Quant::signed(32, 1.0));
        int4(x).op("MatMul", &[weights])
    });
    assert_eq!(matrices(&lowered(&wide_weights))[0], ndarray::array![[i32::MIN, i32::MAX, 3]]);

    let wide_input = model(&[3], |m, x| {
        let x = x.quant(Quant::signed(32, 1.0)).op("MatMul", &[weights(m, &[3, 2])]);
        x.quant(Quant::signed(40, 0.25))
    });
    let graph = lowered_on(&wide_input, |rng| rng.random_range(-3e9..3e9));
    assert!(!graph.dag.node_weights().any(|node| matches!(node.op, Op::Map(Map::Steps(_)))));
}

#[test]
fn a_dense_layer_yields_its_rows_in_the_order_of_the_image_that_they_become() {
    for order in [[0, 1, 2, 3], [0, 3, 1, 2], [0, 1, 3, 2]] {
        let graph = lowered(&model(&[5], |m, x| {
            let gains = (0..27_u8).map(|n| f32::from(n) / 16.0 - 0.75).collect_vec();
            let x = int4(normalised(m, int4(x).op("MatMul", &[weights(m, &[5, 27])]), &gains));
            let x = x.op("Reshape", &[m.ints(&[1, 3, 3, 3])]).op("Transpose", &[]);
            x.with("perm", order).op("Conv", &[weights(m, &[2, 3, 2, 2])]).with("pads", [1; 4])
        }));
        assert_eq!(kinds(&graph), "in matvec map unflatten window matvec out");
    }
}

#[test]
fn an_unflattened_vector_may_have_other_readers() {
    lowered(&model(&[5], |m, x| {
        let x = int4(int4(x).op("MatMul", &[weights(m, &[5, 12])]));
        let image = x.op("Reshape", &[m.ints(&[1, 3, 4])]);
        image.op("MaxPool", &[]).with("kernel_shape", [2]).output("pooled");
        x.op("MatMul", &[weights(m, &[12, 2])]).output("dense");
        image.op("Conv", &[weights(m, &[3, 3, 1])]).op("Add", &[image]).output("residual");
        x
    }));
    let graph = lowered(&model(&[5], |m, x| {
        let x = int4(int4(x).op("MatMul", &[weights(m, &[5, 12])]));
        x.op("Reshape", &[m.ints(&[1, 3, 4])]).op("MatMul", &[weights(m, &[4, 2])])
    }));
    assert_eq!(kinds(&graph), "in matvec map unflatten matvec out");
}

#[test]
fn an_unread_channel_of_an_image_takes_a_row_for_each_pixel_with_it() {
    let graph = lowered(&model(&[5], |m, x| {
        let x = int4(int4(x).op("MatMul", &[weights(m, &[5, 12])]));
        let filter = m.floats(&[1, 3, 2], [1.0, 2.0, 0.0, 0.0, 3.0, -1.0]);
        x.op("Reshape", &[m.ints(&[1, 3, 4])]).op("Conv", &[filter])
    }));
    assert_eq!(matrices(&graph).iter().map(|x| x.dim()).collect_vec(), [(8, 5), (1, 4)]);
}

#[test]
fn a_sign_has_three_values_on_an_input_and_on_a_sum() {
    let model = model(&[4], |m, x| {
        x.op("Sign", &[]).op("MatMul", &[m.floats(&[4, 1], [1.0, -1.0, 1.0, 1.0])]).op("Sign", &[])
    });
    let graph = lowered_on(&model, |rng| f64::from(rng.random_range(-1..=1)) * 1e-30);
    assert_eq!(graph.output_ports()[0].1, Range::between(-1, 1));
}
