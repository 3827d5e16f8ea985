//! Range analysis: each operation's shape and bounds, from those of its operands.

use itertools::{Itertools, iproduct};

use super::{
    Combine, Fold, Graph, Groups, Map, MatVec, Node, NodeId, Op, Range, Recurrence, Reduce,
    Reorder, Shape, Window,
};
use crate::scalar::{self, Step, Survey};
use crate::{Custom, Diagnostic, limits};

/// A function that may turn is surveyed in this many pieces, which tightens its bounds.
const PIECES: i64 = 256;

type Inferred<T> = Result<T, Diagnostic>;

impl Graph {
    /// The shape and the tightest ranges of an operation on nodes of this graph. Success proves
    /// that the operation suits its operands, and that no step of it overflows.
    pub fn infer(&self, op: &Op, operands: &[NodeId]) -> Inferred<(Shape, Vec<Range>)> {
        let nodes = operands.iter().map(|&id| &self[id]).collect_vec();
        let (frame, ranges) = match (op, &nodes[..]) {
            (Op::Output(_), [x]) => (x.shape, x.ranges.clone()),
            (Op::Window(window), [x]) => gather(*window, x)?,
            (&Op::Unflatten { rows, columns }, [x]) => unflatten(rows, columns, x)?,
            (Op::MatVec(matvec), [x]) => (x.shape, multiply(matvec, &x.ranges)?),
            (Op::Map(map), [x]) => (x.shape, map.ranges(&x.ranges)?),
            (Op::Reduce(Reduce::Max), [x]) => (x.shape, self.maxima(operands[0])?),
            (Op::Reduce(Reduce::Sum), [x]) => (x.shape, self.sums(operands[0])?),
            (&Op::Combine(join), [a, b]) => (a.shape, combine(join, a, b)?),
            (&Op::Fold(kind), [x]) => (x.shape, fold(kind, &x.ranges)?),
            (Op::Concat, [first, _, ..]) if have_same_pixels(&nodes) => {
                (first.shape, nodes.iter().flat_map(|x| x.ranges.iter().copied()).collect())
            }
            (Op::Reorder(order), [x]) => (order.frame, reorder(order, x)?),
            (Op::Recurrence(recurrence), [first, ..]) if have_same_pixels(&nodes) => {
                (first.shape, recur(recurrence, &nodes)?)
            }
            (Op::Custom(layer), [x]) => (x.shape, custom(layer, x)?),
            _ => return Err(malformed("the operands do not suit the operation")),
        };
        let shape = Shape { channels: ranges.len(), ..frame };
        check_size(shape.rows, shape.columns, &[shape.channels])?;
        Ok((shape, ranges))
    }

    /// The window whose taps a reduction folds, and what that slides over.
    fn pooled(&self, taps: NodeId) -> Inferred<(Window, &Node)> {
        match (&self[taps].op, &self.operands(taps)[..]) {
            (&Op::Window(window), &[source]) => Ok((window, &self[source])),
            _ => Err(malformed("a reduction does not follow a window")),
        }
    }

    fn sums(&self, taps: NodeId) -> Inferred<Vec<Range>> {
        let (channels, taps) = (self.pooled(taps)?.1.shape.channels, &self[taps].ranges);
        (0..channels).map(|c| sum(taps[c..].iter().step_by(channels).map(|&x| (1, x)))).collect()
    }

    fn maxima(&self, taps: NodeId) -> Inferred<Vec<Range>> {
        let (window, Node { shape, ranges, .. }) = self.pooled(taps)?;
        let padded = window.meets_padding(*shape);
        let never_empty = window.rows.always_meets_data(shape.rows)
            && window.columns.always_meets_data(shape.columns);
        let maximum = |&Range { min, max }: &Range| Range {
            min: if never_empty { min } else { min.min(window.fill) },
            max: if padded { max.max(window.fill) } else { max },
        };
        Ok(ranges.iter().map(maximum).collect())
    }
}

