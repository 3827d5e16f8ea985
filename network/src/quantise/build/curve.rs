//! Curves: on few codes as they are, and on many as straight lines between a table's entries.

use std::sync::Arc;

use itertools::Itertools;

use super::{Builder, Built};
use crate::quantise::demand::{Form, Origin, Value};
use crate::quantise::extent::Extent;
use crate::quantise::graph::{composite, followers};
use crate::quantise::grid::Grid;
use crate::scalar::{self, Rounding, Step, Table};
use crate::source::{NodeId, Op, Quantiser};

/// A table has an entry for each code up to this width, and never more entries than that.
const TABLE_BITS: u32 = 10;
const LEAST_INDEX_BITS: u32 = 5;
/// How many codes a line may stray from its curve, if a longer table would do better.
const STRAY: f64 = 1.5;

impl Builder<'_> {
    pub(super) fn curve(&mut self, id: NodeId, x: &Value) -> Built {
        let (op, (last, functions)) = (&self.source[id].op, composite(self.source, id));
        let demands = self.demands.on(last);
        let is_exact = x.origin == Origin::Model && demands.iter().all(|it| it.is_lenient);
        let wide = x.line().filter(|line| line.bits() > TABLE_BITS && !is_exact);
        let Some((line, [gain, offset])) = wide.and_then(|it| Some((it, it.one_line()?))) else {
            let is_even = matches!(op, Op::Pointwise(functions) if functions.iter().all_equal());
            let id = self.push(id, op.clone(), std::slice::from_ref(x))?;
            return Ok(Value { id, form: Form::Bent { is_shared: is_even }, origin: x.origin });
        };
        let grid = self.grid(demands)?;
        let to_code = [Step::Add(-offset), Step::Div(gain), Step::Round(Rounding::HalfEven)];
        let encode = functions.map(|steps| {
            let curve = |code: f64| scalar::evaluate(steps, gain * code + offset);
            let table = Step::Table(Arc::new(tabulate(curve, line.codes, line.bits(), grid)));
            scalar::effective(to_code.iter().cloned().chain([table]))
        });
        let value = self.push_quantiser(last, Quantiser { encode, ..grid.quantiser(false) }, x)?;
        for done in followers(self.source, id).take_while(|&next| next <= last) {
            self.values.insert(done, value.clone());
        }
        Ok(value)
    }
}

/// The shortest table that follows a curve of codes closely enough, with its results on `grid`.
fn tabulate(curve: impl Fn(f64) -> f64, codes: Extent, bits: u32, grid: Grid) -> Table {
    let encode = grid.encode(false);
    let result = |code: i64| scalar::evaluate(&encode, curve(code as f64));
    let (low, high) = (codes.low.floor() as i64, codes.high.ceil() as i64);
    let table = |index_bits: u32| {
        let shift = bits - index_bits;
        // Zero is an entry, since that is where activations have their corners.
        let (first, last) = (low >> shift, (high + (1 << shift) - 1) >> shift);
        let values = (first..=last).map(|entry| result(entry << shift) as i32).collect();
        Table { first: first << shift, shift, values }
    };
    let is_close = |table: &Table| {
        let probes = (low..=high).step_by(((1 << table.shift) / 4).max(1));
        probes.into_iter().all(|code| (table.apply(code as f64) - result(code)).abs() <= STRAY)
    };
    (LEAST_INDEX_BITS..TABLE_BITS).map(table).find(is_close).unwrap_or_else(|| table(TABLE_BITS))
}
