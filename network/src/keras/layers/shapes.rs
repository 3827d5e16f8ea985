//! Layers that rearrange or merge tensors.

use itertools::Itertools;

use super::images::has_channels_first;
use crate::keras::call::Call;
use crate::scalar::Step;
use crate::source::compose::{Composed, Composer, Join, Reduction, invalid};
use crate::tensorflow::{Operand, arithmetic, axes, concat};

pub fn flatten(call: &Call, c: &mut Composer) -> Composed {
    let mut x = call.input()?;
    let shape = c.shape(x);
    if has_channels_first(call)? && shape.len() > 1 {
        x = c.move_axis(x, 1, shape.len() - 1)?;
    }
    let batch = shape.first().copied().unwrap_or(1);
    c.reshape(x, &[batch, shape.iter().skip(1).product()])
}

pub fn reshape(call: &Call, c: &mut Composer) -> Composed {
    let (x, sample): (_, Vec<i64>) = (call.input()?, call.get("target_shape")?);
    let old = c.shape(x);
    let sample = axes::inferred(&sample, old.iter().skip(1).product())?;
    c.reshape(x, &old.into_iter().take(1).chain(sample).collect_vec())
}

pub fn permute(call: &Call, c: &mut Composer) -> Composed {
    c.transpose(call.input()?, &[vec![0], call.get("dims")?].concat())
}

pub fn repeat(call: &Call, c: &mut Composer) -> Composed {
    let (x, count) = (call.input()?, axes::size(call.get("n")?)?);
    let x = c.reshape(x, &axes::expanded(c.shape(x), 1)?)?;
    c.take(x, 1, std::iter::repeat_n(0, count))
}

/// Unlike NumPy, it gives a tensor of fewer axes its new ones after the batch.
pub fn merge(call: &Call, c: &mut Composer, join: Join) -> Composed {
    let operands = call.operands()?;
    let rank = operands.iter().map(|x| x.shape(c).len()).max().unwrap_or(0);
    let (mut streams, mut constants) = (Vec::new(), Vec::new());
    for operand in operands {
        match operand {
            Operand::Stream(x) => {
                let mut shape = c.shape(x);
                let batch = shape.len().min(1);
                shape.splice(batch..batch, vec![1; rank - shape.len()]);
                streams.push(c.reshape(x, &shape)?);
            }
            constant if streams.is_empty() && join == Join::Sub => {
                let second = call.operands()?.pop().expect("an operand");
                return arithmetic(c, join, &constant, &second);
            }
            constant => constants.push(constant),
        }
    }
    let joined = c.join_all(join, &streams)?;
    constants
        .iter()
        .try_fold(joined, |x, constant| arithmetic(c, join, &Operand::Stream(x), constant))
}

pub fn average(call: &Call, c: &mut Composer) -> Composed {
    let sum = merge(call, c, Join::Add)?;
    c.steps(sum, vec![Step::Div(call.operands()?.len() as f64)])
}

pub fn concatenate(call: &Call, c: &mut Composer) -> Composed {
    let parts = call.operands()?;
    concat(c, &parts, axes::axis(call.or("axis", 0)?, parts[0].shape(c).len())?)
}

/// Of two vectors.
pub fn dot(call: &Call, c: &mut Composer) -> Composed {
    call.without(&["normalize"])?;
    let [a, b] = call.inputs()[..] else { return Err(invalid("it does not have two inputs")) };
    let is_last = |axis: &i64| matches!(axis, 1 | -1);
    let axes = call.list("axes", 2)?.unwrap_or_default();
    if c.shape(a).len() != 2 || c.shape(b).len() != 2 || !axes.iter().all(is_last) {
        return Err(crate::Diagnostic::new(
            "a Dot of computed matrices is not supported",
            "end the model before it with --outputs",
        ));
    }
    let products = c.part("products").join(Join::Mul, a, b)?;
    c.reduce(products, &[1], Reduction::Sum)
}
