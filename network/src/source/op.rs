//! The operations of the source graph.

use ndarray::ArrayD;

use super::{Network, Weights};
use crate::integer::{Axis, Fold};
use crate::scalar::{Combine, Step};
use crate::{Custom, Format};

/// A scalar function for each element of a tensor, to whose shape the array broadcasts.
pub type Functions = ArrayD<Vec<Step>>;

#[derive(Clone, Debug)]
pub enum Op {
    /// `format` is the model's promise that the input takes no other values.
    Input {
        shape: Vec<usize>,
        format: Option<Format>,
    },
    /// Passes its operand through.
    Output,
    /// Bias, normalisation, activation and arithmetic with constants.
    Pointwise(Functions),
    Quantise(Quantiser),
    Conv(Conv),
    /// Multiplies the last axis by a matrix.
    Dense(Weights),
    /// Over `batch x channels x` one or two spatial axes. Padding never wins.
    MaxPool(Vec<Axis>),
    /// As `MaxPool`, padded with zeros.
    SumPool(Vec<Axis>),
    /// Of two tensors of one shape.
    Combine(Combine),
    /// Along one axis, which stays.
    Fold {
        axis: usize,
        fold: Fold,
    },
    /// Along this axis.
    Softmax(usize),
    /// Of all its operands, along this axis.
    Concat(usize),
    /// Takes these entries of an axis, and zeros for the absent ones: any slice, padding,
    /// repetition or broadcast.
    Select {
        axis: usize,
        indices: Vec<Option<usize>>,
    },
    Reshape(Vec<usize>),
    /// Axis `i` of the result is axis `permutation[i]` of the operand.
    Transpose(Vec<usize>),
    Recurrence(Box<Recurrence>),
    Custom(Custom),
}

/// Runs `body` once for each step of its operands, which are `1 x steps x features`, and yields
/// one of the states after each, likewise.
#[derive(Clone, Debug)]
pub struct Recurrence {
    /// Its inputs are a step of each operand and then the states, and its outputs the next states.
    /// Each is `1 x features`.
    pub body: Network,
    /// The states before the first step.
    pub initial: Vec<Vec<f64>>,
    pub yields: usize,
}

impl Op {
    /// Its memory, in about the size of a constant: a small file can ask for far more than it has.
    pub fn held_elements(&self) -> usize {
        match self {
            Self::Pointwise(functions) => functions.iter().map(|steps| steps.len() + 1).sum(),
            Self::Select { indices, .. } => 2 * indices.len(),
            _ => self.weights().map_or(0, |weights| weights.dim().0 * weights.dim().1),
        }
    }

    pub fn weights(&self) -> Option<&Weights> {
        match self {
            Self::Conv(Conv { weights, .. }) | Self::Dense(weights) => Some(weights),
            _ => None,
        }
    }
}

/// Takes each value to a whole code, and that code back to a value.
#[derive(Clone, Debug)]
pub struct Quantiser {
    pub encode: Functions,
    pub decode: Functions,
    pub format: Option<Format>,
}

/// Over `batch x channels x` one or two spatial axes, padded with zeros.
#[derive(Clone, Debug)]
pub struct Conv {
    pub axes: Vec<Axis>,
    pub groups: usize,
    /// Columns run over a group's channels, and within each over the taps, row by row.
    pub weights: Weights,
}