impl Map {
    /// The bounds of each channel's result, given those of its operand.
    pub fn ranges(&self, operand: &[Range]) -> Inferred<Vec<Range>> {
        let channels = match self {
            Self::Steps(steps) => [steps.len(); 2],
            Self::Affine { gain, offset } => [gain.len(), offset.len()],
        };
        if channels != [operand.len(); 2] {
            return Err(malformed("a map lacks a function for each channel"));
        }
        let mut ranges: Vec<Range> = Vec::new();
        for (c, &x) in operand.iter().enumerate() {
            ranges.push(match self {
                Self::Steps(steps) if c > 0 && x == operand[c - 1] && steps[c] == steps[c - 1] => {
                    ranges[c - 1]
                }
                Self::Steps(steps) => bounds(&steps[c], x)?,
                Self::Affine { gain, offset } => {
                    let [a, b] = [x.min, x.max].map(|x| {
                        let product = code(i128::from(gain[c]) * i128::from(x))?;
                        code(i128::from(product) + i128::from(offset[c]))
                    });
                    Range::between(a?, b?)
                }
            });
        }
        Ok(ranges)
    }

    /// Whether a channel's function is proven never to turn on these operands.
    pub fn is_monotone(&self, channel: usize, x: Range) -> bool {
        match self {
            Self::Steps(steps) => {
                Survey::of(&steps[channel], x.min as f64, x.max as f64).is_monotone()
            }
            Self::Affine { .. } => true,
        }
    }
}

fn bounds(steps: &[Step], x: Range) -> Inferred<Range> {
    let not_finite = || {
        Diagnostic::new(
            "an intermediate value is not a finite number",
            "check the scales and normalisation constants of this layer",
        )
    };
    if !steps.iter().all(Step::is_valid) {
        return Err(not_finite());
    }
    if !scalar::yields_whole(steps, true) {
        return Err(malformed("a map's result may not be whole"));
    }
    let [first, last] = [x.min, x.max].map(|end| {
        let finite = |value, step: &Step| Some(step.apply(value)).filter(|next| next.is_finite());
        code(steps.iter().try_fold(end as f64, finite).ok_or_else(not_finite)? as i128)
    });
    let mut bounds = Range::between(first?, last?);
    let survey = |low: i64, high: i64| Survey::of(steps, low as f64, high as f64);
    if !survey(x.min, x.max).is_monotone() {
        let size = (x.max - x.min) / PIECES + 1;
        for low in (x.min..=x.max).step_by(size as usize) {
            let Survey { low, high, .. } = survey(low, x.max.min(low + size - 1));
            bounds = bounds.union(Range::between(code(low as i128)?, code(high as i128)?));
        }
    }
    Ok(bounds)
}

fn gather(window: Window, x: &Node) -> Inferred<(Shape, Vec<Range>)> {
    let Window { rows: down, columns: across, fill } = window;
    let (Some(rows), Some(columns)) =
        (down.positions(x.shape.rows), across.positions(x.shape.columns))
    else {
        return Err(malformed("a window does not fit its frame"));
    };
    check_size(rows, columns, &[down.kernel, across.kernel, x.shape.channels])?;
    let fill = Range::between(code(fill.into())?, fill);
    let taps = iproduct!(0..down.kernel, 0..across.kernel).flat_map(|(row, column)| {
        let data = down.tap_meets_data(row, x.shape.rows)
            && across.tap_meets_data(column, x.shape.columns);
        let padding = down.tap_meets_padding(row, x.shape.rows)
            || across.tap_meets_padding(column, x.shape.columns);
        x.ranges.iter().map(move |&range| match (data, padding) {
            (false, _) => fill,
            (true, true) => range.union(fill),
            (true, false) => range,
        })
    });
    Ok((Shape { rows, columns, ..x.shape }, taps.collect()))
}

