//! The command line. The work is in `flow`; this parses, calls and prints.

mod arguments;
mod progress;
mod text;

use std::io::{self, Write};
use std::process::ExitCode;

use arguments::{Arguments, Command};
use clap::Parser;
use flow::{Design, Observer};
use network::{Diagnostic, Diagnostics};
use serde_json::{Value, json};

/// What a command has to say, to a person and to a program.
#[derive(Default)]
struct Answer {
    text: String,
    json: Value,
    errors: Vec<Diagnostic>,
}

impl Answer {
    fn new(text: String, json: Value) -> Self {
        Self { text, json, errors: Vec::new() }
    }

    fn print(mut self, as_json: bool) -> ExitCode {
        if as_json {
            self.json["ok"] = self.errors.is_empty().into();
            self.json["errors"] = json!(self.errors);
            self.text = format!("{:#}\n", self.json);
        }
        let written = io::stdout().write_all(self.text.as_bytes());
        let mut faults: Vec<_> = self.errors.iter().map(ToString::to_string).collect();
        // A reader such as `head` may leave when it has seen enough.
        if let Err(error) = written
            && error.kind() != io::ErrorKind::BrokenPipe
        {
            faults.push(format!("cannot write to standard output: {error}"));
        }
        for fault in &faults {
            let _ = writeln!(io::stderr(), "error: {fault}");
        }
        if faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}

impl From<Diagnostics> for Answer {
    fn from(Diagnostics(errors): Diagnostics) -> Self {
        Self { errors, ..Self::default() }
    }
}

fn main() -> ExitCode {
    let Arguments { command, json } = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) if error.use_stderr() && std::env::args_os().any(|word| word == "--json") => {
            let message = error.to_string();
            let cause = message.trim_start_matches("error: ").split("\n\n").next();
            let fault = Diagnostic::new(cause.unwrap_or_default(), "see --help");
            Answer::from(Diagnostics::from(fault)).print(true);
            return ExitCode::from(2);
        }
        Err(error) => error.exit(),
    };
    let answer = progress::shown_during(|observer| execute(command, observer));
    answer.unwrap_or_else(Answer::from).print(json)
}

fn execute(command: Command, observer: Observer) -> flow::Result<Answer> {
    Ok(match command {
        Command::Emit(emit) => {
            let emitted = flow::emit(&emit.options()?, observer)?;
            let mut json = json!(emitted.report);
            json["folder"] = emitted.design.folder.to_string_lossy().into();
            Answer::new(text::emitted(&emitted), json)
        }
        Command::Inspect(inspect) => {
            let options = inspect.project.options()?;
            if let Some(stage) = inspect.after {
                let dump = flow::dump(&options, &stage, observer)?;
                let json = json!({ "after": stage, "dump": dump });
                return Ok(Answer::new(format!("{}\n", dump.trim_end()), json));
            }
            let inspection = flow::inspect(&options, observer)?;
            let (text, json) = (text::inspection(&inspection), json!(inspection));
            Answer { text, json, errors: inspection.errors }
        }
        Command::Run(run) => {
            let options = run.options();
            let (outputs, agreement) = flow::run(run.source.as_deref(), &options, observer)?;
            let mut json = json!({ "samples": outputs.samples(), "expected": agreement });
            if options.output.is_some() || agreement.is_some() {
                return Ok(Answer::new(text::ran(outputs.samples(), &options, agreement), json));
            }
            json["outputs"] = json!(outputs);
            Answer::new(text::outputs(&outputs), json)
        }
        Command::Sim(sim) => {
            let design = Design::locate(sim.design.as_deref())?;
            let simulation = flow::simulate(&design, &sim.options(), observer)?;
            Answer::new(text::simulation(&simulation), json!(simulation))
        }
        Command::Doctor => {
            let findings = flow::tools::doctor();
            Answer::new(text::findings(&findings), json!({ "tools": findings }))
        }
    })
}
