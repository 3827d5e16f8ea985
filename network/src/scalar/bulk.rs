//! Steps on many values at once, one step at a time, so that the simple ones become vector loops.

use super::Step;

/// Values that take one step together: few enough to stay in the cache, even with a stride.
const BLOCK: usize = 128;

/// Applies the functions in turn, each to the next `run` values, until the values end.
pub fn evaluate_each(functions: &[impl AsRef<[Step]>], run: usize, values: &mut [f64]) {
    let width = functions.len() * run;
    if run >= BLOCK / 8 || values.len() == width {
        for (values, steps) in values.chunks_mut(run).zip(functions.iter().cycle()) {
            values.chunks_mut(8 * BLOCK).for_each(|values| evaluate_all(steps.as_ref(), values));
        }
        return;
    }
    let mut column = [0.0; BLOCK];
    for rows in values.chunks_mut(BLOCK * width) {
        let column = &mut column[..rows.len() / width];
        for place in 0..width {
            column.iter_mut().enumerate().for_each(|(row, x)| *x = rows[row * width + place]);
            evaluate_all(functions[place / run].as_ref(), column);
            column.iter().enumerate().for_each(|(row, &x)| rows[row * width + place] = x);
        }
    }
}

fn evaluate_all(steps: &[Step], values: &mut [f64]) {
    // With a step whose kind is known, `apply` folds to that kind's arithmetic.
    #[inline(always)]
    fn apply(step: &Step, values: &mut [f64]) {
        for x in values {
            *x = step.apply(*x);
        }
    }
    for step in steps {
        match *step {
            Step::Add(term) => apply(&Step::Add(term), values),
            Step::Mul(factor) => apply(&Step::Mul(factor), values),
            Step::Div(divisor) => apply(&Step::Div(divisor), values),
            Step::AtLeast(floor) => apply(&Step::AtLeast(floor), values),
            Step::AtMost(ceiling) => apply(&Step::AtMost(ceiling), values),
            Step::Round(rounding) => apply(&Step::Round(rounding), values),
            _ => apply(step, values),
        }
    }
}
