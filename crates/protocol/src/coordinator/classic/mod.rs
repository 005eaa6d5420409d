//! A classic group, after Kafka's `ClassicGroup` and `GroupMetadataManager`: its members, heartbeats and syncs.

mod barrier;
mod join;

use std::collections::BTreeSet;
use std::rc::Rc;

use trace::{Api, Assignor, ConsumerId, ErrorCode, Event, GroupState, Time, Timeout, Trigger};

use super::context::{Context, Timer};
use super::roster::{Listed, Roster};
use super::session::Session;
use crate::sets;
use crate::vote::{self, Tally};
use crate::wire::{Caller, Identity, MemberId, Partitions, Response, Subscription, Topics};

#[derive(Clone, Debug)]
pub struct ClassicGroup {
    pub state: GroupState,
    pub generation: i32,
    pub leader: Option<u64>,
    pub assignor: Option<Assignor>,
    pub members: Roster<Member>,
    /// Those that were given an id and have not joined with it. They hold a running barrier.
    pending: BTreeSet<u64>,
    /// How many members are parked in JoinGroup.
    parked: usize,
    support: Tally,
    barrier: Barrier,
    /// When the barrier last opened.
    opened_at: Time,
    /// When members that have not synced since are removed.
    sync_deadline: Time,
    /// Static members that were replaced before they synced. Kafka still waits for the sync of their old ids.
    replaced_unsynced: Vec<ConsumerId>,
    /// When the leader's assignment is in the log. No sync is answered before.
    assignment_written: Time,
    /// The group as it was last written, if the coordinator may move.
    stored: Option<Box<ClassicGroup>>,
}

#[derive(Clone, Debug, Default)]
struct Barrier {
    since: Time,
    deadline: Time,
    /// While a group that was empty waits for more members: the latest that this may end.
    initial_delay: Option<Time>,
    member_added: bool,
}

#[derive(Clone, Debug)]
pub struct Member {
    pub identity: Identity,
    pub settings: Settings,
    pub assignment: Partitions,
    pub session: Session,
    join: Option<Caller>,
    sync: Option<Caller>,
    synced: bool,
    /// It has not been through a barrier yet.
    new: bool,
}

/// What a classic member said in its last JoinGroup.
#[derive(Clone, Debug)]
pub struct Settings {
    pub session_timeout: Time,
    pub rebalance_timeout: Time,
    pub assignors: Rc<[Assignor]>,
    pub subscription: Subscription,
}

impl Member {
    /// A member that has its assignment.
    pub fn settled(identity: Identity, settings: Settings, assignment: Partitions, now: Time) -> Self {
        let session = Session::new(settings.session_timeout, now);
        Self { identity, settings, assignment, session, join: None, sync: None, synced: true, new: false }
    }

    fn renew(&mut self, cx: &mut Context) {
        self.session.renew(self.identity.id.uuid, cx);
    }
}

impl Listed for Member {
    fn identity(&self) -> &Identity {
        &self.identity
    }
}

impl ClassicGroup {
    /// A stable group of these members, or an empty one.
    pub fn new(generation: i32, members: impl IntoIterator<Item = Member>) -> Self {
        let mut group = Self {
            state: GroupState::Empty,
            generation,
            leader: None,
            assignor: None,
            members: Roster::default(),
            pending: BTreeSet::new(),
            parked: 0,
            support: Tally::default(),
            barrier: Barrier::default(),
            opened_at: Time::ZERO,
            sync_deadline: Time::NEVER,
            replaced_unsynced: Vec::new(),
            assignment_written: Time::ZERO,
            stored: None,
        };
        for member in members {
            group.add(member);
            group.state = GroupState::Stable;
        }
        group.assignor = group.vote();
        group
    }

    pub fn sync(
        &mut self,
        from: Caller,
        who: &Identity,
        generation: i32,
        assignments: Vec<(MemberId, Partitions)>,
        cx: &mut Context,
    ) -> Result<(), ErrorCode> {
        let (state, after) = (self.state, (self.assignment_written - cx.now).max(Time::ZERO));
        let member = self.validate(who, generation)?;
        member.synced |= state != GroupState::PreparingRebalance;
        match state {
            GroupState::Stable => cx.respond_after(after, from, Response::SyncGroup(member.assignment.clone())),
            GroupState::CompletingRebalance => {
                member.sync = Some(from);
                if self.leader == Some(who.id.uuid) {
                    self.hand_out(assignments, cx);
                }
            }
            _ => return Err(ErrorCode::RebalanceInProgress),
        }
        Ok(())
    }

