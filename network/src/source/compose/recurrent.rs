//! Recurrent layers. The input's share of each gate is computed before the loop, whose latency
//! sets the rate.

use itertools::Itertools;
use ndarray::Array2;

use super::{Composed, Composer, Join, invalid};
use crate::scalar::Step;
use crate::source::{Network, NodeId, Op, Recurrence, Weights};
use crate::{Diagnostic, limits};

/// `activation(input x + state h + bias)`. Both matrices have a row for each hidden unit.
#[derive(Clone, Debug)]
pub struct Gate {
    pub input: Array2<f64>,
    pub state: Array2<f64>,
    pub bias: Vec<f64>,
    pub activation: Vec<Step>,
}

#[derive(Clone, Debug)]
pub enum Cell {
    Plain(Gate),
    /// `c' = forget * c + input * candidate` and `h' = output * squash(c')`
    Lstm {
        /// Input, forget, candidate and output.
        gates: Box<[Gate; 4]>,
        squash: Vec<Step>,
        /// The weights of `c` in the input and forget gates, and of `c'` in the output gate.
        peepholes: Option<[Vec<f64>; 3]>,
    },
    /// `h' = (1 - update) * candidate + update * h`
    Gru {
        /// Update, reset and candidate.
        gates: Box<[Gate; 3]>,
        /// With it, the candidate takes `reset * (state h + state_bias)`, as in PyTorch and Keras.
        /// Without it, `state (reset * h)`.
        state_bias: Option<Vec<f64>>,
    },
}

/// One direction of a layer.
#[derive(Clone, Debug)]
pub struct Recurrent {
    pub cell: Cell,
    /// `h`, and then an LSTM's `c`. A state that is left out starts at zero.
    pub initial: Vec<Vec<f64>>,
    /// Runs from the last step to the first.
    pub reverse: bool,
}

impl Cell {
    fn gates(&self) -> Vec<(&'static str, &Gate)> {
        let (names, gates): (&[_], &[Gate]) = match self {
            Self::Plain(gate) => (&["cell"], std::slice::from_ref(gate)),
            Self::Lstm { gates, .. } => (&["input", "forget", "candidate", "output"], &gates[..]),
            Self::Gru { gates, .. } => (&["update", "reset", "candidate"], &gates[..]),
        };
        names.iter().copied().zip(gates).collect()
    }

    fn states(&self) -> &'static [&'static str] {
        if matches!(self, Self::Lstm { .. }) { &["hidden", "memory"] } else { &["hidden"] }
    }
}

