//! What is likely to hurt a group, whatever its scenario's events. Arithmetic only decides what is worth playing: a
//! point is made if a run shows it, and a value is suggested if the same run shows that it works.

mod capacity;
mod facts;
mod hazards;
mod retries;
mod stage;
mod surroundings;
#[cfg(test)]
mod tests;

use measure::{Detail, Outcome, Summary};
use scenario::{Draft, Scenario};
use serde::Serialize;

pub(crate) use stage::{at_mean_cost, standalone, steady};

use crate::budget::Budget;
use crate::{Change, Edit};

/// The work for all the advice on one scenario. Most take a hundredth of it.
const STEPS: u64 = 1_500_000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Advice {
    /// Names the check, for programs.
    pub id: &'static str,
    /// What happened when it was played.
    pub problem: String,
    /// What to change.
    pub change: String,
    /// The alternatives that `change` names.
    #[serde(skip)]
    pub cures: Vec<Vec<Edit>>,
}

/// All the advice on a scenario.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Review {
    /// The most harmful points come first. They concern the group as it is at t = 0.
    pub advice: Vec<Advice>,
    /// The ids of the checks that were too costly to play.
    pub untried: Vec<&'static str>,
}

impl Review {
    /// `scenario` is the checked `draft`.
    pub fn of(draft: &Draft, scenario: &Scenario) -> Self {
        let mut reviewer =
            Reviewer { draft, scenario, budget: Budget::new(STEPS), peak: None, review: Self::default() };
        let checks = [
            Reviewer::slow_batch,
            Reviewer::slow_handler,
            Reviewer::short_join,
            Reviewer::slow_retry,
            Reviewer::never_wakes,
            Reviewer::unwatched_topic,
            Reviewer::spare_capacity,
            Reviewer::early_store,
            Reviewer::late_topic,
            Reviewer::slow_stop,
            Reviewer::instance_ids,
            Reviewer::blocked_drain,
            Reviewer::idle_members,
            Reviewer::range_skew,
            Reviewer::rare_heartbeat,
            Reviewer::eager_list,
        ];
        for check in checks {
            for pool in scenario.pool_ids() {
                let advice = check(&mut reviewer, pool).filter(|advice| !reviewer.review.advice.contains(advice));
                reviewer.review.advice.extend(advice);
            }
        }
        reviewer.review.untried.dedup();
        reviewer.review
    }

    /// Drops the points on a situation that the scenario's own run was in, and came to no harm by.
    pub fn held_against(mut self, scenario: &Scenario, summary: &Summary) -> Self {
        self.advice.retain(|advice| match advice.id {
            "spare_capacity" => !capacity::is_refuted(scenario, summary),
            "instance_ids" => !(summary.rollout_ms > Some(0) && summary.evictions + summary.restarts == 0),
            _ => true,
        });
        self
    }
}

struct Cure {
    edits: Vec<Edit>,
    in_code: String,
    proviso: Option<String>,
}

struct Reviewer<'a> {
    draft: &'a Draft,
    scenario: &'a Scenario,
    budget: Budget,
    /// The group with no fault at its peak traffic, once it has been asked for.
    peak: Option<Option<Outcome>>,
    review: Review,
}

impl Reviewer<'_> {
    /// No run takes more than a third of the budget, so that one costly check leaves room for the others.
    fn play(&mut self, id: &'static str, staged: &Scenario) -> Option<Outcome> {
        let most = self.budget.left().min(STEPS / 3);
        let run = self.budget.play(staged, self.scenario.seed, Detail::Full, most);
        self.review.untried.extend(run.is_none().then_some(id));
        run.map(|run| run.outcome)
    }

    /// The scenario with these changes, unless they are refused.
    fn with(&self, changes: &[Change]) -> Option<(Scenario, Cure)> {
        let (draft, edits) = Change::apply(changes, self.draft, self.scenario).ok()?;
        let cure = Cure { edits, in_code: Change::in_code(changes, self.scenario), proviso: Change::provisos(changes) };
        Some((draft.check().ok()?, cure)).filter(|(_, cure)| !cure.edits.is_empty())
    }
}

impl Advice {
    /// `otherwise` is the change if no cure was found.
    fn new(id: &'static str, problem: String, cures: Vec<Cure>, otherwise: &str) -> Self {
        let cure = |Cure { edits, in_code, proviso }: &Cure| {
            let edits = edits.iter().map(Edit::to_string).collect::<Vec<_>>().join(" with ") + in_code;
            proviso.iter().fold(edits, |edits, proviso| format!("{edits} {proviso}"))
        };
        let change = match cures.iter().map(cure).collect::<Vec<_>>().join(", or ") {
            none if none.is_empty() => otherwise.to_owned(),
            cures => format!("set {cures}"),
        };
        Self { id, problem, change, cures: cures.into_iter().map(|cure| cure.edits).collect() }
    }
}
