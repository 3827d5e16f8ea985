//! Operations whose insides are given in codes: a recurrence, and a custom layer.

use std::iter::repeat;

use itertools::{Itertools, izip};
use network::integer::{self, Op, Range, Shape};
use network::scalar::{self, Rounding, Step, Survey};
use network::source::{self, Op as Source, Quantiser, Recurrence};
use network::{Custom, Diagnostic, Diagnostics, Network, limits};

use super::Translation;
use super::arrangement::Arrangement;
use super::quantise::UNBOUNDED;
use super::tensor::{Origin, Tensor};
use crate::passes;

impl Translation<'_> {
    /// The quantisers on the body's inputs act outside the loop, which then carries their codes.
    pub fn recurrence(
        &mut self,
        operands: Vec<Tensor>,
        Recurrence { body, initial, yields }: &Recurrence,
    ) -> Result<Tensor, Diagnostic> {
        let quantisers: Vec<_> =
            body.inputs().into_iter().map(|id| reader(body, id)).try_collect()?;
        let states = &quantisers[operands.len()..];
        izip!(body.outputs(), states).try_for_each(|(id, state)| check_state(body, id, state))?;
        let ranges: Vec<_> = quantisers.iter().map(|x| codes_of(x)).try_collect()?;

        let steps = operands[0].shape[1];
        let mut frames = operands[0].nodes().into_iter().map(|node| self.graph[node].shape);
        let row = Shape { rows: 1, columns: steps, channels: 1 };
        let frame = frames.find(|frame| frame.pixels() == steps).unwrap_or(row);
        let in_time = |channels| Arrangement::in_order(Shape { channels, ..frame });
        let mut nodes = Vec::new();
        for (x, quantiser) in operands.into_iter().zip(&quantisers) {
            let arrangement = in_time(x.shape[2]);
            let codes = self.encode(x.followed_by(&quantiser.encode)?, Some(0))?;
            nodes.push(self.as_codes(codes, &arrangement)?);
        }

        let first = |mut refusals: Diagnostics| refusals.0.remove(0);
        let mut cell = Translation::new(body, Some(&ranges)).run().map_err(first)?.graph;
        passes::rewrite(body, &mut cell).map_err(first)?;
        let encoded = |(values, quantiser): (&Vec<f64>, &&Quantiser)| {
            let functions = quantiser.encode.iter().cycle();
            izip!(values, functions).map(|(&x, steps)| scalar::evaluate(steps, x) as i64).collect()
        };
        let initial = izip!(initial, states).map(encoded).collect();
        let recurrence = integer::Recurrence { body: cell, initial, yields: *yields };
        let node = self.append_core(&[], Op::Recurrence(Box::new(recurrence)), &nodes)?;
        let shape = &self.network[self.id].shape;
        Tensor::of(Origin::Codes(node), shape, &in_time(shape[2]), repeat(Vec::new()))
            .followed_by(&states[*yields].decode)
    }

    /// In a body, makes a quantiser's codes the next value of each state that reads it.
    pub fn hand_back_states(&mut self, codes: &Tensor) -> Result<(), Diagnostic> {
        let network = self.network;
        let is_state =
            |id: &_| self.body_inputs.is_some() && matches!(network[*id].op, Source::Output);
        for state in network.readers(self.id).into_iter().filter(is_state).collect_vec() {
            let arrangement = Arrangement::vector(&codes.shape);
            let port = self.port(&arrangement, state).expect("a port can express a vector");
            let node = self.as_codes(codes.clone(), &arrangement)?;
            let node = self.append(Op::Output(port), &[node])?;
            self.states.insert(state, node);
            self.graph.outputs = self.states.values().copied().collect();
        }
        Ok(())
    }

    pub fn custom(&mut self, x: Tensor, custom: &Custom) -> Result<Tensor, Diagnostic> {
        let Range { min, max } = custom.input.codes;
        let x = x.then(&[
            Step::Div(custom.input.scale),
            Step::Round(Rounding::HalfEven),
            Step::AtLeast(min as f64),
            Step::AtMost(max as f64),
        ]);
        let codes = self.encode(x, Some(0))?;
        let lanes = self.lanes(&codes, 1);
        let node = self.as_codes(codes, &lanes)?;
        let node = self.append_core(&[], Op::Custom(custom.clone()), &[node])?;

        let shape = &self.network[self.id].shape;
        let decoder = scalar::effective([Step::Mul(custom.output.scale)]);
        let arrangement = lanes.with_channels(shape, 1);
        Ok(Tensor::of(Origin::Codes(node), shape, &arrangement, repeat(decoder)))
    }
}

/// The quantiser that alone reads an input of a body.
fn reader(body: &Network, input: source::NodeId) -> Result<&Quantiser, Diagnostic> {
    match body.readers(input).iter().map(|&id| &body[id].op).exactly_one() {
        Ok(Source::Quantise(quantiser)) => Ok(quantiser),
        _ => Err(unquantised(&body[input].name)),
    }
}

fn check_state(
    body: &Network,
    output: source::NodeId,
    state: &Quantiser,
) -> Result<(), Diagnostic> {
    match &body[body.operands(output)[0]].op {
        Source::Quantise(x) if (&x.encode, &x.decode) == (&state.encode, &state.decode) => Ok(()),
        _ => Err(unquantised(&body[output].name)),
    }
}

fn codes_of(quantiser: &Quantiser) -> Result<Range, Diagnostic> {
    let surveys = quantiser.encode.iter().map(|steps| Survey::of(steps, -UNBOUNDED, UNBOUNDED));
    let range = Range::enclosing(surveys.flat_map(|x| [x.low as i64, x.high as i64]));
    let is_bounded = Range::between(-limits::CODE, limits::CODE).covers(range);
    is_bounded.then_some(range).ok_or_else(|| unquantised("a state"))
}

fn unquantised(what: &str) -> Diagnostic {
    Diagnostic::new(
        format!("its cell does not keep {what:?} in the codes of one quantiser"),
        "pass --calibrate with a file of samples, so that the cell is quantised",
    )
}
