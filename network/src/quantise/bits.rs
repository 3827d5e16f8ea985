//! The widths that a user asks for.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, de};

/// Written `8` for both, or `w4a8`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bits {
    pub weights: u32,
    /// Of the values that a layer reads.
    pub activations: u32,
}

impl Bits {
    pub const WIDEST: u32 = 16;
    pub const WIDTHS: RangeInclusive<u32> = 2..=Self::WIDEST;

    pub const fn both(bits: u32) -> Self {
        Self { weights: bits, activations: bits }
    }

    pub fn is_valid(self) -> bool {
        [self.weights, self.activations].iter().all(|bits| Self::WIDTHS.contains(bits))
    }

    /// The activations' width with some bits to spare, as far as a DSP block takes them.
    pub(super) fn plus(self, spare: u32) -> u32 {
        (self.activations + spare).min(Self::WIDEST)
    }
}

impl Default for Bits {
    fn default() -> Self {
        Self::both(8)
    }
}

impl FromStr for Bits {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.to_lowercase();
        let pair = lower.strip_prefix('w').and_then(|rest| rest.split_once('a'));
        let (weights, activations) = pair.unwrap_or((text, text));
        let widths = weights.parse().ok().zip(activations.parse().ok());
        let bits = widths.map(|(weights, activations)| Self { weights, activations });
        bits.filter(|bits| bits.is_valid()).ok_or(format!(
            "expected a width from 2 to 16, or one each for weights and activations as in w4a8, \
             found {text}"
        ))
    }
}

impl fmt::Display for Bits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "w{}a{}", self.weights, self.activations)
    }
}

impl<'de> Deserialize<'de> for Bits {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a width such as 8 or \"w4a8\"")]
        enum Written {
            Number(i64),
            Text(String),
        }
        match Written::deserialize(deserializer)? {
            Written::Number(bits) => bits.to_string().parse(),
            Written::Text(text) => text.parse(),
        }
        .map_err(de::Error::custom)
    }
}
