//! Network graphs, their importers and their reference interpreters.

mod diagnostic;
mod dump;
mod format;
pub mod grid;
pub mod integer;
pub mod limits;
pub mod onnx;
pub mod samples;
pub mod scalar;
pub mod source;

pub use diagnostic::{Diagnostic, Diagnostics};
pub use format::Format;
pub use onnx::import_file as import;
pub use source::Network;
