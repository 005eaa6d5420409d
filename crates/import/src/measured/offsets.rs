//! A topic's offsets, from whichever metrics it has. Any two of its end, the commit and the lag give the third.

use std::collections::BTreeMap;

use trace::Time;

use super::date::shown;
use super::feeds::{Feed, Topic};
use super::grid::{Column, MOST_OFFSET, merged};
use super::mend::{self, Upsets, steady};
use super::metrics::{Role, client_id};
use super::series::Series;
use super::{LogOffsets, Reading, Told, TopicOffsets};
use crate::evidence::{Evidence, Lag, Severity, short_list};

/// `None` if its metrics tell no traffic. Each series is dropped once it is used, so that nothing is held twice.
pub(super) fn read(
    name: &str,
    mut topic: Topic,
    times: &[Time],
    members: &[Option<u32>],
    remarks: &mut Evidence,
) -> Option<Told<TopicOffsets>> {
    let (partitions, origin) = (topic.partitions(), topic.leading()?.origin.clone());
    let (roles, mut upsets) = (roles(&topic)?, Upsets::default());
    let metrics = Vec::from_iter(roles.iter().filter_map(|&role| Some(topic.get(role)?.metric)));
    topic.0.retain(|role, _| roles.contains(role));
    topic.0.values().for_each(|feed| feed.take(remarks));
    let mut logs = Vec::new();
    if roles.iter().all(|role| matches!(role, Role::End | Role::Committed | Role::Lag)) {
        let (mut missing, mut unread) = (Vec::new(), Vec::new());
        for partition in 0..partitions? {
            let raw = combined(|role| Some(topic.get(role)?.column(partition, times)), times.len());
            topic.0.values_mut().for_each(|feed| drop(feed.series.remove(&partition)));
            let readings = mend::readings(raw, times, members, &mut upsets).unwrap_or_else(|| {
                missing.push(partition);
                vec![Reading { end: 0, committed: None }; times.len()]
            });
            let has_traffic = readings[0].end < readings[times.len() - 1].end;
            unread.extend((has_traffic && readings.iter().all(|it| it.committed.is_none())).then_some(partition));
            logs.push(LogOffsets::new(Some(partition), readings));
        }
        if !unread.is_empty() && roles != [Role::End] {
            let unread = short_list(unread, 10);
            remarks.warn(&origin, format!("partition {unread} of {name}: no commit is known, so its lag is left out"));
        }
        if missing.len() == logs.len() {
            return None;
        } else if !missing.is_empty() {
            let missing = short_list(missing, 10);
            remarks
                .warn(&origin, format!("partition {missing} of {name}: no end offset is known, so it counts as quiet"));
        }
    } else {
        logs.push(LogOffsets::new(None, mend::readings(sums(&topic, times), times, members, &mut upsets)?));
    }
    if let [Role::Committed | Role::CommittedSum] = roles[..] {
        logs = logs.iter().map(|log| LogOffsets::new(log.partition, log.readings().map(uncommitted))).collect();
        let text = format!("{name} has no end offsets or lag, so its traffic is taken to be what the group committed");
        remarks.warn(&origin, text);
    }
    let Upsets { recreated, moved, added } = upsets;
    let upsets = [
        (recreated, "its end offsets fall, as when a topic is made anew; the fall is taken out"),
        (moved, "the group's offsets were reset from outside, which is not replayed; --since or --until leaves it out"),
        (added.filter(|_| logs.len() > 1), "a partition is first seen; it counts as there, and quiet, from the start"),
    ];
    for (at, what) in upsets.into_iter().filter_map(|(at, what)| Some((at?, what))) {
        remarks.note(Severity::Info, Some(&origin), format!("{name} at {}: {what}", shown(at)));
    }
    let metric = Vec::from_iter(metrics.iter().map(|metric| metric.name)).join(" and ");
    Some(Told { value: TopicOffsets { partitions, logs }, origin, metric })
}

fn uncommitted(reading: Reading) -> Reading {
    Reading { committed: None, ..reading }
}

/// The best set of metrics that the topic has.
fn roles(topic: &Topic) -> Option<Vec<Role>> {
    use Role::*;
    let own_end = topic.get(End).is_some_and(|end| Some(end.metric.tool) == topic.leading().map(|it| it.metric.tool));
    let choices: [&[Role]; 20] = [
        &[Committed, End, Lag],
        // One scrape has both of these, and a broker's end is from another moment.
        if own_end { &[Committed, End] } else { &[Committed, Lag] },
        &[Committed, End],
        &[Committed, Lag],
        &[Lag, End],
        &[LagSum, EndSum],
        &[CommittedSum, LagSum],
        &[CommittedSum, EndSum],
        &[LagSum, End],
        &[CommittedSum, End],
        &[Lag, EndSum],
        &[Lag, CommittedSum],
        &[Lag, Produced],
        &[LagSum, Produced],
        &[End],
        &[EndSum],
        &[Produced],
        &[Consumed, Behind],
        &[Consumed],
        if topic.0.contains_key(&Committed) { &[Committed] } else { &[CommittedSum] },
    ];
    let has = |roles: &&[Role]| roles.iter().all(|role| topic.0.contains_key(role));
    choices.into_iter().skip(usize::from(!own_end)).find(has).map(<[Role]>::to_vec)
}

