//! The cheapest widths whose error stays within a limit.
//!
//! Each width is narrowed alone, to learn how much noise it makes. From that comes an order in which
//! to give bits away, most saving for the least noise first, and measurement says how far to go.

use itertools::Itertools;

use super::graph::{all_nodes, float_weights, macs};
use super::{Bits, Settings, TensorError, Widths};
use crate::Diagnostic;
use crate::source::{Network, Op};

/// The widths that are tried, widest first.
const LADDER: [u32; 11] = [16, 14, 12, 10, 8, 7, 6, 5, 4, 3, 2];
/// The share of the limit that the samples may use up. The rest is for those not seen.
const AIM: f64 = 0.6;
const PROBE_BITS: u32 = 6;
/// Single steps that are tried after the first that went too far.
const LAST_TRIES: usize = 24;
/// Storing a bit of a weight costs about as much as this many products of two bits.
const STORAGE_COST: f64 = 8.0;

/// Samples on which one width's noise is measured.
pub const PROBED: usize = 32;

type Measure<'a> = &'a dyn Fn(&Widths) -> Result<Vec<TensorError>, Diagnostic>;

/// One width that can be chosen.
struct Knob {
    /// Without one, it is that of all the values which no layer with weights reads.
    layer: Option<String>,
    is_weights: bool,
    /// Of each bit.
    cost: f64,
}

impl Knob {
    fn width<'w>(&self, widths: &'w mut Widths) -> &'w mut u32 {
        let bits = self.layer.as_ref().and_then(|name| widths.layers.get_mut(name));
        let bits = bits.unwrap_or(&mut widths.default);
        if self.is_weights { &mut bits.weights } else { &mut bits.activations }
    }

    fn narrowed(&self, widths: &Widths, bits: u32) -> Widths {
        let mut widths = widths.clone();
        let width = self.width(&mut widths);
        *width = bits.min(*width);
        widths
    }
}

/// If even the widest leave no margin, they are the result. `probe` may use fewer samples.
pub fn cheapest(
    network: &Network,
    settings: &Settings,
    limit: f64,
    [measure, probe]: [Measure; 2],
) -> Result<Widths, Diagnostic> {
    let limit = limit * AIM;
    let ceiling = settings.bits.unwrap_or(Bits::both(Bits::WIDEST));
    let knobs = knobs(network, settings);
    let free = knobs.iter().filter_map(|knob| Some((knob.layer.clone()?, ceiling)));
    let widest = Widths { default: ceiling, layers: free.chain(settings.layers.clone()).collect() };
    let passes =
        |widths: &Widths| Ok::<_, Diagnostic>(measure(widths)?.iter().all(|it| it.error <= limit));
    let noise = |widths: &Widths| {
        Ok::<_, Diagnostic>(probe(widths)?.iter().map(|it| it.rms * it.rms).sum::<f64>())
    };
    if !passes(&widest)? {
        return Ok(widest);
    }

    let (floor, mut steps) = (noise(&widest)?, Vec::new());
    for knob in &knobs {
        let made = (noise(&knob.narrowed(&widest, PROBE_BITS))? - floor).max(limit * limit * 1e-3);
        let at = |bits: u32| made * 4_f64.powi(PROBE_BITS as i32 - bits as i32);
        steps.extend(LADDER.into_iter().tuple_windows().map(|(from, to)| {
            ((at(to) - at(from)) / (knob.cost * f64::from(from - to)), knob, to)
        }));
    }
    steps.sort_by(|a, b| a.0.total_cmp(&b.0));
    let after = |count: usize| {
        steps[..count]
            .iter()
            .fold(widest.clone(), |widths, &(_, knob, to)| knob.narrowed(&widths, to))
    };
    let (mut good, mut bad) = (0, steps.len() + 1);
    while good + 1 < bad {
        let middle = good.midpoint(bad);
        if passes(&after(middle))? { good = middle } else { bad = middle }
    }

    let (mut widths, mut stuck) = (after(good), Vec::new());
    for &(_, knob, to) in steps[good..].iter().take(LAST_TRIES) {
        if !stuck.contains(&std::ptr::from_ref(knob)) {
            let narrower = knob.narrowed(&widths, to);
            if passes(&narrower)? { widths = narrower } else { stuck.push(knob) }
        }
    }
    Ok(widths)
}

fn knobs(network: &Network, settings: &Settings) -> Vec<Knob> {
    let (mut knobs, mut other_values) = (Vec::new(), 1.0);
    for (_, node, runs) in all_nodes(network) {
        // The other factor is taken to have the default width.
        let products = (macs(node) * runs) as f64 * f64::from(Bits::default().weights);
        let values = (node.shape.iter().product::<usize>() * runs) as f64;
        let knob = |is_weights, cost| Knob { layer: Some(node.name.clone()), is_weights, cost };
        match float_weights(&node.op) {
            _ if settings.layers.contains_key(&node.name) => {}
            Some(weights) => {
                knobs.push(knob(true, products + weights.len() as f64 * STORAGE_COST));
                knobs.push(knob(false, products));
            }
            None if matches!(node.op, Op::Recurrence(_)) => {
                knobs.push(knob(false, values * STORAGE_COST))
            }
            None => other_values += values,
        }
    }
    knobs.push(Knob { layer: None, is_weights: false, cost: other_values });
    knobs
}
