//! File access whose errors name the path, and results that never replace a file by surprise.

use std::path::{Path, PathBuf};
use std::{fs, io};

use network::{Diagnostic, Diagnostics};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::{Result, refuse};

/// For `map_err`: "cannot `verb` `path`", and why.
pub fn cannot(verb: &str, path: &Path) -> impl Fn(io::Error) -> Diagnostics {
    move |error| {
        let help = match error.kind() {
            io::ErrorKind::StorageFull => "free some space on that disk",
            _ => "check the path and its permissions",
        };
        Diagnostic::new(format!("cannot {verb} {}: {error}", path.display()), help).into()
    }
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(cannot("read", path))
}

/// In UTF-8, or in the UTF-16 that a byte order mark announces.
pub fn read_text(path: &Path) -> Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read(path)?).0.into_owned())
}

/// Writes a file in a folder that nobody else uses.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    fs::create_dir_all(parent(path))
        .and_then(|()| fs::write(path, contents))
        .map_err(cannot("write", path))
}

/// A folder that is removed when it is dropped.
pub fn scratch_in(folder: &Path) -> Result<TempDir> {
    fs::create_dir_all(folder)
        .and_then(|()| TempDir::with_prefix_in(".hdlgen-", folder))
        .map_err(cannot("write in", folder))
}

pub fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
}

pub fn digest(contents: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(contents))
}

/// Where a result may be written. It is claimed before the work, so that a refusal comes at once.
pub struct Destination(PathBuf);

impl Destination {
    /// Even `overwrite` does not allow replacing one of the job's `inputs`.
    pub fn claim(path: &Path, overwrite: bool, inputs: &[impl AsRef<Path>]) -> Result<Self> {
        if let Ok(existing) = path.canonicalize() {
            let mut inputs = inputs.iter().filter_map(|input| input.as_ref().canonicalize().ok());
            let shown = path.display();
            if inputs.any(|input| input == existing) {
                return refuse(
                    format!("{shown} is an input of this command"),
                    "choose another name",
                );
            }
            if !overwrite {
                return refuse(
                    format!("{shown} already exists"),
                    "choose another name, or pass --force to replace it",
                );
            }
        }
        Ok(Self(path.into()))
    }

    /// Has `fill` write a file elsewhere, and then moves it into place whole.
    pub fn fill(&self, fill: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        let stage = scratch_in(parent(&self.0))?;
        let staged = stage.path().join("result");
        fill(&staged).and_then(|()| fs::rename(&staged, &self.0)).map_err(cannot("write", &self.0))
    }
}
