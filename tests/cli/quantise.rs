//! Float models: `--calibrate`, and the options that shape the integer model.

use std::fs;

use itertools::Itertools;
use network::onnx::builder::Model;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::project::{Project, finish};

fn uniform(rows: usize, columns: usize, seed: u64) -> Vec<Vec<f32>> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    (0..rows).map(|_| (0..columns).map(|_| random.random_range(-1.0..1.0)).collect()).collect()
}

fn table(rows: &[Vec<f32>]) -> String {
    rows.iter().map(|row| row.iter().join(",") + "\n").collect()
}

/// An MLP of 10, 16 and 4, with `x.csv` to calibrate on, and `new.csv` with its results in `y.csv`.
fn float_project() -> Project {
    let (hidden, last, new) = (uniform(16, 10, 1), uniform(4, 16, 2), uniform(30, 10, 3));
    let model = Model::new();
    let [first, second] =
        [&hidden, &last].map(|it| model.floats(&[it.len(), it[0].len()], it.concat()));
    let x = model.input("x", &[10]).op("Gemm", &[first]).with("transB", 1).named("hidden");
    x.op("Tanh", &[]).op("Gemm", &[second]).with("transB", 1).named("last").output("y");
    let dense = |weights: &[Vec<f32>], x: &[f32]| -> Vec<f32> {
        weights.iter().map(|row| row.iter().zip(x).map(|(w, x)| w * x).sum()).collect()
    };
    let result =
        |x: &Vec<f32>| dense(&last, &dense(&hidden, x).iter().map(|x| x.tanh()).collect_vec());

    let project = Project::new();
    project.write("model.onnx", model.to_bytes());
    project.write("hdlgen.toml", "model = 'model.onnx'\nboard = 'pynq-z2'\ncalibrate = 'x.csv'\n");
    project.write("x.csv", table(&uniform(200, 10, 4)));
    project.write("new.csv", table(&new));
    project.write("y.csv", table(&new.iter().map(result).collect_vec()));
    project
}

/// Each layer's weight bits and input bits.
fn widths(report: &Value) -> Value {
    let widths = report["quantisation"]["widths"].as_array().unwrap().iter().skip(1);
    widths.map(|it| json!([it["weights"], it["activations"]])).collect()
}

const CHECK: &str = "--input new.csv --expect y.csv --tolerance";

