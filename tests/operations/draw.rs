//! Random integer graphs, built node by node, so that each operation meets the hardware in forms
//! that no importer need happen to yield.

use std::sync::Arc;

use itertools::{Itertools, iproduct};
use lowering::{Datapath, LayerOptions};
use ndarray::{Array2, arr0};
use network::integer::*;
use network::scalar::{Rounding, Step, Table, activation};
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

pub struct Draw {
    pub graph: Graph,
    pub rng: ChaCha8Rng,
}

fn port(name: &str, shape: Shape) -> Port {
    let shape = vec![shape.rows, shape.columns, shape.channels];
    let [scale, offset] = [1.0, 0.0].map(|x| arr0(x).into_dyn());
    let (order, rounding) = (vec![0, 1, 2], Rounding::HalfEven);
    Port { name: name.into(), model_shape: shape.clone(), shape, order, scale, offset, rounding }
}

/// Takes `from` to about `to`, and clamps.
fn squeeze(from: Range, to: Range) -> Vec<Step> {
    let gain = 1.3 * to.span() as f64 / from.span().max(1) as f64;
    let middle = |range: Range| (range.min + range.max) as f64 / 2.0;
    vec![
        Step::Add(0.123 - middle(from)),
        Step::Mul(gain),
        Step::Add(middle(to)),
        Step::AtLeast(to.min as f64),
        Step::AtMost(to.max as f64),
        Step::Round(Rounding::HalfEven),
    ]
}

impl Draw {
    pub fn new(seed: u64) -> Self {
        Self { graph: Graph::default(), rng: ChaCha8Rng::seed_from_u64(seed) }
    }

    pub fn between(&mut self, least: usize, most: usize) -> usize {
        self.rng.random_range(least..=most)
    }

    fn codes(&mut self, most_bits: usize) -> Range {
        Range::of_width(self.between(2, most_bits) as u32, self.rng.random())
    }

    fn name(&self) -> String {
        format!("n{}", self.graph.dag.node_count())
    }

    fn add(&mut self, op: Op, operands: &[NodeId]) -> NodeId {
        let (shape, ranges) = self.graph.infer(&op, operands).unwrap();
        let name = self.name();
        let id = self.graph.dag.add_node(Node { name, sources: vec![], op, shape, ranges });
        for (position, &operand) in operands.iter().enumerate() {
            self.graph.dag.add_edge(operand, id, position);
        }
        id
    }

    fn input_of(&mut self, shape: Shape, codes: Range) -> NodeId {
        let (name, ranges) = (self.name(), vec![codes; shape.channels]);
        let op = Op::Input(port(&name, shape));
        let id = self.graph.dag.add_node(Node { name, sources: vec![], op, shape, ranges });
        self.graph.inputs.push(id);
        id
    }

    pub fn input(&mut self) -> NodeId {
        let rows = if self.rng.random() { 1 } else { self.between(1, 4) };
        let shape = Shape { rows, columns: self.between(1, 7), channels: self.between(1, 12) };
        let codes = self.codes(8);
        self.input_of(shape, codes)
    }

    pub fn output(&mut self, x: NodeId) {
        let id = self.add(Op::Output(port(&self.name(), self.graph[x].shape)), &[x]);
        self.graph.outputs.push(id);
    }

    fn squeezed(&mut self, x: NodeId, to: Range) -> NodeId {
        let (all, is_shared) = (self.graph[x].range(), self.rng.random());
        let steps =
            self.graph[x].ranges.iter().map(|&own| squeeze(if is_shared { all } else { own }, to));
        self.add(Op::Map(Map::Steps(steps.collect())), &[x])
    }

    pub fn narrowed(&mut self, x: NodeId) -> NodeId {
        if self.graph[x].range().width() <= 8 {
            return x;
        }
        let codes = self.codes(8);
        self.squeezed(x, codes)
    }

    fn matrix(&mut self, x: NodeId, rows: usize, groups: Option<Groups>) -> NodeId {
        let columns = self.graph[x].shape.channels / groups.map_or(1, |groups| groups.count);
        let (codes, is_bipolar) = (self.codes(8), self.rng.random_bool(0.15));
        let weights = Array2::from_shape_simple_fn((rows, columns), || match is_bipolar {
            true => 2 * self.rng.random_range(0..2) - 1,
            false => self.rng.random_range(codes.min..=codes.max) as i32,
        });
        self.add(Op::MatVec(MatVec { weights, groups }), &[x])
    }

