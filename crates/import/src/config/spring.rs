//! Spring Boot's `spring.kafka.*`, after its `KafkaProperties`.

use std::rc::Rc;

use toml::Value;

use super::cloud_stream;
use super::document::{Entry, normalize};
use super::keys::property_like;
use super::property::{self, Spelling, concurrency};
use super::reader::{Parser, Reader, ack_mode, count, time};
use crate::evidence::{Evidence, Key, Severity, Unusable};
use crate::pattern;
use crate::source::{self, Code};

/// The keys under `spring.kafka.consumer` that Spring Boot has, and the properties that they set.
const TYPED: [(&str, &str); 10] = [
    ("auto-commit-interval", "auto.commit.interval.ms"),
    ("auto-offset-reset", "auto.offset.reset"),
    ("enable-auto-commit", "enable.auto.commit"),
    ("fetch-max-wait", "fetch.max.wait.ms"),
    ("fetch-min-size", "fetch.min.bytes"),
    ("group-id", "group.id"),
    ("heartbeat-interval", "heartbeat.interval.ms"),
    ("isolation-level", "isolation.level"),
    ("max-poll-interval", "max.poll.interval.ms"),
    ("max-poll-records", "max.poll.records"),
];

const CONSUMER: &str = "spring.kafka.consumer";
const CONSUMER_MAP: &str = "spring.kafka.consumer.properties";

pub(super) fn is_in(entries: &[Entry]) -> bool {
    let roots = ["spring.kafka", "spring.cloud.stream", "spring.profiles", "spring.config.activate"];
    entries.iter().any(|entry| roots.iter().any(|root| under(root, &entry.key).is_some()))
}

/// The listeners that the files show. If they show none, the reader is left with what holds for any.
/// `entries` are in rising order of precedence, which counts only under one prefix.
pub(super) fn read(entries: &[&Entry], sources: &[Rc<Code>], reader: &mut Reader) -> Vec<Evidence> {
    let is_ours =
        |entry: &&&Entry| ["spring.kafka", "spring.cloud.stream"].iter().any(|root| under(root, &entry.key).is_some());
    let entries: Vec<&Entry> = entries.iter().filter(is_ours).copied().collect();
    let in_code = sources.iter().find(|code| code.is_springs()).map(|code| code.file());
    let Some(origin) = entries.first().map(|entry| &entry.origin).or(in_code) else { return Vec::new() };
    reader.evidence.set(Key::Client, "spring", origin, reader.trust);
    read_consumer(&entries, reader);
    reader.take(reader.scope.get("spring.lifecycle.timeout-per-shutdown-phase"), Key::Pool("shutdown_phase"), time);

    let mut listeners = cloud_stream::read(&entries, reader);
    let has_bindings = listeners.iter().any(|one| !one.listeners.is_empty());
    let (boots, annotated) = reader.branch(|reader| {
        read_container(reader);
        source::read_error_handler(sources, reader);
        source::read_listeners(sources, reader)
    });
    let has_annotations = annotated.iter().any(|one| !one.listeners.is_empty());
    listeners.extend(annotated);
    reader.evidence = if has_bindings || has_annotations { Evidence::default() } else { boots };
    if has_bindings && !has_annotations {
        for entry in entries.into_iter().filter(|entry| under("spring.kafka.listener", &entry.key).is_some()) {
            reader.evidence.account.no_effect(entry, "Cloud Stream's binder ignores it");
        }
    }
    if let Some(fact) = reader.evidence.fact(Key::Concurrency).cloned() {
        let remark = "for one listener; if there are more, give their Java or Kotlin files";
        reader.evidence.set_checked(fact.key, fact.value, &fact.origin, fact.trust).remark(remark);
    }
    listeners
}

fn read_consumer(entries: &[&Entry], reader: &mut Reader) {
    // Boot always passes its own isolation level, whose default so replaces the common one.
    let is_isolation = |entry: &&Entry| normalize(&entry.key) == "springkafkapropertiesisolationlevel";
    let (overridden, common): (Vec<&Entry>, Vec<&Entry>) = entries.iter().copied().partition(is_isolation);
    for entry in overridden {
        let why = "Boot's default for `spring.kafka.consumer.isolation-level` replaces it";
        reader.evidence.account.no_effect(entry, why);
        reader.evidence.warn(&entry.origin, format!("`{}` has no effect: {why}", entry.key));
    }
    read_map("spring.kafka.properties", &common, reader);
    for (&entry, rest) in entries.iter().filter_map(|entry| Some((entry, under(CONSUMER, &entry.key)?))) {
        let is_typed =
            |key: &str| normalize(key) == normalize(&rest) && (is_variable(&entry.key) || !rest.contains('.'));
        match TYPED.iter().find(|(key, _)| is_typed(key)).map(|(_, name)| *name) {
            Some("group.id") => reader.group(entry),
            // Boot has it as a string, which reaches the client as it is.
            Some(property::RESET) => reader.property(property::RESET, entry, Spelling::Java),
            Some(name) => reader.property(name, entry, Spelling::Loose),
            None => warn_of_spelling(entry, &rest, "Spring Boot has no such key", CONSUMER_MAP, reader),
        }
    }
    read_map(CONSUMER_MAP, entries, reader);
}

