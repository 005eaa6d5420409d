//! What a change makes worse.

use measure::{Summary, Verdict};
use serde::Serialize;
use trace::Figure;

use super::concern::{level, weight};
use crate::{Change, Found, Home, Incident, Knob};

/// Any rise in one of these is harm.
const GRAVE: [Figure; 4] = [Figure::Verdict, Figure::Lost, Figure::Evictions, Figure::Restarts];
/// These have got worse if they rise by [`RISEN`] and by the amount beside them. Less is the luck of the timers.
const WATCHED: [(Figure, f64); 7] = [
    (Figure::LongestStall, 500.0),
    (Figure::GroupPause, 500.0),
    (Figure::MaxDelay, 500.0),
    (Figure::Duplicates, 10.0),
    (Figure::RolloutTime, 5_000.0),
    (Figure::Rebalances, 2.0),
    (Figure::PodSeconds, 60.0),
];
const RISEN: f64 = 1.2;

/// A figure that a change makes worse.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cost {
    pub figure: Figure,
    pub from: Found,
    pub to: Found,
    pub seed: u64,
    /// `None` in the scenario itself.
    pub incident: Option<Incident>,
}

impl Cost {
    /// The grave ones first.
    pub(super) fn all(before: &Summary, after: &Summary, seed: u64, incident: Option<Incident>) -> Vec<Self> {
        let cost =
            |figure| Self { figure, from: Found::of(before, figure), to: Found::of(after, figure), seed, incident };
        let mut grave = Vec::from(GRAVE.map(cost));
        grave.retain(|cost| level(cost.to) > level(cost.from));
        // An incident's run is cut off once the group has settled, however much it still has to drain.
        grave.retain(|cost| incident.is_none() || cost.to != Found::Verdict(Verdict::CatchingUp));
        let risen = WATCHED.into_iter().filter_map(|(figure, floor)| {
            let (from, to) = (weight(before, figure), weight(after, figure));
            Some(cost(figure)).filter(|it| to > from * RISEN && to - from >= floor && level(it.to) > level(it.from))
        });
        grave.into_iter().chain(risen).collect()
    }

    /// A worse verdict, or more records lost, evictions or restarts.
    pub fn is_grave(&self) -> bool {
        GRAVE.contains(&self.figure)
    }
}

/// The incidents that a change is priced under, with the one that is likeliest to show its price first.
pub(super) fn incidents(changes: &[Change], homes: impl IntoIterator<Item = Home>) -> [Incident; 3] {
    use Incident::{Crash, Hang, Rollout};
    match changes[0] {
        Change::Number(Knob::PollInterval | Knob::Liveness | Knob::Workers, _) => [Hang, Crash, Rollout],
        Change::Assignor(_) | Change::Dynamic => [Rollout, Crash, Hang],
        _ if homes.into_iter().any(|home| home == Home::Kubernetes) => [Rollout, Crash, Hang],
        _ => [Crash, Rollout, Hang],
    }
}
