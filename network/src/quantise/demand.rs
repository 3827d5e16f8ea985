//! What each reader asks of the codes that it reads.

use itertools::Itertools;

use super::graph::{is_curved, is_plain, is_steep, is_view, pads};
use super::line::Line;
use super::{Bits, Widths};
use crate::integer::Fold;
use crate::scalar::Combine;
use crate::source::{Conv, Network, NodeId, Op};

/// Up to this width, a term is added as it comes.
const TERM_BITS: u32 = 24;

/// Where a tensor's codes come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// The model's own quantisers: they stay exact, however wide.
    Model,
    /// The grid that the samples lie on, which is kept.
    Samples,
    /// The quantiser's choice, or sums and products of that.
    Added,
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly every value is a line")]
pub enum Form {
    /// An input's values, before any quantiser.
    Reals,
    Line(Line),
    /// Some other function of codes. It `is_shared` if all elements have the same, of few codes.
    Bent {
        is_shared: bool,
    },
}

/// A tensor of the quantised network.
#[derive(Clone, Debug)]
pub struct Value {
    pub id: NodeId,
    pub form: Form,
    pub origin: Origin,
}

impl Value {
    pub fn line(&self) -> Option<&Line> {
        if let Form::Line(line) = &self.form { Some(line) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// The model's own quantiser takes anything.
    Reals,
    /// Any function of codes will do.
    Codes,
    /// Of a dense layer, a convolution or a sum over many.
    Operand,
    /// Of an addition or a comparison.
    Term,
    Factor,
    /// Of a curve.
    Argument,
    /// Of a concatenation.
    Part,
    Output,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Demand {
    pub role: Role,
    /// The width of a quantiser, should one be needed.
    pub bits: u32,
    /// The tensor whose values it must cover.
    pub tensor: NodeId,
    pub reader: NodeId,
    pub pads: bool,
    /// Whether the model's own codes serve in any form, since no sum follows before its next quantiser.
    pub is_lenient: bool,
    /// Whether a steep curve follows, with only sums and plain steps between, as after a variance.
    /// Small values then count for as much as large ones.
    pub is_delicate: bool,
}

impl Demand {
    pub fn needs_grid(&self) -> bool {
        !matches!(self.role, Role::Reals | Role::Codes)
    }

    /// Whether the value serves, so far as that does not depend on the views before the reader.
    pub fn is_met(&self, value: &Value) -> bool {
        let is_kept = value.origin != Origin::Added;
        match (&value.form, self.role) {
            (Form::Reals, role) => role == Role::Reals,
            (_, Role::Reals | Role::Codes) => true,
            _ if self.is_lenient && value.origin == Origin::Model => true,
            (Form::Bent { is_shared }, role) => *is_shared && role == Role::Argument,
            (Form::Line(_), Role::Output) => true,
            (Form::Line(line), Role::Operand | Role::Part) => is_kept || line.bits() <= self.bits,
            (Form::Line(line), Role::Term) => {
                is_kept || line.is_binary() && line.bits() <= TERM_BITS
            }
            (Form::Line(line), Role::Factor) => {
                line.has_zero() && (is_kept || line.bits() <= Bits::WIDEST)
            }
            (Form::Line(line), Role::Argument) => {
                let most = if is_kept { Bits::WIDEST } else { self.bits };
                line.one_line().is_some() && line.bits() <= most
            }
        }
    }
}

/// Everything that is asked of each tensor, by its readers and through views.
pub struct Demands(Vec<Vec<Demand>>);

impl Demands {
    pub fn of(network: &Network, widths: &Widths, is_body: bool) -> Self {
        let mut demands = Self(vec![Vec::new(); network.order().count()]);
        for id in network.order().rev() {
            // Forks that join again would double the list each time.
            demands.0[id.index()] = demands.on(id).iter().copied().unique().collect();
            let passed = if is_view(&network[id].op) { demands.on(id).to_vec() } else { vec![] };
            for tensor in network.operands(id) {
                let own = demands.own(network, [id, tensor], widths.of(&network[id].name), is_body);
                demands.0[tensor.index()].extend(passed.iter().copied().chain(own));
            }
        }
        demands
    }

    pub fn on(&self, tensor: NodeId) -> &[Demand] {
        &self.0[tensor.index()]
    }

    /// What a node itself asks of an operand. A view may ask nothing.
    pub fn by(&self, reader: NodeId, tensor: NodeId) -> Option<Demand> {
        self.on(tensor).iter().find(|demand| demand.reader == reader).copied()
    }

    fn own(
        &self,
        network: &Network,
        [reader, tensor]: [NodeId; 2],
        bits: Bits,
        is_body: bool,
    ) -> Option<Demand> {
        let after = self.on(reader);
        let passes = after.iter().all(|demand| demand.is_lenient);
        // Errors build up from step to step.
        let spare = if is_body { 2 } else { 0 };
        let curve_bits = bits.plus(2).max(8);
        let (role, width, is_lenient) = match &network[reader].op {
            Op::Quantise(_) => (Role::Reals, 0, true),
            Op::Pointwise(functions) if is_curved(functions) => {
                (Role::Argument, curve_bits, passes)
            }
            Op::Pointwise(functions)
                if is_plain(functions) && after.iter().all(|it| it.role == Role::Reals) =>
            {
                (Role::Reals, 0, true)
            }
            Op::Pointwise(_) | Op::MaxPool(_) => (Role::Codes, 0, passes),
            Op::Conv(_) | Op::Dense(_) | Op::SumPool(_) | Op::Fold { fold: Fold::Sum, .. } => {
                (Role::Operand, bits.activations, false)
            }
            Op::Combine(Combine::Mul) => (Role::Factor, bits.plus(spare), false),
            Op::Combine(_) => (Role::Term, bits.plus(4 + spare), false),
            Op::Fold { fold: Fold::Greatest(_), .. } => (Role::Term, bits.plus(4), passes),
            Op::Concat(_) if !after.iter().any(Demand::needs_grid) => {
                let takes_reals = after.iter().all(|it| it.role == Role::Reals);
                (!takes_reals).then_some((Role::Part, bits.plus(2), true))?
            }
            Op::Output if !is_body => (Role::Output, bits.activations.max(8), false),
            op if is_view(op) => return None,
            _ => (Role::Codes, 0, true),
        };
        let pads = match &network[reader].op {
            Op::Conv(Conv { axes, .. }) | Op::SumPool(axes) => pads(axes, &network[tensor].shape),
            _ => false,
        };
        let is_delicate = match &network[reader].op {
            Op::Pointwise(functions) if is_curved(functions) => is_steep(functions),
            op if is_sum(op) || matches!(op, Op::Pointwise(_)) => {
                after.iter().any(|it| it.is_delicate)
            }
            _ => false,
        };
        let is_wide = match (role, &network[maker(network, tensor)].op) {
            (Role::Factor, Op::Pointwise(functions)) => is_steep(functions),
            // Wider adders cost less than a quantiser between two sums.
            (Role::Operand, op) => is_sum(op) && is_sum(&network[reader].op),
            _ => false,
        };
        let bits = match width {
            _ if is_delicate || is_wide => Bits::WIDEST,
            0 => bits.activations,
            _ => width,
        };
        Some(Demand { role, bits, tensor, reader, pads, is_lenient, is_delicate })
    }
}

fn is_sum(op: &Op) -> bool {
    matches!(op, Op::SumPool(_) | Op::Fold { fold: Fold::Sum, .. })
}

/// The node whose values a tensor shows.
fn maker(network: &Network, mut tensor: NodeId) -> NodeId {
    while is_view(&network[tensor].op) {
        tensor = network.operands(tensor)[0];
    }
    tensor
}
