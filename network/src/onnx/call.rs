//! What an operator's importer works with: the node's inputs, and the network so far.

use super::attributes::missing;
use super::constant::Constant;
use super::proto::{self, DataType};
use super::value::{self, Failure, Imported, Slot, Value};
use crate::source::compose::{Composed, Composer};
use crate::source::{NodeId, Op};
use crate::{Diagnostic, Network};

/// Stands for minus infinity, with room in a float32 for the steps that follow.
const MASK: f64 = -1e30;

/// A tensor's name, and what it stands for.
pub type Input<'m> = Option<(&'m str, Slot)>;

pub struct Call<'m> {
    pub node: &'m proto::Node,
    /// Of the standard domain.
    pub opset: i64,
    name: String,
    /// Each is taken when read, so what remains was overlooked.
    inputs: Vec<Input<'m>>,
    /// The node's outputs after the first, as far as it yields them.
    pub more_outputs: Vec<Value>,
    /// Whether an input's open first axis was taken for a batch, with no word from the user.
    pub assumed_batch: bool,
    network: &'m mut Network,
}

impl<'m> Call<'m> {
    pub fn new(
        node: &'m proto::Node,
        opset: i64,
        name: &str,
        inputs: Vec<Input<'m>>,
        network: &'m mut Network,
    ) -> Self {
        let (name, more_outputs) = (name.into(), Vec::new());
        Self { node, opset, name, inputs, more_outputs, assumed_batch: false, network }
    }

    pub fn arity(&self) -> usize {
        self.inputs.len()
    }

    pub fn has(&self, index: usize) -> bool {
        matches!(self.inputs.get(index), Some(Some(_)))
    }

    pub fn is_computed(&self, index: usize) -> bool {
        matches!(self.inputs.get(index), Some(Some((_, slot))) if value::is_computed(slot))
    }

    /// Any value, even one with infinities.
    pub fn unchecked(&mut self, index: usize) -> Imported {
        let input = self.inputs.get_mut(index).and_then(Option::take);
        Ok(input.ok_or_else(|| missing(&format!("input {index}")))?.1?)
    }

    /// A stream, or a finite constant.
    pub fn value(&mut self, index: usize) -> Imported {
        if self.is_computed(index) {
            return self.unchecked(index);
        }
        self.constant(index).map(Value::Constant)
    }

    /// As `value`, but a constant may be a mask, whose minus infinity becomes a finite number.
    pub fn masking(&mut self, index: usize) -> Imported {
        let Some(Some((_, Ok(Value::Constant(constant))))) = self.inputs.get_mut(index) else {
            return self.value(index);
        };
        if constant.values.iter().any(|&x| x == f64::NEG_INFINITY) {
            constant.values.mapv_inplace(|x| if x == f64::NEG_INFINITY { MASK } else { x });
        }
        self.value(index)
    }

    /// All of one or more inputs.
    pub fn values(&mut self) -> Imported<Vec<Value>> {
        (0..self.arity().max(1)).map(|index| self.value(index)).collect()
    }

    /// A finite constant.
    pub fn constant(&mut self, index: usize) -> Imported<Constant> {
        let tensor = self.tensor(index);
        let constant = self.bound(index)?;
        if constant.values.iter().any(|x| x.is_infinite()) {
            return Err(diverged(tensor, "an infinity"));
        }
        Ok(constant)
    }

