//! The design folder: what `emit` writes, and what the other commands read back.

pub(crate) mod folder;
pub(crate) mod format;
mod interface;
mod platform;
mod report;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use lowering::{Estimate, Probe, StreamPort};
use network::integer::{Graph, Op};
use network::{Custom, Diagnostic};
use serde::{Deserialize, Serialize};

pub(crate) use folder::Contents;
pub(crate) use interface::{Interface, Stream, nested};
pub use platform::Platform;
pub use report::Report;

use crate::options::project_file;
use crate::{CustomLayer, Options, Result, refuse, sim};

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
        let mut design = Self { folder: folder.into(), ..format::read(&path, EMIT_AGAIN)? };
        match design.verify() {
            Ok(()) => Ok(design),
            Err(fault) => refuse(format!("{} is damaged: {fault}", path.display()), EMIT_AGAIN),
        }
    }

    /// Gives custom layers the functions that a folder cannot store, so that the design can run.
    pub fn with_custom(mut self, layers: &[CustomLayer]) -> Result<Self> {
        for stored in custom_layers(&mut self.graph) {
            let is_same = |given: &&Custom| {
                (&given.operator, given.input, given.output)
                    == (&stored.operator, stored.input, stored.output)
            };
            if let Some(given) = layers.iter().map(|layer| &layer.operator).find(is_same) {
                stored.reference.clone_from(&given.reference);
            }
        }
        self.require_functions().map(|()| self)
    }

    pub(crate) fn require_functions(&self) -> Result<()> {
        let lacking = self.graph.dag.node_weights().find_map(|node| match &node.op {
            Op::Custom(custom) if custom.reference.is_none() => Some((node, &custom.operator)),
            _ => None,
        });
        let Some((node, operator)) = lacking else { return Ok(()) };
        let cause =
            format!("running the custom layer {operator:?} needs the program that defines it");
        let help = "run or simulate the design from that program; `build` and `program` work here";
        Err(Diagnostic::new(cause, help).at(&node.name).into())
    }

    fn verify(&mut self) -> std::result::Result<(), String> {
        // The verifier asks for each custom layer's function, and never calls it.
        custom_layers(&mut self.graph).for_each(|it| it.reference = Some(Arc::new(|_, _| {})));
        let verified = self.graph.verify();
        custom_layers(&mut self.graph).for_each(|it| it.reference = None);
        verified.map_err(|fault| fault.cause)?;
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

fn custom_layers(graph: &mut Graph) -> impl Iterator<Item = &mut Custom> {
    graph.dag.node_weights_mut().filter_map(|node| match &mut node.op {
        Op::Custom(custom) => Some(custom),
        _ => None,
    })
}
