//! Heartbeats and commits that change only a deadline or an offset need not be played one by one.

use trace::{Api, CommitTimer, ErrorCode, Time, Trigger};

use super::consumer::ConsumerMembership;
use super::{Client, Membership};
use crate::wire::Identity;

/// Automatic commits that were due, `every` apart.
#[derive(Clone, Copy, Debug)]
pub struct Series {
    pub last: Time,
    pub count: u64,
    pub every: Time,
}

impl Client {
    /// A member with its assignment, and nothing to do about the group but beat.
    pub fn is_steady(&self) -> bool {
        let steady = match &self.membership {
            Membership::Classic(classic) => classic.is_steady(),
            Membership::Consumer(consumer) => consumer.is_steady(),
        };
        steady && self.closing.is_none() && self.core.link.is_known() && self.core.callback.is_none()
    }

    /// Whether a classic member knows that it has to join again, and has yet to begin.
    pub fn awaits_poll_to_rejoin(&self) -> bool {
        let Membership::Classic(classic) = &self.membership else { return false };
        self.closing.is_none() && !classic.is_steady() && !classic.is_in_round()
    }

    /// Whether it joins again because it has seen new partitions.
    pub fn rejoins_for_metadata(&self) -> bool {
        let Membership::Classic(classic) = &self.membership else { return false };
        self.closing.is_none() && classic.join_request(&self.core).reason == Trigger::Metadata
    }

    /// Whether records reach the application as they come, with no poll needing special care.
    pub fn delivers_freely(&self) -> bool {
        let undisturbed = match &self.membership {
            Membership::Classic(_) => {
                let waits_to_commit = self.core.holds_commits() && !self.core.commits_automatically();
                self.core.member.is_some() && !waits_to_commit && !self.holds_up_fetches() && !self.blocks_poll()
            }
            Membership::Consumer(consumer) => !consumer.awaits_polls(),
        };
        undisturbed && self.closing.is_none() && self.core.link.is_known() && self.core.callback.is_none()
    }

    /// Whether its join has the connection that the fetches from the coordinator's broker need.
    pub fn holds_up_fetches(&self) -> bool {
        self.core.config.policies.fetch.shares_connections && self.core.link.awaits(Api::JoinGroup)
    }

    /// Whether its heartbeats are all that it would send, and come well within its session.
    pub fn can_skip_heartbeats(&self, round_trip: Time) -> bool {
        let config = &self.core.config;
        let timely = match &self.membership {
            Membership::Classic(classic) => {
                let longest_gap =
                    self.core.heartbeat_period.max(self.core.next_heartbeat - classic.last_good_heartbeat);
                longest_gap + round_trip < config.session_timeout
            }
            Membership::Consumer(_) => round_trip < self.core.heartbeat_period,
        };
        timely && round_trip < config.request_timeout && self.core.link.is_idle() && self.is_steady()
    }

    /// Its id and its generation or epoch.
    pub fn member(&self) -> Option<(&Identity, i32)> {
        self.core.member.as_ref().map(|(identity, generation)| (identity, *generation))
    }

    /// Why a commit would fail without being sent.
    pub fn local_commit_error(&self) -> Option<ErrorCode> {
        self.core.local_commit_error()
    }

    /// Whether the timer has run out, and the automatic commit waits for a poll.
    pub fn owes_auto_commit(&self, now: Time) -> bool {
        self.core.auto_commit_is_due(now, CommitTimer::InPoll) && (self.is_steady() || self.polls_asynchronously())
    }

    pub fn next_heartbeat(&self) -> Time {
        self.core.next_heartbeat
    }

    /// The next heartbeat cannot be sent before that time. The later ones keep step with it.
    pub fn hold_heartbeat(&mut self, until: Time) {
        self.core.next_heartbeat = self.core.next_heartbeat.max(until);
    }

    /// Takes the heartbeats before `now` as sent and answered. Returns when the last one was sent, if any was.
    pub fn skip_heartbeats(&mut self, now: Time) -> Option<Time> {
        if self.core.next_heartbeat >= now {
            return None;
        }
        self.core.next_heartbeat = self.core.next_heartbeat.next_on_grid(self.core.heartbeat_period, now);
        let last = self.core.next_heartbeat - self.core.heartbeat_period;
        if let Membership::Classic(classic) = &mut self.membership {
            classic.heard_at(last);
        }
        Some(last)
    }

    /// Takes the epoch that the answers to skipped heartbeats have brought.
    pub fn set_epoch(&mut self, epoch: i32) {
        self.core.member.iter_mut().for_each(|member| member.1 = epoch);
    }

    /// Takes the automatic commits from `since` to `now` as made. None are made in the middle of a rebalance. A timer
    /// that restarts in `poll()` slips each time by the `wait` for the next poll.
    pub fn skip_auto_commits(&mut self, since: Time, now: Time, wait: Time) -> Option<Series> {
        let slip = if self.core.config.policies.commit.timer == CommitTimer::InPoll { wait } else { Time::ZERO };
        let (first, every) = (self.core.commits.next_auto.max(since), self.core.auto_commit_interval() + slip);
        if first >= now || !self.is_steady() {
            return None;
        }
        self.core.commits.next_auto = first.next_on_grid(every, now);
        let count = ((self.core.commits.next_auto - first).0 / every.0) as u64;
        if self.polls_asynchronously() {
            // Each would have drawn two words, so the later commits meet the races that they would have.
            let races = &mut self.core.snapshot_races;
            races.set_word_pos(races.get_word_pos() + 2 * u128::from(count));
        }
        Some(Series { last: self.core.commits.next_auto - every, count, every })
    }

    /// Takes this many polls as made, the `last` at that time. Each found records `buffered`, or none did.
    pub fn skip_polls(&mut self, count: i64, last: Time, buffered: bool) {
        self.core.last_poll = Some(last);
        if let Membership::Consumer(ConsumerMembership { async_poll: Some(poll), .. }) = &mut self.membership {
            // Two such polls leave it as it was.
            (0..count.min(2 + count % 2)).for_each(|_| _ = poll.sends_poll_event(buffered));
        }
    }

    /// From one heartbeat to the next.
    pub fn heartbeat_period(&self) -> Time {
        self.core.heartbeat_period
    }
}
