//! `eval`, on eight samples whose figures are worked out in the tests.

use itertools::Itertools;
use network::onnx::builder::Model;
use serde_json::json;

use crate::project::Project;

/// The scores are the features. The fourth sample is a dog by less than a code.
const SAMPLES: &str = "\
snr,label,a,b,c
-4,cat,0.9,0.1,0
-4,cat,0.2,0.8,0.1
10,cat,0.7,0.3,0.2
-4,dog,0.3,0.30001,0
10,dog,0.1,0.9,0.3
10,dog,0,0.6,0.4
-4,owl,0.6,0.2,0.4
10,owl,0.1,0.2,0.7
";

fn classifier() -> Project {
    let (project, model) = (Project::new(), Model::new());
    model.input("x", &[3]).op("Relu", &[]).named("relu").output("scores");
    project.write("model.onnx", model.to_bytes());
    project.write("hdlgen.toml", "model = 'model.onnx'\ncalibrate = 'test.csv'\n");
    project.write("test.csv", SAMPLES);
    project
}

#[test]
fn the_figures_are_those_of_the_confusion_matrices() {
    let answer = classifier().json("eval --input test.csv --rtl --simulator icarus", 0);
    let [source, integer, rtl] = [0, 1, 2].map(|index| &answer["models"][index]);
    assert_eq!(source["confusion"], json!([[2, 1, 0], [0, 3, 0], [1, 0, 1]]));
    assert_eq!(integer["confusion"], json!([[2, 1, 0], [1, 2, 0], [1, 0, 1]]));
    assert_eq!((&rtl["name"], &rtl["confusion"]), (&json!("rtl"), &integer["confusion"]));
    let expected = [
        ("accuracy", 6.0 / 8.0),
        ("precision", (2.0 / 3.0 + 3.0 / 4.0 + 1.0) / 3.0),
        ("recall", (2.0 / 3.0 + 1.0 + 1.0 / 2.0) / 3.0),
        ("f1", (2.0 / 3.0 + 6.0 / 7.0 + 2.0 / 3.0) / 3.0),
    ];
    for (name, value) in expected {
        assert!((source[name].as_f64().unwrap() - value).abs() < 1e-12, "{name}: {source}");
    }
    assert_eq!(integer["accuracy"], 5.0 / 8.0);
}

#[test]
fn groups_have_figures_of_their_own_side_by_side() {
    let text = classifier().succeeds("eval --input test.csv --group-by SNR");
    let has = |row: &str| text.lines().any(|line| line.split_whitespace().join(" ") == row);
    assert!(has("accuracy 75.00% 62.50%"), "{text}");
    assert!(has("-4 4 33.33% 50.00% 38.89% 50.00% 11.11% 16.67% 13.33% 25.00%"), "{text}");
    assert!(has(&format!("10 4{}", " 100.00%".repeat(8))), "{text}");
    assert!(has("dog 0 3 0 dog 1 2 0"), "{text}");
}

#[test]
fn each_layers_error_shows_where_accuracy_went() {
    let (project, model) = (classifier(), Model::new());
    let dense = |turn: f32| model.floats(&[3, 3], (1..10).map(|n| (n as f32 * turn).sin()));
    let x = model.input("x", &[3]).op("MatMul", &[dense(1.3)]).named("fine");
    x.op("MatMul", &[dense(2.9)]).named("coarse").output("scores");
    project.write("model.onnx", model.to_bytes());
    project.edit("hdlgen.toml", |text| format!("{text}bits = 16\nlayers.coarse.bits = 'w2a16'\n"));
    let answer = project.json("eval --input test.csv", 0);
    let layers = answer["layers"].as_array().unwrap();
    let [fine, coarse] = ["fine", "coarse"].map(|name| {
        layers.iter().find(|layer| layer["name"] == name).unwrap()["error"].as_f64().unwrap()
    });
    assert!(fine < 1e-3 && coarse > 1e-2, "{layers:?}");
}

