//! What is not supported is named, with what to do.

use std::fs;

use hdlgen_network::{ImportSettings, import, keras, tflite};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::{edited, fixture, layer, member, zipped};

fn keras_refusal(file: &[u8]) -> String {
    keras::import(file, &ImportSettings::default()).unwrap_err().to_string()
}

#[test]
fn settings_that_would_change_the_result_are_refused() {
    let changes = [
        ("keras3_mlp", "Dense", "lora_rank", json!(2)),
        ("keras3_mlp", "Dense", "activation", json!("my_function")),
        ("keras3_mlp", "Dense", "units", json!(8)),
        ("keras3_mlp", "Dense", "use_bias", json!(false)),
        ("keras3_mlp", "Dense", "dtype", json!({"config": {"name": "int8_from_float32"}})),
        ("keras3_mlp", "InputLayer", "dtype", json!("string")),
        ("keras3_mlp", "InputLayer", "batch_shape", json!([null, 100_000, 100_000])),
        ("keras3_recurrent", "LSTM", "stateful", json!(true)),
        ("keras3_bilinear", "UpSampling2D", "interpolation", json!("bicubic")),
        ("keras3_bilinear", "UpSampling2D", "size", json!([30_000_000, 1])),
        ("keras3_bilinear", "Resizing", "crop_to_aspect_ratio", json!(true)),
        ("keras3_activations", "Softmax", "axis", json!([1, 2])),
        ("keras3_convolutions", "Conv2D", "strides", json!([0, 1])),
    ];
    let messages = changes.map(|(case, class, key, value)| {
        keras_refusal(&edited(case, |model| layer(model, class)["config"][key] = value))
    });
    insta::assert_snapshot!(messages.join("\n"));
}

#[test]
fn arguments_that_would_change_the_result_are_refused() {
    let tensor =
        json!({"class_name": "__keras_tensor__", "config": {"keras_history": ["x", 0, 0]}});
    let arguments =
        [("training", json!(true)), ("mask", tensor), ("initial_state", json!([[1, 2]]))];
    let messages = arguments.map(|(key, value)| {
        let call =
            |model: &mut Value| layer(model, "GRU")["inbound_nodes"][0]["kwargs"][key] = value;
        keras_refusal(&edited("keras3_recurrent", call))
    });
    insta::assert_snapshot!(messages.join("\n"));
}

#[test]
fn every_layer_that_holds_code_is_reported_and_no_other() {
    let layers = edited("keras3_mlp", |model| {
        layer(model, "Flatten")["class_name"] = json!("Lambda");
        layer(model, "Dropout")["module"] = Value::Null;
        layer(model, "BatchNormalization")["class_name"] = json!("MultiHeadAttention");
    });
    let subclass = edited("keras3_mlp", |model| {
        *model = json!({"module": null, "class_name": "MyModel", "config": {}});
    });
    insta::assert_snapshot!([layers, subclass].map(|file| keras_refusal(&file)).join("\n"));
}

#[test]
fn quantisation_that_is_not_exact_is_refused() {
    let messages = ["int16_mlp", "older_lstm"].map(|case| {
        let file = fixture(&format!("{case}/model.tflite"));
        tflite::import(&file, &ImportSettings::default()).unwrap_err().0[0].to_string()
    });
    insta::assert_snapshot!(messages.join("\n"));
}

#[test]
fn files_that_hold_no_model_say_so() {
    let (archive, folder) = (fixture("keras3_mlp/model.keras"), tempfile::tempdir().unwrap());
    let spaces = vec![b' '; 40_000_000];
    let files = [
        ("model.weights.h5", member(&archive, "model.weights.h5")),
        ("model.pt", zipped(&[("model/data.pkl", b"")])),
        ("bomb.keras", zipped(&[("config.json", b"{}"), ("metadata.json", &spaces)])),
        ("cut.keras", archive[..1000].to_vec()),
        ("empty.h5", Vec::new()),
        ("empty.TFLite", Vec::new()),
    ];
    files
        .iter()
        .for_each(|(name, contents)| fs::write(folder.path().join(name), contents).unwrap());
    fs::create_dir(folder.path().join("saved_model")).unwrap();
    let mut messages = files.iter().map(|file| file.0).chain(["saved_model"]).map(|name| {
        import(&folder.path().join(name), &ImportSettings::default()).unwrap_err().to_string()
    });
    insta::assert_snapshot!(messages.join("\n").replace(folder.path().to_str().unwrap(), ""));
}

#[test]
fn a_file_is_read_for_what_it_holds_whatever_its_name() {
    let file = tempfile::Builder::new().suffix(".onnx").tempfile().unwrap();
    for name in ["keras3_mlp/model.keras", "keras2_mlp/model.h5", "half_mlp/model.tflite"] {
        fs::write(&file, fixture(name)).unwrap();
        let network = import(file.path(), &ImportSettings::default()).unwrap();
        assert_eq!(network[network.outputs()[0]].shape, [1, 4]);
    }
}
