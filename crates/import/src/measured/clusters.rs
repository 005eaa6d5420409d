//! Tells replicas of an exporter, which are merged, from the exporters of different clusters, which are refused.

use std::collections::BTreeSet;

use trace::Time;

use super::feeds::{Feed, Feeds};
use super::grid::resample;
use super::metrics::{Metric, Role, Tool};
use super::selector::equal;
use super::series::Series;
use crate::evidence::short_list;
use crate::{Error, pattern};

/// Two replicas may have been scraped so far apart.
const SCRAPES_APART: Time = Time::from_secs(60);

fn names_a_cluster(label: &str) -> bool {
    pattern!(r"(?i)cluster|^(?:env|environment|stage|region|dc|datacenter)$").is_match(label)
}

fn names_a_replica(label: &str) -> bool {
    pattern!(r"(?i)instance$|pod|replica|node|host|hash").is_match(label)
}

/// The labels that say who measured.
fn target(metric: Metric, series: &Series) -> Vec<(&String, &String)> {
    series.labels.iter().filter(|(label, _)| !metric.is_about(label) && *label != "partition_count").collect()
}

/// Drops topics of the same name in clusters that do not have the group, and refuses a group that is in several.
pub(super) fn separate(feeds: &mut Feeds) -> Result<(), Error> {
    for topic in feeds.topics.values_mut() {
        let Some(leading) = topic.leading().filter(|feed| feed.metric.role.is_progress()) else { continue };
        let owned = |(label, value): (&String, &String)| (label.clone(), value.clone());
        let own: BTreeSet<Vec<(String, String)>> =
            leading.all().map(|series| target(leading.metric, series).into_iter().map(owned).collect()).collect();
        for feed in topic.0.values_mut().filter(|feed| feed.metric.group_label().is_none()) {
            let metric = feed.metric;
            prefer(feed, |series| own.contains(&Vec::from_iter(target(metric, series).into_iter().map(owned))));
            prefer(feed, |series| {
                let agrees = |(label, value): &(String, String)| {
                    !names_a_cluster(label) && label != "namespace" || series.label(label).is_none_or(|it| it == value)
                };
                own.iter().any(|target| target.iter().all(agrees))
            });
        }
    }
    let leading = || feeds.topics.values().filter_map(|topic| topic.leading());
    let labels: BTreeSet<&String> = feeds.all().flat_map(Feed::all).flat_map(|series| series.labels.keys()).collect();
    for label in labels.into_iter().filter(|label| names_a_cluster(label)) {
        let is_split = |feed: &Feed| values(feed.all(), label).len() > 1;
        if feeds.all().any(is_split) || values(leading().flat_map(Feed::all), label).len() > 1 {
            return Err(refusal(feeds, label));
        }
    }
    // A lag may be anything from one scrape to the next, and a follower's log may be far behind its leader's.
    let is_comparable = |feed: &&Feed| {
        feed.metric.tool != Tool::Broker
            && matches!(feed.metric.role, Role::Committed | Role::CommittedSum | Role::End | Role::EndSum)
    };
    for replicas in feeds.all().filter(is_comparable).flat_map(|feed| feed.series.values()) {
        if let Some([one, other]) = replicas.array_windows().find(|[one, other]| disagree(one, other)) {
            let differing = one.labels.keys().chain(other.labels.keys()).filter(|it| one.label(it) != other.label(it));
            let label = differing.min_by_key(|label| (names_a_replica(label), *label != "instance"));
            return Err(refusal(feeds, label.map_or("instance", String::as_str)));
        }
    }
    Ok(())
}

/// Keeps only the series that pass, if any do.
fn prefer(feed: &mut Feed, test: impl Fn(&Series) -> bool) {
    if feed.all().any(&test) {
        feed.series.values_mut().for_each(|all| all.retain(&test));
        feed.series.retain(|_, all| !all.is_empty());
    }
}

/// Whether two offsets are mostly further apart than two scrapes of one would be.
fn disagree(one: &Series, other: &Series) -> bool {
    if let ([(_, ours)], [(_, theirs)]) =
        (&Vec::from_iter(one.samples().take(2))[..], &Vec::from_iter(other.samples().take(2))[..])
    {
        // One reading tells no rate.
        return ours.min(*theirs) >= 0.0 && (ours - theirs).abs() > (ours.max(*theirs) / 10.0).max(1_000.0);
    }
    let times = Vec::from_iter(one.times());
    let (ours, theirs) = (resample(one, &times, Role::End), resample(other, &times, Role::End));
    let reach = one.step().map_or(1, |step| (SCRAPES_APART.0 / step.0.max(1)).max(1) as usize);
    let (mut compared, mut outside) = (0, 0);
    for (index, theirs) in theirs.iter().enumerate() {
        let (from, to) = (index.saturating_sub(reach), (index + reach).min(times.len() - 1));
        if let (Some(theirs), Some(ours), Some(before), Some(after)) = (theirs, ours[index], ours[from], ours[to]) {
            compared += 1;
            // A replica that lived for less than a scrape shows no traffic, and two clusters are seldom so close.
            let tolerance = (ours - before).abs().max((after - ours).abs()).max(ours / 1_000);
            outside += usize::from((theirs - ours).abs() > tolerance);
        }
    }
    outside * 2 > compared
}

fn values<'a>(all: impl Iterator<Item = &'a Series>, label: &str) -> BTreeSet<&'a str> {
    all.filter_map(|series| series.label(label)).collect()
}

fn refusal(feeds: &Feeds, label: &str) -> Error {
    let values = values(feeds.all().flat_map(Feed::all), label);
    let listed = short_list(values.iter().map(|value| equal(label, value)), 10);
    Error::Clusters { listed, selector: equal(label, values.first().unwrap_or(&"")) }
}
