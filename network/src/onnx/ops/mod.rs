//! The ONNX operators that hdlgen knows, each a function from a node to its value.

mod activations;
mod arithmetic;
mod arrays;
mod broadcast;
mod geometry;
mod indexing;
mod integers;
mod linear;
mod logic;
mod normalisation;
mod numeric;
mod qoperators;
mod quantisers;
mod recurrent;
mod reductions;
mod resize;
mod table;
mod views;
mod windows;

use itertools::Itertools;

use super::attributes::Attributes;
use super::call::REPLACE_OR_CUT;
use super::proto;
use super::value::Imported;
use crate::source::Op;
use crate::source::compose::invalid;
use crate::{Custom, Diagnostic};
use table::{CONSTANT, EITHER, MICROSOFT, QONNX, STANDARD};

type Import = fn(Attributes) -> Imported;

pub(super) const STANDARD_DOMAINS: [&str; 2] = ["", "ai.onnx"];
pub(super) const QONNX_DOMAINS: [&str; 3] =
    ["qonnx.custom_op.general", "finn.custom_op.general", "onnx.brevitas"];
const MICROSOFT_DOMAIN: &str = "com.microsoft";

/// The walk over the graph imports these itself.
const CONTROL: [&str; 2] = ["If", "Loop"];

/// The name of every operator that is imported, on computed tensors or on constants.
pub fn operators() -> impl Iterator<Item = &'static str> {
    let tables = [QONNX, STANDARD, EITHER, MICROSOFT, CONSTANT];
    tables.into_iter().flatten().map(|&(name, _)| name).chain(CONTROL)
}

pub(super) fn find(node: &proto::Node) -> Result<Import, Diagnostic> {
    let (operator, domain) = (node.op_type.as_str(), node.domain.as_str());
    let tables: &[_] = match domain {
        _ if is_standard(node) => &[STANDARD, EITHER, CONSTANT],
        _ if QONNX_DOMAINS.contains(&domain) => &[QONNX],
        MICROSOFT_DOMAIN => &[MICROSOFT, EITHER],
        _ => &[],
    };
    let found = tables.iter().copied().flatten().find(|(name, _)| *name == operator);
    found.map(|&(_, import)| import).ok_or_else(|| {
        let origin =
            if is_standard(node) { String::new() } else { format!(" of domain {domain:?}") };
        let help = if operator.starts_with("DynamicQuantize") {
            "hardware needs fixed scales: quantise with quantize_static, or give the float model"
        } else {
            REPLACE_OR_CUT
        };
        Diagnostic::new(format!("the operator {operator}{origin} is not supported"), help)
    })
}

/// The user's function sees no attribute, so the node must have none.
pub(super) fn custom(node: Attributes, custom: &Custom) -> Imported {
    let call = node.finish()?;
    if custom.reference.is_none() {
        let cause = format!("the custom operator {} has no reference function", custom.operator);
        return Err(Diagnostic::new(cause, "give it one").into());
    }
    let x = call.value(0)?;
    call.apply(Op::Custom(custom.clone()), &x)
}

pub(super) fn is_standard(node: &proto::Node) -> bool {
    STANDARD_DOMAINS.contains(&node.domain.as_str())
}

/// The domain in which exporters write an operator.
pub(super) fn domain(operator: &str) -> &'static str {
    let domains = [(QONNX, QONNX_DOMAINS[0]), (MICROSOFT, MICROSOFT_DOMAIN)];
    let own = domains.iter().find(|(table, _)| table.iter().any(|(name, _)| *name == operator));
    own.map_or("", |(_, domain)| domain)
}

/// Whether the node yields a constant even from a computed tensor.
pub(super) fn reads_only_shape(node: &proto::Node) -> bool {
    matches!(node.op_type.as_str(), "Shape" | "Size")
}

/// An axis as ONNX counts them: from the end, if negative.
fn axis(stated: i64, rank: usize) -> Result<usize, Diagnostic> {
    let axis = if stated < 0 { stated + rank as i64 } else { stated };
    usize::try_from(axis).ok().filter(|&axis| axis < rank).ok_or_else(|| {
        invalid(format!(
            "the index {stated} is out of range, where there are {rank} to choose from"
        ))
    })
}

pub(super) fn axes(stated: &[i64], rank: usize) -> Result<Vec<usize>, Diagnostic> {
    stated.iter().map(|&stated| axis(stated, rank)).collect()
}

/// The axes that an operator lists, each at most once, or else all.
fn axes_or_all(stated: Option<Vec<i64>>, rank: usize) -> Result<Vec<usize>, Diagnostic> {
    let listed = stated.map_or_else(|| Ok((0..rank).collect()), |stated| axes(&stated, rank))?;
    if listed.iter().all_unique() { Ok(listed) } else { Err(invalid("it lists an axis twice")) }
}
