//! `build/work/`: where tools run, with a log for each step, and no step run twice on the same inputs.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::files::{self, cannot, digest};
use crate::tools::{Tool, execute};
use crate::{Observer, Progress, Result, refuse};

/// Shows that the folder is hdlgen's, and keeps a second build out of it.
const LOCK: &str = "hdlgen.lock";
/// Of a failed tool's log.
const LINES_SHOWN: usize = 5;

/// One run of a tool. Paths are relative to the workshop, since YoWASP can open no others.
pub struct Step<'a> {
    /// Names the step to the user, and its log.
    pub name: &'a str,
    pub tool: Tool,
    pub arguments: Vec<String>,
    /// The files that it must leave.
    pub outputs: &'a [&'a str],
    /// What the tool has begun to do, if this line of its log says so.
    pub phase: fn(&str) -> Option<&str>,
    /// The cause and the help for a failure that the whole log explains better than its errors do.
    pub explain: &'a dyn Fn(&str) -> Option<(String, String)>,
}

/// A step that ended well.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finished {
    pub name: String,
    pub tool: String,
    pub version: String,
    /// Of the run that did the work.
    pub seconds: f64,
    /// Whether that run was an earlier build's.
    #[serde(default)]
    pub reused: bool,
}

#[derive(Serialize, Deserialize)]
struct Stamp {
    /// Of everything that went into the step, and of what came out.
    digest: String,
    step: Finished,
}

pub struct Workshop<'a> {
    folder: PathBuf,
    pub observer: Observer<'a>,
    /// Of every input and step so far.
    history: String,
    pub steps: Vec<Finished>,
    _lock: File,
}

