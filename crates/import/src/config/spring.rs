//! Spring Boot's `spring.kafka.*`, and Spring Cloud Stream's Kafka binder.

use std::collections::BTreeSet;

use scenario::format_micros;
use toml::Value;
use trace::Time;

use super::document::{Entry, normalize};
use super::keys::property_like;
use super::placeholder::Scope;
use super::property::{self, Spelling, concurrency, duration, take_group, take_topics, unresolved};
use crate::evidence::{Evidence, Key, Severity, Trust, Unusable};
use crate::pattern;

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

/// The prefixes, in rising order of precedence. All but the second are maps that reach Kafka as they are.
const LAYERS: [&str; 5] = [
    "spring.kafka.properties",
    "spring.kafka.consumer",
    "spring.kafka.consumer.properties",
    "spring.cloud.stream.kafka.binder.configuration",
    "spring.cloud.stream.kafka.binder.consumer-properties",
];

pub(super) fn is_in(entries: &[Entry]) -> bool {
    let roots = ["spring.kafka", "spring.cloud.stream", "spring.profiles", "spring.config.activate"];
    entries.iter().any(|entry| roots.iter().any(|root| under(root, &entry.key).is_some()))
}

/// `entries` are in rising order of precedence, which counts only within a layer.
pub(super) fn read<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    scope: &mut Scope,
    trust: Trust,
    evidence: &mut Evidence,
) {
    let is_ours =
        |entry: &&Entry| ["spring.kafka", "spring.cloud.stream"].iter().any(|root| under(root, &entry.key).is_some());
    let entries: Vec<&Entry> = entries.filter(is_ours).collect();
    let Some(first) = entries.first() else { return };
    evidence.set(Key::Client, "spring", &first.origin, Trust::File);

    for (layer, prefix) in LAYERS.into_iter().enumerate() {
        for (entry, rest) in entries.iter().filter_map(|entry| Some((entry, under(prefix, &entry.key)?))) {
            let is_typed = layer == 1;
            let typed = TYPED.iter().find(|(key, _)| {
                normalize(key) == normalize(&rest) && (is_variable(&entry.key) || !rest.contains('.'))
            });
            let name = match is_typed {
                true => typed.map(|(_, name)| *name),
                false => property::named(&rest).or((rest == "group.id").then_some("group.id")),
            };
            match name {
                Some("group.id") => take_group(scope.resolve(entry), &entry.origin, evidence),
                Some(name) => {
                    let spelling = if is_typed { Spelling::Loose } else { Spelling::Java };
                    evidence.set_property(name, scope.resolve(entry), spelling, &entry.origin, trust);
                }
                None => {
                    if let Some(meant) = property_like(&rest) {
                        let why = if is_typed {
                            "Spring Boot has no such key"
                        } else {
                            "Kafka gets it as written, and ignores it"
                        };
                        let map = if is_typed { LAYERS[2] } else { prefix };
                        let key = &entry.key;
                        let text = format!(
                            "`{key}` has no effect unless the application reads it itself: {why}. Write `{map}.{meant}`"
                        );
                        evidence.warn(&entry.origin, text);
                    }
                }
            }
        }
    }
    read_listener(scope, trust, evidence);
}

