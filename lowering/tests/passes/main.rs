//! The passes, each case checked against the float64 evaluation of its source graph.

mod damage;
#[path = "../graphs/mod.rs"]
mod graphs;
mod ports;
mod properties;
mod refusals;
mod rewrites;
mod softmax;
mod streamline;

use itertools::{Itertools, izip};
use ndarray::ArrayD;
use network::Network;
use network::integer::{Combine, Graph, Op, Reduce, Reference};
use network::onnx::builder::{Model, Quant, Tensor};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

fn import(model: &Model) -> Network {
    network::onnx::import(&model.to_bytes()).unwrap()
}

/// A model of one input of this shape and one output.
fn model(shape: &[usize], body: impl for<'m> FnOnce(&'m Model, Tensor<'m>) -> Tensor<'m>) -> Model {
    let model = Model::new();
    body(&model, model.input("x", shape)).output("y");
    model
}

/// Lowers a model, and checks the graph after every pass on inputs that are full of ties.
fn lowered(model: &Model) -> Graph {
    lowered_on(model, |rng| f64::from(rng.random_range(-40..=40)) / 8.0)
}

fn lowered_on(model: &Model, mut draw: impl FnMut(&mut ChaCha8Rng) -> f64) -> Graph {
    let network = import(model);
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    for pass in hdlgen_lowering::PASSES {
        let graph = hdlgen_lowering::lower_through(&network, pass.name).unwrap();
        for _ in 0..64 {
            let shapes = network.inputs().into_iter().map(|id| network[id].sample_shape());
            let inputs = shapes.map(|shape| ArrayD::from_shape_simple_fn(shape, || draw(&mut rng)));
            assert_agrees(&network, &graph, &inputs.collect_vec());
        }
    }
    hdlgen_lowering::lower(&network).unwrap()
}

fn assert_agrees(network: &Network, graph: &Graph, inputs: &[ArrayD<f64>]) {
    assert_within(0.0, network, graph, inputs);
}

/// The outputs match but for `error`, and every code lies in its proven range.
fn assert_within(error: f64, network: &Network, graph: &Graph, inputs: &[ArrayD<f64>]) {
    let codes = izip!(graph.input_ports(), inputs)
        .map(|((port, range), values)| port.encode(values.as_slice().unwrap(), range));
    let tensors = Reference::new(graph).trace(&codes.collect_vec());
    for (&id, codes) in &tensors {
        let sound = izip!(codes, graph[id].ranges.iter().cycle()).all(|(&x, range)| range.holds(x));
        assert!(sound, "a code of {:?} is out of range in\n{graph}", graph[id].name);
    }
    for (id, (port, _), expected) in
        izip!(&graph.outputs, graph.output_ports(), network.evaluate(inputs))
    {
        for (found, expected) in port.decode(&tensors[id]).into_iter().zip_eq(expected) {
            let close = (found - expected).abs() <= error + 1e-12 * expected.abs().max(1.0);
            assert!(close, "{found} is not {expected}, in\n{network}\n{graph}");
        }
    }
}

/// Weights of 4 bits and scale 1/4, the same on every run.
fn weights<'m>(model: &'m Model, shape: &[usize]) -> Tensor<'m> {
    let count = shape.iter().product();
    let mut rng = ChaCha8Rng::seed_from_u64(count as u64);
    let values = (0..count).map(|_| rng.random_range(-2.0..2.0));
    model.floats(shape, values).quant(Quant::signed(4, 0.25))
}

/// An input's usual quantiser.
fn int4(x: Tensor) -> Tensor {
    x.quant(Quant::signed(4, 0.5))
}

fn bipolar<'m>(model: &'m Model, x: Tensor<'m>) -> Tensor<'m> {
    x.op("BipolarQuant", &[model.scalar(1.0)])
}

/// A BatchNorm with these scales, and other parameters that differ by channel.
fn normalised<'m>(model: &'m Model, x: Tensor<'m>, scales: &[f32]) -> Tensor<'m> {
    let list = |first: f32| {
        model.floats(&[scales.len()], (0..scales.len()).map(|c| first + c as f32 / 4.0))
    };
    let scales = model.floats(&[scales.len()], scales.iter().copied());
    x.op("BatchNormalization", &[scales, list(0.5), list(-1.0), list(2.0)])
}

/// The kinds of a graph's nodes, in order.
fn kinds(graph: &Graph) -> String {
    let kind = |id| match &graph[id].op {
        Op::Input(_) => "in",
        Op::Output(_) => "out",
        Op::Window(_) => "window",
        Op::Unflatten { .. } => "unflatten",
        Op::MatVec(_) => "matvec",
        Op::Map(_) => "map",
        Op::Reduce(Reduce::Max) => "max",
        Op::Reduce(Reduce::Sum) => "sum",
        Op::Combine(Combine::Add) => "add",
        Op::Combine(Combine::Mul) => "mul",
        Op::Combine(Combine::Max) => "greater",
        Op::Fold(_) => "fold",
        Op::Concat => "concat",
        Op::Reorder(_) => "reorder",
        Op::Recurrence(_) => "recurrence",
        Op::Custom(_) => "custom",
    };
    graph.order().into_iter().map(kind).join(" ")
}

/// Each weight matrix, in order.
fn matrices(graph: &Graph) -> Vec<&ndarray::Array2<i32>> {
    let matrix = |id| match &graph[id].op {
        Op::MatVec(matvec) => Some(&matvec.weights),
        _ => None,
    };
    graph.order().into_iter().filter_map(matrix).collect()
}

/// A small network with most operators in it.
fn convolutional() -> Model {
    model(&[2, 6, 5], |m, x| {
        let x = int4(x.op("Mul", &[m.scalar(2.0)]));
        let x = x.op("Conv", &[weights(m, &[3, 2, 3, 3]), m.floats(&[3], [0.5, 0.0, -1.0])]);
        let x = normalised(m, x.with("pads", [1, 1, 1, 1]).named("conv"), &[0.5, -0.25, 0.0]);
        let x = x.op("MaxPool", &[]).with("kernel_shape", [2, 2]).with("strides", [2, 2]);
        let x = x.named("pool").op("Relu", &[]).quant(Quant::unsigned(3, 0.5)).named("activation");
        let batch = x.op("Shape", &[]).op("Slice", &[m.ints(&[0]), m.ints(&[1])]);
        let x = x.op("Reshape", &[batch.op("Concat", &[m.ints(&[-1])]).with("axis", 0)]);
        x.op("Gemm", &[weights(m, &[4, 18]), m.scalar(0.125)]).with("transB", 1).named("dense")
    })
}
