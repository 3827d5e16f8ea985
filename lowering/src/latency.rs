//! The latency of a frame through an idle pipeline, followed vector by vector.

use primitives::stream::{Feedback, Fifo, Port};

use crate::layer::Core;
use crate::stage::{Feed, Reader, Stage};

/// Clocks that a loop's step may take beyond what is followed here.
const LOOP_MARGIN: usize = 2;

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
    let ends = ends(stages, &vec![Passage { first: Port::LATENCY, last: 0 }; stages.len()]);
    ends.iter().flatten().map(|end| end.last + Port::LATENCY + 1).max().unwrap_or(0)
}

/// Cycles from one step of a loop to the next, once they have settled. `states` has the stage of
/// each state's input and that of its output.
pub fn loop_period(
    stages: &[Stage],
    states: impl Iterator<Item = (usize, usize)> + Clone,
) -> usize {
    let mut offers = vec![Passage { first: 0, last: 0 }; stages.len()];
    let mut period = 0;
    // The first step starts from the initial states, and the second still shows that.
    for step in 0..4 {
        let ends = ends(stages, &offers);
        for (input, output) in states.clone() {
            let next = ends[output].map_or(offers[input], |end| end.later(Feedback::LATENCY));
            if step >= 2 {
                period = period.max(next.last.saturating_sub(offers[input].last));
            }
            offers[input] = next;
        }
    }
    period + LOOP_MARGIN
}

/// About what one stage adds to the latency, whatever its neighbours.
pub fn delay(stage: &Stage) -> usize {
    let waiting = |feed: &Feed| {
        let buffered = matches!(feed.reader, Some(Reader::Window(_) | Reader::Shuffler(_)));
        feed.converter.map_or(0, |converter| converter.latency() + 1)
            + [feed.decoupler, feed.skip].iter().flatten().count() * Fifo::LATENCY
            + if buffered { feed.layout().beats_per_vector() } else { 0 }
    };
    let job = match stage.layer.core {
        Core::Recurrence(_) => stage.cycles(),
        _ => stage.cycles() / stage.output.vectors(),
    };
    stage.feeds.iter().map(waiting).max().unwrap_or(0)
        + job
        + stage.body.map_or(0, |body| body.latency)
}

/// For each stage that is an output, its last vector. `offers` has the first of each input.
fn ends(stages: &[Stage], offers: &[Passage]) -> Vec<Option<Passage>> {
    let mut streams: Vec<Vec<Passage>> = Vec::new();
    let mut unread: Vec<usize> = stages.iter().map(|stage| stage.layer.readers).collect();
    for (stage, &offer) in stages.iter().zip(offers) {
        let feeds = stage.feeds.iter().zip(&stage.layer.operands);
        let operands: Vec<_> =
            feeds.map(|(feed, operand)| fed(feed, &streams[operand.layer])).collect();
        streams.push(yielded(stage, &operands, offer));
        for operand in &stage.layer.operands {
            unread[operand.layer] -= 1;
            if unread[operand.layer] == 0 {
                streams[operand.layer] = Vec::new();
            }
        }
    }
    let end = |(stage, stream): (&Stage, &Vec<Passage>)| {
        stream.last().copied().filter(|_| matches!(stage.layer.core, Core::Output))
    };
    stages.iter().zip(&streams).map(end).collect()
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

fn yielded(stage: &Stage, operands: &[Vec<Passage>], offer: Passage) -> Vec<Passage> {
    let jobs = 0..stage.output.vectors();
    let beats = stage.output.beats_per_vector();
    if operands.is_empty() {
        return paced(jobs.map(|_| offer), beats).collect();
    }
    let ready = jobs.map(|job| {
        let each = stage.feeds.iter().zip(operands).map(|(feed, vectors)| match &feed.reader {
            Some(Reader::Window(window)) => Passage {
                first: vectors[window.geometry.vectors_needed(job) - 1].last + 1,
                last: 0,
            },
            Some(Reader::Shuffler(shuffler)) => {
                let (reaches, runs) = (&shuffler.route.reaches, shuffler.runs_per_vector());
                let reads = reaches.len() / stage.output.vectors();
                let written = |read: usize| {
                    let reach = reaches[job * reads + read] as usize;
                    vectors[reach / runs].part(reach % runs, runs).last + 1
                };
                Passage { first: written(0), last: written(reads - 1) + beats / reads - 1 }
            }
            _ if stage.layer.unflattens() => vectors[0].part(job, stage.output.vectors()),
            _ => vectors[job],
        });
        each.fold(Passage { first: 0, last: 0 }, |a, b| Passage {
            first: a.first.max(b.first),
            last: a.last.max(b.last),
        })
    });
    let Some(body) = stage.body else {
        if !matches!(stage.layer.core, Core::Recurrence(_)) {
            return ready.collect();
        }
        let step = stage.layer.cycles(stage.choice.parallelism, stage.choice.engine)
            / stage.output.vectors();
        let steps = paced(ready.map(|vector| Passage { first: vector.last, ..vector }), step);
        return steps
            .map(|Passage { last, .. }| Passage { first: last + 1 - beats, last })
            .collect();
    };
    let results = body.sequencer.results;
    let steps = paced(ready, results.count * results.steps);
    let beats = steps.map(|steps| {
        let first = if results.count == 1 { steps.last } else { steps.first + results.steps - 1 };
        Passage { first, last: steps.last + results.last_beats - 1 }.later(body.latency)
    });
    beats.collect()
}
