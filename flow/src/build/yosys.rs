//! Synthesis, and what its cells count as.

use std::collections::BTreeMap;

use boards::{Board, Family};
use primitives::Resources;
use serde::Deserialize;

use super::Sources;
use super::workshop::{Step, Workshop};
use crate::Result;
use crate::tools::YOSYS;

pub const NETLIST: &str = "netlist.json";

/// Cells by the start of their names, and how much of the resource each takes.
type Weights = &'static [(&'static str, f64)];

/// For LUTs, flip-flops, DSP blocks and block RAMs.
fn weights(family: Family) -> [Weights; 4] {
    match family {
        Family::Ice40 => {
            [&[("SB_LUT4", 1.0)], &[("SB_DFF", 1.0)], &[("SB_MAC16", 1.0)], &[("SB_RAM40", 1.0)]]
        }
        Family::Ecp5 => [
            &[("LUT4", 1.0), ("CCU2C", 2.0), ("TRELLIS_DPR16X4", 6.0)],
            &[("TRELLIS_FF", 1.0)],
            &[("MULT18X18D", 1.0)],
            &[("DP16KD", 1.0), ("PDPW16KD", 1.0)],
        ],
        Family::Nexus => [
            &[("LUT4", 1.0), ("INV", 1.0), ("WIDEFN9", 2.0), ("CCU2", 2.0), ("DPR16X4", 6.0)],
            &[("FD1P3", 1.0)],
            &[("MULT9X9", 0.5), ("MULT18X18", 1.0), ("MULT18X36", 2.0), ("MULT36X36", 4.0)],
            &[("DP16K", 1.0), ("PDP", 1.0), ("SP16K", 1.0)],
        ],
        Family::GowinGw2a => [
            &[("LUT", 1.0), ("ALU", 1.0), ("RAM16SDP", 6.0)],
            &[("DFF", 1.0)],
            &[("MULT9X9", 0.5), ("MULT18X18", 1.0), ("MULT36X36", 4.0)],
            &[("DP", 1.0), ("SDP", 1.0), ("SP", 1.0), ("pROM", 1.0)],
        ],
        Family::Series7 | Family::Ultrascale | Family::UltrascalePlus | Family::Versal => [
            &[
                ("LUT", 1.0),
                ("INV", 1.0),
                ("SRL", 1.0),
                ("RAM32M16", 8.0),
                ("RAM64M8", 8.0),
                ("RAM32X16DR8", 8.0),
                ("RAM64X8SW", 8.0),
                ("RAM256X1D", 8.0),
                ("RAM512X1S", 8.0),
                ("RAM32M", 4.0),
                ("RAM64M", 4.0),
                ("RAM128X1D", 4.0),
                ("RAM256X1S", 4.0),
                ("RAM32X1D", 2.0),
                ("RAM64X1D", 2.0),
                ("RAM128X1S", 2.0),
                ("RAM32X1S", 1.0),
                ("RAM64X1S", 1.0),
            ],
            &[("FD", 1.0)],
            &[("DSP48", 1.0)],
            &[("RAMB18", 0.5), ("RAMB36", 1.0)],
        ],
    }
}

/// Modules that were mapped by themselves join the rest once they are LUTs. The notes that
/// flattening leaves are cells, which an older nextpnr tries to place.
const FLATTEN: &str = "setattr -unset keep_hierarchy; setattr -mod -unset keep_hierarchy; flatten; delete t:$scopeinfo";

/// The Yosys commands that `build` runs, on a top module that is the FPGA's or is not.
pub fn synthesis_script(board: &Board, top: &str, has_pins: bool) -> String {
    let amd = |family| format!("synth_xilinx -family {family} -flatten -noiopad -abc9");
    let synthesis = match board.family {
        Family::Ice40 if board.capacity.dsp > 0.0 => "synth_ice40 -device u -dsp".to_owned(),
        Family::Ice40 => "synth_ice40".to_owned(),
        Family::Ecp5 => "synth_ecp5".to_owned(),
        // nextpnr refuses a carry chain whose input is a constant.
        Family::Nexus => "synth_nexus -noccu2".to_owned(),
        // It would give a pad to each port of each module that is mapped by itself.
        Family::GowinGw2a => "synth_gowin -family gw2a -noiopads".to_owned(),
        Family::Series7 => amd("xc7"),
        Family::Ultrascale => amd("xcu"),
        // Yosys does not know Versal.
        Family::UltrascalePlus | Family::Versal => amd("xcup"),
    };
    let pads = match board.family {
        Family::GowinGw2a if has_pins => {
            format!("; iopadmap -bits -inpad IBUF O:I -outpad OBUF I:O {top}")
        }
        _ => String::new(),
    };
    format!("{synthesis} -top {top}; {FLATTEN}; hierarchy -top {top}{pads}")
}

#[derive(Deserialize)]
struct Statistics {
    design: Totals,
}

#[derive(Deserialize)]
struct Totals {
    num_cells_by_type: BTreeMap<String, f64>,
}

/// With `has_pins`, also leaves `NETLIST` for nextpnr.
pub fn synthesise(
    workshop: &mut Workshop,
    board: &Board,
    sources: &Sources,
    has_pins: bool,
) -> Result<Resources> {
    let (name, outputs): (_, &[&str]) = match has_pins {
        true => ("synthesis", &["cells.json", NETLIST]),
        false => ("accelerator synthesis", &["accelerator-cells.json"]),
    };
    let mut script = format!(
        "{}; tee -q -o {} stat -json",
        synthesis_script(board, &sources.top, has_pins),
        outputs[0]
    );
    if has_pins {
        script += &format!("; write_json {NETLIST}");
    }
    let mut arguments = vec!["-p".to_owned(), script];
    for (name, contents) in &sources.files {
        // Yosys looks for a memory file beside the module that reads it.
        let staged = format!("sources/{name}");
        workshop.stage(&staged, contents)?;
        arguments.extend(name.ends_with(".v").then_some(staged));
    }
    workshop.run(&Step { name, tool: YOSYS, arguments, outputs, phase, explain: &|_| None })?;

    let Statistics { design } = workshop.read_json(outputs[0], name)?;
    let [lut, ff, dsp, bram] = weights(board.family).map(|weights| {
        let weight = |cell: &str| weights.iter().find(|(start, _)| cell.starts_with(start));
        let cells = design.num_cells_by_type.iter();
        cells
            .filter_map(|(cell, count)| Some(count * weight(cell)?.1))
            .fold(0.0, |sum, part| sum + part)
    });
    Ok(Resources { lut, ff, dsp, bram })
}

/// From a line such as `2.41. Executing ABC9 pass.`
fn phase(line: &str) -> Option<&str> {
    line.split_once(". Executing ")?.1.split(' ').next()
}
