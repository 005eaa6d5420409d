//! A draft as text again, for an editor.

use toml_edit::{Array, ArrayOfTables, DocumentMut, InlineTable, Item, Table, TableLike};

use super::{Draft, flatten_properties};
use crate::document::{Node, Value};
use crate::error::{Error, Origin};
use crate::{secrets, write};

const EVENTS: &str = "events";

impl Draft {
    /// The file with the changes made. The rest stays as it was written, comments too.
    pub fn text(&self) -> String {
        let mut read = Node::parse(&self.source.text, &Origin::Whole).expect("it was read before");
        flatten_properties(&mut read);
        let mut document: DocumentMut = self.source.text.parse().expect("it was read before");
        patch_table(document.as_table_mut(), &read, &self.root, true);
        document.to_string()
    }

    /// What the model reads and nothing else, since a comment or another property may hold a secret.
    pub fn text_to_share(&self) -> String {
        let entries = self.root.children().iter().filter_map(|entry| secrets::read_part(&entry.key, entry));
        DocumentMut::from(entries.map(|entry| (entry.key.clone(), item(&entry, true))).collect::<Table>()).to_string()
    }

    /// Each event's keys, with their values as [`Draft::set`] takes them.
    pub fn events(&self) -> Vec<Vec<(String, String)>> {
        let field = |field: &Node| match &field.value {
            Value::Scalar(text) => (field.key.clone(), text.clone()),
            _ => (field.key.clone(), value(field).to_string()),
        };
        let events = self.root.get(EVENTS).map_or(&[][..], Node::children);
        events.iter().map(|event| event.children().iter().map(field).collect()).collect()
    }

    /// Adds an event with these keys and plain values.
    pub fn add_event(&mut self, fields: &[(&str, String)]) {
        self.depart_from_observed();
        let at = &Origin::Whole;
        let fields = fields.iter().map(|(key, text)| Node::new(key, at, Value::Scalar(text.clone())));
        let events = self.root.entry(EVENTS, at);
        let added = Node::new(EVENTS, at, Value::Table(fields.collect()));
        events.value = Value::List(events.children().iter().cloned().chain([added]).collect());
    }

    pub fn remove_event(&mut self, index: usize) -> Result<(), Error> {
        self.depart_from_observed();
        match self.root.get_mut(EVENTS).map(|events| &mut events.value) {
            Some(Value::List(events)) if index < events.len() => {
                events.remove(index);
                Ok(())
            }
            _ => Err(self.source.error([Origin::Whole.fault("the scenario has no such event")])),
        }
    }
}

fn is_same(one: &Node, other: &Node) -> bool {
    match (&one.value, &other.value) {
        (Value::Scalar(one), Value::Scalar(other)) => one == other,
        (Value::List(items), Value::List(others)) | (Value::Table(items), Value::Table(others)) => {
            let is_alike =
                |(item, other): (&Node, &Node)| (!one.is_table() || item.key == other.key) && is_same(item, other);
            items.len() == others.len() && items.iter().zip(others).all(is_alike)
        }
        _ => false,
    }
}

/// `old` is what `table` reads as. In the file's own top table, new tables get `[headers]`.
fn patch_table(table: &mut dyn TableLike, old: &Node, new: &Node, is_top: bool) {
    for gone in old.children().iter().filter(|entry| new.get(&entry.key).is_none()) {
        remove(table, &gone.key);
    }
    for entry in new.children() {
        match old.get(&entry.key).zip(find(table, &entry.key)) {
            Some((before, _)) if is_same(before, entry) => {}
            Some((before, Item::Value(written))) => patch_value(written, before, entry),
            Some((before, Item::Table(inner))) if entry.is_table() => patch_table(inner, before, entry, false),
            Some((before, Item::ArrayOfTables(tables))) if entry.children().iter().all(Node::is_table) => {
                let (kept, gone) = compared(before, entry);
                gone.rev().for_each(|index| _ = tables.remove(index));
                (tables.iter_mut().zip(kept).zip(entry.children()))
                    .for_each(|((inner, before), now)| patch_table(inner, before, now, false));
                tables.extend(entry.children()[tables.len()..].iter().map(header_table));
            }
            Some((_, other)) => *other = item(entry, is_top),
            None => _ = table.insert(&entry.key, item(entry, is_top)),
        }
    }
}

