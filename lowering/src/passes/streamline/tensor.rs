//! A source tensor in terms of integer codes. Being explicit about every element, it follows any
//! chain of views with no rule for their combinations.

use std::collections::HashMap;
use std::iter::repeat;
use std::rc::Rc;

use itertools::Itertools;
use ndarray::ArrayD;
use network::integer::NodeId;
use network::scalar::{self, Step};
use network::source::Functions;
use network::{Diagnostic, limits};

use super::arrangement::Arrangement;
use super::layout;

/// `T` says how a code becomes a value: by a list of steps, or by a `Line`.
#[derive(Clone)]
pub struct Tensor<T = Vec<Step>> {
    pub shape: Vec<usize>,
    /// One for each element, row-major.
    pub cells: Rc<Vec<Cell>>,
    /// Some cell has each.
    pub kinds: Vec<Kind<T>>,
    /// The source nodes behind the decoders, for which no integer node accounts yet.
    pub sources: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Cell {
    /// Of its kind's origin.
    pub pixel: u32,
    pub kind: u32,
}

/// What the elements share that read one channel in one way.
#[derive(Clone)]
pub struct Kind<T = Vec<Step>> {
    pub origin: Origin,
    pub channel: usize,
    pub decoder: T,
}

/// What a decoder acts on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Origin {
    Codes(NodeId),
    /// The values of an input before its first quantiser.
    Input(NodeId),
    /// The values of a max pool that waits for the next quantiser.
    Pool(usize),
    /// Zero.
    Padding,
}

impl<T> Kind<T> {
    pub fn node(&self) -> Option<NodeId> {
        match self.origin {
            Origin::Codes(node) | Origin::Input(node) => Some(node),
            Origin::Pool(_) | Origin::Padding => None,
        }
    }

    pub fn is_padding(&self) -> bool {
        self.origin == Origin::Padding
    }

    pub fn with<U>(&self, decoder: U) -> Kind<U> {
        Kind { origin: self.origin, channel: self.channel, decoder }
    }
}

impl<T> Tensor<T> {
    /// A whole frame, with a decoder for each channel.
    pub fn of(
        origin: Origin,
        shape: &[usize],
        arrangement: &Arrangement,
        decoders: impl IntoIterator<Item = T>,
    ) -> Self {
        let channels = arrangement.frame.channels as u32;
        let cell = |&place: &u32| Cell { pixel: place / channels, kind: place % channels };
        let cells = Rc::new(arrangement.places.iter().map(cell).collect());
        let kind = |(channel, decoder)| Kind { origin, channel, decoder };
        let kinds = (0..channels as usize).zip(decoders).map(kind).collect();
        Self { shape: shape.to_vec(), cells, kinds, sources: Vec::new() }
    }

    pub fn kind(&self, cell: Cell) -> &Kind<T> {
        &self.kinds[cell.kind as usize]
    }

    /// The nodes that it reads.
    pub fn nodes(&self) -> Vec<NodeId> {
        self.kinds.iter().filter_map(Kind::node).dedup().unique().collect()
    }

    /// Notes that a source node has had a hand in the decoders.
    pub fn through(mut self, name: &str) -> Self {
        if self.sources.last().is_none_or(|last| last != name) {
            self.sources.push(name.into());
        }
        self
    }

    /// From one decoder for each kind.
    pub fn with_decoders<U>(&self, decoders: impl IntoIterator<Item = U>) -> Tensor<U> {
        let kinds = self.kinds.iter().zip(decoders).map(|(kind, decoder)| kind.with(decoder));
        self.with_kinds(self.cells.clone(), kinds.collect())
    }

    pub fn map<U>(&self, decoder: impl FnMut(&Kind<T>) -> U) -> Tensor<U> {
        self.with_decoders(self.kinds.iter().map(decoder))
    }

    pub fn with_kinds<U>(&self, cells: Rc<Vec<Cell>>, kinds: Vec<Kind<U>>) -> Tensor<U> {
        Tensor { shape: self.shape.clone(), cells, kinds, sources: self.sources.clone() }
    }

    /// Makes a kind of each pair of a kind and a label that some element has.
    pub fn labelled<U>(
        &self,
        labels: impl IntoIterator<Item = u32>,
        kind: impl Fn(&Kind<T>, usize) -> Kind<U>,
    ) -> Result<Tensor<U>, Diagnostic> {
        let (mut pairs, mut numbers) = (Vec::new(), HashMap::new());
        // Most kinds meet one label only, which saves looking them up.
        let mut latest = vec![None; self.kinds.len()];
        let mut cells = Vec::with_capacity(self.cells.len());
        for (&cell, label) in self.cells.iter().zip(labels) {
            let number = match latest[cell.kind as usize] {
                Some((known, number)) if known == label => number,
                _ if pairs.len() > limits::CHANNELS => {
                    let what = "a frame whose pixels have constants of their own";
                    return Err(limits::exceeded(what, limits::CHANNELS, "values"));
                }
                _ => *numbers.entry((cell.kind, label)).or_insert_with(|| {
                    pairs.push((cell, label));
                    pairs.len() as u32 - 1
                }),
            };
            latest[cell.kind as usize] = Some((label, number));
            cells.push(Cell { kind: number, ..cell });
        }
        let kinds = pairs.into_iter().map(|(cell, label)| kind(self.kind(cell), label as usize));
        Ok(self.with_kinds(Rc::new(cells), kinds.collect()))
    }

