//! The board shell: all that lies between a board's pins and the core, for a host on a serial port.

mod crc;
mod link;
mod packets;
pub mod protocol;
mod reset;
mod uart;

use constraints::{Constraints, Level, Pin};
use hdl::{Expr, Module, Result, bridge};
use primitives::stream::Fifo;
use primitives::{Counter, Resources, Site, Target, Technology};

use self::link::Link;
use self::reset::Reset;
use crate::pll::Pll;
use crate::{Board, Core, Pins, Refusal, Words};

/// A receiver that samples once a bit has 5% to spare over a byte, and the host needs its share.
const BAUD_TOLERANCE: f64 = 0.02;
const LEAST_CLOCKS_PER_BIT: f64 = 8.0;
const BUFFER: Fifo = Fifo { width: 8, depth: protocol::CAPACITY, credited: false };

#[derive(Clone, Debug)]
pub struct Shell {
    pins: Pins,
    pll: Option<Pll>,
    /// What the board makes of the clock that was asked for: that, or a little less.
    pub clock_mhz: f64,
    pub baud: u32,
    clocks_per_bit: u16,
}

impl Shell {
    /// What every serial adapter and terminal can do.
    pub const DEFAULT_BAUD: u32 = 115_200;

    /// `None` for a board without pins.
    pub fn plan(board: &Board, mhz: f64, baud: u32) -> std::result::Result<Option<Self>, Refusal> {
        let Some(pins) = board.pins.clone() else { return Ok(None) };
        let pll = (mhz != pins.clock_mhz).then(|| Pll::solve(board, &pins, mhz)).transpose()?;
        let clock_mhz = pll.map_or(mhz, Pll::output_mhz);
        let exact = clock_mhz * 1e6 / f64::from(baud);
        let clocks = exact.round();
        if !(LEAST_CLOCKS_PER_BIT..=u16::MAX.into()).contains(&clocks)
            || (clocks / exact - 1.0).abs() > BAUD_TOLERANCE
        {
            return Err(Refusal {
                cause: format!("{baud} baud is {exact:.2} clocks a bit at {clock_mhz} MHz"),
                help: format!(
                    "choose a `baud` or a `clock` that gives {LEAST_CLOCKS_PER_BIT} to {} clocks, \
                     within {}% of a whole number",
                    u16::MAX,
                    BAUD_TOLERANCE * 100.0
                ),
            });
        }
        Ok(Some(Self { pins, pll, clock_mhz, baud, clocks_per_bit: clocks as u16 }))
    }

    pub fn module_name(top: &str) -> String {
        format!("{top}_board")
    }

    /// What the shell adds to a core.
    pub fn cost(core: &Core) -> Resources {
        Resources::logic(400, 230)
            + BUFFER.cost(in_block(&core.technology))
            + Self::words(core).cost()
    }

