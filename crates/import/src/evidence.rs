//! What the files say about one consumer application, and where they say it.
//!
//! Only known keys with checked values get here, so nothing that is made from an [`Evidence`] can hold a secret.

use std::collections::BTreeMap;
use std::fmt;

use toml::Value;
use trace::{Protocol, Version};

use crate::Origin;
use crate::account::Account;
use crate::history::History;
use crate::listener::Listener;
use crate::measured::Measured;

/// Something that the user should know about their files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub severity: Severity,
    pub origin: Option<Origin>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The real client or broker would not accept this. The scenario goes without it.
    Refused,
    /// A setting has no effect or could not be read, or the files disagree.
    Warning,
    Info,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Refused => "refused",
            Self::Warning => "warning",
            Self::Info => "note",
        })
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.origin {
            Some(origin) => write!(f, "{origin}: {}", self.text),
            None => f.write_str(&self.text),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Evidence {
    pub group: Option<(String, Origin)>,
    /// The name of the Deployment or StatefulSet.
    pub workload: Option<String>,
    /// The facts, in rising order of precedence, and at most one for each key and file.
    pub facts: Vec<Fact>,
    pub topics: BTreeMap<String, Topic>,
    pub history: History,
    pub notes: Vec<Note>,
    pub account: Account,
    pub listeners: Vec<Listener>,
    pub measured: Option<Measured>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    Client,
    Version,
    Replicas,
    /// Consumers in each process.
    Concurrency,
    Members,
    StaticMembers,
    /// The partitions of a topic whose name is not known.
    Partitions,
    /// The assignor that the running group had chosen.
    Assignor,
    /// What the group is, if no consumer group.
    OtherKind,
    /// The rest are keys of the scenario's tables.
    Config(&'static str),
    Broker(&'static str),
    Pool(&'static str),
    Errors(&'static str),
    Kubernetes(&'static str),
    Autoscale(&'static str),
}

impl Key {
    /// Whether the scenario has a line for it.
    pub fn is_a_row(self) -> bool {
        matches!(
            self,
            Self::Config(_)
                | Self::Broker(_)
                | Self::Pool(_)
                | Self::Errors(_)
                | Self::Kubernetes(_)
                | Self::Autoscale(_)
        )
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::Client => "the client",
            Self::Version => "the client's version",
            Self::Replicas => "replicas",
            Self::Concurrency => "concurrency",
            Self::Members => "the number of members",
            Self::StaticMembers => "the number of static members",
            Self::Partitions => "the number of partitions",
            Self::Assignor => "the assignor",
            Self::OtherKind => "the kind of group",
            Self::Config(name) | Self::Broker(name) | Self::Pool(name) => name,
            Self::Errors(name) | Self::Kubernetes(name) | Self::Autoscale(name) => name,
        })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Fact {
    pub key: Key,
    pub value: Result<Value, Unusable>,
    pub origin: Origin,
    pub trust: Trust,
    /// What to add to the comment beside the value.
    pub remark: String,
}

/// Why a setting cannot be used. The text follows the setting's name in a sentence.
#[derive(Clone, Debug)]
pub(crate) struct Unusable(pub Severity, pub String);

/// Which file wins when two disagree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Trust {
    /// Inferred from a hint. Any other fact replaces it without a warning.
    Guess,
    File,
    /// A manifest or a container's environment.
    Deployed,
    /// Seen in the running group.
    Observed,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Topic {
    pub origin: Origin,
    /// One more than the highest partition seen.
    pub partitions: u32,
    /// The file shows all of the topic's partitions.
    pub complete: bool,
    pub lag: Option<(Lag, Origin)>,
    pub never_committed: Vec<u32>,
    /// The group has offsets for it, and none of its members reads it.
    pub abandoned: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Lag {
    pub total: i64,
    /// By partition, as far as there is any and a line of a scenario can hold it.
    each: Vec<i64>,
}

impl Lag {
    const MOST_LISTED: usize = 256;

    pub fn add(&mut self, partition: u32, records: i64) {
        let (number, records) = (partition as usize, records.max(0));
        self.total = self.total.saturating_add(records);
        if records > 0 && number < Self::MOST_LISTED {
            self.each.resize(self.each.len().max(number + 1), 0);
            self.each[number] = self.each[number].saturating_add(records);
        }
    }

    /// For a topic with so many partitions: a list if that has it all, or else the total.
    pub fn backlog(&self, partitions: u32) -> Value {
        let listed = self.each.iter().fold(0, |sum, &records| records.saturating_add(sum));
        if listed == self.total && self.each.len() <= partitions as usize {
            self.each.clone().into()
        } else {
            self.total.into()
        }
    }
}

impl Evidence {
    pub fn set(&mut self, key: Key, value: impl Into<Value>, origin: &Origin, trust: Trust) -> &mut Fact {
        self.set_checked(key, Ok(value.into()), origin, trust)
    }

    pub fn set_checked(
        &mut self,
        key: Key,
        value: Result<Value, Unusable>,
        origin: &Origin,
        trust: Trust,
    ) -> &mut Fact {
        self.push(Fact { key, value, origin: origin.clone(), trust, remark: String::new() })
    }

    fn push(&mut self, fact: Fact) -> &mut Fact {
        let replaces =
            |old: &Fact| old.key == fact.key && old.origin.file == fact.origin.file && old.trust == fact.trust;
        self.facts.retain(|old| !replaces(old));
        self.facts.push_mut(fact)
    }

    /// The usable fact that wins.
    pub fn fact(&self, key: Key) -> Option<&Fact> {
        self.facts.iter().filter(|fact| fact.key == key && fact.value.is_ok()).max_by_key(|fact| fact.trust)
    }

    pub fn value(&self, key: Key) -> Option<&Value> {
        self.fact(key)?.value.as_ref().ok()
    }

    pub fn number(&self, key: Key) -> Option<i64> {
        self.value(key)?.as_integer()
    }

    pub fn text(&self, key: Key) -> Option<&str> {
        self.value(key)?.as_str()
    }

    pub fn protocol(&self) -> Protocol {
        if self.text(Key::Config("group.protocol")) == Some("consumer") {
            Protocol::Consumer
        } else {
            Protocol::Classic
        }
    }

    pub fn group_name(&self) -> Option<&str> {
        self.group.as_ref().map(|(name, _)| name.as_str())
    }

    pub fn name_group(&mut self, text: &str, origin: &Origin) {
        self.group = name(text).map(|name| (name.to_owned(), origin.clone()));
    }

    /// `None` if Kafka would not take the name for a user's topic.
    pub fn topic(&mut self, name: &str, origin: &Origin) -> Option<&mut Topic> {
        if !scenario::is_legal_name(name) || name.starts_with("__") {
            return None;
        }
        let new = || Topic { origin: origin.clone(), ..Topic::default() };
        Some(self.topics.entry(name.to_owned()).or_insert_with(new))
    }

    pub fn saw_partition(&mut self, topic: &str, partition: u32, complete: bool, origin: &Origin) {
        if let Some(topic) = self.topic(topic, origin) {
            topic.widen(partition.saturating_add(1), complete, origin);
        }
    }

    pub fn note(&mut self, severity: Severity, origin: Option<&Origin>, text: impl Into<String>) {
        let note = Note { severity, origin: origin.cloned(), text: text.into() };
        // A file can repeat one mistake without end.
        if self.notes.len() < 200 && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub fn warn(&mut self, origin: &Origin, text: impl Into<String>) {
        self.note(Severity::Warning, Some(origin), text);
    }

    /// Whether the evidence shows a Kafka consumer, rather than some other program.
    pub fn is_of_a_consumer(&self) -> bool {
        let telling = |fact: &Fact| matches!(fact.key, Key::Config(_) | Key::Autoscale(_) | Key::Concurrency);
        self.group.is_some() || !self.listeners.is_empty() || self.facts.iter().any(telling)
    }

    pub fn is_empty(&self) -> bool {
        self.group.is_none()
            && self.facts.is_empty()
            && self.listeners.is_empty()
            && self.topics.is_empty()
            && self.history.is_empty()
    }

    /// Takes in `other`, whose facts win over equally trusted ones.
    pub fn merge(&mut self, other: Self) {
        self.group = other.group.or(self.group.take());
        self.workload = other.workload.or(self.workload.take());
        for fact in other.facts {
            self.push(fact);
        }
        for (name, new) in other.topics {
            let Some(old) = self.topics.get_mut(&name) else {
                self.topics.insert(name, new);
                continue;
            };
            let conflict = (old.complete && new.complete && old.partitions != new.partitions).then(|| {
                let (ours, theirs, origin) = (new.partitions, old.partitions, &old.origin);
                format!("conflict: {name} has {ours} partitions here and {theirs} at {origin}; taking the larger")
            });
            old.widen(new.partitions, new.complete, &new.origin);
            if new.lag.is_some() {
                (old.lag, old.never_committed, old.abandoned) = (new.lag, new.never_committed, new.abandoned);
            }
            if let Some(conflict) = conflict {
                self.warn(&new.origin, conflict);
            }
        }
        self.history.merge(other.history);
        self.measured = other.measured.or(self.measured.take());
        self.account.merge(other.account);
        self.listeners.extend(other.listeners);
        for note in other.notes {
            self.note(note.severity, note.origin.as_ref(), note.text);
        }
    }
}

impl Fact {
    pub fn remark(&mut self, remark: impl Into<String>) {
        self.remark = remark.into();
    }
}

impl Topic {
    fn widen(&mut self, partitions: u32, complete: bool, origin: &Origin) {
        if partitions > self.partitions || (partitions == self.partitions && complete && !self.complete) {
            (self.partitions, self.complete, self.origin) = (partitions, complete, origin.clone());
        }
    }
}

/// The first word of a name. A stray `\` can run a value on into the next line, which may be a secret.
pub(crate) fn name(text: &str) -> Option<&str> {
    let text = text.trim();
    let end = text.find(|c: char| !(c.is_alphanumeric() || "._-:/+{}".contains(c))).unwrap_or(text.len());
    (1..=255).contains(&end).then(|| &text[..end])
}

/// The release of a version such as `3.9.1`, if it is one that is modelled.
pub(crate) fn release(version: &str) -> Option<String> {
    let numbers = crate::pattern!(r"^(\d+)\.(\d+)").captures(version)?;
    let release = Version(numbers[1].parse().ok()?, numbers[2].parse().ok()?);
    release.is_known().then(|| release.to_string())
}

/// The first `most` items with commas between, and a word on the rest if there are more.
pub(crate) fn short_list(items: impl IntoIterator<Item = impl ToString>, most: usize) -> String {
    let mut items = items.into_iter();
    let first: Vec<String> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    first.join(", ") + if items.next().is_some() { " and others" } else { "" }
}
