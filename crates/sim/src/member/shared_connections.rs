//! sarama has one connection to each broker, which carries one request at a time. So whatever it asks of a broker waits
//! for the long poll in flight there, and then for another: the fetch loop takes Go's mutex again before the waiter has
//! woken, and only then is it handed over. Those waits are worked out from the logs.
//!
//! The partitions of one handover are taken to start together.

use protocol::wire::Request;
use trace::{PartitionId, Time};

use super::application::PARTITION_QUEUE;
use super::consumer::Consumer;
use super::effects::Context;
use super::fetcher::AssignedPartition;

/// The broker that the coordinator prefers.
const COORDINATOR: u32 = 0;
/// `partitionConsumersBatchTimeout`: how long it collects new partitions before it fetches any.
const COLLECTING: Time = Time::from_ms(100);

/// The commits for which handlers wait.
#[derive(Debug, Default)]
pub struct CommitTurns {
    /// When those that wait now get the connection.
    turn: Time,
    loses_race: bool,
}

impl Consumer {
    /// When a handler's commit comes back. Those that wait together get the connection together. They lose the race
    /// with the fetch loop about as often as they win it.
    pub fn commit_returns(&mut self, cx: &Context) -> Time {
        if self.commit_turns.turn <= cx.now {
            self.commit_turns.loses_race ^= true;
            let fetches = std::iter::repeat_n(COORDINATOR, 1 + usize::from(self.commit_turns.loses_race));
            let cut_off = self.connection.down_until.map(|until| until.min(cx.now + self.config.request_timeout));
            self.commit_turns.turn = cut_off.unwrap_or_else(|| self.after_turns(fetches, cx.now, cx));
        }
        self.commit_turns.turn + cx.cluster.latency * 2 + cx.cluster.config.log_write
    }

    /// What such a commit waits on average, in microseconds: half a fetch, and every other time a whole one too.
    pub fn commit_wait(&self, cx: &Context) -> f64 {
        let there = self.fetcher.assigned.iter().filter(|one| cx.cluster.config.leader_of(one.id) == COORDINATOR);
        let rate = there.map(|one| cx.cluster.logs.rate(one.id, cx.now)).reduce(|sum, rate| sum + rate);
        rate.map_or(0.0, |rate| (1e6 / rate).min(self.config.fetch_max_wait.micros_f64()))
    }

    /// When the request gets its turn. A heartbeat's wait is in its timer, and a commit takes its offsets only when it
    /// has the connection, so both go at once.
    pub fn turn_of(&self, request: &Request, cx: &Context) -> Time {
        match request {
            Request::SyncGroup { assignments, .. } if !assignments.is_empty() => self.after_metadata(cx),
            Request::JoinGroup(_) => self.after_turns([COORDINATOR; 2], cx.now, cx),
            Request::SyncGroup { .. } => self.after_turns([COORDINATOR], cx.now, cx),
            Request::OffsetFetch { .. } => cx.now + COLLECTING,
            _ => cx.now,
        }
    }

    /// When it has all that it needs to read these new partitions: the metadata, the committed offsets, and the ends
    /// of their logs.
    pub fn ready_for(&self, partitions: &[PartitionId], cx: &Context) -> Time {
        let has_offsets = self.after_metadata(cx);
        let has_ends = |broker| self.after_turns([broker; 2], has_offsets, cx);
        self.brokers_of(partitions, cx).into_iter().map(has_ends).fold(has_offsets, Time::max)
    }

    /// From its first fetch at the coordinator's broker on, each heartbeat waits its turn. All are taken to wait as long
    /// as the first.
    pub fn share_heartbeats_connection(&mut self, assignment: &[PartitionId], cx: &Context) {
        let is_there = |partition: &PartitionId| cx.cluster.config.leader_of(*partition) == COORDINATOR;
        if assignment.iter().any(is_there) && !self.fetcher.assigned.iter().any(|one| is_there(&one.id)) {
            let brokers = cx.cluster.brokers(&self.config);
            let asked = || assignment.iter().copied().filter(is_there);
            let turn = |at| brokers.next_answer(asked(), brokers.longest_wait(), at) + brokers.latency;
            self.client.hold_heartbeat(turn(turn(self.client.next_heartbeat().max(cx.now))));
        }
    }

    /// After a pause the fetch loop brings what has come meanwhile, and is in a long poll before the heartbeat's turn.
    pub fn hold_overdue_heartbeat(&mut self, cx: &Context) {
        if self.client.next_heartbeat() <= cx.now {
            self.client.hold_heartbeat(self.after_turns([COORDINATOR], cx.now, cx));
        }
    }

    /// When it has refreshed its metadata, and the coordinator's connection is free. To find the broker with the least
    /// load it takes each connection in turn.
    fn after_metadata(&self, cx: &Context) -> Time {
        let brokers = self.brokers_of(self.client.assigned(), cx);
        self.after_turns(brokers.into_iter().flat_map(|broker| [broker; 2]).chain([COORDINATOR]), cx.now, cx)
    }

    fn after_turns(&self, brokers: impl IntoIterator<Item = u32>, from: Time, cx: &Context) -> Time {
        brokers.into_iter().fold(from, |at, broker| self.fetch_returns(broker, at, AssignedPartition::is_fetchable, cx))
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

    pub(super) fn brokers_of(&self, partitions: &[PartitionId], cx: &Context) -> Vec<u32> {
        let mut brokers = Vec::from_iter(partitions.iter().map(|&partition| cx.cluster.config.leader_of(partition)));
        brokers.sort_unstable();
        brokers.dedup();
        brokers
    }

    /// When the fetch that is at this broker `at` that time comes back. With more of a backlog than a handler's queue
    /// takes, none waits there.
    fn fetch_returns(&self, broker: u32, at: Time, is_asked: fn(&AssignedPartition) -> bool, cx: &Context) -> Time {
        let brokers = cx.cluster.brokers(&self.config);
        let asked =
            self.fetcher.assigned.iter().filter(|one| cx.cluster.config.leader_of(one.id) == broker && is_asked(one));
        let is_behind = |one: &AssignedPartition| brokers.visible_end(one.id, cx.now) > one.position + PARTITION_QUEUE;
        if asked.clone().next().is_none() || asked.clone().any(is_behind) {
            return at;
        }
        brokers.next_answer(asked.map(|one| one.id), brokers.longest_wait(), at) + brokers.latency
    }
}
