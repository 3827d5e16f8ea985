//! Groups the integer graph's nodes into layers. A layer becomes one stage of the pipeline: an
//! optional window, a core, and an optional function of the core's results.

use std::collections::{HashMap, HashSet};

use hdl::identifier;
use itertools::Itertools;
use network::Diagnostic;
use network::integer::{self, Axis, Combine, Graph, NodeId, Op, Reduce, Shape};
use primitives::Format;

use crate::activation::{Activation, Function};
use crate::matrix::Matrix;

#[derive(Debug)]
pub enum Core<'g> {
    Input,
    /// Passes its operand on, in the layout of a port.
    Output,
    Pass,
    Matrix(Box<Matrix<'g>>),
    Max,
    Add,
}

#[derive(Debug)]
pub struct Layer<'g> {
    /// Unique, and fit to follow a prefix in an identifier.
    pub name: String,
    /// What the model calls it.
    pub source: &'g str,
    pub sources: Vec<String>,
    /// The layers that it reads, which all come before it.
    pub operands: Vec<usize>,
    /// How many times it is read.
    pub readers: usize,
    /// The node whose tensor it yields.
    pub node: NodeId,
    pub input: Shape,
    pub output: Shape,
    pub window: Option<integer::Window>,
    /// What the lanes hold that lie past the frame, the kernel or the channels.
    pub fill: i64,
    /// The format of the core's operands, which holds `fill` too.
    pub operand: Format,
    pub core: Core<'g>,
    /// A matrix holds its own, one for each datapath.
    pub activation: Option<Activation<'g>>,
    pub format: Format,
}

impl Layer<'_> {
    pub fn axes(&self) -> [Axis; 2] {
        self.window.map_or([Axis::POINT; 2], |window| [window.rows, window.columns])
    }

    /// Whether it reads one pixel as a whole frame.
    pub fn unflattens(&self) -> bool {
        self.window.is_none() && self.input.pixels() < self.output.pixels()
    }

    pub fn macs(&self) -> u64 {
        match &self.core {
            Core::Matrix(matrix) => (matrix.weights.len() * self.output.pixels()) as u64,
            _ => 0,
        }
    }

    pub fn operation(&self) -> String {
        let kernel = self.axes().map(|axis| axis.kernel).iter().join("x");
        match self.core {
            Core::Input => "input".to_owned(),
            Core::Output => "output".to_owned(),
            Core::Pass if self.window.is_some() => "flatten".to_owned(),
            Core::Pass if self.unflattens() => "unflatten".to_owned(),
            Core::Pass => "activation".to_owned(),
            Core::Matrix(_) if self.output.pixels() == 1 => "dense".to_owned(),
            Core::Matrix(_) => format!("conv {kernel}"),
            Core::Max => format!("max pool {kernel}"),
            Core::Add => "add".to_owned(),
        }
    }
}

/// The layers in dataflow order.
pub fn layers(graph: &Graph) -> Result<Vec<Layer<'_>>, Diagnostic> {
    let (mut layers, mut makers) = (Vec::<Layer>::new(), HashMap::new());
    let mut names = HashSet::new();
    for head in graph.order().into_iter().filter(|&node| heads_layer(graph, node)) {
        let mut layer =
            layer(graph, head, &layers, &makers).map_err(|fault| fault.at(&graph[head].name))?;
        let stem = layer.name.clone();
        for copy in 2.. {
            if names.insert(layer.name.clone()) {
                break;
            }
            layer.name = format!("{stem}_{copy}");
        }
        for &operand in &layer.operands {
            layers[operand].readers += 1;
        }
        makers.insert(layer.node, layers.len());
        layers.push(layer);
    }
    Ok(layers)
}

fn folds_window(op: &Op) -> bool {
    matches!(op, Op::MatVec(_) | Op::Reduce(_))
}

/// The map that alone reads a node, and so can share its layer.
fn own_map(graph: &Graph, node: NodeId) -> Option<NodeId> {
    let reader = graph.readers(node).into_iter().exactly_one().ok()?;
    let can_share = !matches!(graph[node].op, Op::Input(_) | Op::Map(_));
    (can_share && matches!(graph[reader].op, Op::Map(_))).then_some(reader)
}

