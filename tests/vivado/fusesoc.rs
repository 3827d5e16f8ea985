//! The core file, in FuseSoC itself.

use std::process::Command;

use crate::emitted;
use crate::project::finish;

#[test]
fn fusesoc_lints_and_simulates_the_core() {
    // YAML would read this name as a boolean.
    let project = emitted("ulx3s-85f --name no");
    let run = |target: &str, options: &[&str], status| {
        let mut command = Command::new("fusesoc");
        command.current_dir(project.path("")).env("XDG_CACHE_HOME", project.path("cache"));
        command.args(["--cores-root", "design", "run", "--target", target, "hdlgen:network:no"]);
        let (output, errors) = finish(command.args(options), status);
        output + &errors
    };
    let lint = run("lint", &[], 0);
    assert!(lint.contains("Verilator") && !lint.contains("%Warning"), "{lint}");
    assert!(run("sim", &["--stall=1"], 0).contains("PASS: 4 frames"));
    project.edit("design/tb/m_axis.txt", |codes| format!("12345 {codes}"));
    assert!(run("sim", &[], 1).contains("expected 12345"));
}
