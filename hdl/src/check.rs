//! The rules that every module keeps:
//!
//! - names are legal and distinct;
//! - both sides of an operator, an assignment or a connection have one width;
//! - both sides of a comparison or a product have one sign;
//! - slices lie inside a named signal, on every turn of every loop;
//! - every bit has exactly one driver, and every port of an instance is connected.

use std::collections::{BTreeSet, HashMap};

use bitvec::vec::BitVec;
use itertools::Itertools;

use crate::expr::{Expr, Kind, Operator};
use crate::module::{CLOCK, Instance, Item, Memory, Module, Netlist, RESET, Signal, Word};
use crate::names::is_legal;
use crate::print::describe;
use crate::size::Size;

type Checked = Result<(), String>;
type Indices<'a> = [(&'a str, usize)];

struct Use<'a> {
    signal: &'a Signal,
    driven: BitVec,
    read: BitVec,
}

#[derive(Default)]
struct Checker<'a> {
    names: BTreeSet<&'a str>,
    uses: Vec<Use<'a>>,
    places: HashMap<&'a str, usize>,
    has_rom: bool,
}

/// Returns the bits that nothing reads.
pub(crate) fn check(netlist: &Netlist) -> Result<Vec<Expr>, String> {
    let mut checker = Checker::default();
    require(is_legal(&netlist.name), || "its name is not legal".to_owned())?;
    for name in [CLOCK, RESET] {
        checker.claim(name)?;
    }
    for port in &netlist.ports {
        let state = checker.declare(&port.signal)?;
        state.driven.fill(!port.is_output);
        state.read.fill(port.is_output);
    }
    for item in netlist.items() {
        checker.item(item)?;
    }
    checker.uses.iter().map(Use::unread).flatten_ok().collect()
}

impl Use<'_> {
    fn unread(&self) -> Result<Vec<Expr>, String> {
        let Signal { name, ty, .. } = self.signal;
        if let Some(bit) = self.driven.first_zero() {
            return Err(format!("nothing drives bit {bit} of {name}"));
        }
        let whole = Expr::new(ty.clone(), Kind::Signal(name.clone()));
        let runs = self.read.iter_zeros().map(|bit| (bit, 1)).coalesce(|run, next| {
            if run.0 + run.1 == next.0 { Ok((run.0, run.1 + 1)) } else { Err((run, next)) }
        });
        Ok(runs.map(|(offset, width)| whole.slice(offset, width)).collect())
    }
}

impl<'a> Checker<'a> {
    fn claim(&mut self, name: &'a str) -> Checked {
        require(is_legal(name), || format!("{name:?} is not a legal name"))?;
        require(self.names.insert(name), || format!("the name {name} is used twice"))
    }

