//! Tables that follow a curve from codes to codes, with straight lines between their entries.

use itertools::Itertools;

use super::extent::Extent;
use crate::scalar::Table;

/// A table has an entry for each code up to this width, and never more entries than that.
pub const TABLE_BITS: u32 = 10;
const LEAST_INDEX_BITS: u32 = 5;
const STRETCH_INDEX_BITS: u32 = 7;
/// How many codes a line may stray from its curve, if a longer table would do better.
pub const STRAY: f64 = 1.5;

/// The shortest with evenly spaced entries that is close enough, and how far it strays.
pub fn even(curve: impl Fn(i64) -> f64, codes: Extent, bits: u32) -> (Table, f64) {
    let with = |index_bits: u32| {
        let shift = bits - index_bits;
        let table = sampled(&curve, ends(codes, shift), shift);
        let stray = stray(&table, &curve);
        (table, stray)
    };
    let close = (LEAST_INDEX_BITS..TABLE_BITS).map(with).find(|&(_, stray)| stray <= STRAY);
    close.unwrap_or_else(|| with(TABLE_BITS))
}

/// Two in a row. The first stretches the parts on which the curve bends most, each by a power of
/// two, so that the second has more entries there.
pub fn stretched(curve: impl Fn(i64) -> f64, codes: Extent, bits: u32) -> [Table; 2] {
    let shift = bits - STRETCH_INDEX_BITS;
    let [first, last] = ends(codes, shift);
    let parts = |tolerance: f64| {
        let part = |start: i64| {
            let finer =
                (0..=shift).rev().map(|it| sampled(&curve, [start, start + (1 << shift)], it));
            finer.find_or_last(|table| stray(table, &curve) <= tolerance)
        };
        (first..last).step_by(1 << shift).filter_map(part).collect_vec()
    };
    let segments = |part: &Table| part.values.len() - 1;
    let fits = |parts: &Vec<Table>| parts.iter().map(segments).sum::<usize>() < 1 << TABLE_BITS;
    let parts = (0..).map(|n| parts(STRAY * 2_f64.powi(n))).find(fits).unwrap_or_default();
    let (mut starts, mut values) = (vec![0], vec![curve(first) as i32]);
    for part in &parts {
        values.extend(&part.values[1..]);
        starts.push((values.len() as i32 - 1) << shift);
    }
    [Table { first, shift, values: starts }, Table { first: 0, shift, values }]
}

/// Zero is an entry, since that is where activations have their corners.
fn ends(codes: Extent, shift: u32) -> [i64; 2] {
    let (low, high) = (codes.low.floor() as i64, codes.high.ceil() as i64);
    [low >> shift << shift, (high + (1 << shift) - 1) >> shift << shift]
}

fn sampled(curve: impl Fn(i64) -> f64, [first, last]: [i64; 2], shift: u32) -> Table {
    let values = (first..=last).step_by(1 << shift).map(|code| curve(code) as i32).collect();
    Table { first, shift, values }
}

fn stray(table: &Table, curve: impl Fn(i64) -> f64) -> f64 {
    let last = table.first + ((table.values.len() as i64 - 1) << table.shift);
    let probes = (table.first..last).step_by(((1 << table.shift) / 4).max(1));
    probes.map(|code| (table.apply(code as f64) - curve(code)).abs()).fold(0.0, f64::max)
}
