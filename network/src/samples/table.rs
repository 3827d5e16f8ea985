//! CSV as people and spreadsheets save it: one sample a row, under any titles and headers.

use std::io;
use std::ops::Range;

use itertools::Itertools;
use ndarray::{Array2, Axis};

use super::labels::CUSTOMARY;
use super::{Column, Samples, Tensor, no_samples};
use crate::Diagnostic;

/// The first of these that a row of numbers holds is the separator. A comma comes after those
/// that spreadsheets use where the comma is the decimal mark.
const SEPARATORS: [u8; 5] = *b";\t|, ";
const SURVEYED_LINES: usize = 64;

/// Headings of a column that numbers the rows.
const INDICES: [&str; 3] = ["id", "index", "unnamed: 0"];

/// What stands for a missing number, besides a spreadsheet's errors such as `#DIV/0!`.
const GAPS: [&str; 4] = ["na", "n/a", "none", "null"];

struct Row {
    line: usize,
    /// Empty cells before the first that holds anything.
    indent: usize,
    cells: csv::StringRecord,
}

impl Row {
    fn fault(&self, cause: String, help: &str) -> Diagnostic {
        Diagnostic::new(format!("line {}: {cause}", self.line), help)
    }

    /// Half is enough, so that a first sample with a bad cell is not taken for a header.
    fn is_sample(&self) -> bool {
        let is_gap = |cell: &str| cell.starts_with('#') || GAPS.contains(&&*cell.to_lowercase());
        let values = self.cells.iter().filter(|cell| is_numeric(cell) || is_gap(cell));
        2 * values.count() >= self.cells.len()
    }

    /// Whether it is shorter than a sample, and a lone number or no plain numbers, such as a date.
    fn is_title(&self, sample: &Self) -> bool {
        let is_plain = |cell: &str| number(cell, false).or(number(cell, true)).is_some();
        2 * self.cells.len() <= sample.cells.len()
            && (self.cells.len() == 1 || !self.cells.iter().all(is_plain))
    }

    /// Whether its numbers are 0, 1, 2 and so on, as in the header that pandas writes by default.
    fn counts_columns(&self) -> bool {
        let numbers = || self.cells.iter().filter(|cell| is_numeric(cell));
        numbers().count() > 2
            && numbers().enumerate().all(|(index, cell)| cell == index.to_string())
    }
}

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
            Some(columns) => self.numbers(&columns, self.width())?,
            None if labels.is_some() && self.width() > elements => {
                let cause = format!(
                    "the model takes {elements} values, and there are {} columns beside the labels",
                    self.width() - 1
                );
                return Err(Diagnostic::new(cause, "leave out those that it was not trained on"));
            }
            None => self.numbers(&[], elements + usize::from(labels.is_some()))?,
        };
        let mut end = 0;
        let columns = tensors.iter().map(|tensor| {
            end += tensor.elements();
            table.slice_axis(Axis(1), (end - tensor.elements()..end).into()).to_owned()
        });
        Ok(columns.collect())
    }

    /// Whether a column numbers the rows, or holds only words.
    fn is_no_feature(&self, column: usize) -> bool {
        let is_index = |heading: &String| INDICES.contains(&&*heading.to_lowercase());
        self.headings.get(column).is_some_and(is_index)
            || self.rows.iter().all(|row| row.cells.get(column).is_some_and(|it| !is_numeric(it)))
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

/// The rows that hold anything, without the empty cells at their ends.
fn split(text: &str) -> Result<Vec<Row>, Diagnostic> {
    let lines =
        || text.lines().flat_map(|line| line.split('\r')).map(|line| line.trim_matches(' '));
    let count =
        |line: &str, mark: u8| line.split(char::from(mark)).filter(|cell| is_numeric(cell)).count();
    // A title has fewer numbers than a sample.
    let numbers = |line: &&str| SEPARATORS.map(|mark| count(line, mark)).into_iter().max();
    let last_lines =
        lines().rev().filter(|line| !is_comment(line) && line.contains(char::is_alphanumeric));
    let typical = last_lines.take(SURVEYED_LINES).max_by_key(numbers).unwrap_or_default();
    let separates = |&mark: &u8| {
        typical.contains(char::from(mark)) && (mark != b' ' || count(typical, mark) > 1)
    };
    let separator = SEPARATORS.into_iter().find(separates).unwrap_or(b',');
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).delimiter(separator);
    let mut rows = Vec::new();
    // NumPy writes a header as a comment.
    let header = lines().take_while(|line| is_comment(line)).enumerate().last();
    let header = header.map(|(index, line)| (index, line.trim_start_matches(['#', ' '])));
    let header = header.filter(|(_, line)| numbers(line) == Some(0));
    let others = lines().enumerate().filter(|(_, line)| !is_comment(line));
    for (index, line) in header.into_iter().chain(others) {
        let mut record = csv::StringRecord::new();
        builder
            .from_reader(line.as_bytes())
            .read_record(&mut record)
            .map_err(Diagnostic::internal)?;
        let indent = record.iter().take_while(|cell| cell.trim().is_empty()).count();
        let cells = record.iter().map(str::trim).skip(indent);
        let mut cells = cells.filter(|cell| separator != b' ' || !cell.is_empty()).collect_vec();
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        if !cells.is_empty() {
            rows.push(Row { line: index + 1, indent, cells: cells.into() });
        }
    }
    Ok(rows)
}

fn is_comment(line: &str) -> bool {
    line.split_whitespace().next() == Some("#")
}

/// Whether text is meant as numbers, however badly they are spelled.
fn is_numeric(text: &str) -> bool {
    let is_word = |c: char| c.is_alphabetic() && !matches!(c, 'e' | 'E');
    let has_digit = text.contains(|c: char| c.is_ascii_digit());
    let is_name = text.starts_with(['e', 'E']) || text.contains(is_word);
    has_digit && !is_name || text.parse::<f64>().is_ok()
}

/// True only if some comma cannot be grouping thousands, as that in "1,234" could.
fn has_decimal_comma(rows: &[Row]) -> bool {
    let mut halves = rows.iter().flat_map(|row| &row.cells).filter_map(|cell| cell.split_once(','));
    halves.any(|(whole, fraction)| {
        let digits = whole.trim_start_matches(['-', '+']);
        let is_plain = !fraction.contains([',', '.']);
        is_plain && (fraction.len() != 3 || digits.len() > 3 || digits.starts_with('0'))
    })
}

fn number(cell: &str, decimal_comma: bool) -> Option<f64> {
    let value: f64 = match decimal_comma {
        true if cell.contains('.') => return None,
        true => cell.replace(',', ".").parse().ok()?,
        false => cell.parse().ok()?,
    };
    value.is_finite().then_some(value)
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
