//! How far a design's outputs can be from the source's, where an operation has no exact form.

use network::Network;
use network::integer::{Combine, Fold};
use network::scalar::{Curve, Step};
use network::source::{Functions, Op, Weights};

use super::tensor::Tensor;
use super::{Translation, lookahead, softmax};

/// The most by which any output of the lowered network can differ from the source's, in the
/// outputs' own units. It is zero for an exact model, and for one that cannot be lowered.
pub fn error_bound(network: &Network) -> f64 {
    let may_round = |id| match &network[id].op {
        Op::Softmax(_) | Op::Fold { fold: Fold::Greatest(_), .. } => true,
        Op::Pointwise(functions) if functions.iter().flatten().all(Step::is_affine) => false,
        Op::Pointwise(_) | Op::MaxPool(_) => {
            lookahead::consumers(network, id).iter().any(|op| matches!(op, Op::Output))
        }
        _ => false,
    };
    if !network.order().any(may_round) {
        return 0.0;
    }
    let Ok(Translation { errors, .. }) = Translation::new(network, None).run() else { return 0.0 };
    network.outputs().into_iter().map(|id| errors[id.index()]).fold(0.0, f64::max)
}

impl Translation<'_> {
    /// The error of the present node's result. A ranking counts as exact if its operand is.
    pub fn error_of(&self, result: &Tensor) -> f64 {
        let (node, operands) = (&self.network[self.id], self.operands());
        let errors = operands.iter().map(|id| self.errors[id.index()]);
        let given = errors.clone().fold(0.0, f64::max);
        let error = match &node.op {
            &Op::Softmax(axis) => (given + self.moved) / 2.0 + softmax::error(node.shape[axis]),
            Op::Output | Op::Fold { fold: Fold::Greatest(_), .. } => return given + self.moved,
            _ if given == 0.0 => return 0.0,
            Op::Pointwise(functions) => magnified(functions, given),
            Op::Quantise(x) => magnified(&x.decode, magnified(&x.encode, given)),
            Op::Conv(_) | Op::Dense(_) => given * node.op.weights().map_or(0.0, largest_row),
            Op::SumPool(axes) => given * axes.iter().map(|x| x.kernel as f64).product::<f64>(),
            &Op::Fold { axis, fold: Fold::Sum } => {
                given * self.network[operands[0]].shape[axis] as f64
            }
            Op::Combine(Combine::Add) => errors.sum(),
            Op::Combine(Combine::Mul) => self.error_of_product(),
            Op::Fold { .. } | Op::Recurrence(_) | Op::Custom(_) => f64::INFINITY,
            _ => return given,
        };
        if error.is_finite() {
            return error;
        }
        let [low, high] = self.bounds(result);
        high - low
    }

    fn error_of_product(&self) -> f64 {
        let [(a, a_error), (b, b_error)] = [0, 1].map(|side| {
            let id = self.operands()[side].index();
            let [low, high] = self.tensors[id].as_ref().map_or([0.0; 2], |x| self.bounds(x));
            (high.max(-low), self.errors[id])
        });
        a * b_error + b * a_error + a_error * b_error
    }
}

/// The most by which the results differ, of operands that differ by `error`.
fn magnified(functions: &Functions, error: f64) -> f64 {
    let after = |error: f64, step: &Step| match *step {
        Step::Mul(0.0) => 0.0,
        Step::Mul(factor) => error * factor.abs(),
        Step::Div(divisor) => error / divisor.abs(),
        Step::Add(_) | Step::AtLeast(_) | Step::AtMost(_) => error,
        Step::Curve(Curve::Abs | Curve::Sigmoid | Curve::Softplus | Curve::Tanh) => error,
        Step::Round(_) => error.floor() + 1.0,
        _ => f64::INFINITY,
    };
    functions.iter().map(|steps| steps.iter().fold(error, after)).fold(0.0, f64::max)
}

/// The largest sum of a row's magnitudes.
fn largest_row(weights: &Weights) -> f64 {
    let Weights::Quantised { codes, scales } = weights else { return f64::INFINITY };
    let sums =
        codes.rows().into_iter().map(|row| row.fold(0.0, |sum, &x| sum + f64::from(x).abs()));
    sums.zip(scales).map(|(sum, scale)| sum * scale.abs()).fold(0.0, f64::max)
}
