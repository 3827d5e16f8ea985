//! Streamlining by evaluation: the translation of the source graph into integers.
//!
//! Each tensor of the source becomes a `Tensor`: a view of some nodes' integer codes, and the
//! scalar steps that still lie between a code and its value. Element-wise operations only add
//! steps, and reshapes, slices and concatenations only change the view, which is gathered into a
//! frame when an operation needs one. A quantiser turns the steps into a `Map`, unchanged, so the
//! hardware later finds its thresholds by evaluating the source's own arithmetic. Sums need the
//! steps to be a straight `Line`, which then moves to the far side of the sum.

mod arrangement;
mod blame;
mod error;
mod folds;
mod gather;
mod host;
mod input;
mod joins;
mod ladder;
mod layout;
mod level;
mod line;
mod lookahead;
mod masks;
mod output;
mod pools;
mod quantise;
mod recode;
mod recurrence;
mod softmax;
mod sums;
mod tensor;
mod windows;

use std::collections::{BTreeMap, HashMap};

use network::integer::{Fold, Graph, Node, NodeId, Op, Range};
use network::source::{self, Op as Source};
use network::{Diagnostic, Diagnostics, Network};

use super::edit;
pub use error::error_bound;
use tensor::Tensor;

pub fn streamline(network: &Network, graph: &mut Graph) -> Result<(), Diagnostics> {
    *graph = Translation::new(network, None).run()?.graph;
    Ok(())
}

/// A network on its way to integers.
struct Translation<'a> {
    network: &'a Network,
    /// For the body of a recurrence, the codes that each input takes.
    body_inputs: Option<&'a [Range]>,
    /// And the port of each of its outputs.
    states: BTreeMap<source::NodeId, NodeId>,
    graph: Graph,
    /// The node that is being translated, and its name.
    id: source::NodeId,
    name: &'a str,
    /// For each node so far. A refused node has none, so that its readers do not fail in turn.
    tensors: Vec<Option<Tensor>>,
    /// For each node so far, how far its values may be from the source's.
    errors: Vec<f64>,
    /// How far the present node has moved its operand, to put it on a grid.
    moved: f64,
    claims: HashMap<NodeId, input::Claims>,
    waiting_pools: Vec<pools::Waiting>,
}

impl<'a> Translation<'a> {
    fn new(network: &'a Network, body_inputs: Option<&'a [Range]>) -> Self {
        Self {
            network,
            body_inputs,
            states: BTreeMap::new(),
            graph: Graph::default(),
            id: source::NodeId::default(),
            name: "",
            tensors: Vec::new(),
            errors: Vec::new(),
            moved: 0.0,
            claims: HashMap::new(),
            waiting_pools: Vec::new(),
        }
    }

    fn run(mut self) -> Result<Self, Diagnostics> {
        let (network, mut refusals) = (self.network, Vec::new());
        let mut unread: Vec<_> = network.order().map(|id| network.readers(id).len()).collect();
        for id in network.order() {
            (self.id, self.name, self.moved) = (id, &network[id].name, 0.0);
            let sources = self.operands();
            // Copying its steps at each link would make a long chain take quadratic time.
            let is_link = matches!(network[id].op, Source::Pointwise(_));
            let operands = sources.iter().map(|x| match &mut self.tensors[x.index()] {
                tensor if is_link && unread[x.index()] == 1 => tensor.take(),
                tensor => tensor.clone(),
            });
            let result = match operands.collect::<Option<Vec<_>>>() {
                Some(operands) => self.translate(operands).map(Some),
                None => network[id].op.weights().map(sums::quantised).transpose().map(|_| None),
            };
            let tensor = result.unwrap_or_else(|error| {
                refusals.push(if error.node.is_some() { error } else { error.at(self.name) });
                None
            });
            self.errors.push(tensor.as_ref().map_or(0.0, |tensor| self.error_of(tensor)));
            self.tensors.push(tensor);
            // A softmax's operand stays, for the nodes that look past it.
            if !matches!(network[id].op, Source::Softmax(_)) {
                for operand in network.operands(id) {
                    unread[operand.index()] -= 1;
                    self.tensors[operand.index()].take_if(|_| unread[operand.index()] == 0);
                }
            }
        }
        if refusals.is_empty() {
            edit::remove_unread(&mut self.graph);
            refusals.extend(self.unread_inputs());
        }
        if refusals.is_empty() { Ok(self) } else { Err(Diagnostics(refusals)) }
    }

