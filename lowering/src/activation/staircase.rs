//! Where a monotone function changes, found by evaluating it.

use network::integer::Range;

/// One channel's function on the inputs that can occur.
#[derive(Clone, Copy)]
pub(super) struct Staircase<F> {
    pub at: F,
    pub inputs: Range,
}

/// The function is `below` at `x - 1`, and `above` at `x`.
#[derive(Clone, Copy)]
pub(super) struct Stair {
    pub x: i64,
    pub below: i64,
    pub above: i64,
}

impl<F: Fn(i64) -> i64> Staircase<F> {
    pub fn ends(&self) -> (i64, i64) {
        ((self.at)(self.inputs.min), (self.at)(self.inputs.max))
    }

    pub fn falls(&self) -> bool {
        let (first, last) = self.ends();
        last < first
    }

    /// The least input whose output passes a test that stays passed, or one past the last input.
    pub fn first(&self, passes: impl Fn(i64) -> bool) -> i64 {
        self.bisect(self.inputs.min - 1, self.inputs.max + 1, passes)
    }

    fn bisect(&self, mut failing: i64, mut passing: i64, passes: impl Fn(i64) -> bool) -> i64 {
        while passing - failing > 1 {
            let middle = failing + (passing - failing) / 2;
            *if passes((self.at)(middle)) { &mut passing } else { &mut failing } = middle;
        }
        passing
    }

    /// Every change, from left to right.
    pub fn stairs(&self) -> impl Iterator<Item = Stair> {
        let (mut x, (mut below, last), mut tread) = (self.inputs.min, self.ends(), 1);
        std::iter::from_fn(move || {
            (below != last).then(|| {
                // Treads are much alike, so the next change is looked for where the last suggests.
                let changed = |x: i64| x >= self.inputs.max || (self.at)(x) != below;
                let failing = if tread > 2 && !changed(x + tread - 2) { x + tread - 2 } else { x };
                let passing = if changed(x + tread + 1) { x + tread + 1 } else { self.inputs.max };
                let next = self.bisect(failing, passing.min(self.inputs.max), |y| y != below);
                let stair = Stair { x: next, below, above: (self.at)(next) };
                (tread, x, below) = (next - x, next, stair.above);
                stair
            })
        })
    }
}
