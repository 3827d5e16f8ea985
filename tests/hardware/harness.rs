//! Takes a model through every level, and fails unless they all agree.

use flow::tools::{Tool, VERILATOR};
use flow::{Disturbances, Emitted, Options, SimOptions, Simulation, Simulator, Stimulus};
use lowering::LayerOptions;
use ndarray::{Array2, ArrayD};
use network::Network;
use network::integer::Graph;
use network::onnx::builder::Model;
use tempfile::TempDir;

/// Far below one step of any output here, and far above float64's rounding.
const TOLERANCE: f64 = 1e-11;

pub const ROUGH: Disturbances = Disturbances { stalls: true, slow: None, resets: true };

pub struct Case {
    pub network: Network,
    pub graph: Graph,
    pub options: Options,
    /// The error allowed beyond the lowering's own bound, as a share of a frame's largest output.
    pub tolerance: f64,
    _scratch: TempDir,
}

impl Case {
    pub fn new(model: &Model) -> Self {
        Self::of(network::onnx::import(&model.to_bytes()).unwrap_or_else(|e| panic!("{e}")))
    }

    pub fn of(network: Network) -> Self {
        let graph = lowering::lower(&network).unwrap_or_else(|e| panic!("{e}\n{network}"));
        let scratch = TempDir::new().unwrap();
        let output = Some(scratch.path().join("design"));
        let options = Options { board: Some("zc706".into()), output, ..Options::default() };
        Self { network, graph, options, tolerance: TOLERANCE, _scratch: scratch }
    }

    pub fn cycles(mut self, cycles: u64) -> Self {
        self.options.cycles = Some(cycles);
        self
    }

    pub fn layer(mut self, name: &str, options: LayerOptions) -> Self {
        self.options.layers.insert(name.into(), options);
        self
    }

    pub fn try_emit(&self) -> flow::Result<Emitted> {
        flow::emit_graph(self.graph.clone(), &self.options, &|_| {})
    }

    pub fn emit(&self) -> Emitted {
        self.try_emit().unwrap_or_else(|e| panic!("{e}\n{}", self.graph))
    }

    /// Runs a program on the design's sources, and returns what it printed.
    pub fn tool(&self, emitted: &Emitted, tool: Tool, arguments: &[&str]) -> String {
        let sources = emitted.design.files.iter().filter(|file| file.ends_with(".v"));
        let mut command = tool.command().unwrap();
        command.current_dir(emitted.design.rtl()).args(arguments).args(sources);
        let output = command.output().unwrap();
        let text = [output.stdout, output.stderr].concat();
        let text = String::from_utf8_lossy(&text).into_owned();
        assert!(output.status.success(), "{}: {text}", tool.program);
        text
    }

    /// Checks the lint, the handshakes, the rate, and that the RTL, the integer reference and the
    /// source graph give one result. `samples` has one row for each frame of each input.
    pub fn check(
        &self,
        samples: &[Array2<f64>],
        simulator: Simulator,
        disturbances: Disturbances,
    ) -> Simulation {
        let emitted = self.emit();
        let lint = ["--lint-only", "-Wall", "--quiet", "--top-module", &emitted.design.top];
        assert_eq!(self.tool(&emitted, VERILATOR, &lint), "");

        let stimulus = Stimulus::Samples(samples.to_vec());
        let options = SimOptions {
            simulator: Some(simulator),
            stimulus,
            disturbances,
            ..SimOptions::default()
        };
        let simulation = flow::simulate(&emitted.design, &options, &|_| {})
            .unwrap_or_else(|e| panic!("{e}\n{}", self.graph));
        let (measured, estimate) = (simulation.measured, simulation.estimate);
        assert!(measured.interval <= estimate.interval as f64, "{measured:?} against {estimate:?}");
        assert_eq!(measured.latency, estimate.latency, "the latency of\n{}", self.graph);

        let bound = lowering::error_bound(&self.network);
        for frame in 0..samples[0].nrows() {
            let inputs =
                self.graph.input_ports().into_iter().zip(samples).map(|((port, _), rows)| {
                    ArrayD::from_shape_vec(port.model_shape.clone(), rows.row(frame).to_vec())
                        .unwrap()
                });
            let expected = self.network.evaluate(&inputs.collect::<Vec<_>>());
            for (found, expected) in simulation.outputs.values.iter().zip(expected) {
                let peak = expected.fold(1.0, |peak: f64, value| peak.max(value.abs()));
                let found = found.row(frame);
                let agree = found
                    .iter()
                    .zip(&expected)
                    .all(|(a, b)| (a - b).abs() <= bound + self.tolerance * peak);
                assert!(
                    agree,
                    "frame {frame}: the RTL gives\n{found}\nand the source graph\n{expected}"
                );
            }
        }
        simulation
    }

    /// As `check`, for one input, in Icarus, which also shows any X on an output.
    pub fn check_frames(&self, frames: &[Vec<f64>]) -> Array2<f64> {
        self.check(&[rows(frames)], Simulator::Icarus, ROUGH).outputs.values.swap_remove(0)
    }
}

pub fn rows(frames: &[Vec<f64>]) -> Array2<f64> {
    Array2::from_shape_vec((frames.len(), frames[0].len()), frames.concat()).unwrap()
}
