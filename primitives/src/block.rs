//! The hardware of a custom layer: a user's rust-hdl block, run freely inside a stage.

use std::fmt;
use std::sync::Arc;

use hdl::{Module, Result, RustHdlBlock, Size, bridge};

use crate::{Resources, Site, counted};

type Describe = dyn Fn(&str, &str) -> Result<Module> + Send + Sync;

/// A pipeline that takes one pixel on every clock, and needs no handshake and no reset.
///
/// Its signals are the input `codes`, the output `results` and, if it has registers, `clock`.
/// Channel `i` lies at bit `i * bits`, where `bits` are the fewest that hold the layer's codes.
#[derive(Clone)]
pub struct Block {
    describe: Arc<Describe>,
    /// Clocks from `codes` to `results`.
    pub latency: usize,
    /// What the planner sets aside for it.
    pub cost: Resources,
}

impl Block {
    pub fn new<B: RustHdlBlock>(
        latency: usize,
        cost: Resources,
        make: impl Fn() -> B + Send + Sync + 'static,
    ) -> Self {
        Self { describe: Arc::new(move |name, header| bridge(name, header, make())), latency, cost }
    }

    /// The widths of its `codes` and `results`, if it has those and no other signal but `clock`.
    pub fn widths(&self) -> Result<Option<[usize; 2]>> {
        let module = (self.describe)("block", "")?;
        let mut ports = module.ports();
        ports.retain(|port| port.name != "clock" || port.is_output);
        ports.sort_by_key(|port| port.is_output);
        Ok(match &ports[..] {
            [codes, results] if (codes.name, results.name) == ("codes", "results") => {
                (!codes.is_output && results.is_output).then_some([codes.width, results.width])
            }
            _ => None,
        })
    }

    /// One block for each of `pixels`.
    pub fn build(&self, site: &Site, pixels: usize) -> Result<Module> {
        let [from, to] = self.widths()?.unwrap_or_default();
        let facts = [("Latency", counted(self.latency, "clock"))];
        let mut m = site.module("Custom layer: its author's block, once for each pixel.", &facts);
        let block = (self.describe)(site.child("block").name(), "Written in rust-hdl.")?;
        let pixel = Size::index("pixel", pixels);
        let (codes, results) = (m.input("codes", pixels * from), m.output("results", pixels * to));
        let mut pins =
            vec![("codes", codes.lane(&pixel, from)), ("results", results.lane(&pixel, to))];
        if block.ports().iter().any(|port| port.name == "clock") {
            pins.push(("clock", m.clock()));
        }
        m.instances("block", &block, &[&pixel], pins);
        m.finish()
    }
}

impl fmt::Debug for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Block of {}", counted(self.latency, "clock"))
    }
}
