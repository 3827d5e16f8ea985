//! Operators that move elements, or do nothing at inference.

use itertools::Itertools;

use super::{axes, axis, invalid};
use crate::onnx::attributes::{Attributes, missing};
use crate::onnx::constant::sizes;
use crate::onnx::value::Imported;
use crate::source::Op;
use crate::{Diagnostic, limits};

pub fn reshape(mut node: Attributes) -> Imported {
    let zero_is_a_size = node.flag("allowzero", false)?;
    let call = node.finish()?;
    let stated = call.ints(1, None)?.ok_or_else(|| missing("shape"))?;
    let x = call.value(0)?;
    let old = call.shape(&x);
    let known = stated.iter().enumerate().map(|(axis, &size)| match (size, old.get(axis)) {
        (0, Some(&kept)) if !zero_is_a_size => kept as i64,
        (-1, _) => 1,
        _ => size,
    });
    let mut shape = sizes(&known.collect_vec())?;
    match stated.iter().positions(|&size| size == -1).at_most_one() {
        Ok(None) => {}
        Ok(Some(free)) => {
            shape[free] = old.iter().product::<usize>() / limits::elements(&shape)?.max(1);
        }
        Err(_) => return Err(invalid(format!("the shape {stated:?} has two free axes")).into()),
    }
    call.apply(Op::Reshape(shape), &x)
}

pub fn flatten(mut node: Attributes) -> Imported {
    let stated = node.int("axis")?.unwrap_or(1);
    let call = node.finish()?;
    let x = call.value(0)?;
    let shape = call.shape(&x);
    let split = if stated == shape.len() as i64 { shape.len() } else { axis(stated, shape.len())? };
    let (outer, inner) = shape.split_at(split);
    call.apply(Op::Reshape(vec![outer.iter().product(), inner.iter().product()]), &x)
}

pub fn squeeze(mut node: Attributes) -> Imported {
    let stated = node.ints("axes")?;
    let call = node.finish()?;
    let stated = call.ints(1, stated)?;
    let x = call.value(0)?;
    let shape = call.shape(&x);
    let dropped = match stated {
        Some(stated) => axes(&stated, shape.len())?,
        None => shape.iter().positions(|&size| size == 1).collect(),
    };
    let kept = (0..shape.len()).filter(|axis| !dropped.contains(axis));
    call.apply(Op::Reshape(kept.map(|axis| shape[axis]).collect()), &x)
}

pub fn unsqueeze(mut node: Attributes) -> Imported {
    let stated = node.ints("axes")?;
    let call = node.finish()?;
    let stated = call.ints(1, stated)?.ok_or_else(|| missing("axes"))?;
    let x = call.value(0)?;
    let mut shape = call.shape(&x);
    let added = axes(&stated, shape.len() + stated.len())?;
    if added.len() > limits::RANK || !added.iter().all_unique() {
        return Err(invalid("it adds an axis twice, or too many").into());
    }
    added.into_iter().sorted().for_each(|axis| shape.insert(axis, 1));
    call.apply(Op::Reshape(shape), &x)
}

pub fn transpose(mut node: Attributes) -> Imported {
    let stated = node.ints("perm")?.map(|list| sizes(&list)).transpose()?;
    let call = node.finish()?;
    let x = call.value(0)?;
    let permutation = stated.unwrap_or_else(|| (0..call.shape(&x).len()).rev().collect());
    call.apply(Op::Transpose(permutation), &x)
}

pub fn dropout(mut node: Attributes) -> Imported {
    node.require("is_test", 1)?;
    node.irrelevant(&["ratio", "seed"]);
    let call = node.finish()?;
    call.irrelevant(1);
    if call.has(2) && call.scalar(2)? != 0.0 {
        let help = "put the model in evaluation mode before exporting it";
        return Err(Diagnostic::new("Dropout is in training mode", help).into());
    }
    call.value(0)
}
