//! Sizes past which a model is refused, before anything of that size is allocated.

use crate::Diagnostic;

/// Bytes in a model file.
pub const FILE_BYTES: u64 = 1 << 30;
/// Nodes in a model.
pub const NODES: usize = 1 << 16;
/// Axes of a tensor.
pub const RANK: usize = 8;
/// Elements of one tensor, constant or not.
pub const ELEMENTS: usize = 1 << 25;
/// Elements of all of a model's constants, folded ones included.
pub const CONSTANT_ELEMENTS: usize = 1 << 28;
/// Values that one layer's windows gather from a frame.
pub const GATHERED: usize = 1 << 28;
/// Channels of a stream, and distinct parameters of an element-wise operation.
pub const CHANNELS: usize = 1 << 20;
/// Values under one softmax. Beyond it, the least winner is too small to be told from a loser.
pub const SOFTMAX_VALUES: usize = 1 << 14;
/// Magnitude of a code or a sum: float64 holds every integer up to here.
pub const CODE: i64 = 1 << 53;

/// The product of `sizes`, unless it is over `limit`. A zero does not excuse its neighbours.
pub fn product(sizes: &[usize], limit: usize) -> Option<usize> {
    let bound = sizes.iter().try_fold(1_usize, |product, &size| product.checked_mul(size.max(1)));
    bound.filter(|&bound| bound <= limit).map(|_| sizes.iter().product())
}

/// How many elements a tensor of this shape holds.
pub fn elements(shape: &[usize]) -> Result<usize, Diagnostic> {
    if shape.len() > RANK {
        return Err(exceeded(format!("a tensor of {} axes", shape.len()), RANK, "axes"));
    }
    product(shape, ELEMENTS)
        .ok_or_else(|| exceeded(format!("a tensor of shape {shape:?}"), ELEMENTS, "elements"))
}

pub fn exceeded(what: impl AsRef<str>, limit: impl std::fmt::Display, unit: &str) -> Diagnostic {
    Diagnostic::new(
        format!("{} is over the limit of {limit} {unit}", what.as_ref()),
        "make the model or its input smaller; if it is small already, the file is damaged",
    )
}
