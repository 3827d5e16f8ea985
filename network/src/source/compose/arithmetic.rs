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

impl Join {
    /// What a constant on the right does to the other operand. An infinite bound is none.
    pub fn with_right(self, constant: f64) -> Step {
        match self {
            Self::Add => Step::Add(constant),
            Self::Sub => Step::Add(-constant),
            Self::Mul => Step::Mul(constant),
            Self::Div => Step::Div(constant),
            Self::Max => Step::AtLeast(constant.clamp(f64::MIN, f64::INFINITY)),
            Self::Min => Step::AtMost(constant.clamp(f64::NEG_INFINITY, f64::MAX)),
        }
    }

    pub fn with_left(self, constant: f64) -> Vec<Step> {
        match self {
            Self::Sub => vec![Step::Mul(-1.0), Step::Add(constant)],
            Self::Div => vec![Step::Curve(Curve::RECIPROCAL), Step::Mul(constant)],
            _ => vec![self.with_right(constant)],
        }
    }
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

    /// As `standardise`, within each of some groups of the channels on `axis`.
    pub fn standardise_groups(
        &mut self,
        x: NodeId,
        axis: usize,
        groups: usize,
        epsilon: f64,
    ) -> Composed {
        let (shape, channels) = (self.shape(x), self.length(x, axis)?);
        if groups == 0 || !channels.is_multiple_of(groups) {
            return Err(invalid(format!("{groups} groups do not divide the shape {shape:?}")));
        }
        let [before, after] = [&shape[1..axis], &shape[axis + 1..]].map(|it| it.iter().product());
        let grouped = self.reshape(x, &[shape[0], before, groups, channels / groups, after])?;
        let y = self.standardise(grouped, &[1, 3, 4], epsilon)?;
        self.reshape(y, &shape)
    }

    /// Divides by the norm of this order over these axes. The sum within it is at least `floor`.
    pub fn unit_length(&mut self, x: NodeId, axes: &[usize], order: u8, floor: f64) -> Composed {
        let term = if order == 1 { Curve::Abs } else { Curve::Power(order.into()) };
        let terms = self.part("terms").steps(x, vec![Step::Curve(term)])?;
        let sum = self.part("sum").reduce(terms, axes, Reduction::Sum)?;
        let root = Step::Curve(Curve::Power(-1.0 / f64::from(order)));
        let gain = self.part("gain").steps(sum, vec![Step::AtLeast(floor), root])?;
        self.join(Join::Mul, x, gain)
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
