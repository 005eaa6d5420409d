mod overlay;
mod text;
mod what_if;

use std::io;
use std::path::Path;
use std::sync::Arc;

use trace::{Assignor, Protocol};

pub use overlay::{Given, Line};

use crate::document::{Node, Value};
use crate::error::{Checked, Error, Fault, Origin, Source, quote, suggest};
use crate::kafka::{self, refused_by, remote_name};
use crate::misplaced::{home_of, with_hint};
use crate::pool::POOL;
use crate::rate_csv::RateFiles;
use crate::scenario::TOP;
use crate::topic::TOPIC;
use crate::{Client, Scenario, assumed, broker_properties, keys, read};

/// A parsed scenario that has not been checked, and can still be changed. Cloning and checking one is cheap.
#[derive(Clone, Debug)]
pub struct Draft {
    source: Arc<Source>,
    pub(crate) root: Node,
    files: Arc<RateFiles>,
    notes: Vec<String>,
    /// The lines of the user's own files that values came from, once `[import]` has been read.
    imported: Option<Arc<Vec<Line>>>,
    file_notes: Vec<String>,
    /// The draft without the changes that made a what-if of its `[observed]`.
    as_observed: Option<Arc<Draft>>,
}

impl Scenario {
    /// Reads a scenario that names no other file.
    pub fn parse(file_name: &str, text: &str) -> Result<Self, Error> {
        Draft::parse(file_name, text)?.check()
    }
}

impl Draft {
    /// Parses a scenario that names no other file. `file_name` is for errors, and its stem is the scenario's name.
    pub fn parse(file_name: &str, text: &str) -> Result<Self, Error> {
        Self::parse_with(file_name, text, |_| Err(io::Error::other("this scenario is not in a folder")))
    }

    /// `loader` gives the text of each file that the scenario names, such as a CSV of rates.
    pub fn parse_with(
        file_name: &str,
        text: &str,
        loader: impl FnMut(&str) -> io::Result<String>,
    ) -> Result<Self, Error> {
        let source =
            Arc::new(Source { name: file_name.to_owned(), text: text.trim_start_matches('\u{feff}').to_owned() });
        let is_ours = |key: &str| home_of(key).is_some() || kafka::is_modelled(key);
        let mut root = Node::parse_file(&source.text, is_ours).map_err(|fault| source.error([fault]))?;
        flatten_properties(&mut root);
        let files = RateFiles::load(&root, loader).map_err(|fault| source.error([with_hint(fault)]))?;
        let (notes, imported, file_notes, as_observed) = Default::default();
        Ok(Self { source, root, files: Arc::new(files), notes, imported, file_notes, as_observed })
    }

    pub fn check(&self) -> Result<Scenario, Error> {
        let name = Path::new(&self.source.name).file_stem().unwrap_or_default().to_string_lossy();
        read::scenario(&name, &self.root, &self.files, &self.notes)
            .map_err(|faults| self.source.error(faults.into_iter().map(with_hint)))
    }

