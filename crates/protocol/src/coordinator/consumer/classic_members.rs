//! Classic members of a consumer group. The server assigns, so there is no leader and no barrier.

use trace::{ErrorCode, PartitionId, Time, Timeout, Trigger};

use super::member::State;
use super::{ConsumerGroup, Member};
use crate::coordinator::classic::Settings;
use crate::coordinator::context::Context;
use crate::sets;
use crate::wire::{Caller, Identity, JoinGroup, Joined, Response, Topics};

impl ConsumerGroup {
    /// Acts as a heartbeat that lists what the member owns, and is answered at once.
    pub fn classic_join(&mut self, from: Caller, join: &JoinGroup, cx: &mut Context) -> Result<(), ErrorCode> {
        let id = match (&join.id, &join.instance_id) {
            (Some(id), _) => id.clone(),
            (None, Some(instance)) => cx.new_id(from.consumer, instance),
            (None, None) => {
                let id = cx.new_id(from.consumer, &join.client_id);
                cx.respond(from, Response::MemberIdRequired(id));
                return Ok(());
            }
        };
        let who = Identity { id, instance_id: join.instance_id.clone() };
        let mut change = None;
        // A static member that brings an id of its own is never let in anew: it was fenced or evicted.
        let rejoins_as_static = join.id.is_some() && join.instance_id.is_some();
        if self.members.get(who.id.uuid).is_none() && !rejoins_as_static {
            let others = || self.members.iter().filter_map(|member| member.classic.as_ref());
            if !join.assignors.iter().any(|one| others().all(|other| other.assignors.contains(one))) {
                return Err(ErrorCode::InconsistentGroupProtocol);
            }
            change = self.admit(Member::classic(who.clone(), 0, Settings::of(join), sets::none(), cx.now), cx)?;
        }
        let member = self.members.validate(&who)?;
        if member.topics != join.subscription.topics {
            member.topics = join.subscription.topics.clone();
            change = change.or(Some(Trigger::Subscription));
        }
        member.classic = Some(Settings::of(join));
        self.advance(who.id.uuid, change, Some(&join.subscription.owned), cx);
        let member = self.members.validate(&who)?;
        member.start_rebalance_timeout(cx);
        let joined = Joined {
            id: who.id,
            generation: member.epoch,
            assignor: None,
            leader: false,
            topics: Topics::default(),
            members: Vec::new(),
        };
        cx.respond_after_write(from, Response::JoinGroup(Box::new(joined)));
        Ok(())
    }

    pub fn classic_sync(
        &mut self,
        from: Caller,
        who: &Identity,
        epoch: i32,
        cx: &mut Context,
    ) -> Result<(), ErrorCode> {
        let behind = epoch < self.assignment_epoch;
        let member = self.validate_classic(who, epoch)?;
        if behind && member.state != State::Unrevoked {
            return Err(ErrorCode::RebalanceInProgress);
        }
        member.overdue = None;
        member.session.renew(who.id.uuid, cx);
        cx.respond(from, Response::SyncGroup(member.assigned.clone()));
        Ok(())
    }

    /// Computes nothing. Each new target makes every classic member rejoin.
    pub fn classic_heartbeat(&mut self, who: &Identity, epoch: i32, cx: &mut Context) -> Result<(), ErrorCode> {
        self.validate_classic(who, epoch)?;
        let member = self.members.validate(who)?;
        member.session.renew(who.id.uuid, cx);
        let free =
            |partition: &PartitionId| self.grants[partition.index()].is_none_or(|grant| grant.member == who.id.uuid);
        let must_rejoin = match member.state {
            _ if epoch < self.assignment_epoch => true,
            State::Unrevoked => true,
            State::Unreleased => member.target.iter().all(free),
            State::Stable => false,
        };
        if !must_rejoin {
            return Ok(());
        }
        if member.overdue.is_none() {
            member.start_rebalance_timeout(cx);
        }
        Err(ErrorCode::RebalanceInProgress)
    }

    pub fn classic_leave(
        &mut self,
        who: &Identity,
        last_poll: Option<Time>,
        cx: &mut Context,
    ) -> Result<(), ErrorCode> {
        self.members.validate(who)?;
        self.fence(who.id.uuid, last_poll.map(|since| (Timeout::Poll, since)), cx);
        Ok(())
    }

    fn validate_classic(&mut self, who: &Identity, epoch: i32) -> Result<&mut Member, ErrorCode> {
        let member = self.members.validate(who)?;
        if epoch == member.epoch { Ok(member) } else { Err(ErrorCode::IllegalGeneration) }
    }
}
