//! The TFLite importer. Nothing outside this module knows the format.

mod call;
mod graph;
mod grid;
mod loops;
mod names;
mod ops;
mod options;
mod roles;
mod schema;
mod tables;
mod tensor;
mod walk;

use crate::{Diagnostic, Diagnostics, ImportSettings, Network};

pub use ops::operators;

/// Imports a model from memory.
pub fn import(bytes: &[u8], settings: &ImportSettings) -> Result<Network, Diagnostics> {
    graph::import(&schema::Model::read(bytes)?, settings)
}

fn damaged(detail: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(
        format!("the TFLite file is damaged or cut short ({detail})"),
        "convert or copy the model again",
    )
}

/// For what works in float, but not with the converter's quantisation.
fn not_exact(what: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(
        format!("{what} is not supported"),
        "convert the model without quantisation, and let hdlgen quantise it with --calibrate",
    )
}
