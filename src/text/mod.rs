//! Each command's result, as a person reads it.

mod accuracy;

use boards::Board;
use comfy_table::{CellAlignment, Table, presets};
use flow::tools::Finding;
use flow::{
    Activity, Agreement, Built, Design, Emitted, Inspection, Outputs, Power, Ran, RunOptions,
    Simulation,
};
use itertools::Itertools;
use lowering::Parallelism;
use primitives::counted;

pub use accuracy::evaluation;

/// A heading that starts with `>` has its column aligned to the right.
fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.set_header(headings.iter().map(|heading| heading.trim_start_matches('>'))).add_rows(rows);
    for (column, heading) in table.column_iter_mut().zip(headings) {
        column.set_padding((0, 2));
        if heading.starts_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt() + "\n"
}

pub fn emitted(Emitted { design, report }: &Emitted) -> String {
    let (summary, estimate) = (&report.summary, report.summary.estimate);
    let counts = |named: [(&str, f64); 4]| named.map(|(_, count)| count.to_string()).to_vec();
    let layers = summary.layers.iter().map(|layer| {
        let Parallelism { outputs, inputs, taps: [rows, columns], pixels } = layer.parallelism;
        let mark = if layer.name == summary.bottleneck { "<- bottleneck" } else { "" };
        [
            vec![layer.name.clone(), layer.operation.clone(), layer.datapath.clone()],
            vec![outputs.to_string(), inputs.to_string(), format!("{rows}x{columns}")],
            vec![pixels.to_string(), layer.cycles.to_string()],
            counts(layer.resources.named()),
            vec![mark.into()],
        ]
        .concat()
    });
    let shares = estimate.resources.zip(report.budget, |used, limit| 100.0 * used / limit.max(0.5));
    let totals = [
        ("total", counts(estimate.resources.named())),
        ("budget", counts(report.budget.named())),
        ("used", shares.named().map(|(_, share)| format!("{share:.0}%")).to_vec()),
    ];
    let totals =
        totals.map(|(name, cells)| [vec![name.into()], vec![String::new(); 7], cells].concat());
    let headings = [
        "layer",
        "operation",
        "datapath",
        ">outputs",
        ">inputs",
        ">taps",
        ">pixels",
        ">cycles",
        ">lut",
        ">ff",
        ">dsp",
        ">bram",
        "",
    ];
    format!(
        "{}\n{}estimated: a frame every {} ({:.0} a second at {} MHz), latency {} cycles\n\
         wrote {} for {} to {}\n",
        table(&headings, layers.chain(totals)),
        report.quantisation.iter().map(accuracy::fidelity).join(""),
        if estimate.interval == 1 {
            "cycle".into()
        } else {
            format!("{} cycles", estimate.interval)
        },
        report.frames_per_second,
        report.clock_mhz,
        estimate.latency,
        report.top,
        report.board,
        design.folder.display(),
    )
}

pub fn inspection(inspection: &Inspection) -> String {
    let named =
        |format: Option<network::Format>| format.map(|it| it.to_string()).unwrap_or_default();
    let rows = inspection.layers.iter().map(|layer| {
        vec![
            layer.name.clone(),
            layer.operator.clone(),
            layer.shape.iter().join("x"),
            named(layer.format),
            named(layer.weights),
            if layer.macs == 0 { String::new() } else { layer.macs.to_string() },
        ]
    });
    let headings = ["node", "operator", "shape", "format", "weights", ">MACs"];
    format!("{}\n{} MACs a sample\n", table(&headings, rows), inspection.macs)
}

pub fn outputs(outputs: &Outputs) -> String {
    let rows = (0..outputs.samples()).cartesian_product(outputs.names.iter().zip(&outputs.values));
    let rows = rows.map(|(sample, (name, values))| {
        let values = values.row(sample);
        let argmax = flow::argmax(values);
        let shown = values.iter().map(|&value| value as f32).join(" ");
        format!("{sample:>6}  {name}: argmax {argmax}: {shown}\n")
    });
    rows.collect()
}

pub fn ran(ran: &Ran, options: &RunOptions) -> String {
    let written = options.output.iter().map(|path| format!("wrote {}\n", path.display())).join("");
    let samples = counted(ran.outputs.samples(), "sample");
    let (traffic, saturation) = (traffic(ran), saturation(ran));
    format!("ran {samples}\n{traffic}{saturation}{written}{}", agreement(ran.expected))
}

pub fn saturation(ran: &Ran) -> String {
    let line = |input| {
        format!(
            "many values of {input:?} lie far outside its range: are they scaled as in training?\n"
        )
    };
    ran.saturated.iter().map(line).collect()
}

pub fn traffic(ran: &Ran) -> String {
    ran.traffic.map_or_else(String::new, |traffic| {
        let rate = ran.outputs.samples() as f64 / traffic.seconds;
        let resent = counted(traffic.retries, "time");
        format!("the board equals the reference: {rate:.1} samples a second, sent again {resent}\n")
    })
}

fn agreement(agreement: Option<Agreement>) -> String {
    agreement.map_or_else(String::new, |Agreement { error }| {
        format!("the expected outputs match, within {error:.1e} of their largest\n")
    })
}

