//! Operators that move, drop or repeat elements.

use itertools::Itertools;

use crate::source::NodeId;
use crate::source::compose::{Composer, Fill, invalid};
use crate::tensorflow::axes::{self, Index};
use crate::tensorflow::{Operand, concat};
use crate::tflite::call::{Call, Imported, Value, one};
use crate::tflite::options::{Concatenation, Gather, MirrorPad, Pack, Split, StridedSlice, Unpack};
use crate::tflite::{damaged, not_exact};
use crate::{Diagnostic, limits};

fn several(parts: Vec<NodeId>) -> Imported {
    Ok(parts.into_iter().map(Value::Stream).collect())
}

pub fn transpose(call: &Call, c: &mut Composer) -> Imported {
    let x = call.data(c, 0)?;
    one(c.transpose(x, &axes::axes(&call.integers(1)?, c.shape(x).len())?)?)
}

/// All inputs, which must be on the output's grid.
fn parts(call: &Call, c: &mut Composer) -> Result<Vec<Operand>, Diagnostic> {
    let part = |input| {
        if call.tensor(input)?.grid()? != call.result().grid()? {
            return Err(not_exact("joining tensors of different scales"));
        }
        call.operand(c, input)
    };
    (0..call.inputs.len().max(1)).map(part).collect()
}

pub fn concatenation(call: &Call, c: &mut Composer) -> Imported {
    let Concatenation { axis, activation } = call.options()?;
    let parts = parts(call, c)?;
    let y = concat(c, &parts, axes::axis(axis.into(), parts[0].shape(c).len())?)?;
    one(call.clamp(c, y, activation)?)
}

pub fn pack(call: &Call, c: &mut Composer) -> Imported {
    let Pack { axis } = call.options()?;
    let parts = parts(call, c)?.into_iter().map(|part| {
        let shape = axes::expanded(part.shape(c), axis.into())?;
        match part {
            Operand::Stream(x) => c.reshape(x, &shape).map(Operand::Stream),
            Operand::Constant(values) => {
                Ok(Operand::Constant(values.to_shape(shape).map_err(damaged)?.into_owned()))
            }
        }
    });
    let parts: Vec<_> = parts.try_collect()?;
    one(concat(c, &parts, axes::axis(axis.into(), parts[0].shape(c).len())?)?)
}

/// The input of an operator whose outputs must all be on its grid.
fn whole(call: &Call, c: &mut Composer, input: usize) -> Result<NodeId, Diagnostic> {
    let grid = call.tensor(input)?.grid()?;
    for &output in &call.operator.outputs {
        if call.graph.tensors[output].grid()? != grid {
            return Err(not_exact("splitting a tensor into parts of other scales"));
        }
    }
    call.stream(c, input)
}

pub fn split(call: &Call, c: &mut Composer) -> Imported {
    let (x, Split { parts }) = (whole(call, c, 1)?, call.options()?);
    let axis = axes::axis(call.integer(0)?, c.shape(x).len())?;
    several(axes::split_evenly(c, x, axis, axes::size(parts.into())?)?)
}

pub fn split_unevenly(call: &Call, c: &mut Composer) -> Imported {
    let x = whole(call, c, 0)?;
    let axis = axes::axis(call.integer(2)?, c.shape(x).len())?;
    let parts = axes::split(c, x, axis, &call.integers(1)?)?.into_iter();
    let empty = || Value::Constant(ndarray::ArrayD::zeros(vec![0]));
    Ok(parts.map(|part| part.map_or_else(empty, Value::Stream)).collect())
}

pub fn unpack(call: &Call, c: &mut Composer) -> Imported {
    let (x, Unpack { axis }) = (whole(call, c, 0)?, call.options()?);
    let axis = axes::axis(axis.into(), c.shape(x).len())?;
    let parts = axes::split_evenly(c, x, axis, call.operator.outputs.len())?;
    several(parts.into_iter().map(|part| c.squeeze(part, &[axis])).try_collect()?)
}

/// Lists of one length, with an entry for each axis.
fn lists<const N: usize>(call: &Call) -> Result<Vec<[i64; N]>, Diagnostic> {
    let lists: Vec<_> = (1..=N).map(|input| call.integers(input)).try_collect()?;
    if !lists.iter().map(Vec::len).all_equal() || lists[0].len() > 2 * limits::RANK {
        return Err(damaged("a slice's bounds do not suit each other"));
    }
    Ok((0..lists[0].len()).map(|axis| std::array::from_fn(|list| lists[list][axis])).collect())
}

