//! The `hdlgen` command, run as a user runs it, on a copy of the bundled example.

mod board;
mod emit;
mod errors;
mod project;
mod run;
mod sim;
mod stored;
