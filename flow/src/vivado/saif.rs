//! Verilator's SAIF file, with the names and the clock of the design that Vivado routed.

use itertools::Itertools;

use crate::design::GENERATOR;
use crate::sim::Activity;

/// What `power.tcl` strips. It stands for the top module.
const ROOT: &str = "bench/dut";
/// The accelerator's instance in the test bench.
const SIMULATED: &str = "(INSTANCE dut";

/// `core` is the path of the accelerator's instance. None if the file is not as Verilator writes it.
pub fn translate(activity: &Activity, core: &str, clock_mhz: f64) -> Option<String> {
    let duration = (activity.cycles as f64 * 1e6 / clock_mhz).round() as u64;
    let mut saif = format!(
        "(SAIFILE\n(SAIFVERSION \"2.0\")\n(DIRECTION \"backward\")\n(DESIGN )\n\
         (PROGRAM_NAME \"{GENERATOR}\")\n(DIVIDER /)\n(TIMESCALE 1 ps)\n(DURATION {duration})\n"
    );
    let outer = ROOT.split('/').chain(core.split('/')).collect_vec();
    saif.extend(outer.iter().map(|name| opening(name)));

    // The open brackets within the accelerator. Those of generate loops keep their names: to
    // Vivado, a loop is no instance, but part of the name of each instance that it holds.
    let mut open: Vec<Option<&str>> = Vec::new();
    for line in activity.saif.lines().map(str::trim).skip_while(|line| *line != SIMULATED).skip(1) {
        match line.strip_prefix("(INSTANCE ") {
            Some(name) if name.ends_with(']') => open.push(Some(name)),
            Some(name) => {
                let loops = open.rsplit(Option::is_none).next().unwrap_or_default();
                saif += &opening(&loops.iter().flatten().chain([&name]).join("."));
                open.push(None);
            }
            None if line == "(NET" => {
                saif += "(NET\n";
                open.push(None);
            }
            None if line == ")" => match open.pop() {
                Some(Some(_)) => {}
                Some(None) => saif += ")\n",
                None => return Some(saif + &")\n".repeat(outer.len() + 1)),
            },
            None => saif += &net(line, activity.cycles * activity.cycle_time, duration)?,
        }
    }
    None
}

fn opening(instance: &str) -> String {
    let escaped = instance.replace('[', "\\[").replace(']', "\\]").replace('.', "\\.");
    format!("(INSTANCE {escaped}\n")
}

/// A net's line, with a time of `window` stretched to `duration`.
fn net(line: &str, window: u64, duration: u64) -> Option<String> {
    let (name, counts) = line.split_once(' ')?;
    let count = |key| counts.split_once(key)?.1.split(')').next()?.parse::<u64>().ok();
    let share = count("(T1 ")? as f64 / window as f64;
    // Verilator takes a net that is high as the window opens to have just risen.
    let toggles = if share >= 1.0 { 0 } else { count("(TC ")? };
    let high = ((share * duration as f64).round() as u64).min(duration);
    let low = duration - high;
    Some(format!("{name} (T0 {low}) (T1 {high}) (TX 0) (TZ 0) (TB 0) (TC {toggles}))\n"))
}
