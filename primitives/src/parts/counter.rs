//! Loop counters, and pointers that follow them.

use hdl::{Builder, Expr, Size, bits_for};

use crate::{Format, Resources};

/// Runs through `0, stride, 2 * stride, ...`. A counter of one turn is no logic at all.
pub struct Counter {
    pub value: Expr,
    pub turns: usize,
    pub stride: usize,
    /// High during the last turn.
    pub last: Expr,
    /// High on the clock that ends the last turn; it advances the next loop out.
    pub wraps: Expr,
}

impl Counter {
    pub fn new(m: &mut Builder, name: &str, turns: usize, advance: &Expr) -> Self {
        Self::strided(m, name, turns, 1, advance)
    }

    pub fn strided(
        m: &mut Builder,
        name: &str,
        turns: usize,
        stride: usize,
        advance: &Expr,
    ) -> Self {
        if turns == 1 {
            let (value, last) = (Expr::zeros(1), Expr::bool(true));
            return Self { value, turns, stride, last, wraps: advance.clone() };
        }
        let max = (turns - 1) * stride;
        let value = m.net(name, bits_for(max));
        if max == 1 {
            m.register(&value).reset(0).when(advance, !&value);
            return Self { wraps: advance & &value, last: value.clone(), value, turns, stride };
        }
        let end = m.constant(&format!("LAST_{}", name.to_uppercase()), value.ty(), max as i128, "");
        Self::running(m, name, value, end, [turns, stride], advance)
    }

    /// A counter in a shared cell, whose number of turns is a parameter.
    pub fn generic(m: &mut Builder, name: &str, turns: &Size, advance: &Expr) -> Self {
        let capitals = name.to_uppercase();
        let bits = m.size(&format!("{capitals}_BITS"), turns.log2(), "");
        let end = Expr::of(&m.size(&format!("LAST_{capitals}"), turns - 1, ""), &bits);
        let value = m.net(name, bits);
        Self::running(m, name, value, end, [turns.get(), 1], advance)
    }

    fn running(
        m: &mut Builder,
        name: &str,
        value: Expr,
        end: Expr,
        [turns, stride]: [usize; 2],
        advance: &Expr,
    ) -> Self {
        let last = m.wire(&format!("last_{name}"), value.at_least(end));
        let next = last.select(&Expr::zeros(value.size()), &value + stride);
        m.register(&value).reset(0).when(advance, next);
        Self { wraps: advance & &last, value, turns, stride, last }
    }

    /// Gives `wraps` a name of its own, so that outer loops need not spell it out.
    #[must_use]
    pub fn ending(self, m: &mut Builder, name: &str) -> Self {
        if self.turns == 1 { self } else { Self { wraps: m.wire(name, self.wraps), ..self } }
    }

    pub fn max(&self) -> usize {
        (self.turns - 1) * self.stride
    }

    pub fn cost(turns: usize) -> Resources {
        match turns {
            1 => Resources::default(),
            _ => Resources::logic(bits_for(turns - 1).div_ceil(2) + 2, bits_for(turns - 1)),
        }
    }
}

/// A pointer that sweeps a grid with two nested counters, and wraps at its width.
pub struct Raster<'a> {
    pub start: &'a Expr,
    /// Each counter, with the distance that one of its turns stands for.
    pub columns: (&'a Counter, usize),
    pub rows: (&'a Counter, usize),
    /// The distance from the start of one sweep to the start of the next.
    pub period: usize,
}

impl Raster<'_> {
    pub fn drive(&self, m: &mut Builder, name: &str, pointer: &Expr, advance: &Expr) {
        let ((columns, column_step), (rows, row_step)) = (self.columns, self.rows);
        let along_row = ((columns.turns - 1) * column_step) as i128;
        let down_rows = ((rows.turns - 1) * row_step) as i128;

        let mut jump = |to: &str, distance: i128, note: &str| {
            let constant = format!("{}_{to}", name.to_uppercase());
            let format = Format { bits: pointer.width(), signed: distance < 0 };
            m.constant(&constant, pointer.width(), format.wrap(distance), note)
        };
        let to_column = jump("NEXT_COLUMN", column_step as i128, "");
        let to_row = jump("NEXT_ROW", row_step as i128 - along_row, "from the last column");
        let to_start = jump(
            "RESTART",
            self.period as i128 - along_row - down_rows,
            "from the last pixel to the next first",
        );
        let jump = columns.last.select(&rows.last.select(&to_start, to_row), to_column);
        let jump = m.wire(&format!("{name}_jump"), jump);
        m.register(pointer).reset(self.start).when(advance, pointer + jump);
    }
}
