//! From a model's file to its graphs, and the error between them.

use itertools::Itertools;
use network::integer::{Graph, Reference};
use network::quantise::{self, Pruned, Quantised, Settings, TensorError, Width};
use network::samples::{self, Samples, Tensor};
use network::{ImportSettings, Network};
use serde::Serialize;

use crate::{Observer, Options, Outputs, Result, refuse, values};

/// A model as its file has it, with the ends that the options give it.
pub struct Source {
    pub network: Network,
    samples: Option<Samples>,
    settings: Settings,
}

/// A model at every stage up to the integer graph.
pub struct Model {
    pub source: Source,
    pub quantised: Quantised,
    pub graph: Graph,
}

/// How near the integer reference comes to the source model.
#[derive(Clone, Debug, Serialize)]
pub struct Fidelity {
    /// Whether nothing was quantised, pruned or approximated.
    pub exact: bool,
    /// How many samples the errors were measured on.
    pub samples: usize,
    /// The largest of the outputs' errors, if there were samples.
    pub error: Option<f64>,
    pub outputs: Vec<TensorError>,
    /// What operations without an exact form, such as softmax, can add, in the outputs' own units.
    pub bound: Option<f64>,
    pub widths: Vec<Width>,
    pub pruned: Vec<Pruned>,
}

pub fn tensors(network: &Network) -> Vec<Tensor<'_>> {
    let nodes = network.inputs().into_iter().map(|id| &network[id]);
    nodes.map(|node| Tensor { name: &node.name, shape: node.sample_shape() }).collect()
}

impl Source {
    pub fn read(options: &Options, observer: Observer) -> Result<Self> {
        let mut settings = Settings {
            bits: options.bits,
            max_error: options.max_error,
            prune: options.prune,
            ..Settings::default()
        };
        settings.verify()?;
        observer("reading the model".into());
        let import = ImportSettings {
            input_shapes: options.input_shape.0.clone(),
            outputs: options.outputs.clone(),
            custom: options.custom.iter().map(|layer| layer.operator.clone()).collect(),
        };
        let mut network = network::import(options.model_path()?, &import)?;
        if let Some(count) = options.top_k {
            network = network.with_top_k(count)?;
        }
        // Those that go by a longer name come later, and so win.
        for (key, &bits) in options.layer_bits.iter().sorted_by_key(|(key, _)| key.len()) {
            settings
                .layers
                .extend(layers_named(&network, key)?.into_iter().map(|name| (name, bits)));
        }
        let read = |path| samples::read(path, &tensors(&network));
        let samples = options.calibrate.as_deref().map(read).transpose()?;
        Ok(Self { network, samples, settings })
    }

    /// The quantised network, and its integer graph or what stands in the way of one.
    pub fn quantise(&self, observer: Observer) -> Result<(Quantised, Result<Graph>)> {
        let Self { network, samples, settings } = self;
        // Lowering alone knows all that it can do exactly.
        if !quantise::asks_for_change(network, settings) {
            observer("lowering to integers".into());
            if let Ok(graph) = lowering::lower(network) {
                let exact = Quantised { network: network.clone(), widths: vec![], pruned: vec![] };
                return Ok((exact, Ok(graph)));
            }
        }
        observer("quantising".into());
        let quantised = quantise::quantise(network, samples.as_ref(), settings)?;
        observer("lowering to integers".into());
        let graph = lowering::lower(&quantised.network);
        Ok((quantised, graph))
    }
}

/// The layers that a key of `[layers]` stands for: one by its name, or all the parts of one.
fn layers_named(network: &Network, key: &str) -> Result<Vec<String>> {
    let layers = quantise::tunable_layers(network);
    let answers = |name: &str| {
        let wholes = name.match_indices('/').map(|(end, _)| &name[..end]).chain([name]);
        wholes
            .filter(|it| !it.is_empty())
            .any(|it| it == key || hdl::identifier(it, "layer") == key)
    };
    let named = layers.iter().filter(|name| answers(name)).map(|&name| name.into()).collect_vec();
    if named.is_empty() {
        let names = layers.iter().map(|name| hdl::identifier(name, "layer")).join(", ");
        return refuse(
            format!("there are `bits` for {key:?}, which is no layer with weights in this model"),
            if layers.is_empty() { "remove them".into() } else { format!("those are {names}") },
        );
    }
    Ok(named)
}

impl Model {
    pub fn compile(options: &Options, observer: Observer) -> Result<Self> {
        let lowered = |source: Source| {
            let (quantised, graph) = source.quantise(observer)?;
            Result::Ok(Self { source, quantised, graph: graph? })
        };
        let mut model = lowered(Source::read(options, observer)?)?;
        let Some(limit) = options.max_error else { return Ok(model) };
        // The search does not see what lowering rounds, such as a softmax. At last, it is asked for
        // the impossible, and so gives its widest.
        let mut stricter = [limit / 2.0, f64::MIN_POSITIVE].into_iter();
        while let Some(error) = model.fidelity(observer)?.error.filter(|&error| error > limit) {
            let Some(aim) = stricter.next() else {
                return refuse(
                    format!(
                        "the least error that can be reached is {error:.2e}, and `max_error` is {limit}"
                    ),
                    "raise --max-error; or prune less, or lift the limits that `bits` sets",
                );
            };
            model.source.settings.max_error = Some(aim);
            model = lowered(model.source)?;
        }
        Ok(model)
    }

    /// What the integer reference makes of samples.
    pub fn run(&self, samples: &Samples) -> Result<Outputs> {
        let frames = values::encode(&self.graph, samples)?;
        Ok(Outputs::decode(&self.graph, &Reference::new(&self.graph).run_all(&frames)))
    }

    pub fn fidelity(&self, observer: Observer) -> Result<Fidelity> {
        let (source, Quantised { network, widths, pruned }) =
            (&self.source.network, &self.quantised);
        let (mut samples, mut outputs) = (0, Vec::new());
        if let Some(all) = &self.source.samples {
            observer("measuring the error".into());
            let some = quantise::affordable(source, all);
            samples = some[0].nrows();
            outputs = quantise::output_errors(
                source,
                &source.evaluate_all(&some),
                &self.run(&some)?.values,
            );
        }
        let bound = Some(lowering::error_bound(network)).filter(|&bound| bound > 0.0);
        Ok(Fidelity {
            exact: widths.is_empty() && bound.is_none(),
            samples,
            error: outputs.iter().map(|output| output.error).reduce(f64::max),
            outputs,
            bound,
            widths: widths.clone(),
            pruned: pruned.clone(),
        })
    }
}
