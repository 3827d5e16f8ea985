//! Bytes to requests, and results to replies.

use rust_hdl_core::prelude::*;
use rust_hdl_widgets::prelude::*;

use super::crc::Crc32;
use super::protocol::{ESCAPE, FLAG, FLIP, RESTART};

fn byte(value: u8) -> Constant<Bits<8>> {
    Constant::new(bits(value.into()))
}

/// Takes the escapes out of a request, and sums what it hands on.
#[derive(LogicBlock)]
pub struct Listener {
    pub clock: Signal<In, Clock>,
    pub aresetn: Signal<In, Bit>,
    pub received: Signal<In, Bits<8>>,
    pub arrived: Signal<In, Bit>,
    pub data: Signal<Out, Bits<8>>,
    /// High for one clock. A byte that is not taken then is left out of `sum`, which tells the host.
    pub valid: Signal<Out, Bit>,
    pub ready: Signal<In, Bit>,
    /// High for one clock on a request's first byte, if that asks for it.
    pub restart: Signal<Out, Bit>,
    /// High for one clock at the end of a request. `sum` then holds until the next begins.
    pub ended: Signal<Out, Bit>,
    pub sum: Signal<Out, Bits<32>>,
    flag: Constant<Bits<8>>,
    escape: Constant<Bits<8>>,
    flip: Constant<Bits<8>>,
    restart_bit: Constant<Bits<8>>,
    crc: Crc32,
    escaped: DFF<Bit>,
    plain: DFF<Bits<8>>,
    fresh: DFF<Bit>,
    begun: DFF<Bit>,
    closed: DFF<Bit>,
}

impl Default for Listener {
    fn default() -> Self {
        Self {
            clock: Signal::default(),
            aresetn: Signal::default(),
            received: Signal::default(),
            arrived: Signal::default(),
            data: Signal::default(),
            valid: Signal::default(),
            ready: Signal::default(),
            restart: Signal::default(),
            ended: Signal::default(),
            sum: Signal::default(),
            flag: byte(FLAG),
            escape: byte(ESCAPE),
            flip: byte(FLIP),
            restart_bit: byte(RESTART),
            crc: Crc32::default(),
            escaped: DFF::default(),
            plain: DFF::default(),
            fresh: DFF::default(),
            begun: DFF::default(),
            closed: DFF::default(),
        }
    }
}

impl Logic for Listener {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, escaped, plain, fresh, begun, closed);
        clock!(self, clock, crc);
        self.data.next = self.plain.q.val();
        self.valid.next = self.fresh.q.val() & self.begun.q.val();
        self.restart.next = self.fresh.q.val()
            & !self.begun.q.val()
            & (self.plain.q.val() & self.restart_bit.val()).any();
        self.ended.next = self.closed.q.val();
        self.sum.next = self.crc.sum.val();
        self.crc.clear.next = self.fresh.q.val() & !self.begun.q.val();
        self.crc.data.next = self.plain.q.val();
        self.crc.valid.next = self.fresh.q.val() & (!self.begun.q.val() | self.ready.val());

        self.plain.d.next = self.received.val();
        if self.escaped.q.val() {
            self.plain.d.next = self.received.val() ^ self.flip.val();
        }
        self.begun.d.next = self.begun.q.val() | self.fresh.q.val();
        self.fresh.d.next = false;
        self.closed.d.next = false;
        if !self.aresetn.val() {
            self.escaped.d.next = false;
            self.begun.d.next = false;
        } else if self.arrived.val() {
            self.escaped.d.next = self.received.val() == self.escape.val();
            if self.received.val() == self.flag.val() {
                self.closed.d.next = self.begun.q.val();
                self.begun.d.next = false;
            } else {
                self.fresh.d.next = self.received.val() != self.escape.val();
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, LogicState)]
enum Part {
    Flag,
    Results,
    Echo,
    Hash,
    Sum,
}

/// Sends results as they come, and on `close` the words that end a reply.
#[derive(LogicBlock)]
pub struct Responder {
    pub clock: Signal<In, Clock>,
    pub aresetn: Signal<In, Bit>,
    pub data: Signal<In, Bits<8>>,
    pub valid: Signal<In, Bit>,
    pub ready: Signal<Out, Bit>,
    /// Taken on a clock with `ready` and without `valid`.
    pub close: Signal<In, Bit>,
    pub echo: Signal<In, Bits<32>>,
    pub sent: Signal<Out, Bits<8>>,
    pub sending: Signal<Out, Bit>,
    pub room: Signal<In, Bit>,
    flag: Constant<Bits<8>>,
    escape: Constant<Bits<8>>,
    flip: Constant<Bits<8>>,
    hash: Constant<Bits<32>>,
    crc: Crc32,
    part: DFF<Part>,
    /// The first bit of the next byte in a word.
    offset: DFF<Bits<5>>,
    held: DFF<Bits<8>>,
    stage: DFF<Stage>,
    is_free: Signal<Local, Bit>,
}

