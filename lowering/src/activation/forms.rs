//! A function as the hardware meets it, and the primitive for each of its forms.

use hdl::Module;
use primitives::{Format, Layout, Line, Rescale, Resources, Site, Table, Target, Thresholds};
use rayon::prelude::*;

use super::Function;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Thresholds,
    Line { in_luts: bool },
    Table { in_luts: bool },
}

/// The primitives are for one lane, until given a layout.
#[derive(Clone, Debug)]
pub struct Activation<'g> {
    pub(super) function: Function<'g>,
    pub(super) bias: Vec<i128>,
    pub(super) input: Format,
    pub(super) thresholds: Option<Thresholds>,
    pub(super) rescale: Option<Rescale>,
    pub(super) lines: Vec<Line>,
    pub(super) table: Option<Table>,
}

#[derive(Clone, Copy, Debug)]
#[expect(clippy::large_enum_variant, reason = "the planner copies stages by the thousand")]
pub enum Activator {
    Thresholds(Thresholds),
    Rescale(Rescale),
    Table(Table),
}

impl Activation<'_> {
    pub fn input(&self) -> Format {
        self.input
    }

    pub fn output(&self) -> Format {
        self.function.output
    }

    pub fn forms(&self) -> impl Iterator<Item = Form> {
        let lines =
            self.rescale.iter().flat_map(|_| [false, true].map(|in_luts| Form::Line { in_luts }));
        let tables = self.table.iter().flat_map(|table| {
            let multipliers = if table.shift > 0 { 2 } else { 1 };
            [false, true].into_iter().take(multipliers).map(|in_luts| Form::Table { in_luts })
        });
        self.thresholds.map(|_| Form::Thresholds).into_iter().chain(lines).chain(tables)
    }

    /// For one of its forms, and beats of this size.
    pub fn activator(&self, form: Form, beats: Layout) -> Option<Activator> {
        let input = Layout { format: self.input, ..beats };
        Some(match form {
            Form::Thresholds => {
                // Channels that are alike need the tables of only one beat.
                let channels =
                    if self.function.is_shared { input.channel_lanes } else { input.channels };
                Activator::Thresholds(Thresholds {
                    input: Layout { channels, ..input },
                    ..self.thresholds?
                })
            }
            Form::Line { in_luts } => Activator::Rescale(self.rescale?.fitted(input, in_luts)),
            Form::Table { in_luts } => Activator::Table(Table { input, in_luts, ..self.table? }),
        })
    }

    pub fn build(&self, activator: Activator, site: &Site, target: Target) -> hdl::Result<Module> {
        match activator {
            Activator::Rescale(rescale) => rescale.build(site, target, &self.lines),
            Activator::Thresholds(search) => {
                let (thresholds, falling) = self.threshold_tables(search.input.channels);
                search.build(site, target, &thresholds, &falling)
            }
            Activator::Table(table) => table.build(site, target, |channel| {
                let (function, spacing) = (self.function.channel(channel), self.function.spacing);
                spacing.entries(function.at, function.inputs, self.bias[channel], table.index_bits)
            }),
        }
    }

    /// The thresholds of the first channels, and whether each one's function falls.
    pub(super) fn threshold_tables(&self, channels: usize) -> (Vec<Vec<i128>>, Vec<bool>) {
        let output = self.function.output;
        let (min, max) = (output.min() as i64, output.max() as i64);
        let tables = self.bias.par_iter().take(channels).enumerate().map(|(channel, bias)| {
            let function = self.function.channel(channel);
            let falls = function.falls();
            let threshold =
                |count| function.first(|y| if falls { y <= max - count } else { y >= min + count });
            ((1..=max - min).map(|count| i128::from(threshold(count)) + bias).collect(), falls)
        });
        tables.unzip()
    }
}

impl Activator {
    pub fn latency(self, target: Target) -> usize {
        match self {
            Self::Thresholds(thresholds) => thresholds.latency(target),
            Self::Rescale(rescale) => rescale.latency(target),
            Self::Table(table) => table.latency(target),
        }
    }

    pub fn cost(self, target: Target) -> Resources {
        match self {
            Self::Thresholds(thresholds) => thresholds.cost(target),
            Self::Rescale(rescale) => rescale.cost(target),
            Self::Table(table) => table.cost(target),
        }
    }
}

impl std::fmt::Display for Activator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Thresholds(search) => write!(f, "thresholds on {}", search.input.beat()),
            Self::Rescale(rescale) => write!(f, "rescale of {}", rescale.input.beat()),
            Self::Table(table) => write!(f, "table of {}", table.input.beat()),
        }
    }
}
