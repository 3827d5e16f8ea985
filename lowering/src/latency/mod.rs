//! The latency of a frame through an idle pipeline, followed beat by beat, so that it is exact.

mod events;
mod handshakes;

use itertools::Itertools;
use network::Diagnostic;
use primitives::stream::{Fifo, Port};

use crate::layer::{Core, Loop};
use crate::stage::{Feed, Reader, Stage};
use events::Events;

/// A loop's steps take equally long by the first of these.
const SETTLED_STEPS: std::ops::Range<usize> = 2..6;
/// Clocks that a step is given beyond that, for the start of a frame.
const LOOP_MARGIN: usize = 2;

/// Cycles from the offer of the first beat to the last beat out, both counted. `None` is a deadlock.
pub fn latency(stages: &[Stage]) -> Option<usize> {
    let mut events = Events::default();
    let streams = stages.iter().zip(events.pipeline(stages, &[]));
    let mut outputs = streams.filter(|(stage, _)| matches!(stage.layer.core, Core::Output));
    let last = outputs.try_fold(0, |last: usize, (stage, stream)| {
        Some(last.max(events.clock(stream.moves, stage.output.beats() - 1)?))
    })?;
    Some(last + 2 * Port::LATENCY + 1)
}

/// The static schedule rules it out.
pub fn deadlock() -> Diagnostic {
    Diagnostic::internal("the planned buffers would deadlock")
}

/// Cycles from one step of a loop to the next. `stages` are those of its body.
pub fn loop_period(cell: &Loop, stages: &[Stage]) -> Option<usize> {
    let mut events = Events::default();
    let operands = cell.inputs[cell.outputs.len()..].iter().map(|_| events.stream(Vec::new()));
    let operands = operands.collect();
    let states = events.recurrence(cell, stages, usize::MAX, operands).moves;
    let beats = stages[cell.outputs[cell.op.yields]].output.beats();
    let ends = SETTLED_STEPS.map(|step| events.clock(states, step * beats - 1));
    let ends: Vec<usize> = ends.collect::<Option<_>>()?;
    Some(ends.iter().tuple_windows().map(|(end, next)| next - end).max()? + LOOP_MARGIN)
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
