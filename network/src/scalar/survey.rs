//! Interval arithmetic: what a function can yield between two operands, and which way it goes.

use super::{Combine, Step};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Survey {
    /// Both are reached, at the ends, if the function is monotone.
    pub low: f64,
    pub high: f64,
    /// False only where that is proven.
    pub may_rise: bool,
    pub may_fall: bool,
}

impl Survey {
    /// Of the steps on every operand from `low` to `high`.
    pub fn of(steps: &[Step], low: f64, high: f64) -> Self {
        Self { low, high, may_rise: low < high, may_fall: false }.through(steps)
    }

    pub fn is_monotone(self) -> bool {
        !(self.may_rise && self.may_fall)
    }

    fn through(self, steps: &[Step]) -> Self {
        steps.iter().fold(self, |so_far, step| {
            let next = so_far.after(step);
            let varies = next.low != next.high;
            Self { may_rise: next.may_rise && varies, may_fall: next.may_fall && varies, ..next }
        })
    }

    fn after(self, step: &Step) -> Self {
        let turning = match step {
            _ if self.low == self.high => None,
            Step::Both(both) => {
                return self.through(&both.left).joined(both.join, self.through(&both.right));
            }
            Step::Curve(curve) => curve.turning(self.low, self.high),
            Step::Table(table) => {
                let values = table.between(self.low, self.high);
                let is_monotone = values.is_sorted() || values.iter().rev().is_sorted();
                (!is_monotone).then(|| extremes(values.iter().map(|&value| value.into())))
            }
            _ => None,
        };
        if let Some([low, high]) = turning {
            return Self { low, high, may_rise: true, may_fall: true };
        }
        let (first, last) = (step.apply(self.low), step.apply(self.high));
        if first <= last {
            Self { low: first, high: last, ..self }
        } else {
            Self { low: last, high: first, may_rise: self.may_fall, may_fall: self.may_rise }
        }
    }

    fn joined(self, join: Combine, other: Self) -> Self {
        let corners = [self.low, self.high]
            .into_iter()
            .flat_map(|a| [other.low, other.high].map(|b| join.apply(a, b)));
        let [low, high] = extremes(corners);
        // A change in one factor moves the product in the direction of the other's sign.
        let moves = |a: Self, b: Self| match join {
            Combine::Mul => {
                let (positive, negative) = (b.high > 0.0, b.low < 0.0);
                let rises = a.may_rise && positive || a.may_fall && negative;
                (rises, a.may_fall && positive || a.may_rise && negative)
            }
            Combine::Add | Combine::Max => (a.may_rise, a.may_fall),
        };
        let (left, right) = (moves(self, other), moves(other, self));
        Self { low, high, may_rise: left.0 || right.0, may_fall: left.1 || right.1 }
    }
}

fn extremes(values: impl Iterator<Item = f64>) -> [f64; 2] {
    values.fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], x| [low.min(x), high.max(x)])
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::scalar::{Curve, Table, activation, evaluate};

    #[test]
    fn every_value_lies_within_the_bounds_and_goes_a_way_that_was_foreseen() {
        let table = Table { first: -3, shift: 1, values: vec![4, -2, -2, 7, 1] };
        let curves = [Curve::Abs, Curve::Sin, Curve::Cos, Curve::RECIPROCAL, Curve::Power(2.0)];
        let functions = [
            activation::gelu(),
            activation::silu(),
            activation::hard_swish(),
            activation::leaky_relu(-0.3),
            activation::elu(1.0),
            vec![Step::Mul(-1.0), Step::Table(Arc::new(table))],
        ];
        for steps in functions.into_iter().chain(curves.map(|curve| vec![Step::Curve(curve)])) {
            for (low, high) in itertools::iproduct!(-24..24, -24..24).filter(|(a, b)| a < b) {
                let survey = Survey::of(&steps, f64::from(low) / 4.0, f64::from(high) / 4.0);
                let values: Vec<_> =
                    (low..=high).map(|x| evaluate(&steps, f64::from(x) / 4.0)).collect();
                let holds = values.iter().all(|y| (survey.low..=survey.high).contains(y))
                    && (survey.may_fall || values.is_sorted())
                    && (survey.may_rise || values.iter().rev().is_sorted());
                assert!(holds, "{steps:?} from {low} to {high}: {survey:?}");
            }
        }
    }

    #[test]
    fn common_activations_are_seen_to_be_monotone_where_they_are() {
        assert!(Survey::of(&activation::leaky_relu(0.1), -9.0, 9.0).is_monotone());
        assert!(Survey::of(&activation::silu(), 0.0, 9.0).is_monotone());
        assert!(!Survey::of(&activation::silu(), -9.0, 9.0).is_monotone());
    }
}
