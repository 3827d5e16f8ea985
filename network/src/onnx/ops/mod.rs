//! The ONNX operators that hdlgen knows, each a function from a node to its value.

mod arithmetic;
mod arrays;
mod broadcast;
mod linear;
mod numeric;
mod padding;
mod quantisers;
mod views;
mod windows;

use super::attributes::Attributes;
use super::call::Imported;
use super::proto;
use crate::Diagnostic;
use crate::scalar::{Rounding, Step};

type Import = fn(Attributes) -> Imported;

const STANDARD_DOMAINS: [&str; 2] = ["", "ai.onnx"];
pub(super) const QONNX_DOMAINS: [&str; 3] =
    ["qonnx.custom_op.general", "finn.custom_op.general", "onnx.brevitas"];

const QONNX: &[(&str, Import)] = &[
    ("BipolarQuant", quantisers::bipolar_quant),
    ("IntQuant", quantisers::quant),
    ("MultiThreshold", quantisers::multi_threshold),
    ("Quant", quantisers::quant),
    ("Trunc", quantisers::trunc),
];

/// Supported on computed tensors, and folded on constants.
const STANDARD: &[(&str, Import)] = &[
    ("Add", arithmetic::add),
    ("BatchNormalization", arithmetic::batch_normalization),
    ("Cast", views::cast),
    ("Ceil", |node| quantisers::round(node, Rounding::Ceil)),
    ("Clip", arithmetic::clip),
    ("Conv", windows::conv),
    ("Div", arithmetic::div),
    ("Dropout", views::dropout),
    ("Flatten", views::flatten),
    ("Floor", |node| quantisers::round(node, Rounding::Floor)),
    ("Gemm", linear::gemm),
    ("Identity", |node| node.finish()?.unchecked(0)),
    ("MatMul", linear::matmul),
    ("Max", |node| arithmetic::extremum(node, Step::AtLeast)),
    ("MaxPool", windows::max_pool),
    ("Min", |node| arithmetic::extremum(node, Step::AtMost)),
    ("Mul", arithmetic::mul),
    ("Neg", |node| arithmetic::unary(node, Step::Mul(-1.0))),
    ("Pad", padding::pad),
    ("Relu", |node| arithmetic::unary(node, Step::AtLeast(0.0))),
    ("Reshape", views::reshape),
    ("Round", |node| quantisers::round(node, Rounding::HalfEven)),
    ("Shape", arrays::shape),
    ("Sign", quantisers::sign),
    ("Size", arrays::size),
    ("Squeeze", views::squeeze),
    ("Sub", arithmetic::sub),
    ("Transpose", views::transpose),
    ("Unsqueeze", views::unsqueeze),
];

