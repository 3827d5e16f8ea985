//! The wrapper that fits a core to an AXI DMA.

use hdl::{Module, Result};
use primitives::Site;

use crate::{Core, CorePort, Words};

#[derive(Clone, Copy, Debug)]
pub struct Dma<'a> {
    pub core: &'a Core,
    pub input_bits: usize,
    pub output_bits: usize,
}

impl<'a> Dma<'a> {
    /// Of the AXI-Lite port.
    pub const ADDRESS_BITS: usize = 12;

    pub fn of(core: &'a Core) -> Self {
        let bits = |ports: &[CorePort]| {
            let widest = ports.iter().map(|port| port.tdata_bits).max().unwrap_or_default();
            widest.next_power_of_two().clamp(32, 1024)
        };
        Self { core, input_bits: bits(&core.inputs), output_bits: bits(&core.outputs) }
    }

    pub fn module_name(self) -> String {
        format!("{}_dma", self.core.top)
    }

    pub fn build(self) -> Result<Module> {
        let Self { core, input_bits, output_bits } = self;
        Words { core, input_bits, output_bits }.build(&Site::top(&self.module_name()))
    }
}