    fn window(&mut self, x: NodeId) -> NodeId {
        let Shape { rows, columns, .. } = self.graph[x].shape;
        let [rows, columns] = [rows, columns].map(|size| {
            let kernel = self.between(1, size.min(3));
            let (pad_before, pad_after) =
                (self.between(0, kernel - 1), self.between(0, kernel - 1));
            Axis { kernel, stride: self.between(1, 2), dilation: 1, pad_before, pad_after }
        });
        let fill = self.rng.random_range(-3..9);
        self.add(Op::Window(Window { rows, columns, fill }), &[x])
    }

    pub fn grouped(&mut self, x: NodeId) -> NodeId {
        let all = self.graph[x].shape.channels;
        let count = (1..=all).filter(|count| all.is_multiple_of(*count)).skip(usize::from(all > 1));
        let count = count.choose(&mut self.rng).unwrap();
        let taps = if self.rng.random_bool(0.8) { self.window(x) } else { x };
        let rows = count * self.between(1, 4);
        self.matrix(taps, rows, Some(Groups { count, channels: all / count }))
    }

    pub fn pooled(&mut self, x: NodeId) -> NodeId {
        let taps = self.window(x);
        self.add(Op::Reduce(Reduce::Sum), &[taps])
    }

    pub fn folded(&mut self, x: NodeId) -> NodeId {
        let count = self.between(1, self.graph[x].shape.channels.min(4));
        let folds = [Fold::Sum, Fold::Greatest(1), Fold::Greatest(count), Fold::Places(count)];
        let fold = *folds.choose(&mut self.rng).unwrap();
        self.add(Op::Fold(fold), &[x])
    }

    /// A tensor with the pixels of `x`, which comes sooner, as soon, or later.
    fn beside(&mut self, x: NodeId, channels: usize) -> NodeId {
        let shape = Shape { channels, ..self.graph[x].shape };
        match self.between(0, 3) {
            0 => {
                let codes = self.codes(8);
                self.input_of(shape, codes)
            }
            1 if shape == self.graph[x].shape => x,
            _ => {
                let sums = self.matrix(x, channels, None);
                self.narrowed(sums)
            }
        }
    }

    pub fn joined(&mut self, x: NodeId) -> NodeId {
        let channels = if self.rng.random_bool(0.3) { 1 } else { self.graph[x].shape.channels };
        let other = self.beside(x, channels);
        let join = *[Combine::Add, Combine::Mul, Combine::Max].choose(&mut self.rng).unwrap();
        self.add(Op::Combine(join), &[x, other])
    }

    pub fn concatenated(&mut self, x: NodeId) -> NodeId {
        let mut operands = vec![x];
        for _ in 0..self.between(1, 2) {
            let channels =
                if self.rng.random() { self.graph[x].shape.channels } else { self.between(1, 8) };
            operands.push(self.beside(x, channels));
        }
        operands.shuffle(&mut self.rng);
        self.add(Op::Concat, &operands)
    }

    /// Along one axis: all, reversed, cropped, repeated, padded, or at random.
    fn picks(&mut self, size: usize) -> Vec<Option<usize>> {
        let all = (0..size).map(Some);
        match self.between(0, 8) {
            0 => all.rev().collect(),
            1 => all.skip(self.between(0, size - 1)).take(self.between(1, size)).collect(),
            2 => all.flat_map(|index| [index; 2]).collect(),
            3 => [None].into_iter().chain(all).chain([None; 2]).collect(),
            4 => (0..self.between(1, 5)).map(|_| Some(self.between(0, size - 1))).collect(),
            _ => all.collect(),
        }
    }

    pub fn reordered(&mut self, x: NodeId) -> NodeId {
        let Shape { rows, columns, channels } = self.graph[x].shape;
        let mut axes = [(rows, columns * channels), (columns, channels), (channels, 1)].map(
            |(size, stride)| {
                self.picks(size).into_iter().map(|at| Some(at? * stride)).collect_vec()
            },
        );
        if self.rng.random_bool(0.25) {
            axes.shuffle(&mut self.rng);
        }
        let [rows, columns, channels] = axes.each_ref().map(Vec::len);
        let places =
            iproduct!(&axes[0], &axes[1], &axes[2]).map(|(&a, &b, &c)| Some((a? + b? + c?) as u32));
        let fill = self.rng.random_range(-3..9);
        let reorder = Reorder::new(Shape { rows, columns, channels }, places.collect(), fill);
        self.add(Op::Reorder(reorder), &[x])
    }

