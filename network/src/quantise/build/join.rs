//! Sums without weights, and the nodes that join tensors.

use itertools::{Itertools, izip};

use super::{Builder, Built, derived};
use crate::Diagnostic;
use crate::quantise::demand::{Demand, Form, Origin, Role, Value};
use crate::quantise::graph::pads;
use crate::quantise::line::{Line, cheap_unit, exact_unit};
use crate::scalar::Combine;
use crate::source::{NodeId, Op};

impl Builder<'_> {
    /// Over a window or an axis.
    pub(super) fn sum(&mut self, id: NodeId, x: &Value) -> Built {
        let (op, tensor) = (&self.source[id].op, self.source.operands(id)[0]);
        let shape = &self.source[tensor].shape;
        let (summed, terms, is_padded) = match op {
            Op::SumPool(axes) => {
                (2..shape.len(), axes.iter().map(|axis| axis.kernel).product(), pads(axes, shape))
            }
            &Op::Fold { axis, .. } => (axis..axis + 1, shape[axis], false),
            _ => unreachable!("only these two sum"),
        };
        let serves = |line: &Line| {
            line.varies_only(shape, |axis| !summed.contains(&axis))
                && (line.has_zero() || !is_padded)
        };
        let x = if x.line().is_some_and(serves) { x } else { &self.requantise(id, tensor, x)? };
        let line = on_grid(x)?;
        let form = Form::Line(line.summed(line.gain.clone(), terms as f64));
        let operands = std::slice::from_ref(x);
        Ok(Value { id: self.push(id, op.clone(), operands)?, form, origin: derived(operands) })
    }

    pub(super) fn combine(&mut self, id: NodeId, join: Combine, mut operands: Vec<Value>) -> Built {
        let joined = |operands: &[Value]| {
            let (a, b) = (operands[0].line()?, operands[1].line()?);
            match derived(operands) {
                Origin::Model => a.joined(join, b, exact_unit),
                _ if join == Combine::Max && !(a.has_zero() && b.has_zero()) => None,
                _ => a.joined(join, b, cheap_unit),
            }
        };
        // First those that are not binary, and then, should the shift between them be too long, both.
        for keeps_binary in [true, false] {
            if joined(&operands).is_some() {
                break;
            }
            for (x, tensor) in izip!(&mut operands, self.source.operands(id)) {
                if !(keeps_binary && x.line().is_some_and(|it| it.is_binary() && it.has_zero())) {
                    *x = self.requantise(id, tensor, x)?;
                }
            }
        }
        let line = joined(&operands).ok_or_else(|| {
            let help = "check the samples, and the scales of the layers before it";
            Diagnostic::new("its terms differ in size a billion times", help)
                .at(&self.source[id].name)
        })?;
        let origin = derived(&operands);
        Ok(Value {
            id: self.push(id, Op::Combine(join), &operands)?,
            form: Form::Line(line),
            origin,
        })
    }

    /// Gives all parts one scale, unless they are the model's own codes or go to a port.
    pub(super) fn concat(&mut self, id: NodeId, mut operands: Vec<Value>) -> Built {
        let own = self.source.operands(id).into_iter().filter_map(|x| self.demands.by(id, x));
        let demands = self.demands.on(id).iter().copied().chain(own).collect_vec();
        let is_choosy = |it: &Demand| it.needs_grid() && it.role != Role::Output;
        let gain = |x: &Value| x.line().filter(|line| line.has_zero()).and_then(Line::one_gain);
        let is_even = matches!(operands.iter().map(gain).all_equal_value(), Ok(Some(_)));
        if derived(&operands) == Origin::Added && demands.iter().any(is_choosy) && !is_even {
            let grid = self.grid(&demands)?;
            for x in operands.iter_mut().filter(|x| gain(x) != Some(grid.scale)) {
                *x = self.onto(grid, id, x)?;
            }
        }
        self.view(id, &operands)
    }
}

pub(super) fn on_grid(x: &Value) -> Built<&Line> {
    x.line().ok_or_else(|| Diagnostic::internal("the quantiser left an operand off its grid"))
}
