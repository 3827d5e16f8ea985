//! CSV as people and spreadsheets save it: one sample a row, under any titles and headers.

use std::io;

use itertools::Itertools;
use ndarray::{Array2, Axis};

use super::{Samples, Tensor, no_samples};
use crate::Diagnostic;

/// The first of these that a row of numbers holds is the separator. A comma comes after those
/// that spreadsheets use where the comma is the decimal mark.
const SEPARATORS: [u8; 5] = *b";\t|, ";

/// What stands for a missing number, besides a spreadsheet's errors such as `#DIV/0!`.
const GAPS: [&str; 4] = ["na", "n/a", "none", "null"];

struct Row {
    line: usize,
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
}

pub fn read(bytes: &[u8], tensors: &[Tensor]) -> Result<Samples, Diagnostic> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let rows = split(&text)?;
    let first = rows.iter().position(Row::is_sample).ok_or_else(no_samples)?;
    let (has_header, rows) = (first > 0, &rows[first..]);
    let width: usize = tensors.iter().map(Tensor::elements).sum();
    let counts_columns = rows[0].cells.iter().enumerate().all(|(i, cell)| cell == i.to_string());
    if counts_columns && !has_header && width > 2 && rows.len() > 1 {
        return Err(rows[0].fault(
            "0, 1, 2 and so on may be a sample, or the header that pandas writes".into(),
            "remove the line if it is a header, or put a header of names above it",
        ));
    }
    let decimal_comma = has_decimal_comma(rows);
    let mut values = Vec::new();
    for row in rows {
        if row.cells.len() != width {
            return Err(row.fault(
                format!("expected {width} values, found {}", row.cells.len()),
                "put one whole sample on each row, with no empty cell and no index or label column",
            ));
        }
        for (column, cell) in row.cells.iter().enumerate() {
            values.push(number(cell, decimal_comma).ok_or_else(|| {
                row.fault(
                    format!("expected a finite number in column {}, found {cell:?}", column + 1),
                    "write plain numbers such as -1234.5, with one decimal mark throughout",
                )
            })?);
        }
    }
    let table =
        Array2::from_shape_vec((rows.len(), width), values).map_err(Diagnostic::internal)?;
    let mut end = 0;
    let columns = tensors.iter().map(|tensor| {
        end += tensor.elements();
        table.slice_axis(Axis(1), (end - tensor.elements()..end).into()).to_owned()
    });
    Ok(columns.collect())
}

/// The rows that hold anything, without the empty cells at their ends.
fn split(text: &str) -> Result<Vec<Row>, Diagnostic> {
    let lines = || text.lines().flat_map(|line| line.split('\r')).map(str::trim);
    let longest = lines().filter(|line| is_numeric(line)).max_by_key(|line| line.len());
    let longest = longest.or(lines().next_back()).unwrap_or_default().as_bytes();
    let separator = SEPARATORS.into_iter().find(|mark| longest.contains(mark)).unwrap_or(b',');
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).delimiter(separator);
    let mut rows = Vec::new();
    for (index, line) in lines().enumerate().filter(|(_, line)| !is_comment(line)) {
        let mut record = csv::StringRecord::new();
        builder
            .from_reader(line.as_bytes())
            .read_record(&mut record)
            .map_err(Diagnostic::internal)?;
        let cells = record.iter().map(str::trim).skip_while(|cell| cell.is_empty());
        let mut cells = cells.filter(|cell| separator != b' ' || !cell.is_empty()).collect_vec();
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        if !cells.is_empty() {
            rows.push(Row { line: index + 1, cells: cells.into() });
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
