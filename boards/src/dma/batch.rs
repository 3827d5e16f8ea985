//! The batch size, and the place of a frame in its batch.

use hdl::{Builder, Expr, Module, Result};
use primitives::Site;

use super::registers::BATCH;

/// Both streams count with one size, so no queue of batch ends has to run beside the core.
pub fn size(site: &Site) -> Result<Module> {
    let mut m = site.module(
        "The batch size in force. A new one waits until the batches in flight have ended, and no \
         batch begins meanwhile.",
        &[],
    );
    let (batch, written) = (m.input("batch", BATCH.width()), m.input("batch_written", 1));
    let idle = m.input("idle", 1);
    let (size, load) = (m.output("size", BATCH.width()), m.output("load", 1));
    let settled = m.output("settled", 1);
    m.note(&load, "the frame counters take the size");
    m.note(&settled, "a batch may begin");

    let stale = m.net("stale", 1);
    let adopt = m.wire("adopt", &stale & idle);
    m.register(&stale).reset(1).when(&written, 1).when(&adopt, 0);
    m.register(&size).when(&adopt, batch);
    m.register(&load).reset(0).otherwise(adopt);
    m.assign(&settled, !stale & !load);
    m.finish()
}

pub fn countdown(site: &Site) -> Result<Module> {
    let mut m = site.module(
        "Counts the frames of each batch. It needs no reset, since a load follows every one.",
        &[],
    );
    let (size, load) = (m.input("size", BATCH.width()), m.input("load", 1));
    let (frame_ends, last) = (m.input("frame_ends", 1), m.output("last_frame", 1));

    m.section("last_frame is a register, which keeps the comparisons out of the handshakes.");
    let left = m.net("frames_left", BATCH.width());
    let restart = m.wire("restart", load | (&frame_ends & &last));
    m.register(&left).when(&restart, &size).when(&frame_ends, &left - 1);
    m.register(&last).when(&restart, size.above(1).equals(0)).when(&frame_ends, left.equals(2));
    m.finish()
}

/// Instantiates a `countdown`.
pub fn last_frame(
    m: &mut Builder,
    countdown: &Module,
    [size, load, frame_ends]: [Expr; 3],
) -> Expr {
    let last = m.net("last_frame", 1);
    let pins =
        [("size", size), ("load", load), ("frame_ends", frame_ends), ("last_frame", last.clone())];
    m.instance("countdown", countdown, pins);
    last
}
