//! The AXI4-Lite slave.

use hdl::{Builder, Connection, Expr, Module, Result, Size, cat};
use primitives::Site;

use super::Dma;
use super::registers::{BATCH, CONTROL, CYCLES, ERRORS, FRAMES_IN, FRAMES_OUT, HASH};
use super::registers::{Register, STATUS};

/// The registers whose values come from other modules, each on an input of its name.
pub const OBSERVED: [Register; 5] = [STATUS, ERRORS, FRAMES_IN, FRAMES_OUT, CYCLES];
const BYTES: usize = Register::BITS / 8;

/// The signals of an AXI4-Lite slave port, named `s_axi_*`.
pub struct Slave(Vec<Connection>);

impl Slave {
    pub fn declare(m: &mut Builder) -> Self {
        let (input, output) = (false, true);
        let signals = [
            ("awaddr", input, Dma::ADDRESS_BITS),
            ("awvalid", input, 1),
            ("awready", output, 1),
            ("wdata", input, Register::BITS),
            ("wstrb", input, BYTES),
            ("wvalid", input, 1),
            ("wready", output, 1),
            ("bresp", output, 2),
            ("bvalid", output, 1),
            ("bready", input, 1),
            ("araddr", input, Dma::ADDRESS_BITS),
            ("arvalid", input, 1),
            ("arready", output, 1),
            ("rdata", output, Register::BITS),
            ("rresp", output, 2),
            ("rvalid", output, 1),
            ("rready", input, 1),
        ];
        let declare = |(signal, is_output, bits): (&str, bool, usize)| {
            let name = format!("s_axi_{signal}");
            let port = if is_output { m.output(&name, bits) } else { m.input(&name, bits) };
            (name, port)
        };
        Self(signals.map(declare).into())
    }

    pub fn connections(self) -> Vec<Connection> {
        self.0
    }

    fn get<const N: usize>(&self, signals: [&str; N]) -> [&Expr; N] {
        signals.map(|signal| {
            let found = self.0.iter().find(|(name, _)| name.strip_prefix("s_axi_") == Some(signal));
            &found.expect("a signal of AXI4-Lite").1
        })
    }
}

pub fn build(site: &Site, hash: u32) -> Result<Module> {
    let mut m = site.module(
        "The registers, on AXI4-Lite. Every access succeeds, since a processor may crash on an \
         error: an unknown address reads as zero and ignores writes.",
        &[("Hash", format!("0x{hash:08x}"))],
    );
    let bus = Slave::declare(&mut m);
    let soft_reset = m.output("soft_reset", CONTROL.width());
    let (batch, batch_written) = (m.output("batch", BATCH.width()), m.output("batch_written", 1));
    let cleared = m.output("cleared_errors", ERRORS.width());
    let mut values = vec![
        (HASH, m.constant("DESIGN_HASH", HASH.width(), hash.into(), "")),
        (CONTROL, soft_reset.clone()),
        (BATCH, batch.clone()),
    ];
    values.extend(OBSERVED.map(|register| (register, m.input(register.name, register.width()))));
    values.sort_by_key(|(register, _)| register.offset);
    let addresses = Register::ALL.map(|Register { name, offset, meaning, .. }| {
        let name = format!("{}_ADDRESS", name.to_uppercase());
        m.constant(&name, Dma::ADDRESS_BITS, offset as i128, meaning)
    });
    let selects =
        |address: &Expr, register: Register| address.equals(&addresses[register.offset / BYTES]);
    let aligned = |address: &Expr| cat([Expr::zeros(2), address.above(2)]);

    m.section("A write is taken one clock after its address and its data are both on offer.");
    let [awaddr, awvalid, awready] = bus.get(["awaddr", "awvalid", "awready"]);
    let [wdata, wstrb, wvalid, wready] = bus.get(["wdata", "wstrb", "wvalid", "wready"]);
    let [bresp, bvalid, bready] = bus.get(["bresp", "bvalid", "bready"]);
    let write = m.net("write", 1);
    m.register(&write).reset(0).otherwise(awvalid & wvalid & !&write & !bvalid);
    m.register(bvalid).reset(0).when(&write, 1).when(bready, 0);
    m.assign(awready, &write);
    m.assign(wready, &write);
    m.assign(bresp, 0);

    m.section("");
    let address = m.reg("write_address", aligned(awaddr));
    let [to_control, to_errors] = [CONTROL, ERRORS].map(|register| {
        let name = format!("{}_written", register.name);
        m.wire(&name, &write & wstrb.bit(0) & selects(&address, register))
    });
    m.register(&soft_reset).reset(0).when(&to_control, wdata.slice(0, CONTROL.width()));
    m.assign(&cleared, to_errors.select(&wdata.slice(0, ERRORS.width()), 0));
    m.assign(&batch_written, &write & selects(&address, BATCH));
    let (next, lane) = (m.net("next_batch", BATCH.width()), Size::index("lane", BYTES));
    let byte = wstrb.bit(&lane).select(&wdata.lane(&lane, 8), batch.lane(&lane, 8));
    m.assign_each(&[&lane], &next.lane(&lane, 8), byte);
    m.register(&batch).reset(1).when(&batch_written, next);

    m.section("One read at a time.");
    let [araddr, arvalid, arready] = bus.get(["araddr", "arvalid", "arready"]);
    let [rdata, rresp, rvalid, rready] = bus.get(["rdata", "rresp", "rvalid", "rready"]);
    let read = m.wire("read", arvalid & arready);
    let address = m.wire("read_address", aligned(araddr));
    m.assign(arready, !rvalid);
    m.assign(rresp, 0);
    m.register(rvalid).reset(0).when(&read, 1).when(rready, 0);
    let data = m.register(rdata);
    for (register, value) in values {
        data.when(&(&read & selects(&address, register)), value.resize(Register::BITS));
    }
    data.when(&read, 0);
    m.finish()
}