    /// Sets a value, written as in a scenario but with the quotes optional. [`Draft::check`] judges it.
    ///
    /// The key is a consumer property, which then holds for every pool and rollout; a broker property; a path such as
    /// `consumers.worker.count` or `events.0.for`; or a key such as `rate`, for every topic or pool. A consumer
    /// property that is set to `null` is taken out. What is set leaves the list of `assumed` values.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), Error> {
        self.set_by("--set", key, value)
    }

    /// As [`Draft::set`], for a value that came with `--vary`.
    pub fn vary(&mut self, key: &str, value: &str) -> Result<(), Error> {
        self.set_by("--vary", key, value)
    }

    /// Whether setting one of these keys can undo the other.
    pub fn overlap(&self, one: &str, other: &str) -> bool {
        const MARK: &str = "\0";
        fn is_marked(node: &Node) -> bool {
            matches!(&node.value, Value::Scalar(text) if text == MARK) || node.children().iter().any(is_marked)
        }
        [(one, other), (other, one)].into_iter().any(|(first, second)| {
            let mut draft = self.clone();
            draft.set(first, MARK).and_then(|()| draft.set(second, "")).is_ok() && !is_marked(&draft.root)
        })
    }

    fn set_by(&mut self, flag: &str, key: &str, value: &str) -> Result<(), Error> {
        let (key, value) = (key.trim(), value.trim());
        let at = Origin::Outside(format!("{flag} {}", key.chars().take(200).collect::<String>()).into());
        if value == "null" && kafka::is_consumer_property(key) {
            return self.unset(key);
        }
        let parsed = value.starts_with(['[', '{', '"', '\'']).then(|| Node::parse_value(value, &at)).flatten();
        let value = parsed.map_or_else(|| Value::Scalar(value.to_owned()), |node| node.value);
        self.change(key, Some(value), &at).map_err(|fault| self.source.error([fault]))
    }

    /// Takes a key out, so that it has its default. The key is as for [`Draft::set`].
    pub fn unset(&mut self, key: &str) -> Result<(), Error> {
        self.change(key, None, &Origin::Outside(key.into())).map_err(|fault| self.source.error([fault]))
    }

    /// Gives every pool this assignor and its protocol, rollouts included, and drops what that protocol refuses.
    pub fn set_assignor(&mut self, assignor: Assignor) {
        self.depart_from_observed();
        let chosen = match assignor.protocol() {
            Protocol::Classic => {
                [("group.protocol", "classic".into()), ("partition.assignment.strategy", assignor.to_string())]
            }
            Protocol::Consumer => {
                [("group.protocol", "consumer".into()), ("group.remote.assignor", remote_name(assignor).into())]
            }
        };
        let (protocol, mut dropped) = (&chosen[0].1, Vec::new());
        for_each_config(&mut self.root, |config| {
            dropped
                .extend(refused_by(assignor.protocol()).iter().copied().filter(|name| config.remove(name).is_some()));
        });
        dropped.sort();
        dropped.dedup();
        if !dropped.is_empty() {
            self.notes.push(format!("Dropped under the {protocol} protocol, which refuses {}.", dropped.join(", ")));
        }
        let at = Origin::Outside(format!("--assignor {assignor}").into());
        for (name, value) in chosen {
            self.set_property(name, Some(Value::Scalar(value)), &at);
        }
    }

    /// Gives each member that has no instance id its own name as one.
    pub fn make_static(&mut self) {
        self.depart_from_observed();
        let (name, at) = ("group.instance.id", Origin::Outside("--static".into()));
        let config = self.root.entry("config", &at);
        if config.is_table() && config.get(name).is_none() {
            put(config, name, Some(Value::Scalar("{member}".to_owned())), &at);
        }
    }

    /// Takes out all events, and puts in the `[[events]]` of this TOML text, with anything else that it has.
    pub fn replace_events(&mut self, text: &str) -> Result<(), Error> {
        self.root.remove("events");
        self.merge(text)
    }

    /// Lays this TOML text over the scenario, table by table: `[members.NAME]` tables, for instance.
    pub fn merge(&mut self, text: &str) -> Result<(), Error> {
        let at = Origin::Outside(format!("added to {}", self.source.name).into());
        let mut other = Node::parse(text, &at).map_err(|fault| self.source.error([fault]))?;
        flatten_properties(&mut other);
        self.root.merge(other);
        Ok(())
    }

    fn change(&mut self, key: &str, value: Option<Value>, at: &Origin) -> Checked<()> {
        self.follow_observed(key, &value, at);
        let (head, rest) = key.split_once('.').unwrap_or((key, ""));
        let within =
            [("topics", &TOPIC.keys), ("consumers", &POOL.keys)].into_iter().find(|(_, keys)| keys::has(keys, head));
        if head == "config" && !rest.is_empty() && !kafka::is_consumer_property(key) {
            self.set_property(rest, value, at);
        } else if kafka::is_consumer_property(key) {
            self.set_property(key, value, at);
        } else if kafka::is_broker_property(key) {
            set_path(&mut self.root, &format!("broker.{key}"), value, at)?;
            assumed::strike(&mut self.root, key);
        } else if keys::has(&TOP.keys, head) {
            set_path(&mut self.root, key, value, at)?;
            assumed::strike(&mut self.root, key);
        } else if let Some((section, _)) = within {
            // A pool that runs in another has that one's processes, and so nothing to say about them.
            let is_of_processes = ["count", "kubernetes", "autoscale"].contains(&head);
            let tables = self.root.entry(section, at).children_mut().iter_mut();
            let mut paths = Vec::new();
            for table in tables.filter(|table| !is_of_processes || table.get("runs_in").is_none()) {
                set_path(table, key, value.clone(), at)?;
                paths.push(format!("{section}.{}.{key}", table.key));
            }
            paths.iter().for_each(|path| assumed::strike(&mut self.root, path));
        } else {
            return Err(self.unknown_key(key, at));
        }
        flatten_properties(&mut self.root);
        Ok(())
    }

    fn set_property(&mut self, name: &str, value: Option<Value>, at: &Origin) {
        for_each_config(&mut self.root, |config| _ = config.remove(name));
        assumed::strike(&mut self.root, name);
        let auto = value.clone().and_then(|value| Node::new(name, at, value).flag().ok());
        for pool in self.root.get_mut("consumers").map(Node::children_mut).unwrap_or_default() {
            // A pool's `commit` would decide over this property.
            if name == "enable.auto.commit"
                && pool.get("commit").is_some_and(|commit| auto == Some(!commit.says(&["auto"])))
            {
                pool.remove("commit");
            }
        }
        put(self.root.entry("config", at), name, value, at);
    }

    fn unknown_key(&self, key: &str, at: &Origin) -> Fault {
        let sections = [&TOP.keys, &TOPIC.keys, &POOL.keys].into_iter().flatten().map(|key| key.name);
        let properties = [Client::Java, Client::Librdkafka].into_iter().flat_map(Client::names);
        let known =
            properties.chain(broker_properties().iter().map(|definition| definition.name)).chain(sections.clone());
        let (head, rest) = key.split_once('.').unwrap_or((key, ""));
        let home = ["topics", "consumers"]
            .into_iter()
            .find(|section| self.root.get(section).is_some_and(|all| all.get(head).is_some()));
        let near = suggest(key, known).map(str::to_owned).or_else(|| Some(format!("{}.{key}", home?)));
        let near = near.or_else(|| Some(format!("{}.{rest}", suggest(head, sections)?)));
        at.fault(format!("unknown key {}", quote(key))).help(match near {
            Some(near) => format!("did you mean {}?", quote(&near)),
            None => "give a Kafka property, or a path such as consumers.worker.count or events.0.for".to_owned(),
        })
    }
}