fn heads_layer(graph: &Graph, node: NodeId) -> bool {
    match graph[node].op {
        Op::Window(_) => graph.readers(node).iter().any(|&reader| !folds_window(&graph[reader].op)),
        Op::Map(_) => graph.operands(node).iter().all(|&operand| own_map(graph, operand).is_none()),
        _ => true,
    }
}

fn format_of(node: &integer::Node) -> Format {
    Format::covering(node.range().min, node.range().max)
}

fn layer<'g>(
    graph: &'g Graph,
    head: NodeId,
    earlier: &[Layer],
    makers: &HashMap<NodeId, usize>,
) -> Result<Layer<'g>, Diagnostic> {
    let op = &graph[head].op;
    let first = match graph.operands(head)[..] {
        [operand] if folds_window(op) && matches!(graph[operand].op, Op::Window(_)) => operand,
        _ => head,
    };
    let last = own_map(graph, head).unwrap_or(head);
    let operands = graph.operands(first).iter().map(|operand| makers[operand]).collect_vec();
    let formats = operands.iter().map(|&operand| earlier[operand].format);
    let arriving = formats.reduce(Format::union).unwrap_or(format_of(&graph[head]));

    let window = if let Op::Window(window) = graph[first].op { Some(window) } else { None };
    let fill = match window {
        Some(w) if [w.rows, w.columns].iter().any(|axis| axis.pad_before + axis.pad_after > 0) => {
            w.fill
        }
        _ if matches!(op, Op::Reduce(Reduce::Max)) => arriving.min() as i64,
        _ => 0,
    };
    let operand = arriving.including(fill);
    let sums = format_of(&graph[head]);

    let function = match &graph[last].op {
        Op::Map(map) => {
            let inputs = &graph[graph.operands(last)[0]].ranges;
            Some(Function::new(Some(map), inputs, format_of(&graph[last]))?)
        }
        _ => None,
    };
    let (core, yielded) = match op {
        Op::Input(_) => (Core::Input, operand),
        Op::Output(_) => (Core::Output, operand),
        Op::Window(_) | Op::Unflatten { .. } | Op::Map(_) => (Core::Pass, operand),
        Op::Reduce(Reduce::Max) => (Core::Max, operand),
        Op::Combine(Combine::Add) => (Core::Add, sums),
        Op::MatVec(matvec) => {
            let matrix = Matrix::new(
                &matvec.weights,
                operand,
                &graph[head].ranges,
                sums,
                function.as_ref(),
            )?;
            (Core::Matrix(Box::new(matrix)), sums)
        }
        _ => return Err(Diagnostic::internal("no pass yields this operation")),
    };
    let format = if function.is_some() { format_of(&graph[last]) } else { yielded };
    let activation = function
        .filter(|_| !matches!(core, Core::Matrix(_)))
        .map(|function| function.biased(vec![0; graph[last].shape.channels], yielded));

    let (name, source) = match op {
        // The Verilog puts a number before it, so a port may go by the keyword for what it is.
        Op::Input(port) if port.name == "input" => (port.name.clone(), &port.name),
        Op::Output(port) if port.name == "output" => (port.name.clone(), &port.name),
        Op::Input(port) => (identifier(&port.name, "input"), &port.name),
        Op::Output(port) => (identifier(&port.name, "output"), &port.name),
        // It may share its source with the layer that it serves, which keeps the plain name.
        Op::Window(_) | Op::Map(_) => {
            (identifier(&graph[head].name, "layer") + "_map", &graph[head].name)
        }
        Op::Unflatten { .. } => {
            (identifier(&graph[head].name, "layer") + "_unflatten", &graph[head].name)
        }
        _ => (identifier(&graph[head].name, "layer"), &graph[head].name),
    };
    Ok(Layer {
        name,
        source,
        sources: [first, head, last]
            .iter()
            .flat_map(|&node| &graph[node].sources)
            .unique()
            .cloned()
            .collect(),
        input: operands.first().map_or(graph[head].shape, |&operand| earlier[operand].output),
        operands,
        readers: 0,
        node: last,
        output: graph[last].shape,
        window,
        fill,
        operand,
        core,
        activation,
        format,
    })
}
