//! One Kafka property's value, as a file spells it.
//!
//! A value is kept only if it has the form that its key calls for. Any other text may have run on into a secret, so it
//! is described and not quoted.

use std::borrow::Cow;
use std::cmp::Ordering;

use jiff::SignedDuration;
use scenario::{Client, Definition, PropertyKind, broker_properties, parse_assignor, parse_time};
use toml::Value;
use trace::{Protocol, Time};

use super::document::Entry;
use super::placeholder::RANDOM;
use crate::evidence::{Evidence, Key, Severity, Trust, Unusable, name};
use crate::{Origin, pattern};

pub(crate) const RESET: &str = "auto.offset.reset";
pub(crate) const INSTANCE_ID: &str = "group.instance.id";
pub(crate) const REBALANCE_TIMEOUT: &str = "rebalance.timeout.ms";
/// What [`with_whole_ids`] leaves in kafka-go's default client id.
const KAFKA_GO_MARK: &str = "@kafka-go";

/// Who parses the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Spelling {
    /// Kafka's Java client, which takes no units, and assignors only as classes.
    Java,
    /// A client that takes Kafka's own values, and may not be Java's.
    Exact,
    /// The application or its framework: `7s`, `1MB` and `RoundRobin` will do.
    Loose,
}

/// The consumer properties that are taken. A client id changes only the order of members, and may be a credential.
pub(crate) fn definitions() -> impl Iterator<Item = &'static Definition> + Clone {
    let clients = [Client::Java, Client::Librdkafka, Client::Aiokafka];
    clients.into_iter().flat_map(Client::properties).filter(|one| one.name != "client.id")
}

pub(crate) fn named(name: &str) -> Option<&'static str> {
    definitions().map(|definition| definition.name).find(|known| *known == name)
}

/// Whether the client refuses it under the consumer protocol, even at its default value.
pub(crate) fn is_classic_only(name: &str) -> bool {
    scenario::refused_by(Protocol::Consumer).contains(&name)
}

impl Evidence {
    /// `value` is the text, or else a phrase for where it would come from.
    pub fn set_property(
        &mut self,
        name: &'static str,
        value: Result<impl AsRef<str>, String>,
        spelling: Spelling,
        origin: &Origin,
        trust: Trust,
    ) {
        let (key, value) = (Key::Config(name), value.as_ref().map(AsRef::as_ref).map_err(String::as_str));
        if self.saw_other_kind(name, value.unwrap_or_default(), origin) {
            return;
        }
        if name == INSTANCE_ID {
            match value {
                Ok("") if spelling == Spelling::Java => {
                    let text = "is empty, which the Java client refuses; the members are taken to be dynamic";
                    self.set_checked(key, Err(Unusable(Severity::Warning, text.into())), origin, trust);
                }
                Ok("") => {}
                Ok(id) => drop(self.set_checked(key, instance_id(id), origin, trust)),
                // Such a member sends no LeaveGroup, like any static one, and comes back as a new member.
                Err(RANDOM) => {
                    self.set(Key::Pool("on_close"), "no_leave", origin, trust).remark("a random instance id");
                    let text = "group.instance.id is new at every start, so each restart waits out the old member's \
                        session; give an id that lasts, or none";
                    self.warn(origin, text);
                }
                Err(source) => self
                    .set(key, "{member}", origin, trust)
                    .remark(format!("from {source}; taken to differ for each member")),
            }
        } else if value != Ok("") || spelling != Spelling::Loose {
            let value = value.map_err(unresolved).and_then(|text| read(name, text, spelling));
            self.set_checked(key, value, origin, trust);
        }
    }

    /// As [`Self::set_property`], for a setting that the account follows.
    pub fn take_property(
        &mut self,
        name: &'static str,
        entry: &Entry,
        value: Result<String, String>,
        spelling: Spelling,
        trust: Trust,
    ) {
        match value.as_deref() {
            Ok("") if spelling == Spelling::Loose => self.account.no_effect(entry, "it is empty"),
            Err(source) if source == RANDOM && name == INSTANCE_ID => self.account.take(entry),
            _ => self.account.take_as(entry, Key::Config(name)),
        }
        self.set_property(name, value, spelling, &entry.origin, trust);
    }

