//! The command line's grammar and help.

mod project;

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use clap::{Args, Parser, Subcommand, value_parser};
use flow::{
    BuildOptions, Disturbances, EvalOptions, Options, ProgramOptions, RunOptions, SerialOptions,
    SimOptions, Simulator, Stimulus,
};

use project::{ModelOptions, Project};

/// Compiles a trained neural network to exact, readable Verilog.
#[derive(Parser)]
#[command(
    version,
    after_help = "\
Examples:
  hdlgen inspect model.onnx
  hdlgen emit model.onnx --board zcu102 -o design
  hdlgen sim design --input x.npy
  hdlgen build design"
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Print the result, or the errors, as one JSON object
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Compile a model to a design folder: Verilog, test bench, and what joins it to the board
    #[command(after_help = "\
Examples:
  hdlgen emit model.onnx --board zcu102 -o design
  hdlgen emit model.onnx --board pynq-z2 --fps 10000 --clock 125
  hdlgen emit model.onnx --board zc706 --fastest --budget lut=20000,dsp=400
  hdlgen emit float.keras --board pynq-z2 --calibrate x.npy --bits w4a8
  hdlgen emit float.onnx --board pynq-z2 --calibrate x.npy --max-error 0.01
  hdlgen emit --board zcu102                  # in a folder with hdlgen.toml

hdlgen.toml takes model, board, output, name, cycles, fps, latency, fastest, clock, baud, calibrate,
bits, max_error, prune, top_k, outputs, input_shape and [budget], as above, and [layers.NAME] with
bits, outputs, inputs, taps, pixels, datapath and memory. The command line wins.")]
    Emit(Emit),
    /// Show a model's layers, or everything in it that is not supported
    #[command(after_help = "\
Examples:
  hdlgen inspect model.onnx
  hdlgen inspect model.onnx --after import
  hdlgen inspect float.onnx --after quantise --calibrate x.npy
  hdlgen inspect model.onnx --after plan --board zcu102 --cycles 1000")]
    Inspect(Inspect),
    /// Compute, bit for bit, what the hardware computes, here or on a board
    #[command(after_help = "\
Examples:
  hdlgen run model.onnx --input x.csv
  hdlgen run design --input x.npy -o y.npy
  hdlgen run model.onnx --input x.npy --expect y.npy
  hdlgen run design --input x.npy --port /dev/ttyUSB1")]
    Run(Run),
    /// Score the source model, the integer model and the RTL on labelled samples, side by side
    #[command(after_help = "\
Examples:
  hdlgen eval model.onnx --input test.npz --calibrate x.npy
  hdlgen eval model.onnx --input x.npy --labels y.npy --rtl
  hdlgen eval --input test.csv --labels modulation --group-by snr")]
    Eval(Eval),
    /// Simulate a design's Verilog against the integer reference, and time it
    #[command(after_help = "\
Examples:
  hdlgen sim design
  hdlgen sim design --input x.npy --expect y.npy
  hdlgen sim design --stall --reset --seed 7
  hdlgen sim design --simulator icarus --waveform design.vcd")]
    Sim(Sim),
    /// Make a design's bitstream, with Yosys and nextpnr, or with Vivado for an AMD board
    #[command(after_help = "\
Examples:
  hdlgen build design
  hdlgen build design --synth-only
  hdlgen build design --input x.npy

The bitstream and result.json go to build/ in the design's folder, and the logs to build/work/.")]
    Build(Build),
    /// Load a design's bitstream into its board, with openFPGALoader
    #[command(after_help = "\
Examples:
  hdlgen program design
  hdlgen program design --flash -- --ftdi-serial FT4X1")]
    Program(Program),
    /// List the boards, or print one's file to start your own from
    #[command(after_help = "\
Examples:
  hdlgen boards
  hdlgen boards icebreaker > my-board.toml
  hdlgen emit model.onnx --board my-board.toml")]
    Boards {
        /// A board to print, or a file to check
        name: Option<String>,
    },
    /// Say which outside tools were found, and how to install the others
    #[command(after_help = "\
