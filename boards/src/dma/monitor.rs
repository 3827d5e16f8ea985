//! What a host can learn of the streams.

use hdl::{Module, Result};
use primitives::Site;

use super::registers::{CYCLES, ERRORS, FRAMES_IN, FRAMES_OUT, STATUS};

pub fn build(site: &Site) -> Result<Module> {
    let mut m = site.module("The status, the error flags, and counters that wrap.", &[]);
    let [busy, frame_in, frame_out] = ["busy", "frame_in", "frame_out"].map(|it| m.input(it, 1));
    let (faults, running) = (m.input("faults", ERRORS.width()), m.input("running", 1));
    let cleared = m.input("cleared_errors", ERRORS.width());
    m.note(&running, "low clears the flags and the counters");
    let [status, errors] = [STATUS, ERRORS].map(|it| m.output(it.name, it.width()));
    m.register(&status).reset(0).otherwise(&busy);
    m.register(&errors).when(&!&running, 0).otherwise((&errors & !cleared) | faults);

    m.section("Events are registered first, which keeps the counters out of the handshakes.");
    for (register, event) in [(FRAMES_IN, frame_in), (FRAMES_OUT, frame_out), (CYCLES, busy)] {
        let count = m.output(register.name, register.width());
        let step = m.reg(&format!("{}_step", register.name), &running & event);
        m.register(&count).when(&!&running, 0).when(&step, &count + 1);
    }
    m.finish()
}
