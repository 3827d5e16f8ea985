//! What memories and delay lines cost, where each should live, and how ROM words are packed.

use bitvec::field::BitField;
use hdl::{Builder, Expr, Size, Storage, Word};

use crate::{Resources, Target, Technology};

/// Packs fields of `(value, bits)` into a word, the first lowest, negative ones in two's complement.
pub fn pack(fields: impl IntoIterator<Item = (i128, usize)>) -> Word {
    let mut word = Word::new();
    for (value, bits) in fields {
        let start = word.len();
        word.resize(start + bits, false);
        word[start..].store_le(value);
    }
    word
}

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub depth: usize,
    pub width: usize,
    pub writable: bool,
}

impl Shape {
    pub fn rom(depth: usize, width: usize) -> Self {
        Self { depth, width, writable: false }
    }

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

    fn cost_in(self, storage: Storage, technology: &Technology) -> Resources {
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
                let mux = mux_luts(technology, rows.div_ceil(4), columns);
                (Storage::Logic, Resources::logic(columns * rows + mux, columns))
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
        Resources {
            bram: blocks as f64 * technology.block_ram.counts_as,
            ..Resources::logic(mux_luts(technology, rows, self.width), 0)
        }
    }
}

fn mux_luts(technology: &Technology, ways: usize, width: usize) -> usize {
    let ways_removed = if technology.lut_inputs >= 6 { 3 } else { 1 };
    ways.saturating_sub(1).div_ceil(ways_removed) * width
}

/// The cost of [`Builder::delay`].
pub fn delay_cost(technology: &Technology, width: usize, clocks: usize) -> Resources {
    if technology.lut_shift_registers && clocks >= 3 {
        Resources::logic(width * clocks.div_ceil(32), 0)
    } else {
        Resources::logic(0, width * clocks)
    }
}

/// Clocks from the address to the word of [`look_up`].
pub const LOOKUP_LATENCY: usize = 2;

/// Reads a new ROM. The second register hides a block RAM's slow output.
pub fn look_up(
    m: &mut Builder,
    name: &str,
    width: &Size,
    words: Vec<Word>,
    storage: Storage,
    address: &Expr,
) -> Expr {
    let rom = m.rom(name, width, words, storage);
    let read = m.reg(&format!("{name}_read"), rom.read(address));
    m.reg(&format!("{name}_word"), read)
}

pub fn look_up_cost(shape: Shape, storage: Storage, technology: &Technology) -> Resources {
    shape.cost_in(storage, technology)
        + Resources::logic(0, if shape.depth > 1 { shape.width } else { 0 })
}
