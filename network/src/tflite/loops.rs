//! A `WHILE` over the steps of a sequence, which is what the converter makes of a recurrent layer.

use super::call::{Call, Imported};
use super::walk::Context;
use crate::Diagnostic;
use crate::source::compose::Composer;

pub fn import(_: &Context, _: &Call, _: &mut Composer, _: &str) -> Imported {
    Err(not_a_cell("is no layer that is known"))
}

pub fn not_a_cell(why: &str) -> Diagnostic {
    Diagnostic::new(
        format!("a WHILE is supported only as a recurrent layer, but this one {why}"),
        "give hdlgen the Keras file, or build the layer with unroll=True",
    )
}
