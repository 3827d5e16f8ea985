//! Exported models, which are not in the repository. `HDLGEN_MODELS` names a folder with
//! `<case>/model.onnx`, and the inputs and the runtime's outputs beside it.

use std::path::Path;
use std::{env, fs};

use hdlgen_network::samples::{self, Samples, Tensor};
use hdlgen_network::source::NodeId;
use hdlgen_network::{Diagnostic, Diagnostics, ImportSettings, Network, import};
use itertools::Itertools;

/// As a share of the largest expected magnitude: the source runtime sums in float32.
const FLOAT32_NOISE: f64 = 5e-5;
/// Enough to find a wrong formula, at a float64 evaluator's pace.
const SAMPLES: usize = 8;

fn read(
    folder: &Path,
    stem: &str,
    network: &Network,
    ports: &[NodeId],
) -> Result<Samples, Diagnostic> {
    let tensor =
        |&id: &NodeId| Tensor { name: &network[id].name, shape: network[id].sample_shape() };
    let file = folder.join(stem).with_extension(if ports.len() > 1 { "npz" } else { "npy" });
    samples::read(&file, &ports.iter().map(tensor).collect_vec())
}

/// The error of each output value, least first.
fn errors(folder: &Path, network: &Network) -> Result<Vec<f64>, Diagnostics> {
    let inputs = read(folder, "input", network, &network.inputs())?;
    let expected = read(folder, "expected", network, &network.outputs())?;
    let error = |sample: usize| {
        let sample_of = |all: &ndarray::Array2<f64>| all.row(sample).to_owned().into_dyn();
        let outputs = network.evaluate(&inputs.iter().map(sample_of).collect_vec());
        let errors = outputs.iter().zip(&expected).flat_map(|(output, all)| {
            let peak = all.fold(f64::MIN_POSITIVE, |peak, value| value.abs().max(peak));
            output.iter().zip(all.row(sample)).map(move |(a, b)| (a - b).abs() / peak)
        });
        errors.collect_vec()
    };
    Ok((0..SAMPLES.min(inputs[0].nrows())).flat_map(error).sorted_by(f64::total_cmp).collect())
}

fn check(folder: &Path) -> Result<(), Diagnostics> {
    let network = import(&folder.join("model.onnx"), &ImportSettings::default())?;
    let errors = errors(folder, &network)?;
    let (median, worst) = (errors[errors.len() / 2], errors[errors.len() - 1]);
    // In a quantised model, float32 rounding moves a value on a tie to the next code.
    let has_codes = network.order().any(|id| network.format(id).is_some());
    if median <= FLOAT32_NOISE && worst <= if has_codes { 0.03 } else { FLOAT32_NOISE } {
        return Ok(());
    }
    Err(Diagnostic::internal(format!("its errors are {median:.1e} to {worst:.1e}")).into())
}

#[test]
#[ignore = "needs HDLGEN_MODELS"]
fn exported_models_give_their_runtimes_outputs() {
    let root = fs::read_dir(env::var_os("HDLGEN_MODELS").expect("HDLGEN_MODELS")).unwrap();
    let folders = root.map(|entry| entry.unwrap().path()).sorted();
    let folders = folders.filter(|folder| folder.join("model.onnx").exists()).collect_vec();
    let faults = folders
        .iter()
        .filter_map(|folder| Some(format!("{}: {}", folder.display(), check(folder).err()?)));
    let faults = faults.collect_vec();
    println!("{} models", folders.len());
    assert!(!folders.is_empty() && faults.is_empty(), "{}", faults.join("\n"));
}
