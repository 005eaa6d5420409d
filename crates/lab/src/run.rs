use scenario::{Absence, Action, Occurrence, Scenario};
use serde::Serialize;
use trace::{Matcher, PoolId, Time};

/// A scenario on one seed.
pub struct Run<'a> {
    pub scenario: &'a Scenario,
    /// The scenario's place among those given.
    pub index: usize,
    /// Tells it from all other runs, in the logs too.
    pub number: usize,
    pub seed: u64,
    pub timetable: Vec<Occurrence>,
}

/// A broker's restart, as `Brokers.java` takes it. When it is fenced is left to the real controller.
#[derive(PartialEq, Serialize)]
pub struct Restart {
    broker: u32,
    unclean: bool,
    from: Time,
    until: Time,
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

    pub fn restarts(&self) -> Vec<Restart> {
        let absences = self.scenario.leadership(self.seed).absences.into_iter();
        absences.map(|Absence { broker, unclean, from, until, .. }| Restart { broker, unclean, from, until }).collect()
    }

    /// Groups on one cluster share its settings, its restarts and its one coordinator.
    pub fn shares_cluster_with(&self, other: &Self) -> bool {
        self.scenario.broker == other.scenario.broker
            && self.outages() == other.outages()
            && self.restarts() == other.restarts()
            && !self.disturbs(other)
            && !other.disturbs(self)
    }

    /// Any new topic makes the coordinator match every group's pattern again, and then rest.
    fn disturbs(&self, other: &Self) -> bool {
        let creates = !self.occurrences(|action| matches!(action, Action::CreateTopic(_))).is_empty();
        creates && self.index != other.index && has_broker_pattern(other.scenario)
    }
}

pub fn has_broker_pattern(scenario: &Scenario) -> bool {
    scenario.settings().any(|(_, config, _)| config.pattern == Some(Matcher::Broker))
}

/// The most processes, or pods, that a pool may run at once.
pub fn most_processes(scenario: &Scenario, id: PoolId) -> u32 {
    let id = scenario.host_of(id);
    let most = scenario.largest_counts()[id.index()];
    let rolls = scenario.events.iter().any(|event| matches!(event.action, Action::Rollout { pool, .. } if pool == id));
    if rolls { most.saturating_mul(2) } else { most }
}
