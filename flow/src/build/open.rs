//! The open flow: Yosys, nextpnr and a packer.

use super::nextpnr::{self, Backend};
use super::result::claim;
use super::{Built, FOLDER, Job, Products, Workshop, yosys};
use crate::tools::YOSYS;
use crate::{Result, refuse};

pub(super) fn build(workshop: &mut Workshop, job: Job, built: &mut Built) -> Result<Products> {
    let Job { design, platform, sources, options } = job;
    let board = &platform.board;
    let backend = Backend::of(board)?;
    if platform.shell_files.is_empty() {
        return refuse(
            format!(
                "the board {} has no `pins`, so the design has nothing to connect to",
                board.name
            ),
            "add them to the board's file and emit again, or pass --synth-only",
        );
    }
    workshop.require("synthesis", YOSYS)?;
    backend.require_tools(workshop)?;
    let name = format!("{}.{}", design.top, backend.format);
    claim(design, std::slice::from_ref(&name))?;

    built.resources = yosys::synthesise(workshop, board, sources, true)?;
    let routed = backend.route(
        workshop,
        &board.part,
        &sources.constraints,
        platform.clock_mhz,
        options.seed,
    )?;
    built.placed = routed.placed;
    let mut products =
        Products { timing_log: workshop.log(nextpnr::PLACING), ..Products::default() };
    if built.timed(platform, routed.fmax_mhz, &routed.critical_path) {
        built.bitstream = Some(format!("{FOLDER}/{name}"));
        products.files.insert(name, backend.pack(workshop)?);
    }
    Ok(products)
}
