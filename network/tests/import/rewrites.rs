//! What happens to a network after import: tidying, and the label selector.

use hdlgen_network::onnx;
use hdlgen_network::onnx::builder::{DataType, Model, Quant, Tensor};
use insta::assert_snapshot;

use crate::{assert_close, network, operations, ramp, run, sample, weights};

type Body = for<'m> fn(&'m Model, Tensor<'m>) -> Tensor<'m>;

#[test]
fn an_activation_that_is_spelt_out_becomes_one_function() {
    let pairs: [(Body, Body); 3] = [
        (|_, x| x.op("Mul", &[x.op("Sigmoid", &[])]), |_, x| x.op("Swish", &[])),
        (
            |m, x| {
                let below = x.op("Mul", &[m.scalar(0.01)]);
                x.op("Greater", &[m.scalar(0.0)]).op("Where", &[x, below])
            },
            |_, x| x.op("LeakyRelu", &[]),
        ),
        (
            |m, x| {
                let cubic = x.op("Mul", &[x]).op("Mul", &[x]).op("Mul", &[m.scalar(0.044_715)]);
                let gate =
                    x.op("Add", &[cubic]).op("Mul", &[m.scalar(0.797_884_6)]).op("Tanh", &[]);
                gate.op("Add", &[m.scalar(1.0)]).op("Mul", &[x.op("Div", &[m.scalar(2.0)])])
            },
            |_, x| x.op("Gelu", &[]).with("approximate", "tanh"),
        ),
    ];
    for (spelt, named) in pairs {
        let [spelt, named] = [spelt, named].map(|body| network(&[9], body).unwrap());
        assert_eq!(operations(&spelt), "input pointwise output");
        assert_close(&spelt.evaluate(&[sample(&[9])])[0], &named.evaluate(&[sample(&[9])])[0]);
    }
}

#[test]
fn a_join_of_codes_stays_unless_a_quantiser_rounds_its_clamps() {
    let joined = |body: Body| {
        operations(&network(&[2], |m, x| body(m, x.quant(Quant::signed(4, 1.0)))).unwrap())
    };
    assert_eq!(joined(|_, x| x.op("Mul", &[x])), "input quantise mul output");
    assert_eq!(
        joined(|_, x| x.op("Relu", &[]).op("Add", &[x])),
        "input quantise pointwise add output"
    );
    let rounded: Body = |_, x| x.op("Relu", &[]).op("Add", &[x]).quant(Quant::signed(4, 1.0));
    assert_eq!(joined(rounded), "input quantise pointwise quantise output");
}

#[test]
fn nested_joins_do_not_grow_without_bound() {
    let doubling: Body = |_, x| {
        (0..40).fold(x, |x, _| {
            let bent = x.op("Tanh", &[]);
            x.op("Max", &[bent]).op("Mul", &[x.op("Sigmoid", &[])]).op("Add", &[x])
        })
    };
    assert!(network(&[1], doubling).unwrap().to_string().len() < 100_000);
}

#[test]
fn only_zero_padding_joins_a_convolutions_own() {
    let padded = |mode: &str| {
        let network = network(&[1, 3, 3], |m, x| {
            let x = x.op("Pad", &[m.ints(&[0, 0, 1, 2, 0, 0, 0, 1])]).with("mode", mode);
            x.op("Conv", &[weights(m, &[1, 1, 2, 2], 0)])
        });
        operations(&network.unwrap())
    };
    assert_eq!(padded("constant"), "input conv output");
    assert_eq!(padded("edge"), "input select select conv output");
}

#[test]
fn the_selector_drops_a_final_softmax_and_nothing_else() {
    let input = [0.5, 3.0, -1.0, 2.0];
    let labels = |body: Body| {
        let network = network(&[4], body).unwrap().with_top_k(2).unwrap();
        let labels = network.evaluate(&[ndarray::arr1(&input).into_dyn()]).remove(0);
        (operations(&network), labels.into_iter().collect::<Vec<_>>())
    };
    let bare = ("input fold output".to_string(), vec![1.0, 3.0]);
    assert_eq!(labels(|_, x| x.op("Softmax", &[])), bare);
    assert_eq!(labels(|_, x| x.op("LogSoftmax", &[])), bare);
    assert_eq!(labels(|_, x| x.op("Softmax", &[]).qdq(DataType::Uint8, 1.0 / 256.0, 0)), bare);
    assert_eq!(labels(|_, x| x.op("Softmax", &[]).op("Neg", &[])).1, [2.0, 0.0]);
    assert_eq!(
        labels(|m, x| x.op("Softmax", &[]).op("Add", &[m.floats(&[4], ramp(4))])).1,
        [3.0, 2.0]
    );
    assert_eq!(run(&[4], &input, |m, x| x.op("TopK", &[m.ints(&[2])]).results::<2>()[1]), bare.1);
}

#[test]
fn the_selector_says_why_a_model_does_not_suit_it() {
    let model = Model::new();
    let x = model.input("x", &[4]);
    x.output("scores");
    x.output("boxes");
    let refusals = [
        onnx::import(&model.to_bytes()).unwrap().with_top_k(1),
        network(&[4], |_, x| x).unwrap().with_top_k(5),
        network(&[4], |_, x| x).unwrap().with_top_k(0),
        network(&[2, 4], |_, x| x).unwrap().with_top_k(1),
    ];
    assert_snapshot!(itertools::join(refusals.map(Result::unwrap_err), "\n"));
}

#[test]
fn the_selector_keeps_a_softmax_of_several_lists() {
    let network = network(&[2, 2], |_, x| x.op("Softmax", &[]).op("Flatten", &[])).unwrap();
    let logits = ndarray::array![[9.0, 9.0], [0.0, 3.0]].into_dyn();
    assert_eq!(network.with_top_k(1).unwrap().evaluate(&[logits])[0][0], 3.0);
}
