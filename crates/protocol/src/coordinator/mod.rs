//! The group coordinator: it routes requests to a group of either kind, and keeps the offsets.

pub(crate) mod classic;
pub(crate) mod consumer;
mod failover;
mod group;
mod migration;
mod roster;
mod routine;
pub(crate) mod session;
mod turn;
mod view;

use std::sync::Arc;

use trace::{BrokerConfig, ErrorCode, Logs, Offset, PartitionId, Purpose, Stream, Time, TopicId, stream};

use self::classic::ClassicGroup;
use self::failover::Move;
pub(crate) use self::group::Group;
use self::turn::Turn;
pub use self::turn::{Effect, Timer};
pub use self::view::{GroupView, MemberView};
use crate::wire::{Caller, Request, Response};

#[derive(Debug)]
pub struct Coordinator {
    pub(crate) config: BrokerConfig,
    pub(crate) logs: Arc<Logs>,
    pub(crate) ids: Stream,
    races: Stream,
    pub(crate) group: Group,
    offsets: Vec<Option<Offset>>,
    /// A classic group as it was last written, if the coordinator may ever move.
    stored: Option<ClassicGroup>,
    last_move: Option<Move>,
    effects: Vec<Effect>,
}

impl Coordinator {
    /// `seed` draws member ids and races. Only a coordinator that `may_move` keeps the copy that a failover needs.
    pub fn new(config: BrokerConfig, logs: Arc<Logs>, seed: u64, may_move: bool) -> Self {
        let (ids, races) = (stream(seed, Purpose::MemberId, 0), stream(seed, Purpose::Network, 1));
        let (group, offsets) = (Group::Classic(ClassicGroup::new(0, [])), vec![None; logs.partitions().len()]);
        let stored = may_move.then(|| ClassicGroup::new(0, []));
        Self { config, logs, ids, races, group, offsets, stored, last_move: None, effects: Vec::new() }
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
        if timer == Timer::Loaded {
            self.finish_loading(now);
        } else if !self.is_loading(now) {
            self.with_group(now, |group, turn| group.handle_timeout(timer, turn));
        }
    }

    pub fn topic_grew(&mut self, now: Time, topic: TopicId) {
        if let (Group::Consumer(group), mut turn) = self.turn(now) {
            group.topic_grew(topic, &mut turn);
        }
    }

    pub fn committed(&self, partition: PartitionId) -> Option<Offset> {
        self.offsets[partition.index()]
    }

    /// Takes offsets with no check, as an administrator's reset does.
    pub fn store(&mut self, offsets: &[(PartitionId, Offset)]) {
        offsets.iter().for_each(|&(partition, offset)| self.offsets[partition.index()] = Some(offset));
    }

    fn route(
        &mut self,
        now: Time,
        from: Caller,
        request: Request,
    ) -> Result<Option<Vec<(PartitionId, Offset)>>, ErrorCode> {
        match request {
            Request::FindCoordinator => {
                self.turn(now).1.respond(from, Response::FindCoordinator);
                Ok(None)
            }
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
        let (group, mut turn) = self.turn(now);
        let outcome = change(group, &mut turn);
        if let Group::Consumer(consumer) = group
            && let Some(classic) = migration::downgrade(consumer, &mut turn)
        {
            *group = Group::Classic(classic);
        }
        outcome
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
                stored: self.stored.as_mut(),
                out: &mut self.effects,
            },
        )
    }
}
