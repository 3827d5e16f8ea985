//! A typed netlist builder and its Verilog printer.
//!
//! Widths and signs are run-time values. Nothing is extended or truncated implicitly, and
//! [`Builder::finish`] refuses a module with a width or connection mistake.
//!
//! ```
//! use hdlgen_hdl::{Builder, print};
//!
//! let mut m = Builder::new("blink", "Counts the clocks on which `enable` is high.");
//! let enable = m.input("enable", 1);
//! let count = m.output("count", 8);
//! m.register(&count).reset(0).when(&enable, &count + 1);
//! let files = print(&m.finish()?)?;
//! assert!(files[0].text.contains("if (enable) count <= count + 1'b1;"));
//! # Ok::<(), hdlgen_hdl::Error>(())
//! ```

mod bridge;
mod builder;
mod check;
mod expr;
mod external;
mod module;
mod names;
mod ops;
mod print;
mod size;
mod stream;

pub use bridge::bridge;
pub use builder::Builder;
pub use expr::{Expr, Type, cat};
pub use external::Setting;
pub use module::{Connection, Memory, Module, Storage, Terminal, Word};
pub use names::identifier;
pub use ops::Operand;
pub use print::{File, print};
pub use rust_hdl_core::prelude::Block as RustHdlBlock;
pub use size::{Size, bits_for};
pub use stream::Stream;

/// A mistake in the description of a module.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("module {module}: {mistake}")]
pub struct Error {
    pub module: String,
    pub mistake: String,
}

pub type Result<T> = std::result::Result<T, Error>;
