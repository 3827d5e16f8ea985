//! The cost models against Yosys, on single layers that cover each memory style and datapath.

use flow::BuildOptions;
use lowering::{Datapath, LayerOptions, MemoryKind};
use network::onnx::builder::{Model, Quant};
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

use crate::harness::Case;

struct Layer {
    /// Output channels, input channels and pixels.
    shape: [usize; 3],
    /// Of the weights, the input and the output.
    bits: [u32; 3],
    /// Outputs, inputs and pixels at once.
    tile: [usize; 3],
    datapath: Datapath,
    memory: MemoryKind,
}

impl Layer {
    /// Checks the estimate, and returns the DSP blocks and block RAMs in the netlist.
    fn synthesise(&self) -> (f64, f64) {
        let (model, mut rng) = (Model::new(), ChaCha8Rng::seed_from_u64(1));
        let ([outputs, inputs, pixels], [weight_bits, in_bits, out_bits]) = (self.shape, self.bits);
        let mut noise = |shape: &[usize], low: f32, high: f32| {
            model.floats(shape, (0..shape.iter().product()).map(|_| rng.random_range(low..high)))
        };
        let scale = |bits: u32| 2.0 / (1 << bits) as f32;
        let weights = noise(&[outputs, inputs, 3], -1.0, 1.0)
            .quant(Quant::signed(weight_bits, scale(weight_bits)));
        let x = model.input("x", &[inputs, pixels]).quant(Quant::unsigned(in_bits, scale(in_bits)));
        let sums = x
            .op("Conv", &[weights, noise(&[outputs], -1.0, 1.0)])
            .with("pads", [1, 1])
            .named("conv");
        sums.op("Mul", &[noise(&[outputs, 1], 0.05, 0.2)])
            .quant(Quant::unsigned(out_bits, scale(out_bits)))
            .output("y");

        let [outputs, inputs, pixels] = self.tile.map(Some);
        let (datapath, memory) = (Some(self.datapath), Some(self.memory));
        let options =
            LayerOptions { outputs, inputs, pixels, taps: Some([1, 1]), datapath, memory };
        let mut case = Case::new(&model).layer("conv", options);
        case.options.fastest = true;
        let emitted = case.emit();
        let options = BuildOptions { synth_only: true, ..BuildOptions::default() };
        let (built, _) = flow::build(&emitted.design, &options, &|_| {}).unwrap();

        let (estimate, luts) = (built.estimate, built.resources.lut);
        let found = (built.resources.dsp, built.resources.bram);
        assert_eq!((estimate.dsp, estimate.bram), found);
        assert!(
            (estimate.lut - luts).abs() <= 0.15 * luts,
            "estimated {estimate:?}, found {luts} LUTs"
        );
        found
    }
}

#[test]
fn two_products_in_each_dsp_with_weights_in_block_ram() {
    let layer = Layer {
        shape: [32, 48, 16],
        bits: [8, 4, 4],
        tile: [4, 6, 2],
        datapath: Datapath::Dsp,
        memory: MemoryKind::Block,
    };
    let (dsps, blocks) = layer.synthesise();
    assert_eq!(dsps, 24.0);
    assert!(blocks > 0.0);
}

#[test]
fn four_products_in_each_dsp_with_weights_in_luts() {
    let layer = Layer {
        shape: [16, 16, 16],
        bits: [4, 4, 2],
        tile: [4, 8, 2],
        datapath: Datapath::Dsp,
        memory: MemoryKind::Lut,
    };
    assert_eq!(layer.synthesise(), (16.0, 0.0));
}

#[test]
fn a_popcount_with_its_buffer_in_lut_ram() {
    let layer = Layer {
        shape: [16, 96, 8],
        bits: [1, 1, 1],
        tile: [4, 96, 1],
        datapath: Datapath::Lut,
        memory: MemoryKind::Lut,
    };
    assert_eq!(layer.synthesise(), (0.0, 0.0));
}

#[test]
fn a_bit_heap_with_its_buffer_in_block_ram() {
    let layer = Layer {
        shape: [4, 768, 8],
        bits: [3, 3, 3],
        tile: [2, 6, 1],
        datapath: Datapath::Lut,
        memory: MemoryKind::Lut,
    };
    assert!(layer.synthesise().1 > 0.0);
}
