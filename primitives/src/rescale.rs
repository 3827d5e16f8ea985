//! A straight line for each channel: multiply, add, shift and clamp.

use hdl::{Builder, Expr, Module, Result, Size, Type, cat};

use crate::parts::counter::Counter;
use crate::parts::memory::delay_cost;
use crate::parts::multiplier::{multiply_add_cost, product};
use crate::parts::rom::{Rom, pack};
use crate::parts::tree;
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
    pub fn reach(&self, inputs: [i64; 2], shift: usize, ties: Ties) -> [i128; 2] {
        let [a, b] = inputs.map(|x| {
            let sum = self.gain * i128::from(x) + self.offset;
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
    /// The gain and the offset; then the bounds, if any line can pass them.
    fields: [Option<Field>; 4],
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
        inputs: &[[i64; 2]],
    ) -> Self {
        let field = |name, of: fn(&Line) -> i128| {
            let (min, max) = (lines.iter().map(of).min()?, lines.iter().map(of).max()?);
            let format = Format::covering(min.min(-1), max);
            Some(Field { name, of, format, constant: (min == max).then_some(min) })
        };
        let reaches = || {
            lines.iter().zip(inputs).map(|(line, &inputs)| (line, line.reach(inputs, shift, ties)))
        };
        let undershoots = reaches().any(|(line, [least, _])| least < line.min);
        let overshoots = reaches().any(|(line, [_, greatest])| greatest > line.max);
        let fields = [
            field("gain", |line| line.gain),
            field("offset", |line| line.offset),
            field("least", |line| line.min).filter(|_| undershoots),
            field("greatest", |line| line.max).filter(|_| overshoots),
        ];
        let quotients = reaches()
            .flat_map(|(line, [least, greatest])| [least, greatest + 1, line.min, line.max]);
        let quotient = quotients.fold(output.including(-2), Format::including);
        let factors = [input.format.including(-1)].into_iter();
        let operands = factors.chain(fields.iter().flatten().map(|field| field.format));
        let sum_bits = operands.map(|format| format.bits).fold(quotient.bits + shift, usize::max);
        Self { input, output, in_luts: false, shift, ties, fields, sum_bits }
    }

    /// The same lines, for beats of another size.
    #[must_use]
    pub fn fitted(self, input: Layout, in_luts: bool) -> Self {
        Self { input, in_luts, ..self }
    }

    fn gain(&self) -> Field {
        self.fields[0].expect("there is at least one line")
    }

    fn stored(&self) -> impl Iterator<Item = Field> + use<> {
        self.fields.into_iter().flatten().filter(|field| field.constant.is_none())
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
        let Field { format, constant, .. } = self.gain();
        let rows: Vec<usize> = match constant {
            Some(gain) => (0..format.bits).filter(|bit| gain >> bit & 1 == 1).collect(),
            None => (0..format.bits).collect(),
        };
        (self.in_luts || rows.len() <= 1).then_some(rows)
    }

    fn product_latency(&self) -> usize {
        1 + self.rows().map_or(0, |rows| tree::levels(rows.len()))
    }

    fn clamps(&self) -> bool {
        self.fields[2..].iter().any(Option::is_some)
    }

    pub fn latency(&self, target: Target) -> usize {
        let finish = usize::from(self.ties != Ties::Up) + usize::from(self.clamps());
        self.table(target).map_or(0, Rom::latency) + self.product_latency() + 1 + finish
    }

    pub fn cost(&self, target: Target) -> Resources {
        let (technology, bits) = (target.technology, self.input.format.including(-1).bits);
        let line = match self.rows() {
            None => multiply_add_cost(technology, bits, self.gain().format.bits, self.sum_bits),
            Some(rows) => {
                let gates = if self.gain().constant.is_some() { 0 } else { rows.len() * bits };
                let adders = rows.len().saturating_sub(1) * (bits + 2) + self.sum_bits;
                Resources::logic(gates + adders, rows.len() * bits + adders)
            }
        };
        let quotient = self.sum_bits - self.shift;
        let ties = if self.ties == Ties::Up { 0 } else { quotient + self.shift.div_ceil(5) };
        let clamp = self.fields[2..].iter().flatten().count() * (quotient + self.output.bits) / 2;
        let waiting = self.stored().filter(|field| field.name != "gain");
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
        let Layout { pixel_lanes, channel_lanes, format, .. } = self.input;
        let mut m = site.module(
            &format!(
                "Rescale: (gain * x + offset) >> {}, clamped, with each channel's own coefficients. \
                 It equals the model's function on every input that can occur.",
                self.shift
            ),
            &[
                ("Input", self.input.beat()),
                ("Output", self.output.to_string()),
                ("Latency", format!("{} clocks", self.latency(target))),
            ],
        );
        let pixels = m.size("PIXELS", pixel_lanes, "");
        let lanes = m.size("CHANNELS", channel_lanes, "in one beat");
        let in_bits = m.size("IN_BITS", format.bits, "");
        let out_bits = m.size("OUT_BITS", self.output.bits, "");
        let valid = m.input("in_valid", 1);
        let codes = m.input("in_codes", &pixels * &lanes * &in_bits);
        let out_valid = m.output("out_valid", 1);
        let out_codes = m.output("out_codes", &pixels * &lanes * &out_bits);
        let delayed = m.delay_flag("in_flight", &valid, self.latency(target));
        m.assign(&out_valid, delayed);

        let (pixel, lane) = (Size::index("pixel", &pixels), Size::index("lane", &lanes));
        let mut pins = Vec::new();
        let table = self.table(target);
        if let Some(table) = table {
            m.section("The coefficients of this beat's channels.");
            let line_bits = m.size("LINE_BITS", table.width / channel_lanes, "");
            let group = Counter::new(&mut m, "group", table.depth, &valid);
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
                &(&lanes * &line_bits),
                words.collect(),
                &group.value,
            )?;
            let mut start = 0;
            for field in self.stored() {
                pins.push((field.name, word.slice(&lane * &line_bits + start, field.format.bits)));
                start += field.format.bits;
            }
        }

        m.section("");
        let values = m.delay("values", &codes, table.map_or(0, Rom::latency));
        let index = &pixel * &lanes + &lane;
        pins.push(("value", values.lane(&index, &in_bits)));
        pins.push(("code", out_codes.lane(&index, &out_bits)));
        m.instances("rescale", &self.lane(&site.child("lane"))?, &[&pixel, &lane], pins);
        m.finish()
    }

    fn lane(&self, site: &Site) -> Result<Module> {
        let mut m = site.module("One lane's multiply, add, shift and clamp.", &[]);
        let value = m.input("value", self.input.format.ty());
        let quotient_bits = self.sum_bits - self.shift;
        // Each coefficient arrives with the value, and waits for the step that uses it.
        let clamp_at = self.product_latency() + 1 + usize::from(self.ties != Ties::Up);
        let needs = [(self.gain().format.bits, 0), (self.sum_bits, self.product_latency())];
        let needs = [needs[0], needs[1], (quotient_bits, clamp_at), (quotient_bits, clamp_at)];
        let [gain, offset, least, greatest] = std::array::from_fn(|n| {
            let (field, (bits, wait)) = (self.fields[n]?, needs[n]);
            Some(match field.constant {
                Some(value) => {
                    m.constant(&field.name.to_uppercase(), Type::signed(bits), value, "")
                }
                None => {
                    let port = m.input(field.name, field.format.ty());
                    m.delay(&format!("{}_held", field.name), &port, wait).resize(bits)
                }
            })
        });
        let code = m.output("code", self.output.ty());

        m.section("The line. Its product may wrap, since the sum is proven to fit.");
        let value = value.resize(self.input.format.including(-1).bits).with_sign(true);
        let product = self.product(&mut m, &value, &gain.expect("there is at least one line"));
        let sum = m.reg("sum", product + offset.expect("there is at least one line"));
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

    fn product(&self, m: &mut Builder, value: &Expr, gain: &Expr) -> Expr {
        let Some(rows) = self.rows() else {
            return product(m, "product", value, gain, self.sum_bits);
        };
        let rows = rows.into_iter().map(|bit| {
            let shifted = cat([Expr::zeros(bit), value.resize(self.sum_bits - bit)]);
            // The top bit of a signed gain has a negative weight.
            let row = if bit + 1 == gain.width() {
                Expr::zeros(self.sum_bits) - shifted
            } else {
                shifted
            };
            m.reg(&format!("row{bit}"), gain.bit(bit).select(&row, 0))
        });
        match rows.collect::<Vec<_>>() {
            rows if rows.is_empty() => Expr::zeros(self.sum_bits),
            rows => tree::sum(m, "partial", rows, self.sum_bits),
        }
    }
}
