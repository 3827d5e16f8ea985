//! What a user asks for, on the command line or in `hdlgen.toml`.

mod budget;
mod shapes;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use boards::{Board, Shell};
use itertools::Itertools;
use lowering::{Block, Blocks, Goal, LayerOptions, Request};
use network::quantise::Bits;
use network::{Custom, Diagnostic};
use serde::Deserialize;
use serde::de::IntoDeserializer;
use toml::de::{DeTable, DeValue};

pub use budget::Budget;
pub use shapes::InputShapes;

use crate::{Design, Result, files, refuse};

const PROJECT_FILE: &str = "hdlgen.toml";
const DEFAULT_OUTPUT: &str = "design";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    pub model: Option<PathBuf>,
    /// A board's name, or its TOML file.
    pub board: Option<String>,
    /// The design folder.
    pub output: Option<PathBuf>,
    pub name: Option<String>,
    pub cycles: Option<u64>,
    pub fps: Option<f64>,
    /// In cycles. It may join `cycles` or `fps`.
    pub latency: Option<u64>,
    pub fastest: bool,
    /// In MHz.
    pub clock: Option<f64>,
    /// Of the UART shell.
    pub baud: Option<u32>,
    pub budget: Budget,
    pub layers: BTreeMap<String, LayerOptions>,
    /// Samples for the quantiser, on which the error is measured too.
    pub calibrate: Option<PathBuf>,
    pub bits: Option<Bits>,
    /// A project file has these in `[layers]`.
    #[serde(skip)]
    pub layer_bits: BTreeMap<String, Bits>,
    /// As a share of an output's largest magnitude.
    #[serde(alias = "max-error")]
    pub max_error: Option<f64>,
    /// The share of hidden channels to remove.
    pub prune: Option<f64>,
    #[serde(alias = "top-k")]
    pub top_k: Option<usize>,
    /// Tensors or layers at which the model ends.
    pub outputs: Vec<String>,
    #[serde(alias = "input-shape")]
    pub input_shape: InputShapes,
    #[serde(skip)]
    pub custom: Vec<CustomLayer>,
}

/// An operator that a user of the library implements, in software and in hardware.
#[derive(Clone, Debug)]
pub struct CustomLayer {
    pub operator: Custom,
    pub block: Block,
}

/// Options with every default filled in and every value checked.
pub(crate) struct Target {
    pub board: Board,
    pub clock_mhz: f64,
    pub shell: Option<Shell>,
    pub request: Request,
    pub blocks: Blocks,
}

impl Options {
    /// The options that a command's path argument stands for. A project folder or a `.toml` file
    /// gives its own; otherwise they are the current folder's, if any, with `path` as the model.
    pub fn locate(path: Option<&Path>) -> Result<Self> {
        if let Some(folder) = path.filter(|path| path.is_dir() && !path.join(PROJECT_FILE).exists())
        {
            let cause = match Design::exists(folder) {
                true => format!("{} is a design, and this needs its model", folder.display()),
                false => format!("{} is a folder with no {PROJECT_FILE}", folder.display()),
            };
            return refuse(cause, "name the model's file");
        }
        if let Some(file) = path.and_then(project_file) {
            return Self::load(&file);
        }
        let here = Path::new(PROJECT_FILE);
        let project = if here.exists() { Self::load(here)? } else { Self::default() };
        Ok(Self { model: path.map(Into::into).or(project.model), ..project })
    }

    /// Reads a project file, whose paths are relative to it.
    pub fn load(file: &Path) -> Result<Self> {
        let text = files::read_text(file)?;
        let options = Self::parse(&text).map_err(|mut error| {
            error.set_input(Some(&text));
            Diagnostic::new(
                format!("{}: {}", file.display(), error.to_string().trim_end()),
                "`hdlgen emit --help` lists the keys",
            )
        })?;
        let folder = file.parent().unwrap_or(file);
        let board = |board: &String| match is_toml(Path::new(board)) {
            true => folder.join(board).to_string_lossy().into_owned(),
            false => board.clone(),
        };
        Ok(Self {
            board: options.board.as_ref().map(board),
            model: options.model.as_ref().map(|model| folder.join(model)),
            calibrate: options.calibrate.as_ref().map(|samples| folder.join(samples)),
            output: Some(folder.join(options.folder())),
            ..options
        })
    }

