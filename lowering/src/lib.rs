//! From a network to a hardware plan, and from the plan to a netlist.

mod passes;
mod request;
mod summary;

pub use passes::{PASSES, Pass, lower, lower_through};
pub use request::{Datapath, Goal, LayerOptions, MemoryKind, Request};
pub use summary::{Estimate, LayerSummary, Parallelism, Probe, StreamPort, Summary};
