//! Surgery on the integer graph, and the small maps that several passes build.

use itertools::Itertools;
use network::integer::{Graph, Map, Node, NodeId, Op, Range};
use network::scalar::{self, Step};
use petgraph::Direction;
use petgraph::visit::EdgeRef;

/// The node's reader, if it has exactly one use.
pub fn sole_reader(graph: &Graph, id: NodeId) -> Option<NodeId> {
    graph.readers(id).into_iter().exactly_one().ok()
}

/// The first operand of a node that is not an input.
pub fn operand(graph: &Graph, id: NodeId) -> NodeId {
    graph.operands(id)[0]
}

/// Puts a map, named after `id`, between it and all its readers. Ranges are left to the analysis.
pub fn insert_after(graph: &mut Graph, id: NodeId, map: Map) {
    let Node { name, shape, .. } = &graph[id];
    let node = Node {
        name: name.clone(),
        sources: vec![],
        op: Op::Map(map),
        shape: *shape,
        ranges: vec![],
    };
    let inserted = graph.dag.add_node(node);
    redirect(graph, id, inserted);
    graph.dag.add_edge(id, inserted, 0);
}

/// Puts a node between `reader` and its only operand.
pub fn insert_before(graph: &mut Graph, reader: NodeId, node: Node) -> NodeId {
    let source = operand(graph, reader);
    let inserted = graph.dag.add_node(node);
    let edge = graph.dag.find_edge(source, reader).expect("an operand has an edge");
    graph.dag.remove_edge(edge);
    graph.dag.add_edge(source, inserted, 0);
    graph.dag.add_edge(inserted, reader, 0);
    inserted
}

/// Takes out a node of one operand, whose readers then read that operand.
pub fn bypass(graph: &mut Graph, id: NodeId) -> Node {
    redirect(graph, id, operand(graph, id));
    graph.dag.remove_node(id).expect("the node is in the graph")
}

/// Removes every node on which no output depends, but for the inputs.
pub fn remove_unread(graph: &mut Graph) {
    for id in graph.order().into_iter().rev() {
        let is_port = matches!(graph[id].op, Op::Input(_) | Op::Output(_));
        if !is_port && graph.readers(id).is_empty() {
            graph.dag.remove_node(id);
        }
    }
}

/// Notes that a node does the work of these source nodes too. Repeats go when the pass ends.
pub fn credit(node: &mut Node, sources: &[String]) {
    node.sources.extend_from_slice(sources);
}

fn redirect(graph: &mut Graph, from: NodeId, to: NodeId) {
    let edges = graph.dag.edges_directed(from, Direction::Outgoing);
    for (edge, reader, position) in edges.map(|e| (e.id(), e.target(), *e.weight())).collect_vec() {
        graph.dag.remove_edge(edge);
        graph.dag.add_edge(to, reader, position);
    }
}

/// From each channel's `(gain, offset)`.
pub fn affine(terms: impl IntoIterator<Item = (i64, i64)>) -> Map {
    let (gain, offset) = terms.into_iter().unzip();
    Map::Affine { gain, offset }
}

/// One channel's function as steps.
pub fn steps(map: &Map, channel: usize) -> Vec<Step> {
    match map {
        Map::Steps(steps) => steps[channel].clone(),
        Map::Affine { gain, offset } => {
            scalar::effective([Step::Mul(gain[channel] as f64), Step::Add(offset[channel] as f64)])
        }
    }
}

/// The `(gain, offset)` that turns a range upside down, if asked to. It is its own inverse, and it
/// is how a max pool takes a minimum.
pub fn mirror(range: Range, upside_down: bool) -> (i64, i64) {
    if upside_down { (-1, range.min + range.max) } else { (1, 0) }
}
