//! Writes the bundled example: a network that tells which way a stroke runs, and samples for it.
//!
//! Its weights are designed, not trained: one line detector for each direction, then a vote.

use std::error::Error;
use std::path::Path;

use itertools::iproduct;
use ndarray::{Array2, Axis};
use network::onnx::builder::{Model, Quant};
use network::samples::{Format, Tensor};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SIDE: usize = 8;
const DIRECTIONS: usize = 4;
const IMAGE: Tensor = Tensor { name: "image", shape: &[1, SIDE, SIDE] };
const SCORES: Tensor = Tensor { name: "scores", shape: &[DIRECTIONS] };

/// Whether the stroke through `(centre, centre)` covers a pixel.
fn covers(direction: usize, centre: usize, row: usize, column: usize) -> bool {
    [row == centre, column == centre, row == column, row + column == 2 * centre][direction]
}

fn model() -> Vec<u8> {
    let model = Model::new();
    let weights = Quant { narrow: true, ..Quant::signed(4, 0.125) };
    let detectors = iproduct!(0..DIRECTIONS, 0..3, 0..3).map(|(direction, row, column)| {
        if covers(direction, 1, row, column) { 0.75 } else { -0.375 }
    });
    let detectors = model.floats(&[DIRECTIONS, 1, 3, 3], detectors).quant(weights);
    let votes = iproduct!(0..DIRECTIONS, 0..DIRECTIONS, 0..16)
        .map(|(class, detector, _)| if class == detector { 0.375 } else { -0.125 });
    let votes = model.floats(&[DIRECTIONS, DIRECTIONS * 16], votes).quant(weights);

    let image = model.input(IMAGE.name, IMAGE.shape).quant(Quant::unsigned(8, 1.0 / 256.0));
    let bias = model.floats(&[DIRECTIONS], [-0.25; DIRECTIONS]);
    let lines = image.op("Conv", &[detectors, bias]).with("pads", [1, 1, 1, 1]).named("lines");
    let lines = lines.op("Relu", &[]).quant(Quant::unsigned(4, 0.125));
    let pooled = lines.op("MaxPool", &[]).with("kernel_shape", [2, 2]).with("strides", [2, 2]);
    let features = pooled.named("pool").op("Flatten", &[]);
    features.op("Gemm", &[votes]).with("transB", 1).named("vote").output(SCORES.name);
    model.to_bytes()
}

/// Two strokes of each direction, on a speckled ground.
fn images() -> Array2<f64> {
    Array2::from_shape_fn((2 * DIRECTIONS, SIDE * SIDE), |(sample, pixel)| {
        let (direction, centre) = (sample % DIRECTIONS, 3 + sample / DIRECTIONS);
        let speckle = ((pixel * pixel + 5 * sample) % 7) as f64 / 32.0;
        if covers(direction, centre, pixel / SIDE, pixel % SIDE) { 1.0 - speckle } else { speckle }
    })
}

/// The scores come from the model in float64, not from the compiler.
fn scores(model: &[u8], images: &Array2<f64>) -> Result<Array2<f64>> {
    let network = network::onnx::import(model)?;
    let mut scores = Array2::zeros((0, DIRECTIONS));
    for image in images.rows() {
        let image = image.to_owned().into_shape_with_order([&[1], IMAGE.shape].concat())?;
        scores.push(Axis(0), network.evaluate(&[image])[0].flatten().view())?;
    }
    Ok(scores)
}

fn files() -> Result<[(&'static str, Vec<u8>); 3]> {
    let (model, images) = (model(), images());
    let expected = Format::Csv.print(&[SCORES], &vec![scores(&model, &images)?])?;
    let input = Format::Csv.print(&[IMAGE], &vec![images])?;
    Ok([("model.onnx", model), ("input.csv", input), ("expected.csv", expected)])
}

fn folder() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/strokes"))
}

fn main() -> Result<()> {
    for (name, contents) in files()? {
        std::fs::write(folder().join(name), contents)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn the_bundled_files_are_up_to_date() {
        for (name, contents) in files().unwrap() {
            assert!(std::fs::read(folder().join(name)).unwrap() == contents, "{name} is stale");
        }
    }

    #[test]
    fn every_stroke_is_recognised() {
        for (sample, scores) in scores(&model(), &images()).unwrap().rows().into_iter().enumerate()
        {
            let best = scores.iter().position_max_by(|a, b| a.total_cmp(b));
            assert_eq!(best, Some(sample % DIRECTIONS));
        }
    }
}
