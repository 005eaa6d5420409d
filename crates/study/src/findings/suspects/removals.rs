//! Suspects for members that were alive and lost their place: to a timer, a liveness probe or a slow shutdown.

use measure::{Eviction, History, MemberState};
use scenario::Pool;
use trace::{ConsumerConfig, ConsumerId, Event, Exit, Heartbeats, Time, Timeout};

use super::{Suspects, exited};
use crate::{Choice, Knob};

/// Later removals are mostly repeats of the first few.
const MOST_READ: usize = 20;

impl<'a> Suspects<'a> {
    pub(super) fn removals(&mut self, history: &History) {
        let is_alive = |eviction: &&Eviction| !matches!(eviction.state, MemberState::Down | MemberState::Closing);
        let mut evictions: Vec<_> = history.evictions.iter().filter(is_alive).collect();
        // The commonest kind first, and of each its first, whose fault has played out in full.
        evictions.truncate(MOST_READ);
        let kinds: Vec<_> = evictions.iter().map(|it| (it.timer, it.state)).collect();
        evictions
            .sort_by_key(|it| std::cmp::Reverse(kinds.iter().filter(|&&kind| kind == (it.timer, it.state)).count()));
        let mut seen = Vec::new();
        for eviction in evictions {
            if !seen.contains(&(eviction.timer, eviction.state)) {
                seen.push((eviction.timer, eviction.state));
                self.eviction(history, eviction);
            }
        }
        let probed = history.events.iter().find_map(|(_, event)| match event {
            Event::LivenessFailed { consumer } => Some(*consumer),
            _ => None,
        });
        if let Some(pool) = probed.map(|consumer| self.pool_of(history, consumer)) {
            let probe = Knob::Liveness.value(self.scenario, pool).unwrap_or_default();
            self.smaller_batches(pool, Time::from_ms(probe));
            self.raise(Knob::Liveness, pool, [probe * 4, probe * 20]);
            self.call_timeout(pool, Time::from_ms(probe));
        }
        if history.lives.iter().any(|life| matches!(life.exit, Some((_, Exit::Fatal(_))))) {
            self.choose([Choice::SurviveFailedCommit]);
        }
        if exited(history, Exit::NoOffset).is_some() {
            self.choose([Choice::ResetEarliest]);
        }
    }

    /// All that follows from such an exit goes with it.
    pub(super) fn exits_on_client_error(&mut self, history: &History) {
        let has_died = |consumer: ConsumerId| matches!(history.lives[consumer.index()].exit, Some((_, Exit::Fatal(_))));
        let first = |wanted: fn(&Event) -> Option<ConsumerId>| {
            history.events.iter().filter_map(|(_, event)| wanted(event)).find(|&consumer| has_died(consumer))
        };
        if let Some(consumer) =
            first(|it| if let Event::JoinTimedOut { consumer } = *it { Some(consumer) } else { None })
        {
            let pool = self.pool_of(history, consumer);
            self.raise(Knob::RequestTimeout, pool, [pool.config.rebalance_timeout().ms() + 1]);
        }
        if first(|it| if let Event::ClientError { consumer, .. } = *it { Some(consumer) } else { None }).is_some() {
            self.choose([Choice::SurviveClientError]);
        }
    }

