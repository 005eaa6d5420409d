//! Lines of TOML, each with a comment that says where its value came from.

use std::collections::BTreeSet;
use std::fmt::{Display, Write};

use toml::Value;

use crate::evidence::{Evidence, Fact, Key, Trust};
use crate::fit::model::Worked;
use crate::{Origin, Source, Written};

/// Comments line up, unless a line is longer than this.
const WIDEST: usize = 56;
const LIST_WIDTH: usize = 116;

#[derive(Default)]
pub(super) struct Sheet {
    rows: Vec<Row>,
    /// What `--set` puts before a key of the open table.
    prefix: String,
    events: usize,
    pub values: Vec<Written>,
}

struct Row {
    code: String,
    comment: String,
    /// The fact that the row states.
    fact: Option<(Key, Origin)>,
}

/// Where a value is from, for a program and as a comment.
#[derive(Clone, Default)]
pub(super) struct Basis {
    source: Option<Source>,
    fact: Option<Key>,
    comment: String,
}

impl Basis {
    pub fn flag(flag: &'static str) -> Self {
        Self { source: Some(Source::Flag(flag)), fact: None, comment: flag.into() }
    }

    pub fn assumed(comment: impl Display) -> Self {
        Self { source: Some(Source::Assumed), fact: None, comment: comment.to_string() }
    }

    pub fn before(self, words: impl Display) -> Self {
        Self { comment: format!("{words}{}", self.comment), ..self }
    }

    pub fn and(self, words: impl Display) -> Self {
        Self { comment: format!("{}{words}", self.comment), ..self }
    }
}

impl From<&str> for Basis {
    fn from(comment: &str) -> Self {
        Self { comment: comment.into(), ..Self::default() }
    }
}

impl From<&Origin> for Basis {
    fn from(origin: &Origin) -> Self {
        Self { source: Some(Source::File(origin.clone())), fact: None, comment: origin.to_string() }
    }
}

impl<T> From<&Worked<T>> for Basis {
    fn from(Worked { origin, how, .. }: &Worked<T>) -> Self {
        match origin {
            Some(origin) if how.is_empty() => origin.into(),
            Some(origin) => Self::from(origin).and(format_args!(", {how}")),
            None => Self::assumed(format_args!("assumed: {how}")),
        }
    }
}

impl Display for Basis {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.comment)
    }
}

impl Sheet {
    pub fn comment(&mut self, text: impl Display) {
        self.push(format!("# {text}"), "");
    }

    pub fn blank(&mut self) {
        self.push(String::new(), "");
    }

    pub fn table(&mut self, header: impl Display, comment: impl Display) {
        let header = header.to_string();
        self.prefix = match header.trim_matches(['[', ']']) {
            "config" => String::new(),
            "events" => {
                self.events += 1;
                format!("events.{}.", self.events - 1)
            }
            path => format!("{}.", path.replace('"', "")),
        };
        self.blank();
        self.push(header, comment);
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>, basis: impl Into<Basis>) {
        let Basis { source, fact, comment } = basis.into();
        let row = self.push(assignment(key, &value.into()), comment);
        if let Some(Source::File(origin)) = &source {
            row.fact = fact.map(|key| (key, origin.clone()));
        }
        // `--set` takes a broker's properties, like a consumer's, by their own names.
        let prefix = if self.prefix == "broker." && key.contains('.') { "" } else { &self.prefix };
        self.values.extend(source.map(|source| Written { path: format!("{prefix}{key}"), source }));
    }

    /// A long list goes on over several lines.
    pub fn set_list(&mut self, key: &str, items: Vec<Value>, basis: impl Into<Basis>) {
        let texts: Vec<String> = items.iter().map(Value::to_string).collect();
        self.set(key, items, basis);
        let Some(row) = self.rows.last_mut().filter(|row| row.code.len() > WIDEST) else { return };
        row.code = format!("{} = [", toml_edit::Key::new(key));
        let widest = texts.iter().map(String::len).max().unwrap_or(0);
        for line in texts.chunks((LIST_WIDTH / (widest + 2)).max(1)) {
            self.push(format!("  {},", line.join(", ")), "");
        }
        self.push("]".into(), "");
    }

    /// A line that is shown and has no effect.
    pub fn mention(&mut self, key: &str, value: &Value, comment: impl Display) {
        self.push(format!("# {}", assignment(key, value)), comment);
    }

    pub fn state(&mut self, key: &str, fact: &Fact) {
        if let Ok(value) = &fact.value {
            self.set(key, value.clone(), source(fact));
        }
    }

    /// States the wanted facts in the order that they were read.
    pub fn state_all(&mut self, evidence: &Evidence, wanted: impl Fn(Key) -> bool) {
        let mut seen = BTreeSet::new();
        let first_of_each = evidence.facts.iter().filter(|fact| wanted(fact.key) && seen.insert(fact.key));
        for fact in first_of_each.filter_map(|fact| evidence.fact(fact.key)) {
            self.state(&fact.key.to_string(), fact);
        }
    }

    /// The same under a header, if there are any.
    pub fn state_table(&mut self, header: impl Display, evidence: &Evidence, wanted: impl Fn(Key) -> bool) {
        if evidence.facts.iter().any(|fact| fact.value.is_ok() && wanted(fact.key)) {
            self.table(header, "");
            self.state_all(evidence, wanted);
        }
    }

    pub fn states(&self, key: Key, origin: &Origin) -> bool {
        self.rows.iter().filter_map(|row| row.fact.as_ref()).any(|fact| fact.0 == key && fact.1 == *origin)
    }

    pub fn append(&mut self, mut other: Self) {
        self.rows.append(&mut other.rows);
        self.values.append(&mut other.values);
    }

    /// `line` counts from 1.
    pub fn source_of(&self, line: usize) -> Option<&(Key, Origin)> {
        self.rows.get(line.checked_sub(1)?)?.fact.as_ref()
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
        self.rows.push_mut(Row { code: one_line(&code), comment: one_line(&comment.to_string()), fact: None })
    }
}

pub(super) fn source(fact: &Fact) -> Basis {
    if fact.trust == Trust::Guess && fact.remark.starts_with("assumed:") {
        return Basis::assumed(&fact.remark);
    }
    let basis = Basis { fact: Some(fact.key), ..Basis::from(&fact.origin) };
    if fact.remark.is_empty() { basis } else { basis.and(format_args!(", {}", fact.remark)) }
}

fn assignment(key: &str, value: &Value) -> String {
    format!("{} = {value}", toml_edit::Key::new(key))
}
