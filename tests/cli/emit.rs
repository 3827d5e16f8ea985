//! `emit` and `inspect`, and the care of the design folder.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::project::{Project, finish};

#[test]
fn the_same_bytes_every_time_and_everywhere() {
    let (project, elsewhere) = (Project::emitted(), Project::new());
    let first = project.tree("design");
    project.succeeds("emit");
    let toml = elsewhere.path("hdlgen.toml");
    finish(project.command("emit -o other/place").arg(&toml), 0);
    assert!(project.tree("design") == first && project.tree("other/place") == first);

    finish(project.command("emit").arg(&toml), 0);
    assert!(elsewhere.tree("design") == first, "paths in a project file are relative to it");
}

#[test]
fn emitting_again_removes_old_files_and_keeps_the_users() {
    let project = Project::emitted();
    project.write("design/rtl/wrapper.v", "mine");
    project.succeeds("emit --name other");
    project.succeeds("emit --name other -o fresh");
    let mut tree = project.tree("design");
    assert_eq!(tree.remove("rtl/wrapper.v").unwrap(), b"mine");
    assert!(tree == project.tree("fresh"));
}

#[test]
fn a_foreign_or_edited_file_is_not_overwritten() {
    let project = Project::emitted();
    project.edit("design/rtl/strokes.v", |text| format!("{text}// reviewed\n"));
    project.write("notes/report.json", "mine");
    let before = project.tree(".");
    assert!(project.fails("emit --fastest").contains("rtl/strokes.v has been edited"));
    assert!(project.fails("emit -o notes").contains("notes/report.json was not written by hdlgen"));
    assert!(project.tree(".") == before);
}

#[test]
fn the_report_and_the_interface_follow_the_options() {
    let project = Project::new();
    project.edit("hdlgen.toml", |text| format!("{text}[layers.lines]\noutputs = 3\n"));
    let table = project.succeeds("emit --board ZCU102 --fps 100000 --clock 50 --budget dsp=9");
    assert_eq!(table.matches("<- bottleneck").count(), 1);

    let file = |name| serde_json::from_str::<Value>(&project.read(name)).unwrap();
    let report = file("design/report.json");
    assert_eq!(report["budget"], json!({ "lut": 219264., "ff": 438528., "dsp": 9., "bram": 729. }));
    assert!(report["estimate"]["interval"].as_u64().unwrap() <= 500);
    assert!(report["frames_per_second"].as_f64().unwrap() >= 100_000.0);
    let lines = report["layers"].as_array().unwrap().iter().find(|layer| layer["name"] == "lines");
    assert_eq!(lines.unwrap()["parallelism"]["outputs"], 3);

    let image = &file("design/interface.json")["inputs"][0];
    let found = ["name", "shape", "bits", "signed", "min", "max", "scale"].map(|key| &image[key]);
    assert_eq!(json!(found), json!(["image", [1, 8, 8], 8, false, 0, 255, 1.0 / 256.0]));
}

#[test]
fn inspect_shows_the_layers_and_every_stage() {
    let project = Project::new();
    insta::assert_snapshot!(project.succeeds("inspect"), @r#"
    node       operator  shape  format  weights  MACs
    image      Input     1x8x8
    Quant_2    Quant     1x8x8  uint8
    lines      Conv      4x8x8          int3     2304
    Relu_4     Relu      4x8x8
    Quant_5    Quant     4x8x8  uint4
    pool       MaxPool   4x4x4  uint4
    Flatten_7  Flatten   64     uint4
    vote       Gemm      4              int3      256
    scores     Output    4

    2560 MACs a sample
    "#);
    for stage in flow::stages() {
        assert!(project.succeeds(&format!("inspect --after {stage}")).contains("lines"), "{stage}");
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let project = Project::new();
    assert_eq!(finish(project.command("inspect").stdout(Stdio::from(writer)), 0).1, "");
}
