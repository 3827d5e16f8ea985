//! Arithmetic between computed tensors, and along their axes.

use itertools::Itertools;

use super::{Composed, Composer, invalid};
use crate::integer::Fold;
use crate::scalar::{Combine, Curve, Step};
use crate::source::{NodeId, Op};
use crate::{Diagnostic, limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Join {
    Add,
    Sub,
    Mul,
    Div,
    Max,
    Min,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Sum,
    Mean,
    Max,
    Min,
}

/// The shape to which all of these broadcast.
pub fn common_shape(shapes: &[&[usize]]) -> Result<Vec<usize>, Diagnostic> {
    let mut common = vec![1; shapes.iter().map(|shape| shape.len()).max().unwrap_or(0)];
    for shape in shapes {
        for (common, &size) in common.iter_mut().rev().zip(shape.iter().rev()) {
            if *common == 1 {
                *common = size;
            } else if size != 1 && size != *common {
                return Err(invalid(format!("the shapes {shapes:?} do not broadcast together")));
            }
        }
    }
    limits::elements(&common)?;
    Ok(common)
}

impl Composer<'_> {
    pub fn negate(&mut self, x: NodeId) -> Composed {
        self.steps(x, vec![Step::Mul(-1.0)])
    }

    /// Of two computed tensors, which broadcast together as in NumPy.
    pub fn join(&mut self, join: Join, a: NodeId, b: NodeId) -> Composed {
        let (combine, b) = match join {
            Join::Add => (Combine::Add, b),
            Join::Sub => (Combine::Add, self.negate(b)?),
            Join::Mul => (Combine::Mul, b),
            Join::Div => (Combine::Mul, self.steps(b, vec![Step::Curve(Curve::RECIPROCAL)])?),
            Join::Max => (Combine::Max, b),
            Join::Min => {
                let (a, b) = (self.negate(a)?, self.negate(b)?);
                let greatest = self.join(Join::Max, a, b)?;
                return self.negate(greatest);
            }
        };
        let shape = common_shape(&[&self.shape(a), &self.shape(b)])?;
        let operands = [self.broadcast(a, &shape)?, self.broadcast(b, &shape)?];
        self.push(Op::Combine(combine), &operands)
    }

    /// Of one or more, from left to right.
    pub fn join_all(&mut self, join: Join, operands: &[NodeId]) -> Composed {
        match *operands {
            [] => Err(invalid("it has no inputs")),
            [only] => Ok(only),
            [first, ref middle @ .., last] => {
                let partial =
                    middle.iter().zip(1..).try_fold(first, |partial, (&next, count)| {
                        self.part(&format!("partial{count}")).join(join, partial, next)
                    })?;
                self.join(join, partial, last)
            }
        }
    }

    /// Over these axes, each of which stays with one entry.
    pub fn reduce(&mut self, x: NodeId, axes: &[usize], reduction: Reduction) -> Composed {
        let lengths: Vec<_> =
            axes.iter().unique().map(|&axis| self.length(x, axis)).try_collect()?;
        let fold = match reduction {
            Reduction::Sum => Fold::Sum,
            Reduction::Max => Fold::Greatest(1),
            Reduction::Mean => {
                let sum = self.reduce(x, axes, Reduction::Sum)?;
                return self.steps(sum, vec![Step::Div(lengths.iter().product::<usize>() as f64)]);
            }
            Reduction::Min => {
                let negated = self.negate(x)?;
                let greatest = self.reduce(negated, axes, Reduction::Max)?;
                return self.negate(greatest);
            }
        };
        // A stream's columns arrive before its rows.
        let shape = self.shape(x);
        let long = axes.iter().copied().unique().filter(|&axis| shape[axis] > 1);
        let long = long.sorted().collect_vec();
        let Some((&last, earlier)) = long.split_first() else { return Ok(x) };
        let partial = earlier.iter().rev().try_fold(x, |x, &axis| {
            self.part(&format!("axis{axis}")).push(Op::Fold { axis, fold }, &[x])
        })?;
        self.push(Op::Fold { axis: last, fold }, &[partial])
    }

    /// Not the logarithm of a softmax, whose small values would have too few bits.
    pub fn log_softmax(&mut self, x: NodeId, axis: usize) -> Composed {
        let peak = self.part("peak").reduce(x, &[axis], Reduction::Max)?;
        let shifted = self.part("shifted").join(Join::Sub, x, peak)?;
        let powers = self.part("powers").steps(shifted, vec![Step::Curve(Curve::Exp)])?;
        let sum = self.part("sum").reduce(powers, &[axis], Reduction::Sum)?;
        // The peak's own power is 1, whatever rounding makes of it.
        let log = self.part("log").steps(sum, vec![Step::AtLeast(1.0), Step::Curve(Curve::Log)])?;
        self.join(Join::Sub, shifted, log)
    }

    /// Takes away the mean over these axes, and divides by the deviation.
    pub fn standardise(&mut self, x: NodeId, axes: &[usize], epsilon: f64) -> Composed {
        let mean = self.part("mean").reduce(x, axes, Reduction::Mean)?;
        let centred = self.part("centred").join(Join::Sub, x, mean)?;
        self.normalise(centred, axes, epsilon)
    }

    /// Divides by the root of `epsilon` plus the mean square over these axes.
    pub fn normalise(&mut self, x: NodeId, axes: &[usize], epsilon: f64) -> Composed {
        let squares = self.part("squares").steps(x, vec![Step::Curve(Curve::Power(2.0))])?;
        let mean = self.part("variance").reduce(squares, axes, Reduction::Mean)?;
        let inverse_root = vec![Step::Add(epsilon), Step::Curve(Curve::Power(-0.5))];
        let gain = self.part("gain").steps(mean, inverse_root)?;
        self.join(Join::Mul, x, gain)
    }
}
