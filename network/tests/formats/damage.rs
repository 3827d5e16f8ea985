//! A damaged file is refused, or yields a sound network. `HDLGEN_DAMAGES` sets how many are tried
//! for each fixture.

use hdlgen_network::{Diagnostics, ImportSettings, Network, keras};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::{edited, fixture, importer};

fn trials() -> impl Iterator<Item = ChaCha8Rng> {
    let count = std::env::var("HDLGEN_DAMAGES").map_or(60, |count| count.parse().unwrap());
    (0..count).map(ChaCha8Rng::seed_from_u64)
}

/// Whether it was refused.
fn judge(imported: Result<Network, Diagnostics>) -> bool {
    match &imported {
        Ok(network) => network.verify().unwrap(),
        Err(faults) => assert!(!faults.to_string().contains("internal error"), "{faults}"),
    }
    imported.is_err()
}

const FILES: [&str; 10] = [
    "near_arithmetic/model.tflite",
    "int8_layouts/model.tflite",
    "int8_tcn/model.tflite",
    "ties_convolutions/model.tflite",
    "fixed_gru/model.tflite",
    "flex_lstm/model.tflite",
    "fused_long_memory/model.tflite",
    "keras2_nested/model.h5",
    "keras3_mlp/model.h5",
    "keras3_mlp/model.keras",
];

#[test]
fn a_file_that_is_cut_short_is_refused() {
    for name in FILES {
        let file = fixture(name);
        for length in (0..20).map(|part| file.len() * part / 20) {
            assert!(judge(importer(name)(&file[..length], &ImportSettings::default())), "{name}");
        }
    }
}

#[test]
fn changed_bytes_never_panic() {
    for name in FILES {
        let whole = fixture(name);
        let refused = trials().map(|mut random| {
            let mut file = whole.clone();
            for _ in 0..random.random_range(1..=file.len() / 1500 + 1) {
                let byte = [0, 1, 2, 127, 128, 255, random.random()];
                file[random.random_range(0..whole.len())] = *byte.choose(&mut random).unwrap();
            }
            judge(importer(name)(&file, &ImportSettings::default()))
        });
        assert!(refused.filter(|&refused| refused).count() > 0, "{name}");
    }
}

/// The JSON pointer of each value that could matter.
fn places(value: &Value, here: &str, found: &mut Vec<String>) {
    let inner: Vec<_> = match value {
        Value::Array(list) => list.iter().enumerate().map(|(at, x)| (at.to_string(), x)).collect(),
        Value::Object(map) => map.iter().map(|(key, x)| (key.clone(), x)).collect(),
        _ => Vec::new(),
    };
    for (key, value) in inner {
        if !["initializer", "regularizer", "constraint", "dtype"].iter().any(|x| key.ends_with(x)) {
            found.push(format!("{here}/{key}"));
            places(value, &format!("{here}/{key}"), found);
        }
    }
}

#[test]
fn changed_settings_never_panic() {
    let values =
        json!([null, true, -1, 0, 1, 2, 7, 1e300, i64::MAX, i64::MIN, "x", [], [0], [-1, 3], {}]);
    let cases = "convolutions distributed merges nested normalisations operators rare_layers \
                 rare_operators recurrent signals views";
    for case in
        cases.split(' ').map(|name| format!("keras3_{name}")).chain(["keras2_operators".into()])
    {
        let refused = trials().map(|mut random| {
            let file = edited(&case, |model| {
                let mut all = Vec::new();
                places(model, "", &mut all);
                let value = values.as_array().unwrap().choose(&mut random).unwrap().clone();
                *model.pointer_mut(all.choose(&mut random).unwrap()).unwrap() = value;
            });
            judge(keras::import(&file, &ImportSettings::default()))
        });
        assert!(refused.filter(|&refused| refused).count() > 0, "{case}");
    }
}
