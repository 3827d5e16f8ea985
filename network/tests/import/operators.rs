//! Each operator against results worked out from its specification.

use hdlgen_network::onnx;
use hdlgen_network::onnx::builder::{Model, Quant};

use crate::{network, ramp, run};

#[test]
fn each_rounding_mode_takes_ties_its_own_way() {
    let modes = [
        ("ROUND", [-2, -2, 0, 0, 2, 2, 1]),
        ("half_even", [-2, -2, 0, 0, 2, 2, 1]),
        ("HALF_UP", [-3, -2, -1, 1, 2, 3, 1]),
        ("Half_Down", [-2, -1, 0, 0, 1, 2, 1]),
        ("FLOOR", [-3, -2, -1, 0, 1, 2, 0]),
        ("ceil", [-2, -1, 0, 1, 2, 3, 1]),
        ("UP", [-3, -2, -1, 1, 2, 3, 1]),
        ("DOWN", [-2, -1, 0, 0, 1, 2, 0]),
    ];
    for (rounding, codes) in modes {
        let quant = Quant { rounding, ..Quant::signed(4, 2.0) };
        let values = run(&[7], &[-5.0, -3.0, -1.0, 1.0, 3.0, 5.0, 1.5], |_, x| x.quant(quant));
        assert_eq!(values, codes.map(|code| 2.0 * f64::from(code)), "{rounding}");
    }
}

#[test]
fn sign_narrow_range_and_zero_point_set_the_ends() {
    let ends = |signed, narrow, zero_point| {
        let quant = Quant { signed, narrow, zero_point, ..Quant::signed(3, 1.0) };
        run(&[2], &[-99.0, 99.0], |_, x| x.quant(quant))
    };
    assert_eq!(ends(true, false, 0.0), [-4.0, 3.0]);
    assert_eq!(ends(true, true, 1.0), [-4.0, 2.0]);
    assert_eq!(ends(false, false, 2.0), [-2.0, 5.0]);
    assert_eq!(ends(false, true, 0.0), [0.0, 6.0]);
}

#[test]
fn one_signed_bit_is_bipolar_in_every_domain() {
    for domain in ["onnx.brevitas", "finn.custom_op.general", "qonnx.custom_op.general"] {
        let input = [-0.1, 0.0, 7.0];
        let quant = run(&[3], &input, |_, x| x.quant(Quant::signed(1, 0.5)).in_domain(domain));
        let bipolar =
            run(&[3], &input, |m, x| x.op("BipolarQuant", &[m.scalar(0.5)]).in_domain(domain));
        assert_eq!([quant, bipolar], [[-0.5, 0.5, 0.5]; 2]);
    }
}

#[test]
fn the_two_versions_of_trunc_differ_in_scale_and_saturation() {
    let trunc = |parameters: &[f32]| {
        run(&[3], &[-2.5, 3.5, 60.0], |m, x| {
            x.op("Trunc", &parameters.iter().map(|&p| m.scalar(p)).collect::<Vec<_>>())
        })
    };
    assert_eq!(trunc(&[0.5, 0.0, 6.0, 4.0]), [-1.0, 0.5, 15.0]);
    assert_eq!(trunc(&[0.5, 0.0, 6.0, 2.0, 4.0]), [-4.0, 2.0, 14.0]);
}

#[test]
fn thresholds_may_be_unsorted_infinite_or_shared() {
    let count = |rows: usize, layout: &str| {
        let thresholds = [3.0, f32::INFINITY, 2.0, f32::NEG_INFINITY, 9.0, 4.0];
        run(&[2, 2], &ramp(4), |m, x| {
            let thresholds = m.floats(&[rows, 6 / rows], thresholds);
            x.op("MultiThreshold", &[thresholds]).with("data_layout", layout)
        })
    };
    assert_eq!(count(2, "NCW"), [0.0, 1.0, 1.0, 2.0]);
    assert_eq!(count(2, "NWC"), [0.0, 1.0, 2.0, 2.0]);
    assert_eq!(count(2, ""), count(2, "NWC"));
    assert_eq!(count(1, "NCW"), [1.0, 2.0, 3.0, 4.0]);
}

#[test]
fn same_padding_puts_the_odd_pixel_on_the_named_side() {
    let conv = |auto_pad: &str, stride: i64, dilation: i64| {
        run(&[1, 4], &ramp(4), |m, x| {
            let conv =
                x.op("Conv", &[m.floats(&[1, 1, 2], [10.0, 1.0])]).with("auto_pad", auto_pad);
            conv.with("strides", [stride]).with("dilations", [dilation])
        })
    };
    assert_eq!(conv("SAME_UPPER", 1, 1), [12.0, 23.0, 34.0, 40.0]);
    assert_eq!(conv("SAME_LOWER", 1, 1), [1.0, 12.0, 23.0, 34.0]);
    assert_eq!(conv("SAME_UPPER", 2, 2), [13.0, 30.0]);
    assert_eq!(conv("SAME_LOWER", 4, 1), [12.0]);
    assert_eq!(conv("VALID", 1, 3), [14.0]);
}