    /// One member's instance id, where each has its own.
    pub fn saw_instance(&mut self, id: &str, origin: &Origin) {
        let remark = format!("static members, such as {}", name(id).unwrap_or_default());
        self.set(Key::Config(INSTANCE_ID), "{member}", origin, Trust::Guess).remark(remark);
    }

    /// The broker's `group.consumer.NAME`, with bounds that allow it.
    pub fn guess_broker_interval(&mut self, name: &str, ms: i64, origin: &Origin, remark: &str) {
        for (bound, needed) in [("min.", Ordering::Less), ("max.", Ordering::Greater), ("", Ordering::Equal)] {
            let key = format!("group.consumer.{bound}{name}");
            let Some(definition) = broker_properties().iter().find(|one| one.name == key) else { continue };
            let order = ms.cmp(&definition.default.and_then(|text| text.parse().ok()).unwrap_or(ms));
            if (order == needed) != bound.is_empty() {
                self.set(Key::Broker(definition.name), ms, origin, Trust::Guess).remark(remark);
            }
        }
    }

    /// A member id starts with the client id, and most libraries put their own name there by default.
    pub fn guess_client_from_id(&mut self, id: &str, origin: &Origin) {
        let marks = [
            ("rdkafka-", Client::Librdkafka),
            ("sarama-", Client::Sarama),
            ("kafka-python-", Client::KafkaPython),
            ("kafkajs-", Client::Kafkajs),
            ("kgo-", Client::FranzGo),
            ("aiokafka-", Client::Aiokafka),
        ];
        let marked = marks.into_iter().find(|(mark, _)| id.starts_with(mark)).map(|(_, client)| client);
        if let Some(client) = marked.or(id.contains(KAFKA_GO_MARK).then_some(Client::KafkaGo)) {
            self.set(Key::Client, client.to_string(), origin, Trust::Guess).remark("by its member ids");
        }
    }
}

/// kafka-go's default client id has a space and brackets in it, where logs and tables are read by their words.
pub(crate) fn with_whole_ids(text: &str) -> Cow<'_, str> {
    pattern!(r" \(github\.com/segmentio/kafka-go\)").replace_all(text, KAFKA_GO_MARK)
}

pub(crate) fn unresolved(source: &str) -> Unusable {
    Unusable(Severity::Warning, format!("is unresolved and left out: it comes from {source}"))
}

fn instance_id(text: &str) -> Result<Value, Unusable> {
    let refused = || Unusable(Severity::Refused, "may hold only letters, digits, `.`, `_` and `-`".into());
    pattern!(r"^(?:[A-Za-z0-9._-]|\{member\}){1,249}$").is_match(text).then(|| text.into()).ok_or_else(refused)
}

fn read(name: &str, text: &str, spelling: Spelling) -> Result<Value, Unusable> {
    let definitions = definitions().filter(|definition| definition.name == name);
    let kind = definitions.clone().next().map(|definition| definition.kind);
    let literal = spelling != Spelling::Loose;
    let unusable = |text: String| match literal {
        true => Unusable(Severity::Refused, text),
        false => Unusable(Severity::Warning, format!("is left out: it {text}")),
    };
    if text.contains('#') {
        return Err(unusable("has a `#` in its value: that starts a comment only at the start of a line".into()));
    }
    if text.starts_with(['"', '\'']) {
        return Err(unusable("has quotes that are part of its value: remove them".into()));
    }
    match kind {
        Some(PropertyKind::Whole(..)) => {
            let with_unit = || if name.ends_with(".ms") { duration(text).map(Time::ms) } else { size(text) };
            let digits = if literal { text.to_owned() } else { text.replace('_', "") };
            match (digits.parse::<i64>(), with_unit()) {
                (Ok(number), _) => Ok(number.into()),
                (_, Some(number)) if !literal => Ok(number.into()),
                (_, Some(number)) => Err(unusable(format!("is `{text}`, which is not a number: write {number}"))),
                _ => Err(unusable("is not a whole number".into())),
            }
        }
        Some(PropertyKind::Flag) => match (text.to_lowercase().as_str(), spelling) {
            ("true", _) | ("1" | "t" | "yes" | "on", Spelling::Exact | Spelling::Loose) => Ok(true.into()),
            ("false", _) | ("0" | "f" | "no" | "off", Spelling::Exact | Spelling::Loose) => Ok(false.into()),
            _ => Err(unusable("is neither true nor false".into())),
        },
        Some(PropertyKind::Assignors { .. }) => {
            let items = text.trim_matches(['[', ']']).split(',').map(|item| item.trim().trim_start_matches("class "));
            let each = items.filter(|item| !item.is_empty()).map(|item| match parse_assignor(item) {
                Ok(_) if spelling == Spelling::Java && !item.contains('.') => Err(unusable(
                    "must name classes for the Java client, such as org.apache.kafka.clients.consumer.RangeAssignor"
                        .into(),
                )),
                Ok(assignor) => Ok(assignor.to_string()),
                Err(_) => {
                    Err(Unusable(Severity::Warning, "is left out: it names an assignor that is not modelled".into()))
                }
            });
            Ok(each.collect::<Result<Vec<_>, _>>()?.join(",").into())
        }
        _ => match definitions.filter_map(|definition| definition.check(text).ok()).next() {
            Some(word) if spelling == Spelling::Java && word != text && scenario::java_takes_verbatim(name) => {
                Err(unusable(format!("is `{text}`, on which the Java client throws: write `{word}`")))
            }
            // `smallest` stays as it is, since only some clients take it.
            Some(_) if literal && text.chars().all(|letter| letter.is_ascii_lowercase()) => Ok(text.into()),
            Some(word) => Ok(word.into()),
            None => {
                let choices = Client::Java.refusals([(name, "?")]).into_iter().find_map(|refusal| refusal.help);
                Err(unusable(format!("has an unknown value: {}", choices.unwrap_or_default())))
            }
        },
    }
}

