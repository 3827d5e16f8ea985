//! The wrapper's top module, which joins its parts and gives each its reset.

use hdl::{Builder, Connection, Expr, Module, Result, Stream};
use primitives::stream::RegisterSlice;
use primitives::{Site, counted};

use super::bus::{self, Slave};
use super::registers::{BATCH, ERRORS};
use super::{Dma, batch, egress, ingress, monitor};

pub fn build(dma: Dma) -> Result<Module> {
    let (site, words) = (Site::top(&dma.module_name()), dma.words());
    let [input, output] = words.facts();
    let mut m = site.module(
        "The accelerator, fit for an AXI DMA. Each packet in is one batch of frames, and yields one \
         packet out. The batch size is a register, and is 1 after reset.",
        &[
            input, output,
            ("Rate", format!("a frame every {}", counted(dma.interval() as usize, "clock"))),
        ],
    );
    let input = m.input_stream("s_axis", dma.input_bits);
    let input_band = [
        ("s_tkeep", &m.input("s_axis_tkeep", dma.input_bits / 8)),
        ("s_tlast", &m.input("s_axis_tlast", 1)),
    ];
    let output = m.output_stream("m_axis", dma.output_bits);
    let output_band = [
        ("m_tkeep", &m.output("m_axis_tkeep", dma.output_bits / 8)),
        ("m_tlast", &m.output("m_axis_tlast", 1)),
    ];
    let slave = Slave::declare(&mut m);

    m.section("The registers.");
    let [soft_reset, written] = ["soft_reset", "batch_written"].map(|name| m.net(name, 1));
    let (batch, cleared) = (m.net("batch", BATCH.width()), m.net("cleared_errors", ERRORS.width()));
    let observed = bus::OBSERVED.map(|it| (it.name.to_owned(), m.net(it.name, it.width())));
    let cleared = ("cleared_errors", &cleared);
    let batch = [("batch", &batch), ("batch_written", &written)];
    let own = pins([batch[0], batch[1], ("soft_reset", &soft_reset), cleared]);
    let registers = bus::build(&site.child("registers"), dma.core.hash)?;
    m.instance("registers", &registers, [&slave.connections(), &own, &observed[..]].concat());

    m.section(
        "A soft reset spares the registers. The output goes on, to end its packets, and is reset \
         only on the clock that the soft reset ends.",
    );
    let running = m.net("running", 1);
    m.register(&running).reset(0).otherwise(!&soft_reset);
    let output_resetn = m.reset_n() & (&running | &soft_reset);
    let output_resetn = m.wire("output_resetn", output_resetn);
    let softly = ("aresetn", &running);

    m.section("Batches.");
    let size = m.net("size", BATCH.width());
    let [load, settled, begins, in_batch, dropping, owes, full] =
        ["load", "settled", "batch_begins", "in_batch", "dropping", "owes", "full"]
            .map(|name| m.net(name, 1));
    let idle = m.wire("idle", !&in_batch & !&owes);
    let (size, load) = (("size", &size), ("load", &load));
    let own = [softly, batch[0], batch[1], ("idle", &idle), size, load, ("settled", &settled)];
    m.instance("batch_size", &batch::size(&site.child("batch_size"))?, pins(own));
    let countdown = batch::countdown(&site.child("countdown"))?;

    m.section("The input. A soft reset takes and drops every word, so that a send can finish.");
    let ready = m.net("ingress_ready", 1);
    m.assign(&input.ready, running.select(&ready, &soft_reset));
    let offered = Stream { ready, ..input };
    let framed = m.stream("framed", dma.input_bits);
    let (frame_in, faults) = (m.net("frame_in", 1), m.net("faults", ERRORS.width()));
    let own = [
        softly,
        size,
        load,
        ("may_begin", &(settled & !&full)),
        ("batch_begins", &begins),
        ("frame_ends", &frame_in),
        ("in_batch", &in_batch),
        ("dropping", &dropping),
        ("faults", &faults),
    ];
    let ingress = ingress::build(dma, &site.child("ingress"), &countdown)?;
    stage(&mut m, "ingress", &ingress, [&offered, &framed], own.into_iter().chain(input_band));
    let words_in = m.stream("words_in", dma.input_bits);
    let slice = RegisterSlice { width: dma.input_bits }.build(&site)?;
    stage(&mut m, "slice", &slice, [&framed, &words_in], [softly]);

    m.section("The accelerator.");
    let (words_out, last_word) = (m.stream("words_out", dma.output_bits), m.net("last_word", 1));
    let core = words.build(&site.child("words"))?;
    stage(&mut m, "words", &core, [&words_in, &words_out], [softly, ("m_tlast", &last_word)]);

    m.section("The output.");
    let frame_out = m.net("frame_out", 1);
    let own = [
        ("aresetn", &output_resetn),
        ("s_tlast", &last_word),
        ("running", &running),
        size,
        load,
        ("batch_begins", &(&running & &begins)),
        ("frame_ends", &frame_out),
        ("owes", &owes),
        ("full", &full),
    ];
    let egress = egress::build(dma, &site.child("egress"), &countdown)?;
    stage(&mut m, "egress", &egress, [&words_out, &output], own.into_iter().chain(output_band));

    m.section("");
    let busy = m.wire("busy", !&idle | &dropping | &output.valid);
    let events = [("frame_in", &frame_in), ("frame_out", &frame_out), ("faults", &faults)];
    let own = [("running", &running), ("busy", &busy), cleared].into_iter().chain(events);
    let monitor = monitor::build(&site.child("monitor"))?;
    m.instance("monitor", &monitor, [&pins(own), &observed[..]].concat());
    m.finish()
}

fn pins<'a>(pins: impl IntoIterator<Item = (&'a str, &'a Expr)>) -> Vec<Connection> {
    pins.into_iter().map(|(port, signal)| (port.to_owned(), signal.clone())).collect()
}

/// An instance between two streams.
fn stage<'a>(
    m: &mut Builder,
    name: &str,
    module: &Module,
    [from, to]: [&Stream; 2],
    others: impl IntoIterator<Item = (&'a str, &'a Expr)>,
) {
    m.instance(name, module, [&from.to("s")[..], &to.to("m"), &pins(others)].concat());
}
