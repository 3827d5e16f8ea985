//! The open flow: Yosys, nextpnr and a packer.

use std::path::Path;

use super::nextpnr::{self, Backend};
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
        let name = Path::new(&design.top)
            .with_extension(Path::new(backend.bitstream).extension().unwrap_or_default());
        built.bitstream = Some(format!("{FOLDER}/{}", name.display()));
        products.files.insert(name.display().to_string(), backend.pack(workshop)?);
    }
    Ok(products)
}
