//! Keys with one prefix are a section, which is read only if it is plainly a consumer's.

use std::collections::BTreeMap;

use scenario::Client;

use super::document::{Entry, normalize};
use super::keys::{Meaning, OUTPUT_WORDS, UNRELATED_WORDS, Unit, is_among, mentions_kafka, split, words};
use super::placeholder::Scope;
use super::property::{INSTANCE_ID, Spelling, concurrency, take_group, take_topics};
use super::{layouts, warnings};
use crate::evidence::{Evidence, Key, Severity, Trust, Unusable};
use crate::pattern;

const CONSUMER_WORDS: &str = "kafka rdkafka librdkafka consumer consumers clients input in source";
/// No other program has a setting by these names.
const UNMISTAKABLE: [&str; 6] = [
    "max.poll.interval.ms",
    "max.poll.records",
    "auto.offset.reset",
    "enable.auto.commit",
    "partition.assignment.strategy",
    INSTANCE_ID,
];

/// What an application's own keys may tell. A framework hands the client only the framework's keys, but it has none
/// for some names.
#[derive(Clone, Copy)]
pub(super) struct Own {
    pub properties: bool,
    pub groups: bool,
    pub topics: bool,
}

impl Own {
    pub const ALL: Self = Self { properties: true, groups: true, topics: true };

    fn tells(self, meaning: Meaning) -> bool {
        match meaning {
            Meaning::Group => self.groups,
            Meaning::Topics => self.topics,
            Meaning::Servers | Meaning::Concurrency | Meaning::Property(..) => self.properties,
        }
    }
}

