//! Appends nodes to a source graph, with seeded constants.

use ndarray::{Array2, ArrayD, arr0};
use network::integer::{Axis, Combine, Fold, Range};
use network::scalar::{Rounding, Step};
use network::source::{Conv, NodeId, Op, Quantiser, Weights};
use network::{Format, Network};
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Numbers {
    /// Every scale is a power of two, so that the arithmetic is exact and ties are common.
    Dyadic,
    /// Scales are unrelated. Ties are avoided, since float64 sums would decide them by their rounding.
    Float32,
    /// There are no quantisers.
    Float,
}

pub struct Builder {
    pub network: Network,
    pub rng: ChaCha8Rng,
    pub numbers: Numbers,
}

impl Builder {
    pub fn new(numbers: Numbers, seed: u64) -> Self {
        let rng = ChaCha8Rng::seed_from_u64(seed);
        Self { network: Network::default(), rng, numbers }
    }

    pub fn between(&mut self, least: usize, most: usize) -> usize {
        self.rng.random_range(least..=most)
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.rng.random_bool(probability)
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options.choose(&mut self.rng).unwrap().clone()
    }

    /// A scale of about this size.
    pub fn near(&mut self, value: f64) -> f64 {
        match self.numbers {
            Numbers::Dyadic => value.log2().round().exp2(),
            _ => f64::from((value * self.rng.random_range(0.7..1.3)) as f32),
        }
    }

    /// A term of about `-1..1`.
    pub fn noise(&mut self) -> f64 {
        let value = self.rng.random_range(-1.0..1.0_f32).into();
        if self.numbers == Numbers::Dyadic { f64::round(value * 8.0) / 8.0 } else { value }
    }

    pub fn shape(&self, x: NodeId) -> Vec<usize> {
        self.network[x].shape.clone()
    }

    pub fn elements(&self, x: NodeId) -> usize {
        self.network[x].shape.iter().product()
    }

    /// For the next node.
    pub fn name(&self, operator: &str) -> String {
        format!("{}{}", operator.to_lowercase(), self.network.order().count())
    }

    pub fn push(&mut self, operator: &str, op: Op, operands: &[NodeId]) -> NodeId {
        let name = self.name(operator);
        self.network.push(&name, operator, op, operands).unwrap_or_else(|error| panic!("{error}"))
    }

    /// Of this shape after a batch axis.
    pub fn input(&mut self, shape: &[usize]) -> NodeId {
        self.push("Input", Op::Input { shape: [&[1], shape].concat(), format: None }, &[])
    }

    pub fn quantised_input(&mut self, shape: &[usize]) -> NodeId {
        let x = self.input(shape);
        // A host can round in these ways only.
        let rounding = self.pick(&[Rounding::HalfEven, Rounding::Floor, Rounding::Ceil]);
        let quantiser = self.quantiser(rounding);
        self.quantise_by(x, quantiser)
    }

    pub fn output(&mut self, x: NodeId) {
        self.push("Output", Op::Output, &[x]);
    }

    pub fn apply(&mut self, x: NodeId, steps: impl Into<Vec<Step>>) -> NodeId {
        self.push("Function", Op::Pointwise(arr0(steps.into()).into_dyn()), &[x])
    }

    /// A function for each index along these axes.
    pub fn apply_along(
        &mut self,
        x: NodeId,
        axes: &[usize],
        mut steps: impl FnMut(&mut Self) -> Vec<Step>,
    ) -> NodeId {
        let size = |(axis, size)| if axes.contains(&axis) { size } else { 1 };
        let shape: Vec<_> = self.shape(x).into_iter().enumerate().map(size).collect();
        let functions = ArrayD::from_shape_simple_fn(shape, || steps(self));
        self.push("Functions", Op::Pointwise(functions), &[x])
    }

    /// For values of about `-2..2`.
    pub fn quantiser(&mut self, rounding: Rounding) -> Quantiser {
        let bits = self.pick(&[1, 2, 3, 4, 4, 6, 8, 8, 10]);
        if bits == 1 && self.numbers == Numbers::Dyadic {
            return bipolar();
        }
        self.quantiser_of(bits.max(2), rounding)
    }

    pub fn quantiser_of(&mut self, bits: u32, rounding: Rounding) -> Quantiser {
        let mut codes = Range::of_width(bits, self.chance(0.6));
        codes.min += i64::from(codes.min < 0 && self.chance(0.3));
        let zero = if self.chance(0.3) { codes.min + self.between(0, 2) as i64 } else { 0 };
        quantiser(self.near(4.0 / f64::from(1 << bits)), zero, codes, rounding)
    }

    pub fn quantise_by(&mut self, x: NodeId, quantiser: Quantiser) -> NodeId {
        if self.numbers == Numbers::Float {
            x
        } else {
            self.push("Quant", Op::Quantise(quantiser), &[x])
        }
    }

    pub fn quantise(&mut self, x: NodeId) -> NodeId {
        use Rounding::{Away, Ceil, Floor, HalfAway, HalfEven, TowardZero};
        let modes = [HalfEven, HalfEven, HalfAway, Floor, Ceil, Away, TowardZero];
        let rounding = if self.numbers == Numbers::Dyadic { self.pick(&modes) } else { HalfEven };
        let quantiser = self.quantiser(rounding);
        self.quantise_by(x, quantiser)
    }

    /// Onto signed codes with no zero point.
    pub fn signed(&mut self, x: NodeId, bits: u32, scale: f64) -> NodeId {
        self.quantise_by(x, quantiser(scale, 0, Range::of_width(bits, true), Rounding::HalfEven))
    }

