//! The source graph: what a model computes on real numbers, with no trace of its file format.
//!
//! Shapes are the model's own, with a batch of one. Constants are folded into the operations.

mod batch;
pub mod compose;
mod dump;
pub(crate) mod evaluate;
mod fuse;
mod layers;
mod op;
mod shape;
mod tidy;
mod top_k;
mod weights;

use itertools::Itertools;
use petgraph::Direction;
use petgraph::graph::DiGraph;
use petgraph::visit::EdgeRef;

pub use layers::Layer;
pub use op::{Conv, Functions, Op, Quantiser, Recurrence};
pub use petgraph::graph::NodeIndex as NodeId;
pub use weights::Weights;

use crate::{Diagnostic, Format};

/// An operation and the one tensor that it yields.
#[derive(Clone, Debug)]
pub struct Node {
    /// The model's name for it. The parts of one model node, such as a product and its bias,
    /// share a name and follow each other.
    pub name: String,
    /// The model's name for its kind, such as `Gemm`.
    pub operator: String,
    pub op: Op,
    pub shape: Vec<usize>,
}

impl Node {
    /// The shape of one sample: without the batch axis, if there is one.
    pub fn sample_shape(&self) -> &[usize] {
        match &self.shape[..] {
            [1, sample @ ..] if !sample.is_empty() => sample,
            [] => &[1],
            whole => whole,
        }
    }
}

/// Nodes are only ever appended, so their indices are an order of evaluation.
#[derive(Clone, Debug, Default)]
pub struct Network {
    /// An edge's weight is the position of that operand.
    dag: DiGraph<Node, usize>,
}

impl Network {
    /// Appends a node, if the operation suits its operands.
    pub fn push(
        &mut self,
        name: &str,
        operator: &str,
        op: Op,
        operands: &[NodeId],
    ) -> Result<NodeId, Diagnostic> {
        let shape = op.shape(&self.shapes(operands))?;
        Ok(self.append(Node { name: name.into(), operator: operator.into(), op, shape }, operands))
    }

    fn append(&mut self, node: Node, operands: &[NodeId]) -> NodeId {
        let id = self.dag.add_node(node);
        for (position, &operand) in operands.iter().enumerate() {
            self.dag.add_edge(operand, id, position);
        }
        id
    }

    /// Operands before their readers.
    pub fn order(&self) -> impl DoubleEndedIterator<Item = NodeId> + ExactSizeIterator + use<> {
        self.dag.node_indices()
    }

    /// In the model's order.
    pub fn inputs(&self) -> Vec<NodeId> {
        self.order().filter(|&id| matches!(self[id].op, Op::Input { .. })).collect()
    }

    /// In the model's order.
    pub fn outputs(&self) -> Vec<NodeId> {
        self.order().filter(|&id| matches!(self[id].op, Op::Output)).collect()
    }

    pub fn operands(&self, node: NodeId) -> Vec<NodeId> {
        let edges = self.dag.edges_directed(node, Direction::Incoming);
        edges.sorted_by_key(|edge| *edge.weight()).map(|edge| edge.source()).collect()
    }

    /// One entry for each use, so the reader in `Add(x, x)` is listed twice.
    pub fn readers(&self, node: NodeId) -> Vec<NodeId> {
        self.dag.neighbors_directed(node, Direction::Outgoing).sorted().collect()
    }

    /// The format of the codes behind a node's values, where the model states one.
    pub fn format(&self, mut node: NodeId) -> Option<Format> {
        loop {
            match &self[node].op {
                Op::Input { format, .. } => return *format,
                Op::Quantise(quantiser) => return quantiser.format,
                Op::MaxPool(_)
                | Op::Select { .. }
                | Op::Reshape(_)
                | Op::Transpose(_)
                | Op::Output => {
                    node = self.operands(node)[0];
                }
                _ => return None,
            }
        }
    }

    /// Checks what `push` cannot: that the network as a whole is one that hardware can run.
    pub fn verify(&self) -> Result<(), Diagnostic> {
        if self.inputs().is_empty() || self.outputs().is_empty() {
            return Err(Diagnostic::new(
                "the model has no input or no output",
                "export it again, with example inputs",
            ));
        }
        let is_batched =
            |id: &NodeId| matches!(self[*id].op, Op::Recurrence(_)) && self[*id].shape[0] > 1;
        if let Some(batched) = self.order().find(is_batched) {
            return Err(Diagnostic::new(
                format!("it runs on {} sequences at once", self[batched].shape[0]),
                "export the model with a batch of one, and check its batch_first setting",
            )
            .at(&self[batched].name));
        }
        match self.inputs().into_iter().find(|&id| self.readers(id).is_empty()) {
            Some(unread) => Err(Diagnostic::new(
                "no output depends on this input",
                "remove the input from the model",
            )
            .at(&self[unread].name)),
            None => Ok(()),
        }
    }

    fn shapes(&self, nodes: &[NodeId]) -> Vec<&[usize]> {
        nodes.iter().map(|&id| &self[id].shape[..]).collect()
    }
}

impl std::ops::Index<NodeId> for Network {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.dag[node]
    }
}
