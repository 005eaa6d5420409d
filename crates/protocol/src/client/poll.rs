//! The client's part of `poll()`: what one pass does before it looks for records.

use rand::RngExt;
use trace::{Api, Callback, CommitTimer, Time, WaitsForApp};

use super::async_poll::AsyncPoll;
use super::consumer::ConsumerMembership;
use super::core::Core;
use super::races::POLL_BEATS_SNAPSHOT;
use super::{Client, Membership};
use crate::wire::Partitions;

/// One turn of the loop inside `poll()`.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    pub kind: PassKind,
    /// Fetched records are waiting.
    pub buffered: bool,
    /// The poll's timeout has run out.
    pub last: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PassKind {
    /// The application has just called `poll()`.
    #[default]
    First,
    /// It waited inside `poll()`, and something woke it.
    Woken,
    /// The same pass goes on, as the records that it waited for have come. The poll timer runs from its start.
    RecordsArrived,
    /// The same pass goes on after a callback.
    Resumed,
}

impl Pass {
    fn is_new(self) -> bool {
        matches!(self.kind, PassKind::First | PassKind::Woken)
    }
}

/// What the application's thread does next.
#[derive(Debug, PartialEq, Eq)]
pub enum PollOutcome {
    /// Run this callback, call [`Client::callback_done`], and resume the pass.
    Callback(Callback, Partitions),
    /// Take no records: it is looking for the coordinator, or joining.
    Wait,
    /// Take records or wait for them. If `update_positions`, look up missing positions first.
    Records { update_positions: bool },
}

impl Client {
    pub fn poll(&mut self, now: Time, pass: Pass) -> PollOutcome {
        self.start(now);
        let outcome = if let Membership::Consumer(consumer) = &mut self.membership
            && let Some(poll) = &mut consumer.async_poll
        {
            let (outcome, sends_event) = poll.pass(&mut self.core, now, pass);
            if pass.is_new() {
                consumer.polled(&mut self.core, now);
            }
            if sends_event {
                consumer.handle_poll_event(&mut self.core, now, matches!(outcome, PollOutcome::Callback(..)));
            }
            outcome
        } else {
            self.poll_in_place(now, pass)
        };
        self.advance(now);
        outcome
    }

    /// The classic Java consumer does its own group work, and the other clients have done it in the background.
    fn poll_in_place(&mut self, now: Time, pass: Pass) -> PollOutcome {
        if pass.is_new() {
            self.core.last_poll = Some(now);
        }
        match &mut self.membership {
            Membership::Classic(classic) => classic.advance(&mut self.core, now, true),
            Membership::Consumer(consumer) => consumer.polled(&mut self.core, now),
        }
        self.advance(now);
        if self.core.config.policies.membership.waits_for_app != WaitsForApp::Nothing
            && let Some((callback, partitions)) = self.core.start_callback()
        {
            return PollOutcome::Callback(callback, partitions);
        }
        if self.blocks_poll() && (!pass.last || self.core.config.policies.fetch.blocks_on_join) {
            return PollOutcome::Wait;
        }
        let steady = self.is_steady();
        if steady && self.core.auto_commit_is_due(now, CommitTimer::InPoll) {
            self.core.restart_auto_commit_timer(now);
            self.core.commit_async(now, false);
        }
        PollOutcome::Records { update_positions: steady || !self.core.config.policies.fetch.positions_await_rebalance }
    }

    /// Whether `poll()` returns no records because it is looking for the coordinator, or joining.
    pub fn blocks_poll(&self) -> bool {
        let (Membership::Classic(classic), policy) = (&self.membership, &self.core.config.policies.fetch) else {
            return false;
        };
        policy.blocks_on_lookup && !self.core.link.is_known() || policy.blocks_on_join && classic.is_in_round()
    }

