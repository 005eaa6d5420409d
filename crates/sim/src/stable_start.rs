//! A stable start: at t = 0 the group has long been formed, has committed and is caught up.

use std::collections::BTreeMap;

use protocol::Seat;
use rand::RngExt;
use scenario::Pin;
use trace::{ConsumerId, Protocol, Purpose, Time, stream};

use crate::world::World;

/// No commit of a stable start is older than this, whatever `auto.commit.interval.ms` says.
pub const OLDEST_COMMIT: Time = Time::from_secs(86_400);

impl World<'_> {
    /// When the events that set the scene are dated.
    pub fn long_ago(&self) -> Time {
        -OLDEST_COMMIT - Time::from_secs(1)
    }

    pub fn form_group(&mut self) {
        // A pool that is scaled to zero has committed too.
        let subscribed = self.scenario.pools.iter().flat_map(|pool| &pool.topics);
        let partitions = subscribed.flat_map(|&topic| self.logs.partitions_of(topic, self.now));
        self.coordinator.store(&partitions.map(|partition| (partition, 0)).collect::<Vec<_>>());
        let pins: BTreeMap<&str, &Pin> = self.scenario.pins.iter().map(|pin| (pin.name.as_str(), pin)).collect();
        let seats: Vec<Seat> = (0..self.lives.len()).filter_map(|index| self.seat(index, &pins)).collect();
        let clients =
            self.lives.iter_mut().filter_map(|life| life.consumer.as_mut()).map(|consumer| &mut consumer.client);
        self.coordinator.form(clients.zip(seats.iter().cloned()).collect());
        self.apply_effects();
        for (seat, id) in seats.iter().zip((0..).map(ConsumerId)) {
            self.with(id, |consumer, world| consumer.recall_past(seat.first_commit, world));
        }
        self.now = Time::ZERO;
        for id in (0..self.lives.len() as u32).map(ConsumerId) {
            // A replayed run's traffic began for all its members at once, so their batches were in step.
            let replayed = pins.get(&*self.lives[id.index()].name).is_some_and(|pin| pin.first_heartbeat.is_some());
            self.with(id, |consumer, world| consumer.resume(!replayed, world));
        }
        self.apply_effects();
    }

    /// A rebalance lines the members' timers up, and days of drift part them again: each has its own phase.
    fn seat(&self, index: usize, pins: &BTreeMap<&str, &Pin>) -> Option<Seat> {
        let life = &self.lives[index];
        let (config, pin) = (life.consumer.as_ref()?.client.config(), pins.get(&*life.name));
        let mut phases = stream(self.seed, Purpose::Phase, index as u32);
        let mut within = |period: Time| Time::from_micros_f64(period.micros_f64() * phases.random::<f64>());
        let heartbeat = within(match config.protocol {
            Protocol::Classic => config.heartbeat_interval,
            Protocol::Consumer => self.scenario.broker.consumer_heartbeat_interval,
        });
        let (commit, metadata_age) = (within(config.auto_commit_interval), within(config.metadata_max_age));
        let holds = pin.and_then(|pin| pin.holds.as_ref());
        Some(Seat {
            first_heartbeat: pin.and_then(|pin| pin.first_heartbeat).unwrap_or(heartbeat),
            first_commit: pin.and_then(|pin| pin.first_commit).unwrap_or(commit),
            metadata_age,
            leader: pin.is_some_and(|pin| pin.leader),
            holds: holds.map(|holds| holds.iter().map(|&(topic, number)| self.logs.partition(topic, number)).collect()),
        })
    }
}
