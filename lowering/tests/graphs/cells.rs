//! Recurrent layers.

use network::integer::{Combine, Range};
use network::scalar::{Curve, Rounding, Step};
use network::source::{NodeId, Op, Recurrence};
use rand::RngExt;

use super::Builder;
use super::builder::quantiser;

#[derive(Clone, Copy, Debug)]
pub enum Cell {
    Plain,
    Gru,
    Lstm,
}

impl Builder {
    /// A few steps of `1 x steps x features`.
    pub fn sequence(&mut self, x: NodeId) -> NodeId {
        let features = self.shape(x).pop().unwrap();
        let x = self.reshape(x, &[1, self.elements(x) / features, features]);
        let steps = self.shape(x)[1].min(6);
        match self.chance(0.2) {
            true => self.select(x, 1, (0..steps).rev()),
            false => self.select(x, 1, 0..steps),
        }
    }

    pub fn any_recurrence(&mut self, x: NodeId) -> NodeId {
        let x = self.sequence(x);
        let steps = self.shape(x)[1];
        let (cell, size) = (self.pick(&[Cell::Plain, Cell::Gru, Cell::Lstm]), self.between(1, 4));
        let states = self.recurrence(x, cell, size);
        if self.chance(0.5) { states } else { self.select(states, 1, [steps - 1]) }
    }

    /// Over `1 x steps x features`, with a state of `size` values.
    pub fn recurrence(&mut self, x: NodeId, cell: Cell, size: usize) -> NodeId {
        let (gates, states) = match cell {
            Cell::Plain => (1, 1),
            Cell::Gru => (2, 1),
            Cell::Lstm => (4, 2),
        };
        let projected = self.dense(x, gates * size);
        let projected = self.normalise(projected, 2);

        let mut body = Self::new(self.numbers, self.rng.random());
        let state =
            quantiser(body.near(1.0 / 32.0), 0, Range::of_width(7, true), Rounding::HalfEven);
        let step = body.quantised_input(&[gates * size]);
        let old = (0..states).map(|_| {
            let input = body.input(&[size]);
            body.quantise_by(input, state.clone())
        });
        let old: Vec<_> = old.collect();
        let fed_back = body.dense(old[0], gates * size);
        let fed_back = body.quantise(fed_back);
        let sums = body.combine(Combine::Add, step, fed_back);
        let mut gate = |index: usize, curve| {
            let part = body.select(sums, 1, index * size..(index + 1) * size);
            body.squashed(part, curve)
        };
        let candidate = gate(0, Curve::Tanh);
        let gates: Vec<_> = (1..gates).map(|index| gate(index, Curve::Sigmoid)).collect();
        let new = match cell {
            Cell::Plain => vec![body.quantise_by(candidate, state)],
            Cell::Gru => {
                let rest = body.apply(gates[0], [Step::Mul(-1.0), Step::Add(1.0)]);
                let mixed = body.mix([gates[0], old[0]], [rest, candidate]);
                vec![body.quantise_by(mixed, state)]
            }
            Cell::Lstm => {
                let memory = body.mix([gates[0], old[1]], [gates[1], candidate]);
                let memory = body.quantise_by(memory, state.clone());
                let squashed = body.squashed(memory, Curve::Tanh);
                let shown = body.combine(Combine::Mul, gates[2], squashed);
                vec![body.quantise_by(shown, state), memory]
            }
        };
        new.into_iter().for_each(|state| body.output(state));

        let initial = (0..states).map(|_| (0..size).map(|_| self.noise()).collect()).collect();
        let recurrence =
            Recurrence { body: body.network, initial, yields: self.between(0, states - 1) };
        self.push("Recurrence", Op::Recurrence(Box::new(recurrence)), &[projected])
    }

    fn squashed(&mut self, x: NodeId, curve: Curve) -> NodeId {
        let x = self.apply(x, [Step::Curve(curve)]);
        self.signed(x, 6, 1.0 / 16.0)
    }

    fn mix(&mut self, left: [NodeId; 2], right: [NodeId; 2]) -> NodeId {
        let [a, b] = [left, right].map(|[a, b]| self.combine(Combine::Mul, a, b));
        self.combine(Combine::Add, a, b)
    }
}
