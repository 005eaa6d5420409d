//! `[import]`: the user's own files that a scenario is laid over, and the flags to read them with.

use std::ops::RangeInclusive;

use toml_edit::Item;

use crate::document::{Node, Value};
use crate::error::Checked;
use crate::format::{Format, flag, text, whole};
use crate::keys::Shape;
use crate::table::table;
use crate::{Client, limits};

pub(crate) const KEY: &str = "import";

/// Each number is for the named topic, or else for every topic.
type ForTopics<T> = Vec<(Option<String>, T)>;

table! {
    /// Times are in microseconds.
    pub struct Import {}
    static IMPORT: Table<Import> {
        /// Settings, manifests and logs, read afresh at each run. Paths start at this file's folder.
        files: Vec<String> = Vec::new() => unwritten(Shape::Names, files), required("[\"application.yml\"]");
        /// What `check` lists as left out and `--strict` may pass: each key, or its last parts.
        accept: Vec<String> = Vec::new() => unwritten(Shape::Names, names);
        /// The consumer group, if the files have several.
        group: Option<String> = None => text().optional();
        /// The Spring profiles, if not those that the files make active; or the .NET environment.
        profile: Option<String> = None => unwritten(Shape::Names, |node| Ok(Some(names(node)?.join(","))));
        /// The Deployment or StatefulSet, if the group does not tell which.
        workload: Option<String> = None => text().optional();
        /// Records a second in each topic, or a table of topics.
        rate: ForTopics<f64> = Vec::new() =>
            unwritten(Shape::Numbers, |node| for_topics(node, |rate| rate.number(0.0..=limits::RATE)));
        /// Partitions of each topic, or a table of topics.
        partitions: ForTopics<u32> = Vec::new() =>
            unwritten(Shape::Numbers, |node| for_topics(node, |count| count.whole(PARTITIONS)));
        /// The work for each record.
        process_time: Option<f64> = None => micros();
        /// From the start of the process until its consumer starts.
        startup_time: Option<f64> = None => micros();
        /// How long the application takes to stop.
        shutdown_time: Option<f64> = None => micros();
        /// Members of the group, or on Kubernetes pods.
        consumers: Option<u32> = None => whole(0..=limits::MEMBERS).optional();
        /// The client library.
        client: Option<Client> = None => unwritten(Shape::Text, client);
        /// Which series of the measurements count, such as `cluster="eu"`.
        selector: Option<String> = None => text().optional();
        /// Replay the logs and measurements from this time on, written as the logs write it, or else in UTC.
        since: Option<String> = None => text().optional();
        /// Read them up to this time.
        until: Option<String> = None => text().optional();
        /// Take the group's shape and settings from the logs, but not their events.
        no_replay: bool = false => flag();
    }
}

const PARTITIONS: RangeInclusive<u32> = 1..=limits::PARTITIONS;

/// A scenario that is written back has the files' values in it, and no `[import]`.
fn unwritten<V: 'static>(shape: Shape, read: fn(&Node) -> Checked<V>) -> Format<V> {
    Format::new(shape, read, |_| Item::None)
}

fn micros() -> Format<Option<f64>> {
    unwritten(Shape::Time, Node::micros).optional()
}

fn names(node: &Node) -> Checked<Vec<String>> {
    node.items()?.iter().map(|name| name.text().map(str::to_owned)).collect()
}

fn files(node: &Node) -> Checked<Vec<String>> {
    let files = names(node)?;
    if files.is_empty() {
        Err(node.fault("is empty").help("name a file, such as \"application.yml\""))
    } else {
        Ok(files)
    }
}

fn client(node: &Node) -> Checked<Option<Client>> {
    let (text, names) = (node.text()?, Client::ALL.map(|client| client.to_string()));
    let index = names.iter().position(|name| name.eq_ignore_ascii_case(text));
    let index = index.ok_or_else(|| node.at.unknown("client", text, names.iter().map(String::as_str)))?;
    Ok(Some(Client::ALL[index]))
}

/// A number, a table of topics, or what the flag takes: `["40", "refunds=2"]`.
fn for_topics<T>(node: &Node, read: fn(&Node) -> Checked<T>) -> Checked<ForTopics<T>> {
    if node.is_table() {
        let mut table = node.clone();
        table.flatten();
        return table.children().iter().map(|entry| Ok((Some(entry.key.clone()), read(entry)?))).collect();
    }
    let one = |item: &Node| {
        let text = item.text()?;
        let (topic, number) = text.split_once('=').map_or((None, text), |(topic, rest)| (Some(topic.trim()), rest));
        let number = Node::new(&item.key, &item.at, Value::Scalar(number.trim_end_matches("/s").to_owned()));
        Ok((topic.map(str::to_owned), read(&number)?))
    };
    if node.text().is_ok() { one(node).map(|one| vec![one]) } else { node.items()?.iter().map(one).collect() }
}
