//! `If` and `Loop`, as exporters write them.

use hdlgen_network::onnx::builder::{DataType, Model, Tensor};
use hdlgen_network::{Diagnostics, Network, onnx};

use crate::{assert_close, operations, run, sample, varied, weights};

#[test]
fn a_constant_condition_chooses_a_branch() {
    let [then, otherwise] = [Model::new(), Model::new()];
    then.outer("x").op("Neg", &[]).output("chosen");
    otherwise.outer("x").op("Abs", &[]).output("chosen");
    let choose = |rank: i64| {
        run(&[2], &[1.0, -2.0], |m, x| {
            let condition = x.op("Shape", &[]).op("Size", &[]).op("Equal", &[m.ints(&[rank])]);
            condition.op("If", &[]).with("then_branch", &then).with("else_branch", &otherwise)
        })
    };
    assert_eq!([choose(2), choose(3)], [[-1.0, 2.0], [1.0, 2.0]]);
}

/// A loop as tf2onnx writes one, over 3 of 4 steps, whose body has the counter, a step and the state.
fn looped(
    next: impl for<'m> FnOnce(&'m Model, [Tensor<'m>; 3]) -> Tensor<'m>,
) -> Result<Network, Diagnostics> {
    let body = Model::new();
    let [_, _, counter] =
        ["step", "goes_on", "counter"].map(|name| body.input_with_axes(name, &[]));
    let state = body.input("state", &[2]);
    let state =
        next(&body, [counter, body.outer("Transpose_0_out").op("Gather", &[counter]), state]);
    let counter = counter.op("Add", &[body.integers(DataType::Int32, &[], [1])]);
    counter.op("Less", &[body.integers(DataType::Int32, &[], [3])]).output("more");
    counter.output("next_counter");
    state.output("next_state");
    state.output("scanned");

    let model = Model::new();
    model.input("x", &[4, 2]).op("Transpose", &[]).with("perm", [1, 0, 2]);
    let (yes, zero) =
        (model.integers(DataType::Bool, &[], [1]), model.integers(DataType::Int32, &[], [0]));
    let inputs = [model.ints(&[4]), yes, zero, model.floats(&[1, 2], [0.5, -0.5])];
    let [_, last, all] = model.op("Loop", &inputs).with("body", &body).results();
    last.output("last");
    all.output("all");
    onnx::import(&model.to_bytes())
}

#[test]
fn a_loop_over_a_sequence_is_a_recurrence_with_a_product_for_each_gate() {
    let network = looped(|m, [_, x, state]| {
        let [x, state] =
            [(x, 0), (state, 1)].map(|(x, seed)| x.op("MatMul", &[weights(m, &[2, 4], seed)]));
        let [gate, value] = x.op("Add", &[state]).op("Split", &[]).with("axis", 1).results();
        gate.op("Tanh", &[]).op("Mul", &[value])
    });
    let (network, x) = (network.unwrap(), sample(&[4, 2]));
    let [w, r] =
        [0, 1].map(|seed| ndarray::Array2::from_shape_vec((2, 4), varied::<f64>(8, seed)).unwrap());
    let (mut state, mut expected) = (ndarray::array![0.5, -0.5], Vec::new());
    for step in x.rows().into_iter().take(3) {
        let sums = step.dot(&w) + state.dot(&r);
        state = ndarray::array![sums[0].tanh() * sums[2], sums[1].tanh() * sums[3]];
        expected.extend(&state);
    }
    let outputs = network.evaluate(&[x]);
    assert_close(&outputs[0], &state);
    assert_close(&outputs[1], &expected);
    let inside =
        "dense dense recurrence input input input dense add dense add pointwise mul output";
    assert!(operations(&network).contains(inside), "{network}");
}

#[test]
fn a_loop_whose_steps_differ_is_refused() {
    let refusal = looped(|_, [counter, x, state]| {
        state.op("Add", &[x]).op("Mul", &[counter.op("Cast", &[]).with("to", 1)])
    });
    let cause =
        "a Loop is supported only as a recurrent layer, but its states depend on \"counter\"";
    assert_eq!(refusal.unwrap_err().0[0].cause, cause);
}
