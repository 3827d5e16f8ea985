//! The netlist of one module, in the order in which its author told it.

use std::rc::Rc;

use bitvec::vec::BitVec;

use crate::expr::{Expr, Kind, Type};
use crate::external::External;
use crate::ops::Operand;
use crate::size::{Size, Term, bits_for};

pub(crate) const CLOCK: &str = "aclk";
pub(crate) const RESET: &str = "aresetn";

/// One word of a ROM, least significant bit first.
pub type Word = BitVec<u64>;

/// A port's name, and what it is connected to.
pub type Connection = (String, Expr);

/// A checked module. Instances share it.
#[derive(Clone, Debug)]
pub struct Module(pub(crate) Rc<Netlist>);

impl Module {
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Every port in the order of its declaration, the clock and the reset first.
    pub fn ports(&self) -> Vec<Terminal<'_>> {
        let implicit =
            self.0.implicit_ports().map(|name| Terminal { name, width: 1, is_output: false });
        let declared = self.0.ports.iter().map(|Port { signal, is_output }| Terminal {
            name: &signal.name,
            width: signal.ty.width.get(),
            is_output: *is_output,
        });
        implicit.chain(declared).collect()
    }
}

/// A port, seen from outside its module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Terminal<'a> {
    pub name: &'a str,
    pub width: usize,
    pub is_output: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Netlist {
    pub name: String,
    pub header: String,
    /// `parameter`s and `localparam`s.
    pub parameters: Vec<Parameter>,
    /// Which set of ROM files this instance reads, and how many digits its number has.
    pub rom_set: Option<(Size, usize)>,
    pub ports: Vec<Port>,
    pub sections: Vec<Section>,
    pub keeps_hierarchy: bool,
    pub has_clock: bool,
    pub has_reset: bool,
    pub external: Option<External>,
}

impl Netlist {
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.sections.iter().flat_map(|section| &section.items)
    }

    /// Each `parameter`'s name, value and comment.
    pub fn generics(&self) -> impl Iterator<Item = (&str, &Size, &str)> {
        self.parameters.iter().filter_map(|parameter| match &parameter.value {
            ParameterValue::Size(size) => match &*size.0 {
                Term::Generic { name, value } => Some((&**name, value, &*parameter.note)),
                _ => None,
            },
            ParameterValue::Constant(_) => None,
        })
    }

    /// The contents of the module's ROM.
    pub fn rom(&self) -> Option<&[Word]> {
        self.items().find_map(|item| match item {
            Item::Memory(Memory(array)) => array.contents.as_deref(),
            _ => None,
        })
    }

    pub fn implicit_ports(&self) -> impl Iterator<Item = &'static str> + use<> {
        [self.has_clock.then_some(CLOCK), self.has_reset.then_some(RESET)].into_iter().flatten()
    }

    pub fn port(&self, name: &str) -> Option<&Port> {
        self.ports.iter().find(|port| port.signal.name == name)
    }
}

#[derive(Debug)]
pub(crate) struct Parameter {
    pub value: ParameterValue,
    pub note: String,
}

#[derive(Debug)]
pub(crate) enum ParameterValue {
    Size(Size),
    Constant(Expr),
}

#[derive(Debug)]
pub(crate) struct Signal {
    pub name: String,
    pub ty: Type,
    pub note: String,
}

#[derive(Debug)]
pub(crate) struct Port {
    pub signal: Signal,
    pub is_output: bool,
}

/// A comment and the items that it explains.
#[derive(Debug, Default)]
pub(crate) struct Section {
    pub comment: String,
    pub items: Vec<Item>,
}

#[derive(Debug)]
pub(crate) enum Item {
    /// A signal that a later item drives.
    Net(Signal),
    Wire(Signal, Expr),
    /// Repeated for each value of the loops' indices.
    Assign {
        target: Expr,
        value: Expr,
        loops: Vec<Size>,
    },
    Register(Register),
    Memory(Memory),
    Write {
        memory: Memory,
        enable: Expr,
        address: Expr,
        data: Expr,
    },
    Instance(Instance),
}

/// How a signal changes on the clock. The first update whose condition holds wins.
#[derive(Debug)]
pub struct Register {
    pub(crate) target: Expr,
    pub(crate) reset: Option<Expr>,
    pub(crate) updates: Vec<(Expr, Expr)>,
}

impl Register {
    /// Only control state should have a reset: one on data keeps it out of DSP and RAM blocks.
    pub fn reset(&mut self, value: impl Operand) -> &mut Self {
        self.reset = Some(value.beside(&self.target));
        self
    }

    pub fn when(&mut self, condition: &Expr, value: impl Operand) -> &mut Self {
        let settled = self.updates.last().is_some_and(|(last, _)| last.value() == Some(1));
        if !settled && condition.value() != Some(0) {
            self.updates.push((condition.clone(), value.beside(&self.target)));
        }
        self
    }

    pub fn otherwise(&mut self, value: impl Operand) {
        self.when(&Expr::bool(true), value);
    }
}

/// What a memory should be built from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Storage {
    Block,
    LutRam,
    /// Plain logic for a ROM, flip-flops for a RAM.
    Logic,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Memory(pub(crate) Rc<Array>);

#[derive(Debug, PartialEq)]
pub(crate) struct Array {
    pub name: String,
    pub width: Size,
    pub depth: Size,
    pub storage: Storage,
    /// Present in a ROM.
    pub contents: Option<Vec<Word>>,
}

impl Memory {
    pub fn address_bits(&self) -> usize {
        bits_for(self.0.depth.get().saturating_sub(1))
    }

    /// A block RAM's read must go straight into a register, and means nothing on a clock that
    /// writes the same word.
    pub fn read(&self, address: &Expr) -> Expr {
        Expr::new(&self.0.width, Kind::Read { memory: self.clone(), address: address.clone() })
    }
}

#[derive(Debug)]
pub(crate) struct Instance {
    pub name: String,
    /// One for all turns of the outermost loop, or one for each. They share their name and ports.
    pub modules: Vec<Module>,
    /// Indices of the generate loops around it, outermost first.
    pub loops: Vec<Size>,
    pub connections: Vec<Connection>,
}

impl Instance {
    pub fn connection(&self, port: &str) -> Option<&Expr> {
        self.connections.iter().find(|(name, _)| name == port).map(|(_, expr)| expr)
    }

    /// Whether it takes the clock, or the reset, of the module around it.
    pub fn inherits(&self, implicit: &str) -> bool {
        self.modules[0].0.implicit_ports().any(|port| port == implicit)
            && self.connection(implicit).is_none()
    }
}
