//! The classic heartbeat thread, which also watches the session, the poll timer and the metadata.

use trace::{Api, ErrorCode, Heartbeats, SessionClock, Time, Timeout, Trigger};

use super::ticks::keeps_heartbeat_clock;
use super::{ClassicMembership, Round};
use crate::client::core::Core;
use crate::wire::Request;

impl ClassicMembership {
    pub fn deadline(&self, core: &Core, skips_heartbeats: bool) -> Time {
        let mut deadline = match self.round {
            Round::BackingOff => self.next_join,
            _ => self.metadata_deadline(core),
        };
        if self.is_beating(core) {
            deadline = deadline.min(Self::poll_deadline(core));
            if !skips_heartbeats {
                deadline = deadline.min(Self::heartbeat_deadline(core)).min(self.session_deadline(core));
            }
        }
        deadline
    }

    /// Returns whether the coordinator has been silent for a session, so that it has to be looked up again.
    pub fn handle_timeout(&mut self, core: &mut Core, now: Time) -> bool {
        if matches!(self.round, Round::BackingOff) && self.next_join <= now {
            self.round = Round::Releasing;
        }
        if self.metadata_deadline(core) <= now {
            self.request_rejoin(core, Trigger::Metadata);
        }
        let Some((member, generation)) = core.member.clone().filter(|_| self.is_beating(core)) else { return false };
        if self.session_deadline(core) <= now {
            if core.config.policies.membership.gives_up_when_cut_off {
                core.gave_up(Timeout::Session);
                self.ticks.session_ended(core, now);
                self.id.take_if(|_| !core.config.policies.membership.rejoins_with_refused_id);
                self.drop_out(core);
                self.heartbeats_failed(core, ErrorCode::RequestTimedOut);
            }
            return true;
        }
        if Self::poll_deadline(core) <= now {
            core.gave_up(Timeout::Poll);
            // A static member sends nothing, and expires a session later.
            if core.instance_id.is_none() {
                core.send(now, Request::LeaveGroup { member, last_poll: core.last_poll });
            }
            (self.id, self.stale) = (None, true);
            self.drop_out(core);
        } else if Self::heartbeat_deadline(core) <= now {
            core.next_heartbeat = now + core.heartbeat_period;
            self.note_try(core, now);
            core.send(now, Request::Heartbeat { member, generation });
        }
        false
    }

    /// It sends a heartbeat, or has to look for the coordinator.
    pub(super) fn note_try(&mut self, core: &Core, now: Time) {
        let is_first = !std::mem::replace(&mut self.is_unanswered, true);
        if is_first && core.config.policies.membership.session_clock == SessionClock::FromFirstTry {
            self.last_good_heartbeat = now;
        }
    }

    pub fn reconnected(&mut self, core: &mut Core, now: Time) {
        if !core.config.policies.membership.gives_up_when_cut_off {
            self.last_good_heartbeat = now;
        }
        // The others are in the middle of retrying their heartbeat.
        let is_on_timer = core.config.policies.membership.session_clock == SessionClock::FromLastAnswer;
        if is_on_timer && core.member.is_some() && core.next_heartbeat <= now && core.fetch_beats_heartbeat() {
            // While the application works, only the heartbeat thread's ticks move the new connection on: one for the
            // handshake, and one for the answer.
            core.next_heartbeat = now + core.config.retry_backoff * 2;
            core.commits.next_auto = core.commits.next_auto.max(core.next_heartbeat);
        }
    }

    /// The heartbeat thread is off from sending JoinGroup until the answer is read.
    fn is_beating(&self, core: &Core) -> bool {
        let has_stopped = core.config.policies.membership.heartbeats == Heartbeats::BetweenRecords && !self.is_steady();
        core.member.is_some() && !has_stopped && (!core.mid_join || matches!(self.round, Round::Syncing))
    }

    fn heartbeat_deadline(core: &Core) -> Time {
        // A client with no clock for its session waits for each answer.
        let is_waiting =
            core.config.policies.membership.session_clock == SessionClock::None && core.link.awaits(Api::Heartbeat);
        // A clock that a join does not reset is not looked at until the sync is answered. So it is in librdkafka,
        // and in cooperative sarama, whose join holds the lock that a heartbeat needs.
        let is_syncing = core.mid_join && keeps_heartbeat_clock(core);
        if core.link.is_known() && !is_waiting && !is_syncing { core.next_heartbeat } else { Time::NEVER }
    }

    fn session_deadline(&self, core: &Core) -> Time {
        let watched =
            if core.config.policies.membership.gives_up_when_cut_off { !core.mid_join } else { core.link.is_known() };
        let is_running = match core.config.policies.membership.session_clock {
            SessionClock::FromLastAnswer => true,
            SessionClock::FromFirstTry => self.is_unanswered,
            SessionClock::None => false,
        };
        if watched && is_running { self.last_good_heartbeat + core.config.session_timeout } else { Time::NEVER }
    }

    fn poll_deadline(core: &Core) -> Time {
        let tick = core.config.policies.membership.poll_timer_tick.unwrap_or(core.config.retry_backoff);
        if core.link.is_known() { core.poll_deadline(tick) } else { Time::NEVER }
    }

    fn metadata_deadline(&self, core: &Core) -> Time {
        let watches = self.leader || core.config.policies.membership.all_watch_metadata;
        if watches && self.is_steady() {
            let seeks = core.config.policies.membership.seeks_missing_topics;
            core.metadata.outdated_at(&core.topics, if seeks { core.config.retry_backoff_max } else { Time::NEVER })
        } else {
            Time::NEVER
        }
    }
}
