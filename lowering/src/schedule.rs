//! Sizes every buffer from a static schedule.
//!
//! The schedule is a *witness*: each stage is slowed until it takes exactly the design's interval,
//! works at an even pace, and starts as early as its operands allow. Buffers are sized so that
//! nothing in it ever waits for room. The real pipeline does each thing as soon as it can, so it
//! never falls behind the witness: it keeps the interval, and no pattern of stalls can deadlock it.
//!
//! A stream's *offset* says that beat `i` moves at `offset + (i + 1) * interval / beats`.

use itertools::{Itertools, iproduct};
use primitives::Sequencer;
use primitives::stream::Fifo;
use primitives::window::{Geometry, Window};

use crate::layer::Core;
use crate::stage::{self, Body, Feed, Reader, Stage};

/// A converter's pace is uneven: it takes a beat up to this many beats' time late,
const CONVERTER_DELAY: usize = 3;
/// and offers one up to this many early or late.
const CONVERTER_JITTER: usize = 2;
/// A job with time to spare ends this many clocks early, so that its pixels are free before the
/// writer comes for their place. That keeps a dense layer's buffer at two vectors.
const HANDOVER: usize = 3;

/// Which jobs of a frame are looked at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Care {
    /// Those at the corners, where the extremes nearly always lie: enough to compare candidates.
    Corners,
    Every,
}

impl Care {
    /// Of a shuffler's `count`.
    fn reads(self, count: usize) -> impl Iterator<Item = usize> {
        const EDGE: usize = 32;
        let stride = if self == Self::Every { 1 } else { count.div_ceil(EDGE) | 1 };
        (0..count).step_by(stride).chain(count.saturating_sub(EDGE)..count)
    }
    fn jobs(self, geometry: &Geometry) -> impl Iterator<Item = usize> + use<> {
        let edge = if self == Self::Every { usize::MAX } else { 2 };
        let along = move |stops: usize| {
            let near = edge.min(stops);
            (0..near).chain(near.max(stops - near)..stops)
        };
        let columns = geometry.columns.stops();
        iproduct!(along(geometry.rows.stops()), along(columns))
            .map(move |(row, column)| row * columns + column)
    }
}

/// The pace of one stage in the witness.
struct Pace {
    interval: usize,
    care: Care,
    /// From one job to the next, and from a job's start to its end.
    job_time: f64,
    busy_time: f64,
}

impl Pace {
    fn each(&self, count: usize) -> f64 {
        self.interval as f64 / count as f64
    }

    /// Vector `v` of an operand passes its converter between `v` and `v + 1` vectors after this time.
    fn converted(&self, feed: &Feed, offset: f64) -> f64 {
        let delay = CONVERTER_DELAY as f64 * self.each(feed.arrival.layout.beats());
        offset
            + feed.converter.map_or(0.0, |_| delay)
            + feed.decoupler.map_or(0.0, |_| Fifo::LATENCY as f64)
    }

    /// How long after that the stage can start, as far as this operand goes.
    fn wait(&self, feed: &Feed) -> f64 {
        let vector_time = self.each(feed.layout().vectors());
        match &feed.reader {
            Some(Reader::Window(Window { geometry, .. })) => {
                let lag = |job| {
                    geometry.vectors_needed(job) as f64 * vector_time - job as f64 * self.job_time
                };
                self.care.jobs(geometry).map(lag).fold(0.0, f64::max) + 1.0
            }
            Some(Reader::Shuffler(shuffler)) => {
                let reaches = &shuffler.route.reaches;
                let lag = |read: usize| {
                    (reaches[read] as usize / shuffler.runs_per_vector() + 1) as f64 * vector_time
                        - read as f64 * self.each(reaches.len())
                };
                self.care.reads(reaches.len()).map(lag).fold(0.0, f64::max) + 1.0
            }
            _ if feed.is_uneven => vector_time,
            _ => {
                (1 + feed.converter.map_or(0, |_| CONVERTER_JITTER)) as f64
                    * self.each(feed.layout().beats())
            }
        }
    }