#[test]
fn a_convolution_of_zero_weights_yields_its_biases() {
    let values = run(&[1, 2], &[5.0, 6.0], |m, x| {
        x.op("Conv", &[m.floats(&[2, 1, 1], [0.0; 2]), m.floats(&[2], [3.0, 4.0])])
    });
    assert_eq!(values, [3.0, 3.0, 4.0, 4.0]);
}

#[test]
fn groups_keep_their_channels_apart() {
    let values = run(&[4, 1], &ramp(4), |m, x| {
        x.op("Conv", &[m.floats(&[2, 2, 1], [1.0, 10.0, 100.0, 1000.0])]).with("group", 2)
    });
    assert_eq!(values, [21.0, 4300.0]);
}

#[test]
fn a_pool_ignores_padding_and_starts_no_window_past_the_data() {
    let pool = |pads: [i64; 2], ceil_mode: i64| {
        run(&[1, 5], &[-1.0, -2.0, -3.0, -4.0, -5.0], |_, x| {
            let pool = x.op("MaxPool", &[]).with("kernel_shape", [2]).with("strides", [2]);
            pool.with("pads", pads).with("ceil_mode", ceil_mode)
        })
    };
    assert_eq!(pool([0, 0], 0), [-1.0, -3.0]);
    assert_eq!(pool([0, 0], 1), [-1.0, -3.0, -5.0]);
    assert_eq!(pool([1, 1], 1), [-1.0, -2.0, -4.0]);
}

#[test]
fn weights_may_stand_on_either_side_of_a_product() {
    let right = run(&[2, 2], &ramp(4), |m, x| x.op("MatMul", &[m.floats(&[2, 1], [1.0, 10.0])]));
    let left = run(&[2, 2], &ramp(4), |m, x| m.floats(&[1, 2], [1.0, 10.0]).op("MatMul", &[x]));
    assert_eq!([right, left], [[21.0, 43.0], [31.0, 42.0]]);
    let gemm = run(&[2], &[1.0, 2.0], |m, x| {
        let gemm = x.op("Gemm", &[m.floats(&[2, 2], ramp(4)), m.scalar(1.0)]);
        gemm.with("transB", 1).with("alpha", 10.0).with("beta", 3.0)
    });
    assert_eq!(gemm, [53.0, 113.0]);
}

#[test]
fn constants_may_stand_on_either_side_of_arithmetic() {
    let values = run(&[2], &[1.0, -8.0], |m, x| {
        let y = m.scalar(3.0).op("Sub", &[x]).op("Div", &[m.floats(&[2], [2.0, -1.0])]);
        y.op("Sub", &[x]).op("Neg", &[]).op("Clip", &[m.absent(), m.scalar(2.5)])
    });
    assert_eq!(values, [0.0, 2.5]);
}

#[test]
fn bare_weights_are_codes_if_they_lie_on_a_grid() {
    let format = |weights: [f32; 4], datatype: &str| {
        let network =
            network(&[4], |m, x| x.op("MatMul", &[m.floats(&[4, 1], weights).datatype(datatype)]));
        network.unwrap().layers()[1].weights.map(|format| format.to_string())
    };
    assert_eq!(format([1.0, -1.0, 1.0, 1.0], "FLOAT32").unwrap(), "bipolar");
    assert_eq!(format([-7.0, 3.0, 5.0, 6.0].map(|x| x * 0.013), "FLOAT32").unwrap(), "int4");
    let wide = [-4_000_037.0, 2_345_671.0, 3_141_593.0, 1_618_033.0].map(|x| x / 1024.0);
    assert_eq!(format(wide, "FLOAT32"), None);
    assert_eq!(format(wide, "FIXED<24,14>").unwrap(), "int23");
}

#[test]
fn a_network_lists_its_layers_and_dumps_as_text() {
    let model = Model::new();
    let x = model.input_with_axes("x", &[None, Some(2), Some(6)]).datatype("UINT8");
    let filters = model.floats(&[3, 2, 3], ramp(18)).quant(Quant::signed(4, 3.0));
    let conv = x.op("Conv", &[filters, model.floats(&[3], ramp(3))]).with("pads", [1, 1]);
    let active = conv.named("conv").op("Relu", &[]).named("").quant(Quant::unsigned(2, 8.0));
    let pooled = active.op("MaxPool", &[]).with("kernel_shape", [2]).with("strides", [2]);
    pooled.op("Add", &[pooled]).named("conv").op("Flatten", &[]).output("y");
    active.op("Transpose", &[]).with("perm", [0, 2, 1]).output("z");
    x.op("Softmax", &[]).named("reaches no output");

    let network = onnx::import(&model.to_bytes()).unwrap();
    insta::assert_snapshot!("dump", network);
    let rows = network.layers().into_iter().map(|layer| {
        let [format, weights] = [layer.format, layer.weights].map(|x| x.map(|x| x.to_string()));
        let (name, operator, shape, macs) = (layer.name, layer.operator, layer.shape, layer.macs);
        format!("{name} {operator} {shape:?} {format:?} {weights:?} {macs}\n")
    });
    insta::assert_snapshot!("layers", rows.collect::<String>());
}

#[test]
fn only_zero_has_the_sign_zero() {
    let signs = run(&[4], &[-1e-40, -0.0, 0.0, 1e-40], |_, x| x.op("Sign", &[]));
    assert_eq!(signs, [-1.0, 0.0, 0.0, 1.0]);
}
