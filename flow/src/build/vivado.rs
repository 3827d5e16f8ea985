//! Running Vivado on a copy of a design's own scripts, and reading its reports.

use std::fs;
use std::path::Path;

use itertools::Itertools;

use super::result::claim;
use super::workshop::{Step, Workshop, with_log};
use super::{Built, FOLDER, Job, Products, TOO_BIG_HELP, power};
use crate::sim::Workload;
use crate::tools::VIVADO;
use crate::vivado::{Flow, reports};
use crate::{Result, refuse};

const IMPLEMENTING: &str = "implementation";
/// In the workshop: the copy of the design, and where its scripts write.
const COPY: &str = "design";
const REPORTS: [&str; 3] = ["utilization.rpt", "timing.rpt", "power.rpt"];
/// A report's clock this near to the design's differs only by the rounding of its period.
const SAME_CLOCK: f64 = 1e-3;

pub(super) fn build(workshop: &mut Workshop, job: Job, built: &mut Built) -> Result<Products> {
    let Job { design, platform, options, .. } = job;
    workshop.require(IMPLEMENTING, VIVADO)?;
    // A slip in the samples need not wait for an hour of routing.
    let workload = Workload::new(design, options.input.as_deref())?;
    let flow = Flow::of(&platform.board);
    stage(workshop, job, flow)?;

    let results = flow.results().iter().map(|kind| format!("{}.{kind}", design.top)).collect_vec();
    claim(design, &results)?;
    let outputs = REPORTS.iter().map(|name| report(name));
    let outputs = outputs.chain(results.iter().map(|name| output(name)));
    let outputs = outputs.chain([output("vivado/routed.dcp")]).collect_vec();
    let mut arguments = script("build.tcl");
    arguments.extend(["-tclargs", "allow_missed_timing"].map(String::from));
    workshop.run(&Step {
        name: IMPLEMENTING,
        tool: VIVADO,
        arguments,
        outputs: &outputs.iter().map(String::as_str).collect_vec(),
        phase,
        explain: &|log| explain(&platform.board.part, log),
    })?;

    built.resources = read(workshop, "utilization.rpt", reports::utilization)?;
    built.accelerator = read(workshop, "core_utilization.rpt", reports::utilization).ok();
    let timing = read(workshop, "timing.rpt", reports::timing)?;
    if (timing.clock_mhz / built.clock_mhz - 1.0).abs() > SAME_CLOCK {
        built.asked_clock_mhz = Some(built.clock_mhz);
        built.clock_mhz = timing.clock_mhz;
    }
    let cells =
        timing.worst_path.iter().flatten().map(|pin| {
            (pin.rsplit_once('/').map_or(pin.as_str(), |(cell, _)| cell).to_owned(), 1.0)
        });
    let is_fast_enough = built.timed(platform, timing.fmax_mhz, &cells.collect_vec());
    built.timing_met = Some(timing.is_met);
    let timing_log = workshop.path(&report("timing.rpt"));
    if is_fast_enough && !timing.is_met {
        let cause = "timing is missed, in a hold time, a pulse's width or another clock";
        return refuse(with_log(cause, &timing_log), "try another --clock");
    }

    let mut products = Products { timing_log, ..Products::default() };
    if timing.is_met {
        built.power = Some(power::estimate(workshop, design, &workload, built)?);
        built.bitstream = results.first().map(|name| format!("{FOLDER}/{name}"));
        for name in results {
            let contents = workshop.read(&output(&name))?;
            products.files.insert(name, contents);
        }
    }
    Ok(products)
}

/// A file that the scripts write.
pub(super) fn output(name: &str) -> String {
    format!("{COPY}/{FOLDER}/{name}")
}

pub(super) fn report(name: &str) -> String {
    output(&format!("reports/{name}"))
}

/// The arguments that run a script of `vivado/`.
pub(super) fn script(name: &str) -> Vec<String> {
    let words = format!("-mode batch -nolog -nojournal -notrace -source {COPY}/vivado/{name}");
    words.split(' ').map(String::from).collect()
}

pub(super) fn read<T>(
    workshop: &Workshop,
    name: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<T> {
    let name = report(name);
    parse(&String::from_utf8_lossy(&workshop.read(&name)?)).map_or_else(
        || {
            let cause = format!("cannot make sense of {}", workshop.path(&name).display());
            refuse(
                with_log(&cause, &workshop.log(IMPLEMENTING)),
                "please report this, with that file; vivado/build.tcl also runs without hdlgen",
            )
        },
        Ok,
    )
}

/// Copies all that the scripts may read, the user's own additions included.
fn stage(workshop: &mut Workshop, job: Job, flow: Flow) -> Result<()> {
    let Job { design, sources, .. } = job;
    if !sources.scripted.contains_key(Path::new("vivado/build.tcl")) {
        let cause = format!("{} has no vivado/build.tcl", design.folder.display());
        return refuse(cause, "emit the design again");
    }
    // What `sim` checks must be what is built.
    let packaged = |name: &str| Path::new("ip/src").join(name);
    let differs =
        |name: &&String| sources.scripted.get(&packaged(name)) != sources.files.get(*name);
    if let Some(name) = design.files.iter().find(differs).filter(|_| flow != Flow::Shell) {
        return refuse(
            format!("{} differs from rtl/{name}", design.folder.join(packaged(name)).display()),
            "make the same edit in both, or emit the design again",
        );
    }
    // A file that has gone from the design must not live on in the copy.
    for folder in flow.folders() {
        let _ = fs::remove_dir_all(workshop.path(&format!("{COPY}/{folder}")));
    }
    let mut files = sources.scripted.iter();
    files.try_for_each(|(name, contents)| {
        workshop.stage(&format!("{COPY}/{}", name.display()), contents)
    })
}

fn phase(line: &str) -> Option<&str> {
    let command = line.strip_prefix("Command: ").and_then(|command| command.split(' ').next());
    command.or(line.contains("Waiting for synth_1").then_some("synth_design"))
}

/// The scripts end with one line that says why, which may quote a run's own log.
fn explain(part: &str, log: &str) -> Option<(String, String)> {
    let reason = log.lines().find_map(|line| line.strip_prefix("ERROR: [hdlgen] "))?;
    let between = |before, after| Some(reason.split_once(before)?.1.split_once(after)?.0.trim());
    let shortage = || {
        let (kind, needed) =
            (between("requires more ", " cells")?, reason.rsplit_once("requires ")?.1);
        Some(format!("{} {kind} of {}", needed.split(' ').next()?, between("but only ", " ")?))
    };
    Some(match (shortage(), reason.rsplit_once(": ")) {
        (Some(needs), _) => {
            (format!("the design is too big for {part}: it needs {needs}"), TOO_BIG_HELP.into())
        }
        // The scripts' own reasons are a cause and its remedy; Vivado's start with their code.
        (None, Some((cause, help))) if !reason.starts_with('[') => (cause.into(), help.into()),
        (None, _) => (format!("Vivado failed: {reason}"), "read the logs".into()),
    })
}
