//! How integers, and tensors of them, lie on wires.

use std::fmt;

use hdl::{Size, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Format {
    pub bits: usize,
    pub signed: bool,
}

impl Format {
    pub fn unsigned(bits: usize) -> Self {
        Self { bits, signed: false }
    }

    /// The narrowest format that holds `min..=max`.
    pub fn covering(min: impl Into<i128>, max: impl Into<i128>) -> Self {
        let (min, max) = (min.into(), max.into());
        let magnitude = max.max(!min).max(0);
        let bits = (i128::BITS - magnitude.leading_zeros()) as usize + usize::from(min < 0);
        Self { bits: bits.max(1), signed: min < 0 }
    }

    pub fn min(self) -> i128 {
        if self.signed { -(1 << (self.bits - 1)) } else { 0 }
    }

    pub fn max(self) -> i128 {
        self.min() + (1 << self.bits) - 1
    }

    /// The narrowest format that holds both this one's values and `value`.
    #[must_use]
    pub fn including(self, value: impl Into<i128>) -> Self {
        let value = value.into();
        Self::covering(self.min().min(value), self.max().max(value))
    }

    #[must_use]
    pub fn union(self, other: Self) -> Self {
        self.including(other.min()).including(other.max())
    }

    /// The value of this format that equals `value` modulo `2^bits`.
    pub fn wrap(self, value: i128) -> i128 {
        (value - self.min()).rem_euclid(1 << self.bits) + self.min()
    }

    pub(crate) fn ty(self) -> Type {
        Type { width: Size::from(self.bits), signed: self.signed }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}int{}", if self.signed { "" } else { "u" }, self.bits)
    }
}

/// A tensor as a stream of beats.
///
/// Each row is sent in groups of `pixel_lanes` columns. Such a group is a *vector*, and is sent in
/// beats of `channel_lanes` channels for each of its pixels, the first pixel lowest. Lanes past the
/// end of a row hold some legal code; lanes past the last channel may hold anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    pub rows: usize,
    pub columns: usize,
    pub channels: usize,
    pub pixel_lanes: usize,
    pub channel_lanes: usize,
    pub format: Format,
}

impl Layout {
    pub fn vectors_per_row(self) -> usize {
        self.columns.div_ceil(self.pixel_lanes)
    }

    pub fn vectors(self) -> usize {
        self.rows * self.vectors_per_row()
    }

    pub fn beats_per_vector(self) -> usize {
        self.channels.div_ceil(self.channel_lanes)
    }

    pub fn beats(self) -> usize {
        self.vectors() * self.beats_per_vector()
    }

    pub fn lanes(self) -> usize {
        self.pixel_lanes * self.channel_lanes
    }

    pub fn beat_bits(self) -> usize {
        self.lanes() * self.format.bits
    }

    /// How many channel lanes of a vector's last beat hold channels.
    pub fn last_lanes(self) -> usize {
        self.channels - (self.beats_per_vector() - 1) * self.channel_lanes
    }

    /// What one beat holds, in words.
    pub fn beat(self) -> String {
        let channels = counted(self.channel_lanes, "channel");
        match self.pixel_lanes {
            1 => format!("{channels} of {}", self.format),
            pixels => format!("{pixels} pixels x {channels} of {}", self.format),
        }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.rows, self.columns) {
            (1, 1) => {}
            (1, columns) => write!(f, "{columns} pixels x ")?,
            (rows, columns) => write!(f, "{rows} x {columns} pixels x ")?,
        }
        write!(f, "{}; a beat is {}", counted(self.channels, "channel"), self.beat())
    }
}

/// "1 clock", "2 clocks".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
