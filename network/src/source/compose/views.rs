//! Layers that only move, drop or repeat elements.

use itertools::Itertools;

use super::{Composed, Composer, common_shape, invalid};
use crate::scalar::Step;
use crate::source::{NodeId, Op};
use crate::{Diagnostic, limits};

/// Up to here, adding a constant and taking it away again leaves float32's digits alone.
const HARMLESS_SHIFT: f64 = 65536.0;

/// What padding holds. The examples pad `a b c` by two on the left.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fill {
    Constant(f64),
    /// `c b | a b c`
    Reflect,
    /// `b a | a b c`
    Symmetric,
    /// `a a | a b c`
    Edge,
    /// `b c | a b c`
    Wrap,
}

impl Fill {
    /// The entry that stands at a place, which may lie outside the axis.
    fn source(self, place: i64, length: i64) -> Option<usize> {
        let index = match self {
            Self::Constant(_) => Some(place).filter(|place| (0..length).contains(place))?,
            Self::Reflect => {
                let period = (2 * length - 2).max(1);
                place.rem_euclid(period).min((-place).rem_euclid(period))
            }
            Self::Symmetric => {
                place.rem_euclid(2 * length).min((-1 - place).rem_euclid(2 * length))
            }
            Self::Edge => place.clamp(0, length - 1),
            Self::Wrap => place.rem_euclid(length),
        };
        Some(index as usize)
    }
}

/// How a block's pixels lie among the channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockOrder {
    /// One pixel's channels are neighbours: TensorFlow's order, and ONNX's `DCR`.
    Dcr,
    /// One channel's pixels are neighbours: PyTorch's order, and ONNX's `CRD`.
    Crd,
}

impl Composer<'_> {
    pub fn reshape(&mut self, x: NodeId, shape: &[usize]) -> Composed {
        if self.shape(x) == shape { Ok(x) } else { self.push(Op::Reshape(shape.to_vec()), &[x]) }
    }

    pub fn transpose(&mut self, x: NodeId, permutation: &[usize]) -> Composed {
        if permutation.iter().copied().eq(0..self.shape(x).len()) {
            return Ok(x);
        }
        self.push(Op::Transpose(permutation.to_vec()), &[x])
    }

    /// The other axes keep their order.
    pub fn move_axis(&mut self, x: NodeId, from: usize, to: usize) -> Composed {
        self.length(x, from.max(to))?;
        let mut permutation = (0..self.shape(x).len()).filter(|&axis| axis != from).collect_vec();
        permutation.insert(to, from);
        self.transpose(x, &permutation)
    }

    /// Drops these axes, which have one entry each.
    pub fn squeeze(&mut self, x: NodeId, axes: &[usize]) -> Composed {
        let kept = self.shape(x).into_iter().enumerate().filter(|(axis, _)| !axes.contains(axis));
        self.reshape(x, &kept.map(|(_, size)| size).collect_vec())
    }

    /// These entries of an axis, and zeros for the absent ones.
    pub fn select(&mut self, x: NodeId, axis: usize, indices: Vec<Option<usize>>) -> Composed {
        if indices.iter().copied().eq((0..self.length(x, axis)?).map(Some)) {
            return Ok(x);
        }
        self.push(Op::Select { axis, indices }, &[x])
    }

    /// These entries of an axis: a slice, a reversal or a repetition.
    pub fn take(
        &mut self,
        x: NodeId,
        axis: usize,
        indices: impl IntoIterator<Item = usize>,
    ) -> Composed {
        let indices = indices.into_iter();
        limits::elements(&[indices.size_hint().0])?;
        self.select(x, axis, indices.map(Some).collect())
    }

    /// Consecutive parts of these sizes, which fill the axis.
    pub fn split(
        &mut self,
        x: NodeId,
        axis: usize,
        sizes: &[usize],
    ) -> Result<Vec<NodeId>, Diagnostic> {
        let length = self.length(x, axis)?;
        if sizes.iter().try_fold(0_usize, |sum, &size| sum.checked_add(size)) != Some(length) {
            return Err(invalid(format!("parts of {sizes:?} do not fill an axis of {length}")));
        }
        let mut end = 0;
        let part = |(index, size): (usize, &usize)| {
            end += size;
            self.part(&format!("part{index}")).take(x, axis, end - size..end)
        };
        sizes.iter().enumerate().map(part).collect()
    }

    pub fn concat(&mut self, parts: &[NodeId], axis: usize) -> Composed {
        if let [only] = *parts { Ok(only) } else { self.push(Op::Concat(axis), parts) }
    }

    /// Repeats it, as NumPy does, until it has this shape.
    pub fn broadcast(&mut self, x: NodeId, shape: &[usize]) -> Composed {
        let old = self.shape(x);
        if common_shape(&[&old, shape])? != shape {
            return Err(invalid(format!("the shape {old:?} does not broadcast to {shape:?}")));
        }
        let old = [vec![1; shape.len() - old.len()], old].concat();
        let x = self.reshape(x, &old)?;
        let mut grown = (0..shape.len()).filter(|&axis| old[axis] != shape[axis]);
        grown.try_fold(x, |x, axis| self.take(x, axis, std::iter::repeat_n(0, shape[axis])))
    }

    /// `pads` holds how many entries go before and after each axis. A negative one drops entries,
    /// before any are added.
    pub fn pad(&mut self, x: NodeId, pads: &[[i64; 2]], fill: Fill) -> Composed {
        if pads.len() != self.shape(x).len() {
            return Err(invalid(format!("its pads do not suit the shape {:?}", self.shape(x))));
        }
        let adds = pads.iter().flatten().any(|&pad| pad > 0);
        let value = match fill {
            Fill::Constant(value) if adds => value,
            _ => 0.0,
        };
        // A shift is the same for every pixel, which a mask is not.
        let shift = if value.abs() <= HARMLESS_SHIFT { value } else { 0.0 };
        let mut x = self.steps(x, vec![Step::Add(-shift)])?;
        for (axis, &pads) in pads.iter().enumerate() {
            let indices = padded(self.length(x, axis)?, pads, fill)?;
            x = self.select(x, axis, indices.clone())?;
            if shift != value {
                let mask = indices.iter().map(|index| match index {
                    Some(_) => Vec::new(),
                    // A corner has the value already.
                    None => vec![Step::Mul(0.0), Step::Add(value)],
                });
                x = self.steps_along(x, axis, mask)?;
            }
        }
        self.steps(x, vec![Step::Add(shift)])
    }

    /// Turns channels into blocks of pixels, with a size for each spatial axis.
    pub fn depth_to_space(&mut self, x: NodeId, block: &[usize], order: BlockOrder) -> Composed {
        let (shape, rank) = (self.shape(x), block.len());
        let pixels = limits::elements(block)?;
        if shape.len() != rank + 2 || pixels == 0 || !shape[1].is_multiple_of(pixels) {
            return Err(misfit(block, &shape));
        }
        if pixels == 1 {
            return Ok(x);
        }
        let coarse = [&[shape[0], shape[1] / pixels], &shape[2..]].concat();
        let (apart, places) = interleaved(&coarse, block, order);
        let stacked = places.iter().zip(&apart).sorted().map(|(_, &size)| size).collect_vec();
        let x = self.reshape(x, &stacked)?;
        let x = self.transpose(x, &places)?;
        let sizes = shape[2..].iter().zip(block).map(|(size, block)| size * block);
        self.reshape(x, &coarse[..2].iter().copied().chain(sizes).collect_vec())
    }

    /// Turns blocks of pixels into channels.
    pub fn space_to_depth(&mut self, x: NodeId, block: &[usize], order: BlockOrder) -> Composed {
        let shape = self.shape(x);
        let divides = |(size, &block): (&usize, &usize)| block > 0 && size.is_multiple_of(block);
        if shape.len() != block.len() + 2 || !shape[2..].iter().zip(block).all(divides) {
            return Err(misfit(block, &shape));
        }
        let sizes = shape[2..].iter().zip(block).map(|(size, block)| size / block);
        let mut coarse = shape[..2].iter().copied().chain(sizes).collect_vec();
        let (apart, places) = interleaved(&coarse, block, order);
        let x = self.reshape(x, &apart)?;
        let inverse = (0..places.len()).sorted_by_key(|&axis| places[axis]).collect_vec();
        let x = self.transpose(x, &inverse)?;
        coarse[1] *= block.iter().product::<usize>();
        self.reshape(x, &coarse)
    }
}

