//! Sums a heap of bits with counters that each fit in one layer of LUTs.
//!
//! Column `j` holds the bits that are worth `2^j`. Each level replaces six bits of a column, or
//! three, by their count, until a few rows are left for ordinary adders. A register follows every
//! level, so synthesis has no choice but the intended LUTs.

use hdl::{Builder, Expr, Module, Result, cat};
use itertools::Itertools;

use crate::parts::tree;
use crate::{Resources, Site, Technology};

const FINAL_ROWS: usize = 4;

/// What one level does with one column.
#[derive(Clone, Copy)]
struct Split {
    sixes: usize,
    threes: usize,
    kept: usize,
}

pub(super) struct Heap {
    levels: Vec<Vec<Split>>,
    heights: Vec<usize>,
    wide_luts: bool,
}

impl Heap {
    /// Each bit of the first level is a gate of two inputs, which shares the counter's LUT. Carries
    /// out of the top column are dropped.
    pub fn new(mut heights: Vec<usize>, technology: &Technology) -> Self {
        let (mut levels, wide_luts) = (Vec::<Vec<Split>>::new(), technology.lut_inputs >= 6);
        while levels.is_empty() || heights.iter().any(|&height| height > FINAL_ROWS) {
            let splits = heights.iter().map(|&height| {
                // Five bits are worth a counter of six.
                let sixes = if wide_luts && !levels.is_empty() { (height + 1) / 6 } else { 0 };
                let rest = height.saturating_sub(6 * sixes);
                Split { sixes, threes: rest / 3, kept: rest % 3 }
            });
            let splits = splits.collect_vec();
            for (column, height) in heights.iter_mut().enumerate() {
                let below = |n: usize| column.checked_sub(n).map(|column| splits[column]);
                *height = splits[column].kept
                    + (0..3).filter_map(below).map(|split| split.sixes).sum::<usize>()
                    + (0..2).filter_map(below).map(|split| split.threes).sum::<usize>();
            }
            levels.push(splits);
        }
        Self { levels, heights, wide_luts }
    }

    fn rows(&self) -> usize {
        self.heights.iter().copied().max().unwrap_or(1)
    }

    pub fn latency(&self) -> usize {
        self.levels.len() + tree::levels(self.rows())
    }

    pub fn cost(&self) -> Resources {
        let counters = self.levels.iter().enumerate().flat_map(|(level, splits)| {
            splits.iter().map(move |&Split { sixes, threes, kept }| {
                let gates = match level {
                    0 if self.wide_luts => kept,
                    0 => kept + 3 * threes,
                    _ => 0,
                };
                Resources::logic(3 * sixes + 2 * threes + gates, 3 * sixes + 2 * threes + kept)
            })
        });
        let added: usize = self.heights.iter().map(|height| height.saturating_sub(1)).sum();
        let rows = self.rows();
        counters.sum::<Resources>()
            + Resources::logic(added + rows - 1, (rows - 1) * self.heights.len())
    }

    /// Returns the sum of `columns`, whose widths are the heights that this heap was made for.
    pub fn build(&self, m: &mut Builder, site: &Site, mut columns: Vec<Expr>) -> Result<Expr> {
        for (level, splits) in (1..).zip(&self.levels) {
            let heights = columns.iter().map(Expr::width).join(", ");
            m.section(format!("Level {level}: counts columns of {heights} bits."));
            let mut next = vec![Vec::new(); columns.len()];
            let mut taken = vec![0; columns.len()];
            for size in [6, 3] {
                let counts =
                    splits.iter().map(|split| if size == 6 { split.sixes } else { split.threes });
                let counts = counts.collect_vec();
                let total: usize = counts.iter().sum();
                if total == 0 {
                    continue;
                }
                let mut pins = Vec::new();
                for &operand in &OPERANDS[..size] {
                    let parts = columns.iter().zip(&mut taken).zip(&counts).map(
                        |((bits, taken), &count)| {
                            let real = count.min(bits.width() - *taken);
                            *taken += real;
                            bits.slice(*taken - real, real).resize(count)
                        },
                    );
                    pins.push((operand, cat(parts)));
                }
                for (carry, &digit) in DIGITS[..hdl::bits_for(size)].iter().enumerate() {
                    let digits = m.net(&format!("{digit}_of{size}_{level}"), total);
                    let mut start = 0;
                    for (column, &count) in next.iter_mut().skip(carry).zip(&counts) {
                        column.push(digits.slice(start, count));
                        start += count;
                    }
                    pins.push((digit, digits));
                }
                m.instance(&format!("count{size}_{level}"), &counters(site, size, total)?, pins);
            }
            let kept = cat(columns.iter().zip(taken).map(|(bits, taken)| bits.above(taken)));
            if kept.width() > 0 {
                let (kept, mut start) = (m.reg(&format!("kept_{level}"), kept), 0);
                for (column, split) in next.iter_mut().zip(splits) {
                    column.push(kept.slice(start, split.kept));
                    start += split.kept;
                }
            }
            columns = next.into_iter().map(cat).collect();
        }

        m.section("The bits that are left, as rows for ordinary adders.");
        let rows = (0..self.rows()).map(|row| {
            let bit = |bits: &Expr| if row < bits.width() { bits.bit(row) } else { Expr::zeros(1) };
            m.wire(&format!("row{row}"), cat(columns.iter().map(bit)))
        });
        let rows = rows.collect();
        Ok(tree::sum(m, "rows", rows, columns.len()))
    }
}

const OPERANDS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
const DIGITS: [&str; 3] = ["ones", "twos", "fours"];

/// `count` counters of three or six bits, side by side.
fn counters(site: &Site, size: usize, count: usize) -> Result<Module> {
    let mut m = site.shared(&format!("count{size}")).module(
        &format!("Counts the ones among {size} bits, for each bit position of the inputs at once."),
        &[("Latency", "1 clock".to_owned())],
    );
    let width = m.generic("WIDTH", count, "");
    let bits = OPERANDS[..size].iter().map(|name| m.input(name, &width)).collect_vec();
    let digits =
        DIGITS[..hdl::bits_for(size)].iter().map(|name| m.output(name, &width)).collect_vec();
    let full_adder = |a: &Expr, b: &Expr, c: &Expr| [a ^ b ^ c, (a & b) | (a & c) | (b & c)];
    let mut values = full_adder(&bits[0], &bits[1], &bits[2]).to_vec();
    if let [_, _, _, d, e, f] = &bits[..] {
        let halves = [("low", values), ("high", full_adder(d, e, f).to_vec())];
        let [low, high] = halves.map(|(half, digits)| {
            let named = DIGITS.iter().zip(digits);
            named.map(|(digit, value)| m.wire(&format!("{half}_{digit}"), value)).collect_vec()
        });
        let carry = m.wire("carry", &low[0] & &high[0]);
        values =
            [&low[0] ^ &high[0]].into_iter().chain(full_adder(&low[1], &high[1], &carry)).collect();
    }
    for (digit, value) in digits.iter().zip(values) {
        m.register(digit).otherwise(value);
    }
    m.finish()
}
