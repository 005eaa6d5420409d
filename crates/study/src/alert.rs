use measure::{Detail, Verdict};
use scenario::{Pool, Scenario};
use trace::{CommitMode, Time};

use crate::advice::{at_mean_cost, steady};
use crate::budget::Budget;

/// The most work that the question is worth.
const STEPS: u64 = 500_000;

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
        let between_commits = |pool: &Pool| {
            let timer =
                if pool.config.commit == CommitMode::Auto { pool.config.auto_commit_interval } else { Time::ZERO };
            (timer + pool.transaction_interval + Time::from_micros_f64(pool.batch_time.mean())).min(scenario.duration)
        };
        let commits = scenario.pools.iter().map(between_commits);
        let duration = scenario.alert.lasting + commits.max()? * 3 + Time::from_secs(10);
        let quiet = steady(scenario, &scenario.logs(scenario.seed), fired_at, duration.min(scenario.duration));
        let play = |quiet: &Scenario| Budget::new(STEPS).afford(quiet, scenario.seed, Detail::Summary);
        let summary = play(&quiet).or_else(|| play(&at_mean_cost(quiet)))?.outcome.summary;
        // A group that cannot keep up sets it off with good reason.
        (summary.alert_at_ms.is_some() && summary.verdict == Verdict::Healthy)
            .then_some(Self { threshold: scenario.alert.lag, ordinary_lag: summary.peak_committed_lag })
    }
}
