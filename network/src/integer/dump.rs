//! The integer graph as text: one line a node, operands first.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use ndarray::ArrayD;

use super::{Axis, Fold, Graph, Map, Op, Port, Range, Reduce, Shape};
use crate::dump;

impl fmt::Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let order = self.order();
        let lines: BTreeMap<_, _> = order.iter().zip(0..).collect();
        for id in &order {
            let node = &self[*id];
            let operands = self.operands(*id).iter().map(|x| format!("%{} ", lines[x])).join("");
            write!(f, "%{} {:?} {} {} = ", lines[id], node.name, node.shape, node.range())?;
            match &node.op {
                Op::Input(port) => write!(f, "input {port} round {:?}", port.rounding),
                Op::Output(port) => write!(f, "output {operands}{port}"),
                Op::Window(window) => {
                    let (rows, columns, fill) = (window.rows, window.columns, window.fill);
                    write!(f, "window {operands}rows {rows}, columns {columns}, fill {fill}")
                }
                Op::Unflatten { rows, columns } => {
                    write!(f, "unflatten {operands}{rows}x{columns}")
                }
                Op::MatVec(matvec) => {
                    let range = Range::enclosing(matvec.weights.iter().map(|&w| w.into()));
                    let size = dump::shape(matvec.weights.shape());
                    write!(f, "matvec {operands}weights {size} {range}")?;
                    matvec.groups.map_or(Ok(()), |groups| write!(f, " groups {}", groups.count))
                }
                Op::Map(map) => write!(f, "map {operands}{map}"),
                Op::Reduce(Reduce::Max) => write!(f, "reduce {operands}max"),
                Op::Reduce(Reduce::Sum) => write!(f, "reduce {operands}sum"),
                Op::Combine(join) => write!(f, "combine {operands}{join}"),
                Op::Fold(fold) => write!(f, "fold {operands}{fold}"),
                Op::Concat => write!(f, "concat {}", operands.trim_end()),
                Op::Reorder(reorder) => {
                    let loops = dump::shape(&reorder.axes.iter().map(Vec::len).collect_vec());
                    write!(f, "reorder {operands}loops {loops}, fill {}", reorder.fill)
                }
                Op::Recurrence(recurrence) => {
                    let body = dump::indented(&recurrence.body);
                    write!(f, "recurrence {operands}yields {}{body}", recurrence.yields)
                }
                Op::Custom(custom) => write!(f, "custom {operands}{:?}", custom.operator),
            }?;
            writeln!(f)?;
        }
        Ok(())
    }
}

impl fmt::Display for Fold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sum => write!(f, "sum"),
            Self::Greatest(count) => write!(f, "greatest {count}"),
            Self::Places(count) => write!(f, "places of the greatest {count}"),
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&dump::shape(&[self.rows, self.columns, self.channels]))
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kernel)?;
        if self.stride > 1 {
            write!(f, " stride {}", self.stride)?;
        }
        if self.dilation > 1 {
            write!(f, " dilation {}", self.dilation)?;
        }
        if self.pad_before > 0 || self.pad_after > 0 {
            write!(f, " pad {}+{}", self.pad_before, self.pad_after)?;
        }
        Ok(())
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers = |array: &ArrayD<f64>| dump::list(array.iter().map(|&x| format!("{x:?}")));
        write!(f, "{} order {:?} ", dump::shape(&self.shape), self.order)?;
        write!(f, "scale {} offset {}", numbers(&self.scale), numbers(&self.offset))
    }
}

impl fmt::Display for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Steps(steps) => f.write_str(&dump::functions(steps.iter())),
            Self::Affine { gain, offset } => {
                write!(f, "gain {} offset {}", dump::list(gain.iter()), dump::list(offset.iter()))
            }
        }
    }
}
