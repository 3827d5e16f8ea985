//! Modules whose insides this crate does not describe: a vendor's cell, or a design printed apart.

use std::rc::Rc;

use crate::builder::Builder;
use crate::module::{CLOCK, Module, RESET};
use crate::print::File;

/// What a vendor's cell is configured with.
#[derive(Clone, Debug, PartialEq)]
pub enum Setting {
    Integer(u32),
    Real(f64),
    Text(String),
    /// Not a parameter, but an attribute of the instance, which is where nextpnr reads some.
    Attribute(&'static str),
}

#[derive(Debug, Default)]
pub(crate) struct External {
    pub settings: Vec<(String, Setting)>,
    /// The module's own Verilog, if it comes with the design.
    pub files: Vec<File>,
}

impl Builder {
    /// Ends a module that has ports only. It can be instantiated, and is not printed. Inputs named
    /// `aclk` and `aresetn` are connected as those of any other module are.
    pub fn external(self) -> Module {
        self.external_with(External::default())
    }

    /// As [`Self::external`], with Verilog parameters that each instance passes.
    pub fn cell<'a>(self, settings: impl IntoIterator<Item = (&'a str, Setting)>) -> Module {
        let settings = settings.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        self.external_with(External { settings, files: Vec::new() })
    }

    pub(crate) fn external_with(self, external: External) -> Module {
        let mut netlist = self.netlist;
        (netlist.has_clock, netlist.has_reset) =
            (netlist.port(CLOCK).is_some(), netlist.port(RESET).is_some());
        netlist.ports.retain(|port| ![CLOCK, RESET].contains(&&*port.signal.name));
        netlist.external = Some(external);
        Module(Rc::new(netlist))
    }
}
