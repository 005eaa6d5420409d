//! What a key means under any prefix and in any spelling: `session.timeout.ms`, `Kafka:Consumer:SessionTimeoutMs` or
//! `KAFKA_SESSION_TIMEOUT`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::document::{Entry, normalize};
use super::property;
use crate::pattern;

/// A section with one of these words is about something else.
pub const UNRELATED_WORDS: &str = "producer producers produce publisher publish outgoing output out sink target destination \
    template admin streams zookeeper schema registry group share offsets";
/// A section with one of these words is about what the application writes, unless it names a group.
pub const OUTPUT_WORDS: &str = "result reply response dlq dlt dead retry error";
/// These words add nothing to a section's name.
const FILLER_WORDS: &str =
    "properties props conf config configuration cfg settings options default environment env client";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    Group,
    Topics,
    Concurrency,
    Servers,
    Property(&'static str, Unit),
}

/// The unit that a key gives to a plain number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    AsInKafka,
    Seconds,
    Unstated,
}

/// What a key means, by its last words in normalized form.
static MEANINGS: LazyLock<BTreeMap<String, Meaning>> = LazyLock::new(|| {
    let mut meanings = BTreeMap::new();
    let aliases = [
        ("auto.commit", "enable.auto.commit"),
        ("auto.commit.enabled", "enable.auto.commit"),
        ("offset.reset", "auto.offset.reset"),
        ("assignment.strategy", "partition.assignment.strategy"),
        ("rebalance.strategy", "partition.assignment.strategy"),
        ("assignor", "partition.assignment.strategy"),
        ("fetch.message.max.bytes", "max.partition.fetch.bytes"),
    ];
    for (key, name) in property::definitions().map(|one| (one.name, one.name)).chain(aliases) {
        meanings.insert(normalize(key), Meaning::Property(name, Unit::AsInKafka));
        if let Some(stem) = key.strip_suffix("ms").filter(|_| key.ends_with(".ms")).map(normalize) {
            meanings.insert(format!("{stem}millis"), Meaning::Property(name, Unit::AsInKafka));
            meanings.extend(
                ["s", "sec", "secs", "seconds"]
                    .map(|unit| (format!("{stem}{unit}"), Meaning::Property(name, Unit::Seconds))),
            );
            meanings.insert(stem, Meaning::Property(name, Unit::Unstated));
        }
    }
    for (keys, meaning) in [
        ("groupid group groupname", Meaning::Group),
        ("topic topics topicname topicnames", Meaning::Topics),
        ("concurrency", Meaning::Concurrency),
        ("bootstrapservers brokers brokerlist", Meaning::Servers),
    ] {
        meanings.extend(keys.split(' ').map(|key| (key.to_owned(), meaning)));
    }
    meanings
});

/// The property that a key was probably meant to set.
pub fn property_like(key: &str) -> Option<&'static str> {
    match MEANINGS.get(&normalize(key))? {
        Meaning::Property(name, _) => Some(name),
        Meaning::Group => Some("group.id"),
        _ => None,
    }
}

pub fn mentions_kafka(entry: &Entry) -> bool {
    pattern!(r"(?i)kafka|bootstrap.?servers|max.?poll|auto.?offset|auto.?commit|assignment.?strategy|mp\.messaging|(?:^|\.)group\.(?:id|protocol|instance)|(?:session.?timeout|heartbeat.?interval).?ms")
        .is_match(&entry.key)
        || is_brokers(entry)
        || property::named(&entry.key).is_some()
}

pub fn is_brokers(entry: &Entry) -> bool {
    matches!(&*entry.key, "broker.id" | "node.id" | "process.roles" | "log.dirs" | "listeners")
}

pub fn is_among(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|one| one == word)
}

pub fn words(key: &str) -> Vec<String> {
    pattern!(r"[A-Z]?[a-z0-9]+|[A-Z0-9]+").find_iter(key).map(|word| word.as_str().to_lowercase()).collect()
}

pub fn is_output(key: &str) -> bool {
    words(key).iter().any(|word| is_among(UNRELATED_WORDS, word) || is_among(OUTPUT_WORDS, word))
}

/// The section's words, and what the rest of the key means.
pub fn split(key: &str) -> Option<(Vec<String>, Meaning)> {
    let mut words = words(key);
    let mut starts = words.len().saturating_sub(6)..words.len();
    let (start, meaning) = starts.find_map(|start| Some((start, *MEANINGS.get(&words[start..].concat())?)))?;
    words.truncate(start);
    words.retain(|word| !is_among(FILLER_WORDS, word));
    Some((words, meaning))
}
