//! Expressions, and the ways to take them apart and join them.

use std::rc::Rc;

use crate::module::Memory;
use crate::size::Size;

#[derive(Clone, Debug, PartialEq)]
pub struct Type {
    pub width: Size,
    pub signed: bool,
}

impl Type {
    pub fn signed(width: impl Into<Size>) -> Self {
        Self { width: width.into(), signed: true }
    }
}

impl<T: Into<Size>> From<T> for Type {
    fn from(width: T) -> Self {
        Self { width: width.into(), signed: false }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Expr(pub(crate) Rc<Node>);

#[derive(Debug, PartialEq)]
pub(crate) struct Node {
    pub ty: Type,
    pub kind: Kind,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Kind {
    Literal(i128),
    /// A sized `localparam`.
    Constant {
        name: String,
        value: i128,
    },
    /// The value of a loop index or a parameter.
    Index(Size),
    Signal(String),
    Slice {
        of: Expr,
        offset: Size,
    },
    /// Least significant part first.
    Concat(Vec<Expr>),
    Repeat {
        part: Expr,
        count: Size,
    },
    /// The same bits under this node's sign.
    Cast(Expr),
    Not(Expr),
    Binary(Operator, Expr, Expr),
    Mux {
        select: Expr,
        then: Expr,
        otherwise: Expr,
    },
    Read {
        memory: Memory,
        address: Expr,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operator {
    Mul,
    Add,
    Sub,
    Less,
    AtLeast,
    AtMost,
    Greater,
    Equal,
    Unequal,
    And,
    Xor,
    Xnor,
    Or,
}

impl Operator {
    /// Whether it compares by size, so that its operands' sign matters.
    pub fn orders(self) -> bool {
        matches!(self, Self::Less | Self::AtLeast | Self::AtMost | Self::Greater)
    }
}

/// Joins parts, the first in the lowest bits. Parts of no width are left out.
pub fn cat(parts: impl IntoIterator<Item = Expr>) -> Expr {
    let mut joined: Vec<Expr> = Vec::new();
    for part in parts.into_iter().filter(|part| part.width() > 0 || !part.size().is_fixed()) {
        let pieces = match part.uncast().kind() {
            Kind::Concat(pieces) => pieces.clone(),
            _ => vec![part.uncast().clone()],
        };
        for piece in pieces {
            match joined.last().and_then(|last| last.merged_with(&piece)) {
                Some(merged) => *joined.last_mut().expect("it was just read") = merged,
                None => joined.push(piece),
            }
        }
    }
    match &joined[..] {
        [only] => only.with_sign(false),
        _ if joined.iter().all(|part| part.size().is_fixed()) => {
            Expr::new(joined.iter().map(Expr::width).sum::<usize>(), Kind::Concat(joined))
        }
        _ => {
            let width = joined.iter().fold(Size::from(0), |sum, part| sum + part.size());
            Expr::new(width, Kind::Concat(joined))
        }
    }
}

impl Expr {
    pub(crate) fn new(ty: impl Into<Type>, kind: Kind) -> Self {
        Self(Rc::new(Node { ty: ty.into(), kind }))
    }

    /// A negative value is written in two's complement.
    pub fn literal(ty: impl Into<Type>, value: impl Into<i128>) -> Self {
        Self::new(ty, Kind::Literal(value.into()))
    }

    pub fn zeros(width: impl Into<Size>) -> Self {
        Self::literal(width.into(), 0)
    }

    pub fn bool(value: bool) -> Self {
        Self::literal(1, value)
    }

    /// The value of a generate loop's index, or of a named size.
    pub fn of(size: &Size, width: impl Into<Size>) -> Self {
        match size.number() {
            Some(value) => Self::literal(width.into(), value as i128),
            None => Self::new(width.into(), Kind::Index(size.clone())),
        }
    }

    pub fn ty(&self) -> Type {
        self.0.ty.clone()
    }

    pub fn size(&self) -> &Size {
        &self.0.ty.width
    }

    pub fn width(&self) -> usize {
        self.size().get()
    }

    pub fn is_signed(&self) -> bool {
        self.0.ty.signed
    }

    pub(crate) fn kind(&self) -> &Kind {
        &self.0.kind
    }

    /// The value of a literal.
    pub fn value(&self) -> Option<i128> {
        match *self.kind() {
            Kind::Literal(value) => Some(value),
            _ => None,
        }
    }

    /// The same bits, read as signed or as unsigned.
    #[must_use]
    pub fn with_sign(&self, signed: bool) -> Self {
        match self.uncast() {
            inner if inner.is_signed() == signed => inner.clone(),
            inner => {
                Self::new(Type { width: self.size().clone(), signed }, Kind::Cast(inner.clone()))
            }
        }
    }

    pub(crate) fn uncast(&self) -> &Self {
        match self.kind() {
            Kind::Cast(inner) => inner,
            _ => self,
        }
    }

    /// Some bits, as an unsigned value. Verilog can slice only names, so an operator's result must
    /// go through a wire first.
    #[must_use]
    pub fn slice(&self, offset: impl Into<Size>, width: impl Into<Size>) -> Self {
        let (offset, width) = (offset.into(), width.into());
        let fixed = offset.is_fixed() && width.is_fixed() && self.size().is_fixed();
        let (low, high) = (offset.get(), offset.get() + width.get());
        let inside = high <= self.width();
        match self.uncast().kind() {
            _ if fixed && low == high => Self::zeros(0),
            _ if low == 0 && offset.is_fixed() && width == *self.size() => self.with_sign(false),
            _ if fixed && low == 0 && high == self.width() => self.with_sign(false),
            Kind::Literal(0) if inside => Self::zeros(width),
            Kind::Literal(value) | Kind::Constant { value, .. }
                if fixed && inside && width.get() < 127 =>
            {
                Self::literal(&width, (value >> low.min(127)) & ((1 << width.get()) - 1))
            }
            Kind::Slice { of, offset: base } if inside => of.slice(base + offset, width),
            Kind::Concat(parts) if fixed && inside => {
                let mut start = 0;
                cat(parts.iter().map(|part| {
                    let within = |bit: usize| bit.clamp(start, start + part.width()) - start;
                    let piece = part.slice(within(low), within(high) - within(low));
                    start += part.width();
                    piece
                }))
            }
            Kind::Repeat { part, .. } if fixed && inside && part.width() == 1 => part.repeat(width),
            _ => Self::new(width, Kind::Slice { of: self.uncast().clone(), offset }),
        }
    }

    /// Element `index` of a vector whose elements are `width` bits each.
    #[must_use]
    pub fn lane(&self, index: impl Into<Size>, width: impl Into<Size>) -> Self {
        let width = width.into();
        self.slice(index.into() * &width, width)
    }

    #[must_use]
    pub fn bit(&self, index: impl Into<Size>) -> Self {
        self.slice(index, 1)
    }

    #[must_use]
    pub fn msb(&self) -> Self {
        self.bit(self.width().saturating_sub(1))
    }

    /// Every bit from `offset` up.
    #[must_use]
    pub fn above(&self, offset: usize) -> Self {
        self.slice(offset, self.width().saturating_sub(offset))
    }

    #[must_use]
    pub fn repeat(&self, count: impl Into<Size>) -> Self {
        let count = count.into();
        match count.number() {
            Some(1) => self.with_sign(false),
            _ => Self::new(&count * self.size(), Kind::Repeat { part: self.clone(), count }),
        }
    }

    /// Extends by this expression's sign, or drops its top bits.
    #[must_use]
    pub fn resize(&self, width: usize) -> Self {
        let bits = match width.saturating_sub(self.width()) {
            0 => self.slice(0, width),
            extra if self.is_signed() => cat([self.clone(), self.msb().repeat(extra)]),
            extra => cat([self.clone(), Self::zeros(extra)]),
        };
        bits.with_sign(self.is_signed())
    }

    /// The one expression for `self` with `high` above it, if both are zeros or neighbouring slices.
    fn merged_with(&self, high: &Self) -> Option<Self> {
        let width = || self.width() + high.width();
        match (self.kind(), high.kind()) {
            _ if !self.size().is_fixed() || !high.size().is_fixed() => None,
            (Kind::Literal(0), Kind::Literal(0)) => Some(Self::zeros(width())),
            (Kind::Slice { of, offset }, Kind::Slice { of: other, offset: next })
                if of == other
                    && offset.is_fixed()
                    && next.is_fixed()
                    && next.get() == offset.get() + self.width() =>
            {
                Some(of.slice(offset.get(), width()))
            }
            _ => None,
        }
    }

    pub(crate) fn operands(&self) -> Vec<&Self> {
        match self.kind() {
            Kind::Literal(_) | Kind::Constant { .. } | Kind::Index(_) | Kind::Signal(_) => vec![],
            Kind::Slice { of: one, .. }
            | Kind::Repeat { part: one, .. }
            | Kind::Cast(one)
            | Kind::Not(one)
            | Kind::Read { address: one, .. } => vec![one],
            Kind::Concat(parts) => parts.iter().collect(),
            Kind::Binary(_, a, b) => vec![a, b],
            Kind::Mux { select, then, otherwise } => vec![select, then, otherwise],
        }
    }
}
