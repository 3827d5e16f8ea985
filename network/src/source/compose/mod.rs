//! Composite layers, built from the source graph's few operations, for any format's importer.
//!
//! Images are `batch x channels x` spatial axes. Errors name no node: the importer adds that.

mod arithmetic;
mod hoist;
mod pools;
mod recurrent;
mod resize;
mod spread;
mod views;

use ndarray::{ArrayD, Axis};

pub use arithmetic::{Join, Reduction, common_shape};
pub use pools::{same_padding, with_partial_window};
pub use recurrent::{Cell, Gate, Recurrent};
pub use resize::{Coordinates, Interpolation, Nearest, Stretch};
pub use spread::Spread;
pub use views::{BlockOrder, Fill, python_slice};

use super::{Functions, Network, NodeId, Op};
use crate::Diagnostic;
use crate::scalar::{self, Step};

/// A constant this low is a mask: it stands for minus infinity.
pub const MASKED: f64 = -1e8;

pub type Composed = Result<NodeId, Diagnostic>;

/// Appends the parts of one node of a model. A step that would change nothing appends nothing.
pub struct Composer<'n> {
    network: &'n mut Network,
    name: String,
    operator: &'n str,
}

impl<'n> Composer<'n> {
    pub fn new(network: &'n mut Network, name: &str, operator: &'n str) -> Self {
        Self { network, name: name.into(), operator }
    }

    /// Names what it appends `name/part`, which tells one layer's hardware stages apart.
    pub fn part(&mut self, part: &str) -> Composer<'_> {
        let name = format!("{}/{part}", self.name);
        Composer { network: self.network, name, operator: self.operator }
    }

    pub fn shape(&self, x: NodeId) -> Vec<usize> {
        self.network[x].shape.clone()
    }

    pub fn push(&mut self, op: Op, operands: &[NodeId]) -> Composed {
        self.network.push(&self.name, self.operator, op, operands)
    }

    /// The same steps on every element.
    pub fn steps(&mut self, x: NodeId, steps: Vec<Step>) -> Composed {
        self.pointwise(x, ndarray::arr0(scalar::effective(steps)).into_dyn())
    }

    /// Steps for each entry of one axis.
    pub fn steps_along(
        &mut self,
        x: NodeId,
        axis: usize,
        steps: impl IntoIterator<Item = Vec<Step>>,
    ) -> Composed {
        let rank = self.shape(x).len();
        self.pointwise(x, along(steps.into_iter().map(scalar::effective), axis, rank))
    }

    /// Adds a constant to each entry of one axis.
    pub fn bias(&mut self, x: NodeId, axis: usize, bias: &[f64]) -> Composed {
        self.steps_along(x, axis, bias.iter().map(|&term| vec![Step::Add(term)]))
    }

    /// The tensor and the functions broadcast together, as in NumPy.
    pub fn pointwise(&mut self, x: NodeId, functions: Functions) -> Composed {
        let shape = common_shape(&[&self.shape(x), functions.shape()])?;
        let x = self.broadcast(x, &shape)?;
        if functions.iter().all(Vec::is_empty) {
            return Ok(x);
        }
        self.push(Op::Pointwise(compact(functions)), &[x])
    }

    fn length(&self, x: NodeId, axis: usize) -> Result<usize, Diagnostic> {
        let shape = &self.network[x].shape;
        let length = shape.get(axis).copied();
        length.ok_or_else(|| invalid(format!("a tensor of shape {shape:?} has no axis {axis}")))
    }
}

/// Lays a list along one axis of a tensor of this rank.
pub fn along<T>(list: impl IntoIterator<Item = T>, axis: usize, rank: usize) -> ArrayD<T> {
    let list = ndarray::Array::from_iter(list).into_dyn();
    (axis + 1..rank).fold(list, |array, _| array.insert_axis(Axis(1)))
}

/// The array with one entry on each axis along which nothing changes.
pub fn compact<T: Clone + PartialEq>(mut array: ArrayD<T>) -> ArrayD<T> {
    for axis in (0..array.ndim()).map(Axis) {
        let is_even = |lane: ndarray::ArrayView1<T>| lane.iter().all(|x| *x == lane[0]);
        if array.len_of(axis) > 1 && array.lanes(axis).into_iter().all(is_even) {
            array = array.select(axis, &[0]);
        }
    }
    array
}

/// A layer that its own framework would not accept either.
pub fn invalid(cause: impl Into<String>) -> Diagnostic {
    Diagnostic::new(cause, "check that the model runs in its own framework, and export it again")
}
