//! Rearranges the channels of whole pixels, which takes only wires.

use hdl::{Expr, Module, Result, Size, cat};

use crate::{Format, Site};

#[derive(Clone, Copy, Debug)]
pub struct Picker<'a> {
    pub pixels: usize,
    /// Each operand's channels, which are numbered on from one to the next.
    pub operands: &'a [usize],
    /// For each channel of the result, where it comes from, unless it is `fill`.
    pub picks: &'a [Option<u32>],
    pub fill: i64,
    pub format: Format,
}

impl Picker<'_> {
    /// Its `codes` are `[operand][pixel][channel]`.
    pub fn build(self, site: &Site) -> Result<Module> {
        let mut m = site.module("Picker: wires each pixel's channels to their new places.", &[]);
        let (bits, pixel) = (self.format.bits, Size::index("pixel", self.pixels));
        let width = self.operands.iter().sum::<usize>() * bits;
        let codes = m.input("codes", self.pixels * width);
        let results = m.output("results", self.pixels * self.picks.len() * bits);
        let mut start = 0;
        let parts = self.operands.iter().map(|channels| {
            let part = codes.slice(&pixel * (channels * bits) + start, channels * bits);
            start += self.pixels * channels * bits;
            part
        });
        let pins =
            [("codes", cat(parts)), ("picked", results.lane(&pixel, self.picks.len() * bits))];

        let mut one = site.child("pixel").module("The channels of one pixel.", &[]);
        let (codes, picked) = (one.input("codes", width), one.output("picked", pins[1].1.width()));
        let fill = one.constant("FILL", self.format.ty(), self.fill.into(), "the code of padding");
        let pick = |pick: &Option<u32>| -> Expr {
            pick.map_or(fill.clone(), |channel| codes.lane(channel as usize, bits))
        };
        one.assign(&picked, cat(self.picks.iter().map(pick)));
        m.instances("pick", &one.finish()?, &[&pixel], pins);
        m.finish()
    }
}
