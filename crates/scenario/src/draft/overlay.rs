//! A scenario laid over an imported one. Each value remembers the line of the user's file that gave it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::{Draft, flatten_properties};
use crate::assumed::{self, leads_to};
use crate::document::{Node, Value};
use crate::error::{Checked, Error, Origin, printable};
use crate::import::{self, IMPORT, Import};
use crate::keys::Shape;
use crate::misplaced::with_hint;
use crate::pool::POOL;

/// A line of one of the user's files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    pub file: String,
    /// Counted from 1.
    pub number: u64,
}

/// A value, and the line that gave it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Given {
    /// As [`Draft::set`] takes it.
    pub key: String,
    pub value: String,
    pub line: Line,
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", printable(&self.file), self.number)
    }
}

impl Draft {
    /// The `[import]` table. A draft that has one can be checked only after [`Draft::lay_over`].
    pub fn import(&self) -> Result<Option<Import>, Error> {
        let table = self.root.optional(import::KEY, |table| IMPORT.read_whole(Import::default(), table, &()));
        table.map_err(|fault| self.source.error([with_hint(fault)]))
    }

    /// An error at this key of `[import]`, or at the item of its list that says `item`.
    pub fn import_error(&self, key: &str, item: Option<&str>, message: String, help: Option<String>) -> Error {
        let table = self.root.get(import::KEY).unwrap_or(&self.root);
        let value = table.get(key).unwrap_or(table);
        let item = value.children().iter().find(|one| item.is_some() && one.text().ok() == item);
        self.source.error([help.into_iter().fold(item.unwrap_or(value).at.fault(message), |fault, it| fault.help(it))])
    }

    /// Puts the scenario that `[import]` gave under this one. `lines` has the source of each value, by its key.
    pub fn lay_over(&mut self, imported: &str, lines: BTreeMap<String, Line>) -> Result<(), Error> {
        let at = self.root.remove(import::KEY).map_or(Origin::Whole, |table| table.at);
        let laid = Node::parse(imported, &at).and_then(|mut base| {
            flatten_properties(&mut base);
            trace_back(&mut base, "", &lines);
            check_names(&self.root, &base)?;
            Ok(base)
        });
        let base = Node { at: Origin::Whole, ..laid.map_err(|fault| self.source.error([fault]))? };
        let mut own = std::mem::replace(&mut self.root, base);
        let own_guesses = own.remove(assumed::KEY);
        self.imported = Some(Arc::new(lines.into_values().collect()));
        self.note_hidden_by(&own);
        self.make_way_for(&own);
        self.root.merge(own);
        if let Some(own) = own_guesses {
            let all = self.root.or(assumed::KEY, Vec::new(), Node::items).and_then(|all| Ok([all, own.items()?]));
            let value = Value::List(all.map_err(|fault| self.source.error([fault]))?.concat());
            *self.root.entry(assumed::KEY, &at) = Node { value, ..own.clone() };
        }
        Ok(())
    }

    /// The path of each value that the scenario has.
    pub fn paths(&self) -> Vec<String> {
        values(&self.root).into_iter().map(|(path, _)| path).collect()
    }

    /// The lines of the imported files that the scenario's own values override, and the warnings about those files.
    pub fn file_notes(&self) -> &[String] {
        &self.file_notes
    }

    /// Records that the scenario's value at `path` overrides `what`, which is on this line of an imported file.
    pub fn hide(&mut self, what: &str, line: &Line, path: &str) {
        let scenario = printable(&self.source.name);
        self.file_notes.push(format!("{what} ({line}) is not played: {scenario} overrides it with {path}."));
    }

    fn note_hidden_by(&mut self, own: &Node) {
        let own = values(own);
        let hider = |(path, node): (String, &Node)| {
            // `[config]` and a pool's `config` each win over the other when it is imported.
            let is_same_property = |own: &str| {
                property_of(own).is_some_and(|name| property_of(&path) == Some(name))
                    && [own, &path].iter().any(|one| one.starts_with("config."))
            };
            let (by, _) =
                own.iter().find(|(own, _)| leads_to(own, &path) || leads_to(&path, own) || is_same_property(own))?;
            Some((self.given((path, node))?, by))
        };
        let imported = values(&self.root).into_iter().filter(|(_, node)| matches!(node.at, Origin::Outside(_)));
        for (Given { key, value, line }, by) in Vec::from_iter(imported.filter_map(hider)) {
            self.hide(&format!("{key} = {value}"), &line, by);
        }
    }

    /// Adds what the user should know about how the scenario was read.
    pub fn note(&mut self, note: String) {
        self.notes.push(note);
    }

    /// As [`Draft::note`], for a warning about the imported files.
    pub fn warn_of_file(&mut self, warning: String) {
        self.file_notes.push(warning.clone());
        self.note(warning);
    }

    /// The Kafka properties that the imported files set.
    pub fn imported_properties(&self) -> Vec<Given> {
        let is_imported = |(_, node): &(String, &Node)| matches!(node.at, Origin::Outside(_));
        let given = values(&self.root).into_iter().filter(is_imported).filter_map(|it| self.given(it));
        given.filter(|given| crate::kafka::is_modelled(&given.key)).collect()
    }

