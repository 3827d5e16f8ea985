//! Layers that are composed of other operations, against their definitions.

use hdlgen_network::onnx::builder::{Model, Quant};
use hdlgen_network::source::{Op, Weights};
use itertools::{Itertools, iproduct};

use crate::{assert_close, network, operations, ramp, run, sample, varied, weights};

#[test]
fn a_transposed_convolution_spreads_each_input_by_its_stride() {
    let shapes =
        iproduct!(1..=4_usize, 1..=3_usize, 1..=3_usize, 0..=2_usize, 0..=1_usize, 1..=2_usize);
    for (kernel, stride, dilation, pad, extra, groups) in shapes {
        let (x, filters) = (varied::<f64>(4 * 5, 3), varied::<f64>(4 * 3 * kernel, 0));
        let length = 4 * stride + (kernel - 1) * dilation + 1 + extra - pad - 1;
        let mut expected = vec![0.0; 3 * groups * length];
        for (channel, filter, input, tap) in iproduct!(0..4, 0..3, 0..5, 0..kernel) {
            let place = (input * stride + tap * dilation).checked_sub(pad);
            if let Some(place) = place.filter(|&place| place < length) {
                expected[(channel * groups / 4 * 3 + filter) * length + place] +=
                    x[channel * 5 + input] * filters[(channel * 3 + filter) * kernel + tap];
            }
        }
        let found = run(&[4, 5], &x, |m, x| {
            let layer = x.op("ConvTranspose", &[weights(m, &[4, 3, kernel], 0)]);
            let layer = layer.with("strides", [stride as i64]).with("dilations", [dilation as i64]);
            let layer = layer.with("pads", [pad as i64, 1]).with("output_padding", [extra as i64]);
            layer.with("group", groups as i64)
        });
        assert_close(&found, &expected);
    }
}

#[test]
fn a_transposed_convolution_multiplies_no_inserted_zeros_and_keeps_its_codes() {
    let network = network(&[2, 8, 8], |m, x| {
        let filters = weights(m, &[2, 3, 2, 2], 0).quant(Quant::signed(4, 0.17));
        x.op("ConvTranspose", &[filters]).with("strides", [2, 2])
    });
    let layer = network.unwrap().layers().remove(1);
    assert_eq!(
        (layer.macs, layer.weights.unwrap().to_string()),
        (2 * 8 * 8 * 3 * 4, "int4".into())
    );
}

#[test]
fn each_padding_mode_fills_in_its_own_way() {
    let pad = |mode: &str, before, after, value| {
        run(&[3], &ramp(3), |m, x| {
            x.op("Pad", &[m.ints(&[0, before, 0, after]), m.scalar(value)]).with("mode", mode)
        })
    };
    assert_eq!(pad("constant", 1, -1, 7.0), [7.0, 1.0, 2.0]);
    assert_eq!(pad("reflect", 3, 1, 0.0), [2.0, 3.0, 2.0, 1.0, 2.0, 3.0, 2.0]);
    assert_eq!(pad("edge", -1, 2, 0.0), [2.0, 3.0, 3.0, 3.0]);
    assert_eq!(pad("wrap", 1, 1, 0.0), [3.0, 1.0, 2.0, 3.0, 1.0]);
    let least = f64::from(f32::MIN);
    let corner = run(&[1, 1], &[0.5], |m, x| {
        x.op("Pad", &[m.ints(&[0, 1, 1, 0, 0, 0]), m.scalar(f32::MIN)])
    });
    assert_eq!(corner, [least, least, least, 0.5]);
}

#[test]
fn an_average_counts_padding_only_on_request_and_never_past_it() {
    let pool = |count_include_pad: i64| {
        run(&[1, 5], &[6.0, 12.0, 18.0, 24.0, 30.0], |_, x| {
            let pool = x.op("AveragePool", &[]).with("kernel_shape", [3]).with("strides", [2]);
            pool.with("pads", [1, 0])
                .with("ceil_mode", 1)
                .with("count_include_pad", count_include_pad)
        })
    };
    assert_eq!([pool(0), pool(1)], [[9.0, 18.0, 27.0], [6.0, 18.0, 27.0]]);
}

