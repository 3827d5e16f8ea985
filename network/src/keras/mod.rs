//! The importer for the `.keras` and `.h5` files of Keras 2 and 3. Nothing outside this module
//! knows the format.

mod call;
mod file;
mod json;
mod layer;
mod layers;
mod walk;
mod weights;
mod wiring;

use crate::{Diagnostic, Diagnostics, ImportSettings, Network};

pub use layers::{activations, layers, operations};

/// Imports a model of either kind from memory.
pub fn import(bytes: &[u8], settings: &ImportSettings) -> Result<Network, Diagnostics> {
    let saved = file::read(bytes)?;
    let mut model = layer::Layer::parse(&saved.config)?;
    if !model.is_model() {
        return Err(Diagnostic::new(
            format!("the model is the Python class {:?}, whose code no file holds", model.class),
            EXPORT,
        )
        .into());
    }
    weights::bind(&mut model, &saved)?;
    walk::import(&model, saved.is_keras_3, settings)
}

/// What to do about anything that only Keras itself can run.
const EXPORT: &str = "convert the model to TFLite, or export it to ONNX, which records what its \
                      code computes";

fn damaged(detail: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(
        format!("the Keras file is damaged or cut short ({detail})"),
        "save or copy the model again",
    )
}
