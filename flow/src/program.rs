//! `program`: a design's bitstream into its board, through openFPGALoader.

use std::path::PathBuf;

use crate::build::{self, Step, Workshop};
use crate::design::folder;
use crate::tools::LOADER;
use crate::{Design, Observer, Result, refuse};

#[derive(Clone, Debug, Default)]
pub struct ProgramOptions {
    /// Write the board's flash, so that the design survives a power cycle.
    pub flash: bool,
    /// More arguments for openFPGALoader, such as the choice of a cable.
    pub extra: Vec<String>,
}

/// Returns the bitstream that was loaded.
pub fn program(design: &Design, options: &ProgramOptions, observer: Observer) -> Result<PathBuf> {
    let board = &design.platform()?.board;
    let Some(loader) = &board.loader else {
        let help = match board.vivado {
            Some(_) => "copy the design to the board, where the driver in driver/ loads it",
            None => {
                "set `loader` in the board's file to a name from `openFPGALoader --list-boards`"
            }
        };
        return refuse(format!("openFPGALoader has no name for the board {}", board.name), help);
    };
    if options.flash && board.vivado.is_some() {
        return refuse(
            "a Zynq's flash is its processor's, and holds a boot image",
            "leave out --flash",
        );
    }
    let mut workshop = Workshop::open(&design.build_folder(), observer)?;
    let built = build::current(design)?;
    let Some(bitstream) = built.bitstream else {
        let why = if built.timing_met == Some(false) {
            "it missed timing"
        } else {
            "its board has no pins"
        };
        let cause = format!("{} has no bitstream, because {why}", design.folder.display());
        return refuse(cause, "`hdlgen build` says more");
    };
    let path = design.folder.join(&bitstream);
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let Some(contents) = folder::read_intact(&design.build_folder(), &name)? else {
        let cause = format!("{} is missing, or is not as it was built", path.display());
        return refuse(cause, "move it away if it is there, and run `hdlgen build`");
    };
    // A copy in the workshop is found there even if that is reached by a link.
    let copy = format!("loaded-{name}");
    workshop.stage(&copy, contents)?;

    let mut arguments = vec!["--board".to_owned(), loader.to_string()];
    arguments.extend(options.flash.then(|| "--write-flash".to_owned()));
    arguments.extend(options.extra.iter().cloned().chain([copy]));
    let explain = &|log: &str| {
        let help = "check the board's USB cable and your permission to use it; arguments after `--` go to openFPGALoader";
        Some((
            format!("openFPGALoader could not load the board{}", build::last_words(log)),
            help.to_owned(),
        ))
    };
    let step = Step {
        name: "programming",
        tool: LOADER,
        arguments,
        outputs: &[],
        phase: |_| None,
        explain,
    };
    workshop.execute(&step)?;
    Ok(path)
}
