//! The ways to build one layer that are fast enough and not plainly wasteful.

use itertools::{Itertools, iproduct};
use network::integer::Combine;
use primitives::Technology;
use primitives::array::{Datapath, Packing};

use crate::layer::{Core, Engine, Layer, Matrix};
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
        None if matches!(layer.core, Core::Matrix(_) | Core::Pool(_)) => {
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

    let tilings = iproduct!(pixels.into_iter().sorted().dedup(), taps, input_lanes(layer, options));
    tilings
        .map(|(pixels, taps, inputs)| Parallelism { outputs: 1, inputs, taps, pixels })
        .filter(|tiling| {
            tiling.pixels * tiling.taps[0] * tiling.taps[1] <= MOST_TAPS_AND_PIXELS
                || options.taps.is_some()
        })
        .filter(|&tiling| layer.objection(tiling).is_none())
        .collect()
}

fn input_lanes(layer: &Layer, options: &LayerOptions) -> Vec<usize> {
    let groups = layer.groups();
    if groups.count == 1 || options.inputs.is_some() {
        return even_splits(layer.channels_read(), options.inputs);
    }
    let whole =
        even_splits(groups.count, None).into_iter().skip(1).map(|count| count * groups.inputs);
    even_splits(groups.inputs, None)
        .into_iter()
        .chain(whole)
        .filter(|&lanes| lanes <= MOST_LANES)
        .collect()
}

fn packed_shapes(matrix: &Matrix, layer: &Layer, technology: &Technology) -> Vec<Packing> {
    let shapes = iproduct!(1..=MOST_PACKED, 1..=MOST_PACKED, [LONG_CHAIN, SHORT_CHAIN]);
    let packings = shapes.filter_map(|(pixels, outputs, chain)| {
        Packing::longest(
            [pixels, outputs],
            chain,
            layer.operands[0].format,
            matrix.range,
            technology,
        )
    });
    packings.dedup().collect()
}

/// A layer's parallelism and engine in each candidate that takes at most `interval` cycles.
pub fn candidates(
    layer: &Layer,
    options: &LayerOptions,
    interval: usize,
    technology: &Technology,
) -> Vec<(Parallelism, Engine)> {
    let engines: &[Engine] = match (&layer.core, options.datapath) {
        (Core::Matrix(matrix), _) => return arrays(layer, matrix, options, interval, technology),
        (Core::Recurrence(cell), _) => {
            let designs = (0..cell.designs.len()).map(|design| {
                let (outputs, inputs) = (cell.output_lanes(design), cell.input_lanes(design, 0));
                (Parallelism { outputs, inputs, taps: [1, 1], pixels: 1 }, Engine::Loop(design))
            });
            return designs
                .filter(|&(lanes, engine)| layer.cycles(lanes, engine) <= interval)
                .collect();
        }
        (Core::Join(Combine::Mul), None) => &[Engine::Plain, Engine::Luts],
        (_, Some(request::Datapath::Lut)) => &[Engine::Luts],
        _ => &[Engine::Plain],
    };
    let tilings = tilings(layer, options, interval).into_iter();
    let fast = tilings.filter(|&tiling| layer.cycles(tiling, Engine::Plain) <= interval);
    iproduct!(
        fast.map(|tiling| Parallelism { outputs: tiling.inputs, ..tiling }),
        engines.iter().copied()
    )
    .collect()
}

/// The counts of outputs worth a look, if `least` are fast enough and `packed` share a multiplier.
fn output_lanes(
    layer: &Layer,
    tiling: Parallelism,
    [least, packed]: [usize; 2],
    fixed: Option<usize>,
) -> Vec<usize> {
    let (groups, at_once) = (layer.groups(), layer.groups_at_once(tiling));
    let counts = match fixed {
        Some(fixed) => vec![fixed],
        None if at_once > 1 => vec![at_once * groups.outputs],
        None if groups.count > 1 => {
            let shares =
                (least..=groups.outputs).filter(|&lanes| groups.outputs.is_multiple_of(lanes));
            shares.filter(|lanes| lanes.is_multiple_of(packed)).take(1).collect()
        }
        None => {
            // A few more outputs may divide evenly among fewer activation units.
            let even = num_integer::lcm(packed, least.div_ceil(layer.results(tiling).0.steps));
            [packed, even].iter().map(|&grain| least.next_multiple_of(grain)).dedup().collect()
        }
    };
    let suits = |&outputs: &usize| {
        (least..=layer.output.channels).contains(&outputs)
            && outputs.is_multiple_of(packed * at_once)
            && layer.takes_outputs(Parallelism { outputs, ..tiling })
    };
    counts.into_iter().filter(suits).collect()
}

fn arrays(
    layer: &Layer,
    matrix: &Matrix,
    options: &LayerOptions,
    interval: usize,
    technology: &Technology,
) -> Vec<(Parallelism, Engine)> {
    let mut datapaths = Vec::new();
    if options.datapath != Some(request::Datapath::Dsp) {
        datapaths.push(Datapath::Lookup);
    }
    if options.datapath != Some(request::Datapath::Lut) {
        let is_wanted = |packing: &Packing| {
            options.datapath.is_some() || packing.needs_dsp(layer.operands[0].format, matrix.range)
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
    for tiling in tilings(layer, options, interval) {
        let folds = interval / (layer.cycles(tiling, Engine::Plain) / channels);
        let least = channels.div_ceil(folds.max(1));
        if folds == 0 || least > MOST_LANES {
            continue;
        }
        let lanes = tiling.inputs / layer.groups_at_once(tiling) * tiling.taps[0] * tiling.taps[1];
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
            let outputs =
                output_lanes(layer, tiling, [least, packed[1]], options.outputs).into_iter();
            all.extend(
                outputs.map(|outputs| (Parallelism { outputs, ..tiling }, Engine::Array(datapath))),
            );
        }
    }
    without_idle_multipliers(all, layer)
}

/// Drops candidates with far more multipliers than the leanest. Some stay for what they save
/// elsewhere: for each choice of taps, which decides the window's size, its leanest; and the leanest
/// that read whole pixels, since no operand can be too slow for those.
fn without_idle_multipliers(
    mut all: Vec<(Parallelism, Engine)>,
    layer: &Layer,
) -> Vec<(Parallelism, Engine)> {
    let products = |p: &Parallelism| {
        p.outputs * p.inputs / layer.groups_at_once(*p) * p.taps[0] * p.taps[1] * p.pixels
    };
    let kind = |p: &Parallelism| (p.taps, p.inputs == layer.input().channels);
    let leanest = all.iter().map(|(p, _)| (kind(p), products(p))).into_grouping_map().min();
    let least = leanest.values().copied().min().unwrap_or(0);
    all.retain(|(p, _)| products(p) <= (least + least / 4 + 3).max(leanest[&kind(p)]));
    all
}
