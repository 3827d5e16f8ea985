//! Picks a run of bits at a variable offset, with one rank of multiplexers for each bit of it.

use hdl::{Builder, Expr, cat};

use crate::{Resources, Technology};

#[derive(Clone, Copy, Debug)]
pub struct Shifter {
    pub input_bits: usize,
    pub output_bits: usize,
    /// The offset is below `positions`, and counts in steps of `unit` bits.
    pub positions: usize,
    pub unit: usize,
    /// Whether the run goes on from the top of the input to its bottom.
    pub circular: bool,
    /// Whether a register follows every second rank but the last.
    pub pipelined: bool,
}

impl Shifter {
    pub fn ranks(self) -> usize {
        self.positions.next_power_of_two().ilog2() as usize
    }

    pub fn latency(self) -> usize {
        if self.pipelined { self.ranks().saturating_sub(1) / 2 } else { 0 }
    }

    /// The bits that the ranks below `rank` can still reach.
    fn reachable(self, rank: usize) -> usize {
        (self.output_bits + ((1 << rank) - 1) * self.unit).min(self.input_bits)
    }

    pub fn build(self, m: &mut Builder, name: &str, input: &Expr, offset: &Expr) -> Expr {
        let (mut value, mut offset) = (input.clone(), offset.clone());
        for (done, rank) in (0..self.ranks()).rev().enumerate() {
            let (distance, kept) = (self.unit << rank, self.reachable(rank));
            let wrapped = if self.circular { distance } else { 0 };
            let shifted = cat([value.above(distance), value.slice(0, wrapped)]);
            let moved = shifted.width().min(kept);
            let chosen = offset.bit(rank).select(&shifted.slice(0, moved), value.slice(0, moved));
            let next = cat([chosen, value.slice(moved, kept - moved)]);
            let label =
                if rank == 0 { name.to_owned() } else { format!("{name}_by_{}", 1 << rank) };
            if self.pipelined && done % 2 == 1 && rank > 0 {
                value = m.reg(&label, next);
                offset = m.reg(&format!("{label}_rest"), offset.slice(0, rank));
            } else {
                value = m.wire(&label, next);
            }
        }
        value.slice(0, self.output_bits)
    }

    pub fn cost(self, technology: &Technology) -> Resources {
        let ranks_per_lut = if technology.lut_inputs >= 6 { 2 } else { 1 };
        // Ranks share LUTs from the top down, and each group's width is that of its lowest.
        let widths = (0..self.ranks())
            .rev()
            .step_by(ranks_per_lut)
            .map(|top| self.reachable((top + 1).saturating_sub(ranks_per_lut)));
        let registered =
            (1..=self.latency()).map(|register| self.reachable(self.ranks() - 2 * register));
        Resources::logic(widths.sum(), registered.sum())
    }
}
