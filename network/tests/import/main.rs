//! The importer and the float64 evaluator, on models written for each case.

mod attributes;
mod exporters;
mod folding;
mod operators;
mod public;
mod refusals;

use hdlgen_network::onnx::builder::{Model, Tensor};
use hdlgen_network::{Diagnostics, Network, onnx};
use ndarray::ArrayD;

/// A model of one input of this shape and one output.
fn network(
    shape: &[usize],
    body: impl for<'m> FnOnce(&'m Model, Tensor<'m>) -> Tensor<'m>,
) -> Result<Network, Diagnostics> {
    let model = Model::new();
    body(&model, model.input("x", shape)).output("y");
    onnx::import(&model.to_bytes())
}

/// That model's output, row-major.
fn run(
    shape: &[usize],
    input: &[f64],
    body: impl for<'m> FnOnce(&'m Model, Tensor<'m>) -> Tensor<'m>,
) -> Vec<f64> {
    let input = ArrayD::from_shape_vec(shape, input.to_vec()).unwrap();
    network(shape, body).unwrap().evaluate(&[input]).remove(0).into_iter().collect()
}

/// 1, 2, 3 and so on.
fn ramp<T: From<u16>>(length: u16) -> Vec<T> {
    (1..=length).map(T::from).collect()
}
