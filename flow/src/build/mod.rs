//! `build`: a design folder through synthesis, place and route, to a bitstream.

mod blame;
mod nextpnr;
mod open;
mod power;
mod result;
mod sources;
mod vivado;
mod workshop;
mod yosys;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use blame::Culprit;
use boards::Shell;
use network::Diagnostic;
pub use nextpnr::Sites;
pub use power::{Activity, Power};
pub use result::Built;
pub(crate) use sources::Sources;
pub use workshop::Finished;
pub(crate) use workshop::{Step, Workshop, last_words};
pub use yosys::synthesis_script;

use crate::{Design, Observer, Platform, Result, refuse};

const FOLDER: &str = "build";
const TOO_BIG_HELP: &str =
    "emit it with a smaller --budget or more --cycles, or for a larger board";

#[derive(Clone, Debug)]
pub struct BuildOptions {
    /// Count the accelerator's cells with Yosys, and do no more.
    pub synth_only: bool,
    /// Of nextpnr's placement.
    pub seed: u32,
    /// Samples to take switching activity from, for Vivado's power. By default, random frames.
    pub input: Option<PathBuf>,
}

impl Default for BuildOptions {
    fn default() -> Self {
        Self { synth_only: false, seed: 1, input: None }
    }
}

/// What a flow leaves in `build/`.
#[derive(Default)]
struct Products {
    files: BTreeMap<String, Vec<u8>>,
    /// The log that holds the timing report.
    timing_log: PathBuf,
}

/// A design that misses its clock has a result, which is written, and also a diagnostic, which is
/// returned beside it. On any other failure, what earlier builds published stays as it was.
pub fn build(
    design: &Design,
    options: &BuildOptions,
    observer: Observer,
) -> Result<(Built, Option<Diagnostic>)> {
    let (board, clock_mhz) = design.target()?;
    if options.input.is_some() && !board.family.is_amd() {
        let cause = format!("--input is for Vivado's power report, and {} has none", board.name);
        return refuse(cause, "leave it out");
    }
    let mut built = Built {
        board: board.name.clone(),
        part: board.part.to_string(),
        clock_mhz,
        estimate: design.estimate.resources,
        capacity: board.capacity,
        ..Built::default()
    };
    let mut workshop = Workshop::open(&design.build_folder(), observer)?;
    let products = if options.synth_only {
        built.resources =
            yosys::synthesise(&mut workshop, &board, &Sources::accelerator(design)?, false)?;
        Products::default()
    } else {
        let platform = design.platform()?;
        let sources = Sources::whole(design, platform)?;
        built.sources_sha256 = sources.digest(platform);
        if !platform.shell_files.is_empty() {
            built.estimate += Shell::cost(&design.core(platform));
        }
        let flow = if board.family.is_amd() { vivado::build } else { open::build };
        flow(&mut workshop, Job { design, platform, sources: &sources, options }, &mut built)?
    };
    built.steps = workshop.steps.clone();
    built.tools =
        built.steps.iter().map(|step| (step.tool.clone(), step.version.clone())).collect();

    // A full result says more than a count, for as long as it is this design's.
    if !(options.synth_only && current(design).is_ok()) {
        built.publish(design, products.files)?;
    }
    let missed = missed_timing(&built, &products.timing_log, !board.family.is_amd());
    Ok((built, missed))
}

#[derive(Clone, Copy)]
struct Job<'a> {
    design: &'a Design,
    platform: &'a Platform,
    sources: &'a Sources,
    options: &'a BuildOptions,
}

impl Built {
    /// Records the timing, and returns whether it was met.
    fn timed(
        &mut self,
        platform: &Platform,
        fmax_mhz: f64,
        critical_path: &[(String, f64)],
    ) -> bool {
        let is_met = fmax_mhz >= self.clock_mhz;
        self.fmax_mhz = Some((fmax_mhz * 100.0).floor() / 100.0);
        self.timing_met = Some(is_met);
        self.critical_path = Some(blame::blame(critical_path, &platform.layers));
        is_met
    }
}

fn missed_timing(built: &Built, log: &Path, takes_seed: bool) -> Option<Diagnostic> {
    let (fmax, Culprit { layer, part }) = built.fmax_mhz.zip(built.critical_path.as_ref())?;
    let place = match (layer, part) {
        (Some(layer), Some(part)) => format!("in the {part} of layer {layer}"),
        (Some(layer), None) => format!("in layer {layer}"),
        (None, _) => "outside the layers, in the logic that joins them to the board".to_owned(),
    };
    let cause = format!(
        "timing is missed: the design runs at {fmax} MHz, not {}. The critical path is {place}",
        built.clock_mhz
    );
    let cause = workshop::with_log(&cause, log);
    let luck = if takes_seed { "; for a near miss, build with another --seed" } else { "" };
    let help = format!("emit it with --clock {} or less{luck}", fmax.floor());
    (built.timing_met == Some(false)).then(|| Diagnostic { node: layer.clone(), cause, help })
}

/// The last build's result, provided that it placed and routed the design as it is now.
pub(crate) fn current(design: &Design) -> Result<Built> {
    let platform = design.platform()?;
    let (folder, help) = (design.folder.display(), "run `hdlgen build` on it");
    match Built::read(design)? {
        Some(built)
            if built.sources_sha256 == Sources::whole(design, platform)?.digest(platform) =>
        {
            Ok(built)
        }
        Some(built) if built.timing_met.is_some() => {
            refuse(format!("{folder} has changed since it was built"), help)
        }
        _ => refuse(format!("{folder} has not been built"), help),
    }
}