#[test]
fn a_float_model_without_samples_is_told_what_to_pass() {
    let project = float_project();
    fs::remove_file(project.path("hdlgen.toml")).unwrap();
    insta::assert_snapshot!(project.fails("emit model.onnx --board pynq-z2"), @r#"
    error: node "x": nothing in the model quantises this input, and there are no samples to calibrate on
      help: pass --calibrate FILE with some 200 typical inputs (.npy, .npz or CSV, no labels needed), or set `calibrate` in hdlgen.toml
    "#);
}

#[test]
fn the_printed_error_is_the_designs_own_and_the_folder_needs_no_model() {
    let project = float_project();
    let printed = project.succeeds("emit --calibrate new.csv");
    let first = project.tree("design");
    finish(project.command("emit --calibrate new.csv").env("RAYON_NUM_THREADS", "1"), 0);
    assert!(project.tree("design") == first, "the number of threads changed the design");
    ["model.onnx", "x.csv"].iter().for_each(|name| fs::remove_file(project.path(name)).unwrap());

    let answer = project.json(&format!("sim design --simulator icarus {CHECK} 0.03"), 0);
    let error = answer["expected"]["error"].as_f64().unwrap();
    let reported = project.document("design/report.json")["quantisation"]["error"].as_f64();
    assert!((reported.unwrap() - error).abs() < 1e-6, "{reported:?} against {error}");
    let shown = printed.split("measured error: up to ").nth(1).unwrap().split('%').next();
    assert!((shown.unwrap().parse::<f64>().unwrap() / 100.0 / error - 1.0).abs() < 0.05);
    assert!(printed.contains("on 30 calibration samples\nthat is few samples"), "{printed}");
    assert!(project.fails(&format!("run design {CHECK} 0.0001")).contains("needs --tolerance"));
}

#[test]
fn widths_come_from_the_command_line_and_from_each_layers_table() {
    let project = float_project();
    assert_eq!(widths(&project.json("emit", 0)), json!([[8, 8], [8, 8]]));
    assert_eq!(widths(&project.json("emit --bits 16", 0)), json!([[16, 16], [16, 16]]));
    project.succeeds(&format!("run design {CHECK} 0.0005"));
    project.edit("hdlgen.toml", |text| format!("{text}bits = 5\n[layers.last]\nbits = 'w6a12'\n"));
    assert_eq!(widths(&project.json("emit", 0)), json!([[5, 5], [6, 12]]));
    assert_eq!(widths(&project.json("emit --bits w4a8", 0)), json!([[4, 8], [6, 12]]));
    project.edit("hdlgen.toml", |text| text.replace("last", "lost"));
    assert!(project.fails("emit").contains("those are hidden, last"));
}

#[test]
fn a_limit_on_the_error_holds_on_new_samples_and_saves_hardware() {
    let project = float_project();
    let [wide, chosen] = ["--bits 16", "--max-error 0.03"]
        .map(|option| project.json(&format!("emit --cycles 8 {option}"), 0)["estimate"].clone());
    project.succeeds(&format!("run design {CHECK} 0.03"));
    assert!(chosen["dsp"].as_f64() < wide["dsp"].as_f64(), "{chosen} against {wide}");
    assert!(project.fails("emit --max-error 1e-9").contains("the least error that can be reached"));
    assert!(project.fails("emit --max-error 5").contains("such as 0.01 for 1%"));
}

#[test]
fn pruning_leaves_a_smaller_dense_network() {
    let project = float_project();
    assert_eq!(project.json("inspect --prune 0.25", 0)["macs"], 10 * 12 + 12 * 4);
    assert!(project.succeeds("emit --prune 0.25").contains("keeps 12 of 16 channels"));
    project.succeeds(&format!("run design {CHECK} 0.5"));
}

#[test]
fn the_ends_of_a_model_can_be_moved() {
    let project = float_project();
    let run =
        |options| project.json(&format!("run --input new.csv {options}"), 0)["outputs"].clone();
    let (scores, labels) = (run(""), run("--top-k 2"));
    for (scores, labels) in
        scores["y"].as_array().unwrap().iter().zip(labels["y"].as_array().unwrap())
    {
        let score = |class: &usize| -scores[class].as_f64().unwrap();
        let order = (0..4).sorted_by(|a, b| score(a).total_cmp(&score(b)));
        assert_eq!(*labels, json!(order.take(2).map(|class| class as f64).collect_vec()));
    }
    let cut = run("--outputs hidden");
    let (_, values) = cut.as_object().unwrap().iter().exactly_one().ok().unwrap();
    assert_eq!(values[0].as_array().unwrap().len(), 16);
}

#[test]
fn an_open_axis_takes_its_size_from_the_options() {
    let (project, model) = (float_project(), Model::new());
    model.input_with_axes("x", &[None, Some(2), None]).op("Relu", &[]).output("y");
    project.write("model.onnx", model.to_bytes());
    assert!(project.fails("emit").contains("--input-shape"));
    project.succeeds("emit --input-shape 2x5");
    assert_eq!(project.document("design/interface.json")["inputs"][0]["shape"], json!([2, 5]));
}

#[test]
fn a_latency_is_met_or_refused() {
    let project = float_project();
    let plain = project.json("emit", 0)["estimate"]["latency"].as_u64().unwrap();
    let quick = project.json(&format!("emit --latency {}", plain - 10), 0);
    assert!(quick["estimate"]["latency"].as_u64().unwrap() <= plain - 10);
    assert!(project.fails("emit --latency 2").contains("--latency"));
}

#[test]
fn steep_curves_keep_their_precision_in_hardware() {
    let (project, model) = (float_project(), Model::new());
    model.input("x", &[10]).op("Log", &[]).output("y");
    project.write("model.onnx", model.to_bytes());
    let each = |rows: &[Vec<f32>], f: fn(f32) -> f32| {
        rows.iter().map(|row| row.iter().map(|&x| f(x)).collect_vec()).collect_vec()
    };
    let values = each(&uniform(30, 10, 5), |x| (3.0 * x).exp());
    project.write("new.csv", table(&values));
    project.write("y.csv", table(&each(&values, f32::ln)));
    project.succeeds("emit --calibrate new.csv --bits 16");
    project.succeeds(&format!("sim design --simulator icarus {CHECK} 0.005"));
}

#[test]
fn features_that_the_model_standardises_all_count_be_they_whole_or_not() {
    let (means, spreads) = ([2010.0, 30_000.0, 5.0], [12.0, 9000.0, 4.0]);
    let weights = [0.31, -0.77, 0.53];
    let (project, model) = (float_project(), Model::new());
    let x = model.input("x", &[3]).op("Sub", &[model.floats(&[3], means)]);
    let x = x.op("Div", &[model.floats(&[3], spreads)]);
    x.op("MatMul", &[model.floats(&[3, 1], weights.map(f32::sin))]).output("y");
    project.write("model.onnx", model.to_bytes());
    for saved in [f32::round, f32::abs] {
        let raw = |row: Vec<f32>| (0..3).map(|n| saved(row[n] * spreads[n] + means[n])).collect();
        let rows: Vec<Vec<f32>> = uniform(100, 3, 6).into_iter().map(raw).collect();
        let result = |row: &Vec<f32>| {
            vec![(0..3).map(|n| (row[n] - means[n]) / spreads[n] * weights[n].sin()).sum()]
        };
        project.write("new.csv", table(&rows));
        project.write("y.csv", table(&rows.iter().map(result).collect_vec()));
        project.succeeds(&format!("run --calibrate new.csv {CHECK} 0.02"));
    }
}

/// The difference of two features, which is all that a common part of this size leaves to see.
fn swamped_project(size: f32) -> Project {
    let (project, model) = (Project::new(), Model::new());
    model.input("x", &[2]).op("MatMul", &[model.floats(&[2, 1], [0.713, -0.713])]).output("y");
    let swamped = |x: &Vec<f32>| vec![size * x[0], size * x[0] + x[1]];
    project.write("model.onnx", model.to_bytes());
    project.write("hdlgen.toml", "model = 'model.onnx'\nboard = 'pynq-z2'\ncalibrate = 'x.csv'\n");
    project.write("x.csv", table(&uniform(200, 2, 4).iter().map(swamped).collect_vec()));
    project
}

#[test]
fn default_bits_that_would_ruin_a_model_give_way_or_are_refused() {
    let project = swamped_project(1e3);
    assert!(project.succeeds("emit").contains("widened to 16 bits"));
    let error = || project.document("design/report.json")["quantisation"]["error"].as_f64();
    assert!(error() < Some(0.1), "{:?}", error());
    assert!(!project.succeeds("emit --bits 8").contains("widened") && error() > Some(0.5));

    let project = swamped_project(1e6);
    assert!(project.fails("emit").contains("even at 16 bits") && !project.path("design").exists());
}

#[test]
fn samples_of_another_scale_are_pointed_out() {
    let project = float_project();
    project.write("raw.csv", ["255"; 10].join(","));
    assert_eq!(project.json("run --input raw.csv", 0)["saturated"], json!(["x"]));
    assert_eq!(project.json("run --input new.csv", 0)["saturated"], json!([]));
}

#[test]
fn a_large_channel_does_not_hide_the_ruin_of_a_small_one() {
    let (project, model) = (swamped_project(1.0), Model::new());
    let raw = model.input("x", &[2]).op("Tanh", &[]).op("Mul", &[model.floats(&[2], [3e3, 2.0])]);
    raw.op("Abs", &[]).output("y");
    project.write("model.onnx", model.to_bytes());
    project.succeeds("emit");
    project.write("one.csv", "0.3,0.3");
    let small = project.json("run design --input one.csv", 0)["outputs"]["y"][0][1].as_f64();
    assert!((small.unwrap() - 2.0 * 0.3_f64.tanh()).abs() < 0.2, "{small:?}");
}
