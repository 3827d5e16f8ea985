//! Finding and running outside tools.

use std::collections::VecDeque;
use std::env;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use itertools::Itertools;
use network::Diagnostic;
use serde::Serialize;

use crate::files::cannot;
use crate::{Result, refuse};

/// Names a folder that is searched before `PATH`.
pub const TOOLS_VARIABLE: &str = "HDLGEN_TOOLS";
const LOG_LINES: usize = 20;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Tool {
    pub program: &'static str,
    pub purpose: &'static str,
    /// Its name in both conda-forge and Debian.
    pub package: &'static str,
    #[serde(skip)]
    version_flag: &'static str,
}

pub(crate) const VERILATOR: Tool = Tool {
    program: "verilator",
    purpose: "fast simulation, with a C++ compiler",
    package: "verilator",
    version_flag: "--version",
};
pub(crate) const MAKE: Tool = Tool {
    program: "make",
    purpose: "builds Verilator's simulators",
    package: "make",
    version_flag: "--version",
};
pub(crate) const IVERILOG: Tool = Tool {
    program: "iverilog",
    purpose: "four-state simulation, which finds X",
    package: "iverilog",
    version_flag: "-V",
};
pub(crate) const VVP: Tool = Tool {
    program: "vvp",
    purpose: "runs Icarus's simulators",
    package: "iverilog",
    version_flag: "-V",
};
const YOSYS: Tool = Tool {
    program: "yosys",
    purpose: "synthesis, to check the estimates",
    package: "yosys",
    version_flag: "-V",
};

impl Tool {
    pub fn find(self) -> Option<PathBuf> {
        which::which_in(self.program, Some(search_path()), ".").ok()
    }

    pub fn how_to_install(self) -> String {
        let package = self.package;
        format!(
            "run `conda install -c conda-forge {package}` or `apt install {package}`, \
             or set {TOOLS_VARIABLE} to the folder that holds it"
        )
    }

    pub fn command(self) -> Result<Command> {
        let Some(path) = self.find() else {
            return refuse(format!("{} was not found", self.program), self.how_to_install());
        };
        let mut command = Command::new(path);
        // A tool from an environment of its own needs that environment's compiler and Perl.
        command.env("PATH", search_path());
        Ok(command)
    }

    pub(crate) fn version(self) -> Result<String> {
        let mut first = None;
        let log = execute(self.command()?.arg(self.version_flag), |line| {
            first.get_or_insert_with(|| line.trim().to_owned());
        })?;
        log.succeeded(self.program, &self.how_to_install())?;
        Ok(first.unwrap_or_default())
    }
}

fn search_path() -> OsString {
    let path = env::var_os("PATH").unwrap_or_default();
    let own = env::var_os(TOOLS_VARIABLE).and_then(|folder| std::path::absolute(folder).ok());
    env::join_paths(own.into_iter().chain(env::split_paths(&path))).unwrap_or(path)
}

/// What `doctor` says of one tool.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    #[serde(flatten)]
    pub tool: Tool,
    pub path: Option<String>,
    pub version: Option<String>,
    /// Why it cannot be used, and how to install it.
    pub problem: Option<Diagnostic>,
}

pub fn doctor() -> Vec<Finding> {
    let examine = |tool: Tool| {
        let version = tool.version();
        Finding {
            tool,
            path: tool.find().map(|path| path.display().to_string()),
            problem: version.as_ref().err().and_then(|faults| faults.0.first().cloned()),
            version: version.ok(),
        }
    };
    [VERILATOR, MAKE, IVERILOG, VVP, YOSYS].map(examine).into()
}

/// How a tool ended, and the last that it printed.
pub(crate) struct Log {
    status: ExitStatus,
    tail: VecDeque<String>,
}

impl Log {
    pub fn succeeded(&self, what: &str, help: &str) -> Result<()> {
        if self.status.success() {
            return Ok(());
        }
        let tail = self.tail.iter().map(|line| format!("\n    {line}")).join("");
        refuse(format!("{what} failed ({}). Its log ends:{tail}", self.status), help)
    }
}

/// Runs a command to its end, passing on each line of its output and its errors as it comes.
pub(crate) fn execute(command: &mut Command, mut on_line: impl FnMut(&str)) -> Result<Log> {
    let program = PathBuf::from(command.get_program());
    let mut run = || -> io::Result<Log> {
        let (reader, writer) = io::pipe()?;
        let child = command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).spawn();
        // The command holds the pipe's writing end open until it is given others.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = child?;
        let mut tail = VecDeque::new();
        for line in BufReader::new(reader).split(b'\n').map_while(io::Result::ok) {
            let line = String::from_utf8_lossy(&line).into_owned();
            on_line(&line);
            if tail.len() == LOG_LINES {
                tail.pop_front();
            }
            tail.push_back(line);
        }
        Ok(Log { status: child.wait()?, tail })
    };
    run().map_err(cannot("run", Path::new(&program)))
}
