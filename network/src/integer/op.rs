//! The few operations that cover every model.

use ndarray::{Array2, ArrayD};
use serde::{Deserialize, Serialize};

use super::{Codes, Graph, Reorder};
use crate::Custom;
use crate::scalar::{self, Combine, Rounding, Step};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    /// Its `ranges` are the same on every channel: the codes that the host clamps to.
    Input(Port),
    /// Passes its operand through.
    Output(Port),
    Window(Window),
    /// Reads one pixel as a frame of this many. Every code keeps its place.
    Unflatten {
        rows: usize,
        columns: usize,
    },
    MatVec(MatVec),
    Map(Map),
    Reduce(Reduce),
    /// Of two tensors, element by element. The second may have one channel, which meets them all.
    Combine(Combine),
    /// Of each pixel's channels.
    Fold(Fold),
    /// The channels of all its operands, which have the same pixels.
    Concat,
    Reorder(Reorder),
    Recurrence(Box<Recurrence>),
    Custom(Custom),
}

/// How a tensor of the model relates to the codes that cross the design's boundary.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Port {
    pub name: String,
    /// The model's own shape, without the batch axis.
    pub model_shape: Vec<usize>,
    /// The same elements in the same row-major order, with the axes that `order` needs.
    pub shape: Vec<usize>,
    /// The codes are the tensor transposed by `order` and flattened row-major.
    pub order: Vec<usize>,
    /// `value = scale * code + offset`. Both broadcast to `shape`.
    pub scale: ArrayD<f64>,
    pub offset: ArrayD<f64>,
    /// How a host rounds an input. `interface.json` can state only `HalfEven`, `HalfAway`,
    /// `Floor` and `Ceil`.
    pub rounding: Rounding,
}

/// A sliding window along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Axis {
    pub kernel: usize,
    pub stride: usize,
    pub dilation: usize,
    pub pad_before: usize,
    pub pad_after: usize,
}

impl Axis {
    pub const POINT: Self = Self { kernel: 1, stride: 1, dilation: 1, pad_before: 0, pad_after: 0 };
}

/// Gathers each output pixel's taps. With `C` input channels, tap `(y, x)` of channel `c` becomes
/// channel `(y * columns.kernel + x) * C + c`. A window over the whole frame is a flatten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub rows: Axis,
    pub columns: Axis,
    /// The code that padding holds.
    pub fill: i64,
}

/// Multiplies each pixel's channels by a matrix. A bias is part of the `Map` or `Port` after it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MatVec {
    /// One row for each output channel.
    pub weights: Array2<i32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub groups: Option<Groups>,
}

/// Splits the rows, and the channels under each tap, into equal parts. A row meets only its own
/// part's channels, and so has a column for each tap and each of those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Groups {
    pub count: usize,
    /// Input channels in each.
    pub channels: usize,
}

impl MatVec {
    pub fn dense(weights: Array2<i32>) -> Self {
        Self { weights, groups: None }
    }

    /// The operand's channel that a weight multiplies.
    pub fn channel(&self, row: usize, column: usize) -> usize {
        self.groups.map_or(column, |Groups { count, channels }| {
            let group = row / (self.weights.nrows() / count);
            (column / channels * count + group) * channels + column % channels
        })
    }
}

/// A function from integer to integer, for each channel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Map {
    /// Float64 steps whose result is always a whole number.
    Steps(Vec<Vec<Step>>),
    /// `gain * x + offset`, in integers.
    Affine { gain: Vec<i64>, offset: Vec<i64> },
}

impl Map {
    pub fn apply(&self, channel: usize, x: i64) -> i64 {
        match self {
            Self::Steps(steps) => scalar::evaluate(&steps[channel], x as f64) as i64,
            Self::Affine { gain, offset } => gain[channel] * x + offset[channel],
        }
    }
}

/// Folds the taps of the `Window` before it: `taps * C` channels become `C`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reduce {
    Max,
    Sum,
}

/// What a list of values comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fold {
    Sum,
    /// This many of the greatest, greatest first. Of equal ones, the earlier comes first.
    Greatest(usize),
    /// Where those lie in the list.
    Places(usize),
}

impl Fold {
    /// How many values it yields.
    pub fn results(self) -> usize {
        match self {
            Self::Sum => 1,
            Self::Greatest(count) | Self::Places(count) => count,
        }
    }
}

/// Runs `body` once for each pixel of its operands, and yields one of the states after each.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recurrence {
    /// Its inputs are a pixel of each operand and then the states, and its outputs the next states.
    /// Each is a frame of one pixel. The ports' scales play no part.
    pub body: Graph,
    /// The states at the start of every frame.
    pub initial: Vec<Codes>,
    pub yields: usize,
}
