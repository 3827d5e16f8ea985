//! Gives a tensor new codes, by a map on each node that it reads. The view stays as it is, so a
//! map comes before any reordering, where it shares the stage of the layer before it.

use std::collections::HashMap;
use std::rc::Rc;

use itertools::Itertools;
use network::integer::{Map, NodeId, Op, Range, Shape};
use network::scalar::Step;
use network::{Diagnostic, limits};

use super::Translation;
use super::tensor::{Cell, Kind, Origin, Tensor};
use crate::passes::{edit, forms};

/// Where a channel's function differs by pixel, as at an average pool's edges, up to this many are
/// all computed at every pixel. Beyond it, every code of the frame gets constants of its own.
const VARIANTS: usize = 9;
/// A frame of fewer pixels than this has few enough codes for that anyway.
const FEW_PIXELS: usize = 64;

/// What a map does to one channel.
pub trait Change: Clone {
    fn is_identity(&self) -> bool;
    fn maps(channels: Vec<Self>, operand: &[Range]) -> Result<Vec<Map>, Diagnostic>;
}

/// A gain and an offset.
impl Change for (i64, i64) {
    fn is_identity(&self) -> bool {
        *self == (1, 0)
    }

    fn maps(channels: Vec<Self>, _: &[Range]) -> Result<Vec<Map>, Diagnostic> {
        Ok(vec![edit::affine(channels)])
    }
}

impl Change for Vec<Step> {
    fn is_identity(&self) -> bool {
        self.is_empty()
    }

    fn maps(channels: Vec<Self>, operand: &[Range]) -> Result<Vec<Map>, Diagnostic> {
        forms::buildable(channels, operand)
    }
}

impl Translation<'_> {
    /// The node after a change to each of its channels.
    pub fn changed<C: Change>(
        &mut self,
        node: NodeId,
        channels: Vec<C>,
    ) -> Result<NodeId, Diagnostic> {
        if channels.iter().all(C::is_identity) {
            return Ok(node);
        }
        let maps = C::maps(channels, &self.graph[node].ranges)?;
        maps.into_iter().try_fold(node, |node, map| self.append(Op::Map(map), &[node]))
    }

    /// The same for all channels.
    pub fn changed_alike<C: Change>(
        &mut self,
        node: NodeId,
        change: C,
    ) -> Result<NodeId, Diagnostic> {
        self.changed(node, vec![change; self.graph[node].shape.channels])
    }

    /// Makes each kind's change, and leaves it the decoder beside that.
    pub fn recoded<C: Change, T: Clone>(
        &mut self,
        x: Tensor<(C, T)>,
        sources: &[String],
    ) -> Result<Tensor<T>, Diagnostic> {
        let changing = x.kinds.iter().filter(|kind| !kind.decoder.0.is_identity());
        let nodes = changing.filter_map(Kind::node).dedup().unique().collect_vec();
        let frames: HashMap<_, _> = nodes.iter().map(|&id| (id, self.frame_for(&x, id))).collect();
        let x = self.reframed(x, &frames)?;

        let mut result = x.map(|kind| kind.decoder.1.clone());
        let mut readers = (0..x.kinds.len()).into_group_map_by(|&kind| x.kinds[kind].node());
        for node in nodes {
            let mut kinds = readers.remove(&Some(node)).unwrap_or_default();
            kinds.sort_by_key(|&kind| x.kinds[kind].channel);
            let picks = kinds.iter().map(|&kind| x.kinds[kind].channel).collect_vec();
            let frame = Shape { channels: picks.len(), ..frames[&node] };
            limits::product(&[frame.pixels(), frame.channels], limits::GATHERED)
                .ok_or_else(|| limits::exceeded("a frame", limits::GATHERED, "values"))?;
            let picked = self.pick_channels(node, frames[&node].channels, &picks, frame)?;
            let changes = kinds.iter().map(|&kind| x.kinds[kind].decoder.0.clone());
            let changed = self.changed(picked, changes.collect())?;
            edit::credit(&mut self.graph.dag[changed], sources);
            for (channel, kind) in kinds.into_iter().enumerate() {
                let kind = &mut result.kinds[kind];
                (kind.origin, kind.channel) = (Origin::Codes(changed), channel);
            }
        }
        Ok(result)
    }

    /// The frame as which a node is best read, for a map with a channel for each kind.
    fn frame_for<T>(&self, x: &Tensor<T>, node: NodeId) -> Shape {
        let frame = self.graph[node].shape;
        let kinds = x.kinds.iter().filter(|kind| kind.node() == Some(node));
        let (count, channels) = (kinds.clone().count(), kinds.unique_by(|x| x.channel).count());
        let has_few_variants = count <= VARIANTS * channels && frame.pixels() >= FEW_PIXELS;
        let cells = || x.cells.iter().filter(|&&cell| x.kind(cell).node() == Some(node)).count();
        if count == channels || has_few_variants || count * frame.pixels() <= cells() {
            return frame;
        }
        Shape { rows: 1, columns: 1, channels: frame.elements() }
    }

    /// Numbers the pixels and channels as in these frames, each of which is its node's own or flat.
    fn reframed<T: Clone>(
        &self,
        x: Tensor<T>,
        frames: &HashMap<NodeId, Shape>,
    ) -> Result<Tensor<T>, Diagnostic> {
        let flattened = |kind: &Kind<T>| {
            let own = self.graph[kind.node()?].shape;
            (*frames.get(&kind.node()?)? != own).then_some(own.channels)
        };
        let is_flattened = x.kinds.iter().map(|kind| flattened(kind).is_some()).collect_vec();
        if !is_flattened.contains(&true) {
            return Ok(x);
        }
        let moved = |cell: &Cell| if is_flattened[cell.kind as usize] { cell.pixel } else { 0 };
        let mut flat = x.labelled(x.cells.iter().map(moved), |kind, pixel| Kind {
            channel: pixel * flattened(kind).unwrap_or(0) + kind.channel,
            ..kind.clone()
        })?;
        for (new, old) in Rc::make_mut(&mut flat.cells).iter_mut().zip(x.cells.iter()) {
            new.pixel -= moved(old);
        }
        Ok(flat)
    }

    /// The same tensor, read from one concatenation of its nodes if they have the same pixels.
    pub fn through_concat<T>(&mut self, mut x: Tensor<T>) -> Result<Tensor<T>, Diagnostic> {
        let nodes = x.nodes();
        let frames = nodes.iter().map(|&node| self.graph[node].shape).collect_vec();
        if !frames.iter().map(|frame| (frame.rows, frame.columns)).all_equal() {
            return Ok(x);
        }
        let joined = self.append(Op::Concat, &nodes)?;
        for kind in x.kinds.iter_mut().filter(|kind| !kind.is_padding()) {
            let before = nodes.iter().zip(&frames).take_while(|(id, _)| Some(**id) != kind.node());
            kind.channel += before.map(|(_, frame)| frame.channels).sum::<usize>();
            kind.origin = Origin::Codes(joined);
        }
        Ok(x)
    }

    /// The codes that a kind's decoder meets.
    pub fn range_of<T>(&self, kind: &Kind<T>) -> Range {
        match kind.origin {
            Origin::Codes(node) => self.graph[node].ranges[kind.channel],
            _ => Range::default(),
        }
    }
}
