//! Wires the unit that turns a stage's codes into its results.

use hdl::{Expr, Module, Result, cat};
use itertools::{Itertools, iproduct};
use primitives::array::Array;
use primitives::{Fold, Picker, Reducer, counted};

use super::stage::{Control, Flow, Wiring, pins};
use crate::layer::{Core, Matrix};
use crate::stage::{Body, Stage, Unit};

impl Wiring<'_> {
    /// `operands` are the readers' codes, `body.lead` clocks after each step.
    pub fn unit(&mut self, body: &Body, operands: Vec<Expr>, control: &Control) -> Result<Flow> {
        let (stage, site) = (self.stage, self.site);
        let (layer, lanes) = (stage.layer, stage.choice.parallelism);
        let all = || vec![("codes", cat(operands.iter().cloned()))];
        let codes = match (body.unit, &layer.core) {
            (Unit::Reducer(array, reducer), _) => {
                return self.reduce(array, reducer, cat(operands), control);
            }
            (Unit::Combiner(combiner), _) => {
                let pins = vec![("left", operands[0].clone()), ("right", operands[1].clone())];
                self.place("combiner", &combiner.build(&site.child("combiner"))?, pins)
            }
            (Unit::Rota(rota), _) => {
                let shares = stage.feeds.iter().map(|feed| feed.layout().beats_per_vector());
                let module = rota.build(&site.child("rota"), &shares.collect_vec())?;
                let Control { available, step, offered, steps, .. } = control;
                let flags = [
                    ("available", available),
                    ("step", step),
                    ("offered", offered),
                    ("steps", steps),
                ];
                let flags = flags.map(|(port, flag)| (port, flag.clone()));
                self.place("rota", &module, [all(), flags.to_vec()].concat())
            }
            (_, Core::Custom(block)) => {
                self.place("custom", &block.build(&site.child("custom"), lanes.pixels)?, all())
            }
            _ if layer.rewires(lanes) => {
                let every = (0..layer.output.channels as u32).map(Some).collect_vec();
                let picks = match &layer.core {
                    Core::Reorder(shuffle) => shuffle.picks.as_ref(),
                    _ => None,
                };
                let picker = Picker {
                    pixels: lanes.pixels,
                    operands: &layer.operands.iter().map(|it| it.shape.channels).collect_vec(),
                    picks: picks.unwrap_or(&every),
                    fill: layer.fill,
                    format: layer.operands[0].format,
                };
                self.place("picker", &picker.build(&site.child("picker"))?, all())
            }
            _ => cat(operands),
        };
        self.m.section("The step keeps pace with its codes.");
        let valid = self.m.delay_flag("stepped", &control.step, body.unit.latency(body.lead));
        Ok(Flow { valid, codes })
    }

    /// Instantiates a unit, and returns its `results`.
    fn place(&mut self, name: &str, module: &Module, pins: Vec<(&str, Expr)>) -> Expr {
        let results = module.ports().into_iter().find(|port| port.name == "results");
        self.m.section("");
        let codes = self.m.net("result_codes", results.map_or(0, |port| port.width));
        self.m.instance(name, module, pins.into_iter().chain([("results", codes.clone())]));
        codes
    }

    fn reduce(
        &mut self,
        array: Option<Array>,
        reducer: Reducer,
        mut terms: Expr,
        Control { step, closing, .. }: &Control,
    ) -> Result<Flow> {
        let Self { m, stage, site } = self;
        let layer = stage.layer;
        let start = match (array, &layer.core) {
            (Some(array), Core::Matrix(matrix)) => {
                let weights = tiled(stage, matrix, array);
                let products = counted(array.tile.lanes() * reducer.lanes, "product");
                m.section(format!("{products} each step."));
                let sums = m.net("partial_sums", reducer.terms * reducer.lanes * reducer.term.bits);
                let module = array.build(&site.child("array"), stage.weights_target(), &weights)?;
                let wires = [("step", step), ("activations", &terms), ("terms", &sums)];
                m.instance("array", &module, pins(wires));
                terms = sums;
                matrix.sums(array.datapath).bias[0] - array.excess(0, &weights, layer.fill)
            }
            // Taps past the kernel hold the fill too.
            (_, Core::Pool(_)) if reducer.fold == Fold::Sum => {
                let kernel: usize = layer.axes().iter().map(|axis| axis.kernel).product();
                -i128::from(layer.fill) * (reducer.terms * reducer.steps - kernel) as i128
            }
            _ => 0,
        };
        m.section(format!(
            "{} of {} every {}.",
            counted(reducer.lanes, "result"),
            reducer.result,
            counted(reducer.steps, "step")
        ));
        let valid = m.net("result_valid", 1);
        let codes = m.net("result_codes", reducer.lanes * reducer.result_bits());
        let wires = [
            ("step", step),
            ("closing", closing),
            ("terms", &terms),
            ("valid", &valid),
            ("results", &codes),
        ];
        m.instance("reducer", &reducer.build(&site.child("reducer"), start)?, pins(wires));
        Ok(Flow { valid, codes })
    }
}

/// The matrix in the order in which the window reads a group of its operand's channels.
fn tiled<'a>(
    stage: &Stage,
    matrix: &'a Matrix,
    array: Array,
) -> impl Fn(usize, usize, usize) -> i32 + use<'a> {
    let [rows, columns] = stage.layer.sweeps(stage.choice.parallelism);
    let (channels, lanes) = (stage.layer.groups().inputs, array.tile.channels);
    let steps = iproduct!(0..rows.passes(), 0..columns.passes(), 0..channels.div_ceil(lanes));
    let places = steps.flat_map(|(row_pass, column_pass, beat)| {
        iproduct!(0..rows.taps, 0..columns.taps, 0..lanes).map(move |(row, column, lane)| {
            let (row, column) = (row_pass * rows.taps + row, column_pass * columns.taps + column);
            let channel = beat * lanes + lane;
            let is_real = row < rows.kernel && column < columns.kernel && channel < channels;
            is_real.then_some((row * columns.kernel + column) * channels + channel)
        })
    });
    let places = places.collect_vec();
    move |output, step, lane| {
        let place = places[step * array.tile.lanes() + lane];
        place.and_then(|input| matrix.weights.get([output, input])).copied().unwrap_or(0)
    }
}
