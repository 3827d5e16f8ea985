//! Matrix products.

use ndarray::ArrayView2;

use super::arithmetic::{check_exact, join};
use super::broadcast::steps;
use super::invalid;
use crate::Diagnostic;
use crate::onnx::attributes::Attributes;
use crate::onnx::call::Call;
use crate::onnx::constant::Constant;
use crate::onnx::proto::DataType;
use crate::onnx::value::{Imported, Value};
use crate::scalar::Step;
use crate::source::compose::{Join, Reduction};
use crate::source::{Op, Weights};

pub fn matmul(node: Attributes) -> Imported {
    let call = node.finish()?;
    let (a, b) = (call.value(0)?, call.value(1)?);
    product(call, a, b)
}

pub fn gemm(mut node: Attributes) -> Imported {
    let (alpha, beta) = (node.float("alpha")?.unwrap_or(1.0), node.float("beta")?.unwrap_or(1.0));
    let transposed = [node.flag("transA", false)?, node.flag("transB", false)?];
    let call = node.finish()?;
    if beta == 0.0 {
        call.irrelevant(2);
    }
    let bias = call.has(2).then(|| call.value(2)).transpose()?;
    let mut matrix = |index: usize| {
        let x = call.value(index)?;
        // Since opset 29, the first may have any axes.
        if call.shape(&x).len() != 2 && (index == 1 || call.opset < 29) {
            return Err(invalid("Gemm takes matrices only").into());
        }
        if transposed[index] { swap_last_axes(call, x) } else { Ok(x) }
    };
    let (a, b) = (matrix(0)?, matrix(1)?);
    let product = product(call, a, b)?;
    check_exact(product.data_type(), alpha.fract() != 0.0 || beta.fract() != 0.0)?;
    let product = steps(call, &product, vec![Step::Mul(alpha)])?;
    let Some(bias) = bias else { return Ok(product) };
    let bias = steps(call, &bias.typed(DataType::Double), vec![Step::Mul(beta)])?;
    let sum = if bias.is_computed() {
        call.part("sum", |call| join(call, Join::Add, &product, &bias))
    } else {
        join(call, Join::Add, &product, &bias)
    };
    Ok(sum?.typed(product.data_type()))
}

/// The weights of a layer on `x`, from some of a constant's values, with a row for each output.
pub fn weights(rows: ArrayView2<f64>, of: &Constant, x: &Value) -> Weights {
    match x {
        Value::Constant(_) => Weights::Float(rows.to_owned()),
        Value::Stream(..) => Weights::recognise(rows, of.quantised),
    }
}

/// As NumPy's `matmul`.
fn product(call: &mut Call, a: Value, b: Value) -> Imported {
    let shapes = [call.shape(&a), call.shape(&b)];
    let ranks = shapes.each_ref().map(Vec::len);
    if ranks.contains(&0) {
        return Err(invalid("it multiplies by a tensor with no axes").into());
    }
    if let Some(x) = [&a, &b].into_iter().find(|x| x.is_computed()) {
        check_exact(x.data_type(), false)?;
    }
    let is_one_matrix = |side: usize| {
        ranks[side] <= ranks[1 - side].max(2) && shapes[side].iter().rev().skip(2).all(|&n| n == 1)
    };
    match (&a, &b) {
        (_, Value::Constant(matrix)) if is_one_matrix(1) => dense(call, &a, matrix, false),
        // `W x` is the transpose of `x' W'`.
        (Value::Constant(matrix), _) if is_one_matrix(0) => {
            let x = swap_last_axes(call, b)?;
            let y = dense(call, &x, matrix, true)?;
            if ranks[0] == 1 || ranks[1] == 1 { Ok(y) } else { swap_last_axes(call, y) }
        }
        _ => sum_of_products(call, &a, &b),
    }
}

/// Multiplies the last axis of `x` by a matrix, or by a vector, which drops that axis.
fn dense(call: &mut Call, x: &Value, matrix: &Constant, on_the_left: bool) -> Imported {
    let (rows, columns) = match *matrix.shape() {
        [.., rows, columns] => (rows, columns),
        _ if on_the_left => (1, matrix.values.len()),
        _ => (matrix.values.len(), 1),
    };
    let values = matrix.values.to_shape((rows, columns)).map_err(Diagnostic::internal)?;
    let values = if on_the_left { values.view() } else { values.t() };
    let y = call.apply(Op::Dense(weights(values, matrix, x)), x)?;
    let shape = call.shape(&y);
    if matrix.shape().len() > 1 {
        return Ok(y);
    }
    call.apply(Op::Reshape(shape[..shape.len() - 1].to_vec()), &y)
}

/// Two computed tensors, or a stack of matrices: every product, and then their sums.
fn sum_of_products(call: &mut Call, a: &Value, b: &Value) -> Imported {
    let (mut left, mut right) = (call.shape(a), call.shape(b));
    let inner = right[right.len().saturating_sub(2)];
    if left.last() != Some(&inner) {
        return Err(invalid(format!("it multiplies the shapes {left:?} and {right:?}")).into());
    }
    // Each gets an axis for the other's rows or columns, if the other has any.
    let (has_rows, has_columns) = (left.len() > 1, right.len() > 1);
    if has_columns {
        left.push(1);
    }
    if has_rows && has_columns {
        right.insert(right.len() - 2, 1);
    }
    let products = call.part("products", |call| {
        let (a, b) = (call.apply(Op::Reshape(left), a)?, call.apply(Op::Reshape(right), b)?);
        join(call, Join::Mul, &a, &b)
    })?;
    let axis = call.shape(&products).len() - 1 - usize::from(has_columns);
    call.build(&products, |composer, products| {
        let sums = composer.reduce(products, &[axis], Reduction::Sum)?;
        composer.squeeze(sums, &[axis])
    })
}

fn swap_last_axes(call: &mut Call, x: Value) -> Imported {
    let rank = call.shape(&x).len();
    if rank < 2 {
        return Ok(x);
    }
    call.apply(Op::Transpose((0..rank - 2).chain([rank - 1, rank - 2]).collect()), &x)
}
