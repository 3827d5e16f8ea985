//! A simulated board on a pseudo-terminal, with a cable that can damage bytes.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;

use flow::tools::{MAKE, VERILATOR};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::project::{Project, finish};

/// What happens to the byte at this place in all that crosses the cable one way.
#[derive(Clone, Copy, Debug)]
pub enum Damage {
    Lose(usize),
    Flip(usize, u8),
    Replace(usize, u8),
    InsertBefore(usize, u8),
    /// Flips one bit in each byte from there on.
    Ruin(usize),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Cable<'a> {
    pub to_board: &'a [Damage],
    pub to_host: &'a [Damage],
    /// How much slower than the board's baud rate the adapter's is, as a share.
    pub skew: f64,
}

/// A compiled FPGA.
pub struct Chip {
    program: PathBuf,
    /// Where its memory files are.
    folder: PathBuf,
    clocks_per_bit: f64,
}

impl Chip {
    /// The shell and the accelerator of a design for `icebreaker`, as emitted.
    pub fn from_sources(project: &Project, design: &str) -> Self {
        let verilog = |folder| {
            let files = fs::read_dir(project.path(design).join(folder)).unwrap();
            files.map(|file| file.unwrap().path()).filter(|file| file.extension().unwrap() == "v")
        };
        let top = project.document(&format!("{design}/design.json"))["top"].clone();
        let top = format!("{}_board", top.as_str().unwrap());
        Self::compile(project, design, &top, verilog("rtl").chain(verilog("board")).collect())
    }

    pub fn compile(project: &Project, design: &str, top: &str, sources: Vec<PathBuf>) -> Self {
        // Make cannot build under a path with a space in it.
        let work = tempfile::tempdir().unwrap();
        let mut verilator = VERILATOR.command().unwrap();
        verilator.current_dir(&work).args(["--top-module", top]).args(
            "--cc --exe --prefix Vboard --Mdir . -Wno-fatal -Wno-lint -Wno-style --x-initial unique \
             -DNO_ICE40_DEFAULT_ASSIGNMENTS -CFLAGS -std=c++20 board.cpp"
                .split_whitespace(),
        );
        fs::write(work.path().join("board.cpp"), include_str!("board.cpp")).unwrap();
        for source in sources {
            fs::copy(&source, work.path().join(source.file_name().unwrap())).unwrap();
            verilator.arg(source.file_name().unwrap());
        }
        finish(&mut verilator, 0);
        let flags = ["-s", "-j2", "-f", "Vboard.mk", "OPT_FAST=-O1", "OPT_GLOBAL=-O0"];
        finish(MAKE.command().unwrap().current_dir(&work).args(flags), 0);
        let program = project.path(&format!("{design}.chip"));
        finish(Command::new("cp").arg(work.path().join("Vboard")).arg(&program), 0);

        let platform = &project.document(&format!("{design}/design.json"))["platform"];
        let [mhz, baud] = ["clock_mhz", "baud"].map(|key| platform[key].as_f64().unwrap());
        Self { program, folder: project.path(design).join("rtl"), clocks_per_bit: mhz * 1e6 / baud }
    }

    pub fn plug_in(&self, cable: Cable) -> Board {
        let bit = self.clocks_per_bit * (1.0 + cable.skew);
        let mut command = Command::new(&self.program);
        command.args([bit.to_string(), "1".into()]).current_dir(&self.folder);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let terminal = Terminal::open();
        let end = || terminal.far_end.try_clone().unwrap();
        relay(end(), process.stdin.take().unwrap(), cable.to_board.to_vec());
        relay(process.stdout.take().unwrap(), end(), cable.to_host.to_vec());
        Board { process, terminal }
    }
}

pub struct Terminal {
    pub path: String,
    far_end: File,
    /// Keeps the terminal up, and raw, between two hosts.
    _near_end: serial2::SerialPort,
}

impl Terminal {
    pub fn open() -> Self {
        let far_end =
            openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        grantpt(&far_end).and_then(|()| unlockpt(&far_end)).unwrap();
        let path = ptsname(&far_end, Vec::new()).unwrap().into_string().unwrap();
        let _near_end = serial2::SerialPort::open(Path::new(&path), 9600).unwrap();
        Self { path, far_end: far_end.into(), _near_end }
    }
}

pub struct Board {
    process: Child,
    pub terminal: Terminal,
}

impl Drop for Board {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

fn relay(
    mut from: impl Read + Send + 'static,
    mut to: impl Write + Send + 'static,
    damage: Vec<Damage>,
) {
    thread::spawn(move || {
        let mut byte = [0];
        for place in 0.. {
            from.read_exact(&mut byte).ok()?;
            let damaged = damage.iter().find_map(|&damage| match damage {
                Damage::Lose(at) if at == place => Some(vec![]),
                Damage::Flip(at, bits) if at == place => Some(vec![byte[0] ^ bits]),
                Damage::Replace(at, other) if at == place => Some(vec![other]),
                Damage::InsertBefore(at, other) if at == place => Some(vec![other, byte[0]]),
                Damage::Ruin(from) if from <= place => Some(vec![byte[0] ^ 4]),
                _ => None,
            });
            to.write_all(&damaged.unwrap_or(byte.to_vec())).ok()?;
        }
        Some(())
    });
}
