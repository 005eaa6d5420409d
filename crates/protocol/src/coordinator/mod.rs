//! The group coordinator: it routes requests to a group of either kind, keeps the offsets, and fails over.

pub(crate) mod classic;
pub(crate) mod consumer;
mod migration;
mod roster;
pub(crate) mod session;
mod turn;
mod view;

use std::collections::BTreeSet;
use std::sync::Arc;

use trace::{
    Api, BrokerConfig, ConsumerId, ErrorCode, Event, Logs, MigrationPolicy, Offset, PartitionId, Purpose, Stream, Time,
    TopicId, stream,
};

use self::classic::ClassicGroup;
use self::consumer::ConsumerGroup;
use self::session::Session;
use self::turn::Turn;
pub use self::turn::{Effect, Timer};
pub use self::view::{GroupView, MemberView};
use crate::wire::{Caller, Identity, JoinGroup, Request, Response};

#[derive(Debug)]
pub struct Coordinator {
    pub(crate) config: BrokerConfig,
    pub(crate) logs: Arc<Logs>,
    pub(crate) ids: Stream,
    races: Stream,
    pub(crate) group: Group,
    offsets: Vec<Option<Offset>>,
    /// A classic group as it was last written, if the coordinator may ever move.
    stored: Option<Box<ClassicGroup>>,
    may_move: bool,
    /// Since the last move: who has found the new coordinator, and until when it loads.
    moved: Option<(BTreeSet<ConsumerId>, Time)>,
    effects: Vec<Effect>,
}

#[derive(Debug)]
pub(crate) enum Group {
    Classic(ClassicGroup),
    Consumer(ConsumerGroup),
}

impl Coordinator {
    /// `seed` draws member ids and races. Only a coordinator that `may_move` keeps the copy that a failover needs.
    pub fn new(config: BrokerConfig, logs: Arc<Logs>, seed: u64, may_move: bool) -> Self {
        let (ids, races) = (stream(seed, Purpose::MemberId, 0), stream(seed, Purpose::Network, 1));
        let (group, offsets) = (Group::Classic(ClassicGroup::new(0, [])), vec![None; logs.partitions().len()]);
        Self { config, logs, ids, races, group, offsets, stored: None, may_move, moved: None, effects: Vec::new() }
    }

    pub fn has_effects(&self) -> bool {
        !self.effects.is_empty()
    }

    /// Swaps what it wants done, in order, for an empty list.
    pub fn take_effects(&mut self, empty: &mut Vec<Effect>) {
        std::mem::swap(&mut self.effects, empty);
    }

    /// Returns the offsets of a commit that it accepted.
    pub fn handle_request(&mut self, now: Time, from: Caller, request: Request) -> Option<Vec<(PartitionId, Offset)>> {
        let api = request.api();
        let outcome = self.check_availability(now, from.consumer, api).and_then(|()| self.route(now, from, request));
        outcome.unwrap_or_else(|error| {
            self.turn(now).1.refuse(from, api, error);
            None
        })
    }

    pub fn handle_timeout(&mut self, now: Time, timer: Timer) {
        let loaded_at = self.moved.as_ref().map(|&(_, until)| until);
        if loaded_at.is_some_and(|until| now < until || (timer == Timer::Loaded) != (now == until)) {
            return;
        }
        self.with_group(now, |group, turn| {
            match group {
                Group::Classic(group) if timer == Timer::Loaded => group.load(turn),
                Group::Consumer(group) if timer == Timer::Loaded => group.load(turn),
                Group::Classic(group) => group.handle_timeout(timer, turn),
                Group::Consumer(group) => group.handle_timeout(timer, turn),
            }
            if timer == Timer::Loaded {
                turn.trace(Event::CoordinatorOutage { ongoing: false });
            }
        });
    }

    pub fn topic_grew(&mut self, now: Time, topic: TopicId) {
        if let (Group::Consumer(group), mut turn) = self.turn(now) {
            group.topic_grew(topic, &mut turn);
        }
    }

