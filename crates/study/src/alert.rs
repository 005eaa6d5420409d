use measure::{Detail, Verdict};
use scenario::Scenario;
use trace::Time;

use crate::advice::steady;
use crate::budget::Budget;

/// The most work that the question is worth.
const STEPS: u64 = 2_000_000;

/// A lag alert that a healthy group sets off with no fault, since committed lag grows between any two commits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FalseAlert {
    pub threshold: i64,
    /// The peak of committed lag with no fault.
    pub ordinary_lag: i64,
}

impl FalseAlert {
    /// Plays the group with no fault, under the traffic that it had when the alert fired.
    pub fn find(scenario: &Scenario, fired_at: Time) -> Option<Self> {
        let commits = scenario.pools.iter().map(|pool| pool.config.auto_commit_interval.min(scenario.duration));
        let duration = scenario.alert.lasting + commits.max()? * 3 + Time::from_secs(10);
        let quiet = steady(scenario, &scenario.logs(scenario.seed), fired_at, duration.min(scenario.duration));
        let summary = Budget::new(STEPS).afford(&quiet, scenario.seed, Detail::Summary)?.outcome.summary;
        // A group that cannot keep up sets it off with good reason.
        (summary.alert_at_ms.is_some() && summary.verdict == Verdict::Healthy)
            .then_some(Self { threshold: scenario.alert.lag, ordinary_lag: summary.peak_committed_lag })
    }
}
