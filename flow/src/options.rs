//! What a user asks for, on the command line or in `hdlgen.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use boards::{Board, Family, Shell};
use itertools::Itertools;
use lowering::{Goal, LayerOptions, Request};
use network::Diagnostic;
use primitives::Resources;
use serde::Deserialize;

use crate::{Result, files, refuse};

const PROJECT_FILE: &str = "hdlgen.toml";
const DEFAULT_OUTPUT: &str = "design";
/// Designs that fill more of a board than this seldom route at speed.
const DEFAULT_PERCENT: f64 = 80.0;
/// An iCE40's LUT and flip-flop share a cell, and pair up only if one feeds just the other. A design
/// that spends its whole budget of both must still leave the placer room.
const ICE40_FASTEST_PERCENT: f64 = 40.0;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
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
    pub fastest: bool,
    /// In MHz.
    pub clock: Option<f64>,
    /// Of the UART shell.
    pub baud: Option<u32>,
    pub budget: Budget,
    pub layers: BTreeMap<String, LayerOptions>,
}

/// Limits on any of the resources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    pub lut: Option<f64>,
    pub ff: Option<f64>,
    pub dsp: Option<f64>,
    pub bram: Option<f64>,
}

/// Options with every default filled in and every value checked.
pub(crate) struct Target {
    pub board: Board,
    pub clock_mhz: f64,
    pub shell: Option<Shell>,
    pub request: Request,
}

impl Options {
    /// The options that a command's path argument stands for. A project folder or a `.toml` file
    /// gives its own; otherwise they are the current folder's, if any, with `path` as the model.
    pub fn locate(path: Option<&Path>) -> Result<Self> {
        if let Some(folder) = path.filter(|path| path.is_dir() && !path.join(PROJECT_FILE).exists())
        {
            let cause = format!("{} is a folder with no {PROJECT_FILE}", folder.display());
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
        let options: Self = toml::from_str(&files::read_text(file)?).map_err(|error| {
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
            output: Some(folder.join(options.folder())),
            ..options
        })
    }

    /// These options, with `defaults` for those that they leave open. A goal replaces any goal.
    #[must_use]
    pub fn or(self, defaults: Self) -> Self {
        let has_goal = self.cycles.is_some() || self.fps.is_some() || self.fastest;
        let &Self { cycles, fps, fastest, .. } = if has_goal { &self } else { &defaults };
        Self {
            model: self.model.or(defaults.model),
            board: self.board.or(defaults.board),
            output: self.output.or(defaults.output),
            name: self.name.or(defaults.name),
            cycles,
            fps,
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
        }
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
        Ok(Target { board, clock_mhz, shell, request })
    }

    fn goal(&self, clock_mhz: f64) -> Result<Goal> {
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

impl Budget {
    fn within(self, board: &Board, is_spent: bool) -> Result<Resources> {
        let logic = if is_spent && board.family == Family::Ice40 {
            ICE40_FASTEST_PERCENT
        } else {
            DEFAULT_PERCENT
        };
        let limit = |asked: Option<f64>, (name, capacity): (&str, f64), percent: f64| match asked {
            None => Ok((capacity * percent / 100.0).floor()),
            Some(asked) if (0.0..=capacity).contains(&asked) => Ok(asked),
            Some(asked) => refuse(
                format!("the budget is {name}={asked}, but {} has {capacity}", board.name),
                format!("give a budget from 0 to {capacity}, or choose a larger board"),
            ),
        };
        let [lut, ff, dsp, bram] = board.capacity.named();
        Ok(Resources {
            lut: limit(self.lut, lut, logic)?,
            ff: limit(self.ff, ff, logic)?,
            dsp: limit(self.dsp, dsp, DEFAULT_PERCENT)?,
            bram: limit(self.bram, bram, DEFAULT_PERCENT)?,
        })
    }
}

/// Reads the form `lut=20000,dsp=400`.
impl FromStr for Budget {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let mut limits = toml::Table::new();
        for part in text.split(',') {
            let limit = part.split_once('=').and_then(|(name, value)| {
                Some((name.trim().to_lowercase(), value.trim().parse::<f64>().ok()?))
            });
            let (name, value) =
                limit.ok_or(format!("expected a limit like dsp=400, found {part:?}"))?;
            if limits.insert(name.clone(), value.into()).is_some() {
                return Err(format!("`{name}` is given twice"));
            }
        }
        limits.try_into().map_err(|error| error.message().to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(text: &str) -> Options {
        toml::from_str(&format!("board = 'pynq-z2'\n{text}")).unwrap()
    }

    #[test]
    fn the_command_line_wins_goal_for_goal_and_limit_for_limit() {
        let project = options("fastest = true\nbudget = { lut = 900, dsp = 7 }");
        let budget = "dsp=0, BRAM=2.5".parse().unwrap();
        let line = Options { fps: Some(30_000.0), budget, ..Options::default() };
        let request = line.or(project).target().unwrap().request;
        assert_eq!(request.goal, Goal::Cycles(3333));
        assert_eq!(request.budget, Resources { lut: 900.0, ff: 85120.0, dsp: 0.0, bram: 2.5 });
    }

    #[test]
    fn senseless_options_are_refused() {
        let cases = [
            ("cycles = 0", "`cycles` is 0"),
            ("clock = nan", "`clock` is NaN"),
            ("fps = 2e8", "more than one a clock at 100 MHz"),
            ("cycles = 9\nfastest = true", "more than one goal"),
            ("budget.dsp = 221", "dsp=221, but pynq-z2 has 220"),
        ];
        for (text, cause) in cases {
            let found = options(text).target().err().unwrap().to_string();
            assert!(found.contains(cause), "{found}");
        }
        for budget in ["luts=4", "dsp", "dsp=1,dsp=2", "lut=20,000"] {
            assert!(budget.parse::<Budget>().is_err(), "{budget}");
        }
    }

    #[test]
    fn a_model_called_model_takes_its_folders_name() {
        let name = |model: &str| options(&format!("model = '{model}'")).design_name();
        assert_eq!(name("src/digits.onnx"), "digits");
        assert_eq!(name("src/model.onnx"), "src");
        assert_eq!(name("src/../model.onnx"), "flow");
    }
}
