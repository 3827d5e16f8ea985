//! Turns a view into a frame of codes, with as little hardware as its order allows.

use itertools::Itertools;
use network::Diagnostic;
use network::integer::{NodeId, Op, Range, Reorder, Shape};

use super::arrangement::Arrangement;
use super::tensor::{Cell, Tensor};
use super::{Translation, layout};

impl Translation<'_> {
    /// The node that yields a tensor's codes so arranged. Padding holds `fill`, or else any code.
    pub fn gather<T>(
        &mut self,
        x: &Tensor<T>,
        arrangement: &Arrangement,
        fill: Option<i64>,
    ) -> Result<NodeId, Diagnostic> {
        let (sent, frame) = (arrangement.sent(x), arrangement.frame);
        match x.nodes()[..] {
            [] => Err(only_padding()),
            [node] => self.pick(x, node, frame, sent.into_iter(), fill),
            _ => self.interleave(x, &sent, frame, fill),
        }
    }

    /// Of cells that all read one node, or are padding.
    fn pick<T>(
        &mut self,
        x: &Tensor<T>,
        node: NodeId,
        frame: Shape,
        cells: impl Iterator<Item = Cell>,
        fill: Option<i64>,
    ) -> Result<NodeId, Diagnostic> {
        let channels = self.graph[node].shape.channels as u32;
        let place = |cell: Cell| {
            let kind = x.kind(cell);
            (!kind.is_padding()).then(|| cell.pixel * channels + kind.channel as u32)
        };
        self.reorder(node, frame, cells.map(place).collect(), fill)
    }

    /// Only channels can be concatenated, so a pixel grows to a row or to the frame until each of
    /// its channels comes from one node.
    fn interleave<T>(
        &mut self,
        x: &Tensor<T>,
        sent: &[Cell],
        frame: Shape,
        fill: Option<i64>,
    ) -> Result<NodeId, Diagnostic> {
        let by_row =
            Shape { rows: 1, columns: frame.rows, channels: frame.columns * frame.channels };
        let whole = Shape { rows: 1, columns: 1, channels: frame.elements() };
        let with_owners = |frame: Shape| Some((frame, owners(x, sent, frame.channels)?));
        let (joined, owners) =
            [frame, by_row, whole].into_iter().find_map(with_owners).expect("a pixel has owners");

        let mut shares = (0..joined.channels).into_group_map_by(|&channel| owners[channel]);
        let (mut operands, mut order) = (Vec::new(), Vec::new());
        for &node in owners.iter().unique() {
            let share = shares.remove(&node).unwrap_or_default();
            let cells = sent.chunks(joined.channels).flat_map(|all| share.iter().map(|&c| all[c]));
            let part = Shape { channels: share.len(), ..joined };
            operands.push(self.pick(x, node, part, cells, fill)?);
            order.extend(share);
        }
        let node = self.append(Op::Concat, &operands)?;
        self.pick_channels(node, joined.channels, &layout::inverse(&order), frame)
    }

    /// Takes the same codes of each run of `period`.
    pub fn pick_channels(
        &mut self,
        node: NodeId,
        period: usize,
        picks: &[usize],
        frame: Shape,
    ) -> Result<NodeId, Diagnostic> {
        let starts = (0..self.graph[node].shape.elements()).step_by(period);
        let places = starts.cartesian_product(picks).map(|(start, c)| Some((start + c) as u32));
        self.reorder(node, frame, places.collect(), None)
    }

    fn reorder(
        &mut self,
        node: NodeId,
        frame: Shape,
        places: Vec<Option<u32>>,
        fill: Option<i64>,
    ) -> Result<NodeId, Diagnostic> {
        let (own, Range { min, max }) = (self.graph[node].shape, self.graph[node].range());
        let moves_nothing = places.iter().copied().eq((0..own.elements() as u32).map(Some));
        let op = match moves_nothing {
            true if own == frame => return Ok(node),
            true if own.pixels() == 1 => Op::Unflatten { rows: frame.rows, columns: frame.columns },
            _ => {
                let fill = fill.filter(|_| places.contains(&None)).unwrap_or(0.clamp(min, max));
                Op::Reorder(Reorder::new(frame, places, fill))
            }
        };
        self.append(op, &[node])
    }
}

/// The one node behind each channel. A channel of padding goes with a neighbour.
fn owners<T>(x: &Tensor<T>, sent: &[Cell], channels: usize) -> Option<Vec<NodeId>> {
    let mut owners = vec![None; channels];
    for (&cell, channel) in sent.iter().zip((0..channels).cycle()) {
        if x.kind(cell).node().is_some_and(|node| *owners[channel].get_or_insert(node) != node) {
            return None;
        }
    }
    let mut latest = *owners.iter().flatten().next()?;
    let inherit = |owner: Option<NodeId>| {
        latest = owner.unwrap_or(latest);
        latest
    };
    Some(owners.into_iter().map(inherit).collect())
}

fn only_padding() -> Diagnostic {
    Diagnostic::new(
        "it reads nothing but padding, so no input has a part in its result",
        "remove it from the model, or replace it by a constant",
    )
}
