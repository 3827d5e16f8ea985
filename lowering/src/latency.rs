//! The latency of a frame through an idle pipeline, followed vector by vector.

use primitives::stream::{Fifo, Port};

use crate::layer::Core;
use crate::stage::{Feed, Reader, Stage};

/// The clocks on which a vector's first and last beats can move.
#[derive(Clone, Copy)]
struct Passage {
    first: usize,
    last: usize,
}

impl Passage {
    fn later(self, clocks: usize) -> Self {
        Self { first: self.first + clocks, last: self.last + clocks }
    }

    /// One of `count` equal parts.
    fn part(self, index: usize, count: usize) -> Self {
        let start = |index| self.first + (self.last + 1 - self.first) * index / count;
        Self { first: start(index), last: start(index).max(start(index + 1) - 1) }
    }
}

/// Cycles from the offer of the first beat to the last beat out, both counted.
pub fn latency(stages: &[Stage]) -> usize {
    let mut streams: Vec<Vec<Passage>> = Vec::new();
    let mut unread: Vec<usize> = stages.iter().map(|stage| stage.layer.readers).collect();
    for stage in stages {
        let feeds = stage.feeds.iter().zip(&stage.layer.operands);
        let operands: Vec<_> = feeds.map(|(feed, &operand)| fed(feed, &streams[operand])).collect();
        streams.push(yielded(stage, &operands));
        for &operand in &stage.layer.operands {
            unread[operand] -= 1;
            if unread[operand] == 0 {
                streams[operand] = Vec::new();
            }
        }
    }
    let outputs =
        stages.iter().zip(&streams).filter(|(stage, _)| matches!(stage.layer.core, Core::Output));
    outputs
        .filter_map(|(_, stream)| Some(stream.last()?.last + Port::LATENCY + 1))
        .max()
        .unwrap_or(0)
}

/// Vectors that each take at least `clocks`, one after another.
fn paced(vectors: impl Iterator<Item = Passage>, clocks: usize) -> impl Iterator<Item = Passage> {
    vectors.scan(0, move |free, vector| {
        let first = vector.first.max(*free);
        let last = vector.last.max(first + clocks - 1);
        *free = last + 1;
        Some(Passage { first, last })
    })
}

fn fed(feed: &Feed, stream: &[Passage]) -> Vec<Passage> {
    let wait = [feed.decoupler, feed.skip].iter().flatten().count() * Fifo::LATENCY;
    let stream = stream.iter().map(|vector| vector.later(wait));
    match feed.converter {
        None => paced(stream, feed.layout().beats_per_vector()).collect(),
        Some(converter) => {
            let filling = converter.channel_lanes.div_ceil(converter.input.channel_lanes);
            let busy = stream
                .map(|vector| Passage { last: vector.last + converter.latency() - 1, ..vector });
            let busy = paced(busy, converter.cycles_per_vector());
            busy.map(|vector| Passage { first: vector.first + filling, last: vector.last + 1 })
                .collect()
        }
    }
}

fn yielded(stage: &Stage, operands: &[Vec<Passage>]) -> Vec<Passage> {
    let jobs = 0..stage.output.vectors();
    let Some(body) = stage.body else {
        let offered = jobs.map(|_| Passage { first: Port::LATENCY, last: 0 });
        return operands
            .first()
            .cloned()
            .unwrap_or_else(|| paced(offered, stage.output.beats_per_vector()).collect());
    };
    let ready = jobs.map(|job| {
        let each = stage.feeds.iter().zip(operands).map(|(feed, vectors)| match &feed.reader {
            Some(Reader::Window(window)) => Passage {
                first: vectors[window.geometry.vectors_needed(job) - 1].last + 1,
                last: 0,
            },
            _ if stage.layer.unflattens() => vectors[0].part(job, stage.output.vectors()),
            _ => vectors[job],
        });
        each.fold(Passage { first: 0, last: 0 }, |a, b| Passage {
            first: a.first.max(b.first),
            last: a.last.max(b.last),
        })
    });
    let results = body.sequencer.results;
    let steps = paced(ready, results.count * results.steps);
    let beats = steps.map(|steps| {
        let first = if results.count == 1 { steps.last } else { steps.first + results.steps - 1 };
        Passage { first, last: steps.last + results.last_beats - 1 }.later(body.latency)
    });
    beats.collect()
}
