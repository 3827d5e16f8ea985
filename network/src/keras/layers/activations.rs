//! Activations, by name and as layers.

use crate::Diagnostic;
use crate::keras::EXPORT;
use crate::keras::call::Call;
use crate::keras::wiring::Arguments;
use crate::scalar::{Combine, Curve, Step, activation};
use crate::source::compose::{Composed, Composer};
use crate::source::{NodeId, Op};
use crate::tensorflow::{axes, per_element};

const SELU_ALPHA: f64 = 1.673_263_242_354_377;
const SELU_GAIN: f64 = 1.050_700_987_355_480_5;
const NEGATE: Step = Step::Mul(-1.0);

type Function = fn() -> Vec<Step>;

const FUNCTIONS: &[(&str, Function)] = &[
    ("celu", || activation::elu(1.0)),
    ("elu", || activation::elu(1.0)),
    ("exponential", || vec![Step::Curve(Curve::Exp)]),
    ("gelu", activation::gelu),
    ("hard_sigmoid", || activation::hard_sigmoid(1.0 / 6.0, 0.5)),
    ("hard_silu", activation::hard_swish),
    ("hard_swish", activation::hard_swish),
    ("hard_tanh", || vec![Step::AtLeast(-1.0), Step::AtMost(1.0)]),
    ("leaky_relu", || activation::leaky_relu(0.2)),
    ("linear", Vec::new),
    ("log_sigmoid", || vec![NEGATE, Step::Curve(Curve::Softplus), NEGATE]),
    ("mish", activation::mish),
    ("relu", || vec![Step::AtLeast(0.0)]),
    ("relu6", || vec![Step::AtLeast(0.0), Step::AtMost(6.0)]),
    ("selu", || [activation::elu(SELU_ALPHA), vec![Step::Mul(SELU_GAIN)]].concat()),
    ("sigmoid", || vec![Step::Curve(Curve::Sigmoid)]),
    ("silu", activation::silu),
    ("softplus", || vec![Step::Curve(Curve::Softplus)]),
    ("softsign", activation::softsign),
    ("swish", activation::silu),
    ("tanh", || vec![Step::Curve(Curve::Tanh)]),
];

/// Every name that a layer's `activation` can have.
pub fn activations() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.iter().map(|&(name, _)| name).chain(["log_softmax", "softmax"])
}

pub fn by_name(name: &str) -> Option<Vec<Step>> {
    FUNCTIONS.iter().find(|(known, _)| *known == name).map(|(_, steps)| steps())
}

fn name<'c>(call: &Call<'c>, key: &str) -> Result<&'c str, Diagnostic> {
    let value = call.setting(key);
    let name = value.as_str().or(value["config"].as_str()).or(value.is_null().then_some("linear"));
    name.ok_or_else(|| call.unsupported(key))
}

/// The function of one number that a setting names.
pub fn steps(call: &Call, key: &str) -> Result<Vec<Step>, Diagnostic> {
    match name(call, key)? {
        "hard_sigmoid" if !call.context.is_keras_3 => Ok(activation::hard_sigmoid(0.2, 0.5)),
        name => by_name(name).ok_or_else(|| {
            Diagnostic::new(format!("the activation {name:?} is not supported here"), EXPORT)
        }),
    }
}

/// Applies the layer's `activation`, which may be a layer itself.
pub fn finish(call: &Call, c: &mut Composer, x: NodeId) -> Composed {
    if let [layer] = &call.layer.inner[..] {
        call.ignore(["activation"]);
        return Ok(Call::import(layer, Arguments::of(&[x]), call.context, c)?[0]);
    }
    let last = axes::axis(-1, c.shape(x).len())?;
    match name(call, "activation")? {
        "softmax" => c.push(Op::Softmax(last), &[x]),
        "log_softmax" => c.log_softmax(x, last),
        _ => c.steps(x, steps(call, "activation")?),
    }
}

pub fn softmax(call: &Call, c: &mut Composer) -> Composed {
    let x = call.input()?;
    match call.list("axis", 1)?.unwrap_or(vec![-1])[..] {
        [axis] => c.push(Op::Softmax(axes::axis(axis, c.shape(x).len())?), &[x]),
        _ => Err(call.unsupported("axis")),
    }
}

pub fn elu(call: &Call, c: &mut Composer) -> Composed {
    c.steps(call.input()?, activation::elu(call.or("alpha", 1.0)?))
}

pub fn leaky_relu(call: &Call, c: &mut Composer) -> Composed {
    let slope = call.get(call.either(&["negative_slope", "alpha"]))?;
    c.steps(call.input()?, activation::leaky_relu(slope))
}

pub fn prelu(call: &Call, c: &mut Composer) -> Composed {
    let x = call.input()?;
    let mut shape = c.shape(x);
    let shared = axes::axes(&call.list("shared_axes", 1)?.unwrap_or_default(), shape.len())?;
    shared.into_iter().chain([0]).for_each(|axis| shape[axis] = 1);
    per_element(c, x, &call.required("alpha", &shape)?, activation::leaky_relu)
}

pub fn relu(call: &Call, c: &mut Composer) -> Composed {
    let (threshold, slope): (f64, f64) =
        (call.or("threshold", 0.0)?, call.or("negative_slope", 0.0)?);
    let mut steps = match threshold {
        0.0 => vec![Step::AtLeast(0.0)],
        _ => {
            let passes = Step::Count(vec![f64::from(threshold as f32).next_up()]);
            vec![Step::both(Combine::Mul, Vec::new(), vec![passes])]
        }
    };
    steps.extend(call.optional("max_value")?.map(Step::AtMost));
    if slope != 0.0 {
        let below = vec![Step::Add(-threshold), Step::AtMost(0.0), Step::Mul(slope)];
        steps = vec![Step::both(Combine::Add, steps, below)];
    }
    c.steps(call.input()?, steps)
}
