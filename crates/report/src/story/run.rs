//! A run's history beside its scenario, and what the story asks of the two.

use std::collections::BTreeSet;

use measure::{History, HoldUp, MemberState, Rebalance, Stall, Wait};
use scenario::{Action, Client, Pool, Ready, Scenario};
use trace::{ConsumerId, PoolId, Time};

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

    /// Whether its revoke is only the wait for its fetches, as its client has no callback and the scenario gives it none.
    pub fn revokes_without_callback(self, consumer: ConsumerId) -> bool {
        let pool = self.pool(consumer);
        let callbacks =
            [&pool.on_revoke, &pool.on_revoke_per_partition, &pool.on_assign, &pool.on_assign_per_partition];
        matches!(pool.client, Client::KafkaGo | Client::Kafkajs)
            && pool.workers == 0
            && callbacks.iter().all(|length| length.mean() == 0.0)
    }

    /// The pool that has its process or pod, and the number of that, which is in its name.
    pub fn process(self, consumer: ConsumerId) -> (PoolId, &'a str) {
        let numbers = self.name(consumer).strip_prefix(&self.pool(consumer).name).unwrap_or_default();
        let host = self.scenario.host_of(self.history.lives[consumer.index()].pool);
        (host, numbers.split('-').nth(1).unwrap_or(self.name(consumer)))
    }

    /// The firings of the scenario's events that have a `wanted` action.
    pub fn actions(self, wanted: impl Fn(&Action) -> bool) -> impl Iterator<Item = &'a measure::Action> {
        let events = &self.scenario.events;
        self.history.actions.iter().filter(move |it| events.get(it.event).is_some_and(|event| wanted(&event.action)))
    }

    pub fn exited_at(self, consumer: ConsumerId) -> Option<Time> {
        self.history.lives[consumer.index()].exit.map(|(at, _)| at)
    }

    /// Whether a pod that started since then needs a partition to be ready, and a rebalance has given it none.
    pub fn is_rollout_stuck(self, pool: PoolId, since: Time) -> bool {
        let Self { scenario, history } = self;
        let holders: BTreeSet<usize> = history.holdings.iter().map(|holding| holding.consumer.index()).collect();
        let settled = history.rebalances.last().filter(|rebalance| rebalance.finished).map(|rebalance| rebalance.start);
        scenario.pool(pool).kubernetes.as_ref().is_some_and(|pods| pods.ready == Ready::Assigned)
            && history.lives.iter().enumerate().any(|(index, life)| {
                life.pool == pool
                    && life.exit.is_none()
                    && life.started >= since
                    && Some(life.started) <= settled
                    && !holders.contains(&index)
            })
    }

    /// The member that a rebalance waited for, unless it is not known what kept it.
    pub fn hold_up(self, rebalance: &Rebalance) -> Option<HoldUp> {
        let is_known =
            |it: &HoldUp| it.doing != Wait::Batch || it.timer.is_some() || self.is_at_a_batch(it.consumer, rebalance);
        rebalance.held_up.filter(is_known)
    }

    /// A member that knows of a rebalance and does not join is at a batch. But a short wait is the client's own turn or
    /// its gap or back-off between two joins, and after an outage it backs off.
    fn is_at_a_batch(self, consumer: ConsumerId, rebalance: &Rebalance) -> bool {
        let config = &self.pool(consumer).config;
        let policy = config.policies.membership;
        let backoff = if policy.backs_off_between_rounds { config.retry_backoff } else { Time::ZERO };
        let least = (NOTICEABLE * 5).max(policy.join_gap.max(backoff) + NOTICEABLE);
        let states = &self.history.lives[consumer.index()].states;
        let since = states[states.partition_point(|span| span.end <= rebalance.start)..].iter();
        since.take_while(|span| span.start < rebalance.end).any(|span| {
            span.state == MemberState::Joining
                && span.end.min(rebalance.end) - span.start.max(rebalance.start) >= least
                && !self.history.outages.iter().any(|outage| outage.start < span.end && span.start < outage.end)
        })
    }

    pub fn longest_stall(self) -> Option<&'a Stall> {
        self.history.stalls.longest.as_ref()
    }

    pub fn pool_at_zero(self) -> Option<&'a Pool> {
        study::pool_at_zero(self.scenario, self.history)
    }
}

/// Shows as `session.timeout.ms (45 s)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Setting(pub &'static str, pub Time);

impl std::fmt::Display for Setting {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", self.0, length(self.1))
    }
}
