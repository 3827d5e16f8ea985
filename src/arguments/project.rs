//! The options that every command with a model shares.

use std::path::PathBuf;

use clap::Args;
use flow::{Budget, InputShapes, Options};
use network::Diagnostic;
use network::quantise::Bits;

/// What decides the integer model.
#[derive(Args)]
#[command(next_help_heading = "Model options")]
pub struct ModelOptions {
    /// Typical inputs, as .npy, .npz or CSV, on which to quantise a float model and measure its error
    #[arg(long, value_name = "FILE")]
    calibrate: Option<PathBuf>,
    /// The width of what the model leaves unquantised: 2 to 16, or as in w4a8 [default: 8]
    #[arg(long, value_name = "BITS")]
    bits: Option<Bits>,
    /// Find the cheapest widths whose error is within this share of the largest output
    #[arg(long, value_name = "SHARE")]
    max_error: Option<f64>,
    /// Remove this share of each hidden layer's channels, and refit the next layer
    #[arg(long, value_name = "SHARE")]
    prune: Option<f64>,
    /// Yield the places of the N greatest scores, in place of the scores
    #[arg(long, value_name = "N")]
    top_k: Option<usize>,
    /// End the model at these tensors or layers
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    outputs: Vec<String>,
    /// The shape of an input with open axes: 1,3,32,32 or 3x32x32, or NAME=3x32x32 for each of several
    #[arg(long, value_name = "SHAPE")]
    input_shape: Vec<InputShapes>,
}

impl ModelOptions {
    pub fn options(self) -> flow::Result<Options> {
        let Self { calibrate, bits, max_error, prune, top_k, outputs, input_shape } = self;
        let input_shape = InputShapes::join(input_shape)
            .map_err(|cause| Diagnostic::new(cause, "write each --input-shape as NAME=SHAPE"))?;
        Ok(Options {
            calibrate,
            bits,
            max_error,
            prune,
            top_k,
            outputs,
            input_shape,
            ..Options::default()
        })
    }
}

/// A model, and what to make of it.
#[derive(Args)]
pub struct Project {
    /// A model, or a project: an hdlgen.toml or its folder [default: the project here]
    model: Option<PathBuf>,
    /// A board from `hdlgen boards`, or the TOML file of your own
    #[arg(long)]
    board: Option<String>,
    /// Find the smallest design that takes a frame every N cycles
    #[arg(long, value_name = "N", group = "goal")]
    cycles: Option<u64>,
    /// Find the smallest design that takes N frames a second
    #[arg(long, value_name = "N", group = "goal")]
    fps: Option<f64>,
    /// Find the smallest design that answers within N cycles; it may join --cycles or --fps
    #[arg(long, value_name = "N", conflicts_with = "fastest")]
    latency: Option<u64>,
    /// Find the fastest design within the budget
    #[arg(long, group = "goal")]
    fastest: bool,
    /// The clock; a PLL makes it, or comes as near as it can from below [default: the board's]
    #[arg(long, value_name = "MHZ")]
    clock: Option<f64>,
    /// Any of lut=N,ff=N,dsp=N,bram=N [default: 80% of the board, but 40% of an iCE40's logic
    /// with --fastest]
    #[arg(long, value_name = "LIMITS")]
    budget: Option<Budget>,
    #[command(flatten)]
    quantiser: ModelOptions,
}

impl Project {
    pub fn options(self) -> flow::Result<Options> {
        let Self { model, board, cycles, fps, latency, fastest, clock, budget, quantiser } = self;
        let budget = budget.unwrap_or_default();
        let given =
            Options { board, cycles, fps, latency, fastest, clock, budget, ..quantiser.options()? };
        Ok(given.or(Options::locate(model.as_deref())?))
    }
}
