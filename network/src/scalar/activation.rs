//! The activations that frameworks know by name, as steps.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use super::Combine::{Add, Mul};
use super::{Curve, Step};

fn times_itself(gate: Vec<Step>) -> Vec<Step> {
    vec![Step::both(Mul, Vec::new(), gate)]
}

/// The operand where it is positive, and `negative` of it elsewhere, which must keep zero.
fn bent(negative: impl IntoIterator<Item = Step>) -> Vec<Step> {
    let below = [Step::AtMost(0.0)].into_iter().chain(negative).collect();
    vec![Step::both(Add, vec![Step::AtLeast(0.0)], below)]
}

pub fn leaky_relu(slope: f64) -> Vec<Step> {
    bent([Step::Mul(slope)])
}

pub fn elu(alpha: f64) -> Vec<Step> {
    bent([Step::Curve(Curve::Exp), Step::Add(-1.0), Step::Mul(alpha)])
}

pub fn hard_sigmoid(slope: f64, middle: f64) -> Vec<Step> {
    vec![Step::Mul(slope), Step::Add(middle), Step::AtLeast(0.0), Step::AtMost(1.0)]
}

pub fn hard_swish() -> Vec<Step> {
    times_itself(hard_sigmoid(1.0 / 6.0, 0.5))
}

pub fn silu() -> Vec<Step> {
    times_itself(vec![Step::Curve(Curve::Sigmoid)])
}

pub fn mish() -> Vec<Step> {
    times_itself(vec![Step::Curve(Curve::Softplus), Step::Curve(Curve::Tanh)])
}

pub fn softsign() -> Vec<Step> {
    times_itself(vec![Step::Curve(Curve::Abs), Step::Add(1.0), Step::Curve(Curve::RECIPROCAL)])
}

pub fn gelu() -> Vec<Step> {
    let erf = Step::Curve(Curve::Erf);
    times_itself(vec![Step::Mul(FRAC_1_SQRT_2), erf, Step::Add(1.0), Step::Mul(0.5)])
}

/// GELU in its approximation by a hyperbolic tangent.
pub fn gelu_tanh() -> Vec<Step> {
    let cubic = vec![Step::Curve(Curve::Power(3.0)), Step::Mul(0.044_715)];
    times_itself(vec![
        Step::both(Add, Vec::new(), cubic),
        Step::Mul(FRAC_2_PI.sqrt()),
        Step::Curve(Curve::Tanh),
        Step::Add(1.0),
        Step::Mul(0.5),
    ])
}
