//! Fewer channels, and what refitting saves.

use hdlgen_network::Network;
use hdlgen_network::quantise::{Settings, quantise};
use itertools::Itertools;
use ndarray::Axis;

use crate::{
    bits, constant, correlated, dense, error, matrix, mlp, network, normal, quantised, results,
    rms, weights,
};

fn half() -> Settings {
    Settings { prune: Some(0.5), ..bits("16") }
}

fn sizes(network: &Network) -> Vec<(usize, usize)> {
    weights(network).iter().map(|weights| weights.dim()).collect()
}

#[test]
fn hidden_layers_shrink_and_the_ends_do_not() {
    let made = quantised(&mlp(&[24, 48, 16, 6]), &correlated((200, 24), 1), &half());
    assert_eq!(sizes(&made.network), [(24, 24), (8, 24), (6, 8)]);
    let report = made.pruned.iter().map(|it| (&it.name[..], it.kept, it.channels)).collect_vec();
    assert_eq!(report, [("fc0", 24, 48), ("fc1", 8, 16)]);
}

#[test]
fn refitting_beats_dropping_the_weakest_channels() {
    let (source, fresh) = (mlp(&[24, 64, 6]), correlated((500, 24), 2));
    let (hidden, last) = (fresh.dot(&matrix(64, 24).t()).mapv(|x| x.max(0.0)), matrix(6, 64));
    let strength = |&channel: &usize| {
        let [x, weights] = [hidden.column(channel), last.column(channel)];
        x.dot(&x) * weights.dot(&weights)
    };
    let weakest =
        (0..64).k_smallest_by(32, |a, b| strength(a).total_cmp(&strength(b))).collect_vec();
    let dropped = rms(&hidden.select(Axis(1), &weakest).dot(&last.select(Axis(1), &weakest).t()));

    let made = quantised(&source, &correlated((200, 24), 1), &half());
    let refitted = rms(&(results(&made.network, &fresh) - results(&source, &fresh)));
    assert!(refitted < dropped / 3.0, "{refitted} against {dropped}");
}

#[test]
fn filters_go_through_a_depthwise_layer_a_pool_and_a_flatten() {
    // Each filter has a twin, so half of them can go at no cost.
    let twice = |rows, columns| matrix(rows, columns).select(Axis(0), &[0, 1, 2, 0, 1, 2]);
    let source = network(&[2, 8, 8], |model, x| {
        let x = x.op("Conv", &[constant(model, &[6, 2, 3, 3], &twice(3, 18))]).op("Relu", &[]);
        let x = x.op("Conv", &[constant(model, &[6, 1, 3, 3], &twice(3, 9))]).with("group", 6);
        let x = x.op("MaxPool", &[]).with("kernel_shape", [2, 2]).with("strides", [2, 2]);
        dense(model, x.op("Flatten", &[]), &matrix(5, 24))
    });
    let made = quantised(&source, &normal((100, 128), 1), &half());
    assert_eq!(sizes(&made.network), [(3, 18), (3, 9), (5, 12)]);
    let found = error(&source, &made, &normal((50, 128), 2));
    assert!(found < 0.02, "{found}");
}

#[test]
fn channels_that_are_added_to_others_stay() {
    let source = network(&[8], |model, x| {
        let inner = dense(model, x, &matrix(20, 8)).op("Relu", &[]);
        dense(model, dense(model, inner, &matrix(8, 20)).op("Add", &[x]), &matrix(3, 8))
    });
    let made = quantised(&source, &normal((100, 8), 1), &half());
    assert_eq!(sizes(&made.network), [(10, 8), (8, 10), (3, 8)]);
}

#[test]
fn a_model_without_hidden_channels_is_refused() {
    let fault = quantise(&mlp(&[8, 4]), Some(&vec![normal((50, 8), 1)]), &half()).unwrap_err();
    assert!(fault.cause.starts_with("there is nothing to prune"), "{fault}");
}
