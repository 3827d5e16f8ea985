//! The order and the frame in which a tensor streams, and the choice of the one that is cheapest.

use itertools::Itertools;
use network::integer::Shape;

use super::tensor::{Cell, Kind, Tensor};
use super::{Translation, layout};

/// Of the orders of a tensor's axes, this many are compared.
const ORDERS: usize = 6;

#[derive(Clone, PartialEq)]
pub struct Arrangement {
    /// A place in the frame for each element, row-major. Each place occurs once.
    pub places: Vec<u32>,
    pub frame: Shape,
}

/// Which way up an image streams.
#[derive(Clone, Copy, PartialEq)]
pub enum Scan {
    ByRows,
    ByColumns,
}

impl Scan {
    /// Takes a pair of `[vertical, horizontal]` to `[across lines, along a line]`, and back.
    pub fn arrange<T>(self, [a, b]: [T; 2]) -> [T; 2] {
        if self == Self::ByRows { [a, b] } else { [b, a] }
    }

    /// The better one first: a single column is sent as a single row, which needs no line buffer.
    pub fn both(image: &[usize]) -> [Self; 2] {
        let both = [Self::ByRows, Self::ByColumns];
        if image[3] == 1 { Self::ByColumns.arrange(both) } else { both }
    }
}

impl Arrangement {
    pub fn in_order(frame: Shape) -> Self {
        Self { places: layout::counting(frame.elements()), frame }
    }

    /// One pixel, whose channels are the elements in row-major order.
    pub fn vector(shape: &[usize]) -> Self {
        Self::in_order(Shape { rows: 1, columns: 1, channels: shape.iter().product() })
    }

    /// With its axes in this order, of which the last is the channels.
    pub fn transposed(shape: &[usize], order: &[usize]) -> Self {
        let sent = layout::permuted(shape, order);
        let (&channels, pixels) = sent.split_last().expect("an axis for the channels");
        let columns = pixels.iter().copied().rfind(|&size| size > 1).unwrap_or(1);
        let frame = Shape { rows: pixels.iter().product::<usize>() / columns, columns, channels };
        let places = layout::counting(frame.elements());
        Self { places: layout::transposed(&places, &sent, &layout::inverse(order)), frame }
    }

    /// A pixel for each vector along an axis.
    pub fn along(shape: &[usize], axis: usize) -> Self {
        Self::transposed(shape, &layout::moving_last(axis, shape.len()))
    }

    /// Of `batch x channels x height x width`.
    pub fn image(shape: &[usize], scan: Scan) -> Self {
        let [down, across] = scan.arrange([2, 3]);
        let (rows, columns, channels) = (shape[0] * shape[down], shape[across], shape[1]);
        let frame = Shape { rows, columns, channels };
        Self { frame, ..Self::transposed(shape, &[0, down, across, 1]) }
    }

    /// Those that have this axis as their channels, and differ in the order of the others.
    fn all_along(shape: &[usize], axis: usize) -> impl Iterator<Item = Self> {
        let others = (0..shape.len()).filter(|&other| other != axis);
        let (long, short): (Vec<_>, Vec<_>) = others.partition(|&other| shape[other] > 1);
        let count = long.len();
        let orders = long.into_iter().permutations(count).take(ORDERS);
        orders.map(move |long| Self::transposed(shape, &[&short[..], &long, &[axis]].concat()))
    }

    /// Those that a port can express.
    pub fn transpositions(shape: &[usize]) -> impl Iterator<Item = Self> {
        let long = shape.iter().positions(|&size| size > 1);
        let axes = long.chain(shape.iter().position(|&size| size == 1));
        axes.flat_map(|axis| Self::all_along(shape, axis)).chain([Self::vector(shape)])
    }

    /// For lanes along `axis`: the same pixels, with the channels of a result of this shape.
    pub fn with_channels(&self, shape: &[usize], axis: usize) -> Self {
        let (old, new) = (self.frame.channels as u32, shape[axis] as u32);
        let stride = layout::stride(shape, axis);
        let firsts = self.places.chunks(old as usize * stride).map(|block| &block[..stride]);
        let places = firsts.cartesian_product(0..new).flat_map(|(firsts, channel)| {
            firsts.iter().map(move |place| place / old * new + channel)
        });
        Self { places: places.collect(), frame: Shape { channels: shape[axis], ..self.frame } }
    }

    /// Each element's channel.
    pub fn channels(&self) -> impl Iterator<Item = u32> {
        self.places.iter().map(|place| place % self.frame.channels as u32)
    }

    /// The cells in the order in which they stream.
    pub fn sent<T>(&self, x: &Tensor<T>) -> Vec<Cell> {
        let mut sent = vec![Cell::default(); x.cells.len()];
        x.cells.iter().zip(&self.places).for_each(|(&cell, &place)| sent[place as usize] = cell);
        sent
    }