impl Composer<'_> {
    /// From `1 x steps x features` to a state after each step, in the order of the input's steps.
    /// `state` is 0 for `h`, and 1 for an LSTM's `c`. A bidirectional layer is two of these, under
    /// different [`part`](Self::part)s.
    pub fn recurrent(&mut self, x: NodeId, layer: &Recurrent, state: usize) -> Composed {
        self.recurrent_from(x, layer, state, &[])
    }

    /// As [`recurrent`](Self::recurrent), with a computed `1 x hidden` added to some of the initial
    /// states. Each enters the loop as one more sequence, which is zero after its first step.
    pub fn recurrent_from(
        &mut self,
        x: NodeId,
        layer: &Recurrent,
        state: usize,
        starts: &[Option<NodeId>],
    ) -> Composed {
        let [_, steps, _] = self.shape(x)[..] else {
            return Err(invalid(format!(
                "its input, of shape {:?}, is no sequence",
                self.shape(x)
            )));
        };
        let gates = layer.cell.gates();
        let hidden = limits::elements(&[gates[0].1.state.nrows()])?;
        if gates.iter().any(|(_, gate)| gate.bias.len() != hidden) {
            return Err(invalid(format!("its biases do not suit {hidden} hidden units")));
        }
        let order = (0..steps).map(|step| if layer.reverse { steps - 1 - step } else { step });
        let x = self.part("reversed").take(x, 1, order.clone())?;
        let shares = gates.iter().map(|(name, gate)| {
            let mut part = self.part(&format!("{name}_x"));
            let product = part.dense(x, &gate.input)?;
            part.bias(product, 2, &gate.bias)
        });
        let mut operands: Vec<_> = shares.try_collect()?;
        let mut started = Vec::new();
        for (name, start) in layer.cell.states().iter().zip(starts) {
            let Some(start) = *start else { continue };
            let mut part = self.part(&format!("{name}_start"));
            let start = part.reshape(start, &[part.shape(x)[0], 1, hidden])?;
            let first_only = (0..steps).map(|step| (step == 0).then_some(0));
            operands.push(part.select(start, 1, first_only.collect())?);
            started.push(*name);
        }
        let mut body = Network::default();
        Composer::new(&mut body, &self.name, self.operator).cell(&layer.cell, hidden, &started)?;
        let initial = (0..layer.cell.states().len())
            .map(|state| layer.initial.get(state).cloned().unwrap_or_else(|| vec![0.0; hidden]));
        let recurrence = Recurrence { body, initial: initial.collect(), yields: state };
        let y = self.push(Op::Recurrence(Box::new(recurrence)), &operands)?;
        self.part("restored").take(y, 1, order)
    }

    /// From what [`recurrent`](Self::recurrent) yields, the state at its end: `1 x hidden`.
    pub fn final_state(&mut self, states: NodeId, layer: &Recurrent) -> Composed {
        let last = if layer.reverse { 0 } else { self.length(states, 1)? - 1 };
        let mut part = self.part("last");
        let state = part.take(states, 1, [last])?;
        part.squeeze(state, &[1])
    }

    fn dense(&mut self, x: NodeId, matrix: &Array2<f64>) -> Composed {
        self.push(Op::Dense(Weights::Float(matrix.clone())), &[x])
    }

    /// `started` names the states that have a computed start.
    fn cell(&mut self, cell: &Cell, hidden: usize, started: &[&str]) -> Result<(), Diagnostic> {
        let mut input = |name: &str| {
            let op = Op::Input { shape: vec![1, hidden], format: None };
            self.part(&format!("{name}_in")).push(op, &[])
        };
        let branches = cell
            .gates()
            .into_iter()
            .map(|(name, gate)| Ok::<_, Diagnostic>(Branch { name, gate, share: input(name)? }));
        let branches: Vec<_> = branches.try_collect()?;
        let starts: Vec<_> =
            started.iter().map(|name| input(&format!("{name}_start"))).try_collect()?;
        let mut states: Vec<_> = cell.states().iter().map(|name| input(name)).try_collect()?;
        for (name, state) in cell.states().iter().zip(&mut states) {
            if let Some(index) = started.iter().position(|other| other == name) {
                let mut part = self.part(&format!("{name}_started"));
                *state = part.join(Join::Add, *state, starts[index])?;
            }
        }
        let next = match cell {
            Cell::Plain(_) => vec![self.gate(branches[0], states[0])?],
            Cell::Lstm { squash, peepholes, .. } => {
                self.lstm(&branches, [states[0], states[1]], squash, peepholes.as_ref())?
            }
            Cell::Gru { state_bias, .. } => {
                vec![self.gru(&branches, states[0], state_bias.as_deref())?]
            }
        };
        for (name, state) in cell.states().iter().zip(next) {
            self.part(&format!("{name}_out")).push(Op::Output, &[state])?;
        }
        Ok(())
    }

    fn gate(&mut self, branch: Branch, state: NodeId) -> Composed {
        let product = self.part(branch.name).dense(state, &branch.gate.state)?;
        self.activate(branch, product)
    }

    /// Adds the input's share to the state's.
    fn activate(&mut self, Branch { name, gate, share }: Branch, product: NodeId) -> Composed {
        let sum = self.part(&format!("{name}_sum")).join(Join::Add, product, share)?;
        self.part(&format!("{name}_gate")).steps(sum, gate.activation.clone())
    }

    fn lstm(
        &mut self,
        branches: &[Branch],
        [hidden, memory]: [NodeId; 2],
        squash: &[Step],
        peepholes: Option<&[Vec<f64>; 3]>,
    ) -> Result<Vec<NodeId>, Diagnostic> {
        let peeping = |this: &mut Self, mut branch: Branch, index: usize, memory: NodeId| {
            if let Some(weights) = peepholes {
                let gains = weights[index].iter().map(|&weight| vec![Step::Mul(weight)]);
                let seen =
                    this.part(&format!("{}_peep", branch.name)).steps_along(memory, 1, gains)?;
                let mut sum = this.part(&format!("{}_peep_sum", branch.name));
                branch.share = sum.join(Join::Add, branch.share, seen)?;
            }
            this.gate(branch, hidden)
        };
        let input = peeping(self, branches[0], 0, memory)?;
        let forget = peeping(self, branches[1], 1, memory)?;
        let candidate = self.gate(branches[2], hidden)?;
        let kept = self.part("kept").join(Join::Mul, forget, memory)?;
        let added = self.part("added").join(Join::Mul, input, candidate)?;
        let memory = self.part("memory").join(Join::Add, kept, added)?;
        let output = peeping(self, branches[3], 2, memory)?;
        let squashed = self.part("squashed").steps(memory, squash.to_vec())?;
        Ok(vec![self.part("hidden").join(Join::Mul, output, squashed)?, memory])
    }

    fn gru(&mut self, branches: &[Branch], hidden: NodeId, state_bias: Option<&[f64]>) -> Composed {
        let (update, reset) = (self.gate(branches[0], hidden)?, self.gate(branches[1], hidden)?);
        let candidate = if let Some(bias) = state_bias {
            let product = self.part("candidate").dense(hidden, &branches[2].gate.state)?;
            let product = self.part("candidate_bias").bias(product, 1, bias)?;
            let recalled = self.part("recalled").join(Join::Mul, reset, product)?;
            self.activate(branches[2], recalled)?
        } else {
            let recalled = self.part("recalled").join(Join::Mul, reset, hidden)?;
            self.gate(branches[2], recalled)?
        };
        // One stage fewer after the candidate than `candidate + update * (h - candidate)`.
        let rest = self.part("complement").steps(update, vec![Step::Mul(-1.0), Step::Add(1.0)])?;
        let added = self.part("added").join(Join::Mul, rest, candidate)?;
        let kept = self.part("kept").join(Join::Mul, update, hidden)?;
        self.part("hidden").join(Join::Add, added, kept)
    }
}

/// A gate inside the loop.
#[derive(Clone, Copy)]
struct Branch<'c> {
    name: &'static str,
    gate: &'c Gate,
    /// What the layer's input adds to it.
    share: NodeId,
}
