//! The values that codes cover: headroom, grids, and samples that show little.

use hdlgen_network::quantise::{Settings, quantise};
use ndarray::{Array2, array};

use crate::{
    bits, code_widths, dense, error, linear, matrix, mlp, network, normal, peak, quantised, results,
};

/// What the input's quantiser, calibrated on `samples`, makes of `fresh`, and its width.
fn through_input(samples: &Array2<f64>, fresh: &Array2<f64>, shape: &[usize]) -> (f64, u32) {
    let made = quantised(&network(shape, |_, x| x), samples, &Settings::default()).network;
    (peak(&(results(&made, fresh) - fresh)), code_widths(&made)[0])
}

#[test]
fn values_beyond_those_seen_are_not_clipped() {
    let (source, samples) = (mlp(&[16, 32, 8]), normal((200, 16), 1));
    let made = quantised(&source, &samples, &Settings::default());
    let found = error(&source, &made, &(samples * 1.15));
    assert!(found < 0.03, "{found}");
}

#[test]
fn far_beyond_them_results_saturate_and_never_wrap() {
    let source = linear(&array![[0.3_f32, 0.71]].mapv(f64::from));
    let made = quantised(&source, &normal((200, 2), 1), &Settings::default()).network;
    let ramp = Array2::from_shape_fn((200, 2), |(row, _)| (row as f64 - 100.0).powi(3) / 1000.0);
    assert!(results(&made, &ramp).iter().is_sorted());
}

#[test]
fn pixels_keep_their_grid_however_they_are_normalised() {
    // The samples never reach the brightest codes.
    let seen = normal((100, 8), 1).mapv(|x| (40.0 * x + 20.0).round().clamp(0.0, 200.0));
    let all = Array2::from_shape_fn((32, 8), |(row, column)| (8 * row + column) as f64);
    for (mean, deviation) in [(0.0, 1.0), (0.0, 255.0), (127.5, 127.5), (33.3285, 78.5655)] {
        let saved = |x: &Array2<f64>| x.mapv(|x| f64::from(((x - mean) / deviation) as f32));
        let (lost, width) = through_input(&saved(&seen), &saved(&all), &[8]);
        assert!(lost * deviation < 1e-3 && width == 8, "{mean}: {lost} in {width} bits");
    }
}

#[test]
fn each_colour_may_have_a_grid_of_its_own() {
    let image = |seed| {
        let codes = normal((60, 48), seed).mapv(|x| (90.0 * x + 128.0).round().clamp(0.0, 255.0));
        Array2::from_shape_fn(codes.dim(), |at| {
            let (mean, deviation) = [(0.485, 0.229), (0.456, 0.224), (0.406, 0.225)][at.1 / 16];
            f64::from(((codes[at] / 255.0 - mean) / deviation) as f32)
        })
    };
    let (lost, width) = through_input(&image(1), &image(2), &[3, 4, 4]);
    assert!(lost < 1e-5 && width == 8, "{lost} in {width} bits");
}

#[test]
fn a_converters_codes_keep_their_grid_though_they_are_wider() {
    let codes = |seed| normal((100, 32), seed).mapv(|x| (400.0 * x).round() / 2048.0);
    assert_eq!(through_input(&codes(1), &codes(2), &[32]), (0.0, 12));
}

#[test]
fn codes_that_come_near_a_power_of_two_may_pass_it() {
    let seen = normal((100, 32), 1);
    let seen = (&seen * (500.0 / peak(&seen))).round();
    assert_eq!(through_input(&seen, &(&seen * 1.2).round(), &[32]), (0.0, 11));
}

#[test]
fn flags_take_one_bit_and_printed_digits_are_no_grid() {
    let flags = normal((50, 8), 1).mapv(|x| f64::from(x > 0.5));
    assert_eq!(through_input(&flags, &flags, &[8]), (0.0, 1));
    let printed = normal((200, 32), 1).mapv(|x| (1000.0 * x).round() / 1000.0);
    assert_eq!(through_input(&printed, &printed, &[32]).1, 8);
}

#[test]
fn features_of_very_different_sizes_all_count() {
    let sizes = array![1000.0, 1.0, 0.001, 30.0];
    let source = linear(&(matrix(3, 4) / &sizes));
    let made = quantised(&source, &(normal((200, 4), 1) * &sizes), &Settings::default());
    let found = error(&source, &made, &(normal((200, 4), 2) * &sizes));
    assert!(found < 0.05, "{found}");
}

#[test]
fn samples_that_never_change_are_refused() {
    for value in [0.0, 0.7] {
        let samples = vec![Array2::from_elem((20, 16), value)];
        let fault = quantise(&mlp(&[16, 8]), Some(&samples), &Settings::default()).unwrap_err();
        assert_eq!(fault.node.as_deref(), Some("x"));
        assert!(fault.cause.contains(&format!("every value in its samples is {value}")), "{fault}");
    }
}

#[test]
fn samples_on_which_the_model_overflows_are_refused() {
    let source =
        network(&[2], |model, x| dense(model, x.op("Exp", &[]).named("exp"), &matrix(2, 2)));
    let fault = quantise(&source, Some(&vec![array![[1.0, 500.0]]]), &bits("8")).unwrap_err();
    assert_eq!(fault.node.as_deref(), Some("exp"));
}
