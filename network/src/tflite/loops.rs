//! A `WHILE` over the steps of a sequence, which is what the converter makes of a recurrent layer.
//!
//! It carries counters, which are run here; states; lists, to which each step adds a state; and
//! what no step changes, such as the sequence.

use itertools::Itertools;
use ndarray::ArrayD;

use super::call::{Call, Imported, Value, one};
use super::damaged;
use super::options::{Gather, Options, While};
use super::roles::{Role, operand, role};
use super::schema::{Graph, Operator};
use super::walk::{Context, Walk};
use crate::source::compose::Composer;
use crate::source::{NodeId, Op, Recurrence};
use crate::tensorflow::axes;
use crate::{Diagnostic, Network};

/// Far more than any cell carries.
const MOST_CARRIED: usize = 64;

struct Loop<'m> {
    context: &'m Context<'m>,
    name: &'m str,
    condition: &'m Graph<'m>,
    body: &'m Graph<'m>,
    roles: Vec<Role>,
    /// Each `GATHER` of a step, with its sequence's place among what is carried.
    reads: Vec<(&'m Operator<'m>, usize)>,
}

pub fn not_a_cell(why: &str) -> Diagnostic {
    Diagnostic::new(
        format!("a WHILE is supported only as a recurrent layer, but this one {why}"),
        "give hdlgen the Keras file, or build the layer with unroll=True",
    )
}

pub fn import<'m>(context: &'m Context, call: &Call, c: &mut Composer, name: &'m str) -> Imported {
    let While { condition, body } = call.options()?;
    let mut carried: Vec<_> =
        (0..call.inputs.len()).map(|at| call.value(at).cloned()).try_collect()?;
    if carried.len() > MOST_CARRIED {
        return Err(not_a_cell("carries too many tensors"));
    }
    let graph = |index: i32, outputs: usize| {
        let suits = |x: &&Graph| x.inputs.len() == carried.len() && x.outputs.len() == outputs;
        let graph = context.model.graphs.get(index as usize).filter(suits);
        graph.ok_or_else(|| damaged("a loop's graphs do not suit it"))
    };
    let (condition, body) = (graph(condition, 1)?, graph(body, carried.len())?);
    if body.tensors.iter().any(|tensor| !tensor.scales.is_empty() && tensor.data.is_empty()) {
        return Err(super::not_exact("a quantised recurrent layer"));
    }
    let roles = (0..carried.len()).map(|at| role(body, at)).collect_vec();
    let reads = body.operators.iter().filter(|x| x.kind == "GATHER").filter_map(|read| {
        let at = body.inputs.iter().position(|&input| operand(read, 0) == Some(input))?;
        (roles[at] == Role::Fixed && matches!(carried[at], Value::Stream(_))).then_some((read, at))
    });
    let this = Loop { context, name, condition, body, reads: reads.collect(), roles };
    let entries = this.count(&mut carried)?;
    let sequences = this.recur(c, &carried, &entries)?;
    let last = entries.len() - 1;
    let result = |(at, (&role, value)): (usize, (&Role, &Value))| {
        let (state, keeps_all) = match role {
            Role::Fixed | Role::Counter => return Ok(value.clone()),
            Role::State => (at, false),
            Role::List { state, position } => (state, position.is_some()),
        };
        let (Value::Constant(first), Value::Constant(each), Some(states)) =
            (value, &carried[state], sequences[state])
        else {
            return Err(not_a_cell("does not list its states"));
        };
        let shape = match first.shape() {
            &[length, 0] => [&[length], each.shape()].concat(),
            whole => whole.to_vec(),
        };
        let kept = if keeps_all { states } else { c.part("last").take(states, 1, [last])? };
        c.reshape(kept, &shape).map(Value::Stream)
    };
    this.roles.iter().zip(&carried).enumerate().map(result).collect()
}

/// TensorFlow's own empty list, which a model with a dynamic batch keeps. Only its length is known.
pub fn reserve(call: &Call, _: &mut Composer) -> Imported {
    Ok(vec![Value::Constant(ArrayD::zeros(vec![axes::size(call.integer(1)?)?, 0]))])
}

/// A list that a loop has filled is one tensor already.
pub fn stack(call: &Call, c: &mut Composer) -> Imported {
    one(call.stream(c, 0)?)
}

impl<'m> Loop<'m> {
    fn places(&self, role: Role) -> Vec<usize> {
        self.roles.iter().positions(|&other| other == role).collect()
    }

