//! The fused LSTM, which the converter makes of Keras 2's.

use itertools::Itertools;

use crate::Diagnostic;
use crate::scalar::{Curve, Step};
use crate::source::compose::{Cell, Composer, Gate, Recurrent};
use crate::tensorflow::finite;
use crate::tensorflow::images::matrix;
use crate::tflite::call::{Call, Imported, one};
use crate::tflite::grid::Bounds;
use crate::tflite::options::SequenceLstm;

/// The first of each group of inputs. Gates are in the order input, forget, candidate, output.
const INPUT_WEIGHTS: usize = 1;
const STATE_WEIGHTS: usize = 5;
const BIASES: usize = 12;
const STATES: usize = 18;
const TANH: i8 = 4;

pub fn sequence(call: &Call, c: &mut Composer) -> Imported {
    call.require_float()?;
    let SequenceLstm { activation, cell_clip, time_major, diagonal } = call.options()?;
    let x = call.stream(c, 0)?;
    let x = if time_major { c.move_axis(x, 0, 1)? } else { x };
    // Each step adds at most 1 to a cell, with a candidate of tanh.
    let steps = c.shape(x).get(1).copied().unwrap_or(0);
    let may_clip = cell_clip > 0.0 && (activation != TANH || cell_clip < steps as f32);
    let variants = [
        (!call.has(INPUT_WEIGHTS), "no input gate"),
        ((9..12).any(|input| call.has(input)), "peepholes"),
        (call.has(16), "a projection"),
        ((20..24).any(|input| call.has(input)), "layer normalisation"),
        (may_clip, "a clipped cell"),
        (diagonal, "diagonal weights"),
    ];
    if let Some((_, variant)) = variants.iter().find(|(has, _)| *has) {
        let cause = format!("an LSTM with {variant} is not supported");
        return Err(Diagnostic::new(cause, "use Keras's plain LSTM layer"));
    }
    let squash = match activation {
        TANH => vec![Step::Curve(Curve::Tanh)],
        other => Bounds::fused(other)?.steps(),
    };
    let gate = |index: usize| {
        let weights = |first: usize| matrix(call.reals(first + index)?, &[0, 1], 1);
        let (input, state) = (weights(INPUT_WEIGHTS)?, weights(STATE_WEIGHTS)?);
        finite(input.iter().chain(&state))?;
        let activation =
            if index == 2 { squash.clone() } else { vec![Step::Curve(Curve::Sigmoid)] };
        let bias = call.reals(BIASES + index)?.into_iter().collect();
        Ok::<_, Diagnostic>(Gate { input, state, bias, activation })
    };
    let gates = Box::new([gate(0)?, gate(1)?, gate(2)?, gate(3)?]);
    let initial =
        (STATES..STATES + 2).map(|input| call.reals(input).map(|x| x.into_iter().collect()));
    let cell = Cell::Lstm { gates, squash, peepholes: None };
    let layer = Recurrent { cell, initial: initial.try_collect()?, reverse: false };
    let y = c.recurrent(x, &layer, 0)?;
    one(if time_major { c.move_axis(y, 0, 1)? } else { y })
}
