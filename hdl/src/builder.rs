//! Describes one module, statement by statement.

use std::rc::Rc;

use crate::check::check;
use crate::expr::{Expr, Kind, Type, cat};
use crate::module::{
    Array, CLOCK, Connection, Instance, Item, Memory, Module, Netlist, Parameter, ParameterValue,
    Port, RESET, Register, Section, Signal, Storage, Word,
};
use crate::ops::Operand;
use crate::size::{Size, Term};
use crate::{Error, Result};

/// The clock and the reset are implicit: a module gets each as a port if it needs it. An instance
/// gets another one from a connection named `aclk` or `aresetn`.
pub struct Builder {
    pub(crate) netlist: Netlist,
}

impl Builder {
    /// `header` becomes the comment at the top of the file. Its long lines are wrapped.
    pub fn new(name: impl Into<String>, header: impl Into<String>) -> Self {
        let (name, header, sections) = (name.into(), header.into(), vec![Section::default()]);
        Self { netlist: Netlist { name, header, sections, ..Netlist::default() } }
    }

    /// Asks synthesis to map this module by itself. Among logic with time to spare, Yosys spreads a
    /// function that fits one LUT over two or three smaller ones.
    pub fn keep_hierarchy(&mut self) {
        self.netlist.keeps_hierarchy = true;
    }

    /// Starts a paragraph of the module.
    pub fn section(&mut self, comment: impl Into<String>) {
        self.netlist.sections.push(Section { comment: comment.into(), items: Vec::new() });
    }

    /// Names a width or a count. Like a constant, it is printed only if it is used.
    pub fn size(&mut self, name: &str, value: impl Into<Size>, note: &str) -> Size {
        let size = Size::new(Term::Local { name: name.to_owned(), value: value.into() });
        self.parameter(ParameterValue::Size(size.clone()), note);
        size
    }

    /// A size that is a Verilog `parameter`. Modules of one name that differ only in these are each
    /// built and checked, but share one file.
    pub fn generic(&mut self, name: &str, value: impl Into<Size>, note: &str) -> Size {
        let size = Size::new(Term::Generic { name: name.to_owned(), value: value.into() });
        self.parameter(ParameterValue::Size(size.clone()), note);
        size
    }

    /// Puts a `parameter`, which is below `count`, into the names of the ROM files below it, so that
    /// modules that differ only in their contents share one file.
    pub fn rom_set(&mut self, number: &Size, count: usize) {
        self.netlist.rom_set = Some((number.clone(), (count - 1).max(1).ilog10() as usize + 1));
    }

    pub fn constant(&mut self, name: &str, ty: impl Into<Type>, value: i128, note: &str) -> Expr {
        let constant = Expr::new(ty, Kind::Constant { name: name.to_owned(), value });
        self.parameter(ParameterValue::Constant(constant.clone()), note);
        constant
    }

    fn parameter(&mut self, value: ParameterValue, note: &str) {
        self.netlist.parameters.push(Parameter { value, note: note.to_owned() });
    }

    /// The implicit clock, for an instance whose clock has another name.
    pub fn clock(&mut self) -> Expr {
        self.netlist.has_clock = true;
        Expr::new(1, Kind::Signal(CLOCK.to_owned()))
    }

    /// The implicit reset, as a signal: low while the module is in reset.
    pub fn reset_n(&mut self) -> Expr {
        self.netlist.has_reset = true;
        Expr::new(1, Kind::Signal(RESET.to_owned()))
    }

    pub fn input(&mut self, name: &str, ty: impl Into<Type>) -> Expr {
        self.port(name, ty.into(), false)
    }

    pub fn output(&mut self, name: &str, ty: impl Into<Type>) -> Expr {
        self.port(name, ty.into(), true)
    }

    fn port(&mut self, name: &str, ty: Type, is_output: bool) -> Expr {
        let (signal, expr) = declare(name, ty);
        self.netlist.ports.push(Port { signal, is_output });
        expr
    }

    /// Puts a comment beside a port's or a net's declaration.
    pub fn note(&mut self, signal: &Expr, note: impl Into<String>) {
        let Kind::Signal(name) = signal.kind() else { return };
        let ports = self.netlist.ports.iter_mut().map(|port| &mut port.signal);
        let items = self.netlist.sections.iter_mut().flat_map(|section| &mut section.items);
        let nets = items.filter_map(|item| match item {
            Item::Net(signal) => Some(signal),
            _ => None,
        });
        if let Some(signal) = ports.chain(nets).find(|signal| signal.name == *name) {
            signal.note = note.into();
        }
    }

    /// Declares a signal that an assignment, a register or an instance will drive.
    pub fn net(&mut self, name: &str, ty: impl Into<Type>) -> Expr {
        let (signal, expr) = declare(name, ty.into());
        self.push(Item::Net(signal));
        expr
    }

    /// Names a value. A literal stays a literal, so that it goes on folding away.
    pub fn wire(&mut self, name: &str, value: Expr) -> Expr {
        if value.value().is_some() {
            return value;
        }
        let (signal, expr) = declare(name, value.ty());
        self.push(Item::Wire(signal, value));
        expr
    }

    pub fn assign(&mut self, target: &Expr, value: impl Operand) {
        self.assign_each(&[], target, value);
    }

    /// One assignment for each value of the indices, which come from [`Size::index`].
    pub fn assign_each(&mut self, loops: &[&Size], target: &Expr, value: impl Operand) {
        let (value, loops) = (value.beside(target), real_loops(loops));
        self.push(Item::Assign { target: target.clone(), value, loops });
    }

