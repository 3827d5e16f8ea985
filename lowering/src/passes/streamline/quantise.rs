//! A quantiser, which makes new codes of whatever the decoders yield.

use itertools::Itertools;
use network::Diagnostic;
use network::integer::{Combine, Map, Op, Range};
use network::scalar::{self, Step, Survey};
use network::source::{Op as Source, Quantiser};

use super::line::Line;
use super::tensor::{Kind, Origin, Tensor};
use super::{Translation, lookahead};

/// Stands for the values of an input, which nothing bounds.
pub const UNBOUNDED: f64 = 1e100;
/// More quantised tensors than this share one map after their concatenation.
const SEPARATE_MAPS: usize = 2;

impl Translation<'_> {
    pub fn quantise(&mut self, x: Tensor, quantiser: &Quantiser) -> Result<Tensor, Diagnostic> {
        // A body's inputs arrive as codes, and its outputs leave as codes.
        let is_port = |id| matches!(self.network[id].op, Source::Input { .. });
        let codes = if self.body_inputs.is_some() && is_port(self.operands()[0]) {
            x
        } else {
            let base = self.wanted_base(quantiser);
            self.encode(x.through(self.name).followed_by(&quantiser.encode)?, base)?
        };
        self.hand_back_states(&codes)?;
        codes.followed_by(&quantiser.decode)
    }

    /// The source's code that should be code 0, if a later layer minds.
    fn wanted_base(&self, quantiser: &Quantiser) -> Option<i64> {
        let consumers = lookahead::consumers(self.network, self.id);
        // Users expect the codes that their last quantiser has, signed if it is.
        if consumers.iter().any(|op| matches!(op, Source::Output)) {
            return Some(0);
        }
        consumers.iter().find(|op| matches!(op, Source::Combine(Combine::Mul)))?;
        let zero = Line::of(quantiser.decode.first()?)?.code_of(0.0);
        (zero.abs() <= f64::from(u32::MAX)).then(|| zero.round() as i64)
    }

    /// Evaluates decoders that yield whole numbers. The new codes are those less `base`, or else
    /// the narrowest unsigned ones.
    pub fn encode(&mut self, x: Tensor, base: Option<i64>) -> Result<Tensor, Diagnostic> {
        let x = self.finish_pools(x)?;
        let mut x = self.fold_into_ports(x)?;
        let nodes = x.nodes();
        let is_quantised = |&node: &_| matches!(self.graph[node].op, Op::Map(_) | Op::Input(_));
        if nodes.len() > SEPARATE_MAPS && nodes.iter().all(is_quantised) {
            x = self.through_concat(x)?;
        }

        // Only an input's own quantiser can leave nothing for the hardware to do.
        let done = x.kinds.iter().filter(|x| !x.is_padding()).find_map(|x| match x.decoder[..] {
            [] => Some(0),
            [Step::Add(zero)] => Some(zero as i64),
            _ => None,
        });
        let base = match done.or(base) {
            Some(base) => base,
            None => self.least_code(&x)?,
        };
        let shift = |by: i64| scalar::effective([Step::Add(by as f64)]);
        let sources = std::mem::take(&mut x.sources);
        let changes = x.map(|kind| match kind.origin {
            Origin::Padding => (Vec::new(), kind.decoder.clone()),
            _ if kind.decoder == shift(base) => (Vec::new(), shift(base)),
            _ => ([kind.decoder.clone(), shift(-base)].concat(), shift(base)),
        });
        self.recoded(changes, &sources)
    }

    fn least_code(&self, x: &Tensor) -> Result<i64, Diagnostic> {
        let (steps, operand): (_, Vec<_>) =
            x.kinds.iter().map(|kind| (kind.decoder.clone(), self.range_of(kind))).unzip();
        let natural = Map::Steps(steps).ranges(&operand)?;
        let Range { min, max } = natural.into_iter().reduce(Range::union).unwrap_or_default();
        // A shift that saves no bit would only move zero out of reach of a later layer's padding.
        let saves_nothing =
            min >= 0 && Range::between(0, max - min).width() == Range { min, max }.width();
        Ok(if saves_nothing { 0 } else { min })
    }

    /// What a kind's values can be.
    pub fn survey(&self, kind: &Kind) -> Survey {
        let [low, high] = match kind.origin {
            Origin::Input(_) => [-UNBOUNDED, UNBOUNDED],
            Origin::Pool(pool) => self.waiting_pools[pool].bounds,
            _ => [self.range_of(kind).min, self.range_of(kind).max].map(|end| end as f64),
        };
        Survey::of(&kind.decoder, low, high)
    }

    /// Bounds on all of a tensor's values.
    pub fn bounds(&self, x: &Tensor) -> [f64; 2] {
        let ends = x.kinds.iter().map(|kind| self.survey(kind)).flat_map(|x| [x.low, x.high]);
        ends.minmax().into_option().unwrap_or_default().into()
    }
}
