//! A layer with every choice made: the primitives of one stage of the pipeline.
//!
//! ```text
//! in -> FIFO -> converter -> window or inlet -> array -> reducer -> serialiser -> activation -> FIFO -> out
//!                                  ^------------------- sequencer <------------------------------'
//! ```
//! A part that would do nothing is left out.

use primitives::array::{Array, Datapath, Tile};
use primitives::stream::{Converter, Fifo, Fork, Port};
use primitives::window::{Geometry, Order, Sweep, Window};
use primitives::{
    Fold, Format, Inlet, Layout, Reducer, Rescale, Resources, Results, Sequencer, Serialiser,
    Target, Technology, Thresholds,
};

use crate::activation::{Activation, Form};
use crate::layer::{Core, Layer};
use crate::{Parallelism, schedule};

/// What the planner decides for a layer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Choice {
    pub parallelism: Parallelism,
    /// Present for a matrix.
    pub datapath: Option<Datapath>,
    /// Present if the layer has an activation.
    pub form: Option<Form>,
    pub luts_per_block: f64,
    /// Overrides `luts_per_block` for the weights: whether they go in block RAM.
    pub weights_in_blocks: Option<bool>,
}

/// A primitive's name within its stage, and its cost.
pub type Part = (&'static str, Resources);

/// A stream as its reader meets it.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub layout: Layout,
    /// Whether it has other readers too.
    pub forked: bool,
}

/// The way from one operand's stream to the core.
#[derive(Clone, Copy, Debug)]
pub struct Feed {
    pub arrival: Arrival,
    /// Keeps a converter's uneven pace from holding up the other branches of a fork.
    pub decoupler: Option<Fifo>,
    pub converter: Option<Converter>,
    /// Holds an operand that is ready before the others; a window does that itself.
    pub skip: Option<Fifo>,
    pub reader: Option<Reader>,
}

#[derive(Clone, Copy, Debug)]
pub enum Reader {
    Inlet(Inlet),
    Window(Window),
}

#[derive(Clone, Copy, Debug)]
#[expect(clippy::large_enum_variant, reason = "the planner copies stages by the thousand")]
pub enum Activator {
    Thresholds(Thresholds),
    Rescale(Rescale),
}

/// The part of a stage that runs freely. A port that needs no regrouping of pixels has none.
#[derive(Clone, Copy, Debug)]
pub struct Body {
    pub sequencer: Sequencer,
    /// Clocks from a step to the codes of every feed.
    pub lead: usize,
    pub array: Option<Array>,
    pub reducer: Option<Reducer>,
    pub serialiser: Option<Serialiser>,
    pub activator: Option<Activator>,
    /// Clocks from a closing step until its first beat can leave the FIFO.
    pub latency: usize,
}

#[derive(Clone, Debug)]
pub struct Stage<'a> {
    pub layer: &'a Layer<'a>,
    pub choice: Choice,
    pub target: Target<'a>,
    pub feeds: Vec<Feed>,
    pub body: Option<Body>,
    pub output: Layout,
    /// Of its output in the static schedule, once every stage is fitted.
    pub offset: f64,
}

impl Layer<'_> {
    pub fn activation(&self, datapath: Option<Datapath>) -> Option<&Activation<'_>> {
        match (&self.core, datapath) {
            (Core::Matrix(matrix), Some(datapath)) => matrix.sums(datapath).activation.as_ref(),
            _ => self.activation.as_ref(),
        }
    }

    pub fn sweeps(&self, parallelism: Parallelism) -> [Sweep; 2] {
        let (outputs, pixels) = ([self.output.rows, self.output.columns], [1, parallelism.pixels]);
        let axes = self.axes();
        std::array::from_fn(|n| Sweep {
            outputs: outputs[n],
            kernel: axes[n].kernel,
            stride: axes[n].stride,
            dilation: axes[n].dilation,
            pad: axes[n].pad_before,
            pixels: pixels[n],
            taps: parallelism.taps[n],
        })
    }

    /// How the steps of one job yield its beats, and how many channels each of those has.
    pub fn results(&self, parallelism: Parallelism) -> (Results, usize) {
        let Parallelism { outputs, inputs, .. } = parallelism;
        let passes: usize = self.sweeps(parallelism).iter().map(|sweep| sweep.passes()).product();
        let groups = self.input.channels.div_ceil(inputs);
        let (count, steps, width) = match self.core {
            Core::Matrix(_) => (self.output.channels.div_ceil(outputs), passes * groups, outputs),
            Core::Max => (groups, passes, inputs),
            _ => (self.output.channels.div_ceil(inputs), 1, inputs),
        };
        // As few lanes as send one result before the next is done. A pool's are few already.
        let least =
            if matches!(self.core, Core::Matrix(_)) { width.div_ceil(steps) } else { width };
        let lanes = (least..=width).find(|lanes| width.is_multiple_of(*lanes)).unwrap_or(width);
        let beats = width / lanes;
        let last_beats = self.output.channels.div_ceil(lanes) - (count - 1) * beats;
        (Results { count, steps, beats, last_beats }, lanes)
    }

    pub fn layout(&self, parallelism: Parallelism) -> Layout {
        Layout {
            rows: self.output.rows,
            columns: self.output.columns,
            channels: self.output.channels,
            pixel_lanes: parallelism.pixels,
            channel_lanes: self.results(parallelism).1,
            format: self.format,
        }
    }

    /// The cycles of a frame, if the feeds keep up.
    pub fn cycles(&self, parallelism: Parallelism) -> usize {
        let (results, _) = self.results(parallelism);
        self.output.rows
            * self.output.columns.div_ceil(parallelism.pixels)
            * results.count
            * results.steps
    }
}

