//! Place and route, and the packer, for each family of the open flow.

use std::collections::BTreeMap;

use boards::{Board, Family};
use itertools::Itertools;
use network::Diagnostic;
use serde::{Deserialize, Serialize};

use super::workshop::{Step, Workshop, with_log};
use super::yosys::NETLIST;
use crate::tools::{self, Tool};
use crate::{Result, refuse};

pub const PLACING: &str = "place and route";
const PACKING: &str = "packing";
const REPORT: &str = "routed-report.json";

/// How to go from a netlist to a bitstream on one part.
pub struct Backend {
    router: Tool,
    /// All but those that every nextpnr takes.
    router_arguments: String,
    routed: &'static str,
    packer: Tool,
    packer_arguments: String,
    /// The bitstream's extension, which tells a loader what it is.
    pub format: &'static str,
    constraints: String,
}

/// How many of one kind of site a design fills.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sites {
    pub used: u64,
    pub available: u64,
}

pub struct Routed {
    pub fmax_mhz: f64,
    pub placed: BTreeMap<String, Sites>,
    /// The cells and nets on the longest path, each with its delay.
    pub critical_path: Vec<(String, f64)>,
}

impl Backend {
    pub fn of(board: &Board) -> Result<Self> {
        let Some(part) = &board.nextpnr else {
            return refuse(
                format!(
                    "the board {} has no `nextpnr`, so nextpnr cannot build for it",
                    board.name
                ),
                "`build --synth-only` needs none; for a bitstream, use the vendor's tool",
            );
        };
        let (device, file) =
            (&part.device, format!("pins.{}", board.family.constraint_format().extension()));
        let package = part.package.as_ref().map(|it| format!("--package {it}")).unwrap_or_default();
        let speed = part.speed.map(|speed| format!("--speed {speed}")).unwrap_or_default();
        let (router, router_arguments, routed, packer, packer_arguments, format) = match board
            .family
        {
            Family::Ice40 => (
                tools::NEXTPNR_ICE40,
                format!("--{device} {package} --pcf {file} --asc"),
                "routed.asc",
                tools::ICEPACK,
                "routed.asc".to_owned(),
                "bin",
            ),
            Family::Ecp5 => (
                tools::NEXTPNR_ECP5,
                format!("--{device} {package} {speed} --lpf {file} --textcfg"),
                "routed.config",
                tools::ECPPACK,
                "--compress routed.config".to_owned(),
                "bit",
            ),
            Family::Nexus => (
                tools::NEXTPNR_NEXUS,
                // The default router cannot always find the way from a clock's pin to its global buffer.
                format!("--device {device} --router router1 --pdc {file} --fasm"),
                "routed.fasm",
                tools::PRJOXIDE,
                "pack routed.fasm".to_owned(),
                "bit",
            ),
            Family::GowinGw2a => (
                tools::NEXTPNR_GOWIN,
                format!("--device {} --vopt family={device} --vopt cst={file} --write", board.part),
                "routed.json",
                tools::GOWIN_PACK,
                format!("-d {device} routed.json -o"),
                "fs",
            ),
            Family::Series7 | Family::Ultrascale | Family::UltrascalePlus | Family::Versal => {
                return Err(Diagnostic::internal("an AMD board has a `nextpnr`").into());
            }
        };
        Ok(Self {
            router,
            router_arguments,
            routed,
            packer,
            packer_arguments,
            format,
            constraints: file,
        })
    }

    pub fn require_tools(&self, workshop: &Workshop) -> Result<()> {
        workshop.require(PLACING, self.router)?;
        workshop.require(PACKING, self.packer).map(drop)
    }

    /// Ends well whatever the clock, so that a miss can be measured.
    pub fn route(
        &self,
        workshop: &mut Workshop,
        part: &str,
        constraints: &[u8],
        clock_mhz: f64,
        seed: u32,
    ) -> Result<Routed> {
        workshop.stage(&self.constraints, constraints)?;
        let arguments = format!(
            "{} {} --json {NETLIST} --report {REPORT} --freq {clock_mhz} --seed {seed} --timing-allow-fail",
            self.router_arguments, self.routed
        );
        let (arguments, outputs) = (words(&arguments), &[self.routed, REPORT]);
        let explain = &|log: &str| overflow(part, log).or_else(|| misdescribed(log));
        workshop.run(&Step {
            name: PLACING,
            tool: self.router,
            arguments,
            outputs,
            phase,
            explain,
        })?;

        let report: Report = workshop.read_json(REPORT, PLACING)?;
        let slowest = report.fmax.iter().min_by(|a, b| a.1.achieved.total_cmp(&b.1.achieved));
        let Some((clock, fmax)) = slowest else {
            let cause = with_log(
                &format!("{} timed no clock", self.router.program),
                &workshop.log(PLACING),
            );
            return refuse(
                cause,
                "check that the files in rtl/ and board/ are as hdlgen wrote them",
            );
        };
        let edge = format!("posedge {clock}");
        let paths =
            report.critical_paths.into_iter().filter(|path| path.from == edge && path.to == edge);
        let segments = paths.flat_map(|path| path.path);
        Ok(Routed {
            fmax_mhz: fmax.achieved,
            placed: report.utilization.into_iter().filter(|(_, sites)| sites.used > 0).collect(),
            critical_path: segments.map(|it| (it.net.unwrap_or(it.to.cell), it.delay)).collect(),
        })
    }

