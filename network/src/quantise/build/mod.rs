//! Copies a network node by node, and adds the quantisers and the weights' codes that it lacks.
//!
//! A quantiser goes as early as it can, straight after the node whose readers need it, so that the
//! views between them carry narrow codes. A reader that it does not serve adds another of its own.

mod curve;
mod join;
mod layer;
mod place;
mod recurrence;

use std::collections::BTreeMap;

use itertools::Itertools;

use super::demand::{Demands, Form, Origin, Value};
use super::extent::{self, Care, Extent};
use super::graph::{self, is_curved};
use super::grid::Grid;
use super::lattice::Lattice;
use super::line::Line;
use super::observe::{Profile, Seen};
use super::{Width, Widths};
use crate::Diagnostic;
use crate::integer::{Fold, Range};
use crate::scalar::Step;
use crate::source::{Functions, Network, NodeId, Op, Quantiser};

type Built<T = Value> = Result<T, Diagnostic>;

/// What the samples showed. The default is that of no samples.
#[derive(Default)]
pub struct Calibration {
    pub profile: Profile,
    /// By input.
    pub lattices: BTreeMap<NodeId, Lattice>,
    /// By input, if its features are unlike: the bits between its range and its finest feature's.
    pub spreads: BTreeMap<NodeId, u32>,
    pub care: Care,
}

/// The quantised network, and the widths that were chosen: none, if nothing was missing.
pub fn build(
    network: &Network,
    calibration: &Calibration,
    widths: &Widths,
) -> Built<(Network, Vec<Width>)> {
    let mut builder = Builder::new(network, calibration, widths, Vec::new());
    network.order().try_for_each(|id| builder.visit(id))?;
    Ok((builder.new, builder.chosen))
}

struct Builder<'a> {
    source: &'a Network,
    calibration: &'a Calibration,
    widths: &'a Widths,
    /// The recurrences whose body the source is.
    outer: Vec<NodeId>,
    demands: Demands,
    bounds: Vec<Extent>,
    new: Network,
    /// By the source's node.
    values: BTreeMap<NodeId, Value>,
    /// What readers have made of a node of the new network, and may share.
    requantised: BTreeMap<NodeId, Vec<(Grid, Value)>>,
    chosen: Vec<Width>,
}

impl<'a> Builder<'a> {
    fn new(
        source: &'a Network,
        calibration: &'a Calibration,
        widths: &'a Widths,
        outer: Vec<NodeId>,
    ) -> Self {
        // An input that was never negative is taken to be of a kind that cannot be.
        let input = |id| match calibration.profile.get(&[id][..]) {
            Some(seen) if outer.is_empty() && seen.peaks[0][0] <= 0.0 => {
                Extent { low: 0.0, ..Extent::ALL }
            }
            _ => Extent::ALL,
        };
        Self {
            source,
            calibration,
            widths,
            demands: Demands::of(source, widths, !outer.is_empty()),
            bounds: extent::bounds(source, &input),
            outer,
            new: Network::default(),
            values: BTreeMap::new(),
            requantised: BTreeMap::new(),
            chosen: Vec::new(),
        }
    }

    fn visit(&mut self, id: NodeId) -> Built<()> {
        // A table stands for several nodes.
        if self.values.contains_key(&id) {
            return Ok(());
        }
        let operands = self.source.operands(id).into_iter().map(|x| self.operand(id, x));
        let operands: Vec<_> = operands.try_collect()?;
        let value = self.translate(id, operands)?;
        let value = self.serve_readers(id, value)?;
        self.values.insert(id, value);
        Ok(())
    }

    fn translate(&mut self, id: NodeId, operands: Vec<Value>) -> Built {
        let op = &self.source[id].op;
        let own = |line: Option<Line>| line.map_or(Form::Bent { is_shared: false }, Form::Line);
        let (form, origin) = match op {
            Op::Input { format: None, .. } => (Form::Reals, Origin::Model),
            Op::Input { format: Some(format), .. } => {
                let (gain, offset) = format.decoding();
                let decode = ndarray::arr0(vec![Step::Add(offset)]).into_dyn();
                (own(Line::even(gain, extent_of(format.codes())).after(&decode)), Origin::Model)
            }
            Op::Quantise(quantiser) => (own(Line::of_quantiser(quantiser)), Origin::Model),
            Op::Custom(custom) => {
                let line = Line::even(custom.output.scale, extent_of(custom.output.codes));
                (Form::Line(line), Origin::Model)
            }
            Op::Pointwise(functions) if is_curved(functions) => {
                return self.curve(id, &operands[0]);
            }
            Op::Pointwise(functions) => return self.pointwise(id, functions.clone(), &operands[0]),
            Op::Conv(_) | Op::Dense(_) => return self.layer(id, &operands[0]),
            Op::SumPool(_) | Op::Fold { fold: Fold::Sum, .. } => return self.sum(id, &operands[0]),
            &Op::Combine(join) => return self.combine(id, join, operands),
            Op::Concat(_) => return self.concat(id, operands),
            Op::Recurrence(recurrence) => return self.recurrence(id, recurrence, &operands),
            &Op::Fold { axis, fold: Fold::Places(_) } => {
                let places = self.source[self.source.operands(id)[0]].shape[axis] as f64;
                (
                    Form::Line(Line::even(1.0, Extent { low: 0.0, high: places - 1.0 })),
                    Origin::Model,
                )
            }
            Op::Softmax(_) => {
                let steps = f64::from(1 << 16);
                let line = Line::even(steps.recip(), Extent { low: 0.0, high: steps });
                (Form::Line(line), derived(&operands))
            }
            _ => return self.view(id, &operands),
        };
        let id = self.push(id, op.clone(), &operands)?;
        Ok(Value { id, form, origin })
    }

