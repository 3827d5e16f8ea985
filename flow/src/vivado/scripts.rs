//! The Tcl and the constraints. They hold only identifiers, tokens and numbers, which need no quoting.

use boards::Board;
use constraints::{Constraints, Format};
use itertools::Itertools;
use minijinja::context;
use minijinja::value::Serde;
use serde::Serialize;

use super::ip::{CLOCK, Ip};
use crate::design::{Contents, GENERATOR};
use crate::{Design, Platform, Result, shell, template};

/// Below what AXI allows in one burst, to keep the DMA's buffers small.
const BURST_BYTES: usize = 2048;
const BURST_BEATS: usize = 64;

/// What `build.tcl` builds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Flow {
    /// The IP, a DMA and the processor, to an overlay.
    BlockDesign,
    /// The UART shell, to a bitstream.
    Shell,
    /// The IP alone, for its reports.
    OutOfContext,
}

impl Flow {
    pub fn of(board: &Board) -> Self {
        match (&board.vivado, &board.pins) {
            (Some(_), _) => Self::BlockDesign,
            (None, Some(_)) => Self::Shell,
            (None, None) => Self::OutOfContext,
        }
    }

    /// Those of the design that its scripts read.
    pub fn folders(self) -> &'static [&'static str] {
        match self {
            Self::Shell => &["vivado", "rtl", shell::FOLDER],
            Self::BlockDesign | Self::OutOfContext => &["vivado", "ip"],
        }
    }

    /// The extensions of its files in `build/`, the bitstream's first.
    pub fn results(self) -> &'static [&'static str] {
        match self {
            Self::BlockDesign => &["bit", "hwh"],
            Self::Shell => &["bit"],
            Self::OutOfContext => &[],
        }
    }
}

pub fn write(design: &Design, platform: &Platform, ip: &Ip) -> Result<Contents> {
    let (board, top) = (&platform.board, design.top.as_str());
    let flow = Flow::of(board);
    let in_ip = || ip.verilog.iter().chain(&ip.memories).map(|path| format!("ip/{path}"));
    let (sources, constraints) = match flow {
        Flow::BlockDesign => (in_ip().collect_vec(), format!("vivado/{top}.xdc")),
        Flow::OutOfContext => (in_ip().collect(), format!("ip/{}", ip.constraints)),
        Flow::Shell => {
            let core = design.files.iter().map(|name| format!("rtl/{name}"));
            let shell = platform.shell_files.iter().map(|name| format!("{}/{name}", shell::FOLDER));
            let pins = shell::constraint_file(design, platform);
            (core.chain(shell).collect(), format!("{}/{pins}", shell::FOLDER))
        }
    };
    let burst = |bits: usize| (BURST_BYTES * 8 / bits).min(BURST_BEATS);
    let variables = context! {
        generator => GENERATOR,
        top,
        part => &*board.part,
        vivado => Serde(&board.vivado),
        clock_mhz => platform.clock_mhz,
        flow => Serde(flow),
        ip => Serde(ip),
        input_burst => burst(ip.input_bits),
        output_burst => burst(ip.output_bits),
        sources,
        constraints => constraints.as_str(),
    };

    let mut templates = vec![
        ("vivado/build.tcl".to_owned(), include_str!("scripts/build.tcl.j2")),
        ("vivado/power.tcl".to_owned(), include_str!("scripts/power.tcl.j2")),
        ("ip/package.tcl".to_owned(), include_str!("scripts/package.tcl.j2")),
        (format!("ip/{}", ip.gui), include_str!("scripts/gui.tcl.j2")),
    ];
    if flow == Flow::BlockDesign {
        templates.push(("vivado/system.tcl".to_owned(), include_str!("scripts/system.tcl.j2")));
        templates.push((constraints, include_str!("scripts/system.xdc.j2")));
    }
    let clock = Constraints { clock: CLOCK, clock_mhz: platform.clock_mhz, pins: Vec::new() };
    let clock = (format!("ip/{}", ip.constraints), Format::Xdc.write(&clock));
    let filled = |(path, text)| Ok((path, template::render(text, variables.clone())?));
    templates.into_iter().map(filled).chain([Ok(clock)]).collect()
}
