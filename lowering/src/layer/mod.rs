//! A layer becomes one stage of the pipeline: an optional window, a core, and up to two functions
//! of the core's results.

mod grouping;
mod matrix;
mod recurrence;
mod shuffle;
mod tiling;

use itertools::Itertools;
use network::integer::{self, Axis, Combine, Fold, NodeId, Reduce, Shape};
use primitives::array::Datapath;
use primitives::{Block, Format};

pub use grouping::layers;
pub use matrix::Matrix;
pub use recurrence::Loop;
pub use shuffle::Shuffle;

use crate::activation::Activation;

#[derive(Debug)]
pub enum Core<'g> {
    Input,
    /// Passes its operand on, in the layout of a port.
    Output,
    Pass,
    Matrix(Box<Matrix<'g>>),
    Pool(Reduce),
    Join(Combine),
    Fold(Fold),
    Concat,
    Reorder(Shuffle),
    Recurrence(Box<Loop<'g>>),
    Custom(Block),
}

/// Which of its forms a core takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    /// The only one, or DSP blocks for a product of two operands.
    Plain,
    /// LUTs for such a product.
    Luts,
    Array(Datapath),
    /// One of a loop's designs.
    Loop(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    /// The layer that yields it, which comes earlier.
    pub layer: usize,
    pub shape: Shape,
    /// As the core takes it, which holds the layer's `fill` too.
    pub format: Format,
}

#[derive(Debug)]
pub struct Layer<'g> {
    /// Unique, and fit to follow a prefix in an identifier.
    pub name: String,
    /// What the model calls it.
    pub source: &'g str,
    pub sources: Vec<String>,
    pub operands: Vec<Operand>,
    /// How many times it is read.
    pub readers: usize,
    /// The node whose tensor it yields.
    pub node: NodeId,
    pub output: Shape,
    pub window: Option<integer::Window>,
    /// What the lanes hold that lie past the frame, the kernel or the channels.
    pub fill: i64,
    pub core: Core<'g>,
    /// One after the other. A matrix holds its own first one, for each datapath.
    activations: [Option<Activation<'g>>; 2],
    pub format: Format,
    /// Whether it is an input or an output of the design, rather than of a loop's body.
    pub is_port: bool,
    /// A loop takes one pixel at a time.
    pub feeds_loop: bool,
}

impl Layer<'_> {
    /// Of its first operand.
    pub fn input(&self) -> Shape {
        self.operands.first().map_or(self.output, |operand| operand.shape)
    }

    pub fn axes(&self) -> [Axis; 2] {
        self.window.map_or([Axis::POINT; 2], |window| [window.rows, window.columns])
    }

    pub fn activations(&self, engine: Engine) -> [Option<&Activation<'_>>; 2] {
        let [first, second] = self.activations.each_ref().map(Option::as_ref);
        match (&self.core, engine) {
            (Core::Matrix(matrix), Engine::Array(datapath)) => {
                [matrix.sums(datapath).activation.as_ref(), second]
            }
            _ => [first, second],
        }
    }

    /// Whether it reads one pixel as a whole frame.
    pub fn unflattens(&self) -> bool {
        matches!(self.core, Core::Pass)
            && self.window.is_none()
            && self.input().pixels() < self.output.pixels()
    }

    pub fn macs(&self) -> u64 {
        let each_pixel = match &self.core {
            Core::Matrix(matrix) => matrix.weights.len() as u64,
            Core::Recurrence(cell) => cell.layers.iter().map(Layer::macs).sum(),
            _ => 0,
        };
        each_pixel * self.output.pixels() as u64
    }

    pub fn operation(&self) -> String {
        let kernel = self.axes().map(|axis| axis.kernel).iter().join("x");
        match &self.core {
            Core::Input => "input".into(),
            Core::Output => "output".into(),
            Core::Pass if self.window.is_some() => "flatten".into(),
            Core::Pass if self.unflattens() => "unflatten".into(),
            Core::Pass => "activation".into(),
            Core::Matrix(matrix) => match matrix.groups {
                1 if self.output.pixels() == 1 => "dense".into(),
                1 => format!("conv {kernel}"),
                groups if groups == self.input().channels => format!("depthwise {kernel}"),
                _ => format!("grouped conv {kernel}"),
            },
            Core::Pool(Reduce::Max) => format!("max pool {kernel}"),
            Core::Pool(Reduce::Sum) => format!("sum pool {kernel}"),
            Core::Join(join) => join.to_string(),
            Core::Fold(Fold::Sum) => "channel sum".into(),
            Core::Fold(Fold::Greatest(1)) => "channel max".into(),
            Core::Fold(Fold::Places(1)) => "argmax".into(),
            Core::Fold(fold) => format!("top {}", fold.results()),
            Core::Concat => "concat".into(),
            Core::Reorder(_) => "reorder".into(),
            Core::Recurrence(_) => "recurrence".into(),
            Core::Custom(_) => "custom".into(),
        }
    }
}
