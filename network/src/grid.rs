//! Finds the unit of which some numbers are all whole multiples.

/// The share by which a few float32 roundings can move a value.
pub const FLOAT32_NOISE: f64 = 2.0 * f32::EPSILON as f64;
/// The same for a longer chain of float64 operations.
pub const FLOAT64_NOISE: f64 = 16.0 * f64::EPSILON;

/// The largest positive unit, if no multiple's magnitude is over `limit`. Zeros alone give 1.
pub fn exact_unit(values: &[f64], limit: f64) -> Option<f64> {
    let peak = peak(values);
    let mut unit = peak;
    for value in values {
        // Most values fit the unit so far, and this test costs far less than a remainder.
        if (value / unit) as i64 as f64 * unit == *value {
            continue;
        }
        // Euclid's algorithm, which is exact because a float's remainder is.
        let mut rest = value.abs();
        while rest > 0.0 {
            (unit, rest) = (rest, unit % rest);
        }
        if peak > unit * limit {
            return None;
        }
    }
    Some(if peak == 0.0 { 1.0 } else { unit })
}

/// As `exact_unit`, for values that rounding has moved by a share of up to `tolerance`.
pub fn near_unit(values: &[f64], tolerance: f64, limit: f64) -> Option<f64> {
    let mut sizes: Vec<f64> = values.iter().map(|x| x.abs()).filter(|&x| x > 0.0).collect();
    // Small multiples first: their ratios say the most about the unit, with the least noise.
    sizes.sort_by(f64::total_cmp);
    let (Some(&least), Some(&most)) = (sizes.first(), sizes.last()) else { return Some(1.0) };
    let mut divisor = 1.0;
    for size in sizes {
        divisor *= multiplier(size / least * divisor, tolerance, limit)?;
        if (most / least * divisor).round() > limit {
            return None;
        }
    }
    Some(least / divisor)
}

/// The least factor, up to `limit`, that makes all these values whole.
///
/// Values that only float32 rounding keeps from being whole count as whole: an exporter stores the
/// scale of an integer bias, which is the product of two others, in float32.
pub fn denominator(values: &[f64], limit: i64) -> Option<i64> {
    let search = |tolerance: f64, limit: f64| {
        values.iter().try_fold(1.0, |factor, value| {
            // Adding 1 changes no denominator, and gives values near zero a tolerance too.
            Some(factor * multiplier(value.abs() * factor + 1.0, tolerance, limit / factor)?)
        })
    };
    search(FLOAT64_NOISE, limit as f64).or_else(|| search(FLOAT32_NOISE, 1.0)).map(|x| x as i64)
}

/// The least multiplier that makes `x` whole, to a share `tolerance`, by continued fractions.
fn multiplier(x: f64, tolerance: f64, limit: f64) -> Option<f64> {
    let (mut before, mut multiplier, mut rest) = (0.0, 1.0, x.fract());
    while multiplier <= limit {
        let product = x * multiplier;
        if (product - product.round()).abs() <= tolerance * product {
            return Some(multiplier);
        }
        let inverse = rest.recip();
        (before, multiplier) = (multiplier, inverse.trunc() * multiplier + before);
        rest = inverse.fract();
    }
    None
}

fn peak(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |peak, value| value.abs().max(peak))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exact_unit_need_not_be_among_the_values() {
        let scale = f64::from(0.1_f32);
        assert_eq!(exact_unit(&[6.0 * scale, 0.0, -15.0 * scale], 5.0), Some(3.0 * scale));
        assert_eq!(exact_unit(&[6.0 * scale, 0.0, -15.0 * scale], 4.0), None);
        assert_eq!(exact_unit(&[0.0], 1.0), Some(1.0));
    }

    #[test]
    fn the_denominator_serves_every_value() {
        assert_eq!(denominator(&[-0.5, 7.0 / 3.0, 0.0], 6), Some(6));
        assert_eq!(denominator(&[-0.5, 7.0 / 3.0, 0.0], 5), None);
        assert_eq!(denominator(&[f64::from(0.3_f32) / 0.1], 8), Some(1));
    }

    #[test]
    fn the_near_unit_survives_float32_rounding() {
        let values = [-127.0_f32, 14.0, 35.0, 90.0].map(|code| f64::from(code * 0.0123));
        assert_eq!(exact_unit(&values, 4096.0), None);
        let unit = near_unit(&values, 2e-7, 4096.0).unwrap();
        assert!((unit / 0.0123 - 1.0).abs() < 1e-6, "{unit}");
        assert_eq!(near_unit(&[1.0, 2_f64.sqrt(), 3_f64.sqrt()], 2e-7, 4096.0), None);
    }
}