pub fn simulation(simulation: &Simulation) -> String {
    let Simulation { simulator, frames, disturbances, measured, estimate, .. } = simulation;
    let survived = [
        disturbances.stalls.then(|| "random stalls".into()),
        disturbances.slow.map(|period| format!("input on one cycle in {period}")),
        disturbances.resets.then(|| "resets in mid-frame".into()),
    ];
    let survived = survived.iter().flatten().join(", ");
    let also = if survived.is_empty() { "" } else { ", also with " };
    let interval = (measured.interval * 10.0).round() / 10.0;
    let rows = [
        vec!["interval".into(), interval.to_string(), estimate.interval.to_string()],
        vec!["latency".into(), measured.latency.to_string(), estimate.latency.to_string()],
    ];
    format!(
        "PASS: {simulator} equals the reference on {}{also}{survived}\n{}\n{}",
        counted(*frames, "frame"),
        agreement(simulation.expected),
        table(&["cycles", ">measured", ">estimated"], rows),
    )
}

pub fn findings(findings: &[Finding]) -> String {
    let entries = findings.iter().map(|Finding { tool, path, version, problem }| {
        let details = [version.clone(), path.clone(), problem.as_ref().map(ToString::to_string)];
        let state = if problem.is_some() { "missing" } else { "found" };
        let details = details.iter().flatten().map(|detail| format!("\n  {detail}")).join("");
        format!("{} ({}): {state}{details}\n", tool.program, tool.purpose)
    });
    entries.collect()
}

pub fn built(design: &Design, built: &Built) -> String {
    let columns = [built.resources, built.estimate, built.capacity].map(|it| it.named());
    let rows = (0..4).map(|row| {
        let [(name, used), (_, estimate), (_, capacity)] = columns.map(|column| column[row]);
        let share = format!("{:.0}%", 100.0 * used / capacity.max(0.5));
        vec![name.into(), used.to_string(), estimate.to_string(), capacity.to_string(), share]
    });
    let mut lines = vec![table(&["", ">result", ">estimate", ">part", ">used"], rows)];
    if !built.placed.is_empty() {
        let sites =
            built.placed.iter().map(|(kind, it)| format!("{kind} {}/{}", it.used, it.available));
        lines.push(format!("placed: {}", sites.format(", ")));
    }
    lines.extend(built.accelerator.map(|resources| {
        let counts = resources.named().map(|(name, count)| format!("{name} {count}"));
        format!("the accelerator alone: {}", counts.join(", "))
    }));
    let steps = built.steps.iter().map(|step| match step.reused {
        true => format!("{} up to date", step.name),
        false => format!("{} {} s", step.name, step.seconds),
    });
    lines.push(format!("steps: {}", steps.format(", ")));
    lines.extend(built.asked_clock_mhz.map(|asked| {
        format!("the processor cannot make {asked} MHz, and gives {}", built.clock_mhz)
    }));
    match (built.timing_met, built.fmax_mhz) {
        (Some(true), Some(fmax)) => {
            let rate = built.clock_mhz * 1e6 / design.estimate.interval as f64;
            let clock = built.clock_mhz;
            lines.push(format!(
                "timing met: {clock} MHz, and up to {fmax}; {rate:.0} frames a second"
            ));
        }
        (None, _) => lines.push("these are Yosys's counts of the accelerator alone".into()),
        _ => {}
    }
    lines.extend(built.power.iter().flat_map(power));
    lines.extend(
        built.bitstream.iter().map(|it| format!("bitstream: {}", design.folder.join(it).display())),
    );
    lines.join("\n") + "\n"
}

fn power(power: &Power) -> [String; 2] {
    let drawn = |watts: f64, joules: f64| {
        let scales = [(1e-3, "mJ"), (1e-6, "µJ")];
        let (scale, unit) = scales.into_iter().find(|it| joules >= it.0).unwrap_or((1e-9, "nJ"));
        format!("{watts} W, {:.2} {unit} a frame", joules / scale)
    };
    let own = power.accelerator_watts.zip(power.accelerator_joules_per_frame);
    let own = own.map(|(watts, joules)| format!("; the accelerator {}", drawn(watts, joules)));
    let whole = drawn(power.total_watts, power.joules_per_frame);
    let activity = match &power.activity {
        Activity::Simulation { frames, is_random, matched_nets, nets } => {
            let kind = if *is_random { "random frames" } else { "frames of the samples" };
            format!("simulated for {frames} {kind}, on {matched_nets} of {nets} nets")
        }
        Activity::Vectorless { reason } => format!("vectorless, since {reason}"),
    };
    [format!("power: the chip {whole}{}", own.unwrap_or_default()), format!("activity: {activity}")]
}

pub fn boards(boards: &[Board]) -> String {
    let rows = boards.iter().map(|board| {
        let flow = match (board.family.is_amd(), board.nextpnr.is_some()) {
            (true, _) => "Vivado",
            (_, true) => "nextpnr",
            _ => "Verilog only",
        };
        let link = if board.vivado.is_some() {
            "DMA"
        } else if board.pins.is_some() {
            "UART"
        } else {
            ""
        };
        let words = [&*board.name, &board.part, flow, link].map(String::from);
        let numbers = board.capacity.named().map(|(_, count)| count.to_string());
        [
            &words[..],
            &[board.clock_mhz.to_string()],
            &numbers,
            std::slice::from_ref(&board.description),
        ]
        .concat()
    });
    table(&["board", "part", "flow", "link", ">MHz", ">lut", ">ff", ">dsp", ">bram", ""], rows)
}
