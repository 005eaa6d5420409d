//! A group of either kind, and which of them takes a request.

use trace::{ErrorCode, MigrationPolicy};

use super::classic::ClassicGroup;
use super::consumer::ConsumerGroup;
use super::context::{Context, Timer};
use super::migration;
use super::session::Session;
use crate::wire::{Caller, ConsumerHeartbeat, Identity, JoinGroup, Request, Response};

#[derive(Debug)]
pub(crate) enum Group {
    Classic(ClassicGroup),
    Consumer(ConsumerGroup),
}

impl Group {
    pub fn handle_membership(&mut self, from: Caller, request: Request, cx: &mut Context) -> Result<(), ErrorCode> {
        match request {
            Request::JoinGroup(join) => self.join(from, &join, cx),
            Request::SyncGroup { member, generation, assignments } => match self {
                Self::Classic(group) => group.sync(from, &member, generation, assignments, cx),
                Self::Consumer(group) => group.classic_sync(from, &member, generation, cx),
            },
            Request::Heartbeat { member, generation } => match self {
                Self::Classic(group) => group.heartbeat(&member, generation, cx),
                Self::Consumer(group) => group.classic_heartbeat(&member, generation, cx),
            }
            .map(|()| cx.respond(from, Response::Heartbeat)),
            Request::LeaveGroup { member, last_poll } => match self {
                Self::Classic(group) => group.leave(&member, last_poll, cx),
                Self::Consumer(group) => group.classic_leave(&member, last_poll, cx),
            }
            .map(|()| cx.respond(from, Response::LeaveGroup)),
            Request::ConsumerGroupHeartbeat(heartbeat) => self.consumer_heartbeat(from, &heartbeat, cx),
            Request::FindCoordinator | Request::OffsetCommit { .. } | Request::OffsetFetch { .. } => {
                unreachable!("the coordinator answers these itself")
            }
        }
    }

    pub fn handle_timeout(&mut self, timer: Timer, cx: &mut Context) {
        match self {
            Self::Classic(group) => group.handle_timeout(timer, cx),
            Self::Consumer(group) => group.handle_timeout(timer, cx),
        }
    }

    fn consumer_heartbeat(
        &mut self,
        from: Caller,
        heartbeat: &ConsumerHeartbeat,
        cx: &mut Context,
    ) -> Result<(), ErrorCode> {
        if heartbeat.assignor.is_some_and(|assignor| !cx.config.consumer_assignors.contains(&assignor)) {
            return Err(ErrorCode::UnsupportedAssignor);
        }
        if let (Self::Classic(group), 0) = (&mut *self, heartbeat.epoch) {
            *self = Self::Consumer(migration::upgrade(group, cx)?);
        }
        match self {
            Self::Consumer(group) => group.heartbeat(from, heartbeat, cx),
            Self::Classic(_) => Err(ErrorCode::UnknownMemberId),
        }
    }

    fn join(&mut self, from: Caller, join: &JoinGroup, cx: &mut Context) -> Result<(), ErrorCode> {
        if !(cx.config.min_session_timeout..=cx.config.max_session_timeout).contains(&join.session_timeout) {
            return Err(ErrorCode::InvalidSessionTimeout);
        }
        if matches!(self, Self::Consumer(group) if group.members.is_empty()) {
            *self = Self::Classic(ClassicGroup::new(0, []));
        }
        match self {
            Self::Classic(group) => group.join(from, join, cx),
            Self::Consumer(_) if cx.config.migration_policy == MigrationPolicy::Disabled => {
                Err(ErrorCode::InconsistentGroupProtocol)
            }
            Self::Consumer(group) => group.classic_join(from, join, cx),
        }
    }

    pub fn session(&mut self, who: &Identity) -> Option<&mut Session> {
        match self {
            Self::Classic(group) => group.members.get_mut(who.id.uuid).map(|member| &mut member.session),
            Self::Consumer(group) => group.members.get_mut(who.id.uuid).map(|member| &mut member.session),
        }
    }
}
