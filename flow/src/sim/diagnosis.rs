//! Finding the layer at fault, from the beats that left each one.

use itertools::{Itertools, iproduct};
use lowering::Probe;
use network::Diagnostic;
use network::integer::{Reference, Shape};

use super::record::{Beat, Record};
use crate::Design;
use crate::values::Frame;

/// Explains the test bench's `failure` by the first wrong layer in the first frame that has one.
pub fn diagnose(design: &Design, inputs: &[Frame], record: &Record, failure: &str) -> Diagnostic {
    let reference = Reference::new(&design.graph);
    let layers = design.probes.iter().enumerate().map(|(index, probe)| Layer {
        probe,
        shape: design.graph[probe.node].shape,
        beats: record.beats("probe", index),
    });
    let layers = layers.collect_vec();
    let reached = |&(frame, _): &(usize, _)| layers.iter().any(|it| !it.frame(frame).is_empty());
    for (frame, inputs) in inputs.iter().enumerate().take_while(reached) {
        let tensors = reference.trace(inputs);
        for layer in &layers {
            if let Some(difference) = layer.difference(frame, &tensors[&layer.probe.node]) {
                let name = &layer.probe.layer;
                return Diagnostic::new(
                    format!(
                        "layer {name} is the first that differs from the reference: \
                         in frame {frame}, {difference}\n  the test bench saw: {failure}"
                    ),
                    format!(
                        "if the files of {name} in rtl/ are as hdlgen wrote them, this is a bug \
                         in hdlgen; --waveform shows the signals"
                    ),
                );
            }
        }
    }
    let sent = layers.iter().map(|layer| {
        let (sent, per_frame) = (layer.beats.len(), layer.beats_per_frame());
        format!(
            "\n    {}: {} frames and {} beats",
            layer.probe.layer,
            sent / per_frame,
            sent % per_frame
        )
    });
    Diagnostic::new(
        format!("{failure}\n  no layer sent a wrong code; they sent{}", sent.format("")),
        "if the files in rtl/ are as hdlgen wrote them, this is a bug in hdlgen; \
         --waveform shows the signals",
    )
}

struct Layer<'a> {
    probe: &'a Probe,
    shape: Shape,
    beats: &'a [Beat],
}

impl Layer<'_> {
    /// The row, first column and first channel of each beat of a frame.
    fn origins(&self) -> impl Iterator<Item = (usize, usize, usize)> + use<> {
        iproduct!(
            0..self.shape.rows,
            (0..self.shape.columns).step_by(self.probe.pixels),
            (0..self.shape.channels).step_by(self.probe.channels)
        )
    }

    fn beats_per_frame(&self) -> usize {
        self.origins().count()
    }

    fn frame(&self, frame: usize) -> &[Beat] {
        self.beats.chunks(self.beats_per_frame()).nth(frame).unwrap_or_default()
    }

    fn difference(&self, frame: usize, expected: &[i64]) -> Option<String> {
        let Shape { columns, channels, .. } = self.shape;
        for (beat, (row, first_column, first_channel)) in
            self.frame(frame).iter().zip(self.origins())
        {
            for (lane, &found) in beat.codes.iter().enumerate() {
                let column = first_column + lane / self.probe.channels;
                let channel = first_channel + lane % self.probe.channels;
                if column >= columns || channel >= channels {
                    continue;
                }
                let expected = expected[(row * columns + column) * channels + channel];
                if found != Some(expected) {
                    let found = found.map_or("X".into(), |code| code.to_string());
                    return Some(format!(
                        "row {row}, column {column}, channel {channel} is {found}, expected {expected}"
                    ));
                }
            }
        }
        None
    }
}
