//! NumPy's ways to name, index, add and reduce axes.

use itertools::Itertools;

use crate::integer::Fold;
use crate::source::compose::{Composed, Composer, Reduction, invalid, python_slice};
use crate::source::{NodeId, Op};
use crate::{Diagnostic, limits};

/// A negative one counts from the end.
pub fn axis(axis: i64, rank: usize) -> Result<usize, Diagnostic> {
    place(axis, rank).ok_or_else(|| invalid(format!("a tensor of {rank} axes has no axis {axis}")))
}

pub fn axes(list: &[i64], rank: usize) -> Result<Vec<usize>, Diagnostic> {
    list.iter().map(|&each| axis(each, rank)).collect()
}

/// A negative one counts from the end.
pub fn entry(index: i64, length: usize) -> Result<usize, Diagnostic> {
    let absent = || invalid(format!("an axis of {length} entries has no entry {index}"));
    place(index, length).ok_or_else(absent)
}

fn place(index: i64, length: usize) -> Option<usize> {
    let index = if index < 0 { index + length as i64 } else { index };
    usize::try_from(index).ok().filter(|&index| index < length)
}

pub fn size(size: i64) -> Result<usize, Diagnostic> {
    let size = usize::try_from(size).map_err(|_| invalid(format!("{size} is not a size")))?;
    limits::elements(&[size])
}

pub fn sizes(list: &[i64]) -> Result<Vec<usize>, Diagnostic> {
    list.iter().map(|&each| size(each)).collect()
}

/// The shape, in which a -1 takes what the other axes leave of these elements.
pub fn inferred(shape: &[i64], elements: usize) -> Result<Vec<usize>, Diagnostic> {
    let mut known = sizes(&shape.iter().copied().filter(|&size| size != -1).collect_vec())?;
    let product = limits::elements(&known)?;
    if let Ok(open) = shape.iter().positions(|&size| size == -1).exactly_one() {
        known.insert(open, elements / product.max(1));
    }
    if known.len() != shape.len() || known.iter().product::<usize>() != elements {
        return Err(invalid(format!("{elements} elements do not fill the shape {shape:?}")));
    }
    Ok(known)
}

/// The shape with a new axis of one entry.
pub fn expanded(mut shape: Vec<usize>, at: i64) -> Result<Vec<usize>, Diagnostic> {
    shape.insert(axis(at, shape.len() + 1)?, 1);
    Ok(shape)
}

/// The shape without these axes or, if there are none, without all that have one entry.
pub fn squeezed(shape: &[usize], list: &[i64]) -> Result<Vec<usize>, Diagnostic> {
    let list = axes(list, shape.len())?;
    let goes = |axis| if list.is_empty() { shape[axis] == 1 } else { list.contains(&axis) };
    Ok((0..shape.len()).filter(|&axis| !goes(axis)).map(|axis| shape[axis]).collect())
}

/// One part of a subscript.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Index {
    Entry(i64),
    Slice { start: Option<i64>, stop: Option<i64>, step: i64 },
    NewAxis,
    Ellipsis,
}

pub fn subscript(c: &mut Composer, mut x: NodeId, indices: &[Index]) -> Composed {
    let old = c.shape(x);
    let takes_axis = |index: &&Index| matches!(index, Index::Entry(_) | Index::Slice { .. });
    let Some(mut unnamed) = old.len().checked_sub(indices.iter().filter(takes_axis).count()) else {
        return Err(invalid(format!("it has more indices than the shape {old:?} has axes")));
    };
    let (mut shape, mut axis) = (Vec::new(), 0);
    for &index in indices.iter().chain(&[Index::Ellipsis]) {
        match index {
            Index::NewAxis => shape.push(1),
            Index::Ellipsis => {
                shape.extend(&old[axis..axis + unnamed]);
                axis += std::mem::take(&mut unnamed);
            }
            Index::Entry(index) => {
                x = c.take(x, axis, [entry(index, old[axis])?])?;
                axis += 1;
            }
            Index::Slice { start, stop, step } => {
                if step == 0 {
                    return Err(invalid("a slice has a step of zero"));
                }
                let [first, last] = if step > 0 { [0, i64::MAX] } else { [i64::MAX, i64::MIN] };
                let entries =
                    python_slice(start.unwrap_or(first), stop.unwrap_or(last), step, old[axis]);
                shape.push(entries.len());
                x = c.take(x, axis, entries)?;
                axis += 1;
            }
        }
    }
    c.reshape(x, &shape)
}

pub fn reverse(c: &mut Composer, x: NodeId, axis: usize) -> Composed {
    let length = c.shape(x).get(axis).copied().unwrap_or(0);
    c.take(x, axis, (0..length).rev())
}

/// Parts of one size.
pub fn split_evenly(
    c: &mut Composer,
    x: NodeId,
    axis: usize,
    count: usize,
) -> Result<Vec<NodeId>, Diagnostic> {
    let length = c.shape(x)[axis];
    if !(1..=length.min(limits::NODES)).contains(&count) {
        return Err(invalid(format!("an axis of {length} entries has no {count} parts")));
    }
    c.split(x, axis, &vec![length / count; count])
}

/// Parts of these sizes, of which a -1 takes the rest. An empty one is absent.
pub fn split(
    c: &mut Composer,
    x: NodeId,
    axis: usize,
    list: &[i64],
) -> Result<Vec<Option<NodeId>>, Diagnostic> {
    let given: usize = list.iter().map(|&each| size(each.max(0))).sum::<Result<_, _>>()?;
    let rest = c.shape(x)[axis] as i64 - given as i64;
    let list = list.iter().map(|&size| if size == -1 { rest } else { size }).collect_vec();
    let filled = sizes(&list)?.into_iter().filter(|&size| size > 0).collect_vec();
    let mut parts = c.split(x, axis, &filled)?.into_iter();
    Ok(list.iter().map(|&size| if size > 0 { parts.next() } else { None }).collect())
}

pub fn reduce(
    c: &mut Composer,
    x: NodeId,
    axes: &[usize],
    reduction: Reduction,
    keep_axes: bool,
) -> Composed {
    let y = c.reduce(x, axes, reduction)?;
    if keep_axes { Ok(y) } else { c.squeeze(y, axes) }
}

/// The first place of the greatest or of the least value along an axis, which stays.
pub fn place_of(c: &mut Composer, x: NodeId, axis: usize, extreme: Reduction) -> Composed {
    let x = if extreme == Reduction::Min { c.negate(x)? } else { x };
    c.push(Op::Fold { axis, fold: Fold::Places(1) }, &[x])
}
