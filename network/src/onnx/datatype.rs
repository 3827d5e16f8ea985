//! ONNX's element types, and the finer ones with which FINN annotates float tensors.

use half::{bf16, f16};

use super::proto::DataType;
use crate::integer::Range;
use crate::{Diagnostic, Format};

/// The key of FINN's annotations.
pub const FINN_DATATYPE: &str = "finn_datatype";

impl DataType {
    pub fn from_code(code: i64) -> Result<Self, Diagnostic> {
        i32::try_from(code).ok().and_then(|code| Self::try_from(code).ok()).ok_or_else(|| {
            Diagnostic::new(
                format!("ONNX element type {code} is not supported"),
                "export the model with float32 tensors",
            )
        })
    }

    /// The bits that an element takes in a tensor's raw data.
    pub fn bits(self) -> u32 {
        match self {
            Self::Uint2 | Self::Int2 => 2,
            Self::Uint4 | Self::Int4 => 4,
            Self::Bool | Self::Uint8 | Self::Int8 => 8,
            Self::Uint16 | Self::Int16 | Self::Float16 | Self::Bfloat16 => 16,
            Self::Uint32 | Self::Int32 | Self::Float => 32,
            Self::Uint64 | Self::Int64 | Self::Double => 64,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Float | Self::Double | Self::Float16 | Self::Bfloat16)
    }

    /// The values of an integer type of up to 32 bits.
    pub fn range(self) -> Option<Range> {
        match self {
            Self::Bool => Some(Range::of_width(1, false)),
            Self::Uint2 | Self::Uint4 | Self::Uint8 | Self::Uint16 | Self::Uint32 => {
                Some(Range::of_width(self.bits(), false))
            }
            Self::Int2 | Self::Int4 | Self::Int8 | Self::Int16 | Self::Int32 => {
                Some(Range::of_width(self.bits(), true))
            }
            _ => None,
        }
    }

    /// The element whose bits are the low ones of `word`.
    pub fn decode(self, word: u64) -> f64 {
        let spare = u64::BITS - self.bits();
        match self {
            Self::Float => f32::from_bits(word as u32).into(),
            Self::Double => f64::from_bits(word),
            Self::Float16 => f16::from_bits(word as u16).into(),
            Self::Bfloat16 => bf16::from_bits(word as u16).into(),
            Self::Int2 | Self::Int4 | Self::Int8 | Self::Int16 | Self::Int32 | Self::Int64 => {
                ((word << spare) as i64 >> spare) as f64
            }
            _ => (word << spare >> spare) as f64,
        }
    }

    /// What is left of `x` once it is stored in an element.
    pub fn store(self, x: f64) -> f64 {
        match self {
            Self::Float => (x as f32).into(),
            Self::Double => x,
            Self::Float16 => f16::from_f64(x).into(),
            Self::Bfloat16 => bf16::from_f64(x).into(),
            // Kept, so that whatever reads the result refuses it.
            _ if !x.is_finite() => x,
            Self::Bool => (x != 0.0).into(),
            _ => self.decode(x as i64 as u64),
        }
    }
}

/// The format that FINN calls `name`; `None` for those that promise no particular values.
pub fn finn_format(name: &str) -> Result<Option<Format>, Diagnostic> {
    if name.starts_with("FLOAT") || name.starts_with("SCALEDINT") {
        return Ok(None);
    }
    parse_finn_format(name).map(Some).ok_or_else(|| {
        Diagnostic::new(
            format!("the datatype {name:?} is not supported"),
            "use BIPOLAR, BINARY, TERNARY, or INTn, UINTn or FIXED<n,i> with n up to 53",
        )
    })
}

fn parse_finn_format(name: &str) -> Option<Format> {
    let bits = |text: &str| text.trim().parse().ok().filter(|bits| (1..=53).contains(bits));
    if let Some(arguments) = name.strip_prefix("FIXED<") {
        let (total, whole) = arguments.strip_suffix('>')?.split_once(',')?;
        let (bits, whole) = (bits(total)?, whole.trim().parse::<i8>().ok()?);
        return Some(Format::Fixed { bits, fraction_bits: bits as i32 - i32::from(whole) });
    }
    let range = match (name, name.strip_prefix("UINT")) {
        ("BIPOLAR", _) => return Some(Format::Bipolar),
        ("BINARY", _) => Range::between(0, 1),
        ("TERNARY", _) => Range::between(-1, 1),
        (_, Some(width)) => Range::of_width(bits(width)?, false),
        (_, None) => Range::of_width(bits(name.strip_prefix("INT")?)?, true),
    };
    Some(Format::Integer(range))
}
