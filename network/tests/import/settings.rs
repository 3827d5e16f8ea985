//! What a user adds to a file: input shapes, outputs and custom operators.

use std::sync::Arc;

use hdlgen_network::integer::Range;
use hdlgen_network::onnx::builder::Model;
use hdlgen_network::{Channels, Custom, Diagnostics, ImportSettings, Network, onnx};
use insta::assert_snapshot;

/// Its second axis is dynamic, and only the unsupported node needs the second input.
fn import(shapes: &[(&str, &[usize])], outputs: &[&str]) -> Result<Network, Diagnostics> {
    let model = Model::new();
    let x = model.input_with_axes("x", &[None, None, Some(3)]).op("Relu", &[]).named("features");
    x.op("Det", &[model.input("other", &[1])]).named("head").output("y");
    let settings = ImportSettings {
        input_shapes: shapes.iter().map(|&(name, shape)| (name.into(), shape.into())).collect(),
        outputs: outputs.iter().map(|&name| name.into()).collect(),
        custom: Vec::new(),
    };
    onnx::import_with(&model.to_bytes(), &settings)
}

#[test]
fn a_model_is_cut_at_a_node_or_a_tensor_and_sized_with_or_without_its_batch() {
    for (shape, output) in
        [(&[5, 3][..], "features"), (&[1, 5, 3], "Relu_0_out"), (&[8, 5, 3], "x")]
    {
        let network = import(&[("x", shape)], &[output]).unwrap();
        let last = network.layers().pop().unwrap();
        assert_eq!((network.inputs().len(), &*last.name, &*last.shape), (1, output, &[5, 3][..]));
    }
}

#[test]
fn settings_that_do_not_suit_the_model_say_what_would() {
    let refusals = [
        import(&[], &[]),
        import(&[("x", &[5, 4])], &["features"]),
        import(&[("x", &[5])], &["features"]),
        import(&[("", &[5, 3])], &["features"]),
        import(&[("image", &[5, 3])], &["features"]),
        import(&[("x", &[5, 3])], &["feature", "had"]),
    ];
    assert_snapshot!(itertools::join(refusals.map(Result::unwrap_err), "\n"));
}

#[test]
fn a_custom_operator_is_found_by_its_type_in_any_domain() {
    let channels = |count| Channels { count, codes: Range::between(-8, 7), scale: 0.5 };
    let custom = Custom {
        operator: "Spread".into(),
        input: channels(2),
        output: channels(1),
        reference: Some(Arc::new(|x, y| y[0] = (x[0] - x[1]).abs().min(7))),
    };
    let settings = ImportSettings { custom: vec![custom], ..ImportSettings::default() };
    let model = Model::new();
    let node = model.input("x", &[2]).op("Spread", &[]).in_domain("com.example");
    node.output("y");
    let network = onnx::import_with(&model.to_bytes(), &settings).unwrap();
    assert_eq!(network.evaluate(&[ndarray::array![-1.0, 0.6].into_dyn()])[0][0], 1.5);
    node.with("gain", 2);
    assert!(
        onnx::import_with(&model.to_bytes(), &settings).unwrap_err().to_string().contains("gain")
    );
}
