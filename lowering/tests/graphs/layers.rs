//! Random layers of one operand.

use std::sync::Arc;

use itertools::Itertools;
use network::integer::{Axis, Fold, Range};
use network::scalar::{Curve, FixedFactor, Rounding, Step, Table, activation};
use network::source::{NodeId, Op};
use network::{Channels, Custom};
use rand::RngExt;

use super::builder::quantiser;
use super::{Builder, Numbers};

impl Builder {
    /// A scale and a bias for each index of an axis, some of which fall or are flat.
    pub fn normalise(&mut self, x: NodeId, axis: usize) -> NodeId {
        self.apply_along(x, &[axis], |this| {
            let sign = this.pick(&[1.0, 1.0, 1.0, 1.0, 1.0, -1.0, -1.0, 0.0]);
            vec![Step::Mul(sign * this.near(1.0)), Step::Add(this.noise())]
        })
    }

    fn activation(&mut self) -> Vec<Step> {
        let curve = |curve| vec![Step::Curve(curve)];
        match self.between(0, 19) {
            0 => activation::gelu(),
            1 => activation::silu(),
            2 => activation::hard_swish(),
            3 => activation::leaky_relu(self.noise()),
            4 => activation::elu(1.0),
            5 => curve(self.pick(&[Curve::Sigmoid, Curve::Tanh, Curve::Abs, Curve::Softplus])),
            6 => vec![Step::AtMost(1.0), Step::Curve(Curve::Exp)],
            7 => vec![Step::AtLeast(0.0), Step::AtMost(1.5)],
            8..=12 => vec![Step::AtLeast(0.0)],
            _ => Vec::new(),
        }
    }

    /// From sums to codes, at times with a pool or a view before the quantiser.
    pub fn finish(&mut self, sums: NodeId, axis: usize) -> NodeId {
        let (x, steps) = (self.normalise(sums, axis), self.activation());
        let mut x = self.apply(x, steps);
        if self.chance(0.15) {
            x = self.any_view(x);
        }
        if self.shape(x).len() > 2 && self.chance(0.2) {
            let axes = self.window(x, true);
            x = self.max_pool(x, &axes);
        }
        self.quantise(x)
    }

    fn window(&mut self, x: NodeId, is_pool: bool) -> Vec<Axis> {
        let sizes = self.shape(x).split_off(2);
        let axis = |size: usize| {
            let kernel = self.between(1, size.min(3));
            let dilation = if size >= 2 * kernel && self.chance(0.2) { 2 } else { 1 };
            let most = if self.chance(0.5) { 0 } else { kernel - usize::from(is_pool) };
            let [pad_before, pad_after] = [0; 2].map(|_| self.between(0, most));
            Axis { kernel, stride: self.pick(&[1, 1, 1, 2, 2, 3]), dilation, pad_before, pad_after }
        };
        sizes.into_iter().map(axis).collect()
    }

    /// At times a bias for each position, on the codes' grid or off it, with no quantiser after it.
    fn positional(&mut self, x: NodeId) -> NodeId {
        if !self.chance(0.1) {
            return x;
        }
        let axes = (1..self.shape(x).len()).filter(|_| self.chance(0.7)).collect_vec();
        self.apply_along(x, &axes, |this| vec![Step::Add(this.noise())])
    }

    pub fn any_conv(&mut self, x: NodeId) -> NodeId {
        let (x, channels) = (self.positional(x), self.shape(x)[1]);
        let divisors = (1..=channels).filter(|count| channels % count == 0).collect_vec();
        let groups = if self.chance(0.5) { 1 } else { self.pick(&divisors) };
        let (filters, axes) =
            (groups * self.between(1, (6 / groups).max(1)), self.window(x, false));
        let sums = self.conv(x, filters, &axes, groups);
        self.finish(sums, 1)
    }

    pub fn any_dense(&mut self, x: NodeId) -> NodeId {
        let x = self.positional(x);
        let x = if self.chance(0.5) { self.flatten(x) } else { x };
        let last = self.shape(x).len() - 1;
        if last > 1 || self.chance(0.6) {
            let outputs = self.between(1, 9);
            let sums = self.dense(x, outputs);
            return self.finish(sums, last);
        }
        let image = (0..self.between(2, 3)).map(|_| self.between(1, 4)).collect_vec();
        let sums = self.dense(x, image.iter().product());
        let sums = self.normalise(sums, 1);
        let sums = self.reshape(sums, &[&[1], &image[..]].concat());
        self.finish(sums, 1)
    }