impl Feed {
    const DECOUPLER_BEATS: usize = 8;

    fn new(layer: &Layer, parallelism: Parallelism, arrival: Arrival) -> Self {
        let layout = arrival.layout;
        let converter = (layout.channel_lanes != parallelism.inputs)
            .then_some(Converter { input: layout, channel_lanes: parallelism.inputs });
        let decoupler = (arrival.forked && converter.is_some())
            .then(|| Fifo::holding(Self::DECOUPLER_BEATS, layout.beat_bits(), false));
        let input = converter.map_or(layout, Converter::output);
        let order = match layer.core {
            Core::Matrix(_) => Order::ChannelsInside {
                replays: layer.output.channels.div_ceil(parallelism.outputs),
            },
            Core::Max => Order::TapsInside,
            _ => Order::ChannelsInside { replays: 1 },
        };
        let in_order = layer.window.is_none()
            && layout.pixel_lanes == parallelism.pixels
            && !matches!(order, Order::ChannelsInside { replays: 2.. });
        let reader = match layer.core {
            Core::Output if in_order => None,
            _ if in_order => Some(Reader::Inlet(Inlet { input, format: layer.operand })),
            _ => {
                let [rows, columns] = layer.sweeps(parallelism);
                let geometry = Geometry::new(input, rows, columns);
                Some(Reader::Window(Window::new(geometry, order, layer.fill, layer.operand)))
            }
        };
        Self { arrival, decoupler, converter, skip: None, reader }
    }

    /// The layout behind the converter.
    pub fn layout(&self) -> Layout {
        self.converter.map_or(self.arrival.layout, Converter::output)
    }

    pub fn latency(&self, target: Target) -> usize {
        match self.reader {
            Some(Reader::Window(window)) => window.latency(target),
            _ => Inlet::LATENCY,
        }
    }

    fn cycles(&self) -> usize {
        let layout = self.arrival.layout;
        layout.vectors()
            * self.converter.map_or(layout.beats_per_vector(), Converter::cycles_per_vector)
    }

    fn parts(&self, target: Target) -> [Option<Part>; 4] {
        [
            self.decoupler.map(|fifo| ("decoupler", fifo.cost(target))),
            self.converter.map(|converter| ("converter", converter.cost(target.technology))),
            self.skip.map(|fifo| ("skip", fifo.cost(target))),
            self.reader.map(|reader| match reader {
                Reader::Inlet(inlet) => ("inlet", inlet.cost()),
                Reader::Window(window) => ("window", window.cost(target)),
            }),
        ]
    }
}

impl Activator {
    fn new(activation: &Activation, form: Form, input: Layout) -> Self {
        match (form, activation.rescale) {
            (Form::Line { in_luts }, Some(rescale)) => {
                Self::Rescale(rescale.fitted(input, in_luts))
            }
            _ => Self::Thresholds(Thresholds { input, ..activation.thresholds }),
        }
    }

    fn latency(self, target: Target) -> usize {
        match self {
            Self::Thresholds(thresholds) => thresholds.latency(target),
            Self::Rescale(rescale) => rescale.latency(target),
        }
    }

    fn cost(self, target: Target) -> Resources {
        match self {
            Self::Thresholds(thresholds) => thresholds.cost(target),
            Self::Rescale(rescale) => rescale.cost(target),
        }
    }
}

