//! The register map. The hardware, both drivers and the manual's test all read it from here.

use serde::Serialize;

/// A register of 32 bits on the wrapper's AXI-Lite port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Register {
    pub name: &'static str,
    /// In bytes.
    pub offset: usize,
    pub writable: bool,
    pub meaning: &'static str,
    /// From bit 0 up. A register without any holds one number.
    pub flags: &'static [Flag],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Flag {
    pub name: &'static str,
    pub meaning: &'static str,
}

impl Register {
    pub const BITS: usize = 32;
    pub const ALL: [Self; 8] =
        [HASH, CONTROL, STATUS, ERRORS, BATCH, FRAMES_IN, FRAMES_OUT, CYCLES];

    const fn read_only(name: &'static str, offset: usize, meaning: &'static str) -> Self {
        Self { name, offset, writable: false, meaning, flags: &[] }
    }

    const fn writable(self) -> Self {
        Self { writable: true, ..self }
    }

    const fn with(self, flags: &'static [Flag]) -> Self {
        Self { flags, ..self }
    }

    /// The bits that exist. The others read as zero.
    pub(super) fn width(self) -> usize {
        if self.flags.is_empty() { Self::BITS } else { self.flags.len() }
    }
}

pub const SOFT_RESET: Flag =
    Flag { name: "soft_reset", meaning: "holds the accelerator in reset until it is cleared" };
pub const BUSY: Flag = Flag { name: "busy", meaning: "a batch has begun and has not ended" };
pub const EARLY_TLAST: Flag =
    Flag { name: "early_tlast", meaning: "TLAST came before a batch's last word" };
pub const LATE_TLAST: Flag =
    Flag { name: "late_tlast", meaning: "a batch's last word had no TLAST" };
pub const MISSING_BYTES: Flag =
    Flag { name: "missing_bytes", meaning: "TKEEP was low on a byte before a frame's last code" };

pub const HASH: Register = Register::read_only("hash", 0x00, "tells this design from others");
pub const CONTROL: Register =
    Register::read_only("control", 0x04, "0 after reset").writable().with(&[SOFT_RESET]);
pub const STATUS: Register = Register::read_only("status", 0x08, "the present state").with(&[BUSY]);
pub const ERRORS: Register =
    Register::read_only("errors", 0x0c, "a flag stays set until 1 is written to it")
        .writable()
        .with(&[EARLY_TLAST, LATE_TLAST, MISSING_BYTES]);
pub const BATCH: Register =
    Register::read_only("batch", 0x10, "frames in a batch: 1 after reset, and 0 counts as 1")
        .writable();
pub const FRAMES_IN: Register = Register::read_only("frames_in", 0x14, "frames taken in");
pub const FRAMES_OUT: Register = Register::read_only("frames_out", 0x18, "frames computed");
pub const CYCLES: Register = Register::read_only("cycles", 0x1c, "clocks spent busy");
