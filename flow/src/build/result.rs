//! `build/result.json`, and the files that are published with it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use primitives::Resources;
use serde::{Deserialize, Serialize};

use super::blame::Culprit;
use super::nextpnr::Sites;
use super::power::Power;
use super::workshop::Finished;
use crate::design::{folder, format};
use crate::{Design, Result};

const RESULT: &str = "result.json";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Built {
    pub board: String,
    pub part: String,
    /// Relative to the design's folder. There is none if timing was missed.
    pub bitstream: Option<String>,
    pub clock_mhz: f64,
    /// The design's clock, if a processor can make only the slower one above.
    pub asked_clock_mhz: Option<f64>,
    /// These three are absent after synthesis alone.
    pub fmax_mhz: Option<f64>,
    pub timing_met: Option<bool>,
    pub critical_path: Option<Culprit>,
    pub resources: Resources,
    /// From Vivado: the part of them that the accelerator takes.
    pub accelerator: Option<Resources>,
    /// What hdlgen expected of the accelerator, and of the UART shell if there is one.
    pub estimate: Resources,
    pub capacity: Resources,
    /// By the placer's own kinds of site.
    pub placed: BTreeMap<String, Sites>,
    /// From Vivado, if timing was met.
    pub power: Option<Power>,
    /// The version of each, which is empty if it tells none.
    pub tools: BTreeMap<String, String>,
    pub steps: Vec<Finished>,
    /// Of the design's files, so that a stale bitstream is never loaded.
    pub sources_sha256: String,
}

impl Design {
    pub fn build_folder(&self) -> PathBuf {
        self.folder.join(super::FOLDER)
    }
}

/// Refuses before the work, and not after it, if the result or one of `files` is somebody else's.
pub(super) fn claim(design: &Design, files: &[String]) -> Result<()> {
    folder::claim(&design.build_folder(), files.iter().cloned().chain([RESULT.into()]))
}

impl Built {
    pub(crate) fn read(design: &Design) -> Result<Option<Self>> {
        let path = design.build_folder().join(RESULT);
        path.exists().then(|| format::read(&path, "delete it, and build again")).transpose()
    }

    /// With `files`, all or none. What earlier builds published under other names stays.
    pub(super) fn publish(
        &self,
        design: &Design,
        mut files: BTreeMap<String, Vec<u8>>,
    ) -> Result<()> {
        files.insert(RESULT.into(), format::pretty(self)?.into());
        folder::add(&design.build_folder(), files)
    }
}
