//! What a change makes worse.

use measure::{Summary, Verdict};
use serde::Serialize;
use trace::Figure;

use super::concern::weight;
use crate::worse::{GRAVE, gives_up_more, has_risen};
use crate::{Found, Stress};

/// The lesser figures that a finding is priced in.
const WATCHED: [Figure; 7] = [
    Figure::LongestStall,
    Figure::GroupPause,
    Figure::MaxDelay,
    Figure::Duplicates,
    Figure::RolloutTime,
    Figure::Rebalances,
    Figure::PodSeconds,
];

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
    /// More records are given up only because more are processed.
    #[serde(skip)]
    pub is_in_proportion: bool,
    /// It counts time at zero pods, which a group that is done sooner has more of.
    #[serde(skip)]
    pub is_idle: bool,
}

impl Cost {
    /// The grave ones first.
    pub(super) fn all(before: &Summary, after: &Summary, seed: u64, incident: Option<Stress>) -> Vec<Self> {
        let cost = |figure| {
            let (from, to) = (Found::of(before, figure), Found::of(after, figure));
            let was_hidden = weight(after, figure) <= weight(before, figure);
            let is_in_proportion = figure == Figure::GivenUp && !gives_up_more(before, after);
            Self { figure, from, to, seed, incident, was_hidden, is_in_proportion, is_idle: false }
        };
        let mut grave = Vec::from(GRAVE.map(cost));
        grave.retain(|cost| cost.to.level() > cost.from.level());
        grave.extend(gives_up_more(before, after).then(|| cost(Figure::GivenUp)));
        // An incident's run is cut off once the group has settled, however much it still has to drain.
        grave.retain(|cost| incident.is_none() || cost.to != Found::Verdict(Verdict::CatchingUp));
        let risen = WATCHED.into_iter().filter_map(|figure| {
            let (it, [old, new]) = (cost(figure), [before, after].map(|summary| weight(summary, figure)));
            let (from, to) = (it.from.level(), it.to.level());
            (has_risen(figure, from, to) || has_risen(figure, old, new) && to > from).then_some(it)
        });
        let further = Some(cost(Figure::GivenUp)).filter(|it| it.is_in_proportion && after.given_up > before.given_up);
        grave.into_iter().chain(risen).chain(further.filter(|_| incident.is_none())).collect()
    }

    /// A worse verdict, or more records lost, evictions or restarts, or a larger share of records given up.
    pub fn is_grave(&self) -> bool {
        GRAVE.contains(&self.figure) || self.figure == Figure::GivenUp && !self.is_in_proportion
    }

    /// Whether it counts against a change's rank. A short incident is cut to trip the new timer, so that it does is the
    /// trade that any such change makes.
    pub(super) fn is_harm(&self) -> bool {
        let is_tripped = matches!(self.figure, Figure::Evictions | Figure::Restarts);
        self.is_grave() && !(is_tripped && matches!(self.incident, Some(Stress::Short(..))))
    }
}
