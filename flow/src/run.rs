//! `run`: a file of samples through the integer reference, or through a board.

use std::fs;
use std::path::{Path, PathBuf};

use network::integer::Reference;
use network::samples::Format;

use crate::files::Destination;
use crate::model::Model;
use crate::values::{self, Expected};
use crate::{
    Agreement, Design, Observer, Options, Outputs, Progress, Result, SerialOptions, Traffic,
    refuse, serial,
};

/// Frames between two reports of progress: enough to keep every core busy.
const BATCH: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    pub input: PathBuf,
    pub expect: Option<PathBuf>,
    /// As a share of the largest expected magnitude. The default is float32 noise.
    pub tolerance: Option<f64>,
    /// A .npy, .npz or CSV file for the results, written even if they are not as expected.
    pub output: Option<PathBuf>,
    pub overwrite: bool,
    /// A board to run on. Its results must equal the reference's.
    pub serial: Option<SerialOptions>,
    /// They win over a project's. A design folder takes only `custom`.
    pub model: Options,
}

#[derive(Clone, Debug)]
pub struct Ran {
    pub outputs: Outputs,
    pub expected: Option<Agreement>,
    pub traffic: Option<Traffic>,
    /// The inputs whose samples lie far outside their range.
    pub saturated: Vec<String>,
}

/// Runs a design folder, or else whatever `Options::locate` makes of `source`.
pub fn run(source: Option<&Path>, options: &RunOptions, observer: Observer) -> Result<Ran> {
    let is_design = options.serial.is_some() || source.is_some_and(Design::exists);
    if is_design && options.model.changes_model() {
        return refuse(
            "a design is already quantised, so options for its model cannot apply",
            "pass them to `hdlgen emit`, or run the model's own file",
        );
    }
    let open = || Design::locate(source)?.with_custom(&options.model.custom);
    let design = is_design.then(open).transpose()?;
    let graph = match &design {
        Some(design) => &design.graph,
        None => {
            &Model::compile(&options.model.clone().or(Options::locate(source)?), observer)?.graph
        }
    };
    let samples = values::read_inputs(graph, &options.input)?;
    let (frames, saturated) =
        (values::encode(graph, &samples)?, values::saturated(graph, &samples));
    drop(samples);
    let expect = options.expect.as_deref();
    let expected = expect.map(|path| Expected::read(graph, path, frames.len())).transpose()?;
    let tensors = values::tensors(&graph.output_ports());
    let inputs: Vec<_> =
        [Some(&*options.input), expect, source, options.model.calibrate.as_deref()]
            .into_iter()
            .flatten()
            .collect();
    let claim = |path: &Path| -> Result<_> {
        Ok((Format::of(path, &tensors)?, Destination::claim(path, options.overwrite, &inputs)?))
    };
    let destination = options.output.as_deref().map(claim).transpose()?;

    let reference = Reference::new(graph);
    let mut results = Vec::new();
    for batch in frames.chunks(BATCH) {
        observer(Progress { frames: Some((results.len(), frames.len())), .."running".into() });
        results.extend(reference.run_all(batch));
    }
    let mut traffic = None;
    if let Some((design, serial)) = design.as_ref().zip(options.serial.as_ref()) {
        let (from_board, went) = serial::run(design, serial, &frames, observer)?;
        if let Some(sample) =
            from_board.iter().zip(&results).position(|(board, reference)| board != reference)
        {
            return refuse(
                format!(
                    "the board's result for sample {sample} differs from the reference, though it crossed the link intact"
                ),
                "check the design with `hdlgen sim`, and the board's power and clock",
            );
        }
        (results, traffic) = (from_board, Some(went));
    }
    let outputs = Outputs::decode(graph, &results);

    if let Some((format, destination)) = destination {
        let bytes = format.print(&tensors, &outputs.values)?;
        destination.fill(|path| fs::write(path, bytes))?;
    }
    let expected =
        expected.map(|expected| expected.check(&outputs, options.tolerance)).transpose()?;
    Ok(Ran { outputs, expected, traffic, saturated })
}
