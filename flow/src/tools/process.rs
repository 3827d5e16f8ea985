//! Running a tool to its end, or until the user interrupts.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use itertools::Itertools;

use crate::files::cannot;
use crate::{Result, refuse};

/// What a shell reports for a program that Ctrl-C ended.
pub const INTERRUPTED_STATUS: u8 = 130;
const LOG_LINES: usize = 20;

struct Running {
    /// Whether interrupts come here, and not to the tools.
    is_handled: bool,
    is_interrupted: bool,
    /// Each leads a process group, which holds whatever it starts.
    tools: Vec<u32>,
}

static RUNNING: Mutex<Running> =
    Mutex::new(Running { is_handled: false, is_interrupted: false, tools: Vec::new() });

fn running() -> MutexGuard<'static, Running> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From now on Ctrl-C and SIGTERM kill the tools that are running, whose jobs then fail and tidy up.
/// If none is running, the process exits. SIGHUP is left alone, for `nohup` to ignore.
#[cfg(unix)]
pub fn stop_on_interrupt() -> Result<()> {
    use rustix::process::{Pid, Signal, kill_process_group};
    use signal_hook::consts::{SIGINT, SIGTERM};

    let signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM]);
    let mut signals = signals.map_err(network::Diagnostic::internal)?;
    std::thread::spawn(move || {
        for _ in signals.forever() {
            let mut running = running();
            if running.tools.is_empty() {
                std::process::exit(INTERRUPTED_STATUS.into());
            }
            running.is_interrupted = true;
            for leader in running.tools.iter().filter_map(|id| Pid::from_raw(id.cast_signed())) {
                // Not SIGINT: a tool in WebAssembly does not notice that until it has finished.
                let _ = kill_process_group(leader, Signal::KILL);
            }
        }
    });
    running().is_handled = true;
    Ok(())
}

/// The console sends an interrupt to every process on it.
#[cfg(not(unix))]
pub fn stop_on_interrupt() -> Result<()> {
    Ok(())
}

pub fn was_interrupted() -> bool {
    running().is_interrupted
}

fn start(command: &mut Command) -> io::Result<Child> {
    let mut running = running();
    if running.is_interrupted {
        return Err(io::ErrorKind::Interrupted.into());
    }
    #[cfg(unix)]
    if running.is_handled {
        std::os::unix::process::CommandExt::process_group(command, 0);
    }
    let child = command.spawn()?;
    running.tools.push(child.id());
    Ok(child)
}

/// How a tool ended, and the last that it printed.
pub(crate) struct Log {
    pub status: ExitStatus,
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
        let child = start(command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer));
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
        let status = child.wait();
        running().tools.retain(|&tool| tool != child.id());
        Ok(Log { status: status?, tail })
    };
    let log = run().map_err(cannot("run", Path::new(&program)));
    if was_interrupted() {
        return refuse(
            "interrupted",
            "run the command again; a build keeps the steps that it finished",
        );
    }
    log
}
