//! Read-only memories, and how their words are packed.

use bitvec::field::BitField;
use hdl::{Builder, Expr, Module, Result, Size, Storage, Word};

use super::memory::Shape;
use crate::{Resources, Site, Target, Technology};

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
pub struct Rom {
    pub depth: usize,
    pub width: usize,
    storage: Storage,
}

impl Rom {
    /// The most that [`Self::latency`] can be.
    pub const SLOWEST: usize = 2;

    pub fn new(depth: usize, width: usize, target: Target) -> Self {
        Self { depth, width, storage: Shape { depth, width, writable: false }.storage(target) }
    }

    /// The same kind of memory in another width.
    #[must_use]
    pub fn with_width(self, width: usize) -> Self {
        Self { width, ..self }
    }

    /// Clocks from the address to the word. A second register hides a block RAM's slow output.
    pub fn latency(self) -> usize {
        if self.storage == Storage::Block { Self::SLOWEST } else { 1 }
    }

    pub fn cost(self, technology: &Technology) -> Resources {
        let Self { depth, width, storage } = self;
        Shape { depth, width, writable: false }.cost_in(storage, technology)
            + Resources::logic(0, (self.latency() - 1) * width)
    }

    /// Puts an instance of the ROM in `m`, and returns the word that it reads.
    pub fn read(
        self,
        m: &mut Builder,
        site: &Site,
        name: &str,
        width: &Size,
        words: Vec<Word>,
        address: &Expr,
    ) -> Result<Expr> {
        let word = m.net(&format!("{name}_word"), width);
        let address = (self.depth > 1).then(|| ("address", address.clone()));
        m.instance(
            name,
            &self.cell(site, width, words)?,
            address.into_iter().chain([("word", word.clone())]),
        );
        Ok(word)
    }

    fn cell(self, site: &Site, width: &Size, words: Vec<Word>) -> Result<Module> {
        let (name, purpose) = match self.storage {
            _ if self.depth == 1 => {
                ("constant_rom", "ROM of a single word, which synthesis turns into constants.")
            }
            Storage::Block => {
                ("block_rom", "ROM in block RAM. The word follows its address by two clocks.")
            }
            _ => ("lut_rom", "ROM in LUTs. The word follows its address by one clock."),
        };
        let mut m = site.shared(name).module(purpose, &[]);
        let width = m.generic("WIDTH", width, "");
        if self.depth == 1 {
            let (word, rom) = (
                m.output("word", &width),
                m.rom("words", [&width, &1.into()], words, self.storage),
            );
            m.assign(&word, rom.read(&Expr::zeros(1)));
            return m.finish();
        }
        let depth = m.generic("DEPTH", self.depth, "");

        let (address, word) = (m.input("address", depth.log2()), m.output("word", &width));
        let mut read = m.rom("words", [&width, &depth], words, self.storage).read(&address);
        match self.storage {
            Storage::Block => read = m.reg("read", read),
            _ => m.keep_hierarchy(),
        }
        m.register(&word).otherwise(read);
        m.finish()
    }
}
