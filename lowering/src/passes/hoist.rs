//! Moves a map from after a max pool to before it.
//!
//! A rising function of a maximum is the maximum of that function. A falling one is its minimum,
//! which the same pool takes if the channel is mirrored on the way in and on the way out.

use itertools::Itertools;
use network::Diagnostic;
use network::integer::{Graph, NodeId, Op, Reduce};

use super::edit::{self, operand, sole_reader};
use super::ranges;

pub fn hoist_maps(graph: &mut Graph) -> Result<(), Diagnostic> {
    while let Some(hoist) = graph.order().into_iter().find_map(|id| Hoist::of(graph, id)) {
        let mirrors = graph[hoist.map].ranges.iter().zip(&hoist.falls);
        let mirror = edit::affine(mirrors.map(|(&range, &falls)| edit::mirror(range, falls)));
        let map = edit::bypass(graph, hoist.map);
        let hoisted = edit::insert_before(graph, operand(graph, hoist.pool), map);
        if hoist.falls.contains(&true) {
            edit::insert_after(graph, hoisted, mirror.clone());
            edit::insert_after(graph, hoist.pool, mirror);
        }
        ranges::analyse(graph)?;
    }
    Ok(())
}

struct Hoist {
    map: NodeId,
    pool: NodeId,
    /// For each channel.
    falls: Vec<bool>,
}

impl Hoist {
    /// The move of whatever follows `pool`, if it narrows the pool or saves a map.
    fn of(graph: &Graph, pool: NodeId) -> Option<Self> {
        let map = sole_reader(graph, pool)?;
        let (Op::Reduce(Reduce::Max), Op::Map(function)) = (&graph[pool].op, &graph[map].op) else {
            return None;
        };
        let source = operand(graph, operand(graph, pool));
        // The map is about to meet the codes that lose, too.
        let channels = graph[source].ranges.iter().enumerate();
        if !channels.clone().all(|(c, &x)| function.is_monotone(c, x)) {
            return None;
        }
        let falls = channels
            .map(|(c, x)| function.apply(c, x.min) > function.apply(c, x.max))
            .collect_vec();
        let merges = matches!(graph[source].op, Op::Map(_))
            && sole_reader(graph, source).is_some()
            && !falls.contains(&true);
        let (before, after) = (graph[pool].range().width(), graph[map].range().width());
        (after < before || after == before && merges).then_some(Self { map, pool, falls })
    }
}
