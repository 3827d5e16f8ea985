//! The rows and cells of CSV text, however they are separated and spelled.

use itertools::Itertools;

use crate::Diagnostic;

/// The first of these that a row of numbers holds is the separator. A comma comes after those
/// that spreadsheets use where the comma is the decimal mark.
const SEPARATORS: [u8; 5] = *b";\t|, ";
const SURVEYED_LINES: usize = 64;

/// What stands for a missing number, besides a spreadsheet's errors such as `#DIV/0!`.
const GAPS: [&str; 4] = ["na", "n/a", "none", "null"];

pub struct Row {
    pub line: usize,
    /// Empty cells before the first that holds anything.
    pub indent: usize,
    pub cells: csv::StringRecord,
}

impl Row {
    pub fn fault(&self, cause: String, help: &str) -> Diagnostic {
        Diagnostic::new(format!("line {}: {cause}", self.line), help)
    }

    /// Half is enough, so that a first sample with a bad cell is not taken for a header.
    pub fn is_sample(&self) -> bool {
        let is_gap = |cell: &str| cell.starts_with('#') || GAPS.contains(&&*cell.to_lowercase());
        let values = self.cells.iter().filter(|cell| is_numeric(cell) || is_gap(cell));
        2 * values.count() >= self.cells.len()
    }

    /// Whether it is shorter than a sample, and a lone number or no plain numbers, such as a date.
    pub fn is_title(&self, sample: &Self) -> bool {
        2 * self.cells.len() <= sample.cells.len()
            && (self.cells.len() == 1 || !self.cells.iter().all(is_plain))
    }

    /// Whether its numbers are 0, 1, 2 and so on, as in the header that pandas writes by default.
    pub fn counts_columns(&self) -> bool {
        let numbers = || self.cells.iter().filter(|cell| is_numeric(cell));
        numbers().count() > 2
            && numbers().enumerate().all(|(index, cell)| cell == index.to_string())
    }
}

/// The rows that hold anything, without the empty cells at their ends.
pub fn split(text: &str) -> Result<Vec<Row>, Diagnostic> {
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
pub fn is_numeric(text: &str) -> bool {
    let is_word = |c: char| c.is_alphabetic() && !matches!(c, 'e' | 'E');
    let has_digit = text.contains(|c: char| c.is_ascii_digit());
    let is_name = text.starts_with(['e', 'E']) || text.contains(is_word);
    has_digit && !is_name || text.parse::<f64>().is_ok() || truth(text).is_some()
}

/// True only if some comma cannot be grouping thousands, as that in "1,234" could.
pub fn has_decimal_comma(rows: &[Row]) -> bool {
    let mut halves = rows.iter().flat_map(|row| &row.cells).filter_map(|cell| cell.split_once(','));
    halves.any(|(whole, fraction)| {
        let digits = whole.trim_start_matches(['-', '+']);
        let is_plain = !fraction.contains([',', '.']);
        is_plain && (fraction.len() != 3 || digits.len() > 3 || digits.starts_with('0'))
    })
}

pub fn is_plain(cell: &str) -> bool {
    number(cell, false).or(number(cell, true)).is_some()
}

fn truth(cell: &str) -> Option<f64> {
    ["false", "true"].iter().position(|word| cell.eq_ignore_ascii_case(word)).map(|at| at as f64)
}

pub fn number(cell: &str, decimal_comma: bool) -> Option<f64> {
    let value: f64 = match decimal_comma {
        _ if let Some(value) = truth(cell) => value,
        true if cell.contains('.') => return None,
        true => cell.replace(',', ".").parse().ok()?,
        false => cell.parse().ok()?,
    };
    value.is_finite().then_some(value)
}
