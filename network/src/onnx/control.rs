//! Nodes that hold graphs: an `If` on a constant, and a `Loop` over the steps of a sequence.

use std::collections::{HashMap, HashSet};

use itertools::{Itertools, izip};

use super::attributes::missing;
use super::call::REPLACE_OR_CUT;
use super::constant::Constant;
use super::graph::Walk;
use super::proto::{self, DataType};
use super::value::{self, Failure, Imported, Value};
use super::{ops, ports};
use crate::source::compose::{Composer, invalid};
use crate::source::{NodeId, Op, Recurrence};
use crate::{Diagnostic, Network, limits};

/// Nodes that the counting of all loops' steps may fold.
const FOLDED_NODES: usize = 1 << 18;

/// What a loop's counters come to.
struct Course<'m> {
    steps: usize,
    /// For each `Gather` at a counter, the entry that it takes in each step.
    entries: Vec<Vec<i64>>,
    /// The values after the last step, by the names of the body's inputs.
    last: HashMap<&'m str, Value>,
}

/// One value that a loop carries from step to step.
struct Carried<'m> {
    input: &'m str,
    output: &'m str,
    first: Value,
}

impl<'m> Walk<'m> {
    pub fn branch(&mut self, node: &'m proto::Node, name: &str) -> Imported<Vec<Value>> {
        let holds = self.read(node, name, |mut node| {
            node.irrelevant(&["then_branch", "else_branch"]);
            Ok(node.finish()?.scalar(0)? != 0.0)
        })?;
        let graph = subgraph(node, if holds { "then_branch" } else { "else_branch" })?;
        let outputs = graph.output.iter().map(|output| &*output.name).collect_vec();
        self.inside(graph, Vec::new(), &outputs)
    }

    /// A loop whose counters are constants, and only choose entries of sequences, is a recurrence.
    pub fn repeat(&mut self, node: &'m proto::Node, name: &str) -> Imported<Vec<Value>> {
        let (most, start, firsts) = self.read(node, name, |mut node| {
            node.irrelevant(&["body"]);
            let call = node.finish()?;
            let mut scalar = |index| call.has(index).then(|| call.scalar(index)).transpose();
            let (most, start) = (scalar(0)?.unwrap_or(f64::INFINITY), scalar(1)?);
            let firsts: Vec<_> = (2..call.arity()).map(|index| call.value(index)).try_collect()?;
            Ok((most, start, firsts))
        })?;
        let body = subgraph(node, "body")?;
        if body.input.len() != firsts.len() + 2 || body.output.len() <= firsts.len() {
            return Err(invalid("its body does not have the loop's inputs and outputs").into());
        }
        let carried = izip!(&body.input[2..], &body.output[1..], firsts)
            .map(|(input, output, first)| Carried {
                input: &input.name,
                output: &output.name,
                first,
            })
            .collect_vec();
        let is_fixed = |x: &Carried| x.input == origin(body, x.output);
        let (fixed, changing): (Vec<_>, Vec<_>) = carried.iter().partition(|x| is_fixed(x));
        let (states, counters): (Vec<&Carried>, Vec<_>) =
            changing.into_iter().partition(|x| x.first.data_type().is_float());
        let fixed = fixed.iter().map(|x| (x.input, x.first.clone())).collect_vec();
        let reads = step_reads(body, &counters);
        let course = self.count(body, most, start, &fixed, &counters, &reads)?;
        let scanned = body.output[carried.len() + 1..].iter().map(|output| {
            states.iter().position(|x| origin(body, x.output) == origin(body, &output.name))
        });
        let sequences = self.recur(body, name, &fixed, &states, &reads, &course)?;

        let mut results = Vec::new();
        for x in &carried {
            let state = states.iter().position(|state| state.input == x.input);
            results.push(match state {
                Some(state) => {
                    let mut composer = Composer::new(&mut self.network, name, "Loop");
                    let last = composer.take(sequences[state], 0, [course.steps - 1])?;
                    Value::Stream(composer.squeeze(last, &[0])?, x.first.data_type())
                }
                None => course.last.get(x.input).unwrap_or(&x.first).clone(),
            });
        }
        // Only states leave a recurrence, so whatever reads a later output is refused.
        let scanned = scanned.map_while(|at| at);
        results
            .extend(scanned.map(|at| Value::Stream(sequences[at], states[at].first.data_type())));
        Ok(results)
    }

