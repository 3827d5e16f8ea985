//! Each operator's importer, by its domain and its name.

use super::activations::{self, curve};
use super::logic::{self, Relation};
use super::qoperators::{self, unary};
use super::reductions::{self, reduce};
use super::{
    Import, arithmetic, arrays, indexing, integers, linear, normalisation, numeric, quantisers,
    recurrent, resize, views, windows,
};
use crate::scalar::{Curve, Rounding};
use crate::source::compose::{Join, Reduction};

const SQUARE: Curve = Curve::Power(2.0);

pub const QONNX: &[(&str, Import)] = &[
    ("BipolarQuant", quantisers::bipolar_quant),
    ("IntQuant", quantisers::quant),
    ("MultiThreshold", quantisers::multi_threshold),
    ("Quant", quantisers::quant),
    ("Trunc", quantisers::trunc),
];

/// Supported on computed tensors, and folded on constants.
pub const STANDARD: &[(&str, Import)] = &[
    ("Abs", |node| curve(node, Curve::Abs)),
    ("Add", |node| arithmetic::binary(node, Join::Add)),
    ("And", |node| logic::connective(node, Join::Mul)),
    ("ArgMax", |node| reductions::place(node, true)),
    ("ArgMin", |node| reductions::place(node, false)),
    ("AveragePool", windows::average_pool),
    ("BatchNormalization", normalisation::batch),
    ("Cast", logic::cast),
    ("CastLike", logic::cast_like),
    ("Ceil", |node| quantisers::round(node, Rounding::Ceil)),
    ("Celu", activations::named),
    ("Clip", arithmetic::clip),
    ("Concat", indexing::concat),
    ("Conv", windows::conv),
    ("ConvInteger", qoperators::conv_integer),
    ("ConvTranspose", windows::conv_transpose),
    ("Cos", |node| curve(node, Curve::Cos)),
    ("DepthToSpace", |node| resize::blocks(node, |c, x, b, order| c.depth_to_space(x, b, order))),
    ("Div", |node| arithmetic::binary(node, Join::Div)),
    ("Dropout", views::dropout),
    ("Elu", activations::named),
    ("Equal", |node| logic::compare(node, Relation::Equal)),
    ("Erf", |node| curve(node, Curve::Erf)),
    // Not ONNX's, but tf2onnx writes it for a GELU.
    ("Erfc", activations::named),
    ("Exp", |node| curve(node, Curve::Exp)),
    ("Expand", indexing::expand),
    ("Flatten", views::flatten),
    ("Floor", |node| quantisers::round(node, Rounding::Floor)),
    ("GRU", recurrent::gru),
    ("Gather", indexing::gather),
    ("Gemm", linear::gemm),
    ("GlobalAveragePool", |node| reductions::global_pool(node, Reduction::Mean)),
    ("GlobalMaxPool", |node| reductions::global_pool(node, Reduction::Max)),
    ("Greater", |node| logic::compare(node, Relation::Greater)),
    ("GreaterOrEqual", |node| logic::compare(node, Relation::GreaterOrEqual)),
    ("GroupNormalization", normalisation::group),
    ("HardSigmoid", activations::named),
    ("HardSwish", activations::named),
    ("Identity", |node| node.finish()?.unchecked(0)),
    ("InstanceNormalization", normalisation::instance),
    ("LSTM", recurrent::lstm),
    ("LayerNormalization", |node| normalisation::layer(node, true)),
    ("LeakyRelu", activations::named),
    ("Less", |node| logic::compare(node, Relation::Less)),
    ("LessOrEqual", |node| logic::compare(node, Relation::LessOrEqual)),
    ("Log", |node| curve(node, Curve::Log)),
    ("LogSoftmax", |node| reductions::softmax(node, true)),
    ("LpNormalization", normalisation::by_norm),
    ("MatMul", linear::matmul),
    ("MatMulInteger", qoperators::matmul_integer),
    ("Max", |node| arithmetic::variadic(node, Join::Max)),
    ("MaxPool", windows::max_pool),
    ("Mean", arithmetic::mean),
    ("Min", |node| arithmetic::variadic(node, Join::Min)),
    ("Mish", activations::named),
    ("Mul", |node| arithmetic::binary(node, Join::Mul)),
    ("Neg", activations::named),
    ("Not", logic::not),
    ("Or", |node| logic::connective(node, Join::Max)),
    ("PRelu", activations::prelu),
    ("Pad", indexing::pad),
    ("Pow", arithmetic::pow),
    ("QLinearConv", qoperators::conv),
    ("QLinearMatMul", |node| qoperators::binary(node, linear::matmul)),
    ("RMSNormalization", |node| normalisation::layer(node, false)),
    ("RNN", recurrent::rnn),
    ("Reciprocal", |node| curve(node, Curve::RECIPROCAL)),
    ("ReduceL1", |node| reduce(node, Some(Curve::Abs), Reduction::Sum, None)),
    ("ReduceL2", |node| reduce(node, Some(SQUARE), Reduction::Sum, Some(Curve::Sqrt))),
    ("ReduceLogSum", |node| reduce(node, None, Reduction::Sum, Some(Curve::Log))),
    ("ReduceMax", |node| reduce(node, None, Reduction::Max, None)),
    ("ReduceMean", |node| reduce(node, None, Reduction::Mean, None)),
    ("ReduceMin", |node| reduce(node, None, Reduction::Min, None)),
    ("ReduceSum", |node| reduce(node, None, Reduction::Sum, None)),
    ("ReduceSumSquare", |node| reduce(node, Some(SQUARE), Reduction::Sum, None)),
    ("Relu", activations::named),
    ("Reshape", views::reshape),
    ("Resize", resize::resize),
    ("ReverseSequence", indexing::reverse_sequence),
    ("Round", |node| quantisers::round(node, Rounding::HalfEven)),
    ("Selu", activations::named),
    ("Shape", arrays::shape),
    ("Sigmoid", activations::named),
    ("Sign", quantisers::sign),
    ("Sin", |node| curve(node, Curve::Sin)),
    ("Size", arrays::size),
    ("Slice", indexing::slice),
    ("Softmax", |node| reductions::softmax(node, false)),
    ("Softplus", activations::named),
    ("Softsign", activations::named),
    ("SpaceToDepth", |node| resize::blocks(node, |c, x, b, order| c.space_to_depth(x, b, order))),
    ("Split", indexing::split),
    ("Sqrt", |node| curve(node, Curve::Sqrt)),
    ("Squeeze", views::squeeze),
    ("Sub", |node| arithmetic::binary(node, Join::Sub)),
    ("Sum", |node| arithmetic::variadic(node, Join::Add)),
    ("Swish", activations::named),
    ("Tanh", activations::named),
    ("ThresholdedRelu", activations::named),
    ("Tile", indexing::tile),
    ("TopK", reductions::top_k),
    ("Transpose", views::transpose),
    ("Unsqueeze", views::unsqueeze),
    ("Upsample", resize::upsample),
    ("Where", logic::select),
    ("Xor", logic::xor),
];

