//! The invariants of the integer graph. Whatever passes can be interpreted without a panic or an
//! overflow, wherever it came from.
//!
//! - The graph is acyclic, and lists each of its inputs and outputs once.
//! - Operands are numbered from 0, and suit their operation. Nothing reads an output.
//! - Each shape is the inferred one, and each range covers the inferred one.
//! - No code or partial sum is over 2^53 in magnitude.
//! - A port describes its node's codes, and a host can apply it.

use itertools::Itertools;
use ndarray::ArrayD;
use petgraph::Direction;

use super::infer::{check_size, code, malformed};
use super::{Graph, Node, NodeId, Op, Port};
use crate::scalar::Rounding;
use crate::{Diagnostic, limits};

impl Graph {
    pub fn verify(&self) -> Result<(), Diagnostic> {
        let order = self.order();
        require(order.len() == self.dag.node_count(), "it has a cycle")?;
        self.verify_list(&self.inputs, |op| matches!(op, Op::Input(_)))?;
        self.verify_list(&self.outputs, |op| matches!(op, Op::Output(_)))?;
        order.into_iter().try_for_each(|id| self.verify_node(id).map_err(|e| e.at(&self[id].name)))
    }

    fn verify_list(&self, list: &[NodeId], belongs: fn(&Op) -> bool) -> Result<(), Diagnostic> {
        let nodes = self.dag.node_indices().filter(|&id| belongs(&self[id].op));
        let complete = nodes.eq(list.iter().copied().sorted());
        require(complete && !list.is_empty(), "its inputs and outputs are not listed once each")
    }

    fn verify_node(&self, id: NodeId) -> Result<(), Diagnostic> {
        let node = &self[id];
        let operands = self.operands(id);
        let positions = self.dag.edges_directed(id, Direction::Incoming).map(|e| *e.weight());
        require(positions.sorted().eq(0..operands.len()), "operands are misnumbered")?;
        check_size(node.shape.rows, node.shape.columns, &[node.shape.channels])?;
        require(node.ranges.len() == node.shape.channels, "a channel has no range")?;
        for range in &node.ranges {
            require(code(range.min.into())? <= code(range.max.into())?, "a range is empty")?;
        }
        if let Op::Input(port) = &node.op {
            require(operands.is_empty(), "an input has an operand")?;
            return verify_input(port, node);
        }
        if let Op::Output(port) = &node.op {
            require(self.readers(id).is_empty(), "an output has a reader")?;
            verify_port(port, node)?;
        }
        let (shape, ranges) = self.infer(&node.op, &operands)?;
        require(shape == node.shape, "a shape does not follow from the operands")?;
        let sound = node.ranges.iter().zip(ranges).all(|(stated, proven)| stated.covers(proven));
        require(sound, "a range does not follow from the operands")
    }
}

fn verify_input(port: &Port, node: &Node) -> Result<(), Diagnostic> {
    use Rounding::{Ceil, Floor, HalfAway, HalfEven};
    require(node.ranges.iter().all_equal(), "an input's channels differ in range")?;
    require(port.scale.iter().all(|&scale| scale != 0.0), "an input's scale is zero")?;
    let known = matches!(port.rounding, HalfEven | HalfAway | Floor | Ceil);
    require(known, "no host applies an input's rounding")?;
    verify_port(port, node)
}

fn verify_port(port: &Port, node: &Node) -> Result<(), Diagnostic> {
    let holds_frame =
        |shape| limits::product(shape, limits::GATHERED) == Some(node.shape.elements());
    require(
        holds_frame(&port.shape) && holds_frame(&port.model_shape),
        "a port's shape is not its node's",
    )?;
    let is_permutation = port.order.iter().copied().sorted().eq(0..port.shape.len());
    require(is_permutation, "a port's order is no permutation of its axes")?;
    let fits = |array: &ArrayD<f64>| {
        array.broadcast(&port.shape[..]).is_some() && array.iter().all(|x| x.is_finite())
    };
    require(fits(&port.scale) && fits(&port.offset), "a port's scale or offset does not fit it")
}

fn require(holds: bool, otherwise: &str) -> Result<(), Diagnostic> {
    if holds { Ok(()) } else { Err(malformed(otherwise)) }
}
