//! The cells of a bit heap: each of their outputs is one six-input LUT.

use hdl::{Expr, Module, Result};
use itertools::{Itertools, iproduct};

use crate::Site;

/// How two factors make a bit of the heap.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Gate {
    And,
    Xnor,
}

impl Gate {
    pub fn apply(self, weight: &Expr, code: &Expr) -> Expr {
        if self == Self::And { weight & code } else { weight.xnor(code) }
    }
}

/// `count` counters of three or six bits, side by side.
pub(super) struct Counters {
    pub size: usize,
    pub count: usize,
    pub gate: Option<Gate>,
    pub wide_luts: bool,
}

impl Counters {
    /// With a gate, each operand is a weight and a code.
    pub fn inputs(&self) -> Vec<String> {
        let sides: &[&str] = if self.gate.is_some() { &["w", "a"] } else { &["x"] };
        iproduct!(0..self.size, sides).map(|(operand, side)| format!("{side}{operand}")).collect()
    }

    pub fn digits(&self) -> &'static [&'static str] {
        &["ones", "twos", "fours"][..hdl::bits_for(self.size)]
    }

    pub fn build(&self, site: &Site) -> Result<Module> {
        let (suffix, what) = match self.gate {
            None => ("", "bits"),
            Some(Gate::And) => ("_and", "ANDs of two bits"),
            Some(Gate::Xnor) => ("_xnor", "XNORs of two bits"),
        };
        let mut m = site.shared(&format!("count{}{suffix}", self.size)).module(
            &format!(
                "Counts the ones among {} {what}, for each bit position of the inputs at once.",
                self.size
            ),
            &[("Latency", "1 clock".to_owned())],
        );
        if self.wide_luts {
            m.keep_hierarchy();
        }
        let width = m.generic("WIDTH", self.count, "");
        let mut bits = self.inputs().iter().map(|name| m.input(name, &width)).collect_vec();
        let digits = self.digits().iter().map(|name| m.output(name, &width)).collect_vec();
        if let Some(gate) = self.gate {
            let products = bits.iter().tuples().enumerate();
            bits = products.map(|(n, (w, a))| m.wire(&format!("x{n}"), gate.apply(w, a))).collect();
        }
        let full_adder = |a: &Expr, b: &Expr, c: &Expr| [a ^ b ^ c, (a & b) | (a & c) | (b & c)];
        let mut values = full_adder(&bits[0], &bits[1], &bits[2]).to_vec();
        if let [_, _, _, d, e, f] = &bits[..] {
            let halves = [("low", values), ("high", full_adder(d, e, f).to_vec())];
            let [low, high] = halves.map(|(half, values)| {
                let named = self.digits().iter().zip(values);
                named.map(|(digit, value)| m.wire(&format!("{half}_{digit}"), value)).collect_vec()
            });
            let carry = m.wire("carry", &low[0] & &high[0]);
            values = [&low[0] ^ &high[0]]
                .into_iter()
                .chain(full_adder(&low[1], &high[1], &carry))
                .collect();
        }
        for (digit, value) in digits.iter().zip(values) {
            m.register(digit).otherwise(value);
        }
        m.finish()
    }
}
