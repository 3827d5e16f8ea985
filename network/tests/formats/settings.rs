//! Ports, and what a user can add to a file.

use std::sync::Arc;

use hdlgen_network::integer::Range;
use hdlgen_network::{Channels, Custom, ImportSettings, Network, keras};
use itertools::Itertools;
use ndarray::arr1;
use serde_json::json;

use crate::{edited, fixture, importer, layer};

fn ports(network: &Network) -> String {
    let port = |id| format!("{} {:?}", network[id].name, network[id].sample_shape());
    let format = |id| network.format(id).map_or("float".into(), |format| format.to_string());
    let mut inputs = network.inputs().into_iter().map(|id| format!("{} {}", port(id), format(id)));
    format!("{} -> {}", inputs.join(", "), network.outputs().into_iter().map(port).join(", "))
}

fn cut(outputs: &[&str]) -> ImportSettings {
    let outputs = outputs.iter().map(ToString::to_string).collect();
    ImportSettings { outputs, ..ImportSettings::default() }
}

#[test]
fn ports_have_the_models_names_and_end_where_the_user_says() {
    let imports: [(_, &[_]); _] = [
        ("keras3_nested/model.keras", &[]),
        ("keras2_mlp/model.h5", &[]),
        ("keras3_merges/model.keras", &["dense"]),
        ("keras3_transfer/model.keras", &["base/batch_normalization", "dense", "head"]),
        ("keras3_mlp/model.h5", &["dense_9"]),
        ("uint8_mlp/model.tflite", &[]),
        ("floatio_mlp/model.tflite", &[]),
        ("near_merges/model.tflite", &["output_3"]),
        ("ties_mlp/model.tflite", &["sequential/dense_1/Tanh"]),
        ("ties_mlp/model.tflite", &["Tanh"]),
    ];
    let lines =
        imports.map(|(name, outputs)| match importer(name)(&fixture(name), &cut(outputs)) {
            Ok(network) => format!("{name}: {}", ports(&network)),
            Err(faults) => format!("{name}: {faults}"),
        });
    insta::assert_snapshot!(lines.join("\n"));
}

#[test]
fn what_lies_past_the_outputs_need_not_be_supported() {
    let file =
        edited("keras3_mlp", |model| layer(model, "Dropout")["class_name"] = json!("Lambda"));
    let network = keras::import(&file, &cut(&["dense"])).unwrap();
    assert_eq!(network[network.outputs()[0]].shape, [1, 7]);
}

#[test]
fn an_open_axis_takes_the_given_size() {
    let open = json!([32, null, 2]);
    let file = edited("keras3_signals", |x| layer(x, "InputLayer")["config"]["batch_shape"] = open);
    let mut settings = cut(&["conv1d"]);
    let refusal = keras::import(&file, &settings).unwrap_err().to_string();
    assert!(refusal.contains("--input-shape x=?,?,2"), "{refusal}");
    settings.input_shapes.insert(String::new(), vec![20, 2]);
    assert_eq!(
        ports(&keras::import(&file, &settings).unwrap()),
        "x [20, 2] float -> conv1d [20, 2]"
    );
}

#[test]
fn a_custom_layer_is_the_users_function() {
    let channels = |count| Channels { count, codes: Range::of_width(8, true), scale: 1.0 };
    let custom = |operator: &str| Custom {
        operator: operator.into(),
        input: channels(9),
        output: channels(1),
        reference: Some(Arc::new(|x, y| y[0] = x[1] - x[0])),
    };
    let file = edited("keras3_softsign", |model| {
        layer(model, "Activation")["module"] = json!(null);
        layer(model, "Activation")["class_name"] = json!("Step");
    });
    let lite = fixture("float_softsign/model.tflite");
    for (kind, file, operator, end) in [
        (".keras", file, "Step", "activation"),
        (".tflite", lite, "ABS", "functional/activation/Softsign1"),
    ] {
        let settings = ImportSettings { custom: vec![custom(operator)], ..cut(&[end]) };
        let x = arr1(&[2.0, 7.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]).into_dyn();
        let network = importer(kind)(&file, &settings).unwrap();
        assert_eq!(network.evaluate(&[x]), [arr1(&[5.0]).into_dyn()]);
    }
}
