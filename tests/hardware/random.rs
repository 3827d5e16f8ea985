//! Small random networks, scaled so that their activations use their whole range.

use lowering::{Datapath, LayerOptions, MemoryKind};
use ndarray::Array2;
use network::integer::{Graph, NodeId, Op};
use network::onnx::builder::{Model, Quant, Tensor};
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

const ROUNDINGS: [&str; 7] = ["ROUND", "FLOOR", "CEIL", "UP", "DOWN", "HALF_UP", "HALF_DOWN"];

/// A tensor with its shape: channels first, then no, one or two axes of pixels.
#[derive(Clone)]
struct Value<'m> {
    tensor: Tensor<'m>,
    shape: Vec<usize>,
}

pub struct Generator<'m> {
    model: &'m Model,
    pub rng: ChaCha8Rng,
    /// Every scale is a power of two, so that the arithmetic is exact and ties are common.
    /// Otherwise ties are avoided, since float64 sums would decide them by their rounding.
    dyadic: bool,
}

impl<'m> Generator<'m> {
    pub fn new(model: &'m Model, seed: u64) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        Self { model, dyadic: rng.random_bool(0.4), rng }
    }

    fn between(&mut self, least: usize, most: usize) -> usize {
        self.rng.random_range(least..=most)
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        *options.choose(&mut self.rng).unwrap()
    }

    fn bits(&mut self) -> u32 {
        let most = self.pick(&[2, 4, 8, 16]);
        self.rng.random_range(1..=most)
    }

    fn near(&mut self, value: f32) -> f32 {
        if self.dyadic {
            value.log2().round().exp2()
        } else {
            value * self.rng.random_range(0.7..1.3)
        }
    }

