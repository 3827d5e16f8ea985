//! Choosing a PLL's dividers: `output = reference / r * m / d`.

mod cells;

use std::ops::RangeInclusive;

use itertools::iproduct;

use crate::{Board, Family, Pins, Refusal};

/// How far below the clock that was asked for the PLL's may fall. It is never above.
const SHORTFALL: f64 = 0.05;

#[derive(Clone, Copy, Debug)]
pub struct Pll {
    kind: Kind,
    reference_mhz: f64,
    r: u32,
    m: u32,
    d: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Ice40 { pad: bool },
    Ecp5,
    Nexus,
    Gowin,
    Mmcm,
}

/// From each family's data sheet, for its slowest speed grade. Frequencies are in MHz.
struct Limits {
    r: RangeInclusive<u32>,
    m: RangeInclusive<u32>,
    d: Vec<u32>,
    /// At the phase detector: `reference / r`.
    detector: RangeInclusive<f64>,
    vco: RangeInclusive<f64>,
    output: RangeInclusive<f64>,
}

impl Kind {
    fn limits(self) -> Limits {
        let any = || (1..=128).collect();
        let (r, m, d, detector, vco, output) = match self {
            Self::Ice40 { .. } => {
                let d = vec![2, 4, 8, 16, 32, 64];
                (1..=16, 1..=128, d, 10.0..=133.0, 533.0..=1066.0, 16.0..=275.0)
            }
            Self::Ecp5 => (1..=128, 1..=128, any(), 10.0..=400.0, 400.0..=800.0, 3.125..=400.0),
            // Later data sheets raise the detector's 10 to 18, which a 12 MHz oscillator cannot meet.
            Self::Nexus => (1..=128, 7..=128, any(), 10.0..=500.0, 800.0..=1600.0, 6.25..=800.0),
            // Its feedback comes from behind `d`, which `is_legal` sees to.
            Self::Gowin => {
                let d = vec![2, 4, 8, 16, 32, 48, 64, 80, 96, 112, 128];
                (1..=64, 2..=416, d, 3.0..=500.0, 500.0..=1250.0, 3.90625..=625.0)
            }
            // What 7-series and UltraScale parts have in common.
            Self::Mmcm => (1..=106, 2..=64, any(), 10.0..=450.0, 800.0..=1200.0, 6.25..=464.0),
        };
        Limits { r, m, d, detector, vco, output }
    }
}

impl Pll {
    /// The fastest output that is not above `wanted_mhz`.
    pub fn solve(board: &Board, pins: &Pins, wanted_mhz: f64) -> Result<Self, Refusal> {
        let kind = match board.family {
            Family::Ice40 => Some(Kind::Ice40 { pad: pins.pll_pad }),
            Family::Ecp5 => Some(Kind::Ecp5),
            Family::Nexus => Some(Kind::Nexus),
            Family::GowinGw2a => Some(Kind::Gowin),
            Family::Series7 | Family::Ultrascale | Family::UltrascalePlus => Some(Kind::Mmcm),
            Family::Versal => None,
        };
        let all: Vec<Self> =
            kind.into_iter().flat_map(|kind| Self::all(kind, pins.clock_mhz)).collect();
        let distance = |pll: &&Self| (pll.output_mhz() - wanted_mhz).abs();
        // Of equals the first wins: it has the fastest phase detector, and so the least jitter.
        let nearer = |a: &&Self, b: &&Self| distance(a).total_cmp(&distance(b));
        let close = wanted_mhz * (1.0 - SHORTFALL)..=wanted_mhz;
        let best = all.iter().filter(|pll| close.contains(&pll.output_mhz())).min_by(nearer);
        best.copied().ok_or_else(|| {
            let nearest = all.iter().min_by(nearer);
            let nearest = nearest
                .map(|pll| format!("{}, the nearest that the PLL can, or ", pll.output_mhz()));
            let oscillator = pins.clock_mhz;
            Refusal {
                cause: format!("the PLL of {} cannot make {wanted_mhz} MHz", board.name),
                help: format!(
                    "set `clock` to {}{oscillator}, the oscillator's",
                    nearest.unwrap_or_default()
                ),
            }
        })
    }

    fn all(kind: Kind, reference_mhz: f64) -> impl Iterator<Item = Self> {
        let Limits { r, m, d, detector, vco, output } = kind.limits();
        let detector_mhz = move |r| reference_mhz / f64::from(r);
        let r = r.filter(move |&r| detector.contains(&detector_mhz(r)));
        let loops =
            iproduct!(r, m).filter(move |&(r, m)| vco.contains(&(detector_mhz(r) * f64::from(m))));
        iproduct!(loops, d)
            .map(move |((r, m), d)| Self { kind, reference_mhz, r, m, d })
            .filter(move |pll| pll.is_legal() && output.contains(&pll.output_mhz()))
    }

    fn is_legal(self) -> bool {
        self.kind != Kind::Gowin || (self.m.is_multiple_of(self.d) && self.m / self.d <= 64)
    }

    /// To the kilohertz, so that a user can ask for exactly the figure that was printed.
    pub fn output_mhz(self) -> f64 {
        let khz = 1e3 * self.reference_mhz * f64::from(self.m) / f64::from(self.r * self.d);
        khz.round() / 1e3
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn solve(board: &str, wanted: f64) -> Result<([u32; 3], f64), Refusal> {
        let board = crate::find(board).unwrap();
        let pll = Pll::solve(board, board.pins.as_ref().unwrap(), wanted)?;
        Ok(([pll.r, pll.m, pll.d], pll.output_mhz()))
    }

    #[test]
    fn the_clock_is_the_fastest_that_is_not_too_fast() {
        assert_eq!(solve("icebreaker", 24.0).unwrap(), ([1, 64, 32], 24.0));
        assert_eq!(solve("icebreaker", 50.0).unwrap(), ([1, 66, 16], 49.5));
        assert_eq!(solve("ulx3s-85f", 100.0).unwrap(), ([1, 16, 4], 100.0));
        assert_eq!(solve("tang-nano-20k", 54.0).unwrap(), ([1, 32, 16], 54.0));
        assert_eq!(solve("crosslink-nx-evn", 75.0).unwrap().1, 75.0);
    }

    #[test]
    fn a_clock_out_of_reach_names_one_within_it() {
        let refusal = solve("icebreaker", 5.0).unwrap_err();
        assert_eq!(
            refusal.help,
            "set `clock` to 16.125, the nearest that the PLL can, or 12, the oscillator's"
        );
        solve("icebreaker", 16.125).unwrap();
        solve("icebreaker", 400.0).unwrap_err();
    }
}
