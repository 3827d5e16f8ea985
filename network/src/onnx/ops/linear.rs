//! Matrix products.

use ndarray::Ix2;

use super::broadcast::pointwise;
use super::invalid;
use crate::Diagnostic;
use crate::onnx::attributes::Attributes;
use crate::onnx::call::{Call, Imported, Value};
use crate::onnx::constant::Constant;
use crate::scalar::Step;
use crate::source::{Op, Weights};

pub fn matmul(node: Attributes) -> Imported {
    product(node.finish()?, [false; 2])
}

pub fn gemm(mut node: Attributes) -> Imported {
    let (alpha, beta) = (node.float("alpha")?.unwrap_or(1.0), node.float("beta")?.unwrap_or(1.0));
    let transposed = [node.flag("transA", false)?, node.flag("transB", false)?];
    let call = node.finish()?;
    let bias = call.optional(2)?;
    let product = product(call, transposed)?;
    if call.shape(&product).len() != 2 {
        return Err(invalid("Gemm takes matrices only").into());
    }
    match bias {
        Some(bias) => pointwise(call, &product, [bias.view()], |[bias]| {
            vec![Step::Mul(alpha), Step::Add(beta * bias)]
        }),
        None if alpha == 1.0 => Ok(product),
        None => pointwise(call, &product, [], |[]| vec![Step::Mul(alpha)]),
    }
}

/// The weights of a layer on `x`, from a constant with one row for each output channel.
pub fn weights(rows: &Constant, x: &Value) -> Result<Weights, Diagnostic> {
    let Ok(matrix) = rows.view().into_dimensionality::<Ix2>() else {
        return Err(Diagnostic::new(
            format!("its weights, of shape {:?}, are not one matrix", rows.shape()),
            "use two-dimensional weights",
        ));
    };
    Ok(match x {
        Value::Constant(_) => Weights::Float(matrix.to_owned()),
        _ => Weights::recognise(matrix, rows.quantised),
    })
}

/// The product of inputs 0 and 1, either of which may be the weights.
fn product(call: &mut Call, transposed: [bool; 2]) -> Imported {
    // Weights on the left go to the right, as `W x` is the transpose of `x' W'`.
    let weights_first = call.is_computed(1) && !call.is_computed(0);
    let (data, matrix) = if weights_first { (1, 0) } else { (0, 1) };
    let mut rows = call.constant(matrix)?;
    if transposed[matrix] == weights_first {
        rows.values = rows.values.reversed_axes();
    }
    let x = call.value(data)?;
    let dense = Op::Dense(weights(&rows, &x)?);
    let x = swap_last_axes(call, x, transposed[data] != weights_first)?;
    let y = call.apply(dense, &x)?;
    swap_last_axes(call, y, weights_first)
}

fn swap_last_axes(call: &mut Call, x: Value, swap: bool) -> Imported {
    let rank = call.shape(&x).len();
    if !swap || rank < 2 {
        return Ok(x);
    }
    call.apply(Op::Transpose((0..rank - 2).chain([rank - 1, rank - 2]).collect()), &x)
}
