//! From a model's file, of any format, to its source graph.

use std::collections::BTreeMap;
use std::path::Path;

use crate::{Custom, Diagnostics, Network, onnx};

/// What a user can add to a model's file.
#[derive(Clone, Debug, Default)]
pub struct ImportSettings {
    /// By the input's name, with or without the batch axis. A model's only input may go by "".
    pub input_shapes: BTreeMap<String, Vec<usize>>,
    /// Tensors or layers at which the model ends, in place of its own outputs.
    pub outputs: Vec<String>,
    /// Operators that the user implements.
    pub custom: Vec<Custom>,
}

pub fn import(path: &Path, settings: &ImportSettings) -> Result<Network, Diagnostics> {
    onnx::import_file(path, settings)
}
