//! An input's first quantiser as a host's rule, `clamp(round((value - offset) / scale))`.

use itertools::{Itertools, iproduct};
use network::integer::Range;
use network::scalar::{self, Rounding, Step};
use network::{Diagnostic, grid, limits};

use super::ladder::Ladder;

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

/// Where a rule must equal its steps, right at a boundary.
#[derive(Clone, Copy, PartialEq)]
enum Agreement {
    Everywhere,
    /// A value that is only near a boundary may go either way, as it may in a float32 runtime.
    OnTies,
}

/// A rule for each list of steps, all with one rounding. Each list must round somewhere.
pub fn rules(functions: &[Vec<Step>]) -> Result<Vec<Rule>, Diagnostic> {
    let runs = functions.iter().dedup_with_count().collect_vec();
    let probes = (PROBES / runs.len() as u64).max(1);
    let mut rules = Vec::new();
    for (count, steps) in runs {
        let rule = Rule::of(steps)?;
        let is_finite = rule.scale.is_normal() && rule.offset.is_finite();
        let agreeing = |agreement| {
            let mut variants = rule.with_zero_point().into_iter().chain(rule.variants());
            variants.find(|rule| is_finite && rule.agrees_with(steps, probes, agreement))
        };
        let Some(rule) = agreeing(Agreement::Everywhere).or_else(|| agreeing(Agreement::OnTies))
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
        let first = steps.iter().position(|step| !step.is_affine() && !step.is_clamp());
        let first = (first.filter(|&at| matches!(steps[at], Step::Round(_) | Step::Count(_))))
            .ok_or_else(|| unfit("the function before it is no straight line"))?;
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
            Step::Round(rounding) => line.saturated(*rounding, ends),
            counting => line.counted(counting.operands(), ends),
        }
    }

    /// Takes over the clamps after a rounding, and leaves only the zero point that came with them.
    fn saturated(mut self, rounding: Rounding, mut ends: [f64; 2]) -> Result<Self, Diagnostic> {
        let is_whole = |step: &&Step| {
            (matches!(step, Step::Add(_)) || step.is_clamp()) && step.yields_whole(true)
        };
        let (taken, mut zero) = (self.rest.iter().take_while(is_whole).count(), 0.0);
        for step in self.rest.drain(..taken) {
            match step {
                Step::Add(term) => zero += term,
                clamp => ends = ends.map(|end| clamp.apply(end + zero) - zero),
            }
        }
        self.rest.splice(0..0, scalar::effective([Step::Add(zero)]));
        self.rounded(rounding, ends)
    }

    /// The rule whose codes hold the zero point too. It may take ties another way.
    fn with_zero_point(&self) -> Option<Self> {
        let [Step::Add(zero), ref rest @ ..] = self.rest[..] else { return None };
        let range = || Range::between(self.range.min + zero as i64, self.range.max + zero as i64);
        let offset = self.offset - zero * self.scale;
        let is_whole = zero.fract() == 0.0 && zero.abs() <= f64::from(u32::MAX);
        is_whole.then(|| Self { offset, range: range(), rest: rest.to_vec(), ..*self })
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
            (Rounding::Dpu, true) => (Rounding::HalfEven, 0.0),
            (
                Rounding::TowardZero | Rounding::Away | Rounding::HalfTowardZero | Rounding::Dpu,
                false,
            ) => {
                return Err(unfit("on signed values, a host has no rule equal to its rounding"));
            }
            (known, _) => (known, 0.0),
        };
        Ok(Self { offset: self.offset + shift * self.scale, rounding, range, ..self })
    }

    /// The host floors onto a grid that holds every threshold, with code 1 on the lowest.
    fn counted(self, thresholds: &[f64], ends: [f64; 2]) -> Result<Self, Diagnostic> {
        let off_grid = || unfit("its thresholds lie on no common grid");
        let Ladder { lowest, unit, codes } = Ladder::of(thresholds).ok_or_else(off_grid)?;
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
    fn agrees_with(&self, steps: &[Step], probes: u64, agreement: Agreement) -> bool {
        let to_next_code = match self.rounding {
            Rounding::Floor => 1.0,
            Rounding::Ceil => 0.0,
            _ => 0.5,
        };
        let stride = (self.range.span() / probes + 1) as usize;
        let agrees = |value: f64| {
            let sent = self.rounding.apply((value - self.offset) / self.scale);
            let sent = sent.clamp(self.range.min as f64, self.range.max as f64);
            scalar::evaluate(&self.rest, sent) == scalar::evaluate(steps, value)
        };
        (self.range.min..self.range.max).step_by(stride).all(|code| {
            let at = |side: f64| (code as f64 + to_next_code + side) * self.scale + self.offset;
            let value = f64::from(at(0.0) as f32);
            agrees(value)
                || agreement == Agreement::OnTies
                    && !is_tie(steps, value)
                    && agrees(at(-0.25))
                    && agrees(at(0.25))
        })
    }
}

/// Whether the first rounding finds this value exactly on a boundary, and not by float64 rounding.
fn is_tie(steps: &[Step], mut value: f64) -> bool {
    for step in steps {
        match step {
            Step::Round(_) => return (2.0 * value).fract() == 0.0,
            Step::Count(thresholds) => return thresholds.contains(&value),
            &Step::Div(by) if (value / by).mul_add(by, -value) != 0.0 => return false,
            _ => value = step.apply(value),
        }
    }
    false
}

fn unfit(reason: &str) -> Diagnostic {
    Diagnostic::new(
        format!("a host cannot apply this first quantiser exactly: {reason}"),
        "start the model with a Quant whose rounding is ROUND, HALF_UP, FLOOR or CEIL, or annotate \
         the input with a FINN datatype such as UINT8",
    )
}
