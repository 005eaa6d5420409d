//! Lines of TOML, each with a comment that says where its value came from.

use std::fmt::{Display, Write};

use toml::Value;

use crate::Origin;
use crate::evidence::{Fact, Key};

/// Comments line up, unless a line is longer than this.
const WIDEST: usize = 56;

#[derive(Default)]
pub(super) struct Sheet {
    rows: Vec<Row>,
}

struct Row {
    code: String,
    comment: String,
    /// The fact that the row states.
    source: Option<(Key, Origin)>,
}

impl Sheet {
    pub fn comment(&mut self, text: impl Display) {
        self.push(format!("# {text}"), "");
    }

    pub fn blank(&mut self) {
        self.push(String::new(), "");
    }

    pub fn table(&mut self, header: impl Display, comment: impl Display) {
        self.blank();
        self.push(header.to_string(), comment);
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>, comment: impl Display) {
        self.push(assignment(key, &value.into()), comment);
    }

    /// A line that is shown and has no effect.
    pub fn mention(&mut self, key: &str, value: &Value, comment: impl Display) {
        self.push(format!("# {}", assignment(key, value)), comment);
    }

    pub fn state(&mut self, key: &str, fact: &Fact) {
        if let Ok(value) = &fact.value {
            self.push(assignment(key, value), source(fact)).source = Some((fact.key, fact.origin.clone()));
        }
    }

    pub fn append(&mut self, other: Self) {
        self.rows.extend(other.rows);
    }

    /// `line` counts from 1.
    pub fn source_of(&self, line: usize) -> Option<&(Key, Origin)> {
        self.rows.get(line.checked_sub(1)?)?.source.as_ref()
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        for block in self.rows.chunk_by(|_, next| !next.code.is_empty()) {
            let widths = block.iter().filter(|row| !row.comment.is_empty()).map(|row| row.code.chars().count());
            let width = widths.filter(|&width| width <= WIDEST).max().unwrap_or(0);
            for Row { code, comment, .. } in block {
                let _ = if comment.is_empty() {
                    writeln!(text, "{code}")
                } else {
                    writeln!(text, "{code:width$}  # {comment}")
                };
            }
        }
        text
    }

    fn push(&mut self, code: String, comment: impl Display) -> &mut Row {
        let one_line = |text: &str| text.replace(char::is_control, " ");
        self.rows.push_mut(Row { code: one_line(&code), comment: one_line(&comment.to_string()), source: None })
    }
}

pub(super) fn source(fact: &Fact) -> String {
    if fact.remark.is_empty() { fact.origin.to_string() } else { format!("{}, {}", fact.origin, fact.remark) }
}

fn assignment(key: &str, value: &Value) -> String {
    format!("{} = {value}", toml_edit::Key::new(key))
}
