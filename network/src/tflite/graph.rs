//! A model's ports, and the network between them.

use itertools::Itertools;

use super::call::Value;
use super::damaged;
use super::schema::{Graph, Model, Tensor};
use super::walk::{Context, Walk, node_name};
use crate::scalar::Step;
use crate::source::compose::{Composed, Composer};
use crate::source::{NodeId, Op};
use crate::{Diagnostic, Diagnostics, Format, ImportSettings, Network, limits, tensorflow};

/// Names, with their tensors.
type Ports<'m> = Vec<(&'m str, usize)>;

pub fn import(model: &Model, settings: &ImportSettings) -> Result<Network, Diagnostics> {
    if model.graphs.iter().map(|graph| graph.operators.len()).sum::<usize>() > limits::NODES {
        return Err(limits::exceeded("the model", limits::NODES, "nodes").into());
    }
    let (graph, inputs, mut outputs) = entry(model)?;
    if !settings.outputs.is_empty() {
        outputs = chosen(graph, &outputs, &settings.outputs)?;
    }
    let names = inputs.iter().map(|&(name, _)| name).collect_vec();
    settings.check_input_names(&names)?;
    let (budget, calls, node_names) = Default::default();
    let context = Context { model, settings, budget, calls, names: node_names };
    let mut walk = Walk::new(&context, graph);
    for &(name, tensor) in &inputs {
        let stream = input(&mut walk.network, name, &graph.tensors[tensor], settings);
        let stream = stream.map_err(|error| walk.errors.push(error.at(name)));
        walk.values.insert(tensor, stream.ok().map(Value::Stream));
    }
    walk.reach(&outputs.iter().map(|&(_, tensor)| tensor).collect_vec());
    for &(name, tensor) in &outputs {
        let result = walk.value(tensor).and_then(|value| match value {
            Some(Value::Stream(x)) => output(&mut walk.network, name, &graph.tensors[tensor], x),
            Some(_) => Err(Diagnostic::new(
                "this output is not a tensor that is computed from the inputs",
                "choose the other outputs with --outputs",
            )),
            None => Ok(()),
        });
        walk.errors.extend(result.err().map(|error| error.at(name)));
    }
    if !walk.errors.is_empty() {
        return Err(Diagnostics(walk.errors));
    }
    Ok(tensorflow::finish(walk.network, settings)?)
}

/// The graph to compile, with its inputs and outputs by their signature's names if it has one.
fn entry<'m>(model: &'m Model) -> Result<(&'m Graph<'m>, Ports<'m>, Ports<'m>), Diagnostic> {
    let default = model.signatures.iter().find(|signature| signature.key == "serving_default");
    if default.is_none() && model.signatures.len() > 1 {
        let keys = model.signatures.iter().map(|signature| signature.key).join(", ");
        return Err(Diagnostic::new(
            format!("the model has several signatures, and no default: {keys}"),
            "convert it with the one that you need, in signature_keys",
        ));
    }
    let signature = default.or(model.signatures.first());
    let graph = model.graphs.get(signature.map_or(0, |signature| signature.graph));
    let graph = graph.ok_or_else(|| damaged("it has no graph"))?;
    let Some(signature) = signature else {
        let named = |tensors: &[usize]| {
            tensors.iter().map(|&tensor| (graph.tensors[tensor].name, tensor)).collect()
        };
        return Ok((graph, named(&graph.inputs), named(&graph.outputs)));
    };
    let mut ports = [signature.inputs.clone(), signature.outputs.clone()];
    for ports in &mut ports {
        if ports.iter().any(|&(_, tensor)| tensor >= graph.tensors.len()) {
            return Err(damaged("its signature names a tensor that it lacks"));
        }
        // The graph's order is arbitrary, and the signature's has output_10 before output_2.
        ports.sort_by_key(|&(name, _)| {
            let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
            (stem, name.len(), name)
        });
    }
    let [inputs, outputs] = ports;
    Ok((graph, inputs, outputs))
}

/// The tensors that `--outputs` names: by the signature, or their own name, or their node's.
fn chosen<'m>(
    graph: &Graph<'m>,
    ports: &Ports<'m>,
    wanted: &'m [String],
) -> Result<Ports<'m>, Diagnostics> {
    let computed = || graph.operators.iter().flat_map(|operator| &operator.outputs).copied();
    let known = (ports.iter().copied())
        .chain(computed().map(|tensor| (graph.tensors[tensor].name, tensor)))
        .chain(computed().map(|tensor| (node_name(graph, tensor), tensor)));
    crate::import::chosen_outputs(wanted, known)
}

fn input(
    network: &mut Network,
    name: &str,
    tensor: &Tensor,
    settings: &ImportSettings,
) -> Composed {
    let declared = tensor.shape.iter().map(|&size| usize::try_from(size).ok()).collect_vec();
    let shape = settings.input_shape(name, Some(declared))?;
    let format = tensor.codes()?.map(Format::Integer);
    let zero = tensor.grid()?.map_or(0, |grid| grid.zero);
    let mut c = Composer::new(network, name, "Input");
    let x = c.push(Op::Input { shape, format }, &[])?;
    c.steps(x, vec![Step::Add(-zero as f64)])
}

fn output(network: &mut Network, name: &str, tensor: &Tensor, x: NodeId) -> Result<(), Diagnostic> {
    let zero = tensor.grid()?.map_or(0, |grid| grid.zero);
    let mut c = Composer::new(network, name, "Output");
    let x = c.steps(x, vec![Step::Add(zero as f64)])?;
    c.push(Op::Output, &[x]).map(drop)
}
