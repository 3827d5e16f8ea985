//! The files that a build reads.

use std::collections::BTreeMap;

use boards::Shell;
use itertools::Itertools;

use crate::files::{self, digest};
use crate::{Design, Platform, Result, shell};

/// A top module and its Verilog and memory files, as they are now.
pub struct Sources {
    pub top: String,
    /// By their bare names.
    pub files: BTreeMap<String, Vec<u8>>,
    /// Those of the shell's pins.
    pub constraints: Vec<u8>,
}

impl Sources {
    pub fn accelerator(design: &Design) -> Result<Self> {
        let read = |name: &String| Ok((name.clone(), files::read(&design.rtl().join(name))?));
        let files = design.files.iter().map(read).collect::<Result<_>>()?;
        Ok(Self { top: design.top.clone(), files, constraints: Vec::new() })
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
        Ok(sources)
    }

    /// Changes whenever a bitstream from these would.
    pub fn digest(&self, platform: &Platform) -> String {
        let contents = self.files.values().chain([&self.constraints]).map(digest).join("");
        digest(format!("{} {} {contents}", platform.board.part, platform.clock_mhz))
    }
}
