//! Samples with their labels, and with any other column that describes each.

use std::path::Path;

use itertools::Itertools;
use ndarray::{Array2, ArrayD};

use super::numpy::{self, Archive};
use super::table::Table;
use super::{Format, Samples, Tensor, contents, in_file};
use crate::Diagnostic;

/// What labels go by, in any case, unless the user names them.
pub(super) const CUSTOMARY: [&str; 9] =
    ["y", "label", "labels", "class", "classes", "target", "targets", "y_test", "arr_1"];

/// Something about each sample.
#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    /// One row a sample.
    Numbers(Array2<f64>),
    Text(Vec<String>),
}

#[derive(Clone, Debug)]
pub struct Labelled {
    pub samples: Samples,
    pub labels: Column,
    pub groups: Option<Column>,
}

/// Each is a file, the key of an array, or the heading or number of a column.
#[derive(Clone, Copy, Debug, Default)]
pub struct Columns<'a> {
    pub labels: Option<&'a str>,
    pub groups: Option<&'a str>,
}

/// A file that holds columns.
enum Holder<'b> {
    Array(&'b [u8]),
    Archive(Archive<'b>),
    Table(Table),
}

pub fn read_labelled(
    path: &Path,
    tensors: &[Tensor],
    wanted: Columns,
) -> Result<Labelled, Diagnostic> {
    let (bytes, format) = (contents(path)?, Format::of(path, tensors)?);
    let here = |fault| in_file(path, fault);
    let mut holder = match format {
        Format::Csv => Table::of_samples(&bytes).map(Holder::Table),
        _ => Holder::new(format, &bytes, 0),
    }
    .map_err(here)?;
    let arrays =
        (format != Format::Csv).then(|| format.parse(&bytes, tensors)).transpose().map_err(here)?;
    let count = match (&holder, &arrays) {
        (Holder::Table(table), _) => table.len(),
        (_, arrays) => arrays.iter().flatten().next().map_or(0, Array2::nrows),
    };

    let label_file = wanted.labels.and_then(as_file);
    let labels = match label_file {
        Some(file) => read_column(file, None, count)?,
        None if format == Format::Npy => return Err(here(no_labels(&[]))),
        None => holder.take(wanted.labels, count).map_err(here)?,
    };
    let groups = wanted.groups.map(|name| match (as_file(name), label_file) {
        (Some(file), _) => read_column(file, None, count),
        (None, Some(file)) if !holder.has(name) => read_column(file, Some(name), count),
        (None, _) => holder.take(Some(name), count).map_err(here),
    });
    let groups = groups.transpose()?;
    let label_column = label_file.is_none().then(|| holder.find(wanted.labels).ok()).flatten();
    let taken = [label_column, wanted.groups.and_then(|name| holder.position(name))];
    let samples = match holder {
        Holder::Table(table) => table.samples_beside(taken, tensors).map_err(here)?,
        _ => arrays.unwrap_or_default(),
    };
    Ok(Labelled { samples, labels, groups })
}

fn as_file(name: &str) -> Option<&Path> {
    Some(Path::new(name)).filter(|path| Format::of(path, &[]).is_ok())
}

/// From a file of its own. If that has no names, or just one, the column is all of it.
fn read_column(path: &Path, name: Option<&str>, count: usize) -> Result<Column, Diagnostic> {
    let (bytes, format) = (contents(path)?, Format::of(path, &[])?);
    let column = Holder::new(format, &bytes, count).and_then(|mut holder| {
        let is_named = name.is_some() || CUSTOMARY.iter().any(|name| holder.has(name));
        match &mut holder {
            Holder::Table(table) if !is_named => table.column(0..table.width())?.of_length(count),
            Holder::Archive(archive) if !is_named && archive.keys.len() == 1 => {
                numpy::read_column(&archive.member(0)?, count)?.of_length(count)
            }
            _ => holder.take(name, count),
        }
    });
    column.map_err(|fault| in_file(path, fault))
}

impl<'b> Holder<'b> {
    fn new(format: Format, bytes: &'b [u8], count: usize) -> Result<Self, Diagnostic> {
        Ok(match format {
            Format::Npy => Self::Array(bytes),
            Format::Npz => Self::Archive(Archive::open(bytes)?),
            Format::Csv => Self::Table(Table::of_labels(bytes, count)?),
        })
    }

    fn names(&self) -> &[String] {
        match self {
            Self::Array(_) => &[],
            Self::Archive(archive) => &archive.keys,
            Self::Table(table) => &table.headings,
        }
    }

    fn position(&self, name: &str) -> Option<usize> {
        let names = || self.names().iter();
        let by_number = || match self {
            Self::Table(table) => {
                name.parse::<usize>().ok()?.checked_sub(1).filter(|&n| n < table.width())
            }
            _ => None,
        };
        let exact = names().position(|it| it == name);
        exact.or_else(|| names().position(|it| it.eq_ignore_ascii_case(name))).or_else(by_number)
    }

    fn has(&self, name: &str) -> bool {
        self.position(name).is_some()
    }

    /// The column of this name, or else the labels.
    fn find(&self, name: Option<&str>) -> Result<usize, Diagnostic> {
        match (name, self) {
            (Some(name), _) => self.position(name).ok_or_else(|| {
                let cause = format!("there is no array or column {name:?}{}", among(self.names()));
                Diagnostic::new(
                    cause,
                    "give its name, a column's number from 1, or a file of its own",
                )
            }),
            (None, Self::Array(_)) => Ok(0),
            (None, _) => self.find_labels().ok_or_else(|| no_labels(self.names())),
        }
    }

    fn take(&mut self, name: Option<&str>, count: usize) -> Result<Column, Diagnostic> {
        let index = self.find(name)?;
        match self {
            Self::Array(bytes) => numpy::read_column(bytes, count),
            Self::Archive(archive) => numpy::read_column(&archive.member(index)?, count),
            Self::Table(table) => table.column(index..index + 1),
        }?
        .of_length(count)
    }

    fn find_labels(&self) -> Option<usize> {
        let mut named = CUSTOMARY.iter().filter_map(|name| self.position(name));
        let Self::Table(table) = self else { return named.next() };
        // In a table, `y` may as well be a coordinate.
        let named =
            named.sorted_by_key(|&index| self.names()[index].eq_ignore_ascii_case("y")).next();
        let looks_like_labels = |&index: &usize| match table.column(index..index + 1) {
            Ok(Column::Numbers(x)) => x.iter().all(|x| x.fract() == 0.0) && !x.iter().all_equal(),
            column => column.is_ok(),
        };
        let ends = [0, table.width() - 1].into_iter().unique();
        named.or_else(|| ends.filter(looks_like_labels).exactly_one().ok())
    }
}

impl Column {
    /// One row for each entry of the first axis, but a lone sample may lack that axis.
    pub(super) fn of_array(array: &ArrayD<f64>, count: usize) -> Result<Self, Diagnostic> {
        if let Some(index) = array.iter().position(|value| !value.is_finite()) {
            let cause = format!("expected a finite label or group, found none at element {index}");
            return Err(Diagnostic::new(cause, "replace the value, or leave that sample out"));
        }
        let rows = array
            .shape()
            .iter()
            .copied()
            .find(|&size| size != 1)
            .filter(|_| count != 1)
            .unwrap_or(1);
        let shape = (rows, array.len() / rows.max(1));
        Ok(Self::Numbers(array.to_shape(shape).map_err(Diagnostic::internal)?.into_owned()))
    }

    fn of_length(self, count: usize) -> Result<Self, Diagnostic> {
        let found = match &self {
            Self::Numbers(rows) if rows.is_empty() => 0,
            Self::Numbers(rows) => rows.nrows(),
            Self::Text(cells) => cells.len(),
        };
        let cause =
            || format!("expected a label or group for each of {count} samples, found {found}");
        (found == count)
            .then_some(self)
            .ok_or_else(|| Diagnostic::new(cause(), "give one for each sample"))
    }
}

fn no_labels(names: &[String]) -> Diagnostic {
    Diagnostic::new(
        format!("nothing in it is sure to be the labels{}", among(names)),
        "pass --labels with their file, their array's key, or their column's heading or number",
    )
}

fn among(names: &[String]) -> String {
    match names {
        [] => String::new(),
        [first, second, _, _, _, _, .., last] => {
            format!(" among {first:?}, {second:?} ... {last:?}")
        }
        few => format!(" among {few:?}"),
    }
}
