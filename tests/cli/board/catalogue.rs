//! `boards`, a user's own board, and the clock and the line that a board can make.

use insta::assert_snapshot;
use itertools::Itertools;

use crate::project::Project;

#[test]
fn a_copy_of_a_listed_board_gives_the_same_shell() {
    let project = Project::tiny();
    assert_eq!(project.succeeds("boards").lines().count(), 1 + boards::all().len());
    project.succeeds("emit tiny.onnx --board icebreaker -o listed");
    // As PowerShell saves it, with a pin typed as a number.
    let file = project.succeeds("boards IceBreaker").replace("\"35\"", "35").replace('\n', "\r\n");
    project.write(
        "mine/My board.TOML",
        format!("\u{feff}{file}").encode_utf16().flat_map(u16::to_le_bytes).collect_vec(),
    );
    project
        .write("mine/hdlgen.toml", "model = '../tiny.onnx'\nboard = 'My board.TOML'\ncycles = 100");
    assert!(project.succeeds("emit mine").contains("for My board"));
    assert!(project.tree("mine/design/board") == project.tree("listed/board"));
    // The printer escapes what could be a directive, which is for users' names and not for our own text.
    let files = project.tree("listed").into_iter().filter(|(name, _)| name.ends_with(".v"));
    assert!(
        files.map(|(_, text)| String::from_utf8(text).unwrap()).all(|text| !text.contains("\\u{"))
    );
}

#[test]
fn slips_in_a_board_file_are_named() {
    let project = Project::tiny();
    let file = project.succeeds("boards ulx3s-85f");
    let slips = [
        ("\"G2\"", "\"G2] ; exec x\"", "is not a name of letters"),
        ("\"ecp5\"", "\"ecp3\"", "expected one of `7-series`"),
        ("\"85k\"", "\"86k\"", "must be one of 12k"),
        ("package = \"CABGA381\",", "", "`nextpnr.package` is missing"),
        ("rx =", "rxd =", "unknown field `rxd`"),
        ("lut = 83640", "lut = 0", "`capacity.lut` is 0"),
        ("\"L4\"", "\"M1\"", "pin M1 is used twice"),
    ];
    for (right, wrong, cause) in slips {
        project.write("board.toml", file.replace(right, wrong));
        let error = project.fails("emit tiny.onnx --board board.toml");
        assert!(error.contains("board.toml") && error.contains(cause), "{error}");
    }
}

#[test]
fn the_clock_is_what_the_pll_makes() {
    let project = Project::tiny();
    let emit = "emit tiny.onnx --board icebreaker";
    assert_eq!(project.json(&format!("{emit} --clock 50"), 0)["clock_mhz"], 49.5);
    assert_snapshot!(project.fails(&format!("{emit} --clock 5")) + &project.fails(&format!("{emit} --baud 921600 --clock 16.125")), @r"
    error: the PLL of icebreaker cannot make 5 MHz
      help: set `clock` to 16.125, the nearest that the PLL can, or 12, the oscillator's
    error: 921600 baud is 17.50 clocks a bit at 16.125 MHz
      help: choose a `baud` or a `clock` that gives 8 to 65535 clocks, within 2% of a whole number
    ");
}

#[test]
fn each_format_of_constraints() {
    let project = Project::tiny();
    let boards = [
        ("icebreaker", "pcf"),
        ("ulx3s-85f", "lpf"),
        ("tang-nano-20k", "cst"),
        ("crosslink-nx-evn", "pdc"),
        ("arty-a7-35", "xdc"),
    ];
    let files = boards.map(|(board, format)| {
        project.succeeds(&format!("emit tiny.onnx --board {board}"));
        project.read(&format!("design/board/tiny.{format}"))
    });
    assert_snapshot!(files.iter().join("\n"));
}
