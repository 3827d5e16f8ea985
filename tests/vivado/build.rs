//! `hdlgen build`, with the stand-in as `vivado`.

use std::fs;
use std::process::Command;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::project::{Project, finish};
use crate::{emitted, fixture};

fn command(project: &Project, options: &str, fault: &str) -> Command {
    let mut command = project.command(&format!("build design {options}"));
    command.env("HDLGEN_TOOLS", fixture("stand_in")).env("STAND_IN_FAULT", fault);
    command
}

/// With no tool in reach but the stand-in and what runs it.
fn without_simulator(project: &Project, fault: &str) -> Command {
    let folder = project.path("bin");
    fs::create_dir_all(&folder).unwrap();
    for tool in ["tclsh", "dirname"] {
        let _ = std::os::unix::fs::symlink(which::which(tool).unwrap(), folder.join(tool));
    }
    let mut command = command(project, "", fault);
    command.env("PATH", folder);
    command
}

fn result(project: &Project) -> Value {
    serde_json::from_str(&project.read("design/build/result.json")).unwrap()
}

fn reused(project: &Project) -> Vec<bool> {
    result(project)["steps"].as_array().unwrap().iter().map(|step| step["reused"] == true).collect()
}

#[test]
fn an_overlay_is_built_once_and_its_power_comes_from_the_simulation() {
    let project = emitted("zcu102 --clock 200");
    let (text, _) = finish(&mut command(&project, "--input input.csv", ""), 0);
    let built = result(&project);
    assert_eq!(built["bitstream"], "build/strokes.bit");
    assert!(project.path("design/build/strokes.hwh").is_file());
    assert_eq!(built["tools"]["vivado"], "vivado v2024.2 (64-bit)");
    assert_eq!(built["accelerator"]["lut"], 1200.0);
    let timing = ["asked_clock_mhz", "clock_mhz", "fmax_mhz", "timing_met"].map(|key| &built[key]);
    assert_eq!(json!(timing), json!([200.0, 187.498, 206.91, true]));
    assert!(text.contains("the processor cannot make 200 MHz, and gives 187.498"), "{text}");

    // 96 cycles at 187.5 MHz are 512 ns.
    assert!(
        text.contains("the chip 2 W, 1.02 µJ a frame; the accelerator 0.25 W, 128.00 nJ"),
        "{text}"
    );
    let activity = &built["power"]["activity"];
    assert_eq!(
        (&activity["source"], &activity["is_random"]),
        (&json!("simulation"), &json!(false))
    );
    assert_eq!(activity["matched_nets"], activity["nets"]);

    // The clock toggles at the processor's rate, and a frame ends once an interval.
    let saif = project.read("design/build/work/design/build/activity.saif");
    let number = |line: &str, key: &str| -> f64 {
        let line = saif.lines().find(|it| it.starts_with(line)).unwrap();
        line.split(key).nth(1).unwrap().split(')').next().unwrap().parse().unwrap()
    };
    let mhz = number("(aclk ", "(TC ") / 2.0 / number("(DURATION", "(DURATION ") * 1e6;
    assert!((mhz - 187.5).abs() < 0.05, "{mhz}");
    assert!((number("(aclk ", "(T1 ") / number("(aclk ", "(T0 ") - 1.0).abs() < 1e-3);
    assert!(
        (number("(s_axis_tlast ", "(TC ") / 2.0 - activity["frames"].as_f64().unwrap()).abs()
            <= 1.0
    );
    assert_eq!([number("(aresetn ", "(T0 "), number("(aresetn ", "(TC ")], [0.0; 2]);
    assert!(saif.contains("(INSTANCE g_search_channel\\[0\\]\\.g_pixel\\[0\\]\\.search\n"));

    let (_, progress) = finish(&mut command(&project, "--input input.csv", ""), 0);
    assert_eq!((reused(&project), progress.as_str()), (vec![true, true], ""));
    let (text, _) = finish(&mut command(&project, "", "rejects_activity"), 0);
    assert_eq!(reused(&project), [true]);
    assert!(
        text.contains("vectorless, since vivado failed") && text.contains("power.log"),
        "{text}"
    );
    let (text, _) = finish(&mut command(&project, "", ""), 0);
    assert_eq!(reused(&project), [true, false]);
    assert!(text.contains("random frames"), "{text}");
}

#[test]
fn each_family_is_read_and_power_is_vectorless_without_a_simulator() {
    for (board, bitstream) in [
        ("arty-a7-35", json!("build/strokes.bit")),
        ("xqrku060", json!(null)),
        ("vck190", json!(null)),
    ] {
        let project = emitted(board);
        let (text, _) = finish(&mut without_simulator(&project, ""), 0);
        assert!(text.contains("activity: vectorless, since verilator was not found"), "{text}");
        let built = result(&project);
        assert_eq!(
            built["resources"],
            json!({"lut": 5400.0, "ff": 7000.0, "dsp": 12.0, "bram": 3.5})
        );
        assert_eq!((&built["bitstream"], &built["timing_met"]), (&bitstream, &json!(true)));
        assert_eq!(built["asked_clock_mhz"], json!(null));
    }
}

/// The one error, whose log must exist.
fn failure(project: &Project, mut command: Command) -> String {
    let answer: Value = serde_json::from_str(&finish(command.arg("--json"), 1).0).unwrap();
    let error = answer["errors"].as_array().unwrap().iter().exactly_one().unwrap();
    let (cause, log) = error["cause"].as_str().unwrap().split_once("\n  log: ").unwrap();
    assert!(project.path(log).is_file() && !project.path("design/build/strokes.bit").exists());
    format!("{cause} | {}", error["help"].as_str().unwrap())
}

#[test]
fn each_failure_is_one_message_with_its_log() {
    for (fault, expected) in [
        (
            "too_big",
            "the design is too big for xc7z020clg400-1: it needs 71984 LUT as Logic of 53200",
        ),
        ("no_licence", "Vivado failed: [Common 17-345] A valid license was not found"),
        ("no_board_files", "pynq-z2:part0 are not installed | add them under Tools"),
        ("unreadable_memory", "could not open $readmem data file"),
        ("killed", "synth_1 did not finish"),
    ] {
        let project = emitted("pynq-z2");
        let message = failure(&project, command(&project, "", fault));
        assert!(message.contains(expected), "{message}");
    }
    let project = emitted("pynq-z2");
    let mut command = project.command("build design");
    command.env("HDLGEN_TOOLS", "").env("PATH", "");
    assert!(failure(&project, command).contains("vivado was not found"));
}

#[test]
fn missed_timing_names_the_layer_and_leaves_no_bitstream() {
    let project = emitted("pynq-z2 --clock 100");
    let message = failure(&project, command(&project, "", "slow"));
    assert!(
        message.contains("runs at 93.02 MHz, not 100") && message.contains("of layer vote"),
        "{message}"
    );
    assert!(!message.contains("--seed"), "{message}");
    let built = result(&project);
    assert_eq!((&built["timing_met"], &built["bitstream"]), (&json!(false), &json!(null)));
}

#[test]
fn bad_input_is_refused_before_vivado_starts() {
    let project = emitted("kr260");
    let refusal = |options| finish(&mut command(&project, options, ""), 1).1;
    assert!(refusal("--input expected.csv").contains("expected.csv"));
    project.edit("design/rtl/strokes.v", |text| format!("{text}\n"));
    assert!(refusal("").contains("differs from rtl/strokes.v"));
    assert!(!project.path("design/build/work/implementation.log").exists());
    assert!(emitted("ulx3s-85f").fails("build --input input.csv").contains("power report"));
}
