//! The codes of weights, against plain rounding worked out here.

use ndarray::{Array2, Axis};

use crate::{bits, correlated, linear, matrix, normal, peak, quantised, results, rms, weights};

/// To the nearest of the codes that the quantiser's own scales give, with nothing made up for.
fn plainly_rounded(floats: &Array2<f64>, network: &hdlgen_network::Network) -> Array2<f64> {
    let hdlgen_network::source::Weights::Quantised { scales, .. } = weights(network)[0] else {
        panic!("the weights are still floats")
    };
    Array2::from_shape_fn(floats.dim(), |at| {
        (floats[at] / scales[at.0]).round().clamp(-7.0, 7.0) * scales[at.0]
    })
}

#[test]
fn a_small_channel_is_as_precise_as_a_large_one() {
    let mut floats = matrix(4, 64);
    floats.row_mut(2).mapv_inplace(|weight| weight / 50.0);
    let made = quantised(&linear(&floats), &normal((200, 64), 1), &bits("8"));
    let lost = weights(&made.network)[0].values() - &floats;
    for (lost, row) in lost.rows().into_iter().zip(floats.rows()) {
        assert!(lost.dot(&lost).sqrt() < 0.02 * row.dot(&row).sqrt());
    }
}

#[test]
fn the_bias_takes_the_mean_error_away() {
    // No feature tells of another, so rounding can make up for nothing.
    let samples = |seed| normal((2000, 64), seed) + 5.0;
    let (floats, fresh) = (matrix(16, 64), samples(2));
    let made = quantised(&linear(&floats), &samples(1), &bits("w4a16")).network;
    let mean = |found: Array2<f64>| {
        peak(&(found - fresh.dot(&floats.t())).mean_axis(Axis(0)).unwrap().insert_axis(Axis(0)))
    };
    let uncorrected = mean(fresh.dot(&weights(&made)[0].values().t()));
    let corrected = mean(results(&made, &fresh));
    assert!(corrected < uncorrected / 20.0, "{corrected} against {uncorrected}");
}

#[test]
fn later_weights_make_up_for_the_rounding_of_earlier_ones() {
    let (floats, fresh) = (matrix(16, 64), correlated((500, 64), 2));
    let made = quantised(&linear(&floats), &correlated((200, 64), 1), &bits("w4a16")).network;
    let expected = fresh.dot(&floats.t());
    let plain = rms(&(fresh.dot(&plainly_rounded(&floats, &made).t()) - &expected));
    let compensated = rms(&(results(&made, &fresh) - &expected));
    assert!(compensated < plain / 2.0, "{compensated} against {plain}");
}

#[test]
fn correlations_that_few_samples_show_by_chance_do_little_harm() {
    let (floats, fresh) = (matrix(16, 256), normal((500, 256), 2));
    let made = quantised(&linear(&floats), &normal((16, 256), 1), &bits("w4a16")).network;
    let expected = fresh.dot(&floats.t());
    let plain = rms(&(fresh.dot(&plainly_rounded(&floats, &made).t()) - &expected));
    let compensated = rms(&(results(&made, &fresh) - &expected));
    assert!(compensated < 1.2 * plain, "{compensated} against {plain}");
}
