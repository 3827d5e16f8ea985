//! Range analysis: each operation's shape and bounds, from those of its operands.

use itertools::{Itertools, iproduct};

use super::{Combine, Graph, Map, MatVec, Node, NodeId, Op, Range, Reduce, Shape, Window};
use crate::scalar::Step;
use crate::{Diagnostic, limits};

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
            (Op::Combine(Combine::Add), [a, b]) if a.shape == b.shape => (a.shape, add(a, b)?),
            _ => return Err(malformed("the operands do not suit the operation")),
        };
        let shape = Shape { channels: ranges.len(), ..frame };
        check_size(shape.rows, shape.columns, &[shape.channels])?;
        Ok((shape, ranges))
    }

    fn maxima(&self, taps: NodeId) -> Inferred<Vec<Range>> {
        let (Op::Window(window), &[source]) = (&self[taps].op, &self.operands(taps)[..]) else {
            return Err(malformed("a reduction does not follow a window"));
        };
        let Node { shape, ranges, .. } = &self[source];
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
        // Every function is monotone, so its extremes lie at the ends.
        let end = |channel: usize, x: i64| match self {
            Self::Steps(steps) => evaluate_checked(&steps[channel], x),
            Self::Affine { gain, offset } => {
                let product = code(i128::from(gain[channel]) * i128::from(x))?;
                code(i128::from(product) + i128::from(offset[channel]))
            }
        };
        let bounds = |(c, x): (usize, &Range)| Ok(Range::between(end(c, x.min)?, end(c, x.max)?));
        operand.iter().enumerate().map(bounds).collect()
    }
}

fn evaluate_checked(steps: &[Step], x: i64) -> Inferred<i64> {
    let (mut value, mut whole) = (x as f64, true);
    for step in steps {
        value = step.apply(value);
        if !step.is_valid() || !value.is_finite() {
            return Err(Diagnostic::new(
                "an intermediate value is not a finite number",
                "check the scales and normalisation constants of this layer",
            ));
        }
        whole = step.yields_whole(whole);
    }
    if whole { code(value as i128) } else { Err(malformed("a map's result may not be whole")) }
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
    if matvec.weights.ncols() != operand.len() {
        return Err(malformed("a matrix lacks a column for each channel"));
    }
    let rows = matvec.weights.rows().into_iter().map(|row| {
        let (mut min, mut max, mut partial) = (0, 0, 0);
        for (&weight, x) in row.iter().zip(operand) {
            let [a, b] = [x.min, x.max].map(|end| i128::from(weight) * i128::from(end));
            min += a.min(b);
            max += a.max(b);
            partial += a.abs().max(b.abs());
        }
        // Bounds every partial sum too, whatever the order of the terms.
        code(partial)?;
        Ok(Range { min: min as i64, max: max as i64 })
    });
    rows.collect()
}

fn add(a: &Node, b: &Node) -> Inferred<Vec<Range>> {
    let sum = |a: i64, b: i64| code(i128::from(a) + i128::from(b));
    let pairs = a.ranges.iter().zip(&b.ranges);
    pairs.map(|(a, b)| Ok(Range { min: sum(a.min, b.min)?, max: sum(a.max, b.max)? })).collect()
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
