//! The accelerator, seen from the hardware around it.

use hdl::{Builder, Module};
use primitives::Technology;

#[derive(Clone, Debug)]
pub struct Core {
    pub top: String,
    /// A host reads it back, to know that it talks to this design.
    pub hash: u32,
    /// Cycles between frames at full rate.
    pub interval: u64,
    pub inputs: Vec<CorePort>,
    pub outputs: Vec<CorePort>,
    pub technology: Technology,
}

/// One of the core's streams. Code `i` of a beat is at bit `i * lane_stride`.
#[derive(Clone, Debug)]
pub struct CorePort {
    pub name: String,
    /// Codes in a frame.
    pub elements: usize,
    pub lanes: usize,
    pub lane_stride: usize,
    pub tdata_bits: usize,
    /// An input's flag for a misplaced TLAST.
    pub error: Option<String>,
    /// Cycles by which an output runs ahead of the latest one.
    pub lead: u64,
}

impl CorePort {
    pub fn beats(&self) -> usize {
        self.elements.div_ceil(self.lanes)
    }

    /// How many words of `bits` a frame fills, with no gap between its codes' lanes.
    pub fn words(&self, bits: usize) -> usize {
        (self.elements * self.lane_stride).div_ceil(bits)
    }
}

impl Core {
    /// Its ports. Its Verilog is printed apart.
    pub(crate) fn module(&self) -> Module {
        let mut m = Builder::new(&self.top, "");
        m.input("aclk", 1);
        m.input("aresetn", 1);
        for CorePort { name, tdata_bits, error, .. } in &self.inputs {
            m.input_stream(name, *tdata_bits);
            m.input(&format!("{name}_tlast"), 1);
            error.iter().for_each(|error| drop(m.output(error, 1)));
        }
        for CorePort { name, tdata_bits, .. } in &self.outputs {
            m.output_stream(name, *tdata_bits);
            m.output(&format!("{name}_tlast"), 1);
        }
        m.external()
    }
}