    /// The present node's operands. A softmax keeps the order of its own, which has fewer ties.
    fn operands(&self) -> Vec<source::NodeId> {
        let operands = self.network.operands(self.id);
        match self.network[self.id].op {
            Source::Fold { axis, fold: Fold::Places(_) } => match self.network[operands[0]].op {
                Source::Softmax(along) if along == axis => self.network.operands(operands[0]),
                _ => operands,
            },
            _ => operands,
        }
    }

    fn translate(&mut self, mut operands: Vec<Tensor>) -> Result<Tensor, Diagnostic> {
        let node = &self.network[self.id];
        let mut x = || operands.remove(0);
        match &node.op {
            Source::Input { format, .. } => self.input(*format),
            Source::Output => self.output(x()),
            Source::Pointwise(functions) => x().through(self.name).followed_by(functions),
            Source::Quantise(quantiser) => self.quantise(x(), quantiser),
            Source::Conv(conv) => self.linear([x()], |this, [x]| this.conv(x, conv)),
            Source::Dense(weights) => self.linear([x()], |this, [x]| this.dense(x, weights)),
            Source::MaxPool(axes) => self.over_image(x(), axes, Self::max_pool),
            Source::SumPool(axes) => {
                self.linear([x()], |this, [x]| this.over_image(x, axes, Self::sum_pool))
            }
            &Source::Combine(join) => self.combine(join, x(), x()),
            &Source::Fold { axis, fold } => self.fold(x(), axis, fold),
            &Source::Softmax(axis) => self.softmax(x(), axis),
            &Source::Concat(axis) => Tensor::concatenated(operands, axis),
            Source::Select { axis, indices } => x().selected(*axis, indices),
            Source::Reshape(shape) => Ok(x().reshaped(shape)),
            Source::Transpose(axes) => Ok(x().transposed(axes)),
            Source::Recurrence(recurrence) => self.recurrence(operands, recurrence),
            Source::Custom(custom) => self.custom(x(), custom),
        }
    }

    /// Appends a node that bears the present one's name, and folds in no other.
    fn append(&mut self, op: Op, operands: &[NodeId]) -> Result<NodeId, Diagnostic> {
        self.append_for(&[], op, operands)
    }

    /// Appends the node that does the present one's work, and that of `sources` before it.
    fn append_core(
        &mut self,
        sources: &[String],
        op: Op,
        operands: &[NodeId],
    ) -> Result<NodeId, Diagnostic> {
        self.append_for(&[sources, &[self.name.into()]].concat(), op, operands)
    }

    /// Appends a node that does the work of the source nodes in `sources`, unless it is there.
    fn append_for(
        &mut self,
        sources: &[String],
        op: Op,
        operands: &[NodeId],
    ) -> Result<NodeId, Diagnostic> {
        let id = match self.twin(&op, operands) {
            Some(twin) => twin,
            None => {
                let (shape, ranges) = self.graph.infer(&op, operands)?;
                let node = Node { name: self.name.into(), sources: Vec::new(), op, shape, ranges };
                let id = self.graph.dag.add_node(node);
                for (position, &operand) in operands.iter().enumerate() {
                    self.graph.dag.add_edge(operand, id, position);
                }
                id
            }
        };
        edit::credit(&mut self.graph.dag[id], sources);
        Ok(id)
    }

    /// Each reader of a view gathers it, and all that do so alike share the hardware.
    fn twin(&self, op: &Op, operands: &[NodeId]) -> Option<NodeId> {
        let is_same = |other: &Op| match (op, other) {
            (Op::Map(a), Op::Map(b)) => a == b,
            (Op::Reorder(a), Op::Reorder(b)) => a == b,
            (Op::Unflatten { rows, columns }, Op::Unflatten { rows: down, columns: across }) => {
                (rows, columns) == (down, across)
            }
            (Op::Concat, Op::Concat) => true,
            _ => false,
        };
        let mut readers = self.graph.dag.neighbors(operands[0]);
        readers.find(|&id| is_same(&self.graph[id].op) && self.graph.operands(id) == operands)
    }
}