#[test]
fn labels_may_be_numbers_or_one_hot_rows_in_a_file_of_their_own() {
    let project = classifier();
    project
        .write("x.csv", SAMPLES.lines().map(|line| line.split(',').skip(2).join(",")).join("\n"));
    let labels = [0, 0, 0, 1, 1, 1, 2, 2];
    project.write("numbers.csv", labels.iter().join("\n"));
    project.write("hot.csv", labels.map(|label| ["1,0,0", "0,1,0", "0,0,1"][label]).join("\n"));
    for file in ["numbers.csv", "hot.csv"] {
        let answer = project.json(&format!("eval --input x.csv --labels {file} --top-k 2"), 0);
        let source = &answer["models"][0];
        assert_eq!([&source["accuracy"], &source["top_k_accuracy"]], [0.75, 1.0]);
    }
}

#[test]
fn what_cannot_be_scored_is_refused_with_the_cause() {
    let project = classifier();
    project.succeeds("emit --board pynq-z2");
    project.write("four.csv", format!("{SAMPLES}10,fox,0,0,1\n"));
    let cases = [
        ("--input four.csv", "the labels have 4 classes, and \"scores\" tells 3 apart"),
        ("--input test.csv --classes cat,dog", "the label \"owl\" is not among --classes"),
        ("--input test.csv --group-by noise", "there is no array or column \"noise\""),
        ("design --input test.csv", "design is a design, and this needs its model"),
    ];
    for (arguments, cause) in cases {
        let errors = project.fails(&format!("eval {arguments}"));
        assert!(errors.contains(cause), "{errors}");
    }
}

#[test]
fn a_header_from_numpy_and_a_column_of_row_numbers_change_nothing() {
    let project = classifier();
    let rows = SAMPLES.lines().skip(1).map(|row| row.split_once(',').unwrap().1);
    let rows = rows.enumerate().map(|(n, row)| format!("{n},{row}\n")).join("");
    project.write("saved.csv", format!("# Id,species,a,b,c\n{rows}"));
    let answer = project.json("eval --calibrate saved.csv --input saved.csv --labels species", 0);
    assert_eq!(answer["models"], project.json("eval --input test.csv", 0)["models"]);
}

#[test]
fn a_lone_score_is_a_probability_a_logit_or_a_question() {
    let (project, model) = (Project::new(), Model::new());
    model.input("x", &[1]).op("Mul", &[model.scalar(1.0)]).output("score");
    project.write("model.onnx", model.to_bytes());
    let command = "eval model.onnx --calibrate test.csv --input test.csv";
    for scores in [[0.1, 0.4, 0.6, 0.9], [-3.0, -0.2, 0.2, 3.0], [1.0, 2.0, 7.0, 9.0]] {
        let rows = scores.iter().zip([0, 0, 1, 1]).map(|(x, label)| format!("{x},{label}\n"));
        project.write("test.csv", format!("x,label\n{}", rows.collect::<String>()));
        match scores[0] < 1.0 {
            true => assert_eq!(project.json(command, 0)["models"][0]["accuracy"], 1.0),
            false => assert!(project.fails(command).contains("pass --threshold")),
        }
    }
}

#[test]
fn times_are_left_out_and_no_other_column_stands_in_for_a_feature() {
    let project = classifier();
    let command = "eval --calibrate saved.csv --input saved.csv --labels outcome";
    project.write(
        "saved.csv",
        "time,a,b,c,outcome\n2024-01-01 10:00,True,0.5,0,0\n2024-01-02 10:00,False,0.2,0.7,2\n",
    );
    assert_eq!(project.json(command, 0)["models"][1]["accuracy"], 1.0);
    project.write("saved.csv", "id,b,c,outcome\n1,0.5,0,0\n2,0.2,0.7,2\n");
    assert!(project.fails(command).contains("3 values only with the column \"id\""));
}
