//! The tables of docs/models.md say what the importers take, no more and no less.

use std::collections::BTreeSet;

use hdlgen_network::{keras, limits, onnx, tflite};
use itertools::Itertools;

const MANUAL: &str = include_str!("../../../docs/models.md");

/// The cells of the first table under a heading, with the row of titles first.
fn table(heading: &str) -> Vec<Vec<&'static str>> {
    let lines = MANUAL.lines().skip_while(|line| *line != heading);
    let rows = lines.skip_while(|line| !line.starts_with('|')).take_while(|x| x.starts_with('|'));
    rows.map(|row| row.split('|').map(str::trim).collect()).collect()
}

#[track_caller]
fn assert_lists(format: &str, imported: impl IntoIterator<Item = &'static str>) {
    let rows = table("## Operators");
    let column = rows[0].iter().position(|title| *title == format).unwrap();
    let names = rows.iter().flat_map(|row| row[column].split('`').skip(1).step_by(2));
    let (listed, imported) = (BTreeSet::from_iter(names), BTreeSet::from_iter(imported));
    let [unlisted, unknown] = [&imported - &listed, &listed - &imported];
    assert!(unlisted.is_empty(), "the manual lacks {unlisted:?}");
    assert!(unknown.is_empty(), "hdlgen lacks {unknown:?}");
}

#[test]
fn the_table_of_operators_is_true() {
    assert_lists("ONNX", onnx::operators());
    assert_lists("TFLite", tflite::operators());
    assert_lists("Keras", keras::layers());
}

#[test]
fn the_table_of_limits_is_true() {
    let stated = table("## Limits").into_iter().skip(2).map(|row| {
        let figure = row[2].split(' ').next().unwrap();
        match figure.strip_prefix("2^") {
            Some(power) => 1 << power.parse::<u32>().unwrap(),
            None => figure.parse::<usize>().unwrap(),
        }
    });
    let enforced = [
        limits::FILE_BYTES as usize,
        limits::NODES,
        limits::RANK,
        limits::ELEMENTS,
        limits::CONSTANT_ELEMENTS,
        limits::CHANNELS,
        limits::GATHERED,
        limits::SOFTMAX_VALUES,
        limits::CODE as usize,
    ];
    assert_eq!(stated.collect_vec(), enforced);
}
