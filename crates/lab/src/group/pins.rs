//! What chance decided in a real run, as the pins that let the simulator replay it.

use scenario::{Pin, PinnedStart};
use trace::{ConsumerId, Time};

use super::consumers::{Consumers, commit_interval};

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
            leader: self.leader() == Some(id),
            holds: Some(real.holds.iter().map(|&held| (logs.topic_of(held), logs.number_of(held))).collect()),
            starts: Vec::new(),
        }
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
