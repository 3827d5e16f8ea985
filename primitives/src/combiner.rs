//! Joins the codes of two operands, lane by lane.

use hdl::{Module, Result, Size};

use crate::parts::multiplier::Multiplier;
use crate::parts::tree;
use crate::{Format, Resources, Site, Technology, counted};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Join {
    Sum,
    Max,
    Product { in_luts: bool },
}

#[derive(Clone, Copy, Debug)]
pub struct Combiner {
    pub join: Join,
    pub pixels: usize,
    pub channels: usize,
    pub operands: [Format; 2],
    /// Whether the second operand has one code a pixel, which meets every channel.
    pub broadcasts: bool,
    pub result: Format,
}

impl Combiner {
    fn multiplier(self) -> Option<Multiplier> {
        match self.join {
            Join::Product { in_luts } => Some(Multiplier { factors: self.operands, in_luts }),
            Join::Sum | Join::Max => None,
        }
    }

    pub fn latency(self) -> usize {
        self.multiplier().map_or(1, Multiplier::latency)
    }

    pub fn cost(self, technology: &Technology) -> Resources {
        let bits = self.result.bits;
        let logic = Resources::logic(if self.join == Join::Max { 2 * bits } else { bits }, bits);
        self.multiplier().map_or(logic, |it| it.cost(technology)) * (self.pixels * self.channels)
    }

    pub fn build(self, site: &Site) -> Result<Module> {
        let [left, right] = self.operands;
        let what = match self.join {
            Join::Sum => "sum",
            Join::Max => "greater",
            Join::Product { .. } => "product",
        };
        let mut m = site.module(
            &format!("Combiner: yields the {what} of two codes in each lane."),
            &[
                ("Operands", format!("{left} and {right}")),
                ("Result", self.result.to_string()),
                ("Latency", counted(self.latency(), "clock")),
            ],
        );
        let pixels = m.size("PIXELS", self.pixels, "");
        let channels = m.size("CHANNELS", self.channels, "in one beat");
        let (pixel, channel) = (Size::index("pixel", &pixels), Size::index("channel", &channels));
        let (lanes, lane) = (&pixels * &channels, &pixel * &channels + &channel);
        let (others, other) = if self.broadcasts { (&pixels, &pixel) } else { (&lanes, &lane) };
        let pins = [
            ("left", m.input("left", &lanes * left.bits).lane(&lane, left.bits)),
            ("right", m.input("right", others * right.bits).lane(other, right.bits)),
            (
                "result",
                m.output("results", &lanes * self.result.bits).lane(&lane, self.result.bits),
            ),
        ];
        m.instances("combine", &self.lane(&site.child("lane"), what)?, &[&pixel, &channel], pins);
        m.finish()
    }

    fn lane(self, site: &Site, what: &str) -> Result<Module> {
        let mut m = site.module(&format!("The {what} of two codes, which is proven to fit."), &[]);
        let (left, right) =
            (m.input("left", self.operands[0].ty()), m.input("right", self.operands[1].ty()));
        let (result, bits) = (m.output("result", self.result.bits), self.result.bits);
        if let Some(multiplier) = self.multiplier() {
            let product = multiplier.build(&mut m, [&left, &right], bits);
            m.assign(&result, product);
        } else if self.join == Join::Sum {
            let [left, right] = [left, right].map(|x| x.resize(bits).with_sign(false));
            m.register(&result).otherwise(left + right);
        } else {
            let common = self.operands[0].union(self.operands[1]);
            let [left, right] =
                [left, right].map(|x| x.resize(common.bits).with_sign(common.signed));
            let greater = m.wire("greater", tree::greater(&left, &right));
            m.register(&result).otherwise(greater.resize(bits));
        }
        m.finish()
    }
}
