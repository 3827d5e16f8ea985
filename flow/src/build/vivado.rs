//! Running Vivado on a design's own script.

use super::workshop::Workshop;
use super::{Built, Job, Products};
use crate::tools::VIVADO;
use crate::{Result, refuse};

pub(super) fn build(workshop: &mut Workshop, _: Job, _: &mut Built) -> Result<Products> {
    workshop.require("implementation", VIVADO)?;
    refuse("hdlgen does not run Vivado", "pass --synth-only")
}
