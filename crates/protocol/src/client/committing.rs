//! The three ways to commit: on a timer, without waiting, and waiting with retries.

use trace::{Api, Callback, CommitMidJoin, CommitMode, CommitTimer, ErrorCode, Event, Time};

use super::commits::{Attempt, Blocking, Reason};
use super::core::{Core, Output, PendingCommit};

impl Core {
    /// Why a commit would fail without being sent.
    pub fn local_commit_error(&self) -> Option<ErrorCode> {
        if self.mid_join {
            Some(ErrorCode::RebalanceInProgress)
        } else {
            self.member.is_none().then_some(ErrorCode::UnknownMemberId)
        }
    }

    /// Whether a commit would wait for the join to end, where Java's fails.
    pub fn holds_commits(&self) -> bool {
        self.mid_join && self.config.policies.commit.mid_join != CommitMidJoin::Fails
    }

    /// A callback or a commit has to finish before the rebalance can go on.
    pub fn is_busy(&self) -> bool {
        self.callback.is_some() || (self.commits.is_blocking() && !self.holds_commits())
    }

    /// Java commits before it lets partitions go; other clients commit after the revoke callback.
    pub fn commit_before_revoking(&mut self, now: Time, patience: Time) {
        if self.commits_automatically() && !self.config.policies.commit.after_revoke {
            self.commit(now, Reason::Revoking, patience);
        }
    }

    /// The callback has returned, and its partitions are still assigned.
    pub fn commit_after_callback(&mut self, now: Time) {
        let lets_go = match self.callback.as_ref().map(|queued| queued.callback) {
            Some(Callback::Revoke) => true,
            // Under KIP-848, librdkafka still has its epoch after a poll timeout.
            Some(Callback::Lost) => self.local_commit_error().is_none(),
            Some(Callback::Assign) | None => false,
        };
        if lets_go && self.commits_automatically() && self.config.policies.commit.after_revoke {
            self.commit(now, Reason::Revoking, self.config.session_timeout);
        }
    }

    /// Commits, with retries for as long as `patience`.
    pub fn commit(&mut self, now: Time, reason: Reason, patience: Time) {
        if !self.assigned.is_empty() {
            let queues = self.mid_join && self.config.policies.commit.mid_join == CommitMidJoin::Queues;
            let generation = self.generation().filter(|_| queues);
            let (attempt, error) = (Attempt::Due(now), ErrorCode::RequestTimedOut);
            let blocking = Blocking { reason, attempt, failures: 0, gives_up: now + patience, error, generation };
            let is_lost = !self.link.is_known() && !self.holds_commits();
            self.commits.blocking =
                Some(if is_lost { self.after_setback(now, blocking, ErrorCode::NotCoordinator) } else { blocking });
            self.retry_commit(now);
        }
    }

    /// Some clients then have little patience left.
    fn after_setback(&self, now: Time, blocking: Blocking, error: ErrorCode) -> Blocking {
        let hurried = |time| Blocking { gives_up: blocking.gives_up.min(now + time), error, ..blocking };
        self.config.policies.commit.retries_for.map_or(blocking, hurried)
    }

    /// Commits once, and waits for nothing.
    pub fn commit_async(&mut self, now: Time, after_poll: bool) {
        let error = self.local_commit_error().or((!self.link.is_known()).then_some(ErrorCode::NotCoordinator));
        match error {
            _ if self.assigned.is_empty() => {}
            Some(_) if self.holds_commits() => self.commit(now, Reason::Deferred, self.config.default_api_timeout),
            Some(error) => self.commit_failed(error, !self.commits_automatically()),
            None => drop(self.send_commit(now, None, after_poll)),
        }
    }

    pub fn restart_auto_commit_timer(&mut self, now: Time) {
        if self.commits_automatically() {
            self.commits.next_auto = (now + self.auto_commit_interval()).min(Time::NEVER);
        }
    }

    /// Kafka's clock counts milliseconds, so no timer is shorter than one.
    pub fn auto_commit_interval(&self) -> Time {
        self.config.auto_commit_interval.max(Time::from_ms(1))
    }

    pub fn auto_commit_is_due(&self, now: Time, timer: CommitTimer) -> bool {
        self.commits.next_auto <= now && self.config.policies.commit.timer == timer
    }

