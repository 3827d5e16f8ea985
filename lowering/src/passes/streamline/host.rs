//! An input's first quantiser as a host's rule, `clamp(round((value - offset) / scale))`.

use itertools::{Itertools, iproduct};
use network::integer::Range;
use network::scalar::{self, Rounding, Step};
use network::{Diagnostic, grid, limits};

/// How many rounding boundaries are tried, over all elements of an input.
const PROBES: u64 = 1 << 17;

#[derive(Clone)]
pub struct Rule {
    pub scale: f64,
    pub offset: f64,
    pub rounding: Rounding,
    pub range: Range,
    /// What remains to be done to the host's code.
    pub rest: Vec<Step>,
}

/// A rule for each list of steps, all with one rounding. Each list must round somewhere.
pub fn rules(functions: &[Vec<Step>]) -> Result<Vec<Rule>, Diagnostic> {
    let runs = functions.iter().dedup_with_count().collect_vec();
    let probes = (PROBES / runs.len() as u64).max(1);
    let mut rules = Vec::new();
    for (count, steps) in runs {
        let rule = Rule::of(steps)?;
        let is_finite = rule.scale.is_normal() && rule.offset.is_finite();
        let Some(rule) = rule.variants().find(|rule| is_finite && rule.agrees_with(steps, probes))
        else {
            return Err(unfit("the arithmetic before it cannot be one offset and one division"));
        };
        rules.extend(std::iter::repeat_n(rule, count));
    }
    if !rules.iter().map(|rule| rule.rounding).all_equal() {
        return Err(unfit("its channels round in different directions"));
    }
    Ok(rules)
}

impl Rule {
    fn of(steps: &[Step]) -> Result<Self, Diagnostic> {
        let first = steps.iter().position(Step::rounds).expect("a quantiser rounds");
        let (before, rest) = (&steps[..first], steps[first + 1..].to_vec());
        let (mut scale, mut offset) = (1.0, 0.0);
        for step in before {
            match *step {
                Step::Add(term) => offset -= term * scale,
                Step::Mul(factor) => scale /= factor,
                Step::Div(divisor) => scale *= divisor,
                // Rounding is monotone, so a clamp before it is a clamp of the codes after it.
                _ => {}
            }
        }
        let ends = [f64::NEG_INFINITY, f64::INFINITY].map(|end| scalar::evaluate(before, end));
        let line = Self { scale, offset, rounding: Rounding::Floor, range: Range::default(), rest };
        match &steps[first] {
            Step::Round(rounding) => line.rounded(*rounding, ends),
            counting => line.counted(counting.operands(), ends),
        }
    }

    /// `ends` are the extremes of what is rounded.
    fn rounded(self, rounding: Rounding, ends: [f64; 2]) -> Result<Self, Diagnostic> {
        if !ends.iter().all(|end| end.abs() <= limits::CODE as f64) {
            return Err(unfit("nothing bounds its codes"));
        }
        let range = Range::enclosing(ends.map(|end| rounding.apply(end) as i64));
        // Without negative values, toward zero is down and away from it is up.
        let (rounding, shift) = match (rounding, ends.iter().all(|&end| end >= 0.0)) {
            (Rounding::TowardZero, true) => (Rounding::Floor, 0.0),
            (Rounding::Away, true) => (Rounding::Ceil, 0.0),
            (Rounding::HalfTowardZero, true) => (Rounding::Ceil, 0.5),
            (Rounding::TowardZero | Rounding::Away | Rounding::HalfTowardZero, false) => {
                return Err(unfit("on signed values, a host has no rule equal to its rounding"));
            }
            (known, _) => (known, 0.0),
        };
        Ok(Self { offset: self.offset + shift * self.scale, rounding, range, ..self })
    }

    /// The host floors onto a grid that holds every threshold, with code 1 on the lowest.
    fn counted(self, thresholds: &[f64], ends: [f64; 2]) -> Result<Self, Diagnostic> {
        let off_grid = || unfit("its thresholds lie on no common grid");
        let &lowest = thresholds.first().ok_or_else(off_grid)?;
        let heights = thresholds.iter().map(|threshold| threshold - lowest).collect_vec();
        let unit = grid::exact_unit(&heights, i32::MAX.into()).ok_or_else(off_grid)?;
        let codes = heights.iter().map(|height| height / unit + 1.0).collect_vec();
        let top = codes[codes.len() - 1];
        let code = |end: f64| (((end - lowest) / unit).floor() + 1.0).clamp(0.0, top) as i64;

        let boundary = self.offset + lowest * self.scale;
        // One threshold leaves the step free. A step no larger than the threshold itself keeps the
        // host's subtraction from rounding away a value just below it.
        let lone_step = || boundary.abs().max(f32::MIN_POSITIVE.into()).copysign(self.scale);
        let scale = if top == 1.0 { lone_step() } else { unit * self.scale };
        let is_count = codes.iter().zip(1..).all(|(&code, count)| code == f64::from(count));
        let rest = (!is_count).then_some(Step::Count(codes)).into_iter().chain(self.rest).collect();
        let (offset, range) = (boundary - scale, Range::enclosing(ends.map(code)));
        Ok(Self { scale, offset, rounding: Rounding::Floor, range, rest })
    }

    /// The rule equals its steps in real numbers, but a factor such as 255 has no exact reciprocal,
    /// so float64 may take a tie the other way. These differ from it by no more than such rounding.
    fn variants(&self) -> impl Iterator<Item = Self> {
        let reach = self.range.min.abs().max(self.range.max) as f64 * self.scale.abs();
        let nudge = (self.offset.abs() + reach) * grid::FLOAT64_NOISE;
        let neighbours = |x: f64| [x, x.next_up(), x.next_down()];
        let offsets =
            neighbours(self.offset).into_iter().chain([self.offset + nudge, self.offset - nudge]);
        iproduct!(offsets, neighbours(self.scale)).map(|(offset, scale)| Self {
            scale,
            offset,
            ..self.clone()
        })
    }

    /// Tries the rule and the steps on the float32 value nearest to each boundary, or to a sample of them.
    fn agrees_with(&self, steps: &[Step], probes: u64) -> bool {
        let to_next_code = match self.rounding {
            Rounding::Floor => 1.0,
            Rounding::Ceil => 0.0,
            _ => 0.5,
        };
        let stride = (self.range.span() / probes + 1) as usize;
        (self.range.min..self.range.max).step_by(stride).all(|code| {
            let boundary = code as f64 + to_next_code;
            let value = f64::from((boundary * self.scale + self.offset) as f32);
            let sent = self.rounding.apply((value - self.offset) / self.scale);
            let sent = sent.clamp(self.range.min as f64, self.range.max as f64);
            scalar::evaluate(&self.rest, sent) == scalar::evaluate(steps, value)
        })
    }
}

fn unfit(reason: &str) -> Diagnostic {
    Diagnostic::new(
        format!("a host cannot apply this first quantiser exactly: {reason}"),
        "start the model with a Quant whose rounding is ROUND, HALF_UP, FLOOR or CEIL, or annotate \
         the input with a FINN datatype such as UINT8",
    )
}