    /// The group is stable once the leader's assignment is written. Followers are not awaited.
    fn hand_out(&mut self, assignments: Vec<(MemberId, Partitions)>, cx: &mut Context) {
        // Both are in hash order.
        let mut assignments = assignments.into_iter().peekable();
        for member in self.members.iter_mut() {
            while assignments.next_if(|(id, _)| id.uuid < member.key()).is_some() {}
            let given = assignments.next_if(|(id, _)| id.uuid == member.key());
            member.assignment = given.map_or_else(sets::none, |(_, partitions)| partitions);
            if let Some(caller) = member.sync.take() {
                cx.respond_after_write(caller, Response::SyncGroup(member.assignment.clone()));
                member.renew(cx);
            }
        }
        self.assignment_written = cx.now + cx.config.log_write;
        self.enter(GroupState::Stable, cx);
        self.write(cx);
    }

    pub fn heartbeat(&mut self, who: &Identity, generation: i32, cx: &mut Context) -> Result<(), ErrorCode> {
        self.validate(who, generation)?.renew(cx);
        if self.state == GroupState::PreparingRebalance { Err(ErrorCode::RebalanceInProgress) } else { Ok(()) }
    }

    /// Ownership and order are not checked, so offsets can move back.
    pub fn check_commit(&mut self, who: &Identity, generation: i32) -> Result<&mut Session, ErrorCode> {
        let completing = self.state == GroupState::CompletingRebalance;
        let member = self.validate(who, generation)?;
        if completing { Err(ErrorCode::RebalanceInProgress) } else { Ok(&mut member.session) }
    }

    /// The session of a member whose heartbeats would change nothing else.
    pub fn routine_session(&mut self, who: &Identity, generation: i32) -> Option<&mut Session> {
        let stable = self.state == GroupState::Stable;
        self.validate(who, generation).ok().filter(|member| stable && member.synced).map(|member| &mut member.session)
    }

    pub fn leave(&mut self, who: &Identity, last_poll: Option<Time>, cx: &mut Context) -> Result<(), ErrorCode> {
        let consumer = who.id.consumer;
        if self.pending.remove(&who.id.uuid) {
            self.try_to_open(Some(consumer), cx);
            return Ok(());
        }
        self.members.validate(who)?;
        match last_poll {
            Some(since) => self.evict(who.id.uuid, Timeout::Poll, since, cx),
            None => drop(self.remove(who.id.uuid, ErrorCode::UnknownMemberId, cx)),
        }
        let trigger = last_poll.map_or(Trigger::Leave, |_| Trigger::Evicted(Timeout::Poll));
        self.rebalance(trigger, Some(consumer), cx);
        Ok(())
    }

    pub fn handle_timeout(&mut self, timer: Timer, cx: &mut Context) {
        match timer {
            Timer::Session(key) => self.check_session(key, cx),
            Timer::PendingMember(key) if self.pending.remove(&key) => self.try_to_open(None, cx),
            Timer::Barrier => self.barrier_timed_out(cx),
            Timer::PendingSync if cx.now == self.sync_deadline => self.expire_pending_sync(cx),
            _ => {}
        }
    }

    /// A crashed process sends no LeaveGroup, so its partitions sit unread until this removes it.
    fn check_session(&mut self, key: u64, cx: &mut Context) {
        let Some(member) = self.members.get_mut(key) else { return };
        let parked = member.join.is_some() || member.sync.is_some();
        if member.session.has_lapsed(key, cx) && (member.new || !parked) {
            let (consumer, since) = (member.identity.id.consumer, member.session.renewed);
            let timer = if member.new { Timeout::FirstJoin } else { Timeout::Session };
            self.evict(key, timer, since, cx);
            self.rebalance(Trigger::Evicted(timer), Some(consumer), cx);
        }
    }

