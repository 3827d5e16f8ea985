//! A fixed first axis is a batch, unless the model treats it as data.

use hdlgen_network::onnx::builder::{Model, Tensor};
use hdlgen_network::{Network, onnx};

use crate::{assert_close, ramp, sample, weights};

fn with_batch(batch: i64, body: impl for<'m> Fn(&'m Model, Tensor<'m>) -> Tensor<'m>) -> Network {
    let model = Model::new();
    body(&model, model.input_with_axes("x", &[batch, 3, 2].map(Some))).output("y");
    onnx::import(&model.to_bytes()).unwrap()
}

#[test]
fn a_fixed_batch_becomes_one_wherever_reshapes_put_it() {
    let [one, four] = [1, 4].map(|batch| {
        with_batch(batch, |m, x| {
            let steps = x.op("Transpose", &[]).with("perm", [1, 0, 2]);
            let merged = steps.op("Reshape", &[m.ints(&[3 * batch, 2])]);
            let product = merged.op("MatMul", &[weights(m, &[2, 2], 0)]);
            let steps = product.op("Reshape", &[m.ints(&[3, batch, 2])]);
            let first = weights(m, &[2], 4).op("Expand", &[m.ints(&[1, batch, 2])]);
            let [input, state] = [1, 2].map(|seed| weights(m, &[1, 2, 2], seed));
            let [_, last] =
                steps.op("RNN", &[input, state, m.absent(), m.absent(), first]).results();
            last.op("Add", &[first]).op("Reshape", &[m.ints(&[batch, 2])])
        })
    });
    assert_eq!(four.layers()[0].shape, [3, 2]);
    assert_close(&four.evaluate(&[sample(&[3, 2])])[0], &one.evaluate(&[sample(&[3, 2])])[0]);
}

#[test]
fn an_axis_whose_entries_meet_or_differ_is_data() {
    let networks = [
        with_batch(2, |_, x| x.op("Softmax", &[]).with("axis", 0)),
        with_batch(2, |m, x| x.op("Add", &[m.floats(&[2, 1, 1], ramp(2))])),
        with_batch(2, |_, x| x.op("Add", &[x.op("Transpose", &[])])),
        with_batch(2, |m, x| x.op("Reshape", &[m.ints(&[3, 4])])),
        with_batch(2, |m, x| x.op("Gather", &[m.ints(&[1, 0])])),
    ];
    for network in networks {
        assert_eq!(network.layers()[0].shape, [2, 3, 2], "{network}");
    }
}
