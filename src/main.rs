//! The command line. The work is in `flow`; this parses, calls and prints.

mod arguments;
mod progress;
mod text;

use std::io::{self, Write};
use std::process::ExitCode;

use arguments::{Arguments, Command};
use clap::Parser;
use flow::{Design, Observer, tools};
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
            let _ = Answer::from(Diagnostics::from(fault)).print(true);
            return ExitCode::from(2);
        }
        Err(error) => error.exit(),
    };
    let is_long = matches!(command, Command::Build(_)) && !json;
    let answer = tools::stop_on_interrupt()
        .and_then(|()| progress::shown_during(is_long, |observer| execute(command, observer)));
    let status = answer.unwrap_or_else(Answer::from).print(json);
    if tools::was_interrupted() { tools::INTERRUPTED_STATUS.into() } else { status }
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
            let (source, options) = (run.source.clone(), run.options()?);
            let ran = flow::run(source.as_deref(), &options, observer)?;
            let mut json = json!({ "samples": ran.outputs.samples(), "expected": ran.expected, "link": ran.traffic, "saturated": ran.saturated });
            if options.output.is_some() || ran.expected.is_some() {
                return Ok(Answer::new(text::ran(&ran, &options), json));
            }
            json["outputs"] = json!(ran.outputs);
            Answer::new(
                text::outputs(&ran.outputs) + &text::traffic(&ran) + &text::saturation(&ran),
                json,
            )
        }
        Command::Eval(eval) => {
            let (project, options) = eval.options()?;
            let evaluation = flow::evaluate(&project, &options, observer)?;
            Answer::new(text::evaluation(&evaluation), json!(evaluation))
        }
        Command::Sim(sim) => {
            let design = Design::locate(sim.design.as_deref())?;
            let simulation = flow::simulate(&design, &sim.options(), observer)?;
            Answer::new(text::simulation(&simulation), json!(simulation))
        }
        Command::Build(build) => {
            let design = Design::locate(build.design.as_deref())?;
            let (built, missed) = flow::build(&design, &build.options(), observer)?;
            let (text, json) = (text::built(&design, &built), json!(built));
            Answer { text, json, errors: Vec::from_iter(missed) }
        }
        Command::Program(program) => {
            let design = Design::locate(program.design.as_deref())?;
            let bitstream = flow::program(&design, &program.options(), observer)?;
            let bitstream = bitstream.to_string_lossy();
            Answer::new(format!("loaded {bitstream}\n"), json!({ "bitstream": bitstream }))
        }
        Command::Boards { name } => {
            let named = name.as_deref().map(|name| flow::find_board(Some(name))).transpose()?;
            let shown = named.as_ref().map_or(boards::all(), std::slice::from_ref);
            let source = name.and_then(|name| boards::source(&name));
            Answer::new(
                source.map_or_else(|| text::boards(shown), String::from),
                json!({ "boards": shown }),
            )
        }
        Command::Doctor => {
            let findings = tools::doctor();
            Answer::new(text::findings(&findings), json!({ "tools": findings }))
        }
    })
}
