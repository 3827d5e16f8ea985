//! The design folder: what `emit` writes, and what the other commands read back.

pub(crate) mod folder;
pub(crate) mod format;
mod interface;
mod platform;
mod report;

use std::path::{Path, PathBuf};

use lowering::{Estimate, Probe, StreamPort};
use network::integer::Graph;
use serde::{Deserialize, Serialize};

pub(crate) use folder::Contents;
pub(crate) use interface::{Interface, Stream, nested};
pub use platform::Platform;
pub use report::Report;

use crate::options::project_file;
use crate::{Options, Result, refuse, sim};

pub(crate) const GENERATOR: &str = concat!("hdlgen ", env!("CARGO_PKG_VERSION"));
const DESIGN_FILE: &str = "design.json";
const REPORT_FILE: &str = "report.json";
const EMIT_AGAIN: &str = "emit the design again";

/// `design.json`: enough to run and to simulate a design without its model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Design {
    #[serde(skip)]
    pub folder: PathBuf,
    pub top: String,
    /// The Verilog and memory files in `rtl/`.
    pub files: Vec<String>,
    pub inputs: Vec<StreamPort>,
    pub outputs: Vec<StreamPort>,
    pub probes: Vec<Probe>,
    pub estimate: Estimate,
    /// Absent from a folder that has only the accelerator's Verilog.
    #[serde(default)]
    pub platform: Option<Platform>,
    pub graph: Graph,
}

impl Design {
    pub(crate) fn exists(folder: &Path) -> bool {
        folder.join(DESIGN_FILE).is_file()
    }

    /// A design folder, or the one that a project writes to; by default, the current folder's.
    pub fn locate(path: Option<&Path>) -> Result<Self> {
        match path {
            Some(path)
                if Self::exists(path) || !project_file(path).is_some_and(|it| it.exists()) =>
            {
                Self::open(path)
            }
            project => Self::open(Options::locate(project)?.folder()),
        }
    }

    pub fn open(folder: &Path) -> Result<Self> {
        if !Self::exists(folder) {
            return refuse(
                format!("{} is not a design folder: it has no {DESIGN_FILE}", folder.display()),
                "name a folder that `hdlgen emit` wrote",
            );
        }
        let path = folder.join(DESIGN_FILE);
        let design = Self { folder: folder.into(), ..format::read(&path, EMIT_AGAIN)? };
        match design.verify() {
            Ok(()) => Ok(design),
            Err(fault) => refuse(format!("{} is damaged: {fault}", path.display()), EMIT_AGAIN),
        }
    }

    fn verify(&self) -> std::result::Result<(), String> {
        self.graph.verify().map_err(|fault| fault.cause)?;
        let ports = (self.inputs.len(), self.outputs.len());
        if ports != (self.graph.inputs.len(), self.graph.outputs.len()) {
            return Err("its streams do not match its graph".into());
        }
        let is_lost = |probe: &&Probe| {
            !self.graph.dag.contains_node(probe.node) || probe.pixels == 0 || probe.channels == 0
        };
        if let Some(probe) = self.probes.iter().find(is_lost) {
            return Err(format!("the probe of layer {} does not match its graph", probe.layer));
        }
        if self.top.is_empty() || !self.top.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(format!("{:?} is not a module's name", self.top));
        }
        let is_packable =
            |port: &StreamPort| port.lanes > 0 && (1..=64).contains(&port.lane_stride);
        if !self.inputs.iter().chain(&self.outputs).all(is_packable) {
            return Err("a stream has no lanes".into());
        }
        self.platform.iter().try_for_each(|platform| platform.board.verify())?;
        let shell_files = self.platform.iter().flat_map(|platform| &platform.shell_files);
        match self
            .files
            .iter()
            .chain(shell_files)
            .find(|name| Path::new(name).file_name() != Some(name.as_ref()))
        {
            Some(name) => Err(format!("{name:?} is not a bare file name")),
            None => Ok(()),
        }
    }

    /// Tools run here, because `$readmemh` names its files bare.
    pub fn rtl(&self) -> PathBuf {
        self.folder.join("rtl")
    }

    /// The Verilog files in `rtl/`.
    pub fn sources(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(String::as_str).filter(|name| name.ends_with(".v"))
    }

    /// `contents` are the files that join the design to its board.
    pub(crate) fn write(
        &self,
        rtl: Vec<hdl::File>,
        mut contents: Contents,
        report: &Report,
    ) -> Result<()> {
        contents.extend(sim::standalone_bench(self)?);
        contents.extend(rtl.into_iter().map(|file| (format!("rtl/{}", file.name), file.text)));
        contents.insert("interface.json".into(), format::pretty(&Interface::of(self))?);
        contents.insert(REPORT_FILE.into(), format::pretty(report)?);
        contents.insert(DESIGN_FILE.into(), format::compact(self)?);
        folder::write(&self.folder, contents)
    }
}
