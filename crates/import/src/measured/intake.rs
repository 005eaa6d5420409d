//! What every reader of measurements hands its series to. It keeps those that the flags ask for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use trace::Time;

use super::application;
use super::date::Date;
use super::metrics::{Metric, Tool};
use super::selector::Matcher;
use super::series::{Labels, UNDATED};
use super::store::{Id, Store};
use crate::evidence::{Evidence, Severity};
use crate::moment::window;
use crate::{Error, MOST_GROUPS, Options, Origin};

/// So many of a file's unknown metrics are named in the account.
const UNKNOWN_NAMED: usize = 5;
const LONGEST_GROUP: usize = 1_000;

/// The measurements read so far, of all groups.
pub(crate) struct Intake<'a> {
    pub(super) options: &'a Options,
    pub(super) store: Store,
    pub(super) remarks: Evidence,
    /// Each group that has offsets, kept or not, and where it is first named.
    pub(super) groups: BTreeMap<String, Origin>,
    /// The first line of each known metric in each file, and whether any of its series was kept.
    pub(super) known: BTreeMap<(Arc<str>, String), (Origin, bool)>,
    /// The first file with metrics. `--describe` has none.
    pub(super) first_file: Option<Arc<str>>,
    /// Answers and scrapes that are of no use, and why.
    pub(super) useless: Vec<(Origin, String)>,
    /// The first and the last time of any sample, within `--since` and `--until` or not.
    pub(super) span: Option<(Time, Time)>,
    pub(super) window: Option<(Time, Time)>,
    pub(super) has_admitted: bool,
    /// The labels of `--selector` that some series had, and whether any offsets did not match.
    pub(super) selected_by: BTreeSet<String>,
    pub(super) has_unselected: bool,
    /// How many tables of offsets each group had, and where the last is.
    pub(super) tables: BTreeMap<Option<String>, (usize, Origin)>,
    unknown: BTreeMap<Arc<str>, BTreeSet<String>>,
}

impl<'a> Intake<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            store: Store::default(),
            remarks: Evidence::default(),
            groups: BTreeMap::new(),
            known: BTreeMap::new(),
            first_file: None,
            useless: Vec::new(),
            span: None,
            window: None,
            has_admitted: false,
            selected_by: BTreeSet::new(),
            has_unselected: false,
            tables: BTreeMap::new(),
            unknown: BTreeMap::new(),
        }
    }

    pub fn has_metrics(&self) -> bool {
        self.first_file.is_some()
    }

    /// The date before a single `--describe` does not count.
    pub fn has_times(&self) -> bool {
        self.span.is_some_and(|(first, last)| first < last || self.has_metrics())
    }

    pub(super) fn is_known(name: &str) -> bool {
        Metric::named(name).is_some() || application::is_read(&name.to_ascii_lowercase())
    }

    pub(super) fn matchers(&self) -> impl Iterator<Item = &'a Matcher> + use<'a> {
        self.options.selectors.iter().flat_map(|selector| &selector.0)
    }

    /// The series of a known metric, or `None` if the flags leave it out.
    pub(super) fn open(&mut self, name: &str, mut labels: Labels, origin: &Origin) -> Result<Option<Id>, Error> {
        labels.retain(|_, value| !value.is_empty());
        let (name, metric) = (name.to_ascii_lowercase(), Metric::named(name));
        let mut is_kept = true;
        for matcher in self.matchers() {
            let has_label = labels.contains_key(&matcher.label);
            if has_label && !self.selected_by.contains(&matcher.label) {
                self.selected_by.insert(matcher.label.clone());
            }
            is_kept &= matcher.matches(&labels) || !has_label && !must_have(metric, &matcher.label);
        }
        self.has_unselected |= !is_kept && metric.is_some();
        if let Some(group) = metric.and_then(|metric| labels.get(metric.group_label()?)).filter(|_| is_kept) {
            is_kept = self.is_wanted(group);
            let can_be_listed = group.len() <= LONGEST_GROUP && self.groups.len() < MOST_GROUPS;
            if metric.is_some_and(|metric| metric.role.is_progress()) && can_be_listed {
                self.groups.entry(group.clone()).or_insert_with(|| origin.clone());
            }
        }
        let (first, was_kept) =
            self.known.entry((origin.file.clone(), name.clone())).or_insert((origin.clone(), false));
        *was_kept |= is_kept;
        is_kept.then(|| self.store.open(&name, labels, first)).transpose()
    }

    pub(super) fn is_wanted(&self, group: &str) -> bool {
        self.options.group.as_ref().is_none_or(|wanted| wanted == group)
    }

    pub(super) fn push(&mut self, id: Id, at: Time, value: f64) {
        if at == UNDATED || self.admits(at) {
            self.store.push(id, at, value);
        }
    }

    /// Whether the time is within `--since` and `--until`. The first to be asked about tells their day, if they do not.
    pub(super) fn admits(&mut self, at: Time) -> bool {
        let (first, last) = self.span.unwrap_or((at, at));
        self.span = Some((first.min(at), last.max(at)));
        let (since, until) = *self.window.get_or_insert_with(|| window(self.options, at));
        let is_within = since <= at && at <= until;
        self.has_admitted |= is_within;
        is_within
    }

    /// The time of output that follows this date.
    pub(super) fn time(&mut self, (date, origin): &(Date, Origin)) -> Time {
        if let Some(doubt) = &date.doubt {
            self.remarks.note(Severity::Info, None, format!("{}: {doubt}; `date -u` leaves no doubt", origin.file));
        }
        date.at
    }

    pub(super) fn saw_unknown(&mut self, name: &str, origin: &Origin) {
        let names = self.unknown.entry(origin.file.clone()).or_default();
        if names.len() < UNKNOWN_NAMED && names.insert(name.to_owned()) {
            let why = format!("no such metric is read; at most {UNKNOWN_NAMED} are named for each file");
            self.remarks.account.no_effect(&(origin, name), why);
        }
    }

    pub(super) fn is_useless(&mut self, origin: &Origin, why: impl Into<String>) {
        let why = why.into();
        if !self.useless.iter().any(|(at, said)| at.file == origin.file && *said == why) && self.useless.len() < 100 {
            self.useless.push((origin.clone(), why));
        }
    }
}

/// Whether a series that lacks a label of `--selector` is left out. The application's metrics seldom name the Kafka
/// cluster, and a group's size names no topic.
pub(super) fn must_have(metric: Option<Metric>, label: &str) -> bool {
    let is_of_subject = ["topic", "topic_name", "consumergroup", "group_id"].contains(&label);
    metric.is_some_and(|metric| metric.tool != Tool::Client && !is_of_subject)
}
