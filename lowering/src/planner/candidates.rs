//! The ways to build one layer that are fast enough and not plainly wasteful.

use itertools::{Itertools, iproduct};
use primitives::Technology;
use primitives::array::{Datapath, Packing};
use primitives::stream::Port;

use crate::layer::{Core, Layer};
use crate::matrix::Matrix;
use crate::{LayerOptions, Parallelism, request};

/// Simulators refuse to unroll longer generate loops.
pub const MOST_LANES: usize = 2048;
/// Each needs a bank of the window, and a line of its Verilog.
const MOST_TAPS_AND_PIXELS: usize = 256;
/// A long chain needs no adders outside the DSP blocks; a short one has fewer, wider ROMs.
const LONG_CHAIN: usize = 16;
const SHORT_CHAIN: usize = 4;
/// The most products on either side of one multiplier.
const MOST_PACKED: usize = 4;

/// The least lane count for each number of turns that `size` can take: any other only pads.
fn even_splits(size: usize, fixed: Option<usize>) -> Vec<usize> {
    match fixed {
        Some(lanes) => vec![lanes],
        None => (1..=size.min(MOST_LANES))
            .filter(|&lanes| size.div_ceil(size.div_ceil(lanes)) == lanes)
            .collect(),
    }
}

/// Every choice but the outputs, which start at one.
fn tilings(layer: &Layer, options: &LayerOptions, interval: usize) -> Vec<Parallelism> {
    let [rows, columns] = layer.axes();
    let taps = match options.taps {
        Some(taps) => vec![taps],
        None if matches!(layer.core, Core::Matrix(_) | Core::Max) => {
            let along = even_splits(columns.kernel, None).into_iter().map(|taps| [1, taps]);
            let down = even_splits(rows.kernel, None).into_iter().skip(1);
            // A dilated row spans many banks, so rows alone may be the cheaper way to more taps.
            let widths =
                if columns.dilation > 1 { vec![1, columns.kernel] } else { vec![columns.kernel] };
            along.chain(iproduct!(down, widths).map(Into::into)).unique().collect()
        }
        None => vec![[1, 1]],
    };
    // Pixels cost banks and accumulators, so only a few counts past the least are worth a look.
    let least = layer.output.columns.div_ceil((interval / layer.output.rows).max(1));
    let mut pixels = even_splits(layer.output.columns, options.pixels);
    if options.pixels.is_none() {
        pixels.extend([2, 4, 8].into_iter().filter(|&pixels| pixels <= layer.output.columns));
        pixels.retain(|&pixels| {
            pixels >= least
                && (pixels <= 4 * least
                    || pixels.is_power_of_two() && pixels <= 16 * least
                    || matches!(layer.core, Core::Input | Core::Output))
        });
    }
    let tilings = iproduct!(
        pixels.into_iter().sorted().dedup(),
        taps,
        even_splits(layer.input.channels, options.inputs)
    );
    tilings
        .map(|(pixels, taps, inputs)| Parallelism { outputs: 1, inputs, taps, pixels })
        .filter(|tiling| {
            tiling.pixels * tiling.taps[0] * tiling.taps[1] <= MOST_TAPS_AND_PIXELS
                || options.taps.is_some()
        })
        .filter(|&tiling| match layer.core {
            Core::Input | Core::Output => Port::suits(layer.layout(tiling)),
            // A flattened pixel's channels run on into the next pixel's, so no beat may be padded.
            Core::Pass if layer.window.is_some() => {
                layer.input.channels.is_multiple_of(tiling.inputs)
            }
            // Beats pass as they are, so each must lie within one of the new pixels.
            Core::Pass if layer.unflattens() => {
                tiling.pixels == 1 && layer.output.channels.is_multiple_of(tiling.inputs)
            }
            _ => true,
        })
        .collect()
}

fn packed_shapes(matrix: &Matrix, layer: &Layer, technology: &Technology) -> Vec<Packing> {
    let shapes = iproduct!(1..=MOST_PACKED, 1..=MOST_PACKED, [LONG_CHAIN, SHORT_CHAIN]);
    let packings = shapes.filter_map(|(pixels, outputs, chain)| {
        Packing::longest([pixels, outputs], chain, layer.operand, matrix.range, technology)
    });
    packings.dedup().collect()
}

