//! The host's end of the link's framing.

use boards::protocol::{ESCAPE, FLAG, FLIP, TRAILER};

/// A request as it goes on the line. The first flag ends any noise before it, and the last is sent
/// twice, so that losing one costs nothing.
pub fn frame(request: &[u8]) -> Vec<u8> {
    let mut line = vec![FLAG];
    for &byte in request {
        match byte {
            FLAG | ESCAPE => line.extend([ESCAPE, byte ^ FLIP]),
            _ => line.push(byte),
        }
    }
    line.extend([FLAG; 2]);
    line
}

#[derive(Debug, PartialEq, Eq)]
pub struct Reply {
    pub results: Vec<u8>,
    /// The CRC of the request, as the board received it.
    pub echo: u32,
    pub hash: u32,
}

impl Reply {
    /// From the bytes between two flags. `None` if they are damaged.
    pub fn parse(line: &[u8]) -> Option<Self> {
        let (mut bytes, mut line) = (Vec::new(), line.iter());
        while let Some(&byte) = line.next() {
            bytes.push(if byte == ESCAPE { line.next()? ^ FLIP } else { byte });
        }
        let (results, trailer) = bytes.split_last_chunk::<TRAILER>()?;
        let word = |n: usize| u32::from_le_bytes(trailer.as_chunks().0[n]);
        let is_whole = crc32fast::hash(&bytes[..bytes.len() - 4]) == word(2);
        is_whole.then(|| Self { results: results.to_vec(), echo: word(0), hash: word(1) })
    }
}
