//! Real bitstreams, and an iCE40's turned back into Verilog and run through its pins.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use flow::tools::{ICEPACK, YOSYS};
use serde_json::Value;

use super::search_path;
use super::simulated::{Cable, Chip, Damage};
use crate::project::{Project, finish};

/// Builds `design`, which must meet its clock.
fn build(project: &Project, emit: &str) -> Value {
    project.succeeds(&format!("emit {emit}"));
    let result = project.json("build design", 0);
    let stored = project.document("design/build/result.json");
    assert_eq!(stored["fmax_mhz"], result["fmax_mhz"]);
    assert!(
        stored["timing_met"] == true && stored["fmax_mhz"].as_f64() >= stored["clock_mhz"].as_f64()
    );
    let bitstream = project.path("design").join(stored["bitstream"].as_str().unwrap());
    assert!(bitstream.metadata().unwrap().len() > 10_000);
    let count = |key: &str| stored[key]["ff"].as_f64().unwrap();
    assert!((count("resources") / count("estimate") - 1.0).abs() < 0.25, "{stored:#}");
    println!("{emit}: {} MHz, {}", stored["fmax_mhz"], stored["resources"]);
    stored
}

/// Nothing but the bitstream and the pins' names goes into this chip.
fn unpack(project: &Project, result: &Value) -> Chip {
    let folder = project.path("design");
    let bitstream = result["bitstream"].as_str().unwrap();
    finish(ICEPACK.command().unwrap().current_dir(&folder).args(["-u", bitstream, "chip.asc"]), 0);
    let pins =
        format!("board/{}.pcf", project.document("design/design.json")["top"].as_str().unwrap());
    let arguments = ["-s", "-d", "sg48", "-n", "chip", "-p", &pins, "chip.asc"];
    let (verilog, _) = finish(
        Command::new("icebox_vlog").env("PATH", search_path()).current_dir(&folder).args(arguments),
        0,
    );
    // IceStorm declares each port a second time, which only the older kind of port list allows.
    let (head, body) = verilog.split_once(");").unwrap();
    let ports = head.split_once('(').unwrap().1;
    let names = ports.replace("input", "").replace("output", "");
    project.write("chip.v", format!("module chip ({names});\n{};{body}", ports.replace(',', ";")));
    ice40_chip(project)
}

/// From `chip.v`, with Yosys's models of the cells.
fn ice40_chip(project: &Project) -> Chip {
    let yosys = fs::canonicalize(YOSYS.find().unwrap()).unwrap();
    let cells = yosys.ancestors().nth(2).unwrap().join("share/yosys/ice40/cells_sim.v");
    Chip::compile(project, "design", "chip", vec![project.path("chip.v"), cells])
}

fn classify_on_ice40(project: &Project, model: &str, samples: &str) {
    // Without a multiplier block, which IceStorm does not turn back into Verilog.
    let result =
        build(project, &format!("{model} --board icebreaker --baud 1000000 --budget dsp=0"));
    let board = unpack(project, &result)
        .plug_in(Cable { to_board: &[Damage::Lose(50)], ..Cable::default() });
    let answer = project
        .json(&format!("run design {samples} --timeout 60 --port {}", board.terminal.path), 0);
    assert_eq!(answer["link"]["retries"], 1);
    println!("{} samples, {}", answer["samples"], answer["expected"]);
}

#[test]
fn an_ice40_bitstream_classifies_through_its_pins() {
    classify_on_ice40(&Project::new(), "--cycles 1200", "--input input.csv --expect expected.csv");
}

#[test]
fn the_fastest_ice40_design_places_and_its_multiplier_blocks_are_right() {
    let project = Project::new();
    project.edit("hdlgen.toml", |text| format!("{text}[layers.lines]\ndatapath = 'dsp'\n"));
    let result = build(&project, "--board icebreaker --baud 1000000 --fastest");
    assert!(result["resources"]["dsp"].as_f64() > Some(0.0));
    let script = "read_json design/build/work/netlist.json; rename strokes_board chip; splitnets; write_verilog -noattr chip.v";
    finish(YOSYS.command().unwrap().current_dir(project.path("")).args(["-q", "-p", script]), 0);
    let board = ice40_chip(&project).plug_in(Cable::default());
    project.succeeds(&format!(
        "run design --input input.csv --timeout 60 --port {}",
        board.terminal.path
    ));
}

#[test]
fn each_family_builds_with_its_pll() {
    for (board, clock, pll) in [
        ("ice40-hx8k", 36, "ICESTORM_PLL"),
        ("orangecrab", 80, "EHXPLLL"),
        ("tang-nano-20k", 54, "rPLL"),
        ("crosslink-nx-evn", 60, "PLL_CORE"),
    ] {
        let result = build(&Project::tiny(), &format!("tiny.onnx --board {board} --clock {clock}"));
        assert_eq!(
            (&result["clock_mhz"], &result["placed"][pll]["used"]),
            (&f64::from(clock).into(), &1.into())
        );
    }
}

/// A project for one of the trained models in `HDLGEN_MODELS`.
fn trained(name: &str) -> Project {
    let (project, models) =
        (Project::new(), PathBuf::from(env::var_os("HDLGEN_MODELS").expect("HDLGEN_MODELS")));
    for file in ["model.onnx", "input.npy", "expected.npy"] {
        project.write(file, fs::read(models.join(name).join(file)).unwrap());
    }
    project.write("hdlgen.toml", "model = 'model.onnx'");
    project
}

#[test]
#[ignore = "needs HDLGEN_MODELS"]
fn trained_digits_through_the_pins_of_an_ice40() {
    classify_on_ice40(&trained("tfc_w1a1"), "", "--input input.npy --expect expected.npy");
}

#[test]
#[ignore = "needs HDLGEN_MODELS"]
fn trained_models_on_every_open_board() {
    for board in boards::all().iter().filter(|board| board.nextpnr.is_some()) {
        build(&trained("tfc_w1a1"), &format!("--board {}", board.name));
    }
    build(&trained("kws_w3a3"), "--board ulx3s-85f");
}