/// An image's axes with each block's after its own, and their places once blocks are channels.
fn interleaved(coarse: &[usize], block: &[usize], order: BlockOrder) -> (Vec<usize>, Vec<usize>) {
    let rank = block.len();
    let (channels, first_block) = if order == BlockOrder::Dcr { (rank + 1, 1) } else { (1, 2) };
    let spatial = (0..rank)
        .flat_map(|axis| [(coarse[axis + 2], rank + 2 + axis), (block[axis], first_block + axis)]);
    [(coarse[0], 0), (coarse[1], channels)].into_iter().chain(spatial).unzip()
}

fn padded(length: usize, pads: [i64; 2], fill: Fill) -> Result<Vec<Option<usize>>, Diagnostic> {
    let [dropped_before, dropped_after] = pads.map(|pad| pad.min(0).unsigned_abs() as usize);
    let kept = length.saturating_sub(dropped_before).saturating_sub(dropped_after);
    if kept == 0 {
        return Err(invalid(format!("pads of {pads:?} leave nothing of an axis of {length}")));
    }
    let [before, after] = pads.map(|pad| pad.max(0));
    limits::elements(&[kept.saturating_add(before as usize).saturating_add(after as usize)])?;
    let source = |place| fill.source(place, kept as i64).map(|index| index + dropped_before);
    Ok((-before..kept as i64 + after).map(source).collect())
}

fn misfit(block: &[usize], shape: &[usize]) -> Diagnostic {
    invalid(format!("blocks of {block:?} do not divide a tensor of shape {shape:?}"))
}

/// `start:end:step` as Python means it.
pub fn python_slice(start: i64, end: i64, step: i64, length: usize) -> Vec<usize> {
    let place = |index: i64| {
        let index = if index < 0 { index + length as i64 } else { index };
        index.saturating_add((step < 0).into()).clamp(0, length as i64) as usize
    };
    let stride = step.unsigned_abs() as usize;
    if step < 0 {
        (place(end)..place(start)).rev().step_by(stride).collect()
    } else {
        (place(start)..place(end)).step_by(stride).collect()
    }
}
