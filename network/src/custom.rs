//! An operator that a user of the library implements.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::integer::Range;

/// Fills one pixel's output codes from its input codes.
pub type CustomFunction = Arc<dyn Fn(&[i64], &mut [i64]) + Send + Sync>;

/// A function from each pixel's channels, which are a tensor's second axis, to new ones.
#[derive(Clone, Serialize, Deserialize)]
pub struct Custom {
    /// What the model calls this kind of node.
    pub operator: String,
    /// Values are rounded to the nearest of these codes, ties to even, and clamped.
    pub input: Channels,
    pub output: Channels,
    /// A design folder cannot store it.
    #[serde(skip)]
    pub reference: Option<CustomFunction>,
}

/// One pixel's codes, each of which stands for `scale` times itself.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Channels {
    pub count: usize,
    pub codes: Range,
    pub scale: f64,
}

impl Custom {
    /// # Panics
    /// Without a reference, which both graphs' verifiers demand.
    pub fn apply(&self, input: &[i64], output: &mut [i64]) {
        self.reference.as_ref().expect("a verified custom layer has a reference")(input, output);
    }
}

impl fmt::Debug for Custom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Custom({:?}, {:?} to {:?})", self.operator, self.input, self.output)
    }
}
