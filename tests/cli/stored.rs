//! What users stored with each released format must open in every later release. The folders in
//! `tests/stored/` are never regenerated: a new format adds one.

use std::fs;
use std::path::Path;

use crate::project::Project;

fn copy(from: &Path, project: &Project, name: &str) {
    if from.is_file() {
        return project.write(name, fs::read(from).unwrap());
    }
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        copy(&entry.path(), project, &format!("{name}/{}", entry.file_name().display()));
    }
}

#[test]
fn a_project_of_format_1_runs_simulates_and_emits_again() {
    let project = Project::new();
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/format-1"), &project, "old");
    let samples = "--input old/input.csv --expect old/expected.csv";
    project.succeeds(&format!("run old/design {samples}"));
    project.succeeds(&format!("sim old/design {samples} --simulator icarus"));
    assert!(project.json("build old --synth-only", 0)["resources"]["lut"].as_f64() > Some(0.0));
    assert!(project.fails("build old").contains("emit the design again"));
    project.succeeds("emit old");
    project.succeeds(&format!("run old/design {samples}"));
}
