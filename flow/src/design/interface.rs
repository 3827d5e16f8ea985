//! `interface.json`: all that a host needs to drive a design.

use lowering::StreamPort;
use ndarray::{ArrayD, ArrayViewD};
use network::integer::{Port, Range};
use network::scalar::Rounding;
use serde::Serialize;
use serde_json::Value;

use super::Design;

#[derive(Serialize)]
pub struct Interface<'a> {
    top: &'a str,
    sources: Vec<String>,
    pub inputs: Vec<Stream<'a>>,
    pub outputs: Vec<Stream<'a>>,
}

/// A tensor of the model, and the stream that carries it.
#[derive(Serialize)]
pub struct Stream<'a> {
    #[serde(skip)]
    pub tensor: &'a Port,
    name: &'a str,
    #[serde(flatten)]
    wires: &'a StreamPort,
    shape: &'a [usize],
    order: &'a [usize],
    #[serde(flatten)]
    range: Range,
    scale: Value,
    offset: Value,
    rounding: Rounding,
    /// Codes in a frame.
    elements: usize,
}

impl<'a> Interface<'a> {
    pub fn of(design: &'a Design) -> Self {
        let streams = |ports: Vec<(&'a Port, Range)>, wires: &'a [StreamPort]| {
            let streams = ports.into_iter().zip(wires).map(|((port, range), wires)| Stream {
                tensor: port,
                name: &port.name,
                wires,
                shape: &port.shape,
                order: &port.order,
                range,
                scale: number_or_array(&port.scale),
                offset: number_or_array(&port.offset),
                rounding: port.rounding,
                elements: port.elements(),
            });
            streams.collect()
        };
        Self {
            top: &design.top,
            sources: design.sources().map(|name| format!("rtl/{name}")).collect(),
            inputs: streams(design.graph.input_ports(), &design.inputs),
            outputs: streams(design.graph.output_ports(), &design.outputs),
        }
    }
}

fn number_or_array(array: &ArrayD<f64>) -> Value {
    match array.first() {
        Some(&first) if array.iter().all(|&value| value == first) => first.into(),
        _ => nested(array.view()),
    }
}

/// An array as NumPy's `tolist` gives it.
pub fn nested(array: ArrayViewD<f64>) -> Value {
    match array.ndim() {
        0 => array.first().copied().into(),
        _ => array.outer_iter().map(nested).collect(),
    }
}
