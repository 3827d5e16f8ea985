//! The `hdlgen` command, run as a user runs it, on a copy of the bundled example.

mod board;
mod emit;
mod errors;
mod eval;
mod project;
mod quantise;
mod run;
mod samples;
mod sim;
mod stored;
