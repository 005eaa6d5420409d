//! A TOML document that can be edited and remembers where each part came from.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::error::{Checked, Fault, Origin};
use crate::limits;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    /// The node's key. An item of a list has the list's key.
    pub key: String,
    pub key_at: Origin,
    /// Where the value stands. For a list or a table, which may hold secrets, this is only where it opens.
    pub at: Origin,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub(crate) enum Value {
    /// Numbers and booleans are kept as text too, so that quoting one changes nothing.
    Scalar(String),
    List(Vec<Node>),
    /// The entries, in the file's order.
    Table(Vec<Node>),
}

impl Node {
    pub fn new(key: &str, at: &Origin, value: Value) -> Self {
        Self { key: key.to_owned(), key_at: at.clone(), at: at.clone(), value }
    }

    /// Parses a scenario's file. A syntax error quotes its line only if `is_harmless` says so of the line's key.
    pub fn parse_file(text: &str, is_harmless: fn(&str) -> bool) -> Checked<Self> {
        Self::convert(text, None, is_harmless)
    }

    /// Parses text from outside the file, all of which gets the origin `at`.
    pub fn parse(text: &str, at: &Origin) -> Checked<Self> {
        Self::convert(text, Some(at), |_| false)
    }

    /// Parses the right side of `key = value`.
    pub fn parse_value(text: &str, at: &Origin) -> Option<Self> {
        Self::parse(&format!("value = {text}"), at).ok()?.remove("value")
    }

    fn convert(text: &str, outside: Option<&Origin>, is_harmless: fn(&str) -> bool) -> Checked<Self> {
        let whole = outside.unwrap_or(&Origin::Whole);
        if text.len() > limits::FILE_BYTES {
            return Err(whole.fault(format!("the file is larger than the limit of {} MiB", limits::FILE_BYTES >> 20)));
        }
        if text.matches(['.', '[', '{']).count() > limits::TABLE_MARKS {
            let most = limits::TABLE_MARKS;
            return Err(whole.fault(format!("the file has more than the limit of {most} dots and brackets")));
        }
        let table = DeTable::parse(text).map_err(|error| {
            let fault = syntax_fault(text, &error, is_harmless);
            Fault { at: outside.cloned().unwrap_or(fault.at), ..fault }
        })?;
        Ok(Self::new("", whole, Converter { text, outside }.table(table.into_inner(), 0)?))
    }

    /// A table's entries or a list's items.
    pub fn children(&self) -> &[Node] {
        match &self.value {
            Value::List(children) | Value::Table(children) => children,
            Value::Scalar(_) => &[],
        }
    }

    pub fn children_mut(&mut self) -> &mut [Node] {
        match &mut self.value {
            Value::List(children) | Value::Table(children) => children,
            Value::Scalar(_) => &mut [],
        }
    }

    pub fn is_table(&self) -> bool {
        matches!(self.value, Value::Table(_))
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.children().iter().find(|child| child.key == key && self.is_table())
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        let Value::Table(entries) = &mut self.value else { return None };
        entries.iter_mut().find(|entry| entry.key == key)
    }

    pub fn remove(&mut self, key: &str) -> Option<Node> {
        let Value::Table(entries) = &mut self.value else { return None };
        entries.extract_if(.., |entry| entry.key == key).last()
    }

    /// The entry under `key`, which is made an empty table if it is missing. What is not a table becomes one.
    pub fn entry(&mut self, key: &str, at: &Origin) -> &mut Node {
        if !self.is_table() {
            *self = Self::new(&self.key, at, Value::Table(Vec::new()));
        }
        let index = self.children().iter().position(|entry| entry.key == key).unwrap_or(self.children().len());
        if let Value::Table(entries) = &mut self.value
            && index == entries.len()
        {
            entries.push(Self::new(key, at, Value::Table(Vec::new())));
        }
        &mut self.children_mut()[index]
    }

    /// Merges `other` into this node. Tables are joined key by key; anything else is replaced.
    pub fn merge(&mut self, other: Node) {
        match other.value {
            Value::Table(entries) if self.is_table() && !self.children().is_empty() => {
                for entry in entries {
                    self.entry(&entry.key, &entry.at).merge(entry);
                }
            }
            _ => *self = other,
        }
    }

