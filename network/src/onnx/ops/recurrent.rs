//! `RNN`, `GRU` and `LSTM`.

use itertools::Itertools;
use ndarray::{Array2, ArrayD, Axis};

use super::{activations, invalid};
use crate::Diagnostic;
use crate::onnx::attributes::{Attributes, unsupported};
use crate::onnx::call::Call;
use crate::onnx::value::{Imported, Value};
use crate::scalar::Step;
use crate::source::NodeId;
use crate::source::compose::{Cell, Gate, Recurrent};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    Gru { linear_before_reset: bool },
    Lstm,
}

/// Whether each direction runs in reverse.
const DIRECTIONS: &[(&str, &[bool])] =
    &[("forward", &[false]), ("reverse", &[true]), ("bidirectional", &[false, true])];

pub fn rnn(node: Attributes) -> Imported {
    layer(node, Kind::Plain, 1, &["Tanh"])
}

pub fn gru(mut node: Attributes) -> Imported {
    let linear_before_reset = node.int("linear_before_reset")?.is_some_and(|flag| flag != 0);
    layer(node, Kind::Gru { linear_before_reset }, 3, &["Sigmoid", "Tanh"])
}

pub fn lstm(mut node: Attributes) -> Imported {
    node.require("input_forget", 0)?;
    layer(node, Kind::Lstm, 4, &["Sigmoid", "Tanh", "Tanh"])
}

fn layer(mut node: Attributes, kind: Kind, gates: usize, defaults: &[&str]) -> Imported {
    let directions = node.choice("direction", DIRECTIONS)?.unwrap_or(&[false]);
    let functions = functions(&mut node, defaults, directions.len())?;
    let (stated, batch_first) = (node.count("hidden_size")?, node.flag("layout", false)?);
    let call = node.finish()?;
    let (input, state) = (call.constant(1)?, call.constant(2)?);
    let (x, data_type) = call.stream(0)?;
    let x = call.composer().transpose(x, if batch_first { &[0, 1, 2] } else { &[1, 0, 2] })?;
    let [batch, steps, features] = call.composer().shape(x)[..] else { unreachable!("three axes") };
    if steps == 1 && call.assumed_batch && !call.is_computed(5) {
        return Err(Diagnostic::new(
            "its sequence has one step, so the input's open first axis may be time and not a batch",
            "give the input's whole shape with --input-shape, with the number of steps",
        )
        .into());
    }
    let (count, hidden) = (directions.len(), state.shape().last().copied().unwrap_or(0));
    let suit = input.shape() == [count, gates * hidden, features]
        && state.shape() == [count, gates * hidden, hidden];
    if !suit || hidden == 0 || stated.is_some_and(|stated| stated != hidden) {
        return Err(invalid("its weights do not suit its input, hidden_size and direction").into());
    }
    if call.has(4) && call.scalar(4)? != steps as f64 {
        let help = "export the model without packed sequences or a mask";
        return Err(Diagnostic::new("its sequences are shorter than its input", help).into());
    }
    let biases = optional(call, 3, &[count, 2 * gates * hidden])?;
    let (states, peepholes) = match kind {
        Kind::Lstm => (2, optional(call, 7, &[count, 3 * hidden])?),
        _ => (1, None),
    };
    let initial =
        (5..5 + states).map(|index| initial(call, index, [count, batch, hidden], batch_first));
    let initial: Vec<_> = initial.try_collect()?;
    let starts = (0..count).map(|way| initial.iter().map(|ways| ways[way].computed).collect_vec());
    let starts = starts.collect_vec();

    let layers = directions.iter().enumerate().map(|(way, &reverse)| {
        let part = |all: &ArrayD<f64>, index: usize| {
            let rows = (index * hidden..(index + 1) * hidden).collect_vec();
            all.index_axis(Axis(0), way).select(Axis(0), &rows).into_iter().collect_vec()
        };
        let matrix = |all: &ArrayD<f64>, index: usize| {
            Array2::from_shape_vec((hidden, all.shape()[2]), part(all, index)).expect("whole rows")
        };
        let bias = |index| biases.as_ref().map_or(vec![0.0; hidden], |all| part(all, index));
        let (input, state) = (input.values.to_owned(), state.values.to_owned());
        let gate = |index: usize, function: usize| Gate {
            input: matrix(&input, index),
            state: matrix(&state, index),
            bias: bias(index).iter().zip(bias(gates + index)).map(|(a, b)| a + b).collect(),
            activation: functions.of_gate(way, function),
        };
        let cell = match kind {
            Kind::Plain => Cell::Plain(gate(0, 0)),
            Kind::Gru { linear_before_reset: false } => Cell::Gru {
                gates: Box::new([gate(0, 0), gate(1, 0), gate(2, 1)]),
                state_bias: None,
            },
            Kind::Gru { linear_before_reset: true } => Cell::Gru {
                gates: Box::new([gate(0, 0), gate(1, 0), Gate { bias: bias(2), ..gate(2, 1) }]),
                state_bias: Some(bias(5)),
            },
            // ONNX has the input, output and forget gates, and then the candidate.
            Kind::Lstm => Cell::Lstm {
                gates: Box::new([gate(0, 0), gate(2, 0), gate(3, 1), gate(1, 0)]),
                squash: functions.steps[way][2].clone(),
                peepholes: peepholes.as_ref().map(|all| [0, 2, 1].map(|index| part(all, index))),
            },
        };
        let initial = initial.iter().map(|ways| ways[way].constant.clone()).collect();
        Recurrent { cell, initial, reverse }
    });
    let results = results(call, x, &layers.collect_vec(), &starts, batch_first)?;
    call.more_outputs = results.into_iter().map(|id| Value::Stream(id, data_type)).collect();
    Ok(call.more_outputs.remove(0))
}

