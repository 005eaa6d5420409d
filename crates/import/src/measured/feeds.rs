//! Sorts the series of one group by topic and by what they tell, and picks one metric where several tell the same.

use std::cmp::Reverse;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use super::Told;
use super::metrics::{METRICS, Metric, Role, Tool, client_id, group_in_client_id};
use super::series::Series;
use super::store::Store;
use crate::evidence::Evidence;
use crate::{Error, Origin};

/// One metric's series for one topic, or for the whole group.
pub(super) struct Feed {
    pub metric: Metric,
    pub origin: Origin,
    /// By partition, or else all at zero. Several in one place are replicas, or each process's count.
    pub series: BTreeMap<u32, Vec<Series>>,
}

#[derive(Default)]
pub(super) struct Topic(pub BTreeMap<Role, Feed>);

#[derive(Default)]
pub(super) struct Feeds {
    /// What tells of the group itself. `None` if only its topics were measured.
    pub tool: Option<Tool>,
    pub topics: BTreeMap<String, Topic>,
    pub members: Option<Feed>,
    pub lives: Option<Feed>,
    /// The clients' ids do not name the group.
    pub has_nameless_clients: bool,
}

type Found = Vec<(Metric, Vec<Series>)>;

impl Feeds {
    /// `named` are the topics that other files give the group.
    pub fn take(store: &mut Store, group: Option<&str>, named: &BTreeSet<String>) -> Result<Self, Error> {
        let (mut found, mut feeds) = (found(store, group), Self::default());
        feeds.has_nameless_clients = keep_own_clients(&mut found, group, named);
        feeds.tool = tool(&found);
        let is_own = |metric: &Metric| Some(metric.tool) == feeds.tool;
        let mut names =
            topics(&found, |metric| is_own(metric) && (metric.role.is_progress() || metric.tool == Tool::Client));
        let logs = topics(&found, |metric| metric.group_label().is_none() && metric.tool != Tool::Client);
        match feeds.tool {
            // The Java client writes the dots of a topic's name as `_`, and from 4.1 in both ways.
            Some(Tool::Client) => {
                let dotted = Vec::from_iter(named.iter().chain(&logs).chain(&names).filter(|name| name.contains('.')));
                let real = |name: &String| dotted.iter().copied().find(|real| real.replace('.', "_") == *name);
                names = names.iter().map(|name| real(name).unwrap_or(name).clone()).collect();
            }
            None if named.is_empty() && logs.len() == 1 => names = logs,
            None => names = named.intersection(&logs).cloned().collect(),
            _ => {}
        }
        found.sort_by_key(|(metric, _)| !is_own(metric));
        for (metric, all) in found {
            let is_foreign = Some(metric.tool) != feeds.tool;
            match metric.role {
                Role::Members if feeds.members.is_none() => feeds.members = Some(Feed::new(metric, all)?),
                Role::Member => feeds.lives = Some(Feed::new(metric, all)?),
                Role::Members => {}
                _ if is_foreign && (metric.group_label().is_some() || metric.tool == Tool::Client) => {}
                _ => feeds.add(metric, all, &names)?,
            }
        }
        Ok(feeds)
    }

    fn add(&mut self, metric: Metric, all: Vec<Series>, names: &BTreeSet<String>) -> Result<(), Error> {
        let mut by_topic: BTreeMap<String, Vec<Series>> = BTreeMap::new();
        for series in all {
            by_topic.entry(series.label(metric.topic_label()).unwrap_or_default().to_owned()).or_default().push(series);
        }
        for name in names {
            let spelt = || Some(name.replace('.', "_")).filter(|_| metric.tool == Tool::Client);
            let Some(all) = by_topic.remove(name).or_else(|| by_topic.remove(&spelt()?)) else { continue };
            if let Entry::Vacant(entry) = self.topics.entry(name.clone()).or_default().0.entry(metric.role) {
                entry.insert(Feed::new(metric, all)?);
            }
        }
        Ok(())
    }

    pub fn all(&self) -> impl Iterator<Item = &Feed> {
        self.topics.values().flat_map(|topic| topic.0.values()).chain(&self.members)
    }

    /// The series whose times are those of the readings.
    pub fn leading(&self) -> impl Iterator<Item = &Series> {
        self.topics.values().filter_map(Topic::leading).flat_map(Feed::all)
    }
}

impl Topic {
    pub fn get(&self, role: Role) -> Option<&Feed> {
        self.0.get(&role)
    }

    /// The feed that tells the most of the group.
    pub fn leading(&self) -> Option<&Feed> {
        self.0.values().find(|feed| feed.metric.role <= Role::Behind)
    }

    /// The most that any metric shows.
    pub fn partitions(&self) -> Option<u32> {
        let numbered = self.0.values().filter(|feed| feed.metric.partition_label().is_some());
        let numbered = numbered.filter_map(|feed| Some(feed.series.last_key_value()?.0 + 1));
        let stated = self.get(Role::Partitions).into_iter().flat_map(Feed::all).filter_map(|series| {
            let labelled = series.label("partition_count").and_then(|count| count.parse().ok());
            labelled.or(series.samples().last().map(|(_, count)| count as u32))
        });
        numbered.chain(stated).max().filter(|&count| count > 0)
    }
}

