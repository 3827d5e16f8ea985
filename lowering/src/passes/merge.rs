//! Composes neighbouring maps, and drops those that change nothing.

use itertools::{Itertools, izip};
use network::integer::{Graph, Map, NodeId, Op};
use network::scalar::{self, Step};

use super::edit::{self, operand, sole_reader};
use super::straighten::straighten;

/// The hardware for steps grows with the span of their results, so only a small gain joins them.
const MERGED_GAIN: u64 = 2;

pub fn merge_maps(graph: &mut Graph) {
    for id in graph.order() {
        if !matches!(graph[id].op, Op::Map(_)) {
            continue;
        }
        absorb_operand(graph, id);
        let source = operand(graph, id);
        let Op::Map(map) = &graph[id].op else { continue };
        let Some(lines) = straighten(map, &graph[source].ranges) else { continue };
        let is_identity = lines.iter().all(|&line| line == (1, 0));
        graph.dag[id].op = Op::Map(edit::affine(lines));
        if is_identity && can_drop(graph, id) {
            let dropped = edit::bypass(graph, id);
            graph.dag[source].sources.extend(dropped.sources);
        }
    }
}

/// A window feeds one map, product or pool, so the map after a flatten may have to stay.
fn can_drop(graph: &Graph, map: NodeId) -> bool {
    let feeds_product = |reader| matches!(graph[reader].op, Op::MatVec(_));
    !matches!(graph[operand(graph, map)].op, Op::Window(_))
        || sole_reader(graph, map).is_some_and(feeds_product)
}

/// Makes a map do the work of the map before it too, if nothing else reads that one.
fn absorb_operand(graph: &mut Graph, id: NodeId) {
    let before = operand(graph, id);
    let (Op::Map(first), Op::Map(second)) = (&graph[before].op, &graph[id].op) else { return };
    let fits = |map: &Map| map.ranges(&graph[operand(graph, before)].ranges).is_ok();
    let composed = sole_reader(graph, before).and_then(|_| compose(first, second)).filter(fits);
    let Some(composed) = composed else { return };
    // The quantiser names the result, not an offset that joined it.
    let keeps_name = matches!(second, Map::Steps(_));
    let absorbed = edit::bypass(graph, before);
    let node = &mut graph.dag[id];
    node.op = Op::Map(composed);
    node.sources = absorbed.sources.iter().chain(&node.sources).unique().cloned().collect();
    if !keeps_name {
        node.name = absorbed.name;
    }
}

fn compose(first: &Map, second: &Map) -> Option<Map> {
    match (first, second) {
        (Map::Affine { gain: a, offset: b }, Map::Affine { gain: c, offset: d }) => {
            let terms = izip!(a, b, c, d).map(|(&a, &b, &c, &d)| {
                Some((a.checked_mul(c)?, b.checked_mul(c)?.checked_add(d)?))
            });
            terms.collect::<Option<Vec<_>>>().map(edit::affine)
        }
        (_, Map::Affine { gain, .. }) if gain.iter().any(|x| x.unsigned_abs() > MERGED_GAIN) => {
            None
        }
        _ => {
            Some(Map::Steps(izip!(steps(first), steps(second)).map(|(a, b)| join(a, b)).collect()))
        }
    }
}

fn steps(map: &Map) -> Vec<Vec<Step>> {
    match map {
        Map::Steps(steps) => steps.clone(),
        Map::Affine { gain, offset } => izip!(gain, offset)
            .map(|(&gain, &offset)| {
                scalar::effective([Step::Mul(gain as f64), Step::Add(offset as f64)])
            })
            .collect(),
    }
}

fn join(mut first: Vec<Step>, mut second: Vec<Step>) -> Vec<Step> {
    // The value at the seam is whole, so whole terms on either side of it add exactly.
    if let (Some(Step::Add(a)), Some(Step::Add(b))) = (first.last(), second.first_mut())
        && b.fract() == 0.0
    {
        *b += a;
        first.pop();
    }
    scalar::effective(first.into_iter().chain(second))
}
