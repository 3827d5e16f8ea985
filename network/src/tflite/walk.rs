//! The walk over one of a file's graphs, which imports every operator that it can and reports all
//! the others.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::call::{Call, Imported, Value};
use super::schema::{Graph, Model, Operator};
use super::{damaged, loops, ops};
use crate::source::Op;
use crate::source::compose::Composer;
use crate::tensorflow::{Budget, Names};
use crate::{Diagnostic, ImportSettings, Network, limits};

/// What all walks over a file share.
pub struct Context<'m> {
    pub model: &'m Model<'m>,
    pub settings: &'m ImportSettings,
    pub budget: Budget,
    /// Operators so far. Those that count a loop's steps count at each step.
    pub calls: Cell<usize>,
    pub names: RefCell<Names>,
}

impl Context<'_> {
    const MOST_CALLS: usize = 16 * limits::NODES;

    fn is_spent(&self) -> bool {
        self.budget.is_spent() || self.calls.get() > Self::MOST_CALLS
    }
}

pub struct Walk<'m> {
    context: &'m Context<'m>,
    graph: &'m Graph<'m>,
    /// `None` marks a tensor whose fault has been reported.
    pub values: HashMap<usize, Option<Value>>,
    pub network: Network,
    pub errors: Vec<Diagnostic>,
    pub is_in_loop: bool,
}

/// An operator is named after its result, in whose name the converter lists all that it has fused.
pub fn node_name<'m>(graph: &Graph<'m>, tensor: usize) -> &'m str {
    let name = graph.tensors[tensor].name;
    name.split(';').find(|part| !part.is_empty()).unwrap_or("unnamed")
}

impl<'m> Walk<'m> {
    pub fn new(context: &'m Context<'m>, graph: &'m Graph<'m>) -> Self {
        let (values, network, errors) = Default::default();
        Self { context, graph, values, network, errors, is_in_loop: false }
    }

    /// Imports what these tensors depend on, back to those that have values.
    pub fn reach(&mut self, wanted: &[usize]) {
        let is_open = |tensor: &usize| !self.values.contains_key(tensor);
        let mut needed: HashSet<usize> = wanted.iter().copied().filter(is_open).collect();
        let mut operators = Vec::new();
        for operator in self.graph.operators.iter().rev() {
            if operator.outputs.iter().any(|tensor| needed.contains(tensor)) {
                needed.extend(operator.inputs.iter().flatten().copied().filter(is_open));
                operators.push(operator);
            }
        }
        let calls = &self.context.calls;
        calls.set(calls.get() + operators.len() + self.graph.operators.len() / 64 + 1);
        if calls.get() > Context::MOST_CALLS {
            self.errors.push(limits::exceeded("the model with its loops", limits::NODES, "nodes"));
        }
        for operator in operators.into_iter().rev() {
            let name = node_name(self.graph, operator.outputs[0]);
            let results = self.call(operator, name).unwrap_or_else(|error| {
                self.errors.push(error.at(name));
                None
            });
            let mut results = results.into_iter().flatten();
            self.values.extend(operator.outputs.iter().map(|&tensor| (tensor, results.next())));
        }
    }

    /// `None` after a fault that has been reported.
    pub fn value(&self, tensor: usize) -> Result<Option<Value>, Diagnostic> {
        if let Some(value) = self.values.get(&tensor) {
            if let Some(Value::Constant(values)) = value {
                self.context.budget.spend(values.shape())?;
            }
            return Ok(value.clone());
        }
        let readers = self.graph.operators.iter().flat_map(|operator| &operator.inputs);
        let is_shared = || readers.filter(|&&input| input == Some(tensor)).nth(1).is_some();
        let tensor = &self.graph.tensors[tensor];
        if tensor.is_variable && is_shared() {
            return Err(Diagnostic::new(
                "the converter has given its state to another layer too, which overwrites it",
                "give hdlgen the Keras file",
            ));
        }
        let undefined = || damaged(format!("nothing yields {:?} before it is read", tensor.name));
        let constant = tensor.constant(&self.context.budget)?.ok_or_else(undefined)?;
        Ok(Some(Value::Constant(constant)))
    }

    /// The values of these tensors of a loop, or else the first fault.
    pub fn values_of(&mut self, wanted: &[usize]) -> Imported {
        self.reach(wanted);
        if let Some(error) = self.errors.first() {
            return Err(error.clone());
        }
        let value = |&tensor| {
            self.value(tensor)?.ok_or_else(|| loops::not_a_cell("mixes its counters and its data"))
        };
        wanted.iter().map(value).collect()
    }

    fn call(
        &mut self,
        operator: &'m Operator<'m>,
        name: &str,
    ) -> Result<Option<Vec<Value>>, Diagnostic> {
        let context = self.context;
        if context.is_spent() {
            return Ok(None);
        }
        let custom = context.settings.custom.iter().find(|known| known.operator == operator.kind);
        let import = if custom.is_none() { Some(ops::find(operator.kind)?) } else { None };
        let mut inputs = Vec::new();
        for &tensor in &operator.inputs {
            match tensor.map(|tensor| self.value(tensor)).transpose()? {
                Some(None) => return Ok(None),
                value => inputs.push(value.flatten()),
            }
        }
        let is_constant = inputs.iter().flatten().all(|value| matches!(value, Value::Constant(_)));
        let folded = is_constant.then(RefCell::default);
        let call = Call { graph: self.graph, operator, inputs, folded };
        let name = if is_constant { name.into() } else { context.names.borrow_mut().unique(name) };
        let (mut own, earlier) = (Network::default(), self.network.order().len());
        let network = if is_constant { &mut own } else { &mut self.network };
        let c = &mut Composer::new(network, &name, operator.kind);
        let mut results = match (import, custom) {
            // A loop in a loop would lead back here without end.
            _ if operator.kind == "WHILE" && !self.is_in_loop => {
                loops::import(context, &call, c, &name)?
            }
            (Some(import), _) => import(&call, c)?,
            (None, custom) => ops::custom(&call, c, custom.expect("a custom layer"))?,
        };
        context.budget.spend_on(&self.network, earlier)?;
        if results.len() != operator.outputs.len() {
            return Err(damaged(format!("it has {} outputs", operator.outputs.len())));
        }
        if let Some(inputs) = call.folded {
            results = fold(own, &inputs.into_inner(), results, &context.budget)?;
        }
        Ok(Some(results))
    }
}

/// Runs an operator's own network, for the results that are in it.
fn fold(
    mut network: Network,
    inputs: &[ndarray::ArrayD<f64>],
    results: Vec<Value>,
    budget: &Budget,
) -> Imported {
    let mut shapes = Vec::new();
    for result in &results {
        match *result {
            Value::Stream(x) => {
                network.push("", "Output", Op::Output, &[x])?;
                shapes.push(network[x].shape.clone());
            }
            Value::Phased(..) => return Err(damaged("a constant is split into phases")),
            _ => {}
        }
    }
    network.order().try_for_each(|id| budget.spend(&network[id].shape).map(drop))?;
    let mut outputs = network.evaluate(inputs).into_iter().zip(shapes);
    let folded = results.into_iter().map(|result| match result {
        Value::Stream(_) => {
            let (values, shape) = outputs.next().expect("an output for each stream");
            Ok(Value::Constant(values.to_shape(shape).map_err(Diagnostic::internal)?.into_owned()))
        }
        other => Ok(other),
    });
    folded.try_collect()
}
