//! What users read when an imported model has no exact integer form.

use insta::assert_snapshot;
use network::onnx::builder::Quant;

use crate::*;

fn refusals<const N: usize>(models: [Model; N]) -> String {
    models.iter().map(|model| hdlgen_lowering::lower(&import(model)).unwrap_err()).join("\n")
}

#[test]
fn a_float_model_gets_one_error_for_each_layer() {
    assert_snapshot!(refusals([model(&[4], |m, x| {
        let floats = m.floats(&[4, 4], (2..18_u8).map(|n| f32::from(n).ln()));
        let x = x.op("MatMul", &[floats]).named("first").op("Relu", &[]);
        x.op("MatMul", &[floats]).named("second")
    })]));
}

#[test]
fn a_first_quantiser_that_no_host_equals_is_refused() {
    assert_snapshot!(refusals([
        model(&[2], |_, x| x.quant(Quant { rounding: "DOWN", ..Quant::signed(4, 1.0) })),
        model(&[2], |_, x| x.op("Round", &[])),
        model(&[2], |m, x| int4(x.op("Mul", &[m.scalar(0.0)]))),
        model(&[2], |m, x| int4(x).op("Add", &[bipolar(m, x)])),
    ]));
}

#[test]
fn values_on_no_grid_are_refused() {
    assert_snapshot!(refusals([
        model(&[2], |m, x| {
            let x = int4(x).op("Add", &[m.scalar(0.1234)]).op("Relu", &[]);
            x.op("MatMul", &[weights(m, &[2, 4])])
        }),
        model(&[2], |m, x| int4(x).op("Sigmoid", &[]).op("MatMul", &[weights(m, &[2, 4])])),
        model(&[2], |m, x| {
            let x = int4(x);
            x.op("Add", &[m.scalar(0.1234)]).op("Mul", &[x]).op("MatMul", &[weights(m, &[2, 4])])
        }),
        model(&[2], |m, x| normalised(m, int4(x), &[1.0, 1.0])
            .op("MatMul", &[weights(m, &[2, 4])])),
        model(&[2, 4], |m, x| {
            let x =
                normalised(m, int4(x), &[1.0, 1.0]).op("MaxPool", &[]).with("kernel_shape", [2]);
            x.op("Conv", &[weights(m, &[1, 2, 2])]).with("pads", [1, 0])
        }),
    ]));
}

#[test]
fn a_sum_past_float64_is_refused() {
    assert_snapshot!(refusals([model(&[2], |m, x| {
        x.quant(Quant::signed(32, 1.0)).op("MatMul", &[m.floats(&[2, 1], [1.0, 1e9])])
    }),]));
}

#[test]
fn an_unknown_pass_lists_the_known_ones() {
    assert_snapshot!(
        hdlgen_lowering::lower_through(&import(&convolutional()), "fold").unwrap_err()
    );
}
