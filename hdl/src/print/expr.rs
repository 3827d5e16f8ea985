//! Sizes and expressions as Verilog.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::layout::tied;
use crate::expr::{Expr, Kind, Operator, Type};
use crate::size::{Size, Term};

/// An expression as an error message shows it.
pub(crate) fn describe(expr: &Expr) -> String {
    Writer::default().expr(expr).split_whitespace().join(" ")
}

/// Writes expressions, and remembers which `localparam`s they need.
#[derive(Default)]
pub(super) struct Writer {
    pub used: BTreeSet<String>,
    /// Set for the port list, which comes before any `localparam`.
    pub in_port_list: bool,
}

impl Writer {
    pub fn size(&mut self, size: &Size) -> String {
        match &*size.0 {
            _ if self.in_port_list && size.is_fixed() => size.get().to_string(),
            Term::Number(value) => value.to_string(),
            Term::Local { value, .. } if self.in_port_list => self.factor(value),
            Term::Local { name, .. } => {
                self.used.insert(name.clone());
                name.clone()
            }
            Term::Generic { name, .. } | Term::Index { name, .. } => name.clone(),
            Term::Add(a, b) => format!("{}+{}", self.size(a), self.size(b)),
            Term::Log2(words) => format!("$clog2({})", self.size(words)),
            Term::Sub(a, b) => format!("{}-{}", self.size(a), self.factor(b)),
            Term::Mul(a, b) => format!("{}*{}", self.factor(a), self.factor(b)),
        }
    }

    fn factor(&mut self, size: &Size) -> String {
        match *size.0 {
            Term::Add(..) | Term::Sub(..) if !(self.in_port_list && size.is_fixed()) => {
                format!("({})", self.size(size))
            }
            _ => self.size(size),
        }
    }

    /// `size - 1`.
    pub fn last(&mut self, size: &Size) -> String {
        if let Term::Add(rest, one) = &*size.0
            && one.number() == Some(1)
        {
            return self.size(rest);
        }
        match size.number() {
            None if !(self.in_port_list && size.is_fixed()) => format!("{}-1", self.size(size)),
            _ => (size.get() - 1).to_string(),
        }
    }

    /// The sign and range of a declaration.
    pub fn ty(&mut self, ty: &Type) -> String {
        let range = match is_scalar(&ty.width) {
            true => String::new(),
            false => format!("[{}:0]", self.last(&ty.width)),
        };
        if ty.signed { format!("signed {range}").trim_end().to_owned() } else { range }
    }

    pub fn expr(&mut self, expr: &Expr) -> String {
        match expr.kind() {
            Kind::Literal(0) if !expr.size().is_fixed() => {
                format!("{{{}{{1'b0}}}}", self.factor(expr.size()))
            }
            Kind::Literal(value) => literal(&expr.ty(), *value),
            Kind::Constant { name, .. } => {
                self.used.insert(name.clone());
                name.clone()
            }
            Kind::Index(index) => format!("{}[{}:0]", self.size(index), self.last(expr.size())),
            Kind::Signal(name) => name.clone(),
            Kind::Slice { of, .. } if is_scalar(of.size()) => self.expr(of),
            Kind::Slice { of, offset } => {
                format!("{}[{}]", self.operand(of), self.bits(offset, expr.size()))
            }
            Kind::Concat(parts) => {
                format!("{{{}}}", parts.iter().rev().map(|part| self.expr(part)).join(", "))
            }
            Kind::Repeat { part, count } => {
                format!("{{{}{{{}}}}}", self.factor(count), self.expr(part))
            }
            // Between equal widths a sign changes nothing; `signed_operand` covers the rest.
            Kind::Cast(inner) => self.expr(inner),
            Kind::Not(inner) if is_scalar(expr.size()) => format!("!{}", self.operand(inner)),
            Kind::Not(inner) => format!("~{}", self.operand(inner)),
            Kind::Binary(Operator::Sub, a, b) if a.value() == Some(0) => {
                format!("-{}", self.operand(b))
            }
            Kind::Binary(Operator::Add, a, b) if b.value() == Some(1) => {
                format!("{} + 1'b1", self.operand(a))
            }
            Kind::Binary(operator, a, b) => self.binary(*operator, a, b),
            Kind::Mux { select, then, otherwise } => {
                let [select, then] = [select, then].map(|part| self.enclosed(part, is_mux(part)));
                format!("{select} ? {then} : {}", self.expr(otherwise))
            }
            Kind::Read { memory, address } => format!("{}[{}]", memory.0.name, self.expr(address)),
        }
    }

