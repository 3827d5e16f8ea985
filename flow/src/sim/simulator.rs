//! Compiling a design and its test bench in Verilator or Icarus.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::str::FromStr;
use std::{fmt, fs, thread};

use itertools::Itertools;
use serde::Serialize;

use super::cache::Cache;
use super::{bench, scratch};
use crate::files::{self, cannot, digest};
use crate::tools::{IVERILOG, MAKE, Tool, VERILATOR, VVP, execute};
use crate::{Design, Observer, Result, refuse};

const PROGRAM: &str = "simulator";
const VERILATOR_FLAGS: &str = "--cc --exe --main --timing --x-initial unique --x-assign unique \
    -Wno-fatal -Wno-lint -Wno-style --prefix Vbench --Mdir . --output-split 100000";
const MAKE_FLAGS: &str = "-s -f Vbench.mk OPT_FAST=-O1 OPT_GLOBAL=-O1";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Simulator {
    Verilator,
    Icarus,
}

impl Simulator {
    /// Whichever is installed, the faster first.
    pub(super) fn find() -> Result<Self> {
        match [Self::Verilator, Self::Icarus].into_iter().find(|it| it.tool().find().is_some()) {
            Some(simulator) => Ok(simulator),
            None => refuse("neither verilator nor iverilog was found", VERILATOR.how_to_install()),
        }
    }

    fn tool(self) -> Tool {
        match self {
            Self::Verilator => VERILATOR,
            Self::Icarus => IVERILOG,
        }
    }
}

impl fmt::Display for Simulator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl FromStr for Simulator {
    type Err = &'static str;

    fn from_str(name: &str) -> std::result::Result<Self, Self::Err> {
        match name.to_lowercase().as_str() {
            "verilator" => Ok(Self::Verilator),
            "icarus" | "iverilog" => Ok(Self::Icarus),
            _ => Err("expected verilator or icarus"),
        }
    }
}

/// What `+waveform` writes.
#[derive(Clone, Copy, Debug)]
pub enum Trace {
    Waveform,
    /// Counts of toggles, as SAIF. Only a recent Verilator can.
    Activity,
}

impl Trace {
    fn verilator_flags(self) -> &'static [&'static str] {
        match self {
            Self::Waveform => &["--trace"],
            Self::Activity => &["--trace-saif", "--no-trace-params"],
        }
    }
}

/// A compiled test bench. Vectors, options and memory contents are all read when it runs.
pub struct Compiled {
    pub simulator: Simulator,
    program: PathBuf,
}

impl Compiled {
    pub fn new(
        design: &Design,
        simulator: Simulator,
        trace: Option<Trace>,
        observer: Observer,
    ) -> Result<Self> {
        let module = bench::module(design);
        let mut sources =
            vec![(format!("{module}.sv"), bench::render(design, &design.probes)?.into())];
        for name in design.sources() {
            sources.push((name.to_owned(), files::read(&design.rtl().join(name))?));
        }
        let tool = simulator.tool();
        let toolchain = format!(
            "{:?} {} {VERILATOR_FLAGS} {MAKE_FLAGS} {trace:?}",
            tool.find(),
            tool.version()?
        );
        let contents =
            sources.iter().map(|(name, text)| format!("{name} {}", digest(text))).join(" ");
        let cache = Cache::open()?;
        let entry = cache.entry(&format!("{toolchain} {contents}"));
        if !entry.is_filled() {
            observer(format!("compiling with {simulator}").as_str().into());
            let build = scratch()?;
            let build = build.path();
            sources.iter().try_for_each(|(name, text)| files::write(&build.join(name), text))?;
            let mut compiler = tool.command()?;
            match simulator {
                Simulator::Icarus => compiler.args(["-g2012", "-s", &module]),
                Simulator::Verilator => compiler
                    .args(VERILATOR_FLAGS.split_whitespace())
                    .args(trace.map_or(&[][..], Trace::verilator_flags))
                    .args(["--top-module", &module]),
            };
            compiler.args(["-o", PROGRAM]).args(sources.iter().map(|(name, _)| name));
            let help = "if the files in rtl/ are as hdlgen wrote them, please report this";
            execute(compiler.current_dir(build), |_| {})?.succeeded(tool.program, help)?;
            if simulator == Simulator::Verilator {
                make(build, &cache, &toolchain)?;
            }
            entry.fill(&[build.join(PROGRAM)])?;
        }
        Ok(Self { simulator, program: entry.folder().join(PROGRAM) })
    }

    /// With `random_registers`, Verilator starts from contents drawn from that seed.
    pub fn command(&self, random_registers: Option<u32>) -> Result<Command> {
        let mut command;
        match self.simulator {
            Simulator::Icarus => {
                command = VVP.command()?;
                command.arg("-N").arg(&self.program);
            }
            Simulator::Verilator => {
                command = Command::new(&self.program);
                if let Some(seed) = random_registers {
                    // Verilator takes a positive 32-bit signed seed.
                    let seed = seed % i32::MAX as u32 + 1;
                    command.args(["+verilator+rand+reset+2", &format!("+verilator+seed+{seed}")]);
                }
            }
        }
        Ok(command)
    }
}

/// Verilator's run-time library takes longer to compile than a small design, so it is kept too.
fn make(build: &Path, cache: &Cache, toolchain: &str) -> Result<()> {
    let library = cache.entry(toolchain);
    let is_library = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("verilated") && name.ends_with(".o")
    };
    let objects = |folder: &Path| -> Result<Vec<PathBuf>> {
        let entries = fs::read_dir(folder).map_err(cannot("read", folder))?;
        Ok(entries.flatten().map(|entry| entry.path()).filter(is_library).collect())
    };
    if library.is_filled() {
        for object in objects(library.folder())? {
            // Written afresh, so that Make finds it newer than its sources.
            files::write(
                &build.join(object.file_name().unwrap_or_default()),
                files::read(&object)?,
            )?;
        }
    }
    let jobs = thread::available_parallelism().map_or(1, usize::from);
    let mut make = MAKE.command()?;
    make.args(MAKE_FLAGS.split_whitespace()).arg(format!("-j{jobs}")).current_dir(build);
    let help = "Verilator needs a C++20 compiler; `--simulator icarus` needs none";
    execute(&mut make, |_| {})?.succeeded("compiling Verilator's model", help)?;
    library.fill(&objects(build)?)
}
