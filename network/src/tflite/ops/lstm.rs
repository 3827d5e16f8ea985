//! The fused LSTM, which the converter makes of Keras 2's. Unlike any other, it clips its cell.

use crate::scalar::{Curve, Step};
use crate::source::compose::{Composer, Join, invalid};
use crate::source::{Op, Recurrence, Weights};
use crate::tensorflow::finite;
use crate::tensorflow::images::matrix;
use crate::tflite::call::{Call, Imported, one};
use crate::tflite::grid::Bounds;
use crate::tflite::options::SequenceLstm;
use crate::tflite::walk::node_name;
use crate::{Diagnostic, Network};

/// The first of each group of inputs, which has one for each gate.
const INPUT_WEIGHTS: usize = 1;
const STATE_WEIGHTS: usize = 5;
const BIASES: usize = 12;
const STATES: usize = 18;
const TANH: i8 = 4;

pub fn sequence(call: &Call, c: &mut Composer) -> Imported {
    call.require_float()?;
    let SequenceLstm { activation, cell_clip, time_major, diagonal } = call.options()?;
    let variants = [
        (!call.has(INPUT_WEIGHTS), "no input gate"),
        ((9..12).any(|input| call.has(input)), "peepholes"),
        (call.has(16), "a projection"),
        ((20..24).any(|input| call.has(input)), "layer normalisation"),
        (diagonal, "diagonal weights"),
    ];
    if let Some((_, variant)) = variants.iter().find(|(has, _)| *has) {
        let cause = format!("an LSTM with {variant} is not supported");
        return Err(Diagnostic::new(cause, "use Keras's plain LSTM layer"));
    }
    let x = call.stream(c, 0)?;
    let x = if time_major { c.move_axis(x, 0, 1)? } else { x };
    let [_, steps, features] = c.shape(x)[..] else {
        return Err(invalid("its input is no sequence"));
    };
    let squash = match activation {
        TANH => vec![Step::Curve(Curve::Tanh)],
        other => Bounds::fused(other)?.steps(),
    };
    // With a candidate of tanh, each step adds at most 1 to a cell.
    let may_clip = cell_clip > 0.0 && (activation != TANH || cell_clip < steps as f32);
    let clip = if may_clip { Bounds(-cell_clip, cell_clip) } else { Bounds::NONE };
    let state = |input| call.reals(input).map(|values| values.into_iter().collect::<Vec<_>>());
    let initial = vec![state(STATES)?, state(STATES + 1)?];

    let (mut body, name) = (Network::default(), node_name(call.graph, call.operator.outputs[0]));
    let mut cell = Composer::new(&mut body, name, call.operator.kind);
    let mut port =
        |name, size| cell.part(name).push(Op::Input { shape: vec![1, size], format: None }, &[]);
    let step = port("step", features)?;
    let (hidden, memory) =
        (port("hidden_in", initial[0].len())?, port("memory_in", initial[1].len())?);
    let mut gate = |index: usize, name: &str, activation: &[Step]| {
        let weights = |first: usize| {
            let values = matrix(call.reals(first + index)?, &[0, 1], 1)?;
            finite(&values).map(|()| Op::Dense(Weights::Float(values)))
        };
        let mut part = cell.part(&format!("{name}_x"));
        let share = part.push(weights(INPUT_WEIGHTS)?, &[step])?;
        let share = part.bias(share, 1, &state(BIASES + index)?)?;
        let product = cell.part(name).push(weights(STATE_WEIGHTS)?, &[hidden])?;
        let sum = cell.part(&format!("{name}_sum")).join(Join::Add, product, share)?;
        cell.part(&format!("{name}_gate")).steps(sum, activation.to_vec())
    };
    let sigmoid = [Step::Curve(Curve::Sigmoid)];
    let (input, forget) = (gate(0, "input", &sigmoid)?, gate(1, "forget", &sigmoid)?);
    let (candidate, output) = (gate(2, "candidate", &squash)?, gate(3, "output", &sigmoid)?);
    let kept = cell.part("kept").join(Join::Mul, forget, memory)?;
    let added = cell.part("added").join(Join::Mul, input, candidate)?;
    let memory = cell.part("memory").join(Join::Add, kept, added)?;
    let memory = cell.part("memory").steps(memory, clip.steps())?;
    let squashed = cell.part("squashed").steps(memory, squash)?;
    let hidden = cell.part("hidden").join(Join::Mul, output, squashed)?;
    cell.part("hidden_out").push(Op::Output, &[hidden])?;
    cell.part("memory_out").push(Op::Output, &[memory])?;

    let y = c.recurrence(Recurrence { body, initial, yields: 0 }, &[x])?;
    one(if time_major { c.move_axis(y, 0, 1)? } else { y })
}
