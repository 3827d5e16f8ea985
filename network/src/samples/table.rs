//! CSV as people and spreadsheets save it: one sample a row, under any titles and headers.

use std::io;
use std::ops::Range;

use itertools::Itertools;
use ndarray::{Array2, Axis};

use super::cells::{Row, has_decimal_comma, is_numeric, is_plain, number, split};
use super::labels::CUSTOMARY;
use super::{Column, Samples, Tensor, no_samples};
use crate::Diagnostic;

/// Headings of a column that numbers the rows.
const INDICES: [&str; 3] = ["id", "index", "unnamed: 0"];

const NEVER_FEATURES: [&str; 4] = ["id", "label", "labels", "target"];

/// The rows under the titles and headers, without the index that pandas writes before each.
pub struct Table {
    /// One for each column, or none.
    pub headings: Vec<String>,
    rows: Vec<Row>,
    decimal_comma: bool,
}

impl Table {
    pub fn of_samples(bytes: &[u8]) -> Result<Self, Diagnostic> {
        let rows = split(&encoding_rs::UTF_8.decode(bytes).0)?;
        let last = rows.iter().rfind(|row| row.is_sample()).ok_or_else(no_samples)?;
        let first = rows.iter().position(|row| row.is_sample() && !row.is_title(last));
        let mut first = first.ok_or_else(no_samples)?;
        if let [row, next, ..] = &rows[first..]
            && row.counts_columns()
        {
            let is_new_word = |(cell, below): (&str, &str)| {
                !is_numeric(cell)
                    && (is_numeric(below)
                        || !rows[first + 1..].iter().any(|it| it.cells.iter().contains(&cell)))
            };
            // pandas writes even a whole float with a decimal mark.
            let has_floats = next.cells.iter().all(|cell| cell.contains(['.', ',', 'e']));
            if row.indent > next.indent
                || has_floats
                || row.cells.iter().zip(&next.cells).any(is_new_word)
            {
                first += 1;
            } else if first == 0 {
                return Err(row.fault(
                    "0, 1, 2 and so on may be a sample, or the header that pandas writes".into(),
                    "remove the line if it is a header, or put a header of names above it",
                ));
            }
        }
        Ok(Self::from(rows, first))
    }

    /// Labels may be words, so only their number tells whether a row of other words is a header.
    pub fn of_labels(bytes: &[u8], count: usize) -> Result<Self, Diagnostic> {
        let rows = split(&encoding_rs::UTF_8.decode(bytes).0)?;
        let (above, below) = rows.split_at(rows.len().saturating_sub(count));
        let is_header = |row: &Row| {
            let recurs = |cell| below.iter().any(|other| other.cells.iter().contains(&cell));
            !row.cells.iter().any(|cell| is_numeric(cell) || recurs(cell))
                || below.first().is_some_and(|next| row.indent > next.indent)
        };
        let first = above.iter().take_while(|row| is_header(row)).count();
        if first == rows.len() { Err(no_samples()) } else { Ok(Self::from(rows, first)) }
    }

