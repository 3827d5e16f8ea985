//! The input side: whatever the DMA sends, the core gets whole batches.

use hdl::{Expr, Module, Result, cat};
use primitives::{Counter, Site, counted};

use super::registers::{BATCH, EARLY_TLAST, ERRORS, LATE_TLAST, MISSING_BYTES};
use super::{Dma, batch};

pub fn build(dma: Dma, site: &Site, countdown: &Module) -> Result<Module> {
    let (words, bytes) = (dma.words().input_words(), dma.input_bits / 8);
    let mut m = site.module(
        "Makes each packet exactly one batch. After an early TLAST, zeros complete the batch. After \
         a batch that has no TLAST, the rest of the packet is dropped.",
        &[("Frame", counted(words, "word"))],
    );
    let input = m.input_stream("s", dma.input_bits);
    let (tkeep, tlast) = (m.input("s_tkeep", bytes), m.input("s_tlast", 1));
    let output = m.output_stream("m", dma.input_bits);
    let (size, load) = (m.input("size", BATCH.width()), m.input("load", 1));
    let may_begin = m.input("may_begin", 1);
    let (begins, frame_ends) = (m.output("batch_begins", 1), m.output("frame_ends", 1));
    let (in_batch, dropping) = (m.output("in_batch", 1), m.output("dropping", 1));
    let faults = m.output("faults", ERRORS.width());

    m.section("Words pass, unless zeros take their place or they are dropped.");
    let padding = m.net("padding", 1);
    let passing = m.wire("passing", (&in_batch | may_begin) & !&padding & !&dropping);
    m.assign(&output.data, padding.select(&Expr::zeros(dma.input_bits), &input.data));
    m.assign(&output.valid, &padding | (&passing & &input.valid));
    m.assign(&input.ready, &dropping | (&passing & &output.ready));
    let push = m.wire("push", output.moves());
    let passed = m.wire("passed", &push & !&padding);

    m.section("The place of the next word in its batch.");
    let word = Counter::new(&mut m, "word", words, &push);
    m.assign(&frame_ends, &word.wraps);
    let last_frame = batch::last_frame(&mut m, countdown, [size, load, frame_ends]);
    let ends_batch = m.wire("ends_batch", &word.last & last_frame);
    m.assign(&begins, &push & !&in_batch);
    m.register(&in_batch).reset(0).when(&push, !&ends_batch);

    m.section("Only the padding after a frame's last code may be left out.");
    let needed = bytes - dma.input_padding();
    let all_kept = |bytes: Expr| bytes.equals(Expr::bool(true).repeat(bytes.width()));
    let mut whole = all_kept(tkeep.slice(0, needed));
    if needed < bytes {
        whole = whole & (&word.last | all_kept(tkeep.above(needed)));
    }
    let whole = m.wire("whole", whole);
    let early = m.wire(EARLY_TLAST.name, &passed & &tlast & !&ends_batch);
    let late = m.wire(LATE_TLAST.name, &passed & !&tlast & &ends_batch);
    let missing = m.wire(MISSING_BYTES.name, passed & !whole);
    m.register(&padding).reset(0).when(&early, 1).when(&(push & ends_batch), 0);
    m.register(&dropping).reset(0).when(&late, 1).when(&(&input.valid & tlast), 0);

    let mut raised = [(EARLY_TLAST, early), (LATE_TLAST, late), (MISSING_BYTES, missing)];
    raised.sort_by_key(|(flag, _)| ERRORS.flags.iter().position(|known| known == flag));
    m.assign(&faults, cat(raised.map(|(_, signal)| signal)));
    m.finish()
}
