//! `run --port` against the simulated shell. The command itself fails unless every result equals the
//! reference's.

use boards::protocol::{ESCAPE, FLAG};
use itertools::Itertools;
use network::onnx::builder::{Model, Quant};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::simulated::Damage::{Flip, InsertBefore, Lose, Replace, Ruin};
use super::simulated::{Cable, Chip, Terminal};
use crate::project::Project;

/// Twelve clocks a bit.
const BOARD: &str = "--board icebreaker --baud 1000000";

/// The number of retries.
fn run(project: &Project, chip: &Chip, cable: Cable, samples: &str) -> u64 {
    let board = chip.plug_in(cable);
    let answer = project.json(&format!("run design {samples} --port {}", board.terminal.path), 0);
    answer["link"]["retries"].as_u64().unwrap()
}

fn random_samples(project: &Project, [rows, columns]: [usize; 2]) {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut row = || (0..columns).map(|_| random.random_range(-200..200)).join(",") + "\n";
    project.write("random.csv", (0..rows).map(|_| row()).join(""));
}

#[test]
fn results_are_right_whichever_byte_is_damaged() {
    let project = Project::new();
    project.succeeds(&format!("emit {BOARD} --cycles 300"));
    let chip = Chip::from_sources(&project, "design");
    let run = |cable: Cable| {
        run(&project, &chip, cable, "--input input.csv --expect expected.csv --timeout 0.5")
    };
    for skew in [0.0, 0.025, -0.025] {
        assert_eq!(run(Cable { skew, ..Cable::default() }), 0);
    }
    // In the greeting, the command, the frames, the results and each word of the trailer.
    let damage = |at| [Lose(at), Flip(at, 1), Replace(at, FLAG), InsertBefore(at, ESCAPE)];
    for (n, at) in (0..18).chain([40, 200]).enumerate() {
        let retries = run(Cable { to_board: &[damage(at)[n % 4]], ..Cable::default() });
        assert!(at < 6 || retries == 1, "{at}: {retries}");
    }
    for (n, at) in (0..100).step_by(5).enumerate() {
        let retries = run(Cable { to_host: &[damage(at)[n % 4]], ..Cable::default() });
        assert!(!(20..40).contains(&at) || retries == 1, "{at}: {retries}");
    }

    // A host that leaves in mid-frame does not disturb the next.
    let board = chip.plug_in(Cable::default());
    std::fs::write(&board.terminal.path, [FLAG, 0, 1, 2, 3, ESCAPE]).unwrap();
    let port = format!("--input input.csv --port {}", board.terminal.path);
    let printed = project.succeeds(&format!("run design {port}"));
    assert!(printed.starts_with(&project.succeeds("run design --input input.csv")), "{printed}");

    project.succeeds(&format!("emit {BOARD} --cycles 400 -o other"));
    assert!(project.fails(&format!("run other {port}")).contains("not this one"));

    let board = chip.plug_in(Cable { to_host: &[Ruin(30)], ..Cable::default() });
    let error = project.fails(&format!(
        "run design --input input.csv --timeout 0.2 --port {}",
        board.terminal.path
    ));
    assert!(error.contains("only noise comes from"), "{error}");
}

#[test]
fn frames_larger_than_a_request_with_several_tensors() {
    let (project, model) = (Project::new(), Model::new());
    let a = model.input("a", &[1, 301]).quant(Quant::signed(9, 1.0));
    let b = model.input("b", &[1, 301]).quant(Quant::signed(2, 1.0));
    let sum = a.op("Add", &[b]);
    sum.output("sum");
    // Its results need none of the last 41 pixels, and are ready before those have been sent.
    let weights = model.floats(&[3, 1, 1], [1.0, -2.0, 3.0]).quant(Quant::signed(3, 1.0));
    sum.op("Conv", &[weights]).with("strides", [130]).output("thinned");
    project.write("model.onnx", model.to_bytes());
    project.succeeds("emit --board ice40-hx8k --baud 1000000 --cycles 2000");
    random_samples(&project, [5, 602]);
    let chip = Chip::from_sources(&project, "design");
    assert_eq!(run(&project, &chip, Cable::default(), "--input random.csv --timeout 20"), 0);
    let cable = Cable { to_board: &[Lose(600), Lose(2500)], to_host: &[Flip(3000, 8)], skew: 0.0 };
    assert_eq!(run(&project, &chip, cable, "--input random.csv --timeout 20"), 3);
}

#[test]
fn hundreds_of_one_byte_frames_share_a_request() {
    let (project, model) = (Project::new(), Model::new());
    let weights = model.floats(&[1, 5], [1.0, -2.0, 3.0, 0.0, 2.0]).quant(Quant::signed(3, 1.0));
    model.input("x", &[1]).quant(Quant::signed(8, 1.0)).op("MatMul", &[weights]).output("y");
    project.write("model.onnx", model.to_bytes());
    project.succeeds(&format!("emit {BOARD}"));
    random_samples(&project, [700, 1]);
    let chip = Chip::from_sources(&project, "design");
    let cable = Cable { to_board: &[Flip(600, 1)], ..Cable::default() };
    assert_eq!(run(&project, &chip, cable, "--input random.csv --timeout 20"), 1);
}

#[test]
fn a_port_that_leads_nowhere_is_named() {
    let (project, terminal) = (Project::emitted(), Terminal::open());
    let fails =
        |port: &str| project.fails(&format!("run --input input.csv --timeout 0.01 --port {port}"));
    assert!(fails(&terminal.path).contains("has no serial link"));
    project.succeeds(&format!("emit {BOARD} --cycles 300"));
    assert!(
        fails(&terminal.path)
            .contains(&format!("nothing comes from {} at 1000000 baud", terminal.path))
    );
    assert!(fails("absent").contains("cannot use absent as a serial port"));
    let before = project.read("expected.csv");
    assert!(fails("expected.csv").contains("cannot use expected.csv as a serial port"));
    assert_eq!(project.read("expected.csv"), before);
}