    /// A function that turns: a table for each channel, or one with lines between its entries.
    pub fn curved(&mut self, x: NodeId) -> NodeId {
        let channels = self.graph[x].shape.channels;
        if self.rng.random() {
            let codes = self.codes(14);
            let x = self.squeezed(x, codes);
            let shift = self.between(codes.width().saturating_sub(6) as usize, 8) as u32;
            let values =
                (0..(codes.span() >> shift) + 2).map(|_| self.rng.random_range(-900..9000));
            let values = values.collect();
            let table = Table { first: codes.min - self.between(0, 3) as i64, shift, values };
            return self.add(
                Op::Map(Map::Steps(vec![vec![Step::Table(Arc::new(table))]; channels])),
                &[x],
            );
        }
        let span = self.graph[x].range().span().max(1) as f64;
        let function = |channel: usize| {
            let before = [Step::Mul(8.0 / span), Step::Add(channel as f64 / 4.0 - 2.0)];
            let after = [Step::Mul(20.0), Step::Round(Rounding::Floor)];
            before.into_iter().chain(activation::gelu()).chain(after).collect()
        };
        self.add(Op::Map(Map::Steps((0..channels).map(function).collect())), &[x])
    }

    /// A gated cell with one state or two.
    pub fn recurrent(&mut self, x: NodeId) -> NodeId {
        let mut cell = Self::new(self.rng.random());
        let vector = |channels| Shape { rows: 1, columns: 1, channels };
        let (size, codes) = (cell.between(1, 9), cell.codes(6));
        let step = cell.input_of(vector(self.graph[x].shape.channels), self.graph[x].range());
        let states =
            (0..cell.between(1, 2)).map(|_| cell.input_of(vector(size), codes)).collect_vec();
        let terms = [step, states[0]].map(|operand| cell.matrix(operand, size, None));
        let mut next = cell.add(Op::Combine(Combine::Add), &terms);
        for &state in states.iter().rev() {
            let gate = cell.narrowed(next);
            let product = cell.add(Op::Combine(Combine::Mul), &[gate, state]);
            let sum = cell.add(Op::Combine(Combine::Add), &[product, gate]);
            next = cell.squeezed(sum, codes);
            cell.output(next);
        }
        cell.graph.outputs.reverse();
        let mut state =
            || (0..size).map(|_| self.rng.random_range(codes.min..=codes.max)).collect();
        let initial = states.iter().map(|_| state()).collect();
        let recurrence =
            Recurrence { body: cell.graph, initial, yields: self.between(0, states.len() - 1) };
        self.add(Op::Recurrence(Box::new(recurrence)), &[x])
    }

    /// Options for a node, which may well not suit it.
    pub fn options(&mut self, id: NodeId) -> LayerOptions {
        let (node, graph) = (self.graph[id].clone(), &self.graph);
        let mut operand =
            graph.operands(id).first().map_or(&node, |&operand| &graph[operand]).clone();
        let mut kernel = None;
        if let Op::Window(window) = operand.op {
            kernel = Some([window.rows.kernel, window.columns.kernel]);
            operand.shape.channels /= window.rows.kernel * window.columns.kernel;
        }
        let channels =
            if matches!(node.op, Op::Concat) { node.shape } else { operand.shape }.channels;
        let multiplies = matches!(node.op, Op::MatVec(_) | Op::Combine(Combine::Mul));
        let has_outputs = matches!(node.op, Op::MatVec(_)) && self.rng.random();
        LayerOptions {
            outputs: has_outputs.then(|| self.between(1, node.shape.channels.min(6))),
            inputs: Some(if self.rng.random_bool(0.2) {
                channels
            } else {
                self.between(1, channels)
            }),
            taps: kernel.map(|kernel| kernel.map(|size| self.between(1, size))),
            pixels: Some(self.between(1, node.shape.columns.min(3))),
            datapath: multiplies
                .then(|| if self.rng.random() { Datapath::Dsp } else { Datapath::Lut }),
            memory: None,
        }
    }
}
