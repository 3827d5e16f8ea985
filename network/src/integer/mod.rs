//! The integer graph: what the hardware computes, with no trace of how.
//!
//! Every tensor is `rows x columns x channels` of integer codes, channels innermost.

mod dump;
mod geometry;
mod infer;
mod op;
mod range;
mod reference;
mod reorder;
mod verify;

use petgraph::Direction;
use petgraph::stable_graph::StableDiGraph;
use petgraph::visit::EdgeRef;
use serde::{Deserialize, Serialize};

pub use op::{Axis, Fold, Groups, Map, MatVec, Op, Port, Recurrence, Reduce, Window};
pub use petgraph::stable_graph::NodeIndex as NodeId;
pub use range::Range;
pub use reference::{Codes, Reference};
pub use reorder::{Reorder, factorise};

pub use crate::scalar::Combine;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    pub rows: usize,
    pub columns: usize,
    pub channels: usize,
}

impl Shape {
    pub fn pixels(self) -> usize {
        self.rows * self.columns
    }

    pub fn elements(self) -> usize {
        self.pixels() * self.channels
    }
}

/// An operation and the one tensor that it yields.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    /// The source layer that this node stands for. Several nodes may share one.
    pub name: String,
    /// Every source node that was folded into this one.
    pub sources: Vec<String>,
    pub op: Op,
    pub shape: Shape,
    /// For each channel, bounds that hold for every legal input.
    pub ranges: Vec<Range>,
}

impl Node {
    /// Bounds over all channels.
    pub fn range(&self) -> Range {
        self.ranges.iter().copied().reduce(Range::union).unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Graph {
    /// An edge's weight is the position of that operand.
    pub dag: StableDiGraph<Node, usize>,
    /// The `Input` nodes, in the model's order.
    pub inputs: Vec<NodeId>,
    /// The `Output` nodes, in the model's order.
    pub outputs: Vec<NodeId>,
}

impl Graph {
    pub fn operands(&self, node: NodeId) -> Vec<NodeId> {
        let mut edges: Vec<_> = self.dag.edges_directed(node, Direction::Incoming).collect();
        edges.sort_by_key(|edge| *edge.weight());
        edges.iter().map(EdgeRef::source).collect()
    }

    /// One entry for each use, so the reader in `Add(x, x)` is listed twice.
    pub fn readers(&self, node: NodeId) -> Vec<NodeId> {
        let mut readers: Vec<_> = self.dag.neighbors_directed(node, Direction::Outgoing).collect();
        readers.sort();
        readers
    }

    /// Operands before their readers, in the same order on every run. Empty if there is a cycle.
    pub fn order(&self) -> Vec<NodeId> {
        petgraph::algo::toposort(&self.dag, None).unwrap_or_default()
    }
}

impl std::ops::Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.dag[node]
    }
}