    fn from(mut above: Vec<Row>, first: usize) -> Self {
        let (mut rows, header) = (above.split_off(first), above.last());
        let is_index = |header: &Row| {
            (header.indent, header.cells.len() + 1) == (rows[0].indent + 1, rows[0].cells.len())
        };
        if header.is_some_and(is_index) {
            rows.iter_mut().for_each(|row| row.cells = row.cells.iter().skip(1).collect());
        }
        let header = header.filter(|header| header.cells.len() == rows[0].cells.len());
        let headings = header.iter().flat_map(|header| &header.cells).map(String::from).collect();
        Self { headings, decimal_comma: has_decimal_comma(&rows), rows }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn width(&self) -> usize {
        self.rows[0].cells.len()
    }

    /// Numbers, or the text of one column that is not meant as numbers.
    pub fn column(&self, columns: Range<usize>) -> Result<Column, Diagnostic> {
        let cells = || self.rows.iter().map(|row| row.cells.get(columns.start).unwrap_or_default());
        let is_text =
            columns.len() == 1 && 2 * cells().filter(|cell| is_numeric(cell)).count() <= self.len();
        let numbers =
            self.numbers(&columns.clone().filter(|_| !is_text).collect_vec(), self.width())?;
        Ok(if is_text {
            Column::Text(cells().map(String::from).collect())
        } else {
            Column::Numbers(numbers)
        })
    }

    /// Without a column that is headed as labels. NumPy saves a lone sample as one column.
    pub fn samples(mut self, tensors: &[Tensor]) -> Result<Samples, Diagnostic> {
        let elements: usize = tensors.iter().map(Tensor::elements).sum();
        if self.len() == elements && self.rows.iter().all(|row| row.cells.len() == 1) {
            let cells = self.rows.iter().map(|row| &row.cells[0]).collect();
            self.rows = vec![Row { cells, ..self.rows[0] }];
        }
        let is_labels = |it: &String| CUSTOMARY.contains(&&*it.to_lowercase());
        let labels = self.headings.iter().positions(is_labels).exactly_one().ok();
        self.samples_beside([labels.filter(|_| self.width() > elements), None], tensors)
    }

    /// The samples in the columns beside those of the labels and the groups. The groups may be a
    /// feature too. With still more columns, those on one side of the labels may be the samples.
    pub fn samples_beside(
        &self,
        [labels, groups]: [Option<usize>; 2],
        tensors: &[Tensor],
    ) -> Result<Samples, Diagnostic> {
        let elements: usize = tensors.iter().map(Tensor::elements).sum();
        let but = |taken: [Option<usize>; 2]| {
            (0..self.width()).filter(|&it| !taken.contains(&Some(it))).collect_vec()
        };
        let sides = labels.map(|at| [(0..at).collect_vec(), (at + 1..self.width()).collect()]);
        let side =
            sides.into_iter().flatten().filter(|side| side.len() == elements).exactly_one().ok();
        let mut features = but([labels, groups]);
        features.retain(|&column| !self.is_no_feature(column));
        let choices = [but([labels, groups]), but([labels, None]), features];
        let table = match choices.into_iter().chain(side).find(|columns| columns.len() == elements)
        {
            Some(columns) => {
                self.refuse_misread(&columns)?;
                self.numbers(&columns, self.width())?
            }
            None if labels.is_some() => {
                let cause = format!(
                    "the model takes {elements} values, and there are {} columns beside the labels",
                    self.width() - 1
                );
                return Err(Diagnostic::new(cause, "give it those that it was trained on"));
            }
            None => self.numbers(&[], elements)?,
        };
        let mut end = 0;
        let columns = tensors.iter().map(|tensor| {
            end += tensor.elements();
            table.slice_axis(Axis(1), (end - tensor.elements()..end).into()).to_owned()
        });
        Ok(columns.collect())
    }

    /// Such a column would stand in for a feature that is missing.
    fn refuse_misread(&self, columns: &[usize]) -> Result<(), Diagnostic> {
        let mut headings = columns.iter().filter_map(|&column| self.headings.get(column));
        match headings.find(|it| NEVER_FEATURES.contains(&&*it.to_lowercase())) {
            Some(heading) => Err(Diagnostic::new(
                format!("there are {} values only with the column {heading:?}", columns.len()),
                "add the feature that is missing; or, if that column is one, give it another heading",
            )),
            None => Ok(()),
        }
    }

    /// Whether a column numbers the rows, or holds only words or dates.
    fn is_no_feature(&self, column: usize) -> bool {
        let is_index = |heading: &String| INDICES.contains(&&*heading.to_lowercase());
        self.headings.get(column).is_some_and(is_index)
            || self.rows.iter().all(|row| row.cells.get(column).is_some_and(|it| !is_plain(it)))
    }

    /// Some columns of rows that must all be of this width.
    fn numbers(&self, columns: &[usize], width: usize) -> Result<Array2<f64>, Diagnostic> {
        let mut values = Vec::new();
        for row in &self.rows {
            if row.cells.len() != width {
                return Err(row.fault(
                    format!("expected {width} values, found {}", row.cells.len()),
                    "put one whole sample on each row, with no empty cell and no index or label column",
                ));
            }
            for (column, cell) in columns.iter().map(|&column| (column, &row.cells[column])) {
                values.push(number(cell, self.decimal_comma).ok_or_else(|| {
                    row.fault(
                        format!(
                            "expected a finite number in column {}, found {cell:?}",
                            column + 1
                        ),
                        "write plain numbers such as -1234.5, with one decimal mark throughout",
                    )
                })?);
            }
        }
        Array2::from_shape_vec((self.len(), columns.len()), values).map_err(Diagnostic::internal)
    }
}

pub fn write(tensors: &[Tensor], samples: &Samples) -> io::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    // The prefix keeps a header apart from a sample even if a tensor's name is a number.
    writer.write_record(tensors.iter().flat_map(|tensor| {
        let prefix = if tensor.name.starts_with(char::is_alphabetic) { "" } else { "tensor " };
        (0..tensor.elements()).map(move |index| format!("{prefix}{}[{index}]", tensor.name))
    }))?;
    for sample in 0..samples.first().map_or(0, Array2::nrows) {
        let values = samples.iter().flat_map(|rows| rows.row(sample));
        writer.write_record(values.map(f64::to_string))?;
    }
    writer.into_inner().map_err(csv::IntoInnerError::into_error)
}
