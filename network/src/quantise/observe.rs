//! One pass of the samples through a network, of which a bounded record is kept.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use itertools::Itertools;
use ndarray::{ArrayD, ArrayView2, Axis, Zip};
use rayon::prelude::*;

use super::extent::Care;
use super::graph::{all_nodes, float_weights, is_gain};
use super::rounding::Covariance;
use crate::Diagnostic;
use crate::samples::Samples;
use crate::source::evaluate::{Event, Patches};
use crate::source::{Conv, Network, NodeId, Op};

/// The extremes of this many samples are kept. Their spread tells how much more to expect.
pub const EXTREMES: usize = 16;
const VALUES: usize = 1 << 12;
const PATCHES: usize = 1 << 12;
/// Elements in the patches of one layer, and of all.
const LAYER_ELEMENTS: usize = 1 << 21;
const NETWORK_ELEMENTS: usize = 1 << 25;

/// Where the worst error counts, no weight is fitted to one sample in so many, so that the error
/// that is measured on those is the one that new samples get.
const HELD_OUT: usize = 4;

/// What was seen of each node, by its path.
pub type Profile = BTreeMap<Vec<NodeId>, Seen>;

#[derive(Default)]
pub struct Seen {
    /// The greatest of the samples' peaks, greatest first: of the negated values, and of the values.
    pub peaks: [Vec<f64>; 2],
    /// A fair share of the values.
    pub values: Vec<f64>,
    /// A fair share of the vectors that float weights meet, end to end.
    patches: Vec<f64>,
    columns: usize,
    pub covariance: OnceLock<Covariance>,
}

impl Seen {
    /// One a row.
    pub fn patches(&self) -> ArrayView2<'_, f64> {
        ArrayView2::from_shape((self.patches.len() / self.columns, self.columns), &self.patches)
            .expect("whole patches")
    }

    fn absorb(&mut self, later: Self) {
        for (peaks, more) in self.peaks.iter_mut().zip(later.peaks) {
            peaks.extend(more);
            peaks.sort_by(|a, b| b.total_cmp(a));
            peaks.truncate(EXTREMES);
        }
        self.values.extend(later.values);
        self.patches.extend(later.patches);
        self.columns = self.columns.max(later.columns);
    }
}

/// Picks one from each run of `stride` items, at a place that does not repeat with any period.
#[derive(Clone, Copy)]
struct Picker {
    per_sample: usize,
    stride: usize,
    offered: usize,
}

impl Picker {
    fn new(per_sample: usize, samples: usize, most: usize) -> Self {
        Self { per_sample, stride: (per_sample * samples).div_ceil(most).max(1), offered: 0 }
    }

    /// Of the next `count` items of the batch that starts at this sample.
    fn pick(&mut self, sample: usize, count: usize) -> impl Iterator<Item = usize> + use<> {
        const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;
        let (first, stride) = (sample * self.per_sample + self.offered, self.stride);
        self.offered += count;
        let runs = first / stride..(first + count).div_ceil(stride);
        let picks = runs.map(move |run| {
            run * stride + ((run as f64 * GOLDEN_RATIO).fract() * stride as f64) as usize
        });
        picks.filter_map(move |pick| pick.checked_sub(first).filter(|&pick| pick < count))
    }
}

pub fn observe(network: &Network, samples: &Samples, care: Care) -> Result<Profile, Diagnostic> {
    let (nodes, count) = (all_nodes(network), samples[0].nrows());
    let holds_out = care == Care::Worst && count >= 2 * HELD_OUT;
    let layers = nodes.iter().filter(|(_, node, _)| node.op.weights().is_some()).count();
    let room = LAYER_ELEMENTS.min(NETWORK_ELEMENTS / layers.max(1));
    let pickers = nodes.iter().map(|(path, node, runs)| {
        let elements = runs * node.shape.iter().product::<usize>();
        let (rows, columns) = node.op.weights().map_or((1, 1), |weights| weights.dim());
        let groups = if let Op::Conv(Conv { groups, .. }) = node.op { groups } else { 1 };
        let patches = (room / (columns * groups)).clamp(16, PATCHES);
        let values = Picker::new(elements, count, VALUES);
        (&path[..], [values, Picker::new(elements / rows, count, patches)])
    });
    let pickers: BTreeMap<_, _> = pickers.collect();
    let gains: BTreeSet<_> = network.order().filter(|&id| is_gain(network, id)).collect();
    let batches = network.batches(samples).map(|(first, inputs)| {
        let (mut pickers, mut profile) = (pickers.clone(), Profile::new());
        network.evaluate_batch(&inputs, &[], &mut |event| {
            let pickers = pickers.get_mut(event.path).expect("every node has its pickers");
            let tamed = matches!(event.path, [id] if gains.contains(id)).then(|| off_pole(&event));
            let event = Event { result: tamed.as_ref().unwrap_or(event.result), ..event };
            profile
                .entry(event.path.into())
                .or_default()
                .absorb(see(&event, first, pickers, holds_out));
        });
        profile
    });
    let profile = batches.reduce(Profile::new, |mut profile, later| {
        later.into_iter().for_each(|(path, seen)| profile.entry(path).or_default().absorb(seen));
        profile
    });
    // The product of two such values would overflow, and no float32 runtime reaches them.
    let is_wild =
        |path| profile[path].peaks.iter().flatten().any(|peak| peak.abs() > f32::MAX.into());
    match nodes.iter().find(|(path, ..)| is_wild(path)) {
        Some((_, node, _)) => Err(Diagnostic::new(
            "its result is not finite on some of the samples",
            "check that the samples are scaled as in training, and leave out those at fault",
        )
        .at(&node.name)),
        None => Ok(profile),
    }
}

/// At its pole a gain multiplies zeros, so that huge value need not be in range.
fn off_pole(event: &Event) -> ArrayD<f64> {
    let pairs = Zip::from(event.result).and(event.operand);
    pairs.map_collect(|&gain, sum| if sum.abs() < 1e-20 { 0.0 } else { gain })
}

fn see(event: &Event, sample: usize, [values, patches]: &mut [Picker; 2], holds_out: bool) -> Seen {
    let flat = event.result.flatten();
    let peaks = event.result.axis_iter(Axis(0)).map(|sample| {
        let start = [f64::NEG_INFINITY; 2];
        sample.fold(start, |[low, high], &x| [low.max(-x), high.max(x)])
    });
    let peaks = peaks.collect_vec();
    let mut seen = Seen {
        peaks: [0, 1].map(|side| peaks.iter().map(|peaks| peaks[side]).collect()),
        values: values.pick(sample, flat.len()).map(|index| flat[index]).collect(),
        ..Seen::default()
    };
    if let Some(all) = float_weights(event.op).and_then(|_| Patches::new(event.op, event.operand)) {
        let each = all.count() / peaks.len();
        let is_fitted =
            |index: &usize| !(holds_out && (sample + index / each).is_multiple_of(HELD_OUT));
        for patch in patches.pick(sample, all.count()).filter(is_fitted).map(|it| all.get(it)) {
            seen.columns = patch.len();
            seen.patches.extend(patch);
        }
    }
    seen
}
