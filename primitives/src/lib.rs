//! Hardware building blocks, each with its cost model.

mod resources;
mod technology;

pub use resources::Resources;
pub use technology::{BlockRam, Dsp, LutRam, Technology};
