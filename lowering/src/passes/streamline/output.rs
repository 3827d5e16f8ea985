//! Output ports, which take over the lines that are left at the end.

use itertools::Itertools;
use network::Diagnostic;
use network::integer::{Op, Port};
use network::scalar::Rounding;

use super::Layer;
use super::layout::{Layout, needs_reordering};
use super::stream::{Content, Stream};
use crate::passes::{edit, ports};

impl Layer<'_> {
    pub fn output(&mut self, x: Stream, shape: &[usize]) -> Result<Stream, Diagnostic> {
        let mut x = self.lines(x)?;
        let mut port = self.port(&x.layout, shape).ok_or_else(needs_reordering)?;
        // Users expect the codes that their last quantiser has, signed if it is.
        if let Content::Codes { base } = x.content
            && base != 0
        {
            let restore = edit::affine(vec![(1, base); x.frame.channels]);
            x.node = self.append(Op::Map(restore), &[x.node])?;
            x.decoders.iter_mut().for_each(|line| line.shift -= base as f64);
        }
        let scales = x.decoders.iter().map(|line| line.gain).collect_vec();
        let offsets = x.decoders.iter().map(|line| line.gain * line.shift + line.offset);
        port.scale = ports::spread(&port, &scales);
        port.offset = ports::spread(&port, &offsets.collect_vec());
        let node = self.append_for(x.sources, Op::Output(port), &[x.node])?;
        self.graph.outputs.push(node);
        Ok(self.stream(node, x.layout))
    }

    /// A port whose codes stand for themselves, if one can express the layout.
    pub fn port(&self, layout: &Layout, shape: &[usize]) -> Option<Port> {
        let model_shape = shape.to_vec();
        let (shape, order) = layout.port_axes(shape)?;
        let [scale, offset] = [1.0, 0.0].map(|x| ndarray::arr0(x).into_dyn());
        let (name, rounding) = (self.name.into(), Rounding::HalfEven);
        Some(Port { name, model_shape, shape, order, scale, offset, rounding })
    }
}