impl Body {
    /// For feeds of their final size, which decides their latency. `credits` gives the FIFO's depth
    /// for the body's own latency.
    pub fn new(stage: &Stage, credits: impl FnOnce(usize) -> usize) -> Self {
        let Stage { layer, choice, target, output, .. } = *stage;
        let Parallelism { outputs, inputs, pixels, .. } = choice.parallelism;
        let (results, taps) =
            (layer.results(choice.parallelism).0, choice.parallelism.taps.iter().product());
        let lead = stage.feeds.iter().map(|feed| feed.latency(target)).max().unwrap_or(0);
        let activation = layer.activation(choice.datapath);
        let result =
            activation.map_or(layer.format, |activation| activation.thresholds.input.format);
        let reducer = |fold, lanes, terms, term: Format, lead| {
            Some(Reducer { fold, lanes, terms, steps: results.steps, term, result, lead })
        };
        let (array, reducer) = match (&layer.core, choice.datapath) {
            (Core::Matrix(matrix), Some(datapath)) => {
                let (steps, folds) = (results.steps, results.count);
                let (activation, weights) = (layer.operand, matrix.range);
                let tile = Tile {
                    outputs,
                    pixels,
                    taps,
                    channels: inputs,
                    steps,
                    folds,
                    activation,
                    weights,
                    lead,
                };
                let array = Array { tile, datapath };
                let terms = array.terms(target.technology);
                (
                    Some(array),
                    reducer(Fold::Sum, pixels * outputs, terms.count, terms.format, terms.latency),
                )
            }
            (Core::Max, _) => {
                (None, reducer(Fold::Max, pixels * inputs, taps, layer.operand, lead))
            }
            (Core::Add, _) => {
                (None, reducer(Fold::Sum, pixels * inputs, stage.feeds.len(), layer.operand, lead))
            }
            _ => (None, None),
        };
        let sums = Layout { format: result, ..output };
        let serialiser = (results.beats > 1).then_some(Serialiser { results, output: sums });
        let activator = activation
            .zip(choice.form)
            .map(|(activation, form)| Activator::new(activation, form, sums));
        let latency = reducer.map_or(lead, Reducer::latency)
            + serialiser.map_or(0, Serialiser::latency)
            + activator.map_or(0, |activator| activator.latency(target))
            + Fifo::LATENCY;
        let sequencer = Sequencer { inputs: stage.feeds.len(), results, credits: credits(latency) };
        Self { sequencer, lead, array, reducer, serialiser, activator, latency }
    }
}

impl<'a> Stage<'a> {
    /// Only the feeds so far: [`schedule::fit`] sizes them for a rate, and adds the body.
    pub fn new(
        layer: &'a Layer<'a>,
        choice: Choice,
        arrivals: &[Arrival],
        technology: &'a Technology,
    ) -> Self {
        let feeds = arrivals.iter().map(|&arrival| Feed::new(layer, choice.parallelism, arrival));
        let target = Target { technology, luts_per_block: choice.luts_per_block };
        let output = layer.layout(choice.parallelism);
        Self { layer, choice, target, feeds: feeds.collect(), body: None, output, offset: 0.0 }
    }

    pub fn weights_target(&self) -> Target<'a> {
        self.choice.weights_in_blocks.map_or(self.target, |wanted| self.target.with_blocks(wanted))
    }

    pub fn fifo(&self, body: &Body) -> Fifo {
        Fifo::holding(body.sequencer.credits, self.output.beat_bits(), true)
    }

    pub fn fork(&self) -> Option<Fork> {
        (self.layer.readers > 1)
            .then_some(Fork { width: self.output.beat_bits(), branches: self.layer.readers })
    }

    pub fn port(&self) -> Port {
        Port { layout: self.output }
    }

    pub fn arrival(&self) -> Arrival {
        Arrival { layout: self.output, forked: self.layer.readers > 1 }
    }

    pub fn cycles(&self) -> usize {
        self.feeds
            .iter()
            .map(Feed::cycles)
            .fold(self.layer.cycles(self.choice.parallelism), usize::max)
    }

    pub fn parts(&self) -> impl Iterator<Item = Part> {
        let Self { target, .. } = *self;
        let body = self.body.iter().flat_map(move |body| {
            [
                Some(("sequencer", body.sequencer.cost())),
                body.array.map(|array| ("array", array.cost(self.weights_target()))),
                body.reducer.map(|reducer| ("reducer", reducer.cost())),
                body.serialiser.map(|part| ("serialiser", part.cost(target.technology))),
                body.activator.map(|activator| ("activation", activator.cost(target))),
                Some(("fifo", self.fifo(body).cost(target))),
            ]
        });
        let port = match self.layer.core {
            Core::Input => Some(("port", self.port().input_cost())),
            Core::Output => Some(("port", self.port().output_cost())),
            _ => None,
        };
        let feeds = self.feeds.iter().flat_map(move |feed| feed.parts(target));
        feeds.chain(body).chain([port, self.fork().map(|fork| ("fork", fork.cost()))]).flatten()
    }

    pub fn cost(&self) -> Resources {
        self.parts().map(|(_, cost)| cost).sum()
    }
}

/// The stages for one choice for each layer, with their buffers sized.
pub fn assemble<'a>(
    layers: &'a [Layer<'a>],
    choices: &[Choice],
    technology: &'a Technology,
) -> Vec<Stage<'a>> {
    let mut stages: Vec<Stage> = Vec::new();
    for (layer, &choice) in layers.iter().zip(choices) {
        let arrivals: Vec<_> =
            layer.operands.iter().map(|&operand| stages[operand].arrival()).collect();
        stages.push(Stage::new(layer, choice, &arrivals, technology));
    }
    schedule::fit_all(&mut stages);
    stages
}

pub fn total_cost(stages: &[Stage]) -> Resources {
    stages.iter().map(Stage::cost).sum()
}

pub fn interval(stages: &[Stage]) -> usize {
    stages.iter().map(Stage::cycles).max().unwrap_or(1)
}
