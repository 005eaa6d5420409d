//! sarama has one connection to each broker, which carries one request at a time. So whatever it asks of a broker waits
//! for the long poll in flight there. Those waits are worked out from the logs.

use protocol::wire::Request;
use trace::{PartitionId, Time};

use super::consumer::Consumer;
use super::effects::Context;
use super::fetcher::AssignedPartition;

/// The broker that the coordinator prefers.
const COORDINATOR: u32 = 0;
/// `partitionConsumersBatchTimeout`: how long it collects new partitions before it fetches any.
const COLLECTING: Time = Time::from_ms(100);

impl Consumer {
    /// When the request gets its turn. Heartbeats and routine commits are taken to go at once.
    pub fn turn_of(&self, request: &Request, cx: &Context) -> Time {
        match request {
            Request::SyncGroup { assignments, .. } if !assignments.is_empty() => self.after_metadata(cx),
            Request::JoinGroup(_) | Request::SyncGroup { .. } => {
                self.fetch_returns(COORDINATOR, cx.now, AssignedPartition::is_fetchable, cx)
            }
            Request::OffsetFetch { .. } => cx.now + COLLECTING,
            _ => cx.now,
        }
    }

    /// When it has refreshed its metadata, and the coordinator's connection is free. To find the broker with the least
    /// load it takes each connection in turn, and then it asks one of them.
    pub fn after_metadata(&self, cx: &Context) -> Time {
        let brokers = self.brokers_of(self.client.assigned(), cx);
        let turns = brokers.iter().chain(brokers.first()).chain([&COORDINATOR]);
        turns.fold(cx.now, |at, &broker| self.fetch_returns(broker, at, AssignedPartition::is_fetchable, cx))
    }

    /// When the fetches that ask for these partitions have all come back.
    pub fn end_of_fetches_for(&self, partitions: &[PartitionId], cx: &Context) -> Time {
        let returns = |broker| self.fetch_returns(broker, cx.now, |_| true, cx);
        self.brokers_of(partitions, cx).into_iter().map(returns).fold(cx.now, Time::max)
    }

    /// Whether the partition gets no records for now, as its fetch waits behind a join.
    pub fn waits_behind_join(&self, partition: PartitionId, cx: &Context) -> bool {
        self.client.holds_up_fetches() && cx.cluster.config.leader_of(partition) == COORDINATOR
    }

    fn brokers_of(&self, partitions: &[PartitionId], cx: &Context) -> Vec<u32> {
        let mut brokers = Vec::from_iter(partitions.iter().map(|&partition| cx.cluster.config.leader_of(partition)));
        brokers.sort_unstable();
        brokers.dedup();
        brokers
    }

    /// When the fetch that is at this broker `at` that time comes back. With a backlog, none waits there.
    fn fetch_returns(&self, broker: u32, at: Time, is_asked: fn(&AssignedPartition) -> bool, cx: &Context) -> Time {
        let brokers = cx.cluster.brokers(&self.config);
        let asked =
            self.fetcher.assigned.iter().filter(|one| cx.cluster.config.leader_of(one.id) == broker && is_asked(one));
        let is_behind = |one: &AssignedPartition| brokers.visible_end(one.id, cx.now) > one.position + 1;
        if asked.clone().next().is_none() || asked.clone().any(is_behind) {
            return at;
        }
        let (last, next) = asked.fold((Time::ZERO, Time::NEVER), |(last, next), one| {
            let produced = |place| brokers.logs.produced_at(one.id, brokers.visible_end(one.id, at) + place);
            (last.max(produced(-1)), next.min(brokers.visible_at(one.id, produced(0))))
        });
        next.min(last.min(at).next_on_grid(brokers.longest_wait(), at + Time(1))).max(at) + brokers.latency
    }
}
