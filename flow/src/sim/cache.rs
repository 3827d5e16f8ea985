//! Compiled simulators, kept between runs and shared between processes.

use std::cmp::Reverse;
use std::env;
use std::fs::{self, File};
use std::path::{self, Path, PathBuf};
use std::time::SystemTime;

use itertools::Itertools;

use crate::Result;
use crate::files::{self, cannot, digest};

const CACHE_VARIABLE: &str = "HDLGEN_CACHE";
/// How many of the most recently used entries are kept.
const CAPACITY: usize = 64;
/// Marks a folder as an entry, and its time of change says when it was last used.
const STAMP: &str = "last-used";

pub struct Cache(PathBuf);

/// A folder that appears whole or not at all.
pub struct Entry<'c> {
    cache: &'c Cache,
    folder: PathBuf,
}

impl Cache {
    pub fn open() -> Result<Self> {
        let usual = || dirs::cache_dir().unwrap_or_else(env::temp_dir).join("hdlgen");
        let root = env::var_os(CACHE_VARIABLE).map_or_else(usual, PathBuf::from).join("simulators");
        let root =
            fs::create_dir_all(&root).and_then(|()| path::absolute(&root)).or_else(|error| {
                crate::refuse(
                    format!("cannot keep compiled simulators in {}: {error}", root.display()),
                    format!("set {CACHE_VARIABLE} to a folder that you can write to"),
                )
            })?;
        Ok(Self(root))
    }

    /// `key` is everything that the entry's contents depend on.
    pub fn entry(&self, key: &str) -> Entry<'_> {
        Entry { cache: self, folder: self.0.join(digest(key)) }
    }

    /// A failure only leaves the cache larger, and another process may be pruning it too.
    fn prune(&self) {
        let folders =
            fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        let used = folders.filter_map(|folder| {
            Some((Reverse(folder.join(STAMP).metadata().ok()?.modified().ok()?), folder))
        });
        for (_, folder) in used.sorted().skip(CAPACITY) {
            let _ = fs::remove_dir_all(folder);
        }
    }
}

impl Entry<'_> {
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Asking counts as a use.
    pub fn is_filled(&self) -> bool {
        let stamp = File::options().write(true).open(self.folder.join(STAMP));
        stamp.and_then(|stamp| stamp.set_modified(SystemTime::now())).is_ok()
    }

    /// Copies files in, unless another process has been quicker.
    pub fn fill(&self, paths: &[PathBuf]) -> Result<()> {
        let stage = files::scratch_in(&self.cache.0)?;
        for path in paths {
            let copy = stage.path().join(path.file_name().unwrap_or_default());
            fs::copy(path, &copy).map_err(cannot("write", &copy))?;
        }
        files::write(&stage.path().join(STAMP), "")?;
        match fs::rename(stage.path(), &self.folder) {
            Err(error) if !self.is_filled() => return Err(cannot("write", &self.folder)(error)),
            _ => self.cache.prune(),
        }
        Ok(())
    }
}
