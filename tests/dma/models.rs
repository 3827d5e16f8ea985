//! Parts of small models.

use flow::Options;
use lowering::LayerOptions;
use network::onnx::builder::{Model, Quant, Tensor};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// It would end a string or a comment, or start a trigraph or a template's tag, if it were code.
pub const AWKWARD_NAME: &str = "a\"\"\" */ ??/ {{ é }}\n'";

pub fn weights<'m>(model: &'m Model, shape: &[usize], bits: u32) -> Tensor<'m> {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let half = 1 << (bits - 1);
    let values = (0..shape.iter().product()).map(|_| random.random_range(-half..half) as f32);
    model.floats(shape, values).quant(Quant::signed(bits, 1.0))
}

/// A quantiser with a scale and a zero point for each channel of an image.
pub fn per_channel<'m>(model: &'m Model, image: Tensor<'m>, channels: usize) -> Tensor<'m> {
    let shape = [1, channels, 1, 1];
    let scales = model.floats(&shape, (1..=channels).map(|n| 0.3 * n as f32));
    let zero_points = model.floats(&shape, (0..channels).map(|n| n as f32));
    let quant = image.op("Quant", &[scales, zero_points, model.scalar(4.0)]);
    quant.with("signed", 1).with("narrow", 0).with("rounding_mode", "ROUND")
}

/// Options for a frame every `cycles`, with so many codes a beat on the named ports.
pub fn paced(cycles: u64, lanes: &[(&str, usize)]) -> Options {
    let layer = |&(name, lanes): &(&str, usize)| {
        (name.into(), LayerOptions { inputs: Some(lanes), ..LayerOptions::default() })
    };
    Options {
        cycles: Some(cycles),
        layers: lanes.iter().map(layer).collect(),
        ..Options::default()
    }
}
