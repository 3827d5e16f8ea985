//! Reading the text of `report_utilization`, `report_timing_summary` and `report_power`.

use itertools::Itertools;
use primitives::Resources;

/// Each row of the boxed tables, as its first cell, with its indent, and its second.
fn rows(report: &str) -> impl Iterator<Item = (&str, &str)> {
    report.lines().filter_map(|line| {
        let (name, value) = line.strip_prefix("| ")?.split('|').next_tuple()?;
        // A star points to a footnote.
        Some((name.trim_end().trim_end_matches('*'), value.trim()))
    })
}

fn cell<'a>(report: &'a str, names: &[&str]) -> Option<&'a str> {
    rows(report).find(|(name, _)| names.contains(name)).map(|(_, value)| value)
}

/// Vivado prints `<0.001` for next to nothing, and may add a star or a remark.
fn number(text: &str) -> Option<f64> {
    let word = text.split_whitespace().next()?.trim_end_matches('*');
    let value: f64 = if word.starts_with('<') { 0.0 } else { word.parse().ok()? };
    value.is_finite().then_some(value)
}

/// The rows are named as on 7-series, then UltraScale, then Versal.
pub fn utilization(report: &str) -> Option<Resources> {
    let used = |names| number(cell(report, names)?);
    Some(Resources {
        lut: used(&["Slice LUTs", "CLB LUTs"])?,
        ff: used(&["Slice Registers", "CLB Registers", "Registers"])?,
        dsp: used(&["DSPs", "DSP Slices"])?,
        bram: used(&["Block RAM Tile"])?,
    })
}

#[derive(Clone, Debug, PartialEq)]
pub struct Timing {
    /// Setup, hold and pulse width, on every clock.
    pub is_met: bool,
    /// Of the clock that times the most paths, which is the accelerator's.
    pub clock_mhz: f64,
    pub fmax_mhz: f64,
    /// The pins at the start and the end of the path with the least slack.
    pub worst_path: Option<[String; 2]>,
}

pub fn timing(report: &str) -> Option<Timing> {
    let clocks = section(report, "Intra Clock Table").filter_map(|words| match words[..] {
        // A clock with no setup paths has only the last four or eight of the twelve columns.
        [name, slack, _, _, endpoints, ..] if words.len() == 13 => {
            Some((endpoints.parse::<u64>().ok()?, name, number(slack)?))
        }
        _ => None,
    });
    let (_, clock, slack) = clocks.max_by_key(|clock| clock.0)?;
    let summary = section(report, "Clock Summary").find(|words| words.first() == Some(&clock))?;
    let (mhz, period) = summary.iter().rev().map_while(|word| number(word)).next_tuple()?;

    let paths = report.split("\nSlack (").skip(1).filter_map(|path| {
        let field = |name| path.split_once(name)?.1.split_whitespace().next();
        let slack = number(field(":")?.trim_end_matches("ns"))?;
        // Hold slack is small on any design, so it matters only when it is negative.
        let is_setup = path.lines().next()?.contains("(required time - arrival time)");
        let ends = [field("Source:")?, field("Destination:")?];
        (is_setup || slack < 0.0).then_some((slack, ends))
    });
    (period > slack && mhz > 0.0).then(|| Timing {
        is_met: report.contains("\nAll user specified timing constraints are met"),
        clock_mhz: mhz,
        fmax_mhz: 1e3 / (period - slack),
        worst_path: paths.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, ends)| ends.map(Into::into)),
    })
}

/// The words of each line under a title, up to the next title.
fn section<'a>(report: &'a str, title: &str) -> impl Iterator<Item = Vec<&'a str>> {
    let lines =
        report.lines().skip_while(move |line| line.trim_end().strip_prefix("| ") != Some(title));
    let body = lines.skip(2).take_while(|line| !line.starts_with('|'));
    body.map(|line| line.split_whitespace().collect())
}

#[derive(Clone, Debug, PartialEq)]
pub struct Power {
    pub total_watts: f64,
    pub static_watts: f64,
    /// Dynamic, of the innermost listed instance that is or holds the one asked for.
    pub instance_watts: Option<f64>,
    /// The nets whose activity came from a file, and all nets.
    pub matched_nets: Option<[u64; 2]>,
}

/// `instance` is a path from the top module.
pub fn power(report: &str, instance: Option<&str>) -> Option<Power> {
    let watts = |name| number(cell(report, &[name])?);
    let matched = cell(report, &["Design Nets Matched"]).and_then(|text| {
        let (matched, all) = text.split_once('(')?.1.trim_end_matches(')').split_once('/')?;
        Some([matched.trim().parse().ok()?, all.trim().parse().ok()?])
    });
    Some(Power {
        total_watts: watts("Total On-Chip Power (W)")?,
        static_watts: watts("Device Static (W)")?,
        instance_watts: instance.and_then(|instance| instance_watts(report, instance)),
        matched_nets: matched,
    })
}

/// The table is four levels deep, and leaves out what draws next to nothing.
fn instance_watts(report: &str, instance: &str) -> Option<f64> {
    const LEVELS: usize = 4;
    let wanted = instance.split('/').take(LEVELS - 1).collect_vec();
    let mut path = Vec::new();
    rows(report.rsplit_once("By Hierarchy")?.1).find_map(|(name, watts)| {
        let bare = name.trim_start();
        path.truncate((name.len() - bare.len()) / 2);
        path.push(bare);
        (path[1..] == wanted).then(|| number(watts))?
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const POWER: &str = "\
| Total On-Chip Power (W)  | 96.5 (Junction temp exceeded!) |
| Device Static (W)        | 0.5                            |
| Design Nets Matched      | 7%   (70/1000)                 |
3.1 By Hierarchy
| Name          | Power (W) |
| top           |     9.000 |
|   link        |     5.000 |
|     core      |     4.000 |
|   shell       |     3.000 |
|     core      |     2.000 |
|       inner   |    <0.001 |
";

    #[test]
    fn an_instances_power_is_found_by_its_whole_path() {
        let of = |instance| power(&POWER.replace('\n', "\r\n"), Some(instance)).unwrap();
        let Power { total_watts, matched_nets, .. } = of("link");
        assert_eq!((total_watts, matched_nets), (96.5, Some([70, 1000])));
        let watts = ["shell/core", "shell/core/inner/deeper", "shell/other"].map(of);
        assert_eq!(watts.map(|power| power.instance_watts), [Some(2.0), Some(0.0), None]);
    }

    #[test]
    fn a_report_that_is_cut_short_anywhere_does_not_panic() {
        for text in (0..POWER.len()).map(|end| &POWER[..end]) {
            power(text, Some("shell/core"));
            assert!(utilization(text).is_none() && timing(text).is_none());
        }
    }
}
