//! What a user asks of the planner.

use std::collections::BTreeMap;

use primitives::{Resources, Technology};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug)]
pub struct Request {
    pub goal: Goal,
    pub budget: Resources,
    /// The whole board, a quarter of which bounds `Goal::Balanced`.
    pub capacity: Resources,
    pub technology: Technology,
    /// Keyed by a layer's name in the report, or in the model.
    pub layers: BTreeMap<String, LayerOptions>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// One input element a clock, unless that takes over a quarter of the board's LUTs or DSPs.
    Balanced,
    /// The smallest design that takes a new frame within this many cycles.
    Cycles(u64),
    /// The smallest design whose last result leaves within `latency` cycles of its first input.
    Latency {
        latency: u64,
        /// The most cycles between frames.
        interval: Option<u64>,
    },
    /// The shortest interval within the budget.
    Fastest,
}

/// Choices that a user has taken away from the planner, for one layer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LayerOptions {
    /// Output channels computed at once.
    pub outputs: Option<usize>,
    /// Input channels read each clock.
    pub inputs: Option<usize>,
    /// Kernel rows and columns read each clock.
    pub taps: Option<[usize; 2]>,
    /// Output pixels that share one weight read.
    pub pixels: Option<usize>,
    pub datapath: Option<Datapath>,
    pub memory: Option<MemoryKind>,
}

/// Where a layer multiplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Datapath {
    Dsp,
    /// A bit heap: XNOR-popcount for weights of -1 and +1, partial products otherwise.
    Lut,
}

/// Where a layer's weights are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MemoryKind {
    Block,
    Lut,
}
