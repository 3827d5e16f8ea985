//! `<top>.core`: the accelerator and its test bench as a FuseSoC core, in CAPI2.

use minijinja::context;

use crate::design::GENERATOR;
use crate::{Design, Result, template};

/// The file's name and its text.
pub fn core_file(design: &Design) -> Result<(String, String)> {
    let (verilog, memories): (Vec<_>, Vec<_>) =
        design.files.iter().cloned().partition(|name| name.ends_with(".v"));
    let streams = design.inputs.iter().chain(&design.outputs);
    let streams: Vec<_> = streams.map(|stream| stream.port.clone()).collect();
    let variables =
        context! { generator => GENERATOR, top => design.top.as_str(), verilog, memories, streams };
    let text = template::render(include_str!("fusesoc.core.j2"), variables)?;
    Ok((format!("{}.core", design.top), text))
}