    fn words(core: &Core) -> Words<'_> {
        Words { core, input_bits: 8, output_bits: 8, overlapped: false }
    }

    pub fn constraints(&self) -> Constraints<'_> {
        let pins = &self.pins;
        let pin =
            |port, site| Pin { port, is_output: false, site, standard: &pins.standard, pull: None };
        let mut all = vec![
            pin("clock", &pins.clock),
            Pin { pull: pins.rx_pull.then_some(Level::High), ..pin("rx", &pins.rx) },
            Pin { is_output: true, ..pin("tx", &pins.tx) },
        ];
        all.extend(pins.reset.iter().map(|button| Pin {
            standard: button.standard.as_ref().unwrap_or(&pins.standard),
            pull: button.pull.then_some(!button.active),
            ..pin("button", &button.site)
        }));
        Constraints { clock: "clock", clock_mhz: pins.clock_mhz, pins: all }
    }

    /// The FPGA's top module. The core's own Verilog is printed apart.
    pub fn build(&self, core: &Core) -> Result<Module> {
        let name = Self::module_name(&core.top);
        let source = if self.pll.is_some() { "a PLL on " } else { "" };
        let clock = format!(
            "{} MHz, from {source}the {} MHz oscillator",
            self.clock_mhz, self.pins.clock_mhz
        );
        let mut m = Site::top(&name).module(
            "The FPGA's top module: the clock and the reset for the accelerator and its serial link.",
            &[("Clock", clock)],
        );
        let oscillator = m.input("clock", 1);
        let mut steady = match self.pins.reset.as_ref().map(|button| button.active) {
            Some(Level::Low) => m.input("button", 1),
            Some(Level::High) => !m.input("button", 1),
            None => Expr::bool(true),
        };
        let (rx, tx) = (m.input("rx", 1), m.output("tx", 1));
        let clock = match self.pll {
            Some(pll) => {
                let (clock, locked) = pll.instantiate(&mut m, &oscillator);
                steady = steady & locked;
                clock
            }
            None => oscillator,
        };

        m.section("");
        let header = "Reset logic: released rises when steady has been high for 1,024 clocks. \
                      Its registers start from zero when the FPGA is configured.";
        let reset = bridge(&format!("{name}_reset"), header, Reset::default())?;
        let released = m.net("released", 1);
        let pins = [("clock", clock.clone()), ("steady", steady), ("released", released.clone())];
        m.instance("reset", &reset, pins);
        let pins = [("aclk", clock), ("aresetn", released), ("rx", rx), ("tx", tx)];
        m.instance("serial", &self.serial(core)?, pins);
        m.finish()
    }

    fn serial(&self, core: &Core) -> Result<Module> {
        let name = format!("{}_serial", core.top);
        let site = Site::top(&name);
        let line = format!("{} baud, 8 data bits, no parity, 1 stop bit", self.baud);
        let mut m = site.module(
            "The accelerator on a serial line. Requests bring bytes of frames; replies bring back \
             the results, with the CRC of the request as it arrived.",
            &[("Line", line), ("Hash", format!("{:08x}", core.hash))],
        );
        let (rx, tx) = (m.input("rx", 1), m.output("tx", 1));
        let running = m.net("running", 1);
        m.note(&running, "low on a restart, which drops every frame in flight");
        let [received, results] = ["received", "results"].map(|name| m.stream(name, 8));
        let named = |name: &str, signal: &Expr| (name.to_owned(), signal.clone());
        let shared = ["queued", "frame_taken"].map(|name| named(name, &m.net(name, 1)));
        let last = m.net("results_tlast", 1);

        let header = "The serial link: a UART, and the framing and the CRCs of its packets.";
        let link =
            bridge(&format!("{name}_link"), header, Link::new(self.clocks_per_bit, core.hash))?;
        let pins = [
            named("clock", &m.clock()),
            named("rx", &rx),
            named("tx", &tx),
            named("running", &running),
            named("s_tlast", &last),
        ];
        m.instance(
            "link",
            &link,
            [&pins[..], &shared, &received.to("m"), &results.to("s")].concat(),
        );
        let pins = [named("aresetn", &running), named("m_tlast", &last)];
        let frames = Self::frames(core, &site.child("frames"))?;
        m.instance(
            "frames",
            &frames,
            [&pins[..], &shared, &received.to("s"), &results.to("m")].concat(),
        );
        m.finish()
    }

    fn frames(core: &Core, site: &Site) -> Result<Module> {
        let mut m = site.module(
            "The accelerator behind a buffer that holds a whole request, so that the serial line \
             needs no flow control.",
            &[],
        );
        let (input, output) = (m.input_stream("s", 8), m.output_stream("m", 8));
        let [last, queued, taken] =
            ["m_tlast", "queued", "frame_taken"].map(|name| m.output(name, 1));
        let (words, bytes) = (Self::words(core), m.stream("buffered", 8));
        let place = Counter::new(&mut m, "place", words.input_words(), &bytes.moves());
        m.assign(&queued, &bytes.valid);
        m.assign(&taken, place.wraps);
        let buffer = BUFFER.build(site, in_block(&core.technology))?;
        m.instance("buffer", &buffer, [input.to("s"), bytes.to("m")].concat());
        let pins = [&bytes.to("s")[..], &output.to("m"), &[("m_tlast".to_owned(), last)]].concat();
        m.instance("words", &words.build(&site.child("words"))?, pins);
        m.finish()
    }
}

fn in_block(technology: &Technology) -> Target<'_> {
    Target { technology, luts_per_block: 0.0 }
}
