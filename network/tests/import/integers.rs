//! QDQ, QCDQ and QOperator models.

use hdlgen_network::onnx;
use hdlgen_network::onnx::builder::{DataType, Model};
use hdlgen_network::source::Weights;

use crate::{network, operations, run};

#[test]
fn a_tie_is_rounded_before_the_zero_point_is_added() {
    let values =
        run(&[5], &[-999.0, -0.25, 0.25, 0.75, 999.0], |_, x| x.qdq(DataType::Uint8, 0.5, 3));
    assert_eq!(values, [-1.5, 0.0, 0.0, 1.0, 126.0]);
}

#[test]
fn a_clip_of_codes_narrows_their_quantiser() {
    let network = network(&[2], |m, x| {
        let [zero, min, max] = [0, -7, 7].map(|code| m.integers(DataType::Int8, &[], [code]));
        let codes = x.op("QuantizeLinear", &[m.scalar(0.5), zero]).op("Clip", &[min, max]);
        codes.op("DequantizeLinear", &[m.scalar(0.5), zero])
    });
    let network = network.unwrap();
    assert_eq!(operations(&network), "input quantise pointwise output");
    assert_eq!(network.layers()[1].format.unwrap().to_string(), "int4");
    let ends = network.evaluate(&[ndarray::array![-9.0, 9.0].into_dyn()]).remove(0);
    assert_eq!(ends.as_slice().unwrap(), [-3.5, 3.5]);
}

#[test]
fn dequantised_weights_keep_their_codes_and_each_channels_scale() {
    let network = network(&[2], |m, x| {
        let grid = [m.floats(&[2], [0.0123, 0.7]), m.integers(DataType::Uint16, &[2], [30_000, 1])];
        let codes = m.integers(DataType::Uint16, &[2, 2], [65_535, 8, 1, 4]);
        x.op("MatMul", &[codes.op("DequantizeLinear", &grid)])
    });
    let network = network.unwrap();
    let weights = network.order().find_map(|id| network[id].op.weights());
    let Some(Weights::Quantised { codes, scales }) = weights else { panic!("{network}") };
    assert_eq!(codes, ndarray::array![[35_535, -29_999], [7, 3]]);
    assert_eq!(scales, &[0.0123_f32, 0.7].map(f64::from));
}

#[test]
fn an_operator_on_codes_equals_its_qdq_form() {
    let input = [-3.0, 0.4, 7.7, 2.0];
    let form = |on_codes: bool| {
        run(&[2, 2], &input, |m, x| {
            let grid = |scale, zero| [m.scalar(scale), m.integers(DataType::Int8, &[], [zero])];
            let (from, to) = (grid(0.125, -5), grid(0.3, 9));
            let per_channel =
                [m.floats(&[2], [0.25, 0.5]), m.integers(DataType::Int8, &[2], [0, 1])];
            let filters = m.integers(DataType::Int8, &[2, 2, 1], [3, -4, 5, 2]);
            let (x, bias) =
                (x.op("QuantizeLinear", &from), m.integers(DataType::Int32, &[2], [70, -33]));
            if on_codes {
                return x.op(
                    "QLinearConv",
                    &[&from[..], &[filters], &per_channel, &to, &[bias]].concat(),
                );
            }
            let filters = filters.op("DequantizeLinear", &per_channel).with("axis", 0);
            let bias =
                bias.op("DequantizeLinear", &[m.floats(&[2], [0.03125, 0.0625])]).with("axis", 0);
            x.op("DequantizeLinear", &from).op("Conv", &[filters, bias]).op("QuantizeLinear", &to)
        })
    };
    assert_eq!(form(true), [-17.0, 11.0, -5.0, 8.0]);
    assert_eq!(form(false), form(true));
}

#[test]
fn arithmetic_that_would_wrap_around_is_refused() {
    let model = Model::new();
    let x = model.input("x", &[2]).of_type(DataType::Uint8);
    x.op("Add", &[x]).output("sum");
    x.op("Cast", &[]).with("to", DataType::Int8 as i64).output("signed");
    let causes =
        onnx::import(&model.to_bytes()).unwrap_err().0.into_iter().map(|fault| fault.cause);
    let expected = [
        "it computes in Uint8, where results wrap around or are truncated",
        "to = Int8 is not supported",
    ];
    assert!(causes.eq(expected));
}
