//! AXI-Stream glue. Each module takes beats on `s` and offers them on `m`.

mod converter;
mod feedback;
mod fifo;
mod fork;
mod port;
mod slice;

pub use converter::Converter;
pub use feedback::Feedback;
pub use fifo::Fifo;
pub use fork::Fork;
pub use port::Port;
pub use slice::RegisterSlice;
