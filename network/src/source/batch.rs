//! Takes a fixed batch out of a network whose samples never meet.

use itertools::Itertools;
use ndarray::Axis;

use super::{Functions, Network, Node, Op};

/// Where the sample's number lies among a tensor's indices.
#[derive(Clone, Copy, PartialEq)]
struct Place {
    axis: usize,
    /// The entries of that axis from one sample to the next: over one if it was merged with others.
    stride: usize,
}

impl Network {
    /// The network for one sample, if every input's first axis is a batch of the same size, and no
    /// operation treats its samples differently or mixes them. Otherwise that axis is data.
    #[must_use]
    pub fn with_batch_of_one(self) -> Self {
        let first_axes = self.inputs().into_iter().map(|id| match self[id].shape[..] {
            [batch, _, ..] => batch,
            _ => 1,
        });
        match first_axes.into_iter().all_equal_value() {
            Ok(batch @ 2..) => self.one_of(batch).unwrap_or(self),
            _ => self,
        }
    }

    fn one_of(&self, batch: usize) -> Option<Self> {
        let (mut network, mut places) = (Self::default(), Vec::<Place>::new());
        for id in self.order() {
            let (Node { name, operator, op, shape }, operands) = (&self[id], self.operands(id));
            let mut place = match op {
                Op::Input { .. } => Place { axis: 0, stride: 1 },
                _ => operands.iter().map(|x| places[x.index()]).all_equal_value().ok()?,
            };
            let mut op = op.clone();
            match &mut op {
                Op::Input { shape, .. } => shape[0] = 1,
                Op::Reshape(new) => {
                    place = place.reshaped(&self[operands[0]].shape, new, batch)?;
                    new[place.axis] /= batch;
                }
                Op::Transpose(order) => place.axis = order.iter().position(|&x| x == place.axis)?,
                Op::Pointwise(functions) => place.keep_first(functions, shape.len(), batch)?,
                Op::Quantise(quantiser) => {
                    place.keep_first(&mut quantiser.encode, shape.len(), batch)?;
                    place.keep_first(&mut quantiser.decode, shape.len(), batch)?;
                }
                Op::Output | Op::Combine(_) => {}
                Op::Conv(_) | Op::Recurrence(_) if place.axis == 0 => {}
                Op::MaxPool(_) | Op::SumPool(_) if place.axis < 2 => {}
                Op::Custom(_) if place.axis != 1 => {}
                Op::Dense(_) if place.axis + 1 < shape.len() => {}
                Op::Fold { axis, .. }
                | Op::Softmax(axis)
                | Op::Concat(axis)
                | Op::Select { axis, .. }
                    if *axis != place.axis => {}
                _ => return None,
            }
            network.push(name, operator, op, &operands).ok()?;
            places.push(place);
        }
        Some(network)
    }
}

impl Place {
    fn reshaped(self, old: &[usize], new: &[usize], batch: usize) -> Option<Self> {
        let trailing = |shape: &[usize], axis: usize| shape[axis + 1..].iter().product::<usize>();
        let elements = self.stride * trailing(old, self.axis);
        let axis = (0..new.len()).find(|&axis| trailing(new, axis) <= elements)?;
        let stride = elements / trailing(new, axis);
        (stride * trailing(new, axis) == elements && new[axis].is_multiple_of(stride * batch))
            .then_some(Self { axis, stride })
    }

    /// Leaves the first sample's functions, if all samples have the same.
    fn keep_first(self, functions: &mut Functions, rank: usize, batch: usize) -> Option<()> {
        let axis = (self.axis + functions.ndim()).checked_sub(rank).map(Axis);
        let Some(axis) = axis.filter(|&axis| functions.len_of(axis) > 1) else { return Some(()) };
        let of = |sample: usize| {
            let entries = (0..functions.len_of(axis)).filter(|i| i / self.stride % batch == sample);
            functions.select(axis, &entries.collect_vec())
        };
        *functions = (0..batch).map(of).all_equal_value().ok()?;
        Some(())
    }
}