    /// A walk that knows the counters, if `counts`, and the constants that no step changes.
    fn walk(&self, graph: &'m Graph<'m>, carried: &[Value], counts: bool) -> Walk<'m> {
        let mut walk = Walk::new(self.context, graph);
        walk.is_in_loop = true;
        for ((&tensor, &role), value) in graph.inputs.iter().zip(&self.roles).zip(carried) {
            let is_known = matches!(value, Value::Constant(_))
                && (role == Role::Fixed || counts && role == Role::Counter);
            walk.values.insert(tensor, is_known.then(|| value.clone()));
        }
        walk
    }

    /// Runs the counters to the end. For each step, it yields the entry that each read takes.
    fn count(&self, carried: &mut [Value]) -> Result<Vec<Vec<i64>>, Diagnostic> {
        let number = |value: &Value| match value {
            Value::Constant(values) => Ok(values.first().map_or(0, |&x| x as i64)),
            _ => Err(not_a_cell("has a counter that is no constant")),
        };
        let counters = self.places(Role::Counter);
        let positions = self.roles.iter().filter_map(|role| match role {
            Role::List { position, .. } => *position,
            _ => None,
        });
        let indices =
            self.reads.iter().map(|(read, _)| operand(read, 1).unwrap_or(read.outputs[0]));
        let next = counters.iter().map(|&at| self.body.outputs[at]);
        let wanted = next.chain(indices).chain(positions).collect_vec();
        let mut entries = Vec::new();
        while number(
            &self.walk(self.condition, carried, true).values_of(&self.condition.outputs)?[0],
        )? != 0
        {
            let values = self.walk(self.body, carried, true).values_of(&wanted)?;
            let numbers: Vec<_> = values.iter().map(number).try_collect()?;
            let (indices, positions) = numbers[counters.len()..].split_at(self.reads.len());
            if positions.iter().any(|&position| position != entries.len() as i64) {
                return Err(not_a_cell("fills a list out of order"));
            }
            entries.push(indices.to_vec());
            counters.iter().zip(values).for_each(|(&at, value)| carried[at] = value);
        }
        if entries.is_empty() || self.reads.is_empty() {
            return Err(not_a_cell("does not follow a sequence"));
        }
        Ok(entries)
    }

    /// At each state's place, that state after each step.
    fn recur(
        &self,
        c: &mut Composer,
        carried: &[Value],
        entries: &[Vec<i64>],
    ) -> Result<Vec<Option<NodeId>>, Diagnostic> {
        let (mut ports, mut operands, mut initial) = (Vec::new(), Vec::new(), Vec::new());
        for (index, &(read, at)) in self.reads.iter().enumerate() {
            let (Value::Stream(x), Gather { axis: 0, batch_axes: 0 }) =
                (&carried[at], Gather::of(read)?)
            else {
                return Err(not_a_cell("reads a sequence along another axis than its first"));
            };
            let shape = c.shape(*x);
            let (&length, step) = shape.split_first().ok_or_else(|| damaged("an empty shape"))?;
            let order: Vec<_> =
                entries.iter().map(|all| axes::entry(all[index], length)).try_collect()?;
            let x = c.take(*x, 0, order)?;
            operands.push(c.reshape(x, &[1, entries.len(), step.iter().product()])?);
            ports.push((read.outputs[0], step.to_vec()));
        }
        let states = self.places(Role::State);
        for &at in &states {
            let Value::Constant(first) = &carried[at] else {
                return Err(not_a_cell("starts from a computed state"));
            };
            initial.push(first.iter().copied().collect_vec());
            ports.push((self.body.inputs[at], first.shape().to_vec()));
        }
        let (body, mut sequences) =
            (self.step(carried, &ports, &states)?, vec![None; carried.len()]);
        for (yields, &at) in states.iter().enumerate() {
            let recurrence = Recurrence { body: body.clone(), initial: initial.clone(), yields };
            sequences[at] = Some(match yields {
                0 => c.recurrence(recurrence, &operands)?,
                _ => c.part(&format!("state{yields}")).recurrence(recurrence, &operands)?,
            });
        }
        Ok(sequences)
    }

    /// From these tensors of the body, with their shapes, to the next states.
    fn step(
        &self,
        carried: &[Value],
        ports: &[(usize, Vec<usize>)],
        states: &[usize],
    ) -> Result<Network, Diagnostic> {
        let mut walk = self.walk(self.body, carried, false);
        let mut c = Composer::new(&mut walk.network, self.name, "WHILE");
        for (index, (tensor, shape)) in ports.iter().enumerate() {
            let op = Op::Input { shape: vec![1, shape.iter().product()], format: None };
            let x = c.part(&format!("in{index}")).push(op, &[])?;
            walk.values.insert(*tensor, Some(Value::Stream(c.reshape(x, shape)?)));
        }
        let next = walk.values_of(&states.iter().map(|&at| self.body.outputs[at]).collect_vec())?;
        let mut c = Composer::new(&mut walk.network, self.name, "WHILE");
        for (index, state) in next.into_iter().enumerate() {
            let Value::Stream(x) = state else { return Err(not_a_cell("has a constant state")) };
            let x = c.reshape(x, &[1, c.shape(x).iter().product()])?;
            c.part(&format!("out{index}")).push(Op::Output, &[x])?;
        }
        Ok(walk.network)
    }
}
