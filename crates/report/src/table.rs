//! One table, written for the terminal or as Markdown; and CSV.

use textwrap::core::display_width;

use crate::escape;
use crate::style::{STRONG, Style, paint};

/// Cells hold plain text, users' own included: each form escapes it in its own way.
#[derive(Clone, Debug)]
pub struct Table {
    /// The header is the first.
    rows: Vec<Vec<(String, Style)>>,
    right_from: usize,
}

impl Table {
    pub fn new(header: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { rows: vec![header.into_iter().map(|name| (name.to_string(), STRONG)).collect()], right_from: usize::MAX }
    }

    /// Aligns this column and all later ones to the right.
    pub fn right_from(self, column: usize) -> Self {
        Self { right_from: column, ..self }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl ToString>) {
        self.styled_row(cells.into_iter().map(|cell| (cell.to_string(), Style::new())));
    }

    /// Markdown keeps only whether a style is bold.
    pub fn styled_row(&mut self, cells: impl IntoIterator<Item = (String, Style)>) {
        self.rows.push(cells.into_iter().collect());
    }

    /// The header comes first.
    pub fn rows(&self) -> &[Vec<(String, Style)>] {
        &self.rows
    }

    pub fn aligns_right(&self, column: usize) -> bool {
        column >= self.right_from
    }

    /// Columns two spaces apart, with no rules.
    pub fn text(&self) -> String {
        let rows =
            self.aligned(|text, style| if text.is_empty() { String::new() } else { paint(style, escape::line(text)) });
        rows.iter().map(|cells| cells.join("  ").trim_end().to_owned() + "\n").collect()
    }

    pub fn markdown(&self) -> String {
        let mut rows = self.aligned(|text, style| {
            let bold = style.get_effects().contains(anstyle::Effects::BOLD) && !text.is_empty();
            format!("{0}{1}{0}", if bold { "**" } else { "" }, escape::markdown(text))
        });
        let rule = |(column, cell): (usize, &String)| {
            "-".repeat(display_width(cell).max(3) - 1) + if self.aligns_right(column) { ":" } else { "-" }
        };
        rows.insert(1, rows[0].iter().enumerate().map(rule).collect());
        rows.iter().map(|cells| format!("| {} |\n", cells.join(" | "))).collect()
    }

    fn aligned(&self, write: impl Fn(&str, Style) -> String) -> Vec<Vec<String>> {
        let mut rows: Vec<Vec<String>> =
            self.rows.iter().map(|row| row.iter().map(|(text, style)| write(text, *style)).collect()).collect();
        for column in 0..rows.iter().map(Vec::len).max().unwrap_or(0) {
            let width =
                rows.iter().filter_map(|row| row.get(column)).map(|cell| display_width(cell)).max().unwrap_or(0);
            for cell in rows.iter_mut().filter_map(|row| row.get_mut(column)) {
                let padding = " ".repeat(width - display_width(cell));
                cell.insert_str(if self.aligns_right(column) { 0 } else { cell.len() }, &padding);
            }
        }
        rows
    }
}

/// CSV in memory, row by row, with no cell that a spreadsheet would run.
pub struct Csv(csv::Writer<Vec<u8>>);

impl Default for Csv {
    fn default() -> Self {
        Self(csv::WriterBuilder::new().flexible(true).from_writer(Vec::new()))
    }
}

impl Csv {
    pub fn new(header: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut csv = Self::default();
        csv.row(header);
        csv
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        for cell in cells {
            self.0.write_field(escape::cell(cell.as_ref()).as_bytes()).expect("memory takes any write");
        }
        self.0.write_record(None::<&[u8]>).expect("memory takes any write");
    }

    pub fn finish(self) -> Vec<u8> {
        self.0.into_inner().expect("memory takes any write")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_escapes_in_its_own_way() {
        let mut table = Table::new(["name", "lag"]).right_from(1);
        table.row(["=a|b", "1,000"]);
        assert_eq!(table.text().lines().last(), Some("=a|b  1,000"));
        assert_eq!(table.markdown(), "| **name** | **lag** |\n| -------- | ------: |\n| \\=a\\|b   |   1,000 |\n");
        let mut csv = Csv::new(["name", "lag"]);
        csv.row(["=a|b", "1,000"]);
        assert_eq!(csv.finish(), b"name,lag\n'=a|b,\"1,000\"\n");
    }
}
