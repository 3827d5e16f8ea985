//! Finding and running outside tools.

mod catalogue;
mod process;

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

pub use catalogue::*;
use network::Diagnostic;
pub(crate) use process::execute;
pub use process::{INTERRUPTED_STATUS, stop_on_interrupt, was_interrupted};
use rayon::prelude::*;
use serde::Serialize;

use crate::{Result, refuse};

/// Names a folder that is searched before `PATH`.
pub const TOOLS_VARIABLE: &str = "HDLGEN_TOOLS";

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Tool {
    pub program: &'static str,
    pub purpose: &'static str,
    /// Its name where `origin` says.
    pub package: &'static str,
    /// Other names of the program, such as its YoWASP build's.
    #[serde(skip)]
    aliases: &'static [&'static str],
    #[serde(skip)]
    origin: Origin,
    #[serde(skip)]
    version_flag: Option<&'static str>,
}

#[derive(Clone, Copy, Debug)]
enum Origin {
    /// Both conda-forge and Debian.
    System,
    Debian,
    Pypi,
    Amd,
}

impl Tool {
    /// Under any of its names, in the first folder that has one.
    pub fn find(self) -> Option<PathBuf> {
        env::split_paths(&search_path()).find_map(|folder| {
            let mut names = [self.program].into_iter().chain(self.aliases.iter().copied());
            names.find_map(|name| which::which_in(name, Some(&folder), ".").ok())
        })
    }

    /// The names and the folders that `find` tries.
    pub(crate) fn where_sought(self) -> String {
        let names = [&[self.program], self.aliases].concat().join(", ");
        let folders = env::split_paths(&search_path())
            .map(|it| format!("  {}\n", it.display()))
            .collect::<String>();
        format!("Looked for {names} in:\n{folders}")
    }

    pub fn how_to_install(self) -> String {
        let package = self.package;
        let install = match self.origin {
            Origin::System => {
                format!("run `conda install -c conda-forge {package}` or `apt install {package}`")
            }
            Origin::Debian => format!("run `apt install {package}` or `brew install {package}`"),
            Origin::Pypi => format!("run `pip install {package}`"),
            Origin::Amd => format!("install {package} and source its settings64.sh"),
        };
        format!("{install}, or set {TOOLS_VARIABLE} to the folder that holds it")
    }

    pub fn command(self) -> Result<Command> {
        let Some(path) = self.find() else {
            return refuse(format!("{} was not found", self.program), self.how_to_install());
        };
        // Tools run in folders of their own, where a relative entry of PATH means another place.
        let mut command = Command::new(std::path::absolute(&path).unwrap_or(path));
        // A tool from an environment of its own needs that environment's compiler and Perl.
        command.env("PATH", search_path());
        Ok(command)
    }

    /// Empty for a tool that does not tell.
    pub(crate) fn version(self) -> Result<String> {
        let mut command = self.command()?;
        let Some(flag) = self.version_flag else { return Ok(String::new()) };
        let mut first = None;
        let log = execute(command.arg(flag), |line| {
            // YoWASP says so before its first run.
            if !line.starts_with("Preparing to run") {
                first.get_or_insert_with(|| line.trim().to_owned());
            }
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
            version: version.ok().filter(|version| !version.is_empty()),
        }
    };
    ALL.into_par_iter().map(examine).collect()
}
