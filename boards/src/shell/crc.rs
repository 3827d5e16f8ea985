//! The CRC-32 of Ethernet and zlib, a bit a clock.

use rust_hdl_core::prelude::*;
use rust_hdl_widgets::prelude::*;

#[derive(LogicBlock, Default)]
pub struct Crc32 {
    pub clock: Signal<In, Clock>,
    pub clear: Signal<In, Bit>,
    pub data: Signal<In, Bits<8>>,
    pub valid: Signal<In, Bit>,
    /// High for eight clocks after each byte. Until it falls, `sum` is unfinished.
    pub busy: Signal<Out, Bit>,
    pub sum: Signal<Out, Bits<32>>,
    /// The complement of the usual register, which is the sum itself and starts from zero.
    state: DFF<Bits<32>>,
    pending: DFF<Bits<8>>,
    /// A one for each bit that is pending.
    turns: DFF<Bits<8>>,
}

impl Logic for Crc32 {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, state, pending, turns);
        self.busy.next = self.turns.q.val().get_bit(0);
        self.sum.next = self.state.q.val();
        self.pending.d.next = self.pending.q.val() >> 1;
        self.turns.d.next = self.turns.q.val() >> 1;
        if self.clear.val() {
            self.state.d.next = 0.into();
            self.turns.d.next = 0.into();
        } else if self.turns.q.val().get_bit(0) {
            // The polynomial is 0xedb88320, whose top bit cancels the one that is shifted in.
            self.state.d.next = !((!self.state.q.val()) >> 1);
            if self.state.q.val().get_bit(0) == self.pending.q.val().get_bit(0) {
                self.state.d.next = (self.state.q.val() >> 1) ^ 0x6db8_8320;
            }
        }
        if self.valid.val() {
            self.pending.d.next = self.data.val();
            self.turns.d.next = 0xff.into();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tick(crc: &mut Crc32) {
        for level in [false, true] {
            crc.clock.next = Clock { clk: level };
            assert!(simulate(crc, 100));
        }
    }

    #[test]
    fn the_check_value_is_the_standard_one() {
        let mut crc = Crc32::default();
        crc.connect_all();
        for byte in *b"123456789" {
            (crc.data.next, crc.valid.next) = (bits(byte.into()), true);
            tick(&mut crc);
            crc.valid.next = false;
            (0..8).for_each(|_| tick(&mut crc));
            assert!(!crc.busy.val());
        }
        assert_eq!(crc.sum.val().to_u32(), 0xcbf4_3926);
    }
}
