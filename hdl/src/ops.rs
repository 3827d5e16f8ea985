//! Operators on expressions. Both sides have one width, and sums wrap at it.
//!
//! Operations on literals fold away, so that a primitive need not treat its degenerate cases, such
//! as a loop of one turn, apart.

use std::ops::{Add, BitAnd, BitOr, BitXor, Not, Sub};

use crate::expr::{Expr, Kind, Operator, Type};
use crate::size::Size;

/// An expression, or an integer that takes the type of the expression beside it.
pub trait Operand {
    fn beside(self, other: &Expr) -> Expr;
}

impl Operand for Expr {
    fn beside(self, _: &Expr) -> Expr {
        self
    }
}

impl Operand for &Expr {
    fn beside(self, _: &Expr) -> Expr {
        self.clone()
    }
}

macro_rules! integer_operands {
    ($($integer:ty),*) => {$(
        impl Operand for $integer {
            fn beside(self, other: &Expr) -> Expr {
                Expr::literal(other.ty(), self as i128)
            }
        }
    )*};
}

integer_operands!(i32, i64, usize);

impl Expr {
    fn binary(&self, operator: Operator, other: impl Operand) -> Self {
        let other = other.beside(self);
        let is_bit = self.width() == 1;
        if self.width() == other.width() {
            for (known, rest) in [(&other, self), (self, &other)] {
                match (operator, known.value()) {
                    (Operator::Add | Operator::Or | Operator::Xor, Some(0)) => return rest.clone(),
                    (Operator::And, Some(1)) if is_bit => return rest.clone(),
                    (Operator::Xor, Some(1)) if is_bit => return !rest,
                    (Operator::And, Some(0)) => return known.clone(),
                    (Operator::Or, Some(1)) if is_bit => return known.clone(),
                    _ => {}
                }
            }
        }
        let signed = self.is_signed() && other.is_signed();
        let ty = Type { width: self.size().clone(), signed };
        Self::new(ty, Kind::Binary(operator, self.clone(), other))
    }

    fn compare(&self, operator: Operator, other: impl Operand) -> Self {
        Self::new(1, Kind::Binary(operator, self.clone(), other.beside(self)))
    }

    #[must_use]
    pub fn equals(&self, other: impl Operand) -> Self {
        self.compare(Operator::Equal, other)
    }

    #[must_use]
    pub fn differs_from(&self, other: impl Operand) -> Self {
        self.compare(Operator::Unequal, other)
    }

    #[must_use]
    pub fn less_than(&self, other: impl Operand) -> Self {
        self.compare(Operator::Less, other)
    }

    #[must_use]
    pub fn greater_than(&self, other: impl Operand) -> Self {
        self.compare(Operator::Greater, other)
    }

    #[must_use]
    pub fn at_least(&self, other: impl Operand) -> Self {
        self.compare(Operator::AtLeast, other)
    }

    #[must_use]
    pub fn xnor(&self, other: impl Operand) -> Self {
        self.binary(Operator::Xnor, other)
    }

    /// The low `width` bits of the product. Verilog sizes a product by its context, so this must be
    /// the whole value of a wire or register, and neither factor may be an operator's result.
    #[must_use]
    pub fn times(&self, other: &Self, width: impl Into<Size>) -> Self {
        let ty = Type { width: width.into(), signed: self.is_signed() };
        Self::new(ty, Kind::Binary(Operator::Mul, self.clone(), other.clone()))
    }

    /// `self ? then : otherwise`.
    #[must_use]
    pub fn select(&self, then: &Self, otherwise: impl Operand) -> Self {
        let otherwise = otherwise.beside(then);
        if let Kind::Not(inverse) = self.kind() {
            return inverse.select(&otherwise, then);
        }
        match self.value() {
            Some(0) => otherwise,
            Some(1) => then.clone(),
            _ if *then == otherwise => otherwise,
            _ => {
                let signed = then.is_signed() && otherwise.is_signed();
                let ty = Type { width: then.size().clone(), signed };
                Self::new(ty, Kind::Mux { select: self.clone(), then: then.clone(), otherwise })
            }
        }
    }

    /// Whether every one of these bits is set.
    pub fn all(bits: impl IntoIterator<Item = Self>) -> Self {
        bits.into_iter().fold(Self::bool(true), BitAnd::bitand)
    }
}

macro_rules! binary_operators {
    ($($trait:ident $method:ident $operator:ident),*) => {$(
        impl<T: Operand> $trait<T> for Expr {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                self.binary(Operator::$operator, other)
            }
        }

        impl<T: Operand> $trait<T> for &Expr {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                self.binary(Operator::$operator, other)
            }
        }
    )*};
}

binary_operators!(Add add Add, Sub sub Sub, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);

impl Not for &Expr {
    type Output = Expr;

    fn not(self) -> Expr {
        match self.kind() {
            Kind::Literal(value @ (0 | 1)) if self.width() == 1 => Expr::bool(*value == 0),
            Kind::Not(inner) => inner.clone(),
            Kind::Binary(Operator::AtLeast, a, b) => a.less_than(b),
            Kind::Binary(Operator::Greater, a, b) => a.compare(Operator::AtMost, b),
            _ => Expr::new(self.ty(), Kind::Not(self.clone())),
        }
    }
}

impl Not for Expr {
    type Output = Expr;

    fn not(self) -> Expr {
        !&self
    }
}
