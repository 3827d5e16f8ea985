//! Pipelined trees of two-operand sums or maxima.

use hdl::{Builder, Expr};

pub fn levels(terms: usize) -> usize {
    terms.next_power_of_two().ilog2() as usize
}

/// The sum modulo `2^bits`, [`levels`] clocks later. The terms have one sign.
pub fn sum(m: &mut Builder, name: &str, terms: Vec<Expr>, bits: usize) -> Expr {
    fold(m, name, terms, |a, b| {
        let width = (a.width().max(b.width()) + 1).min(bits);
        a.resize(width) + b.resize(width)
    })
}

/// The greatest of terms of one type, [`levels`] clocks later.
pub fn max(m: &mut Builder, name: &str, terms: Vec<Expr>) -> Expr {
    fold(m, name, terms, greater)
}

pub fn greater(a: &Expr, b: &Expr) -> Expr {
    a.greater_than(b).select(a, b)
}

fn fold(
    m: &mut Builder,
    name: &str,
    mut terms: Vec<Expr>,
    join: impl Fn(&Expr, &Expr) -> Expr,
) -> Expr {
    for level in 1..=levels(terms.len()) {
        let pairs = terms.chunks(2).enumerate().map(|(index, pair)| {
            let value = pair.get(1).map_or_else(|| pair[0].clone(), |other| join(&pair[0], other));
            m.reg(&format!("{name}{level}_{index}"), value)
        });
        terms = pairs.collect();
    }
    terms.swap_remove(0)
}
