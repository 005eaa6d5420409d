//! The join phase: the group waits until every member has joined, or the rebalance timeout ends.

use trace::{Api, Assignor, ConsumerId, ErrorCode, Event, GroupState, Time, Timeout, Trigger};

use super::{Barrier, ClassicGroup};
use crate::coordinator::context::{Context, Effect, Timer};
use crate::coordinator::roster::Listed;

impl ClassicGroup {
    /// Starts a rebalance, or sees whether the running one may go on.
    pub fn rebalance(&mut self, trigger: Trigger, consumer: Option<ConsumerId>, cx: &mut Context) {
        if self.state != GroupState::PreparingRebalance {
            self.prepare(trigger, consumer, cx);
        }
        self.try_to_open(consumer, cx);
    }

    fn prepare(&mut self, trigger: Trigger, consumer: Option<ConsumerId>, cx: &mut Context) {
        for member in self.members.iter_mut() {
            if let Some(caller) = member.sync.take() {
                cx.refuse(caller, Api::SyncGroup, ErrorCode::RebalanceInProgress);
                member.renew(cx);
            }
        }
        self.sync_deadline = Time::NEVER;
        let timeout = cx.now + self.rebalance_timeout();
        let initial_delay = (self.state == GroupState::Empty).then_some(timeout);
        self.barrier = Barrier { since: cx.now, initial_delay, ..Barrier::default() };
        self.wait_until(initial_delay.map_or(timeout, |_| cx.now + cx.config.initial_rebalance_delay), cx);
        cx.trace(Event::RebalanceStarted { trigger, consumer });
        self.enter(GroupState::PreparingRebalance, cx);
        cx.out.push(Effect::NewsForAll);
    }

    pub(super) fn try_to_open(&mut self, last: Option<ConsumerId>, cx: &mut Context) {
        let everyone = self.parked == self.members.len() && self.pending.is_empty();
        if self.state == GroupState::PreparingRebalance && everyone && self.barrier.initial_delay.is_none() {
            self.open(last, cx);
        }
    }

    pub(super) fn barrier_timed_out(&mut self, cx: &mut Context) {
        if self.state != GroupState::PreparingRebalance || cx.now != self.barrier.deadline {
            return;
        }
        // The initial delay grows by whole windows, so two members that start together wait twice as long as one.
        if let Some(latest) = self.barrier.initial_delay
            && cx.now < latest
            && std::mem::take(&mut self.barrier.member_added)
        {
            return self.wait_until(latest.min(cx.now + cx.config.initial_rebalance_delay), cx);
        }
        self.barrier.initial_delay = None;
        let last = self.members.iter().find(|member| member.join.is_none()).map(|member| member.identity.id.consumer);
        // Absent static members stay, and get partitions and a fresh session.
        for key in self.members.keys_where(|member| member.join.is_none() && member.identity.instance_id.is_none()) {
            self.evict(key, Timeout::Rebalance, self.barrier.since, cx);
        }
        if self.parked == 0 && !self.members.is_empty() {
            self.wait_until(cx.now + self.rebalance_timeout(), cx);
        } else {
            self.open(last, cx);
        }
    }

    fn open(&mut self, last: Option<ConsumerId>, cx: &mut Context) {
        if self.leader.and_then(|key| self.members.get(key)).is_none_or(|leader| leader.join.is_none()) {
            self.leader = self.members.iter().find(|member| member.join.is_some()).map(Listed::key);
        }
        self.generation += 1;
        self.assignor = self.vote();
        let (generation, members) = (self.generation, self.members.len() as u32);
        cx.trace(Event::Generation { generation, members, leader: self.leading_consumer(), last });
        if self.members.is_empty() {
            self.enter(GroupState::Empty, cx);
            return self.write(cx);
        }
        self.enter(GroupState::CompletingRebalance, cx);
        if self.assignor == Some(Assignor::CooperativeSticky) {
            let followers = self.members.iter().map(|one| one.join.filter(|_| Some(one.key()) != self.leader));
            cx.out.push(Effect::CooperativeRound(followers.map(|join| join.map(|caller| caller.consumer)).collect()));
        }
        for member in self.members.iter() {
            match member.join {
                Some(caller) => cx.respond(caller, self.joined(&member.identity.id)),
                None => cx.out.push(Effect::NewsFor(member.identity.id.consumer)),
            }
        }
        for member in self.members.iter_mut() {
            (member.join, member.new, member.synced) = (None, false, false);
            member.session.timeout = member.settings.session_timeout;
            member.renew(cx);
        }
        self.parked = 0;
        self.replaced_unsynced.clear();
        (self.opened_at, self.sync_deadline) = (cx.now, cx.now + self.rebalance_timeout());
        cx.set_timer(self.sync_deadline, Timer::PendingSync);
    }

    fn wait_until(&mut self, deadline: Time, cx: &mut Context) {
        self.barrier.deadline = deadline;
        cx.set_timer(deadline, Timer::Barrier);
    }

    fn rebalance_timeout(&self) -> Time {
        self.members.iter().map(|member| member.settings.rebalance_timeout).max().unwrap_or_default()
    }
}
