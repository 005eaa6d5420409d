//! What chance decided in a real run, as the pins that let the simulator replay it.

use scenario::{Pin, PinnedStart};
use trace::{ConsumerId, Event, Heartbeats, Time};

use super::consumers::{Consumers, Observation, commit_interval};

impl Consumers<'_> {
    /// A consumer's state now, at t = 0.
    pub fn pin(&self, id: ConsumerId) -> Pin {
        let (real, logs) = (&self.all[id.index()], &self.traffic.logs);
        let next =
            |last: Option<Time>, interval: Time| Some((last? + interval - self.zero).clamp(Time::ZERO, interval));
        let last = real.link.last_sent();
        Pin {
            name: real.name.clone(),
            pool: real.pool,
            first_heartbeat: next(last.heartbeat, real.config.heartbeat(&self.run.scenario.broker)),
            first_commit: commit_interval(real.config).and_then(|interval| next(last.commit, interval)),
            first_idle_fetch: self.first_idle_fetch(id),
            metadata_age: last.metadata.map(|last| (self.zero - last).max(Time::ZERO)),
            leader: self.leader() == Some(id),
            holds: Some(real.holds.iter().map(|&held| (logs.topic_of(held), logs.number_of(held))).collect()),
            starts: Vec::new(),
        }
    }

    /// Such a fetcher sends nothing that the proxy could see, and has slept again and again since the last assignment.
    fn first_idle_fetch(&self, id: ConsumerId) -> Option<Time> {
        let config = self.all[id.index()].config;
        let has_fetchers = config.policies.membership.heartbeats == Heartbeats::BetweenRecords;
        let is_assignment = |(_, seen): &&(Time, Observation)| matches!(*seen, Observation::Event(Event::CallbackEnded { consumer, .. }) if consumer == id);
        let &(assigned, _) = self.observed.iter().rfind(is_assignment).filter(|_| has_fetchers)?;
        Some(assigned.next_on_grid(config.fetch_max_wait.max(Time::from_ms(1)), self.zero) - self.zero)
    }

    /// Adds each start of a consumer, once the run is over.
    pub fn pin_starts(&self, mut pins: Vec<Pin>) -> Vec<Pin> {
        for real in &self.all {
            let place = pins.iter().position(|pin| pin.name == real.name).unwrap_or_else(|| {
                pins.push(Pin { name: real.name.clone(), pool: real.pool, ..Pin::default() });
                pins.len() - 1
            });
            let at_zero = real.ids.partition_point(|&(since, _)| since < self.zero).saturating_sub(1);
            let consuming = real.consuming_since.filter(|_| real.started >= self.zero);
            pins[place].starts.push(PinnedStart {
                startup_time: consuming.map(|since| (since - real.started).max(Time::ZERO)),
                ids: real.ids[at_zero..].iter().map(|(_, id)| id.clone()).collect(),
            });
        }
        pins
    }
}
