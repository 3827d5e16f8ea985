//! `bits`, for the model and for a layer, and the search for the cheapest.

use hdlgen_network::onnx::builder::Quant;
use hdlgen_network::quantise::{Bits, Quantised, Settings, quantise};

use crate::{
    bits, code_widths, constant, correlated, dense, error, matrix, mlp, network, normal, quantised,
    weights,
};

const SIZES: [usize; 4] = [24, 48, 16, 6];

fn weight_widths(made: &Quantised) -> Vec<u32> {
    weights(&made.network).iter().map(|it| it.format().unwrap().codes().width()).collect()
}

#[test]
fn codes_have_the_widths_asked_for_and_the_error_that_those_allow() {
    let (source, samples, fresh) = (mlp(&SIZES), normal((200, 24), 1), normal((100, 24), 2));
    let cases = [
        (Settings::default(), [8, 8], 0.04),
        (bits("16"), [16, 16], 5e-4),
        (bits("w4a8"), [4, 8], 0.3),
        (bits("W8A4"), [8, 4], 0.4),
    ];
    for (settings, [weights, activations], most) in cases {
        let made = quantised(&source, &samples, &settings);
        assert_eq!(weight_widths(&made), [weights; 3]);
        assert_eq!(code_widths(&made.network), [activations; 3]);
        let found = error(&source, &made, &fresh);
        assert!(found < most, "{found} with {settings:?}");
    }
}

#[test]
fn a_layer_may_have_widths_of_its_own() {
    let layers = [("fc1".into(), Bits { weights: 3, activations: 12 })].into();
    let made = quantised(&mlp(&SIZES), &normal((200, 24), 1), &Settings { layers, ..bits("6") });
    assert_eq!((weight_widths(&made), code_widths(&made.network)), (vec![6, 3, 6], vec![6, 12, 6]));
}

#[test]
fn a_looser_limit_gets_narrower_codes_and_each_holds_on_new_samples() {
    let (source, samples) = (mlp(&SIZES), correlated((200, 24), 1));
    let mut last_cost = 16 * 16 * SIZES.windows(2).map(|it| it[0] * it[1]).sum::<usize>();
    for limit in [0.002, 0.02, 0.2] {
        let made = quantised(&source, &samples, &Settings { max_error: Some(limit), ..bits("16") });
        let found = error(&source, &made, &correlated((200, 24), 2));
        assert!((limit / 4.0..=limit).contains(&found), "{found} for {limit}");
        let widths = weight_widths(&made).into_iter().zip(code_widths(&made.network));
        let costs =
            widths.zip(SIZES.windows(2)).map(|((w, a), it)| (w * a) as usize * it[0] * it[1]);
        let cost = costs.sum();
        assert!(cost < last_cost * 3 / 4, "{cost} after {last_cost}");
        last_cost = cost;
    }
}

#[test]
fn the_search_spends_its_bits_where_they_count() {
    let source = network(&[16], |model, x| {
        let main = dense(model, x, &matrix(8, 16)).named("main");
        main.op("Add", &[dense(model, x.op("Relu", &[]), &(matrix(8, 16) / 200.0)).named("slight")])
    });
    let settings = Settings { max_error: Some(0.005), ..Settings::default() };
    let widths = weight_widths(&quantised(&source, &normal((200, 16), 1), &settings));
    assert!(widths[0] >= widths[1] + 4, "{widths:?}");
}

#[test]
fn a_models_own_codes_stay_and_only_what_it_lacks_is_added() {
    let source = network(&[8], |model, x| {
        let own = constant(model, &[8, 8], &matrix(8, 8)).quant(Quant::signed(3, 0.25));
        let x = x.op("MatMul", &[own]).op("Relu", &[]).quant(Quant::unsigned(5, 0.125));
        dense(model, x, &matrix(4, 8))
    });
    let made = quantised(&source, &normal((200, 8), 1), &Settings::default());
    assert_eq!(weights(&made.network)[0].values(), weights(&source)[0].values());
    assert_eq!((weight_widths(&made), code_widths(&made.network)[1]), (vec![3, 8], 5));
}

#[test]
fn without_samples_the_error_says_what_to_pass() {
    let fault = quantise(&mlp(&SIZES), None, &Settings::default()).unwrap_err();
    assert!(fault.help.starts_with("pass --calibrate FILE"), "{fault}");
}
