//! What a classic member makes of the coordinator's answers.

use trace::{Api, ErrorCode, Event, Time, Trigger};

use super::{ClassicMembership, Round};
use crate::client::core::{Core, Output};
use crate::client::link::Sent;
use crate::wire::Response;

impl ClassicMembership {
    pub fn handle_response(&mut self, core: &mut Core, now: Time, sent: Sent, response: Response) {
        match response {
            Response::MemberIdRequired(id) => (self.id, self.round, self.next_join) = (Some(id), Round::Releasing, now),
            Response::JoinGroup(joined) => {
                self.id = Some(joined.id.clone());
                self.round = Round::Joined(joined);
            }
            Response::SyncGroup(assignment) if matches!(self.round, Round::Syncing) => {
                let latency = now - self.joining_since.take().unwrap_or(now);
                core.trace(Event::Rebalanced { consumer: core.consumer, latency });
                (core.mid_join, self.round, self.failures.joins) = (false, Round::Synced(assignment), 0);
            }
            Response::Heartbeat => self.heard_at(now),
            Response::Error(
                _,
                error @ (ErrorCode::FencedInstanceId
                | ErrorCode::InconsistentGroupProtocol
                | ErrorCode::InvalidSessionTimeout
                | ErrorCode::GroupMaxSizeReached),
            ) => core.out.push_back(Output::Fatal(error)),
            Response::Error(api, error) => match (api, &self.round) {
                (Api::JoinGroup, Round::Joining) | (Api::SyncGroup, Round::Syncing) => {
                    self.round_failed(core, now, sent, error)
                }
                // A client that counts its attempts to join counts this as one.
                (Api::FindCoordinator, Round::Releasing)
                    if core.config.policies.errors.failed_joins.is_some() && !core.is_busy() =>
                {
                    self.round_failed(core, now, sent, error)
                }
                (Api::OffsetCommit, _) if !core.config.policies.membership.learns_from_commits => {}
                (Api::Heartbeat | Api::OffsetCommit, _) => self.request_failed(core, now, sent, error),
                _ => {}
            },
            _ => {}
        }
    }

    /// A heartbeat or a commit.
    fn request_failed(&mut self, core: &mut Core, now: Time, sent: Sent, error: ErrorCode) {
        let outdated = sent.generation != core.generation() || matches!(self.round, Round::Joining | Round::Joined(_));
        let heartbeat = sent.api == Api::Heartbeat;
        match error {
            ErrorCode::UnknownMemberId | ErrorCode::IllegalGeneration if !outdated => self.evicted(core, error),
            ErrorCode::RebalanceInProgress => {
                self.heard_at(now);
                let about_to_join =
                    matches!(self.round, Round::Committing | Round::Releasing | Round::BackingOff) || core.mid_join;
                if !outdated && !about_to_join {
                    self.request_rejoin(core, Trigger::Rejoin);
                }
            }
            ErrorCode::CoordinatorLoadInProgress if heartbeat => self.answered_blindly(core, now),
            ErrorCode::NotCoordinator | ErrorCode::RequestTimedOut
                if heartbeat && core.config.policies.membership.retries_heartbeats =>
            {
                core.next_heartbeat = core.next_heartbeat.min(now + core.lookup_backoff());
            }
            _ => {}
        }
    }

    /// The coordinator has taken a heartbeat or a join.
    pub fn heard_at(&mut self, at: Time) {
        (self.last_good_heartbeat, self.blind_since) = (self.last_good_heartbeat.max(at), None);
        (self.is_unanswered, self.failures.connections) = (false, 0);
    }

    /// A loading coordinator answers every heartbeat as if it were good. An outage of more than a session stands for
    /// one with real silence in it, so a client that gives up when cut off then does.
    fn answered_blindly(&mut self, core: &Core, now: Time) {
        let since = *self.blind_since.get_or_insert(self.last_good_heartbeat);
        let gives_up =
            core.config.policies.membership.gives_up_when_cut_off && now > since + core.config.session_timeout;
        self.last_good_heartbeat = if gives_up { since } else { now };
        (self.is_unanswered, self.failures.connections) = (gives_up, 0);
    }
}