    /// The lines whose values would give way if this key were set. Empty unless the scenario has `[import]`.
    pub fn replaced_by(&self, key: &str) -> Vec<Given> {
        let Some(mut changed) = self.imported.as_ref().map(|_| self.clone()) else { return Vec::new() };
        if changed.set(key, "").is_err() {
            return Vec::new();
        }
        let kept = values(&changed.root);
        let is_gone = |(path, node): &(String, &Node)| !kept.iter().any(|new| new.0 == *path && new.1.at == node.at);
        values(&self.root).into_iter().filter(is_gone).filter_map(|it| self.given(it)).collect()
    }

    fn given(&self, (path, node): (String, &Node)) -> Option<Given> {
        let line = match &node.at {
            Origin::Outside(place) => self.imported.as_ref()?.iter().find(|line| line.to_string() == **place)?.clone(),
            // What import assumed, or took from its flags, stands at the table's header.
            Origin::Span(_) if node.at == node.key_at && node.text().is_ok() => return None,
            Origin::Span(span) => {
                let number = self.source.text[..span.start].matches('\n').count() as u64 + 1;
                Line { file: self.source.name.clone(), number }
            }
            Origin::Whole | Origin::Offset(_) => return None,
        };
        let items = if node.text().is_ok() { std::slice::from_ref(node) } else { node.children() };
        let value = items.iter().map(Node::text).collect::<Checked<Vec<_>>>().ok()?.join(",");
        let key = property_of(&path).unwrap_or(&path).to_owned();
        crate::is_read(&key).then_some(Given { key, value, line })
    }

    /// Takes out what would otherwise win over the scenario's own values, or mix with them.
    fn make_way_for(&mut self, own: &Node) {
        for property in own.get("config").map(Node::children).unwrap_or_default() {
            self.set_property(&property.key, Some(property.value.clone()), &property.at);
        }
        for pool in own.get("consumers").map(Node::children).unwrap_or_default() {
            let Some(base) = self.root.get_mut("consumers").and_then(|all| all.get_mut(&pool.key)) else { continue };
            let lengths = POOL.keys.iter().filter(|key| matches!(key.shape, Shape::Distribution));
            lengths.filter(|key| pool.get(key.name).is_some()).for_each(|key| _ = base.remove(key.name));
        }
        values(own).iter().for_each(|(path, _)| assumed::strike(&mut self.root, path));
    }
}

/// A table with a new name is more likely a slip than a pool or a topic that lacks its size.
fn check_names(own: &Node, base: &Node) -> Checked<()> {
    for (section, kind, sizes) in
        [("topics", "topic", &["partitions"][..]), ("consumers", "pool", &["count", "runs_in"])]
    {
        let [tables, known] = [own, base].map(|root| root.get(section).map(Node::children).unwrap_or_default());
        let is_stray = |table: &&Node| {
            known.iter().all(|known| known.key != table.key) && sizes.iter().all(|size| table.get(size).is_none())
        };
        if let Some(stray) = tables.iter().find(is_stray) {
            return Err(stray.key_at.unknown(kind, &stray.key, known.iter().map(|known| known.key.as_str())));
        }
    }
    Ok(())
}

fn trace_back(node: &mut Node, path: &str, lines: &BTreeMap<String, Line>) {
    let own = lines.get(path).or_else(|| lines.get(property_of(path)?));
    let outer = || lines.iter().find(|(key, _)| !node.is_table() && leads_to(key, path)).map(|(_, line)| line);
    if let Some(line) = own.or_else(outer) {
        let at = Origin::Outside(line.to_string().into());
        (node.key_at, node.at) = (at.clone(), at);
    }
    let is_table = node.is_table();
    for (index, child) in node.children_mut().iter_mut().enumerate() {
        let path = within(path, &if is_table { child.key.clone() } else { index.to_string() });
        trace_back(child, &path, lines);
    }
}

/// Each value that is no table, with its path.
fn values(root: &Node) -> Vec<(String, &Node)> {
    let tops = root.children().iter().rev().filter(|top| top.key != assumed::KEY);
    let (mut found, mut pending) = (Vec::new(), Vec::from_iter(tops.map(|top| (top.key.clone(), top))));
    while let Some((path, node)) = pending.pop() {
        match &node.value {
            Value::Table(entries) => pending.extend(entries.iter().rev().map(|it| (within(&path, &it.key), it))),
            _ => found.push((path, node)),
        }
    }
    found
}

fn within(path: &str, key: &str) -> String {
    if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") }
}

/// The name of the Kafka property at this path, in `[config]`, `[broker]` or a pool's `config`.
fn property_of(path: &str) -> Option<&str> {
    let in_pool = path.strip_prefix("consumers.").and_then(|rest| rest.split_once(".config."));
    in_pool.map(|(_, name)| name).or(Some(assumed::short(path)).filter(|name| *name != path))
}