Examples:
  hdlgen doctor
  HDLGEN_TOOLS=/opt/oss-cad-suite/bin hdlgen doctor")]
    Doctor,
}

#[derive(Args)]
pub struct Emit {
    /// The design folder [default: design]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// The top module's name [default: the model's, or its folder's if it is called "model"]
    #[arg(long)]
    name: Option<String>,
    /// The speed of the serial link, on a board that has one [default: 115200]
    #[arg(long, value_name = "N")]
    baud: Option<u32>,
    #[command(flatten)]
    project: Project,
}

impl Emit {
    pub fn options(self) -> flow::Result<Options> {
        let Self { project, output, name, baud } = self;
        Ok(Options { output, name, baud, ..Options::default() }.or(project.options()?))
    }
}

#[derive(Args)]
pub struct Inspect {
    /// Print the compiler's own form of the model after this stage; `plan` needs a board
    #[arg(long, value_name = "PASS", value_parser = PossibleValuesParser::new(flow::stages()))]
    pub after: Option<String>,
    #[command(flatten)]
    pub project: Project,
}

#[derive(Args)]
pub struct Run {
    /// A model, a project or a design folder [default: the project here]
    pub source: Option<PathBuf>,
    /// Samples, as .npy, .npz or CSV
    #[arg(short, long, value_name = "FILE")]
    input: PathBuf,
    /// Fail unless the results match these
    #[arg(long, value_name = "FILE")]
    expect: Option<PathBuf>,
    /// Allow a difference of this share of the largest expected value [default: 2e-5]
    #[arg(long, value_name = "SHARE", requires = "expect", value_parser = share)]
    tolerance: Option<f64>,
    /// Write the results as .npy, .npz or CSV
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace the output file if it exists
    #[arg(long, requires = "output")]
    force: bool,
    /// Run on the board at this serial port, which holds the design
    #[arg(long, value_name = "DEVICE")]
    port: Option<PathBuf>,
    /// How much later than expected the board may reply [default: 1]
    #[arg(long, value_name = "SECONDS", requires = "port", value_parser = seconds)]
    timeout: Option<Duration>,
    #[command(flatten)]
    model: ModelOptions,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected a number from 0.001 to 86400")
}

fn share(text: &str) -> Result<f64, &'static str> {
    let share = text.parse().ok().filter(|share| (0.0..=1.0).contains(share));
    share.ok_or("expected a share from 0 to 1, such as 0.05 for 5%")
}

impl Run {
    pub fn options(self) -> flow::Result<RunOptions> {
        Ok(RunOptions {
            input: self.input,
            expect: self.expect,
            tolerance: self.tolerance,
            output: self.output,
            overwrite: self.force,
            serial: self.port.map(|port| SerialOptions { port, slack: self.timeout }),
            model: self.model.options()?,
        })
    }
}

#[derive(Args)]
pub struct Eval {
    /// Samples: a .npz with x and y, a CSV with a column of labels, or any file with --labels
    #[arg(short, long, value_name = "FILE")]
    input: PathBuf,
    /// A file of labels, or their array's key, or their column's heading or number from 1
    #[arg(long, value_name = "WHERE")]
    labels: Option<String>,
    /// The classes' names, in the order of the scores [default: text labels, sorted]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', allow_hyphen_values = true)]
    classes: Vec<String>,
    /// Split the figures by another array, column or file, named as for --labels
    #[arg(long, value_name = "COLUMN")]
    group_by: Option<String>,
    /// The output to score [default: the only one with as many classes as the labels]
    #[arg(long, value_name = "NAME")]
    score: Option<String>,
    /// A lone score above this means class 1 [default: 0.5 for a probability, 0 for a logit]
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    threshold: Option<f64>,
    /// Also simulate the Verilog on every sample; without a board, that for a zcu102
    #[arg(long)]
    rtl: bool,
    /// verilator or icarus [default: whichever is found, in that order]
    #[arg(long, value_name = "NAME", requires = "rtl")]
    simulator: Option<Simulator>,
    #[command(flatten)]
    project: Project,
}

