//! Random layers that the importers compose from several operations.

use itertools::Itertools;
use ndarray::Array2;
use network::scalar::{Curve, Step};
use network::source::NodeId;
use network::source::compose::{
    Cell, Composed, Composer, Coordinates, Gate, Interpolation, Recurrent, Spread, Stretch,
};

use super::Builder;

impl Builder {
    fn compose(&mut self, operator: &str, layer: impl FnOnce(&mut Composer) -> Composed) -> NodeId {
        let name = self.name(operator);
        let composed = layer(&mut Composer::new(&mut self.network, &name, operator));
        composed.unwrap_or_else(|error| panic!("{error}"))
    }

    pub fn any_conv_transpose(&mut self, x: NodeId) -> NodeId {
        let shape = self.shape(x);
        let spread = |&size: &usize| {
            let (kernel, stride) = (self.between(1, 4), self.between(1, 2));
            let crop = self.between(0, (kernel - 1) / 2);
            let length = (size - 1) * stride + kernel - 2 * crop;
            Spread { kernel, stride, dilation: 1, crop: crop as i64, length }
        };
        let axes = shape[2..].iter().map(spread).collect_vec();
        let (filters, taps) =
            (self.between(1, 3), axes.iter().map(|x| x.kernel).product::<usize>());
        let weights = self.weights(filters, shape[1] * taps);
        let sums = self.compose("ConvTranspose", |c| c.conv_transpose(x, &axes, 1, &weights));
        self.finish(sums, 1)
    }

    /// Doubles each spatial axis, with straight lines between the pixels.
    pub fn interpolated(&mut self, x: NodeId) -> NodeId {
        let doubled = |(axis, size): (usize, usize)| Stretch { axis, length: 2 * size, scale: 2.0 };
        let stretches = self.shape(x).into_iter().enumerate().skip(2).map(doubled).collect_vec();
        let coordinates = self.pick(&[Coordinates::HalfPixel, Coordinates::Asymmetric]);
        let linear = Interpolation::Linear { antialias: false, exclude_outside: false };
        let y = self.compose("Resize", |c| c.resize(x, &stretches, coordinates, linear));
        self.quantise(y)
    }

    /// A layer that only float models have, since it holds no quantisers of its own.
    pub fn float_layer(&mut self, x: NodeId) -> NodeId {
        let last = self.shape(x).len() - 1;
        match self.between(0, 3) {
            0 => self.compose("LayerNormalization", |c| c.standardise(x, &[last], 0.01)),
            1 => self.compose("LogSoftmax", |c| c.log_softmax(x, last)),
            _ => self.framework_cell(x),
        }
    }

    fn framework_cell(&mut self, x: NodeId) -> NodeId {
        let x = self.sequence(x);
        let (features, size) = (self.shape(x)[2], self.between(1, 4));
        let (is_lstm, resets_after, reverse) =
            (self.chance(0.5), self.chance(0.5), self.chance(0.2));
        let mut gate = |curve| Gate {
            input: Array2::from_shape_simple_fn((size, features), || self.noise()),
            state: Array2::from_shape_simple_fn((size, size), || self.noise()),
            bias: (0..size).map(|_| self.noise()).collect(),
            activation: vec![Step::Curve(curve)],
        };
        let gates = [Curve::Sigmoid, Curve::Sigmoid, Curve::Tanh, Curve::Sigmoid].map(&mut gate);
        let cell = if is_lstm {
            let squash = vec![Step::Curve(Curve::Tanh)];
            Cell::Lstm { gates: Box::new(gates), squash, peepholes: None }
        } else {
            let [update, reset, candidate, spare] = gates;
            let state_bias = resets_after.then_some(spare.bias);
            Cell::Gru { gates: Box::new([update, reset, candidate]), state_bias }
        };
        let layer = Recurrent { cell, initial: Vec::new(), reverse };
        let start = self.chance(0.3).then(|| self.input(&[size]));
        self.compose("Cell", |c| c.recurrent_from(x, &layer, 0, &[start]))
    }
}
