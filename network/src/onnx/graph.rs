//! The walk over an ONNX graph, which imports every node that it can and reports all the others.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::attributes::Attributes;
use super::call::{Call, Failure, Value, lone_pad};
use super::constant::Constant;
use super::datatype::{FINN_DATATYPE, finn_format};
use super::ops;
use super::proto::{self, DataType};
use crate::source::Op;
use crate::{Diagnostic, Diagnostics, Format, Network, limits};

pub fn import(graph: &proto::Graph, folder: Option<&Path>) -> Result<Network, Diagnostics> {
    if graph.node.len() > limits::NODES {
        return Err(limits::exceeded("the model", limits::NODES, "nodes").into());
    }
    let annotations = graph.quantization_annotation.iter().filter_map(|annotation| {
        Some((&*annotation.tensor_name, proto::entry(&annotation.entries, FINN_DATATYPE)?))
    });
    let (nodes, needed) = needed(graph);
    let mut walk = Walk { folder, needed, datatypes: annotations.collect(), ..Walk::default() };
    for tensor in &graph.initializer {
        if walk.needed.contains(&*tensor.name) {
            let constant = walk.initialiser(tensor);
            walk.define(&tensor.name, &tensor.name, constant, false);
        }
    }
    for input in &graph.input {
        // Older exporters list every weight as an input too.
        if !graph.initializer.iter().any(|tensor| tensor.name == input.name) {
            let stream = walk.input(input);
            walk.define(&input.name, &input.name, stream, true);
        }
    }
    nodes.into_iter().for_each(|node| walk.node(node));
    walk.outputs(&graph.output);
    if !walk.errors.is_empty() {
        return Err(Diagnostics(walk.errors));
    }
    walk.network.verify()?;
    Ok(walk.network)
}

/// The nodes and the tensors on which some output depends.
fn needed(graph: &proto::Graph) -> (Vec<&proto::Node>, HashSet<&str>) {
    let producers: HashMap<&str, &proto::Node> = (graph.node.iter())
        .flat_map(|node| node.output.iter().map(move |tensor| (tensor.as_str(), node)))
        .collect();
    let mut tensors = HashSet::new();
    let mut pending: Vec<&String> = graph.output.iter().map(|output| &output.name).collect();
    while let Some(tensor) = pending.pop() {
        if !tensor.is_empty() && tensors.insert(tensor.as_str()) {
            pending.extend(producers.get(tensor.as_str()).iter().flat_map(|node| &node.input));
        }
    }
    let is_needed = |node: &&proto::Node| node.output.iter().any(|x| tensors.contains(x.as_str()));
    (graph.node.iter().filter(is_needed).collect(), tensors)
}

#[derive(Default)]
struct Walk<'m> {
    folder: Option<&'m Path>,
    needed: HashSet<&'m str>,
    datatypes: HashMap<&'m str, &'m str>,
    values: HashMap<&'m str, Value>,
    /// How many nodes have had each name.
    names: HashMap<&'m str, usize>,
    constant_elements: usize,
    network: Network,
    errors: Vec<Diagnostic>,
}

impl<'m> Walk<'m> {
    /// Binds a tensor to its value, or to a mark that keeps its readers from failing in turn.
    fn define(&mut self, tensor: &'m str, at: &str, value: Result<Value, Failure>, computed: bool) {
        let value = value.and_then(|value| {
            if let Value::Constant(constant) = &value {
                self.constant_elements += constant.values.len();
            }
            if self.values.contains_key(tensor) {
                return Err(damaged(format!("the tensor {tensor:?} is defined twice")).into());
            }
            Ok(value)
        });
        let value = value.unwrap_or_else(|failure| {
            if let Failure::Refused(diagnostic) = failure {
                self.errors.push(diagnostic.at(at));
            }
            Value::Failed { computed }
        });
        self.values.insert(tensor, value);
    }

    /// Stops all work once the constants so far are too large, and says so once.
    fn check_budget(&self) -> Result<(), Failure> {
        if self.constant_elements <= limits::CONSTANT_ELEMENTS {
            return Ok(());
        }
        let error = limits::exceeded("the sum of constants", limits::CONSTANT_ELEMENTS, "elements");
        let said = self.errors.iter().any(|earlier| earlier.cause == error.cause);
        Err(if said { Failure::Upstream } else { error.into() })
    }

    fn annotation(&self, tensor: &str) -> Result<Option<Format>, Diagnostic> {
        self.datatypes.get(tensor).map_or(Ok(None), |name| finn_format(name))
    }

    fn initialiser(&self, tensor: &proto::Tensor) -> Result<Value, Failure> {
        self.check_budget()?;
        let mut constant = Constant::decode(tensor, self.folder)?;
        // The values decide. An annotation that they contradict only fails to vouch for them.
        if let Ok(Some(format)) = self.annotation(&tensor.name) {
            constant.quantised = constant.values.iter().all(|&value| format.holds(value));
        }
        Ok(Value::Constant(constant))
    }