/// `7s`, ISO's `PT2S` or .NET's `00:00:30`. In Spring, `M` is minutes too.
pub(crate) fn duration(text: &str) -> Option<Time> {
    parse_time(&text.to_lowercase()).ok().or_else(|| {
        let length = text.parse::<SignedDuration>().ok().filter(|length| !length.is_negative())?;
        Some(Time::from_micros_f64(length.as_micros() as f64))
    })
}

/// Spring's `DataSize`, whose KB is 1,024 bytes.
fn size(text: &str) -> Option<i64> {
    let found = pattern!(r"(?i)^([0-9]{1,9}) ?([KMG]?)i?B$").captures(text)?;
    let power = ["", "k", "m", "g"].iter().position(|prefix| found[2].eq_ignore_ascii_case(prefix))?;
    Some(found[1].parse::<i64>().ok()? << (10 * power))
}

pub(crate) fn take_topics(list: Result<String, String>, entry: &Entry, evidence: &mut Evidence) {
    let items = list.iter().flat_map(|list| list.split([',', '[', ']', '"', '\''])).map(str::trim);
    let items: Vec<&str> = items.filter(|item| !item.is_empty()).collect();
    let is_taken = |item: &&&str| name(item) == Some(item) && evidence.topic(item, &entry.origin).is_some();
    if items.iter().take(1_000).filter(is_taken).count() == items.len().max(1) {
        return evidence.account.take(entry);
    }
    evidence.account.not_modelled(entry, "it gives no topic's name, so the group may read more than is played");
    if let Err(source) = list {
        evidence.warn(&entry.origin, format!("the topic {}", unresolved(&source).1));
    }
}

pub(crate) fn take_group(group: Result<String, String>, entry: &Entry, evidence: &mut Evidence) {
    let origin = &entry.origin;
    match group.and_then(|group| if group.is_empty() { Err("an empty value or default".into()) } else { Ok(group) }) {
        Ok(group) => {
            evidence.account.take(entry);
            let before = evidence.group.clone();
            evidence.name_group(group.trim_matches(['"', '\'']), origin);
            if evidence.group_name().unwrap_or("") != group {
                evidence
                    .warn(origin, "the group's name has quotes, spaces or signs in it, and is read only up to those");
            }
            if let Some((old, at)) = before.filter(|(old, at)| at.file != origin.file && *old != group) {
                evidence.warn(origin, format!("conflict: this group replaces {old} at {at}"));
            }
        }
        Err(source) => {
            evidence.account.not_modelled(entry, "the group is not known, so it may be taken for another");
            evidence.warn(origin, format!("the group {}", unresolved(&source).1));
        }
    }
}

pub(crate) fn concurrency(text: &str) -> Option<Value> {
    text.parse::<u32>().ok().filter(|count| (1..=1_000).contains(count)).map(Into::into)
}
