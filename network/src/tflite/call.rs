//! One operator with its operands.

use std::cell::RefCell;

use ndarray::ArrayD;

use super::grid::{Bounds, Grid};
use super::options::Options;
use super::schema::{Graph, Operator, Tensor};
use super::{damaged, not_exact};
use crate::Diagnostic;
use crate::scalar::Step;
use crate::source::compose::{Composed, Composer};
use crate::source::{NodeId, Op};
use crate::tensorflow::{Operand, axes};

#[derive(Clone, Debug)]
pub enum Value {
    Stream(NodeId),
    Constant(ArrayD<f64>),
    /// What `SPACE_TO_BATCH_ND` makes of this stream, with a block size for each axis. It is
    /// never built: the convolution that reads it is a dilated one on the stream itself.
    Phased(NodeId, Vec<usize>),
}

pub type Imported = Result<Vec<Value>, Diagnostic>;

pub fn one(x: NodeId) -> Imported {
    Ok(vec![Value::Stream(x)])
}

pub struct Call<'m> {
    pub graph: &'m Graph<'m>,
    pub operator: &'m Operator<'m>,
    pub inputs: Vec<Option<Value>>,
    /// If all inputs are constants, the operator is imported into a network of its own, which is
    /// then run. These are the values of that network's inputs.
    pub folded: Option<RefCell<Vec<ArrayD<f64>>>>,
}

impl Call<'_> {
    pub fn options<T: Options>(&self) -> Result<T, Diagnostic> {
        T::of(self.operator)
    }

    pub fn has(&self, input: usize) -> bool {
        self.value(input).is_ok()
    }

    pub fn value(&self, input: usize) -> Result<&Value, Diagnostic> {
        self.inputs.get(input).and_then(Option::as_ref).ok_or_else(|| absent(input))
    }

    pub fn tensor(&self, input: usize) -> Result<&Tensor<'_>, Diagnostic> {
        let index = self.operator.inputs.get(input).copied().flatten();
        Ok(&self.graph.tensors[index.ok_or_else(|| absent(input))?])
    }

    /// The first output, which every imported operator has.
    pub fn result(&self) -> &Tensor<'_> {
        &self.graph.tensors[self.operator.outputs[0]]
    }

    pub fn operand(&self, c: &mut Composer, input: usize) -> Result<Operand, Diagnostic> {
        match (self.value(input)?, &self.folded) {
            (&Value::Stream(x), _) => Ok(Operand::Stream(x)),
            // One stream is enough, and a constant divisor is exact.
            (Value::Constant(values), Some(folded))
                if folded.borrow().is_empty() && !values.is_empty() =>
            {
                folded.borrow_mut().push(values.clone());
                let op = Op::Input { shape: values.shape().to_vec(), format: None };
                c.push(op, &[]).map(Operand::Stream)
            }
            (Value::Constant(values), _) => Ok(Operand::Constant(values.clone())),
            (Value::Phased(..), _) => Err(still_phased()),
        }
    }

    pub fn stream(&self, c: &mut Composer, input: usize) -> Composed {
        match self.operand(c, input)? {
            Operand::Stream(x) => Ok(x),
            Operand::Constant(_) => Err(Diagnostic::new(
                format!("its input {input} is a constant, and another is computed"),
                "change the model so that the data is computed, and the other inputs are constants",
            )),
        }
    }

    pub fn constant(&self, input: usize) -> Result<&ArrayD<f64>, Diagnostic> {
        match self.value(input)? {
            Value::Constant(values) => Ok(values),
            _ => Err(Diagnostic::new(
                format!("its input {input}, {:?}, is not a constant", self.tensor(input)?.name),
                "change the model so that this input does not depend on the data",
            )),
        }
    }

    /// A constant's real values, whether or not it is quantised.
    pub fn reals(&self, input: usize) -> Result<ArrayD<f64>, Diagnostic> {
        self.tensor(input)?.dequantise(self.constant(input)?.clone())
    }

    pub fn integers(&self, input: usize) -> Result<Vec<i64>, Diagnostic> {
        // Far past any size, and far from overflow.
        let whole = |&value: &f64| (value as i64).clamp(-1 << 40, 1 << 40);
        Ok(self.constant(input)?.iter().map(whole).collect())
    }

    pub fn integer(&self, input: usize) -> Result<i64, Diagnostic> {
        match self.integers(input)?[..] {
            [only] => Ok(only),
            _ => Err(damaged(format!("input {input} is not one number"))),
        }
    }

    pub fn sizes(&self, input: usize) -> Result<Vec<usize>, Diagnostic> {
        axes::sizes(&self.integers(input)?)
    }

    /// The grids of these inputs and of the output, unless none is quantised.
    pub fn grids<const N: usize>(
        &self,
        inputs: [usize; N],
    ) -> Result<Option<([Grid; N], Grid)>, Diagnostic> {
        let grids = inputs.iter().map(|&input| self.tensor(input)?.grid());
        let grids: Vec<_> = grids.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();
        match (grids.len(), grids.try_into(), self.result().grid()?) {
            (0, _, None) => Ok(None),
            (_, Ok(inputs), Some(output)) => Ok(Some((inputs, output))),
            _ => Err(not_exact("a mix of quantised and other tensors")),
        }
    }

    pub fn require_float(&self) -> Result<(), Diagnostic> {
        match self.result().grid()? {
            Some(_) => Err(not_exact(format!("a quantised {}", self.operator.kind))),
            None => Ok(()),
        }
    }

    /// What turns an input's value into the output's, where the kernel copies the codes.
    pub fn shift(&self, input: usize) -> Result<f64, Diagnostic> {
        let zero = |tensor: &Tensor| Ok(tensor.grid()?.map_or(0, |grid| grid.zero));
        let zeros: [Result<i64, Diagnostic>; 2] = [zero(self.tensor(input)?), zero(self.result())];
        let [old, new] = zeros;
        Ok((old? - new?) as f64)
    }

    /// An input whose codes the kernel copies.
    pub fn copied(&self, c: &mut Composer, input: usize) -> Result<Operand, Diagnostic> {
        let shift = self.shift(input)?;
        match self.operand(c, input)? {
            Operand::Stream(x) => c.steps(x, vec![Step::Add(shift)]).map(Operand::Stream),
            Operand::Constant(values) => Ok(Operand::Constant(values + shift)),
        }
    }

    pub fn data(&self, c: &mut Composer, input: usize) -> Composed {
        let x = self.stream(c, input)?;
        c.steps(x, vec![Step::Add(self.shift(input)?)])
    }

    /// A fused activation on values that are the output's already.
    pub fn clamp(&self, c: &mut Composer, x: NodeId, activation: i8) -> Composed {
        match (Bounds::fused(activation)?, self.result().grid()?) {
            (Bounds::NONE, _) => Ok(x),
            (bounds, Some(grid)) => grid.settle(c, x, Vec::new(), bounds),
            (bounds, None) => c.steps(x, bounds.steps()),
        }
    }
}

fn absent(input: usize) -> Diagnostic {
    damaged(format!("input {input} is absent"))
}

pub fn still_phased() -> Diagnostic {
    Diagnostic::new(
        "only a convolution can stand between SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND",
        "use dilation in convolutions alone",
    )
}
