//! What the test bench logged since its last reset, and the timing that follows from it.

use std::collections::BTreeMap;

use itertools::Itertools;
use network::integer::Graph;
use serde::Serialize;

use super::bench::FIRST_OFFER;
use crate::values::Frame;

#[derive(Clone, Debug)]
pub struct Beat {
    pub cycle: u64,
    /// `None` stands for a code with an X in it.
    pub codes: Vec<Option<i64>>,
}

/// Each stream's beats, by its kind and its index among those of that kind.
#[derive(Debug, Default)]
pub struct Record(BTreeMap<(String, usize), Vec<Beat>>);

/// Measured with frames sent back to back, and no stalls.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Timing {
    /// Cycles between frames, over the second half of the run.
    pub interval: f64,
    /// Cycles from the offer of the first beat to the first frame's last beat out, both counted.
    pub latency: u64,
}

impl Record {
    /// Each line is `reset`, or `KIND INDEX CYCLE CODE...`.
    pub fn parse(log: &str) -> Self {
        let since_reset = log.rsplit("reset\n").next().unwrap_or_default();
        let mut record = Self::default();
        for mut words in since_reset.lines().map(str::split_whitespace) {
            if let Some((kind, index, cycle)) = words.next_tuple()
                && let (Ok(index), Ok(cycle)) = (index.parse(), cycle.parse())
            {
                let codes = words.map(|code| code.parse().ok()).collect();
                record.0.entry((kind.into(), index)).or_default().push(Beat { cycle, codes });
            }
        }
        record
    }

    pub fn beats(&self, kind: &str, index: usize) -> &[Beat] {
        self.0.get(&(kind.into(), index)).map_or(&[], Vec::as_slice)
    }

    /// The frames that came out, if every output sent just that many whole ones.
    pub fn outputs(&self, graph: &Graph, frames: usize) -> Option<Vec<Frame>> {
        let mut outputs = vec![Frame::new(); frames];
        for (index, (port, _)) in graph.output_ports().into_iter().enumerate() {
            let codes = self.beats("output", index).iter().flat_map(|beat| beat.codes.clone());
            let codes = codes.collect::<Option<Vec<_>>>()?;
            (codes.len() == frames * port.elements()).then_some(())?;
            for (frame, codes) in outputs.iter_mut().zip(codes.chunks(port.elements())) {
                frame.push(codes.into());
            }
        }
        Some(outputs)
    }

    /// For a whole run of at least two frames.
    pub fn timing(&self, outputs: usize, frames: usize) -> Option<Timing> {
        let end = |frame: usize| {
            let beats = (0..outputs).map(|index| self.beats("output", index));
            let last = beats.map(|beats| beats.chunks((beats.len() / frames).max(1)).nth(frame));
            last.map(|beats| Some(beats?.last()?.cycle)).max()?
        };
        let settled = (frames - 1) / 2;
        let out = (end(frames - 1)? - end(settled)?) as f64 / (frames - 1 - settled) as f64;
        // Outputs can leave faster than inputs enter while a backlog drains.
        let taken = self.beats("input", 0).iter().skip(settled).tuple_windows();
        let taken = taken.map(|(a, b)| b.cycle - a.cycle).min()?;
        let latency = (end(0)? + 1).checked_sub(FIRST_OFFER)?;
        Some(Timing { interval: out.max(taken as f64), latency })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timing_follows_the_last_output_and_ignores_what_came_before_a_reset() {
        let mut log = String::from("reset\noutput 0 20 1\nreset\n");
        for (taken, first, second) in [(34, 40, 52), (38, 50, 60), (44, 60, 70), (50, 70, 81)] {
            log += &format!("input 0 {taken}\noutput 0 {first} 1\n");
            log += &format!("output 1 {} 1\noutput 1 {second} x\n", second - 1);
        }
        let timing = Record::parse(&log).timing(2, 4);
        assert_eq!(timing, Some(Timing { interval: 10.5, latency: 20 }));
    }
}
