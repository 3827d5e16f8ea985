//! Network graphs, their importers and their reference interpreters.

mod custom;
mod diagnostic;
mod dump;
mod format;
pub mod grid;
mod import;
pub mod integer;
pub mod keras;
pub mod limits;
pub mod onnx;
pub mod quantise;
pub mod samples;
pub mod scalar;
pub mod source;
mod tensorflow;
pub mod tflite;

pub use custom::{Channels, Custom, CustomFunction};
pub use diagnostic::{Diagnostic, Diagnostics};
pub use format::Format;
pub use import::{ImportSettings, import};
pub use source::Network;
