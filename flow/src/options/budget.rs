//! How much of a board a design may take.

use std::str::FromStr;

use boards::{Board, Family};
use primitives::Resources;
use serde::Deserialize;

use crate::{Result, refuse};

/// Designs that fill more of a board than this seldom route at speed.
const DEFAULT_PERCENT: f64 = 80.0;
/// An iCE40's LUT and flip-flop share a cell, and pair up only if one feeds just the other. A design
/// that spends its whole budget of both must still leave the placer room.
const ICE40_FASTEST_PERCENT: f64 = 40.0;

/// Limits on any of the resources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    pub lut: Option<f64>,
    pub ff: Option<f64>,
    pub dsp: Option<f64>,
    pub bram: Option<f64>,
}

impl Budget {
    pub(super) fn within(self, board: &Board, is_spent: bool) -> Result<Resources> {
        let logic = if is_spent && board.family == Family::Ice40 {
            ICE40_FASTEST_PERCENT
        } else {
            DEFAULT_PERCENT
        };
        let limit = |asked: Option<f64>, (name, capacity): (&str, f64), percent: f64| match asked {
            None => Ok((capacity * percent / 100.0).floor()),
            Some(asked) if (0.0..=capacity).contains(&asked) => Ok(asked),
            Some(asked) => refuse(
                format!("the budget is {name}={asked}, but {} has {capacity}", board.name),
                format!("give a budget from 0 to {capacity}, or choose a larger board"),
            ),
        };
        let [lut, ff, dsp, bram] = board.capacity.named();
        Ok(Resources {
            lut: limit(self.lut, lut, logic)?,
            ff: limit(self.ff, ff, logic)?,
            dsp: limit(self.dsp, dsp, DEFAULT_PERCENT)?,
            bram: limit(self.bram, bram, DEFAULT_PERCENT)?,
        })
    }
}

/// Reads the form `lut=20000,dsp=400`.
impl FromStr for Budget {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let mut limits = toml::Table::new();
        for part in text.split(',') {
            let limit = part.split_once('=').and_then(|(name, value)| {
                Some((name.trim().to_lowercase(), value.trim().parse::<f64>().ok()?))
            });
            let (name, value) =
                limit.ok_or(format!("expected a limit like dsp=400, found {part:?}"))?;
            if limits.insert(name.clone(), value.into()).is_some() {
                return Err(format!("`{name}` is given twice"));
            }
        }
        limits.try_into().map_err(|error| error.message().to_owned())
    }
}