    fn eviction(&mut self, history: &History, eviction: &Eviction) {
        let pool = self.pool_of(history, eviction.consumer);
        let limit = eviction.at - eviction.since;
        // The same fault may have hit others for longer, and this one may have been cut short by the end.
        let spans = history.lives.iter().flat_map(|life| &life.states).filter(|span| span.state == eviction.state);
        let away = spans.map(|span| span.end - span.start).max().unwrap_or(limit).max(limit).ms();
        let in_handler = matches!(eviction.state, MemberState::Blocked | MemberState::Poisoned);
        let heartbeats = pool.config.policies.membership.heartbeats;
        let is_silent = heartbeats != Heartbeats::Background;
        let is_working =
            in_handler || matches!(eviction.state, MemberState::Polling | MemberState::Joining | MemberState::Retrying);
        let has_timer = matches!(eviction.state, MemberState::Paused | MemberState::Disconnected) || in_handler;
        let aims = if has_timer { [away * 3 / 2, away * 4] } else { [limit.ms() * 2, limit.ms() * 6] };
        if eviction.state == MemberState::Retrying {
            self.polls_between_retries(pool, pool.config.max_poll_interval);
        }
        // A static member that overruns its poll interval stops its heartbeats, and its session does the rest.
        if eviction.timer == Timeout::Session && (is_silent || !is_working) {
            if heartbeats == Heartbeats::BetweenBatches && !has_timer {
                self.smaller_batches(pool, limit);
                self.choose([Choice::AwaitInHandlers]);
            }
            self.raise(Knob::Session, pool, aims);
            self.raise(Knob::GroupSession, pool, aims);
        } else {
            let interval = pool.config.max_poll_interval;
            if !has_timer {
                self.smaller_batches(pool, interval);
            }
            if eviction.timer == Timeout::Rebalance && pool.config.rebalance_timeout.is_some() {
                self.raise(Knob::RebalanceTimeout, pool, aims);
            } else {
                self.raise(Knob::PollInterval, pool, aims.map(|aim| aim.max(interval.ms() * 2)));
            }
        }
        if in_handler {
            self.call_timeout(pool, limit);
        } else if eviction.state == MemberState::Callback {
            self.shorter_drain(pool);
            self.faster_callbacks(pool, limit);
        }
    }

    /// Processes that were ended before they had closed: by Spring's shutdown phase, or with their grace period.
    pub(super) fn kills(&mut self, history: &History) {
        if let Some(pool) = exited(history, Exit::ShutdownPhase).map(|id| self.scenario.pool(id)) {
            self.choose([Choice::ImmediateStop]);
            self.raise(Knob::ShutdownPhase, pool, [pool.shutdown_phase.ms() * 2, pool.shutdown_phase.ms() * 6]);
            self.smaller_batches(pool, pool.shutdown_phase);
        }
        let Some(killed) = exited(history, Exit::Killed) else { return };
        let (pool, host) = (self.scenario.pool(killed), self.scenario.pool(self.scenario.host_of(killed)));
        let Some(pods) = &host.kubernetes else { return };
        self.choose([Choice::ImmediateStop]);
        self.raise(Knob::GracePeriod, host, [pods.grace_period.ms() * 2, pods.grace_period.ms() * 6]);
        self.smaller_batches(pool, pods.grace_period - pods.pre_stop);
        self.lower(Knob::PreStop, host, [0]);
    }

    /// Batches that take a third of `limit` at most, and then far smaller ones in case the work was slowed down.
    pub(super) fn smaller_batches(&mut self, pool: &Pool, limit: Time) {
        let fit = (limit.micros_f64() / 3.0 / pool.process_time.mean().max(1.0)) as i64;
        let aim = fit.min(i64::from(pool.config.max_poll_records) / 5);
        // Where a poll has no limit to speak of, Java's default is the first to try.
        let usual = i64::from(ConsumerConfig::default().max_poll_records);
        let aim =
            if pool.config.policies.membership.heartbeats == Heartbeats::BetweenBatches { aim.min(usual) } else { aim };
        if pool.workers == 0 {
            self.lower(Knob::BatchSize, pool, [aim, aim / 10]);
        }
    }

    pub(super) fn shorter_drain(&mut self, pool: &Pool) {
        self.lower(Knob::Queue, pool, [i64::from(pool.queue) / 10]);
        self.lower(Knob::DrainTimeout, pool, [pool.drain_timeout.ms() / 5]);
    }

    /// Well within `wait`, but never so short that it gives up on ordinary records.
    pub(super) fn call_timeout(&mut self, pool: &Pool, wait: Time) {
        let ordinary = (pool.process_time.quantile(0.999) * 2.0 / 1e3) as i64;
        let values = Knob::CallTimeout.round_values(self.scenario);
        let aim = (wait.ms() / 3).min(10_000);
        let value = values.iter().rfind(|&&value| value <= aim).filter(|&&value| value >= ordinary);
        self.lower(Knob::CallTimeout, pool, value.or(values.iter().find(|&&value| value >= ordinary)).copied());
    }

    pub(super) fn pool_of(&self, history: &History, consumer: ConsumerId) -> &'a Pool {
        self.scenario.pool(history.lives[consumer.index()].pool)
    }
}
