//! What the builder cannot write: other encodings, external data, and exporters' habits.

use std::fs;
use std::os::unix::fs::symlink;

use prost::Message;

use super::builder::{Model, Quant};
use super::constant::Constant;
use super::proto::{self, DataType, Tensor};

fn tensor(data_type: DataType, length: i64) -> Tensor {
    Tensor { dims: vec![length], data_type: data_type.into(), ..Tensor::default() }
}

fn values(tensor: &Tensor) -> Vec<f64> {
    Constant::decode(tensor, None).unwrap().values.into_iter().collect()
}

/// A dense layer as a file's message, to be edited.
fn dense() -> proto::Model {
    let model = Model::new();
    let weights = model.floats(&[2, 1], [1.0, 2.0]);
    model.input("x", &[2]).quant(Quant::signed(4, 1.0)).op("MatMul", &[weights]).output("y");
    proto::Model::decode(&model.to_bytes()[..]).unwrap()
}

#[test]
fn raw_data_is_read_in_every_width() {
    let raw = |data_type, length, bytes: &[u8]| {
        values(&Tensor { raw_data: bytes.to_vec().into(), ..tensor(data_type, length) })
    };
    assert_eq!(raw(DataType::Int4, 3, &[0x8f, 0x07]), [-1.0, -8.0, 7.0]);
    assert_eq!(raw(DataType::Uint4, 2, &[0x8f]), [15.0, 8.0]);
    assert_eq!(raw(DataType::Int2, 5, &[0b1110_0100, 0b01]), [0.0, 1.0, -2.0, -1.0, 1.0]);
    assert_eq!(raw(DataType::Int8, 2, &[0x80, 0x7f]), [-128.0, 127.0]);
    assert_eq!(raw(DataType::Uint16, 1, &[0x01, 0x80]), [32769.0]);
    assert_eq!(raw(DataType::Int32, 1, &(-70_000_i32).to_le_bytes()), [-70_000.0]);
    assert_eq!(raw(DataType::Float16, 1, &[0x00, 0xbe]), [-1.5]);
    assert_eq!(raw(DataType::Bfloat16, 1, &[0xc0, 0x3f]), [1.5]);
    assert_eq!(raw(DataType::Double, 1, &0.1_f64.to_le_bytes()), [0.1]);
}

#[test]
fn typed_fields_are_read() {
    let words =
        |data_type, word| values(&Tensor { int32_data: vec![word], ..tensor(data_type, 1) });
    assert_eq!(words(DataType::Int8, -3), [-3.0]);
    assert_eq!(words(DataType::Float16, 0xbe00), [-1.5]);
    assert_eq!(words(DataType::Int4, 0x0e), [-2.0]);
    assert_eq!(values(&Tensor { float_data: vec![0.5], ..tensor(DataType::Float, 1) }), [0.5]);
    assert_eq!(values(&Tensor { int64_data: vec![-9], ..tensor(DataType::Int64, 1) }), [-9.0]);
    assert_eq!(values(&Tensor { uint64_data: vec![9], ..tensor(DataType::Uint32, 1) }), [9.0]);
}

#[test]
fn external_data_comes_only_from_the_models_folder() {
    let outside = tempfile::tempdir().unwrap();
    let folder = outside.path().join("model");
    fs::create_dir(&folder).unwrap();
    let data = [0.0_f32, 3.0, 5.0].map(f32::to_le_bytes).concat();
    fs::write(folder.join("weights"), &data).unwrap();
    fs::write(outside.path().join("other"), &data).unwrap();
    let import = |location: &str| {
        let mut model = dense();
        let entries = [("location", location), ("offset", "4")];
        model.graph.as_mut().unwrap().initializer[0].external_data = entries
            .map(|(key, value)| proto::Entry { key: key.into(), value: value.into() })
            .into();
        fs::write(folder.join("model.onnx"), model.encode_to_vec()).unwrap();
        super::import_file(&folder.join("model.onnx"), &crate::ImportSettings::default())
    };
    let outputs = import("weights").unwrap().evaluate(&[ndarray::array![1.0, 2.0].into_dyn()]);
    assert_eq!(outputs[0][0], 13.0);
    symlink(outside.path().join("other"), folder.join("link")).unwrap();
    symlink(outside.path(), folder.join("up")).unwrap();
    for location in ["../other", outside.path().join("other").to_str().unwrap(), "link", "up/other"]
    {
        assert!(import(location).unwrap_err().to_string().contains("not a file inside"));
    }
    assert!(import("absent").unwrap_err().to_string().contains("cannot read the external data"));
}

#[test]
fn weights_listed_as_inputs_are_constants() {
    let mut model = dense();
    let graph = model.graph.as_mut().unwrap();
    let name = graph.initializer[0].name.clone();
    graph.input.insert(0, proto::ValueInfo { name, r#type: None });
    assert_eq!(super::import(&model.encode_to_vec()).unwrap().inputs().len(), 1);
}

#[test]
fn a_second_output_that_is_read_is_refused() {
    let mut model = dense();
    let graph = model.graph.as_mut().unwrap();
    graph.node[1].output.push("indices".into());
    assert!(super::import(&model.encode_to_vec()).is_ok());
    let output = proto::ValueInfo { name: "indices".into(), r#type: None };
    model.graph.as_mut().unwrap().output.push(output);
    let error = super::import(&model.encode_to_vec()).unwrap_err();
    assert_eq!(error.0[0].cause, "output 1 of MatMul is not supported");
}

/// A model that calls `Leak`, whose one node is `inner`, once with a slope and once without.
fn calling(inner: &str) -> Vec<u8> {
    let model = Model::new();
    model.input("x", &[1]).op("Leak", &[]).with("slope", 0.5).op("Leak", &[]).output("y");
    let mut model = proto::Model::decode(&model.to_bytes()[..]).unwrap();
    let slope = model.graph.as_ref().unwrap().node[0].attribute[0].clone();
    let alpha =
        proto::Attribute { name: "alpha".into(), ref_attr_name: "slope".into(), ..slope.clone() };
    let (input, output) = (vec!["x".to_string()], vec!["y".to_string()]);
    let node = proto::Node {
        op_type: inner.into(),
        input: input.clone(),
        output: output.clone(),
        attribute: vec![alpha],
        ..Default::default()
    };
    model.functions.push(proto::Function {
        name: "Leak".into(),
        input,
        output,
        node: vec![node],
        attribute_proto: vec![proto::Attribute { f: Some(0.25), ..slope }],
        ..Default::default()
    });
    model.encode_to_vec()
}

#[test]
fn a_local_function_takes_its_callers_attributes_or_its_defaults() {
    let network = super::import(&calling("LeakyRelu")).unwrap();
    assert_eq!(network.evaluate(&[ndarray::array![-8.0].into_dyn()])[0][0], -1.0);
    assert_eq!(network.layers()[1].name, "Leak_0/LeakyRelu");
    assert!(super::import(&calling("Leak")).unwrap_err().to_string().contains("nesting"));
}