/// A layer's parallelism and datapath in each candidate that takes at most `interval` cycles.
pub fn candidates(
    layer: &Layer,
    options: &LayerOptions,
    interval: usize,
    technology: &Technology,
) -> Vec<(Parallelism, Option<Datapath>)> {
    let tilings = tilings(layer, options, interval);
    let Core::Matrix(matrix) = &layer.core else {
        let fast = tilings.into_iter().filter(|&tiling| layer.cycles(tiling) <= interval);
        return fast
            .map(|tiling| (Parallelism { outputs: tiling.inputs, ..tiling }, None))
            .collect();
    };

    let mut datapaths = Vec::new();
    if options.datapath != Some(request::Datapath::Dsp) {
        datapaths.push(Datapath::Lookup);
    }
    if options.datapath != Some(request::Datapath::Lut) {
        let is_wanted = |packing: &Packing| {
            options.datapath.is_some() || packing.needs_dsp(layer.operand, matrix.range)
        };
        datapaths.extend(
            packed_shapes(matrix, layer, technology)
                .into_iter()
                .filter(is_wanted)
                .map(Datapath::Chains),
        );
    }
    let channels = layer.output.channels;
    let mut all = Vec::new();
    for tiling in tilings {
        let folds = interval / (layer.cycles(tiling) / channels);
        let least = channels.div_ceil(folds.max(1));
        if folds == 0
            || options.outputs.is_some_and(|outputs| outputs < least)
            || least > MOST_LANES
        {
            continue;
        }
        let (steps, lanes) =
            (layer.results(tiling).0.steps, tiling.inputs * tiling.taps[0] * tiling.taps[1]);
        for &datapath in &datapaths {
            let (packed, is_repeat) = match datapath {
                Datapath::Chains(packing) => {
                    // So few lanes make one short chain, whichever length is allowed.
                    let long = Datapath::Chains(Packing { chain: LONG_CHAIN, ..packing });
                    let is_short = packing.chain == SHORT_CHAIN && lanes <= SHORT_CHAIN;
                    ([packing.pixels, packing.outputs], is_short && datapaths.contains(&long))
                }
                Datapath::Lookup => ([1, 1], false),
            };
            if is_repeat || !tiling.pixels.is_multiple_of(packed[0]) {
                continue;
            }
            // A few more outputs may divide evenly among fewer activation units.
            let even = num_integer::lcm(packed[1], least.div_ceil(steps));
            let outputs = options
                .outputs
                .map_or([packed[1], even].map(|grain| least.next_multiple_of(grain)), |fixed| {
                    [fixed; 2]
                });
            let outputs = outputs
                .into_iter()
                .dedup()
                .filter(|&outputs| outputs <= channels && outputs.is_multiple_of(packed[1]));
            all.extend(outputs.map(|outputs| (Parallelism { outputs, ..tiling }, Some(datapath))));
        }
    }
    without_idle_multipliers(all, layer)
}

/// Drops candidates with far more multipliers than the leanest. Some stay for what they save
/// elsewhere: for each choice of taps, which decides the window's size, its leanest; and the leanest
/// that read whole pixels, since no operand can be too slow for those.
fn without_idle_multipliers(
    mut all: Vec<(Parallelism, Option<Datapath>)>,
    layer: &Layer,
) -> Vec<(Parallelism, Option<Datapath>)> {
    let products = |p: &Parallelism| p.outputs * p.inputs * p.taps[0] * p.taps[1] * p.pixels;
    let kind = |p: &Parallelism| (p.taps, p.inputs == layer.input.channels);
    let leanest = all.iter().map(|(p, _)| (kind(p), products(p))).into_grouping_map().min();
    let least = leanest.values().copied().min().unwrap_or(0);
    all.retain(|(p, _)| products(p) <= (least + least / 4 + 3).max(leanest[&kind(p)]));
    all
}