#[test]
fn a_linear_resize_is_a_convolution_for_a_whole_factor_and_else_a_matrix() {
    let resize = |mode: &str, length: i64| {
        let network = network(&[1, 3], |m, x| {
            let resize = x.op("Resize", &[m.absent(), m.absent(), m.ints(&[1, 1, length])]);
            resize.with("mode", "linear").with("coordinate_transformation_mode", mode)
        });
        let network = network.unwrap();
        let weights = network.order().find_map(|id| network[id].op.weights());
        assert!(
            matches!(weights, Some(Weights::Quantised { scales, .. }) if scales.iter().all_equal())
        );
        let values = network.evaluate(&[ndarray::array![[0.0, 12.0, 36.0]].into_dyn()]).remove(0);
        (
            network.order().any(|id| matches!(network[id].op, Op::Conv(_))),
            values.into_iter().collect_vec(),
        )
    };
    assert_eq!(resize("half_pixel", 6), (true, vec![0.0, 3.0, 9.0, 18.0, 30.0, 36.0]));
    assert_eq!(resize("asymmetric", 6), (true, vec![0.0, 6.0, 12.0, 24.0, 36.0, 36.0]));
    assert_eq!(resize("align_corners", 5), (false, vec![0.0, 6.0, 12.0, 24.0, 36.0]));
}

#[test]
fn a_nearest_resize_only_selects() {
    let network =
        network(&[1, 2, 2], |m, x| x.op("Resize", &[m.absent(), m.floats(&[4], [1., 1., 2., 3.])]));
    assert_eq!(operations(&network.unwrap()), "input select select output");
}

#[test]
fn depth_and_space_undo_each_other_in_both_orders() {
    for (mode, row) in [("DCR", [1.0, 3.0]), ("CRD", [1.0, 2.0])] {
        let spread = run(&[8, 1, 1], &ramp(8), |_, x| {
            x.op("DepthToSpace", &[]).with("blocksize", 2).with("mode", mode)
        });
        assert_eq!(spread[..2], row);
        let gathered = run(&[2, 2, 2], &spread, |_, x| {
            x.op("SpaceToDepth", &[]).with("blocksize", 2).with("mode", mode)
        });
        assert_eq!(gathered, ramp::<f64>(8));
    }
}

#[test]
fn computed_tensors_broadcast_on_both_sides() {
    let join = |operator| {
        run(&[2], &[2.0, -8.0], |m, x| x.op("Reshape", &[m.ints(&[1, 2, 1])]).op(operator, &[x]))
    };
    assert_eq!(join("Sub"), [0.0, 10.0, -10.0, 0.0]);
    assert_eq!(join("Div"), [1.0, -0.25, -4.0, 1.0]);
    assert_eq!(join("Min"), [2.0, -8.0, -8.0, -8.0]);
    assert_eq!(join("MatMul"), [4.0, -16.0, -16.0, 64.0]);
}

#[test]
fn constants_may_lie_between_computed_parts() {
    let joined = run(&[2], &[5.0, 6.0], |m, x| {
        let [none, pair] = [m.floats(&[1, 0], []), m.floats(&[1, 2], ramp(2))];
        m.op("Concat", &[pair, x, none, pair, x]).with("axis", 1)
    });
    assert_eq!(joined, [1.0, 2.0, 5.0, 6.0, 1.0, 2.0, 5.0, 6.0]);
}

#[test]
fn softmax_flattens_before_opset_13() {
    let total = |opset| {
        let model = Model::with_opset(opset);
        model.input("x", &[2, 3]).op("Softmax", &[]).with("axis", 1).output("y");
        let network = hdlgen_network::onnx::import(&model.to_bytes()).unwrap();
        network.evaluate(&[sample(&[2, 3])])[0].sum()
    };
    assert_close(&[total(12), total(13)], &[1.0, 3.0]);
}