/// What is to be done with the byte that is held.
#[derive(Clone, Copy, Debug, PartialEq, LogicState)]
enum Stage {
    Empty,
    Examine,
    Escape,
    Offer,
}

impl Responder {
    pub fn new(hash: u32) -> Self {
        Self {
            clock: Signal::default(),
            aresetn: Signal::default(),
            data: Signal::default(),
            valid: Signal::default(),
            ready: Signal::default(),
            close: Signal::default(),
            echo: Signal::default(),
            sent: Signal::default(),
            sending: Signal::default(),
            room: Signal::default(),
            flag: byte(FLAG),
            escape: byte(ESCAPE),
            flip: byte(FLIP),
            hash: Constant::new(bits(hash.into())),
            crc: Crc32::default(),
            part: DFF::default(),
            offset: DFF::default(),
            held: DFF::default(),
            stage: DFF::default(),
            is_free: Signal::default(),
        }
    }
}

impl Logic for Responder {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, part, offset, held, stage);
        clock!(self, clock, crc);
        self.is_free.next = (self.stage.q.val() == Stage::Empty) & !self.crc.busy.val();
        self.ready.next = self.is_free.val() & (self.part.q.val() == Part::Results);
        self.crc.clear.next = self.part.q.val() == Part::Flag;
        self.crc.data.next = self.held.q.val();
        // `part` has moved on by now: the last byte to be summed is the one that started `Sum`.
        self.crc.valid.next = (self.stage.q.val() == Stage::Examine)
            & ((self.part.q.val() != Part::Sum) | !self.offset.q.val().any())
            & (self.part.q.val() != Part::Flag);

        if self.is_free.val() {
            self.stage.d.next = Stage::Examine;
            self.offset.d.next = self.offset.q.val() + 8;
            match self.part.q.val() {
                Part::Results => {
                    self.held.d.next = self.data.val();
                    self.offset.d.next = 0.into();
                    if !self.valid.val() {
                        self.stage.d.next = Stage::Empty;
                        if self.close.val() {
                            self.part.d.next = Part::Echo;
                        }
                    }
                }
                Part::Echo => {
                    self.held.d.next = self.echo.val().get_bits::<8>(self.offset.q.val().index());
                    if self.offset.q.val() >= 24 {
                        self.part.d.next = Part::Hash;
                    }
                }
                Part::Hash => {
                    self.held.d.next = self.hash.val().get_bits::<8>(self.offset.q.val().index());
                    if self.offset.q.val() >= 24 {
                        self.part.d.next = Part::Sum;
                    }
                }
                Part::Sum => {
                    self.held.d.next =
                        self.crc.sum.val().get_bits::<8>(self.offset.q.val().index());
                    if self.offset.q.val() >= 24 {
                        self.part.d.next = Part::Flag;
                    }
                }
                _ => {
                    self.held.d.next = self.flag.val();
                    self.stage.d.next = Stage::Offer;
                    self.part.d.next = Part::Results;
                }
            }
        }

        self.sent.next = self.held.q.val();
        self.sending.next = self.stage.q.val() == Stage::Offer;
        if self.stage.q.val() == Stage::Examine {
            self.stage.d.next = Stage::Offer;
            if (self.held.q.val() == self.flag.val()) | (self.held.q.val() == self.escape.val()) {
                self.stage.d.next = Stage::Escape;
            }
        } else if self.stage.q.val() == Stage::Escape {
            self.sent.next = self.escape.val();
            self.sending.next = true;
            if self.room.val() {
                self.held.d.next = self.held.q.val() ^ self.flip.val();
                self.stage.d.next = Stage::Offer;
            }
        } else if (self.stage.q.val() == Stage::Offer) & self.room.val() {
            self.stage.d.next = Stage::Empty;
        }
        if !self.aresetn.val() {
            self.part.d.next = Part::Flag;
            self.stage.d.next = Stage::Empty;
        }
    }
}
