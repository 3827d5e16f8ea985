//! The order and the frame for a tensor that is free to take any: an input, which the host
//! arranges, or a dense layer's result, whose rows can be permuted.

use std::collections::{BTreeSet, VecDeque};

use network::Network;
use network::integer::Shape;
use network::source::{self, Op as Source};

use super::layout::{Layout, Scan};

/// The arrangement that the next layers on a tensor need. A dense layer on a single vector takes
/// any order, so it counts only if there is no other.
pub fn wanted(network: &Network, tensor: source::NodeId) -> Option<(Layout, Shape)> {
    let shape = &network[tensor].shape;
    let mut fallback = None;
    let mut seen = BTreeSet::new();
    // Each view holds the row-major indices of the tensor's own elements.
    let mut views = VecDeque::from([(tensor, Layout::row_major(shape))]);
    while let Some((id, view)) = views.pop_front() {
        for reader in network.readers(id).into_iter().filter(|&reader| seen.insert(reader)) {
            let (layout, frame) = match &network[reader].op {
                Source::Conv(_) | Source::MaxPool(_) => image(view.shape()),
                Source::Dense(weights) if weights.dim().1 < view.places.len() => {
                    channels_last(view.shape())
                }
                Source::Dense(_) => {
                    fallback = Some(vector(shape));
                    continue;
                }
                op => {
                    views.push_back((reader, after(op, &view)));
                    continue;
                }
            };
            let mut places = vec![0; view.places.len()];
            for (&element, &place) in view.places.iter().zip(&layout.places) {
                places[element as usize] = place;
            }
            return Some((Layout::from_places(shape, places), frame));
        }
    }
    fallback
}

fn after(op: &Source, view: &Layout) -> Layout {
    match op {
        Source::Reshape(shape) => view.reshaped(shape),
        Source::Transpose(axes) => view.transposed(axes),
        _ => view.clone(),
    }
}

/// For an input on which no layer has a claim: an image if it looks like one.
pub fn plain(shape: &[usize]) -> (Layout, Shape) {
    match shape {
        [1, _, _] | [1, _, _, _] => image(shape),
        _ => vector(shape),
    }
}

/// A single column is sent as a single row, which needs no line buffer.
pub fn image(shape: &[usize]) -> (Layout, Shape) {
    let (layout, mut frame) = Layout::image(
        shape,
        if matches!(shape, [_, _, _, 1]) { Scan::ByColumns } else { Scan::ByRows },
    );
    frame.rows *= shape[0];
    (layout, frame)
}

/// One pixel, whose channels are the elements in row-major order.
fn vector(shape: &[usize]) -> (Layout, Shape) {
    (Layout::row_major(shape), Shape { rows: 1, columns: 1, channels: shape.iter().product() })
}

/// A pixel for each vector along the last axis, so that a window may follow.
pub fn channels_last(shape: &[usize]) -> (Layout, Shape) {
    let (pixels, channels) = (&shape[..shape.len() - 1], shape[shape.len() - 1]);
    let columns = pixels.iter().copied().rfind(|&size| size > 1).unwrap_or(1);
    let rows = pixels.iter().product::<usize>() / columns;
    (Layout::row_major(shape), Shape { rows, columns, channels })
}
