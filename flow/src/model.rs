//! From a model's file to its graphs, and the error between them.

use itertools::Itertools;
use network::integer::{Graph, Reference};
use network::quantise::{self, Bits, Pruned, Quantised, Settings, TensorError, Width};
use network::samples::{self, Columns, Samples, Tensor};
use network::{Diagnostic, ImportSettings, Network};
use serde::Serialize;

use crate::{Observer, Options, Outputs, Result, refuse, values};

/// If the default bits ruin an output on this many samples, they give way to those.
const SOUNDED: usize = 64;
const WIDER: [u32; 2] = [12, Bits::WIDEST];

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
    widened: Option<Widened>,
}

/// Why a model has more than the default bits.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Widened {
    /// The RMS error that the default gave.
    pub from_error: f64,
    pub bits: u32,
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
    pub widened: Option<Widened>,
}

pub fn tensors(network: &Network) -> Vec<Tensor<'_>> {
    let nodes = network.inputs().into_iter().map(|id| &network[id]);
    nodes.map(|node| Tensor { name: &node.name, shape: node.sample_shape() }).collect()
}

impl Source {
    pub fn read(options: &Options, observer: Observer) -> Result<Self> {
        Self::read_beside(options, None, observer)
    }

    /// `columns` are in the file of samples too, and no part of them.
    pub fn read_beside(
        options: &Options,
        columns: Option<Columns>,
        observer: Observer,
    ) -> Result<Self> {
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
        let read = |path| match columns {
            Some(columns) => Ok(samples::read_labelled(path, &tensors(&network), columns)?.samples),
            None => samples::read(path, &tensors(&network)),
        };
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
        Self::of(Source::read(options, observer)?, options, observer)
    }

    pub fn of(source: Source, options: &Options, observer: Observer) -> Result<Self> {
        let model = Self::lowered(source, observer)?;
        match options.max_error {
            Some(limit) => model.within(limit, observer),
            None if options.bits.is_some() || options.prune.is_some() => Ok(model),
            None => model.sound(observer),
        }
    }

    fn lowered(source: Source, observer: Observer) -> Result<Self> {
        let (quantised, graph) = source.quantise(observer)?;
        Ok(Self { source, quantised, graph: graph?, widened: None })
    }

    /// The default bits do not suit every model, and a user who chose nothing gets no wrong design.
    fn sound(mut self, observer: Observer) -> Result<Self> {
        let Some(mut last) = self.ruined_output()? else { return Ok(self) };
        let from_error = last.1;
        for bits in WIDER {
            self.source.settings.bits = Some(Bits::both(bits));
            let widened = Some(Widened { from_error, bits });
            self = Self { widened, ..Self::lowered(self.source, observer)? };
            match self.ruined_output()? {
                Some(output) => last = output,
                None => return Ok(self),
            }
        }
        let (name, percent) = (last.0, 100.0 * last.1);
        let cause = format!(
            "even at {} bits it, or a channel of it, has an RMS error of {percent:.0}%: some tensor \
             holds values of too different sizes",
            Bits::WIDEST
        );
        let help = "standardise the features in the model's first step, or before it, and keep results \
                    standardised; or pass --bits to accept the error";
        Err(Diagnostic::new(cause, help).at(&name).into())
    }

    /// On a few samples, if anything was quantised.
    fn ruined_output(&self) -> Result<Option<(String, f64)>> {
        let Source { network, samples, .. } = &self.source;
        let samples = samples.as_ref().filter(|_| !self.quantised.widths.is_empty());
        let Some(all) = samples else { return Ok(None) };
        let few = samples::thinned(&quantise::affordable(network, all), SOUNDED);
        Ok(quantise::ruined(network, &network.evaluate_all(&few), &self.run(&few)?.values))
    }

    fn within(mut self, limit: f64, observer: Observer) -> Result<Self> {
        // The search does not see what lowering rounds, such as a softmax. At last, it is asked for
        // the impossible, and so gives its widest.
        let mut stricter = [limit / 2.0, f64::MIN_POSITIVE].into_iter();
        while let Some(error) = self.fidelity(observer)?.error.filter(|&error| error > limit) {
            let Some(aim) = stricter.next() else {
                return refuse(
                    format!(
                        "the least error that can be reached is {error:.2e}, and `max_error` is {limit}"
                    ),
                    "raise --max-error; or prune less, or lift the limits that `bits` sets",
                );
            };
            self.source.settings.max_error = Some(aim);
            self = Self::lowered(self.source, observer)?;
        }
        Ok(self)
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
            let found = self.run(&some)?.values;
            outputs = quantise::output_errors(source, &source.evaluate_all(&some), &found);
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
            widened: self.widened,
        })
    }
}
