//! A straight line for each channel: multiply, add, shift and clamp.

use hdl::{Expr, Module, Result, Type};
use itertools::Itertools;

use crate::parts::channelwise::Channelwise;
use crate::parts::counter::Counter;
use crate::parts::memory::delay_cost;
use crate::parts::multiplier::{multiply_add_cost, product, rows_cost, rows_latency, sum_of_rows};
use crate::parts::rom::{Rom, pack};

use crate::{Format, Layout, Resources, Site, Target};

/// `clamp((gain * x + offset) >> shift, min, max)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line {
    pub gain: i128,
    pub offset: i128,
    pub min: i128,
    pub max: i128,
}

impl Line {
    /// The least and greatest result before the clamp, between two inputs.
    pub fn reach(&self, inputs: [i128; 2], shift: usize, ties: Ties) -> [i128; 2] {
        let [a, b] = inputs.map(|x| {
            let sum = self.gain * x + self.offset;
            (sum - i128::from(ties.avoid(sum >> shift))) >> shift
        });
        [a.min(b), a.max(b)]
    }
}

/// What becomes of a sum that the shift divides exactly. With half a step in the offset, that sum
/// stands for a tie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ties {
    Up,
    ToEven,
    ToOdd,
}

impl Ties {
    /// Whether an exact quotient of `code` yields the code below instead.
    pub fn avoid(self, code: i128) -> bool {
        match self {
            Self::Up => false,
            Self::ToEven => code % 2 != 0,
            Self::ToOdd => code % 2 == 0,
        }
    }
}

/// One coefficient of the lines.
#[derive(Clone, Copy, Debug)]
struct Field {
    name: &'static str,
    of: fn(&Line) -> i128,
    format: Format,
    /// Its value, if every channel has the same.
    constant: Option<i128>,
}

#[derive(Clone, Copy, Debug)]
pub struct Rescale {
    pub input: Layout,
    pub output: Format,
    /// Multiplies with adders instead of DSP blocks.
    in_luts: bool,
    shift: usize,
    ties: Ties,
    gain: Field,
    offset: Field,
    /// The bounds, if any line can pass them.
    least: Option<Field>,
    greatest: Option<Field>,
    sum_bits: usize,
}

impl Rescale {
    /// `inputs` has the least and greatest input of each line.
    pub fn new(
        input: Layout,
        output: Format,
        shift: usize,
        ties: Ties,
        lines: &[Line],
        inputs: &[[i128; 2]],
    ) -> Self {
        let field = |name, of: fn(&Line) -> i128| {
            let (min, max) = lines.iter().map(of).minmax().into_option().unwrap_or_default();
            Field {
                name,
                of,
                format: Format::covering(min.min(-1), max),
                constant: (min == max).then_some(min),
            }
        };
        let reaches = || {
            lines.iter().zip(inputs).map(|(line, &inputs)| (line, line.reach(inputs, shift, ties)))
        };
        let undershoots = reaches().any(|(line, [least, _])| least < line.min);
        let overshoots = reaches().any(|(line, [_, greatest])| greatest > line.max);
        let (gain, offset) = (field("gain", |line| line.gain), field("offset", |line| line.offset));
        let least = undershoots.then(|| field("least", |line| line.min));
        let greatest = overshoots.then(|| field("greatest", |line| line.max));
        let quotients = reaches()
            .flat_map(|(line, [least, greatest])| [least, greatest + 1, line.min, line.max]);
        let quotient = quotients.fold(output.including(-2), Format::including);
        let operands = [input.format.including(-1), gain.format, offset.format];
        let sum_bits =
            operands.iter().map(|format| format.bits).fold(quotient.bits + shift, usize::max);
        Self { input, output, in_luts: false, shift, ties, gain, offset, least, greatest, sum_bits }
    }

    /// The same lines, for beats of another size.
    #[must_use]
    pub fn fitted(self, input: Layout, in_luts: bool) -> Self {
        Self { input, in_luts, ..self }
    }

    fn bounds(&self) -> impl Iterator<Item = Field> + use<> {
        self.least.into_iter().chain(self.greatest)
    }

    fn stored(&self) -> impl Iterator<Item = Field> + use<> {
        [self.gain, self.offset]
            .into_iter()
            .chain(self.bounds())
            .filter(|field| field.constant.is_none())
    }

    /// Absent if every channel has the same line.
    fn table(&self, target: Target) -> Option<Rom> {
        let entry: usize = self.stored().map(|field| field.format.bits).sum();
        (entry > 0).then(|| {
            Rom::new(self.input.beats_per_vector(), self.input.channel_lanes * entry, target)
        })
    }

    /// The bits of the gain that each add a row to the product, unless a DSP block forms it.
    fn rows(&self) -> Option<Vec<usize>> {
        let Field { format, constant, .. } = self.gain;
        let rows: Vec<usize> = match constant {
            Some(gain) => (0..format.bits).filter(|bit| gain >> bit & 1 == 1).collect(),
            None => (0..format.bits).collect(),
        };
        (self.in_luts || rows.len() <= 1).then_some(rows)
    }

    fn product_latency(&self) -> usize {
        self.rows().map_or(1, |rows| rows_latency(rows.len()))
    }

    fn clamps(&self) -> bool {
        self.bounds().count() > 0
    }

    pub fn latency(&self, target: Target) -> usize {
        let finish = usize::from(self.ties != Ties::Up) + usize::from(self.clamps());
        self.table(target).map_or(0, Rom::latency) + self.product_latency() + 1 + finish
    }

