//! Products: what synthesis makes of a `*`, and how to do without one.

use hdl::{Builder, Expr, cat};

use super::tree;
use crate::{Format, Resources, Technology};

/// Yosys leaves a product of under nine bits in LUTs.
pub fn is_for_dsp(a: usize, b: usize, product_bits: usize) -> bool {
    (a + b).min(product_bits) >= 9
}

/// Whether one DSP block takes signed factors of these widths.
pub fn fits_one_dsp(technology: &Technology, a: usize, b: usize) -> bool {
    let [wide, narrow] = technology.dsp.ports;
    a.max(b) <= wide && a.min(b) <= narrow
}

/// The registered product of signed factors, as `bits` bits. The register is no wider than the
/// product: with spare sign bits in it, Yosys may leave the adder behind it outside the DSP block.
pub fn product(m: &mut Builder, name: &str, a: &Expr, b: &Expr, bits: usize) -> Expr {
    m.reg(name, a.times(b, bits.min(a.width() + b.width()))).resize(bits)
}

/// A registered product of signed factors, and a registered sum of `sum_bits` behind it.
pub fn multiply_add_cost(
    technology: &Technology,
    a: usize,
    b: usize,
    sum_bits: usize,
) -> Resources {
    let fabric_adder = Resources::logic(sum_bits, 2 * sum_bits + a + b);
    if !is_for_dsp(a, b, sum_bits) {
        return fabric_adder + Resources::logic(a * b, 0);
    }
    // A factor that is too wide is cut into unsigned pieces that fit the narrow port.
    let [wide, narrow] = technology.dsp.ports;
    let pieces = |bits: usize, port: usize| 1 + bits.saturating_sub(port).div_ceil(narrow - 1);
    let blocks = pieces(a.max(b), wide) * pieces(a.min(b), narrow);
    let dsp = Resources { dsp: blocks as f64, ..Resources::default() };
    match technology.dsp.adder {
        Some(adder) if blocks == 1 && sum_bits <= adder => dsp,
        _ => dsp + fabric_adder + Resources::logic((blocks - 1) * sum_bits, 0),
    }
}

/// The product modulo `2^bits` without a DSP block: a row for each of these bits of the signed
/// `gain`, added up. It takes [`rows_latency`] clocks.
pub fn sum_of_rows(
    m: &mut Builder,
    value: &Expr,
    gain: &Expr,
    rows: impl IntoIterator<Item = usize>,
    bits: usize,
) -> Expr {
    let rows = rows.into_iter().map(|bit| {
        let shifted = cat([Expr::zeros(bit), value.resize(bits - bit)]);
        // The top bit of a signed gain has a negative weight.
        let row = if bit + 1 == gain.width() { Expr::zeros(bits) - shifted } else { shifted };
        m.reg(&format!("row{bit}"), gain.bit(bit).select(&row, 0))
    });
    match rows.collect::<Vec<_>>() {
        rows if rows.is_empty() => Expr::zeros(bits),
        rows => tree::sum(m, "partial", rows, bits),
    }
}

pub fn rows_latency(rows: usize) -> usize {
    1 + tree::levels(rows)
}

/// Of [`sum_of_rows`] for a value of `bits`. The rows of a constant gain need no gates.
pub fn rows_cost(rows: usize, bits: usize, is_constant: bool) -> Resources {
    let gates = if is_constant { 0 } else { rows * bits };
    let adders = rows.saturating_sub(1) * (bits + 2);
    Resources::logic(gates + adders, rows * bits + adders)
}

/// The registered product of two factors that both vary.
#[derive(Clone, Copy, Debug)]
pub struct Multiplier {
    pub factors: [Format; 2],
    pub in_luts: bool,
}

impl Multiplier {
    /// Of the factors as signed numbers, the wider first.
    fn widths(self) -> [usize; 2] {
        let [a, b] = self.factors.map(|factor| factor.including(-1).bits);
        [a.max(b), a.min(b)]
    }

    pub fn latency(self) -> usize {
        if self.in_luts { rows_latency(self.widths()[1]) } else { 1 }
    }

    pub fn cost(self, technology: &Technology) -> Resources {
        let [wide, narrow] = self.widths();
        if self.in_luts {
            return rows_cost(narrow, wide, false);
        }
        multiply_add_cost(technology, wide, narrow, wide + narrow)
    }

    /// The product modulo `2^bits`.
    pub fn build(self, m: &mut Builder, factors: [&Expr; 2], bits: usize) -> Expr {
        let mut factors = [0, 1].map(|n| {
            let format = self.factors[n];
            factors[n].with_sign(format.signed).resize(format.including(-1).bits).with_sign(true)
        });
        factors.sort_by_key(Expr::width);
        let [narrow, wide] = &factors;
        let room = bits.max(wide.width());
        let result = match self.in_luts {
            true => sum_of_rows(m, wide, narrow, 0..narrow.width(), room),
            false => product(m, "product", wide, narrow, room),
        };
        result.slice(0, bits)
    }
}
