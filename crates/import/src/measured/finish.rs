//! From all that was measured to the evidence about the chosen group.

use std::collections::{BTreeMap, BTreeSet};

use trace::Time;

use super::application::{self, Subject};
use super::date::shown;
use super::feeds::Feeds;
use super::intake::Intake;
use super::metrics::{METRICS, Metric, Role, Tool, group_in_client_id};
use super::queries::Asking;
use super::selector::equal;
use super::series::Series;
use super::{Measured, Server, clusters, group};
use crate::evidence::{Evidence, Key, Severity, short_list};
use crate::{Error, Fate, Origin};

/// The files' measurements, and a server that has more.
pub(crate) struct Measurements<'a> {
    pub intake: Intake<'a>,
    pub server: Option<Box<dyn Server + 'a>>,
}

/// What the other files say of the group that is wanted.
pub(crate) struct Wanted<'a> {
    pub group: Option<&'a str>,
    pub topics: BTreeSet<String>,
    pub workload: Option<&'a str>,
}

impl Measurements<'_> {
    /// Empty evidence for each group that the measurements name. If other files name one (`is_named`), a server is not
    /// asked for the others, and client ids are not searched for them.
    pub fn groups(&mut self, is_named: bool) -> Result<Vec<Evidence>, Error> {
        let intake = &mut self.intake;
        let mut groups = intake.groups.clone();
        if groups.is_empty() && !is_named && intake.options.group.is_none() {
            groups = intake.groups_of_clients();
            if let Some(server) = self.server.as_deref_mut() {
                let mut asking = Asking::new(server, intake)?;
                groups.extend(asking.groups()?);
                if groups.is_empty() {
                    return Err(asking.nothing(None));
                }
            }
        }
        Ok(groups.into_iter().map(|group| Evidence { group: Some(group), ..Evidence::default() }).collect())
    }

    /// `observed` is what logs and tables show. A series takes the place of the tables' last lag and size.
    pub fn evidence(mut self, wanted: &Wanted, observed: &mut [Evidence]) -> Result<Evidence, Error> {
        let intake = &mut self.intake;
        let mut asking = self.server.as_deref_mut().map(|server| Asking::new(server, intake)).transpose()?;
        if let Some(asking) = &mut asking {
            asking.offsets(intake, wanted)?;
        }
        intake.store.settle();
        let mut feeds = Feeds::take(&mut intake.store, wanted.group, &wanted.topics)?;
        clusters::separate(&mut feeds)?;
        let mut evidence = Evidence::default();
        let first = feeds.all().next().map(|feed| feed.origin.clone());
        if let Some(origin) = first.as_ref().filter(|_| feeds.tool == Some(Tool::Client) && feeds.has_nameless_clients)
        {
            evidence.warn(origin, "the client ids name no group, so all these clients count; --selector narrows them");
        }
        let is_ours = |one: &&mut Evidence| one.group_name().is_none_or(|name| Some(name) == wanted.group);
        let mut tables = Vec::from_iter(observed.iter_mut().filter(is_ours));
        let has_table = tables.iter().flat_map(|one| one.topics.values()).any(|topic| topic.lag.is_some());
        let names = BTreeSet::from_iter(feeds.topics.keys().cloned());
        let tool = feeds.tool;
        let is_elsewhere = tool.is_none() && !intake.groups.is_empty();
        if is_elsewhere {
            // The ends of topics alone would pass for measurements of this group.
        } else if feeds.leading().any(Series::has_several_times) {
            evidence.measured = group::series(feeds, &mut evidence)?;
        } else if first.is_some() && !names.is_empty() {
            group::snapshot(&feeds, &mut evidence);
        }
        if evidence.topics.is_empty() {
            intake.check_lack(wanted, has_table, !names.is_empty())?;
        } else {
            evidence.group = wanted.group.map(str::to_owned).zip(first);
        }
        if let Some(mut measured) = evidence.measured.take() {
            for table in &mut tables {
                table.facts.retain(|fact| fact.key != Key::Members || measured.members.is_none());
                if !matches!(tool, None | Some(Tool::Client)) {
                    give_way(table, &names, &evidence, tool == Some(Tool::Describe));
                }
            }
            read_application(&mut measured, intake, asking.as_mut(), wanted, &mut evidence);
            evidence.measured = Some(measured);
        }
        self.intake.close(wanted, evidence)
    }
}

fn read_application(
    measured: &mut Measured,
    intake: &mut Intake,
    asking: Option<&mut Asking>,
    wanted: &Wanted,
    remarks: &mut Evidence,
) {
    let start = Time(measured.start.as_microsecond());
    let committed = measured.topics.values().flat_map(|topic| &topic.value.logs).map(|log| {
        let mut commits = log.readings().filter_map(|reading| reading.committed);
        commits.next().zip(commits.last()).map_or(0, |(first, last)| (last - first).max(0))
    });
    let subject = Subject {
        group: wanted.group.unwrap_or_default(),
        topics: measured.topics.keys().map(String::as_str).collect(),
        workload: wanted.workload,
        start,
        end: start + measured.times.last().copied().unwrap_or_default(),
        records: committed.sum(),
    };
    if asking.is_some_and(|asking| !asking.application(intake, &subject)) {
        return;
    }
    let (application, lives) = application::read(&intake.store, &subject, remarks);
    measured.application = application;
    measured.lives = measured.lives.take().or(lives);
}