pub fn slice(call: &Call, c: &mut Composer) -> Imported {
    let x = call.data(c, 0)?;
    let index = |[start, size]: [i64; 2]| Index::Slice {
        start: Some(start),
        stop: (size != -1).then_some(start + size),
        step: 1,
    };
    one(axes::subscript(c, x, &lists(call)?.into_iter().map(index).collect_vec())?)
}

pub fn strided_slice(call: &Call, c: &mut Composer) -> Imported {
    let (x, masks): (_, StridedSlice) = (call.data(c, 0)?, call.options()?);
    if masks.stops_are_lengths {
        let cause = "a STRIDED_SLICE with offsets is not supported";
        return Err(Diagnostic::new(cause, "convert the model with a batch of one"));
    }
    let index = |(position, [start, stop, step]): (usize, [i64; 3])| {
        let has = |mask: i32| mask >> position & 1 == 1;
        let start = (!has(masks.open_starts)).then_some(start);
        if has(masks.ellipses) {
            Index::Ellipsis
        } else if has(masks.new_axes) {
            Index::NewAxis
        } else if has(masks.entries) {
            Index::Entry(start.unwrap_or(0))
        } else {
            Index::Slice { start, stop: (!has(masks.open_stops)).then_some(stop), step }
        }
    };
    one(axes::subscript(c, x, &lists(call)?.into_iter().enumerate().map(index).collect_vec())?)
}

pub fn gather(call: &Call, c: &mut Composer) -> Imported {
    let Gather { axis, batch_axes } = call.options()?;
    if batch_axes != 0 {
        return Err(Diagnostic::new(
            "it has batch_dims",
            "gather the same entries of every sample",
        ));
    }
    let (indices, x) = (call.constant(1)?, call.data(c, 0)?);
    let mut shape = c.shape(x);
    let axis = axes::axis(axis.into(), shape.len())?;
    let y = c.take(x, axis, call.sizes(1)?)?;
    shape.splice(axis..=axis, indices.shape().iter().copied());
    one(c.reshape(y, &shape)?)
}

pub fn reverse(call: &Call, c: &mut Composer) -> Imported {
    let x = call.data(c, 0)?;
    let axes = axes::axes(&call.integers(1)?, c.shape(x).len())?;
    one(axes.into_iter().unique().try_fold(x, |x, axis| axes::reverse(c, x, axis))?)
}

pub fn tile(call: &Call, c: &mut Composer) -> Imported {
    let (x, counts) = (call.data(c, 0)?, call.sizes(1)?);
    let shape = c.shape(x);
    if counts.len() != shape.len() {
        return Err(invalid(format!("it repeats the shape {shape:?} by {counts:?}")));
    }
    let tiled = |x, (axis, &length): (usize, &usize)| {
        c.take(x, axis, (0..length * counts[axis]).map(|index| index % length))
    };
    one(shape.iter().enumerate().try_fold(x, tiled)?)
}

pub fn broadcast(call: &Call, c: &mut Composer) -> Imported {
    let x = call.data(c, 0)?;
    one(c.broadcast(x, &call.sizes(1)?)?)
}

pub fn pairs(call: &Call, input: usize) -> Result<Vec<[i64; 2]>, Diagnostic> {
    Ok(call.integers(input)?.as_chunks().0.to_vec())
}

pub fn pad(call: &Call, c: &mut Composer) -> Imported {
    let value = match call.has(2) {
        true => {
            call.constant(2)?.first().ok_or_else(|| damaged("it pads with nothing"))?
                + call.shift(2)?
        }
        false => 0.0,
    };
    let x = call.data(c, 0)?;
    one(c.pad(x, &pairs(call, 1)?, Fill::Constant(value))?)
}

pub fn mirror_pad(call: &Call, c: &mut Composer) -> Imported {
    let (x, MirrorPad { is_symmetric }) = (call.data(c, 0)?, call.options()?);
    one(c.pad(x, &pairs(call, 1)?, if is_symmetric { Fill::Symmetric } else { Fill::Reflect })?)
}