    fn declare(&mut self, signal: &'a Signal) -> Result<&mut Use<'a>, String> {
        self.claim(&signal.name)?;
        let bits = BitVec::repeat(false, signal.ty.width.get());
        require(!bits.is_empty(), || format!("{} has no bits", signal.name))?;
        self.places.insert(&signal.name, self.uses.len());
        Ok(self.uses.push_mut(Use { signal, driven: bits.clone(), read: bits }))
    }

    fn item(&mut self, item: &'a Item) -> Checked {
        match item {
            Item::Net(signal) => self.declare(signal).map(drop),
            Item::Wire(signal, value) => {
                self.value(value, signal.ty.width.get(), &signal.name)?;
                self.declare(signal).map(|state| state.driven.fill(true))
            }
            Item::Assign { target, value, loops } => {
                self.value(value, target.width(), &describe(target))?;
                turns(loops).try_for_each(|indices| {
                    self.drive(target, &indices)?;
                    if indices.is_empty() { Ok(()) } else { self.read(value, &indices) }
                })
            }
            Item::Register(register) => {
                let (name, width) = (describe(&register.target), register.target.width());
                self.drive(&register.target, &[])?;
                require(!register.updates.is_empty(), || format!("{name} never changes"))?;
                for (condition, value) in &register.updates {
                    self.value(condition, 1, &format!("the enable of {name}"))?;
                    self.value(value, width, &name)?;
                }
                register.reset.iter().try_for_each(|value| self.value(value, width, &name))
            }
            Item::Memory(Memory(array)) => {
                self.claim(&array.name)?;
                let is_second_rom =
                    array.contents.is_some() && std::mem::replace(&mut self.has_rom, true);
                require(!is_second_rom, || format!("{} is a second ROM", array.name))?;
                let (width, depth) = (array.width.get(), array.depth.get());
                let fits = |words: &Vec<Word>| {
                    words.len() == depth && words.iter().all(|word| word.len() == width)
                };
                require(array.contents.iter().all(fits), || {
                    format!("{} needs {depth} words of {width} bits", array.name)
                })
            }
            Item::Write { memory, enable, address, data } => {
                self.value(enable, 1, &format!("the write enable of {}", memory.0.name))?;
                self.read(&memory.read(address), &[])?;
                self.value(data, memory.0.width.get(), &memory.0.name)
            }
            Item::Instance(instance) => self.instance(instance),
        }
    }

    fn instance(&mut self, instance: &'a Instance) -> Checked {
        let Instance { name, modules, loops, connections } = instance;
        self.claim(name)?;
        let module = modules.first().filter(|_| is_series(instance));
        let module = module.ok_or_else(|| format!("the modules of {name} are not a series"))?;
        for port in &module.0.ports {
            let port = &port.signal.name;
            let count = connections.iter().filter(|(name, _)| name == port).count();
            require(count == 1, || format!("{name}.{port} is connected {count} times"))?;
        }
        for indices in turns(loops) {
            for (port, expr) in connections {
                if module.0.implicit_ports().contains(port.as_str()) {
                    self.value(expr, 1, &format!("{name}.{port}"))?;
                    continue;
                }
                let port = module.0.port(port).ok_or(format!("{name} has no port {port}"))?;
                let (wanted, given) = (port.signal.ty.width.get(), expr.width());
                require(wanted == given, || {
                    let (port, expr) = (&port.signal.name, describe(expr));
                    format!("{name}.{port} has {wanted} bits, but {expr} has {given}")
                })?;
                if port.is_output {
                    self.drive(expr, &indices)?
                } else {
                    self.read(expr, &indices)?
                }
            }
        }
        Ok(())
    }

    /// Checks the whole right-hand side of a statement.
    fn value(&mut self, value: &Expr, width: usize, target: &str) -> Checked {
        require(value.width() == width, || {
            format!("{target} has {width} bits, but {} has {}", describe(value), value.width())
        })?;
        let Kind::Binary(Operator::Mul, a, b) = value.kind() else { return self.read(value, &[]) };
        let is_atom = |factor: &Expr| {
            !matches!(factor.uncast().kind(), Kind::Binary(..) | Kind::Not(_) | Kind::Mux { .. })
        };
        let fits = a.width().max(b.width()) <= width;
        require(fits && is_atom(a) && is_atom(b) && a.is_signed() == b.is_signed(), || {
            format!("the factors of {} need names, one sign, and room", describe(value))
        })?;
        self.read(a, &[]).and_then(|()| self.read(b, &[]))
    }

    fn read(&mut self, expr: &Expr, indices: &Indices) -> Checked {
        let fault = match expr.kind() {
            Kind::Signal(name) if name == CLOCK || name == RESET => return Ok(()),
            Kind::Signal(_) | Kind::Slice { .. } => {
                let (state, bits) = self.locate(expr, indices)?;
                state.read[bits].fill(true);
                return Ok(());
            }
            Kind::Literal(value) | Kind::Constant { value, .. } if !holds(expr, *value) => {
                "does not fit its width"
            }
            Kind::Index(size) if !holds(expr, size.at(indices) as i128) => "does not fit its width",
            Kind::Binary(Operator::Mul, ..) => "is a product inside an expression",
            Kind::Binary(_, a, b) | Kind::Mux { then: a, otherwise: b, .. }
                if a.width() != b.width() =>
            {
                "has sides of different widths"
            }
            Kind::Binary(operator, a, b) if operator.orders() && a.is_signed() != b.is_signed() => {
                "compares signed with unsigned"
            }
            Kind::Mux { select, .. } if select.width() != 1 => "selects by more than one bit",
            Kind::Read { memory, address } if address.width() != memory.address_bits() => {
                "has an address of the wrong width"
            }
            _ => return expr.operands().into_iter().try_for_each(|part| self.read(part, indices)),
        };
        Err(format!("{} {fault}", describe(expr)))
    }

    fn drive(&mut self, target: &Expr, indices: &Indices) -> Checked {
        let (state, bits) = self.locate(target.uncast(), indices)?;
        let driven = &mut state.driven[bits];
        require(driven.not_any(), || format!("{} has two drivers", describe(target)))?;
        driven.fill(true);
        Ok(())
    }

    fn locate(
        &mut self,
        expr: &Expr,
        indices: &Indices,
    ) -> Result<(&mut Use<'a>, std::ops::Range<usize>), String> {
        let (whole, offset) = match expr.kind() {
            Kind::Slice { of, offset } => (of, offset.at(indices)),
            _ => (expr, 0),
        };
        let place = match whole.kind() {
            Kind::Signal(name) => self.places.get(name.as_str()),
            _ => None,
        };
        let place = place.ok_or_else(|| format!("{} is not a signal here", describe(whole)))?;
        let state = &mut self.uses[*place];
        let bits = offset..offset + expr.width();
        require(whole.width() == state.read.len() && bits.end <= whole.width(), || {
            format!("{} lies outside the {} bits declared", describe(expr), state.read.len())
        })?;
        Ok((state, bits))
    }
}

fn is_series(Instance { modules, loops, .. }: &Instance) -> bool {
    let [first, _, ..] = &modules[..] else { return true };
    let turns = loops.first().and_then(Size::as_index).map(|(_, count)| count.get());
    let shape = |module: &Module| {
        let widths = module.0.ports.iter().map(|port| port.signal.ty.width.get());
        (module.name().to_owned(), widths.collect_vec())
    };
    let follows = |(n, (_, start, _)): (usize, (_, &Size, _))| {
        let values = || modules.iter().map(|module| Some(module.0.generics().nth(n)?.1.get()));
        values().all_equal() || values().eq((start.get()..).map(Some).take(modules.len()))
    };
    turns == Some(modules.len())
        && modules.iter().map(shape).all_equal()
        && first.0.generics().enumerate().all(follows)
}

/// The indices' values on each turn of nested loops. No loops at all have one turn.
fn turns(loops: &[Size]) -> impl Iterator<Item = Vec<(&str, usize)>> {
    (loops.iter().filter_map(Size::as_index))
        .map(|(index, count)| (0..count.get()).map(move |turn| (index, turn)))
        .multi_cartesian_product()
}

fn holds(expr: &Expr, value: i128) -> bool {
    let magnitude = if value < 0 { !value } else { value };
    let needed = (i128::BITS - magnitude.leading_zeros()) as usize;
    needed + usize::from(value < 0 || expr.is_signed()) <= expr.width() && expr.width() > 0
}

fn require(condition: bool, mistake: impl FnOnce() -> String) -> Checked {
    if condition { Ok(()) } else { Err(mistake()) }
}