    pub fn pack(&self, workshop: &mut Workshop) -> Result<Vec<u8>> {
        let packed = format!("packed.{}", self.format);
        let (arguments, outputs) =
            (words(&format!("{} {packed}", self.packer_arguments)), &[&*packed]);
        let (name, tool) = (PACKING, self.packer);
        workshop.run(&Step {
            name,
            tool,
            arguments,
            outputs,
            phase: |_| None,
            explain: &|_| None,
        })?;
        workshop.read(&packed)
    }
}

/// A board's names are tokens, and so hold no space.
fn words(line: &str) -> Vec<String> {
    line.split_whitespace().map(String::from).collect()
}

#[derive(Deserialize)]
struct Report {
    fmax: BTreeMap<String, Fmax>,
    utilization: BTreeMap<String, Sites>,
    #[serde(default)]
    critical_paths: Vec<TimedPath>,
}

#[derive(Deserialize)]
struct Fmax {
    achieved: f64,
}

#[derive(Deserialize)]
struct TimedPath {
    from: String,
    to: String,
    path: Vec<Segment>,
}

#[derive(Deserialize)]
struct Segment {
    delay: f64,
    net: Option<String>,
    to: End,
}

#[derive(Deserialize)]
struct End {
    cell: String,
}

fn phase(line: &str) -> Option<&str> {
    let phases = [
        ("Info: Packing", "packing cells"),
        ("Info: Creating initial", "placing"),
        ("Info: Running simulated annealing", "refining the placement"),
        ("Info: Routing", "routing"),
    ];
    phases.into_iter().find(|(start, _)| line.starts_with(start)).map(|(_, phase)| phase)
}

/// A complaint about the part or a pin, which only a board's file can have caused.
fn misdescribed(log: &str) -> Option<(String, String)> {
    let is_about_board = |line: &&str| {
        let mut words = line.split(|c: char| !c.is_ascii_alphabetic());
        line.starts_with("ERROR")
            && !line.contains("Failed to route")
            && words.any(|word| ["pin", "package", "device"].contains(&&*word.to_lowercase()))
    };
    let complaint = log.lines().find(is_about_board)?;
    let help = "check the part and the pins in the board's file, and emit the design again";
    Some((format!("nextpnr does not accept the board\n    {complaint}"), help.to_owned()))
}

/// From the lines such as `Info:   ICESTORM_LC:  6000/ 5280   113%`.
fn overflow(part: &str, log: &str) -> Option<(String, String)> {
    let usage = |line: &str| {
        let (kind, counts) = line.strip_prefix("Info:")?.split_once(':')?;
        let (used, rest) = counts.strip_suffix('%')?.split_once('/')?;
        let available = rest.split_whitespace().next()?.parse().ok()?;
        Some((kind.trim().to_owned(), Sites { used: used.trim().parse().ok()?, available }))
    };
    let rows =
        log.split_once("Device utilisation")?.1.lines().skip(1).map_while(usage).collect_vec();
    let beyond = |percent: u64| {
        let full =
            rows.iter().filter(|(_, it)| it.used > 1 && it.used * 100 > it.available * percent);
        full.map(|(kind, Sites { used, available })| format!("{used} {kind} of {available}"))
            .join(", ")
    };
    // Carry chains and shared enables keep a placer from filling the last few sites.
    let is_unplaceable = log.contains("Unable to find legal placement");
    let needs =
        Some(beyond(if is_unplaceable { 85 } else { 100 })).filter(|needs| !needs.is_empty())?;
    Some((
        format!("the design is too big for {part}: it needs {needs}"),
        super::TOO_BIG_HELP.to_owned(),
    ))
}
