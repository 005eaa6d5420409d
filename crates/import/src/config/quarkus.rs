//! Quarkus and SmallRye Reactive Messaging, with the defaults that SmallRye's `KafkaConnector` declares.

use std::collections::BTreeMap;

use super::document::{Document, Entry};
use super::property::{self, Spelling, concurrency};
use super::reader::{Reader, time};
use crate::account::Account;
use crate::evidence::{Evidence, Key};
use crate::listener::{MOST_LISTENERS, PATTERN};
use crate::pattern;

const DEFAULT: &str = "SmallRye's default";

pub(super) fn is_in(entries: &[Entry]) -> bool {
    entries.iter().any(|entry| pattern!(r"(?i)^(?:%[\w,-]+\.)?mp[._]messaging[._]incoming[._]").is_match(&entry.key))
}

/// The entries of the chosen profiles, in rising order of precedence and with no `%profile.` in their keys.
pub(super) fn in_force(
    documents: &[&Document],
    environment: &[Entry],
    chosen: Option<&str>,
    account: &mut Account,
) -> Vec<Entry> {
    let declared = environment.iter().rfind(|entry| entry.key == "QUARKUS_PROFILE");
    declared.inspect(|entry| account.take(*entry));
    let active = chosen.or(declared.and_then(|entry| entry.value.as_deref().ok())).unwrap_or("prod");
    let rank = |profiles: &str| profiles.split(',').filter_map(|one| active.split(',').position(|it| it == one)).max();
    let mut ranked = Vec::new();
    for document in documents {
        let of_file = super::profile::file_profile(document);
        for entry in &document.entries {
            let own = entry.key.strip_prefix('%').and_then(|key| key.split_once('.'));
            let key = own.map_or(&*entry.key, |(_, key)| key).to_owned();
            match own.map(|(profiles, _)| profiles).or(of_file.as_deref()).map(rank) {
                Some(None) => account.no_effect(entry, super::profile::INACTIVE),
                rank => ranked.push(((of_file.is_some(), rank), Entry { key, ..entry.clone() })),
            }
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, entry)| entry).collect()
}

/// A listener for each incoming channel.
pub(super) fn read(entries: &[&Entry], reader: &mut Reader) -> Vec<Evidence> {
    let key = pattern!(
        r#"^mp\.messaging\.incoming\.(?:"([^"]+)"|([^."]+))\.|^MP_MESSAGING_INCOMING_(\w+?)_(?:CONNECTOR|GROUP_ID)$"#
    );
    let mut channels: BTreeMap<String, (String, &Entry)> = BTreeMap::new();
    for &entry in entries {
        if let Some(name) = key.captures(&entry.key).and_then(|found| found.iter().skip(1).flatten().next()) {
            let name = if entry.key.starts_with('M') {
                name.as_str().to_lowercase().replace('_', "-")
            } else {
                name.as_str().into()
            };
            channels.entry(super::document::normalize(&name)).or_insert((name, entry));
        }
    }
    let read = |(name, first): (String, &Entry)| match reader.branch(|reader| read_channel(&name, first, reader)) {
        (evidence, true) => evidence.into_listener(),
        (evidence, false) => evidence,
    };
    channels.into_values().take(MOST_LISTENERS).map(read).collect()
}

/// Whether the channel reads from Kafka.
fn read_channel<'a>(name: &str, first: &Entry, reader: &mut Reader<'a, '_>) -> bool {
    let prefixes = [&format!("mp.messaging.incoming.{name}"), "mp.messaging.connector.smallrye-kafka", "kafka"];
    let get = |reader: &Reader<'a, '_>, key: &str| reader.first(&prefixes.map(|prefix| format!("{prefix}.{key}")));
    let origin = &first.origin;
    let is_kafkas = reader.choice(get(reader, "connector"), |text| Some(text == "smallrye-kafka"));
    if is_kafkas == Some(false) || reader.switch(get(reader, "enabled")) == Some(false) {
        reader.evidence.warn(origin, "this channel is left out: it is disabled, or its connector is not Kafka's");
        return false;
    }
    reader.evidence.set(Key::Client, "java", origin, reader.trust).remark("under SmallRye");
    reader.default(Key::Config("enable.auto.commit"), false, origin, DEFAULT);
    for definition in property::definitions() {
        if let Some(entry) = get(reader, definition.name) {
            reader.property(definition.name, entry, Spelling::Java);
        }
    }
    if let Some(entry) = get(reader, "group.id").or(reader.scope.get("quarkus.application.name")) {
        reader.group(entry);
    }
    let is_pattern = reader.switch(get(reader, "pattern")) == Some(true);
    match get(reader, "topics").or(get(reader, "topic")) {
        Some(entry) if is_pattern => reader.evidence.account.not_modelled(entry, PATTERN),
        Some(entry) => reader.topics(entry),
        None => drop(reader.evidence.topic(name, origin)),
    }

    // `concurrency` copies the channel, and each copy has `partitions` consumers.
    let (copies, each) = (get(reader, "concurrency"), get(reader, "partitions"));
    let times = reader.choice(each.and(copies), |text| concurrency(text)?.as_integer()).unwrap_or(1);
    reader.take(each.or(copies), Key::Concurrency, |text| {
        Some((concurrency(text)?.as_integer()? * times).min(1_000).into())
    });
    reader.take(get(reader, "poll-timeout"), Key::Pool("poll_timeout"), time);

    reader.default(Key::Pool("workers"), 1, origin, "SmallRye polls on a thread of its own");
    let records = reader.evidence.number(Key::Config("max.poll.records")).unwrap_or(500);
    let factor = reader.choice(get(reader, "max-queue-size-factor"), |text| text.parse::<u16>().ok()).unwrap_or(2);
    let remark = "max.poll.records times max-queue-size-factor";
    reader.default(Key::Pool("queue"), records.saturating_mul(factor.into()), origin, remark);
    let then = |text: &str| match text {
        "fail" => Some("exit"),
        "ignore" | "dead-letter-queue" => Some("skip"),
        _ => None,
    };
    let failure = get(reader, "failure-strategy");
    if let Some(then) = failure.map_or(Some("exit"), |entry| reader.choice(Some(entry), then)) {
        reader.default(
            Key::Errors("then"),
            then,
            failure.map_or(origin, |entry| &entry.origin),
            "the failure strategy",
        );
    }

    if reader.evidence.value(Key::Config("enable.auto.commit")) != Some(&true.into()) {
        reader.default(Key::Pool("commit"), "async", origin, "SmallRye commits what has been processed");
        let strategy = get(reader, "commit-strategy");
        if reader.choice(strategy, |text| (text == "latest").then_some(())).is_none() {
            let how = "commits are played after each batch; `throttled` commits every auto.commit.interval.ms, so a \
                crash repeats more records";
            let place = strategy.map_or((origin, "commit-strategy"), |entry| (&entry.origin, &*entry.key));
            reader.evidence.account.not_modelled(&place, how);
        }
    }
    true
}
