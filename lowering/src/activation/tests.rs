use network::scalar::{Rounding, Step};
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

use super::*;

const INPUTS: [Range; 1] = [Range { min: -700, max: 900 }];
const OUTPUT: Format = Format { bits: 8, signed: true };

fn quantiser(gain: f64, offset: f64, rounding: Rounding) -> Map {
    use Step::{Add, AtLeast, AtMost, Mul, Round};
    Map::Steps(vec![vec![Mul(gain), Add(offset), AtLeast(-128.0), AtMost(127.0), Round(rounding)]])
}

/// Checks both forms on every input, and returns the line's rule for ties, if there is a line.
fn check(map: &Map) -> Option<Ties> {
    let function = Function::new(Some(map), &INPUTS, OUTPUT).unwrap();
    let activation = function.biased(vec![700], Format::unsigned(11));
    let (thresholds, falling) = activation.threshold_tables(1);
    for x in INPUTS[0].min..=INPUTS[0].max {
        let count =
            thresholds[0].iter().filter(|&&threshold| i128::from(x + 700) >= threshold).count()
                as i64;
        assert_eq!(if falling[0] { 127 - count } else { count - 128 }, map.apply(0, x));
        for (line, lines) in activation.lines.iter().zip(&function.lines) {
            let [y, _] = line.reach([i128::from(x + 700); 2], lines.shift, lines.ties);
            assert_eq!(y.clamp(line.min, line.max), map.apply(0, x).into(), "{x} in {map:?}");
        }
    }
    function.lines.map(|lines| lines.ties)
}

#[test]
fn any_scale_without_ties_has_a_line() {
    let mut rng = ChaCha8Rng::seed_from_u64(3);
    for _ in 0..100 {
        let gain = rng.random_range(-9.0..3.0_f64).exp2() * [1.0, -1.0].choose(&mut rng).unwrap();
        let map = quantiser(gain, rng.random_range(-150.0..150.0), Rounding::HalfEven);
        assert_eq!(check(&map), Some(Ties::Up));
    }
}

#[test]
fn exact_ties_get_a_rule_or_else_thresholds() {
    assert_eq!(check(&quantiser(0.25, 0.0, Rounding::HalfEven)), Some(Ties::ToEven));
    assert_eq!(check(&quantiser(-0.25, 0.5, Rounding::HalfEven)), Some(Ties::ToEven));
    assert_eq!(check(&quantiser(0.25, 0.0, Rounding::Floor)), Some(Ties::Up));
    assert_eq!(check(&quantiser(0.25, 0.0, Rounding::Away)), None);
    assert_eq!(check(&quantiser(0.0, 3.0, Rounding::HalfEven)), Some(Ties::Up));
}

#[test]
fn sixteen_bits_from_sums_of_thirty_six_have_a_line() {
    use Step::{Add, AtLeast, AtMost, Div, Mul, Round};
    let mut rng = ChaCha8Rng::seed_from_u64(4);
    let mut near = |value: f32| f64::from(value * rng.random_range(0.5..2.0));
    let channels = (0..16).map(|_| {
        let normalise = [
            Mul(near(3e-5) * near(3e-5)),
            Add(near(0.3)),
            Div(near(9.0).sqrt()),
            Mul(near(1.0)),
            Add(near(0.5)),
        ];
        let quantise = [Div(near(1e-4)), AtLeast(0.0), AtMost(65535.0), Round(Rounding::HalfEven)];
        normalise.into_iter().chain(quantise).collect()
    });
    let (map, inputs) = (Map::Steps(channels.collect()), [Range::between(-1 << 35, 1 << 35); 16]);
    let function = Function::new(Some(&map), &inputs, Format::unsigned(16)).unwrap();
    let lines = function.lines.as_ref().unwrap();
    for (channel, line) in lines.each.iter().enumerate() {
        for stair in function.channel(channel).stairs() {
            let ends = [stair.x - 1, stair.x].map(i128::from);
            assert_eq!(
                line.reach(ends, lines.shift, lines.ties),
                [stair.below, stair.above].map(i128::from)
            );
        }
    }
}
