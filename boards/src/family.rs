//! The FPGA families, each with its file in `families/`.

use std::fmt;

use constraints::Format;
use include_dir::{Dir, include_dir};
use primitives::Technology;
use serde::{Deserialize, Serialize};

static FAMILIES: Dir = include_dir!("$CARGO_MANIFEST_DIR/families");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Family {
    #[serde(rename = "7-series")]
    Series7,
    Ultrascale,
    UltrascalePlus,
    Versal,
    Ice40,
    Ecp5,
    Nexus,
    GowinGw2a,
}

impl Family {
    pub fn technology(self) -> Technology {
        let file = FAMILIES.get_file(format!("{self}.toml")).expect("each family has a file");
        toml::from_slice(file.contents()).expect("a family's file is valid")
    }

    pub fn constraint_format(self) -> Format {
        match self {
            Self::Ice40 => Format::Pcf,
            Self::Ecp5 => Format::Lpf,
            Self::Nexus => Format::Pdc,
            Self::GowinGw2a => Format::Cst,
            Self::Series7 | Self::Ultrascale | Self::UltrascalePlus | Self::Versal => Format::Xdc,
        }
    }

    pub fn is_amd(self) -> bool {
        matches!(self, Self::Series7 | Self::Ultrascale | Self::UltrascalePlus | Self::Versal)
    }
}

/// The name that a board's file gives it.
impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
