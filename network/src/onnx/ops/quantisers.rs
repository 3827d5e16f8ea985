//! QONNX's quantisers, and ONNX's own rounding operators.

use ndarray::{ArrayViewD, Ix2};

use super::broadcast::{functions, spread};
use super::invalid;
use crate::integer::Range;
use crate::onnx::attributes::{Attributes, unsupported};
use crate::onnx::call::Call;
use crate::onnx::constant::Constant;
use crate::onnx::datatype::finn_format;
use crate::onnx::value::Imported;
use crate::scalar::{self, Rounding, Step};
use crate::source::compose::along;
use crate::source::{Functions, Op, Quantiser};
use crate::{Diagnostic, Format};

const ROUNDING_MODES: &[(&str, Rounding)] = &[
    ("ROUND", Rounding::HalfEven),
    ("HALF_EVEN", Rounding::HalfEven),
    ("HALF_UP", Rounding::HalfAway),
    ("HALF_DOWN", Rounding::HalfTowardZero),
    ("FLOOR", Rounding::Floor),
    ("CEIL", Rounding::Ceil),
    ("UP", Rounding::Away),
    ("DOWN", Rounding::TowardZero),
    // Brevitas's own. Its LEARNED_ROUND and STOCHASTIC_ROUND depend on more than the file holds.
    ("ROUND_TO_ZERO", Rounding::TowardZero),
    ("DPU", Rounding::Dpu),
];

pub fn quant(mut node: Attributes) -> Imported {
    let (signed, narrow) = (node.flag("signed", true)?, node.flag("narrow", false)?);
    let rounding = node.choice("rounding_mode", ROUNDING_MODES)?.unwrap_or(Rounding::HalfEven);
    let call = node.finish()?;
    let (scale, zero, bits) = (scale(call, 1)?, call.constant(2)?, bit_width(call, 3)?);
    // One signed bit means -1 or +1, not -1 or 0.
    let (format, to_code, from_code) = if signed && bits == 1 {
        (Format::Bipolar, sign_bit(), from_sign_bit())
    } else {
        let range = code_range(bits, signed, narrow);
        (Format::Integer(range), saturate(range, rounding), vec![])
    };
    let encode = functions([scale.view(), zero.view()], |[scale, zero]| {
        [&[Step::Div(scale), Step::Add(zero)], &to_code[..]].concat()
    })?;
    let decode = functions([scale.view(), zero.view()], |[scale, zero]| {
        [&from_code[..], &[Step::Add(-zero), Step::Mul(scale)]].concat()
    })?;
    quantise(call, encode, decode, Some(format))
}

pub fn bipolar_quant(node: Attributes) -> Imported {
    let call = node.finish()?;
    let scale = scale(call, 1)?;
    let encode = functions([], |[]| sign_bit())?;
    let decode =
        functions([scale.view()], |[scale]| [from_sign_bit(), vec![Step::Mul(scale)]].concat())?;
    quantise(call, encode, decode, Some(Format::Bipolar))
}

pub fn trunc(mut node: Attributes) -> Imported {
    let rounding = node.choice("rounding_mode", ROUNDING_MODES)?.unwrap_or(Rounding::Floor);
    if node.arity() == 5 {
        return trunc_by_bits(node.finish()?, rounding);
    }
    let (signed, narrow) = (node.flag("signed", true)?, node.flag("narrow", false)?);
    let call = node.finish()?;
    let (input_scale, zero, output_scale) = (scale(call, 1)?, call.constant(2)?, scale(call, 4)?);
    // The scales say how far to shift, so this version never looks at the input's width.
    call.irrelevant(3);
    let range = code_range(bit_width(call, 5)?, signed, narrow);
    let parameters = || [input_scale.view(), zero.view(), output_scale.view()];
    let shift = |from: f64, to: f64| (to / from).log2().round_ties_even().exp2();
    let encode = functions(parameters(), |[from, zero, to]| {
        [requantise(from, zero, shift(from, to)), saturate(range, rounding)].concat()
    })?;
    let decode = functions(parameters(), |[from, zero, to]| {
        vec![Step::Add(-zero / shift(from, to)), Step::Mul(to)]
    })?;
    quantise(call, encode, decode, Some(Format::Integer(range)))
}

/// The first version of `Trunc`, which drops low bits, keeps the scale, and never saturates.
fn trunc_by_bits(call: &mut Call, rounding: Rounding) -> Imported {
    let (scale, zero) = (scale(call, 1)?, call.constant(2)?);
    let shift = (f64::from(bit_width(call, 3)?) - f64::from(bit_width(call, 4)?)).exp2();
    let encode = functions([scale.view(), zero.view()], |[scale, zero]| {
        [requantise(scale, zero, shift), vec![Step::Round(rounding)]].concat()
    })?;
    let decode = functions([scale.view(), zero.view()], |[scale, zero]| {
        vec![Step::Add(-zero), Step::Mul(scale)]
    })?;
    quantise(call, encode, decode, None)
}

