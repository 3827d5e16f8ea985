//! The files that a build reads.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use boards::Shell;
use itertools::Itertools;
use serde_json::json;

use crate::files::{self, cannot, digest};
use crate::vivado::Flow;
use crate::{Design, Platform, Result, shell};

/// A top module and its Verilog and memory files, as they are now.
pub struct Sources {
    pub top: String,
    /// By their bare names.
    pub files: BTreeMap<String, Vec<u8>>,
    /// Those of the shell's pins.
    pub constraints: Vec<u8>,
    /// All that Vivado's scripts may read, by their paths in the design.
    pub scripted: BTreeMap<PathBuf, Vec<u8>>,
}

impl Sources {
    pub fn accelerator(design: &Design) -> Result<Self> {
        let read = |name: &String| Ok((name.clone(), files::read(&design.rtl().join(name))?));
        let files = design.files.iter().map(read).collect::<Result<_>>()?;
        Ok(Self {
            top: design.top.clone(),
            files,
            constraints: Vec::new(),
            scripted: BTreeMap::new(),
        })
    }

    /// The accelerator in its shell, on a board that has one.
    pub fn whole(design: &Design, platform: &Platform) -> Result<Self> {
        let mut sources = Self::accelerator(design)?;
        if !platform.shell_files.is_empty() {
            let folder = design.folder.join(shell::FOLDER);
            for name in &platform.shell_files {
                sources.files.insert(name.clone(), files::read(&folder.join(name))?);
            }
            sources.top = Shell::module_name(&design.top);
            sources.constraints =
                files::read(&folder.join(shell::constraint_file(design, platform)))?;
        }
        if platform.board.family.is_amd() {
            let folders = Flow::of(&platform.board).folders();
            folders
                .iter()
                .try_for_each(|folder| sources.add_scripted(design, Path::new(folder)))?;
        }
        Ok(sources)
    }

    fn add_scripted(&mut self, design: &Design, folder: &Path) -> Result<()> {
        let path = design.folder.join(folder);
        for entry in fs::read_dir(&path).map_err(cannot("read", &path))?.flatten() {
            let name = folder.join(entry.file_name());
            // Vivado, run there by hand, leaves its logs and a hidden folder.
            let is_litter = entry.file_name().as_encoded_bytes().starts_with(b".")
                || name.extension().is_some_and(|it| it == "log" || it == "jou");
            if is_litter {
                continue;
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.add_scripted(design, &name)?;
            } else {
                self.scripted.insert(name, files::read(&entry.path())?);
            }
        }
        Ok(())
    }

    /// Changes whenever a bitstream from these would.
    pub fn digest(&self, platform: &Platform) -> String {
        let contents = self.files.values().chain(self.scripted.values()).chain([&self.constraints]);
        let part = json!([platform.board.part, platform.board.nextpnr, platform.clock_mhz]);
        digest(format!("{part} {}", contents.map(digest).join("")))
    }
}