    pub fn cost(&self, target: Target) -> Resources {
        let (technology, bits) = (target.technology, self.input.format.including(-1).bits);
        let line = match self.rows() {
            None => multiply_add_cost(technology, bits, self.gain.format.bits, self.sum_bits),
            Some(rows) => {
                rows_cost(rows.len(), bits, self.gain.constant.is_some())
                    + Resources::logic(self.sum_bits, self.sum_bits)
            }
        };
        let quotient = self.sum_bits - self.shift;
        let ties = if self.ties == Ties::Up { 0 } else { quotient + self.shift.div_ceil(5) };
        let clamp = self.bounds().count() * (quotient + self.output.bits) / 2;
        let waiting = self.bounds().chain([self.offset]).filter(|field| field.constant.is_none());
        let waiting =
            waiting.map(|field| delay_cost(technology, field.format.bits, self.product_latency()));
        let lane =
            line + waiting.sum() + Resources::logic(ties + clamp, 2 * bits + self.output.bits);
        let table =
            self.table(target).map(|table| table.cost(technology) + Counter::cost(table.depth));
        lane * self.input.lanes()
            + table.unwrap_or_default()
            + Resources::logic(0, self.latency(target))
    }

    pub fn build(&self, site: &Site, target: Target, lines: &[Line]) -> Result<Module> {
        let channel_lanes = self.input.channel_lanes;
        let purpose = format!(
            "Rescale: (gain * x + offset) >> {}, clamped, with each channel's own coefficients. It \
             equals the model's function on every input that can occur.",
            self.shift
        );
        let (mut m, beat) =
            Channelwise::start(site, &purpose, self.input, self.output, self.latency(target));
        let mut pins = Vec::new();
        let table = self.table(target);
        if let Some(table) = table {
            m.section("The coefficients of this beat's channels.");
            let line_bits = m.size("LINE_BITS", table.width / channel_lanes, "");
            let group = Counter::new(&mut m, "group", table.depth, &beat.valid);
            let words = (0..table.depth).map(|group| {
                pack((group * channel_lanes..(group + 1) * channel_lanes).flat_map(|channel| {
                    let line = lines.get(channel).unwrap_or(&lines[0]);
                    self.stored().map(move |field| ((field.of)(line), field.format.bits))
                }))
            });
            let word = table.read(
                &mut m,
                site,
                "lines",
                &(&beat.channels * &line_bits),
                words.collect(),
                &group.value,
            )?;
            let mut start = 0;
            for field in self.stored() {
                pins.push((
                    field.name,
                    word.slice(&beat.channel * &line_bits + start, field.format.bits),
                ));
                start += field.format.bits;
            }
        }

        m.section("");
        let values = m.delay("values", &beat.codes, table.map_or(0, Rom::latency));
        pins.extend(beat.pins(&values));
        m.instances(
            "rescale",
            &self.lane(&site.child("lane"))?,
            &[&beat.pixel, &beat.channel],
            pins,
        );
        m.finish()
    }

    fn lane(&self, site: &Site) -> Result<Module> {
        let mut m = site.module("One lane's multiply, add, shift and clamp.", &[]);
        let value = m.input("value", self.input.format.ty());
        let quotient_bits = self.sum_bits - self.shift;
        // Each coefficient arrives with the value, and waits for the step that uses it.
        let clamp_at = self.product_latency() + 1 + usize::from(self.ties != Ties::Up);
        let mut coefficient = |field: Field, bits: usize, wait: usize| match field.constant {
            Some(value) => m.constant(&field.name.to_uppercase(), Type::signed(bits), value, ""),
            None => {
                let port = m.input(field.name, field.format.ty());
                m.delay(&format!("{}_held", field.name), &port, wait).resize(bits)
            }
        };
        let gain = coefficient(self.gain, self.gain.format.bits, 0);
        let offset = coefficient(self.offset, self.sum_bits, self.product_latency());
        let [least, greatest] = [self.least, self.greatest]
            .map(|bound| Some(coefficient(bound?, quotient_bits, clamp_at)));
        let code = m.output("code", self.output.ty());

        m.section("The line. Its product may wrap, since the sum is proven to fit.");
        let value = value.resize(self.input.format.including(-1).bits).with_sign(true);
        let product = match self.rows() {
            Some(rows) => sum_of_rows(&mut m, &value, &gain, rows, self.sum_bits),
            None => product(&mut m, "product", &value, &gain, self.sum_bits),
        };
        let sum = m.reg("sum", product + offset);
        let mut result = sum.above(self.shift).with_sign(true);

        if self.ties != Ties::Up {
            let (parity, is_wrong) = match self.ties {
                Ties::ToEven => ("even", result.bit(0)),
                _ => ("odd", !result.bit(0)),
            };
            m.section(format!("A tie goes to the {parity} code."));
            let is_exact =
                if self.shift > 0 { sum.slice(0, self.shift).equals(0) } else { Expr::bool(true) };
            let lower = m.wire("lower", is_exact & is_wrong);
            result = m.reg("rounded", (&result - lower.resize(quotient_bits)).with_sign(true));
        }

        m.section("");
        let narrow = |wide: &Expr| wide.slice(0, self.output.bits);
        if self.clamps() {
            let register = m.register(&code);
            if let Some(least) = least {
                register.when(&result.less_than(&least), narrow(&least));
            }
            if let Some(greatest) = greatest {
                register.when(&result.greater_than(&greatest), narrow(&greatest));
            }
            register.otherwise(narrow(&result));
        } else {
            m.assign(&code, narrow(&result));
        }
        m.finish()
    }
}
