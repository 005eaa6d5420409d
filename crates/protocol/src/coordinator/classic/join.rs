//! JoinGroup: who is let in, and whether that starts a rebalance.

use trace::{ErrorCode, GroupState, PartitionId, Time, Trigger, Version};

use super::{ClassicGroup, Member, Settings};
use crate::coordinator::context::{Context, Effect, Timer};
use crate::coordinator::roster::Listed;
use crate::coordinator::session::Session;
use crate::sets;
use crate::wire::{Caller, Identity, JoinGroup, Joined, MemberId, Response, Topics};

/// How long a member's first join may stay parked. It is no setting in Kafka either.
const NEW_MEMBER_JOIN_TIMEOUT: Time = Time::from_secs(300);

impl Settings {
    pub fn of(join: &JoinGroup) -> Self {
        Self {
            session_timeout: join.session_timeout,
            rebalance_timeout: join.rebalance_timeout,
            assignors: join.assignors.clone(),
            subscription: join.subscription.clone(),
        }
    }
}

impl ClassicGroup {
    pub fn join(&mut self, from: Caller, join: &JoinGroup, cx: &mut Context) -> Result<(), ErrorCode> {
        self.check_size(join, cx)?;
        if !join.assignors.iter().any(|&assignor| self.supports(assignor)) {
            return Err(ErrorCode::InconsistentGroupProtocol);
        }
        let identity = |id: MemberId| Identity { id, instance_id: join.instance_id.clone() };
        match (&join.id, &join.instance_id) {
            (None, None) => {
                let id = cx.new_id(from.consumer, &join.client_id);
                self.pending.insert(id.uuid);
                cx.set_timer(cx.now + join.session_timeout, Timer::PendingMember(id.uuid));
                cx.respond(from, Response::MemberIdRequired(id));
            }
            (None, Some(instance)) => {
                let identity = identity(cx.new_id(from.consumer, instance));
                match self.members.holder_of(Some(instance)).map(Listed::key) {
                    Some(old) => self.replace_static(old, from, identity, join, cx),
                    None => self.admit(from, identity, join, cx),
                }
            }
            (Some(id), _) if self.pending.remove(&id.uuid) => self.admit(from, identity(id.clone()), join, cx),
            (Some(id), _) => self.rejoin(from, &identity(id.clone()), join, cx)?,
        }
        Ok(())
    }

    /// While the barrier is up, parked joins count rather than members, so a late old member can be the one dropped.
    /// A static member that restarts has no member id, and so counts as one more.
    fn check_size(&mut self, join: &JoinGroup, cx: &mut Context) -> Result<(), ErrorCode> {
        let limit = cx.config.max_size as usize;
        if self.members.len() < limit {
            return Ok(());
        }
        let known = join.id.as_ref().and_then(|id| self.members.get(id.uuid));
        let fits = match self.state {
            GroupState::PreparingRebalance => self.parked < limit || known.is_some_and(|member| member.join.is_some()),
            _ => known.is_some(),
        };
        if fits {
            return Ok(());
        }
        if let Some(id) = &join.id {
            self.pending.remove(&id.uuid);
            self.remove(id.uuid, ErrorCode::GroupMaxSizeReached, cx);
            self.try_to_open(Some(id.consumer), cx);
        }
        Err(ErrorCode::GroupMaxSizeReached)
    }

    fn admit(&mut self, from: Caller, identity: Identity, join: &JoinGroup, cx: &mut Context) {
        let mut member = Member {
            session: Session::new(NEW_MEMBER_JOIN_TIMEOUT, cx.now),
            join: Some(from),
            new: true,
            ..Member::settled(identity, Settings::of(join), sets::none(), cx.now)
        };
        member.renew(cx);
        self.add(member);
        self.barrier.member_added = true;
        self.rebalance(Trigger::Join, Some(from.consumer), cx);
    }

    fn rejoin(&mut self, from: Caller, who: &Identity, join: &JoinGroup, cx: &mut Context) -> Result<(), ErrorCode> {
        let member = self.members.validate(who)?;
        // Java's metadata has its generation in it, so in practice only a retried join is unchanged.
        // A static member that was handed a topic that it has dropped has news too.
        let subscribes = |&partition: &PartitionId| join.subscription.topics.contains(&cx.logs.topic_of(partition));
        let unchanged = member.settings.subscription == join.subscription
            && member.settings.assignors == join.assignors
            && member.assignment.iter().all(subscribes);
        let leads_stable_group = self.state == GroupState::Stable && self.leader == Some(who.id.uuid);
        if unchanged && self.state != GroupState::PreparingRebalance && !leads_stable_group {
            cx.respond(from, self.joined(&who.id));
            return Ok(());
        }
        self.support.remove(&member.settings.assignors);
        self.support.add(&join.assignors);
        member.settings = Settings::of(join);
        self.parked += usize::from(member.join.replace(from).is_none());
        self.rebalance(join.reason, Some(from.consumer), cx);
        Ok(())
    }

    /// KIP-345. In a stable group the newcomer gets the old assignment with no rebalance. Subscriptions are not
    /// compared.
    fn replace_static(&mut self, old: u64, from: Caller, identity: Identity, join: &JoinGroup, cx: &mut Context) {
        let (leader, id) = (self.leader, identity.id.clone());
        let Some(replaced) = self.remove(old, ErrorCode::FencedInstanceId, cx) else { return };
        cx.out.push(Effect::NewsFor(replaced.identity.id.consumer));
        self.replaced_unsynced.extend((!replaced.synced).then_some(replaced.identity.id.consumer));
        let mut member = Member::settled(identity, Settings::of(join), replaced.assignment, cx.now);
        member.renew(cx);
        self.add(member);
        self.leader = if leader == Some(old) { Some(id.uuid) } else { leader };
        if self.state == GroupState::Stable && self.vote() == self.assignor {
            self.write(cx);
            let mut response = self.joined(&id);
            if let Response::JoinGroup(joined) = &mut response {
                joined.leader &= cx.config.version >= Version::KIP_814;
            }
            cx.respond_after_write(from, response);
        } else if let Some(member) = self.members.get_mut(id.uuid) {
            member.join = Some(from);
            self.parked += 1;
            self.rebalance(Trigger::Join, Some(from.consumer), cx);
        }
    }

    /// The leader is told about everyone only when it has to assign.
    pub(super) fn joined(&self, id: &MemberId) -> Response {
        let leader = self.leader == Some(id.uuid);
        let assigns = leader && self.state == GroupState::CompletingRebalance;
        let told = |member: &Member| (member.identity.clone(), member.settings.subscription.clone());
        Response::JoinGroup(Box::new(Joined {
            id: id.clone(),
            generation: self.generation,
            assignor: self.assignor,
            leader,
            topics: if leader { self.topics() } else { Topics::default() },
            members: if assigns { self.members.iter().map(told).collect() } else { Vec::new() },
        }))
    }
}
