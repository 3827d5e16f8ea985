//! Devices and boards as data, and the shells that join a design to them.

mod board;
mod catalogue;
mod core;
mod dma;
mod family;
mod pll;
mod shell;
mod words;

pub use self::core::{Core, CorePort};

pub use board::{Board, Nextpnr, Pins, Processor, Vivado};
pub use catalogue::{UnknownBoard, all, find, source};
pub use dma::{Dma, Flag, Register};
pub use family::Family;
pub use shell::{Shell, protocol};
pub use words::Words;

/// Why a board cannot do what was asked, and what it can.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Refusal {
    pub cause: String,
    pub help: String,
}
