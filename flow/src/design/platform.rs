//! The board and the clock that a design was emitted for.

use boards::{Board, Core, CorePort};
use itertools::Itertools;
use lowering::StreamPort;
use network::integer::{Port, Range};
use serde::{Deserialize, Serialize};

use super::{Design, Interface, format};
use crate::Result;
use crate::files::digest;
use crate::options::Target;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Platform {
    /// Whole, so that a folder needs no board file beside it.
    pub board: Board,
    pub clock_mhz: f64,
    /// Tells this design from others on a board. It covers `rtl/` and the interface.
    pub hash: u32,
    /// The Verilog files in `board/`, on a board with pins. Their top module is `<top>_board`.
    pub shell_files: Vec<String>,
    /// Of that shell's serial line.
    pub baud: Option<u32>,
}

impl Platform {
    pub(crate) fn new(design: &Design, rtl: &[hdl::File], target: &Target) -> Result<Self> {
        let files = rtl.iter().map(|file| digest(&file.text)).join("");
        let hash = digest(files + &format::compact(&Interface::of(design))?);
        Ok(Self {
            board: target.board.clone(),
            clock_mhz: target.clock_mhz,
            hash: u32::from_str_radix(&hash[..8], 16).expect("a digest is hexadecimal"),
            shell_files: Vec::new(),
            baud: None,
        })
    }
}

impl Design {
    /// The accelerator, as a shell or a wrapper sees it.
    pub fn core(&self, platform: &Platform) -> Core {
        let ports = |tensors: Vec<(&Port, Range)>, streams: &[StreamPort]| {
            let ports = tensors.iter().zip(streams).map(|((tensor, _), stream)| CorePort {
                name: stream.port.clone(),
                elements: tensor.elements(),
                lanes: stream.lanes,
                lane_stride: stream.lane_stride,
                tdata_bits: stream.tdata_bits,
                error: stream.error.clone(),
            });
            ports.collect()
        };
        Core {
            top: self.top.clone(),
            hash: platform.hash,
            interval: self.estimate.interval,
            inputs: ports(self.graph.input_ports(), &self.inputs),
            outputs: ports(self.graph.output_ports(), &self.outputs),
            technology: platform.board.family.technology(),
        }
    }
}
