//! The serial link: requests on `rx` become bytes of frames, and results become replies on `tx`.

use rust_hdl_core::prelude::*;
use rust_hdl_widgets::prelude::*;

use super::packets::{Listener, Responder};
use super::uart::{Receiver, Transmitter};

#[derive(LogicBlock)]
pub struct Link {
    pub clock: Signal<In, Clock>,
    pub aresetn: Signal<In, Bit>,
    pub rx: Signal<In, Bit>,
    pub tx: Signal<Out, Bit>,
    /// Low in reset, and for one clock when a request asks for a restart.
    pub running: Signal<Out, Bit>,
    pub m_tdata: Signal<Out, Bits<8>>,
    pub m_tvalid: Signal<Out, Bit>,
    pub m_tready: Signal<In, Bit>,
    /// Whether bytes from `m` are still waiting for the accelerator.
    pub queued: Signal<In, Bit>,
    /// High on the clock on which the accelerator takes a frame's last byte.
    pub frame_taken: Signal<In, Bit>,
    pub s_tdata: Signal<In, Bits<8>>,
    pub s_tvalid: Signal<In, Bit>,
    pub s_tready: Signal<Out, Bit>,
    pub s_tlast: Signal<In, Bit>,
    receiver: Receiver,
    listener: Listener,
    responder: Responder,
    transmitter: Transmitter,
    alive: DFF<Bit>,
    /// A request has ended, and its reply has not.
    asked: DFF<Bit>,
    /// Frames in, less frames out. It is -1 if a result does not depend on its frame's last bytes.
    owed: DFF<Bits<11>>,
    entered: DFF<Bit>,
    left: DFF<Bit>,
    settled: DFF<Bit>,
}

impl Link {
    pub fn new(clocks_per_bit: u16, hash: u32) -> Self {
        Self {
            clock: Signal::default(),
            aresetn: Signal::default(),
            rx: Signal::default(),
            tx: Signal::default(),
            running: Signal::default(),
            m_tdata: Signal::default(),
            m_tvalid: Signal::default(),
            m_tready: Signal::default(),
            queued: Signal::default(),
            frame_taken: Signal::default(),
            s_tdata: Signal::default(),
            s_tvalid: Signal::default(),
            s_tready: Signal::default(),
            s_tlast: Signal::default(),
            receiver: Receiver::new(clocks_per_bit),
            listener: Listener::default(),
            responder: Responder::new(hash),
            transmitter: Transmitter::new(clocks_per_bit),
            alive: DFF::default(),
            asked: DFF::default(),
            owed: DFF::default(),
            entered: DFF::default(),
            left: DFF::default(),
            settled: DFF::default(),
        }
    }
}

impl Logic for Link {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, alive, asked, owed, entered, left, settled);
        clock!(self, clock, receiver, listener, responder, transmitter);
        self.receiver.aresetn.next = self.aresetn.val();
        self.receiver.line.next = self.rx.val();
        self.listener.aresetn.next = self.aresetn.val();
        self.listener.received.next = self.receiver.data.val();
        self.listener.arrived.next = self.receiver.valid.val();
        self.listener.ready.next = self.m_tready.val();
        self.m_tdata.next = self.listener.data.val();
        self.m_tvalid.next = self.listener.valid.val();
        self.alive.d.next = self.aresetn.val() & !self.listener.restart.val();
        self.running.next = self.alive.q.val();

        // A restart abandons the reply, but lets the byte on the line finish.
        self.responder.aresetn.next = self.alive.q.val();
        self.responder.data.next = self.s_tdata.val();
        self.responder.valid.next = self.s_tvalid.val();
        self.responder.close.next = self.asked.q.val() & self.settled.q.val();
        self.responder.echo.next = self.listener.sum.val();
        self.responder.room.next = self.transmitter.ready.val();
        self.s_tready.next = self.responder.ready.val();
        self.transmitter.aresetn.next = self.aresetn.val();
        self.transmitter.data.next = self.responder.sent.val();
        self.transmitter.valid.next = self.responder.sending.val();
        self.tx.next = self.transmitter.line.val();

        // A reply ends when every whole frame so far has had its result.
        self.entered.d.next = self.frame_taken.val();
        self.left.d.next = self.s_tvalid.val() & self.responder.ready.val() & self.s_tlast.val();
        if self.entered.q.val() & !self.left.q.val() {
            self.owed.d.next = self.owed.q.val() + 1;
        } else if self.left.q.val() & !self.entered.q.val() {
            self.owed.d.next = self.owed.q.val() - 1;
        }
        self.settled.d.next = !self.queued.val()
            & !self.entered.q.val()
            & (self.owed.q.val().get_bit(10) | !self.owed.q.val().any());
        if self.listener.ended.val() {
            self.asked.d.next = true;
        } else if self.settled.q.val() & self.responder.ready.val() & !self.s_tvalid.val() {
            self.asked.d.next = false;
        }
        if !self.alive.q.val() {
            self.asked.d.next = false;
            self.owed.d.next = 0.into();
            self.entered.d.next = false;
            self.left.d.next = false;
        }
    }
}
