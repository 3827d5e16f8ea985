//! Where a quantiser goes, and which codes it yields.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{Builder, Built};
use crate::quantise::demand::{Demand, Form, Origin, Role, Value};
use crate::quantise::extent::Extent;
use crate::quantise::graph::{composite, is_view, sole_reader, straight};
use crate::quantise::grid::{Freedom, Grid};
use crate::scalar::Step;
use crate::source::{NodeId, Op};

/// From this width, the codes that a layer reads are good enough for other readers too.
const SHARED_BITS: u32 = 8;
const WIDEST_INPUT: u32 = 30;
/// A term's codes reach at least this share of its sum, which bounds the shift between terms.
const LEAST_SHARE: f64 = 1.0 / 64.0;

impl Builder<'_> {
    /// Quantises a node's result if any reader needs that. In a loop, where each reader should get
    /// all the bits that it can use, that is left to them.
    pub(super) fn serve_readers(&mut self, id: NodeId, value: Value) -> Built {
        let demands = self.demands.on(id);
        if !self.outer.is_empty() || demands.iter().all(|demand| demand.is_met(&value)) {
            return Ok(value);
        }
        if matches!(value.form, Form::Reals) {
            return self.quantise_input(id, value);
        }
        if is_view(&self.source[id].op) {
            return Ok(value);
        }
        let grid = self.grid(demands)?;
        self.push_quantiser(id, grid.quantiser(false), &value)
    }

    fn quantise_input(&mut self, id: NodeId, x: Value) -> Built {
        if let Some(lattice) = self.calibration.lattices.get(&id) {
            let bits = self.input_bits(id);
            let quantiser = lattice.quantiser(bits, self.wanted(id, SHARED_BITS)?);
            return Ok(Value {
                origin: Origin::Samples,
                ..self.push_quantiser(id, quantiser, &x)?
            });
        }
        if matches!(self.source[id].op, Op::Input { .. }) {
            self.seen(id)?;
        }
        let keeps_every_value =
            |steps: &Vec<Step>| straight(steps).is_some_and(|[factor, _]| factor.is_normal());
        let is_hosts =
            sole_reader(self.source, id).is_some_and(|next| match &self.source[next].op {
                Op::Pointwise(functions) => functions.iter().all(keeps_every_value),
                op => matches!(op, Op::Reshape(_) | Op::Transpose(_)),
            });
        if is_hosts {
            return Ok(x);
        }
        // Unlike features that no layer has levelled keep their detail until the model does so.
        let is_read_by_layer = |it: &Demand| self.source[it.reader].op.weights().is_some();
        let spread = self
            .calibration
            .spreads
            .get(&id)
            .filter(|_| !self.demands.on(id).iter().any(is_read_by_layer));
        let bits = (self.input_bits(id) + spread.unwrap_or(&0)).min(WIDEST_INPUT);
        let grid = self.grid_of_width(self.demands.on(id), bits)?;
        let is_input = matches!(self.source[id].op, Op::Input { .. });
        let value = self.push_quantiser(id, grid.quantiser(is_input), &x)?;
        Ok(Value { origin: spread.map_or(value.origin, |_| Origin::Samples), ..value })
    }

    fn input_bits(&self, id: NodeId) -> u32 {
        let widths =
            self.demands.on(id).iter().map(|it| self.widths.of(&self.source[it.reader].name));
        let plain = widths.map(|bits| bits.activations).max();
        let sets_width = |it: &Demand| it.role == Role::Operand || it.is_delicate;
        widest(self.demands.on(id), sets_width).or(plain).unwrap_or(SHARED_BITS)
    }

    /// The source's `tensor`, as its reader asks for it.
    pub(super) fn operand(&mut self, reader: NodeId, tensor: NodeId) -> Built {
        let value = self.values[&tensor].clone();
        match self.demands.by(reader, tensor) {
            // It was left so for the host to work on.
            _ if matches!(value.form, Form::Reals) && self.outer.is_empty() => Ok(value),
            Some(demand) if !demand.is_met(&value) => self.requantise(reader, tensor, &value),
            _ => Ok(value),
        }
    }

    /// Gives one reader a quantiser of its own.
    pub(super) fn requantise(&mut self, reader: NodeId, tensor: NodeId, x: &Value) -> Built {
        let grid = self.grid(self.demands.by(reader, tensor).as_slice())?;
        self.onto(grid, reader, x)
    }

    /// Appends a quantiser as a part of node `id`, unless an equal one reads `x` already.
    pub(super) fn onto(&mut self, grid: Grid, id: NodeId, x: &Value) -> Built {
        let mut earlier = self.requantised.get(&x.id).into_iter().flatten();
        if let Some((_, value)) = earlier.find(|(other, _)| *other == grid) {
            return Ok(value.clone());
        }
        let value = self.push_quantiser(id, grid.quantiser(false), x)?;
        self.requantised.entry(x.id).or_default().push((grid, value.clone()));
        Ok(value)
    }

    /// The codes that serve all these readers.
    pub(super) fn grid(&self, demands: &[Demand]) -> Built<Grid> {
        let shared = widest(demands, |it| it.role == Role::Operand).filter(|&it| it >= SHARED_BITS);
        let bits = shared.or(widest(demands, Demand::needs_grid)).or(widest(demands, |_| true));
        self.grid_of_width(demands, bits.unwrap_or(SHARED_BITS))
    }

    pub(super) fn grid_of_width(&self, demands: &[Demand], bits: u32) -> Built<Grid> {
        let extents: Vec<_> = demands.iter().map(|it| self.extent(it, bits)).try_collect()?;
        let extent = extents.into_iter().reduce(Extent::union).unwrap_or(Extent::ZERO);
        let roles = || demands.iter().filter(|it| it.needs_grid()).map(|it| it.role);
        let is_end = |role| matches!(role, Role::Operand | Role::Output);
        let scale = self.outer.is_empty() && roles().any(is_end) && roles().all(is_end);
        let offset = scale && !demands.iter().any(|it| it.pads);
        Ok(Grid::covering(extent, bits, Freedom { scale, zero: roles().any(is_end), offset }))
    }

    fn extent(&self, demand: &Demand, bits: u32) -> Built<Extent> {
        let extent = self.wanted(demand.tensor, bits)?;
        Ok(match demand.role {
            Role::Term => extent.union(self.wanted(demand.reader, bits)?.times(LEAST_SHARE)),
            // Beside a pole, all else looks flat.
            Role::Argument if demand.is_delicate => extent,
            Role::Argument => match composite(self.source, demand.reader).1.iter().exactly_one() {
                Ok(steps) => extent.unsaturated(steps, bits),
                Err(_) => extent,
            },
            _ => extent,
        })
    }

    /// A view has the extent of all that it shows, so that one grid serves on both sides of it.
    pub(super) fn wanted(&self, tensor: NodeId, bits: u32) -> Built<Extent> {
        let (mut pending, mut extent) = (BTreeSet::from([tensor]), None);
        while let Some(id) = pending.pop_last() {
            let own = match &self.source[id].op {
                op if is_view(op) => {
                    pending.extend(self.source.operands(id));
                    let pads = matches!(op, Op::Select { indices, .. } if indices.contains(&None));
                    pads.then_some(Extent::ZERO)
                }
                _ => {
                    let (bounds, care) = (self.bounds[id.index()], self.calibration.care);
                    Some(Extent::wanted(self.seen(id)?, bounds, bits, care))
                }
            };
            extent = extent.into_iter().chain(own).reduce(Extent::union);
        }
        Ok(extent.unwrap_or(Extent::ZERO))
    }
}

fn widest(demands: &[Demand], counts: impl Fn(&Demand) -> bool) -> Option<u32> {
    demands.iter().filter(|it| counts(it)).map(|it| it.bits).max()
}
