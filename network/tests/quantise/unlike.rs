//! Features in their own units, and functions that magnify small values, at the default bits.

use hdlgen_network::Network;
use hdlgen_network::onnx::builder::{Model, Tensor};
use hdlgen_network::quantise::Settings;
use ndarray::{Array1, Array2, Axis, array};

use crate::{constant, dense, error, matrix, network, normal, peak, quantised, results};

fn sizes() -> Array1<f64> {
    array![5000.0, 1.0, 0.01, 30.0]
}

fn means() -> Array1<f64> {
    array![0.0, 1013.0, 0.0, -400.0]
}

fn row<'m>(model: &'m Model, values: Array1<f64>) -> Tensor<'m> {
    model.floats(&[values.len()], values.iter().map(|&value| value as f32))
}

#[track_caller]
fn assert_within(limit: f64, source: &Network, samples: impl Fn(u64) -> Array2<f64>) {
    let made = quantised(source, &samples(1), &Settings::default());
    let found = error(source, &made, &samples(2));
    assert!(found < limit, "{found}\n{}", made.network);
}

#[test]
fn an_input_is_quantised_after_its_normalisation() {
    let source = network(&[4], |m, x| {
        dense(m, x.op("Sub", &[row(m, means())]).op("Div", &[row(m, sizes())]), &matrix(3, 4))
    });
    assert_within(0.05, &source, |seed| normal((200, 4), seed) * sizes() + means());
    assert_within(0.05, &source, |seed| (normal((200, 4), seed) * sizes() + means()).round());
}

#[test]
fn features_far_from_zero_count_in_every_layer_that_reads_them() {
    let source = network(&[4], |m, x| {
        let [a, b] = [2, 3].map(|outputs| {
            let weights = matrix(outputs, 4) / sizes();
            dense(m, x, &weights).op("Sub", &[row(m, weights.dot(&means()))])
        });
        a.op("Concat", &[b]).with("axis", 1)
    });
    assert_within(0.05, &source, |seed| normal((200, 4), seed) * sizes() + means());
}

#[test]
fn so_do_small_channels_of_a_padded_convolution() {
    let stretched = |by: usize| Array1::from_shape_fn(4 * by, |n| sizes()[n / by]);
    let source = network(&[4, 10], |m, x| {
        let weights = constant(m, &[2, 4, 3], &(matrix(2, 12) / stretched(3)));
        x.op("Conv", &[weights]).with("pads", [1, 1])
    });
    assert_within(0.05, &source, |seed| normal((200, 40), seed) * stretched(10));
}

#[test]
fn and_small_parts_of_a_concatenation() {
    let source = network(&[4], |m, x| {
        let large = dense(m, x, &(matrix(2, 4) * 1000.0)).op("Relu", &[]);
        let joined = dense(m, x, &matrix(3, 4)).op("Concat", &[large]).with("axis", 1);
        dense(m, joined, &(matrix(2, 5) / array![1.0, 1.0, 1.0, 1000.0, 1000.0]))
    });
    assert_within(0.05, &source, |seed| normal((200, 4), seed));
}

#[test]
fn each_result_of_a_last_layer_may_have_its_own_unit() {
    let source = crate::linear(&(matrix(4, 6) * sizes().insert_axis(Axis(1))));
    let made = quantised(&source, &normal((200, 6), 1), &Settings::default()).network;
    let fresh = normal((200, 6), 2);
    let errors = (results(&made, &fresh) - results(&source, &fresh)) / sizes();
    assert!(peak(&errors) < 0.15, "{}", peak(&errors));
}

#[test]
fn features_may_be_parted_before_they_are_normalised() {
    let source = network(&[4], |m, x| {
        let part = x.op("Slice", &[1, 4, 1].map(|bound| m.ints(&[bound])));
        let [means, sizes] =
            [means(), sizes()].map(|all| row(m, all.iter().skip(1).copied().collect()));
        dense(m, part.op("Sub", &[means]).op("Div", &[sizes]), &matrix(2, 3))
    });
    assert_within(0.08, &source, |seed| normal((200, 4), seed) * sizes() + means());
}

#[test]
fn a_norm_may_have_a_pole_beside_its_samples() {
    for order in [1, 2] {
        let source = network(&[8], |m, x| {
            dense(m, x, &matrix(16, 8)).op("LpNormalization", &[]).with("p", order)
        });
        let with_silence =
            |seed| ndarray::concatenate![Axis(0), normal((200, 8), seed), Array2::zeros((1, 8))];
        assert_within(0.08, &source, with_silence);
    }
    let source = network(&[16], |m, x| {
        x.op("LayerNormalization", &[m.floats(&[16], [1.0; 16])]).with("epsilon", 1e-12)
    });
    assert_within(0.05, &source, |seed| normal((200, 16), seed));
}

#[test]
fn a_logarithm_gets_a_wide_input() {
    let source = network(&[8], |m, x| dense(m, x.op("Log", &[]), &matrix(3, 8)));
    assert_within(0.05, &source, |seed| normal((200, 8), seed).exp());
}
