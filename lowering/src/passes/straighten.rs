//! Recognises maps that are straight lines over their operand's range, such as a quantiser that
//! repeats the one before it, or one that is wide enough to keep a whole sum.

use network::integer::{Map, Range};
use network::scalar::{self, Rounding, Step};

/// Up to this span every code may be tried; past it, only a proof will do.
const ENUMERATED: u64 = 1 << 16;

/// Each channel's `(gain, offset)`, if the map equals them on these ranges.
pub fn straighten(map: &Map, operand: &[Range]) -> Option<Vec<(i64, i64)>> {
    let line = |(channel, &range): (usize, &Range)| {
        let (first, last) = (map.apply(channel, range.min), map.apply(channel, range.max));
        let span = range.max - range.min;
        // A constant fits any gain, and 1 gives the map its chance to be an identity.
        let gain = if span == 0 { 1 } else { (last - first) / span };
        let offset = first.checked_sub(gain.checked_mul(range.min)?)?;
        let on_line = |x: i64| first + gain * (x - range.min);
        let is_straight = |steps: &[Step]| {
            let is_on_line = |x: i64| scalar::evaluate(steps, x as f64) == on_line(x) as f64;
            first == last && map.is_monotone(channel, range)
                || span > 0 && never_bends(steps, range)
                || range.span() <= ENUMERATED && (range.min..range.max).all(is_on_line)
        };
        let holds = on_line(range.max) == last
            && match map {
                Map::Steps(steps) => is_straight(&steps[channel]),
                Map::Affine { .. } => true,
            };
        holds.then_some((gain, offset))
    };
    let lines: Vec<_> = operand.iter().enumerate().map(line).collect::<Option<_>>()?;
    super::edit::affine(lines.clone()).ranges(operand).is_ok().then_some(lines)
}

/// Follows both ends of the range through the steps. No clamp may act on either, and every
/// rounding must find both so near a whole line that all between round to that line too.
fn never_bends(steps: &[Step], range: Range) -> bool {
    let mut ends = [range.min as f64, range.max as f64];
    // Bounds the distance between a float64 value and the real line that it stands for.
    let mut noise = 0.0;
    let mut whole = true;
    for step in steps {
        let next = ends.map(|end| step.apply(end));
        let rounding_error = next[0].abs().max(next[1].abs()) * f64::EPSILON;
        match *step {
            Step::Add(_) => noise += rounding_error,
            Step::Mul(factor) => noise = noise * factor.abs() + rounding_error,
            Step::Div(divisor) => noise = noise / divisor.abs() + rounding_error,
            Step::AtLeast(_) | Step::AtMost(_) if next == ends => {}
            Step::Round(_) if whole => {}
            Step::Round(
                Rounding::HalfEven | Rounding::HalfAway | Rounding::HalfTowardZero | Rounding::Dpu,
            ) => {
                let distance = (next[0] - ends[0]).abs().max((next[1] - ends[1]).abs());
                if distance + 2.0 * noise >= 0.5 || (next[1] - next[0]) % range.span() as f64 != 0.0
                {
                    return false;
                }
                noise = 0.0;
            }
            _ => return false,
        }
        whole = step.yields_whole(whole);
        ends = next;
    }
    true
}
