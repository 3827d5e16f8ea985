//! Each model against what its own runtime computed.

use std::path::{Path, PathBuf};
use std::{env, fs};

use hdlgen_network::samples::{self, Samples, Tensor};
use hdlgen_network::source::{NodeId, Op};
use hdlgen_network::{Diagnostic, Diagnostics, ImportSettings, Network, import};
use itertools::Itertools;

/// As a share of the largest expected magnitude: the runtimes sum in float32.
const FLOAT32_NOISE: f64 = 2e-5;

fn read(
    model: &Path,
    stem: &str,
    network: &Network,
    ports: &[NodeId],
) -> Result<Samples, Diagnostic> {
    let tensor =
        |&id: &NodeId| Tensor { name: &network[id].name, shape: network[id].sample_shape() };
    let file =
        model.with_file_name(stem).with_extension(if ports.len() > 1 { "npz" } else { "npy" });
    samples::read(&file, &ports.iter().map(tensor).collect_vec())
}

/// Whether a softmax lies before the node.
fn follows_softmax(network: &Network, id: NodeId) -> bool {
    let mut follows = Vec::new();
    for node in network.order() {
        let inherits = network.operands(node).iter().any(|x| follows[x.index()]);
        follows.push(inherits || matches!(network[node].op, Op::Softmax(_)));
    }
    follows[id.index()]
}

fn check(model: &Path) -> Result<(), Diagnostics> {
    let network = import(model, &ImportSettings::default())?;
    let inputs = read(model, "input", &network, &network.inputs())?;
    let expected = read(model, "expected", &network, &network.outputs())?;
    let outputs = itertools::izip!(network.outputs(), network.evaluate_all(&inputs), expected);
    let faults = outputs.filter_map(|(id, ours, theirs)| {
        let peak = |values: &ndarray::Array2<f64>| values.fold(0.0, |peak, x| x.abs().max(peak));
        let are_codes = theirs.iter().all(|value| value.fract() == 0.0);
        let allowed = match (are_codes, follows_softmax(&network, id)) {
            (true, true) => 1.0,
            (true, false) => 0.0,
            (false, _) => FLOAT32_NOISE * peak(&theirs),
        };
        let errors = ours - theirs;
        let (wrong, worst) = (errors.iter().filter(|x| x.abs() > allowed).count(), peak(&errors));
        let cause = format!("{wrong} of {} values are off, by up to {worst:.1e}", errors.len());
        (wrong > 0).then(|| Diagnostic::new(cause, "").at(&network[id].name))
    });
    let faults = faults.collect_vec();
    if faults.is_empty() { Ok(()) } else { Err(Diagnostics(faults)) }
}

/// The model files in the folders of a folder.
pub fn models(root: &Path) -> Vec<PathBuf> {
    let folders = fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path()).sorted();
    let files = folders.cartesian_product(["model.tflite", "model.keras", "model.h5"]);
    files.map(|(folder, file)| folder.join(file)).filter(|model| model.exists()).collect()
}

fn check_all(models: &[PathBuf]) {
    let fault = |model: &PathBuf| Some(format!("{}: {}", model.display(), check(model).err()?));
    let faults = models.iter().filter_map(fault).collect_vec();
    println!("{} files", models.len());
    assert!(!models.is_empty() && faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[ignore = "needs HDLGEN_MODELS"]
fn exported_models_give_their_runtimes_outputs() {
    check_all(&models(Path::new(&env::var_os("HDLGEN_MODELS").expect("HDLGEN_MODELS"))));
}
