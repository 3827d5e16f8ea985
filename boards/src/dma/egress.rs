//! The output side: one TLAST for each batch that began.

use hdl::{Expr, Module, Result, Stream, cat};
use primitives::Site;
use primitives::stream::RegisterSlice;

use super::registers::BATCH;
use super::{Dma, batch};

/// The top one says that the count is full, which holds up the input.
const OWED_BITS: usize = 16;

pub fn build(dma: Dma, site: &Site, countdown: &Module) -> Result<Module> {
    let bits = dma.output_bits;
    let mut m = site.module(
        "Ends each batch that began with one TLAST. While the accelerator is held in reset, a word \
         of zeros stands for the rest of each batch, so that its receive transfer completes.",
        &[],
    );
    let input = m.input_stream("s", bits);
    let last_word = m.input("s_tlast", 1);
    m.note(&last_word, "on the last word of each frame");
    let output = m.output_stream("m", bits);
    let (tkeep, tlast) = (m.output("m_tkeep", bits / 8), m.output("m_tlast", 1));
    let running = m.input("running", 1);
    let (size, load) = (m.input("size", BATCH.width()), m.input("load", 1));
    let (begins, frame_ends) = (m.input("batch_begins", 1), m.output("frame_ends", 1));
    let (owes, full) = (m.output("owes", 1), m.output("full", 1));

    m.section("The place of the next word in its batch.");
    m.assign(&frame_ends, &running & input.moves() & &last_word);
    let last_frame = batch::last_frame(&mut m, countdown, [size, load, frame_ends]);
    let ends_batch = m.wire("ends_batch", !&running | (last_word & last_frame));

    m.section("TLAST travels through the slice above the word. Every word is whole.");
    let marked = m.stream("marked", bits + 1);
    let word = running.select(&input.data, 0);
    m.assign(&marked.data, cat([word, ends_batch.clone()]));
    m.assign(&marked.valid, running.select(&input.valid, &owes));
    m.assign(&input.ready, &marked.ready);
    let held = Stream { data: m.net("held", bits + 1), ..output.clone() };
    let slice = RegisterSlice { width: bits + 1 }.build(site)?;
    m.instance("slice", &slice, [marked.to("s"), held.to("m")].concat());
    m.assign(&output.data, held.data.slice(0, bits));
    m.assign(&tlast, held.data.msb());
    m.assign(&tkeep, Expr::bool(true).repeat(bits / 8));

    m.section("Batches that have begun, and whose TLAST is still to come.");
    let owed = m.net("owed", OWED_BITS);
    let ends = m.wire("batch_ends", marked.moves() & ends_batch);
    let (more, fewer) = (m.wire("more", &begins & !&ends), m.wire("fewer", ends & !begins));
    m.register(&owed).reset(0).when(&more, &owed + 1).when(&fewer, &owed - 1);
    m.register(&owes).reset(0).when(&more, 1).when(&fewer, owed.differs_from(1));
    m.assign(&full, owed.msb());
    m.finish()
}
