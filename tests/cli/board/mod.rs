//! From a design to a board: `boards`, `build`, `program` and `run --port`.

mod bitstream;
mod build;
mod catalogue;
mod link;
mod simulated;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use network::onnx::builder::{Model, Quant};

use crate::project::Project;

fn search_path() -> String {
    ["HDLGEN_TOOLS", "PATH"].map(|name| std::env::var(name).unwrap()).join(":")
}

impl Project {
    /// With a dense layer of 12 inputs and 3 outputs in `tiny.onnx`, which builds in seconds.
    fn tiny() -> Self {
        let (project, model) = (Self::new(), Model::new());
        let weights = model.floats(&[12, 3], (0..36).map(|n| (n * n % 7 - 3) as f32));
        let x = model.input("x", &[12]).quant(Quant::signed(3, 1.0));
        x.op("MatMul", &[weights.quant(Quant::signed(3, 1.0))]).named("dense").output("y");
        project.write("tiny.onnx", model.to_bytes());
        project
    }

    /// Puts a shell script in the place of a tool, for the commands that `with_stand_ins` makes.
    /// It is not run for the version, and `$here` is the project.
    fn stand_in(&self, program: &str, script: &str) {
        let name = format!("tools/{program}");
        self.write(
            &name,
            format!("#!/bin/sh\n[ $# = 1 ] && exit\nhere=$(dirname \"$0\")/..\n{script}\n"),
        );
        fs::set_permissions(self.path(&name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn with_stand_ins(&self, arguments: &str) -> Command {
        let mut command = self.command(arguments);
        command.env("HDLGEN_TOOLS", self.path("tools")).env("PATH", search_path());
        command
    }
}