    /// Makes a declared signal a register.
    pub fn register(&mut self, target: &Expr) -> &mut Register {
        let register = Register { target: target.clone(), reset: None, updates: Vec::new() };
        match self.push(Item::Register(register)) {
            Item::Register(register) => register,
            _ => unreachable!("`push` returns what it was given"),
        }
    }

    /// `value`, one clock later, without a reset.
    pub fn reg(&mut self, name: &str, value: Expr) -> Expr {
        if value.value().is_some() {
            return value;
        }
        let target = self.net(name, value.ty());
        self.register(&target).otherwise(value);
        target
    }

    /// `value`, some clocks later, without a reset.
    pub fn delay(&mut self, name: &str, value: &Expr, clocks: usize) -> Expr {
        self.delay_line(name, value, clocks, false)
    }

    /// A flag, some clocks later. A reset clears those on their way.
    pub fn delay_flag(&mut self, name: &str, flag: &Expr, clocks: usize) -> Expr {
        self.delay_line(name, flag, clocks, true)
    }

    fn delay_line(&mut self, name: &str, value: &Expr, clocks: usize, reset: bool) -> Expr {
        if clocks == 0 || value.value().is_some() {
            return value.clone();
        }
        let line = match clocks {
            1 => self.net(name, value.ty()),
            _ => self.net(&format!("{name}_line"), value.size() * clocks),
        };
        let register = self.register(&line);
        if reset {
            register.reset(0);
        }
        register.otherwise(cat([value.clone(), line.slice(0, value.size() * (clocks - 1))]));
        match clocks {
            1 => line,
            _ => self.wire(name, line.lane(clocks - 1, value.size()).with_sign(value.is_signed())),
        }
    }

    pub fn ram(&mut self, name: &str, [width, depth]: [&Size; 2], storage: Storage) -> Memory {
        let (name, width, depth) = (name.to_owned(), width.clone(), depth.clone());
        self.memory(Array { name, width, depth, storage, contents: None })
    }

    /// A module has one ROM at most. Its words go to a file that is named after the instance and the
    /// module around it, and which the instance passes in as a `parameter`.
    pub fn rom(
        &mut self,
        name: &str,
        [width, depth]: [&Size; 2],
        words: Vec<Word>,
        storage: Storage,
    ) -> Memory {
        let (name, width, depth) = (name.to_owned(), width.clone(), depth.clone());
        self.memory(Array { name, width, depth, storage, contents: Some(words) })
    }

    fn memory(&mut self, array: Array) -> Memory {
        let memory = Memory(Rc::new(array));
        self.push(Item::Memory(memory.clone()));
        memory
    }

    pub fn write(&mut self, memory: &Memory, enable: &Expr, address: &Expr, data: &Expr) {
        let [enable, address, data] = [enable, address, data].map(Expr::clone);
        self.push(Item::Write { memory: memory.clone(), enable, address, data });
    }

    pub fn instance<Name: Into<String>>(
        &mut self,
        name: &str,
        module: &Module,
        connections: impl IntoIterator<Item = (Name, Expr)>,
    ) {
        self.instances(name, module, &[], connections);
    }

    /// One instance for each value of the indices, which come from [`Size::index`].
    pub fn instances<Name: Into<String>>(
        &mut self,
        name: &str,
        module: &Module,
        loops: &[&Size],
        connections: impl IntoIterator<Item = (Name, Expr)>,
    ) {
        self.series(name, vec![module.clone()], loops, connections);
    }

    /// As [`Self::instances`], with a module for each turn of the outermost loop. They share a name,
    /// and each `parameter` is either the same in all or counts up with the loop.
    pub fn series<Name: Into<String>>(
        &mut self,
        name: &str,
        modules: Vec<Module>,
        loops: &[&Size],
        connections: impl IntoIterator<Item = (Name, Expr)>,
    ) {
        let connections: Vec<Connection> =
            connections.into_iter().map(|(port, expr)| (port.into(), expr)).collect();
        let (name, loops) = (name.to_owned(), real_loops(loops));
        self.push(Item::Instance(Instance { name, modules, loops, connections }));
    }

    fn push(&mut self, item: Item) -> &mut Item {
        self.netlist.sections.last_mut().expect("a module starts with one").items.push_mut(item)
    }

    /// Checks the module, and ties off the bits that nothing reads.
    pub fn finish(mut self) -> Result<Module> {
        let module = self.netlist.name.clone();
        let unread = check(&self.netlist).map_err(|mistake| Error { module, mistake })?;
        if !unread.is_empty() {
            self.section("Bits that are left unread on purpose.");
            self.wire("unused", cat(unread));
        }
        let (mut has_clock, mut has_reset) = (self.netlist.has_clock, self.netlist.has_reset);
        for item in self.netlist.items() {
            let (clock, reset) = match item {
                Item::Register(register) => (true, register.reset.is_some()),
                Item::Write { .. } => (true, false),
                Item::Instance(instance) => (instance.inherits(CLOCK), instance.inherits(RESET)),
                _ => (false, false),
            };
            has_clock |= clock;
            has_reset |= reset;
        }
        Ok(Module(Rc::new(Netlist { has_clock, has_reset, ..self.netlist })))
    }
}

fn real_loops(loops: &[&Size]) -> Vec<Size> {
    loops.iter().copied().filter(|index| index.as_index().is_some()).cloned().collect()
}

fn declare(name: &str, ty: Type) -> (Signal, Expr) {
    let expr = Expr::new(ty.clone(), Kind::Signal(name.to_owned()));
    (Signal { name: name.to_owned(), ty, note: String::new() }, expr)
}
