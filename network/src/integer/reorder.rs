//! Any rearrangement of a frame's codes, as a few short tables.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Shape;

/// Copies codes to new places: a transposition, a crop, a padding, a repetition, or all at once.
///
/// The result's codes are counted by nested loops, one for each of `axes`, outermost first. A code
/// comes from the operand's place that the loops' entries add up to, or is `fill` if any is absent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reorder {
    pub frame: Shape,
    pub axes: Vec<Vec<Option<u32>>>,
    pub fill: i64,
}

impl Reorder {
    /// From the operand's place for each code of the result.
    pub fn new(frame: Shape, places: Vec<Option<u32>>, fill: i64) -> Self {
        Self { frame, axes: factorise(places), fill }
    }

    /// The operand's place for each code of the result.
    pub fn places(&self) -> Vec<Option<u32>> {
        self.axes.iter().fold(vec![Some(0)], |outer, axis| {
            let sums =
                outer.iter().flat_map(|a| axis.iter().map(move |b| (*a)?.checked_add((*b)?)));
            sums.collect()
        })
    }
}

/// Tables that add up to these places, outermost first, each as short as can be.
pub fn factorise(mut places: Vec<Option<u32>>) -> Vec<Vec<Option<u32>>> {
    let mut axes = Vec::new();
    loop {
        let count = places.len();
        let small = (2..=count.isqrt()).filter(|size| count.is_multiple_of(*size)).collect_vec();
        let mut sizes = small.iter().copied().chain(small.iter().rev().map(|size| count / size));
        let Some([inner, outer]) = sizes.find_map(|size| split(&places, size)) else { break };
        axes.push(inner);
        places = outer;
    }
    axes.push(places);
    axes.reverse();
    axes
}

/// The pattern that every run of `size` places repeats, and where each run begins.
fn split(places: &[Option<u32>], size: usize) -> Option<[Vec<Option<u32>>; 2]> {
    let start = |run: &[Option<u32>]| run.iter().flatten().min().copied();
    let (run, first) = places.chunks(size).find_map(|run| Some((run, start(run)?)))?;
    let inner = run.iter().map(|place| place.map(|place| place - first)).collect_vec();
    let starts = places.chunks(size).map(|run| match start(run) {
        None => Some(None),
        Some(start) => {
            let relative = run.iter().map(|place| place.map(|place| place - start));
            relative.eq(inner.iter().copied()).then_some(Some(start))
        }
    });
    let outer = starts.collect::<Option<_>>()?;
    Some([inner, outer])
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::*;

    #[test]
    fn a_padded_and_mirrored_image_needs_a_table_for_each_axis() {
        let rows = [None, Some(4), Some(3), Some(2), Some(1), Some(0), None];
        let columns = [Some(0), Some(0), Some(1), Some(2), Some(2)];
        let places = iproduct!(rows, columns, 0..3).map(|(y, x, c)| Some((y? * 3 + x?) * 3 + c));
        let places = places.collect_vec();
        let reorder = Reorder::new(Shape { rows: 7, columns: 5, channels: 3 }, places.clone(), 0);
        assert_eq!(reorder.axes.iter().map(Vec::len).collect_vec(), [7, 5, 3]);
        assert_eq!(reorder.places(), places);
    }
}