    pub fn reshaped(self, shape: &[usize]) -> Self {
        Self { shape: shape.to_vec(), ..self }
    }

    pub fn transposed(self, permutation: &[usize]) -> Self {
        let shape = layout::permuted(&self.shape, permutation);
        if permutation.iter().filter(|&&axis| self.shape[axis] > 1).is_sorted() {
            return self.reshaped(&shape);
        }
        let cells = Rc::new(layout::transposed(&self.cells, &self.shape, permutation));
        Self { shape, cells, ..self }
    }

    /// The cells along an axis, through the first that is no padding.
    pub fn lane(&self, axis: usize) -> Vec<Cell> {
        let first = self.cells.iter().position(|&cell| !self.kind(cell).is_padding()).unwrap_or(0);
        let (size, stride) = (self.shape[axis], layout::stride(&self.shape, axis));
        let start = first - first / stride % size * stride;
        self.cells[start..].iter().step_by(stride).take(size).copied().collect()
    }

    /// The entries of an axis in the order in which their codes come, a node at a time.
    pub fn arrival_order(&self, axis: usize) -> Vec<usize> {
        let (lane, mut ranks) = (self.lane(axis), HashMap::new());
        let keys = lane.iter().map(|&cell| {
            let (kind, next) = (self.kind(cell), ranks.len());
            (*ranks.entry(kind.origin).or_insert(next), cell.pixel, kind.channel)
        });
        keys.zip(0..).sorted().map(|(_, index)| index).collect()
    }
}

impl<T: Clone + Default> Tensor<T> {
    /// These entries of an axis. The default decoder must yield zero, for the absent ones.
    pub fn selected(mut self, axis: usize, indices: &[Option<usize>]) -> Result<Self, Diagnostic> {
        let (size, stride) = (self.shape[axis], layout::stride(&self.shape, axis));
        if indices.iter().copied().eq((0..size).map(Some)) {
            return Ok(self);
        }
        self.shape[axis] = indices.len();
        let mut cells = Vec::with_capacity(limits::elements(&self.shape)?);
        let padding = Cell { pixel: 0, kind: self.kinds.len() as u32 };
        for (block, index) in self.cells.chunks(size * stride).cartesian_product(indices) {
            match index {
                Some(index) => cells.extend(&block[index * stride..][..stride]),
                None => cells.extend(std::iter::repeat_n(padding, stride)),
            }
        }
        self.cells = Rc::new(cells);
        self.kinds.push(Kind { origin: Origin::Padding, channel: 0, decoder: T::default() });
        self.without_unused_kinds()
    }

    pub fn picked(self, axis: usize, indices: &[usize]) -> Result<Self, Diagnostic> {
        self.selected(axis, &indices.iter().copied().map(Some).collect_vec())
    }

    pub fn without_unused_kinds(&self) -> Result<Self, Diagnostic> {
        self.labelled(repeat(0), |kind, _| kind.clone())
    }
}

impl Tensor {
    /// Adds each element's function to its decoder.
    pub fn followed_by(self, functions: &Functions) -> Result<Self, Diagnostic> {
        let (distinct, classes) = scalar::classes(functions);
        if let [steps] = distinct[..] {
            return Ok(self.then(steps));
        }
        let classes = ArrayD::from_shape_vec(functions.shape(), classes).expect("one for each");
        let labels = layout::listed(&classes.broadcast(&self.shape[..]).expect("a verified shape"));
        self.labelled(labels, |kind, class| kind.with([&kind.decoder, distinct[class]].concat()))
    }

    /// Adds these steps to every decoder.
    pub fn then(mut self, steps: &[Step]) -> Self {
        self.kinds.iter_mut().for_each(|kind| kind.decoder.extend_from_slice(steps));
        self
    }

    pub fn concatenated(parts: Vec<Self>, axis: usize) -> Result<Self, Diagnostic> {
        let kinds = parts.iter().flat_map(|part| part.kinds.iter().cloned()).collect_vec();
        // Slices of one tensor may come together again.
        let (_, classes) = scalar::classes(kinds.iter().map(|kind| &kind.decoder));
        let mut firsts = HashMap::new();
        let mut numbers = kinds.iter().zip(classes).zip(0..).map(|((kind, class), number)| {
            *firsts.entry((kind.origin, kind.channel, class)).or_insert(number)
        });
        let numbers = parts.iter().map(|x| numbers.by_ref().take(x.kinds.len()).collect_vec());
        let numbers = numbers.collect_vec();

        let mut shape = parts[0].shape.clone();
        shape[axis] = parts.iter().map(|part| part.shape[axis]).sum();
        let (blocks, mut cells) = (shape[..axis].iter().product(), Vec::new());
        for (block, (part, numbers)) in (0..blocks).cartesian_product(parts.iter().zip(&numbers)) {
            let size = part.cells.len() / blocks;
            let renumbered = |cell: &Cell| Cell { kind: numbers[cell.kind as usize], ..*cell };
            cells.extend(part.cells[block * size..][..size].iter().map(renumbered));
        }
        let sources = parts.into_iter().flat_map(|part| part.sources).unique().collect();
        Self { shape, cells: Rc::new(cells), kinds, sources }.without_unused_kinds()
    }
}
