//! Matrix products. Their terms must share a unit, which moves past the sum.

use itertools::{Itertools, izip};
use ndarray::{Array2, ArrayD, ArrayViewMut1, Axis};
use network::integer::{MatVec, NodeId, Op, Shape, Window};
use network::scalar::{self, Step};
use network::source::{self, Weights};
use network::{Diagnostic, Network};

use super::arrangement::Arrangement;
use super::level::{Need, common_unit, unrelated_scales};
use super::line::Line;
use super::tensor::{Origin, Tensor};
use super::{Translation, layout, lookahead};

/// Codes, and a scale for each row.
pub fn quantised(weights: &Weights) -> Result<(&Array2<i32>, &[f64]), Diagnostic> {
    match weights {
        Weights::Quantised { codes, scales } => Ok((codes, scales)),
        Weights::Float(_) => Err(Diagnostic::new(
            "its weights are not signed 32-bit integers times a scale for each output channel",
            "quantise the weights, for example with Brevitas or QKeras, and export the model as QONNX",
        )),
    }
}

impl Translation<'_> {
    /// Translates a linear operation. Offsets that lie on no grid of the codes, such as positional
    /// biases, go round it: what it makes of them alone is added to what it makes of the rest.
    pub fn linear<const N: usize>(
        &mut self,
        operands: [Tensor; N],
        apply: impl Fn(&mut Self, [Tensor<Line>; N]) -> Result<Tensor, Diagnostic>,
    ) -> Result<Tensor, Diagnostic> {
        let lines: Vec<_> = operands.into_iter().map(|x| self.lines(x)).try_collect()?;
        apply(self, std::array::from_fn(|n| lines[n].clone())).or_else(|_| {
            let bare = |n: usize| lines[n].map(|kind| Line::through_zero(kind.decoder.gain));
            let result = apply(self, std::array::from_fn(bare))?;
            result
                .followed_by(&self.of_offsets(&lines)?.mapv(|x| scalar::effective([Step::Add(x)])))
        })
    }

    /// The present node's result where every code is 0.
    fn of_offsets(&self, operands: &[Tensor<Line>]) -> Result<ArrayD<f64>, Diagnostic> {
        let (node, mut alone) = (&self.network[self.id], Network::default());
        let input = |x: &Tensor<Line>| source::Op::Input { shape: x.shape.clone(), format: None };
        let inputs: Vec<_> =
            operands.iter().map(|x| alone.push("", "", input(x), &[])).try_collect()?;
        let result = alone.push("", "", node.op.clone(), &inputs)?;
        alone.push("", "", source::Op::Output, &[result])?;
        let offsets = operands.iter().map(|x| {
            let values = x.cells.iter().map(|&cell| x.kind(cell).decoder.at(0.0));
            ndarray::Array::from_iter(values).into_dyn()
        });
        let result = alone.evaluate(&offsets.collect_vec()).remove(0);
        Ok(result.to_shape(&node.shape[..]).expect("the node's own elements").into_owned())
    }

    pub fn dense(&mut self, x: Tensor<Line>, weights: &Weights) -> Result<Tensor, Diagnostic> {
        let (codes, scales) = quantised(weights)?;
        let (last, outputs) = (x.shape.len() - 1, codes.nrows());
        let columns = x.arrival_order(last);
        let x = x.picked(last, &columns)?;
        let lanes = self.lanes(&x, last);
        let level = self.level(&x, &lanes, Need::PerChannel)?;
        let operand = self.flattened_by_window(level.node)?;

        // A single vector may be about to become an image, and then comes in that one's order.
        let frame = Shape { channels: outputs, ..lanes.frame };
        let wanted = (frame.pixels() == 1).then(|| lookahead::wanted(self.network, self.id));
        let own = wanted.flatten().map_or_else(|| layout::counting(outputs), |x| x.places);
        let rows = izip!(&own, 0..).sorted().map(|(_, row)| row).collect_vec();
        let pixels = lanes.places.iter().step_by(columns.len()).map(|&x| x / columns.len() as u32);
        let places =
            pixels.cartesian_product(&own).map(|(pixel, row)| pixel * outputs as u32 + row);
        let arrangement = Arrangement { places: places.collect(), frame };

        let matrix = Array2::from_shape_fn(codes.dim(), |(y, x)| codes[[rows[y], columns[x]]]);
        let scales = layout::permuted(scales, &rows);
        let (node, decoders) =
            self.multiply(operand, &level.lines, MatVec::dense(matrix), &scales, &x.sources)?;
        Ok(Tensor::of(Origin::Codes(node), &self.network[self.id].shape, &arrangement, decoders))
    }

    /// A product's own window flattens a frame at no cost, so it replaces a node that only does that.
    fn flattened_by_window(&mut self, node: NodeId) -> Result<NodeId, Diagnostic> {
        let Op::Reorder(reorder) = &self.graph[node].op else { return Ok(node) };
        let source = self.graph.operands(node)[0];
        let frame = self.graph[source].shape;
        let in_order = (0..frame.elements() as u32).map(Some);
        if reorder.frame.pixels() > 1 || !reorder.places().into_iter().eq(in_order) {
            return Ok(node);
        }
        self.append(Op::Window(Window::flatten(frame)), &[source])
    }

    /// Multiplies `operand`, whose channels have these lines, once or once for each tap. Returns the
    /// product and its decoders.
    pub fn multiply(
        &mut self,
        operand: NodeId,
        lines: &[Line],
        mut matvec: MatVec,
        scales: &[f64],
        sources: &[String],
    ) -> Result<(NodeId, Vec<Vec<Step>>), Diagnostic> {
        let groups = matvec.groups.map_or(1, |groups| groups.count);
        let blocks = matvec.weights.axis_chunks_iter_mut(Axis(0), scales.len() / groups);
        let mut decoders = Vec::new();
        for (mut block, lines) in blocks.zip(lines.chunks(lines.len() / groups)) {
            let shared_gain = lines.iter().map(|line| line.gain).all_equal_value().ok();
            for mut row in block.rows_mut() {
                let weighted = |row: &ArrayViewMut1<i32>, part: fn(&Line) -> f64| -> f64 {
                    let terms = row.iter().zip(lines.iter().cycle());
                    terms.map(|(&weight, line)| f64::from(weight) * part(line)).sum()
                };
                let scale = scales[decoders.len()];
                let offset = weighted(&row, |line| line.offset) * scale;
                let unit = shared_gain.map_or_else(|| absorb_gains(&mut row, lines), Ok);
                let unit = unit.map_err(|refusal| self.blame_scales(refusal))?;
                let shift = weighted(&row, |line| line.shift);
                decoders.push(Line { gain: unit * scale, shift, offset }.steps());
            }
        }
        Ok((self.append_core(sources, Op::MatVec(matvec), &[operand])?, decoders))
    }
}

/// Scales a row's weights by their inputs' gains, in the unit that it returns.
fn absorb_gains(row: &mut ArrayViewMut1<i32>, lines: &[Line]) -> Result<f64, Diagnostic> {
    let gains = || lines.iter().map(|line| line.gain).cycle();
    let read = row.iter().zip(gains()).filter(|(weight, _)| **weight != 0);
    let unit = common_unit(&read.map(|(_, gain)| gain).collect_vec())?;
    for (weight, gain) in row.iter_mut().zip(gains()) {
        let scaled = f64::from(*weight) * (gain / unit).round();
        *weight = i32::try_from(scaled as i64).map_err(|_| unrelated_scales())?;
    }
    Ok(unit)
}
