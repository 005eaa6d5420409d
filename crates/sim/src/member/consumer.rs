//! The library that the application calls, as Java's `KafkaConsumer`: the group's client, the fetcher and `poll()`.

use std::rc::Rc;

use protocol::Client;
use protocol::client::{self, PassKind, PendingCommit, PollOutcome};
use protocol::wire::{Request, Topics};
use trace::{CommitMode, ConsumerConfig, Event, Heartbeats, Offset, OffsetRange, PartitionId, Time};

use super::connection::Connection;
use super::effects::{Context, Effect};
use super::fetch_loops::FetchLoops;
use super::fetcher::{AssignedPartition, Fetcher};
use super::shared_connections::CommitTurns;

/// kafka-go's `QueueCapacity`, and by how much less than `MaxWait` it has the broker wait.
const SHARED_QUEUE: i64 = 100;
const FETCH_MARGIN: Time = Time::from_secs(1);

pub struct Consumer {
    pub config: Rc<ConsumerConfig>,
    pub client: Client,
    pub fetcher: Fetcher,
    pub loops: FetchLoops,
    pub connection: Connection,
    pub commit_turns: CommitTurns,
    pub poll: Poll,
    /// Somebody else makes the routine polls, or commits, so nothing has to wake for them.
    pub polls_are_skipped: bool,
    pub commits_are_skipped: bool,
    /// What the application passes to `poll()`.
    poll_timeout: Time,
}

/// The present call of `poll()`, or the last.
#[derive(Debug, Default)]
pub struct Poll {
    pub began: Time,
    /// When its timeout next runs out.
    pub times_out: Time,
    /// What began the present pass of the loop inside it.
    pub pass: PassKind,
    /// That pass looks up missing positions. `None` if it takes no records, as the client looks for the coordinator.
    pub updates_positions: Option<bool>,
    /// When the application last made a pass.
    pub last_pass: Time,
    /// A heartbeat has cut its wait short.
    pub woken_early: bool,
    /// The records that it returned.
    pub batch: Vec<OffsetRange>,
    /// They left a completed fetch half drained.
    pub mid_fetch: bool,
}

impl Consumer {
    pub fn new(config: Rc<ConsumerConfig>, client: Client, poll_timeout: Time) -> Self {
        let (fetcher, loops, connection, commit_turns, poll, polls_are_skipped, commits_are_skipped) =
            Default::default();
        Self {
            config,
            client,
            fetcher,
            loops,
            connection,
            commit_turns,
            poll,
            polls_are_skipped,
            commits_are_skipped,
            poll_timeout,
        }
    }

    pub fn begin_poll(&mut self, subscription: Option<Topics>, cx: &mut Context) {
        self.poll.began = cx.now;
        self.poll.batch.clear();
        if let Some(topics) = subscription {
            cx.trace(Event::Subscribed { consumer: cx.id, topics: topics.to_vec() });
            self.client.subscribe(cx.now, topics);
        }
    }

    /// Takes in the fetches that have come back, and gives the client its turn. Also returns whether
    /// `auto.offset.reset` has refused a partition, which makes `poll()` throw.
    pub fn begin_pass(&mut self, kind: PassKind, cx: &mut Context) -> (PollOutcome, bool) {
        let (now, had_records, mut no_offset) = (cx.now, self.fetcher.has_records(), false);
        self.fetcher.receive(now, cx.cluster.brokers(&self.config));
        while let Some((partition, offset)) = self.fetcher.resets.pop() {
            match offset {
                Some(offset) => cx.trace(Event::Positioned { consumer: cx.id, partition, offset, reset: true }),
                None => no_offset = true,
            }
        }
        let times_out = self.times_out(now);
        let buffered = self.fetcher.has_queued_fetches(self.poll.mid_fetch);
        let kind = if kind == PassKind::Woken && self.fetcher.has_records() && !had_records {
            PassKind::RecordsArrived
        } else {
            kind
        };
        if kind == PassKind::RecordsArrived {
            self.count_idle_passes(now);
        }
        let outcome = self.client.poll(now, client::Pass { kind, buffered, last: times_out == now });
        let updates_positions =
            if let PollOutcome::Records { update_positions } = outcome { Some(update_positions) } else { None };
        (self.poll.pass, self.poll.times_out, self.poll.updates_positions) = (kind, times_out, updates_positions);
        (outcome, no_offset)
    }

    /// Polls that returned nothing, and changed nothing, were not played.
    fn times_out(&self, now: Time) -> Time {
        (self.poll.began + self.poll_timeout).next_on_grid(self.poll_timeout, now)
    }

