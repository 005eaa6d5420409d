//! One group's feeds to evidence: a [`Measured`] if they cover some time, and else what one `--describe` would give.

use std::collections::{BTreeMap, BTreeSet};

use trace::Time;

use super::date::{shown, timestamp};
use super::feeds::{Feed, Feeds, Topic};
use super::metrics::{Role, Tool};
use super::series::{Series, usual_step};
use super::store::MOST_SERIES;
use super::{Application, Life, Measured, Told, TopicOffsets, grid, offsets};
use crate::evidence::{Evidence, Key, Severity, Trust, short_list};
use crate::{Error, Origin};

/// Readings times partitions. Each takes two or three bytes.
const MOST_READINGS: usize = 50_000_000;
/// A wait of so many steps between two readings is a gap to tell of.
const GAP: i64 = 5;

pub(super) fn snapshot(feeds: &Feeds, evidence: &mut Evidence) {
    let mut used = Vec::from_iter(&feeds.members);
    for (name, topic) in &feeds.topics {
        let Some(leading) = topic.leading() else { continue };
        let (origin, lag) = (&leading.origin, offsets::last_lag(topic, &mut used));
        used.extend(topic.get(Role::Partitions).into_iter().chain([leading]));
        saw_topic(name, topic.partitions(), feeds.tool, origin, evidence);
        if let Some((entry, (lag, never_committed))) = evidence.topic(name, origin).zip(lag) {
            (entry.lag, entry.never_committed) = (Some((lag, origin.clone())), never_committed);
            entry.abandoned = is_held(feeds, topic) == Some(false);
        }
    }
    if let Some(feed) = &feeds.members
        && let [Some(members)] = feed.column(0, &[Time::ZERO])[..]
    {
        evidence.set(Key::Members, members, &feed.origin, Trust::Observed);
    }
    used.into_iter().for_each(|feed| feed.take(evidence));
    let text = "one reading gives the partitions, the members and the backlog; readings over some minutes would also \
        give the traffic and the incidents";
    evidence.note(Severity::Info, feeds.all().next().map(|feed| &feed.origin), text);
}

/// `None` if no topic's metrics tell its traffic.
pub(super) fn series(mut feeds: Feeds, evidence: &mut Evidence) -> Result<Option<Measured>, Error> {
    let Some(origin) = feeds.all().next().map(|feed| feed.origin.clone()) else { return Ok(None) };
    let logs: usize = feeds.topics.values().map(|topic| topic.partitions().unwrap_or(1) as usize).sum();
    if logs > MOST_SERIES {
        return Err(Error::TooManySeries(origin.file));
    }
    let times = times(&feeds, MOST_READINGS / logs.max(1), evidence)?;
    let sizes = feeds.members.as_ref().map(|feed| {
        let size = |size: Option<i64>| size.map(|size| size.min(scenario::limits::MEMBERS.into()) as u32);
        feed.told(Vec::from_iter(feed.column(0, &times).into_iter().map(size)))
    });
    let members = sizes.filter(|sizes| sizes.value.iter().any(Option::is_some));
    feeds.members.iter().filter(|_| members.is_some()).for_each(|feed| feed.take(evidence));
    let lives = feeds.lives.as_ref().and_then(|feed| lives(feed, &times));

    let held = BTreeMap::from_iter(feeds.topics.iter().map(|(name, topic)| (name.clone(), is_held(&feeds, topic))));
    let (mut topics, mut untold) = (BTreeMap::new(), Vec::new());
    for (name, topic) in std::mem::take(&mut feeds.topics) {
        topic.0.values().filter(|feed| feed.metric.role >= Role::Partitions).for_each(|feed| feed.take(evidence));
        let sizes = members.as_ref().map_or(&[][..], |sizes| &sizes.value);
        match offsets::read(&name, topic, &times, sizes, evidence) {
            Some(offsets) => drop(topics.insert(name, offsets)),
            None => untold.push(name),
        }
    }
    let advancing: BTreeSet<String> = topics.iter().filter(|it| advances(&it.1.value)).map(|it| it.0.clone()).collect();
    let is_unread = |name: &String, offsets: &mut Told<TopicOffsets>| {
        let is_idle = !advancing.contains(name) && !advancing.is_empty() && is_behind(&offsets.value);
        held[name].map_or(is_idle, |is_held| !is_held && !advancing.contains(name))
    };
    let unread = Vec::from_iter(topics.extract_if(.., is_unread).map(|(name, _)| name));
    if topics.is_empty() {
        return Ok(None);
    }
    if !unread.is_empty() {
        let text =
            format!("left out, as the group has old offsets there and reads nothing: {}", short_list(unread, 10));
        evidence.note(Severity::Info, Some(&origin), text);
    }
    if !untold.is_empty() {
        evidence.warn(&origin, format!("left out, as no end offsets are known: {}", short_list(untold, 10)));
    }
    for (name, offsets) in &topics {
        saw_topic(name, offsets.value.partitions, feeds.tool, &offsets.origin, evidence);
    }
    if matches!(feeds.tool, None | Some(Tool::Client)) {
        let text = "no committed offsets were measured, so only the traffic is known, and no lag or incident; \
            kafka_exporter, KMinion or a series of --describe would give them";
        evidence.note(Severity::Info, Some(&origin), text);
    }
    Ok(Some(Measured {
        start: timestamp(times[0]),
        times: times.iter().map(|&at| at - times[0]).collect(),
        topics,
        members,
        lives,
        application: Application::default(),
    }))
}