    /// Gives a feed the room for a stage that starts `lag` after its operand's conversion.
    fn hold(&self, feed: &mut Feed, lag: f64, is_queued: bool) {
        let layout = feed.layout();
        let begun = |end: f64| ((lag + end) / self.each(layout.vectors())).ceil() as usize;
        match &mut feed.reader {
            Some(Reader::Window(window)) => {
                let geometry = window.geometry;
                let held = self.care.jobs(&geometry).map(|job| {
                    let begun = begun(job as f64 * self.job_time + self.busy_time);
                    (geometry.position(begun.max(1) - 1) + layout.pixel_lanes)
                        .saturating_sub(geometry.origin(job))
                });
                *window = window.holding(held.max().unwrap_or(0));
            }
            Some(Reader::Shuffler(shuffler)) => {
                let reaches = &shuffler.route.reaches;
                let held = self.care.reads(reaches.len()).map(|read| {
                    let end = (read + 1) as f64 * self.each(reaches.len()) + HANDOVER as f64;
                    (begun(end) * shuffler.runs_per_vector() + shuffler.route.back)
                        .saturating_sub(reaches[read] as usize)
                });
                *shuffler = shuffler.holding(held.max().unwrap_or(0));
            }
            _ if is_queued => {
                let burst = if feed.is_uneven { layout.beats_per_vector() } else { 0 };
                let beats = (lag / self.each(layout.beats())).ceil() as usize
                    + burst
                    + CONVERTER_JITTER
                    + 1;
                feed.skip = Some(Fifo::holding(beats, layout.beat_bits(), false));
            }
            _ => {}
        }
    }
}

/// Sizes a stage's buffers and adds its body, given its operands' offsets. Returns its own.
pub fn fit(stage: &mut Stage, offsets: &[f64], interval: usize, care: Care) -> f64 {
    if stage.feeds.iter().all(|feed| feed.reader.is_none() && !feed.is_uneven) {
        return 0.0;
    }
    let (results, _) = stage.layer.results(stage.choice.parallelism);
    let job_time = interval as f64 / stage.output.vectors() as f64;
    let busy_time = (job_time - HANDOVER as f64).max((results.count * results.steps) as f64);
    let pace = Pace { interval, care, job_time, busy_time };

    let feeds = || stage.feeds.iter().zip(offsets);
    let ready =
        feeds().map(|(feed, &offset)| pace.converted(feed, offset) + pace.wait(feed)).collect_vec();
    let is_join = stage.feeds.len() > 1;
    let is_inlet = |feed: &Feed| matches!(feed.reader, None | Some(Reader::Inlet(_)));
    let with_queue =
        |feed: &Feed, ready: f64| ready + if is_inlet(feed) { Fifo::LATENCY as f64 } else { 0.0 };
    // The last operand to arrive needs no FIFO if the stage can take each beat just as it comes.
    let latest = ready.iter().copied().fold(0.0, f64::max);
    let is_direct = |feed: &Feed, ready: f64| {
        !feed.is_uneven && (!is_join || feed.converter.is_none() && ready == latest)
    };
    let earliest = |(feed, &ready): (&Feed, &f64)| {
        if is_direct(feed, ready) { ready } else { with_queue(feed, ready) }
    };
    let all_wait = stage.feeds.iter().zip(&ready).map(earliest).any(|time| time > latest);
    let start = match all_wait {
        true => stage
            .feeds
            .iter()
            .zip(&ready)
            .map(|(feed, &ready)| with_queue(feed, ready))
            .fold(0.0, f64::max),
        false => latest,
    };
    for (feed, (&offset, &ready)) in stage.feeds.iter_mut().zip(offsets.iter().zip(&ready)) {
        pace.hold(feed, start - pace.converted(feed, offset), all_wait || !is_direct(feed, ready));
    }
    if matches!(stage.layer.core, Core::Recurrence(_)) {
        return start + job_time + (Fifo::LATENCY + HANDOVER) as f64;
    }

    // Without a FIFO behind it, a converter sets the pace of the steps.
    let sets_pace = |feed: &Feed| is_inlet(feed) && feed.converter.is_some() && feed.skip.is_none();
    let early_steps = if stage.feeds.iter().any(sets_pace) { 2 * CONVERTER_JITTER } else { 0 };
    // A place in the FIFO is spent from the first step of a result until its beat has left.
    let in_bursts = (3 + early_steps.div_ceil(results.steps)) * results.beats - results.last_beats;
    let frame_time = if stage.choice.is_eager { stage.cycles() } else { interval };
    let body = Body::new(stage, |latency| {
        let beats = stage.output.beats();
        let round_trip = latency + Sequencer::REFUND_LATENCY + HANDOVER;
        let in_flight = |frame_time: usize| (round_trip * beats).div_ceil(frame_time);
        // One frame is all that the design's latency counts.
        (in_flight(frame_time).min(beats).max(in_flight(interval))
            + in_bursts
            + CONVERTER_DELAY
            + 1)
        .next_power_of_two()
    });
    stage.body = Some(body);
    start + body.latency as f64 + job_time / results.count as f64
}

/// Sizes every stage for the interval of the slowest.
pub fn fit_all(stages: &mut [Stage]) {
    let interval = stage::interval(stages);
    for n in 0..stages.len() {
        let operands: Vec<f64> =
            stages[n].layer.operands.iter().map(|operand| stages[operand.layer].offset).collect();
        let own = fit(&mut stages[n], &operands, interval, Care::Every);
        // An output port has no body, and so keeps its operand's.
        stages[n].offset = operands.into_iter().fold(own, f64::max);
    }
}
