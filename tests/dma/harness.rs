//! Emits a design with its wrapper, and runs programs on it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use boards::{Core, Dma};
use flow::{Design, Options};
use itertools::Itertools;
use ndarray::Array2;
use network::integer::{Graph, Port, Range, Reference};
use network::onnx::builder::Model;
use network::samples::{Format, Samples, Tensor};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tempfile::TempDir;

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Runs a program to success, and returns what it printed.
pub fn run(command: &mut Command) -> String {
    let own = env::var_os(flow::tools::TOOLS_VARIABLE).map(PathBuf::from);
    let path = env::var_os("PATH").unwrap_or_default();
    command.env("PATH", env::join_paths(own.into_iter().chain(env::split_paths(&path))).unwrap());
    let output = command.env("PYTHONDONTWRITEBYTECODE", "1").output();
    let output = output.unwrap_or_else(|e| panic!("{:?}: {e}", command.get_program()));
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{:?}: {text}", command.get_program());
    text
}

pub struct Case {
    pub design: Design,
    pub core: Core,
    pub folder: TempDir,
}

impl Case {
    pub fn new(model: &Model, options: Options) -> Self {
        Self::from_file(&model.to_bytes(), options)
    }

    pub fn from_file(onnx: &[u8], options: Options) -> Self {
        let network = network::onnx::import(onnx).unwrap_or_else(|e| panic!("{e}"));
        let graph = lowering::lower(&network).unwrap_or_else(|e| panic!("{e}"));
        let folder = TempDir::new().unwrap();
        let output = Some(folder.path().join("design"));
        let options = Options { board: Some("zcu102".into()), output, ..options };
        let emitted = flow::emit_graph(graph, &options, &|_| {}).unwrap_or_else(|e| panic!("{e}"));
        let core = emitted.design.core(emitted.design.platform.as_ref().unwrap());
        Self { design: emitted.design, core, folder }
    }

    pub fn dma(&self) -> Dma<'_> {
        Dma::of(&self.core)
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.folder);
        command
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn write_samples(&self, name: &str, ports: &[(&Port, Range)], samples: &Samples) {
        let tensors = ports.iter().map(|&(port, _)| Tensor::from(port)).collect_vec();
        self.write(name, Format::Npz.print(&tensors, samples).unwrap());
    }

    /// Lints the wrapper, and runs those of cocotb's tests whose names match `filter`. They draw
    /// their frames from `inputs`, and expect what the reference gives.
    pub fn simulate(&self, simulator: &str, filter: &str, inputs: &Samples, batches: &[usize]) {
        let top = format!("design/ip/src/{}.v", self.dma().module_name());
        let lint = ["--lint-only", "-Wall", "--quiet", "-y", "design/ip/src", &top];
        assert_eq!(run(self.command("verilator").args(lint)), "");

        let graph = &self.design.graph;
        self.write_samples("inputs.npz", &graph.input_ports(), inputs);
        self.write_samples("expected.npz", &graph.output_ports(), &reference(graph, inputs));
        let mut bench = self.command("python");
        bench.arg(repository("tests/dma/bench/run.py")).env("BATCHES", format!("{batches:?}"));
        println!("{}", run(bench.args([simulator, "test_driver,test_wrapper", filter])));
    }
}

pub fn reference(graph: &Graph, inputs: &Samples) -> Samples {
    let encode = |frame| {
        let ports = graph.input_ports().into_iter().zip(inputs);
        ports.map(|((port, range), rows)| port.encode(&rows.row(frame).to_vec(), range)).collect()
    };
    let frames = (0..inputs[0].nrows()).map(encode).collect_vec();
    let outputs = Reference::new(graph).run_all(&frames);
    let ports = graph.output_ports().into_iter().enumerate();
    ports.map(|(n, (port, _))| rows(port, outputs.iter().map(|it| port.decode(&it[n])))).collect()
}

pub fn rows(port: &Port, frames: impl Iterator<Item = Vec<f64>>) -> Array2<f64> {
    let values = frames.concat();
    Array2::from_shape_vec((values.len() / port.elements(), port.elements()), values).unwrap()
}

/// Values on the codes, half way between them, and next to both; some lie out of range.
pub fn random_inputs(graph: &Graph, count: usize) -> Samples {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut frame = |port: &Port, Range { min, max }| {
        let margin = 1 + (max - min) / 16;
        let mut codes = || random.random_range(min - margin..=max + margin);
        let codes = (0..port.elements()).map(|_| codes()).collect_vec();
        let above = port.decode(&codes.iter().map(|code| code + 1).collect_vec());
        let values = port.decode(&codes).into_iter().zip(above).map(|(low, high)| {
            let value = if random.random() { low } else { f64::midpoint(low, high) };
            [value.next_down(), value, value.next_up()][random.random_range(0..3)]
        });
        values.collect_vec()
    };
    let ports = graph.input_ports().into_iter();
    ports.map(|(port, range)| rows(port, (0..count).map(|_| frame(port, range)))).collect()
}