impl Feed {
    fn new(metric: Metric, mut all: Vec<Series>) -> Result<Self, Error> {
        let origin = all.first().map(|series| series.origin.clone()).unwrap_or_default();
        // Every metric then prefers the same replica, so that an end and a commit come from one scrape.
        all.sort_by(|one, other| one.labels.cmp(&other.labels));
        let mut series: BTreeMap<u32, Vec<Series>> = BTreeMap::new();
        for one in all {
            let partition = metric.partition_label().map_or(Some(0), |label| one.label(label)?.parse().ok());
            let Some(partition) = partition.filter(|&partition| partition < scenario::limits::PARTITIONS) else {
                let message = format!("{}: a series of {} has no partition's number", one.origin, metric.name);
                return Err(Error::Measurements(message, Some("query the metric as it is, with no sum".into())));
            };
            series.entry(partition).or_default().push(one);
        }
        Ok(Self { metric, origin, series })
    }

    pub fn all(&self) -> impl Iterator<Item = &Series> {
        self.series.values().flatten()
    }

    /// Enters it in the account. A table has entered its own columns.
    pub fn take(&self, evidence: &mut Evidence) {
        let origins = BTreeSet::from_iter(self.all().map(|series| &series.origin));
        for origin in origins.into_iter().filter(|_| self.metric.tool != Tool::Describe) {
            evidence.account.take(&(origin, &*self.metric.key()));
        }
    }

    pub fn told<T>(&self, value: T) -> Told<T> {
        Told { value, origin: self.origin.clone(), metric: self.metric.name.to_owned() }
    }
}

/// The series that may concern the group. The clients' stay in the store too, as they also tell of the application.
fn found(store: &mut Store, group: Option<&str>) -> Found {
    let mut found = Found::new();
    for &metric in METRICS {
        let key = metric.key();
        let mut all =
            if metric.tool == Tool::Client { store.series(&key).cloned().collect() } else { store.remove(&key) };
        all.retain(|series| {
            let named = metric.group_label().and_then(|label| series.label(label));
            series.len() > 0 && (named.is_none() || named == group)
        });
        found.extend((!all.is_empty()).then_some((metric, all)));
    }
    // A single `--describe` is read by its table.
    let is_series = |(metric, all): &(Metric, Vec<Series>)| {
        metric.tool == Tool::Describe && metric.role == Role::End && all.iter().any(Series::has_several_times)
    };
    if !found.iter().any(is_series) {
        found.retain(|(metric, _)| metric.tool != Tool::Describe);
    }
    found
}

/// Keeps the clients whose ids name the group. Failing those, it keeps the ones that name none, and says so.
fn keep_own_clients(found: &mut Found, group: Option<&str>, named: &BTreeSet<String>) -> bool {
    let prefix = format!("consumer-{}-", group.unwrap_or_default());
    let is_named =
        |topic: &str| named.is_empty() || named.iter().any(|name| name == topic || name.replace('.', "_") == topic);
    let tests: [&dyn Fn(&Series) -> bool; 3] = [
        &|series| group.is_some() && group_in_client_id(series) == group,
        // A static member has its instance id in place of the number.
        &|series| client_id(series).starts_with(&prefix),
        &|series| group_in_client_id(series).is_none() && series.label("topic").is_some_and(is_named),
    ];
    let clients = || found.iter().filter(|(metric, _)| metric.tool == Tool::Client).flat_map(|(_, all)| all);
    let chosen = tests.iter().position(|test| clients().any(test));
    for (_, all) in found.iter_mut().filter(|(metric, _)| metric.tool == Tool::Client) {
        all.retain(|series| chosen.is_some_and(|index| tests[index](series)) && series.label("topic").is_some());
    }
    found.retain(|(_, all)| !all.is_empty());
    chosen == Some(2)
}

/// A series wins over a snapshot, offsets over the clients' counts, partitions over sums, and then the most readings.
fn tool(found: &Found) -> Option<Tool> {
    let telling = found.iter().filter(|(metric, _)| metric.role.is_progress() || metric.tool == Tool::Client);
    let rank = |(metric, all): &&(Metric, Vec<Series>)| {
        let readings = all.iter().map(Series::len).max().unwrap_or(0);
        (readings > 1, metric.role.is_progress(), metric.partition_label().is_some(), readings, Reverse(metric.tool))
    };
    telling.max_by_key(rank).map(|(metric, _)| metric.tool)
}

fn topics(found: &Found, is_asked: impl Fn(&Metric) -> bool) -> BTreeSet<String> {
    let asked = found.iter().filter(|(metric, _)| is_asked(metric));
    let names = asked.flat_map(|(metric, all)| all.iter().filter_map(|series| series.label(metric.topic_label())));
    names.filter(|name| scenario::is_legal_name(name) && !name.starts_with("__")).map(str::to_owned).collect()
}
