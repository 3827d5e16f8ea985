//! Devices and boards as data, and the shells that join a design to them.

mod board;
mod catalogue;
mod core;
mod dma;
mod family;
mod words;

pub use self::core::{Core, CorePort};

pub use board::{Board, Nextpnr, Pins, Processor, Vivado};
pub use catalogue::{UnknownBoard, all, find, source};
pub use dma::{Dma, Flag, Register};
pub use family::Family;
pub use words::Words;