pub fn multi_threshold(mut node: Attributes) -> Imported {
    let scale = node.float("out_scale")?.unwrap_or(1.0);
    let bias = node.float("out_bias")?.unwrap_or(0.0);
    let datatype = node.text("out_dtype")?.filter(|name| !name.is_empty());
    let format = datatype.map_or(Ok(None), |name| finn_format(&name))?;
    let layout = node.text("data_layout")?.unwrap_or_default();
    let call = node.finish()?;
    let thresholds = call.bound(1)?;
    let x = call.value(0)?;
    let rank = call.shape(&x).len();
    let channel_axis = match layout.find('C') {
        Some(axis) => axis,
        // Without a layout, qonnx takes three axes as NWC, and any others as channels first.
        None if layout.is_empty() && rank == 3 => 2,
        None => 1,
    };
    if channel_axis >= rank {
        return Err(unsupported("data_layout", layout, &format!("one of {rank} axes")).into());
    }
    // A bias that only recentres the count is part of the code, as in a signed format.
    let recentre = if scale == 1.0 && bias.fract() == 0.0 { bias } else { 0.0 };
    let encode = along(counts(thresholds.view(), recentre)?, channel_axis, rank);
    let decode = functions([], |[]| vec![Step::Mul(scale), Step::Add(bias - recentre)])?;
    call.apply(Op::Quantise(Quantiser { encode, decode, format }), &x)
}

/// For each row of thresholds, the function that counts those reached and adds `bias`.
fn counts(thresholds: ArrayViewD<f64>, bias: f64) -> Result<Vec<Vec<Step>>, Diagnostic> {
    let rows = thresholds.into_dimensionality::<Ix2>();
    let rows = rows.map_err(|_| invalid("its thresholds are not one row for each channel"))?;
    let count = |row: ndarray::ArrayView1<f64>| {
        let mut finite: Vec<_> = row.iter().copied().filter(|x| x.is_finite()).collect();
        finite.sort_by(f64::total_cmp);
        let always = row.iter().filter(|&&x| x == f64::NEG_INFINITY).count();
        scalar::effective([Step::Count(finite), Step::Add(bias + always as f64)])
    };
    Ok(rows.rows().into_iter().map(count).collect())
}

/// `Round`, `Floor` or `Ceil`.
pub fn round(node: Attributes, rounding: Rounding) -> Imported {
    let encode = functions([], |[]| vec![Step::Round(rounding)])?;
    quantise(node.finish()?, encode, functions([], |[]| vec![])?, None)
}

pub fn sign(node: Attributes) -> Imported {
    let least_positive = f32::from_bits(1).into();
    let encode = functions([], |[]| vec![Step::Count(vec![0.0, least_positive]), Step::Add(-1.0)])?;
    let format = Format::Integer(Range::between(-1, 1));
    quantise(node.finish()?, encode, functions([], |[]| vec![])?, Some(format))
}

fn quantise(
    call: &mut Call,
    encode: Functions,
    decode: Functions,
    format: Option<Format>,
) -> Imported {
    let x = call.value(0)?;
    let x = spread(call, &x, &[encode.shape(), decode.shape()])?;
    call.apply(Op::Quantise(Quantiser { encode, decode, format }), &x)
}

fn sign_bit() -> Vec<Step> {
    vec![Step::Count(vec![0.0])]
}

fn from_sign_bit() -> Vec<Step> {
    vec![Step::Mul(2.0), Step::Add(-1.0)]
}

fn saturate(range: Range, rounding: Rounding) -> Vec<Step> {
    vec![Step::AtLeast(range.min as f64), Step::AtMost(range.max as f64), Step::Round(rounding)]
}

/// Recovers the code of a value that is already quantised, and divides it by `shift`.
fn requantise(scale: f64, zero: f64, shift: f64) -> Vec<Step> {
    vec![Step::Div(scale), Step::Add(zero), Step::Round(Rounding::HalfEven), Step::Div(shift)]
}

fn code_range(bits: u32, signed: bool, narrow: bool) -> Range {
    let Range { min, max } = Range::of_width(bits, signed);
    let cut = i64::from(narrow);
    if signed { Range { min: min + cut, max } } else { Range { min, max: max - cut } }
}

pub fn scale(call: &mut Call, index: usize) -> Imported<Constant> {
    let scale = call.constant(index)?;
    if scale.values.iter().any(|&scale| scale == 0.0) {
        let help = "calibrate or train the quantiser, then export the model again";
        return Err(Diagnostic::new("a quantiser's scale is zero", help).into());
    }
    Ok(scale)
}

fn bit_width(call: &mut Call, index: usize) -> Imported<u32> {
    let bits = call.scalar(index)?;
    if bits.fract() != 0.0 || !(1.0..=53.0).contains(&bits) {
        return Err(unsupported("bit width", bits, "a whole number from 1 to 53").into());
    }
    Ok(bits as u32)
}
