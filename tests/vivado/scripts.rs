//! The Tcl, in `tclsh`, against the stand-ins.

use std::fs;
use std::process::Command;

use itertools::Itertools;
use rayon::prelude::*;

use crate::project::{Project, finish};
use crate::{emitted, fixture};

const BUILD: &str = "design/vivado/build.tcl";

/// Returns the lines that hdlgen's script prints, and every call that it makes.
fn vivado(project: &Project, script: &str, fault: &str, status: i32) -> (String, String) {
    let _ = fs::remove_file(project.path("calls"));
    let mut command = Command::new(fixture("stand_in/vivado"));
    command.env("STAND_IN_FAULT", fault).env("STAND_IN_CALLS", project.path("calls"));
    command.current_dir(project.path("")).args(["-mode", "batch", "-source", script]);
    let (output, _) = finish(&mut command, status);
    let mut said = output.lines().filter(|line| line.starts_with(['E', 'W']));
    (said.join("\n"), fs::read_to_string(project.path("calls")).unwrap_or_default())
}

fn results(project: &Project) -> Vec<String> {
    project.tree("design/build").into_keys().filter(|path| path.starts_with("strokes.")).collect()
}

#[test]
fn every_amd_board_builds_and_writes_only_in_build() {
    let amd = boards::all().iter().filter(|board| board.family.is_amd()).collect_vec();
    assert_eq!(amd.len(), 11);
    amd.par_iter().for_each(|board| {
        let project = emitted(&board.name);
        let before = project.tree(".");
        vivado(&project, BUILD, "", 0);
        let expected: &[&str] = match (&board.vivado, &board.pins) {
            (Some(_), _) => &["strokes.bit", "strokes.hwh"],
            (None, Some(_)) => &["strokes.bit"],
            (None, None) => &[],
        };
        assert_eq!(results(&project), expected, "{}", board.name);
        assert!(project.read("design/build/reports/core_instance.txt").ends_with("core\n"));
        vivado(&project, "design/ip/package.tcl", "", 0);

        let mut after = project.tree(".");
        after.retain(|path, _| !path.starts_with("design/build") && path != "calls");
        assert!(before == after, "{}", board.name);
    });
}

#[test]
fn the_stand_ins_refuse_what_is_wrong() {
    let project = emitted("zcu102");
    let path = "design/vivado/system.tcl";
    let script = project.read(path);
    for (right, wrong) in [
        ("-target_address_space", "-address_space"),
        ("CONFIG.c_include_sg", "CONFIG.c_enable_sg"),
        ("ps/pl_resetn0", "ps/pl_resetn"),
        (" memory_bus/aclk", ""),
        (" axi_dma_0/axi_resetn", ""),
        ("  control_bus/M01_AXI axi_dma_0/S_AXI_LITE\n", ""),
        ("PSU__USE__M_AXI_GP1 0", "PSU__USE__M_AXI_GP1 1"),
        ("s2mm_tdata_width ", "s2mm_tdata_width 8 CONFIG.c_m_axi_s2mm_data_width "),
        ("0xA0010000", "0xA0000000"),
    ] {
        assert!(script.contains(right), "{right}");
        project.write(path, script.replace(right, wrong));
        vivado(&project, BUILD, "", 1);
    }
}

#[test]
fn each_failure_is_one_line_and_leaves_no_earlier_bitstream() {
    let project = emitted("pynq-z2 --clock 100");
    for (fault, cause) in [
        ("no_board_files", "the board files of tul.com.tw:pynq-z2:part0 are not installed"),
        ("unreadable_memory", "system_accelerator_0_0_synth_1/runme.log"),
        ("too_big", "LUT as Logic over-utilized"),
        ("too_big old_release", "LUT as Logic over-utilized"),
        ("killed old_release", "synth_1 did not finish"),
        ("slow", "timing is not met"),
    ] {
        project.write("design/build/strokes.bit", "");
        let (said, _) = vivado(&project, BUILD, fault, 1);
        assert!(said.lines().count() == 1 && said.contains(cause), "{fault}: {said}");
        assert!(results(&project).is_empty());
    }
    vivado(&project, BUILD, "old_release", 0);
    assert_eq!(results(&project).len(), 2);
}

#[test]
fn a_missing_memory_file_stops_each_flow_before_it_starts() {
    for (board, folder) in [("kv260", "ip/src"), ("vck190", "ip/src"), ("arty-a7-35", "rtl")] {
        let project = emitted(board);
        let name = format!("{folder}/strokes_l3_vote_array_weights.mem");
        fs::remove_file(project.path(&format!("design/{name}"))).unwrap();
        let (said, calls) = vivado(&project, BUILD, "", 1);
        assert!(said.contains(&format!("{name} is missing")) && calls.is_empty(), "{said}");
    }
}

#[test]
fn the_processors_clock_is_never_faster_than_the_designs() {
    for (options, given) in [
        ("zcu102 --clock 250", None),
        ("zcu102 --clock 210", Some("187.498125 MHz")),
        ("ultra96-v2 --clock 200", Some("187.498125 MHz")),
        ("zc706 --clock 160", Some("142.857143 MHz")),
    ] {
        let (said, _) = vivado(&emitted(options), BUILD, "", 0);
        assert!(given.map_or(said.is_empty(), |given| said.ends_with(given)), "{options}: {said}");
    }
}

#[test]
fn vivado_packages_the_ip_itself_if_it_will_not_take_ours() {
    let project = emitted("zcu104");
    let (said, calls) = vivado(&project, BUILD, "rejects_component", 0);
    assert!(said.contains("packages the IP itself") && calls.contains("ipx::save_core"));
    let listed = |path| {
        let xml = project.read(path);
        let words = xml.split(['<', '>', '"']).tuple_windows();
        let facts = words.filter_map(|(word, _, value)| match word {
            _ if word.starts_with("BUSIFPARAM") => Some(format!("{word} {value}")),
            _ if word.ends_with(".v") || word.ends_with(".mem") => Some(word.to_owned()),
            _ => None,
        });
        facts.sorted().collect_vec()
    };
    assert_eq!(listed("design/build/ip/component.xml"), listed("design/ip/component.xml"));
}

#[test]
fn paths_and_a_users_board_stay_text() {
    let project = Project::new();
    let board = boards::source("pynq-z2").unwrap();
    project.write("mine.toml", format!("name = '<a> & [exit 9] $b \" }}'\n{board}"));
    let folder = "a [exit 9] {b} $c";
    finish(project.command("emit --board mine.toml --clock 100 -o").arg(folder), 0);
    let (said, _) = vivado(&project, &format!("{folder}/vivado/build.tcl"), "rejects_component", 0);
    assert!(said.contains("Vivado does not support [ in a path"), "{said}");
    assert!(project.path(&format!("{folder}/build/strokes.hwh")).exists());

    project.edit("mine.toml", |board| board.replace(":part0", "[exit 9]"));
    assert!(project.fails("emit --board mine.toml").contains("is not a name"));
}
