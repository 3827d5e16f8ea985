//! An input TLAST in the wrong place.

use std::fs;

use flow::tools::{IVERILOG, VVP};
use itertools::Itertools;
use lowering::LayerOptions;
use network::onnx::builder::{Model, Quant};

use super::integers;
use crate::harness::Case;

/// For a model that sums a frame of `beats`: each result, and the error flag as it came out.
fn results(beats: usize, packets: &[usize]) -> Vec<(i64, bool)> {
    let model = Model::new();
    let ones = model.floats(&[beats, 1], vec![1.0; beats]).quant(Quant::signed(2, 1.0));
    integers(&model, &[beats], 8).op("MatMul", &[ones]).output("y");
    let one_lane = LayerOptions { inputs: Some(1), ..LayerOptions::default() };
    let case = Case::new(&model).layer("x", one_lane);
    let emitted = case.emit();

    // Every beat of packet n holds n + 1.
    let lines = packets.iter().enumerate().flat_map(|(n, &length)| {
        (1..=length).map(move |beat| format!("{:x}\n", usize::from(beat == length) << 8 | (n + 1)))
    });
    fs::write(emitted.design.folder.join("beats.txt"), lines.collect::<String>()).unwrap();
    let parameters =
        [("BEATS", packets.iter().sum()), ("OUTPUT_BITS", emitted.design.outputs[0].tdata_bits)];
    let [count, width] = parameters.map(|(name, value)| format!("-Pframing.{name}={value}"));
    let bench = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/hardware/faults/framing.sv");
    case.tool(&emitted, IVERILOG, &["-g2012", "-o", "../bench", &count, &width, bench]);
    let printed = case.tool(&emitted, VVP, &["../bench"]);
    let fields = printed.split_whitespace().map(|field| field.parse::<i64>().expect("no X"));
    fields.tuples().map(|(sum, error)| (sum, error == 1)).collect()
}

#[test]
fn a_misplaced_tlast_costs_its_own_frame_and_raises_the_flag() {
    for beats in [1, 2, 7] {
        assert!(results(beats, &[beats; 3]).iter().all(|(_, error)| !error));
        for wrong in [1, beats - 1, beats + 1, 2 * beats, 3 * beats + 1] {
            if wrong == 0 || wrong == beats {
                continue;
            }
            let found = results(beats, &[beats, wrong, beats, wrong, wrong, beats]);
            assert_eq!(found.len(), 6, "one result for each packet of {wrong}, not {beats}, beats");
            assert_eq!([0, 2, 5].map(|n| found[n].0), [1, 3, 6].map(|code| code * beats as i64));
            assert!(found[1..].iter().all(|&(_, error)| error));
        }
    }
}
