//! Any function of wide codes as two maps: one that counts the runs on which it is constant, and so
//! is monotone, and a table of their values.

use std::sync::Arc;

use network::integer::{Map, Range};
use network::scalar::{self, Step, Survey, Table};
use rayon::prelude::*;

/// Runs on all channels together.
pub const MOST_IN_ALL: usize = 1 << 22;
/// Surveys for each run that is allowed, after which a function counts as too restless.
const EFFORT: usize = 256;

/// Fails if a channel has more than `most` runs, or a value of more than 32 bits.
pub fn split(channels: &[Vec<Step>], operand: &[Range], most: usize) -> Option<[Map; 2]> {
    let most = most.min(MOST_IN_ALL / channels.len());
    let split = channels.par_iter().zip(operand).map(|(steps, &range)| {
        let (starts, values): (Vec<_>, Vec<_>) = runs(steps, range, most)?.into_iter().unzip();
        let thresholds = starts[1..].iter().map(|&start| start as f64).collect();
        let table = Arc::new(Table { first: 0, shift: 0, values });
        Some((vec![Step::Count(thresholds)], vec![Step::Table(table)]))
    });
    let (counts, tables) = split.collect::<Option<_>>()?;
    Some([counts, tables].map(Map::Steps))
}

/// Where each run starts, and its value.
fn runs(steps: &[Step], range: Range, most: usize) -> Option<Vec<(i64, i32)>> {
    let (mut runs, mut pending) = (Vec::<(i64, i32)>::new(), vec![range]);
    for _ in 0..EFFORT * most.max(1) {
        let Some(Range { min, max }) = pending.pop() else { return Some(runs) };
        let survey = Survey::of(steps, min as f64, max as f64);
        if min < max && survey.low != survey.high {
            let middle = min + (max - min) / 2;
            pending.extend([Range { min: middle + 1, max }, Range { min, max: middle }]);
            continue;
        }
        let value = i32::try_from(scalar::evaluate(steps, min as f64) as i64).ok()?;
        if runs.last().is_none_or(|&(_, last)| last != value) {
            runs.push((min, value));
        }
        if runs.len() > most {
            break;
        }
    }
    None
}
