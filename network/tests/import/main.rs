//! The importer and the float64 evaluator, on models written for each case.

mod attributes;
mod batches;
mod composites;
mod control;
mod exporters;
mod folding;
mod integers;
mod limits;
mod manual;
mod operators;
mod public;
mod recurrent;
mod refusals;
mod rewrites;
mod settings;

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

/// Numbers of both signs, in no order, from -1.1 to 1.1.
fn varied<T: From<f32>>(length: usize, seed: usize) -> Vec<T> {
    (seed..seed + length).map(|i| T::from((i * i * 7 + i * 5) as f32 % 23.0 / 10.0 - 1.1)).collect()
}

fn sample(shape: &[usize]) -> ArrayD<f64> {
    ArrayD::from_shape_vec(shape, varied(shape.iter().product(), 3)).unwrap()
}

/// A constant of such numbers.
fn weights<'m>(model: &'m Model, shape: &[usize], seed: usize) -> Tensor<'m> {
    model.floats(shape, varied(shape.iter().product(), seed))
}

#[track_caller]
fn assert_close<'a>(a: impl IntoIterator<Item = &'a f64>, b: impl IntoIterator<Item = &'a f64>) {
    let (a, b) = (Vec::from_iter(a), Vec::from_iter(b));
    let close = a.len() == b.len() && a.iter().zip(&b).all(|(a, b)| (*a - *b).abs() < 1e-6);
    assert!(close, "{a:?} is not {b:?}");
}

/// The first word of each node's operation, as the dump has it.
fn operations(network: &Network) -> String {
    let dump = network.to_string();
    let words = dump.lines().filter_map(|line| line.split_once(" = ")?.1.split(' ').next());
    itertools::join(words, " ")
}

/// 1, 2, 3 and so on.
fn ramp<T: From<u16>>(length: u16) -> Vec<T> {
    (1..=length).map(T::from).collect()
}
