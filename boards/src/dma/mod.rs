//! The wrapper that fits a core to an AXI DMA.

mod batch;
mod bus;
mod egress;
mod ingress;
mod monitor;
mod registers;
mod top;

use hdl::{Module, Result};

pub use registers::{Flag, Register};

use crate::{Core, CorePort, Words};

/// The stream widths that suit both the DMA's memory side and its stream side.
const WIDTHS: [usize; 6] = [32, 64, 128, 256, 512, 1024];
/// Every Zynq's memory port is this wide. A wider stream has to earn its logic by the frame rate.
const MEMORY_BITS: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Dma<'a> {
    pub core: &'a Core,
    pub input_bits: usize,
    pub output_bits: usize,
}

impl<'a> Dma<'a> {
    /// Of the AXI-Lite port.
    pub const ADDRESS_BITS: usize = 12;

    /// With the narrowest streams that keep the core's frame rate, or else come nearest to it.
    pub fn of(core: &'a Core) -> Self {
        let choose = |ports: &[CorePort], cycles: fn(Words<'a>) -> usize| {
            let widest = ports.iter().map(|port| port.tdata_bits).max().unwrap_or_default();
            let widths = WIDTHS.into_iter().filter(|&bits| bits >= widest.min(MEMORY_BITS));
            let best = widths.min_by_key(|&bits| {
                let words = Self { core, input_bits: bits, output_bits: bits }.words();
                core.interval.max(cycles(words) as u64)
            });
            best.unwrap_or(MEMORY_BITS)
        };
        Self {
            core,
            input_bits: choose(&core.inputs, Words::input_cycles),
            output_bits: choose(&core.outputs, Words::output_cycles),
        }
    }

    pub fn module_name(self) -> String {
        format!("{}_dma", self.core.top)
    }

    pub fn words(self) -> Words<'a> {
        let Self { core, input_bits, output_bits } = self;
        Words { core, input_bits, output_bits, overlapped: true }
    }

    /// Cycles between frames, if the DMA keeps up.
    pub fn interval(self) -> u64 {
        let words = self.words();
        self.core.interval.max(words.input_cycles().max(words.output_cycles()) as u64)
    }

    pub fn build(self) -> Result<Module> {
        top::build(self)
    }

    /// Bytes of an input frame's last word that hold no code.
    fn input_padding(self) -> usize {
        self.core.inputs.last().map_or(0, |port| {
            (port.words(self.input_bits) * self.input_bits - port.elements * port.lane_stride) / 8
        })
    }
}
