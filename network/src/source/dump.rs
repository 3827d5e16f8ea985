//! The source graph as text: one line a node, operands first.

use std::fmt;

use itertools::Itertools;

use super::{Conv, Network, Op, Quantiser, Weights};
use crate::dump;

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for id in self.order() {
            let node = &self[id];
            let operands = self.operands(id).iter().map(|x| format!("%{}", x.index())).join(" ");
            write!(f, "%{} {:?} {}", id.index(), node.name, dump::shape(&node.shape))?;
            if let Some(format) = self.format(id) {
                write!(f, " {format}")?;
            }
            write!(f, " = ")?;
            match &node.op {
                Op::Input { .. } => writeln!(f, "input"),
                Op::Output => writeln!(f, "output {operands}"),
                Op::Pointwise(functions) => {
                    writeln!(f, "pointwise {operands} {}", dump::functions(functions.iter()))
                }
                Op::Quantise(Quantiser { encode, decode, .. }) => {
                    let [encode, decode] = [encode, decode].map(|x| dump::functions(x.iter()));
                    writeln!(f, "quantise {operands} encode {encode} decode {decode}")
                }
                Op::Conv(Conv { axes, groups, weights }) => {
                    let window = axes.iter().join(", ");
                    writeln!(f, "conv {operands} window ({window}) groups {groups} {weights}")
                }
                Op::Dense(weights) => writeln!(f, "dense {operands} {weights}"),
                Op::MaxPool(axes) => {
                    writeln!(f, "max pool {operands} window ({})", axes.iter().join(", "))
                }
                Op::SumPool(axes) => {
                    writeln!(f, "sum pool {operands} window ({})", axes.iter().join(", "))
                }
                Op::Combine(join) => writeln!(f, "{join} {operands}"),
                Op::Fold { axis, fold } => writeln!(f, "fold {operands} axis {axis} {fold}"),
                Op::Softmax(axis) => writeln!(f, "softmax {operands} axis {axis}"),
                Op::Concat(axis) => writeln!(f, "concat {operands} axis {axis}"),
                Op::Select { axis, indices } => {
                    let index = |at: &Option<usize>| at.map_or("-".into(), |at| at.to_string());
                    let indices = dump::list(indices.iter().map(index));
                    writeln!(f, "select {operands} axis {axis} {indices}")
                }
                Op::Recurrence(recurrence) => {
                    let body = dump::indented(&recurrence.body);
                    writeln!(f, "recurrence {operands} yields {}{body}", recurrence.yields)
                }
                Op::Custom(custom) => writeln!(f, "custom {operands} {:?}", custom.operator),
                Op::Reshape(_) => writeln!(f, "reshape {operands}"),
                Op::Transpose(permutation) => writeln!(f, "transpose {operands} {permutation:?}"),
            }?;
        }
        Ok(())
    }
}

impl fmt::Display for Weights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rows, columns) = self.dim();
        write!(f, "weights {rows}x{columns} ")?;
        match (self, self.format()) {
            (Self::Quantised { scales, .. }, Some(format)) => {
                let scales = scales.iter().map(|&scale| scale as f32).collect_vec();
                let distinct = if scales.iter().all_equal() { 1 } else { scales.len() };
                write!(f, "{format} scale {}", dump::list(scales.iter().take(distinct)))
            }
            _ => write!(f, "float"),
        }
    }
}