/// At least two, since the epoch.
fn times(feeds: &Feeds, most: usize, evidence: &mut Evidence) -> Result<Vec<Time>, Error> {
    let (mut times, is_thinned) = grid::times(feeds, most);
    // Answers that were saved one after the other start and end apart, and an unknown end would pass for a quiet topic.
    let lacks_lag = |topic: &&Topic| topic.get(Role::Lag).is_none() || topic.get(Role::Committed).is_none();
    let ends = feeds.topics.values().filter(lacks_lag).filter_map(|topic| topic.get(Role::End));
    let spans = ends.flat_map(Feed::all).filter_map(Series::span);
    if let Some((first, last)) = spans.reduce(|ours, theirs| (ours.0.min(theirs.0), ours.1.max(theirs.1))) {
        let near = usual_step(&times).unwrap_or_default() / 10;
        times.retain(|&at| first - near <= at && at <= last + near);
    }
    if times.len() < 2 {
        let message = "the group's offsets and its topics' end offsets were not read at the same times";
        return Err(Error::Measurements(message.into(), Some("query both with the same start, end and step".into())));
    }
    let times = grid::without_repeats(feeds, times);
    let step = usual_step(&times).unwrap_or_default();
    if is_thinned {
        evidence.note(Severity::Info, None, format!("to bound the memory, readings are thinned to one in {step}"));
    }
    let gaps = Vec::from_iter(times.windows(2).filter(|pair| pair[1] - pair[0] >= step * GAP));
    if let Some(longest) = gaps.iter().max_by_key(|pair| pair[1] - pair[0]) {
        let which = if gaps.len() > 1 { format!(", the longest of {} gaps", gaps.len()) } else { String::new() };
        let (length, from) = (longest[1] - longest[0], shown(longest[0]));
        let text =
            format!("nothing was measured for {length} after {from}{which}; the traffic in a gap counts as even");
        evidence.note(Severity::Info, None, text);
    }
    Ok(times)
}

/// `None` unless the tables cover all the times, or members would seem to join where the tables start.
fn lives(feed: &Feed, times: &[Time]) -> Option<Told<Vec<Life>>> {
    let (start, end, slack) = (times[0], *times.last()?, usual_step(times)? * 2);
    let spans = || feed.all().filter_map(Series::span);
    let covers = spans().any(|span| span.0 <= start + slack) && spans().any(|span| span.1 >= end - slack);
    let life = |series: &Series| {
        let (first, last) = series.span().filter(|&(first, last)| first <= end && last >= start)?;
        let (first_seen, last_seen) = (first.max(start) - start, last.min(end) - start);
        Some(Life { started: None, first_seen, last_seen, consumers: 1 })
    };
    let mut lives = Vec::from_iter(feed.all().filter_map(life));
    lives.sort_by_key(|life| (life.first_seen, life.last_seen));
    let is_own = feed.all().any(|series| series.times().any(|at| times.binary_search(&at).is_ok()));
    (covers || is_own).then(|| feed.told(lives))
}

/// Whether a member held a part of it at any time, if a metric tells which topics were held.
fn is_held(feeds: &Feeds, topic: &Topic) -> Option<bool> {
    let is_held = |topic: &Topic| {
        topic.get(Role::Readers).is_some_and(|feed| feed.all().flat_map(Series::samples).any(|sample| sample.1 > 0.0))
    };
    if is_held(topic) { Some(true) } else { feeds.topics.values().any(is_held).then_some(false) }
}

fn advances(offsets: &TopicOffsets) -> bool {
    offsets.logs.iter().any(|log| {
        let mut commits = log.readings().filter_map(|reading| reading.committed);
        commits.next().is_some_and(|first| commits.any(|committed| committed > first))
    })
}

/// The marker of a transaction leaves a lag of one that nobody reads.
fn is_behind(offsets: &TopicOffsets) -> bool {
    let lags =
        offsets.logs.iter().filter_map(|log| log.readings().filter_map(|it| Some(it.end - it.committed?)).last());
    lags.sum::<i64>() > offsets.partitions.unwrap_or(1).into()
}

/// A client shows only the partitions that it holds.
fn saw_topic(name: &str, partitions: Option<u32>, tool: Option<Tool>, origin: &Origin, evidence: &mut Evidence) {
    evidence.topic(name, origin);
    if let Some(partitions) = partitions {
        evidence.saw_partition(name, partitions - 1, tool != Some(Tool::Client), origin);
    }
}
