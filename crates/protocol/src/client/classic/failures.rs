//! What a classic member does when it cannot join or cannot reach its coordinator, and which of those errors reach the
//! application's loop.
//!
//! kafka-go's error after three failed joins also reaches a busy loop here, where the real client drops it.

use trace::{Api, ErrorCode, Event, Time, Trigger};

use super::{ClassicMembership, Round};
use crate::client::core::{Core, Output};
use crate::client::link::Sent;

/// A loop that goes on after an error is back in the library this soon.
const TURN_OF_THE_LOOP: Time = Time::from_ms(1);

#[derive(Debug, Default)]
pub struct Failures {
    /// Attempts to join that have failed in a row, and connections.
    pub joins: u32,
    pub connections: u32,
    /// Even a cooperative member gives up all its partitions before it joins again.
    pub give_up_all: bool,
    /// The end of a back-off that a revoke does not cut short.
    pub not_before: Time,
    /// What a join that meets a loading coordinator costs beside the back-off. KafkaJS then starts its fetch loops with
    /// the old assignment, and has to stop them again.
    pub rejoin_time: Time,
    /// The application gets this once the partitions are given up.
    error: Option<ErrorCode>,
}

impl ClassicMembership {
    /// A join, a sync or the lookup before them.
    pub(super) fn round_failed(&mut self, core: &mut Core, now: Time, sent: Sent, error: ErrorCode) {
        let (policy, errors) = (core.config.policies.membership, core.config.policies.errors);
        let is_refused = matches!(error, ErrorCode::UnknownMemberId | ErrorCode::IllegalGeneration);
        let timed_out = error == ErrorCode::RequestTimedOut && sent.has_timed_out(now);
        if timed_out && sent.api == Api::JoinGroup && policy.join_has_request_timeout {
            core.trace(Event::JoinTimedOut { consumer: core.consumer });
        }
        self.failures.joins += 1;
        let is_handed_over = timed_out && errors.timed_out_join
            || is_refused && errors.refused_join && !core.assigned.is_empty()
            || errors.failed_joins.is_some_and(|most| self.failures.joins >= most);
        match (error, policy.starts_afresh_after) {
            (ErrorCode::RebalanceInProgress, _) if !policy.backs_off_between_rounds => self.round = Round::Releasing,
            (_, Some(backoff)) => {
                // An id is as good as before if the coordinator could not be found.
                self.id.take_if(|_| sent.api != Api::FindCoordinator || core.member.is_none());
                self.failures.not_before = now + backoff;
                self.drop_out(core);
            }
            _ if is_refused => self.rejected(core, error),
            _ if is_handed_over => {}
            _ if policy.doubles_join_backoff => {
                let is_loading = error == ErrorCode::CoordinatorLoadInProgress;
                let restart = if is_loading { self.failures.rejoin_time } else { Time::ZERO };
                (self.next_join, self.round) =
                    (now + core.backoff(self.failures.joins - 1) + restart, Round::BackingOff);
            }
            _ => {
                let gap = if sent.api == Api::JoinGroup { policy.join_gap * 2 } else { Time::ZERO };
                self.next_join = self.next_join.max(now + gap.max(core.config.shortest_backoff()));
                self.round = Round::BackingOff;
            }
        }
        if is_handed_over {
            (core.mid_join, self.round) = (false, Round::None);
            self.fail(core, error);
        }
    }

    /// A wrong generation leaves the member its id.
    pub(super) fn rejected(&mut self, core: &mut Core, error: ErrorCode) {
        self.id.take_if(|_| error == ErrorCode::UnknownMemberId);
        self.drop_out(core);
    }

    /// A heartbeat or a commit has shown that it is no member of this generation.
    pub(super) fn evicted(&mut self, core: &mut Core, error: ErrorCode) {
        if core.config.policies.membership.rejoins_with_refused_id {
            self.drop_out(core);
        } else {
            self.rejected(core, error);
        }
        self.heartbeats_failed(core, error);
    }

    /// It has dropped out. While a callback is still running, it reads on.
    pub(super) fn heartbeats_failed(&mut self, core: &Core, error: ErrorCode) {
        if core.config.policies.errors.failed_heartbeat {
            self.failures.error.get_or_insert(error);
        }
    }

    pub fn connection_lost(&mut self, core: &mut Core, now: Time) {
        self.note_try(core, now);
        self.failures.connections += 1;
        let most = core.config.policies.membership.rejoins_after_failures;
        if self.is_steady() && most.is_some_and(|most| self.failures.connections >= most) {
            self.give_up_all(core);
        }
    }

    /// It gives up all its partitions, and then hands the error to the application.
    pub fn fail(&mut self, core: &mut Core, error: ErrorCode) {
        self.failures.error.get_or_insert(error);
        self.give_up_all(core);
    }

    fn give_up_all(&mut self, core: &mut Core) {
        self.failures.give_up_all = true;
        self.request_rejoin(core, Trigger::Rejoin);
    }

    /// Returns whether there was one.
    pub(super) fn hand_over_error(&mut self, core: &mut Core, now: Time) -> bool {
        let Some(error) = self.failures.error.take() else { return false };
        core.out.push_back(Output::Error(error));
        let wait = if core.config.policies.errors.backs_off { core.backoff(0) } else { TURN_OF_THE_LOOP };
        (self.failures.joins, self.next_join) = (0, self.next_join.max(now + wait));
        true
    }
}