    pub fn commit_deadline(&self) -> Time {
        self.commits.blocking.map_or(Time::NEVER, |blocking| match blocking.attempt {
            Attempt::Due(at) if self.link.is_known() && !self.holds_commits() => at.min(blocking.gives_up),
            _ => blocking.gives_up,
        })
    }

    pub fn retry_commit(&mut self, now: Time) {
        let Some(blocking) = self.commits.blocking else { return };
        let due = matches!(blocking.attempt, Attempt::Due(at) if at <= now) && !self.holds_commits();
        let timed_out = (blocking.gives_up <= now).then_some(blocking.error);
        let refused = self.local_commit_error().filter(|_| due && timed_out.is_none());
        if let Some(error) = refused.filter(|_| self.config.policies.commit.retries_for > Some(Time::ZERO)) {
            // Such a client goes through its retries whatever the error.
            let blocking = self.after_setback(now, blocking, error);
            self.commits.blocking = Some(Blocking { attempt: Attempt::Due(blocking.gives_up), ..blocking });
        } else if let Some(error) = timed_out.or(refused) {
            self.commits.blocking = None;
            self.commit_failed(error, blocking.reason != Reason::Revoking);
        } else if due && self.link.is_known() {
            let attempt = self.send_commit(now, blocking.generation, false).map_or(blocking.attempt, Attempt::InFlight);
            self.commits.blocking = Some(Blocking { attempt, ..blocking });
        }
    }

    pub fn commit_answered(&mut self, now: Time, correlation: u32, error: Option<ErrorCode>) {
        let blocking = self.commits.blocking.take_if(|blocking| blocking.attempt == Attempt::InFlight(correlation));
        let Some(error) = error else { return };
        let most = self.config.policies.commit.retries.unwrap_or(u32::MAX);
        let is_last = blocking.is_some_and(|it| it.reason == Reason::Application && it.failures >= most);
        let retriable = match error {
            _ if self.config.policies.commit.retries_blindly => true,
            ErrorCode::CoordinatorLoadInProgress if is_last => false,
            ErrorCode::NotCoordinator | ErrorCode::CoordinatorLoadInProgress | ErrorCode::RequestTimedOut => true,
            ErrorCode::StaleMemberEpoch => blocking.is_some_and(|blocking| blocking.reason == Reason::Revoking),
            _ => false,
        };
        match blocking {
            Some(blocking) if retriable => {
                let backoff = self.config.policies.membership.lookup_backoff;
                let attempt = Attempt::Due(now + backoff.unwrap_or_else(|| self.backoff(blocking.failures)));
                let blocking = self.after_setback(now, blocking, error);
                // Each try goes to the same broker, whatever a heartbeat finds out meanwhile.
                let is_in_vain = self.config.policies.commit.retries_blindly && error == ErrorCode::NotCoordinator;
                let attempt = if is_in_vain { Attempt::Due(blocking.gives_up) } else { attempt };
                self.commits.blocking = Some(Blocking { attempt, failures: blocking.failures + 1, ..blocking });
            }
            Some(blocking) => self.commit_failed(error, blocking.reason != Reason::Revoking),
            None => {
                if retriable
                    && self.config.policies.commit.failure_advances_timer
                    && self.commits.next_auto < Time::NEVER
                {
                    self.commits.next_auto = self.commits.next_auto.min(now + self.backoff(0));
                }
                self.commit_failed(error, self.config.commit == CommitMode::Async);
            }
        }
    }

    fn send_commit(&mut self, now: Time, generation: Option<i32>, after_poll: bool) -> Option<u32> {
        let (member, current) = self.member.clone()?;
        let generation = generation.unwrap_or(current);
        let correlation = self.link.send(Api::OffsetCommit, Some(generation), now + self.config.request_timeout);
        self.out.push_back(Output::Commit(PendingCommit { correlation, member, generation, after_poll }));
        Some(correlation)
    }

    /// The client only logs a failure of its own commits.
    fn commit_failed(&mut self, error: ErrorCode, tell_application: bool) {
        self.trace(Event::CommitsFailed { consumer: self.consumer, error, count: 1 });
        if tell_application {
            self.out.push_back(Output::CommitFailed(error));
        }
    }
}
