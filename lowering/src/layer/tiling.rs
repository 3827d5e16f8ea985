//! What a layer's parallelism means for its loops, its beats and its cycles.

use primitives::stream::Port;
use primitives::window::{Order, Sweep};
use primitives::{Layout, Results};

use super::{Core, Engine, Layer};
use crate::Parallelism;

/// Channels that meet no others: all of a dense matrix's, or each of a pool's by itself.
#[derive(Clone, Copy)]
pub struct Groups {
    pub count: usize,
    pub inputs: usize,
    pub outputs: usize,
}

impl Layer<'_> {
    pub fn groups(&self) -> Groups {
        let count = match &self.core {
            Core::Matrix(matrix) => matrix.groups,
            Core::Pool(_) => self.output.channels,
            _ => 1,
        };
        Groups {
            count,
            inputs: self.input().channels / count,
            outputs: self.output.channels / count,
        }
    }

    /// How many groups one step covers.
    pub fn groups_at_once(&self, parallelism: Parallelism) -> usize {
        (parallelism.inputs / self.groups().inputs).max(1)
    }

    /// The channels of which `Parallelism::inputs` is a share.
    pub fn channels_read(&self) -> usize {
        if matches!(self.core, Core::Concat) { self.output.channels } else { self.input().channels }
    }

    /// Whether a step takes whole pixels, and turns them into whole pixels of other channels.
    pub fn rewires(&self, parallelism: Parallelism) -> bool {
        parallelism.inputs == self.channels_read()
            && match &self.core {
                Core::Concat | Core::Custom(_) => true,
                Core::Reorder(shuffle) => shuffle.picks.is_some(),
                _ => false,
            }
    }

    /// Channels in a beat of an operand, as the core takes it.
    pub fn operand_lanes(&self, operand: usize, parallelism: Parallelism, engine: Engine) -> usize {
        match (&self.core, engine) {
            (Core::Recurrence(cell), Engine::Loop(design)) => cell.input_lanes(design, operand),
            _ => parallelism.inputs.min(self.operands[operand].shape.channels),
        }
    }

    /// What its beats must be like, if these `inputs` and `pixels` do not suit it.
    pub fn objection(&self, parallelism: Parallelism) -> Option<&'static str> {
        let Parallelism { inputs, pixels, .. } = parallelism;
        let divides = |channels: usize| channels.is_multiple_of(inputs);
        let Groups { count, inputs: group, .. } = self.groups();
        let (suits, rule) = match &self.core {
            _ if self.feeds_loop && pixels > 1 => {
                (false, "a recurrent layer reads it one pixel at a time")
            }
            _ if self.rewires(parallelism) => return None,
            Core::Input | Core::Output => (
                Port::suits(self.layout(parallelism)),
                "its lanes must divide a pixel's channels, or hold whole pixels that divide a row",
            ),
            // A flattened pixel's channels run on into the next pixel's, so no beat may be padded.
            Core::Pass if self.window.is_some() => {
                (divides(self.input().channels), "its `inputs` must divide a pixel's channels")
            }
            // Beats pass as they are, so each must lie within one of the new pixels.
            Core::Pass if self.unflattens() => (
                pixels == 1 && divides(self.output.channels),
                "an unflatten sends one pixel at a time, in beats that divide its channels",
            ),
            Core::Matrix(_) => (
                count == 1 || divides(group) || inputs.is_multiple_of(group),
                "its `inputs` must divide a group's channels, or be whole groups",
            ),
            Core::Concat => (
                self.operands.iter().rev().enumerate().all(|(n, operand)| {
                    divides(operand.shape.channels) || n == 0 && inputs < operand.shape.channels
                }),
                "its `inputs` must divide the channels of each operand, or be all channels",
            ),
            Core::Reorder(shuffle) => (
                pixels == 1
                    && (divides(shuffle.run)
                        || [self.input().channels, self.output.channels] == [shuffle.run; 2]),
                "it sends one pixel at a time, in beats that divide the channels that move together",
            ),
            Core::Custom(_) => (false, "its block takes all of a pixel's channels at once"),
            _ => return None,
        };
        (!suits).then_some(rule)
    }

    /// Whether a matrix's `outputs` suit its groups: a share of one, or all of those in a step.
    pub fn takes_outputs(&self, parallelism: Parallelism) -> bool {
        let groups = self.groups();
        match self.groups_at_once(parallelism) {
            1 => groups.count == 1 || groups.outputs.is_multiple_of(parallelism.outputs),
            at_once => parallelism.outputs == at_once * groups.outputs,
        }
    }

    pub fn sweeps(&self, parallelism: Parallelism) -> [Sweep; 2] {
        let (outputs, pixels) = ([self.output.rows, self.output.columns], [1, parallelism.pixels]);
        let axes = self.axes();
        std::array::from_fn(|n| Sweep {
            outputs: outputs[n],
            kernel: axes[n].kernel,
            stride: axes[n].stride,
            dilation: axes[n].dilation,
            pad: axes[n].pad_before,
            pixels: pixels[n],
            taps: parallelism.taps[n],
        })
    }

    /// In which a job reads an operand.
    pub fn order(&self, operand: usize, parallelism: Parallelism) -> Order {
        let groups = self.groups();
        let replays = match self.core {
            Core::Matrix(_) => groups.outputs.div_ceil(parallelism.outputs),
            Core::Join(_) if self.operands[operand].shape.channels == 1 => {
                self.results(parallelism).0.count
            }
            _ => 1,
        };
        Order { blocks: groups.count.div_ceil(self.groups_at_once(parallelism)), replays }
    }

    /// How the steps of one job yield its beats, and how many channels each of those has.
    pub fn results(&self, parallelism: Parallelism) -> (Results, usize) {
        let Parallelism { outputs, inputs, .. } = parallelism;
        let passes: usize = self.sweeps(parallelism).iter().map(|sweep| sweep.passes()).product();
        let sum_steps = passes * self.groups().inputs.div_ceil(inputs);
        let (steps, width) = match self.core {
            _ if self.rewires(parallelism) => (1, self.output.channels),
            Core::Matrix(_) => (sum_steps, outputs),
            Core::Pool(_) => (sum_steps, inputs),
            Core::Fold(_) => (sum_steps, self.output.channels),
            Core::Recurrence(_) => (1, outputs),
            _ => (1, inputs),
        };
        let count = self.output.channels.div_ceil(width);
        // As few lanes as send one result before the next is done. A pool's are few already.
        let least =
            if matches!(self.core, Core::Matrix(_)) { width.div_ceil(steps) } else { width };
        let lanes = (least..=width).find(|lanes| width.is_multiple_of(*lanes)).unwrap_or(width);
        let beats = width / lanes;
        let last_beats = self.output.channels.div_ceil(lanes) - (count - 1) * beats;
        (Results { count, steps, beats, last_beats }, lanes)
    }

    pub fn layout(&self, parallelism: Parallelism) -> Layout {
        Layout {
            rows: self.output.rows,
            columns: self.output.columns,
            channels: self.output.channels,
            pixel_lanes: parallelism.pixels,
            channel_lanes: self.results(parallelism).1,
            format: self.format,
        }
    }

    /// The cycles of a frame, if the feeds keep up. A loop's are its slowest design's, until one is chosen.
    pub fn cycles(&self, parallelism: Parallelism, engine: Engine) -> usize {
        let job = match (&self.core, engine) {
            (Core::Recurrence(cell), Engine::Loop(design)) => cell.designs[design].cycles,
            (Core::Recurrence(cell), _) => cell.designs.last().map_or(1, |design| design.cycles),
            _ => {
                let (results, _) = self.results(parallelism);
                results.count * results.steps
            }
        };
        self.output.rows * self.output.columns.div_ceil(parallelism.pixels) * job
    }
}
