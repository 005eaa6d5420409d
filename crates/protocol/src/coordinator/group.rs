//! A group of either kind, and which of them takes a request.

use trace::{ErrorCode, MigrationPolicy};

use super::classic::ClassicGroup;
use super::consumer::ConsumerGroup;
use super::migration;
use super::session::Session;
use super::turn::{Timer, Turn};
use crate::wire::{Caller, ConsumerHeartbeat, Identity, JoinGroup, Request, Response};

#[derive(Debug)]
pub(crate) enum Group {
    Classic(ClassicGroup),
    Consumer(ConsumerGroup),
}

impl Group {
    pub fn handle_membership(&mut self, from: Caller, request: Request, turn: &mut Turn) -> Result<(), ErrorCode> {
        match request {
            Request::JoinGroup(join) => self.join(from, &join, turn),
            Request::SyncGroup { member, generation, assignments } => match self {
                Self::Classic(group) => group.sync(from, &member, generation, assignments, turn),
                Self::Consumer(group) => group.classic_sync(from, &member, generation, turn),
            },
            Request::Heartbeat { member, generation } => match self {
                Self::Classic(group) => group.heartbeat(&member, generation, turn),
                Self::Consumer(group) => group.classic_heartbeat(&member, generation, turn),
            }
            .map(|()| turn.respond(from, Response::Heartbeat)),
            Request::LeaveGroup { member, last_poll } => match self {
                Self::Classic(group) => group.leave(&member, last_poll, turn),
                Self::Consumer(group) => group.classic_leave(&member, last_poll, turn),
            }
            .map(|()| turn.respond(from, Response::LeaveGroup)),
            Request::ConsumerGroupHeartbeat(heartbeat) => self.consumer_heartbeat(from, &heartbeat, turn),
            Request::FindCoordinator | Request::OffsetCommit { .. } | Request::OffsetFetch { .. } => {
                unreachable!("the coordinator answers these itself")
            }
        }
    }

    pub fn handle_timeout(&mut self, timer: Timer, turn: &mut Turn) {
        match self {
            Self::Classic(group) => group.handle_timeout(timer, turn),
            Self::Consumer(group) => group.handle_timeout(timer, turn),
        }
    }

    fn consumer_heartbeat(
        &mut self,
        from: Caller,
        heartbeat: &ConsumerHeartbeat,
        turn: &mut Turn,
    ) -> Result<(), ErrorCode> {
        if heartbeat.assignor.is_some_and(|assignor| !turn.config.consumer_assignors.contains(&assignor)) {
            return Err(ErrorCode::UnsupportedAssignor);
        }
        if let (Self::Classic(group), 0) = (&mut *self, heartbeat.epoch) {
            *self = Self::Consumer(migration::upgrade(group, turn)?);
        }
        match self {
            Self::Consumer(group) => group.heartbeat(from, heartbeat, turn),
            Self::Classic(_) => Err(ErrorCode::UnknownMemberId),
        }
    }

    fn join(&mut self, from: Caller, join: &JoinGroup, turn: &mut Turn) -> Result<(), ErrorCode> {
        if !(turn.config.min_session_timeout..=turn.config.max_session_timeout).contains(&join.session_timeout) {
            return Err(ErrorCode::InvalidSessionTimeout);
        }
        if matches!(self, Self::Consumer(group) if group.members.is_empty()) {
            let empty = ClassicGroup::new(0, []);
            turn.write(&empty);
            *self = Self::Classic(empty);
        }
        match self {
            Self::Classic(group) => group.join(from, join, turn),
            Self::Consumer(_) if turn.config.migration_policy == MigrationPolicy::Disabled => {
                Err(ErrorCode::InconsistentGroupProtocol)
            }
            Self::Consumer(group) => group.classic_join(from, join, turn),
        }
    }

    pub fn session(&mut self, who: &Identity) -> Option<&mut Session> {
        match self {
            Self::Classic(group) => group.members.get_mut(who.id.uuid).map(|member| &mut member.session),
            Self::Consumer(group) => group.members.get_mut(who.id.uuid).map(|member| &mut member.session),
        }
    }
}