/// In the standard domain, and in onnxruntime's.
pub const EITHER: &[(&str, Import)] = &[
    ("DequantizeLinear", integers::dequantize_linear),
    ("Gelu", activations::gelu),
    ("QuantizeLinear", integers::quantize_linear),
];

/// What onnxruntime's quantiser writes in its own domain.
pub const MICROSOFT: &[(&str, Import)] = &[
    ("QGemm", qoperators::gemm),
    ("QLinearAdd", |node| qoperators::binary(node, |node| arithmetic::binary(node, Join::Add))),
    ("QLinearAveragePool", |node| qoperators::pool(node, windows::average_pool)),
    ("QLinearConcat", qoperators::concat),
    ("QLinearGlobalAveragePool", |node| {
        qoperators::pool(node, |node| reductions::global_pool(node, Reduction::Mean))
    }),
    ("QLinearLeakyRelu", |node| unary(node, |node| activations::apply(node, "LeakyRelu"))),
    ("QLinearMul", |node| qoperators::binary(node, |node| arithmetic::binary(node, Join::Mul))),
    ("QLinearSigmoid", |node| unary(node, |node| activations::apply(node, "Sigmoid"))),
    ("QLinearSoftmax", qoperators::softmax),
    ("QLinearWhere", qoperators::select),
];

/// Folded on constants, and refused on computed tensors.
pub const CONSTANT: &[(&str, Import)] = &[
    ("Constant", arrays::constant),
    ("ConstantOfShape", arrays::constant_of_shape),
    ("Mod", numeric::modulo),
    ("Range", arrays::range),
    ("ReduceProd", reductions::product),
];
