//! The measurements in one file that come a line at a time: dates, scrapes and the rows of `--describe`.

use std::collections::{BTreeMap, BTreeSet};

use trace::Time;

use super::date::Date;
use super::intake::Intake;
use super::metrics::{Metric, Role, Tool};
use super::scrape::Scrapes;
use super::series::Labels;
use crate::describe::{Row, Sighting};
use crate::{Error, MOST_GROUPS, Origin};

#[derive(Default)]
pub(crate) struct Lines {
    date: Option<(Date, Origin)>,
    scrapes: Scrapes,
    /// What the tables since the last date show of each group.
    outputs: BTreeMap<Option<String>, Output>,
    /// An earlier date had tables too.
    is_series: bool,
    /// The first line that starts other JSON or a web page, or has an error of curl.
    stray: Option<Origin>,
}

#[derive(Default)]
struct Output {
    origin: Origin,
    /// Ids and hosts.
    members: BTreeSet<(String, String)>,
    /// The size that the tool stated. Idle members have no row among the offsets.
    stated: Option<u32>,
    /// Each topic, and whether any member holds a part of it.
    topics: BTreeMap<String, bool>,
}

impl Lines {
    /// Whether the line is a sample.
    pub fn read(&mut self, intake: &mut Intake, line: &str, origin: &Origin) -> Result<bool, Error> {
        if self.stray.is_none() && (line.starts_with(['{', '<']) || line.starts_with("curl:")) {
            self.stray = Some(origin.clone());
        }
        let Some(date) = Date::parse(line) else { return self.scrapes.read(intake, line, self.date.as_ref(), origin) };
        self.end_outputs(intake)?;
        self.date = Some((date, origin.clone()));
        Ok(false)
    }

    /// Whether a table here is within `--since` and `--until`, as one with no date is.
    pub fn admits(&self, intake: &mut Intake) -> bool {
        self.date.as_ref().is_none_or(|(date, _)| intake.admits(date.at))
    }

    pub fn take(&mut self, intake: &mut Intake, Sighting { group, row, origin }: Sighting) -> Result<(), Error> {
        if let Row::First = row {
            if intake.tables.len() < MOST_GROUPS || intake.tables.contains_key(&group) {
                let (count, last) = intake.tables.entry(group).or_default();
                (*count, *last) = (*count + 1, origin);
            }
            return Ok(());
        }
        let is_wanted = group.as_ref().is_none_or(|group| intake.is_wanted(group)) && self.outputs.len() <= MOST_GROUPS;
        let Some(at) = self.date.as_ref().filter(|_| is_wanted).map(|date| intake.time(date)) else { return Ok(()) };
        let output =
            self.outputs.entry(group.clone()).or_insert(Output { origin: origin.clone(), ..Output::default() });
        match row {
            Row::First => {}
            Row::Member { id, host } => drop(output.members.insert((id, host))),
            Row::Size(members) => output.stated = Some(members),
            Row::Offsets { topic, partition, committed, end, is_held } => {
                let labels = [("topic", &*topic), ("partition", &partition.to_string())];
                let place = (&group, &origin, at);
                for (role, offset) in [(Role::Committed, committed), (Role::End, end)] {
                    push(intake, place, role, &labels, offset.unwrap_or(-1) as f64, self.is_series)?;
                }
                *output.topics.entry(topic).or_default() |= is_held;
            }
        }
        Ok(())
    }

    /// Whether the file is a scrape.
    pub fn finish(mut self, intake: &mut Intake, file: &Origin, has_answers: bool) -> Result<bool, Error> {
        self.end_outputs(intake)?;
        let is_scrape = self.scrapes.finish(intake, file);
        if let Some(origin) = self.stray.filter(|_| is_scrape || has_answers) {
            intake.remarks.warn(&origin, "this is no answer or scrape, and is left out with any others like it");
        }
        Ok(is_scrape)
    }

    fn end_outputs(&mut self, intake: &mut Intake) -> Result<(), Error> {
        let Some((Date { at, .. }, _)) = self.date else { return Ok(()) };
        let (outputs, is_series) = (std::mem::take(&mut self.outputs), self.is_series);
        self.is_series |= !outputs.is_empty();
        for (group, Output { origin, members, stated, topics }) in outputs {
            let mut push =
                |role, labels: &[_], value| push(intake, (&group, &origin, at), role, labels, value, is_series);
            // In mid-rebalance a table may show no holder, though there are members.
            let size = stated.or(Some(members.len() as u32).filter(|&size| size > 0));
            push(Role::Members, &[], size.map_or(-1.0, f64::from))?;
            for (id, host) in &members {
                push(Role::Member, &[("id", id), ("host", host)], 1.0)?;
            }
            for (topic, &is_held) in topics.iter().filter(|_| !members.is_empty()) {
                push(Role::Readers, &[("topic", topic)], f64::from(is_held))?;
            }
        }
        Ok(())
    }
}

/// A single output is read by its table and needs no series, so it may be past the limit on those.
fn push(
    intake: &mut Intake,
    (group, origin, at): (&Option<String>, &Origin, Time),
    role: Role,
    labels: &[(&str, &str)],
    value: f64,
    is_series: bool,
) -> Result<(), Error> {
    let labels = labels.iter().copied().chain(group.as_deref().map(|group| ("group", group)));
    let labels = Labels::from_iter(labels.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let metric = Metric::all(Tool::Describe, role).next().expect("`--describe` has a column for it");
    match intake.store.open(&metric.key(), labels, origin) {
        Ok(id) => intake.push(id, at, value),
        Err(error) if is_series => return Err(error),
        Err(_) => {}
    }
    Ok(())
}
