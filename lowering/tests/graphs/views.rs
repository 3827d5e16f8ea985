//! Random slices, paddings, resizings, transpositions and reshapes.

use itertools::Itertools;
use network::source::NodeId;
use rand::seq::SliceRandom;

use super::Builder;

impl Builder {
    pub fn any_view(&mut self, x: NodeId) -> NodeId {
        let shape = self.shape(x);
        match self.between(0, 7) {
            0 | 1 => {
                let mut order = (0..shape.len()).collect_vec();
                order[1..].shuffle(&mut self.rng);
                self.transpose(x, &order)
            }
            2 => {
                let mut rest = self.elements(x);
                let mut sizes = vec![1];
                for _ in 0..self.between(0, 2) {
                    sizes.push(
                        self.pick(&(1..=rest).filter(|n| rest.is_multiple_of(*n)).collect_vec()),
                    );
                    rest /= sizes[sizes.len() - 1];
                }
                self.reshape(x, &[sizes, vec![rest]].concat())
            }
            3 if shape.len() == 4 && shape[1].is_multiple_of(2) => self.depth_to_space(x, [2, 1]),
            _ => {
                let axis = self.between(1, shape.len() - 1);
                self.any_selection(x, axis)
            }
        }
    }

    /// What a window may be able to take over.
    pub fn spatial_view(&mut self, x: NodeId) -> NodeId {
        (2..self.shape(x).len()).fold(x, |x, axis| self.any_selection(x, axis))
    }

    /// Each keeps an entry that is no padding.
    fn any_selection(&mut self, x: NodeId, axis: usize) -> NodeId {
        let size = self.shape(x)[axis];
        let (start, pads) = (self.between(0, size - 1), [0; 2].map(|_| self.between(0, 2)));
        match self.between(0, 8) {
            0 => {
                let end = self.between(start + 1, size);
                self.select(x, axis, start..end)
            }
            1 => self.select(x, axis, (0..size).step_by(2)),
            2 => self.select(x, axis, (0..size).rev()),
            3 => self.select(x, axis, (0..2 * size).map(|index| index / 2)),
            4 => self.select(x, axis, (0..2 * size - 1).map(|n| (n % 2 == 0).then_some(n / 2))),
            5 => self.select(x, axis, [start].into_iter().chain(0..size).chain([size - 1])),
            _ => self.pad(x, axis, pads),
        }
    }

    pub fn depth_to_space(&mut self, x: NodeId, [down, across]: [usize; 2]) -> NodeId {
        let [_, channels, rows, columns] = self.shape(x)[..] else { panic!("an image") };
        let channels = channels / down / across;
        let blocks = self.reshape(x, &[1, channels, down, across, rows, columns]);
        let blocks = self.transpose(blocks, &[0, 1, 4, 2, 5, 3]);
        self.reshape(blocks, &[1, channels, rows * down, columns * across])
    }
}