    /// Passes that changed nothing were not played, but the poll timer runs from the last of them.
    fn count_idle_passes(&mut self, now: Time) {
        let every =
            if self.client.polls_asynchronously() { self.config.retry_backoff } else { self.config.fetch_max_wait };
        let every = every.clamp(Time::from_ms(1), self.poll_timeout);
        self.client.set_last_poll(Some((self.poll.last_pass + every).next_on_grid(every, now) - every));
    }

    /// Goes on with the pass once the client's outputs are carried out.
    pub fn continue_pass(&mut self, cx: &mut Context) {
        // A heartbeat cuts one of the asynchronous consumer's waits in two, on average in half.
        let cut = if std::mem::take(&mut self.poll.woken_early) { self.config.retry_backoff / 2 } else { Time::ZERO };
        let is_idle = || self.client.is_steady() && !self.fetcher.lacks_positions() && !self.fetcher.has_records();
        if self.poll.pass != PassKind::Woken || !is_idle() {
            self.poll.last_pass = cx.now - cut;
        }
        if self.poll.updates_positions == Some(true) && self.fetcher.lacks_positions() {
            self.finish_long_polls(cx);
            self.fetcher.validate_positions(cx.now, cx.cluster.brokers(&self.config));
            if self.fetcher.without_offsets().next().is_some() {
                self.client.fetch_committed_offsets(cx.now, || self.fetcher.without_offsets().collect());
            }
        }
    }

    /// Puts up to `most` records into the batch.
    pub fn take_records(&mut self, most: Option<i64>, cx: &mut Context) {
        self.poll.batch.clear();
        if let Some(most) = most {
            let (fresh, mid_fetch) = self.fetcher.take(most, &mut self.poll.batch);
            self.poll.mid_fetch = mid_fetch;
            if fresh {
                cx.trace(Event::FirstFetch { consumer: cx.id });
            }
        }
    }

    pub fn handle_timeout(&mut self, cx: &Context) {
        if self.client.blocks_poll() {
            self.client.expect_fetch(self.fetcher.smallest_answer(cx.now, cx.cluster.brokers(&self.config)));
        }
        self.client.handle_timeout(cx.now);
    }

    pub fn send_fetches(&mut self, cx: &Context) {
        self.fetcher.send(cx.now, cx.cluster.brokers(&self.config));
    }

    /// Waits inside `poll()`, and returns until when. A `blocked` poll waits for the coordinator alone.
    pub fn wait(&mut self, at_most: Time, blocked: bool, now: Time) -> Time {
        self.client.set_last_poll(None);
        let mut until = at_most;
        if !blocked && !self.skips_commits() {
            let (last_pass, times_out) = (self.poll.last_pass, self.times_out(now));
            until = until.min(self.client.next_pass(now, last_pass, times_out, self.fetcher.lacks_positions()));
        }
        if !blocked && !self.polls_are_skipped {
            let positions = self.fetcher.next_position(self.client.polls_asynchronously());
            until = until.min(self.fetcher.next_fetch()).min(positions);
        }
        until.max(now + Time(1))
    }

    /// Whether a timer's commit is made in the middle of a rebalance is for the client to say.
    pub fn skips_commits(&self) -> bool {
        self.commits_are_skipped && (self.config.commit != CommitMode::Auto || self.client.is_steady())
    }

    pub fn finish_long_polls(&mut self, cx: &Context) {
        self.fetcher.finish_long_polls(cx.now, cx.cluster.brokers(&self.config));
    }

    pub fn assign(&mut self, partitions: &[PartitionId], cx: &Context) {
        self.finish_long_polls(cx);
        self.fetcher.assign(partitions, cx.cluster, cx.cluster.brokers(&self.config));
    }

    /// Takes the answer of OffsetFetch.
    pub fn set_committed(&mut self, offsets: Vec<(PartitionId, Option<Offset>)>, cx: &mut Context) {
        self.finish_long_polls(cx);
        let mut has_more_to_fetch = false;
        for (partition, offset) in offsets {
            let brokers = cx.cluster.brokers(&self.config);
            let wanted = self.fetcher.set_committed(partition, offset, cx.now, brokers);
            if let Some(offset) = offset.filter(|_| wanted) {
                has_more_to_fetch |= !brokers.has_leader_epoch(partition, offset);
                cx.trace(Event::Positioned { consumer: cx.id, partition, offset, reset: false });
            }
        }
        if has_more_to_fetch && self.client.polls_asynchronously() {
            // The poll event that asked goes on to fetch, with no new pass.
            self.send_fetches(cx);
            self.finish_long_polls(cx);
        }
    }

