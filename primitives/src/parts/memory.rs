//! What memories and delay lines cost, and where each memory should live.

use hdl::Storage;

use crate::{Resources, Target, Technology};

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub depth: usize,
    pub width: usize,
    pub writable: bool,
}

impl Shape {
    pub fn ram(depth: usize, width: usize) -> Self {
        Self { depth, width, writable: true }
    }

    pub fn storage(self, target: Target) -> Storage {
        let (storage, fabric) = self.in_fabric(target.technology);
        if self.depth == 1 {
            return storage;
        }
        let blocks = self.in_blocks(target.technology);
        let saved = fabric.lut + fabric.ff / 4.0 - blocks.lut;
        if saved > blocks.bram * target.luts_per_block { Storage::Block } else { storage }
    }

    /// The cost with a register on the read port.
    pub fn cost(self, target: Target) -> Resources {
        self.cost_in(self.storage(target), target.technology)
    }

    pub fn cost_in(self, storage: Storage, technology: &Technology) -> Resources {
        if storage == Storage::Block {
            self.in_blocks(technology)
        } else {
            self.in_fabric(technology).1
        }
    }

    fn in_fabric(self, technology: &Technology) -> (Storage, Resources) {
        let Self { depth, width, writable } = self;
        let mux = |ways: usize| mux_luts(technology, ways, width);
        match technology.lut_ram {
            Some(cell) if writable => {
                let rows = depth.div_ceil(cell.depth);
                // Pairs of rows share a cell of half the width, which saves their multiplexer.
                let mux = mux(if technology.lut_inputs >= 6 { rows.div_ceil(2) } else { rows });
                let cells = rows * width.div_ceil(cell.width);
                (Storage::LutRam, Resources::logic(cells * cell.luts + mux + rows / 2, width))
            }
            None if writable => {
                (Storage::Logic, Resources::logic(mux(depth) + depth, (depth + 1) * width))
            }
            _ if depth == 1 => (Storage::Logic, Resources::default()),
            _ => {
                // Few words allow few distinct columns, and equal columns share their LUT.
                let columns = width.min(1 << depth.min(20));
                let rows = depth.div_ceil(1 << technology.lut_inputs);
                // A slice joins four LUTs for free; past that, Yosys spends two fifths more.
                let luts = if rows > 4 { columns * rows * 7 / 5 } else { columns * rows };
                (Storage::Logic, Resources::logic(luts, columns))
            }
        }
    }

    /// Takes the shape that Yosys takes: it weighs blocks against the multiplexers between them.
    fn in_blocks(self, technology: &Technology) -> Resources {
        const BLOCK_WEIGHT: usize = 257;
        let options = technology.block_ram.shapes.iter().map(|&[depth, width]| {
            let rows = self.depth.div_ceil(depth);
            let blocks = match self.writable {
                true => rows * self.width.div_ceil(width),
                false => (rows * self.width).div_ceil(width),
            };
            (blocks * BLOCK_WEIGHT + (rows - 1) * self.width, blocks, rows)
        });
        let (_, blocks, rows) = options.min().unwrap_or_default();
        // Two halves make one block of twice the depth, with no multiplexer.
        let counts_as = technology.block_ram.counts_as;
        let ways = (rows as f64 * counts_as).ceil() as usize;
        Resources {
            bram: blocks as f64 * counts_as,
            ..Resources::logic(mux_luts(technology, ways, self.width), 0)
        }
    }
}

fn mux_luts(technology: &Technology, ways: usize, width: usize) -> usize {
    let luts = if technology.lut_inputs >= 6 { ways.div_ceil(4) + ways / 16 } else { ways * 2 / 3 };
    if ways > 1 { luts * width } else { 0 }
}

/// The cost of [`hdl::Builder::delay`].
pub fn delay_cost(technology: &Technology, width: usize, clocks: usize) -> Resources {
    if technology.lut_shift_registers && clocks >= 3 {
        Resources::logic(width * clocks.div_ceil(32), 0)
    } else {
        Resources::logic(0, width * clocks)
    }
}
