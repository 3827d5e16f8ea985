//! `sim` and the emitted test bench, on right designs and on broken ones.

use std::fs;
use std::process::Command;

use network::onnx::builder::{Model, Quant};

use crate::project::{Project, finish};

const SIMULATORS: [&str; 2] = ["verilator", "icarus"];

#[test]
fn both_simulators_pass_a_moved_design_with_the_same_timing() {
    let project = Project::emitted();
    fs::rename(project.path("design"), project.path("moved")).unwrap();
    fs::remove_file(project.path("model.onnx")).unwrap();
    let [first, second] = SIMULATORS.map(|simulator| {
        let samples = "--input input.csv --expect expected.csv --stall --slow 3 --reset";
        project.json(&format!("sim moved {samples} --simulator {simulator}"), 0)
    });
    assert_eq!(first["measured"], second["measured"]);
    assert!((64.0..=100.0).contains(&first["measured"]["interval"].as_f64().unwrap()), "{first}");
    assert_eq!(first["frames"], 8);
}

#[test]
fn several_inputs_and_outputs_keep_their_names_and_their_order() {
    let model = Model::new();
    let [a, b] =
        ["a \"{{ x }}", "b*/"].map(|name| model.input(name, &[3]).quant(Quant::signed(5, 1.0)));
    let weights = model.floats(&[3, 2], [1., 0., 0., 1., 1., -1.]).quant(Quant::signed(3, 1.0));
    a.op("MatMul", &[weights]).output("mixed");
    b.op("Relu", &[]).quant(Quant::unsigned(3, 1.0)).output("clipped");
    let project = Project::new();
    project.write("two.onnx", model.to_bytes());
    project.write("x.csv", "1,2,3,-4,5,15\n-16,0,15,1,2,3\n");
    project.write("y.csv", "4,-1,0,5,7\n-1,-15,1,2,3\n");
    project.succeeds("emit two.onnx --cycles 2");
    for simulator in SIMULATORS {
        let samples = "--input x.csv --expect y.csv --stall --reset";
        let answer = project.json(&format!("sim {samples} --simulator {simulator}"), 0);
        assert_eq!(answer["expected"]["error"], 0.0);
    }
}

#[test]
fn a_waveform_replaces_a_file_only_on_request() {
    let project = Project::emitted();
    for simulator in SIMULATORS {
        project.write("wave.vcd", "mine");
        let arguments = format!("sim --frames 1 --simulator {simulator} --waveform wave.vcd");
        assert!(project.fails(&arguments).contains("already exists"));
        assert!(project.succeeds(&format!("{arguments} --force")).starts_with("PASS"));
        assert!(project.read("wave.vcd").contains("s_axis_tvalid"));
    }
}

/// Flips the lowest bit of the first word of a layer's weights.
fn edit_weights(project: &Project, layer: &str) {
    let is_weights =
        |name: &String| name.contains(&format!("_{layer}_")) && name.ends_with("weights.mem");
    let rom = project.tree("design/rtl").into_keys().find(is_weights).unwrap();
    project.edit(&format!("design/rtl/{rom}"), |text| {
        let word = text.lines().find(|line| !line.starts_with("//")).unwrap();
        let (high, low) = word.split_at(word.len() - 1);
        let flipped = format!("{high}{:x}\n", u8::from_str_radix(low, 16).unwrap() ^ 1);
        text.replacen(&format!("{word}\n"), &flipped, 1)
    });
}

#[test]
fn an_edited_weight_is_traced_to_its_layer() {
    for layer in ["lines", "vote"] {
        let project = Project::new();
        project.succeeds("emit --cycles 3000");
        edit_weights(&project, layer);
        for simulator in SIMULATORS {
            let errors = project.fails(&format!("sim --simulator {simulator}"));
            assert!(
                errors.contains(&format!("layer {layer} is the first that differs")),
                "{errors}"
            );
        }
    }
}

/// Puts faulty logic between the design's output and the top module's port `m_axis_{signal}`,
/// whose right value is then `good`.
fn sabotage(project: &Project, signal: &str, faulty: &str) {
    let port = format!("m_axis_{signal}");
    project.edit("design/rtl/strokes.v", |text| {
        let (header, body) = text.split_once("\n);").unwrap();
        let width = header.lines().find(|line| line.contains(&port)).unwrap();
        let width = width.find('[').map_or("", |start| &width[start..=width.find(']').unwrap()]);
        let body = body.replace(&format!("({port})"), "(good)");
        format!("{header}\n);\nwire {width} good;\nassign {port} = {faulty};{body}")
    });
}

#[test]
fn each_broken_rule_is_named() {
    let cases = [
        ("tlast", "1'b0", "", "m_axis_tlast is wrong"),
        ("tdata", "good ^ 1'bx", "", "m_axis holds X"),
        ("tdata", "good ^ !m_axis_tready", "--stall", "changed or withdrew a beat"),
        ("tvalid", "good & m_axis_tready", "--stall", "deadlock"),
    ];
    for (signal, faulty, disturbance, cause) in cases {
        let project = Project::emitted();
        sabotage(&project, signal, faulty);
        let errors = project.fails(&format!("sim --simulator icarus {disturbance}"));
        assert!(errors.contains(cause), "{errors}");
    }
}

#[test]
fn a_tool_that_fails_shows_the_end_of_its_log() {
    let project = Project::emitted();
    project.edit("design/rtl/strokes.v", |text| format!("{text}not verilog\n"));
    for simulator in SIMULATORS {
        let errors = project.fails(&format!("sim --simulator {simulator}"));
        assert!(errors.contains("Its log ends") && errors.contains("strokes.v:"), "{errors}");
    }
}

#[test]
fn the_emitted_bench_passes_and_fails_by_itself_as_its_header_says() {
    let project = Project::emitted();
    // Verilator cannot build under a path with a space in it.
    let scratch = tempfile::tempdir().unwrap();
    finish(project.command("emit -o").arg(scratch.path()), 0);
    let bench = project.read("design/tb/strokes_testbench.sv").replace("\\\n//", "");
    let tools = project.json("doctor", 0);
    let verilator = std::path::Path::new(tools["tools"][0]["path"].as_str().expect("Verilator"));
    let run = |script: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("PATH=$0:$PATH; {script}")]).arg(verilator.parent().unwrap());
        let output = shell.current_dir(scratch.path().join("rtl")).output().unwrap();
        (
            output.status.success(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    };
    let scripts: Vec<_> = bench.lines().filter_map(|line| line.strip_prefix("//   $ ")).collect();
    assert_eq!(scripts.len(), 2);
    for script in &scripts {
        let (succeeded, log) = run(script);
        assert!(succeeded && log.contains("PASS"), "{log}");
    }
    fs::write(scratch.path().join("tb/m_axis.txt"), "12345").unwrap();
    for script in &scripts {
        let (succeeded, log) = run(script.split_once("&&").unwrap().1);
        assert!(!succeeded && log.contains("FAIL: code 0 of frame 0"), "{log}");
    }
}
