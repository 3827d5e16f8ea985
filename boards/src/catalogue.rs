//! The boards that come with hdlgen: one file each in `boards/`.

use std::sync::LazyLock;

use include_dir::{Dir, File, include_dir};

use crate::Board;

static BOARDS: Dir = include_dir!("$CARGO_MANIFEST_DIR/boards");

/// How alike two names must be, by Jaro-Winkler, for one to pass as a slip for the other.
const ALIKE: f64 = 0.75;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no board named {name:?}")]
pub struct UnknownBoard {
    pub name: String,
    pub suggestion: Option<&'static str>,
}

/// Every board, by name.
pub fn all() -> &'static [Board] {
    static ALL: LazyLock<Vec<Board>> = LazyLock::new(|| {
        let board = |file: &File| {
            Board::parse(file.path(), file.contents_utf8().unwrap_or_default())
                .unwrap_or_else(|fault| panic!("embedded file {}: {fault}", file.path().display()))
        };
        BOARDS.files().map(board).collect()
    });
    &ALL
}

/// The text of a board's file.
pub fn source(name: &str) -> Option<&'static str> {
    BOARDS.get_file(format!("{}.toml", find(name).ok()?.name))?.contents_utf8()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_board_is_complete_and_found_in_any_case() {
        assert_eq!(all().len(), 18);
        for board in all() {
            assert_eq!(find(&board.name.to_uppercase()).unwrap().part, board.part);
            let [wide, narrow] = board.family.technology().dsp.ports;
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
