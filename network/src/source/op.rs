//! The operations of the source graph.

use ndarray::ArrayD;

use super::Weights;
use crate::Format;
use crate::integer::Axis;
use crate::scalar::Step;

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
    /// Of two tensors of one shape.
    Add,
    Reshape(Vec<usize>),
    /// Axis `i` of the result is axis `permutation[i]` of the operand.
    Transpose(Vec<usize>),
}

impl Op {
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