/// A map whose keys reach Kafka as they are.
pub(super) fn read_map(prefix: &str, entries: &[&Entry], reader: &mut Reader) {
    for (&entry, rest) in entries.iter().filter_map(|entry| Some((entry, under(prefix, &entry.key)?))) {
        match property::named(&rest) {
            Some(name) => reader.property(name, entry, Spelling::Java),
            None if rest == "group.id" => reader.group(entry),
            None => warn_of_spelling(entry, &rest, "Kafka gets it as written, and ignores it", prefix, reader),
        }
    }
}

fn warn_of_spelling(entry: &Entry, rest: &str, why: &str, map: &str, reader: &mut Reader) {
    let Some(meant) = property_like(rest) else { return };
    let text =
        format!("`{}` has no effect unless the application reads it itself: {why}. Write `{map}.{meant}`", entry.key);
    reader.evidence.warn(&entry.origin, text);
}

fn read_container(reader: &mut Reader) {
    let switch = |text: &str| text.to_lowercase().parse().ok().map(Value::Boolean);
    let rows: [(_, _, Parser); 7] = [
        ("concurrency", Key::Concurrency, concurrency),
        ("poll-timeout", Key::Pool("poll_timeout"), time),
        ("idle-between-polls", Key::Pool("idle_between_polls"), time),
        ("immediate-stop", Key::Pool("immediate_stop"), switch),
        ("ack-count", Key::Pool("ack_count"), count),
        ("ack-time", Key::Pool("ack_time"), time),
        ("ack-mode", Key::Pool("ack_mode"), ack_mode),
    ];
    for (name, key, read) in rows {
        reader.take(reader.scope.get(&format!("spring.kafka.listener.{name}")), key, read);
    }
    let kind = reader.scope.get("spring.kafka.listener.type");
    let is_batch = reader.choice(kind, |text| Some(normalize(text) == "batch"));
    reader.choice(reader.scope.get("spring.kafka.listener.auto-startup"), |text| (text == "true").then_some(()));
    check_acks(is_batch == Some(true), reader);
}

/// Holds the ack mode against the kind of listener and automatic commits, as the container does when it starts.
pub(crate) fn check_acks(is_batch: bool, Reader { evidence, .. }: &mut Reader) {
    let Some(mode) = evidence.fact(Key::Pool("ack_mode")).cloned() else { return };
    let auto_commit = evidence.value(Key::Config("enable.auto.commit")) == Some(&true.into());
    let refused = |text: &str| Err(Unusable(Severity::Refused, text.into()));
    let (value, remark) = match mode.value.as_ref().ok().and_then(Value::as_str) {
        Some("manual" | "manual_immediate") if auto_commit => {
            (refused("cannot be manual while enable.auto.commit is true: set that to false"), "")
        }
        Some("record") if is_batch => (refused("cannot be `record` for a batch listener: use `batch`"), ""),
        Some("manual_immediate") if is_batch => {
            (Ok("manual".into()), "MANUAL_IMMEDIATE in a batch listener: one commit a batch")
        }
        _ => return,
    };
    evidence.set_checked(mode.key, value, &mode.origin, mode.trust).remark(remark);
}

fn is_variable(key: &str) -> bool {
    !key.contains('.')
}

/// The rest of `key`, if it is under `prefix` in any of Spring's relaxed spellings.
pub(super) fn under(prefix: &str, key: &str) -> Option<String> {
    if !key.starts_with(['s', 'S']) {
        return None;
    }
    let (wanted, mut seen) = (normalize(prefix), String::new());
    let variable = is_variable(key);
    let mut parts = key.split(if variable { '_' } else { '.' });
    while seen.len() < wanted.len() {
        seen += &normalize(parts.next()?);
    }
    let rest = parts.collect::<Vec<_>>().join(".");
    (seen == wanted && pattern!(r"^[\w.-]*$").is_match(&rest))
        .then(|| if variable { rest.to_lowercase() } else { rest })
}
