//! Recurrent layers, and their wrapper for both directions.

use itertools::Itertools;
use ndarray::{Array2, Axis};

use super::activations;
use crate::Diagnostic;
use crate::keras::call::{Call, Imported};
use crate::keras::wiring::Argument;
use crate::scalar::Step;
use crate::source::NodeId;
use crate::source::compose::{Cell, Composer, Gate, Join, Recurrent, invalid};
use crate::tensorflow::axes;
use crate::tensorflow::images::matrix;

pub fn layer(call: &Call, c: &mut Composer) -> Imported {
    let (x, starts) = operands(call)?;
    direction(call, c, (x, &starts), false, false)
}

/// The sequence and the first states, which Keras 2 lists after it.
fn operands(call: &Call) -> Result<(NodeId, Vec<Option<NodeId>>), Diagnostic> {
    let mut tensors = call.inputs().into_iter();
    let x = tensors.next().ok_or_else(|| invalid("it has no input"))?;
    let mut starts = tensors.collect_vec();
    match call.argument(1, &["initial_state"]) {
        Some(Argument::Tensor(start)) => starts = vec![*start],
        Some(Argument::List(list)) if list.iter().all(|x| matches!(x, Argument::Tensor(_))) => {
            starts = list.iter().flat_map(Argument::tensors).collect();
        }
        Some(other) if other.is_set() => {
            let cause = "its initial_state holds a constant";
            return Err(Diagnostic::new(cause, "compute the states, or leave them out"));
        }
        _ => {}
    }
    Ok((x, starts.into_iter().map(Some).collect()))
}

/// The output, and then the last states if the layer returns them. `turned` flips `go_backwards`,
/// and `flipped` the order of the output's steps.
fn direction(
    call: &Call,
    c: &mut Composer,
    (mut x, starts): (NodeId, &[Option<NodeId>]),
    turned: bool,
    flipped: bool,
) -> Imported {
    call.without(&["stateful", "time_major"])?;
    let features = c.shape(x).last().copied().unwrap_or(0);
    let cell = if let ("RNN", [inner]) = (call.layer.class, &call.layer.inner[..]) {
        call.ignore(["cell"]);
        let inner = call.inner(inner, x);
        cell(&inner, features).and_then(|cell| inner.finish().map(|()| cell))?
    } else {
        cell(call, features)?
    };
    if call.or("go_backwards", false)? != turned {
        x = axes::reverse(&mut c.part("reversed"), x, 1)?;
    }
    let layer = Recurrent { cell, initial: Vec::new(), reverse: false };
    let hidden = c.recurrent_from(x, &layer, 0, starts)?;
    let last = c.final_state(hidden, &layer)?;
    let mut results = vec![match (call.or("return_sequences", false)?, flipped) {
        (true, true) => axes::reverse(&mut c.part("restored"), hidden, 1)?,
        (true, false) => hidden,
        (false, _) => last,
    }];
    if call.or("return_state", false)? {
        results.push(last);
        if matches!(layer.cell, Cell::Lstm { .. }) {
            let mut part = c.part("state");
            let memory = part.recurrent_from(x, &layer, 1, starts)?;
            results.push(part.final_state(memory, &layer)?);
        }
    }
    Ok(results)
}

fn cell(call: &Call, features: usize) -> Result<Cell, Diagnostic> {
    let count = match call.layer.class.trim_end_matches("Cell") {
        "SimpleRNN" if call.layer.is_builtin => 1,
        "GRU" if call.layer.is_builtin => 3,
        "LSTM" if call.layer.is_builtin => 4,
        _ => {
            let cause = format!("the recurrent cell {:?} is not supported", call.layer.class);
            return Err(Diagnostic::new(cause, "use LSTM, GRU or SimpleRNN layers"));
        }
    };
    let units = axes::size(call.get("units")?)?;
    let stacked =
        |name, columns| matrix(call.required(name, &[columns, count * units])?, &[1, 0], 1);
    let (input, state) = (stacked("kernel", features)?, stacked("recurrent_kernel", units)?);
    let resets_after = count == 3 && call.or("reset_after", false)?;
    let bias = call.bias(&[1 + usize::from(resets_after), count * units])?;
    let (bias, state_bias) = bias.split_at(count * units);
    let squash = activations::steps(call, "activation")?;
    let gate = |index: usize, is_candidate: bool| {
        let span = index * units..(index + 1) * units;
        let rows = |all: &Array2<f64>| all.slice_axis(Axis(0), span.clone().into()).to_owned();
        // The candidate's second bias is applied before the reset gate.
        let second = |row: usize| state_bias.get(row).filter(|_| !is_candidate).unwrap_or(&0.0);
        let bias = span.clone().map(|row| bias[row] + second(row)).collect();
        let activation = match is_candidate {
            true => squash.clone(),
            false => activations::steps(call, "recurrent_activation")?,
        };
        Ok::<_, Diagnostic>(Gate { input: rows(&input), state: rows(&state), bias, activation })
    };
    Ok(match count {
        1 => Cell::Plain(gate(0, true)?),
        3 => Cell::Gru {
            gates: Box::new([gate(0, false)?, gate(1, false)?, gate(2, true)?]),
            state_bias: resets_after.then(|| state_bias[2 * units..].to_vec()),
        },
        _ => Cell::Lstm {
            gates: Box::new([gate(0, false)?, gate(1, false)?, gate(2, true)?, gate(3, false)?]),
            squash: squash.clone(),
            peepholes: None,
        },
    })
}

pub fn bidirectional(call: &Call, c: &mut Composer) -> Imported {
    call.ignore(["layer"]);
    // Without a layer of its own, the way back has the settings of the way there.
    let is_copy = call.setting("backward_layer").is_null();
    let (x, starts) = operands(call)?;
    let starts: [_; 2] = starts.split_at(starts.len() / 2).into();
    let mut run = |place: usize, name: &str| {
        let inner = call.inner(&call.layer.inner[place], x);
        let results = direction(
            &inner,
            &mut c.part(name),
            (x, starts[place]),
            place == 1 && is_copy,
            place == 1,
        )?;
        inner.finish().map(|()| results)
    };
    let (forward, backward) = (run(0, "forward")?, run(1, "backward")?);
    let (a, b) = (forward[0], backward[0]);
    let merged = match call.optional("merge_mode")? {
        None => vec![a, b],
        Some("concat") => vec![c.concat(&[a, b], c.shape(a).len() - 1)?],
        Some("sum") => vec![c.join(Join::Add, a, b)?],
        Some("mul") => vec![c.join(Join::Mul, a, b)?],
        Some("ave") => {
            let sum = c.join(Join::Add, a, b)?;
            vec![c.steps(sum, vec![Step::Div(2.0)])?]
        }
        Some(_) => return Err(call.unsupported("merge_mode")),
    };
    Ok([&merged[..], &forward[1..], &backward[1..]].into_iter().flatten().copied().collect_vec())
}
