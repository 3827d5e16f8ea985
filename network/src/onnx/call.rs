//! What an operator's importer works with: the node's inputs, and the network so far.

use super::attributes::missing;
use super::constant::Constant;
use super::proto;
use crate::source::{NodeId, Op};
use crate::{Diagnostic, Network, limits};

/// Multiply-accumulates that the folding of one node may take.
const FOLDED_MACS: usize = 1 << 32;

#[derive(Clone, Debug)]
pub enum Value {
    Constant(Constant),
    /// Computed from the model's inputs.
    Stream(NodeId),
    /// A stream with zeros before and after each spatial axis, which only a convolution can read.
    Padded {
        stream: NodeId,
        pads: Vec<[usize; 2]>,
    },
    /// Its producer was refused; `computed` says that it would have been a stream.
    Failed {
        computed: bool,
    },
}

impl Value {
    pub fn is_computed(&self) -> bool {
        matches!(self, Self::Stream(_) | Self::Padded { .. } | Self::Failed { computed: true })
    }
}

pub enum Failure {
    Refused(Diagnostic),
    /// An earlier node was refused, and has been reported.
    Upstream,
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Refused(diagnostic)
    }
}

pub type Imported<T = Value> = Result<T, Failure>;

pub struct Call<'m> {
    pub node: &'m proto::Node,
    name: &'m str,
    /// Each is taken when read, so what remains was overlooked.
    inputs: Vec<Option<Value>>,
    network: &'m mut Network,
}

impl<'m> Call<'m> {
    pub fn new(
        node: &'m proto::Node,
        name: &'m str,
        inputs: Vec<Option<Value>>,
        network: &'m mut Network,
    ) -> Self {
        Self { node, name, inputs, network }
    }

    pub fn arity(&self) -> usize {
        self.inputs.len()
    }

    pub fn has(&self, index: usize) -> bool {
        matches!(self.inputs.get(index), Some(Some(_)))
    }

    pub fn is_computed(&self, index: usize) -> bool {
        matches!(self.inputs.get(index), Some(Some(value)) if value.is_computed())
    }

    /// Any value, even one with infinities.
    pub fn unchecked(&mut self, index: usize) -> Imported {
        match self.inputs.get_mut(index).and_then(Option::take) {
            Some(Value::Failed { .. }) => Err(Failure::Upstream),
            Some(Value::Padded { .. }) => Err(lone_pad().into()),
            Some(value) => Ok(value),
            None => Err(missing(&format!("input {index}")).into()),
        }
    }

    /// A stream, or a finite constant.
    pub fn value(&mut self, index: usize) -> Imported {
        if self.is_computed(index) {
            return self.unchecked(index);
        }
        self.constant(index).map(Value::Constant)
    }

    /// As `value`, with the zeros that a `Pad` has put around each spatial axis.
    pub fn padded(&mut self, index: usize) -> Imported<(Value, Vec<[usize; 2]>)> {
        let is_padded = |value: &mut Value| matches!(value, Value::Padded { .. });
        match self.inputs.get_mut(index).and_then(|input| input.take_if(is_padded)) {
            Some(Value::Padded { stream, pads }) => Ok((Value::Stream(stream), pads)),
            _ => Ok((self.value(index)?, Vec::new())),
        }
    }

    /// A finite constant.
    pub fn constant(&mut self, index: usize) -> Imported<Constant> {
        let constant = self.bound(index)?;
        if constant.values.iter().any(|x| x.is_infinite()) {
            return Err(self.diverged(index, "an infinity"));
        }
        Ok(constant)
    }

    /// A constant in which infinities make sense.
    pub fn bound(&mut self, index: usize) -> Imported<Constant> {
        if self.is_computed(index) {
            let (operator, tensor) = (&self.node.op_type, &self.node.input[index]);
            return Err(Failure::Refused(Diagnostic::new(
                format!("{operator} is supported only where its input {tensor:?} is a constant"),
                "replace this node, or cut the model before it; see docs/models.md",
            )));
        }
        match self.unchecked(index)? {
            Value::Constant(constant) if !constant.values.iter().any(|x| x.is_nan()) => {
                Ok(constant)
            }
            _ => Err(self.diverged(index, "NaN")),
        }
    }

