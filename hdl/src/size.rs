//! Widths, offsets and counts that remember how they were derived, so that the Verilog can say so.

use std::ops::{Add, Mul, Sub};
use std::rc::Rc;

/// Bits of an unsigned signal that must hold `0..=max`.
pub fn bits_for(max: usize) -> usize {
    (usize::BITS - max.leading_zeros()).max(1) as usize
}

#[derive(Clone, Debug, PartialEq)]
pub struct Size(pub(crate) Rc<Term>);

#[derive(Debug, PartialEq)]
pub(crate) enum Term {
    Number(usize),
    /// A `localparam`.
    Local {
        name: String,
        value: Size,
    },
    /// A `parameter`, with the value that its instance gives it, in the parent's terms.
    Generic {
        name: String,
        value: Size,
    },
    /// The index of a generate loop.
    Index {
        name: String,
        count: Size,
    },
    Add(Size, Size),
    Sub(Size, Size),
    Mul(Size, Size),
    /// Address bits for this many words.
    Log2(Size),
}

impl Size {
    pub(crate) fn new(term: Term) -> Self {
        Self(Rc::new(term))
    }

    /// The index of a generate loop over `0..count`; see [`crate::Builder::instances`]. A loop of
    /// one turn is no loop, and its index is plain zero.
    pub fn index(name: &str, count: impl Into<Size>) -> Self {
        match count.into() {
            count if count.is_fixed() && count.get() == 1 => 0.into(),
            count => Self::new(Term::Index { name: name.to_owned(), count }),
        }
    }

    /// The name and count of a loop index.
    pub(crate) fn as_index(&self) -> Option<(&str, &Size)> {
        match &*self.0 {
            Term::Index { name, count } => Some((name, count)),
            _ => None,
        }
    }

    /// The bits of an address, if this is a number of words.
    #[must_use]
    pub fn log2(&self) -> Self {
        Self::new(Term::Log2(self.clone()))
    }

    /// The value, with every loop index at zero.
    pub fn get(&self) -> usize {
        self.at(&[])
    }

    pub(crate) fn at(&self, indices: &[(&str, usize)]) -> usize {
        match &*self.0 {
            Term::Number(value) => *value,
            Term::Local { value, .. } | Term::Generic { value, .. } => value.get(),
            Term::Index { name, .. } => {
                indices.iter().find(|(index, _)| index == name).map_or(0, |(_, value)| *value)
            }
            Term::Add(a, b) => a.at(indices) + b.at(indices),
            Term::Sub(a, b) => a.at(indices).saturating_sub(b.at(indices)),
            Term::Mul(a, b) => a.at(indices) * b.at(indices),
            Term::Log2(words) => words.at(indices).next_power_of_two().ilog2() as usize,
        }
    }

    /// The value, if no name went into it.
    pub(crate) fn number(&self) -> Option<usize> {
        match *self.0 {
            Term::Number(value) => Some(value),
            _ => None,
        }
    }

    pub(crate) fn any(&self, test: &impl Fn(&Term) -> bool) -> bool {
        test(&self.0)
            || match &*self.0 {
                Term::Local { value, .. } | Term::Log2(value) => value.any(test),
                Term::Add(a, b) | Term::Sub(a, b) | Term::Mul(a, b) => a.any(test) || b.any(test),
                _ => false,
            }
    }

    /// Whether the value is the same in every instance and on every turn of every loop.
    pub(crate) fn is_fixed(&self) -> bool {
        !self.any(&|term| matches!(term, Term::Generic { .. } | Term::Index { .. }))
    }

    fn plus(self, other: Self) -> Self {
        match (self.number(), other.number()) {
            (Some(a), Some(b)) => (a + b).into(),
            (Some(0), _) => other,
            (_, Some(0)) => self,
            _ => Self::new(Term::Add(self, other)),
        }
    }

    fn minus(self, other: Self) -> Self {
        match (self.number(), other.number()) {
            (Some(a), Some(b)) => a.saturating_sub(b).into(),
            (_, Some(0)) => self,
            _ => Self::new(Term::Sub(self, other)),
        }
    }

    fn times(self, other: Self) -> Self {
        match (self.number(), other.number()) {
            (Some(a), Some(b)) => (a * b).into(),
            (Some(1), _) | (_, Some(0)) => other,
            (_, Some(1)) | (Some(0), _) => self,
            // An index times a count of one reads better as the index alone.
            (None, None) if !self.is_fixed() && other.is_fixed() && other.get() == 1 => self,
            (None, Some(_)) if self.is_fixed() => Self::new(Term::Mul(other, self)),
            _ => Self::new(Term::Mul(self, other)),
        }
    }
}

impl From<usize> for Size {
    fn from(value: usize) -> Self {
        Self::new(Term::Number(value))
    }
}

impl From<&Size> for Size {
    fn from(size: &Size) -> Self {
        size.clone()
    }
}

macro_rules! arithmetic {
    ($($operator:ident $method:ident $build:ident),*) => {$(
        impl<T: Into<Size>> $operator<T> for Size {
            type Output = Size;

            fn $method(self, other: T) -> Size {
                self.$build(other.into())
            }
        }

        impl<T: Into<Size>> $operator<T> for &Size {
            type Output = Size;

            fn $method(self, other: T) -> Size {
                self.clone().$build(other.into())
            }
        }
    )*};
}

arithmetic!(Add add plus, Sub sub minus, Mul mul times);
