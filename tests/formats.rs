//! TFLite and Keras files from the command line to the integer reference, against their runtimes.

use std::io::Cursor;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

fn fixtures() -> TempDir {
    let archive = Cursor::new(include_bytes!("../network/tests/formats/fixtures.zip"));
    let folder = TempDir::new().unwrap();
    zip::ZipArchive::new(archive).unwrap().extract(folder.path()).unwrap();
    folder
}

/// Runs it in a case's folder, where `@` stands for that case's kind of sample file.
fn hdlgen(case: &Path, arguments: &str) -> String {
    let file = |word: &str| match word.strip_suffix('@') {
        Some(stem) if case.join(format!("{stem}npy")).exists() => format!("{stem}npy"),
        Some(stem) => format!("{stem}npz"),
        None => word.to_owned(),
    };
    let mut command = Command::new(env!("CARGO_BIN_EXE_hdlgen"));
    let output = command.current_dir(case).args(arguments.split(' ').map(file)).output().unwrap();
    let faults = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{}: {faults}", case.display());
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn designs_of_quantised_tflite_models_give_the_reference_kernels_codes() {
    let cases = "int8_interpolation int8_layouts int8_rare_activations int8_squeeze_excite \
                 int8_tcn legacy_unet near_merges ties_convolutions";
    let folder = fixtures();
    for case in cases.split(' ').map(|case| folder.path().join(case)) {
        hdlgen(&case, "emit model.tflite --board zcu102 -o design");
        hdlgen(&case, "run design --input input.@ --expect expected.@");
    }
}

#[test]
fn float_models_are_quantised_within_a_few_percent() {
    let models = [
        ("keras3_autoencoder", "model.keras"),
        ("keras3_distributed", "model.keras"),
        ("keras2_decoder", "model.h5"),
        ("fixed_gru", "model.tflite"),
        ("flex_lstm", "model.tflite"),
        ("fused_long_memory", "model.tflite"),
    ];
    let folder = fixtures();
    for (case, model) in models {
        let emit = format!("emit {model} --calibrate input.@ --bits 12 --board zcu102 -o design");
        let report = hdlgen(&folder.path().join(case), &emit);
        let (_, error) = report.split_once("measured error: up to ").expect(&report);
        let percent: f64 = error.split_once('%').unwrap().0.parse().unwrap();
        assert!(percent < 3.0, "{case}: {report}");
    }
}
