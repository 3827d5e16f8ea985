//! The work behind each command: design folders, and everything that runs or feeds an outside tool.
//!
//! Nothing here prints. Results are values, faults are `Diagnostics`, and long jobs call back.

mod build;
mod design;
mod driver;
mod emit;
mod eval;
mod files;
mod fusesoc;
mod inspect;
mod model;
mod options;
mod program;
mod run;
mod serial;
mod shell;
mod sim;
mod template;
pub mod tools;
mod values;
mod vivado;

pub use build::{
    Activity, BuildOptions, Built, Culprit, Finished, Power, Sites, build, synthesis_script,
};
pub use design::{Design, Platform, Report};
pub use emit::{Emitted, emit, emit_graph};
pub use eval::{ClassScores, EvalOptions, Evaluation, Group, Scores, Scoresheet, evaluate};
pub use inspect::{Inspection, dump, inspect, stages};
pub use model::{Fidelity, Widened};
pub use options::{Budget, CustomLayer, InputShapes, Options, find_board};
pub use program::{ProgramOptions, program};
pub use run::{Ran, RunOptions, run};
pub use serial::{SerialOptions, Traffic};
pub use sim::{Disturbances, SimOptions, Simulation, Simulator, Stimulus, Timing, simulate};
pub use values::{Agreement, Outputs, argmax};

/// What a long job is doing now.
#[derive(Clone, Copy, Debug)]
pub struct Progress<'a> {
    pub task: &'a str,
    /// The part of the task that a tool has reached. It may be empty.
    pub detail: &'a str,
    /// Frames done and frames in all, for a task that counts them.
    pub frames: Option<(usize, usize)>,
}

impl<'a> From<&'a str> for Progress<'a> {
    fn from(task: &'a str) -> Self {
        Self { task, detail: "", frames: None }
    }
}

/// Told of each step of a long job. `&|_| {}` ignores them.
pub type Observer<'a> = &'a dyn Fn(Progress);

pub type Result<T> = std::result::Result<T, network::Diagnostics>;

fn refuse<T>(cause: impl Into<String>, help: impl Into<String>) -> Result<T> {
    Err(network::Diagnostic::new(cause, help).into())
}
