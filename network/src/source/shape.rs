//! Each operation's result shape, and with it every check that concerns a single node.

use itertools::Itertools;

use super::{Conv, Functions, Op, Recurrence};
use crate::integer::Axis;
use crate::scalar::Step;
use crate::{Diagnostic, limits};

impl Op {
    /// The shape of the result, if the operation suits operands of these shapes.
    pub fn shape(&self, operands: &[&[usize]]) -> Result<Vec<usize>, Diagnostic> {
        let shape = match (self, operands) {
            (Self::Input { shape, .. }, []) => shape.clone(),
            (Self::Output, [x]) => x.to_vec(),
            (Self::Pointwise(functions), [x]) => pointwise(functions, x)?,
            (Self::Quantise(quantiser), [x]) => {
                pointwise(&quantiser.encode, x).and(pointwise(&quantiser.decode, x))?
            }
            (Self::Conv(conv), [x]) => convolved(conv, x)?,
            (Self::Dense(weights), [x]) => match (weights.dim(), x) {
                ((rows, columns), [outer @ .., last]) if columns == *last => {
                    [outer, &[rows]].concat()
                }
                ((_, columns), _) => {
                    return Err(mismatch(format!("weights for {columns} inputs"), x));
                }
            },
            (Self::MaxPool(axes), [x]) => pooled(axes, x)?,
            (Self::SumPool(axes), [x]) => windowed(axes, x)?,
            (Self::Combine(_), [a, b]) if a == b => a.to_vec(),
            (Self::Combine(_), [a, b]) => {
                return Err(Diagnostic::new(
                    format!("it joins computed tensors of shapes {a:?} and {b:?}"),
                    "give both the same shape, or shapes that broadcast",
                ));
            }
            (&Self::Fold { axis, fold }, [x]) => {
                let fits = |size| (1..=size).contains(&fold.results());
                resized(x, axis, fits, fold.results(), || format!("a fold to the {fold}"))?
            }
            (&Self::Softmax(axis), [x]) if axis < x.len() => x.to_vec(),
            (&Self::Concat(axis), [first, ..]) => {
                let size = operands.iter().filter_map(|x| x.get(axis)).sum();
                let what = || format!("a concatenation with {first:?} along axis {axis}");
                let shapes: Vec<_> = operands
                    .iter()
                    .map(|x| resized(x, axis, |_| true, size, what))
                    .try_collect()?;
                match shapes.iter().position(|shape| *shape != shapes[0]) {
                    Some(odd) => return Err(mismatch(what(), operands[odd])),
                    None => shapes[0].clone(),
                }
            }
            (Self::Select { axis, indices }, [x]) => {
                let fits = |size| indices.iter().flatten().all(|&index| index < size);
                resized(x, *axis, fits, indices.len(), || format!("a selection on axis {axis}"))?
            }
            (Self::Recurrence(recurrence), [_, ..]) => recurred(recurrence, operands)?,
            (Self::Custom(custom), [x]) => {
                let channels = custom.input.count;
                let what = || format!("a custom layer for {channels} channels");
                resized(x, 1, |size| size == channels, custom.output.count, what)?
            }
            (Self::Reshape(shape), [x]) => {
                if limits::elements(shape)? != x.iter().product::<usize>() {
                    return Err(mismatch(format!("a new shape of {shape:?}"), x));
                }
                shape.clone()
            }
            (Self::Transpose(permutation), [x]) => {
                if !permutation.iter().copied().sorted().eq(0..x.len()) {
                    return Err(mismatch(format!("the permutation {permutation:?}"), x));
                }
                permutation.iter().map(|&axis| x[axis]).collect()
            }
            _ => return Err(Diagnostic::internal("an operation has the wrong number of operands")),
        };
        let is_view = matches!(self, Self::Reshape(_) | Self::Transpose(_));
        if limits::elements(&shape)? == 0 && !is_view {
            return Err(Diagnostic::new(
                format!("its result, of shape {shape:?}, is empty"),
                "export the model again, with inputs of the size that it is meant for",
            ));
        }
        Ok(shape)
    }
}

