//! Groups the integer graph's nodes into layers.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use hdl::identifier;
use itertools::Itertools;
use network::integer::{self, Fold, Graph, NodeId, Op, Reduce};
use network::{Channels, Custom, Diagnostic};
use primitives::{Block, Format};

use super::{Core, Layer, Loop, Matrix, Operand, Shuffle};
use crate::activation::{Function, needs_table};
use crate::{Blocks, Request};

/// The layers in dataflow order. A loop's body is planned on the way.
pub fn layers<'g>(
    graph: &'g Graph,
    request: &Request,
    blocks: &Blocks,
) -> Result<Vec<Layer<'g>>, Diagnostic> {
    let mut grouping =
        Grouping { graph, request, blocks, layers: Vec::new(), makers: HashMap::new() };
    let (mut names, mut absorbed) = (HashSet::new(), HashSet::new());
    for head in dataflow_order(graph) {
        let is_folded = matches!(graph[head].op, Op::Window(_))
            && graph.readers(head).iter().all(|&reader| folds_window(&graph[reader].op));
        if is_folded || absorbed.contains(&head) {
            continue;
        }
        let maps = own_maps(graph, head);
        absorbed.extend(maps.into_iter().flatten());
        let mut layer = grouping.layer(head, maps).map_err(|fault| fault.at(&graph[head].name))?;
        let stem = layer.name.clone();
        for copy in 2.. {
            if names.insert(layer.name.clone()) {
                break;
            }
            layer.name = format!("{stem}_{copy}");
        }
        for operand in &layer.operands {
            grouping.layers[operand.layer].readers += 1;
            grouping.layers[operand.layer].feeds_loop |= matches!(layer.core, Core::Recurrence(_));
        }
        grouping.makers.insert(layer.node, grouping.layers.len());
        grouping.layers.push(layer);
    }
    Ok(grouping.layers)
}

/// Each node as late as can be, so that the planner has few streams open at once.
fn dataflow_order(graph: &Graph) -> Vec<NodeId> {
    let mut depths = HashMap::new();
    for id in graph.order() {
        let deepest = graph.operands(id).iter().map(|operand| depths[operand]).max();
        depths.insert(id, deepest.map_or(0, |depth: usize| depth + 1));
    }
    let roots = graph.outputs.iter().chain(&graph.inputs).rev();
    let mut pending = roots.map(|&id| (id, false)).collect_vec();
    let (mut order, mut seen) = (Vec::new(), HashSet::new());
    while let Some((id, has_operands)) = pending.pop() {
        if has_operands {
            order.push(id);
        } else if seen.insert(id) {
            let deepest_first =
                graph.operands(id).into_iter().sorted_by_key(|x| Reverse(depths[x]));
            pending.push((id, true));
            pending.extend(deepest_first.rev().map(|operand| (operand, false)));
        }
    }
    order
}

fn folds_window(op: &Op) -> bool {
    matches!(op, Op::MatVec(_) | Op::Reduce(_))
}

/// The maps that alone read a node, one after the other, and so can share its layer.
fn own_maps(graph: &Graph, head: NodeId) -> [Option<NodeId>; 2] {
    let next = |node| {
        let reader = graph.readers(node).into_iter().exactly_one().ok()?;
        matches!(graph[reader].op, Op::Map(_)).then_some(reader)
    };
    let is_tabular = |node: NodeId| matches!(&graph[node].op, Op::Map(map) if needs_table(map));
    match (&graph[head].op, next(head)) {
        (Op::Input(_) | Op::Recurrence(_), _) => [None, None],
        (Op::Map(_), second) => [Some(head), second],
        // The first function must level the sums, so that all channels can share one table.
        (Op::MatVec(_), Some(map)) if is_tabular(map) => [None, Some(map)],
        (_, first) => [first, first.and_then(next)],
    }
}

fn format_of(node: &integer::Node) -> Format {
    Format::covering(node.range().min, node.range().max)
}

fn custom_format(channels: Channels) -> Format {
    Format::covering(channels.codes.min, channels.codes.max)
}

struct Grouping<'g, 'r> {
    graph: &'g Graph,
    request: &'r Request,
    blocks: &'r Blocks,
    layers: Vec<Layer<'g>>,
    /// The layer that yields each node's tensor.
    makers: HashMap<NodeId, usize>,
}

