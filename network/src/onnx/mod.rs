//! The ONNX and QONNX importer. Nothing outside this module knows the format.

mod attributes;
pub mod builder;
mod call;
mod constant;
mod control;
mod datatype;
mod functions;
mod graph;
mod ops;
mod ports;
mod proto;
#[cfg(test)]
mod tests;
mod value;

use std::path::Path;

use prost::Message;
use prost::bytes::Buf;

use crate::import::{in_file, read};
use crate::{Diagnostic, Diagnostics, ImportSettings, Network, limits};

pub use ops::operators;

/// Imports a model from memory. It can have no external data.
pub fn import(bytes: &[u8]) -> Result<Network, Diagnostics> {
    import_with(bytes, &ImportSettings::default())
}

pub fn import_with(bytes: &[u8], settings: &ImportSettings) -> Result<Network, Diagnostics> {
    decode(bytes, None, settings)
}

/// Imports a model file, with any external data that lies inside its folder.
pub fn import_file(path: &Path, settings: &ImportSettings) -> Result<Network, Diagnostics> {
    // Shared, so that tensors borrow their raw data from it and copy nothing.
    let bytes = prost::bytes::Bytes::from(read(path)?);
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    decode(bytes, Some(folder.unwrap_or(Path::new("."))), settings).map_err(|it| in_file(path, it))
}

fn decode(
    bytes: impl Buf + Clone,
    folder: Option<&Path>,
    settings: &ImportSettings,
) -> Result<Network, Diagnostics> {
    if !bytes.has_remaining() {
        return Err(Diagnostic::new("the file is empty", "export or copy the model again").into());
    }
    if proto::Outline::decode(bytes.clone()).is_ok_and(|it| it.nodes() > limits::NODES) {
        return Err(limits::exceeded("the model", limits::NODES, "nodes").into());
    }
    let Ok(proto::Model { graph: Some(mut graph), opset_import, functions, .. }) =
        proto::Model::decode(bytes)
    else {
        return Err(not_a_model().into());
    };
    // The operator sets come last in a file, so a cut just before them leaves a valid message.
    if opset_import.is_empty() {
        return Err(not_a_model().into());
    }
    let standard = opset_import.iter().find(|set| ops::STANDARD_DOMAINS.contains(&&*set.domain));
    functions::inline(&mut graph, &functions, &settings.custom)?;
    graph::import(&graph, standard.map_or(i64::MAX, |set| set.version), folder, settings)
}

fn not_a_model() -> Diagnostic {
    Diagnostic::new(
        "the file is not an ONNX model, or is cut short",
        "export the model as ONNX (from Brevitas, with export_qonnx), or copy it again",
    )
}
