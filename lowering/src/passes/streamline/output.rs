//! Output ports, which take over the order and the lines that are left at the end.

use itertools::Itertools;
use network::integer::{Op, Port};
use network::scalar::Rounding;
use network::{Diagnostic, source};

use super::arrangement::Arrangement;
use super::line::Line;
use super::tensor::Tensor;
use super::{Translation, layout};
use crate::passes::ports;

impl Translation<'_> {
    pub fn output(&mut self, values: Tensor) -> Result<Tensor, Diagnostic> {
        if self.body_inputs.is_some() {
            return Ok(values);
        }
        let mut x = self.near_lines(values.clone())?;
        let with_port = |arrangement| Some((self.port(&arrangement, self.id)?, arrangement));
        let (mut port, arrangement) = (self.own_arrangement(&x).and_then(with_port))
            .or_else(|| with_port(self.cheapest(&[&x], Arrangement::transpositions(&x.shape)).1))
            .expect("a port can express any transposition");
        let fill = self.line_up_padding(&mut x);
        let node = self.gather(&x, &arrangement, fill)?;

        let each = || arrangement.sent(&x).iter().map(|&cell| x.kind(cell).decoder).collect();
        let lines = arrangement.decoders(&x).unwrap_or_else(each);
        port.scale = ports::spread(&port, &lines.iter().map(|line| line.gain).collect_vec());
        port.offset = ports::spread(&port, &lines.iter().map(|line| line.at(0.0)).collect_vec());
        let node = self.append_for(&x.sources, Op::Output(port), &[node])?;
        self.graph.outputs.push(node);
        Ok(values)
    }

    /// Picks a code for the padding that reads like the other codes, if one can.
    fn line_up_padding(&self, x: &mut Tensor<Line>) -> Option<i64> {
        let value = x.kinds.iter().find(|kind| kind.is_padding())?.decoder.offset;
        let like = x.kinds.iter().find(|kind| !kind.is_padding())?;
        let (line, range) = (like.decoder, self.graph[like.node()?].range());
        let fill = (line.code_of(value).round() as i64).clamp(range.min, range.max);
        for kind in x.kinds.iter_mut().filter(|kind| kind.is_padding()) {
            let offset = line.offset + (kind.decoder.offset - line.at(fill as f64));
            kind.decoder = Line { offset, ..line };
        }
        Some(fill)
    }

    /// The port of a source node, whose codes stand for themselves, if it can express their order.
    pub fn port(&self, arrangement: &Arrangement, node: source::NodeId) -> Option<Port> {
        let model_shape = self.network[node].sample_shape().to_vec();
        let (shape, order) = layout::port_axes(&arrangement.places, &model_shape)?;
        let [scale, offset] = [1.0, 0.0].map(|x| ndarray::arr0(x).into_dyn());
        let (name, rounding) = (self.network[node].name.clone(), Rounding::HalfEven);
        Some(Port { name, model_shape, shape, order, scale, offset, rounding })
    }
}
