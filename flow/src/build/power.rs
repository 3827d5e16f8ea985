//! Vivado's estimate of power, from simulated switching activity where that can be had.

use std::fs;

use serde::{Deserialize, Serialize};

use super::Built;
use super::vivado::{output, read, report, script};
use super::workshop::{Step, Workshop};
use crate::files::{self, digest};
use crate::sim::Workload;
use crate::tools::{self, VIVADO};
use crate::vivado::{reports, saif};
use crate::{Design, Result, refuse};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Power {
    /// Of the whole chip, with its processor if it has one.
    pub total_watts: f64,
    pub static_watts: f64,
    /// Dynamic, of the accelerator and what wraps it most closely.
    pub accelerator_watts: Option<f64>,
    /// Of the whole chip, at one frame an interval.
    pub joules_per_frame: f64,
    pub accelerator_joules_per_frame: Option<f64>,
    pub activity: Activity,
}

/// Where the nets' rates of toggling came from.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "source", rename_all = "lowercase")]
pub enum Activity {
    /// Vivado works out the nets that did not match from those that did.
    Simulation { frames: u64, is_random: bool, matched_nets: u64, nets: u64 },
    /// Vivado's default rates.
    Vectorless { reason: String },
}

/// Trouble with the activity costs only its precision, and never the bitstream.
pub(super) fn estimate(
    workshop: &mut Workshop,
    design: &Design,
    workload: &Workload,
    built: &Built,
) -> Result<Power> {
    let core = read(workshop, "core_instance.txt", |text| Some(text.trim().to_owned())).ok();
    let core = core.as_deref();
    let (power, activity) = match simulated(workshop, design, workload, built, core) {
        Ok(found) => found,
        Err(faults) if tools::was_interrupted() => return Err(faults),
        Err(faults) => {
            let reason = faults.0.into_iter().map(|fault| fault.cause).collect();
            let power = read(workshop, "power.rpt", |text| reports::power(text, core))?;
            (power, Activity::Vectorless { reason })
        }
    };
    let seconds = design.estimate.interval as f64 / (built.clock_mhz * 1e6);
    Ok(Power {
        total_watts: power.total_watts,
        static_watts: power.static_watts,
        accelerator_watts: power.instance_watts,
        joules_per_frame: power.total_watts * seconds,
        accelerator_joules_per_frame: power.instance_watts.map(|watts| watts * seconds),
        activity,
    })
}

fn simulated(
    workshop: &mut Workshop,
    design: &Design,
    workload: &Workload,
    built: &Built,
    core: Option<&str>,
) -> Result<(reports::Power, Activity)> {
    const HELP: &str = "please report this";
    const REPORT: &str = "activity_power.rpt";
    let Some(core) = core else {
        return refuse("Vivado kept no instance of the accelerator", HELP);
    };
    let (saif, stamp) = (output("activity.saif"), workshop.path("activity.done"));
    let inputs = digest(format!(
        "{} {core} {} {:?}",
        built.sources_sha256, built.clock_mhz, workload.inputs
    ));
    let outcome = |text: &[u8]| format!("{inputs} {}", digest(text));
    let earlier = workshop.read(&saif).ok();
    let text = match earlier
        .filter(|text| fs::read_to_string(&stamp).is_ok_and(|it| it == outcome(text)))
    {
        Some(text) => text,
        None => match saif::translate(
            &workload.record(design, workshop.observer)?,
            core,
            built.clock_mhz,
        ) {
            Some(text) => text.into_bytes(),
            None => return refuse("this Verilator's SAIF file has an unknown layout", HELP),
        },
    };
    workshop.stage(&saif, &text)?;
    files::write(&stamp, outcome(&text))?;

    workshop.run(&Step {
        name: "power",
        tool: VIVADO,
        arguments: script("power.tcl"),
        outputs: &[&report(REPORT)],
        phase: |_| None,
        explain: &|_| None,
    })?;
    let power = read(workshop, REPORT, |text| reports::power(text, Some(core)))?;
    match power.matched_nets {
        Some([matched_nets, nets]) if matched_nets > 0 => {
            let Workload { frames, is_random, .. } = *workload;
            Ok((power, Activity::Simulation { frames, is_random, matched_nets, nets }))
        }
        _ => refuse("Vivado matched no net of the simulation", HELP),
    }
}
