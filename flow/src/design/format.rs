//! The JSON files of a design folder, each of which starts with the version of its format.

use std::path::Path;

use network::Diagnostic;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Result, files, refuse};

/// Raised whenever an older hdlgen would misread a folder.
const FORMAT: u32 = 1;

#[derive(Serialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    body: T,
}

#[derive(Deserialize)]
struct Version {
    format: u32,
}

pub fn pretty(body: &impl Serialize) -> Result<String> {
    finish(serde_json::to_string_pretty(&Versioned { format: FORMAT, body }))
}

/// For a file that holds weights, which would take a line each.
pub fn compact(body: &impl Serialize) -> Result<String> {
    finish(serde_json::to_string(&Versioned { format: FORMAT, body }))
}

fn finish(text: serde_json::Result<String>) -> Result<String> {
    Ok(text.map_err(Diagnostic::internal)? + "\n")
}

/// `help` says what to do if the file is damaged, or somebody else's.
pub fn read<T: DeserializeOwned>(path: &Path, help: &str) -> Result<T> {
    let bytes = files::read(path)?;
    let damaged = |error| {
        Diagnostic::new(format!("{} is not as hdlgen writes it: {error}", path.display()), help)
    };
    let Version { format } = serde_json::from_slice(&bytes).map_err(damaged)?;
    if format > FORMAT {
        return refuse(
            format!("{} has format {format}, but this hdlgen reads up to {FORMAT}", path.display()),
            "upgrade hdlgen, or emit the design again into a new folder",
        );
    }
    Ok(serde_json::from_slice(&bytes).map_err(damaged)?)
}
