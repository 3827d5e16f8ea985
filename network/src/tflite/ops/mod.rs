//! The operators, by name.

mod arithmetic;
mod folds;
mod linear;
mod lstm;
mod moves;
mod shapes;
mod unary;
mod windows;

use super::call::{Call, Imported, one};
use super::grid::Bounds;
use super::loops;
use super::options::{Add, Div, Mul, Sub};
use crate::scalar::{Curve, Rounding, Step, activation};
use crate::source::compose::{Composer, Join, Reduction};
use crate::tensorflow::images;
use crate::{Custom, Diagnostic};

type Import = fn(&Call, &mut Composer) -> Imported;

const COMPUTED: &[(&str, Import)] = &[
    ("ABS", unary::abs),
    ("ADD", |call, c| arithmetic::sum(call, c, Join::Add, call.options::<Add>()?.activation)),
    ("ADD_N", arithmetic::total),
    ("ARG_MAX", |call, c| folds::place(call, c, Reduction::Max)),
    ("ARG_MIN", |call, c| folds::place(call, c, Reduction::Min)),
    ("AVERAGE_POOL_2D", windows::average_pool),
    ("BATCH_MATMUL", linear::batch_matmul),
    ("BATCH_TO_SPACE_ND", shapes::batch_to_space),
    ("BROADCAST_TO", moves::broadcast),
    ("CAST", unary::cast),
    ("CEIL", |call, c| unary::float(call, c, Step::Round(Rounding::Ceil))),
    ("CONCATENATION", moves::concatenation),
    ("CONV_2D", linear::conv),
    ("COS", |call, c| unary::float(call, c, Step::Curve(Curve::Cos))),
    ("DEPTH_TO_SPACE", windows::depth_to_space),
    ("DEPTHWISE_CONV_2D", linear::depthwise),
    ("DEQUANTIZE", unary::dequantise),
    ("DIV", |call, c| arithmetic::quotient(call, c, call.options::<Div>()?.activation)),
    ("ELU", |call, c| unary::sampled(call, c, activation::elu(1.0))),
    ("EXP", |call, c| unary::sampled(call, c, vec![Step::Curve(Curve::Exp)])),
    ("EXPAND_DIMS", shapes::expand_dims),
    ("FLOOR", |call, c| unary::float(call, c, Step::Round(Rounding::Floor))),
    ("FULLY_CONNECTED", linear::fully_connected),
    ("GATHER", moves::gather),
    ("GELU", unary::gelu),
    ("GREATER", |call, c| arithmetic::exceeds(call, c, 1.0)),
    ("HARD_SWISH", unary::hard_swish),
    ("L2_NORMALIZATION", folds::unit_length),
    ("LEAKY_RELU", unary::leaky_relu),
    ("LESS", |call, c| arithmetic::exceeds(call, c, -1.0)),
    ("LOG", |call, c| unary::sampled(call, c, vec![Step::Curve(Curve::Log)])),
    ("LOG_SOFTMAX", folds::log_softmax),
    ("LOGICAL_AND", |call, c| arithmetic::product(call, c, 0)),
    ("LOGISTIC", |call, c| unary::sampled(call, c, vec![Step::Curve(Curve::Sigmoid)])),
    ("MAX_POOL_2D", windows::max_pool),
    ("MAXIMUM", |call, c| arithmetic::extreme(call, c, Join::Max)),
    ("MEAN", |call, c| folds::total(call, c, Reduction::Mean)),
    ("MINIMUM", |call, c| arithmetic::extreme(call, c, Join::Min)),
    ("MIRROR_PAD", moves::mirror_pad),
    ("MUL", |call, c| arithmetic::product(call, c, call.options::<Mul>()?.activation)),
    ("NEG", |call, c| unary::float(call, c, Step::Mul(-1.0))),
    ("PACK", moves::pack),
    ("PAD", moves::pad),
    ("PADV2", moves::pad),
    ("POW", arithmetic::power),
    ("PRELU", unary::prelu),
    ("QUANTIZE", unary::quantise),
    ("REDUCE_MAX", |call, c| folds::extreme(call, c, Reduction::Max)),
    ("REDUCE_MIN", |call, c| folds::extreme(call, c, Reduction::Min)),
    ("RELU", |call, c| unary::relu(call, c, Bounds::RELU)),
    ("RELU_0_TO_1", |call, c| unary::relu(call, c, Bounds(0.0, 1.0))),
    ("RELU_N1_TO_1", |call, c| unary::relu(call, c, Bounds::UNIT)),
    ("RELU6", |call, c| unary::relu(call, c, Bounds::RELU6)),
    ("RESHAPE", shapes::reshape),
    ("RESIZE_BILINEAR", windows::resize_bilinear),
    ("RESIZE_NEAREST_NEIGHBOR", windows::resize_nearest),
    ("REVERSE_V2", moves::reverse),
    ("ROUND", |call, c| unary::float(call, c, Step::Round(Rounding::HalfEven))),
    ("RSQRT", unary::inverse_root),
    ("SELECT", arithmetic::select),
    ("SELECT_V2", arithmetic::select),
    ("SHAPE", shapes::shape),
    ("SIN", |call, c| unary::float(call, c, Step::Curve(Curve::Sin))),
    ("SLICE", moves::slice),
    ("SOFTMAX", folds::softmax),
    ("SPACE_TO_BATCH_ND", shapes::space_to_batch),
    ("SPACE_TO_DEPTH", windows::space_to_depth),
    ("SPLIT", moves::split),
    ("SPLIT_V", moves::split_unevenly),
    ("SQRT", unary::root),
    ("SQUARE", |call, c| unary::float(call, c, Step::Curve(Curve::Power(2.0)))),
    ("SQUARED_DIFFERENCE", arithmetic::squared_difference),
    ("SQUEEZE", shapes::squeeze),
    ("STRIDED_SLICE", moves::strided_slice),
    ("SUB", |call, c| arithmetic::sum(call, c, Join::Sub, call.options::<Sub>()?.activation)),
    ("SUM", |call, c| folds::total(call, c, Reduction::Sum)),
    ("TANH", |call, c| unary::sampled(call, c, vec![Step::Curve(Curve::Tanh)])),
    ("TILE", moves::tile),
    ("TOPK_V2", folds::top_k),
    ("TRANSPOSE", moves::transpose),
    ("TRANSPOSE_CONV", linear::transpose_conv),
    ("UNIDIRECTIONAL_SEQUENCE_LSTM", lstm::sequence),
    ("UNPACK", moves::unpack),
    // The walk imports any that is not inside another.
    ("WHILE", |_, _| Err(loops::not_a_cell("holds another"))),
];

