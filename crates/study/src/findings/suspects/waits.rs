//! Suspects for stalls and rebalances: whatever the longest of them were waiting for.

use measure::{History, MemberState, Rebalance, StallCause, StallPart, Wait};
use scenario::{Action, Kind, Pool};
use trace::{Assignor, Heartbeats, PollLimit, Protocol, Time, Timeout, Trigger};

use super::Suspects;
use crate::{Callback, Change, Choice, Knob};

impl Suspects<'_> {
    pub(super) fn stalls(&mut self, history: &History) {
        let mut longest = Vec::from_iter(&history.stalls.longest_parts);
        longest.sort_by_key(|part| part.start - part.end);
        let worth_a_run = Time::from_ms(self.summary.longest_stall_ms / 5);
        for part in longest.into_iter().filter(|part| part.end - part.start >= worth_a_run) {
            // No setting of the group's brings a partition's leader back.
            if part.cause == StallCause::Broker {
                self.sooner_failover();
                continue;
            }
            let Some(holder) = part.holder.filter(|_| part.cause != StallCause::NoHolder) else {
                self.vacancy(history, part);
                continue;
            };
            let doing = match part.cause {
                StallCause::Dead => Wait::Down,
                StallCause::Paused | StallCause::Disconnected => Wait::Paused,
                StallCause::Blocked | StallCause::Poisoned => Wait::Blocked,
                StallCause::Coordinator => Wait::AwaitingCoordinator,
                StallCause::Retry => Wait::Retrying,
                StallCause::Callback | StallCause::NoHolder | StallCause::Broker => Wait::Callback,
            };
            self.stall(history, self.pool_of(history, holder), doing, part);
        }
    }

    /// A wait for a silent member that the end of the run cut short could have lasted its whole session.
    fn stall(&mut self, history: &History, pool: &Pool, doing: Wait, part: &StallPart) {
        let is_cut_short = part.end >= history.setup.duration && matches!(doing, Wait::Down | Wait::Paused);
        let least = if is_cut_short { pool.config.session(&self.scenario.broker) } else { Time::ZERO };
        self.wait(history, pool, doing, (part.end - part.start).max(least));
    }

    /// A worker can be stuck on a record while the others go on, so that no partition stalls.
    pub(super) fn stuck_workers(&mut self) {
        if self.has_stuck_handlers() {
            let wait = Time::from_ms(self.summary.max_delay_ms.max(self.summary.oldest_waiting_ms));
            self.scenario.pools.iter().filter(|pool| pool.workers > 0).for_each(|pool| self.call_timeout(pool, wait));
        }
    }

    fn has_stuck_handlers(&self) -> bool {
        self.scenario.events.iter().any(|event| matches!(event.action, Action::Poison { .. } | Action::Block(_)))
    }

    /// A partition that nobody held.
    fn vacancy(&mut self, history: &History, part: &StallPart) {
        let overlap = |rebalance: &Rebalance| rebalance.end.min(part.end) - rebalance.start.max(part.start);
        let rebalance = history.rebalances.iter().max_by_key(|rebalance| overlap(rebalance));
        let rebalance = rebalance.filter(|rebalance| overlap(rebalance) * 3 > part.end - part.start);
        if rebalance.is_none() {
            let logs = &history.setup.logs;
            let is_new = logs.partitions().any(|partition| logs.created_at(partition) == part.start.max(Time(1)));
            if is_new {
                self.fresher_metadata();
            }
            self.missing_pods();
            for pool in &self.scenario.pools {
                // A static member that has closed keeps its place.
                if pool.config.instance_id.is_some() {
                    self.stall(history, pool, Wait::Down, part);
                }
                if pool.autoscale.as_ref().is_some_and(|scaler| scaler.min == 0) {
                    self.raise(Knob::MinReplicas, pool, [1]);
                }
                self.lower(Knob::PollingInterval, pool, [5_000]);
            }
            // Its last holder may have let it go and still have kept its place.
            if let Some(eviction) = history.evictions.iter().find(|it| (part.start..=part.end).contains(&it.at)) {
                let doing = match eviction.state {
                    MemberState::Blocked | MemberState::Poisoned => Wait::Blocked,
                    MemberState::Retrying => Wait::Retrying,
                    _ => Wait::Down,
                };
                self.stall(history, self.pool_of(history, eviction.consumer), doing, part);
            }
        }
        self.rebalance(history, rebalance);
        self.churn(history);
    }

    pub(super) fn rebalances(&mut self, history: &History) {
        self.rebalance(history, history.rebalances.iter().max_by_key(|rebalance| rebalance.length()));
        self.churn(history);
        self.removals(history);
    }

    fn rebalance(&mut self, history: &History, rebalance: Option<&Rebalance>) {
        let Some(rebalance) = rebalance else { return };
        if let Some(hold_up) = rebalance.held_up {
            let pool = self.pool_of(history, hold_up.consumer);
            if rebalance.phases.callbacks > hold_up.waited {
                self.wait(history, pool, Wait::Callback, rebalance.phases.callbacks);
            }
            self.wait(history, pool, hold_up.doing, hold_up.waited);
        }
        // The coordinator may have been waiting for a member id that its client had given up.
        let expired =
            |it: &&measure::Eviction| it.timer == Timeout::Session && it.at > rebalance.start && it.at <= rebalance.end;
        if let Some(eviction) = history.evictions.iter().find(expired) {
            self.shorter_session(self.pool_of(history, eviction.consumer), rebalance.length());
        }
        self.cooperative();
    }

    /// A member of `pool` kept others waiting for that long.
    fn wait(&mut self, history: &History, pool: &Pool, doing: Wait, length: Time) {
        let config = &pool.config;
        match doing {
            Wait::Heartbeat => {
                self.lower(Knob::Heartbeat, pool, [1_000]);
                self.lower(Knob::GroupHeartbeat, pool, [2_000]);
            }
            Wait::Batch => self.smaller_batches(pool, length),
            Wait::Retrying => self.shorter_retries(pool, length),
            Wait::InitialDelay => self.lower(Knob::InitialDelay, pool, [0]),
            Wait::Callback | Wait::Closing => {
                self.shorter_drain(pool);
                if config.policies.fetch.handler_per_partition && self.has_stuck_handlers() {
                    self.call_timeout(pool, length);
                }
                let has_fetch_loops = config.policies.membership.heartbeats == Heartbeats::BetweenRecords;
                if config.policies.fetch.revoke_awaits_fetches || has_fetch_loops {
                    self.lower(Knob::FetchWait, pool, [500]);
                }
                self.cooperative();
                self.faster_callbacks(pool, length);
            }
            Wait::AwaitingCoordinator => {
                self.sooner_failover();
                self.choose([Choice::CommitAsync, Choice::CommitAuto]);
            }
            Wait::Paused | Wait::Disconnected => self.shorter_session(pool, length),
            Wait::Down => {
                self.kills(history);
                if config.instance_id.is_some()
                    && pool.kubernetes.as_ref().is_some_and(|it| it.kind == Kind::Deployment)
                {
                    self.add([vec![Change::Dynamic]]);
                    self.choose([Choice::StatefulSet]);
                }
                self.shorter_session(pool, length);
                if history.lives.iter().any(|life| matches!(life.exit, Some((_, trace::Exit::Closed)))) {
                    self.choose([Choice::LeaveOnClose]);
                }
            }
            Wait::Blocked | Wait::Poisoned => {
                self.call_timeout(pool, length);
                if config.policies.membership.poll_limit != PollLimit::None || !history.rebalances.is_empty() {
                    let aim = length.min(config.max_poll_interval).ms() / 5;
                    // Any batch, however slow its day, has to fit in it.
                    let least = if config.max_poll_interval > Time::from_secs(30) { 30_000 } else { 0 };
                    self.lower(Knob::PollInterval, pool, [aim.max(least), least]);
                }
                self.lower(Knob::Liveness, pool, [length.ms() / 5]);
                if config.instance_id.is_some() || config.policies.membership.heartbeats == Heartbeats::BetweenRecords {
                    self.shorter_session(pool, length);
                }
            }
        }
    }

    /// A dead broker's partitions and coordinator move when its session ends.
    fn sooner_failover(&mut self) {
        self.lower(
            Knob::BrokerSession,
            &self.scenario.pools[0],
            [self.scenario.broker.broker_session_timeout.ms() / 2],
        );
    }

    /// Those that can account for a quarter of the wait, the longest first.
    pub(super) fn faster_callbacks(&mut self, pool: &Pool, wait: Time) {
        let held = i64::from(self.scenario.partitions_of(pool).div_ceil(pool.members().max(1)));
        let timed = |callback| {
            let ms = Knob::Callback(callback).value(self.scenario, pool)?;
            let is_for_each = matches!(callback, Callback::AssignEach | Callback::RevokeEach);
            Some((callback, ms, ms.saturating_mul(if is_for_each { held } else { 1 })))
        };
        let mut callbacks: Vec<_> = Callback::ALL.into_iter().filter_map(timed).collect();
        callbacks.sort_by_key(|&(.., whole)| -whole);
        for (callback, ms, _) in callbacks.into_iter().filter(|&(.., whole)| whole >= wait.ms() / 4) {
            self.lower(Knob::Callback(callback), pool, [ms / 5]);
        }
    }

    /// Ten seconds outlast most pauses. Less is tried only where the session is that short already.
    fn shorter_session(&mut self, pool: &Pool, wait: Time) {
        let session = pool.config.session(&self.scenario.broker);
        let aim = if session > Time::from_secs(15) { (session.min(wait).ms() / 4).max(10_000) } else { 0 };
        let aims = [aim.max(pool.config.heartbeat(&self.scenario.broker).ms() * 3), aim.min(10_000)];
        if wait > Time::from_ms(aims[1]).max(self.scenario.broker.min_session_timeout) {
            self.lower(Knob::Session, pool, aims);
            self.lower(Knob::GroupSession, pool, aims);
        }
    }

    /// Protocols under which a rebalance stops less.
    pub(super) fn cooperative(&mut self) {
        let configs = || self.scenario.pools.iter().map(|pool| &pool.config);
        if configs().any(|config| config.is_eager() && !config.policies.membership.always_eager) {
            self.add([vec![Change::Assignor(Assignor::CooperativeSticky)]]);
        }
        if configs().any(|config| config.protocol == Protocol::Classic) {
            self.add([vec![Change::Assignor(Assignor::Uniform)]]);
        }
    }

    /// Ways to have fewer rebalances, or to keep members at work through them.
    fn churn(&mut self, history: &History) {
        for rollout in history.rollouts.iter().take(1) {
            let pool = self.scenario.pool(rollout.pool);
            self.choose([Choice::RollingUpdate, Choice::ReadyWhenAssigned]);
            self.choose(self.is_ready_early().then_some(Choice::ReadyWhenConsuming));
            self.lower(Knob::Unavailable, pool, [0]);
            self.raise(Knob::Surge, pool, [100]);
        }
        self.missing_pods();
        for pool in self.scenario.pools.iter().filter(|_| history.rebalances.len() > 2) {
            self.raise(Knob::ScaleDownWindow, pool, [1_800_000]);
        }
        // A static member that is back within its session causes no rebalance.
        let left = history.rebalances.iter().filter(|rebalance| rebalance.trigger == Trigger::Leave);
        let mut absences = left.filter_map(|rebalance| {
            let life = &history.lives[rebalance.consumer?.index()];
            let next = history.lives.iter().find(|next| next.member == life.member && next.started > life.started)?;
            Some((self.scenario.pool(life.pool), next.started - rebalance.start))
        });
        if let Some((pool, away)) = absences.next() {
            let is_short = away * 2 > pool.config.session_timeout;
            let session = Knob::Session.raised(self.scenario, pool, away.ms() * 2).filter(|_| is_short);
            self.add([[Change::Static]
                .into_iter()
                .chain(session.map(|ms| Change::Number(Knob::Session, ms)))
                .collect()]);
        }
    }

    pub(super) fn slow_rollout(&mut self) {
        self.add([vec![Change::BothAssignors]]);
        let starts_slowly = self.scenario.pools.iter().any(|pool| pool.startup_time.mean() > 0.0);
        self.choose(starts_slowly.then_some(Choice::ReadyWhenConsuming).into_iter().chain([Choice::ReadyWhenStarted]));
        for pool in &self.scenario.pools {
            // In order, a StatefulSet starts one pod at a time however many it has stopped.
            if Choice::ParallelPods.alters(self.scenario, pool) {
                let together =
                    |share| vec![Change::Number(Knob::Unavailable, share), Change::Choice(Choice::ParallelPods)];
                self.add([25, 50].map(together));
            }
            self.raise(Knob::Unavailable, pool, [25]);
            self.raise(Knob::Surge, pool, [100]);
            self.lower(Knob::MinReady, pool, [0]);
            self.lower(Knob::PreStop, pool, [0]);
        }
    }
}
