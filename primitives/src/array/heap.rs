//! Sums a heap of bits with counters that each fit in one layer of LUTs.
//!
//! Column `j` holds the bits that are worth `2^j`. Each level replaces six bits of a column, or
//! three, by their count, until a few rows are left for ordinary adders. A register follows every
//! level and the counters keep their hierarchy, so synthesis has no choice but the intended LUTs.

use hdl::{Builder, Expr, Result, cat};
use itertools::{Itertools, izip};

use super::counters::{Counters, Gate};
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

    /// Returns the sum of the gates between each column's weights and codes. Their widths are the
    /// heights that this heap was made for.
    pub fn build(
        &self,
        m: &mut Builder,
        site: &Site,
        gate: Gate,
        factors: Vec<[Expr; 2]>,
    ) -> Result<Expr> {
        let (weights, codes): (Vec<_>, Vec<_>) = factors.into_iter().map(|[w, a]| (w, a)).unzip();
        let mut columns = self.level(m, site, 1, Some(gate), &[weights, codes])?;
        for level in 2..=self.levels.len() {
            columns = self.level(m, site, level, None, &[columns])?;
        }

        m.section("The bits that are left, as rows for ordinary adders.");
        let rows = (0..self.rows()).map(|row| {
            let bit = |bits: &Expr| if row < bits.width() { bits.bit(row) } else { Expr::zeros(1) };
            let reached = columns.iter().rposition(|bits| row < bits.width()).unwrap_or(0);
            m.wire(&format!("row{row}"), cat(columns[..=reached].iter().map(bit)))
        });
        let rows = rows.collect();
        Ok(tree::sum(m, "added", rows, columns.len()).resize(columns.len()))
    }

    /// `sides` has the columns, or with a gate those of each factor. Returns the next level's.
    fn level(
        &self,
        m: &mut Builder,
        site: &Site,
        level: usize,
        gate: Option<Gate>,
        sides: &[Vec<Expr>],
    ) -> Result<Vec<Expr>> {
        let (splits, heights) =
            (&self.levels[level - 1], sides[0].iter().map(Expr::width).collect_vec());
        m.section(format!(
            "Level {level}: counts columns of {} bits.",
            heights.iter().filter(|&&height| height > 0).join(", ")
        ));
        let mut next = vec![Vec::new(); splits.len()];
        // Each column's next few bits, from every side. A last counter may be a bit short.
        let mut taken = vec![0; splits.len()];
        let mut take = |counts: &[usize]| {
            let starts = taken.clone();
            taken.iter_mut().zip(counts).for_each(|(taken, count)| *taken += count);
            let part = |(bits, &start, &count): (&Expr, &usize, &usize)| {
                bits.above(start)
                    .slice(0, count.min(bits.width().saturating_sub(start)))
                    .resize(count)
            };
            sides.iter().map(|side| cat(izip!(side, &starts, counts).map(part))).collect_vec()
        };
        let mut deal = |bits: &Expr, counts: &[usize], carry: usize| {
            let starts =
                counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count)));
            for (column, start, &count) in izip!(next.iter_mut().skip(carry), starts, counts) {
                column.push(bits.slice(start, count));
            }
        };

        let (sixes, threes, kept): (Vec<_>, Vec<_>, Vec<_>) =
            splits.iter().map(|split| (split.sixes, split.threes, split.kept)).multiunzip();
        for (size, counts) in [(6, sixes), (3, threes)] {
            let cell =
                Counters { size, gate, count: counts.iter().sum(), wide_luts: self.wide_luts };
            if cell.count == 0 {
                continue;
            }
            let operands = (0..size).flat_map(|_| take(&counts));
            let mut pins = cell.inputs().into_iter().zip(operands).collect_vec();
            for (carry, &digit) in cell.digits().iter().enumerate() {
                let digits = m.net(&format!("{digit}_of{size}_{level}"), cell.count);
                deal(&digits, &counts, carry);
                pins.push((digit.to_owned(), digits));
            }
            m.instance(&format!("count{size}_{level}"), &cell.build(site)?, pins);
        }
        let rest = take(&kept);
        if rest[0].width() > 0 {
            let rest = gate.map_or_else(|| rest[0].clone(), |gate| gate.apply(&rest[0], &rest[1]));
            deal(&m.reg(&format!("kept_{level}"), rest), &kept, 0);
        }
        Ok(next.into_iter().map(cat).collect())
    }
}
