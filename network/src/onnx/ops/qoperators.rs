//! Operators on integer tensors, each as its float operator between dequantisers and a quantiser.

use itertools::Itertools;

use super::broadcast::zip;
use super::integers::Grid;
use super::{Import, indexing, linear, logic, reductions, windows};
use crate::onnx::attributes::{Attributes, missing};
use crate::onnx::call::Call;
use crate::onnx::constant::Constant;
use crate::onnx::proto::DataType;
use crate::onnx::value::{Imported, Value};

/// The axes along which the scales of a product's operands run.
const ROWS: i64 = -2;
const COLUMNS: i64 = -1;

/// A dequantised input.
struct Operand {
    value: Value,
    scale: Constant,
    codes: DataType,
}

/// The input at `index`, with the scale and the zero point after it.
fn operand(call: &mut Call, index: usize, axis: i64) -> Imported<Operand> {
    let (grid, codes) = (Grid::read(call, index + 1, axis)?, call.value(index)?);
    let value = grid.dequantise(call, &codes)?;
    Ok(Operand { value, scale: grid.scale, codes: codes.data_type() })
}

/// Imports the float operator on `values`, and quantises its result.
fn between(
    mut node: Attributes,
    import: Import,
    values: Vec<Value>,
    grid: Option<Grid>,
    codes: DataType,
) -> Imported {
    node.prepare().rebind(values)?;
    let (result, call) = node.delegate(import)?;
    grid.map_or(Ok(result.clone()), |grid| grid.quantise(call, &result, codes))
}

pub fn unary(mut node: Attributes, import: Import) -> Imported {
    let call = node.prepare();
    let (x, grid) = (operand(call, 0, 1)?, Grid::read(call, 3, 1)?);
    between(node, import, vec![x.value], Some(grid), x.codes)
}

pub fn binary(mut node: Attributes, import: Import) -> Imported {
    let call = node.prepare();
    let (a, b) = (operand(call, 0, ROWS)?, operand(call, 3, COLUMNS)?);
    let grid = Grid::read(call, 6, COLUMNS)?;
    between(node, import, vec![a.value, b.value], Some(grid), a.codes)
}

pub fn pool(mut node: Attributes, import: Import) -> Imported {
    node.require("channels_last", 0)?;
    unary(node, import)
}

pub fn softmax(mut node: Attributes) -> Imported {
    node.prepare().opset = node.int("opset")?.ok_or_else(|| missing("opset"))?;
    unary(node, |node| reductions::softmax(node, false))
}

pub fn concat(mut node: Attributes) -> Imported {
    let call = node.prepare();
    let grid = Grid::read(call, 0, 1)?;
    let indices = (2..call.arity().max(3)).step_by(3);
    let parts: Vec<_> = indices.map(|index| operand(call, index, 1)).try_collect()?;
    let codes = parts[0].codes;
    between(node, indexing::concat, parts.into_iter().map(|x| x.value).collect(), Some(grid), codes)
}

pub fn select(mut node: Attributes) -> Imported {
    let call = node.prepare();
    let (condition, a, b) = (call.value(0)?, operand(call, 1, 1)?, operand(call, 4, 1)?);
    let grid = Grid::read(call, 7, 1)?;
    between(node, logic::select, vec![condition, a.value, b.value], Some(grid), a.codes)
}

pub fn conv(mut node: Attributes) -> Imported {
    let call = node.prepare();
    let (x, filters, grid) = (operand(call, 0, 1)?, operand(call, 3, 0)?, Grid::read(call, 6, 1)?);
    let bias = bias(call, 8, &x, &filters, 1.0)?;
    let values = [x.value, filters.value].into_iter().chain(bias).collect();
    between(node, windows::conv, values, Some(grid), x.codes)
}

pub fn gemm(mut node: Attributes) -> Imported {
    let (alpha, transposed) =
        (node.peek(|node| node.float("alpha"))?, node.peek(|node| node.flag("transB", false))?);
    let call = node.prepare();
    let (a, b) =
        (operand(call, 0, ROWS)?, operand(call, 3, if transposed { ROWS } else { COLUMNS })?);
    let bias = bias(call, 6, &a, &b, alpha.unwrap_or(1.0))?;
    let grid = call.has(7).then(|| Grid::read(call, 7, COLUMNS)).transpose()?;
    let values = [a.value, b.value].into_iter().chain(bias).collect();
    between(node, linear::gemm, values, grid, a.codes)
}

/// An optional bias in units of the sums, which are scaled by `gain`.
fn bias(
    call: &mut Call,
    index: usize,
    a: &Operand,
    b: &Operand,
    gain: f64,
) -> Imported<Option<Value>> {
    let Some(codes) = call.optional(index)? else { return Ok(None) };
    let values =
        zip([codes.view(), a.scale.view(), b.scale.view()], |[code, a, b]| code * (a * b) * gain)?;
    Ok(Some(Value::Constant(Constant::new(values, DataType::Double))))
}

pub fn conv_integer(node: Attributes) -> Imported {
    unscaled(node, windows::conv, [1, 0])
}

pub fn matmul_integer(node: Attributes) -> Imported {
    unscaled(node, linear::matmul, [ROWS, COLUMNS])
}

/// Two operands and then their zero points.
fn unscaled(mut node: Attributes, import: Import, axes: [i64; 2]) -> Imported {
    let call = node.prepare();
    let centred = axes.into_iter().enumerate().map(|(index, axis)| {
        let scale = Constant::scalar(1.0, DataType::Double);
        let grid = Grid { scale, zero: call.optional(index + 2)?, axis, block: None };
        let codes = call.value(index)?;
        grid.dequantise(call, &codes)
    });
    let values = centred.try_collect()?;
    Ok(between(node, import, values, None, DataType::Int32)?.typed(DataType::Int32))
}
