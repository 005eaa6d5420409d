//! ConsumerGroupHeartbeat: joining, leaving and everything between. It is never parked.

use trace::{ErrorCode, GroupState, Timeout, Trigger};

use super::{ConsumerGroup, Member};
use crate::coordinator::context::{Context, Effect};
use crate::coordinator::roster::Listed;
use crate::coordinator::session::Session;
use crate::sets;
use crate::wire::{Caller, ConsumerHeartbeat, LEAVE_EPOCH, Response, STATIC_LEAVE_EPOCH};

impl ConsumerGroup {
    pub fn heartbeat(&mut self, from: Caller, request: &ConsumerHeartbeat, cx: &mut Context) -> Result<(), ErrorCode> {
        let key = request.member.id.uuid;
        if request.epoch < 0 {
            self.leave(request, cx)?;
            cx.respond_after_write(from, Response::ConsumerGroupHeartbeat { epoch: request.epoch, assignment: None });
            return Ok(());
        }
        let assignor = self.assignor(cx.config);
        // A dynamic member that is still on the books gets its assignment back. A static one must have left first.
        let enters = request.epoch == 0 && (self.members.get(key).is_none() || request.member.instance_id.is_some());
        let mut change = None;
        if enters {
            let session = Session::new(cx.config.consumer_session_timeout, cx.now);
            let member = Member::new(request.member.clone(), 0, request.topics.clone(), sets::none(), session);
            change = self.admit(member, cx)?;
        }
        let member = self.members.validate(&request.member)?;
        member.check_epoch(request.epoch, request.owned.as_ref())?;
        if member.topics != request.topics {
            member.topics = request.topics.clone();
            change = change.or(Some(Trigger::Subscription));
        }
        member.rebalance_timeout = request.rebalance_timeout;
        let (epoch_before, assigned_before) = (member.epoch, member.assigned.clone());
        if member.assignor != request.assignor {
            self.votes.remove(std::mem::replace(&mut member.assignor, request.assignor).as_slice());
            self.votes.add(request.assignor.as_slice());
            change = change.or((self.assignor(cx.config) != assignor).then_some(Trigger::Rejoin));
        }
        self.advance(key, change, request.owned.as_deref(), cx);

        let member = self.members.validate(&request.member)?;
        let changed = member.assigned != assigned_before;
        let assignment = (changed || request.owned.is_some()).then(|| member.assigned.clone());
        let response = Response::ConsumerGroupHeartbeat { epoch: member.epoch, assignment };
        if changed || member.epoch != epoch_before {
            cx.respond_after_write(from, response);
        } else {
            cx.respond(from, response);
        }
        Ok(())
    }

    /// Returns why the epoch must rise, if it must. A static member that takes its own place raises nothing.
    pub(super) fn admit(&mut self, mut member: Member, cx: &mut Context) -> Result<Option<Trigger>, ErrorCode> {
        let Some(old) = self.members.holder_of(member.identity.instance_id.as_deref()) else {
            if self.members.len() >= cx.config.consumer_max_size as usize {
                return Err(ErrorCode::GroupMaxSizeReached);
            }
            self.add(member);
            return Ok(Some(Trigger::Join));
        };
        // A crashed static member said no goodbye, so it is locked out until its session ends.
        if old.epoch != STATIC_LEAVE_EPOCH && old.classic.is_none() && member.classic.is_none() {
            return Err(ErrorCode::UnreleasedInstanceId);
        }
        let change = (old.topics != member.topics).then_some(Trigger::Subscription);
        if let Some(old) = self.remove(old.key()) {
            cx.out.push(Effect::NewsFor(old.identity.id.consumer));
            (member.target, member.assigned) = (old.target, old.assigned);
            member.assignor = old.assignor.filter(|_| member.classic.is_none());
            // The group may have been waiting for the old one's heartbeat.
            if self.state == GroupState::Reconciling {
                self.review_bystanders(cx);
            }
        }
        self.add(member);
        Ok(change)
    }

    fn leave(&mut self, request: &ConsumerHeartbeat, cx: &mut Context) -> Result<(), ErrorCode> {
        let member = self.members.validate(&request.member)?;
        let eviction = request.last_poll.map(|since| (Timeout::Poll, since));
        if request.epoch == LEAVE_EPOCH {
            self.fence(request.member.id.uuid, eviction, cx);
            return Ok(());
        }
        // It keeps its partitions, and its session runs on from its last ordinary heartbeat.
        self.settled -= usize::from(member.is_settled(self.assignment_epoch));
        member.finish_revoking(&mut self.grants);
        member.epoch = STATIC_LEAVE_EPOCH;
        if let Some((timer, since)) = eviction {
            cx.evicted(request.member.id.consumer, timer, since);
        }
        self.update_state(cx);
        Ok(())
    }
}
