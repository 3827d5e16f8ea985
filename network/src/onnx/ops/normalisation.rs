//! Normalisation, by stored statistics or by each sample's own.

use itertools::Itertools;

use super::arithmetic::join;
use super::broadcast::{pointwise, steps};
use super::{axis, invalid};
use crate::Diagnostic;
use crate::onnx::attributes::{Attributes, missing, unsupported};
use crate::onnx::call::Call;
use crate::onnx::constant::Constant;
use crate::onnx::proto::DataType;
use crate::onnx::value::{Imported, Value};
use crate::scalar::{Curve, Step};
use crate::source::Op;
use crate::source::compose::{Join, along};

fn epsilon(node: &mut Attributes) -> Result<f64, Diagnostic> {
    Ok(node.float("epsilon")?.unwrap_or(1e-5_f32.into()))
}

pub fn batch(mut node: Attributes) -> Imported {
    let epsilon = epsilon(&mut node)?;
    node.require("training_mode", 0)?;
    node.require("spatial", 1)?;
    node.require("is_test", 1)?;
    node.irrelevant(&["momentum"]);
    let call = node.finish()?;
    // Before opset 14, the running statistics as outputs are what asks for training.
    if call.node.output.iter().skip(1).any(|output| !output.is_empty()) {
        let help = "put the model in evaluation mode before exporting it";
        return Err(Diagnostic::new("BatchNormalization is in training mode", help).into());
    }
    if call.is_computed(3) || call.is_computed(4) {
        return by_computed_statistics(call, epsilon);
    }
    let parameters = [call.constant(1)?, call.constant(2)?, call.constant(3)?, call.constant(4)?];
    if !parameters[3].values.iter().all(|variance| variance + epsilon > 0.0) {
        let help = "training may have diverged; check the running variance";
        return Err(Diagnostic::new("a variance plus epsilon is not positive", help).into());
    }
    let x = call.value(0)?;
    per_channel(call, &x, parameters, |[scale, bias, mean, variance]| {
        let deviation = (variance + epsilon).sqrt();
        vec![Step::Add(-mean), Step::Mul(scale), Step::Div(deviation), Step::Add(bias)]
    })
}

/// How tf2onnx writes a layer normalisation.
fn by_computed_statistics(call: &mut Call, epsilon: f64) -> Imported {
    let (parameters, x) = ([call.constant(1)?, call.constant(2)?], call.value(0)?);
    let spatial = vec![1; call.shape(&x).len().saturating_sub(2)];
    let mut statistic = |index| {
        let list = call.value(index)?;
        call.apply(Op::Reshape([&call.shape(&list)[..], &spatial].concat()), &list)
    };
    let (mean, variance) = (statistic(3)?, statistic(4)?);
    let centred = call.part("centred", |call| join(call, Join::Sub, &x, &mean))?;
    let inverse_root = vec![Step::Add(epsilon), Step::Curve(Curve::Power(-0.5))];
    let gain = call.part("gain", |call| steps(call, &variance, inverse_root))?;
    let x = join(call, Join::Mul, &centred, &gain)?;
    per_channel(call, &x, parameters, scale_and_shift)
}

pub fn instance(mut node: Attributes) -> Imported {
    let epsilon = epsilon(&mut node)?;
    let call = node.finish()?;
    let (parameters, x) = ([call.constant(1)?, call.constant(2)?], call.value(0)?);
    let axes = (2..call.shape(&x).len()).collect_vec();
    let x = call.build(&x, |composer, x| composer.standardise(x, &axes, epsilon))?;
    per_channel(call, &x, parameters, scale_and_shift)
}

pub fn group(mut node: Attributes) -> Imported {
    let (epsilon, groups) = (epsilon(&mut node)?, node.count("num_groups")?);
    node.irrelevant(&["stash_type"]);
    let call = node.finish()?;
    let groups = groups.ok_or_else(|| missing("num_groups"))?;
    let (parameters, x) = ([call.constant(1)?, call.constant(2)?], call.value(0)?);
    let x = call.build(&x, |composer, x| composer.standardise_groups(x, 1, groups, epsilon))?;
    let channels = call.shape(&x)[1];
    // Opset 18 has parameters for each group.
    let repeats = if call.opset < 21 { channels / groups } else { 1 };
    let parameters = parameters.map(|list| {
        let values = list.values.iter().flat_map(|&x| std::iter::repeat_n(x, repeats));
        Constant::vector(values.take(channels + 1), DataType::Double)
    });
    per_channel(call, &x, parameters, scale_and_shift)
}

/// `LayerNormalization`, which `centres`, or `RMSNormalization`.
pub fn layer(mut node: Attributes, centres: bool) -> Imported {
    let (epsilon, stated) = (epsilon(&mut node)?, node.int("axis")?.unwrap_or(-1));
    // The precision of the statistics, which is float64's here.
    node.irrelevant(&["stash_type"]);
    let call = node.finish()?;
    let scale = call.constant(1)?;
    let bias = if centres { call.optional(2)? } else { None };
    let bias = bias.unwrap_or_else(|| Constant::scalar(0.0, DataType::Float));
    let x = call.value(0)?;
    let rank = call.shape(&x).len();
    let axes = (axis(stated, rank)?..rank).collect_vec();
    let x = call.build(&x, |composer, x| {
        if centres {
            composer.standardise(x, &axes, epsilon)
        } else {
            composer.normalise(x, &axes, epsilon)
        }
    })?;
    pointwise(call, &x, [scale.view(), bias.view()], scale_and_shift)
}

pub fn by_norm(mut node: Attributes) -> Imported {
    let (stated, order) = (node.int("axis")?.unwrap_or(-1), node.int("p")?.unwrap_or(2));
    if !matches!(order, 1 | 2) {
        return Err(unsupported("p", order, "1 or 2").into());
    }
    let call = node.finish()?;
    let x = call.value(0)?;
    let axis = axis(stated, call.shape(&x).len())?;
    // A vector of zeros stays so.
    call.build(&x, |composer, x| composer.unit_length(x, &[axis], order as u8, 1e-24))
}

fn scale_and_shift([scale, bias]: [f64; 2]) -> Vec<Step> {
    vec![Step::Mul(scale), Step::Add(bias)]
}

fn per_channel<const N: usize>(
    call: &mut Call,
    x: &Value,
    parameters: [Constant; N],
    steps: impl Fn([f64; N]) -> Vec<Step>,
) -> Imported {
    let shape = call.shape(x);
    if !parameters.iter().all(|parameter| Some(parameter.shape()) == shape.get(1..2)) {
        let cause = format!("its parameters do not match the channels of {shape:?}");
        return Err(invalid(cause).into());
    }
    let parameters = parameters.map(|list| along(list.values, 1, shape.len()));
    pointwise(call, x, parameters.each_ref().map(|x| x.view()), steps)
}
