//! `inspect`: a model's layers, and its text form at any stage of the compiler.

use network::Diagnostic;
use network::source::Layer;
use serde::Serialize;

use crate::model::{Model, Source};
use crate::{Observer, Options, Result, refuse};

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
    let source = Source::read(options, observer)?;
    let (layers, faults) = match source.quantise(observer) {
        Ok((quantised, graph)) => (quantised.network.layers(), graph.err()),
        Err(faults) => (source.network.layers(), Some(faults)),
    };
    Ok(Inspection {
        macs: layers.iter().map(|layer| layer.macs).sum(),
        errors: faults.map_or_else(Vec::new, |faults| faults.0),
        layers,
    })
}

/// What `dump` accepts, in the order in which they run.
pub fn stages() -> Vec<&'static str> {
    let passes = lowering::PASSES.iter().map(|pass| pass.name);
    ["import", "quantise"].into_iter().chain(passes).chain(["plan"]).collect()
}

pub fn dump(options: &Options, stage: &str, observer: Observer) -> Result<String> {
    let quantised = || Result::Ok(Source::read(options, observer)?.quantise(observer)?.0.network);
    match stage {
        "import" => Ok(Source::read(options, observer)?.network.to_string()),
        "quantise" => Ok(quantised()?.to_string()),
        "plan" => {
            let (target, graph) = (options.target()?, Model::compile(options, observer)?.graph);
            Ok(lowering::plan_with(&graph, &target.request, &target.blocks)?.to_string())
        }
        pass if stages().contains(&pass) => {
            Ok(lowering::lower_through(&quantised()?, pass)?.to_string())
        }
        _ => refuse(
            format!("there is no stage named {stage:?}"),
            format!("the stages are {}", stages().join(", ")),
        ),
    }
}
