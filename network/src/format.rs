//! Number formats, as users name them.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::integer::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// -1 or +1.
    Bipolar,
    Integer(Range),
    /// A two's-complement code times `2^-fraction_bits`.
    Fixed {
        bits: u32,
        fraction_bits: i32,
    },
}

impl Format {
    /// The codes that stand for this format's values.
    pub fn codes(self) -> Range {
        match self {
            Self::Bipolar => Range::of_width(1, false),
            Self::Integer(range) => range,
            Self::Fixed { bits, .. } => Range::of_width(bits, true),
        }
    }

    /// The `(scale, offset)` for which `value = scale * code + offset`.
    pub fn decoding(self) -> (f64, f64) {
        match self {
            Self::Bipolar => (2.0, -1.0),
            Self::Integer(_) => (1.0, 0.0),
            Self::Fixed { fraction_bits, .. } => (2_f64.powi(-fraction_bits), 0.0),
        }
    }

    pub fn holds(self, value: f64) -> bool {
        let (scale, offset) = self.decoding();
        let code = (value - offset) / scale;
        code.fract() == 0.0 && self.codes().holds(code as i64)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Bipolar => write!(f, "bipolar"),
            Self::Integer(Range { min: -1, max: 1 }) => write!(f, "ternary"),
            Self::Integer(range) if range.min < 0 => write!(f, "int{}", range.width()),
            Self::Integer(range) => write!(f, "uint{}", range.width()),
            Self::Fixed { bits, fraction_bits } => {
                write!(f, "fixed<{bits},{}>", bits as i32 - fraction_bits)
            }
        }
    }
}

impl Serialize for Format {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
