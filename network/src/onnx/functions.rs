//! Replaces each call of one of the model's own functions by that function's nodes.

use std::collections::HashMap;

use prost::Message;

use super::proto::{Attribute, Function, Graph, Node};
use crate::{Custom, Diagnostic, limits};

/// Calls within calls. Only a function that calls itself needs more.
const DEPTH: usize = 64;

/// A function that has the name of a `custom` operator stays a node.
pub fn inline(
    graph: &mut Graph,
    functions: &[Function],
    custom: &[Custom],
) -> Result<(), Diagnostic> {
    let functions = (functions.iter())
        .filter(|function| custom.iter().all(|custom| custom.operator != function.name))
        .map(|function| ([&*function.domain, &function.name, &function.overload], function));
    Inliner { functions: functions.collect(), visited: 0, bytes: 0 }.graph(graph, 0)
}

struct Inliner<'m> {
    functions: HashMap<[&'m str; 3], &'m Function>,
    visited: usize,
    /// Of the nodes that it has copied.
    bytes: u64,
}

impl Inliner<'_> {
    fn graph(&mut self, graph: &mut Graph, depth: usize) -> Result<(), Diagnostic> {
        let nodes = std::mem::take(&mut graph.node);
        nodes.into_iter().try_for_each(|node| self.node(node, depth, &mut graph.node))
    }

    fn node(
        &mut self,
        mut node: Node,
        depth: usize,
        nodes: &mut Vec<Node>,
    ) -> Result<(), Diagnostic> {
        self.visited += 1;
        if self.visited > limits::NODES {
            return Err(limits::exceeded("the model", limits::NODES, "nodes"));
        }
        if depth > DEPTH {
            return Err(limits::exceeded("the nesting of functions", DEPTH, "calls"));
        }
        let key = [&*node.domain, &node.op_type, &node.overload];
        let Some(&function) = self.functions.get(&key) else {
            for graph in node.attribute.iter_mut().filter_map(|attribute| attribute.g.as_mut()) {
                self.graph(graph, depth + 1)?;
            }
            nodes.push(node);
            return Ok(());
        };
        let scope = Scope { call: &node, function, number: self.visited };
        function.node.iter().try_for_each(|inner| {
            self.bytes += inner.encoded_len() as u64;
            if self.bytes > limits::FILE_BYTES {
                return Err(limits::exceeded(
                    "the model with its functions",
                    limits::FILE_BYTES,
                    "bytes",
                ));
            }
            let mut inner = inner.clone();
            scope.localise(&mut inner);
            self.node(inner, depth + 1, nodes)
        })
    }
}

/// One call of a function.
struct Scope<'m> {
    call: &'m Node,
    function: &'m Function,
    number: usize,
}

impl Scope<'_> {
    fn localise(&self, node: &mut Node) {
        let Self { call, .. } = self;
        let outer = if call.name.is_empty() { &call.op_type } else { &call.name };
        let inner = if node.name.is_empty() { &node.op_type } else { &node.name };
        node.name = format!("{outer}/{inner}");
        node.input.iter_mut().chain(&mut node.output).for_each(|tensor| self.rename(tensor));
        let attributes = std::mem::take(&mut node.attribute).into_iter();
        node.attribute = attributes.filter_map(|attribute| self.attribute(attribute)).collect();
    }

    fn attribute(&self, mut attribute: Attribute) -> Option<Attribute> {
        if let Some(graph) = &mut attribute.g {
            let ports = graph.input.iter_mut().chain(&mut graph.output).map(|port| &mut port.name);
            let constants = graph.initializer.iter_mut().map(|tensor| &mut tensor.name);
            ports.chain(constants).for_each(|tensor| self.rename(tensor));
            graph.node.iter_mut().for_each(|node| self.localise(node));
        }
        if attribute.ref_attr_name.is_empty() {
            return Some(attribute);
        }
        let mut given = self.call.attribute.iter().chain(&self.function.attribute_proto);
        let value = given.find(|given| given.name == attribute.ref_attr_name)?;
        Some(Attribute { name: attribute.name, ..value.clone() })
    }

    fn rename(&self, tensor: &mut String) {
        let place = |names: &[String]| names.iter().position(|name| name == tensor);
        let result = place(&self.function.output).and_then(|index| self.call.output.get(index));
        *tensor = match (place(&self.function.input), result.filter(|name| !name.is_empty())) {
            _ if tensor.is_empty() => return,
            (Some(index), _) => self.call.input.get(index).cloned().unwrap_or_default(),
            (None, Some(result)) => result.clone(),
            (None, None) => format!("{}#{}/{tensor}", self.function.name, self.number),
        };
    }
}
