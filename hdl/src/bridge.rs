//! Any rust-hdl block, as a module that a design can instantiate.

use rust_hdl_core::prelude::{Atom, AtomKind, Block, ModuleDefines, Probe, check_all};

use crate::external::External;
use crate::names::{is_keyword, is_legal};
use crate::print::{File, banner};
use crate::{Builder, Error, Module, Result};

/// The block's signals become ports: `data` for a field of that name, and `bus$data` for one in an
/// interface. Inputs named `aclk` and `aresetn` connect by themselves; [`Builder::clock`] serves a
/// clock of another name.
///
/// rust-hdl prints the Verilog. It goes into one file, in which each part of the block is a module
/// named `<name>$<field>`.
pub fn bridge(name: &str, header: &str, mut block: impl Block) -> Result<Module> {
    let refuse = |mistake: String| Err(Error { module: name.to_owned(), mistake });
    if !is_legal(name) {
        return refuse("its name is not legal".to_owned());
    }
    block.connect_all();
    if let Err(fault) = check_all(&block) {
        return refuse(format!("rust-hdl finds {fault:?}"));
    }
    let mut ports =
        Ports { m: Builder::new(name, header), depth: 0, path: Vec::new(), mistake: None };
    block.accept(name, &mut ports);
    if let Some(mistake) = ports.mistake {
        return refuse(mistake);
    }
    let mut modules = ModuleDefines::default();
    block.accept(name, &mut modules);
    let lines = modules.defines();
    let lines = lines.trim().lines().map(|line| line.trim_end().to_owned() + "\n");
    let text = banner(header) + "\n" + &lines.collect::<String>();
    let files = vec![File { name: format!("{name}.v"), text }];
    Ok(ports.m.external_with(External { files, ..External::default() }))
}

/// Declares the ports of the outermost block.
struct Ports {
    m: Builder,
    depth: usize,
    /// The interfaces around the signal.
    path: Vec<String>,
    mistake: Option<String>,
}

impl Probe for Ports {
    fn visit_start_scope(&mut self, _: &str, _: &dyn Block) {
        self.depth += 1;
    }

    fn visit_end_scope(&mut self, _: &str, _: &dyn Block) {
        self.depth -= 1;
    }

    fn visit_start_namespace(&mut self, name: &str, _: &dyn Block) {
        self.path.push(format!("{name}$"));
    }

    fn visit_end_namespace(&mut self, _: &str, _: &dyn Block) {
        self.path.pop();
    }

    fn visit_atom(&mut self, name: &str, signal: &dyn Atom) {
        let name = self.path.concat() + name;
        match signal.kind() {
            _ if is_keyword(&name) => self.mistake = Some(format!("{name} is a Verilog keyword")),
            _ if self.depth > 1 => {}
            AtomKind::InputParameter => drop(self.m.input(&name, signal.bits())),
            AtomKind::OutputParameter => drop(self.m.output(&name, signal.bits())),
            AtomKind::InOutParameter => self.mistake = Some(format!("{name} is bidirectional")),
            _ => {}
        }
    }
}
