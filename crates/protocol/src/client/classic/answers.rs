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
                (core.mid_join, self.round) = (false, Round::Synced(assignment));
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
                    self.round_failed(core, now, api, error)
                }
                (Api::Heartbeat | Api::OffsetCommit, _) => self.request_failed(core, now, sent, error),
                _ => {}
            },
            _ => {}
        }
    }

    fn round_failed(&mut self, core: &mut Core, now: Time, api: Api, error: ErrorCode) {
        match error {
            ErrorCode::UnknownMemberId | ErrorCode::IllegalGeneration => self.rejected(core, error),
            ErrorCode::RebalanceInProgress => self.round = Round::Releasing,
            _ => {
                let gap = if api == Api::JoinGroup { core.config.policies.membership.join_gap * 2 } else { Time::ZERO };
                self.next_join = self.next_join.max(now + gap.max(core.config.shortest_backoff()));
                self.round = Round::BackingOff;
            }
        }
    }

    /// A heartbeat or a commit.
    fn request_failed(&mut self, core: &mut Core, now: Time, sent: Sent, error: ErrorCode) {
        let outdated = sent.generation != core.generation() || matches!(self.round, Round::Joining | Round::Joined(_));
        let heartbeat = sent.api == Api::Heartbeat;
        match error {
            ErrorCode::UnknownMemberId | ErrorCode::IllegalGeneration if !outdated => self.rejected(core, error),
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
                core.next_heartbeat = core.next_heartbeat.min(now + core.backoff(0));
            }
            _ => {}
        }
    }

    /// The coordinator has taken a heartbeat or a join.
    pub fn heard_at(&mut self, at: Time) {
        (self.last_good_heartbeat, self.blind_since) = (self.last_good_heartbeat.max(at), None);
    }

    /// A loading coordinator answers every heartbeat as if it were good. An outage of more than a session stands for
    /// one with real silence in it, so a client that gives up when cut off then does.
    fn answered_blindly(&mut self, core: &Core, now: Time) {
        let since = *self.blind_since.get_or_insert(self.last_good_heartbeat);
        let gives_up =
            core.config.policies.membership.gives_up_when_cut_off && now > since + core.config.session_timeout;
        self.last_good_heartbeat = if gives_up { since } else { now };
    }

    /// A wrong generation leaves the member its id.
    fn rejected(&mut self, core: &mut Core, error: ErrorCode) {
        self.id.take_if(|_| error == ErrorCode::UnknownMemberId);
        self.drop_out(core);
    }
}