    /// The coordinator moves to another broker, which has loaded the group at `until`. A classic group comes back
    /// as it was last written, so an unfinished rebalance is forgotten.
    pub fn fail_over(&mut self, now: Time, until: Time) {
        let until = self.moved.take().map_or(until, |(_, earlier)| until.max(earlier));
        self.moved = Some((BTreeSet::new(), until));
        self.keep_what_was_written();
        let stored = self.stored.clone();
        let (group, mut turn) = self.turn(now);
        turn.trace(Event::CoordinatorOutage { ongoing: true });
        turn.out.push(Effect::WakeAll);
        turn.set_timer(until, Timer::Loaded);
        if let (Group::Classic(group), Some(stored)) = (group, stored) {
            group.refuse_parked(ErrorCode::NotCoordinator, &mut turn);
            *group = *stored;
        }
    }

    /// Takes the member's heartbeats as read from now on, if they would only renew its session. Whoever skips them
    /// calls [`Coordinator::wake`] on [`Effect::Wake`] or [`Effect::WakeAll`], and before they stop.
    pub fn rest(&mut self, now: Time, who: &Identity, generation: i32) -> bool {
        let available = self.check_availability(now, who.id.consumer, Api::Heartbeat).is_ok();
        let session = match &mut self.group {
            Group::Classic(group) => group.routine_session(who, generation),
            Group::Consumer(group) => group.routine_session(who, generation),
        };
        session.filter(|_| available).map(|session| session.resting = true).is_some()
    }

    /// Ends a rest in which the member's last heartbeat arrived at `last_seen`.
    pub fn wake(&mut self, now: Time, who: &Identity, last_seen: Time) {
        let (group, mut turn) = self.turn(now);
        if let Some(session) = group.session(who) {
            session.resting = false;
            session.renew_at(last_seen, who.id.uuid, &mut turn);
        }
    }

    /// Whether a commit of the partitions that it holds would be accepted now.
    pub fn would_accept_commit(&mut self, now: Time, who: &Identity, generation: i32) -> bool {
        self.check_availability(now, who.id.consumer, Api::OffsetCommit).is_ok()
            && match &mut self.group {
                Group::Classic(group) => group.check_commit(who, generation).is_ok(),
                Group::Consumer(group) => group.check_commit(who, generation, &[]).is_ok(),
            }
    }

    /// Takes a commit that was not played because it was sure to be accepted. It arrived `at` that time.
    pub fn take_commit_as_read(&mut self, now: Time, at: Time, who: &Identity, offsets: &[(PartitionId, Offset)]) {
        self.store(offsets);
        if let (Group::Classic(group), mut turn) = self.turn(now)
            && let Some(member) = group.members.get_mut(who.id.uuid)
        {
            member.session.renew_at(at, who.id.uuid, &mut turn);
        }
    }

    pub fn committed(&self, partition: PartitionId) -> Option<Offset> {
        self.offsets[partition.index()]
    }

    /// Takes offsets with no check, as an administrator's reset does.
    pub fn store(&mut self, offsets: &[(PartitionId, Offset)]) {
        offsets.iter().for_each(|&(partition, offset)| self.offsets[partition.index()] = Some(offset));
    }

    fn check_availability(&mut self, now: Time, consumer: ConsumerId, api: Api) -> Result<(), ErrorCode> {
        let Some((found, loaded_at)) = &mut self.moved else { return Ok(()) };
        if api == Api::FindCoordinator {
            found.insert(consumer);
            Ok(())
        } else if !found.contains(&consumer) {
            Err(ErrorCode::NotCoordinator)
        } else if now <= *loaded_at {
            Err(ErrorCode::CoordinatorLoadInProgress)
        } else {
            Ok(())
        }
    }