    pub fn optional(&mut self, index: usize) -> Imported<Option<Constant>> {
        self.has(index).then(|| self.constant(index)).transpose()
    }

    /// A list that older opsets give as an attribute, and newer ones as an input.
    pub fn ints(
        &mut self,
        index: usize,
        attribute: Option<Vec<i64>>,
    ) -> Imported<Option<Vec<i64>>> {
        if attribute.is_some() {
            return Ok(attribute);
        }
        Ok(self.optional(index)?.map(|list| list.values.iter().map(|&x| x as i64).collect()))
    }

    /// A constant whose elements are all the same number.
    pub fn scalar(&mut self, index: usize) -> Imported<f64> {
        let constant = self.constant(index)?;
        match constant.values.first() {
            Some(&first) if constant.values.iter().all(|&x| x == first) => Ok(first),
            _ => Err(Failure::Refused(Diagnostic::new(
                format!("its input {:?} is not a single number", self.node.input[index]),
                "use one value for the whole tensor",
            ))),
        }
    }

    /// Accepts an input that cannot change the result of inference.
    pub fn irrelevant(&mut self, index: usize) {
        self.inputs.get_mut(index).map(Option::take);
    }

    pub fn shape(&self, value: &Value) -> Vec<usize> {
        match value {
            Value::Constant(constant) => constant.shape().to_vec(),
            Value::Stream(id) => self.network[*id].shape.clone(),
            Value::Padded { .. } | Value::Failed { .. } => Vec::new(),
        }
    }

    /// Appends the operation to the network or, on a constant, folds it.
    pub fn apply(&mut self, op: Op, operand: &Value) -> Imported {
        match operand {
            Value::Constant(constant) => Ok(Value::Constant(fold(&op, constant)?)),
            Value::Stream(id) => self.push(op, &[*id]),
            Value::Padded { .. } => Err(lone_pad().into()),
            Value::Failed { .. } => Err(Failure::Upstream),
        }
    }

    pub fn push(&mut self, op: Op, operands: &[NodeId]) -> Imported {
        Ok(Value::Stream(self.network.push(self.name, &self.node.op_type, op, operands)?))
    }

    pub fn check_all_inputs_were_read(&self) -> Result<(), Diagnostic> {
        let Some(index) = self.inputs.iter().position(Option::is_some) else { return Ok(()) };
        let (operator, tensor) = (&self.node.op_type, &self.node.input[index]);
        Err(Diagnostic::new(
            format!("{operator} with {tensor:?} as input {index} is not supported"),
            "export the model without that input",
        ))
    }

    fn diverged(&self, index: usize, what: &str) -> Failure {
        Failure::Refused(Diagnostic::new(
            format!("its input {:?} holds {what}", self.node.input[index]),
            "training may have diverged; check the model's parameters and export it again",
        ))
    }
}

pub fn lone_pad() -> Diagnostic {
    Diagnostic::new(
        "a Pad is supported only on a computed tensor, where nothing but a Conv reads its result",
        "pad directly before a convolution, or with the pads of the layer itself",
    )
}

fn fold(op: &Op, x: &Constant) -> Result<Constant, Diagnostic> {
    let shape = op.shape(&[x.shape()])?;
    let work = [shape.iter().product(), op.weights().map_or(1, |weights| weights.dim().1)];
    if limits::product(&work, FOLDED_MACS).is_none() {
        return Err(limits::exceeded("a product of constants", FOLDED_MACS, "multiplications"));
    }
    Ok(match op {
        Op::Reshape(_) | Op::Transpose(_) => x.rearranged(op.evaluate(&[x.view()], &shape)),
        Op::Quantise(quantiser) => x.quantise(quantiser),
        _ => Constant::new(op.evaluate(&[x.stored().view()], &shape), x.data_type),
    })
}
