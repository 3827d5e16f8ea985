//! Pieces of logic that several primitives describe inside their own modules.

pub mod channelwise;
pub mod conform;
pub mod counter;
pub mod memory;
pub mod multiplier;
pub mod rom;
pub mod shifter;
pub mod tree;
