//! Devices and boards as data.
//!
//! A board is one file in `boards/`, and names one of the files in `families/`.

use std::sync::LazyLock;

use include_dir::{Dir, File, include_dir};
use primitives::{Resources, Technology};
use serde::Deserialize;
use serde::de::DeserializeOwned;

static BOARDS: Dir = include_dir!("$CARGO_MANIFEST_DIR/boards");
static FAMILIES: Dir = include_dir!("$CARGO_MANIFEST_DIR/families");

/// How alike two names must be, by Jaro-Winkler, for one to pass as a slip for the other.
const ALIKE: f64 = 0.75;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Board {
    /// The stem of the board's file.
    #[serde(skip)]
    pub name: String,
    pub description: String,
    pub part: String,
    pub family: String,
    /// The clock of a design that asks for no other.
    pub clock_mhz: f64,
    pub capacity: Resources,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no board named {name:?}")]
pub struct UnknownBoard {
    pub name: String,
    pub suggestion: Option<&'static str>,
}

impl Board {
    pub fn technology(&self) -> Technology {
        let family = FAMILIES.get_file(format!("{}.toml", self.family));
        parse(family.expect("a board names an embedded family"))
    }
}

/// Every board, by name.
pub fn all() -> &'static [Board] {
    static ALL: LazyLock<Vec<Board>> = LazyLock::new(|| {
        let board = |file: &File| Board {
            name: file.path().with_extension("").display().to_string(),
            ..parse(file)
        };
        BOARDS.files().map(board).collect()
    });
    &ALL
}

/// Looks a board up, ignoring case.
pub fn find(name: &str) -> Result<&'static Board, UnknownBoard> {
    let wanted = name.to_lowercase();
    all().iter().find(|board| board.name == wanted).ok_or_else(|| {
        let likeness = |board: &Board| strsim::jaro_winkler(&board.name, &wanted);
        let nearest = all().iter().min_by(|a, b| likeness(b).total_cmp(&likeness(a)));
        let suggestion = nearest.filter(|board| likeness(board) >= ALIKE);
        UnknownBoard { name: name.into(), suggestion: suggestion.map(|board| board.name.as_str()) }
    })
}

fn parse<T: DeserializeOwned>(file: &File) -> T {
    toml::from_slice(file.contents())
        .unwrap_or_else(|error| panic!("embedded file {}: {error}", file.path().display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_board_is_complete_and_found_in_any_case() {
        assert_eq!(all().len(), 18);
        for board in all() {
            assert_eq!(find(&board.name.to_uppercase()).unwrap().part, board.part);
            let [wide, narrow] = board.technology().dsp.ports;
            assert!(wide >= narrow && board.capacity.lut > 0.0 && board.clock_mhz > 0.0);
        }
    }

    #[test]
    fn only_a_near_miss_gets_a_suggestion() {
        let suggestion = |name| find(name).unwrap_err().suggestion;
        assert_eq!(suggestion("zcu120"), Some("zcu102"));
        assert_eq!(suggestion("PYNQ_Z2"), Some("pynq-z2"));
        assert_eq!(suggestion("ulx3s"), Some("ulx3s-85f"));
        assert_eq!(suggestion("de10-lite"), None);
    }
}