    /// A layer's `bits` are the quantiser's, and its other keys the planner's.
    fn parse(text: &str) -> std::result::Result<Self, toml::de::Error> {
        let (mut root, mut layer_bits) = (DeTable::parse(text)?, BTreeMap::new());
        if let Some(DeValue::Table(layers)) =
            root.get_mut().get_mut("layers").map(|it| it.get_mut())
        {
            for (name, layer) in layers.iter_mut() {
                if let DeValue::Table(keys) = layer.get_mut()
                    && let Some(bits) = keys.remove("bits")
                {
                    layer_bits.insert(
                        name.get_ref().to_string(),
                        Bits::deserialize(bits.into_deserializer())?,
                    );
                }
            }
        }
        let mut options = Self::deserialize(toml::de::Deserializer::from(root))?;
        options.layers.retain(|name, rest| {
            !layer_bits.contains_key(name) || *rest != LayerOptions::default()
        });
        Ok(Self { layer_bits, ..options })
    }

    /// These options, with `defaults` for those that they leave open. A goal replaces any goal.
    #[must_use]
    pub fn or(self, defaults: Self) -> Self {
        let has_goal = self.cycles.or(self.latency).is_some() || self.fps.is_some() || self.fastest;
        let &Self { cycles, fps, latency, fastest, .. } = if has_goal { &self } else { &defaults };
        Self {
            model: self.model.or(defaults.model),
            board: self.board.or(defaults.board),
            output: self.output.or(defaults.output),
            name: self.name.or(defaults.name),
            cycles,
            fps,
            latency,
            fastest,
            clock: self.clock.or(defaults.clock),
            baud: self.baud.or(defaults.baud),
            budget: Budget {
                lut: self.budget.lut.or(defaults.budget.lut),
                ff: self.budget.ff.or(defaults.budget.ff),
                dsp: self.budget.dsp.or(defaults.budget.dsp),
                bram: self.budget.bram.or(defaults.budget.bram),
            },
            layers: defaults.layers.into_iter().chain(self.layers).collect(),
            calibrate: self.calibrate.or(defaults.calibrate),
            bits: self.bits.or(defaults.bits),
            layer_bits: defaults.layer_bits.into_iter().chain(self.layer_bits).collect(),
            max_error: self.max_error.or(defaults.max_error),
            prune: self.prune.or(defaults.prune),
            top_k: self.top_k.or(defaults.top_k),
            outputs: if self.outputs.is_empty() { defaults.outputs } else { self.outputs },
            input_shape: if self.input_shape.0.is_empty() {
                defaults.input_shape
            } else {
                self.input_shape
            },
            custom: if self.custom.is_empty() { defaults.custom } else { self.custom },
        }
    }

    /// Whether any option has a say in the integer graph.
    pub(crate) fn changes_model(&self) -> bool {
        self.calibrate.is_some()
            || self.bits.is_some()
            || self.max_error.or(self.prune).is_some()
            || self.top_k.is_some()
            || !(self.layer_bits.is_empty()
                && self.outputs.is_empty()
                && self.input_shape.0.is_empty())
    }

    pub fn folder(&self) -> &Path {
        self.output.as_deref().unwrap_or(Path::new(DEFAULT_OUTPUT))
    }

    pub(crate) fn model_path(&self) -> Result<&Path> {
        match &self.model {
            Some(model) => Ok(model),
            None => refuse("no model is given", "name its file, or set `model` in hdlgen.toml"),
        }
    }

    /// Never taken from the output path, so that a design is the same wherever it is written.
    pub(crate) fn design_name(&self) -> String {
        let from_model = || {
            let model = self.model.as_ref()?;
            let stem = model.file_stem()?.to_owned();
            let folder = || {
                let parent = std::path::absolute(model).ok()?.parent()?.canonicalize().ok()?;
                Some(parent.file_name()?.to_owned())
            };
            let name = if stem == "model" { folder()? } else { stem };
            Some(name.to_string_lossy().into_owned())
        };
        self.name.clone().or_else(from_model).unwrap_or_else(|| "model".into())
    }