    /// Each channel's decoder, if it is the same at every pixel.
    pub fn decoders<T: Clone + PartialEq>(&self, x: &Tensor<T>) -> Option<Vec<T>> {
        let mut latest: Vec<Option<Cell>> = vec![None; self.frame.channels];
        for (&cell, channel) in x.cells.iter().zip(self.channels()) {
            let other = latest[channel as usize].replace(cell).unwrap_or(cell);
            if other.kind != cell.kind && x.kind(other).decoder != x.kind(cell).decoder {
                return None;
            }
        }
        latest.into_iter().map(|cell| Some(x.kind(cell?).decoder.clone())).collect()
    }
}

impl Translation<'_> {
    /// The arrangement that a tensor has already, if it is some channels of one node.
    pub fn own_arrangement<T>(&self, x: &Tensor<T>) -> Option<Arrangement> {
        let node = x.kinds.iter().map(|kind| kind.node()).all_equal_value().ok()??;
        let channels = x.kinds.iter().map(|kind| kind.channel).sorted().dedup().collect_vec();
        let frame = Shape { channels: channels.len(), ..self.graph[node].shape };
        let rank = |kind: &Kind<T>| channels.partition_point(|&c| c < kind.channel);
        let ranks = x.kinds.iter().map(|kind| rank(kind) as u32).collect_vec();
        let place = |cell: &Cell| cell.pixel * frame.channels as u32 + ranks[cell.kind as usize];
        let places = x.cells.iter().map(place).collect_vec();
        is_permutation(&places, frame.elements()).then_some(Arrangement { places, frame })
    }

    /// The cheapest arrangement whose pixels are the vectors along an axis.
    pub fn lanes<T>(&self, x: &Tensor<T>, axis: usize) -> Arrangement {
        let own = x.nodes().first().and_then(|&node| {
            let frame = Shape { channels: x.shape[axis], ..self.graph[node].shape };
            let order = layout::moving_last(axis, x.shape.len());
            let cells = layout::transposed(&x.cells, &x.shape, &order);
            let mut places = Vec::new();
            for lane in cells.chunks(frame.channels) {
                let pixel = lane.iter().find(|&&cell| x.kind(cell).node() == Some(node))?.pixel;
                places.extend((pixel.checked_mul(frame.channels as u32)?..).take(frame.channels));
            }
            let sent = layout::permuted(&x.shape, &order);
            let places = layout::transposed(&places, &sent, &layout::inverse(&order));
            is_permutation(&places, frame.elements()).then_some(Arrangement { places, frame })
        });
        own.unwrap_or_else(|| self.cheapest(&[x], Arrangement::all_along(&x.shape, axis)).1)
    }

    /// The first of the arrangements for which these tensors need the least buffering, and its index.
    pub fn cheapest<T>(
        &self,
        tensors: &[&Tensor<T>],
        candidates: impl IntoIterator<Item = Arrangement>,
    ) -> (usize, Arrangement) {
        let mut best = None;
        for (index, candidate) in candidates.into_iter().enumerate() {
            let look_back: usize = tensors.iter().map(|x| self.look_back(x, &candidate)).sum();
            let frames = tensors.iter().flat_map(|x| x.nodes()).map(|node| self.graph[node].shape);
            let sizes = |frame: Shape| [frame.pixels(), frame.columns, frame.channels];
            let pairs =
                frames.flat_map(|frame| sizes(frame).into_iter().zip(sizes(candidate.frame)));
            let cost = (look_back, pairs.filter(|(a, b)| a != b).count());
            if best.as_ref().is_none_or(|(least, _)| cost < *least) {
                best = Some((cost, (index, candidate)));
            }
            if cost == (0, 0) {
                break;
            }
        }
        best.expect("a candidate").1
    }

    /// How many codes must be kept, to send a tensor so.
    fn look_back<T>(&self, x: &Tensor<T>, arrangement: &Arrangement) -> usize {
        let nodes = x.nodes();
        let readers = x.kinds.iter().map(|kind| {
            let index = nodes.iter().position(|&node| Some(node) == kind.node())?;
            Some((index, self.graph[nodes[index]].shape.channels, kind.channel))
        });
        let (readers, mut reached) = (readers.collect_vec(), vec![0; nodes.len()]);
        let behind = arrangement.sent(x).into_iter().filter_map(|cell| {
            let (index, channels, channel) = readers[cell.kind as usize]?;
            let place = cell.pixel as usize * channels + channel;
            reached[index] = place.max(reached[index]);
            Some(reached[index] - place)
        });
        behind.max().unwrap_or(0)
    }
}

fn is_permutation(places: &[u32], count: usize) -> bool {
    let mut is_free = vec![true; places.len()];
    let mut takes = |place: u32| is_free.get_mut(place as usize).is_some_and(std::mem::take);
    places.len() == count && places.iter().all(|&place| takes(place))
}