fn unflatten(rows: usize, columns: usize, x: &Node) -> Inferred<(Shape, Vec<Range>)> {
    let divides = |&pixels: &usize| x.shape.pixels() == 1 && x.ranges.len().is_multiple_of(pixels);
    let channels = (rows.checked_mul(columns).filter(divides))
        .and_then(|pixels| x.ranges.len().checked_div(pixels))
        .ok_or_else(|| malformed("an unflatten's operand is not one pixel that fills its frame"))?;
    let over_pixels = |c| x.ranges[c..].iter().step_by(channels).copied().reduce(Range::union);
    Ok((Shape { rows, columns, channels }, (0..channels).filter_map(over_pixels).collect()))
}

fn multiply(matvec: &MatVec, operand: &[Range]) -> Inferred<Vec<Range>> {
    let (rows, columns) = matvec.weights.dim();
    let Groups { count, channels } = matvec.groups.unwrap_or(Groups { count: 1, channels: 1 });
    let divides = count > 0 && channels > 0 && rows % count == 0 && columns % channels == 0;
    if !divides || columns.checked_mul(count) != Some(operand.len()) {
        return Err(malformed("a matrix lacks a column for each channel"));
    }
    let rows = matvec.weights.rows().into_iter().enumerate().map(|(row, weights)| {
        let terms = weights.iter().enumerate();
        sum(terms.map(|(column, &weight)| (weight, operand[matvec.channel(row, column)])))
    });
    rows.collect()
}

/// Of terms that each have a weight.
fn sum(terms: impl Iterator<Item = (i32, Range)>) -> Inferred<Range> {
    let (mut min, mut max, mut partial) = (0, 0, 0);
    for (weight, x) in terms {
        let [a, b] = [x.min, x.max].map(|end| i128::from(weight) * i128::from(end));
        min += a.min(b);
        max += a.max(b);
        partial += a.abs().max(b.abs());
    }
    // Bounds every partial sum too, whatever the order of the terms.
    code(partial)?;
    Ok(Range { min: min as i64, max: max as i64 })
}

fn have_same_pixels(nodes: &[&Node]) -> bool {
    nodes.iter().map(|node| (node.shape.rows, node.shape.columns)).all_equal()
}

fn combine(join: Combine, a: &Node, b: &Node) -> Inferred<Vec<Range>> {
    if !have_same_pixels(&[a, b]) || ![1, a.shape.channels].contains(&b.shape.channels) {
        return Err(malformed("the operands of a join differ in shape"));
    }
    let bounds = |(a, b): (&Range, &Range)| {
        let corners = iproduct!([a.min, a.max].map(i128::from), [b.min, b.max].map(i128::from));
        let corners = corners.map(|(a, b)| match join {
            Combine::Add => code(a + b),
            Combine::Mul => code(a * b),
            Combine::Max => code(a.max(b)),
        });
        corners.process_results(|corners| Range::enclosing(corners))
    };
    a.ranges.iter().zip(b.ranges.iter().cycle()).map(bounds).collect()
}

fn fold(kind: Fold, operand: &[Range]) -> Inferred<Vec<Range>> {
    if !(1..=operand.len()).contains(&kind.results()) {
        return Err(malformed("more of the greatest values are asked for than there are"));
    }
    let greatest =
        |end: fn(&Range) -> i64| operand.iter().map(end).k_largest(kind.results()).collect_vec();
    Ok(match kind {
        Fold::Sum => vec![sum(operand.iter().map(|&x| (1, x)))?],
        Fold::Greatest(_) => {
            let ends = greatest(|x| x.min).into_iter().zip(greatest(|x| x.max));
            ends.map(|(min, max)| Range { min, max }).collect()
        }
        Fold::Places(count) => vec![Range::between(0, operand.len() as i64 - 1); count],
    })
}

