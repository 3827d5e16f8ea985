//! Loops: a quantiser on each input of the body, and a state's own again on its way out.

use itertools::Itertools;

use super::{Builder, Built, derived};
use crate::quantise::Widths;
use crate::quantise::demand::{Demand, Form, Origin, Role, Value};
use crate::quantise::graph::{float_weights, sole_reader};
use crate::quantise::grid::Grid;
use crate::quantise::line::Line;
use crate::source::{Network, NodeId, Op, Recurrence};

/// The bits that a state gets on top of the activations', unless only dense layers read it.
const STATE_BITS: u32 = 6;

impl Builder<'_> {
    pub(super) fn recurrence(
        &mut self,
        id: NodeId,
        source: &Recurrence,
        operands: &[Value],
    ) -> Built {
        let is_complete = is_complete(&source.body);
        let body = if is_complete { source.body.clone() } else { self.body(id, &source.body)? };
        let last = body.operands(body.outputs()[source.yields])[0];
        let line = match &body[last].op {
            Op::Quantise(quantiser) => Line::of_quantiser(quantiser),
            _ => None,
        };
        let recurrence =
            Recurrence { body, initial: source.initial.clone(), yields: source.yields };
        Ok(Value {
            id: self.push(id, Op::Recurrence(Box::new(recurrence)), operands)?,
            form: line.map_or(Form::Bent { is_shared: false }, Form::Line),
            origin: if is_complete { derived(operands) } else { Origin::Added },
        })
    }

    fn body(&mut self, id: NodeId, body: &Network) -> Built<Network> {
        self.seen(id)?;
        let widths =
            Widths { default: self.widths.of(&self.source[id].name), ..self.widths.clone() };
        let mut inner =
            Builder::new(body, self.calibration, &widths, [&self.outer[..], &[id]].concat());
        let (inputs, outputs) = (body.inputs(), body.outputs());
        let operands = inputs.len() - outputs.len();
        let grids =
            inputs.iter().enumerate().map(|(index, &input)| match index.checked_sub(operands) {
                Some(state) => inner.state_grid(input, outputs[state]),
                None => inner.grid(inner.demands.on(input)),
            });
        let grids: Vec<_> = grids.try_collect()?;
        for node in body.order() {
            let place = |ports: &[NodeId]| ports.iter().position(|&port| port == node);
            if let Some(index) = place(&inputs) {
                let x = inner.translate(node, Vec::new())?;
                let x = inner.push_quantiser(node, grids[index].quantiser(false), &x)?;
                inner.values.insert(node, x);
            } else if let Some(state) = place(&outputs) {
                let x = inner.values[&body.operands(node)[0]].clone();
                let x = inner.push_quantiser(node, grids[operands + state].quantiser(false), &x)?;
                inner.push(node, Op::Output, &[x])?;
            } else {
                inner.visit(node)?;
            }
        }
        self.chosen.extend(inner.chosen.into_iter().filter(|width| width.weights.is_some()));
        Ok(inner.new)
    }

    fn state_grid(&self, input: NodeId, output: NodeId) -> Built<Grid> {
        let readers = self.demands.on(input);
        let operand_bits = readers.iter().map(|it| (it.role == Role::Operand).then_some(it.bits));
        let operand_bits = operand_bits.collect::<Option<Vec<_>>>().into_iter().flatten().max();
        let bits = operand_bits.unwrap_or(self.widths.default.plus(STATE_BITS));
        // The first state and the last are each seen on one side only.
        let next = self.source.operands(output)[0];
        let whole = |tensor| self.demands.by(output, next).map(|it| Demand { tensor, ..it });
        self.grid_of_width(&[input, next].into_iter().filter_map(whole).collect_vec(), bits)
    }
}

/// Whether the model has quantised the loop itself.
fn is_complete(body: &Network) -> bool {
    let is_quantiser = |id: NodeId| matches!(body[id].op, Op::Quantise(_));
    body.inputs().into_iter().all(|id| sole_reader(body, id).is_some_and(is_quantiser))
        && body.order().all(|id| float_weights(&body[id].op).is_none())
}
