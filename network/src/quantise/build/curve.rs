//! Curves: on few codes as they are, and on many as straight lines between a table's entries.

use std::sync::Arc;

use itertools::Itertools;
use ndarray::arr0;

use super::{Builder, Built};
use crate::quantise::demand::{Form, Origin, Value};
use crate::quantise::graph::{composite, followers, jumps};
use crate::quantise::table::{self, TABLE_BITS};
use crate::scalar::{self, Rounding, Step, Table};
use crate::source::{NodeId, Op, Quantiser};

/// A table that strays from its curve by this share of its codes is worth a second one before it.
const POOR: f64 = 1.0 / 1024.0;

impl Builder<'_> {
    pub(super) fn curve(&mut self, id: NodeId, x: &Value) -> Built {
        let (op, (last, functions)) = (&self.source[id].op, composite(self.source, id));
        let demands = self.demands.on(last);
        let is_exact = x.origin == Origin::Model && demands.iter().all(|it| it.is_lenient);
        // No straight line follows a jump.
        let is_smooth = !functions.iter().any(|steps| jumps(steps));
        let wide = x.line().filter(|line| line.bits() > TABLE_BITS && is_smooth && !is_exact);
        let Some((line, [gain, offset])) = wide.and_then(|it| Some((it, it.one_line()?))) else {
            let is_even = matches!(op, Op::Pointwise(functions) if functions.iter().all_equal());
            let id = self.push(id, op.clone(), std::slice::from_ref(x))?;
            return Ok(Value { id, form: Form::Bent { is_shared: is_even }, origin: x.origin });
        };
        let grid = self.grid(demands)?;
        let to_code = [Step::Add(-offset), Step::Div(gain), Step::Round(Rounding::HalfEven)];
        let curve = |steps: &Vec<Step>| {
            let (steps, encode) = (steps.clone(), grid.encode(false));
            move |code: i64| {
                scalar::evaluate(&encode, scalar::evaluate(&steps, gain * code as f64 + offset))
            }
        };
        let step = |table: Table| Step::Table(Arc::new(table));
        let after_code = |table| scalar::effective(to_code.iter().cloned().chain([step(table)]));
        let tables = functions.map(|steps| table::even(curve(steps), line.codes, line.bits()));
        let is_poor = |(_, stray): &(Table, f64)| {
            *stray > (POOR * grid.codes.max as f64).max(2.0 * table::STRAY)
        };
        let value = match functions.iter().exactly_one() {
            Ok(steps) if tables.iter().any(is_poor) => {
                let [stretch, table] = table::stretched(curve(steps), line.codes, line.bits());
                let [encode, decode] = [after_code(stretch), vec![]].map(|it| arr0(it).into_dyn());
                let x = self.push_quantiser(last, Quantiser { encode, decode, format: None }, x)?;
                let encode = arr0(vec![step(table)]).into_dyn();
                self.push_quantiser(last, Quantiser { encode, ..grid.quantiser(false) }, &x)?
            }
            _ => {
                let encode = tables.mapv(|(table, _)| after_code(table));
                self.push_quantiser(last, Quantiser { encode, ..grid.quantiser(false) }, x)?
            }
        };
        for done in followers(self.source, id).take_while(|&next| next <= last) {
            self.values.insert(done, value.clone());
        }
        Ok(value)
    }
}
