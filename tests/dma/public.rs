//! The PYNQ driver on trained models, which are not in the repository. `HDLGEN_MODELS` names a
//! folder with `<model>/model.onnx`, `input.npy` and `expected.npy`.

use std::path::PathBuf;
use std::{env, fs};

use itertools::Itertools;
use ndarray::{Axis, concatenate};
use network::integer::{Port, Range};
use network::samples;

use crate::harness::{Case, random_inputs, reference};
use crate::models::paced;

/// As a share of the largest expected magnitude: the source runtime sums in float32.
const FLOAT32_NOISE: f64 = 2e-5;

/// The largest batch holds each of the model's own samples, or as many of them as fit.
fn check(name: &str, cycles: u64, batches: &[usize]) {
    let folder = PathBuf::from(env::var_os("HDLGEN_MODELS").expect("HDLGEN_MODELS")).join(name);
    let case = Case::from_file(&fs::read(folder.join("model.onnx")).unwrap(), paced(cycles, &[]));
    let graph = &case.design.graph;
    let read = |file, ports: Vec<(&Port, Range)>| {
        let tensors = ports.into_iter().map(|(port, _)| port.into()).collect_vec();
        samples::read(&folder.join(file), &tensors).unwrap()
    };
    let inputs = read("input.npy", graph.input_ports());

    // The driver must then equal the reference exactly.
    let expected = &read("expected.npy", graph.output_ports())[0];
    let peak = expected.fold(0.0, |peak, value| value.abs().max(peak));
    let errors = &reference(graph, &inputs)[0] - expected;
    let error = errors.fold(0.0, |worst, error| (error.abs() / peak).max(worst));
    println!("{name}: {error:.1e} of the largest output from the source runtime");
    assert!(error <= FLOAT32_NOISE);

    let count = batches.iter().copied().max().unwrap();
    let more = random_inputs(graph, count);
    let all = concatenate![Axis(0), inputs[0], more[0]];
    let inputs = vec![all.slice_axis(Axis(0), (..count).into()).to_owned()];
    case.simulate("verilator", "batches_are_exact", &inputs, batches);
}

#[test]
#[ignore = "needs HDLGEN_MODELS"]
fn tfc_w1a1() {
    check("tfc_w1a1", 64, &[1, 7, 1000]);
}

#[test]
#[ignore = "needs HDLGEN_MODELS"]
fn amc1024_w8a4() {
    check("amc1024_w8a4", 65536, &[1, 4]);
}
