//! Samples on their way into a graph, and results on their way out.

use std::path::Path;

use itertools::Itertools;
use ndarray::{Array2, ArrayView1, ArrayViewD, Axis};
use network::Diagnostic;
use network::integer::{Codes, Graph, Port, Range};
use network::samples::{self, Samples, Tensor};
use serde::{Serialize, Serializer};

use crate::design::nested;
use crate::{Result, refuse};

/// As a share of the largest expected magnitude: other runtimes sum in float32.
const FLOAT32_NOISE: f64 = 2e-5;

const SATURATED: f64 = 0.05;

/// The codes of every input, or of every output.
pub type Frame = Vec<Codes>;

pub fn tensors<'g>(ports: &[(&'g Port, Range)]) -> Vec<Tensor<'g>> {
    ports.iter().map(|&(port, _)| port.into()).collect()
}

pub fn read_inputs(graph: &Graph, path: &Path) -> Result<Samples> {
    Ok(samples::read(path, &tensors(&graph.input_ports()))?)
}

pub fn encode(graph: &Graph, samples: &Samples) -> Result<Vec<Frame>> {
    let ports = graph.input_ports();
    let count = samples.first().map_or(0, Array2::nrows);
    let wanted = ports.iter().map(|(port, _)| (count.max(1), port.elements())).collect_vec();
    let found = samples.iter().map(Array2::dim).collect_vec();
    if found != wanted {
        return refuse(
            format!("expected samples of {wanted:?} rows and columns, found {found:?}"),
            "give one matrix for each input, with one sample a row",
        );
    }
    let frame = |sample| {
        let inputs = ports.iter().zip(samples);
        inputs
            .map(|((port, range), rows)| port.encode(&rows.row(sample).to_vec(), *range))
            .collect()
    };
    Ok((0..count).map(frame).collect())
}

/// The inputs of which a large share saturates by far, as when samples are scaled otherwise than
/// in training. An input of a few codes is a comparison, and is meant to.
pub fn saturated(graph: &Graph, samples: &Samples) -> Vec<String> {
    let inputs = graph.input_ports().into_iter().zip(samples).filter(|((port, range), rows)| {
        let outside = rows.rows().into_iter().map(|x| port.far_outside(x, *range));
        range.width() > 2 && outside.sum::<usize>() as f64 > SATURATED * rows.len() as f64
    });
    inputs.map(|((port, _), _)| port.name.clone()).collect()
}

/// Of equal values the first wins, as in NumPy.
pub fn argmax(values: ArrayView1<f64>) -> usize {
    values.iter().position_min_by(|a, b| (*b + 0.0).total_cmp(&(*a + 0.0))).unwrap_or_default()
}

/// Decoded results. They serialise as nested lists, keyed by tensor name.
#[derive(Clone, Debug, PartialEq)]
pub struct Outputs {
    pub names: Vec<String>,
    pub shapes: Vec<Vec<usize>>,
    pub values: Samples,
}

impl Outputs {
    pub(crate) fn decode(graph: &Graph, frames: &[Frame]) -> Self {
        let ports = graph.output_ports().into_iter().map(|(port, _)| port).collect_vec();
        let values = ports.iter().enumerate().map(|(index, port)| {
            let values = frames.iter().flat_map(|frame| port.decode(&frame[index])).collect();
            Array2::from_shape_vec((frames.len(), port.elements()), values)
                .expect("one value for each element of each frame")
        });
        Self {
            names: ports.iter().map(|port| port.name.clone()).collect(),
            shapes: ports.iter().map(|port| port.model_shape.clone()).collect(),
            values: values.collect(),
        }
    }

    pub fn samples(&self) -> usize {
        self.values.first().map_or(0, Array2::nrows)
    }
}

impl Serialize for Outputs {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let arrays = self.values.iter().zip(&self.shapes).map(|(rows, shape)| {
            let (shape, values) = ([&[rows.nrows()], &shape[..]].concat(), rows.flatten());
            ArrayViewD::from_shape(shape, values.as_slice()?).ok().map(nested)
        });
        serializer.collect_map(self.names.iter().zip(arrays))
    }
}

/// Outputs that another runtime gave for the same samples.
pub struct Expected<'p> {
    path: &'p Path,
    values: Samples,
}

/// How near the outputs came to the expected ones.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Agreement {
    /// The largest difference, as a share of the largest expected magnitude in its tensor.
    pub error: f64,
}

impl<'p> Expected<'p> {
    pub fn read(graph: &Graph, path: &'p Path, samples: usize) -> Result<Self> {
        let values = samples::read(path, &tensors(&graph.output_ports()))?;
        let found = values[0].nrows();
        if found != samples {
            return refuse(
                format!(
                    "{}: expected outputs for {samples} samples, found {found}",
                    path.display()
                ),
                "give one result for each input sample",
            );
        }
        Ok(Self { path, values })
    }

    /// `outputs` may cover only the first samples.
    pub fn check(&self, outputs: &Outputs, tolerance: Option<f64>) -> Result<Agreement> {
        let (tolerance, mut error) = (tolerance.unwrap_or(FLOAT32_NOISE), 0.0_f64);
        for ((name, found), expected) in outputs.names.iter().zip(&outputs.values).zip(&self.values)
        {
            let expected = expected.slice_axis(Axis(0), (..found.nrows()).into());
            let peak = expected.fold(f64::MIN_POSITIVE, |peak, value| value.abs().max(peak));
            let errors = (found - &expected).mapv(|difference| difference.abs() / peak);
            error = errors.fold(error, |worst, &error| error.max(worst));
            if let Some((at, _)) = errors.indexed_iter().find(|&(_, &error)| error > tolerance) {
                let rows = errors.rows().into_iter();
                let wrong = rows.filter(|row| row.iter().any(|&error| error > tolerance)).count();
                let cause = format!(
                    "{wrong} of {} samples differ from {}: element {} of {name:?} in sample {} \
                     is {}, expected {}",
                    found.nrows(),
                    self.path.display(),
                    at.1,
                    at.0,
                    found[at] as f32,
                    expected[at] as f32,
                );
                let help = "check that the file holds this model's outputs for these inputs; \
                            a few samples may also differ where float32 rounds a tie the other way";
                let help = format!(
                    "{help}. A float model needs --tolerance: the largest difference is {error:.2e}"
                );
                return Err(Diagnostic::new(cause, help).into());
            }
        }
        Ok(Agreement { error })
    }
}
