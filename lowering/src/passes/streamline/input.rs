//! Input ports: the order in which a host sends a frame, and the quantiser that it applies.

use std::iter::repeat;

use itertools::Itertools;
use network::integer::{Node, NodeId, Op, Range};
use network::scalar::{self, Step};
use network::{Diagnostic, Format, limits};

use super::Translation;
use super::arrangement::Arrangement;
use super::host::{self, Rule};
use super::lookahead::{plain, wanted};
use super::tensor::{Origin, Tensor};
use crate::passes::{edit, ports};

/// How the host quantises an input so far. Each slice of it may have a quantiser of its own.
#[derive(Default)]
pub struct Claims {
    /// Scales and offsets.
    lines: Vec<[f64; 2]>,
    /// For each code of a frame, which of those it has.
    places: Vec<Option<u32>>,
}

impl Translation<'_> {
    /// Without a format, the port stays open, with no ranges, until a quantiser is folded into it.
    pub fn input(&mut self, format: Option<Format>) -> Result<Tensor, Diagnostic> {
        let Self { network, id, .. } = *self;
        let shape = &network[id].shape;
        let held = self.body_inputs.map(|ranges| ranges[self.graph.inputs.len()]);
        let first =
            if held.is_some() { Some(Arrangement::vector(shape)) } else { wanted(network, id) };
        let (mut port, arrangement) = (first.into_iter().chain([plain(shape)]))
            .find_map(|arrangement| Some((self.port(&arrangement, id)?, arrangement)))
            .expect("a port can express the plain order");
        let frame = arrangement.frame;
        if frame.channels > limits::CHANNELS {
            return Err(limits::exceeded("a pixel", limits::CHANNELS, "values"));
        }
        let format = held.map(Format::Integer).or(format);
        let (scale, offset) = format.map_or((1.0, 0.0), Format::decoding);
        port.scale.fill(scale);
        port.offset.fill(offset);
        let ranges = format.map_or(Vec::new(), |format| vec![format.codes(); frame.channels]);
        let (name, op) = (self.name.into(), Op::Input(port));
        let node =
            self.graph.dag.add_node(Node { name, sources: vec![], op, shape: frame, ranges });
        self.graph.inputs.push(node);

        let origin = if format.is_some() { Origin::Codes(node) } else { Origin::Input(node) };
        let decoder = scalar::effective([Step::Mul(scale), Step::Add(offset)]);
        Ok(Tensor::of(origin, shape, &arrangement, repeat(decoder)))
    }

    /// Hands the host all that it can do of decoders that end in a quantiser, and keeps the rest.
    pub fn fold_into_ports(&mut self, mut x: Tensor) -> Result<Tensor, Diagnostic> {
        for node in x.nodes() {
            let kinds = x.kinds.iter().positions(|x| x.origin == Origin::Input(node)).collect_vec();
            if kinds.is_empty() {
                continue;
            }
            let functions = kinds.iter().map(|&kind| x.kinds[kind].decoder.clone());
            let rules = host::rules(&functions.collect_vec())?;
            let range = self.claim(node, &x, &kinds, &rules)?;
            edit::credit(&mut self.graph.dag[node], &x.sources);
            // The host clamps all elements alike, so any narrower range is the hardware's to keep.
            for (kind, rule) in kinds.into_iter().zip(rules) {
                let Range { min, max } = rule.range;
                let clamp = [Step::AtLeast(min as f64), Step::AtMost(max as f64)];
                let clamp = clamp.into_iter().filter(|_| rule.range != range);
                x.kinds[kind].decoder = clamp.chain(rule.rest).collect();
                x.kinds[kind].origin = Origin::Codes(node);
            }
        }
        Ok(x)
    }

    /// Gives the elements of these kinds their rules, and returns the range that the host clamps to.
    fn claim(
        &mut self,
        node: NodeId,
        x: &Tensor,
        kinds: &[usize],
        rules: &[Rule],
    ) -> Result<Range, Diagnostic> {
        let Node { op: Op::Input(port), ranges, shape, .. } = &mut self.graph.dag[node] else {
            unreachable!("only an input holds reals");
        };
        let range = rules.iter().map(|rule| rule.range).reduce(Range::union).unwrap_or_default();
        let mut agrees =
            ranges.first().is_none_or(|&x| (x, port.rounding) == (range, rules[0].rounding));

        let Claims { lines, places } = self.claims.entry(node).or_default();
        places.resize(shape.elements(), None);
        let mut numbers = vec![None; x.kinds.len()];
        for (&kind, rule) in kinds.iter().zip(rules) {
            numbers[kind] = Some(lines.len() as u32);
            lines.push([rule.scale, rule.offset]);
        }
        for &cell in x.cells.iter() {
            let Some(number) = numbers[cell.kind as usize] else { continue };
            let place = cell.pixel as usize * shape.channels + x.kind(cell).channel;
            agrees &=
                lines[*places[place].get_or_insert(number) as usize] == lines[number as usize];
        }
        if !agrees {
            return Err(Diagnostic::new(
                format!("the input {:?} is already quantised in another way", port.name),
                "quantise the input once, before it forks",
            ));
        }

        let used = if lines.iter().all_equal() { &places[..1] } else { &places[..] };
        let spread = |part: usize| {
            let values = used.iter().map(|number| lines[number.unwrap_or(0) as usize][part]);
            ports::spread(port, &values.collect_vec())
        };
        (port.scale, port.offset, port.rounding) = (spread(0), spread(1), rules[0].rounding);
        *ranges = vec![range; shape.channels];
        Ok(range)
    }

    /// A slice can leave an input without a reader.
    pub fn unread_inputs(&self) -> Vec<Diagnostic> {
        let unread = self.graph.inputs.iter().filter(|&&id| self.graph.readers(id).is_empty());
        let refusal =
            Diagnostic::new("no output depends on this input", "remove the input from the model");
        unread.map(|&id| refusal.clone().at(&self.graph[id].name)).collect()
    }
}
