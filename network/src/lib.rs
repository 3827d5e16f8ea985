//! Network graphs, their importers and their reference interpreters.

mod diagnostic;
pub mod integer;
pub mod samples;
pub mod scalar;

pub use diagnostic::{Diagnostic, Diagnostics};
