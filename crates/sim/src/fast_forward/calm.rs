//! How long the scenario leaves the group alone.

use std::collections::BTreeSet;

use scenario::{Leadership, Occurrence, Scenario};
use trace::Time;

pub struct Calm {
    pub resolution: Time,
    /// The end of the run, or of the stretch after it that is being played.
    pub end: Time,
    /// The length of the run times the members at its start.
    pub member_micros: f64,
    /// The lowest lag that the alert or an autoscaler acts on.
    pub watched_lag: f64,
    /// A commit takes as long each time.
    pub has_even_network: bool,
    /// When the scenario's events begin and end.
    disturbances: BTreeSet<Time>,
}

impl Calm {
    pub fn new(scenario: &Scenario, timetable: &[Occurrence], leadership: &Leadership) -> Self {
        let members: u32 = scenario.pools.iter().map(|pool| pool.members().max(1)).sum();
        let triggers = scenario.pools.iter().flat_map(|pool| &pool.autoscale).flat_map(|it| it.effective_triggers());
        let thresholds = triggers.map(|trigger| trigger.lag_threshold as f64);
        let handovers = leadership.handovers.iter().map(|handover| handover.from);
        Self {
            resolution: scenario.resolution,
            end: scenario.duration,
            member_micros: scenario.duration.micros_f64() * f64::from(members),
            watched_lag: thresholds.fold(scenario.alert.lag as f64, f64::min),
            has_even_network: scenario.latency.constant().is_some(),
            disturbances: timetable
                .iter()
                .flat_map(|one| [Some(one.at), one.until()])
                .flatten()
                .chain(handovers)
                .collect(),
        }
    }

    pub fn until(&self, now: Time) -> Time {
        self.disturbances.range(now..).next().copied().unwrap_or(Time::NEVER).min(self.end)
    }
}
