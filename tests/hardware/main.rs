//! The emitted Verilog, in a simulator, against the integer reference and the source graph.

mod faults;
mod harness;
mod netlist;
mod properties;
mod random;
mod synthesis;
