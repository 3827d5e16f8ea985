//! The emitted Verilog, in a simulator, against the integer reference and the source graph.

mod coverage;
mod faults;
#[path = "../../lowering/tests/graphs/mod.rs"]
mod graphs;
mod harness;
mod netlist;
mod properties;
mod random;
mod synthesis;