    pub fn any_pool(&mut self, x: NodeId) -> NodeId {
        let (x, shape) = (self.positional(x), self.shape(x));
        let whole = shape[2..].iter().map(|&size| Axis::whole(size)).collect();
        let axes = if self.chance(0.2) { whole } else { self.window(x, true) };
        if self.chance(0.4) {
            let pooled = self.max_pool(x, &axes);
            return self.quantise(pooled);
        }
        // Either divisor of an average: all taps, or those that meet data.
        let (sums, counts_padding) = (self.sum_pool(x, &axes), self.chance(0.5));
        let taps = axes.iter().zip(&shape[2..]).map(|(axis, &size)| {
            let meets = move |at, tap| counts_padding || axis.index(at, tap, size).is_some();
            let count = move |at| (0..axis.kernel).filter(|&tap| meets(at, tap)).count() as f64;
            (0..axis.positions(size).unwrap()).map(count)
        });
        let mut divisors = taps.multi_cartesian_product().map(|counts| counts.iter().product());
        let mean = self.apply_along(sums, &[2, 3], |_| vec![Step::Div(divisors.next().unwrap())]);
        self.quantise(mean)
    }

    pub fn any_fold(&mut self, x: NodeId) -> NodeId {
        let axis = self.between(1, self.shape(x).len() - 1);
        let size = self.shape(x)[axis];
        let fold = match self.between(0, 3) {
            0 => Fold::Greatest(self.between(1, size.min(3))),
            1 => Fold::Greatest(1),
            _ => Fold::Sum,
        };
        let folded = self.fold(x, axis, fold);
        let divisor = if fold == Fold::Sum { size as f64 } else { 1.0 };
        let mean = self.apply(folded, [Step::Div(divisor)]);
        self.quantise(mean)
    }

    /// An activation of codes, as curves, as a fixed-point factor or as a table.
    pub fn function(&mut self, x: NodeId) -> NodeId {
        if self.numbers == Numbers::Float || self.chance(0.5) {
            let steps = self.activation();
            let x = self.apply(x, steps);
            return self.quantise(x);
        }
        let mut steps = vec![Step::Mul(100.0), Step::Add(0.26), Step::Round(Rounding::HalfEven)];
        if self.chance(0.5) {
            let multiplier = self.rng.random_range(1 << 30..i32::MAX);
            steps.push(Step::Fixed(FixedFactor {
                multiplier,
                shift: -1,
                rounds_twice: self.chance(0.5),
            }));
        } else {
            let shift = self.pick(&[0, 3, 5]);
            let values = (0..=256 >> shift).map(|_| self.rng.random_range(-128..128)).collect();
            steps.push(Step::Table(Arc::new(Table { first: -100, shift, values })));
        }
        let mut quantiser =
            quantiser(self.near(1.0 / 64.0), 0, Range::of_width(8, true), Rounding::Floor);
        quantiser.encode.fill([steps, vec![Step::AtLeast(-128.0), Step::AtMost(127.0)]].concat());
        self.quantise_by(x, quantiser)
    }

    /// A product of 12 to 16 bits, and an activation of its codes.
    pub fn wide(&mut self, x: NodeId) -> NodeId {
        let (last, outputs) = (self.shape(x).len() - 1, self.between(1, 4));
        let weights = self.weights_up_to(i16::MAX.into(), outputs, self.shape(x)[last]);
        let (sums, bits) = (self.push("Dense", Op::Dense(weights), &[x]), self.pick(&[12, 16]));
        let quantiser = self.quantiser_of(bits, Rounding::HalfEven);
        let codes = self.quantise_by(sums, quantiser);
        self.function(codes)
    }

    pub fn custom(&mut self, x: NodeId) -> NodeId {
        let mut shape = self.shape(x);
        shape[1] = difference().input.count;
        let x = self.resize(x, &shape);
        self.push("Difference", Op::Custom(difference()), &[x])
    }

    /// What may end a model, with no quantiser after it.
    pub fn head(&mut self, x: NodeId) -> NodeId {
        let (mut x, mut axis) = (x, self.between(1, self.shape(x).len() - 1));
        if self.chance(0.3) {
            axis = self.shape(x).len() - 1;
            let outputs = self.between(1, 7);
            let sums = self.dense(x, outputs);
            x = self.normalise(sums, axis);
        }
        let count = self.between(1, self.shape(x)[axis].min(3));
        match self.between(0, 7) {
            0 => self.softmax(x, axis),
            1 => self.fold(x, axis, Fold::Places(count)),
            2 => self.any_view(x),
            _ => x,
        }
    }
}

/// A custom layer: the bits in which each of three channels differs from the next.
pub fn difference() -> Custom {
    let channels =
        |count, bits| Channels { count, codes: Range::of_width(bits, false), scale: 0.1237 };
    Custom {
        operator: "Difference".into(),
        input: channels(3, 4),
        output: channels(2, 4),
        reference: Some(Arc::new(|x, y| y.copy_from_slice(&[x[0] ^ x[1], x[1] ^ x[2]]))),
    }
}