    /// Whether an application that waits in `poll()` notices what the background has just done. An asynchronous
    /// poll sleeps on, except around a regular heartbeat, which bounds its wait.
    pub fn wakes_poll(&mut self) -> bool {
        match &mut self.membership {
            Membership::Consumer(ConsumerMembership { async_poll: Some(poll), .. }) => {
                let was_answered = self.core.link.is_idle() && std::mem::take(&mut poll.regular_heartbeat);
                was_answered && !self.core.config.policies.fetch.awaits_poll_event
            }
            _ => true,
        }
    }

    /// When a `poll()` that has waited `since`, and `times_out` then, makes another pass of its own accord.
    /// `lacks_positions` says that positions are missing. Passes that would change nothing are left out.
    pub fn next_pass(&self, now: Time, since: Time, times_out: Time, lacks_positions: bool) -> Time {
        let config = &self.core.config;
        let tick = config.shortest_backoff();
        let tick = (since + tick).next_on_grid(tick, now);
        let tick = match &self.membership {
            _ if lacks_positions => tick,
            Membership::Consumer(consumer) if consumer.awaits_polls() && consumer.async_poll.is_some() => {
                let sleeps = consumer.has_target_since(since) && config.policies.fetch.awaits_poll_event;
                if sleeps { times_out.min(self.core.next_heartbeat).max(tick) } else { tick }
            }
            _ => Time::NEVER,
        };
        let commit = self.core.commits.next_auto;
        let commits = config.policies.commit.timer == CommitTimer::InPoll && commit > now;
        if commits { tick.min(commit) } else { tick }
    }

    /// Whether `poll()` only sends events to a background thread.
    pub fn polls_asynchronously(&self) -> bool {
        matches!(self.membership, Membership::Consumer(ConsumerMembership { async_poll: Some(_), .. }))
    }

    /// The application has left `poll()`, so the poll timer runs.
    pub fn ensure_poll_timer(&mut self, now: Time) {
        self.core.last_poll.get_or_insert(now);
    }

    /// Starts the poll timer at that time, or stops it while the application waits inside `poll()`.
    pub fn set_last_poll(&mut self, at: Option<Time>) {
        self.core.last_poll = at;
    }
}

impl AsyncPoll {
    /// Runs a callback that was queued before this pass. Also returns whether the pass sends a poll event.
    fn pass(&mut self, core: &mut Core, now: Time, pass: Pass) -> (PollOutcome, bool) {
        let lost = core.callback.as_ref().is_some_and(|queued| queued.callback == Callback::Lost);
        let callback = if pass.is_new() || lost { core.start_callback() } else { None };
        if pass.kind == PassKind::RecordsArrived {
            // The pass that waited had found nothing, and so had sent a poll event.
            self.sends_poll_event(false);
        }
        let awaits_event = core.config.policies.fetch.awaits_poll_event;
        let sends_event = pass.is_new() && self.sends_poll_event(pass.buffered && !awaits_event);
        if pass.is_new() && !sends_event {
            self.wake_background(now);
        }
        self.may_update_positions |= sends_event;
        let outcome = match callback {
            // What this callback assigns came too late for this pass's event.
            Some((callback, partitions)) => {
                self.may_update_positions &= awaits_event || callback != Callback::Assign;
                PollOutcome::Callback(callback, partitions)
            }
            None => PollOutcome::Records { update_positions: std::mem::take(&mut self.may_update_positions) },
        };
        (outcome, sends_event)
    }
}

impl ConsumerMembership {
    fn handle_poll_event(&mut self, core: &mut Core, now: Time, in_callback: bool) {
        core.last_poll = Some(now);
        self.advance(core, now, true);
        let can_commit = core.link.is_known() && core.member.is_some() && !core.link.awaits(Api::OffsetCommit);
        if can_commit && core.auto_commit_is_due(now, CommitTimer::InPoll) {
            core.restart_auto_commit_timer(now);
            let races = !in_callback && !self.awaits_polls();
            let after_poll = races && core.snapshot_races.random_bool(POLL_BEATS_SNAPSHOT);
            core.commit_async(now, after_poll);
        }
    }
}
