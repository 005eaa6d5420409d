//! A run's history beside its scenario, and what the story asks of the two.

use measure::{Eviction, History, HoldUp, MemberState, Rebalance, Rollout, Wait};
use scenario::{Action, Pool, Scenario};
use trace::{ConsumerConfig, ConsumerId, Exit, Heartbeats, PollLimit, PoolId, Protocol, Time, Timeout};

use super::NOTICEABLE;
use crate::number::length;

#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub scenario: &'a Scenario,
    pub history: &'a History,
}

impl<'a> Run<'a> {
    pub fn end(self) -> Time {
        self.history.setup.duration
    }

    pub fn name(self, consumer: ConsumerId) -> &'a str {
        self.history.name_of(consumer)
    }

    pub fn pool(self, consumer: ConsumerId) -> &'a Pool {
        self.scenario.pool(self.history.lives[consumer.index()].pool)
    }

    /// The pool's settings, or those of the last rollout before the consumer started.
    pub fn config(self, consumer: ConsumerId) -> &'a ConsumerConfig {
        let life = &self.history.lives[consumer.index()];
        let rollouts = self.scenario.events.iter().filter_map(|event| match &event.action {
            Action::Rollout { pool, config, .. } if *pool == life.pool && event.at <= life.started => {
                Some((event.at, &**config))
            }
            _ => None,
        });
        rollouts.max_by_key(|&(at, _)| at).map_or(&self.pool(consumer).config, |(_, config)| config)
    }

    /// Whether Kubernetes killed it for not polling: it had not begun to close, and no rollout was replacing it.
    pub fn failed_probe(self, consumer: ConsumerId) -> bool {
        let life = &self.history.lives[consumer.index()];
        let Some((at, Exit::Killed)) = life.exit else { return false };
        let rolling = |rollout: &Rollout| {
            rollout.pool == life.pool && rollout.start <= at && rollout.end.is_none_or(|end| at <= end)
        };
        self.pool(consumer).kubernetes.as_ref().is_some_and(|pods| pods.liveness.is_some())
            && life.states.iter().all(|span| span.state != MemberState::Closing)
            && !self.history.rollouts.iter().any(rolling)
    }

    /// The timer that ends a member's time in a bad state. Not every client has one for a handler that hangs.
    pub fn limit(self, consumer: ConsumerId, state: MemberState) -> Option<Setting> {
        let behaviour = self.config(consumer).behaviour;
        let in_handler = matches!(state, MemberState::Blocked | MemberState::Poisoned | MemberState::Polling);
        match (in_handler && behaviour.heartbeats == Heartbeats::Background, behaviour.poll_limit) {
            (true, PollLimit::None) => None,
            (true, _) => Some(self.poll_interval(consumer)),
            (false, _) => Some(self.session(consumer)),
        }
    }

    /// Whether a static member's client ended its heartbeats at the poll limit, so that its session ran out after that.
    pub fn stopped_heartbeats(self, eviction: &Eviction) -> bool {
        let poll_interval = self.poll_interval(eviction.consumer);
        self.limit(eviction.consumer, eviction.state) == Some(poll_interval)
            && eviction.at - eviction.state_since > poll_interval.1
    }

    /// Whether this ended the session of an id that its client gave up while the coordinator was away. The new
    /// coordinator loads such an id with a fresh session.
    pub fn is_abandoned_id(self, eviction: &Eviction) -> bool {
        eviction.timer == Timeout::Session
            && eviction.state == MemberState::Joining
            && self.config(eviction.consumer).behaviour.gives_up_when_cut_off
            && self.history.outages.iter().any(|outage| outage.end == eviction.since)
    }

    /// The abandoned id that a rebalance had to wait out, if any.
    pub fn abandoned_id_in(self, rebalance: &Rebalance) -> Option<&'a Eviction> {
        let during = |eviction: &&Eviction| rebalance.start < eviction.at && eviction.at <= rebalance.end;
        self.history.evictions.iter().filter(during).find(|eviction| self.is_abandoned_id(eviction))
    }

    /// The member that a rebalance waited for. A short wait for `poll()` is the client's own turn, and no batch.
    pub fn hold_up(self, rebalance: &Rebalance) -> Option<HoldUp> {
        rebalance.held_up.filter(|it| it.doing != Wait::Batch || it.waited >= NOTICEABLE * 5)
    }

    /// The pool that its autoscaler held at no pods in the middle of the longest stall.
    pub fn pool_at_zero(self) -> Option<&'a Pool> {
        let stall = self.history.stalls.iter().max_by_key(|stall| stall.end - stall.start)?;
        let middle = stall.start + (stall.end - stall.start) / 2;
        let at_zero = |&(id, pool): &(PoolId, &Pool)| {
            let latest = self.history.replicas.iter().rfind(|it| it.pool == id && it.at <= middle);
            pool.autoscale.is_some() && latest.map_or(pool.count, |it| it.desired) == 0
        };
        (0..).map(PoolId).zip(&self.scenario.pools).find(at_zero).map(|(_, pool)| pool)
    }

    pub fn session(self, consumer: ConsumerId) -> Setting {
        let config = self.config(consumer);
        match config.protocol {
            Protocol::Classic => Setting("session.timeout.ms", config.session_timeout),
            Protocol::Consumer => {
                Setting("group.consumer.session.timeout.ms", self.scenario.broker.consumer_session_timeout)
            }
        }
    }

    pub fn poll_interval(self, consumer: ConsumerId) -> Setting {
        Setting("max.poll.interval.ms", self.config(consumer).max_poll_interval)
    }
}

/// Shows as `session.timeout.ms (45 s)`.
#[derive(Clone, Copy, PartialEq)]
pub struct Setting(pub &'static str, pub Time);

impl std::fmt::Display for Setting {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", self.0, length(self.1))
    }
}
