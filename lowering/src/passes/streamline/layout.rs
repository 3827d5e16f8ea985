//! Rearrangements of row-major lists, and the axes by which a port states one.

use itertools::Itertools;
use ndarray::{ArrayViewD, IxDyn};

/// The elements in row-major order.
pub fn listed<T: Copy>(view: &ArrayViewD<T>) -> Vec<T> {
    let mut items = Vec::with_capacity(view.len());
    // Many times faster than `collect`, which steps through every axis for each element.
    view.iter().for_each(|&item| items.push(item));
    items
}

pub fn transposed<T: Copy>(items: &[T], shape: &[usize], permutation: &[usize]) -> Vec<T> {
    let view = ArrayViewD::from_shape(IxDyn(shape), items).expect("an item for each element");
    listed(&view.permuted_axes(permutation))
}

pub fn permuted<T: Clone>(items: &[T], permutation: &[usize]) -> Vec<T> {
    permutation.iter().map(|&index| items[index].clone()).collect()
}

pub fn inverse(permutation: &[usize]) -> Vec<usize> {
    (0..permutation.len()).sorted_by_key(|&index| permutation[index]).collect()
}

/// The permutation that makes one axis the last.
pub fn moving_last(axis: usize, rank: usize) -> Vec<usize> {
    (0..rank).filter(|&other| other != axis).chain([axis]).collect()
}

/// How far apart the neighbours along an axis lie.
pub fn stride(shape: &[usize], axis: usize) -> usize {
    shape[axis + 1..].iter().product()
}

pub fn counting(count: usize) -> Vec<u32> {
    (0..count as u32).collect()
}

/// A port's `(shape, order)` for elements that are sent at these places. The shape is `own` if a
/// transposition of that gives the stream's order. Otherwise, as after a flatten, it is the same
/// elements in the same row-major order with their axes apart again.
pub fn port_axes(places: &[u32], own: &[usize]) -> Option<(Vec<usize>, Vec<usize>)> {
    let with_order = |shape: Vec<usize>| order_of(places, &shape).map(|order| (shape, order));
    with_order(own.to_vec()).or_else(|| with_order(runs(places)))
}

/// The transposition of `shape` that lists the places in rising order, if there is one.
fn order_of(places: &[u32], shape: &[usize]) -> Option<Vec<usize>> {
    if shape.iter().product::<usize>() != places.len() {
        return None;
    }
    // Axes of size 1 can go anywhere, so they stay where they are.
    let long = (0..shape.len()).filter(|&axis| shape[axis] > 1).collect_vec();
    let slowest_first = long.iter().sorted_by_key(|&&axis| places[stride(shape, axis)]).rev();
    let mut order = (0..shape.len()).collect_vec();
    for (&slot, &axis) in long.iter().zip(slowest_first) {
        order[slot] = axis;
    }
    transposed(places, shape, &order).is_sorted().then_some(order)
}

/// The sizes of the nested, evenly strided runs in which the places begin, outermost first.
fn runs(places: &[u32]) -> Vec<usize> {
    let mut places = places.iter().map(|&place| i64::from(place)).collect_vec();
    let mut sizes = Vec::new();
    while let [first, second, ..] = places[..] {
        let even = places.windows(2).take_while(|pair| pair[1] - pair[0] == second - first);
        let size = even.count() + 1;
        places = places.into_iter().step_by(size).collect();
        sizes.insert(0, size);
    }
    sizes
}
