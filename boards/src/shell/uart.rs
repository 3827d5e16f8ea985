//! The two halves of a UART: 8 data bits, no parity, one stop bit.
//!
//! Registers hold the line inverted, so that it is idle from the moment that the FPGA starts.

use rust_hdl_core::prelude::*;
use rust_hdl_widgets::prelude::*;

/// Times the bits of one byte.
#[derive(LogicBlock)]
struct Pacer {
    pub clock: Signal<In, Clock>,
    pub running: Signal<In, Bit>,
    /// High for the last clock of each bit.
    pub tick: Signal<Out, Bit>,
    /// Ticks since `running` rose.
    pub place: Signal<Out, Bits<4>>,
    first: Constant<Bits<16>>,
    period: Constant<Bits<16>>,
    /// It counts up: a reload that sets some bits and clears others breaks an iCE40's carry chain.
    count: DFF<Bits<16>>,
    due: DFF<Bit>,
    ticks: DFF<Bits<4>>,
}

impl Pacer {
    /// The first tick ends clock `first`, and the others follow every `period`. Both are 2 or more.
    fn new(first: u16, period: u16) -> Self {
        let constant = |clocks: u16| Constant::new(bits(u64::from(clocks) - 2));
        Self {
            clock: Signal::default(),
            running: Signal::default(),
            tick: Signal::default(),
            place: Signal::default(),
            first: constant(first),
            period: constant(period),
            count: DFF::default(),
            due: DFF::default(),
            ticks: DFF::default(),
        }
    }
}

impl Logic for Pacer {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, count, due, ticks);
        self.tick.next = self.due.q.val();
        self.place.next = self.ticks.q.val();
        if self.ticks.q.val().any() {
            self.due.d.next = self.count.q.val() == self.period.val();
        } else {
            self.due.d.next = self.count.q.val() == self.first.val();
        }
        self.count.d.next = self.count.q.val() + 1;
        if self.due.q.val() {
            self.count.d.next = 0.into();
            self.ticks.d.next = self.ticks.q.val() + 1;
        }
        if !self.running.val() {
            self.count.d.next = 0.into();
            self.ticks.d.next = 0.into();
            self.due.d.next = false;
        }
    }
}

#[derive(LogicBlock)]
pub struct Receiver {
    pub clock: Signal<In, Clock>,
    pub aresetn: Signal<In, Bit>,
    pub line: Signal<In, Bit>,
    pub data: Signal<Out, Bits<8>>,
    /// High for one clock, in the middle of a good stop bit. `data` then holds for a bit's time.
    pub valid: Signal<Out, Bit>,
    pacer: Pacer,
    settling: DFF<Bit>,
    low: DFF<Bit>,
    busy: DFF<Bit>,
    shifted: DFF<Bits<8>>,
    done: DFF<Bit>,
}

impl Receiver {
    pub fn new(clocks_per_bit: u16) -> Self {
        Self {
            clock: Signal::default(),
            aresetn: Signal::default(),
            line: Signal::default(),
            data: Signal::default(),
            valid: Signal::default(),
            pacer: Pacer::new(clocks_per_bit / 2, clocks_per_bit),
            settling: DFF::default(),
            low: DFF::default(),
            busy: DFF::default(),
            shifted: DFF::default(),
            done: DFF::default(),
        }
    }
}

impl Logic for Receiver {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, settling, low, busy, shifted, done);
        clock!(self, clock, pacer);
        self.settling.d.next = !self.line.val();
        self.low.d.next = self.settling.q.val();
        self.pacer.running.next = self.busy.q.val();
        self.data.next = self.shifted.q.val();
        self.valid.next = self.done.q.val();
        self.done.d.next = false;
        if !self.aresetn.val() {
            self.busy.d.next = false;
        } else if !self.busy.q.val() {
            self.busy.d.next = self.low.q.val();
        } else if self.pacer.tick.val() {
            if self.pacer.place.val() == 0 {
                // A start bit that has gone by its middle was a glitch.
                self.busy.d.next = self.low.q.val();
            } else if self.pacer.place.val() >= 9 {
                self.busy.d.next = false;
                self.done.d.next = !self.low.q.val();
            } else if self.low.q.val() {
                self.shifted.d.next = self.shifted.q.val() >> 1;
            } else {
                self.shifted.d.next = (self.shifted.q.val() >> 1) | 0x80;
            }
        }
    }
}

#[derive(LogicBlock)]
pub struct Transmitter {
    pub clock: Signal<In, Clock>,
    pub aresetn: Signal<In, Bit>,
    pub data: Signal<In, Bits<8>>,
    pub valid: Signal<In, Bit>,
    pub ready: Signal<Out, Bit>,
    pub line: Signal<Out, Bit>,
    pacer: Pacer,
    busy: DFF<Bit>,
    low: DFF<Bit>,
    shifted: DFF<Bits<8>>,
}

impl Transmitter {
    pub fn new(clocks_per_bit: u16) -> Self {
        Self {
            clock: Signal::default(),
            aresetn: Signal::default(),
            data: Signal::default(),
            valid: Signal::default(),
            ready: Signal::default(),
            line: Signal::default(),
            pacer: Pacer::new(clocks_per_bit, clocks_per_bit),
            busy: DFF::default(),
            low: DFF::default(),
            shifted: DFF::default(),
        }
    }
}

impl Logic for Transmitter {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, busy, low, shifted);
        clock!(self, clock, pacer);
        self.pacer.running.next = self.busy.q.val();
        self.ready.next = !self.busy.q.val();
        self.line.next = !self.low.q.val();
        if !self.aresetn.val() {
            self.busy.d.next = false;
            self.low.d.next = false;
        } else if !self.busy.q.val() {
            self.busy.d.next = self.valid.val();
            self.low.d.next = self.valid.val();
            self.shifted.d.next = self.data.val();
        } else if self.pacer.tick.val() {
            // Ones shift in behind the data, and make the stop bit.
            self.low.d.next = !self.shifted.q.val().get_bit(0);
            self.shifted.d.next = (self.shifted.q.val() >> 1) | 0x80;
            self.busy.d.next = self.pacer.place.val() < 9;
        }
    }
}
