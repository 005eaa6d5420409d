//! Spring Cloud Stream's Kafka binder, after `KafkaMessageChannelBinder` and `KafkaBinderConfigurationProperties`.

use std::collections::BTreeMap;

use super::document::{Entry, normalize};
use super::keys::{is_among, words};
use super::property::{self, Spelling, concurrency};
use super::reader::{Parser, Reader, ack_mode, count, factor, time};
use super::spring::{read_map, under};
use crate::evidence::{Evidence, Fact, Key};
use crate::listener::{MOST_LISTENERS, PATTERN};
use crate::pattern;

const ROOT: &str = "spring.cloud.stream";
const AUTO_COMMIT: Key = Key::Config("enable.auto.commit");
const DEFAULT: &str = "Cloud Stream's default";
/// The remark that marks a concurrency as the binder's.
const CAPPED: &str = "the binder starts at most one for each partition";

/// A listener for each container that the binder starts. The reader holds Boot's consumer properties.
pub(super) fn read(entries: &[&Entry], reader: &mut Reader) -> Vec<Evidence> {
    let mut inputs: BTreeMap<String, &Entry> = BTreeMap::new();
    for &entry in entries {
        let Some(rest) = under("spring.cloud.stream.bindings", &entry.key) else { continue };
        let Some(found) = pattern!(r"^(.+?)\.(group|destination|consumer\..*)$").captures(&rest) else { continue };
        let name = found[1].replace('.', "-");
        let is_input = &found[2] != "destination" || pattern!(r"-in-\d+$|^input$").is_match(&name);
        if is_input && !pattern!(r"-out-\d+$").is_match(&name) {
            inputs.entry(name).or_insert(entry);
        }
    }
    let mut listeners = Vec::new();
    let says_kafka = |text: &str| pattern!("(?i)kafka").is_match(text);
    let is_kafkas = entries.iter().any(|one| says_kafka(&one.key) || one.value.as_deref().is_ok_and(says_kafka));
    if let Some(first) = inputs.values().next().filter(|_| !is_kafkas) {
        let mut doubt = Evidence::default();
        doubt.warn(&first.origin, "no setting shows that Cloud Stream's binder is Kafka's; it is taken to be");
        listeners.push(doubt);
    }
    for (name, first) in inputs.into_iter().take(MOST_LISTENERS) {
        let (evidence, is_shared) = reader.branch(|reader| read_binding(&name, first, entries, reader));
        match is_shared {
            None => {
                listeners.push(Evidence { notes: evidence.notes, account: evidence.account, ..Evidence::default() })
            }
            Some(false) if evidence.topics.len() > 1 => {
                for topic in evidence.topics.keys().take(MOST_LISTENERS) {
                    let mut one = evidence.clone();
                    one.topics.retain(|name, _| name == topic);
                    listeners.push(one.into_listener());
                }
            }
            Some(_) => listeners.push(evidence.into_listener()),
        }
    }
    listeners
}

/// Only code tells the direction of a binding with a free name, and outputs are often given a needless `group`.
fn looks_like_output(name: &str, entries: &[&Entry]) -> bool {
    let has = |side: &str| {
        let prefixes = ["", "kafka."].map(|section| format!("{ROOT}.{section}bindings.{name}.{side}"));
        entries.iter().any(|entry| prefixes.iter().any(|prefix| under(prefix, &entry.key).is_some()))
    };
    let says = |among: &str| words(name).iter().any(|word| is_among(among, word));
    !says("in input inbound incoming consumer")
        && !has("consumer")
        && (says("out output outbound outgoing producer") || has("producer"))
}

/// A function that the definition leaves out is not bound.
fn check_definition(binding: &str, reader: &mut Reader) {
    let keys = ["spring.cloud.function.definition".to_owned(), format!("{ROOT}.function.definition")];
    let Some((entry, found)) = reader.first(&keys).zip(pattern!(r"^(.+)-in-\d+$").captures(binding)) else { return };
    let functions = reader.scope.resolve(entry).unwrap_or_default();
    if !functions.split(';').any(|function| normalize(function) == normalize(&found[1])) {
        let how = "it does not name the function of a binding that is played, so the group may have fewer members";
        reader.evidence.account.not_modelled(entry, how);
    }
}

/// Lowers each binding's concurrency to the partitions of its topics, where `partitions` knows them.
pub(crate) fn cap_concurrency(group: &mut Evidence, partitions: impl Fn(&str) -> Option<u32>) {
    let cap = |own: &mut Evidence, shared: Option<&Fact>, topics: &[String]| {
        let fact = own.fact(Key::Concurrency).or(shared).filter(|fact| fact.remark == CAPPED)?.clone();
        let most = topics.iter().map(|topic| partitions(topic).map(i64::from)).sum::<Option<i64>>()?;
        let wanted = fact.value.ok()?.as_integer()?;
        (1..wanted).contains(&most).then(|| own.set(fact.key, most, &fact.origin, fact.trust).remark(CAPPED))
    };
    let (shared, topics) = (group.fact(Key::Concurrency).cloned(), Vec::from_iter(group.topics.keys().cloned()));
    if group.listeners.is_empty() {
        cap(group, None, &topics);
    }
    for listener in &mut group.listeners {
        cap(&mut listener.own, shared.as_ref(), &listener.topics);
    }
}

