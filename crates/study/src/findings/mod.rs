//! What would help: changes that were played on the run's own seed, with the figure before and after, and their price.

mod concern;
mod cost;
mod search;
mod stress;
mod suspects;

use scenario::{Draft, Given, Scenario};
use serde::Serialize;
use trace::Figure;

pub use concern::BUSY_PERCENT;
pub use cost::Cost;
pub use stress::Stress;
pub(crate) use suspects::{capacity, follow_up};

use crate::{Assumptions, Change, Found, Run};

/// It serializes as `findings.json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Findings {
    format_version: u32,
    pub seed: u64,
    /// The figure that matters most in this run. `None` if nothing went wrong.
    pub figure: Option<Figure>,
    /// At most three, each of other settings, the most helpful first.
    pub findings: Vec<Finding>,
    /// The other changes that were played and did not help that figure.
    pub no_help: Vec<Played>,
    /// These helped it on the run's seed, but not over the next ones.
    pub unsteady: Vec<Played>,
    /// These helped it, at a [grave](Cost::is_grave) cost or that of the rollout.
    pub harmful: Vec<Played>,
    /// Changes that the trace pointed to and the budget did not reach, or not on enough seeds to tell.
    pub untried: Vec<String>,
    #[serde(skip_serializing_if = "Assumptions::is_empty")]
    pub assumed: Assumptions,
}

/// Changes that were played together and are not advised. It serializes as their [labels](Change::labels).
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Played {
    pub label: String,
    #[serde(skip)]
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// The first is the point. Any other is needed to make it work.
    #[serde(skip)]
    pub changes: Vec<Change>,
    /// With these after its own flags, `run` gives exactly `to`.
    pub flags: Vec<String>,
    /// The lines of the user's files that it overrides. The results' own `scenario.toml` has none, and gives the same JSON.
    #[serde(skip)]
    pub replaces: Vec<Given>,
    pub figure: Figure,
    pub from: Found,
    pub to: Found,
    pub worse: Vec<Cost>,
    /// That of the busiest member, with the change.
    pub max_load_percent: f64,
    /// The seeds that it was played on, the run's own first. Together they show the gain too.
    pub seeds: Vec<u64>,
    /// The incidents that it was played under, to look for what gets worse.
    pub incidents: Vec<Stress>,
}

impl Findings {
    /// `scenario` is the checked `draft`, and `run` its run, whose history points to the changes worth trying.
    pub fn of(draft: &Draft, scenario: &Scenario, run: &Run) -> Self {
        search::Search::new(draft, scenario, run).finish()
    }
}

impl Finding {
    /// Whether it brings a [grave](Cost::is_grave) cost, other than the timer that a [short incident](Stress::Short) trips.
    pub fn does_harm(&self) -> bool {
        self.worse.iter().any(Cost::is_harm)
    }
}
