//! From a network to a hardware plan, and from the plan to a netlist.

mod activation;
mod latency;
mod layer;

mod passes;
mod plan;
mod planner;
mod request;
mod schedule;
mod stage;
mod stitch;
mod summary;

pub use passes::*;
pub use plan::{Blocks, Plan, plan, plan_with};
pub use primitives::Block;
pub use request::{Datapath, Goal, LayerOptions, MemoryKind, Request};
pub use stitch::Hardware;
pub use summary::{Estimate, LayerSummary, Parallelism, Probe, StreamPort, Summary};
