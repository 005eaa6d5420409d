//! The group coordinator: it routes requests to a group of either kind, and keeps the offsets.

pub(crate) mod classic;
pub(crate) mod consumer;
mod context;
mod failover;
mod group;
mod migration;
mod roster;
mod routine;
pub(crate) mod session;
mod view;

use std::sync::Arc;

use trace::{BrokerConfig, ErrorCode, Event, Logs, Offset, PartitionId, Purpose, Time, TopicId, stream};

use self::classic::ClassicGroup;
use self::context::Context;
pub use self::context::{Effect, Timer};
use self::failover::Failover;
pub(crate) use self::group::Group;
pub use self::view::{GroupView, MemberView};
use crate::Client;
use crate::member_ids::MemberIds;
use crate::wire::{Caller, Request, Response};

#[derive(Debug)]
pub struct Coordinator {
    pub(crate) config: BrokerConfig,
    pub(crate) logs: Arc<Logs>,
    pub(crate) ids: MemberIds,
    pub(crate) group: Group,
    offsets: Vec<Option<Offset>>,
    may_move: bool,
    failover: Failover,
    effects: Vec<Effect>,
}

impl Coordinator {
    /// `seed` draws member ids. Only a coordinator that `may_move` keeps the copy that a failover needs.
    pub fn new(config: BrokerConfig, logs: Arc<Logs>, seed: u64, may_move: bool) -> Self {
        let ids = MemberIds::new(stream(seed, Purpose::MemberId, 0));
        let (group, offsets) = (Group::Classic(ClassicGroup::new(0, [])), vec![None; logs.partitions().len()]);
        Self { config, logs, ids, group, offsets, may_move, failover: Failover::default(), effects: Vec::new() }
    }

    /// A client that has not begun is to have the member ids of a real run, in a group of up to `members`.
    pub fn pin_ids(&mut self, client: &mut Client, ids: &[String], members: u32) {
        client.pin_ids(&mut self.ids, ids, members);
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
        let outcome = self.failover.check(now, from.consumer, api).and_then(|()| self.route(now, from, request));
        outcome.unwrap_or_else(|error| {
            self.context(now).1.refuse(from, api, error);
            None
        })
    }

    pub fn handle_timeout(&mut self, now: Time, timer: Timer) {
        if !self.failover.is_loading(now) {
            self.with_group(now, |group, cx| group.handle_timeout(timer, cx));
        } else if timer == Timer::Loaded && self.failover.loaded_at == Some(now) {
            let (group, mut cx) = self.context(now);
            match group {
                Group::Classic(group) => group.load(&mut cx),
                Group::Consumer(group) => group.load(&mut cx),
            }
            cx.trace(Event::CoordinatorOutage { ongoing: false });
        }
    }

    /// The coordinator moves to a broker that has loaded the group at `until`.
    pub fn fail_over(&mut self, now: Time, until: Time) {
        let loaded_at = self.failover.begin(until);
        let (group, mut cx) = self.context(now);
        cx.trace(Event::CoordinatorOutage { ongoing: true });
        cx.out.push(Effect::NewsForAll);
        cx.set_timer(loaded_at, Timer::Loaded);
        if let Group::Classic(group) = group {
            group.unload(&mut cx);
        }
    }

    /// In the move that begins now, no broker is the coordinator until then.
    pub fn lack_broker(&mut self, until: Time) {
        self.failover.elected_at = until;
    }

    /// `is_new_match` if the topic was created, and members subscribe to it by a pattern that the coordinator matches.
    pub fn topic_grew(&mut self, now: Time, topic: TopicId, is_new_match: bool) {
        if let (Group::Consumer(group), mut cx) = self.context(now) {
            group.topic_grew(topic, is_new_match, &mut cx);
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
                self.context(now).1.respond(from, Response::FindCoordinator);
                Ok(None)
            }
            Request::OffsetFetch { partitions } => {
                let offsets = partitions.into_iter().map(|partition| (partition, self.committed(partition))).collect();
                self.context(now).1.respond(from, Response::OffsetFetch(offsets));
                Ok(None)
            }
            Request::OffsetCommit { member, generation, offsets } => {
                let (group, mut cx) = self.context(now);
                match group {
                    Group::Classic(group) => group.check_commit(&member, generation)?.renew(member.id.uuid, &mut cx),
                    Group::Consumer(group) => group.check_commit(&member, generation, &offsets, cx.config)?,
                }
                cx.respond_after_write(from, Response::OffsetCommit);
                self.store(&offsets);
                Ok(Some(offsets))
            }
            request => self.with_group(now, |group, cx| group.handle_membership(from, request, cx)).map(|()| None),
        }
    }

    /// Runs a change to the group, and what any such change may lead to.
    fn with_group<T>(&mut self, now: Time, change: impl FnOnce(&mut Group, &mut Context) -> T) -> T {
        let (group, mut cx) = self.context(now);
        let outcome = change(group, &mut cx);
        if let Group::Consumer(consumer) = group
            && let Some(classic) = migration::downgrade(consumer, &mut cx)
        {
            *group = Group::Classic(classic);
        }
        outcome
    }

    pub(crate) fn context(&mut self, now: Time) -> (&mut Group, Context<'_>) {
        (
            &mut self.group,
            Context {
                now,
                config: &self.config,
                logs: &self.logs,
                ids: &mut self.ids,
                may_move: self.may_move,
                out: &mut self.effects,
            },
        )
    }
}
