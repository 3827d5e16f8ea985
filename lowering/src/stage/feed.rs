//! The way from one operand's stream to a stage's core.

use primitives::stream::{Converter, Fifo};
use primitives::window::{Geometry, Window};
use primitives::{Inlet, Layout, Shuffler, Target};

use super::{Choice, Part};
use crate::layer::{Core, Layer};

/// A stream as its reader meets it.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub layout: Layout,
    /// Whether it has other readers too.
    pub forked: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Feed<'a> {
    pub arrival: Arrival,
    /// Keeps a converter's uneven pace from holding up the other branches of a fork.
    pub decoupler: Option<Fifo>,
    pub converter: Option<Converter>,
    /// Holds an operand that is ready before it is needed; a window does that itself.
    pub skip: Option<Fifo>,
    pub reader: Option<Reader<'a>>,
    /// Whether the core takes each vector in a burst, or holds on to it, rather than at an even pace.
    pub is_uneven: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Reader<'a> {
    Inlet(Inlet),
    Window(Window),
    Shuffler(Shuffler<'a>),
}

impl Reader<'_> {
    /// Of its instance.
    pub fn name(self) -> &'static str {
        match self {
            Self::Inlet(_) => "inlet",
            Self::Window(_) => "window",
            Self::Shuffler(_) => "shuffler",
        }
    }
}

impl<'a> Feed<'a> {
    const DECOUPLER_BEATS: usize = 8;

    pub fn new(layer: &'a Layer, operand: usize, choice: Choice, arrival: Arrival) -> Self {
        let (layout, parallelism) = (arrival.layout, choice.parallelism);
        let channel_lanes = layer.operand_lanes(operand, parallelism, choice.engine);
        let converter = (layout.channel_lanes != channel_lanes)
            .then_some(Converter { input: layout, channel_lanes });
        let decoupler = (arrival.forked && converter.is_some())
            .then(|| Fifo::holding(Self::DECOUPLER_BEATS, layout.beat_bits(), false));
        let input = converter.map_or(layout, Converter::output);
        let (format, fill) = (layer.operands[operand].format, layer.fill);
        let order = layer.order(operand, parallelism);
        // An inlet can repeat a beat, but not a vector of several.
        let in_order = layer.window.is_none()
            && layout.pixel_lanes == parallelism.pixels
            && (order.replays == 1 || order.blocks == input.beats_per_vector());
        let reader = match &layer.core {
            Core::Output if in_order => None,
            Core::Recurrence(_) => None,
            Core::Reorder(shuffle) if !layer.rewires(parallelism) => {
                let route = shuffle.route(input.pixel_lanes);
                Some(Reader::Shuffler(Shuffler::new(input, shuffle.run, route, fill, format)))
            }
            _ if in_order => {
                Some(Reader::Inlet(Inlet { input, format, fill, replays: order.replays }))
            }
            _ => {
                let [rows, columns] = layer.sweeps(parallelism);
                let geometry = Geometry::new(input, rows, columns);
                Some(Reader::Window(Window::new(geometry, order, fill, format)))
            }
        };
        let is_uneven = match (&layer.core, reader) {
            (Core::Recurrence(_), _) => true,
            (Core::Concat, Some(Reader::Inlet(_))) => !layer.rewires(parallelism),
            (_, Some(Reader::Inlet(inlet))) => inlet.replays > 1,
            _ => false,
        };
        Self { arrival, decoupler, converter, skip: None, reader, is_uneven }
    }

    /// The layout behind the converter.
    pub fn layout(&self) -> Layout {
        self.converter.map_or(self.arrival.layout, Converter::output)
    }

    pub fn latency(&self, target: Target) -> usize {
        match self.reader {
            Some(Reader::Window(window)) => window.latency(target),
            Some(Reader::Shuffler(shuffler)) => shuffler.latency(target),
            _ => Inlet::LATENCY,
        }
    }

    pub(super) fn cycles(&self) -> usize {
        let layout = self.arrival.layout;
        layout.vectors()
            * self.converter.map_or(layout.beats_per_vector(), Converter::cycles_per_vector)
    }

    pub(super) fn parts(&self, target: Target) -> [Option<Part>; 4] {
        let reading = |reader| match reader {
            Reader::Inlet(inlet) => inlet.cost(),
            Reader::Window(window) => window.cost(target),
            Reader::Shuffler(shuffler) => shuffler.cost(target),
        };
        [
            self.decoupler.map(|fifo| ("decoupler", fifo.cost(target))),
            self.converter.map(|converter| ("converter", converter.cost(target.technology))),
            self.skip.map(|fifo| ("skip", fifo.cost(target))),
            self.reader.map(|reader| (reader.name(), reading(reader))),
        ]
    }
}
