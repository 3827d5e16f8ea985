//! A network as its author knows it: one row for each node of the model.

use itertools::Itertools;
use serde::Serialize;

use super::{Network, NodeId, Weights};
use crate::Format;

#[derive(Clone, Debug, Serialize)]
pub struct Layer {
    pub name: String,
    pub operator: String,
    /// Of its result, without the batch axis.
    pub shape: Vec<usize>,
    /// Of its result, where the model states one.
    pub format: Option<Format>,
    /// Of its weights, if it has any and they are quantised.
    pub weights: Option<Format>,
    /// Multiply-accumulates for one sample.
    pub macs: u64,
}

impl Network {
    /// Inputs, then the model's nodes that are not constant, then outputs.
    pub fn layers(&self) -> Vec<Layer> {
        let nodes = self.order().collect_vec();
        let origin = |id: NodeId| (&self[id].name, &self[id].operator);
        nodes.chunk_by(|&a, &b| origin(a) == origin(b)).map(|parts| self.layer(parts)).collect()
    }

    fn layer(&self, parts: &[NodeId]) -> Layer {
        let last = parts[parts.len() - 1];
        let node = &self[last];
        let weights = parts.iter().find_map(|&id| self[id].op.weights());
        let results = node.shape.iter().product::<usize>() as u64;
        Layer {
            name: node.name.clone(),
            operator: node.operator.clone(),
            shape: node.sample_shape().to_vec(),
            format: self.format(last),
            weights: weights.and_then(Weights::format),
            macs: weights.map_or(0, |weights| results * weights.dim().1 as u64),
        }
    }
}
