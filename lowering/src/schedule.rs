//! Sizes every buffer from a static schedule.
//!
//! The schedule is a *witness*: each stage is slowed until it takes exactly the design's interval,
//! works at an even pace, and starts as early as its operands allow. Buffers are sized so that
//! nothing in it ever waits for room. The real pipeline does each thing as soon as it can, so it
//! never falls behind the witness: it keeps the interval, and no pattern of stalls can deadlock it.
//!
//! A stream's *offset* says that beat `i` moves at `offset + (i + 1) * interval / beats`.

use itertools::iproduct;
use primitives::Sequencer;
use primitives::stream::Fifo;
use primitives::window::{Geometry, Window};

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

/// Sizes a stage's buffers and adds its body, given its operands' offsets. Returns its own.
pub fn fit(stage: &mut Stage, offsets: &[f64], interval: usize, care: Care) -> f64 {
    let each = |count: usize| interval as f64 / count as f64;
    if stage.feeds.iter().all(|feed| feed.reader.is_none()) {
        return 0.0;
    }
    let (results, _) = stage.layer.results(stage.choice.parallelism);
    let is_join = stage.feeds.len() > 1;
    let job_time = each(stage.output.vectors());
    let busy_time = (job_time - HANDOVER as f64).max((results.count * results.steps) as f64);

    // Vector `v` of an operand passes its converter between `v` and `v + 1` vectors after this time.
    let converted = |feed: &Feed, offset: f64| {
        let delay = feed
            .converter
            .map_or(0.0, |_| CONVERTER_DELAY as f64 * each(feed.arrival.layout.beats()));
        offset + delay + feed.decoupler.map_or(0.0, |_| Fifo::LATENCY as f64)
    };
    let earliest = |(feed, &offset): (&Feed, &f64)| {
        let wait = match &feed.reader {
            Some(Reader::Window(Window { geometry, .. })) => {
                let vector_time = each(geometry.input.vectors());
                let lag =
                    |job| geometry.vectors_needed(job) as f64 * vector_time - job as f64 * job_time;
                care.jobs(geometry).map(lag).fold(0.0, f64::max) + 1.0
            }
            _ => {
                let jitter = feed.converter.map_or(0, |_| CONVERTER_JITTER);
                (1 + jitter) as f64 * each(feed.layout().beats())
                    + if is_join { Fifo::LATENCY as f64 } else { 0.0 }
            }
        };
        converted(feed, offset) + wait
    };
    let start = stage.feeds.iter().zip(offsets).map(earliest).fold(0.0, f64::max);

    let mut early_steps = 0;
    for (feed, &offset) in stage.feeds.iter_mut().zip(offsets) {
        let (lag, layout) = (start - converted(feed, offset), feed.layout());
        match &mut feed.reader {
            Some(Reader::Window(window)) => {
                let geometry = window.geometry;
                let held = care.jobs(&geometry).map(|job| {
                    let end = lag + job as f64 * job_time + busy_time;
                    let begun = (end / each(layout.vectors())).ceil() as usize;
                    (geometry.position(begun.max(1) - 1) + layout.pixel_lanes)
                        .saturating_sub(geometry.origin(job))
                });
                *window = window.holding(held.max().unwrap_or(0));
            }
            _ if is_join => {
                let beats = (lag / each(layout.beats())).ceil() as usize + CONVERTER_JITTER + 1;
                feed.skip = Some(Fifo::holding(beats, layout.beat_bits(), false));
            }
            // The converter sets the pace of the steps.
            _ => early_steps = feed.converter.map_or(0, |_| 2 * CONVERTER_JITTER),
        }
    }

    // A place in the FIFO is spent from the first step of a result until its beat has left.
    let in_bursts = (3 + early_steps.div_ceil(results.steps)) * results.beats - results.last_beats;
    let body = Body::new(stage, |latency| {
        let round_trip =
            (latency + Sequencer::REFUND_LATENCY + HANDOVER) as f64 / each(stage.output.beats());
        (round_trip.ceil() as usize + in_bursts + CONVERTER_DELAY + 1).next_power_of_two()
    });
    stage.body = Some(body);
    start + body.latency as f64 + job_time / results.count as f64
}

/// Sizes every stage for the interval of the slowest.
pub fn fit_all(stages: &mut [Stage]) {
    let interval = stage::interval(stages);
    for n in 0..stages.len() {
        let operands: Vec<f64> =
            stages[n].layer.operands.iter().map(|&operand| stages[operand].offset).collect();
        let own = fit(&mut stages[n], &operands, interval, Care::Every);
        // An output port has no body, and so keeps its operand's.
        stages[n].offset = operands.into_iter().fold(own, f64::max);
    }
}
