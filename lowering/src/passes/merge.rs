//! Composes neighbouring maps where one costs no more than two, and drops those that change nothing.

use std::sync::Arc;

use itertools::{Itertools, izip};
use network::integer::{Graph, Map, NodeId, Op, Range};
use network::scalar::{self, Step, Table};

use super::edit::{self, operand, sole_reader};
use super::forms;
use super::straighten::straighten;

/// Up to this width, results come from a few thresholds, whatever their function.
const SEARCHED_BITS: u32 = 4;
/// Each merger evaluates the whole function again, so one of more steps than this grows no further.
const MOST_STEPS: usize = 256;

pub fn merge_maps(graph: &mut Graph) {
    for id in graph.order() {
        if !matches!(graph[id].op, Op::Map(_)) {
            continue;
        }
        let mut is_identity = make_affine(graph, id);
        while !is_identity && absorb_operand(graph, id) {
            is_identity = make_affine(graph, id);
        }
        if is_identity && can_drop(graph, id) {
            let source = operand(graph, id);
            let dropped = edit::bypass(graph, id);
            edit::credit(&mut graph.dag[source], &dropped.sources);
        }
    }
}

/// Makes a map affine if it is straight, and returns whether it then changes nothing.
fn make_affine(graph: &mut Graph, id: NodeId) -> bool {
    let Op::Map(map) = &graph[id].op else { return false };
    let Some(lines) = straighten(map, &graph[operand(graph, id)].ranges) else { return false };
    let is_identity = lines.iter().all(|&line| line == (1, 0));
    graph.dag[id].op = Op::Map(edit::affine(lines));
    is_identity
}

/// A window feeds one map, product or pool, so the map after a flatten may have to stay.
fn can_drop(graph: &Graph, map: NodeId) -> bool {
    let feeds_product = |reader| matches!(graph[reader].op, Op::MatVec(_));
    !matches!(graph[operand(graph, map)].op, Op::Window(_))
        || sole_reader(graph, map).is_some_and(feeds_product)
}

/// Makes a map do the work of the map before it too, if nothing else reads that one.
fn absorb_operand(graph: &mut Graph, id: NodeId) -> bool {
    let before = operand(graph, id);
    let (Op::Map(first), Op::Map(second)) = (&graph[before].op, &graph[id].op) else {
        return false;
    };
    let inputs = &graph[operand(graph, before)].ranges;
    // The bounds of a function that turns are not tight, and those after it must still hold.
    let fits = |map: &Map| {
        map.ranges(inputs)
            .is_ok_and(|new| izip!(&graph[id].ranges, new).all(|(old, x)| old.covers(x)))
    };
    let composed =
        sole_reader(graph, before).and_then(|_| compose(first, second, inputs, graph[id].range()));
    let Some(composed) = composed.filter(fits) else { return false };
    // The quantiser names the result, not an offset that joined it.
    let keeps_name = matches!(second, Map::Steps(_));
    let mut absorbed = edit::bypass(graph, before);
    let node = &mut graph.dag[id];
    edit::credit(&mut absorbed, &node.sources);
    (node.op, node.sources) = (Op::Map(composed), absorbed.sources);
    if !keeps_name {
        node.name = absorbed.name;
    }
    true
}

fn compose(first: &Map, second: &Map, inputs: &[Range], results: Range) -> Option<Map> {
    if let (Map::Affine { gain: a, offset: b }, Map::Affine { gain: c, offset: d }) =
        (first, second)
    {
        let terms = izip!(a, b, c, d)
            .map(|(&a, &b, &c, &d)| Some((a.checked_mul(c)?, b.checked_mul(c)?.checked_add(d)?)));
        return terms.collect::<Option<Vec<_>>>().map(edit::affine);
    }
    let [first, second] =
        [first, second].map(|map| (0..inputs.len()).map(|c| edit::steps(map, c)).collect_vec());
    if let Some(tables) = tables(&second) {
        let term = shared_term(&first)?;
        return edited(&tables, |table| {
            Some(Table { first: table.first.checked_sub(term)?, ..table.clone() })
        });
    }
    if let Some(tables) = tables(&first) {
        // An offset is all that leaves an interpolation as it is.
        let interpolates = tables.iter().any(|table| table.shift > 0);
        let steps = second.iter().all_equal_value().ok()?;
        (!interpolates || shared_term(&second).is_some()).then_some(())?;
        let after = |&x: &i32| i32::try_from(scalar::evaluate(steps, x.into()) as i64).ok();
        return edited(&tables, |table| {
            Some(Table { values: table.values.iter().map(after).collect::<Option<_>>()?, ..*table })
        });
    }

    let is_smooth =
        |channels: &[Vec<Step>]| channels.iter().flatten().any(|step| !step.is_monotone());
    let is_worthwhile = if is_smooth(&second) {
        // A line and then one shared table is the cheap form of a curve.
        shared_term(&first).is_some()
    } else {
        let is_small_table =
            is_smooth(&first) && inputs.iter().all(|x| x.span() < forms::SMALL_TABLE);
        results.width() <= SEARCHED_BITS
            || is_small_table && second.iter().all_equal()
            || first
                .iter()
                .all(|steps| scalar::yields_whole(steps, true) && !steps.iter().any(bends))
            || second.iter().all(|steps| keeps_treads(steps))
    };
    let is_short = first.iter().all(|steps| steps.len() <= MOST_STEPS);
    (is_worthwhile && is_short)
        .then(|| Map::Steps(izip!(first, second).map(|(a, b)| join(a, b)).collect()))
}

/// Whether a step can take values off a straight line, other than by clamping them.
fn bends(step: &Step) -> bool {
    !step.is_affine() && !step.is_clamp()
}

/// Whether a rounded line is still one after these steps.
fn keeps_treads(steps: &[Step]) -> bool {
    steps
        .iter()
        .all(|step| matches!(step, Step::Add(_) | Step::Mul(-1.0 | 0.0 | 1.0)) || step.is_clamp())
}

/// What is added to every channel, if nothing else happens.
fn shared_term(channels: &[Vec<Step>]) -> Option<i64> {
    match channels.iter().all_equal_value().ok()?[..] {
        [] => Some(0),
        [Step::Add(term)] => Some(term as i64),
        _ => None,
    }
}

/// Each channel's table, if each is nothing else.
fn tables(channels: &[Vec<Step>]) -> Option<Vec<&Arc<Table>>> {
    let tables = channels.iter().map(|steps| match &steps[..] {
        [Step::Table(table)] => Some(table),
        _ => None,
    });
    tables.collect()
}

/// Neighbouring channels that shared a table still do.
fn edited(tables: &[&Arc<Table>], edit: impl Fn(&Table) -> Option<Table>) -> Option<Map> {
    let mut channels = Vec::new();
    for (count, table) in tables.iter().dedup_with_count() {
        channels.extend(std::iter::repeat_n(vec![Step::Table(Arc::new(edit(table)?))], count));
    }
    Some(Map::Steps(channels))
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
