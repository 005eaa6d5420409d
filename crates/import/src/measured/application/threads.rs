//! Every consumer in the store, seen as a Kafka client or as a Spring listener, whichever group it is of.

use std::collections::{BTreeMap, BTreeSet};

use super::counter::{self, Counters, Step};
use super::target::{Target, first_label, labels, own_labels};
use super::{Series, Store, Subject, metrics};
use crate::measured::metrics::{client_id, group_in_client_id};
use crate::pattern;

/// Spring's observations have it.
pub const GROUP_LABEL: &str = "messaging_kafka_consumer_group";
/// Tags that people add. They may also mean something else, so only the group's name in them counts.
const OWN_GROUP_LABELS: [&str; 3] = ["group", "group_id", "consumer_group"];

pub struct Thread<'a> {
    pub target: Target<'a>,
    /// The client's id or the listener's name.
    pub name: &'a str,
    /// What it shares with its like in this process and the others.
    pub family: String,
    pub claim: Claim,
    pub series: Vec<(&'static str, &'a Series)>,
    /// Records, or a listener's successful calls.
    pub done: Vec<Step>,
    pub failed: Vec<Step>,
}

/// What the labels say about the group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    None,
    ReadsItsTopics,
    NamesIt,
    OfAnother,
}

type Grouped<'a> = BTreeMap<(Target<'a>, &'a str), Vec<(&'static str, &'a Series)>>;

fn by_thread<'a>(
    store: &'a Store,
    metrics: impl IntoIterator<Item = &'static str>,
    name: fn(&Series) -> &str,
) -> Grouped<'a> {
    let mut threads = Grouped::new();
    for metric in metrics {
        for series in store.series(metric) {
            threads.entry((Target::of(series), name(series))).or_default().push((metric, series));
        }
    }
    threads
}

pub fn clients<'a>(store: &'a Store, subject: &Subject) -> Vec<Thread<'a>> {
    let counters = Counters::new(store, subject, metrics::CONSUMED);
    let topics: BTreeSet<String> = subject.topics.iter().map(|topic| without_dots(topic)).collect();
    let client = |((target, name), series): ((Target<'a>, &'a str), Vec<(&'static str, &'a Series)>)| {
        let read: Vec<_> = series.iter().filter_map(|(_, one)| one.label("topic")).map(without_dots).collect();
        let reads_its_topics = read.iter().any(|topic| topics.contains(topic));
        let claim = match claim_of_client_id(series[0].1, subject.group).max(claim_of_tags(&series, subject.group)) {
            _ if !read.is_empty() && !reads_its_topics => Claim::OfAnother,
            Claim::None if reads_its_topics => Claim::ReadsItsTopics,
            claim => claim,
        };
        // An id may hold the pod's name, a counter or a UUID.
        let general = name.replace(target.place, "");
        let words = general.split(['-', '_', '.']).filter(|word| !pattern!(r"\d|^[a-f]{4}$").is_match(word));
        let family = Vec::from_iter(words).join("-");
        Thread { target, name, family, claim, done: consumed(&series, counters), failed: Vec::new(), series }
    };
    by_thread(store, metrics::of_clients(), client_id).into_iter().map(client).collect()
}

/// The Java client writes a topic's dots as underscores in its metrics, and newer ones write both.
pub fn without_dots(topic: &str) -> String {
    topic.replace('.', "_")
}

/// The default id is `consumer-GROUP-N`, or for a static member `consumer-GROUP-INSTANCE`.
fn claim_of_client_id(series: &Series, group: &str) -> Claim {
    match group_in_client_id(series) {
        Some(named) if named == group => Claim::NamesIt,
        Some(_) if !client_id(series).starts_with(&format!("consumer-{group}-")) => Claim::OfAnother,
        _ => Claim::None,
    }
}

fn claim_of_tags(series: &[(&str, &Series)], group: &str) -> Claim {
    let claim = |one: &Series| match one.label(GROUP_LABEL) {
        Some(named) if named != group => Claim::OfAnother,
        Some(_) => Claim::NamesIt,
        None if OWN_GROUP_LABELS.iter().any(|name| one.label(name) == Some(group)) => Claim::NamesIt,
        None => Claim::None,
    };
    series.iter().map(|(_, one)| claim(one)).max().unwrap_or(Claim::None)
}

/// A client counts in all and by topic. Micrometer shows the first for a minute, and from then on only the second.
fn consumed(series: &[(&str, &Series)], counters: Counters) -> Vec<Step> {
    let mut copies: BTreeMap<Option<String>, Vec<Vec<Step>>> = BTreeMap::new();
    for (_, one) in series.iter().filter(|(metric, _)| metrics::CONSUMED.contains(metric)) {
        copies.entry(one.label("topic").map(without_dots)).or_default().push(counters.read(one));
    }
    let in_all = counter::merge(copies.remove(&None).unwrap_or_default());
    let mut steps: Vec<_> = copies.into_values().flat_map(counter::merge).collect();
    let ends: BTreeSet<_> = steps.iter().map(|step| step.to).collect();
    let is_counted = |step: &Step| ends.range(step.from..=step.to).any(|&end| end > step.from || end == step.to);
    steps.extend(in_all.into_iter().filter(|step| !is_counted(step)));
    steps
}

pub fn listeners<'a>(store: &'a Store, subject: &Subject) -> Vec<Thread<'a>> {
    let counters = Counters::new(store, subject, &[metrics::CALLS]);
    let sums: BTreeMap<_, _> = store.series(metrics::SECONDS).map(|one| (labels(one, ""), one)).collect();
    let steps = |calls: &Series| match sums.get(&labels(calls, "")) {
        None => counters.read(calls),
        Some(sum) => {
            let seconds: BTreeMap<_, _> = sum.samples().collect();
            counters.steps(calls.samples().filter_map(|(at, count)| Some((at, count, *seconds.get(&at)?))))
        }
    };
    let listener = |((target, name), series): ((Target<'a>, &'a str), Vec<(&'static str, &'a Series)>)| {
        let mut copies: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (_, one) in &series {
            copies.entry((is_a_failure(one), own_labels(one, ""))).or_default().push(steps(one));
        }
        let (mut done, mut failed) = (Vec::new(), Vec::new());
        for ((is_a_failure, _), copies) in copies {
            if is_a_failure { &mut failed } else { &mut done }.extend(counter::merge(copies));
        }
        // Each of a container's threads has `-N` after its name. A listener's id is also its group, unless one is set.
        let family = pattern!(r"-\d+$").replace(name, "").into_owned();
        let by_name = if family == subject.group { Claim::NamesIt } else { Claim::None };
        Thread { target, name, family, claim: by_name.max(claim_of_tags(&series, subject.group)), series, done, failed }
    };
    by_thread(store, [metrics::CALLS], listener_name).into_iter().map(listener).collect()
}

fn listener_name(series: &Series) -> &str {
    first_label(series, &["spring_kafka_listener_id", "name"]).unwrap_or_default()
}

/// The plain timer has `result`, and an observation has `error`.
pub fn is_a_failure(series: &Series) -> bool {
    series.label("result") == Some("failure") || series.label("error").is_some_and(|error| error != "none")
}

/// The series of another part of the same timers.
pub fn parts_of<'a>(store: &'a Store, metric: &str, listeners: &[Thread]) -> Vec<&'a Series> {
    let known: BTreeSet<_> = listeners.iter().map(|one| (one.target, one.name)).collect();
    let is_known = |one: &Series| known.contains(&(Target::of(one), listener_name(one)));
    store.series(metric).filter(|one| is_known(one) && !is_a_failure(one)).collect()
}
