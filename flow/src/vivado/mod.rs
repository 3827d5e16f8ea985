//! Everything that feeds or reads Vivado: the packaged IP, the scripts, and the reports.

mod component;
mod ip;
pub(crate) mod reports;
pub(crate) mod saif;
mod scripts;
mod xml;

use boards::Dma;
use network::Diagnostic;

use self::ip::Ip;
pub(crate) use self::scripts::Flow;
use crate::design::Contents;
use crate::{Design, Platform, Result};

/// The files of `ip/` and `vivado/`, on an AMD board. `rtl` are the accelerator's own.
pub(crate) fn export(design: &Design, platform: &Platform, rtl: &[hdl::File]) -> Result<Contents> {
    if !platform.board.family.is_amd() {
        return Ok(Contents::new());
    }
    let core = design.core(platform);
    let dma = Dma::of(&core);
    let wrapper = dma.build().map_err(Diagnostic::internal)?;
    let wrapper_files = hdl::print(&wrapper).map_err(Diagnostic::internal)?;
    let files = rtl.iter().chain(&wrapper_files);
    let sources: Contents =
        files.map(|file| (format!("src/{}", file.name), file.text.clone())).collect();

    let ip = Ip::new(dma, &wrapper, platform, sources.keys().map(String::as_str));
    let mut contents = scripts::write(design, platform, &ip)?;
    contents.insert("ip/component.xml".into(), component::write(&ip)?);
    contents.extend(sources.iter().map(|(name, text)| (format!("ip/{name}"), text.clone())));
    Ok(contents)
}
