//! A first-in, first-out buffer.

use hdl::{Module, Result, Storage, cat};

use crate::parts::memory::Shape;
use crate::{Resources, Site, Target};

#[derive(Clone, Copy, Debug)]
pub struct Fifo {
    pub width: usize,
    /// A power of two, at least 2.
    pub depth: usize,
    /// The writer counts the free places itself, so there is no `s_tready`.
    pub credited: bool,
}

impl Fifo {
    pub const LATENCY: usize = 2;

    pub fn holding(beats: usize, width: usize, credited: bool) -> Self {
        Self { width, depth: beats.max(2).next_power_of_two(), credited }
    }

    fn address_bits(self) -> usize {
        self.depth.ilog2() as usize
    }

    pub fn cost(self, target: Target) -> Resources {
        let pointer = self.address_bits() + 1;
        Shape::ram(self.depth, self.width).cost(target) + Resources::logic(pointer + 3, 2 * pointer)
    }

    pub fn build(self, site: &Site, target: Target) -> Result<Module> {
        let storage = Shape::ram(self.depth, self.width).storage(target);
        let (kind, home) = match storage {
            Storage::Block => ("block", "block RAM"),
            Storage::LutRam => ("lut", "LUT RAM"),
            Storage::Logic => ("register", "registers"),
        };
        let (name, contract) = match self.credited {
            true => ("credit_fifo", " Its writer must know that there is room."),
            false => ("fifo", ""),
        };
        let mut m = site.shared(&format!("{kind}_{name}")).module(
            &format!("FIFO in {home}: takes and offers a beat each clock.{contract}"),
            &[("Latency", "2 clocks".to_owned())],
        );
        let width = m.generic("WIDTH", self.width, "");
        let depth = m.generic("DEPTH", self.depth, "a power of two, at least 2");
        let bits = m.size("ADDRESS_BITS", depth.log2(), "");
        let (data, valid) = (m.input("s_tdata", &width), m.input("s_tvalid", 1));
        let ready = (!self.credited).then(|| m.output("s_tready", 1));
        let output = m.output_stream("m", &width);

        m.section("The pointers have one bit more than an address, to tell full from empty.");
        let (tail, head) = (m.net("tail", &bits + 1), m.net("head", &bits + 1));
        let push = match &ready {
            Some(ready) => {
                m.assign(ready, tail.differs_from(cat([head.slice(0, &bits), !head.bit(&bits)])));
                m.wire("push", valid & ready)
            }
            None => valid,
        };
        let stored = m.wire("stored", tail.differs_from(&head));
        let advance = m.wire("advance", !&output.valid | &output.ready);
        m.register(&tail).reset(0).when(&push, &tail + 1);
        m.register(&head).reset(0).when(&(&advance & &stored), &head + 1);
        m.register(&output.valid).reset(0).when(&advance, &stored);

        m.section("The output register is the memory's read register.");
        let beats = m.ram("beats", [&width, &depth], storage);
        m.write(&beats, &push, &tail.slice(0, &bits), &data);
        m.register(&output.data).when(&advance, beats.read(&head.slice(0, &bits)));
        m.finish()
    }
}
