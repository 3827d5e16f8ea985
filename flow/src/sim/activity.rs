//! Switching activity: how often each net toggles while frames follow one another without a gap.

use std::path::Path;

use itertools::Itertools;

use super::simulator::Trace;
use super::{Disturbances, Session, SimOptions, Simulator, bench, plusarg};
use crate::values::{self, Frame};
use crate::{Design, Observer, Result, files, refuse};

/// The window aims for this many cycles, within these many frames.
const CYCLES: u64 = 20_000;
const FRAMES: [u64; 2] = [2, 256];
/// Of `random_frames`, the first few hold extreme codes, which toggle nothing.
const EXTREME_FRAMES: usize = 4;

/// A run that fills the pipeline, and then goes on for a whole number of intervals.
pub struct Workload {
    pub inputs: Vec<Frame>,
    /// Within the window.
    pub frames: u64,
    pub is_random: bool,
}

/// Verilator's SAIF file. It counts only within the window, but its duration includes the lead-in.
pub struct Activity {
    pub saif: String,
    pub cycles: u64,
    /// In the file's unit of time.
    pub cycle_time: u64,
}

impl Workload {
    /// The samples of a file, repeated if they are few, or else random frames.
    pub fn new(design: &Design, samples: Option<&Path>) -> Result<Self> {
        let (graph, interval) = (&design.graph, design.estimate.interval.max(1));
        let frames = (CYCLES / interval).clamp(FRAMES[0], FRAMES[1]);
        let count = (design.estimate.latency.div_ceil(interval) + frames + 1) as usize;
        let inputs = match samples {
            Some(path) => values::encode(graph, &values::read_inputs(graph, path)?)?,
            None => {
                bench::random_frames(graph, EXTREME_FRAMES + count, 1).split_off(EXTREME_FRAMES)
            }
        };
        if inputs.is_empty() {
            return refuse("there are no samples to simulate", "give at least one");
        }
        Ok(Self {
            inputs: inputs.into_iter().cycle().take(count).collect_vec(),
            frames,
            is_random: samples.is_none(),
        })
    }

    pub fn record(&self, design: &Design, observer: Observer) -> Result<Activity> {
        let options = SimOptions {
            simulator: Some(Simulator::Verilator),
            garbage: false,
            random_registers: false,
            ..SimOptions::default()
        };
        let session =
            Session::start(design, &options, &self.inputs, Some(Trace::Activity), observer)?;
        let path = session.scratch.path().join("activity.saif");
        let from = bench::FIRST_OFFER + design.estimate.latency;
        let cycles = self.frames * design.estimate.interval.max(1);
        let window = [format!("+from={from}"), format!("+to={}", from + cycles)];
        let arguments = window.into_iter().chain([plusarg("waveform", &path)]);
        let task = "recording switching activity";
        match session.launch(task, Disturbances::default(), self.inputs.len(), arguments)? {
            (_, Some(failure)) => refuse(
                format!("the simulation failed: {failure}"),
                "run `hdlgen sim` on the design",
            ),
            (_, None) => {
                let saif = String::from_utf8_lossy(&files::read(&path)?).into_owned();
                Ok(Activity { saif, cycles, cycle_time: bench::CYCLE_PICOSECONDS })
            }
        }
    }
}
