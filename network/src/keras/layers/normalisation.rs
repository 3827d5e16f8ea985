//! Scaling by stored statistics, or by a sample's own.

use itertools::Itertools;
use ndarray::{ArrayD, Zip};

use crate::Diagnostic;
use crate::keras::call::Call;
use crate::scalar::Step;
use crate::source::NodeId;
use crate::source::compose::{Composed, Composer};
use crate::tensorflow::{axes, per_element};

/// Keras's floor for a divisor.
const EPSILON: f64 = 1e-7;

/// The layer's input and axes, and the shape of a parameter that runs along those.
fn along_axes(call: &Call, c: &Composer) -> Result<(NodeId, Vec<usize>, Vec<usize>), Diagnostic> {
    let x = call.input()?;
    let shape = c.shape(x);
    let axes = axes::axes(&call.list("axis", 1)?.unwrap_or_default(), shape.len())?;
    let size = |(axis, &size)| if axes.contains(&axis) { size } else { 1 };
    let parameters = shape.iter().enumerate().map(size).collect();
    Ok((x, axes, parameters))
}

fn affine(c: &mut Composer, x: NodeId, gain: &ArrayD<f64>, offset: &ArrayD<f64>) -> Composed {
    let y = per_element(c, x, gain, |gain| vec![Step::Mul(gain)])?;
    per_element(c, y, offset, |offset| vec![Step::Add(offset)])
}

/// `gamma` and `beta`, or what changes nothing.
fn learned(call: &Call, shape: &[usize]) -> Result<[ArrayD<f64>; 2], Diagnostic> {
    let gamma = call.weight("gamma", shape)?.unwrap_or_else(|| ArrayD::ones(shape));
    Ok([gamma, call.weight("beta", shape)?.unwrap_or_else(|| ArrayD::zeros(shape))])
}

pub fn batch(call: &Call, c: &mut Composer) -> Composed {
    call.without(&["renorm"])?;
    let ((x, _, shape), epsilon) = (along_axes(call, c)?, call.or("epsilon", 1e-3)?);
    let [gamma, beta] = learned(call, &shape)?;
    let gain = gamma / (call.required("variance", &shape)? + epsilon).sqrt();
    affine(c, x, &gain, &(beta - call.required("mean", &shape)? * &gain))
}

pub fn fixed(call: &Call, c: &mut Composer) -> Composed {
    let (x, axes, shape) = along_axes(call, c)?;
    let statistic = |key| match call.weight(key, &shape)? {
        Some(adapted) => Ok(adapted),
        None => {
            let (given, kept) =
                (call.constant(key)?, axes.iter().sorted().map(|&axis| shape[axis]));
            let spread = given.broadcast(kept.collect_vec()).unwrap_or(given.view());
            let values = spread.to_shape(&shape[..]).map_err(|_| call.unsupported(key))?;
            Ok::<_, Diagnostic>(values.into_owned())
        }
    };
    let mean = statistic("mean")?;
    let deviation = statistic("variance")?.mapv_into(|variance| variance.sqrt().max(EPSILON));
    if call.or("invert", false)? {
        return affine(c, x, &deviation, &mean);
    }
    let offset = Zip::from(&mean).and(&deviation).map_collect(|mean, deviation| -mean / deviation);
    affine(c, x, &deviation.recip(), &offset)
}

pub fn rescale(call: &Call, c: &mut Composer) -> Composed {
    affine(c, call.input()?, &call.constant("scale")?, &call.constant("offset")?)
}

pub fn layer(call: &Call, c: &mut Composer) -> Composed {
    call.without(&["rms_scaling"])?;
    let (x, axes, shape) = along_axes(call, c)?;
    let ([gamma, beta], y) =
        (learned(call, &shape)?, c.standardise(x, &axes, call.get("epsilon")?)?);
    affine(c, y, &gamma, &beta)
}

pub fn root_mean_square(call: &Call, c: &mut Composer) -> Composed {
    let (x, axes, shape) = along_axes(call, c)?;
    let ([gamma, beta], y) = (learned(call, &shape)?, c.normalise(x, &axes, call.get("epsilon")?)?);
    affine(c, y, &gamma, &beta)
}

pub fn unit(call: &Call, c: &mut Composer) -> Composed {
    let (x, axes, _) = along_axes(call, c)?;
    c.unit_length(x, &axes, 2, 1e-12)
}

pub fn group(call: &Call, c: &mut Composer) -> Composed {
    let (x, axes, parameters) = along_axes(call, c)?;
    let (shape, &[axis @ (1..)]) = (c.shape(x), &axes[..]) else {
        return Err(call.unsupported("axis"));
    };
    let groups = match call.get("groups")? {
        -1 => shape[axis] as i64,
        groups => groups,
    };
    let y = c.standardise_groups(x, axis, axes::size(groups)?, call.get("epsilon")?)?;
    let [gamma, beta] = learned(call, &parameters)?;
    affine(c, y, &gamma, &beta)
}
