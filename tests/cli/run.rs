//! `run`, and the files that it reads and writes.

use std::fs;

use network::onnx::builder::{Model, Quant};

use crate::project::Project;

#[test]
fn a_model_and_its_design_give_the_same_results() {
    let project = Project::emitted();
    let from_model = project.succeeds("run --input input.csv");
    assert!(from_model.lines().nth(6).unwrap().contains("scores: argmax 2"), "{from_model}");
    fs::remove_file(project.path("model.onnx")).unwrap();
    assert_eq!(project.succeeds("run design --input input.csv"), from_model);
    let scores = &project.json("run design --input input.csv", 0)["outputs"]["scores"];
    assert_eq!([scores, &scores[0]].map(|list| list.as_array().unwrap().len()), [8, 4]);
}

#[test]
fn samples_keep_the_models_shapes_where_it_reshapes_an_image() {
    let model = Model::new();
    let image = model
        .input("x", &[4, 2])
        .quant(Quant::signed(4, 1.0))
        .op("Reshape", &[model.ints(&[1, 2, 4])]);
    image.op("MaxPool", &[]).with("kernel_shape", [2]).op("Flatten", &[]).output("y");
    let project = Project::new();
    project.write("image.onnx", model.to_bytes());
    // The identity gives a file of the input's shape.
    let identity = Model::new();
    identity.input("x", &[4, 2]).quant(Quant::signed(4, 1.0)).output("x_again");
    project.write("identity.onnx", identity.to_bytes());
    project.write("x.csv", "1,0,3,2,-4,-5,7,6\n");
    project.succeeds("run identity.onnx --input x.csv -o x.npy");
    let answer = project.json("run image.onnx --input x.npy", 0);
    assert_eq!(answer["outputs"]["y"], serde_json::json!([[1.0, 3.0, 3.0, -4.0, 7.0, 7.0]]));
}

#[test]
fn results_are_written_in_every_format() {
    let project = Project::new();
    for file in ["y.npy", "y.npz", "y.CSV"] {
        project.succeeds(&format!("run --input input.csv --expect expected.csv -o {file}"));
        let answer = project.json(&format!("run --input input.csv --expect {file}"), 0);
        assert_eq!(answer["expected"]["error"], 0.0);
    }
}

#[test]
fn unexpected_results_are_a_failure() {
    let project = Project::new();
    project.edit("expected.csv", |text| text.trim_end().rsplit_once('\n').unwrap().0.into());
    let fewer = project.fails("run --input input.csv --expect expected.csv");
    assert!(fewer.contains("expected outputs for 8 samples, found 7"), "{fewer}");
    project.edit("expected.csv", |text| format!("{text}\n9,9,9,9\n"));
    insta::assert_snapshot!(project.fails("run --input input.csv --expect expected.csv"), @r#"
    error: 1 of 8 samples differ from expected.csv: element 0 of "scores" in sample 7 is -1.71875, expected 9
      help: check that the file holds this model's outputs for these inputs; a few samples may also differ where float32 rounds a tie the other way. A float model needs --tolerance: the largest difference is 1.19e0
    "#);
}

#[test]
fn a_file_is_replaced_only_on_request_and_an_input_never() {
    let project = Project::new();
    project.write("y.csv", "mine");
    let before = project.tree(".");
    assert!(project.fails("run --input input.csv -o y.csv").contains("--force"));
    assert!(project.fails("run --input input.csv -o ./input.csv --force").contains("is an input"));
    assert!(project.tree(".") == before);
    project.succeeds("run --input input.csv -o y.csv --force");
    assert_eq!(project.read("y.csv"), project.read("expected.csv"));
}
