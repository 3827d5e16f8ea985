//! Each mistake gets a clear error, and leaves an earlier design as it was.

use std::fs;

use insta::assert_snapshot;
use network::onnx::builder::{Model, Quant};

use crate::project::{Project, finish};

fn refusal(arguments: &str, prepare: impl FnOnce(&Project)) -> String {
    let project = Project::emitted();
    prepare(&project);
    let before = project.tree(".");
    let errors = project.fails(arguments);
    assert!(project.tree(".") == before, "a failed command changed a file");
    errors
}

fn refusal_of_model(bytes: &[u8]) -> String {
    refusal("emit bad.onnx", |project| project.write("bad.onnx", bytes))
}

#[test]
fn a_file_that_is_no_model() {
    let model = fs::read(Project::new().path("model.onnx")).unwrap();
    assert_snapshot!(refusal_of_model(&model[..model.len() / 2]), @r#"
    error: bad.onnx: the file is not an ONNX model, or is cut short
      help: export the model as ONNX (from Brevitas, with export_qonnx), or copy it again
    "#);
    assert_snapshot!(refusal_of_model(b""), @r#"
    error: bad.onnx: the file is empty
      help: export or copy the model again
    "#);
    assert_snapshot!(refusal("emit input.csv", |_| {}), @r#"
    error: input.csv: the file is not an ONNX model, or is cut short
      help: export the model as ONNX (from Brevitas, with export_qonnx), or copy it again
    "#);
    assert_snapshot!(refusal("emit absent.onnx", |_| {}), @r#"
    error: cannot read absent.onnx: No such file or directory (os error 2)
      help: give the path of an .onnx, .tflite, .keras or .h5 file
    "#);
}

#[test]
fn nan_weights() {
    let model = Model::new();
    let weights = model.floats(&[2, 1], [1.0, f32::NAN]).quant(Quant::signed(4, 1.0));
    model.input("x", &[2]).quant(Quant::signed(8, 1.0)).op("MatMul", &[weights]).output("y");
    assert_snapshot!(refusal_of_model(&model.to_bytes()), @r#"
    error: node "Quant_0": its input "constant_0" holds NaN
      help: training may have diverged; check the model's parameters and export it again
    "#);
}

#[test]
fn all_unsupported_nodes_at_once() {
    let model = Model::new();
    let x = model.input("x", &[2]).quant(Quant::signed(8, 1.0));
    x.op("Det", &[]).named("first").op("Relu", &[]).op("Hardmax", &[]).named("second").output("y");
    let project = Project::new();
    project.write("odd.onnx", model.to_bytes());
    let answer = project.json("inspect odd.onnx", 1);
    let nodes: Vec<_> = answer["errors"].as_array().unwrap().iter().map(|it| &it["node"]).collect();
    assert_eq!(nodes, ["first", "second"]);
}

#[test]
fn samples_of_the_wrong_shape() {
    assert_snapshot!(refusal("sim --input expected.csv", |_| {}), @r#"
    error: expected.csv: line 2: expected 64 values, found 4
      help: put one whole sample on each row, with no empty cell and no index or label column
    "#);
    let save_scores = |project: &Project| drop(project.succeeds("run --input input.csv -o y.npy"));
    assert_snapshot!(refusal("run design --input y.npy -o z.npy", save_scores), @r#"
    error: y.npy: expected samples of shape [1, 8, 8] for "image", found an array of shape [8, 4]
      help: give N samples as [N, 1, 8, 8], in the model's own order of axes
    "#);
}

#[test]
fn an_unknown_board() {
    assert_snapshot!(refusal("emit --board zcu120", |_| {}), @r#"
    error: there is no board named "zcu120"
      help: did you mean "zcu102"?
    "#);
}

#[test]
fn a_goal_that_cannot_fit() {
    // The figures follow the cost model, and are not what is under test.
    let errors = refusal("emit --cycles 16 --budget lut=1500,dsp=0", |_| {});
    let words = errors.split_inclusive(|c: char| !c.is_alphanumeric());
    let masked = words.map(|word| match word.trim_start_matches(|c: char| c.is_ascii_digit()) {
        rest if rest.len() < word.len() => format!("N{rest}"),
        _ => word.into(),
    });
    assert_snapshot!(masked.collect::<String>(), @r#"
    error: no design takes a frame in N cycles within the budget: it would need N lut (budget N)
      help: the fastest that fits takes N; ask for that with --cycles N, or choose a larger budget or board
    "#);
    assert_snapshot!(refusal("emit --budget dsp=221", |_| {}), @r#"
    error: the budget is dsp=221, but pynq-z2 has 220
      help: give a budget from 0 to 220, or choose a larger board
    "#);
}

#[test]
fn an_unknown_key_in_the_project_file() {
    let misspell = |project: &Project| project.write("hdlgen.toml", "[layers.lines]\npixel = 2\n");
    assert_snapshot!(refusal("emit", misspell), @r#"
    error: hdlgen.toml: TOML parse error at line 2, column 1
      |
    2 | pixel = 2
      | ^^^^^
    unknown field `pixel`, expected one of `outputs`, `inputs`, `taps`, `pixels`, `datapath`, `memory`
      help: `hdlgen emit --help` lists the keys
    "#);
}

#[test]
fn a_design_that_is_newer_or_damaged() {
    let replace = |from, to| {
        move |project: &Project| {
            project.edit("design/design.json", |text| text.replacen(from, to, 1));
        }
    };
    assert_snapshot!(refusal("sim", replace(r#""format":1"#, r#""format":2"#)), @r#"
    error: design/design.json has format 2, but this hdlgen reads up to 1
      help: upgrade hdlgen, or emit the design again into a new folder
    "#);
    let reshape = replace(r#""rows":8"#, r#""rows":9"#);
    assert_snapshot!(refusal("run design --input input.csv", reshape), @r#"
    error: design/design.json is damaged: the integer graph is malformed: a port's shape is not its node's
      help: emit the design again
    "#);
}

#[test]
fn a_missing_simulator() {
    let project = Project::emitted();
    let without_tools = |arguments, status| {
        finish(project.command(arguments).env("PATH", "").env_remove("HDLGEN_TOOLS"), status)
    };
    assert_snapshot!(without_tools("sim", 1).1, @r#"
    error: neither verilator nor iverilog was found
      help: run `conda install -c conda-forge verilator` or `apt install verilator`, or set HDLGEN_TOOLS to the folder that holds it
    "#);
    assert!(without_tools("doctor", 0).0.contains("conda install -c conda-forge iverilog"));
}

#[test]
fn json_holds_errors_of_every_kind() {
    let project = Project::new();
    for (arguments, status, cause) in
        [("emit --board x", 1, "no board"), ("emit --bord x", 2, "--bord")]
    {
        let answer = project.json(arguments, status);
        assert_eq!(answer["ok"], false);
        assert!(answer["errors"][0]["cause"].as_str().unwrap().contains(cause), "{answer}");
    }
}
