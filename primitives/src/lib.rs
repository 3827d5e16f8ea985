//! Hardware building blocks, each with its cost model.
//!
//! A primitive is a struct of parameters with `build`, which describes its module, `cost`, and,
//! if it is a pipeline, `latency`. Those in [`stream`] speak AXI-Stream. The rest make up a layer:
//! they have no enable, and run freely once the [`Sequencer`] has started a step.

pub mod array;
mod block;
mod combiner;
mod format;
mod inlet;
mod parts;
mod picker;
mod reducer;
mod rescale;
mod resources;
mod rota;
mod sequencer;
mod serialiser;
mod shuffler;
mod site;
pub mod stream;
mod table;
mod technology;
mod thresholds;
pub mod window;

pub use block::Block;
pub use combiner::{Combiner, Join};
pub use format::{Format, Layout, counted};
pub use inlet::Inlet;
pub use parts::conform::widen;
pub use parts::counter::Counter;
pub use picker::Picker;
pub use reducer::{Fold, Reducer};
pub use rescale::{Line, Rescale, Ties};
pub use resources::Resources;
pub use rota::Rota;
pub use sequencer::{Results, Sequencer};
pub use serialiser::Serialiser;
pub use shuffler::{Route, Shuffler};
pub use site::Site;
pub use table::Table;
pub use technology::{BlockRam, Dsp, LutRam, Target, Technology};
pub use thresholds::Thresholds;
