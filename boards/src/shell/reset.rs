//! The board's reset: from power-on, from a button, and from a PLL that is not locked.

use rust_hdl_core::prelude::*;
use rust_hdl_widgets::prelude::*;

/// Holds `released` low until `steady` has been high for 1,024 clocks. An iCE40's block RAMs read
/// as zero for their first few microseconds.
#[derive(LogicBlock, Default)]
pub struct Reset {
    pub clock: Signal<In, Clock>,
    /// Asynchronous.
    pub steady: Signal<In, Bit>,
    pub released: Signal<Out, Bit>,
    settling: DFF<Bit>,
    settled: DFF<Bit>,
    waited: DFF<Bits<11>>,
}

impl Logic for Reset {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, settling, settled, waited);
        self.settling.d.next = self.steady.val();
        self.settled.d.next = self.settling.q.val();
        self.released.next = self.waited.q.val().get_bit(10);
        if !self.settled.q.val() {
            self.waited.d.next = 0.into();
        } else if !self.waited.q.val().get_bit(10) {
            self.waited.d.next = self.waited.q.val() + 1;
        }
    }
}
