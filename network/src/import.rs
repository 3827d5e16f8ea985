//! From a model's file, of any format, to its source graph.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use itertools::Itertools;

use crate::{Custom, Diagnostic, Diagnostics, Network, keras, limits, onnx, tflite};

/// What a user can add to a model's file.
#[derive(Clone, Debug, Default)]
pub struct ImportSettings {
    /// By the input's name, with or without the batch axis. A model's only input may go by "".
    pub input_shapes: BTreeMap<String, Vec<usize>>,
    /// Tensors or layers at which the model ends, in place of its own outputs.
    pub outputs: Vec<String>,
    /// Operators that the user implements.
    pub custom: Vec<Custom>,
}

/// The file's first bytes decide its format, and failing those its extension.
pub fn import(path: &Path, settings: &ImportSettings) -> Result<Network, Diagnostics> {
    if path.is_dir() {
        return Err(Diagnostic::new(
            format!("{} is a folder, not a model file", path.display()),
            "give an .onnx, .tflite, .keras or .h5 file; convert a SavedModel to TFLite first",
        )
        .into());
    }
    let mut head = Vec::new();
    File::open(path)
        .and_then(|file| file.take(8).read_to_end(&mut head))
        .map_err(|error| unreadable(path, &error))?;
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let importer = match (&head[..], &*extension) {
        ([_, _, _, _, b'T', b'F', b'L', b'3'], _) => tflite::import,
        ([b'P', b'K', 3, 4, ..] | [0x89, b'H', b'D', b'F', ..], _) => keras::import,
        (_, "tflite") => tflite::import,
        (_, "keras" | "h5" | "hdf5") => keras::import,
        _ => return onnx::import_file(path, settings),
    };
    importer(&read(path)?, settings).map_err(|faults| in_file(path, faults))
}

fn unreadable(path: &Path, error: &std::io::Error) -> Diagnostic {
    Diagnostic::new(
        format!("cannot read {}: {error}", path.display()),
        "give the path of an .onnx, .tflite, .keras or .h5 file",
    )
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    if fs::metadata(path).map_err(|error| unreadable(path, &error))?.len() > limits::FILE_BYTES {
        return Err(limits::exceeded("the file", limits::FILE_BYTES, "bytes"));
    }
    fs::read(path).map_err(|error| unreadable(path, &error))
}

/// A fault with no node is the file's own.
pub(crate) fn in_file(path: &Path, mut faults: Diagnostics) -> Diagnostics {
    for fault in faults.0.iter_mut().filter(|fault| fault.node.is_none()) {
        fault.cause = format!("{}: {}", path.display(), fault.cause);
    }
    faults
}

/// The tensor for each name in `--outputs`. Of `known` names that are equal, the first counts.
pub(crate) fn chosen_outputs<'w, 'k, T>(
    wanted: &'w [String],
    known: impl Iterator<Item = (&'k str, T)> + Clone,
) -> Result<Vec<(&'w str, T)>, Diagnostics> {
    let find = |name: &'w String| {
        let found = known.clone().find(|(other, _)| other == name);
        found.map(|(_, tensor)| (name.as_str(), tensor)).ok_or_else(|| {
            let distance = |other: &str| (!other.contains(name), strsim::levenshtein(name, other));
            let others = known.clone().map(|(other, _)| other).unique();
            let near = others.map(|other| (distance(other), other)).k_smallest(3);
            let near = near.map(|(_, other)| format!("{other:?}")).join(", ");
            Diagnostic::new(
                format!("--outputs names {name:?}, but the model has no such tensor or node"),
                format!("the nearest names are {near}"),
            )
        })
    };
    let (found, faults): (Vec<_>, Vec<_>) = wanted.iter().unique().map(find).partition_result();
    if faults.is_empty() { Ok(found) } else { Err(Diagnostics(faults)) }
}

impl ImportSettings {
    /// The last step of every importer.
    pub(crate) fn finish(&self, network: Network) -> Result<Network, Diagnostic> {
        let network = network.tidy();
        let network =
            if self.outputs.is_empty() { network } else { network.without_unread_inputs() };
        let network = network.with_batch_of_one();
        network.verify()?;
        Ok(network)
    }

    /// Refuses a shape that is meant for none of these inputs.
    pub(crate) fn check_input_names(&self, inputs: &[&str]) -> Result<(), Diagnostic> {
        let is_known = |name: &str| inputs.contains(&name) || name.is_empty() && inputs.len() == 1;
        let cause = match self.input_shapes.keys().map(String::as_str).find(|x| !is_known(x)) {
            None => return Ok(()),
            Some("") => "--input-shape names no input, and the model has several".into(),
            Some(name) => format!("--input-shape names {name:?}, but the model has no such input"),
        };
        let names = inputs.iter().map(|name| format!("{name:?}")).join(", ");
        Err(Diagnostic::new(cause, format!("its inputs are {names}")))
    }

    /// An input's shape, from the sizes that the model states. A dynamic batch is one, and a lone
    /// axis is no batch.
    pub(crate) fn input_shape(
        &self,
        name: &str,
        stated: Option<Vec<Option<usize>>>,
    ) -> Result<Vec<usize>, Diagnostic> {
        let given = self.input_shapes.get(name).or(self.input_shapes.get(""));
        let Some(mut axes) = stated else {
            let help = format!("give one with --input-shape, as in {name}=1,3,32,32");
            let given = given.ok_or_else(|| Diagnostic::new("this input has no shape", help))?;
            return match &given[..] {
                whole @ [1, _, ..] => Ok(whole.to_vec()),
                sample => Ok([&[1], sample].concat()),
            };
        };
        let pattern = axes.iter().map(|size| size.map_or("?".into(), |n| n.to_string())).join(",");
        if let Some(given) = given {
            let first = axes.len().checked_sub(given.len()).filter(|&first| first <= 1);
            // A batch of one stands for any batch.
            let agrees = |(axis, &size): (usize, &usize)| {
                axes[axis].is_none_or(|own| own == size) || axis == 0 && size == 1 && axes.len() > 1
            };
            let Some(first) = first.filter(|&first| (first..).zip(given).all(agrees)) else {
                let given = given.iter().join(",");
                return Err(Diagnostic::new(
                    format!("--input-shape gives {given}, and this input is {pattern}"),
                    "give every axis, with or without the batch; only those marked ? can change",
                ));
            };
            for (axis, &size) in axes[first..].iter_mut().zip(given) {
                axis.get_or_insert(size);
            }
        }
        if let [batch, _, ..] = &mut axes[..] {
            batch.get_or_insert(1);
        }
        let size = |(axis, size): (usize, Option<usize>)| {
            size.ok_or_else(|| {
                Diagnostic::new(
                    format!("axis {axis} of this input has no fixed size"),
                    format!("pass --input-shape {name}={pattern}, with a size for each ?"),
                )
            })
        };
        axes.into_iter().enumerate().map(size).collect()
    }
}