impl<'g> Grouping<'g, '_> {
    fn layer(&self, head: NodeId, maps: [Option<NodeId>; 2]) -> Result<Layer<'g>, Diagnostic> {
        let (graph, op) = (self.graph, &self.graph[head].op);
        let first = match graph.operands(head)[..] {
            [operand] if folds_window(op) && matches!(graph[operand].op, Op::Window(_)) => operand,
            _ => head,
        };
        let last = maps.into_iter().flatten().last().unwrap_or(head);
        let window = if let Op::Window(window) = graph[first].op { Some(window) } else { None };
        let (operands, fill) = self.operands(op, window, &graph.operands(first));

        let is_matrix = matches!(op, Op::MatVec(_));
        let function = |slot: usize| {
            let (map, node) = maps[slot].map(|node| (&graph[node].op, node))?;
            let Op::Map(map) = map else { return None };
            let (inputs, output) =
                (&graph[graph.operands(node)[0]].ranges, format_of(&graph[node]));
            Some(match is_matrix && slot == 0 {
                true => Function::new(Some(map), inputs, output),
                false => Function::shared_if_alike(map, inputs, output),
            })
        };
        let (mut first_function, second_function) =
            (function(0).transpose()?, function(1).transpose()?);
        let (core, yielded) = self.core(head, &operands, &mut first_function)?;
        let between = maps[0].map_or(yielded, |map| format_of(&graph[map]));
        let channels = graph[last].shape.channels;
        let activations = [(first_function, yielded), (second_function, between)]
            .map(|(function, input)| Some(function?.biased(vec![0; channels], input)));

        let (name, source) = names(&graph[head]);
        let nodes = [first, head].into_iter().chain(maps.into_iter().flatten());
        Ok(Layer {
            name,
            source,
            sources: nodes.flat_map(|node| &graph[node].sources).unique().cloned().collect(),
            operands,
            readers: 0,
            node: last,
            output: graph[last].shape,
            window,
            fill,
            is_port: matches!(core, Core::Input | Core::Output),
            core,
            activations,
            format: maps[1].map_or(between, |map| format_of(&graph[map])),
            feeds_loop: false,
        })
    }

    /// With the code that fills spare lanes.
    fn operands(
        &self,
        op: &Op,
        window: Option<integer::Window>,
        nodes: &[NodeId],
    ) -> (Vec<Operand>, i64) {
        let makers = nodes.iter().map(|node| self.makers[node]).collect_vec();
        let formats = makers.iter().map(|&maker| self.layers[maker].format);
        let common = formats.reduce(Format::union).unwrap_or(Format::unsigned(1));
        let pads = |axis: &integer::Axis| axis.pad_before + axis.pad_after > 0;
        let fill = match (op, window) {
            (_, Some(window)) if [window.rows, window.columns].iter().any(pads) => window.fill,
            (Op::Reorder(reorder), _) if reorder.axes.iter().flatten().any(Option::is_none) => {
                reorder.fill
            }
            (Op::Reduce(Reduce::Max) | Op::Fold(Fold::Greatest(_) | Fold::Places(_)), _) => {
                common.min() as i64
            }
            _ => 0,
        };
        let operand = |layer: usize| {
            let format = match op {
                Op::Combine(_) | Op::Recurrence(_) => self.layers[layer].format,
                Op::Custom(custom) => custom_format(custom.input),
                _ => common.including(fill),
            };
            Operand { layer, shape: self.layers[layer].output, format }
        };
        (makers.into_iter().map(operand).collect(), fill)
    }

    /// With the format of its results. A matrix takes the function for itself.
    fn core(
        &self,
        head: NodeId,
        operands: &[Operand],
        function: &mut Option<Function<'g>>,
    ) -> Result<(Core<'g>, Format), Diagnostic> {
        let node = &self.graph[head];
        let own = format_of(node);
        let arriving = operands.first().map_or(own, |operand| operand.format);
        Ok(match &node.op {
            Op::Input(_) => (Core::Input, own),
            Op::Output(_) => (Core::Output, arriving),
            Op::Window(_) | Op::Unflatten { .. } | Op::Map(_) => (Core::Pass, arriving),
            Op::MatVec(matvec) => {
                let matrix =
                    Matrix::new(matvec, arriving, &node.ranges, own, function.take().as_ref())?;
                (Core::Matrix(Box::new(matrix)), own)
            }
            Op::Reduce(Reduce::Max) => (Core::Pool(Reduce::Max), arriving),
            Op::Reduce(Reduce::Sum) => (Core::Pool(Reduce::Sum), own),
            &Op::Combine(join) => (Core::Join(join), own),
            &Op::Fold(fold @ Fold::Greatest(_)) => (Core::Fold(fold), arriving),
            &Op::Fold(fold) => (Core::Fold(fold), own),
            Op::Concat => (Core::Concat, arriving),
            Op::Reorder(reorder) => {
                (Core::Reorder(Shuffle::new(reorder, operands[0].shape)), arriving)
            }
            Op::Recurrence(recurrence) => {
                let cell = Loop::new(recurrence, node.shape.pixels(), self.request, self.blocks)?;
                let format = cell.format();
                (Core::Recurrence(Box::new(cell)), format)
            }
            Op::Custom(custom) => (Core::Custom(self.block(custom)?), custom_format(custom.output)),
        })
    }

    fn block(&self, custom: &Custom) -> Result<Block, Diagnostic> {
        let operator = &custom.operator;
        let block = self.blocks.get(operator).ok_or_else(|| {
            let cause = format!("the custom operator {operator:?} has no hardware");
            Diagnostic::new(cause, "give it a rust-hdl block")
        })?;
        let [from, to] = [custom.input, custom.output].map(|it| it.count * custom_format(it).bits);
        let cause = match block.widths() {
            Ok(widths) if widths == Some([from, to]) => return Ok(block.clone()),
            Ok(_) => format!("the block of {operator:?} has other signals than its layer needs"),
            Err(fault) => format!("the block of {operator:?} is faulty: {}", fault.mistake),
        };
        let help = format!(
            "give it an input `codes` of {from} bits, an output `results` of {to}, and at most a `clock`"
        );
        Err(Diagnostic::new(cause, help))
    }
}

/// A layer's name in the Verilog, and in the model.
fn names(head: &integer::Node) -> (String, &str) {
    let named = |suffix: &str| (identifier(&head.name, "layer") + suffix, &*head.name);
    match &head.op {
        // The Verilog puts a number before it, so a port may go by the keyword for what it is.
        Op::Input(port) if port.name == "input" => (port.name.clone(), &port.name),
        Op::Output(port) if port.name == "output" => (port.name.clone(), &port.name),
        Op::Input(port) => (identifier(&port.name, "input"), &port.name),
        Op::Output(port) => (identifier(&port.name, "output"), &port.name),
        // It may share its source with the layer that it serves, which keeps the plain name.
        Op::Window(_) | Op::Map(_) => named("_map"),
        Op::Unflatten { .. } => named("_unflatten"),
        Op::Reorder(_) => named("_reorder"),
        _ => named(""),
    }
}