/// Whether the destinations share one container, or `None` if the binding is in no Kafka group.
fn read_binding(name: &str, first: &Entry, entries: &[&Entry], reader: &mut Reader) -> Option<bool> {
    let get = |reader: &Reader<'_, '_>, section: &str, key: &str| {
        let keys = [format!("{ROOT}.{section}bindings.{name}.{key}"), format!("{ROOT}.{section}default.{key}")];
        reader.first(&keys).cloned()
    };
    let common = |reader: &Reader<'_, '_>, key: &str| get(reader, "", key);
    let kafkas = |reader: &Reader<'_, '_>, key: &str| get(reader, "kafka.", &format!("consumer.{key}"));

    let binder = common(reader, "binder").or(reader.scope.get("spring.cloud.stream.default-binder").cloned());
    if let Some(binder) = reader.choice(binder.as_ref(), |text| Some(text.to_owned())) {
        let kind = reader.scope.get(&format!("{ROOT}.binders.{binder}.type"));
        if !reader.choice(kind, |text| Some(text.to_owned())).unwrap_or(binder).contains("kafka") {
            reader.evidence.warn(&first.origin, "this binding is left out: its binder is not Kafka's plain one");
            return None;
        }
    }
    if looks_like_output(name, entries) {
        let how = "the binding looks like an output, so it is left out; if it is read, the group has more members";
        reader.evidence.account.not_modelled(first, how);
        return None;
    }
    let Some(group) = common(reader, "group") else {
        let text = "this binding is left out: with no `group`, each process reads it in a group of its own";
        reader.evidence.warn(&first.origin, text);
        return None;
    };

    for prefix in ["configuration", "consumer-properties"] {
        read_map(&format!("{ROOT}.kafka.binder.{prefix}"), entries, reader);
    }
    // The binder takes these two out of Boot's properties and its own.
    reader.evidence.group = None;
    reader.evidence.facts.retain(|fact| fact.key != AUTO_COMMIT);
    for &entry in entries.iter().filter(|entry| pattern!(r"(?i)auto.?commit$|group.?id$").is_match(&entry.key)) {
        if reader.evidence.account.is_taken(entry) {
            reader.evidence.account.overrule(entry, "Cloud Stream's binder ignores it");
        }
    }
    reader.default(
        Key::Config("auto.offset.reset"),
        "earliest",
        &group.origin,
        "Cloud Stream's default for a named group",
    );
    for layer in ["default".to_owned(), format!("bindings.{name}")] {
        read_map(&format!("{ROOT}.kafka.{layer}.consumer.configuration"), entries, reader);
    }
    if reader.evidence.value(AUTO_COMMIT) == Some(&true.into()) {
        reader.default(Key::Config("auto.commit.interval.ms"), 100, &group.origin, DEFAULT);
    }
    if let Some(entry) = kafkas(reader, "start-offset") {
        reader.property(property::RESET, &entry, Spelling::Loose);
    }
    reader.evidence.group = None;
    reader.group(&group);
    for prefix in ["", "kafka."].map(|section| format!("{ROOT}.{section}bindings.{name}.consumer")) {
        let own = entries.iter().filter(|entry| under(&prefix, &entry.key).is_some());
        own.for_each(|&entry| reader.evidence.account.claim(entry));
    }
    check_definition(name, reader);

    let is_pattern = reader.switch(kafkas(reader, "destination-is-pattern").as_ref()) == Some(true);
    match common(reader, "destination") {
        Some(entry) if is_pattern => reader.evidence.account.not_modelled(&entry, PATTERN),
        Some(entry) => reader.topics(&entry),
        None => drop(reader.evidence.topic(name, &first.origin)),
    }
    reader.take(common(reader, "consumer.concurrency").as_ref(), Key::Concurrency, concurrency);
    for fact in reader.evidence.facts.iter_mut().filter(|fact| fact.key == Key::Concurrency && !is_pattern) {
        fact.remark(CAPPED);
    }
    let is_batch = reader.switch(common(reader, "consumer.batch-mode").as_ref()) == Some(true);
    match kafkas(reader, "ack-mode") {
        Some(mode) if is_batch && reader.scope.resolve(&mode).is_ok_and(|text| text.eq_ignore_ascii_case("record")) => {
            reader.evidence.account.no_effect(&mode, "the binder ignores RECORD in batch mode");
        }
        mode => reader.take(mode.as_ref(), Key::Pool("ack_mode"), ack_mode),
    }

    // With one attempt, or in batches, the binder has no retry template and the container's handler acts.
    let attempts = common(reader, "consumer.max-attempts");
    if !is_batch && reader.choice(attempts.as_ref(), |text| (text == "1").then_some(())).is_none() {
        reader.default(Key::Errors("retry"), "in_place", &first.origin, "the binder's retry template");
        let rows: [(_, _, toml::Value, Parser); 4] = [
            ("max-attempts", "attempts", 3.into(), count),
            ("back-off-initial-interval", "backoff", "1s".into(), time),
            ("back-off-multiplier", "multiplier", 2.into(), factor),
            ("back-off-max-interval", "max_backoff", "10s".into(), time),
        ];
        for (setting, key, default, read) in rows {
            reader.default(Key::Errors(key), default, &first.origin, DEFAULT);
            reader.take(common(reader, &format!("consumer.{setting}")).as_ref(), Key::Errors(key), read);
        }
    }
    super::spring::check_acks(is_batch, reader);
    Some(reader.switch(common(reader, "consumer.multiplex").as_ref()) == Some(true))
}
