//! Input ports: the order in which a host sends a frame, and the quantiser that it applies.

use itertools::Itertools;
use network::integer::{Node, Op, Range};
use network::scalar::{self, Step};
use network::{Diagnostic, Format, limits};

use super::Layer;
use super::arrangement::{plain, wanted};
use super::host::{self, Rule};
use super::stream::{Content, Stream};
use crate::passes::ports;

impl Layer<'_> {
    /// Without a format, the port stays open, with no ranges, until a quantiser is folded into it.
    pub fn input(&mut self, format: Option<Format>) -> Result<Stream, Diagnostic> {
        let Self { network, id, .. } = *self;
        let (shape, sample) = (&network[id].shape, network[id].sample_shape());
        let arrangements = wanted(network, id).into_iter().chain([plain(shape)]);
        let (mut port, layout, frame) = arrangements
            .filter_map(|(layout, frame)| Some((self.port(&layout, sample)?, layout, frame)))
            .next()
            .expect("a port can express the plain order");
        if frame.channels > limits::CHANNELS {
            return Err(limits::exceeded("a pixel", limits::CHANNELS, "values"));
        }
        let (scale, offset) = format.map_or((1.0, 0.0), Format::decoding);
        port.scale.fill(scale);
        port.offset.fill(offset);
        let ranges = format.map_or(Vec::new(), |format| vec![format.codes(); frame.channels]);
        let (name, op) = (self.name.into(), Op::Input(port));
        let node =
            self.graph.dag.add_node(Node { name, sources: vec![], op, shape: frame, ranges });
        self.graph.inputs.push(node);

        let mut stream = self.stream(node, layout);
        stream.decoders.fill(scalar::effective([Step::Mul(scale), Step::Add(offset)]));
        if format.is_none() {
            stream.content = Content::Reals;
        }
        Ok(stream)
    }

    /// Hands the host all that it can do of decoders that end in a quantiser, and keeps the rest.
    pub fn fold_into_port(&mut self, x: Stream) -> Result<Stream, Diagnostic> {
        let rules = host::rules(&x.decoders)?;
        let range = rules.iter().map(|rule| rule.range).reduce(Range::union).unwrap_or_default();
        let Node { op: Op::Input(port), ranges, sources, .. } = &mut self.graph.dag[x.node] else {
            unreachable!("only an input holds reals");
        };
        let spread =
            |part: fn(&Rule) -> f64| ports::spread(port, &rules.iter().map(part).collect_vec());
        let folded = (spread(|rule| rule.scale), spread(|rule| rule.offset), rules[0].rounding);
        let is_same = |&earlier: &Range| {
            (earlier, &port.scale, &port.offset, port.rounding)
                == (range, &folded.0, &folded.1, folded.2)
        };
        if !ranges.first().is_none_or(is_same) {
            return Err(Diagnostic::new(
                format!("the input {:?} is already quantised in another way", port.name),
                "quantise the input once, before it forks",
            ));
        }
        (port.scale, port.offset, port.rounding) = folded;
        *ranges = vec![range; x.frame.channels];
        sources.extend(x.sources.iter().cloned());

        // The host clamps all elements alike, so any narrower range is the hardware's to keep.
        let rest = |rule: Rule| {
            let Range { min, max } = rule.range;
            let clamp = [Step::AtLeast(min as f64), Step::AtMost(max as f64)];
            clamp.into_iter().filter(|_| rule.range != range).chain(rule.rest).collect()
        };
        let mut decoders: Vec<Vec<Step>> = rules.into_iter().map(rest).collect();
        if decoders.chunks(x.frame.channels).all_equal() {
            decoders.truncate(x.frame.channels);
        }
        Ok(self.stream(x.node, x.layout).with_decoders(decoders))
    }
}
