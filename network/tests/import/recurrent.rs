//! Recurrent layers, against their formulas with one hidden unit.

use hdlgen_network::onnx::builder::{Model, Tensor};
use hdlgen_network::source::Op;
use itertools::Itertools;

use crate::{assert_close, network, run, varied, weights};

const STEPS: [f64; 3] = [0.5, -1.0, 2.0];

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// Its weights are `varied` from the seeds 0, 1 and 2, and it starts from 0.25.
fn layer<'m>(m: &'m Model, x: Tensor<'m>, operator: &str, gates: usize, ways: usize) -> Tensor<'m> {
    let [input, state] = [0, 1].map(|seed| weights(m, &[ways, gates, 1], seed));
    let first = m.floats(&[1, ways, 1], vec![0.25; ways]);
    x.op(operator, &[input, state, weights(m, &[ways, 2 * gates], 2), m.absent(), first])
        .with("layout", 1)
}

#[test]
fn an_lstm_yields_every_step_and_both_last_states() {
    let [w, r, b] = [0, 1, 2].map(|seed| varied::<f64>(8, seed));
    let (mut h, mut c, mut expected) = (0.25, 0.0, Vec::new());
    for x in STEPS {
        let [i, o, f, g] = [0, 1, 2, 3].map(|k| w[k] * x + r[k] * h + b[k] + b[4 + k]);
        c = sigmoid(f) * c + sigmoid(i) * g.tanh();
        h = sigmoid(o) * c.tanh();
        expected.push(h);
    }
    let output =
        |index: usize| run(&[3, 1], &STEPS, |m, x| layer(m, x, "LSTM", 4, 1).results::<3>()[index]);
    assert_close(&output(0), &expected);
    assert_close(&[output(1), output(2)].concat(), &[h, c]);
}

#[test]
fn a_gru_resets_before_or_after_its_product() {
    let [w, r, b] = [0, 1, 2].map(|seed| varied::<f64>(6, seed));
    for after in [false, true] {
        let states = STEPS.iter().scan(0.25, |h, x| {
            let [z, reset] = [0, 1].map(|k| sigmoid(w[k] * x + r[k] * *h + b[k] + b[3 + k]));
            let recalled =
                if after { reset * (r[2] * *h + b[5]) } else { r[2] * reset * *h + b[5] };
            *h = (1.0 - z) * (w[2] * x + b[2] + recalled).tanh() + z * *h;
            Some(*h)
        });
        let found = run(&[3, 1], &STEPS, |m, x| {
            layer(m, x, "GRU", 3, 1).with("linear_before_reset", i64::from(after))
        });
        assert_close(&found, &states.collect_vec());
    }
}

#[test]
fn the_second_direction_runs_backwards_and_ends_at_the_first_step() {
    let [w, r, b] = [0, 1, 2].map(|seed| varied::<f64>(4, seed));
    let states = |way: usize, steps: [f64; 3]| {
        let mut h = 0.25;
        steps.map(|x| {
            h = (w[way] * x + r[way] * h + b[2 * way] + b[2 * way + 1]).tanh();
            h
        })
    };
    let (ahead, back) = (states(0, STEPS), states(1, [STEPS[2], STEPS[1], STEPS[0]]));
    let output = |index: usize| {
        run(&[3, 1], &STEPS, |m, x| {
            layer(m, x, "RNN", 1, 2).with("direction", "bidirectional").results::<2>()[index]
        })
    };
    assert_close(&output(0), ahead.iter().interleave(back.iter().rev()));
    assert_close(&output(1), &[ahead[2], back[2]]);
}

#[test]
fn each_node_of_a_cell_has_a_name_of_its_own() {
    for (operator, gates) in [("LSTM", 4), ("GRU", 3), ("RNN", 1)] {
        let network =
            network(&[3, 1], |m, x| layer(m, x, operator, gates, 1).named("cell")).unwrap();
        let bodies = network.order().filter_map(|id| match &network[id].op {
            Op::Recurrence(recurrence) => Some(&recurrence.body),
            _ => None,
        });
        let body = bodies.exactly_one().ok().unwrap();
        assert!(body.order().map(|id| &body[id].name).all_unique(), "{body}");
        assert_eq!(body.order().filter_map(|id| body[id].op.weights()).count(), gates);
    }
}

#[test]
fn first_states_that_are_computed_act_as_constant_ones_do() {
    let (h, c) = ([0.25, -0.5, 0.75, 0.125], [-1.0, 0.5, 2.0, -0.25]);
    let lstm = |is_computed: bool, output: usize| {
        run(&[3, 1], &STEPS, |m, x| {
            let zero = x.op("ReduceSum", &[]).op("Mul", &[m.scalar(0.0)]);
            let [h, c] = [h, c].map(|values| {
                let constant = m.floats(&[1, 2, 2], values);
                if is_computed { zero.op("Add", &[constant]) } else { constant }
            });
            let [input, state] = [1, 2].map(|columns| weights(m, &[2, 8, columns], columns));
            let layer = x.op("LSTM", &[input, state, m.absent(), m.absent(), h, c]);
            layer.with("layout", 1).with("direction", "bidirectional").results::<3>()[output]
        })
    };
    (0..3).for_each(|output| assert_close(&lstm(true, output), &lstm(false, output)));
}
