//! Files of samples: NumPy's .npy and .npz, and CSV.

mod cells;
mod labels;
mod numpy;
mod table;
#[cfg(test)]
mod tests;

use std::path::Path;

use itertools::Itertools;
use ndarray::{Array2, ArrayD};

pub use labels::{Column, Columns, Labelled, read_labelled};

use crate::Diagnostic;
use crate::integer::Port;

/// For each tensor, one row a sample, with the values row-major in the tensor's shape.
pub type Samples = Vec<Array2<f64>>;

/// A tensor that a file is to hold. Its shape leaves out the batch axis.
#[derive(Clone, Copy, Debug)]
pub struct Tensor<'a> {
    pub name: &'a str,
    pub shape: &'a [usize],
}

impl Tensor<'_> {
    fn elements(&self) -> usize {
        self.shape.iter().product()
    }
}

impl<'a> From<&'a Port> for Tensor<'a> {
    fn from(port: &'a Port) -> Self {
        Self { name: &port.name, shape: &port.model_shape }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Npy,
    Npz,
    /// The tensors' columns stand side by side.
    Csv,
}

impl Format {
    /// The format that a file's name promises, if it can hold these tensors.
    pub fn of(path: &Path, tensors: &[Tensor]) -> Result<Self, Diagnostic> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let refusal = match extension.to_str() {
            Some("npy") if tensors.len() > 1 => Diagnostic::new(
                format!("a .npy file holds one tensor, but the model has {}", names(tensors)),
                "use a .npz file keyed by those names",
            ),
            Some("npy") => return Ok(Self::Npy),
            Some("npz") => return Ok(Self::Npz),
            Some("csv" | "tsv" | "txt") => return Ok(Self::Csv),
            _ => Diagnostic::new(
                "the name does not say which format the samples are in",
                "use a file that ends in .npy, .npz or .csv",
            ),
        };
        Err(in_file(path, refusal))
    }

    /// At least one sample, and the same number for every tensor, all finite.
    pub fn parse(self, bytes: &[u8], tensors: &[Tensor]) -> Result<Samples, Diagnostic> {
        if bytes.is_empty() {
            return Err(Diagnostic::new("the file is empty", "save the samples again"));
        }
        let arrays = match self {
            Self::Npy => vec![numpy::read_array(bytes)?],
            Self::Npz => numpy::Archive::open(bytes)?.tensors(tensors)?,
            Self::Csv => return table::Table::of_samples(bytes)?.samples(tensors),
        };
        let samples: Samples =
            arrays.iter().zip(tensors).map(|(array, tensor)| rows(array, tensor)).try_collect()?;
        if !samples.iter().map(Array2::nrows).all_equal() {
            let counts = samples.iter().zip(tensors);
            let mut counts =
                counts.map(|(rows, tensor)| format!("{} of {:?}", rows.nrows(), tensor.name));
            return Err(Diagnostic::new(
                format!("the numbers of samples differ: {}", counts.join(", ")),
                "give every tensor the same number of samples",
            ));
        }
        Ok(samples)
    }

    /// A file's contents. Values are float64, so that nothing is rounded.
    pub fn print(self, tensors: &[Tensor], samples: &Samples) -> Result<Vec<u8>, Diagnostic> {
        match self {
            Self::Npy => numpy::write_array(&tensors[0], &samples[0]),
            Self::Npz => numpy::write_archive(tensors, samples),
            Self::Csv => table::write(tensors, samples),
        }
        .map_err(Diagnostic::internal)
    }
}

pub fn read(path: &Path, tensors: &[Tensor]) -> Result<Samples, Diagnostic> {
    let bytes = contents(path)?;
    Format::of(path, tensors)?.parse(&bytes, tensors).map_err(|fault| in_file(path, fault))
}

fn contents(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    std::fs::read(path).map_err(|error| {
        in_file(path, Diagnostic::new(error.to_string(), "check the path of the samples"))
    })
}

/// Splits an array into samples. Axes of length 1 are ignored, since they move no value.
pub fn rows(array: &ArrayD<f64>, tensor: &Tensor) -> Result<Array2<f64>, Diagnostic> {
    let squeezed = |shape: &[usize]| shape.iter().copied().filter(|&size| size != 1).collect_vec();
    let (found, width) = (squeezed(array.shape()), tensor.elements());
    let holds = |sample: Vec<usize>| found.ends_with(&sample) && found.len() <= sample.len() + 1;
    if !holds(squeezed(tensor.shape)) && !holds(squeezed(&[width])) {
        let sizes = tensor.shape.iter().join(", ");
        let model = squeezed(tensor.shape);
        let first = array.ndim().saturating_sub(tensor.shape.len()) as isize;
        let moved = [
            (1, "last", "first", [-1, first]),
            (model.len().saturating_sub(1), "first", "last", [first, -1]),
        ];
        // Of two axes, the shorter is taken for the channels.
        let is_reversed = matches!(model[..], [rows, columns] if rows > columns);
        for (turn, has, needs, [from, to]) in moved.into_iter().skip(usize::from(is_reversed)) {
            if model.len() > 1 && holds([&model[turn..], &model[..turn]].concat()) {
                return Err(Diagnostic::new(
                    format!(
                        "the array of shape {:?} is channels-{has}, but {:?} is channels-{needs}: [{sizes}]",
                        array.shape(),
                        tensor.name
                    ),
                    format!("save numpy.moveaxis(x, {from}, {to}) instead"),
                ));
            }
        }
        return Err(Diagnostic::new(
            format!(
                "expected samples of shape [{sizes}] for {:?}, found an array of shape {:?}",
                tensor.name,
                array.shape()
            ),
            format!("give N samples as [N, {sizes}], in the model's own order of axes"),
        ));
    }
    if array.is_empty() {
        return Err(no_samples());
    }
    if let Some((index, value)) = array.iter().find_position(|value| !value.is_finite()) {
        return Err(Diagnostic::new(
            format!(
                "expected a finite number, found {value} at element {} of sample {} of {:?}",
                index % width,
                index / width,
                tensor.name
            ),
            "replace the value, or leave that sample out",
        ));
    }
    Array2::from_shape_vec((array.len() / width, width), array.iter().copied().collect())
        .map_err(Diagnostic::internal)
}

/// At most `most` of the samples, evenly spread.
pub fn thinned(samples: &Samples, most: usize) -> Samples {
    let count = samples.first().map_or(0, Array2::nrows);
    let rows = (0..count.min(most)).map(|row| row * count / count.min(most)).collect_vec();
    samples.iter().map(|x| x.select(ndarray::Axis(0), &rows)).collect()
}

fn no_samples() -> Diagnostic {
    Diagnostic::new("expected at least one sample, found none", "save the samples again")
}

fn names(tensors: &[Tensor]) -> String {
    tensors.iter().map(|tensor| format!("{:?}", tensor.name)).join(", ")
}

fn in_file(path: &Path, fault: Diagnostic) -> Diagnostic {
    Diagnostic { cause: format!("{}: {}", path.display(), fault.cause), ..fault }
}
