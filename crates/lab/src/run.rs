use scenario::{Action, Occurrence, Scenario};
use trace::{PoolId, Time};

/// A scenario on one seed.
pub struct Run<'a> {
    pub scenario: &'a Scenario,
    /// The scenario's place among those given.
    pub index: usize,
    pub seed: u64,
    pub timetable: Vec<Occurrence>,
}

impl Run<'_> {
    pub fn action(&self, occurrence: &Occurrence) -> &Action {
        &self.scenario.events[occurrence.event].action
    }

    pub fn occurrences(&self, wanted: impl Fn(&Action) -> bool) -> Vec<Occurrence> {
        self.timetable.iter().filter(|occurrence| wanted(self.action(occurrence))).copied().collect()
    }

    /// The start and end of each coordinator outage.
    pub fn outages(&self) -> Vec<(Time, Time)> {
        let outages = self.occurrences(|action| *action == Action::CoordinatorOutage);
        outages.iter().map(|outage| (outage.at, outage.until().unwrap_or(Time::NEVER))).collect()
    }

    /// Groups on one cluster share its settings, and its one coordinator.
    pub fn shares_cluster_with(&self, other: &Self) -> bool {
        self.scenario.broker == other.scenario.broker && self.outages() == other.outages()
    }
}

/// The most processes, or pods, that a pool may run at once.
pub fn most_processes(scenario: &Scenario, id: PoolId) -> u32 {
    let most = scenario.largest_counts()[id.index()];
    let rolls = scenario.events.iter().any(|event| matches!(event.action, Action::Rollout { pool, .. } if pool == id));
    if rolls { most.saturating_mul(2) } else { most }
}