/// The shape with a new size for one axis, whose old one must fit.
fn resized(
    x: &[usize],
    axis: usize,
    fits: impl Fn(usize) -> bool,
    size: usize,
    what: impl Fn() -> String,
) -> Result<Vec<usize>, Diagnostic> {
    let mut shape = x.to_vec();
    *shape.get_mut(axis).filter(|old| fits(**old)).ok_or_else(|| mismatch(what(), x))? = size;
    Ok(shape)
}

fn recurred(recurrence: &Recurrence, operands: &[&[usize]]) -> Result<Vec<usize>, Diagnostic> {
    let Recurrence { body, initial, yields } = recurrence;
    // `verify` refuses a batch that the importer could not take away.
    let [batch, steps] = [0, 1].map(|axis| operands[0].get(axis).copied().unwrap_or(0));
    let features = operands.iter().map(|x| match x {
        &&[count, length, features] if [count, length] == [batch, steps] => features,
        _ => 0,
    });
    let states = || initial.iter().map(Vec::len);
    let have = |ports: Vec<_>, sizes: Vec<usize>| {
        ports.iter().map(|&id| &body[id].shape[..]).eq(sizes.iter().map(|&size| [1, size]))
    };
    let suits = have(body.inputs(), features.chain(states()).collect())
        && have(body.outputs(), states().collect());
    match initial.get(*yields) {
        Some(state) if suits => Ok(vec![batch, steps, state.len()]),
        _ => Err(mismatch("a recurrent cell".into(), operands[0])),
    }
}

fn pointwise(functions: &Functions, x: &[usize]) -> Result<Vec<usize>, Diagnostic> {
    if functions.broadcast(x).is_none() {
        return Err(mismatch(format!("constants of shape {:?}", functions.shape()), x));
    }
    if !functions.iter().flatten().all(Step::is_valid) {
        return Err(Diagnostic::new(
            "it divides by zero, or a constant that it derives is not finite",
            "check its constants: training may have diverged",
        ));
    }
    Ok(x.to_vec())
}

fn convolved(conv: &Conv, x: &[usize]) -> Result<Vec<usize>, Diagnostic> {
    let mut shape = windowed(&conv.axes, x)?;
    let (rows, columns) = conv.weights.dim();
    let taps: usize = conv.axes.iter().map(|axis| axis.kernel).product();
    if columns.checked_mul(conv.groups) != Some(x[1] * taps) || rows % conv.groups != 0 {
        let (groups, channels) = (conv.groups, columns / taps);
        let filters = format!("{rows} filters in {groups} group(s) of {channels} input channels");
        return Err(mismatch(filters, x));
    }
    shape[1] = rows;
    Ok(shape)
}

fn pooled(axes: &[Axis], x: &[usize]) -> Result<Vec<usize>, Diagnostic> {
    let shape = windowed(axes, x)?;
    if !axes.iter().zip(&x[2..]).all(|(axis, &length)| axis.always_meets_data(length)) {
        return Err(Diagnostic::new(
            "a window holds nothing but padding, so it has no maximum",
            "use less padding",
        ));
    }
    Ok(shape)
}

fn windowed(axes: &[Axis], x: &[usize]) -> Result<Vec<usize>, Diagnostic> {
    let misfit = || mismatch(format!("a window of ({})", axes.iter().join(", ")), x);
    if !(1..=2).contains(&axes.len()) || x.len() != axes.len() + 2 || x.contains(&0) {
        return Err(misfit());
    }
    let mut shape = x.to_vec();
    for (size, axis) in shape[2..].iter_mut().zip(axes) {
        *size = axis.positions(*size).ok_or_else(misfit)?;
    }
    let gathered = axes.iter().map(|axis| axis.kernel).chain(shape.iter().copied()).collect_vec();
    limits::product(&gathered, limits::GATHERED)
        .ok_or_else(|| limits::exceeded("what its windows gather", limits::GATHERED, "values"))?;
    Ok(shape)
}

fn mismatch(what: String, x: &[usize]) -> Diagnostic {
    Diagnostic::new(
        format!("{what} cannot apply to a tensor of shape {x:?}"),
        "check that the model runs in its own framework, and export it with a batch of one",
    )
}
