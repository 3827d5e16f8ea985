//! What each beat and each step of a pipeline waits for: its data, and room for its result.

use itertools::Itertools;
use primitives::stream::{Converter, Feedback, Fifo};
use primitives::{Results, Sequencer};

use super::events::{Events, Need, Series};
use crate::layer::{Core, Engine, Loop};
use crate::stage::{Body, Feed, Reader, Stage, Unit};

#[derive(Clone)]
pub struct Stream<'a> {
    /// Its beats, as they are taken.
    pub moves: Series,
    /// What a beat waits for before it is offered.
    offers: Vec<Need<'a>>,
}

/// A stage's steps, as one of its readers has them: `share` of each job, from the `first` on.
#[derive(Clone, Copy)]
struct Steps {
    series: Series,
    /// Steps that never pause, and so are one event.
    grain: usize,
    per_job: usize,
    first: usize,
    share: usize,
}

impl Steps {
    /// The reader's step that an event begins.
    fn own(self, event: usize) -> Option<usize> {
        let (job, step) = (event * self.grain / self.per_job, event * self.grain % self.per_job);
        let step = step.checked_sub(self.first).filter(|&step| step < self.share)?;
        Some(job * self.share + step)
    }

    /// As `Series::after_first`, with the clocks beside the count of the reader's steps.
    fn after_first<'a>(self, count: impl Fn(usize) -> (usize, usize) + 'a) -> Need<'a> {
        self.series.after(move |n| {
            let (count, clocks) = count(n);
            let last = count.checked_sub(1)?;
            let step = last / self.share * self.per_job + self.first + last % self.share;
            Some((step / self.grain, step % self.grain + clocks))
        })
    }
}

