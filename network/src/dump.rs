//! What the text dumps of both graphs share.

use std::fmt::Display;

use itertools::Itertools;

use crate::scalar::Step;

/// The first few items, and how many follow.
pub fn list(items: impl ExactSizeIterator<Item: Display>) -> String {
    const SHOWN: usize = 4;
    let hidden = items.len().saturating_sub(SHOWN);
    let shown = items.take(SHOWN).join(", ");
    if hidden == 0 { format!("[{shown}]") } else { format!("[{shown} and {hidden} more]") }
}

/// The first function in full, and how many there are if they differ.
pub fn functions<'a>(mut all: impl ExactSizeIterator<Item = &'a Vec<Step>>) -> String {
    let count = all.len();
    let Some(first) = all.next() else { return String::new() };
    let steps = format!("({})", first.iter().join(", "));
    if all.all(|other| other == first) { steps } else { format!("{steps} and {} more", count - 1) }
}

/// Such as `2x3`.
pub fn shape(sizes: &[usize]) -> String {
    sizes.iter().join("x")
}

/// A graph within another, on lines of its own.
pub fn indented(graph: &impl Display) -> String {
    graph.to_string().lines().map(|line| format!("\n    {line}")).join("")
}