    fn input(&mut self, input: &proto::ValueInfo) -> Result<Value, Failure> {
        let tensor = input.r#type.as_ref().and_then(|kind| kind.tensor_type.as_ref());
        let Some(proto::TensorType { elem_type, shape: Some(shape) }) = tensor else {
            let help = "export the model with an example input";
            return Err(Diagnostic::new("this input has no shape", help).into());
        };
        let integers = DataType::from_code((*elem_type).into())?.range().map(Format::Integer);
        let format = self.annotation(&input.name)?.or(integers);
        let op = Op::Input { shape: input_shape(&shape.dim)?, format };
        Ok(Value::Stream(self.network.push(&input.name, "Input", op, &[])?))
    }

    fn node(&mut self, node: &'m proto::Node) {
        let name = self.unique_name(node);
        let reads_stream = |x: &String| self.values.get(x.as_str()).is_some_and(Value::is_computed);
        let computed = node.input.iter().any(reads_stream) && !ops::reads_only_shape(node);
        let mut result = self.call(node, &name);
        for extra in &node.output[1..] {
            if self.needed.contains(extra.as_str()) {
                self.values.insert(extra, Value::Failed { computed });
                result = result.and(Err(Failure::Refused(Diagnostic::new(
                    format!("only the first output of {} is supported", node.op_type),
                    format!("export the model so that nothing reads {extra:?}"),
                ))));
            }
        }
        self.define(&node.output[0], &name, result, computed);
    }

    fn call(&mut self, node: &proto::Node, name: &str) -> Result<Value, Failure> {
        let import = ops::find(node)?;
        self.check_budget()?;
        let inputs = node.input.iter().map(|tensor| match tensor.as_str() {
            "" => Ok(None),
            tensor => self.value(tensor).map(Some),
        });
        let inputs = inputs.collect::<Result<_, _>>()?;
        let mut call = Call::new(node, name, inputs, &mut self.network);
        let value = import(Attributes::new(&mut call, self.folder))?;
        call.check_all_inputs_were_read()?;
        Ok(value)
    }

    /// Leaves out constants, such as the scale and bit width that come with a Brevitas `QuantTensor`.
    fn outputs(&mut self, outputs: &[proto::ValueInfo]) {
        let is_constant = |name: &str| matches!(self.values.get(name), Some(Value::Constant(_)));
        let names = outputs.iter().map(|output| output.name.as_str());
        let (constant, computed): (Vec<_>, Vec<_>) = names.partition(|name| is_constant(name));
        if let ([first, ..], []) = (&constant[..], &computed[..]) {
            let cause = "this output is a constant, and no other depends on an input";
            self.errors.push(Diagnostic::new(cause, "export a computed tensor too").at(*first));
        }
        computed.into_iter().for_each(|tensor| self.output(tensor));
    }

    fn output(&mut self, tensor: &str) {
        let result = self.value(tensor).and_then(|value| match value {
            Value::Stream(id) => self.network.push(tensor, "Output", Op::Output, &[id]).map(drop),
            Value::Padded { .. } => Err(lone_pad()),
            Value::Constant(_) | Value::Failed { .. } => Ok(()),
        });
        self.errors.extend(result.err().map(|error| error.at(tensor)));
    }

    fn value(&self, tensor: &str) -> Result<Value, Diagnostic> {
        let undefined = || damaged(format!("nothing before it yields the tensor {tensor:?}"));
        self.values.get(tensor).cloned().ok_or_else(undefined)
    }

    /// The node's own name, or else its result's, with a number if another node has it too.
    fn unique_name(&mut self, node: &'m proto::Node) -> String {
        let name = if node.name.is_empty() { &node.output[0] } else { &node.name };
        let uses = self.names.entry(name).or_default();
        *uses += 1;
        if *uses == 1 { name.clone() } else { format!("{name}#{uses}") }
    }
}

/// An input's shape with a batch of one. A lone axis is no batch.
fn input_shape(axes: &[proto::Dimension]) -> Result<Vec<usize>, Diagnostic> {
    let size = |(index, axis): (usize, &proto::Dimension)| {
        let fixed = axis.dim_value.and_then(|size| usize::try_from(size).ok()).filter(|&n| n > 0);
        match (fixed, index == 0 && axes.len() > 1) {
            (None | Some(1), true) => Ok(1),
            (Some(size), false) => Ok(size),
            (Some(batch), true) => Err(Diagnostic::new(
                format!("this input has a fixed batch of {batch}"),
                "export the model with a batch of one, or a dynamic one, as its first axis",
            )),
            (None, false) => Err(Diagnostic::new(
                format!("axis {index} of this input has no fixed size"),
                "export the model with no dynamic axis but the batch",
            )),
        }
    };
    axes.iter().enumerate().map(size).collect()
}

fn damaged(cause: String) -> Diagnostic {
    Diagnostic::new(cause, "export the model again, with its nodes in order of evaluation")
}