impl<'a> Workshop<'a> {
    pub fn open(build: &Path, observer: Observer<'a>) -> Result<Self> {
        let folder = build.join("work");
        let path = folder.join(LOCK);
        if !path.exists() && fs::read_dir(&folder).is_ok_and(|mut entries| entries.next().is_some())
        {
            return refuse(
                format!("{} holds files that hdlgen did not write", folder.display()),
                "move it away, or emit the design into another folder",
            );
        }
        let lock = fs::create_dir_all(&folder).and_then(|()| File::create(&path));
        let lock = lock.map_err(cannot("write", &path))?;
        if matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            let cause = format!("another build is running in {}", build.display());
            return refuse(cause, "wait for it, or stop it");
        }
        Ok(Self { folder, observer, history: String::new(), steps: Vec::new(), _lock: lock })
    }

    /// Makes every later step depend on these contents.
    pub fn depend(&mut self, contents: impl AsRef<[u8]>) {
        self.history = digest(format!("{}{}", self.history, digest(contents)));
    }

    /// Gives later steps a copy of a file, which an `emit` during the build cannot change.
    pub fn stage(&mut self, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        self.depend(name);
        self.depend(&contents);
        files::write(&self.path(name), contents)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        files::read(&self.path(name))
    }

    /// A report that `step` has left.
    pub fn read_json<T: DeserializeOwned>(&self, name: &str, step: &str) -> Result<T> {
        serde_json::from_slice(&self.read(name)?).or_else(|error| {
            let cause = format!("cannot read {}: {error}", self.path(name).display());
            refuse(with_log(&cause, &self.log(step)), "use a more recent version of the tool")
        })
    }

    pub fn log(&self, step: &str) -> PathBuf {
        self.path(&format!("{}.log", step.replace(' ', "-")))
    }

    /// Refuses now, and not minutes into the build, if a step's tool is missing.
    pub fn require(&self, step: &str, tool: Tool) -> Result<PathBuf> {
        if let Some(path) = tool.find() {
            return Ok(path);
        }
        let (cause, log) = (format!("{} was not found", tool.program), self.log("missing tool"));
        files::write(&log, format!("{cause}, and {step} needs it.\n{}", tool.where_sought()))?;
        refuse(with_log(&cause, &log), tool.how_to_install())
    }

    pub fn run(&mut self, step: &Step) -> Result<()> {
        let program = self.require(step.name, step.tool)?;
        // An upgrade changes these, and asking a tool for its version can take a second.
        let installed = program.metadata().map(|file| (file.len(), file.modified().ok()));
        self.depend(format!("{program:?} {:?} {:?}", installed.ok(), step.arguments));
        let stamp = self.log(step.name).with_extension("done");
        let earlier =
            fs::read(&stamp).ok().and_then(|text| serde_json::from_slice::<Stamp>(&text).ok());
        if let Some(earlier) =
            earlier.filter(|it| self.outcome(step).is_ok_and(|now| now == it.digest))
        {
            self.steps.push(Finished { reused: true, ..earlier.step });
            return Ok(());
        }

        // A tool can exit with 0 and write nothing, and an older file must not hide that.
        step.outputs.iter().for_each(|output| drop(fs::remove_file(self.path(output))));
        let finished = self.execute(step)?;
        let record = Stamp { digest: self.outcome(step)?, step: finished.clone() };
        files::write(&stamp, serde_json::to_vec(&record).expect("a stamp is plain data"))?;
        self.steps.push(finished);
        Ok(())
    }

    fn outcome(&self, step: &Step) -> Result<String> {
        let outputs = step.outputs.iter().map(|output| self.read(output).map(digest));
        Ok(digest(self.history.clone() + &outputs.collect::<Result<String>>()?))
    }

    /// Runs a step, whether or not it has run before.
    pub fn execute(&self, step: &Step) -> Result<Finished> {
        let (path, program) = (self.log(step.name), step.tool.program);
        let mut log = File::create(&path).map_err(cannot("write", &path))?;
        let mut command = step.tool.command()?;
        let mut written = writeln!(log, "{:?}", command.args(&step.arguments).get_program())
            .and_then(|()| writeln!(log, "{:?}\n", step.arguments));
        (self.observer)(step.name.into());
        // A tool that cannot even tell its version fails below, with a log.
        let version = step.tool.version().unwrap_or_default();
        let (started, mut text) = (Instant::now(), String::new());
        let ended = execute(command.current_dir(&self.folder), |line| {
            if written.is_ok() {
                written = writeln!(log, "{line}");
            }
            text.extend([line, "\n"]);
            if let Some(detail) = (step.phase)(line) {
                (self.observer)(Progress { detail, ..step.name.into() });
            }
        })?;
        written.map_err(cannot("write", &path))?;
        let seconds = (started.elapsed().as_secs_f64() * 10.0).round() / 10.0;

        let missing = step.outputs.iter().find(|output| !self.path(output).is_file());
        let fault = match (ended.status.success(), missing) {
            (true, None) => {
                let (name, tool) = (step.name.to_owned(), program.to_owned());
                return Ok(Finished { name, tool, version, seconds, reused: false });
            }
            (true, Some(output)) => format!("{program} wrote no {output}"),
            (false, _) => format!("{program} failed ({})", ended.status),
        };
        let (cause, help) = (step.explain)(&text).unwrap_or_else(|| {
            let help = "read the log; if the design's files are as hdlgen wrote them, and the tool is \
                        a recent one, please report this";
            (format!("{fault}{}", last_words(&text)), help.to_owned())
        });
        refuse(with_log(&cause, &path), help)
    }
}

pub fn with_log(cause: &str, log: &Path) -> String {
    format!("{cause}\n  log: {}", log.display())
}

/// A log's first errors, or else its end.
pub fn last_words(log: &str) -> String {
    let lines = || log.lines().map(str::trim).filter(|line| !line.is_empty());
    let errors = lines().filter(|line| line.contains("ERROR")).take(LINES_SHOWN).collect_vec();
    let shown = if errors.is_empty() { lines().tail(LINES_SHOWN).collect() } else { errors };
    shown.iter().map(|line| format!("\n    {line}")).join("")
}
