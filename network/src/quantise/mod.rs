//! The quantiser: from a float network and samples to one that lowers to integers.
//!
//! The samples pass through the float network once. All choices come from the record of that, so
//! trying other widths costs little. Only what is missing is added: a model's own codes stay.

mod balance;
mod bits;
mod build;
mod demand;
mod error;
mod extent;
mod graph;
mod grid;
mod lattice;
mod line;
mod observe;
mod prepare;
mod prune;
mod rounding;
mod search;
mod table;

use std::collections::BTreeMap;

use itertools::{Itertools, izip};
use serde::Serialize;

pub use bits::Bits;
pub use error::{TensorError, affordable, layer_errors, output_errors, places, ruined};
pub use prune::Pruned;

use crate::samples::{self, Samples};
use crate::source::Op;
use crate::{Diagnostic, Network};
use build::{Calibration, build};
use extent::Care;
use graph::all_nodes;
use lattice::Lattice;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// With `max_error`, the widest that may be chosen.
    pub bits: Option<Bits>,
    /// By a name among [`tunable_layers`].
    pub layers: BTreeMap<String, Bits>,
    /// The [`TensorError::error`] that every output should stay within, on the [`affordable`] samples.
    pub max_error: Option<f64>,
    /// The share of hidden channels to remove.
    pub prune: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct Quantised {
    pub network: Network,
    /// Empty if the model lacked nothing, and so is exact.
    pub widths: Vec<Width>,
    pub pruned: Vec<Pruned>,
}

/// The widths that an input or a layer got.
#[derive(Clone, Debug, Serialize)]
pub struct Width {
    pub name: String,
    pub weights: Option<u32>,
    /// Of an input's codes, or of those that a layer reads.
    pub activations: u32,
}

#[derive(Clone)]
struct Widths {
    default: Bits,
    layers: BTreeMap<String, Bits>,
}

impl Widths {
    fn of(&self, layer: &str) -> Bits {
        self.layers.get(layer).copied().unwrap_or(self.default)
    }
}

/// The nodes that can have widths of their own: those with weights, and loops.
pub fn tunable_layers(network: &Network) -> Vec<&str> {
    let nodes = all_nodes(network).into_iter().map(|(_, node, _)| node);
    let layers = nodes.filter(|it| it.op.weights().is_some() || matches!(it.op, Op::Recurrence(_)));
    layers.map(|node| &node.name[..]).unique().collect()
}

/// Whether the settings ask for a change even to a model that lacks nothing.
pub fn asks_for_change(network: &Network, settings: &Settings) -> bool {
    let default = settings.bits.as_ref().filter(|_| !prepare::has_quantisers(network));
    let narrows = all_nodes(network).into_iter().any(|(_, node, _)| {
        let asked = settings.layers.get(&node.name).or(default);
        node.op.weights().is_some_and(|weights| prepare::is_wider(weights, asked))
    });
    narrows || settings.prune.is_some()
}