/// Folded on constants, and refused on computed tensors.
const CONSTANT: &[(&str, Import)] = &[
    ("Abs", |node| numeric::unary(node, f64::abs)),
    ("And", |node| numeric::predicate(node, |a, b| a != 0.0 && b != 0.0)),
    ("CastLike", numeric::cast_like),
    ("Concat", arrays::concat),
    ("Constant", arrays::constant),
    ("ConstantOfShape", arrays::constant_of_shape),
    ("Cos", |node| numeric::unary(node, f64::cos)),
    ("Equal", |node| numeric::predicate(node, |a, b| a == b)),
    ("Exp", |node| numeric::unary(node, f64::exp)),
    ("Expand", arrays::expand),
    ("Gather", arrays::gather),
    ("Greater", |node| numeric::predicate(node, |a, b| a > b)),
    ("GreaterOrEqual", |node| numeric::predicate(node, |a, b| a >= b)),
    ("Less", |node| numeric::predicate(node, |a, b| a < b)),
    ("LessOrEqual", |node| numeric::predicate(node, |a, b| a <= b)),
    ("Log", |node| numeric::unary(node, f64::ln)),
    ("Mod", numeric::modulo),
    ("Not", |node| numeric::unary(node, |x| 1.0 - x)),
    ("Or", |node| numeric::predicate(node, |a, b| a != 0.0 || b != 0.0)),
    ("Pow", |node| numeric::binary(node.finish()?, f64::powf)),
    ("Range", arrays::range),
    ("Reciprocal", |node| numeric::unary(node, f64::recip)),
    ("ReduceL1", |node| numeric::reduce(node, |xs| xs.iter().map(|x| x.abs()).sum())),
    ("ReduceL2", |node| numeric::reduce(node, |xs| xs.iter().fold(0.0, |a, x| x.hypot(a)))),
    ("ReduceMax", |node| numeric::reduce(node, |xs| xs.iter().fold(f64::MIN, |a, x| x.max(a)))),
    ("ReduceMean", |node| numeric::reduce(node, |xs| xs.iter().sum::<f64>() / xs.len() as f64)),
    ("ReduceMin", |node| numeric::reduce(node, |xs| xs.iter().fold(f64::MAX, |a, x| x.min(a)))),
    ("ReduceProd", |node| numeric::reduce(node, |xs| xs.iter().product())),
    ("ReduceSum", |node| numeric::reduce(node, |xs| xs.iter().sum())),
    ("Sigmoid", |node| numeric::unary(node, |x| (1.0 + (-x).exp()).recip())),
    ("Sin", |node| numeric::unary(node, f64::sin)),
    ("Slice", arrays::slice),
    ("Sqrt", |node| numeric::unary(node, f64::sqrt)),
    ("Tanh", |node| numeric::unary(node, f64::tanh)),
    ("Tile", arrays::tile),
    ("Where", numeric::select),
    ("Xor", |node| numeric::predicate(node, |a, b| (a != 0.0) != (b != 0.0))),
];

/// The name of every operator that is imported, on computed tensors or on constants.
pub fn operators() -> impl Iterator<Item = &'static str> {
    [QONNX, STANDARD, CONSTANT].into_iter().flatten().map(|&(name, _)| name)
}

pub(super) fn find(node: &proto::Node) -> Result<Import, Diagnostic> {
    let (operator, domain) = (node.op_type.as_str(), node.domain.as_str());
    let is_standard = STANDARD_DOMAINS.contains(&domain);
    let tables: &[_] = match (is_standard, QONNX_DOMAINS.contains(&domain)) {
        (true, _) => &[STANDARD, CONSTANT],
        (_, true) => &[QONNX],
        _ => &[],
    };
    let found = tables.iter().copied().flatten().find(|(name, _)| *name == operator);
    found.map(|&(_, import)| import).ok_or_else(|| {
        let origin = if is_standard { String::new() } else { format!(" of domain {domain:?}") };
        Diagnostic::new(
            format!("the operator {operator}{origin} is not supported"),
            "replace this node, or cut the model before it; see docs/models.md",
        )
    })
}

pub(super) fn is_qonnx(operator: &str) -> bool {
    QONNX.iter().any(|(name, _)| *name == operator)
}

/// Whether the node yields a constant even from a computed tensor.
pub(super) fn reads_only_shape(node: &proto::Node) -> bool {
    matches!(node.op_type.as_str(), "Shape" | "Size")
}

/// An axis as ONNX counts them: from the end, if negative.
fn axis(stated: i64, rank: usize) -> Result<usize, Diagnostic> {
    let axis = if stated < 0 { stated + rank as i64 } else { stated };
    usize::try_from(axis).ok().filter(|&axis| axis < rank).ok_or_else(|| {
        invalid(format!(
            "the index {stated} is out of range, where there are {rank} to choose from"
        ))
    })
}

fn axes(stated: &[i64], rank: usize) -> Result<Vec<usize>, Diagnostic> {
    stated.iter().map(|&stated| axis(stated, rank)).collect()
}

/// A node that no ONNX runtime would accept either.
fn invalid(cause: impl Into<String>) -> Diagnostic {
    Diagnostic::new(cause, "check that the model runs in its own framework, and export it again")
}