    pub fn send(&mut self, correlation: u32, request: Request, cx: &mut Context) {
        if self.has_fetch_loops() && self.client.is_steady() {
            self.loops.last_request = cx.now;
        }
        if self.config.policies.fetch.shares_connections {
            cx.push(Effect::ConnectionBusy(self.turn_of(&request, cx)));
        }
        self.connection.send(correlation, request, &self.client, cx);
    }

    pub fn send_commit(&mut self, commit: PendingCommit, offsets: Vec<(PartitionId, Offset)>, cx: &mut Context) {
        let PendingCommit { correlation, member, generation, .. } = commit;
        self.send(correlation, Request::OffsetCommit { member, generation, offsets }, cx);
    }

    pub fn disconnect(&mut self, until: Time, cx: &mut Context) {
        self.connection.go_down(until, cx);
        self.fetcher.disconnect(cx.now, until, cx.cluster.brokers(&self.config));
    }

    /// Closing the fetch sessions waits for the fetches in flight. Returns when `close()` returns.
    pub fn close_fetch_sessions(&mut self, cx: &Context) -> Time {
        if !self.config.policies.close.awaits_fetches {
            return cx.now;
        }
        self.finish_long_polls(cx);
        let patience = cx.now + self.config.fetch_max_wait + cx.cluster.latency * 2;
        self.fetcher.last_fetch().map_or(cx.now, |last| last.min(patience))
    }

    /// When the last partition's own fetch comes back: with its next record, or at the end of a long poll. None is in
    /// flight for a partition whose records wait for room in the queue.
    pub fn end_of_partitions_fetches(&self, cx: &Context) -> Time {
        let (brokers, wait) = (cx.cluster.brokers(&self.config), self.config.fetch_max_wait);
        let long_poll = (wait - FETCH_MARGIN.min(wait / 4)).max(Time::from_ms(1));
        let end = |one: &AssignedPartition| brokers.visible_end(one.id, cx.now);
        let is_full = self.fetcher.assigned.iter().map(|one| end(one) - one.position).sum::<i64>() > SHARED_QUEUE;
        let comes_back = |one: &AssignedPartition| brokers.next_answer([one.id].into_iter(), long_poll, cx.now);
        let fetching = self.fetcher.assigned.iter().filter(|one| !is_full || end(one) <= one.position);
        fetching.map(comes_back).fold(cx.now, Time::max)
    }

    /// When a waiting `poll()` notices that it has to rejoin, if only a fetch can wake it. None if it does at once.
    pub fn notices_rebalance_at(&self, cx: &Context) -> Option<Time> {
        if !self.config.policies.fetch.only_fetches_wake_poll || !self.client.awaits_poll_to_rejoin() {
            return None;
        }
        let brokers = cx.cluster.brokers(&self.config);
        let answer = |broker| {
            let asked = self.fetcher.assigned.iter().map(|one| one.id);
            let asked = asked.filter(|&partition| cx.cluster.config.leader_of(partition) == broker);
            brokers.next_answer(asked, brokers.longest_wait(), cx.now) + brokers.latency
        };
        let first = self.brokers_of(self.client.assigned(), cx).into_iter().map(answer).min()?;
        Some(first.min(self.times_out(cx.now)))
    }

    pub fn has_fetch_loops(&self) -> bool {
        self.config.policies.membership.heartbeats == Heartbeats::BetweenRecords
    }

    /// Returns when the last of them has come back. One that sees new partitions rejoins without waiting for the others.
    pub fn stop_fetch_loops(&mut self, cx: &Context) -> Time {
        if self.client.rejoins_for_metadata() {
            return cx.now;
        }
        let brokers = cx.cluster.brokers(&self.config);
        self.client.set_rejoin_time(FetchLoops::shortest_run(&self.fetcher, brokers));
        self.loops.stopped_at(self.client.is_closing(), cx.now, &self.fetcher, brokers)
    }

    /// Whether a waiting `poll()` can return nothing until the coordinator answers. An eager member delivers nothing
    /// while it commits before a revoke, and no member delivers a partition without its offset.
    pub fn poll_awaits_coordinator(&self) -> bool {
        let Self { client, fetcher, .. } = self;
        let lacks_offsets = client.is_offset_fetch_delayed() && fetcher.without_offsets().next().is_some();
        let is_held_up = client.is_commit_delayed() || lacks_offsets;
        client.blocks_poll() || is_held_up && !fetcher.assigned.iter().any(AssignedPartition::is_fetchable)
    }
}
