//! A custom layer: the magnitude of I/Q samples, which hdlgen has no operator for.
//!
//!     cargo run --example envelope -- FOLDER
//!
//! writes a small model that uses the layer and its design into FOLDER, and simulates the design.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;

use flow::{CustomLayer, Disturbances, Options, SimOptions, Simulation};
use network::integer::Range;
use network::onnx::builder::Model;
use network::{Channels, Custom};
use primitives::{Block, Resources};
use rust_hdl_core::prelude::*;
use rust_hdl_widgets::prelude::*;

/// The longer side plus half of the shorter, which is within 12% of the hypotenuse.
fn reference(iq: &[i64], magnitude: &mut [i64]) {
    let (i, q) = (iq[0].abs(), iq[1].abs());
    magnitude[0] = i.max(q) + i.min(q) / 2;
}

/// The same in hardware, two clocks later.
#[derive(LogicBlock, Default)]
struct Magnitude {
    pub clock: Signal<In, Clock>,
    /// I in the low byte, and Q in the high one.
    pub codes: Signal<In, Bits<16>>,
    pub results: Signal<Out, Bits<8>>,
    i: DFF<Bits<8>>,
    q: DFF<Bits<8>>,
    sum: DFF<Bits<8>>,
}

impl Logic for Magnitude {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, i, q, sum);
        self.i.d.next = self.codes.val().get_bits::<8>(0);
        if self.codes.val().get_bit(7) {
            self.i.d.next = !self.codes.val().get_bits::<8>(0) + 1;
        }
        self.q.d.next = self.codes.val().get_bits::<8>(8);
        if self.codes.val().get_bit(15) {
            self.q.d.next = !self.codes.val().get_bits::<8>(8) + 1;
        }
        if self.i.q.val() > self.q.q.val() {
            self.sum.d.next = self.i.q.val() + (self.q.q.val() >> 1);
        } else {
            self.sum.d.next = self.q.q.val() + (self.i.q.val() >> 1);
        }
        self.results.next = self.sum.q.val();
    }
}

fn magnitude() -> CustomLayer {
    let channels =
        |count, min, max| Channels { count, codes: Range { min, max }, scale: 1.0 / 128.0 };
    CustomLayer {
        operator: Custom {
            operator: "Magnitude".into(),
            input: channels(2, -128, 127),
            output: channels(1, 0, 192),
            reference: Some(Arc::new(reference)),
        },
        block: Block::new(2, Resources::logic(40, 24), Magnitude::default),
    }
}

/// The mean magnitude of every eight samples.
fn model() -> Vec<u8> {
    let model = Model::new();
    let magnitudes = model.input("iq", &[2, 64]).op("Magnitude", &[]).in_domain("radio");
    let means = magnitudes.op("AveragePool", &[]).with("kernel_shape", [8]).with("strides", [8]);
    means.output("envelope");
    model.to_bytes()
}

fn emit_and_simulate(folder: &Path, cycles: u64) -> Result<Simulation, Box<dyn Error>> {
    std::fs::create_dir_all(folder)?;
    std::fs::write(folder.join("envelope.onnx"), model())?;
    let options = Options {
        model: Some(folder.join("envelope.onnx")),
        output: Some(folder.join("design")),
        board: Some("pynq-z2".into()),
        cycles: Some(cycles),
        custom: vec![magnitude()],
        ..Options::default()
    };
    let design = flow::emit(&options, &|_| {})?.design;
    // Nothing else shows that the block and its latency agree with the reference function.
    let disturbances = Disturbances { stalls: true, resets: true, slow: None };
    Ok(flow::simulate(&design, &SimOptions { disturbances, ..SimOptions::default() }, &|_| {})?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = std::env::args_os().nth(1).ok_or("name a folder to write to")?;
    let Simulation { frames, measured, .. } = emit_and_simulate(Path::new(&folder), 64)?;
    println!("{frames} frames match the reference, at {} cycles each", measured.interval);
    Ok(())
}

#[cfg(test)]
mod tests {
    use flow::Design;
    use tempfile::TempDir;

    use super::*;

    #[test]
    fn the_block_equals_its_reference_on_four_pixels_a_clock() {
        let scratch = TempDir::new().unwrap();
        assert!(emit_and_simulate(scratch.path(), 16).unwrap().measured.interval <= 16.0);

        let stored = || Design::open(&scratch.path().join("design")).unwrap();
        let refusal = flow::simulate(&stored(), &SimOptions::default(), &|_| {}).unwrap_err();
        assert!(refusal.to_string().contains("needs the program that defines it"), "{refusal}");
        stored().with_custom(&[magnitude()]).unwrap();
    }

    #[test]
    fn a_block_of_the_wrong_width_is_refused() {
        let scratch = TempDir::new().unwrap();
        let path = scratch.path().join("envelope.onnx");
        std::fs::write(&path, model()).unwrap();
        let mut layer = magnitude();
        layer.operator.output.codes.max = 300;
        let options = Options {
            model: Some(path),
            output: Some(scratch.path().join("design")),
            board: Some("pynq-z2".into()),
            custom: vec![layer],
            ..Options::default()
        };
        let refusal = flow::emit(&options, &|_| {}).unwrap_err().to_string();
        assert!(refusal.contains("an output `results` of 9"), "{refusal}");
    }
}