    fn noise(&mut self, shape: &[usize], low: f32, high: f32) -> Tensor<'m> {
        let values = (0..shape.iter().product()).map(|_| self.rng.random_range(low..high));
        let values: Vec<f32> =
            values.map(|x| if self.dyadic { (x * 8.0).round() / 8.0 } else { x }).collect();
        self.model.floats(shape, values)
    }

    /// A quantiser for values of about `-2..2`.
    fn quantiser(&mut self) -> Quant {
        let (bits, signed) = (self.bits(), self.rng.random());
        let zero_point =
            if bits > 2 && self.rng.random_bool(0.25) { self.between(1, 3) as f32 } else { 0.0 };
        let rounding = if self.rng.random() { "ROUND" } else { self.pick(&ROUNDINGS) };
        let scale = self.near(if signed { 4.0 } else { 2.0 } / (1u32 << bits) as f32);
        Quant {
            bits,
            signed,
            narrow: bits > 1 && self.rng.random_bool(0.3),
            scale,
            zero_point,
            rounding,
        }
    }

    fn weights(&mut self, shape: &[usize]) -> Tensor<'m> {
        let bits = self.bits();
        let scale = self.near(2.0 / (1u32 << bits) as f32);
        let values: Vec<f32> =
            (0..shape.iter().product()).map(|_| self.rng.random_range(-1.2..1.2)).collect();
        let (signed, narrow) =
            (bits == 1 || self.rng.random_bool(0.9), bits > 1 && self.rng.random());
        self.model.floats(shape, values).quant(Quant {
            signed,
            narrow,
            ..Quant::signed(bits, scale)
        })
    }

    /// Brings sums of `terms` products back to about `-2..2`, with some channels falling or flat.
    fn normalise(&mut self, sums: Value<'m>, terms: usize) -> Value<'m> {
        let channels = sums.shape[0];
        let tensor = if self.dyadic {
            let column: Vec<usize> = sums
                .shape
                .iter()
                .enumerate()
                .map(|(axis, &size)| if axis == 0 { size } else { 1 })
                .collect();
            let gain = self.near(1.0 / (terms as f32).sqrt());
            let gains: Vec<f32> = (0..channels)
                .map(|_| gain * self.pick(&[1.0, 1.0, 2.0, 0.5, -1.0, -1.0, 0.0]))
                .collect();
            let offsets = self.noise(&column, -0.5, 1.0);
            sums.tensor.op("Mul", &[self.model.floats(&column, gains)]).op("Add", &[offsets])
        } else {
            let spread = terms as f32 * 0.4;
            let bounds = [(-1.0, 1.5), (-0.5, 1.0), (-0.5, 0.5), (spread, 2.0 * spread)];
            sums.tensor.op(
                "BatchNormalization",
                &bounds.map(|(low, high)| self.noise(&[channels], low, high)),
            )
        };
        Value { tensor, ..sums }
    }

    fn activate(&mut self, value: Value<'m>, quantiser: Quant) -> Value<'m> {
        let is_bipolar = quantiser.signed && quantiser.bits == 1;
        let rectified = if !is_bipolar && self.rng.random_bool(0.3) {
            value.tensor.op("Relu", &[])
        } else {
            value.tensor
        };
        Value { tensor: rectified.quant(quantiser), ..value }
    }

    /// Gives `node` a random window. Returns it with its output's size along each axis.
    fn slide(
        &mut self,
        mut node: Tensor<'m>,
        sizes: &[usize],
        kernel: &[usize],
        is_pool: bool,
    ) -> (Tensor<'m>, Vec<usize>) {
        let mut attributes: [Vec<i64>; 4] = Default::default();
        let mut outputs = Vec::new();
        for (&size, &kernel) in sizes.iter().zip(kernel) {
            let dilation = if self.rng.random_bool(0.2) && size >= 2 * kernel { 2 } else { 1 };
            let stride = self.pick(&[1, 1, 1, 2, 2, 3]);
            let most = if is_pool { kernel - 1 } else { kernel };
            let [before, after] =
                if self.rng.random() { [0; 2] } else { [0; 2].map(|_| self.between(0, most)) };
            outputs.push((size + before + after - (kernel - 1) * dilation - 1) / stride + 1);
            for (list, value) in attributes.iter_mut().zip([stride, dilation, before, after]) {
                list.push(value as i64);
            }
        }
        let [strides, dilations, before, after] = attributes;
        let kernel = kernel.iter().map(|&size| size as i64).collect();
        let named = [
            ("strides", strides),
            ("dilations", dilations),
            ("pads", [before, after].concat()),
            ("kernel_shape", kernel),
        ];
        for (name, values) in named {
            node = node.with(name, values);
        }
        (node, outputs)
    }

    fn kernel(&mut self, sizes: &[usize]) -> Vec<usize> {
        sizes.iter().map(|&size| self.between(1, size.min(6 - sizes.len()))).collect()
    }

    fn convolve(&mut self, input: &Value<'m>) -> Value<'m> {
        let (channels, kernel) = (self.between(1, 9), self.kernel(&input.shape[1..]));
        let shape = [&[channels, input.shape[0]], &kernel[..]].concat();
        let node = input.tensor.op("Conv", &[self.weights(&shape)]);
        let (tensor, sizes) = self.slide(node, &input.shape[1..], &kernel, false);
        self.normalise(
            Value { tensor, shape: [vec![channels], sizes].concat() },
            shape[1..].iter().product(),
        )
    }

    fn pool(&mut self, input: Value<'m>) -> Value<'m> {
        let kernel = self.kernel(&input.shape[1..]);
        let (tensor, sizes) =
            self.slide(input.tensor.op("MaxPool", &[]), &input.shape[1..], &kernel, true);
        Value { tensor, shape: [vec![input.shape[0]], sizes].concat() }
    }

    fn dense(&mut self, input: &Value<'m>, channels: usize) -> Value<'m> {
        let terms = input.shape.iter().product();
        let weights = self.weights(&[channels, terms]);
        let tensor = input.tensor.op("Flatten", &[]).op("Gemm", &[weights]).with("transB", 1);
        self.normalise(Value { tensor, shape: vec![channels] }, terms)
    }

    /// A dense layer whose result is read as an image, and a convolution of that.
    fn unflatten(&mut self, input: &Value<'m>) -> Value<'m> {
        let shape = (0..self.between(2, 3)).map(|_| self.between(1, 4)).collect::<Vec<_>>();
        let sizes: Vec<i64> = [1].iter().chain(&shape).map(|&size| size as i64).collect();
        let (sums, quantiser) = (self.dense(input, shape.iter().product()), self.quantiser());
        let tensor =
            self.activate(sums, quantiser).tensor.op("Reshape", &[self.model.ints(&sizes)]);
        self.convolve(&Value { tensor, shape })
    }

    /// Adds a tensor to a function of itself, which takes longer to arrive.
    fn residual(&mut self, input: Value<'m>, quantiser: Quant) -> Value<'m> {
        let (channels, axes) = (input.shape[0], input.shape.len() - 1);
        let branch = if axes == 0 {
            self.dense(&input, channels)
        } else {
            let shape = [vec![channels; 2], vec![3; axes]].concat();
            let tensor =
                input.tensor.op("Conv", &[self.weights(&shape)]).with("pads", vec![1; 2 * axes]);
            self.normalise(Value { tensor, ..input.clone() }, shape[1..].iter().product())
        };
        let sum = branch.tensor.quant(quantiser).op("Add", &[input.tensor]);
        self.normalise(Value { tensor: sum, ..input }, 2)
    }

    /// Adds two convolutions of one tensor, whose windows reach ahead by different amounts.
    fn branches(&mut self, input: &Value<'m>) -> Value<'m> {
        let (channels, stride, quantiser) =
            (self.between(1, 12), self.between(1, 3), self.quantiser());
        let axes = input.shape.len() - 1;
        let [a, b] = [(); 2].map(|()| {
            let (kernel, dilation) = (self.between(1, 2), self.between(1, 6 / axes));
            let (padding, shape) = (
                (kernel - 1) * dilation,
                [vec![channels, input.shape[0]], vec![kernel; axes]].concat(),
            );
            let before = self.between(0, padding);
            let along = |values: &[usize]| {
                values.iter().flat_map(|&value| vec![value as i64; axes]).collect::<Vec<_>>()
            };
            let tensor = input
                .tensor
                .op("Conv", &[self.weights(&shape)])
                .with("pads", along(&[before, padding - before]));
            let tensor =
                tensor.with("strides", along(&[stride])).with("dilations", along(&[dilation]));
            let sizes = input.shape[1..].iter().map(|size| size.div_ceil(stride));
            let sums = Value { tensor, shape: [channels].into_iter().chain(sizes).collect() };
            self.normalise(sums, shape[1..].iter().product())
        });
        let tensor = a.tensor.quant(quantiser).op("Add", &[b.tensor.quant(quantiser)]);
        self.normalise(Value { tensor, ..a }, 2)
    }

    /// Builds the model, and returns samples for it.
    pub fn network(&mut self, frames: usize) -> Array2<f64> {
        let shape = match self.between(0, 4) {
            0 => vec![self.between(1, 40)],
            1 | 2 => vec![self.between(1, 5), self.between(2, 19)],
            _ => vec![self.between(1, 3), self.between(2, 7), self.between(1, 9)],
        };
        // A host can round in these ways only.
        let mut quantiser =
            Quant { rounding: self.pick(&["ROUND", "FLOOR", "CEIL"]), ..self.quantiser() };
        let elements = shape.iter().product();
        let mut value = Value { tensor: self.model.input("x", &shape).quant(quantiser), shape };
        let layers = self.between(1, 3);
        for layer in 1..=layers {
            let is_flat = value.shape.len() == 1 || layer > 1 && self.rng.random_bool(0.3);
            let channels = self.between(1, 13);
            value = match self.between(0, 5) {
                0 => self.residual(value, quantiser),
                1 | 2 if is_flat => self.unflatten(&value),
                _ if is_flat => self.dense(&value, channels),
                1 => self.branches(&value),
                _ => self.convolve(&value),
            };
            let pools = if value.shape.len() > 1 { self.between(0, 4) } else { 0 };
            if layer == layers && self.rng.random() {
                break;
            }
            quantiser = self.quantiser();
            value = if pools == 1 { self.pool(value) } else { value };
            value = self.activate(value, quantiser);
            value = if pools == 2 { self.pool(value) } else { value };
            if layer < layers && self.rng.random_bool(0.15) {
                value.tensor.output(&format!("side{layer}"));
            }
        }
        value.tensor.output("y");
        // The first two frames hold only extremes.
        Array2::from_shape_fn((frames, elements), |(frame, _)| match frame {
            0 => 9.0,
            1 => self.pick(&[-9.0, 9.0]),
            _ => self.rng.random_range(-2.0..2.0),
        })
    }

    /// Options that fix a layer's parallelism at random, if a node heads a layer that has any.
    pub fn layer_options(&mut self, graph: &Graph, node: NodeId) -> Option<LayerOptions> {
        let has_weights = match graph[node].op {
            Op::MatVec(_) => true,
            Op::Reduce(_) | Op::Combine(_) => false,
            _ => return None,
        };
        let operand = &graph[graph.operands(node)[0]];
        let kernel = match operand.op {
            Op::Window(window) => Some([window.rows.kernel, window.columns.kernel]),
            _ => None,
        };
        let channels = operand.shape.channels / kernel.map_or(1, |[rows, columns]| rows * columns);
        let shape = graph[node].shape;
        Some(LayerOptions {
            outputs: has_weights.then(|| self.between(1, shape.channels.min(6))),
            inputs: Some(self.between(1, channels.min(9))),
            taps: kernel.map(|kernel| kernel.map(|size| self.between(1, size.min(3)))),
            pixels: Some(self.between(1, shape.columns.min(4))),
            datapath: has_weights
                .then(|| self.pick(&[Datapath::Dsp, Datapath::Dsp, Datapath::Lut])),
            memory: has_weights
                .then(|| self.pick(&[MemoryKind::Block, MemoryKind::Lut, MemoryKind::Lut])),
        })
    }
}
