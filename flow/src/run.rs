//! `run`: the integer reference on a file of samples.

use std::fs;
use std::path::{Path, PathBuf};

use network::integer::Reference;
use network::samples::Format;

use crate::files::Destination;
use crate::values::{self, Expected};
use crate::{Agreement, Design, Observer, Options, Outputs, Progress, Result, model};

/// Frames between two reports of progress: enough to keep every core busy.
const BATCH: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    pub input: PathBuf,
    pub expect: Option<PathBuf>,
    /// A .npy, .npz or CSV file for the results, written even if they are not as expected.
    pub output: Option<PathBuf>,
    pub overwrite: bool,
}

/// Runs a design folder, or else whatever `Options::locate` makes of `source`.
pub fn run(
    source: Option<&Path>,
    options: &RunOptions,
    observer: Observer,
) -> Result<(Outputs, Option<Agreement>)> {
    let graph = match source {
        Some(folder) if Design::exists(folder) => Design::open(folder)?.graph,
        _ => model::lower(&Options::locate(source)?, observer)?,
    };
    let frames = values::encode(&graph, &values::read_inputs(&graph, &options.input)?)?;
    let expect = options.expect.as_deref();
    let expected = expect.map(|path| Expected::read(&graph, path, frames.len())).transpose()?;
    let tensors = values::tensors(&graph.output_ports());
    let inputs: Vec<_> = [Some(&*options.input), expect, source].into_iter().flatten().collect();
    let claim = |path: &Path| -> Result<_> {
        Ok((Format::of(path, &tensors)?, Destination::claim(path, options.overwrite, &inputs)?))
    };
    let destination = options.output.as_deref().map(claim).transpose()?;

    let reference = Reference::new(&graph);
    let mut results = Vec::new();
    for batch in frames.chunks(BATCH) {
        observer(Progress { task: "running", frames: Some((results.len(), frames.len())) });
        results.extend(reference.run_all(batch));
    }
    let outputs = Outputs::decode(&graph, &results);

    if let Some((format, destination)) = destination {
        let bytes = format.print(&tensors, &outputs.values)?;
        destination.fill(|path| fs::write(path, bytes))?;
    }
    let agreement = expected.map(|expected| expected.check(&outputs)).transpose()?;
    Ok((outputs, agreement))
}
