//! Between floats and integer tensors: `QuantizeLinear` and `DequantizeLinear`.

use itertools::Itertools;
use ndarray::{ArrayD, Axis};

use super::broadcast::{functions, pointwise, zip};
use super::quantisers::scale;
use super::{axis, invalid};
use crate::integer::Range;
use crate::onnx::attributes::{Attributes, unsupported};
use crate::onnx::call::Call;
use crate::onnx::constant::Constant;
use crate::onnx::proto::DataType;
use crate::onnx::value::{Imported, Value};
use crate::scalar::{Rounding, Step};
use crate::source::compose::along;
use crate::source::{Op, Quantiser};
use crate::{Diagnostic, Format};

/// `value = scale * (code - zero)`
pub struct Grid {
    pub scale: Constant,
    pub zero: Option<Constant>,
    /// Along which a list of scales runs.
    pub axis: i64,
    /// How many entries of that axis share a scale, if the scales have the tensor's other axes too.
    pub block: Option<usize>,
}

impl Grid {
    /// From the scale at this input, and the zero point after it.
    pub fn read(call: &mut Call, index: usize, axis: i64) -> Imported<Self> {
        Ok(Self { scale: scale(call, index)?, zero: call.optional(index + 1)?, axis, block: None })
    }

    /// The scales and the zero points, each of which broadcasts to this shape.
    fn arrays(&self, shape: &[usize]) -> Result<[ArrayD<f64>; 2], Diagnostic> {
        let laid_out = |list: &Constant| {
            if list.values.len() == 1 {
                return Ok(ndarray::arr0(list.values.sum()).into_dyn());
            }
            let axis = axis(self.axis, shape.len())?;
            let mut blocked = shape.to_vec();
            blocked[axis] = shape[axis].div_ceil(self.block.unwrap_or(1));
            match self.block {
                None if list.shape() == [shape[axis]] => {
                    Ok(along(list.values.iter().copied(), axis, shape.len()))
                }
                Some(block) if list.shape() == blocked => {
                    let blocks = (0..shape[axis]).map(|entry| entry / block).collect_vec();
                    Ok(list.values.select(Axis(axis), &blocks))
                }
                _ => Err(invalid(format!(
                    "scales or zero points of shape {:?} do not suit axis {axis} of {shape:?}",
                    list.shape()
                ))),
            }
        };
        let none = Constant::scalar(0.0, DataType::Uint8);
        Ok([laid_out(&self.scale)?, laid_out(self.zero.as_ref().unwrap_or(&none))?])
    }

    /// The codes of `x`. They are of the zero point's type, or else of `otherwise`.
    pub fn quantise(&self, call: &mut Call, x: &Value, otherwise: DataType) -> Imported {
        let data_type = self.zero.as_ref().map_or(otherwise, |zero| zero.data_type);
        let range = data_type.range().filter(|_| data_type != DataType::Bool);
        let range =
            range.ok_or_else(|| unsupported("the type of its codes", data_type, "integers"))?;
        let [scale, zero] = self.arrays(&call.shape(x))?;
        let encode = functions([scale.view(), zero.view()], |[scale, zero]| {
            let rounded = [Step::Div(scale), Step::Round(Rounding::HalfEven), Step::Add(zero)];
            rounded.into_iter().chain(clamp(range)).collect()
        })?;
        let (decode, format) = (functions([], |[]| vec![])?, Some(Format::Integer(range)));
        Ok(call.apply(Op::Quantise(Quantiser { encode, decode, format }), x)?.typed(data_type))
    }

    pub fn dequantise(&self, call: &mut Call, codes: &Value) -> Imported {
        let [scale, zero] = self.arrays(&call.shape(codes))?;
        let data_type = self.scale.data_type;
        let Value::Constant(codes) = codes else {
            let steps = |[scale, zero]: [f64; 2]| vec![Step::Add(-zero), Step::Mul(scale)];
            return Ok(pointwise(call, codes, [scale.view(), zero.view()], steps)?.typed(data_type));
        };
        // Unrounded, so that the codes can be recovered.
        let values =
            zip([codes.view(), scale.view(), zero.view()], |[x, scale, zero]| (x - zero) * scale)?;
        Ok(Value::Constant(Constant { values: values.into_shared(), data_type, quantised: true }))
    }
}

fn clamp(range: Range) -> [Step; 2] {
    [Step::AtLeast(range.min as f64), Step::AtMost(range.max as f64)]
}

pub fn quantize_linear(mut node: Attributes) -> Imported {
    // It concerns only 8-bit floats, which are refused.
    node.irrelevant(&["saturate"]);
    if let Some(precision @ 2..) = node.int("precision")? {
        return Err(unsupported("precision", precision, "float32").into());
    }
    let (call, grid, stated) = read(node)?;
    if stated.is_some_and(|stated| grid.zero.as_ref().is_some_and(|zero| zero.data_type != stated))
    {
        return Err(invalid("output_dtype is not its zero point's type").into());
    }
    let x = call.value(0)?;
    grid.quantise(call, &x, stated.unwrap_or(DataType::Uint8))
}

pub fn dequantize_linear(node: Attributes) -> Imported {
    let (call, grid, stated) = read(node)?;
    let codes = call.value(0)?;
    Ok(grid.dequantise(call, &codes)?.typed(stated.unwrap_or(grid.scale.data_type)))
}

/// The node, its grid, and the type that it states for its result.
fn read<'c, 'm>(
    mut node: Attributes<'c, 'm>,
) -> Imported<(&'c mut Call<'m>, Grid, Option<DataType>)> {
    let (axis, block) = (node.int("axis")?.unwrap_or(1), node.int("block_size")?.unwrap_or(0));
    let stated = node.int("output_dtype")?.filter(|&code| code != 0).map(DataType::from_code);
    let call = node.finish()?;
    let block =
        usize::try_from(block).map_err(|_| unsupported("block_size", block, "0 or more"))?;
    let grid = Grid { block: (block > 0).then_some(block), ..Grid::read(call, 1, axis)? };
    Ok((call, grid, stated.transpose()?))
}

/// A `Clip` of a quantiser's codes, as one quantiser with fewer: the C of QCDQ.
pub fn narrowed(call: &mut Call, x: &Value, min: f64, max: f64) -> Option<Imported> {
    let &Value::Stream(id, data_type) = x else { return None };
    let (Op::Quantise(quantiser), operands) = call.producer(id) else { return None };
    let Some(Format::Integer(old)) = quantiser.format else { return None };
    let range = Range { min: old.min.max(min as i64), max: old.max.min(max as i64) };
    let whole = [min, max].iter().all(|&bound| bound == bound.round());
    let ends_in_clamp = quantiser.encode.iter().all(|steps| steps.ends_with(&clamp(old)));
    if !whole || !ends_in_clamp || range.min > range.max || data_type.is_float() {
        return None;
    }
    let encode = quantiser.encode.map(|steps| [&steps[..steps.len() - 2], &clamp(range)].concat());
    let format = Some(Format::Integer(range));
    let op = Op::Quantise(Quantiser { encode, format, decode: quantiser.decode.clone() });
    Some(call.apply(op, &Value::Stream(operands[0], data_type)))
}
