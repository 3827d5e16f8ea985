//! Pin and clock constraints as XDC, LPF, PCF, CST and PDC.

mod token;

use serde::{Deserialize, Serialize};
pub use token::Token;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Vivado.
    Xdc,
    /// nextpnr for ECP5.
    Lpf,
    /// nextpnr for iCE40.
    Pcf,
    /// nextpnr for Gowin. It has no word for a clock, which goes on the command line.
    Cst,
    /// nextpnr for Nexus.
    Pdc,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Low,
    High,
}

impl std::ops::Not for Level {
    type Output = Self;

    fn not(self) -> Self {
        if self == Self::Low { Self::High } else { Self::Low }
    }
}

#[derive(Clone, Debug)]
pub struct Constraints<'a> {
    /// The port that the clock enters on.
    pub clock: &'a str,
    pub clock_mhz: f64,
    pub pins: Vec<Pin<'a>>,
}

/// A port of the top module. All but the clock are asynchronous.
#[derive(Clone, Debug)]
pub struct Pin<'a> {
    pub port: &'a str,
    pub is_output: bool,
    pub site: &'a Token,
    pub standard: &'a Token,
    pub pull: Option<Level>,
}

impl Format {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Xdc => "xdc",
            Self::Lpf => "lpf",
            Self::Pcf => "pcf",
            Self::Cst => "cst",
            Self::Pdc => "pdc",
        }
    }

    pub fn comment(self, text: &str) -> String {
        format!("{} {text}\n", if self == Self::Cst { "//" } else { "#" })
    }

    pub fn write(self, constraints: &Constraints) -> String {
        let pins = constraints.pins.iter().map(|pin| self.pin(pin, pin.port == constraints.clock));
        self.clock(constraints.clock, constraints.clock_mhz) + &pins.collect::<String>()
    }

    fn clock(self, port: &str, mhz: f64) -> String {
        // Rounded down to a picosecond, so that meeting it meets the clock.
        let period = (1e6 / mhz).floor() / 1e3;
        match self {
            Self::Xdc | Self::Pdc => {
                format!("create_clock -name {port} -period {period:.3} [get_ports {port}]\n")
            }
            Self::Lpf => format!("FREQUENCY PORT \"{port}\" {mhz} MHZ;\n"),
            Self::Pcf => format!("set_frequency {port} {mhz}\n"),
            Self::Cst => String::new(),
        }
    }

    fn pin(self, &Pin { port, is_output, site, standard, pull }: &Pin, is_clock: bool) -> String {
        let pulled = |up: &'static str, down: &'static str, none: &'static str| match pull {
            Some(Level::High) => up,
            Some(Level::Low) => down,
            None => none,
        };
        let mode = pulled("UP", "DOWN", "NONE");
        match self {
            Self::Xdc => {
                let pull = pulled(" PULLUP true", " PULLDOWN true", "");
                let end = if is_output { "to" } else { "from" };
                let untimed = format!("set_false_path -{end} [get_ports {port}]\n");
                format!(
                    "set_property -dict {{PACKAGE_PIN {site} IOSTANDARD {standard}{pull}}} \
                     [get_ports {port}]\n{}",
                    if is_clock { "" } else { &untimed }
                )
            }
            Self::Lpf => format!(
                "LOCATE COMP \"{port}\" SITE \"{site}\";\n\
                 IOBUF PORT \"{port}\" IO_TYPE={standard} PULLMODE={mode};\n"
            ),
            // An iCE40 has no pull-down, and takes its levels from the bank's supply.
            Self::Pcf => format!("set_io {}{port} {site}\n", pulled("-pullup yes ", "", "")),
            Self::Cst => format!(
                "IO_LOC \"{port}\" {site};\nIO_PORT \"{port}\" IO_TYPE={standard} PULL_MODE={mode};\n"
            ),
            Self::Pdc => format!(
                "ldc_set_location -site {{{site}}} [get_ports {port}]\n\
                 ldc_set_port -iobuf {{IO_TYPE={standard} PULLMODE={mode}}} [get_ports {port}]\n"
            ),
        }
    }
}
