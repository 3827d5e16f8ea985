//! The node tests of the `onnx` package: each gives the right result or a clear refusal.
//!
//! The snapshot counts both for each operator. `--nocapture` prints each refusal.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, panic};

use itertools::{Itertools, izip};
use ndarray::{Array2, ArrayD};
use network::integer::Reference;
use network::quantise::{Bits, Settings, quantise};
use network::samples::Samples;
use network::{Diagnostics, ImportSettings, Network};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde_json::Value;

/// The error that quantising may add, as a share of an output's largest magnitude.
const SIXTEEN_BITS: f64 = 5e-3;
const SAMPLES: usize = 16;

/// One of the models that `cases.py` makes of a test.
struct Case {
    name: String,
    operator: String,
    /// All its inputs are constants.
    folded: bool,
    /// The rounding noise of the expected outputs, as a share of their largest magnitude.
    noise: f64,
    inputs: Vec<ArrayD<f64>>,
    /// NaN where a value is not finite, and so is left open.
    outputs: Vec<ArrayD<f64>>,
}

enum Verdict {
    Right,
    Refused(Diagnostics),
    Wrong(String),
}

fn cases(folder: &Path) -> Vec<Case> {
    let tools = env::var_os(flow::tools::TOOLS_VARIABLE).map(PathBuf::from).unwrap_or_default();
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance/cases.py");
    let mut python = Command::new(tools.join("python"));
    let status = python.arg("-B").arg(script).arg(folder).args(network::onnx::operators()).status();
    assert!(status.expect("scripts/install-tools installs Python").success());
    let tensor = |tensor: &Value| {
        let shape: Vec<usize> = serde_json::from_value(tensor["shape"].clone()).unwrap();
        let values = tensor["values"].as_array().unwrap().iter();
        ArrayD::from_shape_vec(shape, values.map(|x| x.as_f64().unwrap_or(f64::NAN)).collect())
    };
    let tensors =
        |list: &Value| list.as_array().into_iter().flatten().map(|x| tensor(x).unwrap()).collect();
    let case = |case: &Value| Case {
        name: case["name"].as_str().unwrap().into(),
        operator: case["operator"].as_str().unwrap().into(),
        folded: case["folded"] == true,
        noise: if case["few_digits"] == true { 1e-2 } else { 1e-5 },
        inputs: tensors(&case["inputs"]),
        outputs: tensors(&case["outputs"]),
    };
    let listed: Vec<Value> =
        serde_json::from_slice(&fs::read(folder.join("cases.json")).unwrap()).unwrap();
    listed.iter().map(case).collect()
}

/// `tolerance` is a share of an output's largest magnitude.
fn compare(found: &[ArrayD<f64>], expected: &[ArrayD<f64>], tolerance: f64) -> Verdict {
    let shapes = |tensors: &[ArrayD<f64>]| tensors.iter().map(|x| x.shape().to_vec()).collect_vec();
    if shapes(found) != shapes(expected) {
        return Verdict::Wrong(format!("shapes {:?}, not {:?}", shapes(found), shapes(expected)));
    }
    for (found, expected) in izip!(found, expected) {
        let bound = tolerance * expected.fold(1e-3, |peak, x| x.abs().max(peak));
        let is_right = |(a, b): &(&f64, &f64)| b.is_nan() || (*a - *b).abs() <= bound;
        if let Some((index, (a, b))) = izip!(found, expected).find_position(|pair| !is_right(pair))
        {
            return Verdict::Wrong(format!("element {index} is {a}, not {b}"));
        }
    }
    Verdict::Right
}

fn refusal(faults: Diagnostics) -> Verdict {
    let is_clear = |fault: &network::Diagnostic| !fault.help.contains("bug");
    if faults.0.iter().all(is_clear) {
        Verdict::Refused(faults)
    } else {
        Verdict::Wrong(faults.to_string())
    }
}

/// The inputs, and then the same values in other orders, so that no range is a single point.
fn calibration(inputs: &[ArrayD<f64>]) -> Samples {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let samples = |input: &ArrayD<f64>| {
        let mut values = input.iter().copied().collect_vec();
        let mut rows = Array2::zeros((SAMPLES, values.len()));
        for mut row in rows.rows_mut() {
            row.assign(&ndarray::aview1(&values));
            values.shuffle(&mut rng);
        }
        rows
    };
    inputs.iter().map(samples).collect()
}

/// The outputs of the integer reference, with 16 bits for whatever the model has not quantised.
fn in_integers(source: &Network, inputs: &[ArrayD<f64>]) -> Result<Vec<ArrayD<f64>>, Diagnostics> {
    let graph = lowering::lower(source).or_else(|_| {
        let settings = Settings { bits: Some(Bits::both(16)), ..Settings::default() };
        lowering::lower(&quantise(source, Some(&calibration(inputs)), &settings)?.network)
    })?;
    let frame = izip!(graph.input_ports(), inputs)
        .map(|((port, range), input)| port.encode(input.as_slice().unwrap(), range));
    let outputs = Reference::new(&graph).run(&frame.collect_vec());
    let values = izip!(graph.output_ports(), outputs).map(|((port, _), codes)| {
        ArrayD::from_shape_vec(&port.model_shape[..], port.decode(&codes)).unwrap()
    });
    Ok(values.collect())
}

fn judge(case: &Case, network: Result<Network, Diagnostics>) -> Vec<Verdict> {
    match network {
        Err(faults) => vec![refusal(faults)],
        Ok(network) if network.inputs().len() != case.inputs.len() => {
            vec![Verdict::Wrong("it is accepted, though its inputs are no numbers".into())]
        }
        Ok(network) => {
            let mut verdicts =
                vec![compare(&network.evaluate(&case.inputs), &case.outputs, case.noise)];
            if !case.folded {
                let judged =
                    |found: Vec<_>| compare(&found, &case.outputs, case.noise.max(SIXTEEN_BITS));
                verdicts.push(in_integers(&network, &case.inputs).map_or_else(refusal, judged));
            }
            verdicts
        }
    }
}

#[test]
fn each_node_test_is_right_or_refused() {
    let folder = tempfile::tempdir().unwrap();
    let cases = cases(folder.path());
    let verdicts = cases.par_iter().map(|case| {
        let model = folder.path().join(format!("{}.onnx", case.name));
        let run = || judge(case, network::import(&model, &ImportSettings::default()));
        panic::catch_unwind(run).unwrap_or_else(|_| vec![Verdict::Wrong("a panic".into())])
    });
    let (mut counts, mut wrong) = (BTreeMap::<&str, [[usize; 2]; 3]>::new(), Vec::new());
    for (case, verdicts) in izip!(&cases, verdicts.collect::<Vec<_>>()) {
        for (column, verdict) in izip!(usize::from(!case.folded).., verdicts) {
            let refused = match verdict {
                Verdict::Right => false,
                Verdict::Refused(faults) => {
                    println!("refused {column} {}: {}", case.name, faults.0[0].cause);
                    true
                }
                Verdict::Wrong(fault) => {
                    wrong.push(format!("wrong {column} {}: {fault}", case.name));
                    continue;
                }
            };
            for row in [&case.operator, "~all"] {
                counts.entry(row).or_default()[column][usize::from(refused)] += 1;
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    let rows = counts.iter().map(|(operator, columns)| {
        let cells = columns.iter().map(|[right, refused]| format!("{right:>6} /{refused:>4}"));
        format!("{operator:<22}{}\n", cells.format(""))
    });
    let heading = "right / refused             folded      source     16 bits";
    insta::assert_snapshot!(format!("{heading}\n{}", rows.format("")));
}
