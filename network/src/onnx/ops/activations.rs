//! Functions of one element.

use super::arithmetic::check_exact;
use super::broadcast::{pointwise, steps};
use super::logic::Relation;
use super::numeric;
use crate::Diagnostic;
use crate::onnx::attributes::{Attributes, unsupported};
use crate::onnx::value::{Imported, Value};
use crate::scalar::{Combine, Curve, Step, activation};
use crate::source::Op;

/// The attribute of each of an activation's parameters, and its default.
type Parameters = &'static [(&'static str, f32)];
type Formula = fn(&[f64]) -> Vec<Step>;

/// As operators, and as the activations of recurrent layers.
const NAMED: &[(&str, Parameters, Formula)] = &[
    ("Affine", &[("alpha", 1.0), ("beta", 0.0)], |p| vec![Step::Mul(p[0]), Step::Add(p[1])]),
    ("Celu", &[("alpha", 1.0)], |p| {
        let below = [Step::AtMost(0.0), Step::Div(p[0]), Step::Curve(Curve::Exp), Step::Add(-1.0)];
        let below = below.into_iter().chain([Step::Mul(p[0])]).collect();
        vec![Step::both(Combine::Add, vec![Step::AtLeast(0.0)], below)]
    }),
    ("Elu", &[("alpha", 1.0)], |p| activation::elu(p[0])),
    ("Erfc", &[], |_| vec![Step::Curve(Curve::Erf), Step::Mul(-1.0), Step::Add(1.0)]),
    ("HardSigmoid", &[("alpha", 0.2), ("beta", 0.5)], |p| activation::hard_sigmoid(p[0], p[1])),
    ("HardSwish", &[], |_| activation::hard_swish()),
    ("LeakyRelu", &[("alpha", 0.01)], |p| activation::leaky_relu(p[0])),
    ("Mish", &[], |_| activation::mish()),
    ("Neg", &[], |_| vec![Step::Mul(-1.0)]),
    ("Relu", &[], |_| vec![Step::AtLeast(0.0)]),
    ("ScaledTanh", &[("alpha", 1.0), ("beta", 1.0)], |p| {
        vec![Step::Mul(p[1]), Step::Curve(Curve::Tanh), Step::Mul(p[0])]
    }),
    ("Selu", &[("alpha", 1.673_263_2), ("gamma", 1.050_701)], |p| {
        [activation::elu(p[0]), vec![Step::Mul(p[1])]].concat()
    }),
    ("Sigmoid", &[], |_| vec![Step::Curve(Curve::Sigmoid)]),
    ("Softplus", &[], |_| vec![Step::Curve(Curve::Softplus)]),
    ("Softsign", &[], |_| activation::softsign()),
    ("Swish", &[("alpha", 1.0)], |p| {
        vec![Step::both(Combine::Mul, vec![], vec![Step::Mul(p[0]), Step::Curve(Curve::Sigmoid)])]
    }),
    ("Tanh", &[], |_| vec![Step::Curve(Curve::Tanh)]),
    ("ThresholdedRelu", &[("alpha", 1.0)], |p| {
        vec![Step::both(Combine::Mul, vec![], Relation::Greater.to(p[0]))]
    }),
];

/// The activation of this name. `given` yields each parameter that the model states.
pub fn formula(
    name: &str,
    mut given: impl FnMut(&str) -> Result<Option<f64>, Diagnostic>,
) -> Result<Vec<Step>, Diagnostic> {
    let known = NAMED.iter().find(|known| known.0.eq_ignore_ascii_case(name));
    let (_, parameters, formula) =
        known.ok_or_else(|| unsupported("activation", name, "one that ONNX defines"))?;
    let value = |&(name, default): &(&str, f32)| Ok(given(name)?.unwrap_or(default.into()));
    Ok(formula(&parameters.iter().map(value).collect::<Result<Vec<_>, Diagnostic>>()?))
}

/// The activation that has the operator's own name.
pub fn named(node: Attributes) -> Imported {
    let operator = node.operator();
    apply(node, operator)
}

pub fn apply(mut node: Attributes, name: &str) -> Imported {
    let formula = formula(name, |parameter| node.float(parameter))?;
    unary(node, formula)
}

fn unary(node: Attributes, formula: Vec<Step>) -> Imported {
    let call = node.finish()?;
    let x = call.value(0)?;
    if x.is_computed() && call.node.op_type == "Neg" {
        check_exact(x.data_type(), false)?;
    }
    steps(call, &x, formula)
}

pub fn curve(node: Attributes, curve: Curve) -> Imported {
    let call = node.finish()?;
    match call.value(0)? {
        Value::Constant(x) => numeric::unary(&x, |x| numeric::strictly(curve, x)),
        x @ Value::Stream(id, data_type) => {
            check_exact(data_type, false)?;
            // A softmax's small results have too few bits for their logarithm.
            if let (Curve::Log, (&Op::Softmax(axis), logits)) = (curve, call.producer(id)) {
                return call.build(&x, |composer, _| composer.log_softmax(logits[0], axis));
            }
            steps(call, &x, vec![Step::Curve(curve)])
        }
    }
}

pub fn gelu(mut node: Attributes) -> Imported {
    let by_tanh = node.choice("approximate", &[("none", false), ("tanh", true)])?;
    unary(node, if by_tanh == Some(true) { activation::gelu_tanh() } else { activation::gelu() })
}

pub fn prelu(node: Attributes) -> Imported {
    let call = node.finish()?;
    let (slopes, x) = (call.constant(1)?, call.value(0)?);
    pointwise(call, &x, [slopes.view()], |[slope]| activation::leaky_relu(slope))
}
