//! What hdlgen gives Vivado and reads back, checked without Vivado: against the IP-XACT schema,
//! against facts from files that Vivado wrote, and in `tclsh` against stand-ins.

mod build;
mod component;
mod fusesoc;
#[path = "../cli/project.rs"]
#[allow(dead_code)]
mod project;
mod scripts;

use std::path::{Path, PathBuf};

use project::Project;

/// A file of this folder.
fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/vivado").join(name)
}

/// With a design in `design`.
fn emitted(options: &str) -> Project {
    let project = Project::new();
    project.succeeds(&format!("emit --board {options}"));
    project
}
