//! What a change makes worse.

use measure::{Summary, Verdict};
use serde::Serialize;
use trace::Figure;

use super::concern::{level, weight};
use crate::{Found, Stress};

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
    pub incident: Option<Stress>,
    /// The figure had left out records that waited even longer, since they were never processed.
    #[serde(skip)]
    pub was_hidden: bool,
}

impl Cost {
    /// The grave ones first.
    pub(super) fn all(before: &Summary, after: &Summary, seed: u64, incident: Option<Stress>) -> Vec<Self> {
        let has_risen = |from: f64, to: f64, floor: f64| to > from * RISEN && to - from >= floor;
        let cost = |figure| {
            let (from, to) = (Found::of(before, figure), Found::of(after, figure));
            let was_hidden = weight(after, figure) <= weight(before, figure);
            Self { figure, from, to, seed, incident, was_hidden }
        };
        let mut grave = Vec::from(GRAVE.map(cost));
        grave.retain(|cost| level(cost.to) > level(cost.from));
        // An incident's run is cut off once the group has settled, however much it still has to drain.
        grave.retain(|cost| incident.is_none() || cost.to != Found::Verdict(Verdict::CatchingUp));
        let risen = WATCHED.into_iter().filter_map(|(figure, floor)| {
            let (it, [old, new]) = (cost(figure), [before, after].map(|summary| weight(summary, figure)));
            let (from, to) = (level(it.from), level(it.to));
            (has_risen(from, to, floor) || has_risen(old, new, floor) && to > from).then_some(it)
        });
        grave.into_iter().chain(risen).collect()
    }

    /// A worse verdict, or more records lost, evictions or restarts.
    pub fn is_grave(&self) -> bool {
        GRAVE.contains(&self.figure)
    }

    /// Whether it counts against a change's rank. A short incident is cut to trip the new timer, so that it does is the
    /// trade that any such change makes.
    pub(super) fn is_harm(&self) -> bool {
        let is_tripped = matches!(self.figure, Figure::Evictions | Figure::Restarts);
        self.is_grave() && !(is_tripped && matches!(self.incident, Some(Stress::Short(..))))
    }
}
