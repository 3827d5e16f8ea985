//! Random forks and joins.

use itertools::Itertools;
use network::integer::{Axis, Combine, Fold};
use network::scalar::{Curve, Step};
use network::source::NodeId;

use super::Builder;

impl Builder {
    /// A layer that keeps the pixels, and takes longer than they do to arrive.
    fn branch(&mut self, x: NodeId, channels: usize) -> NodeId {
        let kernel = self.between(1, 3);
        let is_image = self.shape(x).len() > 2;
        let sums =
            if is_image { self.same_conv(x, channels, kernel) } else { self.dense(x, channels) };
        self.normalise(sums, 1)
    }

    /// A quantised tensor of this shape, which is of the rank of `x`.
    fn partner(&mut self, x: NodeId, shape: &[usize], earlier: &[NodeId]) -> NodeId {
        let other = match self.between(0, 10) {
            0 => x,
            1 => self.function(x),
            2 | 5 | 6 => self.quantised_input(&shape[1..]),
            3 => {
                let alike = earlier.iter().filter(|&&id| self.shape(id).len() == shape.len());
                self.pick(&alike.copied().chain([x]).collect_vec())
            }
            choice => {
                let branch = self.branch(x, if choice == 4 { 1 } else { shape[1] });
                self.quantise(branch)
            }
        };
        self.resize(other, shape)
    }

    pub fn any_join(&mut self, x: NodeId, earlier: &[NodeId]) -> NodeId {
        let (mut result, shape) = (x, self.shape(x));
        for _ in 0..self.pick(&[1, 1, 2]) {
            let join = self.pick(&[Combine::Add, Combine::Add, Combine::Mul, Combine::Max]);
            let other = match join == Combine::Add && self.chance(0.2) {
                true => self.branch(x, shape[1]),
                false => self.partner(x, &shape, earlier),
            };
            let [a, b] = self.pick(&[[result, other], [other, result]]);
            let joined = self.combine(join, a, b);
            result = self.quantise(joined);
        }
        result
    }

    pub fn any_concat(&mut self, x: NodeId, earlier: &[NodeId]) -> NodeId {
        let (mut parts, mut shape) = (vec![x], self.shape(x));
        let axis = if self.chance(0.6) { 1 } else { self.between(1, shape.len() - 1) };
        for _ in 0..self.pick(&[1, 1, 2, 3]) {
            shape[axis] = self.pick(&[1, 3, 5]);
            let (part, at) = (self.partner(x, &shape, earlier), self.between(0, parts.len()));
            parts.insert(at, part);
        }
        let joined = self.concat(&parts, axis);
        self.quantise(joined)
    }

    /// A skip connection round a pool, a convolution and an upsampling.
    pub fn u_net(&mut self, x: NodeId) -> NodeId {
        let shape = self.shape(x);
        let halving = |&size: &usize| Axis { stride: 2, ..Axis::whole(size.min(2)) };
        let pooled = self.max_pool(x, &shape[2..].iter().map(halving).collect_vec());
        let deep = self.branch(pooled, shape[1]);
        let deep = self.quantise(deep);
        let up = self.resize(deep, &shape);
        let joined = if self.chance(0.5) {
            self.concat(&[up, x], 1)
        } else {
            self.combine(Combine::Add, x, up)
        };
        self.quantise(joined)
    }

    pub fn squeeze_and_excite(&mut self, x: NodeId) -> NodeId {
        let shape = self.shape(x);
        let sums = (2..shape.len()).fold(x, |x, axis| self.fold(x, axis, Fold::Sum));
        let mean = self.apply(sums, [Step::Div(shape[2..].iter().product::<usize>() as f64)]);
        let mean = self.quantise(mean);
        let excited = self.same_conv(mean, shape[1], 1);
        let gate = self.apply(excited, [Step::Curve(Curve::Sigmoid)]);
        let gate = self.quantise(gate);
        let gate = self.resize(gate, &shape);
        let scaled = self.combine(Combine::Mul, x, gate);
        self.quantise(scaled)
    }
}
