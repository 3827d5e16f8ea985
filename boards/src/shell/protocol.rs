//! The packets on the serial line, which `docs/uart.md` describes. Both ends take them from here.

/// Ends a packet, and may also precede one.
pub const FLAG: u8 = 0x7e;
/// Goes before a byte that would be a `FLAG` or an `ESCAPE`, which is then XORed with `FLIP`.
pub const ESCAPE: u8 = 0x7d;
pub const FLIP: u8 = 0x20;
/// The bit of a request's first byte that resets the accelerator. The others number the request.
pub const RESTART: u8 = 1;
/// The most bytes of frames in a request: the board's buffer, one block RAM on every family.
pub const CAPACITY: usize = 512;
/// A reply ends in three 32-bit words: the request's CRC, the design's hash, and its own CRC.
pub const TRAILER: usize = 12;