    /// Their sums are about as large as their operands.
    pub fn weights(&mut self, rows: usize, columns: usize) -> Weights {
        let most = self.pick(&[1, 1, 3, 7, 7, 127]);
        self.weights_up_to(most, rows, columns)
    }

    pub fn weights_up_to(&mut self, most: i32, rows: usize, columns: usize) -> Weights {
        let gain = 1.5 / (columns as f64).sqrt();
        if self.numbers == Numbers::Float {
            return Weights::Float(Array2::from_shape_simple_fn((rows, columns), || {
                self.noise() * gain
            }));
        }
        let is_bipolar = most == 1 && self.chance(0.5);
        let codes = Array2::from_shape_simple_fn((rows, columns), || match is_bipolar {
            true => self.pick(&[-1, 1]),
            false => self.rng.random_range(-most - i32::from(most > 1)..=most),
        });
        let scales = (0..rows).map(|_| self.near(gain / f64::from(most))).collect();
        Weights::Quantised { codes, scales }
    }

    pub fn dense(&mut self, x: NodeId, outputs: usize) -> NodeId {
        let weights = self.weights(outputs, self.shape(x).pop().unwrap());
        self.push("Dense", Op::Dense(weights), &[x])
    }

    pub fn conv(&mut self, x: NodeId, filters: usize, axes: &[Axis], groups: usize) -> NodeId {
        let taps: usize = axes.iter().map(|axis| axis.kernel).product();
        let weights = self.weights(filters, self.shape(x)[1] / groups * taps);
        self.push("Conv", Op::Conv(Conv { axes: axes.to_vec(), groups, weights }), &[x])
    }

    /// A convolution that keeps the pixels.
    pub fn same_conv(&mut self, x: NodeId, filters: usize, kernel: usize) -> NodeId {
        let axis =
            Axis { pad_before: kernel / 2, pad_after: (kernel - 1) / 2, ..Axis::whole(kernel) };
        self.conv(x, filters, &vec![axis; self.shape(x).len() - 2], 1)
    }

    pub fn max_pool(&mut self, x: NodeId, axes: &[Axis]) -> NodeId {
        self.push("MaxPool", Op::MaxPool(axes.to_vec()), &[x])
    }

    pub fn sum_pool(&mut self, x: NodeId, axes: &[Axis]) -> NodeId {
        self.push("SumPool", Op::SumPool(axes.to_vec()), &[x])
    }

    pub fn combine(&mut self, join: Combine, a: NodeId, b: NodeId) -> NodeId {
        self.push("Combine", Op::Combine(join), &[a, b])
    }

    pub fn concat(&mut self, parts: &[NodeId], axis: usize) -> NodeId {
        self.push("Concat", Op::Concat(axis), parts)
    }

    pub fn fold(&mut self, x: NodeId, axis: usize, fold: Fold) -> NodeId {
        self.push("Fold", Op::Fold { axis, fold }, &[x])
    }

    pub fn softmax(&mut self, x: NodeId, axis: usize) -> NodeId {
        self.push("Softmax", Op::Softmax(axis), &[x])
    }

    pub fn select<I: Into<Option<usize>>>(
        &mut self,
        x: NodeId,
        axis: usize,
        indices: impl IntoIterator<Item = I>,
    ) -> NodeId {
        let indices = indices.into_iter().map(Into::into).collect();
        self.push("Select", Op::Select { axis, indices }, &[x])
    }

    pub fn pad(&mut self, x: NodeId, axis: usize, [before, after]: [usize; 2]) -> NodeId {
        let size = self.shape(x)[axis];
        let index = |at: usize| at.checked_sub(before).filter(|&index| index < size);
        self.select(x, axis, (0..before + size + after).map(index))
    }

    /// To any shape of its rank, by the nearest entries: a broadcast, an upsampling or a stride.
    pub fn resize(&mut self, mut x: NodeId, shape: &[usize]) -> NodeId {
        for (axis, (old, &new)) in self.shape(x).into_iter().zip(shape).enumerate() {
            if old != new {
                x = self.select(x, axis, (0..new).map(|index| index * old / new));
            }
        }
        x
    }

    pub fn reshape(&mut self, x: NodeId, shape: &[usize]) -> NodeId {
        self.push("Reshape", Op::Reshape(shape.to_vec()), &[x])
    }

    pub fn flatten(&mut self, x: NodeId) -> NodeId {
        self.reshape(x, &[1, self.elements(x)])
    }

    pub fn transpose(&mut self, x: NodeId, permutation: &[usize]) -> NodeId {
        self.push("Transpose", Op::Transpose(permutation.to_vec()), &[x])
    }
}

pub fn quantiser(scale: f64, zero: i64, codes: Range, rounding: Rounding) -> Quantiser {
    let [zero, min, max] = [zero, codes.min, codes.max].map(|x| x as f64);
    let encode = vec![
        Step::Div(scale),
        Step::Round(rounding),
        Step::Add(zero),
        Step::AtLeast(min),
        Step::AtMost(max),
    ];
    let [encode, decode] =
        [encode, vec![Step::Add(-zero), Step::Mul(scale)]].map(|x| arr0(x).into_dyn());
    Quantiser { encode, decode, format: Some(Format::Integer(codes)) }
}

fn bipolar() -> Quantiser {
    let [encode, decode] = [vec![Step::Count(vec![0.0])], vec![Step::Mul(2.0), Step::Add(-1.0)]]
        .map(|x| arr0(x).into_dyn());
    Quantiser { encode, decode, format: Some(Format::Bipolar) }
}
