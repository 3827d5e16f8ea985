//! The only place where Verilog is text.

mod expr;
mod layout;
mod module;

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use bitvec::field::BitField;

pub(crate) use expr::describe;
pub(crate) use module::banner;

use crate::module::{Instance, Item, Module, Netlist, Word};
use crate::{Error, Result};

/// A `.v` or `.mem` file, by its bare name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    pub name: String,
    pub text: String,
}

/// Every file that `top` needs: its own first, then each module after the one that first uses it.
pub fn print(top: &Module) -> Result<Vec<File>> {
    let mut printer = Printer::default();
    printer.visit(top, format!("{}.mem", top.name()))?;
    Ok(printer.files)
}

#[derive(Default)]
struct Printer {
    files: Vec<File>,
    visited: HashSet<*const Netlist>,
    /// For each file, what must be equal in all that claim its name.
    identities: BTreeMap<String, String>,
}

impl Printer {
    fn visit(&mut self, module: &Module, rom_file: String) -> Result<()> {
        let netlist = &*module.0;
        if let Some(external) = &netlist.external {
            let mut files = external.files.iter().cloned();
            return files
                .try_for_each(|File { name, text }| self.add(netlist, name, text.clone(), text));
        }
        if self.visited.insert(Rc::as_ptr(&module.0)) {
            let text = module::print(netlist, &rom_file);
            self.add(netlist, format!("{}.v", netlist.name), text.whole, text.without_defaults)?;
            let set =
                netlist.rom_set.iter().map(|(number, digits)| format!("{:0digits$}", number.get()));
            let stem = format!("{}{}", netlist.name, set.collect::<String>());
            for item in netlist.items() {
                let Item::Instance(Instance { name, modules, .. }) = item else { continue };
                modules
                    .iter()
                    .try_for_each(|module| self.visit(module, stem.clone() + &rom_suffix(name)))?;
            }
        }
        match netlist.rom().map(hexadecimal) {
            Some(text) => self.add(netlist, rom_file, text.clone(), text),
            None => Ok(()),
        }
    }

    fn add(&mut self, owner: &Netlist, name: String, text: String, identity: String) -> Result<()> {
        match self.identities.get(&name) {
            Some(known) if *known == identity => {}
            Some(_) => {
                let mistake = format!("two different files are both named {name}");
                return Err(Error { module: owner.name.clone(), mistake });
            }
            None => {
                self.identities.insert(name.clone(), identity);
                self.files.push(File { name, text });
            }
        }
        Ok(())
    }
}

fn rom_suffix(instance: &str) -> String {
    format!("_{instance}.mem")
}

fn hexadecimal(words: &[Word]) -> String {
    let mut text = String::new();
    for word in words {
        let digits = word.chunks(4).rev().map(|nibble| nibble.load_le::<u32>());
        text.extend(digits.filter_map(|digit| char::from_digit(digit, 16)));
        text.push('\n');
    }
    text
}
