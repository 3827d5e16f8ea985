//! The quantiser, on float models with seeded weights, judged on samples that it has not seen.

mod prune;
mod ranges;
mod unlike;
mod weights;
mod widths;

use hdlgen_network::onnx::builder::{Model, Tensor};
use hdlgen_network::quantise::{Quantised, Settings, quantise};
use hdlgen_network::source::{Op, Weights};
use hdlgen_network::{Network, onnx};
use ndarray::Array2;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// About normal, with a deviation of 1.
fn normal(shape: (usize, usize), seed: u64) -> Array2<f64> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    Array2::from_shape_simple_fn(shape, || (0..12).map(|_| random.random::<f64>() - 0.5).sum())
}

/// Samples whose features mostly follow four hidden causes, as real ones do.
fn correlated(shape: (usize, usize), seed: u64) -> Array2<f64> {
    normal((shape.0, 4), seed).dot(&normal((4, shape.1), 99)) / 2.0 + normal(shape, !seed) / 20.0
}

/// One row for each output, as an ONNX file holds them.
fn matrix(outputs: usize, inputs: usize) -> Array2<f64> {
    let weights = normal((outputs, inputs), (1000 * outputs + inputs) as u64);
    weights.mapv(|weight| f64::from((weight / (inputs as f64).sqrt()) as f32))
}

fn constant<'m>(model: &'m Model, shape: &[usize], values: &Array2<f64>) -> Tensor<'m> {
    model.floats(shape, values.iter().map(|&value| value as f32))
}

fn dense<'m>(model: &'m Model, x: Tensor<'m>, weights: &Array2<f64>) -> Tensor<'m> {
    x.op("Gemm", &[constant(model, weights.shape(), weights)]).with("transB", 1)
}

fn network(
    shape: &[usize],
    body: impl for<'m> FnOnce(&'m Model, Tensor<'m>) -> Tensor<'m>,
) -> Network {
    let model = Model::new();
    body(&model, model.input("x", shape)).output("y");
    onnx::import(&model.to_bytes()).unwrap()
}

fn linear(weights: &Array2<f64>) -> Network {
    network(&[weights.ncols()], |model, x| dense(model, x, weights))
}

/// Layers `fc0`, `fc1` and so on, with a ReLU between them.
fn mlp(sizes: &[usize]) -> Network {
    network(&sizes[..1], |model, x| {
        sizes.windows(2).enumerate().fold(x, |x, (index, sizes)| {
            let x = if index == 0 { x } else { x.op("Relu", &[]) };
            dense(model, x, &matrix(sizes[1], sizes[0])).named(&format!("fc{index}"))
        })
    })
}

fn bits(text: &str) -> Settings {
    Settings { bits: Some(text.parse().unwrap()), ..Settings::default() }
}

fn quantised(network: &Network, samples: &Array2<f64>, settings: &Settings) -> Quantised {
    quantise(network, Some(&vec![samples.clone()]), settings).unwrap()
}

fn results(network: &Network, samples: &Array2<f64>) -> Array2<f64> {
    network.evaluate_all(&vec![samples.clone()]).remove(0)
}

fn peak(values: &Array2<f64>) -> f64 {
    values.fold(0.0, |peak, value| value.abs().max(peak))
}

fn rms(values: &Array2<f64>) -> f64 {
    values.pow2().mean().unwrap().sqrt()
}

/// The largest difference, as a share of the source's largest result.
fn error(source: &Network, quantised: &Quantised, samples: &Array2<f64>) -> f64 {
    let expected = results(source, samples);
    peak(&(results(&quantised.network, samples) - &expected)) / peak(&expected)
}

fn weights(network: &Network) -> Vec<&Weights> {
    network.order().filter_map(|id| network[id].op.weights()).collect()
}

/// The width of each quantiser's codes, in order.
fn code_widths(network: &Network) -> Vec<u32> {
    let quantisers = network.order().filter(|&id| matches!(network[id].op, Op::Quantise(_)));
    quantisers.map(|id| network.format(id).unwrap().codes().width()).collect()
}
