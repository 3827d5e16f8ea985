//! The board and the clock that a design was emitted for.

use boards::{Board, Core, CorePort};
use itertools::Itertools;
use lowering::StreamPort;
use network::integer::{Port, Range};
use serde::{Deserialize, Serialize};

use super::{Design, EMIT_AGAIN, Interface, REPORT_FILE, Report, format};
use crate::files::digest;
use crate::options::Target;
use crate::{Result, find_board, refuse};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Platform {
    /// Whole, so that a folder needs no board file beside it.
    pub board: Board,
    pub clock_mhz: f64,
    /// Tells this design from others on a board. It covers `rtl/` and the interface.
    pub hash: u32,
    /// The layers in the order of their numbers in the Verilog.
    pub layers: Vec<String>,
    /// The Verilog files in `board/`, on a board with pins. Their top module is `<top>_board`.
    pub shell_files: Vec<String>,
    /// Of that shell's serial line.
    pub baud: Option<u32>,
}

impl Platform {
    pub(crate) fn new(
        design: &Design,
        rtl: &[hdl::File],
        target: &Target,
        report: &Report,
    ) -> Result<Self> {
        let files = rtl.iter().map(|file| digest(&file.text)).join("");
        let hash = digest(files + &format::compact(&Interface::of(design))?);
        Ok(Self {
            board: target.board.clone(),
            clock_mhz: target.clock_mhz,
            hash: u32::from_str_radix(&hash[..8], 16).expect("a digest is hexadecimal"),
            layers: report.summary.layers.iter().map(|layer| layer.name.clone()).collect(),
            shell_files: Vec::new(),
            baud: None,
        })
    }
}

impl Design {
    pub(crate) fn platform(&self) -> Result<&Platform> {
        self.platform.as_ref().map_or_else(
            || {
                refuse(
                    format!(
                        "{} has only the accelerator, and nothing to join it to a board",
                        self.folder.display()
                    ),
                    EMIT_AGAIN,
                )
            },
            Ok,
        )
    }

    /// The board and the clock. In a folder without a platform, only the report names them.
    pub(crate) fn target(&self) -> Result<(Board, f64)> {
        #[derive(Deserialize)]
        struct Named {
            board: String,
            clock_mhz: f64,
        }
        if let Some(platform) = &self.platform {
            return Ok((platform.board.clone(), platform.clock_mhz));
        }
        let Named { board, clock_mhz } = format::read(&self.folder.join(REPORT_FILE), EMIT_AGAIN)?;
        Ok((find_board(Some(&board))?, clock_mhz))
    }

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
                lead: stream.lead.unwrap_or(0),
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
