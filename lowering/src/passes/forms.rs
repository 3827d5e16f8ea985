//! Splits a function into maps that hardware can build: each is monotone, a table of few codes, or
//! an interpolating table alone.

use itertools::{Itertools, izip};
use network::Diagnostic;
use network::integer::{Map, Range};
use network::scalar::{self, Rounding, Step};

use super::runs;

/// The most codes that a table takes.
pub const TABLE_CODES: u64 = 1 << 16;
/// A table of up to this many codes is never worth a search before it.
pub const SMALL_TABLE: u64 = 1 << 8;
/// A run costs a threshold and an entry, or about as much as this many entries.
const ENTRIES_A_RUN: u64 = 4;

/// Maps that together apply each channel's steps to codes of these ranges.
pub fn buildable(channels: Vec<Vec<Step>>, operand: &[Range]) -> Result<Vec<Map>, Diagnostic> {
    if channels.iter().all(Vec::is_empty) {
        return Ok(Vec::new());
    }
    let Some([before, tables, after]) = around_tables(&channels) else {
        return monotone_or_small(channels, operand);
    };
    let mut maps = buildable(before, operand)?;
    maps.push(Map::Steps(tables));
    let ranges = maps.iter().try_fold(operand.to_vec(), |ranges, map| map.ranges(&ranges))?;
    maps.extend(buildable(after, &ranges)?);
    Ok(maps)
}

/// Each channel's steps before its first table, that table, and the steps after it.
fn around_tables(channels: &[Vec<Step>]) -> Option<[Vec<Vec<Step>>; 3]> {
    let mut parts: [Vec<Vec<Step>>; 3] = Default::default();
    for steps in channels {
        let at = steps.iter().position(|step| matches!(step, Step::Table(_)))?;
        // A table floors its operand.
        let floor =
            (!scalar::yields_whole(&steps[..at], true)).then_some(Step::Round(Rounding::Floor));
        parts[0].push(steps[..at].iter().cloned().chain(floor).collect());
        parts[1].push(vec![steps[at].clone()]);
        parts[2].push(steps[at + 1..].to_vec());
    }
    Some(parts)
}

fn monotone_or_small(channels: Vec<Vec<Step>>, operand: &[Range]) -> Result<Vec<Map>, Diagnostic> {
    let map = Map::Steps(channels.clone());
    let codes = operand.iter().copied().reduce(Range::union).unwrap_or_default().span() + 1;
    if codes <= SMALL_TABLE || is_monotone(&map, operand) {
        return Ok(vec![map]);
    }
    map.ranges(operand)?;
    // One table serves channels that are alike, but each has thresholds of its own.
    let tables = if channels.iter().all_equal() { 1 } else { channels.len() as u64 };
    let worthwhile = codes.saturating_mul(tables) / channels.len() as u64 / ENTRIES_A_RUN;
    let most = if codes <= TABLE_CODES { worthwhile } else { TABLE_CODES };
    match runs::split(&channels, operand, most as usize) {
        Some(maps) => Ok(maps.into()),
        None if codes <= TABLE_CODES => Ok(vec![map]),
        None => Err(Diagnostic::new(
            format!(
                "its function both rises and falls, and changes too often over its {codes} input \
                 codes: the limits are {TABLE_CODES} times on a channel and {} on all",
                runs::MOST_IN_ALL
            ),
            "give it fewer bits, or put a quantiser of up to 16 bits before the activation",
        )),
    }
}

pub fn is_monotone(map: &Map, operand: &[Range]) -> bool {
    izip!(0.., operand).all(|(channel, &range)| map.is_monotone(channel, range))
}