    fn bits(&mut self, offset: &Size, width: &Size) -> String {
        match (offset.number(), width.number()) {
            (_, Some(1)) => self.size(offset),
            (Some(low), Some(width)) => format!("{}:{low}", low + width - 1),
            (Some(0), None) => format!("{}:0", self.last(width)),
            _ => tied(&format!("{} +: {}", self.size(offset), self.size(width))),
        }
    }

    fn binary(&mut self, operator: Operator, a: &Expr, b: &Expr) -> String {
        use Operator::*;
        let is_logical = is_scalar(a.size());
        let symbol = match operator {
            Mul => "*",
            Add => "+",
            Sub => "-",
            Less => "<",
            AtLeast => ">=",
            AtMost => "<=",
            Greater => ">",
            Equal => "==",
            Unequal => "!=",
            And if is_logical => "&&",
            Or if is_logical => "||",
            And => "&",
            Or => "|",
            Xor => "^",
            Xnor => "~^",
        };
        // Brackets are left out only where no reader has to think about precedence.
        let is_bare = |side: &Expr, is_left: bool| match (side.uncast().kind(), operator) {
            (Kind::Binary(Add | Sub, ..), Add | Sub) => is_left,
            (Kind::Binary(inner, ..), And | Or | Xor) if *inner == operator => true,
            (Kind::Binary(inner, ..), And | Or) => {
                inner.orders() || matches!(inner, Equal | Unequal)
            }
            _ => false,
        };
        let [a, b] = [(a, true), (b, false)].map(|(side, is_left)| match operator {
            _ if operator == Mul || operator.orders() => self.signed_operand(side),
            _ if is_bare(side, is_left) => self.expr(side),
            _ => self.operand(side),
        });
        format!("{a} {symbol} {b}")
    }

    /// An operand whose sign decides the result.
    fn signed_operand(&mut self, expr: &Expr) -> String {
        let is_named = matches!(expr.kind(), Kind::Signal(_) | Kind::Constant { .. });
        let reads_unsigned = matches!(
            expr.kind(),
            Kind::Slice { .. } | Kind::Concat(_) | Kind::Repeat { .. } | Kind::Read { .. }
        );
        match expr.is_signed() {
            _ if is_named || reads_unsigned || expr.value().is_some() => self.expr(expr),
            true => format!("$signed({})", self.expr(expr)),
            false if !mentions_signed(expr) => self.operand(expr),
            false => format!("$unsigned({})", self.expr(expr)),
        }
    }

    fn operand(&mut self, expr: &Expr) -> String {
        let is_compound = is_mux(expr) || matches!(expr.uncast().kind(), Kind::Binary(..));
        self.enclosed(expr, is_compound || expr.value().is_some_and(|value| value < 0))
    }

    fn enclosed(&mut self, expr: &Expr, brackets: bool) -> String {
        if brackets { format!("({})", self.expr(expr)) } else { self.expr(expr) }
    }
}

fn is_mux(expr: &Expr) -> bool {
    matches!(expr.uncast().kind(), Kind::Mux { .. })
}

fn mentions_signed(expr: &Expr) -> bool {
    expr.is_signed() || expr.operands().into_iter().any(mentions_signed)
}

fn is_scalar(width: &Size) -> bool {
    width.is_fixed() && width.get() == 1
}

pub(super) fn literal(ty: &Type, value: i128) -> String {
    let (width, sign) = (ty.width.get(), if ty.signed { "s" } else { "" });
    match value {
        0 | 1 if width == 1 => format!("1'{sign}b{value}"),
        ..0 => format!("-{width}'{sign}d{}", value.unsigned_abs()),
        _ => format!("{width}'{sign}d{value}"),
    }
}
