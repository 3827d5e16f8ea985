//! What the primitives need to know about an FPGA family.

use serde::Deserialize;

/// A family, and how scarce its block RAM is in this design.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    pub technology: &'a Technology,
    /// A memory goes into block RAM if that saves more than this many LUTs for each block.
    pub luts_per_block: f64,
}

impl Target<'_> {
    /// The same family, with every memory that can be in block RAM, or with none.
    #[must_use]
    pub fn with_blocks(self, wanted: bool) -> Self {
        Self { luts_per_block: if wanted { f64::NEG_INFINITY } else { f64::INFINITY }, ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Technology {
    pub lut_inputs: usize,
    /// Absent where LUTs cannot be written to.
    pub lut_ram: Option<LutRam>,
    /// Whether one LUT can stand in for a run of flip-flops.
    pub lut_shift_registers: bool,
    pub block_ram: BlockRam,
    pub dsp: Dsp,
}

/// The smallest LUT memory with one read and one write port.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LutRam {
    pub depth: usize,
    pub width: usize,
    pub luts: usize,
}

/// The smallest block RAM.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BlockRam {
    /// Each `[depth, width]` that it can take with one read and one write port.
    pub shapes: Vec<[usize; 2]>,
    /// What it counts as in `Resources::bram`: 0.5 for AMD's 18 Kb block.
    pub counts_as: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dsp {
    /// Widths of the signed multiplier's ports, the wider first.
    pub ports: [usize; 2],
    /// Width of the adder behind the multiplier, where synthesis folds adders and registers into the
    /// block. Without it, estimates count them in LUTs and flip-flops.
    pub adder: Option<usize>,
    /// Whether each multiplier of a chain must be synthesised by itself.
    #[serde(default)]
    pub isolated: bool,
}