    fn route(
        &mut self,
        now: Time,
        from: Caller,
        request: Request,
    ) -> Result<Option<Vec<(PartitionId, Offset)>>, ErrorCode> {
        match request {
            Request::OffsetFetch { partitions } => {
                let offsets = partitions.into_iter().map(|partition| (partition, self.committed(partition))).collect();
                self.turn(now).1.respond(from, Response::OffsetFetch(offsets));
                Ok(None)
            }
            Request::OffsetCommit { member, generation, offsets } => {
                let (group, mut turn) = self.turn(now);
                match group {
                    Group::Classic(group) => group.check_commit(&member, generation)?.renew(member.id.uuid, &mut turn),
                    Group::Consumer(group) => group.check_commit(&member, generation, &offsets)?,
                }
                turn.respond_after_write(from, Response::OffsetCommit);
                self.store(&offsets);
                Ok(Some(offsets))
            }
            request => self.with_group(now, |group, turn| group.handle_membership(from, request, turn)).map(|()| None),
        }
    }

    /// Runs a change to the group, and what any such change may lead to.
    fn with_group<T>(&mut self, now: Time, change: impl FnOnce(&mut Group, &mut Turn) -> T) -> T {
        self.keep_what_was_written();
        let (group, mut turn) = self.turn(now);
        let outcome = change(group, &mut turn);
        if let Group::Consumer(consumer) = group
            && let Some(classic) = migration::downgrade(consumer, &mut turn)
        {
            *group = Group::Classic(classic);
        }
        outcome
    }

    fn keep_what_was_written(&mut self) {
        if let Group::Classic(group) = &mut self.group
            && std::mem::take(&mut group.written)
            && self.may_move
        {
            self.stored = Some(Box::new(group.clone()));
        }
    }

    pub(crate) fn turn(&mut self, now: Time) -> (&mut Group, Turn<'_>) {
        (
            &mut self.group,
            Turn {
                now,
                config: &self.config,
                logs: &self.logs,
                ids: &mut self.ids,
                races: &mut self.races,
                out: &mut self.effects,
            },
        )
    }
}

impl Group {
    fn handle_membership(&mut self, from: Caller, request: Request, turn: &mut Turn) -> Result<(), ErrorCode> {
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
            Request::ConsumerGroupHeartbeat(heartbeat) => {
                if heartbeat.assignor.is_some_and(|assignor| !turn.config.consumer_assignors.contains(&assignor)) {
                    return Err(ErrorCode::UnsupportedAssignor);
                }
                if let (Self::Classic(group), 0) = (&mut *self, heartbeat.epoch) {
                    *self = Self::Consumer(migration::upgrade(group, turn)?);
                }
                match self {
                    Self::Consumer(group) => group.heartbeat(from, &heartbeat, turn),
                    Self::Classic(_) => Err(ErrorCode::UnknownMemberId),
                }
            }
            _ => {
                turn.respond(from, Response::FindCoordinator);
                Ok(())
            }
        }
    }

    fn join(&mut self, from: Caller, join: &JoinGroup, turn: &mut Turn) -> Result<(), ErrorCode> {
        if !(turn.config.min_session_timeout..=turn.config.max_session_timeout).contains(&join.session_timeout) {
            return Err(ErrorCode::InvalidSessionTimeout);
        }
        if matches!(self, Self::Consumer(group) if group.members.is_empty()) {
            *self = Self::Classic(ClassicGroup::new(0, []));
        }
        match self {
            Self::Classic(group) => group.join(from, join, turn),
            Self::Consumer(_) if turn.config.migration_policy == MigrationPolicy::Disabled => {
                Err(ErrorCode::InconsistentGroupProtocol)
            }
            Self::Consumer(group) => group.classic_join(from, join, turn),
        }
    }

    fn session(&mut self, who: &Identity) -> Option<&mut Session> {
        match self {
            Self::Classic(group) => group.members.get_mut(who.id.uuid).map(|member| &mut member.session),
            Self::Consumer(group) => group.members.get_mut(who.id.uuid).map(|member| &mut member.session),
        }
    }
}