/// All of `h`, the last `h`, and an LSTM's last `c`. What nothing reads goes when the network is
/// tidied.
fn results(
    call: &mut Call,
    x: NodeId,
    layers: &[Recurrent],
    starts: &[Vec<Option<NodeId>>],
    batch_first: bool,
) -> Result<Vec<NodeId>, Diagnostic> {
    let mut results = vec![Vec::new(); layers[0].initial.len() + 1];
    for (layer, starts) in layers.iter().zip(starts) {
        let mut whole = call.composer();
        let mut composer = match (layers.len(), layer.reverse) {
            (1, _) => whole,
            (_, false) => whole.part("forward"),
            (_, true) => whole.part("backward"),
        };
        let hidden = composer.recurrent_from(x, layer, 0, starts)?;
        results[0].push(hidden);
        results[1].push(composer.final_state(hidden, layer)?);
        if let Some(last) = results.get_mut(2) {
            let mut second = composer.part("last_memory");
            let memory = second.recurrent_from(x, layer, 1, starts)?;
            last.push(second.final_state(memory, layer)?);
        }
    }
    let mut composer = call.composer();
    let joined = |ways: Vec<_>| {
        // Side by side, as a stream has them. Then the directions get an axis.
        let mut shape = composer.shape(ways[0]);
        let last = shape.len() - 1;
        let joined = composer.concat(&ways, last)?;
        shape.insert(last, ways.len());
        let joined = composer.reshape(joined, &shape)?;
        if batch_first { Ok(joined) } else { composer.move_axis(joined, 0, last) }
    };
    results.into_iter().map(joined).collect()
}

fn optional(call: &mut Call, index: usize, shape: &[usize]) -> Imported<Option<ArrayD<f64>>> {
    match call.optional(index)? {
        Some(x) if x.shape() != shape => Err(misshapen(index, shape).into()),
        x => Ok(x.map(|x| x.values.to_owned())),
    }
}

fn misshapen(index: usize, shape: &[usize]) -> Diagnostic {
    invalid(format!("its input {index} does not have the shape {shape:?}"))
}

/// A state before the first step: the sum of these.
#[derive(Clone)]
struct Start {
    constant: Vec<f64>,
    computed: Option<NodeId>,
}

/// One for each direction.
fn initial(
    call: &mut Call,
    index: usize,
    [directions, batch, hidden]: [usize; 3],
    batch_first: bool,
) -> Imported<Vec<Start>> {
    let shape = if batch_first { [batch, directions, hidden] } else { [directions, batch, hidden] };
    let zero = Start { constant: vec![0.0; hidden], computed: None };
    if call.is_computed(index) {
        let (states, mut composer) = (call.stream(index)?.0, call.composer());
        if composer.shape(states) != shape {
            return Err(misshapen(index, &shape).into());
        }
        let start = |way| {
            let computed = Some(composer.take(states, batch_first.into(), [way])?);
            Ok(Start { computed, ..zero.clone() })
        };
        return (0..directions).map(start).collect();
    }
    let Some(states) = optional(call, index, &shape)? else { return Ok(vec![zero; directions]) };
    let Ok(states) = states.axis_iter(Axis((!batch_first).into())).all_equal_value() else {
        let help = "export the model with a batch of one";
        return Err(Diagnostic::new("its sequences start from different states", help).into());
    };
    Ok(states
        .rows()
        .into_iter()
        .map(|state| Start { constant: state.to_vec(), computed: None })
        .collect())
}

struct Functions {
    /// For each direction, each of its activations.
    steps: Vec<Vec<Vec<Step>>>,
    clip: Option<f64>,
}

impl Functions {
    fn of_gate(&self, direction: usize, function: usize) -> Vec<Step> {
        let clip =
            self.clip.into_iter().flat_map(|most| [Step::AtLeast(-most), Step::AtMost(most)]);
        clip.chain(self.steps[direction][function].clone()).collect()
    }
}

fn functions(
    node: &mut Attributes,
    defaults: &[&str],
    directions: usize,
) -> Result<Functions, Diagnostic> {
    let names = node.texts("activations")?;
    let mut names =
        names.unwrap_or_else(|| defaults.repeat(directions).into_iter().map_into().collect());
    // The schema's own default for an RNN has two names, even for one direction.
    if (defaults.len(), directions, names.len()) == (1, 1, 2) {
        names.pop();
    }
    if names.len() != directions * defaults.len() {
        return Err(unsupported(
            "activations",
            names,
            &format!("{} for each direction", defaults.len()),
        ));
    }
    let mut alphas = node.floats("activation_alpha")?.unwrap_or_default().into_iter();
    let mut betas = node.floats("activation_beta")?.unwrap_or_default().into_iter();
    let mut next = |name: &str| Ok(if name == "alpha" { alphas.next() } else { betas.next() });
    let steps: Vec<_> =
        names.iter().map(|name| activations::formula(name, &mut next)).try_collect()?;
    if alphas.chain(betas).next().is_some() {
        return Err(invalid("it has more alphas or betas than its activations take"));
    }
    let clip = node.float("clip")?;
    if let Some(clip) = clip.filter(|&clip| clip <= 0.0) {
        return Err(unsupported("clip", clip, "a positive bound"));
    }
    Ok(Functions { steps: steps.chunks(defaults.len()).map(<[_]>::to_vec).collect(), clip })
}
