//! `sim`: the emitted text, in an outside simulator, against the integer reference.

mod activity;
mod bench;
mod cache;
mod diagnosis;
mod record;
mod simulator;

use std::path::{Path, PathBuf};
use std::{env, fs};

use itertools::Itertools;
use lowering::Estimate;
use network::Diagnostic;
use network::integer::Reference;
use network::samples::Samples;
use serde::Serialize;
use tempfile::TempDir;

pub(crate) use activity::{Activity, Workload};
pub(crate) use bench::standalone_bench;
use record::Record;
pub use record::Timing;
pub use simulator::Simulator;
use simulator::{Compiled, Trace};

use crate::files::{self, Destination, cannot};
use crate::tools::execute;
use crate::values::{self, Expected, Frame};
use crate::{Agreement, Design, Observer, Outputs, Progress, Result, refuse};

/// Enough for the interval to settle. Fewer frames are repeated up to this many.
const TIMED_FRAMES: usize = 6;

#[derive(Clone, Debug)]
pub struct SimOptions {
    /// By default whichever is installed, Verilator first.
    pub simulator: Option<Simulator>,
    pub stimulus: Stimulus,
    /// At most this many samples, or this many random frames.
    pub frames: Option<usize>,
    /// A file of outputs that the results must match.
    pub expect: Option<PathBuf>,
    /// As for `run`.
    pub tolerance: Option<f64>,
    pub disturbances: Disturbances,
    /// Decides the random frames, stalls, garbage and register contents.
    pub seed: u32,
    /// Whether unused TDATA bits, padding lanes and idle cycles hold noise.
    pub garbage: bool,
    /// Whether Verilator starts from random contents. Icarus always starts from X.
    pub random_registers: bool,
    /// A VCD file of the last run, which is the failing one if any fails.
    pub waveform: Option<PathBuf>,
    pub overwrite: bool,
}

impl Default for SimOptions {
    fn default() -> Self {
        Self {
            simulator: None,
            stimulus: Stimulus::Random,
            frames: None,
            expect: None,
            tolerance: None,
            disturbances: Disturbances::default(),
            seed: 1,
            garbage: true,
            random_registers: true,
            waveform: None,
            overwrite: false,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Stimulus {
    /// Seeded codes, the extremes among them.
    Random,
    File(PathBuf),
    Samples(Samples),
}

/// Any of these adds a second run, after the undisturbed one that is timed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Disturbances {
    /// Random pauses on every input and output, some long enough to fill every buffer.
    pub stalls: bool,
    /// Input beats are offered on one cycle in this many.
    pub slow: Option<u16>,
    /// A reset in the middle of an input frame and of an output frame, with TVALID high as it ends.
    pub resets: bool,
}

/// A simulation in which every code and every handshake was right.
#[derive(Clone, Debug, Serialize)]
pub struct Simulation {
    pub simulator: Simulator,
    pub frames: usize,
    pub disturbances: Disturbances,
    pub measured: Timing,
    pub estimate: Estimate,
    pub expected: Option<Agreement>,
    /// What the RTL sent, decoded.
    #[serde(skip)]
    pub outputs: Outputs,
}

/// Fails on any difference from the reference, naming the first layer that has one.
pub fn simulate(design: &Design, options: &SimOptions, observer: Observer) -> Result<Simulation> {
    let graph = &design.graph;
    let mut inputs = match &options.stimulus {
        Stimulus::Random => {
            bench::random_frames(graph, options.frames.unwrap_or(TIMED_FRAMES), options.seed)
        }
        Stimulus::File(path) => values::encode(graph, &values::read_inputs(graph, path)?)?,
        Stimulus::Samples(samples) => values::encode(graph, samples)?,
    };
    let expect = options.expect.as_deref();
    let expected = expect.map(|path| Expected::read(graph, path, inputs.len())).transpose()?;
    inputs.truncate(options.frames.unwrap_or(usize::MAX));
    let frames = inputs.len();
    if frames == 0 {
        return refuse("there are no frames to simulate", "ask for at least one");
    }
    let inputs = inputs.into_iter().cycle().take(frames.max(TIMED_FRAMES)).collect_vec();

    let trace = options.waveform.as_ref().map(|_| Trace::Waveform);
    let session = Session::start(design, options, &inputs, trace, observer)?;
    let record = session.run(Disturbances::default(), inputs.len())?;
    let sent = record.outputs(graph, inputs.len());
    let (sent, measured) = sent
        .zip(record.timing(design.outputs.len(), inputs.len()))
        .ok_or_else(|| Diagnostic::internal("the test bench left an incomplete log"))?;
    if options.disturbances != Disturbances::default() {
        // Three frames show whether one is disturbed by those before and after it.
        session.run(options.disturbances, frames.max(3))?;
    }
    let outputs = Outputs::decode(graph, &sent[..frames]);
    Ok(Simulation {
        simulator: session.compiled.simulator,
        frames,
        disturbances: options.disturbances,
        measured,
        estimate: design.estimate,
        expected: expected
            .map(|expected| expected.check(&outputs, options.tolerance))
            .transpose()?,
        outputs,
    })
}

/// A compiled test bench, with its vectors in a scratch folder.
struct Session<'a> {
    design: &'a Design,
    options: &'a SimOptions,
    inputs: &'a [Frame],
    observer: Observer<'a>,
    compiled: Compiled,
    scratch: TempDir,
    waveform: Option<Destination>,
}

impl<'a> Session<'a> {
    fn start(
        design: &'a Design,
        options: &'a SimOptions,
        inputs: &'a [Frame],
        trace: Option<Trace>,
        observer: Observer<'a>,
    ) -> Result<Self> {
        design.require_functions()?;
        let mut read = design.files.iter().map(|name| design.rtl().join(name)).collect_vec();
        // A simulator only warns of a missing memory file.
        read.iter().try_for_each(|path| path.metadata().map(drop).map_err(cannot("read", path)))?;
        read.extend(options.expect.clone());
        if let Stimulus::File(path) = &options.stimulus {
            read.push(path.clone());
        }
        let claim = |path| Destination::claim(path, options.overwrite, &read);
        let waveform = options.waveform.as_deref().map(claim).transpose()?;
        let simulator = options.simulator.map_or_else(Simulator::find, Ok)?;
        let compiled = Compiled::new(design, simulator, trace, observer)?;

        observer("running the reference".into());
        let outputs = Reference::new(&design.graph).run_all(inputs);
        let scratch = scratch()?;
        bench::vectors(design, inputs, &outputs)
            .try_for_each(|(name, text)| files::write(&scratch.path().join(name), text))?;
        Ok(Self { design, options, inputs, observer, compiled, scratch, waveform })
    }