/// The raw ends and commits. With no lag or end, the commit stands for the end.
fn combined(column: impl Fn(Role) -> Option<Column>, length: usize) -> (Column, Column) {
    let (ends, commits, lags) = (column(Role::End), column(Role::Committed), column(Role::Lag));
    if ends.is_none() && lags.is_none() {
        let commits = commits.unwrap_or_else(|| vec![None; length]);
        return (commits.clone(), commits);
    }
    let at = |column: &Option<Column>, index: usize| column.as_ref()?[index];
    let pair = |index| {
        let (end, committed, lag) = (at(&ends, index), at(&commits, index), at(&lags, index));
        // KMinion gives a partition with no commit the lag from offset -1.
        (end.or_else(|| Some(committed? + lag?)), committed.or_else(|| Some(end? - lag?).filter(|&offset| offset >= 0)))
    };
    (0..length).map(pair).unzip()
}

fn sums(topic: &Topic, times: &[Time]) -> (Column, Column) {
    let total = |roles: [Role; 2]| Some(roles.into_iter().find_map(|role| topic.get(role))?.total(times));
    let lags = total([Role::LagSum, Role::Lag]);
    if let Some(consumed) = topic.get(Role::Consumed) {
        let behind = topic.get(Role::Behind).map_or(vec![None; times.len()], |feed| feed.total(times));
        let (mut lag, mut most) = (behind.iter().flatten().next().copied().unwrap_or(0), 0);
        let ends = counted(consumed, times).into_iter().zip(behind).map(|(consumed, behind)| {
            lag = behind.unwrap_or(lag);
            most = most.max(consumed + lag);
            Some(most)
        });
        return (ends.collect(), vec![None; times.len()]);
    }
    let ends = total([Role::EndSum, Role::End]).or_else(|| {
        // A count starts anywhere, so it is put where no commit comes out negative.
        let start = lags.iter().flatten().flatten().max().unwrap_or(&0);
        Some(counted(topic.get(Role::Produced)?, times).into_iter().map(|count| Some(start + count)).collect())
    });
    let commits = total([Role::CommittedSum, Role::Committed]);
    let column = |role| match role {
        Role::End => ends.clone(),
        Role::Lag => lags.clone(),
        _ => commits.clone(),
    };
    combined(column, times.len())
}

/// What all processes counted since the first time. A process that two servers scrape counts once.
fn counted(feed: &Feed, times: &[Time]) -> Vec<i64> {
    let mut processes: BTreeMap<_, Vec<&Series>> = BTreeMap::new();
    for series in feed.all() {
        processes
            .entry((series.label("pod").or(series.label("instance")), client_id(series)))
            .or_default()
            .push(series);
    }
    let mut sums = vec![0; times.len()];
    for replicas in processes.into_values() {
        let mut raw = merged(replicas, feed, times);
        // A process that appears with a small count has just started. With a large one, it was only not scraped.
        if let Some(first @ 1..) = raw.iter().position(Option::is_some)
            && let [Some(count), Some(next), ..] = raw[first..]
            && count <= (next - count) * 10
        {
            raw[first - 1] = Some(0);
        }
        let Some((counts, _)) = steady(&raw, times) else { continue };
        sums.iter_mut().zip(&counts).for_each(|(sum, count)| *sum = (*sum + count - counts[0]).min(MOST_OFFSET));
    }
    sums
}

/// The last lag that its metrics show, and the partitions that have no commit.
pub(super) fn last_lag<'a>(topic: &'a Topic, used: &mut Vec<&'a Feed>) -> Option<(Lag, Vec<u32>)> {
    use Role::*;
    let choices: [&[Role]; 5] = [&[Lag], &[Committed, End], &[LagSum], &[CommittedSum, EndSum], &[Behind]];
    let feeds: Vec<&Feed> = choices.iter().find_map(|roles| roles.iter().map(|&role| topic.get(role)).collect())?;
    let (mut lag, mut never_committed) = (crate::evidence::Lag::default(), Vec::new());
    for &partition in feeds[0].series.keys() {
        let last = |feed: &Feed| feed.column(partition, &[Time::ZERO])[0];
        let records = last(feeds[0]).map(|first| feeds.get(1).map_or(first, |end| last(end).unwrap_or(first) - first));
        match (records, feeds[0].metric.partition_label()) {
            (Some(records), Some(_)) => lag.add(partition, records),
            (Some(records), None) => lag.total = records.max(0),
            (None, Some(_)) if feeds[0].metric.role != Behind => never_committed.push(partition),
            (None, _) => {}
        }
    }
    used.extend(feeds);
    Some((lag, never_committed))
}
