//! Streamlining by evaluation: the translation of the source graph into integers.
//!
//! Each tensor of the source becomes a `Stream`: a node's integer codes, a view of them, and the
//! scalar steps that still lie between a code and its value. Element-wise operations only add
//! steps, and reshapes only change the view. A quantiser turns the steps into a `Map`, unchanged,
//! so the hardware later finds its thresholds by evaluating the source's own arithmetic. Sums need
//! the steps to be a straight `Line`, which then moves to the far side of the sum.

mod arrangement;
mod blame;
mod host;
mod input;
mod ladder;
mod layout;
mod line;
mod output;
mod stream;
mod sums;
mod windows;

use network::integer::{Graph, Node, NodeId, Op};
use network::source::{self, Op as Source};
use network::{Diagnostic, Diagnostics, Network};

use stream::Stream;

pub fn streamline(network: &Network, graph: &mut Graph) -> Result<(), Diagnostics> {
    let mut errors = Vec::new();
    // `None` marks a tensor whose node was refused, so that its readers do not fail in turn.
    let mut streams: Vec<Option<Stream>> = Vec::new();
    for id in network.order() {
        let node = &network[id];
        let operands = network.operands(id).into_iter().map(|x| streams[x.index()].clone());
        let mut layer = Layer { graph, network, id, name: &node.name };
        let result = match operands.collect::<Option<Vec<_>>>() {
            Some(operands) => layer.translate(operands).map(Some),
            None => node.op.weights().map(sums::quantised).transpose().map(|_| None),
        };
        streams.push(result.unwrap_or_else(|error| {
            errors.push(if error.node.is_some() { error } else { error.at(&node.name) });
            None
        }));
    }
    if errors.is_empty() { Ok(()) } else { Err(Diagnostics(errors)) }
}

/// The translation of one node of the source.
struct Layer<'a> {
    graph: &'a mut Graph,
    network: &'a Network,
    id: source::NodeId,
    name: &'a str,
}

impl Layer<'_> {
    fn translate(&mut self, operands: Vec<Stream>) -> Result<Stream, Diagnostic> {
        let node = &self.network[self.id];
        let mut operands = operands.into_iter();
        let mut x = || operands.next().expect("a verified node has its operands");
        match &node.op {
            Source::Input { format, .. } => self.input(*format),
            Source::Output => self.output(x(), node.sample_shape()),
            Source::Pointwise(functions) => x().through(self.name).followed_by(functions),
            Source::Quantise(quantiser) => self.quantise(x(), quantiser),
            Source::Conv(conv) => self.conv(x(), conv),
            Source::Dense(weights) => self.dense(x(), weights),
            Source::MaxPool(axes) => self.max_pool(x(), axes),
            Source::Combine(network::scalar::Combine::Add) => self.add(x(), x()),
            Source::Reshape(shape) => Ok(x().viewed(|layout| layout.reshaped(shape))),
            Source::Transpose(axes) => Ok(x().viewed(|layout| layout.transposed(axes))),
            _ => Err(Diagnostic::internal("no importer yields this operation")),
        }
    }

    /// Appends a node that bears this layer's name, and folds in no other.
    fn append(&mut self, op: Op, operands: &[NodeId]) -> Result<NodeId, Diagnostic> {
        self.append_for(Vec::new(), op, operands)
    }

    /// Appends a node that does the work of the source nodes in `sources`.
    fn append_for(
        &mut self,
        sources: Vec<String>,
        op: Op,
        operands: &[NodeId],
    ) -> Result<NodeId, Diagnostic> {
        let (shape, ranges) = self.graph.infer(&op, operands)?;
        let id =
            self.graph.dag.add_node(Node { name: self.name.into(), sources, op, shape, ranges });
        for (position, &operand) in operands.iter().enumerate() {
            self.graph.dag.add_edge(operand, id, position);
        }
        Ok(id)
    }
}
