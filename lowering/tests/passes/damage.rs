//! Damaged files give errors or valid graphs, and never a panic.

use network::integer::{Graph, Reference};
use rand::seq::IndexedRandom;
use serde_json::Value;

use crate::*;

/// Runs a graph on the extremes of its inputs, unless damage has made it slow.
fn exercise(graph: &Graph) {
    if graph.dag.node_weights().all(|node| node.shape.elements() < 1 << 16) {
        let frame = |(port, range): (&network::integer::Port, _)| {
            port.encode(&[f64::MIN, f64::MAX].repeat(port.elements())[..port.elements()], range)
        };
        let inputs = graph.input_ports().into_iter().map(frame).collect_vec();
        for ((port, range), codes) in
            izip!(graph.output_ports(), Reference::new(graph).run(&inputs))
        {
            assert!(codes.iter().all(|&code| range.holds(code)));
            assert_eq!(port.decode(&codes).len(), port.elements());
        }
    }
}

#[test]
fn mutated_models() {
    let original = convolutional().to_bytes();
    let mut lowered = 0;
    for seed in 0..20_000 {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut bytes = original.clone();
        for _ in 0..rng.random_range(1..=3) {
            let byte = &mut bytes[rng.random_range(0..original.len())];
            let choices =
                [0, 1, 0x7f, 0xff, byte.wrapping_add(1), byte.wrapping_sub(1), rng.random()];
            *byte = *choices.choose(&mut rng).unwrap();
        }
        match network::onnx::import(&bytes).and_then(|network| hdlgen_lowering::lower(&network)) {
            Ok(graph) => {
                exercise(&graph);
                lowered += 1;
            }
            Err(error) => assert!(!error.to_string().contains("bug"), "seed {seed}: {error}"),
        }
    }
    assert!(lowered > 1000, "only {lowered} mutants reached the passes");
}

/// Every operator on every mix of odd inputs, which mutation of one model would seldom reach.
#[test]
fn senseless_nodes() {
    let operators = network::onnx::operators().collect_vec();
    let mut lowered = 0;
    for seed in 0..20_000 {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let model = model(&[2, 3], |m, x| {
            let x = int4(x);
            let mut tensors =
                vec![x, x, m.absent(), m.ints(&[]), m.floats(&[0, 2], []), m.floats(&[3, 0], [])];
            tensors
                .extend([&[0][..], &[-1], &[2, 1], &[i64::MIN], &[i64::MAX, 0]].map(|x| m.ints(x)));
            tensors.extend([0.0, 2.0, -3e38, 1e-45].map(|x| m.scalar(x)));
            tensors.extend([&[2][..], &[2, 1], &[3, 2], &[2, 2, 2]].map(|shape| weights(m, shape)));
            let inputs = (0..rng.random_range(0..6).min(rng.random_range(1..6)))
                .map(|_| *tensors.choose(&mut rng).unwrap());
            let inputs = inputs.collect_vec();
            let mut node = m.op(operators.choose(&mut rng).unwrap(), &inputs);
            let number = *[0, 1, -1, 2, i64::MIN, i64::MAX].choose(&mut rng).unwrap();
            match rng.random_range(0..12) {
                0 => node = node.with("axis", number),
                1 => node = node.with("axes", [number]),
                2 => node = node.with("kernel_shape", [number]).with("ceil_mode", 1),
                _ => {}
            }
            x.op("Mul", &[node])
        });
        let network = network::onnx::import(&model.to_bytes());
        match network.and_then(|network| hdlgen_lowering::lower(&network)) {
            Ok(_) => lowered += 1,
            Err(error) => assert!(!error.to_string().contains("bug"), "seed {seed}: {error}"),
        }
    }
    assert!(lowered > 100, "only {lowered} nodes made sense");
}

#[test]
fn the_verifier_admits_only_graphs_that_the_interpreter_can_run() {
    let original = serde_json::to_value(lowered(&convolutional())).unwrap();
    let mut refused = 0;
    for path in numbers(&original, "") {
        for number in [0, 1, -1, 3, 1 << 31, 1 << 53, i64::MAX, i64::MIN] {
            let mut edited = original.clone();
            *edited.pointer_mut(&path).unwrap() = number.into();
            match serde_json::from_value::<Graph>(edited) {
                Ok(graph) if graph.verify().is_ok() => exercise(&graph),
                Ok(_) => refused += 1,
                Err(_) => {}
            }
        }
    }
    assert!(refused > 1000, "only {refused} edits were refused");
}

/// The JSON pointer to each number.
fn numbers(value: &Value, path: &str) -> Vec<String> {
    let under = |key: &dyn std::fmt::Display, child| numbers(child, &format!("{path}/{key}"));
    match value {
        Value::Number(_) => vec![path.into()],
        Value::Array(items) => items.iter().enumerate().flat_map(|(i, x)| under(&i, x)).collect(),
        Value::Object(fields) => fields.iter().flat_map(|(key, x)| under(key, x)).collect(),
        _ => Vec::new(),
    }
}
