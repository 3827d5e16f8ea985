//! `inspect`: a model's layers, and its text form at any stage of the compiler.

use network::Diagnostic;
use network::source::Layer;
use serde::Serialize;

use crate::{Observer, Options, Result, model, refuse};

#[derive(Clone, Debug, Serialize)]
pub struct Inspection {
    pub layers: Vec<Layer>,
    /// Multiply-accumulates for one sample.
    pub macs: u64,
    /// Why a model that could be read cannot become hardware.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<Diagnostic>,
}

pub fn inspect(options: &Options, observer: Observer) -> Result<Inspection> {
    let network = model::import(options, observer)?;
    let layers = network.layers();
    Ok(Inspection {
        macs: layers.iter().map(|layer| layer.macs).sum(),
        errors: lowering::lower(&network).err().map_or_else(Vec::new, |faults| faults.0),
        layers,
    })
}

/// What `dump` accepts, in the order in which they run.
pub fn stages() -> Vec<&'static str> {
    let passes = lowering::PASSES.iter().map(|pass| pass.name);
    ["import"].into_iter().chain(passes).chain(["plan"]).collect()
}

pub fn dump(options: &Options, stage: &str, observer: Observer) -> Result<String> {
    match stage {
        "import" => Ok(model::import(options, observer)?.to_string()),
        "plan" => {
            let request = options.target()?.request;
            Ok(lowering::plan(&model::lower(options, observer)?, &request)?.to_string())
        }
        pass if stages().contains(&pass) => {
            Ok(lowering::lower_through(&model::import(options, observer)?, pass)?.to_string())
        }
        _ => refuse(
            format!("there is no stage named {stage:?}"),
            format!("the stages are {}", stages().join(", ")),
        ),
    }
}
