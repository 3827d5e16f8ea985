//! What a board's TOML file holds.

use std::path::Path;

use constraints::{Level, Token};
use itertools::Itertools;
use primitives::Resources;
use serde::{Deserialize, Serialize};

use crate::Family;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Board {
    /// By default, the stem of the board's file.
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub part: Token,
    pub family: Family,
    /// The clock of a design that asks for no other.
    pub clock_mhz: f64,
    pub capacity: Resources,
    /// The board's name in openFPGALoader.
    pub loader: Option<Token>,
    pub nextpnr: Option<Nextpnr>,
    pub pins: Option<Pins>,
    pub vivado: Option<Vivado>,
}

/// The part, as nextpnr and the packer name it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Nextpnr {
    pub device: Token,
    pub package: Option<Token>,
    pub speed: Option<u8>,
}

/// What the UART shell connects to.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pins {
    pub clock: Token,
    /// Of the oscillator on that pin.
    pub clock_mhz: f64,
    /// Whether `clock` is an iCE40 PLL's own pad, which no other logic can read once that PLL is used.
    #[serde(default)]
    pub pll_pad: bool,
    /// Into the FPGA.
    pub rx: Token,
    /// Whether `rx` may have nothing plugged in, and so needs a pull-up.
    #[serde(default)]
    pub rx_pull: bool,
    pub tx: Token,
    pub reset: Option<Button>,
    #[serde(default = "lvcmos33")]
    pub standard: Token,
}

fn lvcmos33() -> Token {
    "LVCMOS33".parse().expect("it is a token")
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Button {
    pub site: Token,
    /// Its level while it is pressed.
    pub active: Level,
    /// Whether the FPGA must pull it to the other level.
    #[serde(default)]
    pub pull: bool,
    pub standard: Option<Token>,
}

/// A Zynq board, for which a block design is written.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Vivado {
    pub processor: Processor,
    /// Without its version, which differs between installations.
    pub board_part: Token,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Processor {
    #[serde(rename = "zynq-7000")]
    Zynq7000,
    ZynqUltrascalePlus,
}

impl Nextpnr {
    fn verify(&self, family: Family) -> Result<(), String> {
        // These become flags.
        let devices = match family {
            Family::Ice40 => "lp384 lp1k lp4k lp8k hx1k hx4k hx8k up3k up5k u1k u2k u4k",
            Family::Ecp5 => "12k 25k 45k 85k um-25k um-45k um-85k um5g-25k um5g-45k um5g-85k",
            _ if family.is_amd() => return Err(format!("`nextpnr` does not apply to {family}")),
            _ => return Ok(()),
        };
        if !devices.split(' ').contains(&&*self.device) {
            return Err(format!(
                "`nextpnr.device` is {}, and must be one of {devices}",
                self.device
            ));
        }
        self.package.as_ref().map(drop).ok_or_else(|| "`nextpnr.package` is missing".into())
    }
}

impl Board {
    /// Reads the contents of a board's file.
    pub fn parse(file: &Path, text: &str) -> Result<Self, String> {
        let mut board: Self =
            toml::from_str(text).map_err(|error| error.to_string().trim_end().to_owned())?;
        if board.name.is_empty() {
            board.name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        }
        board.verify().map(|()| board)
    }

    pub fn verify(&self) -> Result<(), String> {
        let oscillator = self.pins.iter().map(|pins| ("pins.clock_mhz", pins.clock_mhz));
        let Resources { lut, ff, dsp, bram } = self.capacity;
        let positive = [("clock_mhz", self.clock_mhz), ("capacity.lut", lut), ("capacity.ff", ff)];
        for (key, value) in positive.into_iter().chain(oscillator) {
            if !(value > 0.0 && value.is_finite()) {
                return Err(format!("`{key}` is {value}, and must be above zero"));
            }
        }
        for (key, value) in [("capacity.dsp", dsp), ("capacity.bram", bram)] {
            if !(value >= 0.0 && value.is_finite()) {
                return Err(format!("`{key}` is {value}, and must be zero or more"));
            }
        }
        let sites = self.pins.iter().flat_map(|pins| {
            [&pins.clock, &pins.rx, &pins.tx]
                .into_iter()
                .chain(pins.reset.iter().map(|it| &it.site))
        });
        if let Some(site) = sites.duplicates_by(|site| site.to_uppercase()).next() {
            return Err(format!("pin {site} is used twice"));
        }
        self.nextpnr.iter().try_for_each(|part| part.verify(self.family))?;
        let needed = |vivado: &Vivado| match vivado.processor {
            Processor::Zynq7000 => Family::Series7,
            Processor::ZynqUltrascalePlus => Family::UltrascalePlus,
        };
        match self.vivado.as_ref().map(needed) {
            Some(family) if family != self.family => Err(format!(
                "this `vivado.processor` is in a part of the family {family}, not {}",
                self.family
            )),
            Some(_) if self.pins.is_some() => {
                Err("a design has one link: keep `pins` for the UART, or `vivado` for the DMA"
                    .into())
            }
            _ => Ok(()),
        }
    }
}
