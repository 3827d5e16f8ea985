//! Names from a board's file that go into scripts and onto command lines.

use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A name, such as a pin's or a part's, that needs no quoting anywhere and is never an option.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Written")]
pub struct Token(String);

/// People write the pins of a QFN package as numbers.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a name in quotes, or a pin's number")]
enum Written {
    Text(String),
    Number(u32),
}

impl TryFrom<Written> for Token {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        match written {
            Written::Text(text) => text.parse(),
            Written::Number(number) => Ok(Self(number.to_string())),
        }
    }
}

impl FromStr for Token {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_plain = text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:".contains(c));
        match is_plain {
            true => Ok(Self(text.to_owned())),
            false => Err(format!("{text:?} is not a name of letters, digits and _ - . / :")),
        }
    }
}

impl Deref for Token {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
