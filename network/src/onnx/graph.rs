//! The walk over an ONNX graph, which imports every node that it can and reports all the others.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use itertools::Itertools;

use super::attributes::Attributes;
use super::call::Call;
use super::constant::Constant;
use super::datatype::{FINN_DATATYPE, finn_format};
use super::ops;
use super::ports::{self, Output};
use super::proto::{self, DataType};
use super::value::{self, Failed, Failure, Imported, Slot, Value};
use crate::source::{NodeId, Op};
use crate::{Custom, Diagnostic, Diagnostics, Format, ImportSettings, Network, limits};

pub fn import(
    graph: &proto::Graph,
    opset: i64,
    folder: Option<&Path>,
    settings: &ImportSettings,
) -> Result<Network, Diagnostics> {
    let annotations = graph.quantization_annotation.iter().filter_map(|annotation| {
        Some((&*annotation.tensor_name, proto::entry(&annotation.entries, FINN_DATATYPE)?))
    });
    let outputs = ports::outputs(graph, &settings.outputs)?;
    let (nodes, needed) = ports::needed(graph, outputs.iter().map(|output| output.1));
    // Older exporters list every weight as an input too.
    let weights: HashSet<_> = graph.initializer.iter().map(|tensor| &tensor.name).collect();
    let inputs = graph.input.iter().filter(|input| !weights.contains(&input.name)).collect_vec();
    settings.check_input_names(&inputs.iter().map(|input| &*input.name).collect_vec())?;
    let (custom, is_cut) = (&settings.custom[..], !settings.outputs.is_empty());
    let datatypes = annotations.collect();
    let mut walk = Walk { opset, folder, custom, needed, datatypes, ..Walk::default() };
    walk.initialisers(graph);
    for input in inputs {
        if !is_cut || walk.needed.contains(&*input.name) {
            let stream = walk.input(input, settings);
            walk.define(&input.name, &input.name, stream, true);
        }
    }
    nodes.into_iter().for_each(|node| walk.node(node));
    walk.outputs(&outputs, is_cut);
    if !walk.errors.is_empty() {
        return Err(Diagnostics(walk.errors));
    }
    Ok(settings.finish(walk.network)?)
}

#[derive(Default)]
pub(super) struct Walk<'m> {
    opset: i64,
    folder: Option<&'m Path>,
    custom: &'m [Custom],
    pub needed: HashSet<&'m str>,
    datatypes: HashMap<&'m str, &'m str>,
    pub values: HashMap<&'m str, Slot>,
    /// How many nodes have had each name.
    names: HashMap<&'m str, usize>,
    constant_elements: usize,
    assumed_batch: bool,
    pub looped_nodes: usize,
    pub network: Network,
    pub errors: Vec<Diagnostic>,
}

impl<'m> Walk<'m> {
    /// Binds a tensor to its value, or to a mark that keeps its readers from failing in turn.
    pub fn define(&mut self, tensor: &'m str, at: &str, value: Imported, computed: bool) {
        let value = value.and_then(|value| {
            if let Value::Constant(constant) = &value {
                self.constant_elements += constant.values.len();
            }
            if self.values.contains_key(tensor) {
                return Err(damaged(format!("the tensor {tensor:?} is defined twice")).into());
            }
            Ok(value)
        });
        let slot = value.map_err(|failure| {
            self.report(failure, at);
            Failed { computed }
        });
        self.values.insert(tensor, slot);
    }

    fn report(&mut self, failure: Failure, at: &str) {
        if let Failure::Refused(diagnostic) = failure {
            self.errors.push(diagnostic.at(at));
        }
    }

