//! Matches a user's per-layer options to the layers, and refuses those that make no sense.

use std::collections::BTreeMap;

use itertools::Itertools;
use network::Diagnostic;
use network::integer::Combine;

use super::candidates::MOST_LANES;
use crate::layer::{Core, Layer};
use crate::{LayerOptions, Parallelism};

/// One set of options for each layer.
pub fn resolve(
    layers: &[Layer],
    given: &BTreeMap<String, LayerOptions>,
) -> Result<Vec<LayerOptions>, Diagnostic> {
    let mut resolved = vec![None; layers.len()];
    for (name, options) in given {
        let by_name = layers.iter().position(|layer| layer.name == *name);
        let of_source = layers.iter().positions(|layer| layer.source == name);
        let by_source =
            || of_source.min_by_key(|&n| matches!(layers[n].core, Core::Pass | Core::Reorder(_)));
        let n = by_name.or_else(by_source).ok_or_else(|| unknown(layers, name))?;
        check(&layers[n], options).map_err(|fault| fault.at(layers[n].source))?;
        if resolved[n].replace(options.clone()).is_some() {
            let cause = format!("layer {} has two sets of options", layers[n].name);
            return Err(Diagnostic::new(cause, "merge them into one table"));
        }
    }
    Ok(resolved.into_iter().map(Option::unwrap_or_default).collect())
}

fn unknown(layers: &[Layer], name: &str) -> Diagnostic {
    let names = || layers.iter().map(|layer| &layer.name);
    let likeness = |other: &&String| strsim::jaro_winkler(&name.to_lowercase(), other);
    let nearest = names()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .filter(|other| likeness(other) > 0.8);
    let suggestion = nearest.map(|other| format!("did you mean {other}? ")).unwrap_or_default();
    Diagnostic::new(
        format!("there are options for a layer {name:?}, which this model does not have"),
        format!("{suggestion}The layers are {}", names().join(", ")),
    )
}

fn check(layer: &Layer, options: &LayerOptions) -> Result<(), Diagnostic> {
    let has_weights = matches!(layer.core, Core::Matrix(_));
    let is_loop = matches!(layer.core, Core::Recurrence(_));
    let misplaced = [
        ("outputs", options.outputs.is_some() && !has_weights),
        ("inputs", options.inputs.is_some() && is_loop),
        ("pixels", options.pixels.is_some() && is_loop),
        (
            "datapath",
            options.datapath.is_some()
                && !has_weights
                && !matches!(layer.core, Core::Join(Combine::Mul)),
        ),
        ("memory", options.memory.is_some() && !has_weights),
        ("taps", options.taps.is_some() && !has_weights && !matches!(layer.core, Core::Pool(_))),
    ];
    if let Some((key, _)) = misplaced.iter().find(|(_, is_misplaced)| *is_misplaced) {
        return Err(Diagnostic::new(
            format!("`{key}` does not apply to this {} layer", layer.operation()),
            format!("remove `{key}` from [layers.{}]", layer.name),
        ));
    }
    let [rows, columns] = layer.axes();
    let counts = [
        ("outputs", options.outputs, layer.output.channels, "output channels"),
        ("inputs", options.inputs, layer.channels_read(), "input channels"),
        ("pixels", options.pixels, layer.output.columns, "pixels in a row"),
        ("taps", options.taps.map(|taps| taps[0]), rows.kernel, "kernel rows"),
        ("taps", options.taps.map(|taps| taps[1]), columns.kernel, "kernel columns"),
    ];
    for (key, asked, size, what) in counts {
        let most = size.min(MOST_LANES);
        if let Some(asked) = asked.filter(|asked| !(1..=most).contains(asked)) {
            return Err(Diagnostic::new(
                format!("`{key}` asks for {asked} {what} at once, of the layer's {size}"),
                format!("choose from 1 to {most} in [layers.{}]", layer.name),
            ));
        }
    }
    check_beats(layer, options)
}

/// Refuses counts that suit the layer with no choice of those that are left open.
fn check_beats(layer: &Layer, options: &LayerOptions) -> Result<(), Diagnostic> {
    let objections = |inputs| {
        let (outputs, pixels) = (options.outputs.unwrap_or(1), options.pixels.unwrap_or(1));
        let lanes = Parallelism { outputs, inputs, taps: [1, 1], pixels };
        let shares =
            "its `outputs` must divide a group's, or be all those of the groups in `inputs`";
        layer
            .objection(lanes)
            .or((options.outputs.is_some() && !layer.takes_outputs(lanes)).then_some(shares))
    };
    let inputs = options.inputs.map_or(1..=layer.channels_read(), |inputs| inputs..=inputs);
    match inputs.map(objections).collect::<Option<Vec<_>>>() {
        Some(rules) => Err(Diagnostic::new(
            format!("no beat of that size suits this layer: {}", rules[0]),
            format!("change or remove [layers.{}]", layer.name),
        )),
        None => Ok(()),
    }
}
