//! The join phase: the group waits until every member has joined, or the rebalance timeout ends.

use rand::RngExt;
use trace::{Api, Assignor, ConsumerId, ErrorCode, Event, GroupState, Time, Timeout, Trigger};

use super::ClassicGroup;
use crate::coordinator::roster::Listed;
use crate::coordinator::turn::{Effect, Timer, Turn};

/// Now and then a follower's thread gets to the join answer late. If a second round has begun by then its sync is
/// refused, and what it had to revoke takes a third.
const STRAGGLER_CHANCE: f64 = 0.1;
const STRAGGLE: Time = Time::from_ms(25);

#[derive(Clone, Debug, Default)]
pub struct Barrier {
    since: Time,
    deadline: Time,
    /// While a group that was empty waits for more members: the latest that this may end.
    initial_delay: Option<Time>,
    pub member_added: bool,
}

impl ClassicGroup {
    /// Starts a rebalance, or sees whether the running one may go on.
    pub fn rebalance(&mut self, trigger: Trigger, consumer: Option<ConsumerId>, turn: &mut Turn) {
        if self.state != GroupState::PreparingRebalance {
            self.prepare(trigger, consumer, turn);
        }
        self.try_to_open(consumer, turn);
    }

    fn prepare(&mut self, trigger: Trigger, consumer: Option<ConsumerId>, turn: &mut Turn) {
        for member in self.members.iter_mut() {
            if let Some(caller) = member.sync.take() {
                turn.refuse(caller, Api::SyncGroup, ErrorCode::RebalanceInProgress);
                member.renew(turn);
            }
        }
        self.sync_deadline = Time::NEVER;
        let timeout = turn.now + self.rebalance_timeout();
        let initial_delay = (self.state == GroupState::Empty).then_some(timeout);
        self.barrier = Barrier { since: turn.now, initial_delay, ..Barrier::default() };
        self.wait_until(initial_delay.map_or(timeout, |_| turn.now + turn.config.initial_rebalance_delay), turn);
        turn.trace(Event::RebalanceStarted { trigger, consumer });
        self.enter(GroupState::PreparingRebalance, turn);
        turn.out.push(Effect::WakeAll);
    }

    pub(super) fn try_to_open(&mut self, last: Option<ConsumerId>, turn: &mut Turn) {
        let everyone = self.parked == self.members.len() && self.pending.is_empty();
        if self.state == GroupState::PreparingRebalance && everyone && self.barrier.initial_delay.is_none() {
            self.open(last, turn);
        }
    }

    pub(super) fn barrier_timed_out(&mut self, turn: &mut Turn) {
        if self.state != GroupState::PreparingRebalance || turn.now != self.barrier.deadline {
            return;
        }
        // The initial delay grows by whole windows, so two members that start together wait twice as long as one.
        if let Some(latest) = self.barrier.initial_delay
            && turn.now < latest
            && std::mem::take(&mut self.barrier.member_added)
        {
            return self.wait_until(latest.min(turn.now + turn.config.initial_rebalance_delay), turn);
        }
        self.barrier.initial_delay = None;
        let last = self.members.iter().find(|member| member.join.is_none()).map(|member| member.identity.id.consumer);
        // Absent static members stay, and get partitions and a fresh session.
        for key in self.members.keys_where(|member| member.join.is_none() && member.identity.instance_id.is_none()) {
            self.evict(key, Timeout::Rebalance, self.barrier.since, turn);
        }
        if self.parked == 0 && !self.members.is_empty() {
            self.wait_until(turn.now + self.rebalance_timeout(), turn);
        } else {
            self.open(last, turn);
        }
    }

    fn open(&mut self, last: Option<ConsumerId>, turn: &mut Turn) {
        if self.leader.and_then(|key| self.members.get(key)).is_none_or(|leader| leader.join.is_none()) {
            self.leader = self.members.iter().find(|member| member.join.is_some()).map(Listed::key);
        }
        self.generation += 1;
        self.assignor = self.vote();
        let (generation, members) = (self.generation, self.members.len() as u32);
        turn.trace(Event::Generation { generation, members, leader: self.leading_consumer(), last });
        if self.members.is_empty() {
            self.enter(GroupState::Empty, turn);
            return turn.write(self);
        }
        self.enter(GroupState::CompletingRebalance, turn);
        let straggler = self.straggler(turn);
        for member in self.members.iter() {
            match member.join {
                Some(to) if straggler == Some(member.key()) => {
                    turn.respond_after(STRAGGLE, to, self.joined(&member.identity.id));
                }
                Some(caller) => turn.respond(caller, self.joined(&member.identity.id)),
                None => turn.out.push(Effect::Wake(member.identity.id.consumer)),
            }
        }
        for member in self.members.iter_mut() {
            (member.join, member.new, member.synced) = (None, false, false);
            member.session.timeout = member.settings.session_timeout;
            member.renew(turn);
        }
        self.parked = 0;
        (self.opened_at, self.sync_deadline) = (turn.now, turn.now + self.rebalance_timeout());
        turn.set_timer(self.sync_deadline, Timer::PendingSync);
    }

    /// The race is between threads, which are not modelled, so it is drawn here. Only a cooperative round shows it.
    fn straggler(&self, turn: &mut Turn) -> Option<u64> {
        let raced = self.assignor == Some(Assignor::CooperativeSticky) && turn.races.random_bool(STRAGGLER_CHANCE);
        let place = raced.then(|| turn.races.random_range(0..self.members.len()))?;
        self.members.iter().nth(place).map(Listed::key).filter(|&key| Some(key) != self.leader)
    }

    fn wait_until(&mut self, deadline: Time, turn: &mut Turn) {
        self.barrier.deadline = deadline;
        turn.set_timer(deadline, Timer::Barrier);
    }

    fn rebalance_timeout(&self) -> Time {
        self.members.iter().map(|member| member.settings.rebalance_timeout).max().unwrap_or_default()
    }
}