fn put(table: &mut Node, key: &str, value: Option<Value>, at: &Origin) {
    table.remove(key);
    if let Some(value) = value {
        *table.entry(key, at) = Node::new(key, at, value);
    }
}

fn set_path(root: &mut Node, path: &str, value: Option<Value>, at: &Origin) -> Checked<()> {
    if path.matches('.').count() > 80 {
        return Err(at.fault("the path is nested too deeply"));
    }
    let (mut node, mut rest, mut depth) = (root, path, 0);
    loop {
        let (head, tail) = rest.split_once('.').unwrap_or((rest, ""));
        if let Value::List(items) = &node.value {
            let index = head.parse().ok().filter(|&index: &usize| index < items.len()).ok_or_else(|| {
                let fault = at.fault(format!("{} has no entry {}", quote(&node.key), quote(head)));
                fault.help(format!("it has {}, numbered from 0", items.len()))
            })?;
            (node, rest) = (&mut node.children_mut()[index], tail);
            if rest.is_empty() {
                *node =
                    Node::new(&node.key, at, value.ok_or_else(|| at.fault("an entry of a list cannot be taken out"))?);
                return Ok(());
            }
        } else {
            // The names of topics and pools may have dots in them, and those of properties do.
            let leads =
                |name: &&str| rest.strip_prefix(name).is_some_and(|tail| tail.is_empty() || tail.starts_with('.'));
            let names = node.children().iter().map(|entry| entry.key.as_str());
            let section = if depth == 1 { node.key.as_str() } else { "" };
            let length = match names.clone().filter(leads).map(str::len).max() {
                _ if matches!(section, "config" | "broker") || depth != 2 && node.key == "config" && depth > 0 => {
                    rest.len()
                }
                Some(length) => length,
                None if section == "topics" && !tail.is_empty() => return Err(at.unknown("topic", head, names)),
                None if section == "consumers" && !tail.is_empty() => return Err(at.unknown("pool", head, names)),
                None if section == "events" => {
                    return Err(at.fault("the scenario has no events").help("add [[events]] to the file"));
                }
                None => head.len(),
            };
            let Some(tail) = rest.get(length + 1..) else {
                put(node, rest, value, at);
                return Ok(());
            };
            if value.is_none() && node.get(&rest[..length]).is_none() {
                return Ok(());
            }
            (node, rest) = (node.entry(&rest[..length], at), tail);
        }
        depth += 1;
    }
}

/// Visits `[config]`, each pool's `config` and each rollout's.
fn for_each_config(root: &mut Node, mut visit: impl FnMut(&mut Node)) {
    for section in root.children_mut() {
        match section.key.as_str() {
            "config" => visit(section),
            "consumers" | "events" => {
                section.children_mut().iter_mut().filter_map(|table| table.get_mut("config")).for_each(&mut visit);
            }
            _ => {}
        }
    }
}

fn flatten_properties(root: &mut Node) {
    for_each_config(root, Node::flatten);
    root.get_mut("broker").map(Node::flatten);
}