    /// A constant in which infinities make sense.
    pub fn bound(&mut self, index: usize) -> Imported<Constant> {
        let (operator, tensor) = (&self.node.op_type, self.tensor(index));
        if self.is_computed(index) {
            return Err(Failure::Refused(Diagnostic::new(
                format!("{operator} is supported only where its input {tensor:?} is a constant"),
                REPLACE_OR_CUT,
            )));
        }
        match self.unchecked(index)? {
            Value::Constant(constant) if !constant.values.iter().any(|x| x.is_nan()) => {
                Ok(constant)
            }
            _ => Err(diverged(tensor, "NaN")),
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
        let tensor = self.tensor(index);
        let constant = self.constant(index)?;
        match constant.values.first() {
            Some(&first) if constant.values.iter().all(|&x| x == first) => Ok(first),
            _ => Err(Failure::Refused(Diagnostic::new(
                format!("its input {tensor:?} is not a single number"),
                "use one value for the whole tensor",
            ))),
        }
    }

    /// Accepts an input that cannot change the result of inference.
    pub fn irrelevant(&mut self, index: usize) {
        self.inputs.get_mut(index).map(Option::take);
    }

    /// Gives the node other inputs, once it has read its own, for another operator's importer.
    pub fn rebind(&mut self, values: Vec<Value>) -> Result<(), Diagnostic> {
        self.check_all_inputs_were_read()?;
        self.inputs = values.into_iter().map(|value| Some(("dequantised", Ok(value)))).collect();
        Ok(())
    }

    pub fn shape(&self, value: &Value) -> Vec<usize> {
        match value {
            Value::Constant(constant) => constant.shape().to_vec(),
            Value::Stream(id, _) => self.network[*id].shape.clone(),
        }
    }

    /// Of an input that is still unread, and was not refused.
    pub fn rank(&self, index: usize) -> Option<usize> {
        let (_, slot) = self.inputs.get(index)?.as_ref()?;
        Some(self.shape(slot.as_ref().ok()?).len())
    }

    /// The operation that yields a stream, and its operands.
    pub fn producer(&self, id: NodeId) -> (&Op, Vec<NodeId>) {
        (&self.network[id].op, self.network.operands(id))
    }

    pub fn composer(&mut self) -> Composer<'_> {
        Composer::new(self.network, &self.name, &self.node.op_type)
    }

    /// Names what `build` appends after this part of the node.
    pub fn part<T>(&mut self, part: &str, build: impl FnOnce(&mut Self) -> T) -> T {
        let name = format!("{}/{part}", self.name);
        let whole = std::mem::replace(&mut self.name, name);
        let built = build(self);
        self.name = whole;
        built
    }

    /// Appends a layer to the network or, on a constant, folds it. The element type stays.
    pub fn build(
        &mut self,
        x: &Value,
        build: impl FnOnce(&mut Composer, NodeId) -> Composed,
    ) -> Imported {
        Ok(match *x {
            Value::Constant(ref constant) => Value::Constant(value::fold(constant, build)?),
            Value::Stream(id, data_type) => {
                Value::Stream(build(&mut self.composer(), id)?, data_type)
            }
        })
    }

    /// As `build`, for one operation.
    pub fn apply(&mut self, op: Op, x: &Value) -> Imported {
        let Value::Constant(constant) = x else {
            return self.build(x, |composer, x| composer.push(op, &[x]));
        };
        let shape = op.shape(&[constant.shape()])?;
        Ok(Value::Constant(match &op {
            // A list of sizes may be empty, which no network's input can be.
            Op::Reshape(_) => {
                let values = constant.values.to_shape(shape).map_err(Diagnostic::internal)?;
                constant.rearranged(values.into_owned())
            }
            Op::Transpose(permutation) => {
                constant.rearranged(constant.view().permuted_axes(&permutation[..]).to_owned())
            }
            Op::Quantise(quantiser) => constant.quantise(quantiser),
            _ => value::fold(constant, |composer, x| composer.push(op, &[x]))?,
        }))
    }

    /// An input that must be computed.
    pub fn stream(&mut self, index: usize) -> Imported<(NodeId, DataType)> {
        let (operator, tensor) = (&self.node.op_type, self.tensor(index));
        match self.value(index)? {
            Value::Stream(id, data_type) => Ok((id, data_type)),
            Value::Constant(_) => Err(Failure::Refused(Diagnostic::new(
                format!("{operator} is not supported where its input {tensor:?} is a constant"),
                "export the model with constant folding",
            ))),
        }
    }

    pub fn check_all_inputs_were_read(&self) -> Result<(), Diagnostic> {
        let Some(index) = self.inputs.iter().position(Option::is_some) else { return Ok(()) };
        let (operator, tensor) = (&self.node.op_type, self.tensor(index));
        Err(Diagnostic::new(
            format!("{operator} with {tensor:?} as input {index} is not supported"),
            "export the model without that input",
        ))
    }

    fn tensor(&self, index: usize) -> &'m str {
        self.inputs.get(index).and_then(Option::as_ref).map_or("", |input| input.0)
    }
}

pub const REPLACE_OR_CUT: &str =
    "replace this node, or cut the model before it with --outputs; see docs/models.md";

fn diverged(tensor: &str, what: &str) -> Failure {
    Failure::Refused(Diagnostic::new(
        format!("its input {tensor:?} holds {what}"),
        "training may have diverged; check the model's parameters and export it again",
    ))
}