/// `samples` are needed unless the model lacks nothing.
///
/// # Panics
/// If the samples are not of the inputs' number and sizes.
pub fn quantise(
    source: &Network,
    samples: Option<&Samples>,
    settings: &Settings,
) -> Result<Quantised, Diagnostic> {
    settings.verify()?;
    let is_float = !prepare::has_quantisers(source);
    let mut network = prepare::prepare(source, settings, is_float)?;
    refuse_narrowing(&network, settings)?;
    let mut widths =
        Widths { default: settings.bits.unwrap_or_default(), layers: settings.layers.clone() };
    let samples = match (build(&network, &Calibration::default(), &widths), samples) {
        (Ok(_), _) if settings.prune.is_none() => {
            return Ok(Quantised { network: source.clone(), widths: vec![], pruned: vec![] });
        }
        (_, Some(samples)) => samples,
        (Err(lack), None) => return Err(lack),
        (Ok(_), None) => return Err(prune::nothing_to_prune()),
    };

    if is_float && settings.bits.is_none() {
        // Now that it is no exact model, weights that happen to lie on a fine grid are floats too.
        let settings = Settings { bits: Some(Bits::default()), ..settings.clone() };
        network = prepare::prepare(source, &settings, is_float)?;
    }
    refuse_constant(&network, samples)?;

    let mut pruned = Vec::new();
    if let Some(share) = settings.prune {
        (network, pruned) = prune::prune(&network, samples, share)?;
    }
    let care = if settings.max_error.is_some() { Care::Worst } else { Care::Typical };
    let (network, calibration) = calibrate(network, samples, care)?;
    if let Some(limit) = settings.max_error {
        let all = affordable(source, samples);
        // Noise shows on a few samples, unless it must first change a label.
        let has_labels = source.outputs().into_iter().any(|id| places(source, id).is_some());
        let few = samples::thinned(&all, if has_labels { usize::MAX } else { search::PROBED });
        let (network, calibration) = (&network, &calibration);
        let [measure, probe] = [all, few].map(|samples| {
            let expected = source.evaluate_all(&samples);
            move |widths: &Widths| {
                let found = build(network, calibration, widths)?.0.evaluate_all(&samples);
                Ok(output_errors(source, &expected, &found))
            }
        });
        widths = search::cheapest(network, settings, limit, [&measure, &probe])?;
    }
    let (network, widths) = build(&network, &calibration, &widths)?;
    Ok(Quantised { network, widths, pruned })
}

fn calibrate(
    mut network: Network,
    samples: &Samples,
    care: Care,
) -> Result<(Network, Calibration), Diagnostic> {
    let mut profile = observe::observe(&network, samples, care)?;
    if let Some(balanced) = balance::balance(&network, &profile)? {
        network = balanced;
        profile = observe::observe(&network, samples, care)?;
    }
    let (mut lattices, mut spreads) = (BTreeMap::new(), BTreeMap::new());
    for (id, x) in izip!(network.inputs(), samples) {
        // A grid is kept as it is, so it needs no more bits.
        match Lattice::find(x, &network[id].shape) {
            Some(lattice) => lattices.extend([(id, lattice)]),
            None => spreads.extend(balance::spread(x, &network[id].shape).map(|bits| (id, bits))),
        }
    }
    Ok((network, Calibration { profile, lattices, spreads, care }))
}

/// Such samples are a placeholder, and would give a design that is wrong for any real input.
fn refuse_constant(network: &Network, samples: &Samples) -> Result<(), Diagnostic> {
    for (id, values) in izip!(network.inputs(), samples) {
        if let Ok(value) = values.iter().all_equal_value() {
            return Err(Diagnostic::new(
                format!("every value in its samples is {value}, which shows no range"),
                "calibrate on real inputs, scaled as in training",
            )
            .at(&network[id].name));
        }
    }
    Ok(())
}

fn refuse_narrowing(network: &Network, settings: &Settings) -> Result<(), Diagnostic> {
    for (_, node, _) in all_nodes(network) {
        if node
            .op
            .weights()
            .is_some_and(|it| prepare::is_wider(it, settings.layers.get(&node.name)))
        {
            let cause = "`bits` asks for fewer bits than the model has quantised its weights to";
            return Err(Diagnostic::new(cause, "remove that key, or start from the float model")
                .at(&node.name));
        }
    }
    Ok(())
}

impl Settings {
    pub fn verify(&self) -> Result<(), Diagnostic> {
        if let Some(bits) = self.bits.iter().chain(self.layers.values()).find(|it| !it.is_valid()) {
            return Err(Diagnostic::new(format!("`bits` is {bits}"), "give widths from 2 to 16"));
        }
        let shares =
            [("max_error", self.max_error, "0.01 for 1%"), ("prune", self.prune, "0.5 for half")];
        for (key, share, example) in shares {
            if let Some(share) = share.filter(|share| !(*share > 0.0 && *share < 1.0)) {
                let help = format!("give a share above 0 and below 1, such as {example}");
                return Err(Diagnostic::new(format!("`{key}` is {share}"), help));
            }
        }
        Ok(())
    }
}