    pub(crate) fn target(&self) -> Result<Target> {
        let board = find_board(self.board.as_deref())?;
        let asked_mhz = positive("clock", self.clock.unwrap_or(board.clock_mhz))?;
        let baud = self.baud.unwrap_or(Shell::DEFAULT_BAUD);
        positive("baud", baud.into())?;
        let shell = Shell::plan(&board, asked_mhz, baud)
            .or_else(|refusal| refuse(refusal.cause, refusal.help))?;
        let clock_mhz = shell.as_ref().map_or(asked_mhz, |shell| shell.clock_mhz);
        let request = Request {
            goal: self.goal(clock_mhz)?,
            budget: self.budget.within(&board, self.fastest)?,
            capacity: board.capacity,
            technology: board.family.technology(),
            layers: self.layers.clone(),
        };
        let blocks = self.custom.iter().map(|it| (it.operator.operator.clone(), it.block.clone()));
        Ok(Target { board, clock_mhz, shell, request, blocks: blocks.collect() })
    }

    fn goal(&self, clock_mhz: f64) -> Result<Goal> {
        let rate = self.rate(clock_mhz)?;
        let Some(latency) = self.latency else { return Ok(rate) };
        positive("latency", latency as f64)?;
        match rate {
            Goal::Fastest => refuse("more than one goal is given", "keep `latency` or `fastest`"),
            Goal::Cycles(cycles) => Ok(Goal::Latency { latency, interval: Some(cycles) }),
            _ => Ok(Goal::Latency { latency, interval: None }),
        }
    }

    fn rate(&self, clock_mhz: f64) -> Result<Goal> {
        match (self.cycles, self.fps, self.fastest) {
            (None, None, false) => Ok(Goal::Balanced),
            (None, None, true) => Ok(Goal::Fastest),
            (Some(cycles), None, false) => {
                positive("cycles", cycles as f64).map(|_| Goal::Cycles(cycles))
            }
            (None, Some(fps), false) => match (clock_mhz * 1e6 / positive("fps", fps)?) as u64 {
                0 => refuse(
                    format!("{fps} frames a second is more than one a clock at {clock_mhz} MHz"),
                    "lower `fps`, or raise `clock`",
                ),
                cycles => Ok(Goal::Cycles(cycles)),
            },
            _ => refuse("more than one goal is given", "keep one of `cycles`, `fps` and `fastest`"),
        }
    }
}

/// By its name, or by the path of its TOML file.
pub fn find_board(name: Option<&str>) -> Result<Board> {
    let known = boards::all().iter().map(|board| &board.name).join(", ");
    let Some(name) = name else {
        return refuse(
            "no board is given",
            format!("pass --board, or set `board` in hdlgen.toml, to one of {known}"),
        );
    };
    let path = Path::new(name);
    if is_toml(path) {
        let help = "`hdlgen boards NAME` prints a file to start from";
        return Board::parse(path, &files::read_text(path)?)
            .or_else(|fault| refuse(format!("{name}: {fault}"), help));
    }
    boards::find(name).cloned().or_else(|unknown| match unknown.suggestion {
        Some(nearest) => refuse(unknown.to_string(), format!("did you mean {nearest:?}?")),
        None if path.is_file() => refuse(unknown.to_string(), "a board's file must end in .toml"),
        None => refuse(unknown.to_string(), format!("the boards are {known}")),
    })
}

/// The project file that a path stands for, unless it names a model.
pub(crate) fn project_file(path: &Path) -> Option<PathBuf> {
    if path.is_dir() {
        return Some(path.join(PROJECT_FILE));
    }
    is_toml(path).then(|| path.into())
}

fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

fn positive(name: &str, value: f64) -> Result<f64> {
    if value > 0.0 && value.is_finite() {
        return Ok(value);
    }
    refuse(format!("`{name}` is {value}"), "give a number above zero")
}