    /// Runs the counters, which must not depend on the data.
    fn count(
        &mut self,
        body: &'m proto::Graph,
        most: f64,
        start: Option<f64>,
        fixed: &[(&'m str, Value)],
        counters: &[&Carried<'m>],
        reads: &[&'m proto::Node],
    ) -> Imported<Course<'m>> {
        let wanted = [&*body.output[0].name].into_iter().chain(counters.iter().map(|x| x.output));
        let wanted = wanted.chain(reads.iter().map(|node| &*node.input[1])).collect_vec();
        let (_, tensors) = ports::needed(body, wanted.iter().copied());
        let last: HashMap<_, _> = counters.iter().map(|x| (x.input, x.first.clone())).collect();
        let is_known = |name| last.contains_key(name) || fixed.iter().any(|x| x.0 == name);
        if body.input[2..].iter().any(|x| tensors.contains(&*x.name) && !is_known(&*x.name)) {
            return Err(no_recurrence("when it ends, or what it reads, depends on the data"));
        }
        let mut course = Course { steps: 0, entries: vec![Vec::new(); reads.len()], last };
        let mut goes_on = start != Some(0.0);
        while goes_on && (course.steps as f64) < most {
            self.looped_nodes += body.node.len() + 1;
            if self.looped_nodes > FOLDED_NODES {
                return Err(limits::exceeded("the loop", FOLDED_NODES, "nodes in all steps").into());
            }
            let own = [(course.steps as f64, DataType::Int64), (1.0, DataType::Bool)]
                .map(|(value, data_type)| Value::Constant(Constant::scalar(value, data_type)));
            let bound = body.input.iter().map(|input| &*input.name).zip(own);
            let bound = bound.chain(fixed.iter().cloned()).chain(course.last.drain());
            let values = self.inside(body, bound.collect(), &wanted)?;
            let number = |value: &Value| match value {
                Value::Constant(x) if x.values.len() == 1 => Ok(x.values.sum()),
                _ => Err(no_recurrence("its counters are not single constants")),
            };
            goes_on = start.is_none() || number(&values[0])? != 0.0;
            let (next, entries) = values[1..].split_at(counters.len());
            course.last.extend(counters.iter().map(|x| x.input).zip(next.iter().cloned()));
            for (list, entry) in course.entries.iter_mut().zip(entries) {
                if !matches!(entry, Value::Constant(x) if x.shape().is_empty()) {
                    return Err(no_recurrence("it reads a list of entries in a step"));
                }
                list.push(number(entry)? as i64);
            }
            course.steps += 1;
        }
        Ok(course)
    }

    /// Each state after each step, with the steps as its first axis.
    fn recur(
        &mut self,
        graph: &'m proto::Graph,
        name: &str,
        fixed: &[(&'m str, Value)],
        states: &[&Carried<'m>],
        reads: &[&'m proto::Node],
        course: &Course,
    ) -> Imported<Vec<NodeId>> {
        if reads.is_empty() || states.is_empty() || course.steps == 0 {
            return Err(no_recurrence("it does not carry a state along a sequence"));
        }
        let (mut ports, mut operands, mut initial) = (Vec::new(), Vec::new(), Vec::new());
        for (read, entries) in reads.iter().zip(&course.entries) {
            let sequence = match fixed.iter().find(|x| x.0 == read.input[0]) {
                Some((_, value)) => Some(value.clone()),
                None => self.values.get(&*read.input[0]).cloned().transpose()?,
            };
            let Some(Value::Stream(x, data_type)) = sequence else {
                return Err(no_recurrence("a sequence that it reads is not computed before it"));
            };
            let mut composer = Composer::new(&mut self.network, name, "Loop");
            let shape = composer.shape(x);
            let length = shape.first().copied().unwrap_or(0);
            let x = composer.take(x, 0, ops::axes(entries, length)?)?;
            operands.push(composer.reshape(x, &[1, course.steps, shape[1..].iter().product()])?);
            ports.push((&*read.output[0], shape[1..].to_vec(), data_type));
        }
        for state in states {
            let Value::Constant(first) = &state.first else {
                return Err(no_recurrence("its first state is computed"));
            };
            initial.push(first.values.iter().copied().collect_vec());
            ports.push((state.input, first.shape().to_vec(), first.data_type));
        }
        let body = self.body(graph, name, fixed, &ports, states)?;
        let mut composer = Composer::new(&mut self.network, name, "Loop");
        let sequences = ports[reads.len()..].iter().enumerate().map(|(yields, (_, shape, _))| {
            let recurrence = Recurrence { body: body.clone(), initial: initial.clone(), yields };
            let states = composer.recurrence(recurrence, &operands)?;
            composer.reshape(states, &[&[course.steps], &shape[..]].concat())
        });
        Ok(sequences.try_collect()?)
    }

    /// One step, as a network from `ports` to the next states.
    fn body(
        &mut self,
        graph: &'m proto::Graph,
        name: &str,
        fixed: &[(&'m str, Value)],
        ports: &[(&'m str, Vec<usize>, DataType)],
        states: &[&Carried<'m>],
    ) -> Imported<Network> {
        let outputs = states.iter().map(|x| x.output).collect_vec();
        let given = ports.iter().map(|port| port.0).collect();
        let (_, tensors) = ports::needed_after(graph, outputs.iter().copied(), &given);
        let is_loose = |tensor: &&str| match fixed.iter().find(|x| x.0 == *tensor) {
            Some((_, value)) => value.is_computed(),
            None if graph.input.iter().any(|input| input.name == *tensor) => true,
            None => self.values.get(tensor).is_some_and(value::is_computed),
        };
        if let Some(tensor) = tensors.iter().copied().filter(is_loose).min() {
            return Err(no_recurrence(&format!("its states depend on {tensor:?}")));
        }
        let (mut body, mut bound) = (Network::default(), fixed.to_vec());
        let mut composer = Composer::new(&mut body, name, "Loop");
        for (index, (tensor, shape, data_type)) in ports.iter().enumerate() {
            let op = Op::Input { shape: vec![1, shape.iter().product()], format: None };
            let x = composer.part(&format!("in{index}")).push(op, &[])?;
            bound.push((tensor, Value::Stream(composer.reshape(x, shape)?, *data_type)));
        }
        let outer = std::mem::replace(&mut self.network, body);
        let next = self.inside(graph, bound, &outputs);
        let mut body = std::mem::replace(&mut self.network, outer);
        let mut composer = Composer::new(&mut body, name, "Loop");
        let shapes = ports[ports.len() - states.len()..].iter().map(|port| &port.1);
        for (index, (state, shape)) in next?.into_iter().zip(shapes).enumerate() {
            let state = match state {
                Value::Stream(state, _) if composer.shape(state) == *shape => state,
                _ => return Err(no_recurrence("a state changes its shape, or becomes a constant")),
            };
            let state = composer.reshape(state, &[1, shape.iter().product()])?;
            composer.part(&format!("out{index}")).push(Op::Output, &[state])?;
        }
        Ok(body)
    }

    /// Imports what `wanted` needs of a subgraph, whose names then go out of scope.
    fn inside(
        &mut self,
        graph: &'m proto::Graph,
        bound: Vec<(&'m str, Value)>,
        wanted: &[&'m str],
    ) -> Imported<Vec<Value>> {
        let given: HashSet<_> = bound.iter().map(|(tensor, _)| *tensor).collect();
        let (nodes, needed) = ports::needed_after(graph, wanted.iter().copied(), &given);
        let own = nodes.iter().flat_map(|node| &node.output);
        let own = own.chain(graph.initializer.iter().map(|tensor| &tensor.name));
        let own = own.map(String::as_str).chain(given).unique();
        let hidden = own.map(|tensor| (tensor, self.values.remove(tensor))).collect_vec();
        let outer = std::mem::replace(&mut self.needed, needed);
        self.values.extend(bound.into_iter().map(|(tensor, value)| (tensor, Ok(value))));
        self.initialisers(graph);
        nodes.into_iter().for_each(|node| self.node(node));
        let results = wanted.iter().map(|tensor| Ok(self.slot(tensor)??)).collect();
        self.needed = outer;
        for (tensor, slot) in hidden {
            self.values.remove(tensor);
            self.values.extend(slot.map(|slot| (tensor, slot)));
        }
        results
    }
}

fn subgraph<'m>(node: &'m proto::Node, name: &str) -> Result<&'m proto::Graph, Diagnostic> {
    let attribute = node.attribute.iter().find(|attribute| attribute.name == name);
    attribute.and_then(|attribute| attribute.g.as_ref()).ok_or_else(|| missing(name))
}

/// The tensor that `Identity` nodes pass on as this one.
fn origin<'m>(graph: &'m proto::Graph, tensor: &'m str) -> &'m str {
    let copies = graph.node.iter().rev().filter(|node| node.op_type == "Identity");
    copies.fold(tensor, |tensor, node| match (&node.input[..], &node.output[..]) {
        ([input], [output]) if output == tensor => input,
        _ => tensor,
    })
}

/// The nodes that take an entry of a tensor's first axis, at a place that a counter decides.
fn step_reads<'m>(body: &'m proto::Graph, counters: &[&Carried]) -> Vec<&'m proto::Node> {
    let mut counted: HashSet<_> = counters.iter().map(|counter| counter.input).collect();
    counted.insert(&body.input[0].name);
    let mut reads = Vec::new();
    for node in &body.node {
        let counts =
            node.input.iter().map(|tensor| counted.contains(tensor.as_str())).collect_vec();
        let is_first_axis = |x: &proto::Attribute| x.name == "axis" && x.i() == 0;
        let gathers = node.op_type == "Gather" && node.attribute.iter().all(is_first_axis);
        if gathers && ops::is_standard(node) && counts == [false, true] && node.output.len() == 1 {
            reads.push(node);
        } else if counts.contains(&true) {
            counted.extend(node.output.iter().map(String::as_str));
        }
    }
    reads
}

fn no_recurrence(why: &str) -> Failure {
    let cause = format!("a Loop is supported only as a recurrent layer, but {why}");
    Diagnostic::new(cause, REPLACE_OR_CUT).into()
}