    /// Stops all work once the constants so far are too large, and says so once.
    fn check_budget(&self) -> Imported<()> {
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

    pub fn initialisers(&mut self, graph: &'m proto::Graph) {
        for tensor in &graph.initializer {
            if self.needed.contains(&*tensor.name) {
                let constant = self.initialiser(tensor);
                self.define(&tensor.name, &tensor.name, constant, false);
            }
        }
    }

    fn initialiser(&self, tensor: &proto::Tensor) -> Imported {
        self.check_budget()?;
        let mut constant = Constant::decode(tensor, self.folder)?;
        // The values decide. An annotation that they contradict only fails to vouch for them.
        if let Ok(Some(format)) = self.annotation(&tensor.name) {
            constant.quantised = constant.values.iter().all(|&value| format.holds(value));
        }
        Ok(Value::Constant(constant))
    }

    fn input(&mut self, input: &proto::ValueInfo, settings: &ImportSettings) -> Imported {
        let tensor = input.r#type.as_ref().and_then(|kind| kind.tensor_type.as_ref());
        let tensor = tensor.ok_or_else(|| {
            Diagnostic::new("this input is not a tensor", "export the model with tensors as inputs")
        })?;
        let data_type = DataType::from_code(tensor.elem_type.into())?;
        let format = self.annotation(&input.name)?.or(data_type.range().map(Format::Integer));
        let fixed = |axis: &proto::Dimension| {
            axis.dim_value.and_then(|size| usize::try_from(size).ok()).filter(|&size| size > 0)
        };
        let stated = tensor.shape.as_ref().map(|shape| shape.dim.iter().map(fixed).collect_vec());
        let is_given = [&*input.name, ""].iter().any(|&x| settings.input_shapes.contains_key(x));
        self.assumed_batch |= !is_given && matches!(stated.as_deref(), Some([None, ..]));
        let shape = settings.input_shape(&input.name, stated)?;
        let id = self.network.push(&input.name, "Input", Op::Input { shape, format }, &[])?;
        Ok(Value::Stream(id, data_type))
    }

    pub fn node(&mut self, node: &'m proto::Node) {
        let name = self.unique_name(node);
        let is_stream = |tensor: &str| self.values.get(tensor).is_some_and(value::is_computed);
        let computed =
            ports::reads(node).into_iter().any(is_stream) && !ops::reads_only_shape(node);
        let earlier = self.network.order().len();
        let results = match node.op_type.as_str() {
            "If" if ops::is_standard(node) => self.branch(node, &name),
            "Loop" if ops::is_standard(node) => self.repeat(node, &name),
            _ => self.call(node, &name),
        };
        let added = (earlier..self.network.order().len()).map(NodeId::new);
        self.constant_elements +=
            added.map(|id| self.network[id].op.held_elements()).sum::<usize>();
        let results = results.map_err(|failure| self.report(failure, &name));
        for (index, tensor) in node.output.iter().enumerate() {
            if self.needed.contains(tensor.as_str()) {
                let value = match &results {
                    Ok(values) => values.get(index).cloned().ok_or_else(|| {
                        Failure::Refused(Diagnostic::new(
                            format!("output {index} of {} is not supported", node.op_type),
                            format!("export the model so that nothing reads {tensor:?}"),
                        ))
                    }),
                    Err(()) => Err(Failure::Upstream),
                };
                self.define(tensor, &name, value, computed);
            }
        }
    }

    fn call(&mut self, node: &'m proto::Node, name: &str) -> Imported<Vec<Value>> {
        let custom = self.custom.iter().find(|custom| custom.operator == node.op_type);
        let mut more = Vec::new();
        let first = if let Some(custom) = custom {
            self.read(node, name, |node| ops::custom(node, custom))?
        } else {
            let import = ops::find(node)?;
            self.read(node, name, |mut node| {
                let (first, call) = node.delegate(import)?;
                more = std::mem::take(&mut call.more_outputs);
                Ok(first)
            })?
        };
        Ok([first].into_iter().chain(more).collect())
    }

    /// Lets `import` read a node, and refuses any input that it leaves unread.
    pub fn read<T>(
        &mut self,
        node: &'m proto::Node,
        name: &str,
        import: impl FnOnce(Attributes) -> Imported<T>,
    ) -> Imported<T> {
        self.check_budget()?;
        let inputs = node.input.iter().map(|tensor| match tensor.as_str() {
            "" => Ok(None),
            tensor => self.slot(tensor).map(|slot| Some((tensor, slot))),
        });
        let inputs = inputs.try_collect()?;
        let mut call = Call::new(node, self.opset, name, inputs, &mut self.network);
        call.assumed_batch = self.assumed_batch;
        let result = import(Attributes::new(&mut call, self.folder))?;
        call.check_all_inputs_were_read()?;
        Ok(result)
    }

    /// Leaves out constants, such as the scale and bit width that come with a Brevitas
    /// `QuantTensor`, unless the user has asked for them.
    fn outputs(&mut self, outputs: &[Output], chosen: bool) {
        let (constant, computed): (Vec<Output>, Vec<_>) = outputs
            .iter()
            .partition(|output| matches!(self.values.get(output.1), Some(Ok(Value::Constant(_)))));
        if let Some(&(name, _)) = constant.first().filter(|_| chosen || computed.is_empty()) {
            let fault = if chosen {
                Diagnostic::new("this output is a constant", "choose one that depends on an input")
            } else {
                let cause = "this output is a constant, and no other depends on an input";
                Diagnostic::new(cause, "export a computed tensor too")
            };
            self.errors.push(fault.at(name));
        }
        for (name, tensor) in computed {
            let result = self.slot(tensor).and_then(|slot| match slot {
                Ok(Value::Stream(id, _)) => {
                    self.network.push(name, "Output", Op::Output, &[id]).map(drop)
                }
                _ => Ok(()),
            });
            self.errors.extend(result.err().map(|error| error.at(name)));
        }
    }

    pub fn slot(&self, tensor: &str) -> Result<Slot, Diagnostic> {
        let undefined = || damaged(format!("nothing before it yields the tensor {tensor:?}"));
        self.values.get(tensor).cloned().ok_or_else(undefined)
    }

    /// The node's own name, or else its result's, with a number if another node has it too.
    fn unique_name(&mut self, node: &'m proto::Node) -> String {
        let mut names = [&node.name].into_iter().chain(&node.output);
        let name = names.find(|name| !name.is_empty()).unwrap_or(&node.op_type);
        let uses = self.names.entry(name).or_default();
        *uses += 1;
        if *uses == 1 { name.clone() } else { format!("{name}#{uses}") }
    }
}

fn damaged(cause: String) -> Diagnostic {
    Diagnostic::new(cause, "export the model again, with its nodes in order of evaluation")
}
