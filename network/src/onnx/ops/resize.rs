//! Operators that change an image's size.

use itertools::Itertools;

use super::{axes_or_all, invalid, logic};
use crate::onnx::attributes::{Attributes, missing};
use crate::onnx::call::Call;
use crate::onnx::constant::sizes;
use crate::onnx::value::{Imported, Value};
use crate::source::NodeId;
use crate::source::compose::{
    BlockOrder, Composed, Composer, Coordinates, Interpolation, Nearest, Stretch,
};

const COORDINATES: &[(&str, Coordinates)] = &[
    ("half_pixel", Coordinates::HalfPixel),
    ("half_pixel_symmetric", Coordinates::HalfPixelSymmetric),
    ("pytorch_half_pixel", Coordinates::PytorchHalfPixel),
    ("align_corners", Coordinates::AlignCorners),
    ("asymmetric", Coordinates::Asymmetric),
    ("tf_half_pixel_for_nn", Coordinates::TfHalfPixelForNearest),
];

const NEAREST: &[(&str, Nearest)] = &[
    ("round_prefer_floor", Nearest::HalfDown),
    ("round_prefer_ceil", Nearest::HalfUp),
    ("floor", Nearest::Floor),
    ("ceil", Nearest::Ceil),
];

/// Which of the axes' scales they all take, if any.
type Policy = Option<fn(f64, f64) -> f64>;
const POLICIES: &[(&str, Policy)] =
    &[("stretch", None), ("not_larger", Some(f64::min)), ("not_smaller", Some(f64::max))];

pub fn resize(mut node: Attributes) -> Imported {
    if node.opset() < 11 {
        return upsample(node);
    }
    let coordinates = node.choice("coordinate_transformation_mode", COORDINATES)?;
    let nearest =
        Interpolation::Nearest(node.choice("nearest_mode", NEAREST)?.unwrap_or(Nearest::HalfDown));
    let (antialias, exclude_outside) =
        (node.flag("antialias", false)?, node.flag("exclude_outside", false)?);
    let a = node.float("cubic_coeff_a")?.unwrap_or(-0.75);
    let modes = [
        ("nearest", nearest),
        ("linear", Interpolation::Linear { antialias, exclude_outside }),
        ("cubic", Interpolation::Cubic { a, antialias, exclude_outside }),
    ];
    let interpolation = node.choice("mode", &modes)?.unwrap_or(nearest);
    let (listed, policy) = (node.ints("axes")?, node.choice("keep_aspect_ratio_policy", POLICIES)?);
    // Like the region in input 1, it concerns only tf_crop_and_resize, which is refused.
    node.irrelevant(&["extrapolation_value"]);
    let call = node.finish()?;
    call.irrelevant(1);
    let scales = scales(call, 2)?;
    let lengths = sizes(&call.ints(3, None)?.unwrap_or_default())?;
    let x = call.value(0)?;
    let shape = call.shape(&x);
    let listed = axes_or_all(listed, shape.len())?;
    if [scales.len(), lengths.len()].into_iter().sorted().ne([0, listed.len()]) {
        return Err(invalid("it needs either a scale or a size for each axis").into());
    }
    let by_scale = listed.iter().zip(scales).map(|(&axis, scale)| scaled(&shape, axis, scale));
    let by_size = listed.iter().zip(lengths).map(|(&axis, length)| Stretch {
        axis,
        length,
        scale: length as f64 / shape[axis] as f64,
    });
    let common = policy.flatten().and_then(|pick| by_size.clone().map(|x| x.scale).reduce(pick));
    let by_size = by_size.map(|stretch| match common {
        Some(scale) => Stretch {
            scale,
            length: (scale * shape[stretch.axis] as f64).round() as usize,
            ..stretch
        },
        None => stretch,
    });
    let stretches = by_scale.chain(by_size).collect_vec();
    let coordinates = coordinates.unwrap_or(Coordinates::HalfPixel);
    let y =
        call.build(&x, |composer, x| composer.resize(x, &stretches, coordinates, interpolation));
    stored(call, y?, interpolation)
}

/// onnxruntime truncates what it interpolates between integers, as in its QOperator models.
fn stored(call: &mut Call, y: Value, interpolation: Interpolation) -> Imported {
    let is_whole = matches!(interpolation, Interpolation::Nearest(_));
    match y {
        Value::Stream(_, to) if !to.is_float() && !is_whole => logic::truncated(call, &y, to),
        _ => Ok(y),
    }
}

/// `Upsample`, and `Resize` in opset 10.
pub fn upsample(mut node: Attributes) -> Imported {
    let modes = [("nearest", false), ("linear", true), ("bilinear", true)];
    let (linear, stated) = (node.choice("mode", &modes)?.unwrap_or(false), node.floats("scales")?);
    let call = node.finish()?;
    let scales = stated.map_or_else(|| scales(call, 1), Ok)?;
    let x = call.value(0)?;
    let shape = call.shape(&x);
    if scales.len() != shape.len() {
        return Err(invalid("it needs a scale for each axis").into());
    }
    let stretches = scales.into_iter().enumerate().map(|(axis, scale)| scaled(&shape, axis, scale));
    let (grown, shrunk): (Vec<_>, Vec<_>) = stretches.partition(|x| linear || x.scale >= 1.0);
    let interpolation = if linear {
        Interpolation::Linear { antialias: false, exclude_outside: false }
    } else {
        Interpolation::Nearest(Nearest::Floor)
    };
    let y = call.build(&x, |composer, x| {
        // The specification is silent, and onnxruntime rounds up where an axis shrinks.
        let upwards = Interpolation::Nearest(Nearest::Ceil);
        let x = composer.resize(x, &shrunk, Coordinates::Asymmetric, upwards)?;
        composer.resize(x, &grown, Coordinates::Asymmetric, interpolation)
    });
    stored(call, y?, interpolation)
}

fn scales(call: &mut Call, index: usize) -> Imported<Vec<f64>> {
    Ok(call.optional(index)?.map_or_else(Vec::new, |list| list.values.into_iter().collect()))
}

fn scaled(shape: &[usize], axis: usize, scale: f64) -> Stretch {
    // In float32, as the runtimes do: 0.7 takes 10 entries to 7.
    Stretch { axis, length: (shape[axis] as f32 * scale as f32) as usize, scale }
}

/// `DepthToSpace` or `SpaceToDepth`.
pub fn blocks(
    mut node: Attributes,
    rearrange: fn(&mut Composer, NodeId, &[usize], BlockOrder) -> Composed,
) -> Imported {
    let order = node.choice("mode", &[("DCR", BlockOrder::Dcr), ("CRD", BlockOrder::Crd)])?;
    let size = node.count("blocksize")?;
    let call = node.finish()?;
    let (size, x) = (size.ok_or_else(|| missing("blocksize"))?, call.value(0)?);
    call.build(&x, |composer, x| {
        rearrange(composer, x, &[size; 2], order.unwrap_or(BlockOrder::Dcr))
    })
}
