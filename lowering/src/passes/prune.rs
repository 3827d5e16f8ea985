//! Removes channels that are constant or unread.
//!
//! Most operations but a full matrix product keep channels apart, so the products cut the graph into
//! regions that each carry one set of channels. A window repeats that set once for each tap, and an
//! unflatten's operand once for each pixel, so channel `c` of any node is channel `c % n` of its
//! region's `n`. A channel leaves a whole region at once, which keeps forks and joins in step.
//! A region keeps all its channels if a port carries them, or if some other operation mixes them.

use std::collections::BTreeMap;

use itertools::Itertools;
use ndarray::{Array2, Axis};
use network::Diagnostic;
use network::integer::{Graph, Groups, Map, MatVec, NodeId, Op, Range};
use petgraph::unionfind::UnionFind;
use petgraph::visit::{EdgeRef, IntoEdgeReferences, NodeIndexable};

use super::{edit, ports, ranges};

pub fn prune_channels(graph: &mut Graph) -> Result<(), Diagnostic> {
    // Dropping a row can leave a column unread, and dropping a column can leave a row constant.
    while let Some(regions) = Regions::with_dead_channels(graph) {
        for id in graph.order() {
            prune_node(graph, id, &regions);
        }
        ranges::analyse(graph)?;
    }
    Ok(())
}

struct Regions {
    membership: UnionFind<NodeId>,
    /// For each region's representative, which of its channels matter.
    live: BTreeMap<NodeId, Vec<bool>>,
    /// For each product, its operand before any rewriting.
    operands: BTreeMap<NodeId, NodeId>,
}

impl Regions {
    fn with_dead_channels(graph: &Graph) -> Option<Self> {
        let mut membership = UnionFind::new(graph.dag.node_bound());
        let mut operands = BTreeMap::new();
        for edge in graph.dag.edge_references() {
            if full_product(graph, edge.target()).is_some() {
                operands.insert(edge.target(), edge.source());
            } else {
                membership.union(edge.source(), edge.target());
            }
        }
        let members = graph.dag.node_indices().into_group_map_by(|&id| membership.find(id));
        let live = members.iter().map(|(&region, nodes)| (region, live_channels(graph, nodes)));
        let regions = Self { live: live.collect(), membership, operands };
        regions.live.values().flatten().contains(&false).then_some(regions)
    }

    /// Which of a node's `channels` stay.
    fn kept(&self, id: NodeId, channels: usize) -> Vec<usize> {
        let live = &self.live[&self.membership.find(id)];
        (0..channels).filter(|channel| live[channel % live.len()]).collect()
    }
}

fn full_product(graph: &Graph, id: NodeId) -> Option<&Array2<i32>> {
    match &graph[id].op {
        Op::MatVec(MatVec { weights, groups: None }) => Some(weights),
        _ => None,
    }
}

/// Whether a node can do without any one of its channels.
fn can_lose_channels(graph: &Graph, id: NodeId) -> bool {
    match &graph[id].op {
        Op::Window(_) | Op::Unflatten { .. } | Op::Map(_) | Op::Reduce(_) => true,
        Op::MatVec(MatVec { weights, groups }) => {
            groups.is_none_or(|groups| groups == Groups { count: weights.nrows(), channels: 1 })
        }
        Op::Combine(_) => graph.operands(id).iter().map(|&x| graph[x].shape).all_equal(),
        _ => false,
    }
}

/// A channel lives if a product gives it some weight where it varies.
fn live_channels(graph: &Graph, region: &[NodeId]) -> Vec<bool> {
    if !region.iter().all(|&id| can_lose_channels(graph, id)) {
        return vec![true];
    }
    let count = region.iter().map(|&id| graph[id].shape.channels).fold(0, num_integer::gcd);
    let mut live = vec![false; count];
    for &id in region {
        for reader in graph.readers(id) {
            let Some(weights) = full_product(graph, reader) else { continue };
            for (column, range) in graph[id].ranges.iter().enumerate() {
                live[column % count] |=
                    range.span() > 0 && weights.column(column).iter().any(|&weight| weight != 0);
            }
        }
    }
    // A stream needs a channel, even if only to pace the frames.
    live[0] |= !live.contains(&true);
    live
}

fn prune_node(graph: &mut Graph, id: NodeId, regions: &Regions) {
    let kept = regions.kept(id, graph[id].shape.channels);
    if let Some(&operand) = regions.operands.get(&id) {
        let inputs = graph[operand].ranges.clone();
        let columns = regions.kept(operand, inputs.len());
        if let Op::MatVec(matvec) = &mut graph.dag[id].op {
            let bias = prune_matrix(matvec, &kept, &columns, &inputs);
            add_bias(graph, id, bias);
        }
    }
    match &mut graph.dag[id].op {
        Op::Map(Map::Steps(steps)) => *steps = select(steps, &kept),
        Op::Map(Map::Affine { gain, offset }) => {
            (*gain, *offset) = (select(gain, &kept), select(offset, &kept));
        }
        Op::MatVec(MatVec { weights, groups: Some(groups) }) if kept.len() < weights.nrows() => {
            *weights = weights.select(Axis(0), &kept).as_standard_layout().into_owned();
            groups.count = kept.len();
        }
        _ => {}
    }
}

/// Keeps these rows and columns, and returns what the other columns added to each row.
fn prune_matrix(
    matvec: &mut MatVec,
    rows: &[usize],
    columns: &[usize],
    inputs: &[Range],
) -> Vec<i64> {
    let dropped = (0..inputs.len()).filter(|c| columns.binary_search(c).is_err()).collect_vec();
    let weights = &matvec.weights;
    let bias = |row| dropped.iter().map(|&c| i64::from(weights[[row, c]]) * inputs[c].min).sum();
    let bias = rows.iter().copied().map(bias).collect();
    if weights.dim() != (rows.len(), columns.len()) {
        let kept = weights.select(Axis(0), rows).select(Axis(1), columns);
        matvec.weights = kept.as_standard_layout().into_owned();
    }
    bias
}

fn add_bias(graph: &mut Graph, product: NodeId, bias: Vec<i64>) {
    if bias.iter().all(|&term| term == 0) {
        return;
    }
    let readers = graph.readers(product);
    if readers.iter().any(|&reader| !matches!(graph[reader].op, Op::Output(_))) {
        return edit::insert_after(graph, product, edit::affine(bias.into_iter().map(|b| (1, b))));
    }
    for reader in readers {
        if let Op::Output(port) = &mut graph.dag[reader].op {
            ports::add_bias(port, &bias);
        }
    }
}

fn select<T: Clone>(items: &[T], kept: &[usize]) -> Vec<T> {
    kept.iter().map(|&index| items[index].clone()).collect()
}