impl Eval {
    pub fn options(self) -> flow::Result<(Options, EvalOptions)> {
        let Self { input, labels, classes, group_by, score, threshold, rtl, simulator, project } =
            self;
        let options =
            EvalOptions { input, labels, classes, group_by, score, threshold, rtl, simulator };
        Ok((project.options()?, options))
    }
}

#[derive(Args)]
pub struct Sim {
    /// A design folder, or a project [default: the project here, or else design]
    pub design: Option<PathBuf>,
    /// Samples, as .npy, .npz or CSV [default: random frames]
    #[arg(short, long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Also fail unless the results match these
    #[arg(long, value_name = "FILE", requires = "input")]
    expect: Option<PathBuf>,
    /// Allow a difference of this share of the largest expected value [default: 2e-5]
    #[arg(long, value_name = "SHARE", requires = "expect", value_parser = share)]
    tolerance: Option<f64>,
    /// Use only the first N samples, or N random frames
    #[arg(long, value_name = "N")]
    frames: Option<u32>,
    /// verilator or icarus [default: whichever is found, in that order]
    #[arg(long, value_name = "NAME")]
    simulator: Option<Simulator>,
    /// Also run with random pauses on every input and output
    #[arg(long, alias = "stalls")]
    stall: bool,
    /// Also run with input beats offered on one cycle in N
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    slow: Option<u16>,
    /// Also run with resets in mid-frame, and TVALID high as they end
    #[arg(long)]
    reset: bool,
    /// Decides the random frames, pauses, garbage and register contents
    #[arg(long, value_name = "N", default_value_t = SimOptions::default().seed)]
    seed: u32,
    /// Hold unused TDATA bits and padding lanes at zero, not at random values
    #[arg(long)]
    no_garbage: bool,
    /// Start Verilator's registers at zero, not at random values
    #[arg(long)]
    zero_registers: bool,
    /// Write a VCD file of the last run
    #[arg(long, value_name = "FILE")]
    waveform: Option<PathBuf>,
    /// Replace the waveform file if it exists
    #[arg(long, requires = "waveform")]
    force: bool,
}

impl Sim {
    pub fn options(self) -> SimOptions {
        SimOptions {
            simulator: self.simulator,
            stimulus: self.input.map_or(Stimulus::Random, Stimulus::File),
            frames: self.frames.map(|frames| frames as usize),
            expect: self.expect,
            tolerance: self.tolerance,
            disturbances: Disturbances { stalls: self.stall, slow: self.slow, resets: self.reset },
            seed: self.seed,
            garbage: !self.no_garbage,
            random_registers: !self.zero_registers,
            waveform: self.waveform,
            overwrite: self.force,
        }
    }
}

#[derive(Args)]
pub struct Build {
    /// A design folder, or a project [default: the project here, or else design]
    pub design: Option<PathBuf>,
    /// Only count the accelerator's cells with Yosys; works for every board
    #[arg(long)]
    synth_only: bool,
    /// Decides nextpnr's placement
    #[arg(long, value_name = "N", default_value_t = BuildOptions::default().seed, conflicts_with = "synth_only")]
    seed: u32,
    /// Samples to simulate for Vivado's power report [default: random frames]
    #[arg(long, value_name = "FILE", conflicts_with = "synth_only")]
    input: Option<PathBuf>,
}

impl Build {
    pub fn options(self) -> BuildOptions {
        BuildOptions { synth_only: self.synth_only, seed: self.seed, input: self.input }
    }
}

#[derive(Args)]
pub struct Program {
    /// A design folder, or a project [default: the project here, or else design]
    pub design: Option<PathBuf>,
    /// Write the board's flash, so that the design survives a power cycle
    #[arg(long)]
    flash: bool,
    /// More arguments for openFPGALoader
    #[arg(last = true, value_name = "ARGUMENTS")]
    extra: Vec<String>,
}

impl Program {
    pub fn options(self) -> ProgramOptions {
        ProgramOptions { flash: self.flash, extra: self.extra }
    }
}
