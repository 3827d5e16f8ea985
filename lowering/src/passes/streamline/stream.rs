//! A source tensor in terms of integer codes, and the quantiser that makes new ones.

use itertools::Itertools;
use ndarray::Zip;
use network::integer::{Map, NodeId, Op, Range, Shape, Window};
use network::scalar::Step;
use network::source::{Functions, Quantiser};
use network::{Diagnostic, limits};

use super::Layer;
use super::layout::Layout;

/// `T` says how a code becomes a value: by a list of steps, or by a `Line`.
#[derive(Clone)]
pub struct Stream<T = Vec<Step>> {
    pub node: NodeId,
    pub frame: Shape,
    pub layout: Layout,
    /// One for each channel or, if pixels differ, one for each code of a frame.
    pub decoders: Vec<T>,
    pub content: Content,
    /// The source nodes behind the decoders, for which no integer node accounts yet.
    pub sources: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    /// An input before its first quantiser: there are no codes yet, and decoders act on its values.
    Reals,
    /// Codes that are the source's own, less `base`.
    Codes { base: i64 },
}

impl<T> Stream<T> {
    pub fn is_per_channel(&self) -> bool {
        self.decoders.len() == self.frame.channels
    }

    pub fn viewed(self, view: impl FnOnce(&Layout) -> Layout) -> Self {
        Self { layout: view(&self.layout), ..self }
    }

    /// Notes that a source node has had a hand in the decoders.
    pub fn through(mut self, name: &str) -> Self {
        if self.sources.last().is_none_or(|last| last != name) {
            self.sources.push(name.into());
        }
        self
    }

    pub fn with_decoders<U>(self, decoders: Vec<U>) -> Stream<U> {
        let Self { node, frame, layout, content, sources, .. } = self;
        Stream { node, frame, layout, decoders, content, sources }
    }

    pub fn require_codes(&self) -> Result<(), Diagnostic> {
        if self.content != Content::Reals {
            return Ok(());
        }
        Err(Diagnostic::new(
            "it reads an input of the model that nothing has quantised",
            "put a quantiser on the input (in Brevitas, a QuantIdentity), or annotate the input \
             with a FINN datatype such as UINT8",
        ))
    }
}

impl Stream {
    /// Adds each element's function to its decoder.
    pub fn followed_by(mut self, functions: &Functions) -> Result<Self, Diagnostic> {
        if let Ok(steps) = functions.iter().dedup().exactly_one() {
            self.decoders.iter_mut().for_each(|decoder| decoder.extend_from_slice(steps));
            return Ok(self);
        }
        let mut by_place = vec![&[][..]; self.frame.elements()];
        Zip::from(&self.layout.places)
            .and_broadcast(functions)
            .for_each(|&place, steps| by_place[place as usize] = steps);
        if !by_place.chunks(self.frame.channels).all_equal() {
            if by_place.len() > limits::CHANNELS {
                let what = "a frame whose pixels have constants of their own";
                return Err(limits::exceeded(what, limits::CHANNELS, "values"));
            }
            self.decoders = repeated(&self.decoders, by_place.len());
        }
        for (decoder, steps) in self.decoders.iter_mut().zip(by_place) {
            decoder.extend_from_slice(steps);
        }
        Ok(self)
    }
}

impl Layer<'_> {
    /// The codes of a node, which so far stand for themselves.
    pub fn stream(&self, node: NodeId, layout: Layout) -> Stream {
        let frame = self.graph[node].shape;
        let (decoders, content) = (vec![Vec::new(); frame.channels], Content::Codes { base: 0 });
        Stream { node, frame, layout, decoders, content, sources: Vec::new() }
    }

    pub fn quantise(&mut self, x: Stream, quantiser: &Quantiser) -> Result<Stream, Diagnostic> {
        let mut x = x.through(self.name).followed_by(&quantiser.encode)?;
        if x.content == Content::Reals {
            x = self.fold_into_port(x)?;
        }
        // Only an input's own quantiser can leave nothing for the hardware to do.
        let codes = if x.decoders.iter().all(Vec::is_empty) {
            self.stream(x.node, x.layout)
        } else {
            self.count_from_zero(x)?
        };
        codes.followed_by(&quantiser.decode)
    }

    /// Evaluates decoders that yield whole numbers, and shifts those to the narrowest unsigned codes.
    fn count_from_zero(&mut self, x: Stream) -> Result<Stream, Diagnostic> {
        let mut x = self.per_channel(x)?;
        let natural = Map::Steps(x.decoders.clone()).ranges(&self.graph[x.node].ranges)?;
        let Range { min, max } = natural.into_iter().reduce(Range::union).unwrap_or_default();
        // A shift that saves no bit would only move zero out of reach of a later layer's padding.
        let saves_nothing =
            min >= 0 && Range::between(0, max - min).width() == Range { min, max }.width();
        let base = if saves_nothing { 0 } else { min };
        let shift = |by: i64| (by != 0).then_some(Step::Add(by as f64));
        x.decoders.iter_mut().for_each(|steps| steps.extend(shift(-base)));
        let node = self.append_for(x.sources, Op::Map(Map::Steps(x.decoders)), &[x.node])?;
        let mut codes = self.stream(node, x.layout);
        codes.decoders.iter_mut().for_each(|steps| steps.extend(shift(base)));
        codes.content = Content::Codes { base };
        Ok(codes)
    }

    /// Makes every element a channel of its own, if their decoders differ from pixel to pixel.
    pub fn per_channel<T: Clone>(&mut self, x: Stream<T>) -> Result<Stream<T>, Diagnostic> {
        if x.is_per_channel() { Ok(x) } else { self.flatten(x) }
    }

    /// Gathers a frame into one pixel. Every code keeps its place, and so the layout holds.
    pub fn flatten<T: Clone>(&mut self, x: Stream<T>) -> Result<Stream<T>, Diagnostic> {
        if x.frame.pixels() == 1 {
            return Ok(x);
        }
        let node = self.append(Op::Window(Window::flatten(x.frame)), &[x.node])?;
        let frame = self.graph[node].shape;
        Ok(Stream { node, frame, decoders: repeated(&x.decoders, frame.channels), ..x })
    }

    /// Spreads one pixel over the frame of an arrangement, if its codes are in that order already.
    pub fn unflatten(
        &mut self,
        mut x: Stream,
        arrangement: fn(&[usize]) -> (Layout, Shape),
    ) -> Result<Stream, Diagnostic> {
        if x.frame.pixels() > 1 || x.content == Content::Reals {
            return Ok(x);
        }
        let (layout, frame @ Shape { rows, columns, channels }) = arrangement(x.layout.shape());
        if frame == x.frame || layout != x.layout || !x.decoders.chunks(channels).all_equal() {
            return Ok(x);
        }
        x.decoders.truncate(channels);
        let node = self.append(Op::Unflatten { rows, columns }, &[x.node])?;
        Ok(Stream { node, frame, ..x })
    }
}

fn repeated<T: Clone>(period: &[T], length: usize) -> Vec<T> {
    period.iter().cycle().take(length).cloned().collect()
}