    /// Appends monotone functions, as a part of node `id`.
    fn pointwise(&mut self, id: NodeId, functions: Functions, x: &Value) -> Built {
        let is_straight = functions.iter().all(|steps| graph::straight(steps).is_some());
        let is_even = functions.iter().all_equal();
        let form = match &x.form {
            Form::Reals => Form::Reals,
            Form::Line(line) => (line.after(&functions))
                .filter(|_| is_straight || x.origin != Origin::Added)
                .map_or(Form::Bent { is_shared: false }, Form::Line),
            Form::Bent { is_shared } => Form::Bent { is_shared: *is_shared && is_even },
        };
        let id = self.push(id, Op::Pointwise(functions), std::slice::from_ref(x))?;
        Ok(Value { id, form, origin: x.origin })
    }

    /// Also an output, and the greatest along an axis.
    fn view(&mut self, id: NodeId, operands: &[Value]) -> Built {
        let (node, x) = (&self.source[id], &operands[0]);
        let shapes = operands.iter().map(|x| &self.new[x.id].shape[..]).collect_vec();
        let lines: Option<Vec<_>> = operands.iter().map(Value::line).collect();
        let line = lines.and_then(|lines| match node.op {
            Op::Output => Some(lines[0].clone()),
            Op::MaxPool(_) => {
                lines[0].varies_only(shapes[0], |it| it < 2).then(|| lines[0].clone())
            }
            Op::Fold { axis, .. } => {
                lines[0].varies_only(shapes[0], |it| it != axis).then(|| lines[0].clone())
            }
            _ => Line::moved(&node.op, &lines.into_iter().zip(shapes).collect_vec(), &node.shape),
        });
        let form = match (line, &x.form) {
            (Some(line), _) => Form::Line(line),
            (None, Form::Reals) => Form::Reals,
            (None, &Form::Bent { is_shared }) if operands.len() == 1 => Form::Bent { is_shared },
            _ => Form::Bent { is_shared: false },
        };
        let origin = operands.iter().map(|x| x.origin).max().unwrap_or(x.origin);
        Ok(Value { id: self.push(id, node.op.clone(), operands)?, form, origin })
    }

    /// Appends an operation as a part of the source's node `id`.
    fn push(&mut self, id: NodeId, op: Op, operands: &[Value]) -> Built<NodeId> {
        let operands = operands.iter().map(|x| x.id).collect_vec();
        graph::push(&mut self.new, &self.source[id], op, &operands)
    }

    fn push_quantiser(&mut self, id: NodeId, quantiser: Quantiser, x: &Value) -> Built {
        let line = Line::of_quantiser(&quantiser).expect("a straight decoder");
        let is_input = matches!(x.form, Form::Reals) && self.outer.is_empty();
        if is_input || self.chosen.is_empty() {
            let name = self.source[id].name.clone();
            self.chosen.push(Width { name, weights: None, activations: line.bits() });
        }
        let id = self.push(id, Op::Quantise(quantiser), std::slice::from_ref(x))?;
        Ok(Value { id, form: Form::Line(line), origin: Origin::Added })
    }

    fn seen(&self, id: NodeId) -> Built<&'a Seen> {
        self.calibration.profile.get(&[&self.outer[..], &[id]].concat()).ok_or_else(|| {
            let node = &self.source[id];
            let lack = match node.op {
                Op::Input { .. } => "nothing in the model quantises this input",
                _ if graph::float_weights(&node.op).is_some() => "its weights are floats",
                _ => "nothing in the model quantises its result",
            };
            Diagnostic::new(
                format!("{lack}, and there are no samples to calibrate on"),
                "pass --calibrate FILE with some 200 typical inputs (.npy, .npz or CSV, no labels \
                 needed), or set `calibrate` in hdlgen.toml",
            )
            .at(&node.name)
        })
    }
}

fn extent_of(codes: Range) -> Extent {
    Extent { low: codes.min as f64, high: codes.max as f64 }
}

/// The origin of sums and products of these.
fn derived(operands: &[Value]) -> Origin {
    if operands.iter().all(|x| x.origin == Origin::Model) { Origin::Model } else { Origin::Added }
}
