//! What new settings cost: in the user's own scenarios, and in each incident of the drill.

use std::cmp::Ordering;

use measure::Detail;
use rayon::prelude::*;
use scenario::Pool;
use trace::{Figure, Time};

use super::case::Case;
use crate::drill::stage;
use crate::worse::{GRAVE, has_risen};
use crate::{Candidate, Change, Comparison, Incident, Runs, Sample, Spread, Variant};

/// The figures that a price is paid in. In each, less is better.
const PRICED: [Figure; 11] = [
    Figure::Evictions,
    Figure::GroupPause,
    Figure::LongestStall,
    Figure::Lost,
    Figure::GivenUp,
    Figure::Restarts,
    Figure::MaxDelay,
    Figure::PeakLag,
    Figure::Duplicates,
    Figure::RolloutTime,
    Figure::PodSeconds,
];
/// These hit members that had nothing wrong with them, so a cure that adds to them ranks below one that does not.
const DISRUPTIONS: [Figure; 2] = [Figure::Evictions, Figure::GroupPause];

/// One scenario under the old and the new settings, on the same seeds.
#[derive(Clone, Debug)]
pub struct Price {
    /// `None` for a file of the user's.
    pub incident: Option<Incident>,
    /// The incident's or the file's name.
    pub name: String,
    pub description: String,
    pub before: Sample,
    pub after: Sample,
}

impl Price {
    pub(super) fn new(incident: Option<Incident>, name: String, before: &Variant, after: &Variant) -> Self {
        let description = before.scenario.description.clone();
        Self { incident, name, description, before: before.sample.clone(), after: after.sample.clone() }
    }

    /// Each priced figure, and whether it rose or fell by more than the seeds alone would move it.
    pub fn movements(&self) -> impl Iterator<Item = (Figure, Ordering)> {
        PRICED.into_iter().map(|figure| (figure, movement(figure, &self.before, &self.after)))
    }

    pub fn disruptions(&self) -> impl Iterator<Item = Disruption> {
        disruptions(self.incident, &self.before, &self.after)
    }
}

/// Evictions, or time with the whole group paused, that new settings add.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Disruption {
    /// `None` in a file of the user's.
    pub incident: Option<Incident>,
    pub figure: Figure,
    /// To the median.
    added: f64,
}

pub(super) fn disruptions(
    incident: Option<Incident>,
    before: &Sample,
    after: &Sample,
) -> impl Iterator<Item = Disruption> {
    let median = |sample: &Sample, figure| sample.spread(figure).median.unwrap_or_default();
    let risen = DISRUPTIONS.into_iter().filter(|&figure| movement(figure, before, after).is_gt());
    risen.map(move |figure| Disruption { incident, figure, added: median(after, figure) - median(before, figure) })
}

/// What cures are ranked by, with the weightiest first. The default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Harm {
    own_evictions: u64,
    own_pauses: bool,
    in_drill: bool,
}

impl Harm {
    pub fn of(disruptions: &[Disruption]) -> Self {
        let own = |figure| disruptions.iter().filter(move |one| one.incident.is_none() && one.figure == figure);
        Self {
            own_evictions: own(Figure::Evictions).map(|one| one.added.max(1.0) as u64).sum(),
            own_pauses: own(Figure::GroupPause).next().is_some(),
            in_drill: disruptions.iter().any(|one| one.incident.is_some()),
        }
    }
}

fn movement(figure: Figure, before: &Sample, after: &Sample) -> Ordering {
    let (old, new) = (before.spread(figure), after.spread(figure));
    let number = |value: Option<f64>| value.unwrap_or(f64::INFINITY);
    let is_above = |high: &Spread, low: &Spread| {
        let (median, lower) = (number(high.median), number(low.median));
        if GRAVE.contains(&figure) {
            // Where there are dozens, the worst seed differs by chance.
            median > number(low.max) || median >= lower && has_risen(figure, number(low.max), number(high.max))
        } else {
            has_risen(figure, lower, median) && (median > number(low.max) || lower < number(high.min))
        }
    };
    is_above(&new, &old).cmp(&is_above(&old, &new))
}

/// Whether new settings can cost anything in this incident that another does not show already.
fn is_priced(incident: Incident, pool: &Pool) -> bool {
    match incident {
        Incident::DownstreamOutage => pool.errors.attempts > 1 && pool.errors.backoff > Time::ZERO,
        Incident::NodeDrain => pool.kubernetes.is_some(),
        // Leaders hand over at once, and the coordinator's move is shorter than in its own incident.
        Incident::BrokerRestart => false,
        _ => true,
    }
}

/// An incident that cannot be staged has no price.
pub(super) fn in_drill(case: &Case, changes: &[Change], runs: Runs) -> Result<Vec<Price>, scenario::Error> {
    let (old, new) = (case.draft_with(&[])?, case.draft_with(changes)?);
    let groups = [(&old, &case.before), (&new, &new.check()?)];
    let staged = |incident: Incident| {
        let pool = incident.pool(&groups.map(|(_, scenario)| scenario));
        groups.iter().find(|(_, scenario)| is_priced(incident, scenario.pool(pool)))?;
        Some((incident, stage(incident, groups, Some(pool), runs).ok()?))
    };
    let mut candidates = Vec::new();
    for (incident, pair) in Incident::ALL.into_par_iter().filter_map(staged).collect::<Vec<_>>() {
        candidates.extend(pair.map(|scenario| Candidate { label: incident.to_string(), scenario: Ok(scenario) }));
    }
    let variants = Comparison::run(candidates, Runs { detail: Detail::Summary, ..runs }).variants;
    let priced = |incident: Incident| {
        let mut pair = variants.iter().filter(|variant| variant.label == incident.to_string());
        Some(Price::new(Some(incident), incident.to_string(), pair.next()?, pair.next()?))
    };
    Ok(Incident::ALL.into_iter().filter_map(priced).collect())
}