fn read_listener(scope: &mut Scope, trust: Trust, evidence: &mut Evidence) {
    let mut take = |name: &str, key: Key, read: fn(&str) -> Option<Value>| {
        let section = if name.starts_with("lifecycle.") { "" } else { "kafka." };
        let entry = scope.get(&format!("spring.{section}{name}"))?;
        let unknown =
            || Unusable(Severity::Refused, format!("is given by `{}`, whose value Spring does not take", entry.key));
        let value =
            scope.resolve(entry).map_err(|source| unresolved(&source)).and_then(|text| read(&text).ok_or_else(unknown));
        evidence.set_checked(key, value, &entry.origin, trust).remark(name);
        Some(())
    };
    let time = |text: &str| {
        let time = text.parse().ok().map(|ms: u32| Time::from_ms(ms.into())).or_else(|| duration(text))?;
        Some(format_micros(time.micros_f64()).into())
    };
    take("listener.concurrency", Key::Concurrency, concurrency);
    take("listener.poll-timeout", Key::Pool("poll_timeout"), time);
    take("listener.idle-between-polls", Key::Pool("idle_between_polls"), time);
    take("listener.immediate-stop", Key::Pool("immediate_stop"), |text| {
        text.to_lowercase().parse().ok().map(Value::Boolean)
    });
    take("lifecycle.timeout-per-shutdown-phase", Key::Pool("shutdown_phase"), time);
    take("listener.ack-count", Key::Pool("ack_count"), |text| text.parse::<u32>().ok().map(Into::into));
    take("listener.ack-time", Key::Pool("ack_time"), time);
    take("listener.ack-mode", Key::Pool("ack_mode"), |text| {
        let modes = ["record", "batch", "time", "count", "count_time", "manual", "manual_immediate"];
        modes.into_iter().find(|mode| normalize(mode) == normalize(text)).map(Into::into)
    });

    let Some(mode) = evidence.fact(Key::Pool("ack_mode")).cloned() else { return };
    let batch = scope.get("spring.kafka.listener.type").and_then(|entry| scope.resolve(entry).ok());
    let batch = batch.is_some_and(|kind| normalize(&kind) == "batch");
    let auto_commit = evidence.value(Key::Config("enable.auto.commit")) == Some(&true.into());
    let mut refuse = |text: &str| {
        evidence.set_checked(mode.key, Err(Unusable(Severity::Refused, text.into())), &mode.origin, trust);
    };
    match mode.value.as_ref().ok().and_then(Value::as_str) {
        Some("manual" | "manual_immediate") if auto_commit => {
            refuse("cannot be manual while enable.auto.commit is true: set that to false");
        }
        Some("record") if batch => refuse("cannot be `record` for a batch listener: use `batch`"),
        Some("manual_immediate") if batch => {
            evidence
                .set(mode.key, "manual", &mode.origin, trust)
                .remark("MANUAL_IMMEDIATE in a batch listener: one commit a batch");
        }
        _ => {}
    }
}

/// Each Cloud Stream binding with a group is a consumer of its own. An input without one takes the default group.
pub(super) fn bindings<'a>(
    entries: impl Iterator<Item = &'a Entry> + Clone,
    scope: &mut Scope,
    trust: Trust,
) -> Vec<Evidence> {
    let name = |entry: &Entry| {
        let rest = under("spring.cloud.stream.bindings", &entry.key)?;
        let input = rest.strip_suffix(".destination").filter(|name| pattern!(r"-in-\d+$").is_match(name));
        rest.strip_suffix(".group").or(input).map(str::to_owned)
    };
    let names: BTreeSet<String> = entries.clone().filter_map(name).take(2_000).collect();
    let configurations: Vec<_> = entries
        .filter_map(|entry| {
            let rest = under("spring.cloud.stream.kafka", &entry.key)?;
            let (owner, key) = rest.split_once(".consumer.configuration.")?;
            Some((owner.to_owned(), property::named(key)?, entry))
        })
        .take(10_000)
        .collect();
    let binding = |name: String| {
        let mut get = |key: &str| {
            let own = scope.get(&format!("spring.cloud.stream.bindings.{name}.{key}"));
            let entry = own.or(scope.get(&format!("spring.cloud.stream.default.{key}")))?;
            Some((scope.resolve(entry), &entry.origin))
        };
        let mut evidence = Evidence::default();
        let (group, origin) = get("group")?;
        take_group(group, origin, &mut evidence);
        if let Some((Ok(topics), origin)) = get("destination") {
            take_topics(&topics, origin, &mut evidence);
        }
        if let Some((Some(count), origin)) =
            get("consumer.concurrency").map(|(text, at)| (text.ok().and_then(|text| concurrency(&text)), at))
        {
            evidence.set(Key::Concurrency, count, origin, trust);
        }
        for layer in ["default".to_owned(), format!("bindings.{name}")] {
            for &(_, key, entry) in configurations.iter().filter(|(owner, ..)| *owner == layer) {
                evidence.set_property(key, scope.resolve(entry), Spelling::Java, &entry.origin, trust);
            }
        }
        Some(evidence)
    };
    names.into_iter().filter_map(binding).collect()
}

fn is_variable(key: &str) -> bool {
    !key.contains('.')
}

/// The rest of `key`, if it is under `prefix` in any of Spring's relaxed spellings.
fn under(prefix: &str, key: &str) -> Option<String> {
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