    /// TOML reads a bare `session.timeout.ms` as three nested tables. This makes it one key again.
    pub fn flatten(&mut self) {
        let Value::Table(entries) = &mut self.value else { return };
        for mut entry in std::mem::take(entries) {
            entry.flatten();
            match entry.value {
                Value::Table(inner) if !inner.is_empty() => {
                    entries.extend(
                        inner.into_iter().map(|node| Node { key: format!("{}.{}", entry.key, node.key), ..node }),
                    );
                }
                _ => entries.push(entry),
            }
        }
    }
}

struct Converter<'a> {
    text: &'a str,
    outside: Option<&'a Origin>,
}

impl Converter<'_> {
    fn origin(&self, span: Range<usize>) -> Origin {
        self.outside.cloned().unwrap_or(Origin::Span(span))
    }

    /// `path` is the length in bytes of the keys that lead to the table.
    fn table(&self, table: DeTable<'_>, path: usize) -> Checked<Value> {
        let mut entries: Vec<_> = table.into_iter().collect();
        entries.sort_by_key(|(key, _)| key.span().start);
        let nodes = entries.into_iter().map(|(key, value)| match path + key.get_ref().len() + 1 {
            path if path <= limits::KEY_BYTES => self.node(key.get_ref().trim(), key.span(), value, path),
            _ => Err(self
                .origin(key.span())
                .fault(format!("a key is longer than the limit of {} bytes", limits::KEY_BYTES))),
        });
        nodes.collect::<Checked<_>>().map(Value::Table)
    }

    fn node(&self, key: &str, key_span: Range<usize>, value: Spanned<DeValue<'_>>, path: usize) -> Checked<Node> {
        let span = value.span();
        let value = match value.into_inner() {
            DeValue::String(text) => Value::Scalar(text.into_owned()),
            DeValue::Integer(whole) => Value::Scalar(
                i128::from_str_radix(whole.as_str(), whole.radix())
                    .map_or(whole.to_string(), |whole| whole.to_string()),
            ),
            DeValue::Float(number) => Value::Scalar(number.as_str().to_owned()),
            DeValue::Boolean(flag) => Value::Scalar(flag.to_string()),
            DeValue::Datetime(moment) => Value::Scalar(moment.to_string()),
            DeValue::Array(items) => {
                // Each of what may be millions of items has a copy of the key, which only messages use.
                let key = &key[..key.floor_char_boundary(40)];
                let items = items.into_iter().map(|item| self.node(key, self.opening(&item), item, path));
                Value::List(items.collect::<Checked<_>>()?)
            }
            DeValue::Table(table) => self.table(table, path)?,
        };
        let span = if matches!(value, Value::Scalar(_)) { span } else { key_span.clone() };
        Ok(Node { key: key.to_owned(), key_at: self.origin(key_span), at: self.origin(span), value })
    }

    /// What stands in for the key of a list's item: its `[[header]]`, or its first character.
    fn opening(&self, item: &Spanned<DeValue<'_>>) -> Range<usize> {
        let span = item.span();
        let header = item.get_ref().is_table() && self.text.as_bytes().get(span.start) == Some(&b'[');
        if header { span } else { span.start..span.start + 1 }
    }
}

/// The line is quoted only if it plainly holds no secret: a header, or one of our own keys with its value.
fn syntax_fault(text: &str, error: &toml::de::Error, is_harmless: fn(&str) -> bool) -> Fault {
    let span = error.span().unwrap_or(0..0);
    let start = text.get(..span.start).and_then(|before| before.rfind('\n')).map_or(0, |newline| newline + 1);
    let line = text[start..].lines().next().unwrap_or("").trim();
    let ours = match line.split_once('=') {
        Some((key, value)) => is_harmless(key.trim().trim_matches(['"', '\''])) && !value.contains(['=', '#', '{']),
        None => line.starts_with('[') && !line.contains([' ', ':']),
    };
    let at = if ours { Origin::Span(span) } else { Origin::Offset(span.start) };
    at.fault(format!("not valid TOML: {}", error.message()))
        .help("a scenario has `key = value` lines under `[table]` headers; times and names go in quotes, as in \"30s\"")
}