    fn run(&self, disturbances: Disturbances, frames: usize) -> Result<Record> {
        let is_timed = disturbances == Disturbances::default();
        let task = if is_timed { "simulating" } else { "simulating with disturbances" };
        let dump = self.scratch.path().join("waveform.vcd");
        let extra = self.waveform.as_ref().map(|_| plusarg("waveform", &dump));
        let (record, failure) = self.launch(task, disturbances, frames, extra)?;
        if let Some(waveform) = &self.waveform {
            waveform.fill(|path| fs::copy(&dump, path).map(drop))?;
        }
        let Some(failure) = failure else { return Ok(record) };
        // Logging every layer is slow, so it waits until there is a fault, which the seed repeats.
        let task = "looking for the layer at fault";
        let (record, _) = self.launch(task, disturbances, frames, Some("+probes".into()))?;
        let failure = if is_timed { failure } else { format!("{failure}, only when disturbed") };
        Err(diagnosis::diagnose(self.design, self.inputs, &record, &failure).into())
    }

    /// The bench's log, and the rule that the design broke, if it broke one.
    fn launch(
        &self,
        task: &str,
        disturbances: Disturbances,
        frames: usize,
        extra: impl IntoIterator<Item = String>,
    ) -> Result<(Record, Option<String>)> {
        let (options, log) = (self.options, self.scratch.path().join("beats.log"));
        let mut command =
            self.compiled.command(options.random_registers.then_some(options.seed))?;
        command.current_dir(self.design.rtl()).args(extra).args([
            plusarg("vectors", self.scratch.path()),
            plusarg("log", &log),
            format!("+frames={frames}"),
            format!("+seed={}", options.seed),
            format!("+garbage={}", u8::from(options.garbage)),
            format!("+stall={}", u8::from(disturbances.stalls)),
            format!("+slow={}", disturbances.slow.unwrap_or(1).max(1)),
            format!("+reset={}", u8::from(disturbances.resets)),
        ]);
        let report =
            |done| (self.observer)(Progress { frames: Some((done, frames)), ..task.into() });
        report(0);
        let (mut failure, mut passed) = (None, false);
        let output = execute(&mut command, |line| match line.split_once(' ') {
            Some(("frame", index)) => report(index.parse().map_or(0, |index: usize| index + 1)),
            Some(("FAIL:", reason)) => failure = Some(reason.to_owned()),
            Some(("PASS:", _)) => passed = true,
            _ => {}
        })?;
        if failure.is_none() {
            let help = "check the files in rtl/, or try the other --simulator";
            output.succeeded("the simulation", help)?;
            if !passed {
                return refuse("the simulation ended before its last frame", help);
            }
        }
        Ok((Record::parse(&String::from_utf8_lossy(&files::read(&log)?)), failure))
    }
}

/// Make cannot build under a path with a space in it, and Icarus opens only ASCII paths.
pub(crate) fn scratch() -> Result<TempDir> {
    let usual = env::temp_dir();
    let is_plain = usual.to_string_lossy().chars().all(|c| c.is_ascii_graphic());
    files::scratch_in(if is_plain && usual.is_absolute() { &usual } else { Path::new("/tmp") })
}

fn plusarg(name: &str, path: &Path) -> String {
    format!("+{name}={}", path.display())
}