fn patch_value(written: &mut toml_edit::Value, old: &Node, new: &Node) {
    match (&mut *written, &new.value) {
        _ if is_same(old, new) => {}
        (toml_edit::Value::InlineTable(table), Value::Table(_)) => {
            patch_table(table, old, new, false);
            table.fmt();
        }
        (toml_edit::Value::Array(list), Value::List(items)) => {
            let (kept, gone) = compared(old, new);
            gone.rev().for_each(|index| _ = list.remove(index));
            list.iter_mut().zip(kept).zip(items).for_each(|((item, before), now)| patch_value(item, before, now));
            list.extend(items[list.len()..].iter().map(value));
        }
        _ => {
            let mut decor = written.decor().clone();
            // A comment beside a value is about that value, such as the line of the file that it is from.
            let comment = decor.suffix().and_then(|suffix| suffix.as_str()?.split_once("# "));
            if let (Some((space, words)), Value::Scalar(before)) = (comment, &old.value)
                && !words.starts_with("was ")
            {
                decor.set_suffix(format!("{space}# was {}: {words}", crate::error::printable(before)));
            }
            *written = value(new);
            *written.decor_mut() = decor;
        }
    }
}

/// The items of the old list that stay, and the places of those that go: the first that differ, if the new is shorter.
fn compared<'a>(old: &'a Node, new: &Node) -> (impl Iterator<Item = &'a Node>, std::ops::Range<usize>) {
    let (old, new) = (old.children(), new.children());
    let same = old.iter().zip(new).take_while(|(one, other)| is_same(one, other)).count();
    let gone = same..same + old.len().saturating_sub(new.len());
    (old[..gone.start].iter().chain(&old[gone.end..]), gone)
}

/// The first part of a property's name, where it was written without quotes and so is a table.
fn head<'a>(table: &dyn TableLike, key: &'a str) -> Option<(&'a str, &'a str)> {
    let mut splits = key.match_indices('.').map(|(dot, _)| (&key[..dot], &key[dot + 1..]));
    let has = |inner: &dyn TableLike, rest| inner.contains_key(rest) || head(inner, rest).is_some();
    splits.find(|&(first, rest)| table.get(first).and_then(Item::as_table_like).is_some_and(|inner| has(inner, rest)))
}

fn find<'a>(table: &'a mut dyn TableLike, key: &str) -> Option<&'a mut Item> {
    match head(table, key) {
        Some((first, rest)) => find(table.get_mut(first)?.as_table_like_mut()?, rest),
        None if table.contains_key(key) => table.get_mut(key),
        None => None,
    }
}

fn remove(table: &mut dyn TableLike, key: &str) -> Option<Item> {
    let Some((first, rest)) = head(table, key) else { return table.remove(key) };
    let inner = table.get_mut(first)?.as_table_like_mut()?;
    remove(inner, rest);
    if inner.is_empty() { table.remove(first) } else { None }
}

fn item(node: &Node, is_top: bool) -> Item {
    match &node.value {
        Value::Table(entries) if is_top && matches!(&*node.key, "topics" | "consumers" | "members") => {
            write::named(entries.iter().map(|entry| (&entry.key, header_table(entry)))).map_or(Item::None, Item::from)
        }
        Value::Table(_) if is_top => header_table(node).into(),
        Value::List(items) if is_top && node.key == EVENTS => {
            ArrayOfTables::from_iter(items.iter().map(header_table)).into()
        }
        _ => value(node).into(),
    }
}

fn header_table(node: &Node) -> Table {
    node.children().iter().map(|entry| (&entry.key, value(entry))).collect()
}

fn value(node: &Node) -> toml_edit::Value {
    match &node.value {
        Value::Scalar(text) => write::scalar(text),
        Value::List(items) => Array::from_iter(items.iter().map(value)).into(),
        Value::Table(entries) => InlineTable::from_iter(entries.iter().map(|entry| (&entry.key, value(entry)))).into(),
    }
}
