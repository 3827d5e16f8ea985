//! Endless series of events, each of which happens on the first clock that its needs allow.

use std::rc::Rc;

#[derive(Clone, Copy)]
pub struct Series(usize);

/// For an event's number: which event of another series it waits for, and how many clocks longer.
#[derive(Clone)]
pub struct Need<'a> {
    of: Series,
    which: Rc<dyn Fn(usize) -> Option<(usize, usize)> + 'a>,
}

impl Series {
    pub fn after<'a>(self, which: impl Fn(usize) -> Option<(usize, usize)> + 'a) -> Need<'a> {
        Need { of: self, which: Rc::new(which) }
    }

    /// Event `n` waits for `clocks` after the first `count(n)` of these.
    pub fn after_first<'a>(self, count: impl Fn(usize) -> usize + 'a, clocks: usize) -> Need<'a> {
        self.after(move |n| Some((count(n).checked_sub(1)?, clocks)))
    }
}

impl<'a> Need<'a> {
    /// Event `n` needs what event `number(n)` does.
    pub fn of_other(&self, number: impl Fn(usize) -> Option<usize> + 'a) -> Self {
        let which = self.which.clone();
        self.of.after(move |n| which(number(n)?))
    }
}

#[derive(Default)]
pub struct Events<'a>(Vec<Row<'a>>);

struct Row<'a> {
    /// The least clocks from one event to the next.
    gap: usize,
    needs: Vec<Need<'a>>,
    clocks: Vec<usize>,
}

impl<'a> Events<'a> {
    pub fn series(&mut self, gap: usize) -> Series {
        self.0.push(Row { gap, needs: Vec::new(), clocks: Vec::new() });
        Series(self.0.len() - 1)
    }

    pub fn require(&mut self, series: Series, need: Need<'a>) {
        self.0[series.0].needs.push(need);
    }

    /// Works out only the events that this one waits for. `None` is a deadlock.
    pub fn clock(&mut self, series: Series, number: usize) -> Option<usize> {
        let mut wanted = vec![(series.0, number)];
        while let Some(&(row, number)) = wanted.last() {
            if number < self.0[row].clocks.len() {
                wanted.pop();
                continue;
            }
            match self.next(row) {
                Ok(clock) => self.0[row].clocks.push(clock),
                // Only a series that waits for itself can be wanted twice.
                Err(_) if wanted.len() > self.0.len() => return None,
                Err(unknown) => wanted.push(unknown),
            }
        }
        Some(self.0[series.0].clocks[number])
    }

    /// The clock of a series' next event, or an event that must be known first.
    fn next(&self, row: usize) -> Result<usize, (usize, usize)> {
        let Row { gap, needs, clocks } = &self.0[row];
        needs.iter().try_fold(clocks.last().map_or(0, |last| last + gap), |clock, need| {
            let Some((number, later)) = (need.which)(clocks.len()) else { return Ok(clock) };
            let known = self.0[need.of.0].clocks.get(number).ok_or((need.of.0, number))?;
            Ok(clock.max(known + later))
        })
    }
}
