//! Source graphs for tests: a builder, and random graphs of every operation with forks and joins.
//! The tests of the passes and those of the hardware share them, and each uses only some.
#![allow(dead_code)]

mod builder;
mod cells;
mod composites;
mod joins;
mod layers;
mod seeds;
mod views;

use ndarray::Array2;
use network::Network;
use network::quantise::{Bits, Settings, quantise};
use network::source::{NodeId, Op};
use rand::prelude::*;

pub use builder::{Builder, Numbers};
#[allow(unused_imports)]
pub use layers::difference;
pub use seeds::for_each_seed;

/// A larger tensor is cut down, so that simulations stay quick.
const MOST_ELEMENTS: usize = 200;

/// The quantised network of a seed. One in five is a float one, as the quantiser leaves it.
pub fn drawn(seed: u64) -> Network {
    use Numbers::{Dyadic, Float, Float32};
    let mut builder =
        Builder::new([Dyadic, Dyadic, Float32, Float32, Float][seed as usize % 5], seed);
    let network = random(&mut builder);
    if builder.numbers != Float {
        return network;
    }
    let bits = builder.pick(&[Bits::both(8), Bits::both(16), Bits { weights: 4, activations: 8 }]);
    let settings = Settings { bits: Some(bits), ..Settings::default() };
    let quantised = quantise(&network, Some(&samples(&network, &mut builder.rng, 32)), &settings);
    quantised.unwrap_or_else(|error| panic!("{error}\n{network}")).network
}

/// A graph of a few blocks, each of which reads the latest tensor or else an earlier one.
fn random(builder: &mut Builder) -> Network {
    let shape = match builder.between(0, 5) {
        0 => vec![builder.between(1, 24)],
        1 | 2 => vec![builder.between(1, 5), builder.between(2, 12)],
        _ => vec![builder.between(1, 4), builder.between(2, 7), builder.between(1, 7)],
    };
    let mut tensors = vec![builder.quantised_input(&shape)];
    for _ in 0..builder.between(1, 4) {
        let latest = tensors[tensors.len() - 1];
        let x = if builder.chance(0.15) { builder.pick(&tensors) } else { latest };
        let y = builder.block(x, &tensors);
        tensors.push(builder.cut_down(y));
    }
    for x in tensors {
        if builder.network.readers(x).is_empty() {
            let y = builder.head(x);
            builder.output(y);
        } else if builder.chance(0.1) {
            builder.output(x);
        }
    }
    // A slice of a concatenation could leave a whole input unread, which is refused.
    if builder.network.inputs().len() > 1 {
        for id in builder.network.order() {
            if matches!(builder.network[id].op, Op::Concat(_)) {
                builder.output(id);
            }
        }
    }
    builder.network.clone()
}

/// For each input, a row for each frame. The first two frames hold only extremes.
pub fn samples(network: &Network, rng: &mut impl Rng, frames: usize) -> Vec<Array2<f64>> {
    let rows = network.inputs().into_iter().map(|id| {
        let elements = network[id].shape.iter().product();
        Array2::from_shape_fn((frames, elements), |(frame, _)| match frame {
            0 => 9.0,
            1 => *[-9.0, 9.0].choose(rng).unwrap(),
            _ => rng.random_range(-2.0..2.0),
        })
    });
    rows.collect()
}

impl Builder {
    /// From quantised values of about `-2..2` to others.
    fn block(&mut self, x: NodeId, earlier: &[NodeId]) -> NodeId {
        let is_image = self.shape(x).len() > 2;
        match self.between(0, 21) {
            0..=2 => self.any_view(x),
            3 | 4 => self.any_join(x, earlier),
            5 => self.any_concat(x, earlier),
            6 => self.any_fold(x),
            7 => self.function(x),
            8 => self.any_recurrence(x),
            9 => self.any_dense(x),
            10 => self.custom(x),
            11 if self.numbers == Numbers::Float => self.float_layer(x),
            11 => self.wide(x),
            _ if !is_image => self.any_dense(x),
            15 | 16 => self.any_pool(x),
            17 => self.any_conv_transpose(x),
            18 => self.interpolated(x),
            12 => self.u_net(x),
            13 => self.squeeze_and_excite(x),
            14 => {
                let viewed = self.spatial_view(x);
                if self.chance(0.7) { self.any_conv(viewed) } else { self.any_pool(viewed) }
            }
            _ => self.any_conv(x),
        }
    }

    fn cut_down(&mut self, mut x: NodeId) -> NodeId {
        while self.elements(x) > MOST_ELEMENTS {
            let (axis, size) = self.shape(x).into_iter().enumerate().max_by_key(|x| x.1).unwrap();
            x = self.select(x, axis, (0..size).step_by(2));
        }
        x
    }
}