/// One `Evidence` for each group that the entries name, or else one for no group. `base` is what a framework has read
/// of them: it holds for each group, and for its own it has the last word.
pub(super) fn read<'a>(
    entries: &[&'a Entry],
    verbatim: bool,
    own: Own,
    scope: &mut Scope,
    trust: Trust,
    mut base: Evidence,
) -> Vec<Evidence> {
    let client = guess_client(entries).filter(|_| own.properties);
    let exact = match client {
        _ if !verbatim => Spelling::Loose,
        Some((Client::Java, _)) => Spelling::Java,
        _ => Spelling::Exact,
    };
    let is_loaded_whole = exact == Spelling::Java && entries.iter().any(|entry| entry.key == "bootstrap.servers");
    if let Some((entry, text)) = entries.iter().find_map(|entry| Some((entry, warnings::own_defaults(&entry.key)?))) {
        base.warn(&entry.origin, text);
    }
    let is_micronaut = layouts::is_micronaut(entries);
    let group_of = |entry: &'a Entry| layouts::micronaut_group(&entry.key).filter(|_| is_micronaut);
    let implied: Vec<Entry> = entries
        .iter()
        .filter_map(|entry| Some(Entry::new("group.id", group_of(entry)?.0, entry.origin.clone())))
        .collect();
    let mut sections: BTreeMap<Vec<String>, Vec<(&Entry, Meaning)>> = BTreeMap::new();
    let section_of = |group: &str| ["kafka", "consumers", group].map(str::to_owned).to_vec();
    for entry in &implied {
        let group = entry.value.as_deref().unwrap_or_default();
        sections.entry(section_of(group)).or_insert_with(|| vec![(entry, Meaning::Group)]);
    }
    let mut topic_map = Vec::new();
    for entry in entries.iter().filter(|entry| !scope.used.has(**entry)) {
        base.look_for_unmodelled(entry);
        if verbatim && let Some(text) = warnings::misspelt(&entry.key, is_loaded_whole) {
            base.warn(&entry.origin, text);
            continue;
        }
        if let Some((group, property)) = group_of(entry)
            && let Some((_, meaning)) = split(property).filter(|(words, _)| words.is_empty())
        {
            sections.entry(section_of(group)).or_default().push((entry, meaning));
            continue;
        }
        let key = &entry.key;
        let found = split(key);
        if layouts::is_in_topic_map(key) && found.as_ref().is_none_or(|found| found.1 == Meaning::Topics) {
            topic_map.push(*entry);
            continue;
        }
        let Some((words, meaning)) = found else { continue };
        // Spring has no key for the topics, so applications add their own among Spring's.
        let is_springs = words.first().is_some_and(|first| first == "spring") && meaning != Meaning::Topics;
        // Applications often have a back-off of their own for records that fail.
        let is_own_retry =
            matches!(meaning, Meaning::Property(name, _) if name.starts_with("retry.") && !key.ends_with(name));
        if !is_springs && !is_own_retry && !words.iter().any(|word| is_among(UNRELATED_WORDS, word)) {
            sections.entry(words).or_default().push((entry, meaning));
        }
    }
    sections.retain(|words, section| names_group(section) || !words.iter().any(|word| is_among(OUTPUT_WORDS, word)));
    // Beside `KAFKA_BROKERS`, a bare `REQUEST_TIMEOUT_MS` or `SESSION_TIMEOUT` is more likely the web server's.
    if entries.iter().any(|entry| normalize(&entry.key).contains("kafka"))
        && let Some(bare) = sections.get_mut(&Vec::new())
        && !names_group(bare)
    {
        for (entry, _) in bare.extract_if(.., |(entry, meaning)| is_generic(entry, *meaning)) {
            let text = format!("`{}` is left out: nothing says that it is Kafka's", entry.key);
            base.note(Severity::Info, Some(&entry.origin), text);
        }
    }
    let about_kafka = entries.iter().any(|entry| mentions_kafka(entry));
    let is_producers = entries.iter().any(|entry| matches!(&*entry.key, "acks" | "key.serializer" | "linger.ms"));
    let is_doubtful =
        |words: &Vec<String>, section: &mut Vec<_>| !is_consumers(words, section, about_kafka && !is_producers);
    let doubtful: Vec<_> = sections.extract_if(.., is_doubtful).flat_map(|(_, section)| section).collect();
    for (entry, meaning) in &doubtful {
        if matches!(meaning, Meaning::Property(..)) && about_kafka && words(&entry.key).contains(&"consumers".into()) {
            base.warn(&entry.origin, format!("`{}` is left out: its section names no group", entry.key));
        }
    }
    // A consumer's only topic is its input, under whatever key.
    let is_topic = |(_, meaning): &&(&Entry, Meaning)| *meaning == Meaning::Topics;
    if let [&only] = doubtful.iter().filter(is_topic).collect::<Vec<_>>()[..]
        && (base.group.is_some() || !own.groups || !sections.is_empty())
        && !sections.values().flatten().any(|one| is_topic(&one))
    {
        sections.entry(Vec::new()).or_default().push(only);
    }

    let groups = sections.values().filter(|section| names_group(section)).count();
    if own.topics && (about_kafka && !is_producers || groups > 0) {
        let has_topics = sections.values().flatten().any(|one| is_topic(&one));
        let is_one_group = groups + usize::from(base.group.is_some()) <= 1;
        layouts::read_topic_map(&topic_map, is_one_group && !has_topics, scope, &mut base);
    }

    let mut read: Vec<(Vec<String>, Evidence)> = Vec::new();
    for (words, section) in sections.into_iter().take(1_000) {
        let mut evidence = Evidence::default();
        for &(entry, meaning) in section.iter().filter(|(_, meaning)| own.tells(*meaning)) {
            take(entry, meaning, scope.resolve(entry), exact, trust, &mut evidence);
        }
        read.push((words, evidence));
    }
    if let Some((client, entry)) = client.filter(|_| base.fact(Key::Client).is_none() && !read.is_empty()) {
        base.set(Key::Client, client.to_string(), &entry.origin, Trust::File).remark("by the keys that it has");
    }
    combine(read, base)
}

fn names_group(section: &[(&Entry, Meaning)]) -> bool {
    section.iter().any(|&(_, meaning)| meaning == Meaning::Group)
}

/// Whether any program might have a setting that is spelt so.
fn is_generic(entry: &Entry, meaning: Meaning) -> bool {
    let Meaning::Property(name, unit) = meaning else { return false };
    let is_common = name.starts_with("request.") || name.starts_with("retry.");
    entry.key != name && (is_common || unit != Unit::AsInKafka && !UNMISTAKABLE.contains(&name))
}

fn is_consumers(words: &[String], section: &[(&Entry, Meaning)], about_kafka: bool) -> bool {
    let has_word = |among| words.iter().any(|word| is_among(among, word));
    let has = |wanted: Meaning| section.iter().any(|&(_, meaning)| meaning == wanted);
    let unmistakable = section.iter().any(|(entry, meaning)| {
        entry.key == "group.id" || matches!(meaning, Meaning::Property(name, _) if UNMISTAKABLE.contains(name))
    });
    let named_so = words.last().is_none_or(|last| is_among(CONSUMER_WORDS, last)) || has_word("incoming");
    let grouped = has(Meaning::Group) && (has(Meaning::Servers) || has_word("kafka"));
    unmistakable || grouped || about_kafka && named_so
}

