//! Each model against what its own runtime computed.

use std::collections::BTreeSet;
use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::{env, fs};

use hdlgen_network::samples::{self, Samples, Tensor};
use hdlgen_network::source::{NodeId, Op};
use hdlgen_network::{Diagnostic, Diagnostics, ImportSettings, Network, import, keras, tflite};
use itertools::Itertools;
use tempfile::TempDir;
use zip::ZipArchive;

/// As a share of the largest expected magnitude: the runtimes sum in float32.
const FLOAT32_NOISE: f64 = 2e-5;
/// With dynamic-range weights, LiteRT rounds each layer's input to 8 bits.
const HYBRID_NOISE: f64 = 0.01;
/// Cases that hold what is not supported.
const REFUSED: [&str; 6] = [
    "fused_recurrent",
    "int16_mlp",
    "int8_log_softmax",
    "int8_rare_operators",
    "int8_softsign",
    "older_lstm",
];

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

fn is_case(model: &Path, name: &str) -> bool {
    model.parent().and_then(Path::to_str).is_some_and(|folder| folder.ends_with(name))
}

fn imported(model: &Path) -> Result<Network, Diagnostics> {
    let shape = is_case(model, "open_length").then(|| (String::new(), vec![11, 2]));
    import(
        model,
        &ImportSettings { input_shapes: shape.into_iter().collect(), ..Default::default() },
    )
}

fn check(model: &Path) -> Result<(), Diagnostics> {
    let network = imported(model)?;
    let noise = if is_case(model, "dynamic_wide") { HYBRID_NOISE } else { FLOAT32_NOISE };
    let inputs = read(model, "input", &network, &network.inputs())?;
    let expected = read(model, "expected", &network, &network.outputs())?;
    let outputs = itertools::izip!(network.outputs(), network.evaluate_all(&inputs), expected);
    let faults = outputs.filter_map(|(id, ours, theirs)| {
        let peak = |values: &ndarray::Array2<f64>| values.fold(0.0, |peak, x| x.abs().max(peak));
        let are_codes = theirs.iter().all(|value| value.fract() == 0.0);
        let allowed = match (are_codes, follows_softmax(&network, id)) {
            (true, true) => 1.0,
            (true, false) => 0.0,
            (false, _) => noise * peak(&theirs),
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
fn models(root: &Path) -> Vec<PathBuf> {
    let folders = fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path()).sorted();
    let folders = folders.filter(|folder| !REFUSED.iter().any(|case| folder.ends_with(case)));
    let files = folders.cartesian_product(["model.tflite", "model.keras", "model.h5"]);
    files.map(|(folder, file)| folder.join(file)).filter(|model| model.exists()).collect()
}

fn check_all(models: &[PathBuf]) {
    let fault = |model: &PathBuf| Some(format!("{}: {}", model.display(), check(model).err()?));
    let faults = models.iter().filter_map(fault).collect_vec();
    println!("{} files", models.len());
    assert!(!models.is_empty() && faults.is_empty(), "{}", faults.join("\n"));
}

fn unpacked() -> TempDir {
    let folder = TempDir::new().unwrap();
    ZipArchive::new(Cursor::new(crate::FIXTURES)).unwrap().extract(folder.path()).unwrap();
    folder
}

#[test]
fn fixtures_give_their_runtimes_outputs() {
    check_all(&models(unpacked().path()));
}

#[test]
fn fixtures_use_every_operator_and_layer() {
    let mut used = BTreeSet::new();
    for model in models(unpacked().path()) {
        let network = imported(&model).unwrap();
        used.extend(network.order().map(|id| network[id].operator.clone()));
    }
    let unused = tflite::operators().chain(keras::layers()).filter(|name| !used.contains(*name));
    // These leave no node: they are idle, folded, or absorbed by a neighbour.
    insta::assert_snapshot!(unused.sorted().join("\n"));
}

#[test]
fn the_manual_lists_every_activation_and_function() {
    let manual = include_str!("../../../docs/formats.md");
    for (row, names) in [
        ("| Activations |", keras::activations().sorted().collect_vec()),
        ("| Functions |", keras::operations().sorted().collect_vec()),
    ] {
        let line = manual.lines().find(|line| line.starts_with(row)).expect(row);
        assert_eq!(line.split('`').skip(1).step_by(2).collect_vec(), names);
    }
}

#[test]
#[ignore = "needs HDLGEN_MODELS"]
fn exported_models_give_their_runtimes_outputs() {
    check_all(&models(Path::new(&env::var_os("HDLGEN_MODELS").expect("HDLGEN_MODELS"))));
}
