//! Lines, columns and comments.

use textwrap::{Options, WordSeparator, WordSplitter};

const COLUMNS: usize = 100;

/// Stands for a space at which a line must not break.
const TIED_SPACE: &str = "\u{a0}";

fn wrap(text: &str, first: &str, rest: &str) -> Vec<String> {
    let options = Options::new(COLUMNS)
        .initial_indent(first)
        .subsequent_indent(rest)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation)
        .break_words(false);
    textwrap::wrap(text, options).into_iter().map(Into::into).collect()
}

/// Joins words so that no line breaks between them.
pub(super) fn tied(text: &str) -> String {
    text.replace(' ', TIED_SPACE)
}

#[derive(Default)]
pub(super) struct Text {
    lines: Vec<String>,
    depth: usize,
}

impl Text {
    pub fn indented() -> Self {
        Self { lines: Vec::new(), depth: 1 }
    }

    pub fn fits(&self, code: &str) -> bool {
        self.indent().len() + code.chars().count() <= COLUMNS
    }

    fn indent(&self) -> String {
        "  ".repeat(self.depth)
    }

    pub fn line(&mut self, code: impl AsRef<str>) {
        let indent = self.indent();
        self.lines.extend(wrap(code.as_ref(), &indent, &format!("{indent}    ")));
    }

    /// A line after which the code is indented.
    pub fn open(&mut self, code: impl AsRef<str>) {
        self.line(code);
        self.depth += 1;
    }

    pub fn close(&mut self, code: &str) {
        self.depth -= 1;
        self.line(code);
    }

    /// Closes one block and opens the next on the same line.
    pub fn reopen(&mut self, code: &str) {
        self.close(code);
        self.depth += 1;
    }

    /// A blank line, unless it would part a comment from what it explains.
    pub fn gap(&mut self) {
        let last = self.lines.last().map_or("", |line| line.trim_start());
        if !last.is_empty() && !last.starts_with("//") {
            self.blank();
        }
    }

    pub fn blank(&mut self) {
        self.lines.push(String::new());
    }

    pub fn comment(&mut self, text: &str) {
        let margin = format!("{}// ", self.indent());
        for paragraph in text.lines() {
            if paragraph.is_empty() {
                self.lines.push(margin.clone());
                continue;
            }
            // The rest of a table row lines up with its second column.
            let column = paragraph
                .find("  ")
                .map_or(0, |gap| paragraph.len() - paragraph[gap..].trim_start().len());
            let rest = format!("{margin}{:column$}", "");
            self.lines.extend(wrap(&inert(paragraph), &margin, &rest));
        }
    }

    /// Rows of code in aligned columns, each with an optional comment.
    pub fn table(&mut self, rows: &[(Vec<String>, &str)]) {
        let count = rows.iter().map(|(cells, _)| cells.len()).max().unwrap_or(0);
        let widest = |column: usize| {
            let cells = rows.iter().filter(|(cells, _)| column + 1 < cells.len());
            cells.map(|(cells, _)| cells[column].chars().count()).max().unwrap_or(0)
        };
        let widths: Vec<usize> = (0..count).map(widest).collect();
        let align = |cells: &[String]| {
            let cells = cells.iter().zip(&widths).filter(|(cell, width)| cell.len() + **width > 0);
            let padded = cells.map(|(cell, &width)| format!("{cell:width$}"));
            itertools::join(padded, " ").trim_end().to_owned()
        };
        let noted = rows.iter().filter(|(_, note)| !note.is_empty());
        // One long row must not push the others' comments off the page.
        let lengths = noted.map(|(cells, _)| align(cells).chars().count());
        let margin = lengths.filter(|&length| length <= COLUMNS * 3 / 5).max().unwrap_or(0);
        for (cells, note) in rows {
            let code = align(cells);
            let noted = format!("{}{code:margin$}  // {}", self.indent(), inert(note));
            if !note.is_empty() && noted.chars().count() <= COLUMNS {
                self.lines.push(noted);
            } else {
                self.comment(note);
                self.line(code);
            }
        }
    }

    pub fn finish(self) -> String {
        self.lines
            .iter()
            .map(|line| line.replace(TIED_SPACE, " ").trim_end().to_owned() + "\n")
            .collect()
    }
}

/// Text that stays a comment. Tools obey comments that hold certain words, and a model's names are
/// anyone's to choose, so the first letter of such a word is escaped, as is all but plain ASCII.
fn inert(text: &str) -> String {
    const DIRECTIVES: [&str; 8] =
        ["verilator", "synopsys", "synthesis", "pragma", "translate_", "cadence", "ambit", "`"];
    let lower = text.to_ascii_lowercase();
    let escape = |(at, c): (usize, char)| {
        let is_plain = c == ' ' || c.is_ascii_graphic();
        let ends_line = c == '\\' && lower[at + 1..].chars().next().is_none_or(|next| next == ' ');
        if !is_plain || ends_line || DIRECTIVES.iter().any(|word| lower[at..].starts_with(word)) {
            c.escape_unicode().to_string()
        } else {
            c.to_string()
        }
    };
    text.char_indices().map(escape).collect()
}
