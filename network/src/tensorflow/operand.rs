//! Operations whose operands may be computed or constant.

use itertools::Itertools;
use ndarray::{ArrayD, Axis, Slice, Zip};

use crate::scalar::{self, Step};
use crate::source::compose::{Composed, Composer, Join, common_shape, compact, invalid};
use crate::source::{Functions, NodeId};
use crate::{Diagnostic, limits};

#[derive(Clone, Debug)]
pub enum Operand {
    Stream(NodeId),
    Constant(ArrayD<f64>),
}

impl Operand {
    pub fn shape(&self, c: &Composer) -> Vec<usize> {
        match self {
            Self::Stream(x) => c.shape(*x),
            Self::Constant(values) => values.shape().to_vec(),
        }
    }
}

/// Applies to each element the steps for the constant that it meets.
pub fn per_element(
    c: &mut Composer,
    x: NodeId,
    constants: &ArrayD<f64>,
    steps: impl Fn(f64) -> Vec<Step>,
) -> Composed {
    let shape = common_shape(&[&c.shape(x), constants.shape()])?;
    let x = c.broadcast(x, &shape)?;
    let constants = compact(constants.clone());
    if constants.len() > limits::CHANNELS {
        return Err(limits::exceeded("a scale or a bias", limits::CHANNELS, "elements"));
    }
    let functions: Functions = constants.map(|&constant| scalar::effective(steps(constant)));
    c.pointwise(x, functions)
}

/// The operands broadcast together, as in NumPy.
pub fn arithmetic(c: &mut Composer, join: Join, a: &Operand, b: &Operand) -> Composed {
    match (a, b) {
        (&Operand::Stream(a), &Operand::Stream(b)) => c.join(join, a, b),
        (&Operand::Stream(x), Operand::Constant(right)) => {
            per_element(c, x, right, |constant| vec![join.with_right(constant)])
        }
        (Operand::Constant(left), &Operand::Stream(x)) => {
            per_element(c, x, left, |constant| join.with_left(constant))
        }
        _ => Err(all_constant()),
    }
}

/// A constant part is zeros to which its values are added.
pub fn concat(c: &mut Composer, parts: &[Operand], axis: usize) -> Composed {
    let streams = parts.iter().filter_map(|part| match part {
        Operand::Stream(x) => Some(*x),
        Operand::Constant(_) => None,
    });
    let streams = streams.collect_vec();
    if streams.is_empty() {
        return Err(all_constant());
    }
    let joined = c.concat(&streams, axis)?;
    if streams.len() == parts.len() {
        return Ok(joined);
    }
    let mut shape = c.shape(joined);
    let others = |shape: &[usize]| [&shape[..axis], &shape[axis + 1..]].concat();
    let suits = |part: &[usize]| part.len() > axis && others(part) == others(&shape);
    let shapes = parts.iter().map(|part| part.shape(c)).collect_vec();
    if !shapes.iter().all(|part| suits(part)) {
        return Err(invalid(format!("the shapes {shapes:?} cannot be joined along axis {axis}")));
    }
    shape[axis] = shapes.iter().map(|part| part[axis]).sum();
    limits::elements(&shape)?;
    let (mut terms, mut indices, mut computed) = (ArrayD::zeros(shape), Vec::new(), 0..);
    for (part, shape) in parts.iter().zip(&shapes) {
        let span = indices.len()..indices.len() + shape[axis];
        if let Operand::Constant(values) = part {
            indices.resize(span.end, None);
            let place = terms.slice_axis_mut(Axis(axis), Slice::from(span));
            Zip::from(place).and(values).for_each(|term, &value| *term = value);
        } else {
            indices.extend(computed.by_ref().take(span.len()).map(Some));
        }
    }
    let spaced = c.select(joined, axis, indices)?;
    per_element(c, spaced, &terms, |term| vec![Step::Add(term)])
}

fn all_constant() -> Diagnostic {
    Diagnostic::new(
        "none of its operands depends on an input",
        "compute this constant before building the model",
    )
}