/// A section with no group holds for the groups under its own name, or for all if it is above none and below none.
fn combine(sections: Vec<(Vec<String>, Evidence)>, base: Evidence) -> Vec<Evidence> {
    let (grouped, shared): (Vec<_>, Vec<_>) = sections.into_iter().partition(|(_, evidence)| evidence.group.is_some());
    let related = |one: &[String], other: &[String]| one.starts_with(other) || other.starts_with(one);
    let gather = |own: Option<&(Vec<String>, Evidence)>| {
        let mut parts: Vec<_> = shared
            .iter()
            .filter(|(words, _)| {
                own.is_none_or(|own| related(words, &own.0) || !grouped.iter().any(|other| related(words, &other.0)))
            })
            .chain(own)
            .collect();
        parts.sort_by_key(|(words, _)| words.len());
        let mut evidence = Evidence::default();
        parts.into_iter().for_each(|(_, part)| evidence.merge(part.clone()));
        evidence
    };
    let mut found = Vec::new();
    if base.group.is_some() || grouped.is_empty() {
        found.push(gather(None));
    }
    found.extend(grouped.iter().map(|own| gather(Some(own))));
    for evidence in &mut found {
        let group = evidence.group.take();
        evidence.merge(base.clone());
        evidence.group = group.or(evidence.group.take());
    }
    found
}

fn take(
    entry: &Entry,
    meaning: Meaning,
    value: Result<String, String>,
    exact: Spelling,
    trust: Trust,
    evidence: &mut Evidence,
) {
    let origin = &entry.origin;
    match (meaning, value) {
        (Meaning::Servers, _) => {}
        // A bare number is more likely a Unix group.
        (Meaning::Group, Ok(number)) if number.parse::<u32>().is_ok() && !mentions_kafka(entry) => {}
        (Meaning::Group, group) => take_group(group, entry, evidence),
        (Meaning::Topics, topics) => take_topics(topics, entry, evidence),
        (Meaning::Concurrency, value) => {
            if let Some(count) = value.ok().and_then(|text| concurrency(&text)) {
                evidence.set(Key::Concurrency, count, origin, Trust::Guess);
                evidence.account.take_as(entry, Key::Concurrency);
            }
        }
        (Meaning::Property(name, Unit::Unstated), Ok(number))
            if number.parse::<u32>().is_ok_and(|number| (1..1_000).contains(&number)) =>
        {
            let text = format!("is left out: {number} could be seconds or milliseconds, since the key has no unit");
            evidence.set_checked(Key::Config(name), Err(Unusable(Severity::Warning, text)), origin, trust);
        }
        (Meaning::Property(name, unit), value) => {
            let value =
                value.map(|text| if unit == Unit::Seconds && text.parse::<f64>().is_ok() { text + "s" } else { text });
            let spelling = if entry.key == name { exact } else { Spelling::Loose };
            evidence.take_property(name, entry, value, spelling, trust);
        }
    }
}

fn guess_client<'a>(entries: &[&'a Entry]) -> Option<(Client, &'a Entry)> {
    // Each is a pattern for `key=value`, and the surest comes first. The last has .NET's spellings.
    let signs = [
        (
            Some(Client::Librdkafka),
            pattern!(
                r"(?x) ^[^=]* (?: sasl\.mechanisms | metadata\.broker\.list | ssl\.ca\.location
                | (?i: rdkafka | queued.?m(?:in|ax).?messages | fetch.?wait.?max | offset.?store | partition.?eof ) )"
            ),
        ),
        (Some(Client::Java), pattern!(r"^[^=]*(?i:deserializer|jaas|truststore)|org\.apache\.kafka")),
        (None, pattern!(r"^[^=]*(?i:max.?poll.?records)")),
        (
            Some(Client::Librdkafka),
            pattern!(
                r"(?x) (?:\.|__)(?:GroupId|BootstrapServers)= | sasl\.username=
                | partition\.assignment\.strategy=(?:range|roundrobin|cooperative-sticky)
                | auto\.offset\.reset=(?:smallest|largest|beginning|end)"
            ),
        ),
    ];
    let pairs: Vec<String> =
        entries.iter().map(|one| format!("{}={}", one.key, one.value.as_deref().unwrap_or(""))).collect();
    let (client, index) = signs
        .into_iter()
        .find_map(|(client, sign)| Some((client, pairs.iter().position(|pair| sign.is_match(pair))?)))?;
    Some((client?, entries[index]))
}