impl<'a> Events<'a> {
    pub fn stream(&mut self, offers: Vec<Need<'a>>) -> Stream<'a> {
        let moves = self.series(1);
        offers.iter().for_each(|offer| self.require(moves, offer.clone()));
        Stream { moves, offers }
    }

    /// Returns each stage's stream. An input that is not `given` one always has a beat.
    pub fn pipeline(
        &mut self,
        stages: &[Stage<'a>],
        given: &[(usize, Stream<'a>)],
    ) -> Vec<Stream<'a>> {
        let mut streams: Vec<Stream> = Vec::new();
        for (n, stage) in stages.iter().enumerate() {
            let operands = stage.feeds.iter().zip(&stage.layer.operands);
            let operands = operands.map(|(feed, operand)| self.fed(feed, &streams[operand.layer]));
            let mut operands = operands.collect_vec();
            operands.extend(given.iter().filter(|(to, _)| *to == n).map(|(_, it)| it.clone()));
            streams.push(match (&stage.body, &stage.layer.core, stage.choice.engine) {
                (Some(body), ..) => self.body(stage, body, &operands),
                (_, Core::Recurrence(cell), Engine::Loop(design)) => {
                    let stages = cell.stages(design, stage.target);
                    self.recurrence(cell, &stages, stage.output.vectors(), operands)
                }
                _ => operands.pop().unwrap_or_else(|| self.stream(Vec::new())),
            });
        }
        streams
    }

    /// Returns the stream of the state that the loop yields, for frames of `steps`.
    pub fn recurrence(
        &mut self,
        cell: &Loop,
        stages: &[Stage<'a>],
        steps: usize,
        operands: Vec<Stream<'a>>,
    ) -> Stream<'a> {
        let mut given = cell.inputs.iter().copied().zip(operands).collect_vec();
        let returns = cell.states().map(|(input, output)| {
            let (returned, beats) = (self.series(1), stages[input].output.beats());
            let offer = returned.after(move |beat| {
                (!(beat / beats).is_multiple_of(steps)).then(|| (beat - beats, Feedback::LATENCY))
            });
            given.push((input, self.stream(vec![offer])));
            (output, returned)
        });
        let returns = returns.collect_vec();
        let streams = self.pipeline(stages, &given);
        for (output, returned) in returns {
            self.require(returned, streams[output].moves.after_first(|beat| beat + 1, 0));
        }
        self.queued(cell.outlet(stages).1, streams[cell.outputs[cell.op.yields]].clone())
    }

    fn fed(&mut self, feed: &Feed, operand: &Stream<'a>) -> Stream<'a> {
        let mut stream = operand.clone();
        if feed.arrival.forked {
            stream.offers.push(operand.moves.after_first(|beat| beat, 1));
            stream = self.stream(stream.offers);
            self.require(operand.moves, stream.moves.after_first(|beat| beat + 1, 0));
        }
        stream = feed.decoupler.into_iter().fold(stream, |it, fifo| self.queued(fifo, it));
        stream = feed.converter.into_iter().fold(stream, |it, gears| self.converted(gears, &it));
        feed.skip.into_iter().fold(stream, |it, fifo| self.queued(fifo, it))
    }

    fn queued(&mut self, fifo: Fifo, input: Stream<'a>) -> Stream<'a> {
        let output = self.stream(vec![input.moves.after_first(|beat| beat + 1, Fifo::LATENCY)]);
        let room = output.moves.after_first(move |beat| beat.saturating_sub(fifo.depth), 1);
        self.require(input.moves, room);
        output
    }

    fn converted(&mut self, converter: Converter, input: &Stream<'a>) -> Stream<'a> {
        let output = self.stream(vec![input.moves.after_first(converter.pushes_before(), 1)]);
        self.require(input.moves, output.moves.after_first(converter.pops_before(), 0));
        output
    }

    fn body(&mut self, stage: &Stage<'a>, body: &Body, operands: &[Stream<'a>]) -> Stream<'a> {
        let Sequencer { results: Results { count, steps, beats, .. }, credits, .. } =
            body.sequencer;
        let is_window = |feed: &Feed| matches!(feed.reader, Some(Reader::Window(_)));
        let (grain, per_job) =
            (if stage.feeds.iter().all(is_window) { steps } else { 1 }, count * steps);
        let all = Steps { series: self.series(grain), grain, per_job, first: 0, share: per_job };
        let mut turn = Steps { share: 0, ..all };
        for (feed, operand) in stage.feeds.iter().zip(operands) {
            let share = feed.layout().beats_per_vector();
            turn = Steps { first: turn.first + turn.share, share, ..all };
            self.read(feed, operand, if matches!(body.unit, Unit::Rota(_)) { turn } else { all });
        }

        let (per_vector, latency) = (stage.output.beats_per_vector(), body.latency);
        let output = self.stream(vec![all.after_first(move |beat| {
            let (job, beat) = (beat / per_vector, beat % per_vector);
            ((job * count + beat / beats + 1) * steps, latency + beat % beats)
        })]);
        let must_have_left = move |event: usize| {
            let result = event * grain / steps;
            (result / count * per_vector + (result % count + 1) * beats).saturating_sub(credits)
        };
        self.require(
            all.series,
            output.moves.after_first(must_have_left, Sequencer::REFUND_LATENCY),
        );
        output
    }

    fn read(&mut self, feed: &Feed<'a>, operand: &Stream<'a>, steps: Steps) {
        let (beats, written) = (feed.layout().beats_per_vector(), operand.moves);
        let (data, room) = match feed.reader {
            Some(Reader::Window(window)) => {
                let data = written.after(move |event| {
                    let job = steps.own(event).filter(|step| step.is_multiple_of(steps.share))?;
                    Some((window.geometry.vectors_needed(job / steps.share) * beats - 1, 1))
                });
                let jobs = move |beat: usize| match beat % beats {
                    0 => window.jobs_before(beat / beats),
                    _ => 0,
                };
                (vec![data], steps.after_first(move |beat| (jobs(beat) * steps.share, 1)))
            }
            Some(Reader::Shuffler(ring)) => {
                let run = ring.run_beats();
                let data = written.after_first(move |step| ring.runs_needed(step / run) * run, 1);
                let room = steps.after_first(move |beat| (ring.reads_before(beat / run) * run, 2));
                (vec![data], room)
            }
            Some(Reader::Inlet(inlet)) => {
                let beat = move |event| Some(steps.own(event)? / inlet.replays);
                let data = operand.offers.iter().map(|offer| offer.of_other(beat)).collect();
                (data, steps.after_first(move |beat| ((beat + 1) * inlet.replays, 0)))
            }
            None => return,
        };
        data.into_iter().for_each(|need| self.require(steps.series, need));
        self.require(written, room);
    }
}