/// The arithmetic of shapes, which works on constants only.
const CONSTANT: &[(&str, Import)] = &[
    ("FILL", shapes::fill),
    ("FLOOR_DIV", |call, _| shapes::of_two(call, |a, b| (a / b).floor())),
    ("FLOOR_MOD", |call, _| shapes::of_two(call, |a, b| a - (a / b).floor() * b)),
    ("REDUCE_PROD", shapes::product),
];

/// TensorFlow's own operators, around the loop of a recurrent layer with a dynamic batch.
const LISTS: &[(&str, Import)] =
    &[("FlexTensorListReserve", loops::reserve), ("FlexTensorListStack", loops::stack)];

/// The name of every built-in operator that is imported, on computed tensors or on constants.
pub fn operators() -> impl Iterator<Item = &'static str> {
    COMPUTED.iter().chain(CONSTANT).map(|&(name, _)| name)
}

pub fn find(kind: &str) -> Result<Import, Diagnostic> {
    let found = COMPUTED.iter().chain(CONSTANT).chain(LISTS).find(|(name, _)| *name == kind);
    found.map(|&(_, import)| import).ok_or_else(|| {
        let help = if kind.starts_with("Flex") {
            "convert the model with a batch of one and without SELECT_TF_OPS, or give hdlgen the \
             Keras file"
        } else if kind.ends_with("_VARIABLE") || kind == "VAR_HANDLE" {
            "convert a model that keeps no state from one input to the next"
        } else {
            "replace it by operators that docs/models.md lists, or end the model before it with \
             --outputs"
        };
        Diagnostic::new(format!("the operator {kind} is not supported"), help)
    })
}

/// The user's function is one of real numbers, whatever the tensors' types.
pub fn custom(call: &Call, c: &mut Composer, custom: &Custom) -> Imported {
    if call.inputs.len() != 1 {
        let cause = format!("this custom operator has {} inputs", call.inputs.len());
        return Err(Diagnostic::new(cause, "give it one input, and no weights"));
    }
    let x = call.stream(c, 0)?;
    let scale = call.tensor(0)?.grid()?.map_or(1.0, |grid| grid.scale);
    let x = c.steps(x, vec![Step::Mul(scale.into())])?;
    let y = images::custom(c, x, custom)?;
    one(call.result().grid()?.map_or(Ok(y), |grid| grid.quantise(c, y))?)
}
