//! The DMA wrapper and the drivers. The test benches are cocotb's, in `bench/`.

mod harness;
mod manual;
mod models;
mod packing;
mod public;

mod wrapper;
