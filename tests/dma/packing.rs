//! Both drivers' quantisation and packing against the reference, in every format.

use boards::CorePort;
use itertools::Itertools;
use network::integer::{Codes, Port, Range};
use network::onnx::builder::{Model, Quant};
use network::samples::Samples;
use network::scalar::Rounding;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::harness::{Case, random_inputs, repository, rows, run};
use crate::models::{AWKWARD_NAME, paced, per_channel, weights};

const FRAMES: usize = 60;

fn every_format() -> Case {
    let model = Model::new();
    let roundings = ["ROUND", "HALF_UP", "FLOOR", "CEIL"];
    let formats = [2, 3, 4, 8, 11, 20].into_iter().cartesian_product([false, true]);
    for (n, (bits, signed)) in formats.enumerate() {
        let scale = [0.5, 0.1, 1.0][n % 3];
        let quant = Quant { signed, rounding: roundings[n % 4], ..Quant::signed(bits, scale) };
        model.input(&format!("x{n}"), &[13]).quant(quant).output(&format!("y{n}"));
    }
    model.input("signs", &[19]).op("BipolarQuant", &[model.scalar(1.0)]).output("same_signs");
    let image = per_channel(&model, model.input(AWKWARD_NAME, &[3, 2, 5]), 3);
    image.op("MaxPool", &[]).with("kernel_shape", [1, 2]).output("pooled");
    let long = model.input("long", &[9]).quant(Quant::signed(16, 1.0));
    long.op("MatMul", &[weights(&model, &[9, 3], 17)]).output("sums");

    let case = Case::new(&model, paced(100, &[]));
    let strides = case.core.outputs.iter().map(|port| port.lane_stride).sorted().dedup();
    assert_eq!(strides.collect_vec(), [1, 2, 4, 8, 16, 32, 64]);
    let inputs = case.design.graph.input_ports();
    let roundings = inputs.iter().map(|(port, _)| port.rounding).collect_vec();
    let all = [Rounding::HalfEven, Rounding::HalfAway, Rounding::Floor, Rounding::Ceil];
    assert!(all.iter().all(|rounding| roundings.contains(rounding)));
    assert!(inputs.iter().any(|(port, _)| !port.order.is_sorted() && port.scale.len() > 1));
    case
}

/// Frames as the manual describes them, bit by bit. `codes` has each tensor's frames.
fn frames(ports: &[CorePort], word_bits: usize, codes: &[Vec<Codes>]) -> Vec<u8> {
    let mut bits = Vec::new();
    for (frame, (port, codes)) in (0..FRAMES).cartesian_product(ports.iter().zip(codes)) {
        for code in &codes[frame] {
            bits.extend((0..port.lane_stride).map(|bit| (code >> bit & 1) as u8));
        }
        bits.resize(bits.len().next_multiple_of(word_bits), 0);
    }
    bits.chunks(8).map(|byte| byte.iter().rev().fold(0, |sum, bit| sum << 1 | bit)).collect()
}

/// Writes `<side>.npz` with values, `<side>.f64` with the same frame by frame, and `<side>.bin`.
fn write_side(case: &Case, side: &str, ports: &[(&Port, Range)], values: &Samples, bytes: &[u8]) {
    case.write_samples(&format!("{side}.npz"), ports, values);
    let flat = (0..FRAMES).cartesian_product(values).flat_map(|(frame, rows)| rows.row(frame));
    case.write(&format!("{side}.f64"), flat.flat_map(|value| value.to_ne_bytes()).collect_vec());
    case.write(&format!("{side}.bin"), bytes);
}

fn with_vectors() -> Case {
    let case = every_format();
    let (graph, dma) = (&case.design.graph, case.dma());
    let (ports, mut values) = (graph.input_ports(), random_inputs(graph, FRAMES));
    for rows in &mut values {
        rows.row_mut(0).fill(f64::MAX);
        rows.row_mut(1).fill(f64::MIN);
    }
    let codes = ports.iter().zip(&values).map(|((port, range), rows)| {
        rows.rows().into_iter().map(|row| port.encode(&row.to_vec(), *range)).collect()
    });
    let bytes = frames(&case.core.inputs, dma.input_bits, &codes.collect_vec());
    write_side(&case, "input", &ports, &values, &bytes);

    let (ports, mut random) = (graph.output_ports(), ChaCha8Rng::seed_from_u64(3));
    let mut frame = |port: &Port, Range { min, max }| {
        (0..port.elements()).map(|_| random.random_range(min..=max)).collect_vec()
    };
    let codes =
        ports.iter().map(|&(port, range)| (0..FRAMES).map(|_| frame(port, range)).collect());
    let codes: Vec<Vec<Codes>> = codes.collect();
    let values = (ports.iter().zip(&codes))
        .map(|((port, _), codes)| rows(port, codes.iter().map(|codes| port.decode(codes))));
    let bytes = frames(&case.core.outputs, dma.output_bits, &codes);
    write_side(&case, "output", &ports, &values.collect(), &bytes);
    case
}

#[test]
fn python_packs_and_unpacks_as_the_reference_does() {
    let case = with_vectors();
    let script = repository("tests/dma/bench/packing.py");
    run(case.command("python").args(["-W", "error"]).arg(script).env("PYTHONPATH", "design"));
}

#[test]
fn c_packs_and_unpacks_as_the_reference_does() {
    let case = with_vectors();
    let flags = "-std=c99 -O2 -Wall -Wextra -pedantic -Wconversion -Werror -Idesign/driver";
    let mut compiler = case.command("gcc");
    compiler.args(flags.split(' ')).arg(repository("tests/dma/bench/packing.c"));
    run(compiler.args(["-o", "packing", "-lm"]));

    let names = case.design.graph.input_ports().into_iter().map(|(port, _)| &port.name).join("\n");
    let printed = run(&mut case.command(case.folder.path().join("packing")));
    assert_eq!(printed, format!("{names}\n{FRAMES} frames of {:08x}\n", case.core.hash));
}