    fn expire_pending_sync(&mut self, cx: &mut Context) {
        let overdue = self.members.keys_where(|member| !member.synced);
        let replaced = std::mem::take(&mut self.replaced_unsynced);
        let first = overdue.first().and_then(|&key| self.members.get(key)).map(|member| member.identity.id.consumer);
        let Some(consumer) = first.or(replaced.first().copied()) else { return };
        replaced.into_iter().for_each(|consumer| cx.evicted(consumer, Timeout::Rebalance, self.opened_at));
        overdue.into_iter().for_each(|key| self.evict(key, Timeout::Rebalance, self.opened_at, cx));
        self.rebalance(Trigger::Evicted(Timeout::Rebalance), Some(consumer), cx);
    }

    /// Answers every parked request, as the group goes away or changes its protocol.
    pub fn refuse_parked(&mut self, error: ErrorCode, cx: &mut Context) {
        self.members.iter_mut().for_each(|member| refuse_parked(member, error, cx));
        self.parked = 0;
    }

    /// Writes the group to the log, where the next coordinator will find it.
    pub fn write(&mut self, cx: &Context) {
        self.stored = None;
        self.stored = cx.may_move.then(|| Box::new(self.clone()));
    }

    /// The coordinator moves. An unfinished rebalance was never written, and so is forgotten.
    pub fn unload(&mut self, cx: &mut Context) {
        self.refuse_parked(ErrorCode::NotCoordinator, cx);
        *self = self.stored.take().map_or_else(|| Self::new(0, []), |stored| *stored);
        self.write(cx);
    }

    /// A new coordinator has read this group from the log, where requests and pending members are not kept.
    pub fn load(&mut self, cx: &mut Context) {
        self.pending.clear();
        self.replaced_unsynced.clear();
        for member in self.members.iter_mut() {
            member.synced = true;
            member.session.restart(member.identity.id.uuid, cx);
        }
        self.enter(self.state, cx);
    }

    fn validate(&mut self, who: &Identity, generation: i32) -> Result<&mut Member, ErrorCode> {
        let member = self.members.validate(who)?;
        if generation == self.generation { Ok(member) } else { Err(ErrorCode::IllegalGeneration) }
    }

    fn add(&mut self, member: Member) {
        self.leader.get_or_insert(member.key());
        self.support.add(&member.settings.assignors);
        self.parked += usize::from(member.join.is_some());
        self.members.insert(member);
    }

    fn evict(&mut self, key: u64, timer: Timeout, since: Time, cx: &mut Context) {
        if let Some(member) = self.remove(key, ErrorCode::UnknownMemberId, cx) {
            cx.evicted(member.identity.id.consumer, timer, since);
        }
    }

    /// Its parked requests get `error`. The next leader is the first in hash order, and so a random one.
    fn remove(&mut self, key: u64, error: ErrorCode, cx: &mut Context) -> Option<Member> {
        let mut member = self.members.remove(key)?;
        self.support.remove(&member.settings.assignors);
        self.parked -= usize::from(member.join.is_some());
        refuse_parked(&mut member, error, cx);
        if self.leader == Some(key) {
            self.leader = self.members.iter().next().map(Listed::key);
        }
        Some(member)
    }

    pub fn leading_consumer(&self) -> Option<ConsumerId> {
        Some(self.members.get(self.leader?)?.identity.id.consumer)
    }

    /// Every topic that a member subscribes to.
    pub fn topics(&self) -> Topics {
        let mut lists = Vec::from_iter(self.members.iter().map(|member| &member.settings.subscription.topics));
        lists.dedup();
        lists.into_iter().flat_map(|topics| topics.iter().copied()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn supports(&self, assignor: Assignor) -> bool {
        self.support.of(assignor) == self.members.len()
    }

    fn vote(&self) -> Option<Assignor> {
        vote::classic(self.members.iter().map(|member| &*member.settings.assignors), |one| self.supports(one))
    }

    fn enter(&mut self, state: GroupState, cx: &mut Context) {
        self.state = state;
        cx.trace(Event::State(state));
    }
}

fn refuse_parked(member: &mut Member, error: ErrorCode, cx: &mut Context) {
    for (caller, api) in [(member.join.take(), Api::JoinGroup), (member.sync.take(), Api::SyncGroup)] {
        if let Some(caller) = caller {
            cx.refuse(caller, api, error);
        }
    }
}