fn reorder(order: &Reorder, x: &Node) -> Inferred<Vec<Range>> {
    let Shape { rows, columns, channels } = order.frame;
    check_size(rows, columns, &[channels])?;
    let sizes = order.axes.iter().map(Vec::len).collect_vec();
    let reach = |axis: &Vec<Option<u32>>| Some(*axis.iter().flatten().max()? as usize);
    let last = order.axes.iter().map(reach).sum::<Option<usize>>();
    if limits::product(&sizes, limits::GATHERED) != Some(order.frame.elements())
        || last.is_none_or(|last| last >= x.shape.elements())
    {
        return Err(malformed("a reordering does not fit its frames"));
    }
    let fill = Range::between(code(order.fill.into())?, order.fill);
    let of = |place: Option<u32>| place.map_or(fill, |at| x.ranges[at as usize % x.ranges.len()]);
    let places = order.places();
    let mut ranges = places[..channels].iter().copied().map(of).collect_vec();
    for pixel in places.chunks(channels) {
        ranges.iter_mut().zip(pixel).for_each(|(range, &place)| *range = range.union(of(place)));
    }
    Ok(ranges)
}

/// The states stay within the body's inputs by induction.
fn recur(recurrence: &Recurrence, operands: &[&Node]) -> Inferred<Vec<Range>> {
    let Recurrence { body, initial, yields } = recurrence;
    body.verify()?;
    let [inputs, next] = [&body.inputs, &body.outputs].map(|ids| ids.iter().map(|&id| &body[id]));
    let (inputs, next) = (inputs.collect_vec(), next.collect_vec());
    let takes = |input: &Node, ranges: &[Range]| {
        input.ranges.len() == ranges.len() && ranges.iter().all(|&x| input.ranges[0].covers(x))
    };
    let starts = |(input, codes): (&&Node, &Vec<i64>)| {
        takes(input, &codes.iter().map(|&code| Range::between(code, code)).collect_vec())
    };
    let suits = inputs.len() == operands.len() + next.len()
        && initial.len() == next.len()
        && *yields < next.len()
        && inputs.iter().chain(&next).all(|port| port.shape.pixels() == 1)
        && inputs
            .iter()
            .zip(operands.iter().chain(&next))
            .all(|(input, x)| takes(input, &x.ranges))
        && inputs[operands.len()..].iter().zip(initial).all(starts);
    if !suits {
        return Err(malformed("a recurrence's body does not suit its operands and states"));
    }
    Ok(next[*yields].ranges.clone())
}

fn custom(layer: &Custom, x: &Node) -> Inferred<Vec<Range>> {
    if layer.reference.is_none() {
        return Err(Diagnostic::new(
            format!("its function is that of the custom operator {:?}", layer.operator),
            "run this design from the program that defines the operator",
        ));
    }
    if x.shape.channels != layer.input.count || !layer.input.codes.covers(x.range()) {
        return Err(malformed("a custom layer does not suit its operand"));
    }
    Ok(vec![layer.output.codes; layer.output.count])
}

pub(super) fn code(value: i128) -> Inferred<i64> {
    if value.unsigned_abs() <= limits::CODE as u128 {
        return Ok(value as i64);
    }
    Err(Diagnostic::new(
        "a sum can pass 2^53, beyond which float64 no longer holds every integer",
        "use fewer bits for this layer's weights or for its input",
    ))
}

/// Checks a tensor whose channel count is the product of `factors`.
pub(super) fn check_size(rows: usize, columns: usize, factors: &[usize]) -> Inferred<()> {
    let channels = limits::product(factors, limits::CHANNELS)
        .ok_or_else(|| limits::exceeded("a pixel or a window", limits::CHANNELS, "values"))?;
    match limits::product(&[rows, columns, channels], limits::GATHERED) {
        None => Err(limits::exceeded("a frame", limits::GATHERED, "values")),
        Some(0) => Err(malformed("a tensor is empty")),
        Some(_) => Ok(()),
    }
}

pub(super) fn malformed(cause: &str) -> Diagnostic {
    Diagnostic::new(
        format!("the integer graph is malformed: {cause}"),
        "emit the design again; if that does not help, this is a bug in hdlgen, please report it",
    )
}