/// Leaves of a table's `names` only the partitions that the series cannot count.
fn give_way(table: &mut Evidence, names: &BTreeSet<String>, series: &Evidence, is_of_series: bool) {
    table.topics.retain(|name, _| !names.contains(name) || series.topics.get(name).is_some_and(|it| !it.complete));
    for (_, topic) in table.topics.iter_mut().filter(|(name, _)| names.contains(*name)) {
        (topic.lag, topic.never_committed, topic.abandoned) = Default::default();
    }
    for item in table.account.items(|_, _| Fate::Taken).iter().filter(|_| is_of_series) {
        if METRICS.iter().any(|metric| metric.name == item.key) {
            table.account.take(&(&item.origin, &*item.key));
        }
    }
}

impl Intake<'_> {
    pub(super) fn groups_of_clients(&self) -> BTreeMap<String, Origin> {
        let metrics = Metric::all(Tool::Client, Role::Consumed).chain(Metric::all(Tool::Client, Role::Behind));
        let all = metrics.flat_map(|metric| self.store.series(metric.name));
        all.filter_map(|series| Some((group_in_client_id(series)?.to_owned(), series.origin.clone()))).collect()
    }

    /// An error that also says which queries to save.
    pub(super) fn with_queries(&self, message: String) -> Error {
        let group = equal("consumergroup", self.options.group.as_deref().unwrap_or("GROUP"));
        let help = format!(
            "give --prometheus URL, or save what /api/v1/query_range answers to each of these, with no function around it:
  kafka_consumergroup_current_offset{{{group}}}
  kafka_topic_partition_current_offset{{topic=\"TOPIC\"}}
  kafka_consumergroup_members{{{group}}}
with KMinion, they are kminion_kafka_consumer_group_topic_partition_lag, kminion_kafka_topic_partition_high_water_mark
and kminion_kafka_consumer_group_members"
        );
        Error::Measurements(message, Some(help))
    }

    /// Says why the measurements gave nothing. That is no error if there were none, or if a table gives the offsets.
    fn check_lack(&mut self, wanted: &Wanted, has_table: bool, has_topics: bool) -> Result<(), Error> {
        if let Some((first, last)) = self.span.filter(|_| self.has_times() && !self.has_admitted) {
            let (first, last) = (shown(first), shown(last));
            let message =
                format!("nothing was measured within --since and --until; the readings are from {first} to {last}");
            return Err(Error::Measurements(message, Some("a time with no offset is read as UTC".into())));
        }
        let Some(file) = self.first_file.clone() else { return Ok(()) };
        let error = match (wanted.group, self.useless.first()) {
            (Some(group), _) if !self.groups.is_empty() && !self.groups.contains_key(group) => {
                let known = short_list(self.groups.keys(), 30);
                let message = format!("the measurements have no group `{group}`, only {known}");
                Error::Measurements(message, Some("choose one with --group NAME".into()))
            }
            _ if self.has_unselected && !has_topics => {
                let selectors = short_list(self.matchers(), 10);
                return Err(Error::Measurements(format!("no offsets in {file} match --selector {selectors}"), None));
            }
            (_, Some((origin, why))) => self.with_queries(format!("{origin}: {why}")),
            _ if has_topics => {
                self.with_queries(format!("{file} has the group's lag, but no offsets to tell the traffic"))
            }
            _ => self.with_queries(format!("{file} has no offsets of a consumer group")),
        };
        if !has_table {
            return Err(error);
        } else if self.useless.is_empty() {
            self.remarks.note(Severity::Warning, None, format!("{error}, so its metrics are left out"));
        }
        Ok(())
    }

    /// Adds the account and the readers' notes.
    fn close(mut self, wanted: &Wanted, mut evidence: Evidence) -> Result<Evidence, Error> {
        if let Some(matcher) = self.matchers().find(|matcher| !self.selected_by.contains(&matcher.label)) {
            let message = format!("--selector {matcher} would have no effect: no metric that is read has that label");
            return Err(Error::Measurements(message, None));
        }
        for (origin, why) in &self.useless {
            self.remarks.warn(origin, format!("{why}; it is left out"));
        }
        for ((_, name), (origin, is_kept)) in &self.known {
            let why = match is_kept {
                true => "it tells nothing of this group that other metrics do not",
                false => "it concerns another group, or does not match --selector",
            };
            self.remarks.account.enter(&(origin, name.as_str()), Fate::NoEffect(why.into()));
        }
        if let Some(spacing) = self.store.spacing {
            let text = format!(
                "to bound the memory, samples are thinned to one in {spacing}; --since, --until or --group keeps more"
            );
            self.remarks.note(Severity::Info, None, text);
        }
        let tables = self.tables.get(&wanted.group.map(str::to_owned)).or(self.tables.get(&None));
        if let Some((count @ 2.., origin)) = tables.filter(|_| evidence.measured.is_none()) {
            let text = format!(
                "of {count} tables of offsets the last is read; a line from `date` before each would give the traffic and \
                the incidents (in English, or from `date -u +%FT%TZ`)"
            );
            self.remarks.note(Severity::Info, Some(origin), text);
        }
        evidence.merge(self.remarks);
        Ok(evidence)
    }
}
